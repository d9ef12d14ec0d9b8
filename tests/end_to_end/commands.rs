//! The commands as the README gives them, and the library behind them.

use crate::common::{Folder, ISAS, project_file};

const EXAMPLE_OUTPUT: &str = "\
bolts     84 kg, in sacks of 12
flour   1000 kg, in sacks of 40
tiles    675 kg, in sacks of 45
apples    48 kg, in sacks of 24
24 ways to stack them, 451.75 kg on average
";

fn with_example() -> Folder {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT/examples/app.s\" .").ok();
    folder
}

#[test]
fn the_model_alone_lifts_the_example_for_every_target() {
    let folder = with_example();
    let summary = folder.shell("forklift lift --isa arm --no-repair --no-cache app.s -o app.ll").ok().stderr;
    assert!(summary.starts_with("lifted 4 functions, ") && summary.ends_with("the search found 0\n"), "{summary}");
    folder.shell("llvm-as-19 app.ll -o /dev/null").ok();
    assert!(!folder.text("app.ll").contains("target triple"));
    for target in ISAS {
        folder.shell(&format!("forklift recompile --target {target}")).ok();
        assert_eq!(folder.run_on(target, "app").ok().stdout, EXAMPLE_OUTPUT);
    }
}

#[test]
fn lift_detects_the_isa_and_pipes_into_recompile() {
    let folder = with_example();
    folder.shell("forklift lift app.s | forklift recompile --target amd64 -O0 -o piped -- -static").ok();
    assert_eq!(folder.run_on("x86_64", "piped").ok().stdout, EXAMPLE_OUTPUT);
    assert!(!folder.shell("readelf -l piped").ok().stdout.contains("INTERP"));
}

#[test]
fn lift_shows_its_own_ir_and_its_times() {
    let folder = Folder::new();
    folder.shell("x86_64-linux-gnu-gcc -O2 -S \"$PROJECT/tests/programs/switches.c\"").ok();
    let shown = folder.shell("forklift lift switches.s --dump-after signatures --timings --quiet").ok();
    assert!(shown.stdout.contains(": switch [block") && shown.stdout.contains("signature={"), "{}", shown.stdout);
    assert!(!shown.stdout.contains("\ndefine ") && !shown.stdout.contains("frame={low"));
    assert!(["read", "recover", "prune", "tidy"].iter().all(|stage| shown.stderr.contains(&format!(" s  {stage}\n"))));
    assert_eq!(forklift::filetest::run("emit", &shown.stdout).map(drop).map_err(|error| format!("{error:#}")), Ok(()));

    folder.shell("forklift lift switches.s --dump-after recover -o app.ll && llvm-as-19 app.ll").ok();
    folder.shell("forklift lift switches.s --dump-after tidy").refused(&["recover, cleared_flags"]);
}

#[test]
fn each_kind_of_output_builds_into_the_same_program() {
    let folder = with_example();
    folder.shell("forklift lift --isa arm64 app.s -o app.ll").ok();
    for (emit, build) in [
        ("obj", "riscv64-linux-gnu-gcc app.o"),
        ("asm", "clang-19 --target=riscv64-linux-gnu app.riscv64.s"),
        ("llvm", "clang-19 --target=riscv64-linux-gnu app.riscv64.ll"),
    ] {
        folder.shell(&format!("forklift recompile app.ll --target riscv --emit {emit} -O s && {build} -o {emit}")).ok();
        assert_eq!(folder.run_on("riscv64", emit).ok().stdout, EXAMPLE_OUTPUT);
    }
}

#[test]
fn a_damaged_cache_changes_nothing() {
    let folder = with_example();
    let lift = |output: &str| {
        folder.shell(&format!("XDG_CACHE_HOME=$PWD/cache forklift lift --isa arm app.s -o {output}")).ok()
    };
    lift("cold.ll");
    lift("warm.ll");
    let recompile = "XDG_CACHE_HOME=$PWD/cache forklift recompile warm.ll --target x86 -o app";
    folder.shell(recompile).ok();
    folder.shell("for file in cache/forklift/*; do echo damaged >\"$file\"; done").ok();
    lift("rebuilt.ll");
    folder.shell("sed -i 's/i64 add/i64 sub/' cache/forklift/effects-*").ok();
    lift("rebuilt.ll");
    folder.shell(recompile).ok();
    assert_eq!(folder.run_on("x86_64", "app").ok().stdout, EXAMPLE_OUTPUT);
    assert_eq!(folder.text("cold.ll"), folder.text("warm.ll"));
    assert_eq!(folder.text("cold.ll"), folder.text("rebuilt.ll"));
}

#[test]
fn a_module_of_format_4_still_walks_its_formats() {
    let folder = Folder::new();
    folder.shell("forklift recompile \"$PROJECT/tests/formats/lists-4.ll\" --target riscv64 -o app").ok();
    assert_eq!(folder.run_on("riscv64", "app").ok().stdout, "1 2.5 a\n2 3.5 b\n");
}

#[test]
fn a_module_of_format_1_still_recompiles() {
    let folder = Folder::new();
    folder.shell("forklift recompile \"$PROJECT/tests/formats/app-1.ll\" --target aarch64 -o app").ok();
    assert_eq!(folder.run_on("aarch64", "app").ok().stdout, EXAMPLE_OUTPUT);
    folder.shell("forklift recompile \"$PROJECT/tests/formats/stacks-1.ll\" --target riscv64 -o stacks").ok();
    let ran = folder.run_on("riscv64", "stacks");
    assert_eq!((ran.status, &*ran.stdout), (Some(5), "***\nback\nback\n"));
}

#[test]
fn the_library_lifts_recompiles_and_refuses() {
    let folder = Folder::new();
    let mut options = forklift::LiftOptions::default();
    options.no_cache = true;
    let lifted = forklift::lift(&[project_file("examples/app.s")], &options).unwrap();
    assert_eq!(lifted.n_functions, 4);
    let target = forklift::Isa::named("x86_64").unwrap();
    folder.write("app", forklift::recompile(lifted.ir.as_bytes(), "app.ll", target, &Default::default()).unwrap());
    folder.shell("chmod +x app").ok();
    assert_eq!(folder.run_on("x86_64", "app").ok().stdout, EXAMPLE_OUTPUT);

    folder.write("bad.s", ".globl f\nf: syscall\nret\n");
    let error = forklift::lift(&[folder.path("bad.s")], &options).unwrap_err();
    let refusals: Vec<_> = error.downcast_ref::<forklift::Refusals>().unwrap().iter().collect();
    assert!(matches!(refusals[..], [only] if only.line == 2 && only.cause.contains("system call")), "{error}");
}

#[test]
fn datasets_are_seeded_sharded_and_resumable() {
    let folder = Folder::new();
    let dataset = |more: &str| folder.shell(&format!("forklift dataset --isa riscv --limit 20 --mutants 0 {more}"));
    let sorted_lines = |names: &[&str]| {
        let mut lines: Vec<String> =
            names.iter().flat_map(|name| folder.text(name).lines().map(String::from).collect::<Vec<_>>()).collect();
        lines.sort();
        lines
    };
    dataset("").ok();
    let whole = folder.text("riscv.jsonl");
    assert_eq!(whole.lines().count(), 20);
    assert!(whole.contains(r#""effect":"set r0 i64 load add r1 k0""#), "{whole}");

    folder.write("cut.jsonl", &whole[..whole.len() / 2]);
    dataset("-o cut.jsonl").ok();
    assert_eq!(folder.text("cut.jsonl"), whole);

    dataset("--shard 0/2").ok();
    dataset("--shard 1/2").ok();
    assert_eq!(sorted_lines(&["riscv-0-of-2.jsonl", "riscv-1-of-2.jsonl"]), sorted_lines(&["riscv.jsonl"]));

    folder.write("notes.txt", "precious");
    dataset("-o notes.txt").refused(&["not a plain dataset"]);
    dataset("--shard 2/2").refused(&["with I from 0 to N - 1"]);
    assert_eq!(folder.text("notes.txt"), "precious");
}

#[test]
fn the_program_describes_itself_and_can_keep_quiet() {
    let folder = with_example();
    assert_eq!(folder.shell("forklift lift -q -j 1 app.s -o app.ll").ok().stderr, "");
    assert!(folder.shell("forklift lift --help").ok().stdout.contains("Examples:"));
    assert!(folder.shell("forklift completions bash >c && bash -n c && cat c").ok().stdout.contains("--keep-going"));
    let page = folder.shell("forklift man").ok().stdout;
    assert!(page.contains(".SH \"forklift isa check\"") && page.contains(r"\-\-keep\-going"), "{page}");

    let on_terminal = |settings: &str| {
        folder.shell(&format!("TERM=xterm {settings} script -qec 'forklift lift absent.s' /dev/null")).stdout
    };
    assert!(on_terminal("").contains('\u{1b}') && on_terminal("NO_COLOR=1").starts_with("error: cannot read"));
}

#[test]
fn a_port_that_needs_low_addresses_never_runs_at_high_ones() {
    let folder = Folder::new();
    folder.write("low.s", ".globl main\nmain: mov $seven, %eax\nmov (%rax), %eax\nret\n.data\nseven: .long 7\n");
    folder.shell("forklift lift --isa x86 low.s -o low.ll").ok();
    for target in crate::common::ISAS {
        let run = |how: &str| {
            folder.shell(&format!("{target}-linux-gnu-gcc low.o {how} -o low")).ok();
            folder.run_on(target, "low")
        };
        folder.shell(&format!("forklift recompile low.ll --target {target} --emit obj")).ok();
        assert_eq!([run("-no-pie").status, run("-static").status], [Some(7); 2]);
        let ran = run("-pie");
        assert!(ran.status.is_none() && ran.stderr.contains("link it with -no-pie"), "{target}: {ran:?}");
    }
}

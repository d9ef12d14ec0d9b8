//! Nothing of the user's is replaced, and nothing of forklift's is left behind.

use crate::common::Folder;

const NOT_OWN: &str = "exists, and is not marked as forklift's; name the output with -o";

fn with_module() -> Folder {
    let folder = Folder::new();
    folder.write("app.s", ".globl main\nmain: mov $7, %eax\nret\n");
    folder.shell("forklift lift --isa x86 app.s -o app.ll").ok();
    folder
}

/// `line` must be refused for its output, and leave `file` as it was.
#[track_caller]
fn spares(folder: &Folder, file: &str, line: &str) {
    let before = folder.read(file);
    folder.shell(&format!("forklift {line}")).refused(&["is also an input; name another output"]);
    assert!(folder.read(file) == before, "{line}");
}

#[test]
fn a_default_name_replaces_only_what_forklift_wrote() {
    let folder = with_module();
    // The word alone is no mark.
    folder.write("own.c", "const char name[] = \"forklift\"; int main(void) { return 0; }");
    for (emit, name, build) in [
        ("exe", "app", "gcc"),
        ("obj", "app.o", "gcc -c"),
        ("asm", "app.x86_64.s", "gcc -S"),
        ("llvm", "app.x86_64.ll", "clang-19 -S -emit-llvm"),
    ] {
        folder.shell(&format!("{build} own.c -o {name}")).ok();
        let (original, recompile) =
            (folder.read(name), format!("forklift recompile app.ll --target x86 --emit {emit}"));
        folder.shell(&recompile).refused(&[&format!("{name} {NOT_OWN}")]);
        assert!(folder.read(name) == original);
        folder.shell(&format!("{recompile} -o {name} && {recompile}")).ok();
        assert!(folder.read(name) != original);
    }
    folder.shell("for link in -s -static; do forklift recompile app.ll --target arm -- $link || exit; done").ok();
    folder.shell("gcc app.o -o app && forklift recompile app.ll --target x86").refused(&[NOT_OWN]);
    folder.shell("ln -sf unmounted/app app && forklift recompile --target x86 <app.ll").refused(&[NOT_OWN]);

    let on_terminal = || folder.shell("script -qec 'forklift lift --isa x86 app.s' /dev/null");
    on_terminal().ok();
    folder.write("app.ll", "; by hand\n");
    let ran = on_terminal();
    assert!(ran.status == Some(1) && ran.stdout.contains(NOT_OWN), "{ran:?}");
    assert_eq!(folder.text("app.ll"), "; by hand\n");
}

#[test]
fn lift_replaces_no_input() {
    let folder = with_module();
    folder.write("outer.S", "#include \"a b.h\"\n.include \"app.s\"\n.data\n.incbin \"table.json\"\n");
    folder.write("a b.h", "#include \"deep.h\"\n");
    folder.write("deep.h", "#define DEEP\n");
    folder.write("table.json", "[1]");
    folder.write("lib.h", "#include \"odd $name#.h\"\n");
    folder.write("odd $name#.h", "int offered(void);\n");
    folder.shell("ln app.s hard && ln -s app.s soft && cp -r \"$PROJECT/checkpoints\" model").ok();
    folder.shell("cp \"$PROJECT/configs/isa/x86.toml\" .").ok();
    for (file, arguments) in [
        ("app.s", "app.s -o hard"),
        ("app.s", "hard -o soft"),
        ("app.s", "app.s >>app.s"),
        ("app.s", "-o app.s <app.s"),
        ("app.s", "outer.S -o soft"),
        ("deep.h", "outer.S -o deep.h"),
        ("table.json", "outer.S --report table.json"),
        ("odd $name#.h", "app.s --header lib.h -o odd*"),
        ("model/decoder.safetensors", "app.s --model model -o model/decoder.safetensors"),
    ] {
        spares(&folder, file, &format!("lift --isa x86 {arguments}"));
    }
    spares(&folder, "x86.toml", "lift --isa ./x86.toml app.s -o x86.toml");
    folder
        .shell("ln -s app.ll link.json && forklift lift app.s -o app.ll --report link.json")
        .refused(&["of their own"]);
    folder.shell("forklift lift app.s -o new.json --report model/../new.json").refused(&["of their own"]);
}

#[test]
fn recompile_replaces_no_input() {
    let folder = with_module();
    folder.write("extra.c", "#include \"extra.h\"\n");
    folder.write("extra.h", "int extra;\n");
    folder.write("empty.c", "");
    folder.write("more.s", ".data\n");
    folder.write("names.map", "{ global: main; };\n");
    folder.write("outer", "@inner\n");
    folder.write("inner", "'my lib/libextra.a'\n");
    folder.shell("gcc -c extra.c && mkdir 'my lib' && ar rc 'my lib/libextra.a' extra.o").ok();
    for (file, arguments) in [
        ("extra.o", "extra.o"),
        ("extra.c", "extra.c empty.c"),
        ("extra.h", "extra.c empty.c"),
        ("more.s", "more.s"),
        ("my lib/libextra.a", "-L 'my lib' -lextra"),
        ("my lib/libextra.a", "@outer"),
        ("names.map", "-Wl,--version-script=names.map"),
        ("inner", "-Wl,@outer"),
    ] {
        spares(&folder, file, &format!("recompile app.ll --target x86 -o '{file}' -- {arguments}"));
    }
    spares(&folder, "app.ll", "recompile --target x86 -o app.ll <app.ll");
    // A name that the linker does not open is no input.
    folder.shell("forklift recompile app.ll --target x86 -o extra.o -- -Wl,-soname,extra.o").ok();
    assert_eq!(folder.run_on("x86_64", "extra.o").status, Some(7));
}

#[test]
fn other_commands_replace_no_input() {
    let folder = Folder::new();
    folder.write("a.c", "#include \"status.h\"\nint main(void) { return STATUS; }\n");
    folder.write("status.h", "#define STATUS 0\n");
    folder.write("empty.c", "");
    folder.write("run/pairs.jsonl", "");
    folder.write("f.s", "add a0, a0, a1\n");
    spares(&folder, "status.h", "eval a.c --isa x86 --cc gcc --opt O2 --json status.h");
    spares(&folder, "empty.c", "dataset --isa riscv empty.c -o empty.c");
    folder.shell("forklift finetune-encoder --isa riscv --from f.s -o run").refused(&["already holds a pairs.jsonl"]);
}

#[test]
fn no_temporary_file_outlives_an_error_or_a_signal() {
    let folder = with_module();
    // A linker with a temporary file of its own, which waits for forklift to die.
    let linker = "#!/bin/sh\ntouch \"$TMPDIR/own\"\nkill -$SIGNAL $PPID\nwhile [ \"$WAITS\" ] && kill -0 $PPID; do sleep 0.02; done\nexit 1\n";
    folder.write("bin/x86_64-linux-gnu-gcc", linker);
    folder.shell("chmod +x bin/* && mkdir tmp").ok();
    for (settings, status) in [
        ("SIGNAL=0", 1),
        ("--ignore-signal=HUP SIGNAL=HUP", 1),
        ("--default-signal WAITS=1 SIGNAL=INT", 128 + libc::SIGINT),
        ("--default-signal WAITS=1 SIGNAL=TERM", 128 + libc::SIGTERM),
        ("--default-signal WAITS=1 SIGNAL=HUP", 128 + libc::SIGHUP),
    ] {
        let recompile = format!("env {settings} PATH=$PWD/bin:$PATH TMPDIR=$PWD/tmp forklift recompile --target x86");
        let ran = folder.shell(&format!("{recompile}; echo $?; ls -A tmp"));
        assert_eq!(ran.stdout, format!("{status}\n"), "{settings}: {}", ran.stderr);
        assert_eq!(ran.stderr.contains("error: "), status == 1, "{}", ran.stderr);
    }
    // A dataset's files are written beside their final place.
    let dataset = "forklift dataset --unit function --isa x86 --generate 1000000 -o set";
    let ran = folder.shell(&format!(
        "TMPDIR=$PWD/tmp {dataset} & until [ \"$(ls -A set/x86)\" ]; do kill -0 $! || exit; sleep 0.02; done
        kill $!; wait $!; echo $?; find tmp set/x86 -mindepth 1"
    ));
    assert_eq!(ran.stdout, format!("{}\n", 128 + libc::SIGTERM), "{}", ran.stderr);
}

#[test]
fn a_cached_probe_need_not_be_executable_where_it_lies() {
    let folder = with_module();
    folder.write("arm.s", ".globl main\nmain: mov w0, 7\nret\n");
    let lifts = "forklift lift app.s --no-cache && forklift lift arm.s --no-cache";
    let expected = folder.shell(lifts).ok().stdout;
    // To the kernel this is as a `noexec` mount, which only root could make.
    folder
        .shell("mkdir -p cache/forklift && cp $XDG_CACHE_HOME/forklift/[pl]* cache/forklift && chmod -x cache/*/*")
        .ok();
    assert_eq!(folder.shell(&format!("export XDG_CACHE_HOME=$PWD/cache; {lifts}")).ok().stdout, expected);
}

#[test]
fn a_changed_system_header_is_read_again() {
    let folder = Folder::new();
    folder.write("app.s", ".globl main\nmain: jmp newcomer\n");
    let lift = |more: &str| {
        folder.write("include/glob.h", format!("#include_next <glob.h>\n{more}"));
        folder.shell("CPATH=$PWD/include XDG_CACHE_HOME=$PWD/cache forklift lift --isa x86 app.s")
    };
    let inodes = || folder.shell("ls -i cache/forklift/libc-*").ok().stdout;
    assert!(lift("").ok().stderr.contains("inferred 1 import"));
    assert!(!lift("int newcomer(void);\n").ok().stderr.contains("inferred"));
    let before = inodes();
    folder.shell("CPATH=$PWD/include XDG_CACHE_HOME=$PWD/cache forklift lift --isa x86 app.s").ok();
    assert_eq!(inodes(), before);
}

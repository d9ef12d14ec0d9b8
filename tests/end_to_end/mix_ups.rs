//! Other spellings of an ISA, and files that are given to the wrong command.

use crate::common::Folder;

fn lifted() -> Folder {
    let folder = Folder::new();
    folder.write("app.c", "int main(void) { return 7; }");
    folder.shell("riscv64-linux-gnu-gcc -O2 -S app.c && forklift lift --isa RISC-V app.s -o app.ll").ok();
    folder
}

#[test]
fn a_target_may_be_a_triple() {
    let folder = lifted();
    for (spelling, isa) in [
        ("aarch64-linux-gnu", "aarch64"),
        ("ARMv8-A", "aarch64"),
        ("x86_64-pc-linux-gnu", "x86_64"),
        ("X86-64-linux", "x86_64"),
        ("riscv64gc-unknown-linux-gnu", "riscv64"),
        ("'RISC-V 64'", "riscv64"),
    ] {
        folder.shell(&format!("forklift recompile --target {spelling}")).ok();
        assert_eq!(folder.run_on(isa, "app").status, Some(7), "{spelling}");
    }
}

#[test]
fn only_real_targets_are_taken_or_offered() {
    let folder = lifted();
    let offer = "choose from x86_64, aarch64, riscv64,";
    for wrong in ["mips", "arm-linux-gnu", "aarch64-linux-musl", "x86_64-apple-darwin", "x86_64-linux-gnux32"] {
        let ran = folder.shell(&format!("forklift recompile --target {wrong}")).refused(&["unknown target", offer]);
        assert!(!ran.stderr.contains("ppc") && !ran.stderr.contains(".toml"), "{}", ran.stderr);
    }
    folder.shell("forklift recompile --target powerpc64le-linux-gnu").refused(&["is not a target", offer]);
}

#[test]
fn a_file_for_another_command_is_named_with_that_command() {
    let folder = lifted();
    folder.shell("gcc app.c -o app && gcc -c app.c && ar rc app.a app.o && llvm-as-19 app.ll").ok();
    let lift = "give it to `forklift lift`";
    for (input, kind, advice) in [
        ("app.s", "app.s is assembly", lift),
        ("- <app.s", "standard input is assembly", lift),
        ("app.o --emit obj", "app.o is an object file", lift),
        ("app.a", "app.a is an archive", lift),
        ("app", "app is a linked executable", "give it to `forklift port`"),
        ("app.c", "app.c is C source", "no command takes that"),
    ] {
        folder.shell(&format!("forklift recompile --target arm {input}")).refused(&[kind, advice]);
    }
    for input in ["app.ll", "--isa x86 app.ll", "app.bc"] {
        folder.shell(&format!("forklift lift {input}")).refused(&["this is LLVM", "`forklift recompile` takes it"]);
    }
    // What a file holds counts for more than its name.
    folder.shell("cp app.ll module.s && forklift recompile --target arm module.s").ok();
    folder.shell("forklift recompile --target arm app.bc -o from-bitcode").ok();
}

//! `recompile --sanitize address` finds the faults of lifted code, and none in code that has none.

use crate::common::{Folder, ISAS, Ran, compiler};

/// Commits the fault that its argument's first letter names.
const FAULTS: &str = "#include <stdlib.h>
    char *kept, table[24];
    __attribute__((noipa)) int peek(volatile char *bytes, int index) { return bytes[index]; }
    int main(int argc, char **argv) {
        char *block = kept = calloc(2, 1);
        switch (*argv[1]) {
        case 'h': return peek(block, 2);
        case 'f': free(block); return peek(block, 0);
        case 'g': return peek(table, 24);
        case 'l': for (int i = 0; i < 9; i++) peek(calloc(2, 1), 0);
        }
        return peek(block, 1) + peek(table, 23);
    }";

fn lifted_faults() -> Folder {
    let folder = Folder::new();
    folder.write("app.c", FAULTS);
    folder.shell("aarch64-linux-gnu-gcc -O1 -fdata-sections -S app.c && forklift lift -g app.s -o app.ll").ok();
    folder
}

/// Under an emulator the runtime cannot look for leaks, and RISC-V's takes addresses to have 38 bits.
fn run_sanitized(folder: &Folder, target: &str, program: &str) -> Ran {
    if target == std::env::consts::ARCH {
        return folder.run_on(target, program);
    }
    let space = if target == "riscv64" { "-R 256G" } else { "" };
    folder.shell(&format!("ASAN_OPTIONS=detect_leaks=0 qemu-{target} {space} -L /usr/{target}-linux-gnu ./{program}"))
}

#[test]
fn each_kind_of_fault_is_reported_with_its_stack() {
    let folder = lifted_faults();
    for level in [0, 2] {
        folder.shell(&format!("forklift recompile --target x86_64 -O{level} --sanitize address")).ok();
        assert_eq!(folder.shell("./app none").ok().stderr, "");
        folder.shell("./app heap").refused(&["heap-buffer-overflow", "in peek", "in main", "app.s:"]);
        folder.shell("./app freed").refused(&["heap-use-after-free"]);
        folder.shell("./app global").refused(&["global-buffer-overflow", ".bss.table"]);
        folder.shell("./app leak").refused(&["detected memory leaks"]);
    }
}

#[test]
fn every_target_gets_the_checks_in_every_kind_of_output() {
    let folder = lifted_faults();
    for target in ISAS {
        let recompile = format!("forklift recompile app.ll --target {target} --sanitize address");
        let (gcc, clang) = (compiler("gcc", target), compiler("clang", target));
        let link = format!("{gcc} -fsanitize=address out.o -o app");
        for build in [
            format!("{recompile} -o app"),
            format!("{recompile} --emit obj -o out.o && {link}"),
            format!("{recompile} --emit asm -o out.s && {clang} -c out.s && {link}"),
        ] {
            folder.shell(&build).ok();
            run_sanitized(&folder, target, "app heap").refused(&["heap-buffer-overflow"]);
        }
        run_sanitized(&folder, target, "app none").ok();
        let module = folder.shell(&format!("{recompile} --emit llvm -o -")).ok().stdout;
        assert!(module.contains("sanitize_address") && module.contains("@__asan_report_load1"));
    }
    assert!(!folder.shell("forklift recompile app.ll --target x86_64 --emit llvm -o -").ok().stdout.contains("asan"));
}

#[test]
fn a_lifted_library_is_checked_in_a_program_that_clang_sanitizes() {
    let folder = Folder::new();
    folder.write("peek.s", ".globl peek\npeek: ldrb w0, [x0, w1, sxtw]\nret\n");
    folder.write("peek.h", "int peek(const char *bytes, int index);");
    folder.write("main.c", "int main(int argc, char **argv) { char bytes[2] = {0}; return peek(bytes, argc); }");
    folder.shell("forklift lift peek.s --header peek.h -o peek.ll").ok();
    folder.shell("forklift recompile --target x86_64 --sanitize address --emit obj").ok();
    folder.shell("clang-19 -fsanitize=address -include peek.h main.c peek.o -o app && ./app").ok();
    folder.shell("./app past").refused(&["stack-buffer-overflow"]);
}

#[test]
fn frames_that_grow_or_lend_arguments_raise_no_report() {
    for (program, isa, flags) in [
        ("programs/frames", "x86_64", "-O2"),
        ("programs/arguments", "aarch64", "-O0"),
        ("programs/jumps", "riscv64", "-O2"),
        ("programs/library", "x86_64", "-O0"),
        ("agreement/arrays_in_a_loop", "riscv64", "-O0"),
        ("agreement/structs_by_value", "aarch64", "-O2"),
    ] {
        let (folder, cc) = (Folder::new(), compiler("gcc", isa));
        let source = format!("\"$PROJECT/tests/{program}.c\"");
        folder.shell(&format!("{cc} {flags} -w -S {source} -o app.s && {cc} app.s -lm -o original")).ok();
        folder.shell(&format!("forklift lift --isa {isa} app.s -o app.ll")).ok();
        let expected = folder.run_on(isa, "original");
        for level in [0, 2] {
            folder.shell(&format!("forklift recompile --target x86_64 -O{level} --sanitize address")).ok();
            assert_eq!(folder.run_on("x86_64", "app"), expected, "{program} -O{level}");
        }
    }
}

#[test]
fn only_an_executable_needs_the_runtime() {
    let folder = lifted_faults();
    // With another prefix, GCC finds none of its own libraries.
    let recompile = "GCC_EXEC_PREFIX=$PWD/bare/ forklift recompile --target aarch64 --sanitize address";
    folder.shell(recompile).refused(&["runtime for aarch64 is not installed", "libasan"]);
    folder.shell(&format!("{recompile} --emit obj")).ok();
}

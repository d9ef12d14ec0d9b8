//! Lifted code as a library for native C, and as its caller.

use crate::common::{Folder, ISAS, compiler};

/// Lifts one of the two files in tests/library, and compiles the other for the target.
fn links(lifted: &str, native: &str, cc: &str, level: &str) {
    for isa in ISAS {
        let (folder, source) = (Folder::new(), compiler(cc, isa));
        folder.shell("cp \"$PROJECT\"/tests/library/* .").ok();
        folder.shell(&format!("{source} {level} -S {lifted}.c && {source} {lifted}.s {native}.c -o original")).ok();
        let expected = folder.run_on(isa, "original").ok();
        assert_eq!(expected.stdout.lines().count(), 4);
        folder.shell(&format!("forklift lift --isa {isa} {lifted}.s --header shapes.h -o lifted.ll")).ok();
        for target in ISAS {
            folder.shell(&format!("forklift recompile lifted.ll --target {target} --emit obj -o lifted.o")).ok();
            folder.shell(&format!("{} -O2 {native}.c lifted.o -lm -o app", compiler("gcc", target))).ok();
            assert_eq!(folder.run_on(target, "app"), expected, "{isa} to {target}");
        }
    }
}

#[test]
fn native_code_calls_a_lifted_library() {
    links("shapes", "caller", "gcc", "-O2 -fPIC");
}

#[test]
fn lifted_code_calls_a_native_library() {
    links("caller", "shapes", "clang", "-O1");
}

#[test]
fn function_pointers_in_a_shared_variable_need_the_same_extension_of_words() {
    let folder = Folder::new();
    folder.write("api.h", "extern struct hooks { int (*step)(int); } hooks; int run(void);");
    folder.write("api.c", "#include \"api.h\"\nstruct hooks hooks; int run(void) { return hooks.step(-20) + 1; }");
    folder.write(
        "main.c",
        "#include \"api.h\"\nint twice(int n) { return -2 * n; } int main() { return hooks.step = twice, run(); }",
    );
    folder.shell("aarch64-linux-gnu-gcc -O1 -S api.c && forklift lift api.s --header api.h -o api.ll").ok();
    folder
        .shell("forklift recompile api.ll --target x86 --emit obj -o api.o && x86_64-linux-gnu-gcc main.c api.o -o app")
        .ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(41));
    folder.shell("forklift recompile api.ll --target riscv --emit obj").refused(&["`hooks` shares", "32-bit"]);
}

#[test]
fn the_c_library_uses_a_lifted_allocator() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <string.h>
        static _Alignas(16) char heap[1 << 20]; static size_t used;
        void *malloc(size_t size) { void *block = heap + used; used += (size + 15) & -16; return block; }
        void free(void *block) {}
        int main(int argc, char **argv) { char *copy = strdup(argv[0]); return copy >= heap && copy < heap + used ? 7 : 1; }",
    );
    folder.shell("riscv64-linux-gnu-gcc -O1 -S app.c").ok();
    assert_eq!(folder.port("riscv", "app.s", "x86_64").status, Some(7));
}

#[test]
fn faulty_headers_are_named() {
    let folder = Folder::new();
    folder.write("app.s", ".globl log_all\nlog_all: ret\n");
    folder.write("broken.h", "\nint f(unknown_t *);");
    folder.write("variable.h", "extern int log_all;");
    for (header, complaint) in
        [("absent.h", "cannot read absent.h"), ("broken.h", "broken.h:2:"), ("variable.h", "app.s:2: `log_all`")]
    {
        folder.shell(&format!("forklift lift --isa arm app.s --header {header} -o app.ll")).refused(&[complaint]);
    }
}

#[test]
fn a_function_returns_though_its_callback_does_not() {
    let folder = Folder::new();
    folder.write("fatal.h", "int on_fatal(void (*handler)(void) __attribute__((noreturn)));");
    folder.write("fatal.c", "int on_fatal(void *handler) { return 4; }");
    folder.write("app.c", "#include \"fatal.h\"\nint main(void) { return on_fatal(0) + 1; }");
    folder.shell("gcc -O1 -S app.c && forklift lift app.s --header fatal.h | forklift recompile --target x86 -o app -- fatal.c").ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(5));
}

#[test]
fn a_narrow_enum_keeps_its_sign() {
    let folder = Folder::new();
    folder.write("api.h", "enum __attribute__((packed)) port { HIGHEST = 60000 }; long widen(enum port);");
    folder.write("api.c", "#include \"api.h\"\nlong widen(enum port port) { return port; }");
    folder.write("app.c", "#include \"api.h\"\nint main(void) { return widen(HIGHEST) == 60000 ? 9 : 1; }");
    folder.shell("aarch64-linux-gnu-gcc -O1 -S app.c && forklift lift app.s --header api.h -o app.ll").ok();
    folder.shell("forklift recompile app.ll --target riscv -o app -- -O2 api.c").ok();
    assert_eq!(folder.run_on("riscv64", "app").status, Some(9));
}

#[test]
fn a_struct_aligned_through_a_typedef_is_not_passed_by_guesswork() {
    let folder = Folder::new();
    folder.write(
        "api.h",
        "typedef int spaced __attribute__((aligned(8))); struct pair { int a; spaced b; }; int second(struct pair);",
    );
    folder.write("app.s", ".globl main\nmain: b second\n");
    folder.shell("forklift lift --isa arm app.s --header api.h -o app.ll").refused(&["app.s:2", "aligned by hand"]);
}

#[test]
fn a_header_of_imports_leaves_the_other_functions_whole() {
    let folder = Folder::new();
    folder.write("api.h", "int fetch(void);");
    folder.write("app.c", "#include \"api.h\"\nint scaled(int n) { return 12345 * n + fetch(); }");
    folder.shell("riscv64-linux-gnu-gcc -O1 -S app.c && forklift lift app.s --header api.h -o app.ll").ok();
    assert!(folder.text("app.ll").contains("12345"));
}

#[test]
fn an_archive_gives_a_common_symbol_its_value() {
    let folder = Folder::new();
    folder.write("app.c", "int retries; int main(void) { return retries; }");
    folder.write("defaults.c", "int retries = 12;");
    folder
        .shell("gcc -fcommon -c app.c defaults.c && ar rc defaults.a defaults.o && gcc app.o defaults.a -o original")
        .ok();
    assert_eq!(folder.run_on("x86_64", "original").status, Some(12));
    assert_eq!(folder.port("x86", "app.o defaults.a", "aarch64").status, Some(12));
}

//! The lifted IR is plain enough to read, to debug, and to build with other tools.

use crate::common::{Folder, ISAS, compiler};

/// The module that each compiler's assembly for `source` lifts to, on each ISA.
fn modules(source: &str) -> impl Iterator<Item = (Folder, String)> {
    ISAS.into_iter().flat_map(|isa| ["gcc", "clang"].map(|name| (isa, name))).map(move |(isa, name)| {
        let folder = Folder::new();
        folder.write("app.c", source);
        folder
            .shell(&format!("{} -O2 -S app.c && forklift lift --isa {isa} app.s -o app.ll", compiler(name, isa)))
            .ok();
        let module = folder.text("app.ll");
        (folder, module)
    })
}

/// The heading and the instructions of the function `name`.
fn function<'a>(module: &'a str, name: &str) -> (&'a str, Vec<&'a str>) {
    let mut lines =
        module.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&format!("{name}("))));
    let heading = lines.next().unwrap_or_else(|| panic!("no `{name}` in:\n{module}"));
    (heading, lines.take_while(|line| *line != "}").filter(|line| line.starts_with("  ")).collect())
}

fn parameter_types(heading: &str) -> Vec<&str> {
    let list = heading.split(['(', ')']).nth(1).unwrap();
    list.split(", ").map(|parameter| parameter.split(" %").next().unwrap()).collect()
}

#[test]
fn a_sum_is_three_instructions_at_most() {
    for (_, module) in modules("int add(int a, int b) { return a + b; }") {
        let (heading, body) = function(&module, "@add");
        assert_eq!(parameter_types(heading), ["i32", "i32"], "{module}");
        assert!(body.len() <= 3, "{module}");
    }
}

#[test]
fn functions_take_what_they_use_and_keep_no_frame() {
    let source = "#include <stdio.h>
        long counter;
        __attribute__((noinline)) double scale(long *values, long n, double by) {
          for (; n > 3; n--) counter += values[1], values[0] = n, puts(\"once more\");
          return by * counter;
        }
        int main(int argc, char **argv) { return scale((long *)argv, argc, 0.5); }";
    for (_, module) in modules(source) {
        let (heading, body) = function(&module, "@scale");
        assert_eq!(parameter_types(heading), ["ptr", "i64", "double"], "{module}");
        assert!(heading.contains(" double @"), "{module}");
        let count = |text| body.iter().filter(|line| line.contains(text)).count();
        assert_eq!((count("alloca"), count("with.overflow"), count("icmp")), (0, 0, count("br i1")), "{module}");
        assert!(count("once more") > 0 && count("@counter") > 0, "{module}");
    }
}

#[test]
fn a_jump_table_is_a_dense_switch() {
    let cases: String =
        (0..24).map(|case| format!("case {case}: counts[{}] += x * {case}; break;\n", case * 7 % 24)).collect();
    let source = format!("volatile int counts[24]; void pick(unsigned kind, int x) {{ switch (kind) {{ {cases} }} }}");
    for (_, module) in modules(&source) {
        let (_, body) = function(&module, "@pick");
        assert!(body.iter().any(|line| line.contains("switch i")), "{module}");
        assert!((1..24).all(|case| body.iter().any(|line| line.contains(&format!(" {case}, label")))), "{module}");
    }
}

#[test]
fn stock_clang_builds_a_program_that_needs_no_conversion() {
    let source = "#include <stdio.h>\n#include <stdlib.h>
        int main(int argc, char **argv) { printf(\"%d %s %.1f\\n\", argc, getenv(\"OMP_NUM_THREADS\"), argc / 2.0); }";
    for (folder, _) in modules(source) {
        assert_eq!(folder.shell("clang-19 -w app.ll -o app && ./app a b").ok().stdout, "3 1 1.5\n");
    }
}

#[test]
fn a_debugger_sees_the_lines_of_the_assembly() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\n.type main, %function\nmain:\n  mov x1, #8\n  add x0, x0, #1\n  ldr w0, [x1]\n  ret\n",
    );
    folder.shell("forklift lift -g --isa arm app.s -o app.ll").ok();
    for level in [0, 2] {
        folder.shell(&format!("forklift recompile -O{level} app.ll --target x86_64 -o app")).ok();
        let session = folder.shell("gdb -nx -batch -ex run ./app").stdout;
        assert!(
            session.contains("SIGSEGV") && session.contains("app.s:6") && session.contains("ldr w0, [x1]"),
            "{session}"
        );
    }
}

#[test]
fn a_newer_cpu_gets_its_own_instructions() {
    let folder = Folder::new();
    folder.write("app.s", ".globl fused\n.type fused, %function\nfused:\n  fmadd d0, d0, d1, d2\n  ret\n");
    folder.shell("forklift lift --isa arm app.s -o app.ll").ok();
    let assembly =
        |cpu: &str| folder.shell(&format!("forklift recompile app.ll --target x86_64 --emit asm -o - {cpu}"));
    assert!(!assembly("").ok().stdout.contains("vfmadd"));
    assert!(assembly("--cpu x86-64-v3").ok().stdout.contains("vfmadd"));
    for wrong in ["i486", "neoverse-n1"] {
        assembly(&format!("--cpu {wrong}")).refused(&[wrong, "not a known x86_64 CPU"]);
    }
    for (target, cpu) in [("aarch64", "neoverse-n1"), ("riscv64", "sifive-u74")] {
        folder.shell(&format!("forklift recompile app.ll --target {target} --emit obj --cpu {cpu}")).ok();
    }
}

#[test]
fn division_of_words_needs_no_helper() {
    let folder = Folder::new();
    folder.write("app.c", "long split(long a, long b) { return a / b + (unsigned long)b % (unsigned long)a; }");
    let line =
        "gcc -O2 -S app.c && forklift lift --isa x86 app.s | forklift recompile --target aarch64 --emit asm -o -";
    let assembly = folder.shell(line).ok().stdout;
    assert!(assembly.contains("sdiv") && !assembly.contains("ti3"), "{assembly}");
}

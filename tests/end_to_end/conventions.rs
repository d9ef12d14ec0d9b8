//! Calls between lifted functions that stray from the ABI, as compilers and people both make them.

use crate::common::{Folder, compiler};

const SUM: &str = "#include <stdarg.h>
    #include <stdio.h>
    #define APART __attribute__((noinline))
    APART long sum(int n, ...) {
      va_list list;
      va_start(list, n);
      long total = 0;
      while (n--) total = 3 * total + va_arg(list, long);
      return total;
    }\n";

/// Returns the assembly, once the ported program has printed what the original does.
fn ports(name: &str, isa: &str, flags: &str, source: &str) -> String {
    let (folder, cc) = (Folder::new(), compiler(name, isa));
    folder.write("app.c", SUM.to_owned() + source);
    folder.shell(&format!("{cc} {flags} -w -S app.c && {cc} app.s -o original")).ok();
    let expected = folder.run_on(isa, "original").ok();
    assert!(!expected.stdout.is_empty());
    assert_eq!(folder.port(isa, "app.s", "x86_64"), expected);
    folder.text("app.s")
}

#[test]
fn outlined_pieces_set_up_variadic_calls() {
    let source =
        "#define TERM(n) APART long term##n(long x) { return sum(n, x * n, 21L, 301L, 4001L, 50001L, 7L, 8L) + n; }
        TERM(4) TERM(5) TERM(6) TERM(7)
        int main(int n) { printf(\"%ld\\n\", term4(n) + term5(n) + term6(n) + term7(n)); }";
    assert!(ports("clang", "aarch64", "-Oz", source).contains("OUTLINED_FUNCTION"));
}

#[test]
fn a_caller_sees_what_its_callee_writes_to_the_stack() {
    // The first reaches its caller's frame at a fixed offset, and the second through an index from its own.
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main
        main:    stp x29, x30, [sp, #-32]!
                 mov w0, #20; bl fixed
                 mov x1, #5; bl indexed
                 ldp x0, x1, [sp, #16]; add x0, x0, x1
                 ldp x29, x30, [sp], #32; ret
        fixed:   str x0, [sp, #16]; ret
        indexed: sub sp, sp, #16; str x1, [sp]
                 add x2, sp, #32; ldr x3, [x2]
                 str x1, [sp, x1, lsl #3]
                 add sp, sp, #16; ret\n",
    );
    assert_eq!(folder.port("arm", "app.s", "x86_64").status, Some(25));
}

#[test]
fn a_pushed_register_may_be_changed_through_a_pointer() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main
        main:   push %r13; mov $6, %r13d; call triple; mov %r13d, %eax; pop %r13; ret
        triple: push %r13; mov %rsp, %rsi; call scale; pop %r13; ret
        scale:  imul $3, (%rsi), %rax; mov %rax, (%rsi); ret\n",
    );
    assert_eq!(folder.port("x86", "app.s", "riscv64").status, Some(18));
}

#[test]
fn a_function_pointer_may_lead_to_code_with_a_convention_of_its_own() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main
        main:  addi sp, sp, -16; sd ra, 8(sp); sd s1, 0(sp)
               li t2, 30; li s1, 4; lla a5, odd; jalr a5; add a0, s1, t3
               ld ra, 8(sp); ld s1, 0(sp); addi sp, sp, 16; ret
        .type odd, @function
        odd:   add s1, s1, t2; li t3, 5; ret\n",
    );
    assert_eq!(folder.port("riscv", "app.s", "x86_64").status, Some(39));
}

#[test]
fn a_large_struct_arrives_whole_however_it_was_copied() {
    let source = "struct big { long cells[150]; } table = {.cells[149] = 77};
        APART struct big made(void) { return table; }
        APART long cell(struct big big, int index) { return big.cells[index]; }
        int main(int n) { printf(\"%ld %ld\\n\", cell(table, 148 + n), cell(made(), 148 + n)); }";
    for (name, level) in [("gcc", "-Oz"), ("gcc", "-O2"), ("clang", "-O0")] {
        ports(name, "x86_64", level, source);
    }
}

#[test]
fn frame_pointers_lead_from_frame_to_frame() {
    let source = "APART void *grandparent(void) { return __builtin_frame_address(2); }
        APART void *relay(void) { return grandparent(); }
        int main(void) { printf(\"%d\\n\", relay() == __builtin_frame_address(0)); }";
    for isa in crate::common::ISAS {
        ports(
            "clang",
            isa,
            "-O1 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls",
            source,
        );
    }
}

#[test]
fn static_functions_take_arguments_in_temporaries() {
    let source = "static APART long pick(long k, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
          switch (k) { case 0: return a + b; case 1: return c * d; case 2: return e - f; case 3: return g ^ 5;
                       case 4: return h + 2; case 5: return i * 5; }
          return 0;
        }
        int main(int n) {
          for (long k = 0; k < 6 * n; k++) printf(\"%ld\\n\", pick(k, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 70, n + 80));
        }";
    ports("clang", "riscv64", "-O2", source);
}

#[test]
fn pushed_registers_may_be_read_by_a_callee() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main
        main:    push %rbx; push %r12; mov $5, %ebx; mov $30, %r12d
                 call by_address; mov %eax, %r12d
                 call by_stack; add %r12d, %eax
                 pop %r12; pop %rbx; ret
        by_address: push %rbx; push %r12; mov %rsp, %rdi; call add_two; pop %r12; pop %rbx; ret
        add_two: mov (%rdi), %rax; add 8(%rdi), %rax; ret
        by_stack: push %rbx; call double; pop %rbx; ret
        double:  mov 8(%rsp), %rax; add %rax, %rax; ret\n",
    );
    assert_eq!(folder.port("x86", "app.s", "aarch64").status, Some(45));
}

#[test]
fn no_result_need_come_back_through_a_pointer() {
    let source = "void twice(long *x) { *x *= 2; } void (*volatile pointer)(long *) = twice;
        int main(int n) { long x = n; pointer(&x); printf(\"%ld\\n\", x); }";
    ports("gcc", "riscv64", "-O2", source);
}

#[test]
fn a_stub_forwards_the_count_of_floats() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <stdarg.h>
        int first(int n, ...) { va_list list; va_start(list, n); return n * va_arg(list, double); }
        __asm__(\".type stub, @function\\nstub: jmp first\");
        int stub(int, ...), (*volatile pointer)(int, ...) = stub;
        int main(void) { return pointer(2, 10.5) + 1; }",
    );
    folder.shell("x86_64-linux-gnu-gcc -O2 -S app.c").ok();
    assert_eq!(folder.port("x86", "app.s", "riscv64").status, Some(22));
}

#[test]
fn an_index_reaches_the_frames_of_all_hand_written_callers() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: push $40\ncall outer\npop %rcx\nadd %rcx, %rax\nret
        outer: push $1\ncall inner\npop %rcx\nret
        inner: push $2\ncall pick\npop %rcx\nret
        pick: mov 16(%rsp,%rdi,8), %rax\nadd 32(%rsp,%rdi,8), %rax\nret\n",
    );
    folder.shell("gcc app.s -o original").ok();
    assert_eq!(folder.run_on("x86_64", "original").status, Some(81));
    assert_eq!(folder.port("x86", "app.s", "aarch64").status, Some(81));
}

/// Swift returns up to four words in registers, and so did Rust before 1.84. An empty option sets only the first.
const OPTIONS: &str = "#include <stdio.h>
    #define WIDE __attribute__((swiftcall, noinline))
    typedef struct { long is_some, a, b, c; } Option;
    WIDE Option made(long n), relayed(long n);
    #ifndef CALLER_ONLY
    long seen[2];
    WIDE Option made(long n) {
      Option option;
      option.is_some = n > 0;
      if (n <= 0) return puts(NOTHING), option;
      option.a = n + 1, seen[0] = option.b = n * 30, seen[1] = option.c = n * 500;
      return option;
    }
    WIDE Option relayed(long n) { return made(n + 1); }
    #endif
    #ifdef TOTAL
    WIDE long total(long is_some, long a, long b, long c) { return is_some ? a + b + c : 0; }
    WIDE Option (*volatile maker)(long) = relayed;
    WIDE long (*volatile adder)(long, long, long, long) = total;
    int main(int n) {
      if (n > 1) puts(NOTHING);
      Option option = MAKE(n);
      printf(\"%ld\\n\", TOTAL(option.is_some, option.a, option.b, option.c));
    }
    #endif";

/// Builds `original` with `build`, in which `$CC` compiles `OPTIONS`, and ports it.
fn options_port(message: &str, build: &str) {
    let folder = Folder::new();
    folder.write("app.c", format!("#define NOTHING \"{message}\"\n{OPTIONS}"));
    for (isa, target) in [("aarch64", "x86_64"), ("x86_64", "riscv64")] {
        folder.shell(&format!("CC='{} -O2 -w -s app.c'; {build} -o original", compiler("clang", isa))).ok();
        folder.shell(&format!("forklift port original --target {target} -o out/app")).ok();
        assert_eq!(folder.run_on(target, "out/app"), folder.run_on(isa, "original").ok(), "{isa}: {build}");
    }
}

#[test]
fn further_results_reach_the_code_that_reads_them() {
    for make in ["made", "relayed", "maker"] {
        options_port("none", &format!("$CC -DMAKE={make} -DTOTAL=total"));
    }
}

#[test]
fn rust_hands_further_results_on_through_pointers_and_to_other_files() {
    let panic = "library/core/src/option.rs";
    options_port(panic, "$CC -DMAKE=made -DTOTAL=adder");
    options_port(panic, "$CC -DMAKE=maker -DTOTAL=adder");
    let caller = "$CC -DCALLER_ONLY -DMAKE=relayed -DTOTAL=adder -L. -loptions '-Wl,-rpath,$ORIGIN'";
    options_port(panic, &format!("$CC -shared -fPIC -o liboptions.so && {caller}"));
}

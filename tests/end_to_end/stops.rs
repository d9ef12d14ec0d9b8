//! What shows only as a program runs, and cannot be ported, ends it with the cause.

use crate::common::{Folder, compiler};

fn port_c(isa: &str, target: &str, source: &str) -> (Folder, crate::common::Ran) {
    let folder = Folder::new();
    folder.write("app.c", source);
    folder.shell(&format!("{} -O1 -w -D_GNU_SOURCE -S app.c", compiler("gcc", isa))).ok();
    let ran = folder.port(isa, "app.s", target);
    (folder, ran)
}

#[test]
fn a_return_on_another_stack() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: adr x0, other\nmov sp, x0\nmov w0, #3\nret\n.data\n.balign 16\n.zero 65536\nother: .zero 16\n",
    );
    folder.port("arm", "app.s", "x86_64").stopped("app.s:5: left for somewhere other than its caller");
}

#[test]
fn a_return_address_changed_through_a_pointer() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: call skipper\nnop\nret\nskipper: mov %rsp, %rdi\ncall bump\nret\nbump: incq (%rdi)\nret\n",
    );
    folder.port("x86", "app.s", "aarch64").stopped("app.s:7: left for somewhere other than its caller");
}

#[test]
fn a_jump_to_a_return_address_that_was_put_by() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: stp x29, x30, [sp, #-16]!\nbl leaf\nldp x29, x30, [sp], #16\nret
        leaf: adrp x0, kept\nstr x30, [x0, :lo12:kept]\nldr x1, [x0, :lo12:kept]\nbr x1\n.data\nkept: .quad 0\n",
    );
    folder.port("arm", "app.s", "x86_64").stopped("app.s:9: went to code that is no known function");
}

#[test]
fn a_handler_that_changes_registers() {
    let source = "#include <signal.h>
        void on(int number, siginfo_t *info, ucontext_t *context) { context->uc_mcontext.pc += 4; }
        int main(void) { sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on, .sa_flags = SA_SIGINFO}, 0); return raise(SIGUSR1); }";
    port_c("aarch64", "x86_64", source).1.stopped("changing the registers in a signal's context");
}

#[test]
fn a_misaligned_atomic_among_threads_where_the_target_has_none() {
    let source = "#include <pthread.h>
        _Alignas(8) char bytes[16]; volatile int offset = 1;
        void *add(void *unused) { return __sync_add_and_fetch((int *)(bytes + offset), 4); }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, add, 0); pthread_join(thread, 0); return add(0); }";
    let (folder, ran) = port_c("x86_64", "riscv64", source);
    ran.stopped("a misaligned atomic access");
    assert_eq!(folder.port("x86", "app.s", "x86_64").status, Some(8));
}

#[test]
fn a_request_that_is_one_isas_own() {
    let source = "#include <sys/prctl.h>\nint main(void) { return prctl(PR_SET_SYSCALL_USER_DISPATCH, 0, 0, 0, 0); }";
    port_c("riscv64", "x86_64", source).1.stopped("this request to prctl");
}

#[test]
fn a_call_to_a_weak_function_that_cannot_be_ported() {
    let source = "extern int backtrace() __attribute__((weak)); int (*volatile hook)() = backtrace; int main(void) { return hook(0, 0); }";
    port_c("aarch64", "x86_64", source).1.stopped("`backtrace` cannot be used");
}

#[test]
fn a_handler_that_reads_other_registers() {
    let ways = [
        "seen = context->REGISTER;",
        "seen = peek(context);",
        "hook(number, info, context);",
        "seen = open(&(struct box){1, context});",
        "memcpy(&copy, context, size);",
        "hook_of_registers(&context->REGISTER);",
        "hook_of_box(&(struct box){1, context});",
    ];
    let isas = [("x86_64", "gregs[REG_ERR]"), ("aarch64", "regs[3]"), ("riscv64", "__gregs[REG_A0]")];
    for (way, (isa, register)) in ways.into_iter().zip(isas.into_iter().cycle()) {
        let source = format!(
            "#include <signal.h>\n#include <string.h>\n#include <ucontext.h>\n#define REGISTER uc_mcontext.{register}
            struct box {{ long tag; ucontext_t *context; }}; volatile long seen, size = 300; ucontext_t copy;
            __attribute__((noipa)) long peek(ucontext_t *context) {{ return context->REGISTER; }}
            __attribute__((noipa)) long open(struct box *box) {{ return box->context->REGISTER; }}
            void second(int number, void *info, ucontext_t *context) {{ seen = context->REGISTER; }}
            long load(long *place) {{ return seen = *place; }} long load_boxed(struct box *box) {{ return seen = open(box); }}
            void (*volatile hook)() = second; long (*volatile hook_of_registers)() = load, (*volatile hook_of_box)() = load_boxed;
            void on(int number, siginfo_t *info, ucontext_t *context) {{ {way} }}
            int main(void) {{ sigaction(SIGUSR1, &(struct sigaction){{.sa_sigaction = on, .sa_flags = SA_SIGINFO}}, 0); return raise(SIGUSR1); }}"
        );
        port_c(isa, "x86_64", &source).1.stopped("may use registers in its context");
    }
}

#[test]
fn a_handler_that_is_a_label_inside_a_function() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: stp x29, x30, [sp, #-16]!\nmov w0, #10\nadr x1, 1f\nbl signal\nmov w0, #10\nbl raise
        1: mov w0, #4\nbl exit\n",
    );
    folder.port("arm", "app.s", "x86_64").stopped("a callback is code that is no known function");
}

#[test]
fn a_function_that_crossed_as_data_is_called_only_by_its_own_side() {
    let folder = Folder::new();
    folder.write(
        "api.h",
        "struct hiding { void *function; }; struct showing { long (*function)(long); }; typedef long wide(long);
        int apply(void *function), relay(int (*typed)(void *), void *data), from_field(struct hiding *), from_integer(long);
        void *echo(void *), *own(void), fill(void **); long from_typed_field(struct showing *), with_wide(wide *); wide *own_wide(void);",
    );
    folder.write(
        "api.c",
        "typedef int step(int); typedef long wide(long);
        int apply(step *function) { return function(5); } int relay(int (*typed)(void *), void *data) { return typed(data); }
        int from_field(step **field) { return (*field)(5); } int from_integer(step *function) { return function(5); }
        void *echo(void *data) { return data; } static int third(int n) { return n / 3; } void *own(void) { return third; }
        void fill(void **place) { *place = third; } long from_typed_field(wide **field) { return (*field)(5); }
        static long negate(long n) { return -n; } long with_wide(wide *function) { return function(6); } wide *own_wide(void) { return negate; }",
    );
    let port = |body: &str| {
        folder.write(
            "app.c",
            format!(
                "#include \"api.h\"\ntypedef int step(int); int twice(int n) {{ return 2 * n; }}
                long next(long n) {{ return n + 1; }} void *place; struct hiding hiding = {{twice}}; struct showing showing = {{next}};
                int run(void *data) {{ return ((step *)data)(4); }} int main(void) {{ return {body}; }}"
            ),
        );
        folder.shell("gcc -O2 -S app.c && forklift lift app.s --header api.h | forklift recompile --target riscv -o app -- api.c").ok();
        folder.run_on("riscv64", "app")
    };
    let (inwards, outwards) = ("a function that it got as data", "a function that another library gave as data");
    let sound = "relay(run, twice) + run(echo(twice)) + (echo(own()) == own()) + with_wide(next) + own_wide()(-3)";
    assert_eq!(port(sound).status, Some(27));
    for call in ["run(echo(twice)) + apply(twice)", "from_field(&hiding)", "from_integer((long)twice)"] {
        port(call).stopped(inwards);
    }
    for call in ["run(own())", "fill(&place), run(place)"] {
        port(call).stopped(outwards);
    }
    assert_eq!(port(&format!("{sound} + from_typed_field(&showing)")).status, Some(33));
    let constants =
        "({ static const char many[40000] = {1}; for (int i = 0; i < 40000; i++) echo((void *)&many[i]); 0; })";
    assert_eq!(port(&format!("{constants} + from_typed_field(&showing)")).status, Some(6));
    port("from_typed_field(&showing) + apply(twice)").stopped(inwards);
    port("from_typed_field(&showing) + run(own())").stopped(outwards);
}

#[test]
fn a_jump_to_a_return_address_that_was_changed() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: call skipper\nnop\nret\nskipper: mov %rsp, %rdi\ncall bump\npop %rcx\njmp *%rcx
        bump: incq (%rdi)\nret\n",
    );
    folder.port("x86", "app.s", "x86_64").stopped("app.s:8: left for somewhere other than its caller");
}

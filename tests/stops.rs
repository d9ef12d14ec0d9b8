//! What shows only as a program runs, and cannot be ported, ends it with the cause.
#![cfg(feature = "llvm")]

mod common;

use common::{Folder, compiler};

fn port_c(isa: &str, target: &str, source: &str) -> (Folder, common::Ran) {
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
        void on(int number, siginfo_t *info, ucontext_t *context) { context->uc_mcontext.regs[0] = 7; }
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
fn a_function_passed_as_void_where_isas_would_call_it_differently() {
    let folder = Folder::new();
    folder.write("api.h", "long apply(void *function, void *data);");
    folder.write("api.c", "long apply(int (*function)(int), int *data) { return function(*data); }");
    folder.write("app.c", "#include \"api.h\"\nint negate(int n) { return -n; } int main(void) { return apply(negate, &(int){5}) == -5 ? 6 : 1; }");
    folder.shell("x86_64-linux-gnu-gcc -O1 -S app.c && forklift lift app.s --header api.h -o app.ll").ok();
    folder.shell("forklift recompile app.ll --target arm -o arm -- api.c && forklift recompile app.ll --target riscv -o riscv -- api.c").ok();
    assert_eq!(folder.run_on("aarch64", "arm").status, Some(6));
    folder.run_on("riscv64", "riscv").stopped("as `void *`");
}

//! Programs that lean on the machine beneath C: its stack, signals, memory and library. Each in tests/agreement must do
//! in its port just what it did at home, down to the signal that ends it.

use crate::common::{Folder, ISAS, compiler};

const BUILDS: [(&str, &str); 4] = [("gcc", "-O2"), ("clang", "-O0"), ("gcc", "-O0"), ("clang", "-O2")];

/// Each source gets one build and one other ISA for its target. They turn with the name, so that all are used.
fn agrees(name: &str, sources: &[&str]) {
    for (index, isa) in ISAS.into_iter().enumerate().filter(|(_, isa)| sources.contains(isa)) {
        let ((cc, level), target) = (BUILDS[(name.len() + index) % 4], ISAS[(index + 1 + name.len() % 2) % 3]);
        let (folder, cc) = (Folder::new(), compiler(cc, isa));
        let source = format!("\"$PROJECT\"/tests/agreement/{name}.*c");
        folder.shell(&format!("{cc} {level} -w -S {source} -o app.s && {cc} app.s -o original")).ok();
        let expected = folder.run_on(isa, "original");
        assert!(!expected.stdout.is_empty(), "{expected:?}");
        assert_eq!(folder.port(isa, "app.s", target), expected, "{cc} {level} to {target}");
    }
}

macro_rules! programs {
    ($sources:expr => $($name:ident)*) => {
        $(#[test] fn $name() { agrees(stringify!($name), &$sources) })*
    };
}

programs!(ISAS =>
    arrays_in_a_loop cancelled_thread context_fields deep_recursion endless_recursion fatal_traps file_tree forking_recursion handler_changes_mask jump_buffers late_roots
    least_thread_stack leftover_context own_streams process_calls return_addresses roots_below_an_argument scanned_stack signal_in_growing_frame small_signal_stack store_to_constant
    structs_by_value tagged_functions thread_offsets two_tables two_views unused_loads unwritten_bytes variadic_recursion vfork_and_exec weak_references
);
programs!(["x86_64"] => breakpoints huge_result odd_atomics);

#[test]
fn variadic_recursion_fits_where_padding_tops_the_frame() {
    let folder = Folder::new();
    let cc = compiler("clang", "aarch64");
    folder
        .shell(&format!(
            "{cc} -O0 -S \"$PROJECT\"/tests/agreement/variadic_recursion.c -o app.s && {cc} app.s -o original"
        ))
        .ok();
    assert_eq!(folder.port("aarch64", "app.s", "riscv64").ok(), folder.run_on("aarch64", "original").ok());
}

#[test]
fn a_load_from_the_null_page_faults_at_its_address() {
    let source = "#include <signal.h>\n#include <unistd.h>
        void on(int number, siginfo_t *info, void *context) { _exit(number + (long)info->si_addr); }
        int main(void) { sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on, .sa_flags = SA_SIGINFO}, 0); return *(volatile int *)24; }";
    for isa in ISAS {
        let folder = Folder::new();
        folder.write("app.c", source);
        folder.shell(&format!("{} -O2 -S app.c", compiler("gcc", isa))).ok();
        assert_eq!(folder.port(isa, "app.s", "x86_64").status, Some(libc::SIGSEGV + 24), "{isa}");
    }
}

#[test]
fn a_signalling_nan_passes_through_a_powerpc_register() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <stdio.h>
        volatile union { unsigned bits; float value; } from = {0xff800123}, to;
        __attribute__((noipa)) void keep(float value) { to.value = value; }
        int main(void) { keep(from.value); printf(\"%x\", to.bits); }",
    );
    folder.shell("powerpc64le-linux-gnu-gcc -O1 -S app.c").ok();
    assert_eq!(folder.port("ppc64le", "app.s", "x86_64").stdout, "ff800123");
}

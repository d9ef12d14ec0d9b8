//! Ports of executables that have their C library inside them.

use crate::common::{Folder, ISAS, compiler};

const SOURCES: &str = "\"$PROJECT\"/tests/static";

fn ported(build: &str, target: &str) -> Folder {
    let folder = Folder::new();
    folder.shell(&format!("{build} -w -s -o app && forklift port app --target {target} -o port")).ok();
    folder
}

fn agrees(folder: &Folder, isa: &str, target: &str) {
    let expected = folder.run_on(isa, "app");
    assert!(expected.stdout.contains("mask saved 1, blocked 0\n") && expected.status == Some(3), "{expected:?}");
    assert_eq!(folder.run_on(target, "port"), expected);
}

#[test]
fn glibc_starts_threads_jumps_and_spawns() {
    let build = format!("{} -O2 -D_FORTIFY_SOURCE=2 -static-pie {SOURCES}/process.c", compiler("gcc", "aarch64"));
    let folder = ported(&build, "x86_64");
    agrees(&folder, "aarch64", "x86_64");
    folder.shell("exec ./port 117").stopped("the system call `ptrace` is not supported");
    folder.shell("exec ./port 100000").stopped("number 100000");
    folder.shell("exec ./port unwind").stopped("a static executable cannot unwind its stack");
}

#[test]
fn musl_does_too() {
    for (level, target) in [("-O2", "aarch64"), ("-O0", "riscv64")] {
        agrees(&ported(&format!("musl-gcc {level} -static {SOURCES}/process.c"), target), "x86_64", target);
    }
}

#[test]
fn a_program_with_no_library_sets_its_own_pointers() {
    for (isa, target) in ISAS.into_iter().zip(ISAS.into_iter().cycle().skip(1)) {
        let folder = ported(&format!("{} -O1 -static -nostdlib {SOURCES}/bare.c", compiler("gcc", isa)), target);
        let ran = folder.run_on(target, "port");
        assert_eq!((&*ran.stdout, ran.status), ("mtj\n", Some(5)), "{isa}: {ran:?}");
    }
}

#[test]
fn a_handler_sees_that_the_test_before_a_system_call_has_begun() {
    let folder = ported(&format!("gcc -O1 -static -nostdlib {SOURCES}/cancellation_point.c"), "aarch64");
    assert_eq!(folder.run_on("x86_64", "app").status, Some(7));
    assert_eq!(folder.run_on("aarch64", "port").status, Some(7));
}

#[test]
fn a_jump_to_another_stack_stops() {
    let folder = ported(&format!("gcc -O1 -static -nostdlib -DELSEWHERE {SOURCES}/bare.c"), "x86_64");
    folder.run_on("x86_64", "port").stopped("went to another stack");
}

//! With `lift -g`, a port of object files leads back to their sections and offsets.

use crate::common::{Folder, ISAS};

/// The store lies 8 bytes into a section that its function does not start in.
const CRASH: &str = ".globl crash\n.type crash, %function\ncrash: mov x1, #8\n  b 1f
    .section .text.far, \"ax\"\n  nop\n1: add x1, x1, w0, sxtw\n  str w0, [x1]\n  ret\n";
const MAIN: &str = ".globl main\n.type main, %function
    main: stp x29, x30, [sp, -16]!\n  bl crash\n  add w0, w0, 1\n  ldp x29, x30, [sp], 16\n  ret\n";

fn lifted_objects() -> Folder {
    let folder = Folder::new();
    folder.write("crash.s", CRASH);
    folder.write("main.s", MAIN);
    folder.shell("aarch64-linux-gnu-gcc -c main.s crash.s && ar rc parts.a crash.o").ok();
    folder.shell("forklift lift -g main.o parts.a -o app.ll").ok();
    folder
}

#[test]
fn a_debugger_names_the_object_section_and_byte_of_each_frame() {
    let folder = lifted_objects();
    for level in [0, 2] {
        folder.shell(&format!("forklift recompile -O{level} --target x86_64")).ok();
        let session = folder.shell("gdb -nx -batch -ex run -ex backtrace ./app").stdout;
        for part in ["SIGSEGV", "/parts.a(crash.o)(.text.far):9\n", "/main.o(.text):5\n"] {
            assert!(session.contains(part), "no `{part}` in:\n{session}");
        }
    }
}

#[test]
fn addr2line_does_so_on_every_target() {
    let folder = lifted_objects();
    for target in ISAS {
        folder.shell(&format!("forklift recompile -O0 --target {target}")).ok();
        let addresses = format!("{target}-linux-gnu-objdump -d app | sed -n 's/^ *\\([0-9a-f]*\\):.*/\\1/p'");
        let places = folder.shell(&format!("{addresses} | {target}-linux-gnu-addr2line -e app")).ok().stdout;
        for place in ["/main.o(.text):1\n", "/parts.a(crash.o)(.text.far):9\n", "/main.o(.text):5\n"] {
            assert!(places.contains(place), "no `{place}` for {target} in:\n{places}");
        }
    }
}

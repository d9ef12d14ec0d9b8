//! Bytes among the code that no path reaches are data, and port as data does.

use crate::common::{Folder, ISAS, Ran};

/// What the port of `source` does, which must be the same from its text and from its object.
fn port(isa: &str, source: &str) -> Ran {
    let (folder, target) = (Folder::new(), ISAS.into_iter().find(|&other| other != isa).unwrap());
    folder.write("app.s", format!(".globl main\n.type main, %function\n{source}\n"));
    folder.shell(&format!("{isa}-linux-gnu-as app.s -o app.o")).ok();
    let [of_text, of_object] = ["app.s", "app.o"].map(|file| folder.port(isa, file, target));
    assert_eq!((of_text.status, of_text.signal), (of_object.status, of_object.signal));
    of_text
}

#[test]
fn constants_beside_the_instructions_that_load_them() {
    let pool = "main: ldr x0, =0x500000007\nldrsw x1, 1f\nadd x0, x1, x0, lsr #32\nret\n1: .word -2\n.ltorg";
    assert_eq!(port("aarch64", pool).status, Some(3));
    let between = "1: .byte 0xe8, 40\nmain: movzbl 1b+1(%rip), %eax\naddl 2f(%rip), %eax\nret\n2: .long 2";
    assert_eq!(port("x86_64", between).status, Some(42));
}

#[test]
fn a_table_of_distances_among_the_code() {
    let source = "main: and x0, x0, #1\nadr x1, 1f\nldrb w2, [x1, x0]\nadd x1, x1, x2\nbr x1
        1: .byte 2f - 1b, 3f - 1b, 0, 0\n2: mov w0, #20\nret\n3: mov w0, #21\nret";
    assert_eq!(port("aarch64", source).status, Some(21));
    let unmarked = "main: and $1, %edi\nlea 1f(%rip), %rcx\nmovzbl (%rcx,%rdi), %eax\nadd %rcx, %rax\njmp *%rax
        1: .byte 2f - 1b, 3f - 1b\n2: mov $20, %eax\nret\n3: mov $21, %eax\nret";
    assert_eq!(port("x86_64", unmarked).status, Some(21));
}

#[test]
fn a_row_of_cases_with_no_table() {
    let masked = "main: and x1, x0, #3\nadr x2, 1f\nadd x2, x2, x1, lsl #3\nbr x2
        1: mov w0, #20\nret\nmov w0, #21\nret\nmov w0, #22\nret\nmov w0, #23\nret";
    assert_eq!(port("aarch64", masked).status, Some(21));
    let backwards =
        "main: mov $5, %eax\nmov %edi, %edi\ncmp $2, %edi\nja 1f\nlea (%rdi,%rdi,2), %rdi\nlea 1f(%rip), %rcx
        sub %rdi, %rcx\njmp *%rcx\nadd $16, %eax\nadd $2, %eax\n1: ret";
    assert_eq!(port("x86_64", backwards).status, Some(7));
}

#[test]
fn a_jump_into_the_middle_of_an_instruction() {
    assert_eq!(port("x86_64", "main: mov $6, %eax\njmp 1f+1\n1: mov $0xc3c0ff, %eax\nret").status, Some(7));
}

#[test]
fn a_variable_in_writable_code() {
    let source = ".section .both, \"awx\"\nmain: addl $2, 1f(%rip)\nmov 1f(%rip), %eax\nret\n1: .long 40";
    assert_eq!(port("x86_64", source).status, Some(42));
}

#[test]
fn code_that_changes_itself_stops() {
    let source = ".section .both, \"awx\"\nmain: lea 1f(%rip), %rcx\nmovb $2, 1(%rcx)\n1: mov $1, %eax\nret";
    port("x86_64", source).stopped("app.s:6: changed its own code");
}

#[test]
fn a_store_to_other_code_faults() {
    let source = "main: addl $2, 1f(%rip)\nmov 1f(%rip), %eax\nret\n1: .long 40";
    assert_eq!(port("x86_64", source).signal, Some(libc::SIGSEGV));
}

#[test]
fn two_jumps_that_share_one_read_of_a_table() {
    // The second jump's base is hidden, so it is followed further back, and sees the table start one entry later.
    let source = "main: lea 2f(%rip), %r8\nnot %r8\nnot %r8\nlea 5f(%rip), %r9\nlea -1(%rdi), %esi\nadd $4, %rsi
        add %r9, %rsi\nmovslq (%rsi), %rcx\ncmp $1, %edi\nCONDITION 1f\nlea 2f(%rip), %rdx\nadd %rdx, %rcx\njmp *%rcx
        1: add %r8, %rcx\njmp *%rcx\n2: mov $20, %eax\nret\n3: mov $21, %eax\nret\n4: mov $22, %eax\nret
        .section .rodata\n5: .long 2b - 2b, 3b - 2b, 4b - 2b";
    for condition in ["je", "jne"] {
        let folder = Folder::new();
        folder.write("app.s", format!(".globl main\n{}\n", source.replace("CONDITION", condition)));
        assert_eq!(folder.port("x86_64", "app.s", "x86_64").status, Some(21), "{condition}");
    }
}

#[test]
fn a_tag_in_the_bit_that_a_jump_ignores() {
    let source = "main: lla t1, f\nori t1, t1, 1\njr t1\n.type f, %function\nf: li a0, 9\nret";
    assert_eq!(port("riscv64", source).status, Some(9));
}

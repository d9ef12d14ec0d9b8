//! What cannot be lifted is refused with file, line and cause, status 1, and no output.

use crate::common::Folder;

/// Each line of `source` that ends in `!cause` must be refused for that cause, and no other line may be.
fn check(isa: &str, source: &str) {
    let folder = Folder::new();
    let lines: Vec<(&str, &str)> = source.lines().map(|line| line.split_once(" !").unwrap_or((line, ""))).collect();
    folder.write("bad.s", lines.iter().map(|(code, _)| format!("{code}\n")).collect::<String>());
    let stderr = folder.shell(&format!("forklift lift --isa {isa} bad.s -o out.ll")).refused(&[]).stderr;
    for (number, (code, cause)) in (1..).zip(lines) {
        let prefix = format!("error: bad.s:{number}: ");
        let report: Vec<&str> = stderr.lines().skip_while(|line| !line.starts_with(&prefix)).take(3).collect();
        match report[..] {
            [] => assert_eq!(cause, "", "line {number} is not refused in:\n{stderr}"),
            _ => assert!(
                !cause.is_empty() && report[0].contains(cause) && report[2] == format!(" {number} | {}", code.trim()),
                "{stderr}"
            ),
        }
    }
    assert!(!folder.path("out.ll").exists());
}

#[test]
fn every_cause_is_listed_in_one_run() {
    check(
        "x86",
        "
        .globl main
        main: push %rbx
        syscall !system calls
        fsin !x87
        mov %fs:16, %rax !own thread data
        vpaddd %zmm0, %zmm1, %zmm2 !AVX-512
        fxsave (%rdi) !floating-point state
        rdpmc !depends on the machine
        call odd.name !cannot import that name
        pop %rbx
        ret",
    );
    check(
        "arm",
        "
        .globl main
        main: svc #0 !system calls
        mrs x0, midr_el1 !system register
        cntd x0 !SVE
        ret",
    );
    check(
        "riscv",
        "
        .globl main
        main: ecall !system calls
        csrr a0, sstatus !control register
        ld a0, 8(tp) !own thread
        ret",
    );
}

#[test]
fn library_functions_that_differ_between_isas() {
    check(
        "arm",
        "
        .globl main
        main: stp x29, x30, [sp, #-16]!
        bl epoll_pwait2 !types differ
        bl csqrtl !long double
        adrp x0, _setjmp
        add x0, x0, :lo12:_setjmp !only be called directly
        bl feenableexcept !traps
        bl backtrace !machine state
        bl __cxa_throw !hand-written
        bl stdout !not a function
        ldp x29, x30, [sp], #16
        ret
        .data
        .quad forklift_fault !cannot import that name",
    );
}

#[test]
fn control_flow_that_no_function_has() {
    check(
        "x86",
        "
        .globl unbalanced, diverted, midway
        unbalanced: push %rax
        ret !-8 bytes from where it began
        diverted: mov %rdi, (%rsp)
        ret !does not return to its caller
        midway: jmp 1f+2
        1: mov $unbalanced, %eax !starts inside another one's address
        ret",
    );
}

#[test]
fn a_store_through_a_function_in_writable_code() {
    check("x86", ".section .both,\"awx\"\n.globl f\nf: lea f(%rip), %rax\nmovb $0xc3, 9(%rax) !writes to code\nret");
}

#[test]
fn code_on_the_stack() {
    check("arm", ".globl f\nf: ret\n.section .note.GNU-stack,\"x\",@progbits !nested functions");
}

#[test]
fn a_flag_that_has_no_checked_meaning_may_not_be_read() {
    let folder = Folder::new();
    let program = |condition| format!(".globl main\nmain: mov $1, %eax\nrol $3, %edi\nset{condition} %al\nret\n");
    folder.write("app.s", program("o"));
    folder
        .shell("forklift lift --isa x86 --no-repair --no-cache app.s -o app.ll")
        .refused(&["app.s:3: the program reads of"]);
    folder.write("app.s", program("z"));
    folder.shell("forklift lift --isa x86 app.s -o app.ll").ok();
}

#[test]
fn keep_going_replaces_only_the_refused_functions() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "int puts(const char *), mystery(void);
        __attribute__((noinline)) int wide(int n) { __asm__(\"fsin\"); return n; }
        int (*volatile hook)(void); int odd(void) { return mystery(); }
        int main(int argc, char **argv) { hook = odd; puts(\"begun\"); return argc == 2 ? wide(argc) : argc == 3 ? hook() : 5; }",
    );
    folder.shell("x86_64-linux-gnu-gcc -O1 -S app.c").ok();
    let warnings = folder.shell("forklift lift app.s --keep-going -o app.ll").ok().stderr;
    for expected in ["`wide` was not lifted", "x87", "int mystery(", "lifted 2 functions"] {
        assert!(warnings.contains(expected), "{warnings}");
    }
    folder.shell("forklift recompile app.ll --target x86 -o app").ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(5));
    for (arguments, name) in [("a", "`wide`"), ("a b", "`mystery`")] {
        folder.run_on("x86_64", &format!("app {arguments}")).stopped(name);
    }
}

#[test]
fn invalid_assembly() {
    check("riscv", "nop\nfrobnicate a0 !not valid riscv64 assembly\nnop\naddi a0, a0 !not valid riscv64 assembly");
}

#[test]
fn bad_files_and_arguments() {
    let folder = Folder::new();
    folder.write("empty.s", "");
    folder.write("binary.s", b"\x7fELF\0\0");
    folder.write("one.s", ".globl f\nf: ret\n");
    folder.write("two.s", "\n.globl f\nf: ret\n");
    folder.write("kept.ll", "precious");
    for (arguments, complaint) in [
        ("--isa x86 missing.s", "cannot read missing.s"),
        ("--isa x86 empty.s", "empty.s:1: there is no code"),
        ("--isa x86 binary.s", "binary.s:1: this is not assembly"),
        ("--isa mips one.s", "unknown ISA `mips`"),
        ("one.s", "more than one ISA"),
        ("--isa x86 one.s two.s", "two.s:3: `f` is already defined at one.s:2"),
        ("--isa x86 one.s --model nowhere", "cannot read the model folder"),
    ] {
        folder.shell(&format!("forklift lift {arguments} -o kept.ll")).refused(&[complaint]);
    }
    assert_eq!(folder.text("kept.ll"), "precious");
    folder.shell("forklift lift --isa x86 one.s -o ./one.s").refused(&["also an input"]);
    folder.shell("forklift lift --isa x86 one.s -o absent/one.ll").refused(&["does not exist"]);
}

#[test]
fn bad_modules() {
    let folder = Folder::new();
    folder.shell("forklift recompile --target arm").refused(&["no .ll file"]);
    folder.write("junk.ll", "\ndefine oops");
    folder.write("foreign.ll", "define i32 @main() { ret i32 0 }");
    folder.write("newer.ll", "!forklift = !{!0}\n!0 = !{i64 99}");
    folder.write("library.s", ".globl f\nf: ret\n");
    folder.shell("forklift lift --isa x86 library.s -o library.ll").ok();
    for (line, complaint) in [
        ("forklift recompile junk.ll", "junk.ll:2:"),
        ("forklift recompile foreign.ll", "did not write this module"),
        ("forklift recompile newer.ll", "needs a newer forklift"),
        ("forklift recompile library.ll", "no `main`"),
        ("forklift recompile", "more than one .ll"),
        ("true | forklift recompile", "standard input is empty"),
    ] {
        folder.shell(&format!("{line} --target arm -o out")).refused(&[complaint]);
        assert!(!folder.path("out").exists());
    }
}

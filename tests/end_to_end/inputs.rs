//! Files as people have them give the same program as clean compiler output.

use crate::common::{Folder, ISAS, compiler};

const SWITCHES: &str = "$PROJECT/tests/programs/switches.c";

/// The module for `arguments`, without the lines that name the file.
#[track_caller]
fn module(folder: &Folder, arguments: &str) -> String {
    let ir = folder.shell(&format!("forklift lift {arguments}")).ok().stdout;
    ir.lines().skip_while(|line| !line.starts_with("target datalayout")).collect::<Vec<_>>().join("\n")
}

#[test]
fn encodings_paths_and_standard_input() {
    let folder = Folder::new();
    let text = std::fs::read_to_string(crate::common::project_file("examples/app.s")).unwrap();
    folder.write("app.s", &text);
    let clean = module(&folder, "--isa arm app.s");
    let utf16: Vec<u8> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("crlf", text.replace('\n', "\r\n").into_bytes()),
        ("mark", format!("\u{feff}{}", text.trim_end()).into_bytes()),
        ("utf16", utf16),
        ("latin1 é ü", [text.trim_end().as_bytes(), b" // caf\xe9"].concat()),
    ] {
        folder.write(&format!("{name}/app.s"), bytes);
        assert_eq!(module(&folder, &format!("'{name}/app.s'")), clean, "{name}");
    }
    assert_eq!(module(&folder, "- <app.s"), clean);
    assert_eq!(module(&folder, "<utf16/app.s"), clean);
}

#[test]
fn intel_syntax_debug_information_and_comments() {
    let folder = Folder::new();
    folder.shell(&format!("gcc -O2 {SWITCHES} -o original")).ok();
    let expected = folder.run_on("x86_64", "original");
    for build in [
        "gcc -masm=intel -S -o - SOURCE",
        "clang-19 -masm=intel -S -o - SOURCE",
        "gcc -masm=intel -S -o - SOURCE | grep -v intel_syntax",
        "gcc -g -fverbose-asm -S -o - SOURCE",
        "clang-19 -g -S -o - SOURCE",
    ] {
        folder.shell(&format!("{} >app.s", build.replace("SOURCE", &format!("-O2 {SWITCHES}")))).ok();
        assert_eq!(folder.port("x86", "app.s", "x86_64"), expected, "{build}");
    }
}

#[test]
fn objects_have_their_jump_tables_read() {
    let folder = Folder::new();
    folder.shell(&format!("gcc -O2 {SWITCHES} -o original")).ok();
    let expected = folder.run_on("x86_64", "original");
    for isa in ISAS {
        for (cc, flags) in [("gcc", "-O0"), ("gcc", "-O2 -g"), ("clang", "-O2")] {
            folder.shell(&format!("{} {flags} -c {SWITCHES} -o app.o", compiler(cc, isa))).ok();
            folder.shell("forklift lift app.o | forklift recompile --target x86 -o app").ok();
            assert_eq!(folder.run_on("x86_64", "app"), expected, "{isa} {cc} {flags}");
        }
    }
}

#[test]
fn an_archive_gives_only_the_members_that_are_needed() {
    let folder = Folder::new();
    folder.write("main.c", "int first(void); int main(void) { return first(); }");
    folder.write("first.c", "int second(void); int first(void) { return second() + 1; }");
    folder.write("second.c", "int second(void) { return 41; }");
    folder.write("spare.c", "int fegetexcept(void); int spare(void) { return fegetexcept() + 1; }");
    folder.shell("aarch64-linux-gnu-gcc -O1 -c *.c && ar rc parts.a second.o spare.o first.o").ok();
    assert_eq!(folder.port("arm", "main.o parts.a", "x86_64").status, Some(42));
    folder.shell("forklift lift parts.a").refused(&["parts.a(spare.o):", "<spare+0x8> bl", "`fegetexcept`"]);
}

#[test]
fn the_preprocessor_and_includes_keep_each_line_s_origin() {
    let folder = Folder::new();
    folder.write("headers/base.h", "#include <sys/syscall.h>\n#define BASE (SYS_exit - 90)\n");
    folder.write("src/parts/add.inc", "add w0, w0, #EXTRA\n.ifdef BROKEN\n.include \"absent.inc\"\n.endif\n");
    folder.write("src/bytes.bin", [9, 8, 30, 6]);
    folder.write(
        "src/app.S",
        "#include \"base.h\"\n.set EXTRA, MORE\n.globl main\nmain: adr x1, blob\nldrb w0, [x1]\nadd w0, w0, #BASE\n\
         .include \"parts/add.inc\"\n#ifdef FAULTY\nmrs x0, midr_el1\n#endif\nret\n.section .rodata\nblob: .incbin \"bytes.bin\", 2, 1\n",
    );
    assert_eq!(folder.port("arm", "src/app.S -I headers -D MORE=4", "x86_64").status, Some(37));
    let lift = |more: &str| folder.shell(&format!("forklift lift src/app.S {more}"));
    lift("-D MORE=4").refused(&["src/app.S:1: 'base.h' file not found", "-I"]);
    lift("-I headers -D MORE=4 -D FAULTY").refused(&["src/app.S:9: it uses a system register"]);
    lift("--isa arm -I headers -D 'MORE=4; .set BROKEN, 1'")
        .refused(&["src/parts/add.inc:3: there is no file absent.inc"]);
}

#[test]
fn the_isa_of_a_file_inside_a_condition_is_detected() {
    let folder = Folder::new();
    let arm = |code: &str, otherwise: &str| {
        let note = ".section .note.GNU-stack, \"\", %progbits";
        folder.write(
            "arm.S",
            format!("#ifdef __aarch64__\n.globl main\nmain: {code}\nret\n#else\n{otherwise}\n#endif\n{note}\n"),
        );
    };
    for otherwise in ["", "#error not for this ISA", ".data\n.byte 0"] {
        arm("mov w0, 5", otherwise);
        assert_eq!(module(&folder, "arm.S"), module(&folder, "--isa arm arm.S"), "{otherwise}");
    }
    // Neither ISA's files may hide the other's.
    folder.write("x86.S", "#ifdef __x86_64__\n.globl f\nf: ret\n#endif\n");
    folder.write("main.s", ".globl main\nmain: mov $1, %eax\nret\n");
    arm("mov w0, 5", "");
    assert_eq!(module(&folder, "arm.S x86.S main.s"), module(&folder, "--isa x86 arm.S x86.S main.s"));
    folder.shell("forklift lift arm.S x86.S").refused(&["more than one ISA (x86, arm)"]);
    for (otherwise, isa) in [("", ""), ("", "--isa arm"), ("#error not for this ISA", "")] {
        arm("mov w0, 5, 5\nmvo w1, 1", otherwise);
        let typo = |line| format!("arm.S:{line}: not valid aarch64 assembly");
        folder.shell(&format!("forklift lift {isa} arm.S")).refused(&[&typo(3), &typo(4)]);
    }
    folder.write("none.S", "#ifdef __mips__\nnop\n#endif\n");
    folder.shell("forklift lift none.S").refused(&["none.S:1: there is no code or data"]);
}

#[test]
fn hand_written_code_needs_no_types_or_named_labels() {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT/tests/programs/by_hand.s\" .").ok();
    assert_eq!(folder.port("arm", "by_hand.s", "x86_64").ok().stdout, "1 one\n2 two\n5 many\n");
}

#[test]
fn freestanding_programs_make_their_own_system_calls() {
    let folder = Folder::new();
    folder.write("input", "some words\n");
    for (isa, level, target) in
        [(ISAS[0], "-O0", ISAS[1]), (ISAS[0], "-O2", ISAS[2]), (ISAS[1], "-O2", ISAS[0]), (ISAS[2], "-O2", ISAS[0])]
    {
        let cc = compiler("gcc", isa);
        folder.shell(&format!("{cc} {level} -ffreestanding -S \"$PROJECT/tests/programs/freestanding.c\"")).ok();
        folder.shell(&format!("forklift lift freestanding.s | forklift recompile --target {target} -o app")).ok();
        let ran = folder.run_on(target, "app first <input");
        assert_eq!((ran.status, &*ran.stdout), (Some(2 + libc::EBADF), "first: some words\n"), "{isa} {level}");
    }
    folder.write("pid.s", ".globl _start\n_start: mov $39, %eax\nsyscall\nud2");
    folder.shell("forklift lift pid.s").refused(&["pid.s:3: system calls other than", "number 39"]);
}

#[test]
fn a_function_is_lifted_with_what_it_uses_and_no_more() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "static int helper(int x) { return 3 * x; } int (*hook)(int) = helper; int mystery(void);
        __attribute__((noinline)) int wanted(int x) { return hook(x) + 1; } int main(void) { return mystery() + wanted(1); }",
    );
    folder.write("wanted.h", "int wanted(int);");
    folder.write("caller.c", "int wanted(int); int main(void) { return wanted(7); }");
    folder
        .shell(
            "riscv64-linux-gnu-gcc -O1 -S app.c && forklift lift app.s --function wanted --header wanted.h -o part.ll",
        )
        .ok();
    assert!(!folder.text("part.ll").contains("main"));
    folder.shell("forklift recompile part.ll --target x86 -o app -- caller.c").ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(22));
    folder.shell("forklift lift app.s --function wantd").refused(&["no function `wantd`", "`wanted`"]);
}

#[test]
fn a_part_keeps_its_constructors_and_exports_one_function_of_a_name() {
    let folder = Folder::new();
    folder.write(
        "a.c",
        "static int base; __attribute__((constructor)) static void fill(void) { base = 30; }
        int other(void); int wanted(void) { return base + other(); }",
    );
    folder.write("b.c", "static int wanted(void) { return 4; } int other(void) { return wanted(); }");
    folder.write("wanted.h", "int wanted(void);");
    folder.write("caller.c", "int wanted(void); int main(void) { return wanted(); }");
    folder.shell("gcc -S a.c b.c && forklift lift b.s a.s --function wanted --header wanted.h -o part.ll").ok();
    folder.shell("forklift recompile part.ll --target x86 -o app -- caller.c").ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(34));
}

#[test]
fn functions_are_found_without_their_names_or_types() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <stdlib.h>
        __attribute__((noinline)) int pick(int x) { switch (x) { case 0: return rand() & 0; case 1: return abs(x) + 4;
            case 2: return atoi(\"6\"); case 3: return x * x; case 4: exit(9); default: return 1; } }
        static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
        int main(int n, char **v) { int all[] = { 7, pick(n), 9 }; qsort(all, 3, sizeof n, order); return all[0]; }",
    );
    for isa in ISAS {
        folder.shell(&format!("{isa}-linux-gnu-gcc -O2 -c app.c && {isa}-linux-gnu-strip -x app.o")).ok();
        assert_eq!(folder.port(isa, "app.o", "x86_64").status, Some(5), "{isa}");
    }
    folder.write(
        "hand.s",
        ".globl main\nmain: push %rbx  # not 4(%esp)\n/* nor 8(%esp) */\nlea text(%rip), %rdi\ncall puts\n\
         xor %eax, %eax\n.rept 2; inc %eax; .endr\nlea 1f(%rip), %rcx\ncall *%rcx\nlea twice(%rip), %rdi\n\
         call apply\npop %rbx\nret\ntext: .asciz \"étage\"\nbreak:\n1: add $3, %eax\nret\n.p2align 4\n\
         apply: jmp *%rdi\n.p2align 4\ntwice: add %eax, %eax\nret\n",
    );
    folder.shell("as hand.s -o hand.o").ok();
    for file in ["hand.s", "hand.o"] {
        let ran = folder.port("x86", file, "x86_64");
        assert_eq!((ran.status, &*ran.stdout), (Some(10), "étage\n"), "{file}");
    }
}

#[test]
fn a_jump_to_code_without_a_label_stops_at_its_line() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        ".globl main\nmain: adr x1, 1f\nadd x1, x1, x0, lsl 3\nbr x1\n1: mov w0, 1\nret\nmov w0, 2\nret\n",
    );
    assert!(folder.port("arm", "app.s", "x86_64").stderr.contains("app.s:4: went to code that is no known"));
    assert_eq!(folder.shell("./app; echo $?").stdout, format!("{}\n", 128 + libc::SIGABRT));
}

#[test]
fn a_callback_that_is_no_known_function_stops() {
    let folder = Folder::new();
    let port = |declaration: &str| {
        let main = ".globl main\nmain: push %rax\nlea 1f(%rip), %rdi\ncall atexit\npop %rcx\nmov $3, %eax";
        folder.write("app.s", format!("{main}\n{declaration}\n1: ret\n"));
        folder.port("x86", "app.s", "x86_64")
    };
    assert_eq!(port("ret\n.type last, @function\nlast:").status, Some(3));
    assert!(port("").stderr.contains("a callback is code that is no known function"));
    assert_eq!(folder.shell("./app; echo $?").stdout, format!("{}\n", 128 + libc::SIGABRT));
}

#[test]
fn start_hands_on_the_kernel_s_stack_and_runs_no_constructors() {
    let folder = Folder::new();
    folder.write(
        "start.s",
        ".globl _start, begin\n_start: jmp begin\nbegin: mov (%rsp), %edi\nadd extra(%rip), %edi\nmov $60, %eax\nsyscall\n\
         .type fill, @function\nfill: movl $40, extra(%rip)\nret\n.lcomm extra, 4\n.section .init_array, \"aw\"\n.quad fill\n",
    );
    folder.write("data.s", ".data\n.byte 1\n");
    folder.shell("as start.s -o start.o && ar rc start.a start.o").ok();
    folder.port("x86", "data.s start.a", "x86_64");
    assert_eq!(folder.run_on("x86_64", "app two three").status, Some(3));
    let riscv =
        "  # define STATUS 6\n.globl _start\n_start: lla gp, __global_pointer$\nli a0, STATUS\nli a7, 93\necall\n";
    folder.write("piped", riscv);
    assert_eq!(folder.port("riscv", "- <piped", "x86_64").status, Some(6));
}

#[test]
fn hand_written_habits_keep_their_meaning() {
    let folder = Folder::new();
    let exit = "mov $60, %eax\nsyscall";
    for (text, status) in [
        (
            "main: movzbl one(%rip), %eax\nadd two(%rip), %al\nret\n.globl one, two\n.type one, @object\none: ret\ntwo: .byte 2",
            197,
        ),
        (
            "main: mov v(%rip), %eax\nret\n.globl f\nf: movl $0, v(%rip)\ng: addl $7, v(%rip)\nret\n.lcomm v, 4\n.section .init_array, \"aw\"\n.quad g",
            7,
        ),
        (&format!("_start: and $-16, %rsp\nmov (%rsp), %rdi\n{exit}"), 3),
        (&format!("_start: lea go(%rip), %rax\njmp *%rax\n.type go, @function\ngo: mov (%rsp), %rdi\n{exit}"), 3),
        (&format!("_start: pop %rdi\njmp finish\n.globl finish\nfinish: {exit}"), 3),
    ] {
        folder.write("app.s", format!(".globl {}\n{text}\n", text.split(':').next().unwrap()));
        folder.port("x86", "app.s", "x86_64");
        assert_eq!(folder.run_on("x86_64", "app two three").status, Some(status), "{text}");
    }
    folder.write("app.s", ".globl main\nmain: lea 1f(%rip), %rax\nlea main(%rip), %rcx\nsub %rcx, %rax\n1: ret\n");
    folder.shell("forklift lift app.s").refused(&["app.s:4: it reads or measures code"]);
}

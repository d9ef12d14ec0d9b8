//! Whole programs, lifted with the shipped model, must do on another ISA what they did on their own.

use crate::common::{Folder, ISAS, compiler};

const BUILDS: [(&str, &str); 4] = [
    ("gcc", "-O0 -fstack-protector-all"),
    ("gcc", "-O3 -fPIC -D_FORTIFY_SOURCE=2"),
    ("clang", "-O2"),
    ("gcc", "-Os -fno-pie -no-pie"),
];
const EXTENSIONS: [&str; 3] = ["-O3 -march=x86-64-v3", "-O3 -march=armv8-a+lse", "-O3 -march=rv64gc_zba_zbb"];

/// The builds take the targets in turn, so that each program crosses in all nine directions.
fn crosses(program: &str) {
    for (isa, extended) in ISAS.into_iter().zip(EXTENSIONS) {
        for ((name, flags), target) in BUILDS.into_iter().chain([("clang", extended)]).zip(ISAS.into_iter().cycle()) {
            let (folder, cc) = (Folder::new(), compiler(name, isa));
            let source = format!("\"$PROJECT/tests/programs/{program}.c\"");
            folder
                .shell(&format!("{cc} {flags} -w -S {source} -o app.s && {cc} {flags} app.s -o original -lm -pthread"))
                .ok();
            let expected = folder.run_on(isa, "original");
            assert!(expected.status.is_some() && expected.stdout.lines().count() >= 4);
            assert_eq!(folder.port(isa, "app.s", target), expected, "{name} {flags}, {isa} to {target}");
        }
    }
}

#[test]
fn control_flow() {
    crosses("control");
}

#[test]
fn frames() {
    crosses("frames");
}

#[test]
fn arguments_that_pass_through() {
    crosses("arguments");
}

#[test]
fn numbers() {
    crosses("numbers");
}

#[test]
fn library_calls() {
    crosses("library");
}

#[test]
fn the_libc_boundary() {
    crosses("boundary");
}

#[test]
fn threads_and_atomics() {
    crosses("threads");
}

#[test]
fn long_jumps_signals_and_tail_calls() {
    crosses("jumps");
}

#[test]
fn a_large_program_is_generated_in_parts() {
    let folder = Folder::new();
    let step = |n: usize| {
        format!(
            "__attribute__((noinline)) static int step{n}(int x) {{ if (x & {n}) puts(\"{n}\"); return count += x + {n}; }}\n"
        )
    };
    let names: String = (0..1500).map(|n| format!("step{n}, ")).collect();
    let steps: String = (0..1500).map(step).collect();
    folder.write(
        "app.c",
        format!(
            "#include <stdio.h>\nstatic _Thread_local unsigned count; {steps}
            __attribute__((constructor)) static void start(void) {{ count += 5; }}
            int (*steps[])(int) = {{ {names} }};
            int main(int x) {{ for (int n = 0; n < 1500; n++) x = steps[n](x); printf(\"%d\\n\", x); }}"
        ),
    );
    folder.shell("x86_64-linux-gnu-gcc -O1 -w -S app.c && x86_64-linux-gnu-gcc app.s -o original").ok();
    assert_eq!(folder.port("x86", "app.s", "riscv64"), folder.run_on("x86_64", "original"));
    folder.shell("grep -qE 'step1499[_a-z]*[.][0-9a-f]{8}' app").ok();
}

#[test]
fn masked_moves_touch_only_their_lanes() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <immintrin.h>
        #include <sys/mman.h>
        int main(int argc, char **argv) {
          char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(pages + 4096, 4096, PROT_NONE);
          int *last = (int *)(pages + 4096) - 5;
          __m256i mask = _mm256_set_epi32(0, 0, 0, -argc, 0, 0, 0, -argc);
          last[1] = 100;
          _mm256_maskstore_epi32(last, mask, _mm256_set1_epi32(7));
          __m256i loaded = _mm256_maskload_epi32(last, mask);
          return last[1] + _mm256_extract_epi32(loaded, 4) + _mm256_extract_epi32(loaded, 1);
        }",
    );
    folder.shell(&format!("{} -O1 -mavx2 -S app.c", compiler("gcc", "x86_64"))).ok();
    assert_eq!(folder.port("x86", "app.s", "riscv64").status, Some(107));
}

#[test]
fn a_smashed_stack_is_still_caught() {
    let folder = Folder::new();
    folder.write("app.c", "#include <string.h>\nint main(int argc, char **argv) { char word[8]; memset(word, 1, 24 * argc); return word[argc]; }");
    folder.shell(&format!("{} -O1 -fstack-protector-all -S app.c", compiler("gcc", "x86_64"))).ok();
    let ran = folder.port("x86", "app.s", "aarch64");
    assert!(ran.signal == Some(libc::SIGABRT) && ran.stderr.contains("stack smashing detected"), "{ran:?}");
}

#[test]
fn files_keep_their_local_symbols_apart() {
    for isa in ISAS {
        let folder = Folder::new();
        let local = |step| {
            format!("static int count; __attribute__((noinline)) static int next(void) {{ return count += {step}; }}\n")
        };
        folder.write(
            "a.c",
            local(1)
                + "int shared; int other(void); __attribute__((weak)) int pick(void) { return 1; }
            int main(void) { next(); other(); shared++; return next() + other() + shared + pick(); }",
        );
        folder.write(
            "b.c",
            local(10) + "int shared; int pick(void) { return 50; } int other(void) { shared += 2; return next(); }",
        );
        folder.shell(&format!("{} -O1 -fcommon -S a.c b.c", compiler("gcc", isa))).ok();
        assert_eq!(folder.port(isa, "a.s b.s", "x86_64").status, Some(2 + 20 + 5 + 50));
    }
}

#[test]
fn local_functions_need_not_follow_the_abi() {
    let folder = Folder::new();
    // The helper answers in a preserved register and the carry flag, and leaves a scratch register alone.
    folder.write(
        "app.s",
        "
        .globl main
        main:   push %rbx
                mov $30, %ecx
                mov $5, %ebx
                call helper
                mov %ebx, %eax
                adc %ecx, %eax
                pop %rbx
                ret
        helper: add %ebx, %ebx
                cmp $11, %ebx
                ret\n",
    );
    assert_eq!(folder.port("x86", "app.s", "aarch64").status, Some(41));
}

#[test]
fn a_store_over_the_return_address_stops_only_the_runs_that_reach_it() {
    let folder = Folder::new();
    folder.write("app.s", ".globl main\nmain: cmp $1, %edi\nje 1f\nmovups %xmm0, -8(%rsp)\n1: mov $4, %eax\nret\n");
    assert_eq!(folder.port("x86", "app.s", "x86_64").status, Some(4));
    folder.run_on("x86_64", "app more").stopped("app.s:4: overwrote its return address");
}

#[test]
fn data_among_the_code_is_read_with_its_relocations() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        "
        .globl main
        main:   adr x0, table
                ldr x0, [x0]
                ldrb w0, [x0, #1]
                ret
        .balign 8
        table:  .quad text
        text:   .asciz \"ABC\"\n",
    );
    assert_eq!(folder.port("arm", "app.s", "riscv64").status, Some(66));
}

#[test]
fn division_by_zero_keeps_the_answer_of_the_source() {
    for (isa, target, ending) in [
        ("aarch64", "x86_64", (Some(0), None)),
        ("riscv64", "x86_64", (Some(255), None)),
        ("x86_64", "aarch64", (None, Some(libc::SIGFPE))),
    ] {
        let folder = Folder::new();
        folder.write("app.c", "volatile int zero; int main(void) { return 7 / zero; }");
        folder.shell(&format!("{} -O1 -S app.c", compiler("gcc", isa))).ok();
        let ran = folder.port(isa, "app.s", target);
        assert_eq!((ran.status, ran.signal), ending, "{isa}");
    }
}

//! What tuned code and vendors' libraries use: wide floats, modes and flags, ciphers, dispatch, and variadic exports.

use crate::common::{Folder, ISAS, compiler};

/// Builds a program of tests/programs, and ports its assembly to each of `targets`.
fn ports(program: &str, isa: &str, cc: &str, flags: &str, targets: &[&str]) -> Folder {
    let (folder, cc) = (Folder::new(), compiler(cc, isa));
    let source = format!("\"$PROJECT/tests/programs/{program}.c\"");
    folder.shell(&format!("{cc} {flags} -w -S {source} -o app.s && {cc} {flags} app.s -o original -lm")).ok();
    let expected = folder.run_on(isa, "original").ok();
    assert!(expected.stdout.lines().count() >= 4, "{expected:?}");
    folder.shell(&format!("forklift lift --isa {isa} app.s -o app.ll")).ok();
    for target in targets {
        folder.shell(&format!("forklift recompile app.ll --target {target} -o app")).ok();
        assert_eq!(folder.run_on(target, "app"), expected, "{flags}, {isa} to {target}");
    }
    folder
}

/// Each ISA, with the next as its target.
fn in_turn() -> impl Iterator<Item = (&'static str, &'static str)> {
    ISAS.into_iter().zip(ISAS.into_iter().cycle().skip(1))
}

#[test]
fn long_double_keeps_the_format_of_its_source() {
    for (isa, cc) in ISAS.into_iter().zip(["gcc", "clang", "gcc"]) {
        ports("long_doubles", isa, cc, "-O1", &["x86_64", if isa == "aarch64" { "riscv64" } else { "aarch64" }]);
    }
}

#[test]
fn modes_and_flags_are_kept() {
    for (isa, target) in in_turn() {
        ports("environment", isa, "gcc", "-O1 -frounding-math", &[target]);
    }
}

#[test]
fn a_program_that_leaves_the_modes_alone_has_plain_floats() {
    let folder = Folder::new();
    folder.write("app.c", "double f(double a, double b) { return a * b + 1; }");
    folder.shell("gcc -O2 -S app.c && forklift lift app.s -o app.ll").ok();
    assert!(folder.text("app.ll").contains("fmul double") && !folder.text("app.ll").contains("forklift_"));
}

#[test]
fn contexts_obstacks_argp_and_wide_formats() {
    for (isa, target) in in_turn() {
        ports("rare_library", isa, "gcc", "-O2", &[target]);
    }
}

#[test]
fn openmp_is_linked_without_being_asked_for() {
    for (isa, target) in in_turn().skip(1) {
        ports("team", isa, "gcc", "-O2 -fopenmp", &[target]);
    }
}

#[test]
fn tuned_code_takes_the_paths_that_translate() {
    ports(
        "tuned",
        "x86_64",
        "gcc",
        "-O2 -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none",
        &ISAS[1..],
    );
    ports(
        "tuned",
        "aarch64",
        "gcc",
        "-O2 -march=armv8-a+crypto+crc -mbranch-protection=standard",
        &["x86_64", "riscv64"],
    );
    ports("tuned", "riscv64", "gcc", "-O2 -march=rv64gc_zbs -msave-restore", &["x86_64"]);
}

#[test]
fn a_named_cpu_has_its_own_instructions_used() {
    let folder = ports("tuned", "aarch64", "gcc", "-O2 -march=armv8-a+crypto+crc", &[]);
    let expected = folder.run_on("aarch64", "original");
    for (target, cpu, wanted) in
        [("x86_64", "skylake", ["aesenc", "pclmul"]), ("aarch64", "neoverse-n1", ["aese", "crc32x"])]
    {
        let recompile = format!("forklift recompile app.ll --target {target}");
        let [plain, tuned] = ["", &format!("--cpu {cpu}")]
            .map(|cpu| folder.shell(&format!("{recompile} {cpu} --emit asm -o -")).ok().stdout);
        assert!(
            wanted.iter().all(|name| tuned.contains(&format!("\t{name}")) || tuned.contains(&format!("\tv{name}"))),
            "{cpu}"
        );
        assert!(wanted.iter().all(|name| !plain.contains(&format!("\t{name}"))));
        folder.shell(&format!("{recompile} --cpu {cpu} -o app")).ok();
        assert_eq!(folder.run_on(target, "app"), expected);
    }
}

#[test]
fn an_absent_extension_is_a_stop_only_in_a_program_that_asks() {
    let folder = Folder::new();
    let program =
        |question| format!(".globl main\nmain: push %rbx\n{question}\nvpaddd %zmm0, %zmm0, %zmm0\npop %rbx\nret\n");
    folder.write("blind.s", program("nop"));
    folder.write("asks.s", program("cpuid"));
    folder.shell("forklift lift --isa x86 blind.s").refused(&["blind.s:4", "AVX-512"]);
    folder.port("x86", "asks.s", "aarch64").stopped("AVX-512");
}

#[test]
fn a_vendors_header_needs_no_editing() {
    for isa in ISAS {
        let (folder, cc) = (Folder::new(), compiler("gcc", isa));
        folder.shell(&format!("cp \"$PROJECT\"/tests/library/* . && {cc} -O2 -fPIC -c vendor.c && {cc} vendor.o customer.c -o original")).ok();
        let expected = folder.run_on(isa, "original").ok();
        let log = folder.shell("forklift lift vendor.o --header vendor.h -o vendor.ll").ok().stderr;
        assert!(log.contains("`halve_in_place` cannot be used") && log.contains("it is not exported"), "{log}");
        for target in ISAS {
            folder.shell(&format!("forklift recompile vendor.ll --target {target} --emit obj -o ported.o")).ok();
            folder.shell(&format!("{} -O2 customer.c ported.o -lm -o app", compiler("gcc", target))).ok();
            let ran = folder.run_on(target, "app");
            if isa == "riscv64" && target != isa {
                assert!(ran.stdout.lines().count() == 3 && expected.stdout.starts_with(&ran.stdout), "{ran:?}");
                ran.stopped("variadic arguments");
            } else {
                assert_eq!(ran, expected, "{isa} to {target}");
            }
        }
    }
}

#[test]
fn a_long_double_is_never_left_to_an_inferred_prototype() {
    let folder = Folder::new();
    folder.write("gives.c", "long double third(int n) { return n / 3.L; } int whole(int n) { return n / 3.L; }");
    folder.write("takes.c", "long double third(int); int main(int n) { return third(n); }");
    let log = folder.shell("gcc -O2 -w -S gives.c takes.c && forklift lift gives.s -o gives.ll").ok().stderr;
    assert!(log.contains("third  (it returns a long double)") && !log.contains("whole"), "{log}");
    folder.shell("forklift lift takes.s | forklift recompile --target arm --emit obj -o takes.o").refused(&["`third`"]);
}

#[test]
fn a_jump_table_is_found_in_a_stripped_object_that_has_spilled_its_address() {
    let folder = Folder::new();
    // The second entry, counted from itself, names `after`.
    let code =
        ".globl main\n.type main, @function\nmain: lea .Ltable(%rip), %rax\npush %rax\nand $3, %edi\nmov (%rsp), %rdx
        movslq (%rdx,%rdi,4), %rax\nadd %rdx, %rax\njmp *%rax
        .L0: mov $7, %eax\npop %rdx\nret\n.L2: mov $9, %eax\npop %rdx\nret\n.L1: mov $8, %al\npop %rdx\nret
        .type after, @function\nafter: ret
        .section .rodata\n.Ltable: .long .L0 - .Ltable, .L1 - .Ltable, .L2 - .Ltable, .L0 - .Ltable\n";
    folder.write("app.s", code);
    folder.shell("gcc -c app.s").ok();
    assert_eq!(folder.port("x86", "app.o", "riscv64").status, Some(8));
}

#[test]
fn a_released_checkpoint_lifts_what_its_vocabulary_lacks() {
    let folder = Folder::new();
    folder.write("app.c", "volatile long double step = 0x1p-63L; int main(void) { return (1 + step - 1) * 0x1p66L; }");
    folder.shell("gcc -O1 -S app.c").ok();
    assert_eq!(folder.port("x86", "app.s --model \"$PROJECT/checkpoints/released\"", "aarch64").status, Some(8));
}

#[test]
fn flush_to_zero_is_refused_where_threads_would_not_inherit_it() {
    let folder = Folder::new();
    let source = "#include <xmmintrin.h>\nvolatile float x = 1e-30f;
        int main(void) { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);\n#pragma omp parallel\nx *= 1e-10f; }";
    folder.write("app.c", source);
    folder.shell("gcc -O1 -fopenmp -S app.c && forklift lift app.s").refused(&["`GOMP_parallel` would not inherit"]);
    folder.shell("gcc -O1 -S app.c && forklift lift app.s").ok();
}

/// `START` runs first. It then prints a product that is tiny, or zero under flush to zero.
const FLUSHING: &str = "#include <fenv.h>\n#include <stdio.h>\n#include <threads.h>\n#include <xmmintrin.h>
    __attribute__((noipa)) float product(float, float);
    static int idle(void *unused) { return 0; }
    static void by_image(void) { fenv_t all; fegetenv(&all), all.__mxcsr |= _MM_FLUSH_ZERO_ON, fesetenv(&all); }
    int main(void) { thrd_t thread; START; printf(\"%g\\n\", product(1e-30f, 1e-10f)); }";

#[test]
fn flush_to_zero_reaches_a_library_or_the_port_stops() {
    let folder = Folder::new();
    folder.write("product.c", "float product(float a, float b) { return a * b; }");
    let ported = |start: &str| {
        folder.write("app.c", FLUSHING.replace("START", start));
        let build = "gcc -O1 -shared product.c -o libp.so && gcc -O1 app.c -L. -lp -lm -Wl,-rpath,'$ORIGIN' -o app";
        folder.shell(&format!("{build} && forklift port app --target riscv64 -o out/")).ok();
        folder.run_on("riscv64", "out/app")
    };
    assert_eq!(ported("_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON)").stdout, "0\n");
    ported("by_image()").stopped("another ported file would not follow");
}

#[test]
fn flush_to_zero_stops_a_plug_in_that_was_ported_apart() {
    let (folder, flush) = (Folder::new(), "_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON)");
    let open = r#"float (*product)(float, float) = dlsym(dlopen("./p.so", RTLD_NOW), "product")"#;
    folder.write("product.c", "float product(float a, float b) { return a * b; }");
    folder.shell("gcc -O1 -shared product.c -o p.so && forklift port p.so -o out/").ok();
    for start in [format!("{flush}; {open}"), format!("{open}; {flush}")] {
        folder.write("app.c", "#include <dlfcn.h>\n".to_owned() + &FLUSHING.replace("START", &start));
        folder.shell("gcc -O1 app.c -lm -o app && forklift port app -o out/").ok();
        folder.shell("exec out/app").stopped("another ported file would not follow");
    }
}

#[test]
fn threads_that_would_lose_a_mode_do_not_start() {
    let folder = Folder::new();
    let ported = |start: &str| {
        folder.write("app.c", FLUSHING.replace("START", start) + "float product(float a, float b) { return a * b; }");
        folder.shell("gcc -O1 -S app.c").ok();
        folder.port("x86_64", "app.s", "x86_64")
    };
    ported("by_image(), thrd_create(&thread, idle, 0)").stopped("new threads would not inherit");
    assert_eq!(ported("thrd_create(&thread, idle, 0), by_image()").stdout, "0\n");
}

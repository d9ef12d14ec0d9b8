//! Ports of stripped executables and shared libraries. Each must do what its original does.

use crate::common::{Folder, ISAS, Ran, compiler};

const SOURCES: &str = "\"$PROJECT\"/tests/linked";
const FIXED: &str = "-fno-pie -no-pie";

/// Each ISA, with a compiler, another ISA and the flags for a kind of executable. They turn with `turn`.
fn builds(turn: usize) -> impl Iterator<Item = (&'static str, String, &'static str, &'static str)> {
    ISAS.into_iter().zip(turn..).map(move |(isa, count)| {
        let (cc, level) = [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O0"), ("gcc", "-Os")][count % 4];
        let target = ISAS[(count - turn + 1 + turn % 2) % 3];
        (isa, format!("{} {level} -s -w", compiler(cc, isa)), target, [FIXED, ""][count % 2])
    })
}

fn library(cc: &str, name: &str, more: &str) -> String {
    format!("{cc} -shared -fPIC {SOURCES}/{name}.c -Wl,-soname,lib{name}.so -o lib{name}.so {more}")
}

fn base(cc: &str) -> String {
    library(cc, "base", &format!("-Wl,--version-script={SOURCES}/base.map"))
}

/// Runs `name` in the folder `within`.
fn run(folder: &Folder, isa: &str, within: &str, name: &str) -> Ran {
    let emulator =
        if isa == std::env::consts::ARCH { String::new() } else { format!("qemu-{isa} -L /usr/{isa}-linux-gnu") };
    folder.shell(&format!("cd {within} && exec {emulator} ./{name}"))
}

fn agrees(source: &str, turn: usize, flags: &str) {
    for (isa, cc, target, kind) in builds(turn) {
        let folder = Folder::new();
        folder
            .shell(&format!("{cc} {kind} {flags} \"$PROJECT\"/tests/{source}.c -o app -lm -Wl,--as-needed -latomic"))
            .ok();
        let expected = run(&folder, isa, ".", "app");
        assert!(!expected.stdout.is_empty(), "{expected:?}");
        folder.shell(&format!("forklift port app --target {target} -o out/")).ok();
        assert_eq!(run(&folder, target, "out", "app"), expected, "{source}: {cc} {kind} to {target}");
    }
}

fn native_program(source: &str, flags: &str) -> Folder {
    let folder = Folder::new();
    folder.write("app.c", source);
    folder.shell(&format!("gcc -O2 -w app.c -o app {flags}")).ok();
    folder
}

#[test]
fn ordinary_programs_port_with_no_symbols() {
    for (turn, name) in ["arguments", "control", "jumps", "switches", "threads"].into_iter().enumerate() {
        agrees(&format!("programs/{name}"), turn, "");
    }
}

#[test]
fn addresses_that_nothing_shows_are_found() {
    agrees("linked/lost_addresses", 0, "");
    agrees("linked/lost_addresses", 3, "-fno-asynchronous-unwind-tables -fno-unwind-tables");
}

#[test]
fn glibc_calls_back_through_memory_and_takes_system_calls() {
    (0..2).for_each(|turn| agrees("linked/library_calls", turn, ""));
}

#[test]
fn a_store_to_a_constant_still_faults() {
    agrees("agreement/store_to_constant", 1, "");
}

#[test]
fn libraries_bind_start_and_pass_values_as_they_did() {
    for (isa, cc, target, kind) in builds(0).chain(builds(1)) {
        let folder = Folder::new();
        let program = format!("{cc} {kind} {SOURCES}/program.c -L. -lshapes -lbase -Wl,-rpath,'$ORIGIN' -o app");
        folder.shell(&[base(&cc), library(&cc, "shapes", "-L. -lbase"), program].join(" && ")).ok();
        let expected = run(&folder, isa, ".", "app");
        assert_eq!(expected.status, Some(3), "{expected:?}");
        folder.shell(&format!("forklift port app --target {target} -o out/app && rm *.so")).ok();
        assert_eq!(run(&folder, target, "out", "app"), expected, "{cc} {kind} to {target}");
    }
}

#[test]
fn spare_registers_cross_functions_and_files_that_never_name_them() {
    for (isa, cc, target, _) in builds(0).chain(builds(3)) {
        let folder = Folder::new();
        let program = format!("{cc} {SOURCES}/spare_registers.c -L. -lrelay -Wl,-rpath,'$ORIGIN' -o app");
        folder.shell(&[library(&cc, "relay", ""), program].join(" && ")).ok();
        let expected = run(&folder, isa, ".", "app").ok();
        folder.shell(&format!("forklift port app --target {target} -o out/")).ok();
        assert_eq!(run(&folder, target, "out", "app"), expected, "{cc} to {target}");
    }
}

#[test]
fn a_table_is_read_whole_when_its_first_index_is_known() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        "   .globl main
        main: li a0, 0; li a1, 0; lla a2, .Ltable; li a3, 3
        .Lnext: addi a1, a1, 1; bltu a3, a1, .Lend
            slli a4, a1, 2; add a4, a4, a2; lw a4, 0(a4); add a4, a4, a2; jr a4
        .Lend: ret
        .L0: addi a0, a0, 1
        .L1: addi a0, a0, 2
        .L2: addi a0, a0, 4
        .L3: addi a0, a0, 8; j .Lnext
            .section .rodata
        .Ltable: .word .L0 - .Ltable, .L1 - .Ltable, .L2 - .Ltable, .L3 - .Ltable\n",
    );
    folder.shell("riscv64-linux-gnu-gcc -s app.s -o app && forklift port app --target x86_64 -o out/").ok();
    assert_eq!(run(&folder, "x86_64", "out", "app").status, Some(14 + 12 + 8));
}

#[test]
fn plug_ins_open_close_and_open_afresh() {
    for (isa, cc, target, kind) in builds(2) {
        let folder = Folder::new();
        let plugin = format!("{cc} -shared -fPIC {SOURCES}/plugin.c -L. -lbase -Wl,-rpath,'$ORIGIN' -o plugin.so");
        let host = format!("{cc} {kind} -rdynamic {SOURCES}/host.c -Wl,-rpath,'$ORIGIN' -o host");
        folder.shell(&[base(&cc), plugin, host].join(" && ")).ok();
        let expected = run(&folder, isa, ".", "host").ok();
        folder.shell(&format!("forklift port host plugin.so --target {target} -o out/")).ok();
        assert_eq!(run(&folder, target, "out", "host"), expected, "{cc} {kind} to {target}");

        // The original is no port, and must not be taken for missing.
        folder.shell("cp plugin.so out/").ok();
        run(&folder, target, "out", "host").stopped("dlopen of ./plugin.so, which was not ported");
    }
}

/// Builds each of `libraries`, given as its path, its source and its flags, and then `app`.
fn with_libraries(libraries: &[(&str, &str, &str)], app: &str, flags: &str) -> Folder {
    let folder = Folder::new();
    for (path, source, flags) in libraries {
        folder.write(&format!("{path}.c"), source);
        folder
            .shell(&format!(
                "gcc -O1 -w -fno-builtin -shared -fPIC {path}.c -o {path} -L. -Wl,-rpath,'$ORIGIN' {flags}"
            ))
            .ok();
    }
    folder.write("app.c", app);
    folder.shell(&format!("gcc -O1 -w app.c -o app -L. -Wl,-rpath,'$ORIGIN' {flags}")).ok();
    folder
}

#[test]
fn a_library_keeps_the_names_that_it_shares_with_glibc_and_its_place_in_the_order() {
    let noisy = |name: &str, rest: &str| {
        format!(
            "__attribute__((constructor)) static void start(void) {{ puts(\"+{name}\"); }}
             __attribute__((destructor)) static void finish(void) {{ puts(\"-{name}\"); }} {rest}"
        )
    };
    let [a, b, c] = [
        noisy("a", "int a(void) { return gamma(4); }"),
        noisy("b", "int y1 = 42, daylight = 9; int b(void) { return y1; }"),
        noisy("c", "int gamma(int n) { return n + 1; }"),
    ];
    let app = "extern int y1, daylight; int main(void) { printf(\"%d %d %d %d\\n\", a(), b(), y1, daylight); }";
    let libraries = [("libthird.so", &*c, ""), ("libb.so", &b, ""), ("liba.so", &a, "-lthird")];
    let folder = with_libraries(&libraries, app, "-la -lb");
    folder.shell("forklift port app").ok();
    assert_eq!(folder.shell("ported/app").ok(), folder.shell("./app").ok());
}

#[test]
fn plug_ins_bind_to_one_another_and_are_told_apart_by_their_bytes() {
    let plug_ins = [
        ("a/same.so", "int f(void) { return 1; }", ""),
        ("b/same.so", "int f(void) { return 2; }", ""),
        ("lacks.so", "int f(void) { return missing(); }", ""),
        ("large.so", "__thread char room[65536]; int f(void) { return ++room[9]; }", ""),
        ("gives.so", "int given(void) { return 5; } int twin(void) { return 6; }", ""),
        (
            "takes.so",
            "int given(void) __attribute__((weak)); int twin(void) { return 7; } int f(void) { return given ? given() * twin() : -1; }",
            "",
        ),
        ("libunnamed.so", "", ""),
    ];
    let app = r#"#include <dlfcn.h>
        void try(const char *name, int flags) {
          void *handle = dlopen(name, flags);
          int (*f)(void) = handle ? dlsym(handle, "f") : 0;
          printf("%s %d %d\n", name, handle != 0, f ? f() : 0);
        }
        int main(int argc, char **argv) {
          if (argc > 1) try(argv[1], RTLD_NOW);
          try("a/same.so", RTLD_NOW), try("b/same.so", RTLD_NOW), try("./lacks.so", RTLD_NOW), try("./large.so", RTLD_NOW);
          try("./gives.so", RTLD_NOW | RTLD_GLOBAL), try("./takes.so", RTLD_NOW);
          // Headers declare these, and glibc has neither.
          printf("%d %d\n", !dlsym(0, "__pow"), !dlsym(0, "crypt"));
          printf("%d %d %d\n", !dlsym(0, "cbrt"), !dlsym(0, "frexp"), !dlopen("libnowhere.so", RTLD_NOW));
          printf("%d", !dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt")), printf(" %d", !dlsym(0, "cbrt"));
          dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL), printf(" %d\n", !dlsym(0, "cbrt"));
        }"#;
    let folder = with_libraries(&plug_ins, app, "");
    folder.shell("forklift port app ?/same.so lacks.so large.so gives.so takes.so").ok();
    assert_eq!(folder.shell("ported/app").ok(), folder.shell("./app").ok());
    folder.shell("exec ported/app libunnamed.so").stopped("dlopen of libunnamed.so, which was not ported");
    folder.shell("exec ported/app libz.so.1").stopped("dlopen of libz.so.1, which was not ported");
    folder.shell("mkdir c && cp a/same.so c && exec ported/app c/same.so").stopped("a second copy of same.so");
}

#[test]
fn a_module_carries_its_libraries_and_a_second_lift_recalls_them() {
    let (folder, cc) = (Folder::new(), compiler("gcc", "aarch64") + " -O2");
    folder.write("app.c", "int depth(void), printf(const char *, ...); int main(void) { printf(\"%d\\n\", depth()); }");
    folder.shell(&format!("{} && {cc} app.c -L. -lbase -o app && mkdir lib && mv libbase.so lib", base(&cc))).ok();
    folder.shell("forklift lift app -o app.ll").refused(&[
        "needs libbase.so",
        "/usr/aarch64-linux-gnu/lib/libbase.so",
        "-L",
    ]);

    let lift = "export XDG_CACHE_HOME=$PWD/cache; forklift lift app -L lib -o app.ll; stat -c '%n %i %y' cache/forklift/lifted-*[0-9a-f]";
    assert_eq!(folder.shell(lift).ok().stdout, folder.shell(lift).ok().stdout);
    folder.shell("rm -r lib app && llvm-as-19 app.ll && forklift recompile app.ll --target riscv64").ok();
    assert_eq!(folder.run_on("riscv64", "app").ok().stdout, "base starts\n3\nbase finishes\n");
}

#[test]
fn libraries_are_sought_under_the_sysroot_as_its_own_loader_would() {
    let folder = native_program("int depth(void); int main(void) { return depth(); }", "-c -o app.o");
    folder.write("root/etc/ld.so.conf", "# Made by hand.\r\ninclude /etc/ld.so.conf.d/*.conf\n");
    folder.write("root/etc/ld.so.conf.d/vendor.conf", "/opt/other\n/opt/vendor # ours\n");
    folder.shell(&format!("{} && gcc app.o -L. -lbase -o app", base("gcc"))).ok();
    folder.shell("mkdir -p root/opt/vendor root/opt/other root/store && mv libbase.so root/store/real && ln -s /store/real root/opt/vendor/libbase.so").ok();
    folder.shell(&format!("{} && mv libbase.so root/opt/other", base(&compiler("gcc", "riscv64")))).ok();
    let summary = folder.shell("forklift port app --sysroot root").ok().stderr;
    assert!(summary.contains("run it with: ./ported/app"), "{summary}");
    assert_eq!(folder.shell("ported/app").status, Some(3));
}

#[test]
fn native_code_calls_a_ported_library_and_a_port_calls_a_native_one() {
    let (folder, from, to) = (Folder::new(), compiler("gcc", "riscv64") + " -O2", compiler("gcc", "aarch64"));
    folder.write("fold.h", "int fold(int (*step)(int, float), int count);");
    folder.write("fold.c", "int fold(int (*step)(int, float), int count) { int sum = -9; while (count--) sum = step(sum, 1.5f); return sum; }");
    folder.write("app.c", "#include \"fold.h\"\nint step(int sum, float by) { return sum < 0 ? sum * -by : sum + 1; }\nint main(void) { return fold(step, 3); }");
    let shared = "-shared -fPIC fold.c -Wl,-soname,libfold.so.1";
    folder.shell(&format!("{from} {shared} -o libfold.so.1 && {from} app.c libfold.so.1 -o app")).ok();

    folder.shell("forklift port libfold.so.1 --header fold.h --target aarch64 -o one/").ok();
    folder.shell(&format!("{to} app.c one/libfold.so.1 -Wl,-rpath,'$ORIGIN' -o one/app")).ok();
    assert_eq!(folder.run_on("aarch64", "one/app").status, Some(15));

    folder.shell(&format!("rm libfold.so.1 && mkdir two && {to} {shared} -o two/libfold.so.1")).ok();
    folder.shell("forklift port app --native libfold.so --header fold.h --target aarch64 -o two/ -- -Ltwo -Wl,-rpath,'$ORIGIN'").ok();
    assert_eq!(folder.run_on("aarch64", "two/app").status, Some(15));
}

#[test]
fn what_cannot_be_translated_is_a_listed_stop() {
    let source = "#include <stdio.h>\n#include <execinfo.h>
        int main(int argc, char **argv) { void *here; puts(\"fine\"); fflush(stdout); if (argc > 1) backtrace(&here, 1); return 0; }";
    let folder = native_program(source, "-s");
    let summary = folder.shell("forklift port app -o port --report stops.json").ok().stderr;
    assert!(
        summary.contains("1 stop")
            && summary.contains("`backtrace` cannot be used")
            && summary.contains("need reach none"),
        "{summary}"
    );
    let report: serde_json::Value = serde_json::from_slice(&folder.read("stops.json")).unwrap();
    let place = format!("app:{:#x}: `backtrace`", report["stops"][0]["address"].as_u64().unwrap());
    assert_eq!(folder.shell("./port").ok().stdout, "fine\n");
    folder.shell("exec ./port more").stopped(&place);
    folder.shell("forklift port app -o strict --strict").refused(&[&place]);
    folder.shell("forklift lift app -o strict --strict --report lift.json").refused(&[&place]);
    assert!(!folder.path("strict").exists() && folder.text("lift.json").contains("\"is_likely\": false"));

    let doomed = native_program(&source.replace("if (argc > 1)", ""), "-s");
    assert!(doomed.shell("forklift port app -o port").ok().stderr.contains("every run is likely to stop"));
}

#[test]
fn a_call_to_an_unknown_address_names_the_option_that_adds_it() {
    let source = "__asm__(\".text\\nouter: .cfi_startproc\\nmov $1, %eax\\nret\\nmov $42, %eax\\nret\\n.cfi_endproc\"); int outer(void);
        volatile long six = 6; int main(void) { return ((int (*)(void))((char *)outer + six))(); }";
    let folder = Folder::new();
    folder.write("app.c", source);
    folder.shell(&format!("{} -O2 -s app.c -o app && forklift port app -o port", compiler("gcc", "x86_64"))).ok();
    let stopped = folder.shell("exec ./port");
    let option = stopped.stderr.split("port it with ").nth(1).unwrap_or_default().trim().to_owned();
    stopped.stopped("--entry app:0x");
    assert_eq!(folder.shell(&format!("forklift port app -o port {option} && ./port")).status, Some(42));
    folder.shell("forklift port app -o port --entry app:0x1").refused(&["0x1, which is not in its code"]);
    folder.shell("forklift port app -o port --entry other:0x1000").refused(&["names no file"]);
}

#[test]
fn names_come_from_symbols_or_from_a_debug_file_of_the_same_build() {
    let source = "int printf(const char *, ...); static int tally;
        __attribute__((noinline)) static int triple(int n) { return tally += 3 * n; }
        int main(int argc) { printf(\"%d apples\\n\", triple(argc)); }";
    let folder = native_program(source, "");
    let lifted = |file: &str| folder.shell(&format!("forklift lift {file}")).ok().stdout;
    let has_names = |ir: &str| ir.contains("define internal i32 @triple(i32 %") && ir.contains("ptr @tally");
    assert!(has_names(&lifted("app")));
    folder.shell("objcopy --only-keep-debug app app.debug && objcopy -S --add-gnu-debuglink=app.debug app bare").ok();
    assert!(has_names(&lifted("bare")));
    folder.shell("echo >>app.debug").ok();
    let bare = lifted("bare");
    assert!(
        !bare.contains("triple") && bare.contains("define signext i32 @main(") && bare.contains(": %d apples\", i32"),
        "{bare}"
    );
}

#[test]
fn a_program_that_asks_for_its_processor_picks_code_that_translates() {
    let source = r#"__attribute__((target_clones("avx512f", "sse4.1", "default"))) int twice(int n) { return 2 * n; }
        int main(int argc) {
          printf("%d %d %d %d\n", twice(argc), !__builtin_cpu_supports("sse2"), !__builtin_cpu_supports("popcnt"), !__builtin_cpu_supports("avx512f"));
        }"#;
    let folder = Folder::new();
    folder.write("app.c", source);
    folder
        .shell(&format!("{} -O2 -s -w app.c -o app && forklift port app --target riscv64", compiler("gcc", "x86_64")))
        .ok();
    assert_eq!(folder.run_on("riscv64", "ported/app").ok().stdout, "2 0 0 1\n");
}

#[test]
fn an_executable_that_was_compiled_as_a_library_finds_its_thread_local_data() {
    let (folder, cc) = (Folder::new(), compiler("gcc", "riscv64"));
    folder.write(
        "app.c",
        "static __thread int first = 3, second = 4;\nint main(int argc) { return (first += argc) * 10 + (second += argc); }",
    );
    folder.shell(&format!("{cc} -O2 -w -fPIC -no-pie app.c -o app && forklift port app --target aarch64")).ok();
    assert_eq!(run(&folder, "aarch64", "ported", "app").status, Some(45));
}

#[test]
fn a_table_goes_on_past_an_address_within_it() {
    let folder = Folder::new();
    folder.write(
        "app.s",
        "   .globl main
        main: lla a5, .Ltable + 4; lla a2, .Ltable; addi a4, a0, 1; li a0, 0
            slli a4, a4, 2; add a4, a4, a2; lw a4, 0(a4); add a4, a4, a2; jr a4
        .L0: ret
        .L1: addi a0, a0, 1
        .L2: addi a0, a0, 6; ret
            .section .rodata; .align 2
        .Ltable: .word .L0 - .Ltable, .L1 - .Ltable, .L2 - .Ltable\n",
    );
    folder.shell("riscv64-linux-gnu-gcc -s app.s -o app && forklift port app --target aarch64").ok();
    assert_eq!(run(&folder, "aarch64", "ported", "app").status, Some(6));
}

#[test]
fn a_file_with_no_section_headers_ports() {
    for (isa, cc, target, kind) in builds(1) {
        let folder = Folder::new();
        folder.shell(&format!("{cc} {kind} \"$PROJECT\"/tests/programs/switches.c -o app")).ok();
        let (expected, mut bytes) = (run(&folder, isa, ".", "app"), folder.read("app"));
        bytes[0x28..0x30].fill(0);
        bytes[0x3c..0x40].fill(0);
        folder.write("app", bytes);
        folder.shell(&format!("forklift port app --target {target} -o out/")).ok();
        assert_eq!(run(&folder, target, "out", "app"), expected, "{cc} {kind}");
    }
}

#[test]
fn a_file_that_cannot_be_ported_is_named_with_its_cause() {
    let folder = native_program("int main(void) { return 0; }", "");
    let clang = |target: &str| format!("clang-19 --target={target} -c app.c -o in");
    for (make, complaint) in [
        ("head -c 40 app >in".into(), "in: it is cut short or damaged: its header"),
        ("head -c 5000 app >in".into(), "in: it is cut short: its segment at"),
        ("cp app in && printf UPX! | dd of=in bs=1 seek=1000 conv=notrunc".into(), "upx -d"),
        ("cp app in && printf '\\10' | dd of=in bs=1 seek=18 conv=notrunc".into(), "no known ISA"),
        ("objcopy --add-section .go.buildinfo=app.c app in".into(), "a Go program"),
        ("gcc -c app.c -o in".into(), "`forklift lift` takes"),
        ("echo '#!/bin/sh' >in".into(), "it is a script"),
        (": >in".into(), "it is empty"),
        (clang("i686-linux-gnu"), "32-bit"),
        (clang("arm64-apple-macos"), "Mach-O"),
        (clang("x86_64-windows-msvc"), "Windows"),
    ] {
        folder.shell(&make).ok();
        folder.shell("forklift port in -o out/in").refused(&[complaint]);
    }
    assert!(!folder.path("out").exists());

    let original = folder.read("app");
    folder.shell("forklift port app -o .").refused(&["is also an input"]);
    folder.shell("forklift port app -o both --report ./both").refused(&["files of their own"]);
    folder.shell("mkdir ported && echo mine >ported/app && forklift port app").refused(&["not marked as forklift's"]);
    assert_eq!((folder.read("app"), folder.text("ported/app")), (original, "mine\n".into()));
}

#[test]
fn data_in_the_sources_library_folder_goes_with_the_port() {
    const DATA: &str = "usr/lib/riscv64-linux-gnu/greeter";
    let folder = Folder::new();
    let source = format!(
        r#"#include <stdio.h>
        #include <errno.h>
        #include <glob.h>
        #include <sys/stat.h>
        int main(void) {{
          glob_t words;
          printf("%d", errno), printf(" %d ", glob("/{DATA}/words/h*", 0, 0, &words));
          char line[20] = "";
          struct stat found;
          fgets(line, sizeof line, fopen("/{DATA}/words/hello", "r"));
          printf("%s%d %d\n", line, stat("/{DATA}/linked", &found) ? -1 : (int)found.st_size, !fopen("/{DATA}s", "r"));
        }}"#
    );
    folder.write("app.c", source);
    let make = format!(
        "mkdir -p root/{DATA}/words root/etc && riscv64-linux-gnu-gcc app.c -o app && cd root && echo secret >etc/key \
         && echo hello >{DATA}/words/hello && ln -s /{DATA}/words/hello {DATA}/linked && ln -s /etc {DATA}/outside \
         && ln -s /etc/key {DATA}/key && chmod 600 {DATA}/words/hello && cp ../app {DATA}/code"
    );
    folder.shell(&make).ok();
    let ported = folder.shell("forklift port app --sysroot root --target x86_64 -o out/").ok();
    assert!(ported.stderr.contains("keep out/app.data beside it: that has 2 files"), "{ported:?}");
    assert_eq!(folder.shell(&format!("stat -c %a out/app.data/{DATA}/linked")).ok().stdout, "600\n");
    assert_eq!(folder.shell("rm -r root && mv out 'm[1]' && 'm[1]/app'").ok().stdout, "0 0 hello\n6 1\n");
}

//! Exceptions, panics and cancellation. Each port must do what its original does.

use crate::common::{Folder, ISAS, compiler};

const SOURCES: &str = "\"$PROJECT\"/tests/unwinding";
/// The one that built these tests, which needs no settings of the user's.
const RUSTC: &str = concat!("$(dirname ", env!("CARGO"), ")/rustc");

fn cxx(name: &str, isa: &str) -> String {
    compiler(name, isa).replace("gcc", "g++").replace("clang", "clang++")
}

/// Each ISA, with the next.
fn ways() -> impl Iterator<Item = (&'static str, &'static str)> {
    ISAS.into_iter().zip(ISAS.into_iter().cycle().skip(1))
}

#[test]
fn cxx_catches_cleans_up_and_terminates_as_it_did() {
    let builds = [("gcc", "-O2 -fno-pie -no-pie"), ("gcc", "-Os"), ("clang", "-O2")];
    for ((isa, target), (name, flags)) in ways().zip(builds) {
        let folder = Folder::new();
        let build = format!("{} {flags} -s -static-libstdc++ {SOURCES}/throwing.cpp -o app", cxx(name, isa));
        folder.shell(&format!("{build} && forklift port app --target {target} -o port")).ok();
        // With an argument, it throws from a function that has promised not to.
        for arguments in ["", "more"] {
            let expected = folder.run_on(isa, &format!("app {arguments}"));
            assert!(expected.status == Some(7) && expected.stdout.contains("through qsort"), "{expected:?}");
            assert_eq!(folder.run_on(target, &format!("port {arguments}")), expected, "{build} to {target}");
        }
    }
}

#[test]
fn c_cleans_up_as_a_thread_ends_from_assembly_and_objects() {
    for ((isa, target), (name, output)) in
        ways().zip([("clang", "-c -o in.o"), ("gcc", "-S -o in.s"), ("gcc", "-c -o in.o")])
    {
        let (folder, cc) = (Folder::new(), compiler(name, isa));
        folder.shell(&format!("{cc} -O2 -fexceptions {SOURCES}/cleaning.c {output} && {cc} in.* -o original")).ok();
        let expected = folder.run_on(isa, "original");
        assert!(expected.status == Some(4) && expected.stdout.contains("released 6\nthe handler"), "{expected:?}");
        assert_eq!(folder.port(isa, "in.*", target), expected, "{cc} {output}");
        assert!(folder.text("app.ll").contains(" = landingpad "));
    }
}

#[test]
fn an_exception_passes_between_a_program_and_the_cxx_library() {
    let (folder, cxx) = (Folder::new(), cxx("gcc", "riscv64"));
    folder.shell(&format!("{cxx} -O2 -S {SOURCES}/library.cpp && {cxx} library.s -o original")).ok();
    let expected = folder.run_on("riscv64", "original").ok();
    assert!(expected.stdout.contains("invalid: stoi"), "{expected:?}");
    assert_eq!(folder.port("riscv64", "library.s", "x86_64"), expected);
}

#[test]
fn a_native_exception_passes_through_lifted_c() {
    let folder = Folder::new();
    folder.write("each.h", "long each(long count, long (*visit)(long));");
    folder.write(
        "each.c",
        "long each(long count, long (*visit)(long)) { return count ? visit(count) + each(count - 1, visit) : 0; }",
    );
    folder.write(
        "main.cpp",
        r#"extern "C" {
        #include "each.h"
        }
        int main() { try { each(9, [](long n) { return n == 5 ? throw n : n; }); } catch (long n) { return n; } }"#,
    );
    folder.shell("gcc -O2 -S each.c && forklift lift each.s --header each.h -o each.ll").ok();
    folder
        .shell("forklift recompile each.ll --target arm --emit obj && aarch64-linux-gnu-g++ main.cpp each.o -lm")
        .ok();
    assert_eq!(folder.run_on("aarch64", "a.out").status, Some(5));
}

#[test]
fn rust_panics_as_it_did() {
    let folder = Folder::new();
    folder.shell(&format!("{RUSTC} -C opt-level=s -C lto -C strip=symbols {SOURCES}/panicking.rs -o app")).ok();
    folder.shell("forklift port app --target aarch64 -o port").ok();
    let (expected, ported) = (folder.shell("./app"), folder.run_on("aarch64", "port"));
    assert_eq!((expected.status, expected.stdout.matches("dropped").count()), (Some(101), 6));
    assert_eq!((ported.status, &ported.stdout), (expected.status, &expected.stdout));
    let traced = folder.shell("RUST_BACKTRACE=1 qemu-aarch64 -L /usr/aarch64-linux-gnu port");
    assert!(traced.stdout.is_empty() && traced.stderr.contains("`_Unwind_Backtrace` cannot be used"), "{traced:?}");
}

#[test]
fn unwinding_that_a_port_cannot_follow_stops() {
    let thread = |work: &str| {
        format!(
            "void release(int *held) {{ puts(\"released\"); }}
            void *work(void *unused) {{ __attribute__((cleanup(release))) int held; {work}; }}
            int main() {{ long thread; pthread_create(&thread, 0, work, 0), pthread_join(thread, 0); }}"
        )
    };
    let anywhere = "pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0), pthread_cancel(pthread_self())";
    let in_handler = "void on_fault(int number) { _Unwind_RaiseException(calloc(1, 32)), exit(0); }
        int main() { signal(SIGSEGV, on_fault); *(volatile int *)8 = 0; }";
    for (source, flags, cause) in [
        (thread(anywhere), "", "from anywhere but a call"),
        (thread("pthread_exit(0)"), "-static-libgcc", "own unwinder"),
        (in_handler.into(), "", "throwing an exception in a signal handler"),
        (in_handler.replace("RaiseException", "Resume_or_Rethrow"), "", "throwing an exception in a signal handler"),
    ] {
        let (folder, headers) = (Folder::new(), ["pthread", "signal", "stdio", "stdlib", "unwind"]);
        folder.write("app.c", headers.map(|name| format!("#include <{name}.h>\n")).concat() + &source);
        folder.shell(&format!("gcc -O2 -w -fexceptions {flags} app.c -o app && forklift port app")).ok();
        folder.run_on(std::env::consts::ARCH, "ported/app").stopped(cause);
    }
}

#[test]
fn every_table_is_read_and_a_null_one_is_none() {
    let folder = Folder::new();
    folder.shell(&format!("gcc -O2 -fexceptions -fno-dwarf2-cfi-asm {SOURCES}/cleaning.c -o app")).ok();
    // lld's index has fewer entries than there are, since it lists an address once. This drops that of `_start`.
    let place = folder.shell("readelf -lW app | awk '/^ *GNU_EH_FRAME/ { print $2 }'").ok().stdout;
    let (index, mut bytes) = (usize::from_str_radix(&place.trim()[2..], 16).unwrap(), folder.read("app"));
    let (count, rows) = (usize::from(bytes[index + 8]), index + 12);
    let first = (0..count).min_by_key(|row| u16::from_le_bytes([4, 5].map(|at| bytes[rows + 8 * row + at]))).unwrap();
    bytes.copy_within(rows + 8 * (first + 1)..rows + 8 * count, rows + 8 * first);
    bytes[index + 8] -= 1;
    folder.write("app", bytes);
    folder.shell("forklift port app").ok();
    let expected = folder.shell("./app");
    assert_eq!((expected.status, folder.shell("ported/app")), (Some(4), expected));
}

#[test]
fn a_port_with_no_exceptions_needs_no_unwinder() {
    let folder = Folder::new();
    folder.shell("gcc -O2 \"$PROJECT\"/tests/programs/small.c -o app && forklift port app").ok();
    let needed = folder.shell("readelf -d ported/app").ok().stdout;
    assert!(needed.contains("libc.so") && !needed.contains("libgcc_s"), "{needed}");
}

#[test]
fn what_cxx_lacks_is_named_as_its_source_names_it() {
    let folder = Folder::new();
    folder.write("app.cpp", "namespace shapes { int area(long); }\nint main() { return shapes::area(2) + 1; }");
    folder.shell("g++ -O2 -S app.cpp").ok();
    folder.shell("forklift lift app.s -o app.ll").refused(&["app.s", "shapes::area(long)"]);
    folder.shell("forklift lift app.s --function main -o app.ll").refused(&["app.s:", "`shapes::area(long)` cannot"]);
    folder.write("hand.s", ".globl helper\nhelper: ret\n");
    folder.shell("forklift lift app.s hand.s -o app.ll").refused(&["app.s:", "no hand-written assembly"]);
    assert!(!folder.path("app.ll").exists());
}

#[test]
fn a_damaged_exception_table_is_refused() {
    let folder = Folder::new();
    folder.shell(&format!("gcc -O2 -fexceptions -S {SOURCES}/cleaning.c")).ok();
    // This byte says how the table's numbers are encoded.
    folder.write("cleaning.s", folder.text("cleaning.s").replacen("0xff\n\t.byte\t0x1\n", "0xff\n\t.byte\t0x7\n", 1));
    folder.shell("gcc cleaning.s -o app && forklift port app").refused(&["app: it is damaged", "encoding 0x7"]);
}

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
fn rust_panics_as_it_did() {
    let folder = Folder::new();
    folder.shell(&format!("{RUSTC} -C opt-level=s -C lto -C strip=symbols {SOURCES}/panicking.rs -o app")).ok();
    folder.shell("forklift port app --target aarch64 -o port").ok();
    let (expected, ported) = (folder.shell("./app"), folder.run_on("aarch64", "port"));
    assert_eq!((expected.status, expected.stdout.matches("dropped").count()), (Some(101), 6));
    assert_eq!((ported.status, &ported.stdout), (expected.status, &expected.stdout));
    let traced = folder.shell("RUST_BACKTRACE=1 qemu-aarch64 -L /usr/aarch64-linux-gnu port");
    assert_eq!((traced.status, traced.stdout), (expected.status, expected.stdout));
}

#[test]
fn a_throw_from_a_signal_handler_stops() {
    let folder = Folder::new();
    folder.write(
        "app.cpp",
        "#include <csignal>
        int main() { signal(SIGSEGV, [](int) { throw 1; }); try { *(volatile int *)8 = 0; } catch (int) { return 0; } }",
    );
    folder.shell("g++ -O2 -fnon-call-exceptions -static-libstdc++ app.cpp -o app && ./app && forklift port app").ok();
    folder.run_on(std::env::consts::ARCH, "ported/app").stopped("throwing an exception in a signal handler");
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

//! Functions that no header declares: what is inferred of them, and that native code can call them or be called.

use crate::common::{Folder, ISAS, Ran, compiler};

fn with_library() -> Folder {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT\"/tests/inferred/* .").ok();
    folder
}

/// Recompiles lifted.ll, links it with the C file `native`, and runs that.
fn linked(folder: &Folder, native: &str, target: &str) -> Ran {
    folder.shell(&format!("forklift recompile lifted.ll --target {target} --emit obj -o lifted.o")).ok();
    folder.shell(&format!("{} -O2 {native} lifted.o -lm -o app", compiler("gcc", target))).ok();
    folder.run_on(target, "app")
}

fn lifted(isa: &str, c: &str, options: &str) -> (Folder, Ran) {
    let folder = Folder::new();
    folder.write("lifted.c", c);
    let command = format!("{} -O2 -S lifted.c && forklift lift lifted.s -o lifted.ll {options}", compiler("gcc", isa));
    let summary = folder.shell(&command).ok();
    (folder, summary)
}

#[test]
fn native_code_calls_every_global_function() {
    let folder = with_library();
    folder.shell("x86_64-linux-gnu-gcc caller.c functions.c -o original").ok();
    let expected = folder.run_on("x86_64", "original").ok();
    assert_eq!(expected.stdout.lines().count(), 7);
    for (isa, (cc, level)) in ISAS.into_iter().flat_map(|isa| [("gcc", "-O2"), ("clang", "-Os")].map(|how| (isa, how)))
    {
        folder
            .shell(&format!("{} {level} -c functions.c && forklift lift functions.o -o lifted.ll", compiler(cc, isa)))
            .ok();
        for target in ISAS {
            assert_eq!(linked(&folder, "caller.c", target), expected, "{cc} {isa} to {target}");
        }
    }
}

#[test]
fn the_header_has_the_kinds_of_the_source_and_can_be_passed_back() {
    for isa in ISAS {
        let folder = with_library();
        let lift = "forklift lift functions.s -o lifted.ll";
        let summary =
            folder.shell(&format!("{} -O2 -S functions.c && {lift} --emit-header api.h", compiler("gcc", isa))).ok();
        assert!(summary.stderr.contains("inferred the prototypes of 20 exports,"), "{}", summary.stderr);
        assert!(summary.stderr.contains("may have a result)"), "{}", summary.stderr);
        let (header, ir) = (folder.text("api.h"), folder.text("lifted.ll"));
        let declarations = [
            "long wide(long, long);",
            "float single(int, float, double);",
            "double larger(void *, int);",
            "void fill(void *, int);",
            "int outer(int);",
        ];
        for declaration in declarations {
            assert!(header.contains(declaration), "no `{declaration}` from {isa} in:\n{header}");
        }
        assert!(ir.contains("call i32 @inner(") && !ir.contains("@lifted.inner"), "{ir}");
        let again = folder.shell(&format!("{lift} --header api.h")).ok();
        assert!(!again.stderr.contains("inferred") && folder.text("lifted.ll").contains("define double @larger(ptr"));
    }
}

#[test]
fn a_long_that_was_taken_for_an_int_stops_the_port() {
    let (folder, summary) = lifted("riscv64", "int is_positive(long x) { return x > 0; }", "");
    assert!(summary.stderr.contains("int is_positive(int);  (may take a long as parameter 1)"), "{}", summary.stderr);
    folder.write("main.c", "int is_positive(long); int main(int n, char **v) { return is_positive(-3) + 2 * is_positive(7) + is_positive(n - 1L << 40); }");
    for target in ISAS {
        assert_eq!(linked(&folder, "main.c", target).status, Some(2));
        folder.run_on(target, "app more").stopped("parameter 1 of `is_positive` was inferred to be an int");
    }
}

#[test]
fn an_int_that_was_taken_for_a_long_stops_the_port() {
    let (folder, summary) = lifted("riscv64", "long scaled(int x) { return 8L * x; }", "");
    assert!(summary.stderr.contains("long scaled(long);  (may take an int as parameter 1)"), "{}", summary.stderr);
    folder.write("main.c", "long scaled(int); int main(int n, char **v) { return scaled(5 - 9 * (n - 1)) + 40; }");
    assert_eq!(linked(&folder, "main.c", "x86_64").status, Some(80));
    folder.run_on("x86_64", "app more").stopped("may be a negative int");
    linked(&folder, "main.c", "riscv64");
    assert_eq!(folder.run_on("riscv64", "app more").status, Some(8));
}

#[test]
fn what_c_cannot_be_told_of_is_kept_but_not_exported() {
    let variadic = "#include <stdarg.h>\nint second(int n, ...) { va_list all; va_start(all, n); while (n--) va_arg(all, int); return va_arg(all, int); }";
    for isa in ISAS {
        let (folder, summary) = lifted(isa, variadic, "");
        assert!(summary.stderr.contains("second  (it is variadic"), "{}", summary.stderr);
        assert!(
            folder
                .text("lifted.ll")
                .lines()
                .any(|line| line.starts_with("define internal") && line.contains("@second("))
        );
    }
}

#[test]
fn a_spilled_address_for_a_result_is_not_lost() {
    let folder = Folder::new();
    folder.write("app.c", "struct big { long v[5]; }; struct big make(long x) { struct big b = {{x}}; b.v[x] = 7; return b; }\nint main(int n, char **v) { return make(n).v[1]; }");
    folder.shell(&format!("{} -w -O0 -S app.c", compiler("clang", "aarch64"))).ok();
    assert_eq!(folder.port("arm", "app.s", "x86_64").status, Some(7));
}

#[test]
fn an_import_gets_what_is_handed_on_untouched() {
    let library = "long vendor(long, long, double, const char *); double scale(void); void note(double);
        long forward(long a, long b, double x, const char *text) { note(scale()); return 1; }
        long relay(long a, long b, double x, const char *text) { return vendor(a + 1, b, x, text); }";
    let native = "#include <stdio.h>
        long forward(long, long, double, const char *), relay(long, long, double, const char *);
        double scale(void) { return 2.5; }
        void note(double x) { printf(\"%g\\n\", x); }
        long vendor(long a, long b, double x, const char *text) { return printf(\"%ld %ld %g %s\\n\", a, b, x, text); }
        int main(void) { return forward(0, 0, 0, 0) + relay(1, -2, 0.5, \"text\"); }";
    for isa in ISAS {
        let (folder, summary) = lifted(isa, library, "");
        assert!(summary.stderr.contains("inferred 3 imports"), "{}", summary.stderr);
        folder.write("main.c", native);
        for target in ISAS {
            let ran = linked(&folder, "main.c", target);
            assert_eq!((ran.status, &*ran.stdout), (Some(15), "2.5\n2 -2 0.5 text\n"), "{isa} to {target}");
        }
    }
}

#[test]
fn an_import_gets_a_value_that_follows_one_that_is_handed_on() {
    for isa in ISAS {
        let (folder, _) =
            lifted(isa, "void vendor(long, long); long count = 5; void f(long a) { vendor(a, ++count); }", "");
        folder.write("main.c", "long sum; void f(long); void vendor(long a, long b) { sum = 10 * a + b; } int main() { f(1); return sum; }");
        assert_eq!(linked(&folder, "main.c", "x86_64").status, Some(16), "{isa}");
    }
}

#[test]
fn a_double_that_may_be_a_float_is_refused_where_that_matters() {
    let (folder, summary) = lifted("x86_64", "float zero(void) { return 0; }", "");
    assert!(summary.stderr.contains("may have a float for a double"), "{}", summary.stderr);
    folder.shell("forklift recompile lifted.ll --target aarch64 --emit obj").ok();
    folder.shell("forklift recompile lifted.ll --target riscv64 --emit obj").refused(&["`zero` may have a float"]);
}

#[test]
fn a_register_that_one_caller_leaves_unset_is_still_passed_for_another() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        "#include <stdlib.h>
        #define APART __attribute__((noinline))
        struct shape { double kind, w, h, d; } some = {1, 2, 3, 4}; double volume, total; long n;
        APART void add(struct shape s) { if (s.kind) total += s.w + s.h + s.d; }
        void (*volatile pointer)(struct shape) = add;
        APART void relay(struct shape s) { pointer(s); n++; }
        APART void point(void) { struct shape s; s.kind = 0; srand(1); relay(s); }
        APART void box(struct shape *p) { volume = p->kind * p->w * p->h * p->d; relay(*p); }
        int main(void) { point(); box(&some); return total; }",
    );
    folder.shell(&format!("{} -O2 -S app.c", compiler("clang", "aarch64"))).ok();
    assert_eq!(folder.port("arm", "app.s", "x86_64").status, Some(9));
}

#[test]
fn an_import_is_refused_only_where_a_wrong_guess_would_matter() {
    let program = "int vendor(int, const char *); int main(int n, char **v) { return vendor(-n, v[0]); }";
    let (folder, summary) = lifted("aarch64", program, "--emit-header api.h");
    assert!(summary.stderr.contains("int vendor(int, void *"), "{}", summary.stderr);
    folder.write("vendor.c", "int vendor(int n, const char *name) { return (n < 0) + 2 * (name[0] == '.'); }");
    assert_eq!(linked(&folder, "vendor.c", "x86_64").status, Some(3));
    folder
        .shell("forklift recompile lifted.ll --target riscv64 --emit obj")
        .refused(&["`vendor` may take an int or a long", "--header"]);
    folder.shell("forklift lift lifted.s --header api.h -o lifted.ll").ok();
    assert_eq!(linked(&folder, "vendor.c", "riscv64").status, Some(3));

    let doubted = [
        ("void report(const char *, ...); int main(int n) { report(\"%f\", n * 0.5); }", "riscv64", "may be variadic"),
        (
            "struct s { long a[5]; }; void take(struct s); int main(int n) { take((struct s){n, n}); }",
            "x86_64",
            "may pass a struct",
        ),
        ("int aio_error(void *); int main() { return aio_error(0); }", "x86_64", "is part of the C library"),
    ];
    for (program, target, cause) in doubted {
        lifted("x86_64", program, "")
            .0
            .shell(&format!("forklift recompile lifted.ll --target {target} --emit obj"))
            .refused(&[cause]);
    }
}

#[test]
fn to_keep_going_a_missing_import_stops_only_when_it_is_called() {
    let (folder, _) =
        lifted("x86_64", "void absent(void); int main(int n) { if (n > 1) absent(); return 4; }", "--keep-going");
    folder.shell("forklift recompile lifted.ll --target aarch64 -o app").ok();
    assert_eq!(folder.run_on("aarch64", "app").status, Some(4));
    folder.run_on("aarch64", "app more").stopped("`absent` was not linked in");
}

#[test]
fn a_parameter_that_is_called_may_be_a_native_function() {
    let library = "int apply(int (*step)(int, int, double), int a, int b, double x) { return step(a, b, x) + 1; }
        int hidden(int (**step)(int)) { return (*step)(1) + 1; }";
    let (folder, _) = lifted("x86_64", library, "");
    folder.write(
        "main.c",
        "int apply(int (*)(int, int, double), int, int, double), hidden(int (**)(int));
        int step(int a, int b, double x) { return a * b * x; } int other(int a) { return a; }
        int main(int n, char **v) { return n > 1 ? hidden(&(int (*)(int)){other}) : apply(step, -2, -3, 1.5); }",
    );
    assert_eq!(linked(&folder, "main.c", "aarch64").status, Some(10));
    folder.run_on("aarch64", "app more").stopped("with no prototype");
    folder.shell("forklift recompile lifted.ll --target riscv64 --emit obj").refused(&["`apply` calls parameter 1"]);
}

#[test]
fn a_library_may_define_a_function_of_the_c_library() {
    let library = "void *memset(void *to, int byte, unsigned long n) { for (volatile char *p = to; n--;) *p++ = byte + 1; return to; }";
    let (folder, _) = lifted("aarch64", library, "--assume-single-threaded");
    folder.write("main.c", "void *memset(void *, int, unsigned long); char all[99]; volatile int n = 99;\nint main() { return *(volatile char *)memset(all, 6, n); }");
    assert_eq!(linked(&folder, "-fno-builtin main.c", "x86_64").status, Some(7));
}

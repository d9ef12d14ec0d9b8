//! What lifted IR looks like, and that looking so changes nothing.

use crate::common::{Folder, ISAS, compiler};

fn lifted(isa: &str, c: &str, options: &str) -> (Folder, String) {
    let folder = Folder::new();
    folder.write("app.c", c);
    folder.shell(&format!("{} -O2 -S app.c && forklift lift app.s -o app.ll {options}", compiler("gcc", isa))).ok();
    let ir = folder.text("app.ll");
    (folder, ir)
}

fn body<'a>(ir: &'a str, name: &str) -> &'a str {
    let start = ir.lines().find(|line| line.starts_with("define") && line.contains(&format!("@{name}("))).expect(ir);
    ir[ir.find(start).unwrap()..].split("\n}").next().unwrap()
}

#[test]
fn pointers_are_pointers_and_strings_are_strings() {
    let c = "const char *verdict(int *values, int count, int at) {
        for (int i = 0; i < count; i++) if (values[i] > values[at] / count) return \"some are larger\";
        return \"none\"; }";
    for isa in ISAS {
        let (folder, ir) = lifted(isa, c, "--assume-single-threaded");
        let body = body(&ir, "verdict");
        assert!(body.starts_with("define ptr @verdict(ptr") && body.contains("getelementptr i32, ptr"), "{ir}");
        assert!(
            body.contains("sdiv i32") && ["inttoptr", "ptrtoint", "volatile"].iter().all(|word| !body.contains(word)),
            "{ir}"
        );
        assert!(ir.contains("private unnamed_addr constant [5 x i8] c\"none\\00\""), "{ir}");
        folder.shell("opt-19 -O2 app.ll -o optimised.bc && clang-19 -O2 -c app.ll").ok();
    }
}

#[test]
fn a_frame_splits_around_an_address_whose_reach_is_known() {
    let c = "#include <stdio.h>
        #include <stdlib.h>
        static __attribute__((noipa)) void set(long *to, long value) { *to = value; }
        int main(int count, char **words) {
            char *end; long set_here; volatile long spilled = count;
            long number = strtol(\"40 rest\", &end, 10);
            set(&set_here, number);
            return set_here + spilled + (*end == ' '); }";
    for isa in ISAS {
        let (folder, ir) = lifted(isa, c, "");
        let locals: Vec<&str> = body(&ir, "main").lines().filter(|line| line.contains("alloca")).collect();
        assert!(locals.len() == 2 && locals.iter().all(|local| local.contains("[8 x i8]")), "{ir}");
        folder.shell("forklift recompile app.ll --target x86_64 -o app").ok();
        assert_eq!(folder.run_on("x86_64", "app").status, Some(42));
    }
}

#[test]
fn a_frame_stays_whole_where_a_field_leads_to_its_struct() {
    let c = "struct node { long before; long field; long after; };
        static __attribute__((noipa)) void touch(long *field, long step) { field[-1] += 1; field[step] += 2; }
        static __attribute__((noipa)) void touch_below(long *field) { field[-1] *= 3; }
        static __attribute__((noipa)) long indexed(long n) { struct node s = {n, n, n}; touch(&s.field, n); return s.before * s.after; }
        static __attribute__((noipa)) long fixed(long n) { struct node s = {n, n, n}; touch_below(&s.field); return s.before + s.after; }
        int main(int count) { return indexed(count) + 10 * fixed(count); }";
    for isa in ISAS {
        let (folder, _) = lifted(isa, c, "");
        assert_eq!(folder.port(isa, "app.s", "x86_64").status, Some(46));
    }
}

#[test]
fn an_index_may_lead_from_one_object_to_another() {
    let c = "static const char first[8] = \"first\"; static char second[8];
        static __attribute__((noipa)) long distance(const char *a, const char *b) { return (long)b - (long)a; }
        int main(void) {
            char local[8] = {1};
            *(char *)((long)first + distance(first, second)) = 5;
            *(char *)((long)second + distance(second, local)) = 6;
            __asm__(\"\" ::: \"memory\");
            return second[0] + 10 * local[0]; }";
    for isa in ISAS {
        let (folder, _) = lifted(isa, c, "");
        assert_eq!(folder.port(isa, "app.s", "x86_64").status, Some(65));
    }
}

#[test]
fn a_string_keeps_its_neighbours_if_an_address_runs_past_it() {
    let c = "static __attribute__((noipa)) long length(const char *start, const char *end) { return end - start; }
        int main(void) { const char *a = \"abc\", *b = \"de\"; return length(a, a + 4) + 10 * length(b, b + 3); }";
    for (isa, cc) in ISAS.into_iter().flat_map(|isa| [(isa, "gcc"), (isa, "clang")]) {
        let folder = Folder::new();
        folder.write("app.c", c.replace("noipa", if cc == "gcc" { "noipa" } else { "optnone" }));
        folder.shell(&format!("{} -Os -c app.c", compiler(cc, isa))).ok();
        assert_eq!(folder.port(isa, "app.o", "x86_64").status, Some(34), "{cc} {isa}");
    }
}

#[test]
fn a_variadic_call_does_not_make_its_callers_take_spare_registers() {
    let c = "#include <stdarg.h>
        #include <stdio.h>
        static __attribute__((noipa)) int say(const char *format, ...) {
            va_list all; va_start(all, format); return vprintf(format, all); }
        static __attribute__((noipa)) int inner(int x) { return x > 9 ? 0 : say(\"%d\\n\", x); }
        static __attribute__((noipa)) int outer(int x) { return inner(x + 1) + 1; }
        int main(int count) { puts(\"\"); return outer(count); }";
    for isa in ISAS {
        let (_, ir) = lifted(isa, c, "");
        let heading = body(&ir, "outer").lines().next().unwrap();
        assert_eq!(heading.matches('%').count(), 1, "{heading}");
    }
}

//! Lifting with the function unit.

use crate::common::{Folder, ISAS, compiler};

fn standing(report: &serde_json::Value, name: &str) -> String {
    let row = report["functions"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    format!("{} {}", row["from"].as_str().unwrap(), row["cause"].as_str().unwrap_or_default())
}

fn body<'a>(module: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let name = format!("@{name}(");
    let start = module.lines().skip_while(move |line| !(line.starts_with("define ") && line.contains(&name)));
    start.take_while(|line| *line != "}")
}

#[test]
fn typed_and_lifted_functions_make_one_working_program() {
    let folder = Folder::new();
    for (isa, cc, target) in [(ISAS[0], "gcc", ISAS[2]), (ISAS[1], "clang", ISAS[0]), (ISAS[2], "gcc", ISAS[1])] {
        let cc = compiler(cc, isa);
        folder.shell(&format!("{cc} -O2 -S \"$PROJECT/tests/programs/small.c\" && {cc} small.s -o original")).ok();
        let ported = folder.port(isa, "small.s --unit function --report report.json", target);
        assert_eq!(ported, folder.run_on(isa, "original"));

        let report = serde_json::from_slice(&folder.read("report.json")).unwrap();
        for name in ["add", "value_of", "set_flags", "is_less", "scaled", "parsed"] {
            assert_eq!(standing(&report, name), "proved ", "{name} from {isa}");
        }
        assert_eq!(standing(&report, "doubled"), "instructions it calls through a pointer");
        let module = folder.text("app.ll");
        let first_use = body(&module, "parsed").find(|line| line.contains("call ") || line.contains("store ")).unwrap();
        assert!(!first_use.contains("@strtol"), "its local starts undefined, from {isa}");
    }
}

#[test]
fn a_vectorised_loop_is_rolled_up_and_still_debugs() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        r#"int printf(const char *, ...);
        __attribute__((weak)) int total(const int *v, int n) { int s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }
        int v[99];
        int main(void) { for (int n = 0; n < 99; n++) v[n] = printf("%d\n", total(v, n)) << n % 23; }"#,
    );
    for (isa, cc, more) in
        [(ISAS[0], "gcc", ""), (ISAS[0], "clang", "-g"), (ISAS[1], "gcc", ""), (ISAS[1], "clang", "")]
    {
        let cc = compiler(cc, isa);
        folder.shell(&format!("{cc} -O3 -S app.c && {cc} app.s -o original")).ok();
        let has_vectors = |module: &str| body(module, "total").any(|line| line.contains(" x i32>"));
        assert!(has_vectors(&folder.shell("forklift lift app.s").ok().stdout), "{cc}");
        let ported = folder.port(isa, &format!("app.s --unit function {more}"), ISAS[2]);
        assert_eq!(ported, folder.run_on(isa, "original"));
        assert!(!has_vectors(&folder.text("app.ll")), "{cc}");
    }
}

#[test]
fn a_released_model_that_reads_assembly_still_lifts() {
    let folder = Folder::new();
    folder.shell("x86_64-linux-gnu-gcc -O2 -S \"$PROJECT/tests/programs/small.c\" && x86_64-linux-gnu-gcc small.s -o original").ok();
    let model = "--model \"$PROJECT/tests/formats/function-checkpoint-1\"";
    let ported = folder.port("x86", &format!("small.s --unit function {model} --report report.json"), ISAS[1]);
    assert_eq!(ported, folder.run_on(ISAS[0], "original"));
    let report = serde_json::from_slice(&folder.read("report.json")).unwrap();
    for name in ["add", "value_of", "set_flags", "scaled"] {
        assert_eq!(standing(&report, name), "proved ", "{name}");
    }
}

#[test]
fn a_caller_that_breaks_the_abi_still_gets_the_sources_answer() {
    let folder = Folder::new();
    // As 32-bit numbers these are equal. The instruction compares whole registers.
    folder.write(
        "app.s",
        ".globl main, is_less\n.type is_less, @function\nis_less: slt a0, a0, a1\nret\n\
        main: li a1, 1\nslli a1, a1, 32\nadd a1, a1, a0\ntail is_less\n",
    );
    assert_eq!(folder.port("riscv", "app.s --unit function", "x86_64").status, Some(1));
}

#[test]
fn what_shows_only_after_many_turns_or_at_the_end_of_a_page_is_kept() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        r#"#include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #define APART __attribute__((weak))
        APART int slot(const char *text) { int at = 0; for (; *text; text++) at = (at + 1) & 0x7ff; return at; }
        APART long limited(const char *text) { long at = 0; while (text[at] && at != 50000) at++; return at; }
        APART void mark(unsigned char *flags) { *flags |= 4; }
        APART int is_marked(unsigned char *flags) { return *flags & 4; }
        enum { PAGE = 1 << 16 };
        static _Alignas(PAGE) char pages[2 * PAGE];
        int main(void) {
            unsigned char *last = (unsigned char *)pages + PAGE - 1;
            memset(pages, 'a', 60000);
            if (mprotect(pages + PAGE, PAGE, PROT_NONE)) return 1;
            mark(last);
            printf("%d %ld %d\n", slot(pages), limited(pages), is_marked(last));
            return mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
        }"#,
    );
    for (cc, level) in [("gcc", "-O2"), ("clang", "-Os")] {
        folder.shell(&format!("{} {level} -S app.c", compiler(cc, ISAS[0]))).ok();
        assert_eq!(folder.port(ISAS[0], "app.s --unit function", ISAS[0]).ok().stdout, "608 50000 4\n");
    }
}

#[test]
fn a_model_that_knows_nothing_changes_nothing() {
    let folder = Folder::new();
    folder
        .shell("x86_64-linux-gnu-gcc -O2 -S \"$PROJECT/tests/programs/small.c\" && forklift lift small.s -o plain.ll")
        .ok();
    folder.shell("forklift import-model \"$PROJECT/tests/bart\" -o bart").ok();
    let summary = folder.shell("forklift lift small.s --unit function --model bart -o typed.ll").ok().stderr;
    assert!(summary.contains("no guess does the same") && !summary.contains("the model's,"), "{summary}");
    assert_eq!(folder.text("typed.ll"), folder.text("plain.ll"));
    folder.shell("forklift lift small.s --unit function --no-check -o out.ll").refused(&["cannot be lifted unchecked"]);
    folder.shell("forklift finetune-encoder --unit function --dataset . --isa arm --model bart").refused(&["imported"]);
}

#[test]
fn a_library_keeps_its_shared_memory() {
    let folder = Folder::new();
    folder.write("lib.c", "int add(int a, int b) { return a + b; } int first(int *p) { return *p; }");
    let lift = |more| {
        folder.shell(&format!("x86_64-linux-gnu-gcc -O2 -S lib.c && forklift lift lib.s --unit function {more}")).ok()
    };
    let shared = lift("").stderr;
    assert!(shared.contains("proved (add)") && shared.contains("volatile or atomic"), "{shared}");
    assert!(lift("--assume-single-threaded").stderr.contains("proved (add, first)"));
}

#[test]
fn an_array_of_no_fixed_size_is_not_blamed_on_threads() {
    let folder = Folder::new();
    folder.write(
        "lib.c",
        "int last(int n) { int t[n + 1]; t[0] = 1; for (int i = 1; i <= n; i++) t[i] = t[i / 2] + i; return t[n]; }",
    );
    let lift = "x86_64-linux-gnu-gcc -O2 -S lib.c && forklift lift lib.s --unit function --assume-single-threaded";
    let summary = folder.shell(lift).ok().stderr;
    assert!(summary.contains("its frame has no fixed size, or extra alignment (last)"), "{summary}");
}

#[test]
fn an_imported_model_computes_what_transformers_does() {
    let folder = Folder::new();
    folder.shell("mkdir -p hub/owner/tiny/resolve && cp -r \"$PROJECT/tests/bart\" hub/owner/tiny/resolve/main && cp -r \"$PROJECT/tests/bart\" bart").ok();
    let import =
        |arguments: &str| folder.shell(&format!("HF_ENDPOINT=file://$PWD/hub forklift import-model {arguments}"));
    assert!(import("owner/tiny --expect bart/expected.json").ok().stderr.contains("the greedy output matches"));
    assert!(folder.path("data/forklift/models/tiny/function-decoder.safetensors").exists());

    folder.write(
        "other.json",
        folder.text("bart/expected.json").replace("movl 8 ( %rdi ) , %eax <eol> addl %esi , %eax <eol> retq", "ret"),
    );
    import("bart --expect other.json -o out").refused(&["other.json"]);
    import("owner/absent -o out").refused(&["cannot download", "config.json"]);
    import("../absent -o out").refused(&["neither a folder nor"]);
    folder.write("bart/model.safetensors", &folder.read("bart/model.safetensors")[..999]);
    import("bart -o out").refused(&["cannot convert", "model.safetensors"]);
    assert!(!folder.path("out").exists());
}

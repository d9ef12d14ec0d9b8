//! `forklift eval` must tell passes, refusals, wrong results and broken inputs apart.

use crate::common::Folder;
use serde_json::{Value, json};

#[test]
fn each_outcome_of_a_trial_is_counted_apart() {
    let folder = Folder::new();
    let lines = [
        json!({"function": "int twice(int x) { return 2 * x; }", "tests": "int main() { return twice(4) != 8; }"}),
        json!({"c_func": "int f(int x) { __asm__(\"mrs x9, midr_el1\"); return x > 1; }", "c_test": "int main() { return !f(2); }"}),
        json!({"function": "int f(int x) { return; oops }", "tests": "int main() {}"}),
        json!({"function": "int f(int x) { return x; }", "tests": "int main() { return f(1) != 2; }"}),
    ];
    folder.write("suite.jsonl", lines.map(|line| line.to_string()).join("\n"));
    // It reads the machine's number in its own ELF header, so its port truly behaves otherwise.
    folder.write(
        "differs.c",
        "#include <stdio.h>\nint main() { FILE *f = fopen(\"/proc/self/exe\", \"r\"); fseek(f, 18, 0); return fgetc(f); }",
    );
    let ran = folder.shell("forklift eval suite.jsonl differs.c --isa arm --cc gcc --opt O2 --json out.json").ok();
    let results: Value = serde_json::from_str(&folder.text("out.json")).unwrap();
    let outcomes: Vec<&Value> = results["trials"].as_array().unwrap().iter().map(|trial| &trial["outcome"]).collect();
    assert_eq!(outcomes, ["passed", "refused", "skipped", "skipped", "wrong"], "{}", ran.stderr);
    assert_eq!(results["trials"][0]["length"], 2);
    assert!(ran.stderr.contains("refused: suite.jsonl:2") && ran.stderr.contains("wrong: differs.c"));
    for (trial, cause) in [(2, "oops"), (3, "fails its tests"), (4, "it exits with 62, and the original with 183")] {
        assert!(results["trials"][trial]["cause"].as_str().unwrap().contains(cause), "{}", ran.stderr);
    }

    let all: Vec<&str> = ran.stdout.lines().nth(2).unwrap().split('|').map(str::trim).collect();
    assert_eq!(all[1..9], ["all", "", "3", "1", "1", "1", "33.3%", "6.1% to 79.2%"]);
    assert!(["| ISA", "| compiler", "| level", "| length"].iter().all(|by| ran.stdout.contains(by)));
}

#[test]
fn bad_suites_are_named() {
    let folder = Folder::new();
    folder.write("cut.jsonl", "{\"function\": \"\", \"tests\": \"\"}\n\n{\"function\": \"");
    folder.write("empty.jsonl", "");
    folder.write("static.jsonl", r#"{"function": "static int f() { return 1; }", "tests": "int main() {}"}"#);
    folder.write("app.s", "nop");
    for (arguments, complaint) in [
        ("cut.jsonl", "cut.jsonl:3: EOF while parsing"),
        ("empty.jsonl", "no function"),
        ("static.jsonl --sample 1", "no function that is not static"),
        ("app.s", "neither a .c nor a .jsonl"),
        ("absent.c", "cannot read absent.c"),
        ("--forms app.s", "takes C files"),
    ] {
        folder.shell(&format!("forklift eval {arguments} --json out.json")).refused(&[complaint]);
        assert!(!folder.path("out.json").exists());
    }
}

#[test]
fn forms_are_measured_by_every_method() {
    let folder = Folder::new();
    folder.write("f.c", "long f(long *a, int n) { long s = 0; while (n--) s += a[n] * 3 >> 2; return s; }");
    let text = folder.shell("forklift eval --forms f.c --isa riscv --cc gcc --opt O2 --json -").ok().stdout;
    let results: Value = serde_json::from_str(&text).unwrap();
    let (compiled, held_out) = (&results["sets"][0], &results["sets"][1]);
    let count = compiled["lookup"]["of"].as_u64().unwrap();
    assert!(count > 5);
    for method in ["lookup", "search_alone", "first_guess", "beam", "sketch", "search"] {
        assert_eq!(compiled[method]["right"], count, "{method}");
    }
    let faults = &compiled["faults_repaired"][3];
    assert!(faults["of"].as_u64() > Some(2) && faults["right"] == faults["of"], "{faults}");
    assert!(held_out["lookup"]["right"] == 0 && held_out["first_guess"]["right"].as_u64() > Some(0), "{held_out}");
}

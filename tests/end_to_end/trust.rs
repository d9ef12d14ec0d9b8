//! What forklift says of its own translations: reports, explanations, trust scores and unchecked lifts.

use crate::common::Folder;
use serde_json::Value;

/// The reference machine runs it, and no effect can say what it does.
const INEXPLICABLE: &str = "bfmmla v0.4s, v1.8h, v2.8h";

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn explain_shows_one_instruction() {
    let folder = Folder::new();
    let text = folder.shell("forklift explain --isa arm 'csel w0, w1, w2, lt'").ok().stdout;
    for part in ["csel w:r0 , w:r1 , w:r2 , lt", "first guess", "runs on qemu-aarch64", "select i1", "ptr %x0"] {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
    let record = json(&folder.shell("forklift explain --isa x86 --json 'incq table+8(%rip)'").ok().stdout);
    let row = &record["rows"][0];
    assert!(row["runs"].as_u64().unwrap() > 400 && row["trust"].as_f64().unwrap() > 0.5, "{row}");
    assert!(row["ir"].as_str().unwrap().contains("table+8"), "{row}");

    folder
        .shell("forklift explain --isa arm 'mrs x0, midr_el1'")
        .refused(&["instruction:1: it uses a system register"]);
    folder
        .shell("forklift explain --isa arm 'addq %rax, %rbx'")
        .refused(&["instruction:1: not valid aarch64 assembly"]);
    folder.shell("forklift explain --isa arm ''").refused(&["no instruction"]);
    folder.shell("forklift explain --isa arm nop --gamma 2").refused(&["from 0 to 1"]);
}

#[test]
fn a_report_is_written_even_for_a_refusal_and_keeps_text_as_text() {
    let folder = Folder::new();
    let code = format!(
        ".text\n.globl f\nf: add x0, x0, 1 // <script>alert(1)</script>\n{INEXPLICABLE}\nret\nmrs x0, midr_el1\n"
    );
    folder.write("<i>.s", code);
    for report in ["r.json", "r.html"] {
        folder.shell(&format!("forklift lift --isa arm '<i>.s' -o f.ll --report {report}")).refused(&["<i>.s:4"]);
        assert!(!folder.path("f.ll").exists());
    }
    let record = json(&folder.text("r.json"));
    let [add, matrix, ret, dead] = &record["rows"].as_array().unwrap()[..] else { panic!("{record}") };
    assert_eq!((&add["line"], &add["origin"]), (&3.into(), &"first_guess".into()));
    assert!(add["ir"].as_str().unwrap().contains("add i64") && add["source"].as_str().unwrap().contains("<script>"));
    assert!(matrix["rejected"]["counterexample"].is_string() && matrix["refusals"][0].is_string(), "{matrix}");
    assert!(ret["effect"].is_null() && ret["refusals"][0].is_null());
    assert!(dead["unreached"].is_string() && dead["refusals"][0].is_null());

    let page = folder.text("r.html");
    assert!(page.contains("&lt;script&gt;alert") && page.contains("counterexample") && page.contains("refused: 1."));
    assert!(["<script>alert", "<i>", "src=", "href="].iter().all(|markup| !page.contains(markup)));
    folder.shell("forklift lift --isa arm '<i>.s' --report r.txt").refused(&[".json or .html"]);
    folder.shell("forklift lift --isa arm '<i>.s' -o r.json --report ./r.json").refused(&["files of their own"]);
}

#[test]
fn an_unchecked_lift_needs_no_emulator_and_says_what_it_is() {
    let folder = Folder::new();
    folder.write("bin/qemu-aarch64", "#!/bin/sh\nexit 1\n");
    folder.shell("chmod +x bin/*; cp \"$PROJECT/examples/app.s\" .").ok();
    let lift = |more: &str| folder.shell(&format!("PATH=$PWD/bin:$PATH forklift lift --isa arm {more}"));
    lift("app.s -o app.ll").refused(&["probe-arm-", " did not start"]);
    assert!(lift("app.s -o app.ll --no-check --report r.html").ok().stderr.starts_with("warning: unchecked"));
    let module = folder.text("app.ll");
    assert!(module.starts_with("; UNCHECKED") && module.contains("!forklift.unchecked"));
    assert!(folder.text("r.html").contains("Unchecked: "));
    assert!(folder.shell("forklift recompile --target x86").ok().stderr.contains("app.ll is unchecked"));
    assert!(folder.run_on("x86_64", "app").ok().stdout.ends_with("451.75 kg on average\n"));

    folder.write("f.s", format!(".text\n.globl f\nf: {INEXPLICABLE}\nret\n"));
    lift("f.s --no-check").refused(&["f.s:3: the model's translation"]);
    lift("app.s --no-check --min-trust 1").refused(&["trust score of"]);
    assert!(!folder.shell("forklift lift app.s").ok().stdout.to_lowercase().contains("unchecked"));
}

#[test]
fn trust_is_fitted_for_one_encoder() {
    let folder = Folder::new();
    folder.shell("mkdir model; cp \"$PROJECT\"/checkpoints/*coder*.safetensors model").ok();
    let explain =
        |more: &str| folder.shell(&format!("forklift explain --isa riscv --model model 'add a0, a1, a2' {more}"));
    explain("").ok();
    explain("--no-check").refused(&["forklift trust fit"]);
    folder.shell("cp \"$PROJECT/checkpoints/trust-arm.safetensors\" model/trust-riscv.safetensors").ok();
    explain("").refused(&["fitted on another encoder"]);

    folder
        .shell("forklift trust fit --isa riscv --model model --config \"$PROJECT/configs/toy.toml\"")
        .refused(&["other forms"]);
    for partition in ["grid", "k-means"] {
        let line = format!("forklift trust fit --isa riscv --model model --partition {partition} --states 81");
        let measures = folder.shell(&line).ok().stdout;
        let n_states: usize =
            measures.split(" abstract ones").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        assert!((10..=81).contains(&n_states) && measures.contains("ROC AUC"), "{measures}");
        explain("--no-check --min-trust 0.5").ok();
    }
}

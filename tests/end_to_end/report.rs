//! A report shows each function's instructions, with their addresses, beside its IR in the module.

use serde_json::{Value, json};

use crate::common::Folder;

/// The second function's name needs escapes both in HTML and in LLVM's text.
const SOURCE: &str = r#"
    .globl main
main:
    push %rbx
    test %edi, %edi
    je 1f
    call 2f
    call rand
1:  pop %rbx
    ret
    int3
    .section .text.other, "ax"
    .type "<b>\\x", @function
"<b>\\x":
2:  mov %edi, total+4(%rip)
    ret
    .bss
total: .zero 8
"#;

fn reported(input: &str) -> (Folder, Value) {
    let folder = Folder::new();
    folder.write("app.s", SOURCE);
    folder.shell("gcc -c app.s").ok();
    for report in ["r.json", "r.html"] {
        folder.shell(&format!("forklift lift --isa x86 {input} -o app.ll --report {report}")).ok();
    }
    let record = serde_json::from_str(&folder.text("r.json")).unwrap();
    (folder, record)
}

#[test]
fn each_function_has_its_rows_and_its_definition() {
    let (folder, record) = reported("app.s");
    assert!(record["format"] == 1 && record["functions"].is_null());
    let [main, other] = &record["bodies"].as_array().unwrap()[..] else { panic!("{record}") };
    // The `push` and `pop` have left no IR, and nothing reaches the `int3`.
    assert_eq!((&main["rows"], &other["rows"]), (&json!([0, 1, 2, 3, 4, 5, 6]), &json!([8, 9])));
    assert_eq!((&main["name"], &other["name"]), (&json!("main"), &json!(r"<b>\x")));
    for (body, part) in [(main, "@rand("), (other, "store ")] {
        let ir = body["ir"].as_str().unwrap();
        assert!(ir.starts_with("define ") && ir.ends_with("\n}") && ir.matches("define ").count() == 1, "{ir}");
        assert!(ir.contains(part) && folder.text("app.ll").contains(ir), "{ir}");
    }
    let page = folder.text("r.html");
    let (functions, rest) = page.split_once("Outside the functions").unwrap();
    assert!(functions.contains("@rand(") && functions.contains("<b>&lt;b&gt;\\x</b>") && rest.contains("int3"));
}

#[test]
fn an_object_is_shown_with_addresses_and_names() {
    let (folder, record) = reported("app.o");
    let shown =
        |index: usize| json!(["section", "offset", "labels", "disassembly"].map(|field| &record["rows"][index][field]));
    assert_eq!(shown(0), json!([".text", 0, ["main"], "pushq %rbx"]));
    assert_eq!(shown(2), json!([".text", 3, [], "je <.text+0xf>"]));
    assert_eq!(shown(4), json!([".text", 10, [], "callq <rand>"]));
    assert_eq!(shown(8), json!([".text.other", 0, [r"<b>\x"], "movl %edi, <.bss+0x4>(%rip)"]));
    let page = folder.text("r.html");
    assert!(page.contains("app.o, .text.other") && page.contains("<samp>0xa</samp> <code>callq &lt;rand&gt;</code>"));
}

#[test]
fn the_page_allows_its_own_script_and_no_other() {
    let (folder, _) = reported("app.s");
    let page = folder.text("r.html");
    let [_, script] = page.split("<script>").collect::<Vec<_>>()[..] else { panic!("{page}") };
    folder.write("script.js", script.strip_suffix("</script>\n").unwrap());
    let hash = folder.shell("sha256sum script.js | cut -c-64 | tr a-f A-F | basenc -d --base16 | base64").ok().stdout;
    assert!(page.contains("default-src 'none';") && page.contains(&format!("script-src 'sha256-{}'\"", hash.trim())));
}

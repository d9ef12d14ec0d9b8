//! Labels and weights from a weaker check, whose wrong effects must be caught and mended.

use crate::common::Folder;
use serde_json::Value;

/// The AArch64 part of the first release's checkpoint, which takes `adrp` from the next instruction's page.
const RELEASED: &str = "--model \"$PROJECT/tests/formats/checkpoint-1\"";

#[test]
fn a_released_checkpoint_lifts_with_its_adrp_put_right() {
    let folder = Folder::new();
    let adrp = |more: &str| {
        let json = folder.shell(&format!("forklift explain --isa arm --json 'adrp x0, table' {more}")).ok().stdout;
        serde_json::from_str::<Value>(&json).unwrap()["rows"][0].take()
    };
    let (released, shipped) = (adrp(RELEASED), adrp("--no-repair"));
    assert!(released["rejected"]["effect"].as_str().unwrap().contains(" next "), "{released}");
    assert_eq!(shipped["origin"], "first_guess");
    for row in [released, shipped] {
        let effect = row["effect"].as_str().unwrap();
        assert!(effect.contains(" pc ") && !effect.contains(" next "), "{effect}");
    }
    let ported = folder.port("arm", &format!("\"$PROJECT/examples/app.s\" {RELEASED}"), "x86_64");
    assert!(ported.ok().stdout.ends_with("451.75 kg on average\n"));
}

#[test]
fn a_narrowed_tie_rounds_as_its_instruction_says() {
    let folder = Folder::new();
    folder.write(
        "app.c",
        r#"#include <stdio.h>
        #define NARROW(mode) __asm__("fcvt.s.d %0, %1, " #mode : "=f"(single) : "f"(ties[i])); printf("%a ", single);
        volatile double ties[] = {0x1.000001p0, -0x1.000005p9, 0x1p-150, 0x1.ffffffp127};
        int main(void) { float single; for (int i = 0; i < 4; i++) { NARROW(rmm) NARROW(rne) } }"#,
    );
    folder.shell("riscv64-linux-gnu-gcc -O1 -S app.c").ok();
    let printed = folder.port("riscv", "app.s", "x86_64").ok().stdout;
    assert_eq!(printed, "0x1.000002p+0 0x1p+0 -0x1.000006p+9 -0x1.000004p+9 0x1p-149 0x0p+0 inf inf ");
}

#[test]
fn a_dataset_is_mended_and_a_run_that_began_on_it_goes_on() {
    let folder = Folder::new();
    let pair = |form: &str, encoding: &str, effect: &str| {
        let fields = format!(r#""form":"{form}","example":"","encodings":["{encoding}"],"count":9"#);
        format!("{{\"format\":1,\"isa\":\"arm\",{fields},\"effect\":\"{effect}\"}}\n")
    };
    let (wrong, right) = ("set r0 i64 add and next shl -1 12 k0", "set r0 i64 add k0 pc");
    folder.write("arm.jsonl", pair("adrp x:r0 , k0", "00010090", wrong) + &pair("adr x:r0 , k0", "00010010", right));
    let train = |more: &str| {
        folder
            .shell(&format!("forklift train --isa arm --config \"$PROJECT/configs/toy.toml\" --pairs arm.jsonl {more}"))
    };
    train("--steps 4 -o unbroken").ok();
    train("--steps 4 -o broken --stop-at 2").ok();

    folder.shell("forklift dataset --isa arm --limit 0").ok();
    let pairs: Vec<Value> = folder.text("arm.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [adrp, adr] = &pairs[..] else { panic!("{pairs:?}") };
    assert!(adrp["effect"].as_str().unwrap().contains(" pc ") && adrp["refuted"] == wrong, "{adrp}");
    assert!(adr["effect"] == right && adr["refuted"].is_null(), "{adr}");

    train("--steps 4 -o broken --resume").ok();
    assert!(folder.read("broken/decoder.safetensors") == folder.read("unbroken/decoder.safetensors"));
}

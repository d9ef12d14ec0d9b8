//! qemu on an x86 host cannot show a missing fence, so these read the emitted code.

use crate::common::{Folder, compiler};

const PUBLISH: &str = "
    #include <pthread.h>
    #include <stdatomic.h>
    #include <sys/mman.h>
    long message; atomic_int ready;
    void *send(void *unused) { message = 42; atomic_store_explicit(&ready, 1, memory_order_release); return 0; }
    int main(void) {
      pthread_t thread;
      START;
      while (!atomic_load_explicit(&ready, memory_order_acquire)) {}
      return message;
    }";
const THREADED: &str = "pthread_create(&thread, 0, send, 0)";

/// The mnemonics that the target gets for one function.
fn mnemonics(isa: &str, start: &str, options: &str, target: &str, function: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.write("app.c", PUBLISH.replace("START", start));
    folder.shell(&format!("{} -O2 -fno-inline -S app.c", compiler("gcc", isa))).ok();
    folder
        .shell(&format!(
            "forklift lift --isa {isa} app.s {options} | forklift recompile --target {target} --emit asm -o out.s"
        ))
        .ok();
    let text = folder.text("out.s");
    let is_start = |line: &&str| !line.starts_with(['\t', ' ', '.']) && line.contains(function);
    let body = text.lines().skip_while(|line| !is_start(line)).take_while(|line| !line.contains("func_end"));
    body.filter_map(|line| Some(line.strip_prefix('\t')?.split_whitespace().next()?.to_owned())).collect()
}

fn separates(code: &[String], fence: &str, before: &str, after: &str) -> bool {
    let mut rest = code.iter();
    [before, fence, after].iter().all(|wanted| rest.any(|mnemonic| mnemonic.starts_with(wanted)))
}

#[test]
fn threaded_x86_code_keeps_its_order_on_weak_targets() {
    let sender = mnemonics("x86_64", THREADED, "", "riscv", "send");
    assert!(separates(&sender, "fence", "sd", "sw"), "{sender:?}");
    let receiver = mnemonics("x86_64", THREADED, "", "riscv", "main");
    assert!(separates(&receiver, "fence", "lw", "ld"), "{receiver:?}");
}

/// Those that use memory or order it.
fn accesses(code: &[String]) -> Vec<&str> {
    let is_one = |mnemonic: &&str| ["ld", "st", "dmb"].iter().any(|start| mnemonic.starts_with(start));
    code.iter().map(String::as_str).filter(is_one).collect()
}

#[test]
fn aligned_accesses_keep_it_on_aarch64_with_no_barrier() {
    assert_eq!(accesses(&mnemonics("x86_64", THREADED, "", "arm", "send")), ["stlr", "stlr"]);
    let receiver = mnemonics("x86_64", THREADED, "", "arm", "main");
    assert!(separates(&receiver, "cb", "ldar", "ldar") && !accesses(&receiver).contains(&"dmb"), "{receiver:?}");
}

#[test]
fn an_access_that_may_be_misaligned_has_a_barrier_to_fall_back_on() {
    let start = "void *copy(void *); pthread_create(&thread, 0, copy, 0); } void *copy(void *at) { ((long *)at)[1] = *(long *)at";
    let code = mnemonics("x86_64", start, "", "arm", "copy");
    assert!(separates(&code, "ldar", "tst", "stlr"), "{code:?}");
    assert!(accesses(&code).windows(2).any(|pair| pair == ["ldr", "dmb"]), "{code:?}");
    assert!(accesses(&code).windows(2).any(|pair| pair[0] == "dmb" && pair[1].starts_with("st")), "{code:?}");
}

#[test]
fn threads_share_misaligned_data() {
    let folder = Folder::new();
    folder.shell("gcc -O2 -S \"$PROJECT/tests/programs/misaligned.c\" -o app.s && gcc app.s -o original").ok();
    assert_eq!(folder.port("x86_64", "app.s", "aarch64"), folder.run_on("x86_64", "original").ok());
}

#[test]
fn a_weak_source_keeps_its_own_fences() {
    let sender = mnemonics("aarch64", THREADED, "", "riscv", "send");
    assert!(separates(&sender, "fence", "sd", "sw"), "{sender:?}");
}

#[test]
fn single_threaded_code_pays_for_no_fence() {
    for (start, options) in [("send(0)", ""), (THREADED, "--assume-single-threaded")] {
        let code = mnemonics("x86_64", start, options, "arm", "main");
        assert!(
            !code.is_empty() && !code.contains(&"dmb".to_owned()) && !code.contains(&"ldar".to_owned()),
            "{code:?}"
        );
    }
}

#[test]
fn an_update_stays_a_full_barrier_and_costs_x86_nothing() {
    let start = format!("{THREADED}, __sync_fetch_and_or(&message, 1)");
    for isa in ["aarch64", "riscv64"] {
        let code = mnemonics(isa, &start, "", "arm", "main");
        assert!(separates(&code, "dmb", "stlxr", "ld"), "{code:?}");
    }
    let code = mnemonics("x86_64", &start, "", "x86", "main");
    assert!(code.contains(&"lock".to_owned()) && !code.contains(&"mfence".to_owned()), "{code:?}");
}

#[test]
fn only_a_fence_from_stores_to_loads_costs_x86_anything() {
    let riscv = ["fence r, rw", "fence iorw, ow", "fence.tso", "fence rw, rw", "fence w, r", "fence"];
    for (isa, fences, n_light) in [("riscv", &riscv[..], 3), ("arm", &["dmb ishld", "dmb ishst", "dmb ish"], 2)] {
        let folder = Folder::new();
        let function = |(index, fence)| format!(".globl f{index}\n.type f{index}, %function\nf{index}: {fence}\nret\n");
        folder.write("app.s", String::from_iter(fences.iter().enumerate().map(function)));
        folder
            .shell(&format!("forklift lift --isa {isa} app.s | forklift recompile --target x86 --emit asm -o out.s"))
            .ok();
        let text = folder.text("out.s");
        let costs = text
            .split("func_end")
            .filter(|part| part.contains("#MEMBARRIER") || part.contains("mfence"))
            .map(|body| body.contains("mfence"));
        assert!(costs.eq((0..fences.len()).map(|index| index >= n_light)), "{text}");
    }
}

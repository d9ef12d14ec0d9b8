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
    for (target, fence, stores, loads) in
        [("arm", "dmb", ["str", "str"], ["ldr", "ldr"]), ("riscv", "fence", ["sd", "sw"], ["lw", "ld"])]
    {
        let sender = mnemonics("x86_64", THREADED, "", target, "send");
        assert!(separates(&sender, fence, stores[0], stores[1]), "{sender:?}");
        let receiver = mnemonics("x86_64", THREADED, "", target, "main");
        assert!(separates(&receiver, fence, loads[0], loads[1]), "{receiver:?}");
    }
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
        assert!(!code.is_empty() && !code.contains(&"dmb".to_owned()), "{code:?}");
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

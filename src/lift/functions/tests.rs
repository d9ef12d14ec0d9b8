//! Guesses that a model might make, against real instructions.

use std::sync::LazyLock;

use super::*;
use crate::emit::{Style, emit};
use crate::headers::Externals;
use crate::isa::Isa;
use crate::lift::{LiftOptions, Lifter, Observer, pipeline};
use crate::read;

const USES_RESULT: &str = ".globl main\nmain: jmp f";
const IGNORES_RESULT: &str = ".globl main\nmain: pushq %rbx\ncall f\nxorl %eax, %eax\npopq %rbx\nret";
const LIBRARY: &str = ".globl f";

/// For each spelling of the function `f`, the module that has it before it is tidied, if it is accepted.
fn modules<const N: usize>(caller: &str, body: &str, spellings: [&str; N]) -> [Option<String>; N] {
    let isa = Isa::named("x86").unwrap();
    static EXTERNALS: LazyLock<Externals> = LazyLock::new(|| Externals::load(Isa::named("x86").unwrap(), &[]).unwrap());
    let program = read::assembly(isa, "f.s", format!("{caller}\n.type f, @function\nf: {body}\n")).unwrap();
    let lifter = Lifter::new(isa, &LiftOptions { no_cache: true, ..LiftOptions::default() }).unwrap();
    let mut effects = lifter.effects(&program).unwrap();
    let module = &pipeline::analyse(&mut effects, &EXTERNALS, true, &mut Observer::default()).unwrap();
    let (index, _) = module.functions.iter().find(|(_, function)| function.name == "f").unwrap();
    let listing = listing(module, &Lister::new(&program), index).unwrap();
    spellings.map(|spelling| {
        let candidate = Guess::spelled(index, &listing, spelling).expect(spelling).candidate;
        let pair = probes::of(module, &[&candidate]).unwrap().remove(0);
        best(&[pair.ok()])?.0.is_accepted().then(|| emit(module, &[candidate], Style::default()))
    })
}

#[track_caller]
fn check(caller: &str, body: &str, right: &str, wrong: &str) {
    assert_eq!(modules(caller, body, [right, wrong]).map(|module| module.is_some()), [true, false]);
}

#[test]
fn a_guess_is_no_wider_than_the_instructions() {
    let set = |ty| format!("a0 ptr load.{ty} 2 or a0 store ret.void");
    check(IGNORES_RESULT, "orb $2, (%rdi)\nret", &set("i8"), &set("i32"));
    check(USES_RESULT, "movzbl (%rsi), %eax\nret", "a1 ptr load.i8 zext.i32 ret", "a1 ptr load.i32 255 and ret");
}

#[test]
fn a_result_that_nothing_reads_hides_no_load() {
    check(
        IGNORES_RESULT,
        "movl $1, (%rdi)\nret",
        "1 i32 a0 ptr store 7 i32 ret",
        "1 i32 a0 ptr store a1 ptr load.i32 ret",
    );
    // Without its result, LLVM would move the load to where the instructions have it.
    check(
        IGNORES_RESULT,
        "testl %edx, %edx\nje 1f\nmovl (%rsi), %eax\nmovl %eax, (%rdi)\n1: ret",
        "a2 i32 0 eq L0 L1 br L1: a1 ptr load.i32 a0 ptr store L0 jump L0: ret.void",
        "a1 ptr load.i32 = a2 i32 0 eq L0 L1 br L1: v0 a0 ptr store L0 jump L0: v0 ret",
    );
}

#[test]
fn bytes_that_were_never_written_hold_one_value() {
    check(USES_RESULT, "movl -4(%rsp), %eax\naddl $5, %eax\nsubl -4(%rsp), %eax\nret", "5 i32 ret", "0 i32 ret");
}

#[test]
fn a_guess_brings_no_branch_and_rules_out_no_input() {
    let chosen = "movl %esi, %eax\ntestl %edi, %edi\ncmove %edx, %eax\nret";
    check(
        USES_RESULT,
        chosen,
        "a0 i32 0 eq a2 i32 a1 i32 select ret",
        "a0 i32 0 eq L0 L1 br L0: a2 i32 ret L1: a1 i32 ret",
    );
    let store = |otherwise| format!("a0 i32 0 eq L0 L1 br L0: a0 a1 ptr store ret.void L1: {otherwise}");
    check(
        IGNORES_RESULT,
        "testl %edi, %edi\njne 1f\nmovl %edi, (%rsi)\n1: ret",
        &store("ret.void"),
        &store("unreachable"),
    );
}

#[test]
fn a_function_of_unknown_type_keeps_all_of_its_result() {
    check(LIBRARY, "leaq (%rdi,%rsi), %rax\nret", "a0 i64 a1 i64 add ret", "a0 i32 a1 i32 add ret");
}

#[test]
fn an_address_may_lead_out_of_its_object() {
    let has_element = |body, spelling| {
        let [module] = modules(LIBRARY, body, [spelling]);
        module.expect(spelling).contains(", ptr %arg0, i64")
    };
    assert!(has_element("movl (%rdi,%rsi,4), %eax\nret", "a0 ptr a1 i64 at4 load.i32 ret"));
    assert!(!has_element("movl (%rdi,%rsi), %eax\nret", "a0 ptr a1 i64 at load.i32 ret"));
    assert!(!has_element(
        "movslq (%rdi), %rax\nmovl (%rdi,%rax), %eax\nret",
        "a0 ptr a0 load.i32 sext.i64 at load.i32 ret"
    ));
    assert!(!has_element(
        "subq %rdi, %rsi\nsarq $2, %rsi\nmovl (%rdi,%rsi,4), %eax\nret",
        "a0 ptr a1 ptr ptrtoint a0 ptrtoint sub 2 ashr at4 load.i32 ret"
    ));
}

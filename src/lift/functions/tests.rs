//! Guesses that a model might make, against real instructions.

use std::sync::LazyLock;

use super::*;
use crate::emit::Style;
use crate::headers::Externals;
use crate::isa::Isa;
use crate::lift::{LiftOptions, Lifter, Observer, pipeline};
use crate::read;
use crate::typed::Parser;

/// For each spelling of the global function `f`, the module that has it, if it is proved right.
fn modules<const N: usize>(body: &str, spellings: [&str; N]) -> [Option<String>; N] {
    let isa = Isa::named("x86").unwrap();
    static EXTERNALS: LazyLock<Externals> = LazyLock::new(|| Externals::load(Isa::named("x86").unwrap(), &[]).unwrap());
    let program = read::assembly(isa, "f.s", format!(".globl f\n.type f, @function\nf: {body}\n")).unwrap();
    let lifter = Lifter::new(isa, &LiftOptions { no_cache: true, ..LiftOptions::default() }).unwrap();
    let (mut effects, observer) = (lifter.effects(&program).unwrap(), &mut Observer::default());
    let module = &pipeline::analyse(&mut effects, &EXTERNALS, true, observer).unwrap();
    spellings.map(|spelling| {
        let context = Context::create();
        let written = pipeline::write(&context, module, Style::default(), observer).unwrap();
        let draft = Draft::read(&written, "f").unwrap();
        let guess =
            Parser::parse(spelling, &draft.legend).unwrap_or_else(|| panic!("{spelling} for {:?}", draft.text()));
        let proved = judge::prove(&draft, vec![Candidate::new(&draft, &guess)?]).ok()?;
        install::install(&context, &written, &draft, &proved).unwrap();
        written.verify().unwrap();
        Some(written.to_string())
    })
}

/// Returns the module with the `right` guess.
#[track_caller]
fn check(body: &str, right: &str, wrong: &str) -> String {
    let [right, wrong] = modules(body, [right, wrong]);
    assert_eq!([right.is_some(), wrong.is_some()], [true, false]);
    right.unwrap()
}

#[test]
fn a_guess_is_no_wider_than_the_instructions() {
    let set = |ty| format!("a0 load.{ty} 2 or a0 store 0 ret");
    check("orb $2, (%rdi)\nxorl %eax, %eax\nret", &set("i8"), &set("i32"));
    check("movzbl (%rdi), %eax\nret", "a0 load.i8 zext.i32 ret", "a0 load.i32 255 and ret");
}

#[test]
fn a_guess_brings_no_branch_and_rules_out_no_input() {
    check(
        "movl %edi, %eax\nandl $3, %eax\nret",
        "a0 3 and ret",
        "L0 0 i8 to p0 jump block L0 p0 a0 3 and eq L1 L2 br block L2 L0 p0 1 add to p0 jump block L1 p0 ret",
    );
    let store = |otherwise| format!("a0 0 eq L0 L1 br block L0 a0 a1 store 0 ret block L1 {otherwise}");
    check(
        "xorl %eax, %eax\ntestl %edi, %edi\njne 1f\nmovl %edi, (%rsi)\n1: ret",
        &store("0 ret"),
        &store("unreachable"),
    );
}

#[test]
fn a_guess_keeps_the_names_the_calls_and_the_frame_of_its_draft() {
    let body = "subq $24, %rsp\nmovq %rsp, %rdi\ncall time@PLT\nmovl (%rsp), %edi\naddl count(%rip), %edi\ncall putchar@PLT\n\
        addq $24, %rsp\nret\n.data\nbefore: .long 1\ncount: .long 2";
    let guess = |offset| format!("l0 f0 drop g0 {offset} at load.i32 l0 load.i32 add f1 ret");
    let module = check(body, &guess(4), &guess(0));
    let own = &module[module.find("@f(").unwrap()..];
    let places =
        ["alloca", "call i64 @time(ptr ", "load i32, ptr @count", "@putchar(i32 signext "].map(|part| own.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{module}");
    assert!(!module.contains("@prepare") && !module.contains("@g0"), "{module}");
}

#[test]
fn one_object_is_not_reached_from_another() {
    let body = "movl a(%rip), %eax\naddl b(%rip), %eax\nret\n.data\na: .long 1\n.bss\nb: .zero 4";
    let [module] = modules(body, ["g0 load.i32 g0 g1 ptrtoint g0 ptrtoint sub at load.i32 add ret"]);
    assert!(!module.as_ref().unwrap().contains("getelementptr"), "{module:?}");
}

#[test]
fn a_guess_brings_no_call_of_the_programs_own_memset() {
    let body = "movq $0, (%rdi)\nmovq $0, 8(%rdi)\nxorl %eax, %eax\nret\n";
    let is_accepted = |more: &str| modules(&format!("{body}{more}"), ["a0 0 16 memset 0 ret"])[0].is_some();
    assert!(is_accepted("") && !is_accepted(".globl memset\n.type memset, @function\nmemset: movq %rdi, %rax\nret"));
}

#[test]
fn an_unrolled_loop_is_rolled_up() {
    let body = "xorl %eax, %eax\nxorl %ecx, %ecx\n1: addl (%rdi,%rcx,4), %eax\naddl 4(%rdi,%rcx,4), %eax\naddq $2, %rcx\n\
        cmpq $40, %rcx\njne 1b\nret";
    let guess = |count| {
        format!(
            "L0 0 i32 to p0 0 i64 to p1 jump block L0 p1 {count} eq L1 L2 br block L1 p0 ret \
            block L2 L0 p0 a0 p1 at4 load.i32 add to p0 p1 1 add to p1 jump"
        )
    };
    let module = check(body, &guess(40), &guess(39));
    assert_eq!(module.matches("load i32").count(), 1, "{module}");
}

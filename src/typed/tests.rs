use inkwell::context::Context;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::llvm::parse_and_verify;

const SPELLINGS: [&str; 7] = [
    "a0 ptr k0 at load.i32 1 add ret",
    "a1 u8 zext.i32 k1 inc ult a0 i64 ?1000 select ret",
    "b0 double g0 load.double fmul b1 float fpext.double fsub ret",
    "a0 ptr load.i32 = 0 i32 a0 store v0 a0 f0 a1 ptr k0 at store ret.void",
    "0 i32 >p0 a0 ptr >p1 L0 jump L0: p1 0 eq L1 L2 br L1: p0 ret L2: p0 1 add >p0 p1 load.ptr >p1 L0 jump",
    "a0 i32 1 L0 k0 L1 L2 switch L0: g0 ret L1: g0 8 at ret L2: unreachable",
    "f1 v1 a0 i32 sadd.overflow 0 v0 select v1 ret.pair",
];

const BESIDE_DRAFTS: [&str; 3] = [
    "a1 l0 f0 as v0 v0 g0 k0 at store v0 v0 mul ret",
    "f1 as v0 as v1 v1 k1 add ret",
    "a1 1 slt L0 0 i32 to p0 L1 0 to p0 a0 to p1 br block L1 p0 p1 load.i32 add to p0 p0 a1 eq L0 L1 p1 4 at to p1 br \
    block L0 p0 ret",
];

fn legend() -> Legend {
    let callee =
        Prototype { parameters: vec![headers::Type::INT, headers::Type::Pointer], result: Some(headers::Type::INT) };
    let paired = Prototype { parameters: Vec::new(), result: words::pair([Type::I64, Type::Number(Ty::int(32))]) };
    Legend {
        constants: vec![20, 99],
        globals: vec![2.5f64.to_le_bytes().into()],
        callees: vec![callee, paired],
        outline: None,
    }
}

/// For a function that takes a pointer and an `int`, and returns an `int`.
fn legend_of_draft() -> Legend {
    let prototype =
        Prototype { parameters: vec![headers::Type::Pointer, headers::Type::INT], result: Some(headers::Type::INT) };
    let outline = Outline { prototype, frame: vec![Local { index: 0, bytes: 8, alignment: 8 }] };
    Legend { outline: Some(outline), globals: vec![Vec::new()], ..legend() }
}

fn spelled(ir: &str) -> Option<String> {
    let context = Context::create();
    spell(&read(&parse_and_verify(&context, ir.as_bytes(), "test").unwrap(), "f").ok()?, &legend())
}

#[test]
fn a_parsed_function_is_spelled_as_it_was() {
    for spelling in SPELLINGS {
        assert_eq!(spell(&Parser::parse(spelling, &legend()).expect(spelling), &legend()).unwrap(), spelling);
    }
    for (spelling, legend) in BESIDE_DRAFTS.map(|spelling| (spelling, legend_of_draft())) {
        assert_eq!(spell(&Parser::parse(spelling, &legend).expect(spelling), &legend).unwrap(), spelling);
    }
}

#[test]
fn llvm_is_spelled_in_the_legends_words() {
    let structs = "define i32 @f(ptr %p) { %q = getelementptr inbounds {i32, [9 x i32]}, ptr %p, i64 0, i32 1, i64 4
        %x = load i32, ptr %q  %y = add nsw i32 %x, 1  ret i32 %y }";
    assert_eq!(spelled(structs).unwrap(), SPELLINGS[0]);
    let pooled = "define double @f(double %x, float %y) { %a = fmul double %x, 2.5  %b = fpext float %y to double
        %c = fsub double %a, %b  ret double %c }";
    assert_eq!(spelled(pooled).unwrap(), SPELLINGS[2]);
    assert_eq!(spelled("define void @f(ptr %p) { store volatile i8 0, ptr %p  ret void }"), None);
    assert_eq!(without_fillings(SPELLINGS[1]), SPELLINGS[1].replace("?1000", "?"));
}

#[test]
fn structs_are_taken_apart_and_locals_are_numbered() {
    let pair = "declare {i64, i32} @f1()  define {i64, i32} @f(i1 %c) { e: br i1 %c, label %call, label %done
        call: %a = call {i64, i32} @f1()  %b = insertvalue {i64, i32} %a, i32 7, 1  br label %done
        done: %r = phi {i64, i32} [%b, %call], [{i64 undef, i32 3}, %e]  ret {i64, i32} %r }";
    assert_eq!(
        spelled(pair).unwrap(),
        "0 i64 >p0 3 i32 >p1 a0 i1 L0 L1 br L0: f1 v0 >p0 7 >p1 L1 jump L1: p0 p1 ret.pair"
    );
    let locals = "declare i32 @f0(i32, ptr)  define i32 @f() { %a = alloca i64  %b = alloca i32  store i32 1, ptr %b
        %r = call i32 @f0(i32 2, ptr %a)  %x = load i32, ptr %b  ret i32 %x }";
    let spelling = spelled(locals).unwrap();
    assert_eq!(spelling, "1 i32 l0 store 2 l1 f0 drop l0 load.i32 ret");
    let parsed = Parser::parse(&spelling, &legend()).unwrap();
    let holes = parsed.values().filter_map(|value| if let Value::Hole(_, index) = value { Some(*index) } else { None });
    assert_eq!(holes.collect::<Vec<_>>(), [0, 1, 0]);
}

#[test]
fn a_programs_own_memcpy_is_a_call() {
    let kind = |memcpy: &str| {
        let ir = format!(
            "{memcpy}  define void @f(ptr %p, ptr %q) {{ call ptr @memcpy(ptr %p, ptr %q, i64 40)  ret void }}"
        );
        read(&parse_and_verify(&Context::create(), ir.as_bytes(), "test").unwrap(), "f").unwrap().nodes[0].kind.clone()
    };
    assert_eq!(kind("declare ptr @memcpy(ptr, ptr, i64)"), Kind::Copy);
    assert_eq!(kind("define ptr @memcpy(ptr %a, ptr %b, i64 %n) { ret ptr %a }"), Kind::Call("memcpy".into()));
}

#[test]
fn tests_that_mean_the_same_have_one_form() {
    let legend = legend_of_draft();
    let canonical = |test: &str, ways: &str| {
        let spelling = format!("{test} {ways} br block L0 1 ret block L1 2 ret");
        spell(&Parser::parse(&spelling, &legend).expect(&spelling).canonical(), &legend).unwrap()
    };
    for (test, opposite) in [
        ("a1 0 eq", "a1 0 ne"),
        ("a1 4 slt", "a1 3 sgt"),
        ("a1 a0 load.i32 ult", "a0 load.i32 a1 ule"),
        ("a1 2 add 5 ult", "a1 -3 add -5 ult"),
        ("a0 load.float 0 folt", "a0 load.float 0 fuge"),
    ] {
        assert_eq!(canonical(test, "L0 L1"), canonical(opposite, "L1 L0"));
        assert_ne!(canonical(test, "L0 L1"), canonical(opposite, "L0 L1"));
    }
}

#[test]
fn what_the_comparison_would_not_see_is_not_read() {
    for body in ["store i1 true, ptr %p", "%frame = alloca [64 x i8], align 64"] {
        let (ir, context) = (format!("define void @f(ptr %p) {{ {body}  ret void }}"), Context::create());
        assert!(read(&parse_and_verify(&context, ir.as_bytes(), "test").unwrap(), "f").is_err(), "{body}");
    }
}

#[test]
fn a_load_is_not_moved_past_a_store() {
    let swap = "define i32 @f(ptr %p) { %old = load i32, ptr %p  %next = add i32 %old, 1  store i32 0, ptr %p  ret i32 %next }";
    assert_eq!(spelled(swap).unwrap(), "a0 ptr load.i32 = 0 i32 a0 store v0 1 add ret");
}

const FAULTS_BESIDE_DRAFTS: [&str; 6] = [
    "a2",
    "l1",
    "a1 1 add as v0 a1 2 add as v0",
    "a1 0 eq L0 L1 br block L0 a1 1 add as v0 L1 jump block L1 v0",
    "a1 0 eq L0 L1 1 i32 to p0 br block L0 L1 jump block L1 p0",
    "L0 a1 to p0 jump block L0 a0 to p0",
];

#[test]
fn faults_are_found_at_their_word() {
    for (faulty, legend) in [
        "a0 float",
        "a0 i32 a1 i64 add",
        "k2",
        "1 2 add",
        "a0 ptr 1 add",
        "a0 i32 a0 ret",
        "ret.void ret.void",
        "v0",
        "l1",
        "a0 i32 f1",
        "b0 double a0 i64 ret.pair",
    ]
    .map(|faulty| (faulty, legend()))
    .into_iter()
    .chain(FAULTS_BESIDE_DRAFTS.map(|faulty| (faulty, legend_of_draft())))
    {
        let (start, last) = faulty.rsplit_once(' ').unwrap_or(("", faulty));
        let mut parser = Parser::new(&legend);
        assert!(start.split_whitespace().all(|word| parser.push(word).is_some()), "{faulty}");
        assert!(parser.push(last).is_none(), "{faulty}");
    }
}

#[test]
fn whatever_parses_has_a_spelling_that_is_stable() {
    stay_stable(&SPELLINGS[..4], &SPELLINGS, legend());
    stay_stable(&BESIDE_DRAFTS[..2], &BESIDE_DRAFTS, legend_of_draft());
}

/// Changes words of `starts` for others from `spellings`.
fn stay_stable(starts: &[&str], spellings: &[&str], legend: Legend) {
    let (mut rng, mut n_parsed) = (SmallRng::seed_from_u64(1), 0);
    let all: Vec<&str> = spellings.iter().flat_map(|spelling| spelling.split(' ')).collect();
    for _ in 0..20_000 {
        let mut words: Vec<&str> = starts.choose(&mut rng).unwrap().split(' ').collect();
        for _ in 0..rng.random_range(1..3) {
            let at = rng.random_range(0..words.len());
            words.splice(at..at + rng.random_range(0..2), [*all.choose(&mut rng).unwrap()]);
        }
        let respelled = |text: &str| spell(&Parser::parse(text, &legend)?, &legend);
        if let Some(once) = respelled(&words.join(" ")) {
            assert_eq!(respelled(&once).as_ref(), Some(&once), "{words:?}");
            n_parsed += 1;
        }
    }
    assert!(n_parsed > 200, "{n_parsed}");
}

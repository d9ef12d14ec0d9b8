use inkwell::context::Context;

use super::*;
use crate::llvm::parse_and_verify;
use crate::typed::read;

/// `body` has the inputs `%p`, `%q`, `%n` and `%x`, and defines the result `%r`.
fn probe(body: &str) -> Function {
    let ir = format!(
        "declare ptr @pointer()  declare {{ptr, ptr, i32, double}} @inputs()  declare void @results(...)  declare void @other(ptr)
        declare i64 @\"forklift hole\"(i64)  @table = external global i8
        define void @f() {{ entry:
            %all = call {{ptr, ptr, i32, double}} @inputs()
            %p = extractvalue {{ptr, ptr, i32, double}} %all, 0  %q = extractvalue {{ptr, ptr, i32, double}} %all, 1
            %n = extractvalue {{ptr, ptr, i32, double}} %all, 2  %x = extractvalue {{ptr, ptr, i32, double}} %all, 3
            {body}
            call void (...) @results(i32 %r)  ret void }}"
    );
    let context = Context::create();
    read(&parse_and_verify(&context, ir.as_bytes(), "probe").unwrap(), "f").unwrap()
}

fn counting(test: &str, step: &str) -> String {
    format!(
        "br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %turn]  %r = phi i32 [0, %entry], [%sum, %turn]
            %more = icmp {test} i32 %i, %n  br i1 %more, label %turn, label %done
        turn: {step}  %next = add i32 %i, 1  br label %loop
        done:"
    )
}

#[test]
fn functions_without_loops_are_proved_or_refuted() {
    const FIRST: &str = "%r = load i32, ptr %p";
    for (reference, candidate, verdict) in [
        ("%r = mul i32 %n, 2", "%r = add i32 %n, %n", Verdict::Proved),
        // No trial would find the one input.
        (
            "%r = add i32 0, 0",
            "%m = mul i32 %n, 2654435761  %c = icmp eq i32 %m, 12345  %r = zext i1 %c to i32",
            Verdict::Differs,
        ),
        (
            "store i16 0, ptr %p  %h = getelementptr i8, ptr %p, i64 2  store i16 0, ptr %h  %r = add i32 0, 0",
            "store i32 0, ptr %p  %r = add i32 0, 0",
            Verdict::Proved,
        ),
        ("store i32 1, ptr %q  %r = load i32, ptr %p", "%r = load i32, ptr %p  store i32 1, ptr %q", Verdict::Differs),
        (
            "call void @other(ptr %q)  %r = load i32, ptr %p",
            "%r = load i32, ptr %p  call void @other(ptr %q)",
            Verdict::Differs,
        ),
        (
            "call void @other(ptr %q)  %r = add i32 0, 0",
            "call void @other(ptr %p)  %r = add i32 0, 0",
            Verdict::Differs,
        ),
        (FIRST, "%stray = load i8, ptr %q  %r = load i32, ptr %p", Verdict::Differs),
        (FIRST, "%r = load i32, ptr %p  store i32 %r, ptr %p", Verdict::Differs),
        (
            "%c = fcmp olt double %x, 1.0  %r = zext i1 %c to i32",
            "%c = fcmp ule double 1.0, %x  %r = select i1 %c, i32 0, i32 1",
            Verdict::Proved,
        ),
        (
            "%c = fcmp olt double %x, 1.0  %r = zext i1 %c to i32",
            "%c = fcmp ult double %x, 1.0  %r = zext i1 %c to i32",
            Verdict::Differs,
        ),
    ] {
        assert_eq!(compare(&probe(reference), &probe(candidate)), verdict, "{candidate}");
    }
}

#[test]
fn a_local_is_apart_from_the_inputs_but_not_from_what_calls_give() {
    let verdict = |reference: &str, candidate: &str| {
        let [reference, candidate] =
            [reference, candidate].map(|body| probe(&format!("%l = alloca [64 x i8]  {body}")));
        compare(&reference, &candidate)
    };
    let (store, load, escape) = ("store i32 1, ptr %l", "%r = load i32, ptr %from", "call void @other(ptr %l)");
    let swapped =
        |from: &str| verdict(&format!("{from} {store} {load} {escape}"), &format!("{from} {load} {store} {escape}"));
    assert_eq!(swapped("%from = getelementptr i8, ptr %p, i64 8"), Verdict::Proved);
    assert_eq!(swapped(&format!("{escape} %from = call ptr @pointer()")), Verdict::Differs);

    // No proof gets past so long a loop.
    let late = |rest: &str| {
        format!(
            "{escape}  %from = call ptr @pointer()  br label %loop
            loop: %i = phi i32 [0, %entry], [%next, %loop]  %next = add i32 %i, 1
            %more = icmp ult i32 %next, 50  br i1 %more, label %loop, label %done
            done: {rest} {escape}"
        )
    };
    let (ordered, same) =
        (late(&format!("{store} {load}")), late("%c = icmp eq ptr %from, %l  %r = zext i1 %c to i32"));
    assert_eq!(verdict(&ordered, &ordered), Verdict::Tested);
    assert_eq!(verdict(&ordered, &late(&format!("{load} {store}"))), Verdict::Differs);
    assert_eq!(verdict(&same, &late("%r = add i32 0, 0")), Verdict::Differs);

    let passed = |address: &str| format!("{address}  call void @other(ptr %a)  %r = add i32 0, 0");
    let aligned =
        |to| passed(&format!("%i = ptrtoint ptr %l to i64  %j = and i64 %i, -{to}  %a = inttoptr i64 %j to ptr"));
    let start = passed("%a = getelementptr i8, ptr %l, i64 0");
    assert_eq!(verdict(&aligned(16), &start), Verdict::Proved);
    assert_eq!(verdict(&aligned(32), &start), Verdict::Differs);
    assert_eq!(compare(&probe(&passed("%a = alloca i64")), &probe(&passed("%a = alloca i32"))), Verdict::Differs);
}

#[test]
fn loops_must_agree_and_be_covered() {
    const SUM: &str = "%sum = add i32 %r, %i";
    let rare = |result: &str| format!("%m = mul i32 %n, 2654435761  %c = icmp eq i32 %m, 12345  {result}");
    let verdict = |candidate: &str| compare(&probe(&counting("slt", SUM)), &probe(candidate));
    assert_eq!(verdict(&counting("slt", "%minus = sub i32 0, %i  %sum = sub i32 %r, %minus")), Verdict::Tested);
    assert_eq!(verdict(&counting("sle", SUM)), Verdict::Differs);
    assert_eq!(verdict(&counting("ult", SUM)), Verdict::Differs);
    let uncovered = rare("br i1 %c, label %odd, label %even  odd: br label %even  even: ");
    assert_eq!(verdict(&(counting("slt", SUM) + &uncovered)), Verdict::Uncovered);
    assert_eq!(verdict(&(counting("slt", SUM) + &rare("%s = select i1 %c, ptr %p, ptr %q"))), Verdict::Tested);
}

#[test]
fn holes_are_filled_from_the_reference() {
    let reference = probe("%a = getelementptr i8, ptr @table, i64 12  %v = load i32, ptr %a  %r = xor i32 %v, 70000");
    let sketch = probe(
        "%h = call i64 @\"forklift hole\"(i64 0)  %k = call i64 @\"forklift hole\"(i64 1)
        %a = inttoptr i64 %h to ptr  %v = load i32, ptr %a  %w = trunc i64 %k to i32  %r = xor i32 %v, %w",
    );
    let expected = vec![Filling::Address("table".into(), 12), Filling::Number(70000)];
    assert_eq!(fill_holes(&reference, &sketch, &[true, false]), Some(expected));
    assert_eq!(fill_holes(&probe("%r = add i32 %n, 0"), &sketch, &[false, false]), None);
}

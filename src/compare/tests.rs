use inkwell::context::Context;

use super::*;
use crate::llvm::parse_and_verify;
use crate::typed::read;

/// `body` has the inputs `%p`, `%q`, `%n` and `%x`, and defines the result `%r`.
fn probe(body: &str) -> TypedFunction {
    let ir = format!(
        "declare ptr @pointer()  declare {{ptr, ptr, i32, double}} @inputs()  declare void @results(...)  declare void @other(ptr)
        declare i64 @\"forklift hole\"(i64)  @table = external global i8  @outside = external global i8
        @own = global [16 x i8] zeroinitializer  @also = global [16 x i8] zeroinitializer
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

/// Each must be proved alike with itself, and with no other.
fn assert_all_distinct(bodies: &[impl AsRef<str>]) {
    for (reference, candidate) in bodies.iter().flat_map(|a| bodies.iter().map(move |b| (a.as_ref(), b.as_ref()))) {
        let verdict = compare(&probe(reference), &probe(candidate));
        assert_eq!(verdict.is_accepted(), reference == candidate, "{verdict:?}: {reference}\nagainst {candidate}");
    }
}

fn assert_proved(reference: &str, candidate: &str) {
    assert_eq!(compare(&probe(reference), &probe(candidate)), Verdict::Proved, "{reference}\nagainst {candidate}");
}

/// Goes along the string at `%p` while `stop` gives false for `%stop`. `step` gives `%next` from the count `%i`.
fn scanning(step: &str, stop: &str) -> String {
    format!(
        "br label %loop
        loop: %i = phi i64 [0, %entry], [%next, %turn]  %s = phi ptr [%p, %entry], [%rest, %turn]
            %c = load i8, ptr %s  %end = icmp eq i8 %c, 0  {stop}  br i1 %stop, label %done, label %turn
        turn: %rest = getelementptr i8, ptr %s, i64 1  %more = add i64 %i, 1  {step}  br label %loop
        done: %both = lshr i64 %i, 20  %mixed = xor i64 %both, %i  %r = trunc i64 %mixed to i32"
    )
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
    assert_eq!(verdict(&ordered, &ordered), Verdict::Proved);
    assert!(!verdict(&ordered, &late(&format!("{load} {store}"))).is_accepted());
    assert!(!verdict(&same, &late("%r = add i32 0, 0")).is_accepted());

    let passed = |address: &str| format!("{address}  call void @other(ptr %a)  %r = add i32 0, 0");
    let aligned =
        |to| passed(&format!("%i = ptrtoint ptr %l to i64  %j = and i64 %i, -{to}  %a = inttoptr i64 %j to ptr"));
    let start = passed("%a = getelementptr i8, ptr %l, i64 0");
    assert_eq!(verdict(&aligned(16), &start), Verdict::Proved);
    assert_eq!(verdict(&aligned(32), &start), Verdict::Differs);
    assert_eq!(compare(&probe(&passed("%a = alloca i64")), &probe(&passed("%a = alloca i32"))), Verdict::Differs);
}

#[test]
fn a_candidate_touches_the_very_bytes_that_the_reference_does() {
    let set =
        |ty: &str| format!("%v = load {ty}, ptr %p  %w = or {ty} %v, 2  store {ty} %w, ptr %p  %r = add i32 0, 0");
    let store_only = |ty| format!("%all = load i64, ptr %p  {}", set(ty)).replace("%all", "%word");
    let low = |ty: &str| format!("%v = load {ty}, ptr %p  %b = trunc {ty} %v to i8  %r = zext i8 %b to i32");
    assert_all_distinct(&["i8", "i16", "i32"].map(set));
    assert_all_distinct(&["i8", "i32", "i64"].map(store_only));
    assert_all_distinct(&["i16", "i32", "i64"].map(low));
    assert_all_distinct(
        &["", "%v = load i8, ptr %p", "%v = load i8, ptr @own"].map(|load| format!("{load} %r = add i32 0, 0")),
    );

    // No trial would find the one input.
    let rarely = |access: &str| {
        format!(
            "%m = mul i32 %n, 2654435761  %c = icmp eq i32 %m, 12345  %by = zext i1 %c to i64
            %a = getelementptr i8, ptr %p, i64 %by  %v = load i16, ptr %p  {access}  %r = add i32 0, 0"
        )
    };
    assert_all_distinct(&["", "%w = load i16, ptr %a"].map(rarely));
    let rewritten = |to| format!("store i8 1, ptr %p  %w = load i8, ptr {to}  store i8 %w, ptr {to}");
    assert_all_distinct(&["%p", "%a"].map(|to| rarely(&rewritten(to))));

    let each = |ty: &str| {
        let cell = "%k = zext i32 %i to i64  %a = getelementptr i32, ptr %p, i64 %k  %sum = add i32 0, 0";
        counting("slt", &format!("{cell}  %v = load {ty}, ptr %a  %w = or {ty} %v, 2  store {ty} %w, ptr %a"))
    };
    assert_all_distinct(&["i8", "i32"].map(each));
    assert_proved(
        "%v = load i16, ptr %p  %r = zext i16 %v to i32",
        "%h = getelementptr i8, ptr %p, i64 1  %a = load i8, ptr %p  %b = load i8, ptr %h  %c = zext i8 %a to i32
        %d = zext i8 %b to i32  %e = shl i32 %d, 8  %r = or i32 %c, %e",
    );
}

#[test]
fn a_proof_takes_no_address_for_granted() {
    let tested = |test: &str| {
        format!(
            "%l = alloca [64 x i8]  %own = ptrtoint ptr @own to i64  %local = ptrtoint ptr %l to i64
            {test}  %r = zext i1 %c to i32"
        )
    };
    for test in [
        "%low = and i64 %own, 4080  %c = icmp ne i64 %low, 0",
        "%c = icmp slt i64 %own, 0",
        "%c = icmp ult i64 %own, %local",
        "%c = icmp eq ptr @table, @outside",
        "%c = icmp eq ptr @table, null",
        "%end = getelementptr i8, ptr @own, i64 16  %c = icmp eq ptr %end, @also",
        "%base = ptrtoint ptr %p to i64  %depth = sub i64 %base, %local  %c = icmp ult i64 %depth, 100000",
        "%high = and i64 %local, 1048576  %c = icmp ne i64 %high, 0",
    ] {
        assert_all_distinct(&[test, "%c = or i1 false, false"].map(tested));
    }
    let orders = |to: &str, from: &str| {
        [
            format!("store i32 1, ptr {to}  %r = load i32, ptr {from}"),
            format!("%r = load i32, ptr {from}  store i32 1, ptr {to}"),
        ]
    };
    // Two names from elsewhere may be those of one variable.
    assert_all_distinct(&orders("@table", "@outside"));
    let [first, second] = orders("@own", "@also");
    assert_proved(&first, &second);
}

#[test]
fn a_candidate_branches_on_nothing_that_the_reference_does_not() {
    let select = "%c = icmp slt i32 %n, 5  %r = select i1 %c, i32 %n, i32 9";
    let branch = "%c = icmp slt i32 %n, 5  br i1 %c, label %done, label %big  big: br label %done
        done: %r = phi i32 [%n, %entry], [9, %big]";
    assert_proved(branch, select);
    assert_eq!(compare(&probe(select), &probe(branch)), Verdict::Differs);
}

#[test]
fn what_matters_only_after_many_turns_is_told_apart() {
    const PLAIN: [&str; 2] = ["%next = add i64 %more, 0", "%stop = or i1 %end, false"];
    let steps = [
        PLAIN[0],
        "%next = and i64 %more, 4095",
        "%next = and i64 %more, 65535",
        "%big = icmp ugt i64 %more, 70000  %next = select i1 %big, i64 70000, i64 %more",
        // No constant shows this one.
        "%narrow = trunc i64 %more to i32  %next = sext i32 %narrow to i64",
    ];
    assert_all_distinct(&steps.map(|step| scanning(step, PLAIN[1])));
    let cap = |test: &str| format!("%cap = icmp {test}  %stop = or i1 %end, %cap");
    let stops = [PLAIN[1].into(), cap("eq i64 %i, 70000"), cap("eq i64 %i, 70001"), cap("ugt i64 %i, 90000")];
    assert_all_distinct(&stops.map(|stop| scanning(PLAIN[0], &stop)));

    let sum = "%sum = add i32 %r, %i";
    let once =
        "%late = icmp eq i32 %i, 5000  %one = zext i1 %late to i32  %t = add i32 %r, %i  %sum = add i32 %t, %one";
    assert_all_distinct(&[counting("slt", sum), counting("sle", sum), counting("ult", sum), counting("slt", once)]);
}

#[test]
fn loops_of_other_shapes_are_proved_by_induction() {
    let indexed = counting(
        "slt",
        "%k = sext i32 %i to i64  %a = getelementptr i32, ptr %p, i64 %k  %v = load i32, ptr %a  %sum = add i32 %r, %v",
    );
    let rotated = |phi: &str, step: &str| {
        format!(
            "%any = icmp sgt i32 %n, 0  %wide = sext i32 %n to i64  %end = getelementptr i32, ptr %p, i64 %wide
                br i1 %any, label %loop, label %done
            loop: %a = phi ptr [%p, %entry], [%b, %loop]  %s = phi i32 [0, %entry], [%t, %loop]  {phi}
                %v = load i32, ptr %a  %t = add i32 %v, %s  %b = getelementptr i8, ptr %a, i64 4
                {step}  br i1 %more, label %loop, label %done
            done: %r = phi i32 [0, %entry], [%t, %loop]"
        )
    };
    assert_proved(&rotated("", "%more = icmp ne ptr %b, %end"), &indexed);
    let down = "%less = sub i32 %left, 1  %more = icmp ne i32 %less, 0";
    assert_proved(&rotated("%left = phi i32 [%n, %entry], [%less, %loop]", down), &indexed);

    let nested = |step: &str| {
        format!(
            "br label %outer
            outer: %i = phi i32 [0, %entry], [%i1, %after]  %s = phi i32 [0, %entry], [%r, %after]  br label %inner
            inner: %j = phi i32 [0, %outer], [%j1, %inner]  %t = phi i32 [%s, %outer], [%r, %inner]
                {step}  %j1 = add i32 %j, 1  %on = icmp slt i32 %j1, %i  br i1 %on, label %inner, label %after
            after: call void @other(ptr %p)  %i1 = add i32 %i, 1  %go = icmp slt i32 %i1, %n  br i1 %go, label %outer, label %done
            done:"
        )
    };
    assert_proved(&nested("%r = add i32 %t, %j"), &nested("%minus = sub i32 0, %j  %r = sub i32 %t, %minus"));
    assert_all_distinct(&["%r = add i32 %t, %j", "%low = and i32 %j, 4095  %r = add i32 %t, %low"].map(nested));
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

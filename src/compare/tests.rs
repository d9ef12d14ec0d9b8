use inkwell::context::Context;

use super::*;
use crate::llvm::parse_and_verify;
use crate::typed::{Value, read};

/// `body` has the inputs `%p`, `%q`, `%n` and `%x`, and defines the result `%r`.
fn probe(body: &str) -> TypedFunction {
    let ir = format!(
        "declare ptr @pointer()  declare void @other(ptr)  @table = external global i8  @outside = external global i8
        @own = global [16 x i8] zeroinitializer  @also = global [16 x i8] zeroinitializer
        define i32 @f(ptr %p, ptr %q, i32 %n, double %x) {{ entry: {body}  ret i32 %r }}"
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
            [reference, candidate].map(|body| probe(&format!("%l = alloca [64 x i8], align 16  {body}")));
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
    let loosely = |body: &str| probe(&format!("%l = alloca [64 x i8], align 8  {body}"));
    assert_eq!(compare(&loosely(&aligned(16)), &loosely(&start)), Verdict::Differs);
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

const SUM: &str =
    "%k = sext i32 %i to i64  %a = getelementptr i32, ptr %p, i64 %k  %v = load i32, ptr %a  %sum = add i32 %r, %v";

/// Adds up `%n` numbers at `%p`, four at a time for as long as it can. `lanes` gives `%more` from `%partial` and `%four`.
fn vectorised(mask: i32, lanes: &str) -> String {
    format!(
        "%count = zext i32 %n to i64  %whole = and i64 %count, {mask}  %any = icmp sgt i32 %n, 0
            br i1 %any, label %check, label %done
        check: %few = icmp ult i32 %n, 4  br i1 %few, label %rest, label %wide
        wide: %j = phi i64 [0, %check], [%j4, %wide]  %partial = phi <4 x i32> [zeroinitializer, %check], [%more, %wide]
            %at = getelementptr i32, ptr %p, i64 %j  %four = load <4 x i32>, ptr %at  {lanes}
            %j4 = add i64 %j, 4  %end = icmp eq i64 %j4, %whole  br i1 %end, label %middle, label %wide
        middle: %most = call i32 @llvm.vector.reduce.add(<4 x i32> %more)  %all = icmp eq i64 %whole, %count
            br i1 %all, label %done, label %rest
        rest: %k = phi i64 [0, %check], [%whole, %middle], [%k1, %rest]  %s = phi i32 [0, %check], [%most, %middle], [%t, %rest]
            %a = getelementptr i32, ptr %p, i64 %k  %v = load i32, ptr %a  %t = add i32 %s, %v
            %k1 = add i64 %k, 1  %last = icmp eq i64 %k1, %count  br i1 %last, label %done, label %rest
        done: %r = phi i32 [0, %entry], [%most, %middle], [%t, %rest]"
    )
}

#[test]
fn a_vectorised_loop_is_proved_alike_with_a_plain_one() {
    const ADD: &str = "%more = add <4 x i32> %partial, %four";
    let plain = counting("slt", SUM);
    assert_proved(&vectorised(-4, ADD), &plain);
    // No trial takes so many turns.
    let late = "%is = icmp eq i64 %j, 40000  %other = select i1 %is, <4 x i32> zeroinitializer, <4 x i32> %four
        %more = add <4 x i32> %partial, %other";
    for wrong in [vectorised(-4, late), vectorised(0xfffc, ADD)] {
        assert!(!compare(&probe(&wrong), &probe(&plain)).is_accepted(), "{wrong}");
    }
}

#[test]
fn a_vectorised_loop_may_have_a_pointer_and_no_counter() {
    let stepping = "%whole = and i32 %n, -4  %n_turns = lshr i32 %n, 2  %count = zext i32 %n_turns to i64
            %end = getelementptr <4 x i32>, ptr %p, i64 %count  %any = icmp sgt i32 %n, 0  br i1 %any, label %check, label %done
        check: %few = icmp ult i32 %n, 4  br i1 %few, label %rest, label %wide
        wide: %at = phi ptr [%p, %check], [%next, %wide]  %partial = phi <4 x i32> [zeroinitializer, %check], [%more, %wide]
            %four = load <4 x i32>, ptr %at  %more = add <4 x i32> %partial, %four
            %next = getelementptr i8, ptr %at, i64 16  %last = icmp eq ptr %next, %end  br i1 %last, label %middle, label %wide
        middle: %most = call i32 @llvm.vector.reduce.add(<4 x i32> %more)  %all = icmp eq i32 %whole, %n
            br i1 %all, label %done, label %rest
        rest: %k = phi i32 [0, %check], [%whole, %middle], [%k1, %rest]  %s = phi i32 [0, %check], [%most, %middle], [%t, %rest]
            %index = zext i32 %k to i64  %a = getelementptr i32, ptr %p, i64 %index  %v = load i32, ptr %a  %t = add i32 %s, %v
            %k1 = add i32 %k, 1  %on = icmp slt i32 %k1, %n  br i1 %on, label %rest, label %done
        done: %r = phi i32 [0, %entry], [%most, %middle], [%t, %rest]";
    assert_proved(stepping, &counting("slt", SUM));
}

#[test]
fn a_load_may_leave_a_loop_that_cannot_change_it() {
    let summing = |before: &str, inside: &str, store: &str| {
        format!(
            "{before}  br label %loop
            loop: %i = phi i32 [0, %entry], [%next, %loop]  %s = phi i32 [0, %entry], [%r, %loop]  {inside}
                %r = add i32 %s, %v  {store}  %next = add i32 %i, 1  %on = icmp slt i32 %next, %n  br i1 %on, label %loop, label %done
            done:"
        )
    };
    const LOAD: &str = "%v = load i32, ptr %p";
    assert_proved(&summing(LOAD, "", ""), &summing("", LOAD, ""));
    assert_proved(&summing("", LOAD, ""), &summing(LOAD, "", ""));
    // It is only in turn 70,000 that this store can change what is loaded.
    let store = "%late = icmp eq i32 %i, 70000  %far = getelementptr i8, ptr %p, i64 64  %to = select i1 %late, ptr %p, ptr %far
        store i32 %r, ptr %to";
    assert!(!compare(&probe(&summing(LOAD, "", store)), &probe(&summing("", LOAD, store))).is_accepted());
}

#[test]
fn a_division_by_a_constant_is_its_product() {
    let product = |factor: u64| {
        format!("%w = zext i32 %n to i64  %m = mul i64 %w, {factor}  %h = lshr i64 %m, 35  %r = trunc i64 %h to i32")
    };
    assert_proved(&product(0xcccc_cccd), "%r = udiv i32 %n, 10");
    assert!(!compare(&probe(&product(0xcccc_ccce)), &probe("%r = udiv i32 %n, 10")).is_accepted());
    let by_variable = |op: &str| format!("%d = load i32, ptr %p  %r = {op} i32 %n, %d");
    assert_all_distinct(&["sdiv", "udiv", "srem", "urem", "mul"].map(by_variable));
}

#[test]
fn a_guide_drops_a_wrong_start() {
    let reference = probe(
        "%v = load i32, ptr %p  %w = add i32 %v, %n  store i32 %w, ptr %q  call void @other(ptr %p)  %r = add i32 0, 0",
    );
    let begun = |body: &str| probe(&format!("{body}  unreachable  later: %r = add i32 0, 0"));
    let stored = |op: &str| format!("%v = load i32, ptr %p  %w = {op} i32 %n, %v  store i32 %w, ptr %q");
    Guide::with(&reference, |mut guide| {
        for (start, may_be_right) in [
            (String::new(), true),
            ("%v = load i32, ptr %p".into(), true),
            ("%v = load i64, ptr %p".into(), false),
            (stored("add"), true),
            (stored("sub"), false),
            (stored("add") + "  call void @other(ptr %p)", true),
            (stored("add") + "  call void @other(ptr %q)", false),
            ("call void @other(ptr %p)".into(), false),
        ] {
            assert_eq!(guide.admits(&begun(&start)), may_be_right, "{start}");
        }
    });
}

#[test]
fn holes_are_filled_from_the_reference() {
    let reference = probe("%a = getelementptr i8, ptr @table, i64 12  %v = load i32, ptr %a  %r = xor i32 %v, 70000");
    let mut sketch = probe("%v = load i32, ptr @outside  %r = xor i32 %v, 1");
    let (address, number) = (sketch.nodes[0].args[0].clone(), sketch.nodes[1].args[1].clone());
    sketch.nodes[0].args[0] = Value::Hole(sketch.type_of(&address), 0);
    sketch.nodes[1].args[1] = Value::Hole(sketch.type_of(&number), 1);
    assert_eq!(fill_holes(&reference, sketch.clone()), Some(reference));
    assert_eq!(fill_holes(&probe("%r = add i32 %n, 0"), sketch), None);
}

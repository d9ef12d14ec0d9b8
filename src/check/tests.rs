//! Tests the tester: right effects must pass, and near misses must not.

use super::*;
use crate::effect::Effect;
use crate::isa::Isa;
use crate::read::Decoded;
use crate::solve::search_and_confirm;

fn assembled(isa: &'static Isa, assembly: &str) -> Decoded {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, assembly).unwrap();
    let program = crate::read::Files::open(&[file.path()], Default::default()).unwrap().read(isa).unwrap();
    Decoded::clone(crate::read::Decoder::new(&program).sweep()[0].decoded.as_ref().unwrap())
}

pub fn runs_of(machine: &Machine, assembly: &str) -> (Decoded, Vec<Run>) {
    let instruction = assembled(machine.isa, assembly);
    let runs = machine.observe_form(&[&instruction], 0).unwrap().unwrap();
    (instruction, runs)
}

/// An instruction, its effect, and replacements that each plant one fault in it.
type Case<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);

fn check(isa: &str, cases: &[Case]) {
    let machine = Machine::start(Isa::named(isa).unwrap()).unwrap();
    for (assembly, right, faults) in cases {
        let (instruction, runs) = runs_of(&machine, assembly);
        let verdict = |text: &str| judge(machine.isa, &text.parse::<Effect>().unwrap(), &runs);
        assert_eq!(verdict(right), Verdict::Passed, "{assembly}");
        for (from, to) in *faults {
            assert!(right.contains(from));
            assert_ne!(verdict(&right.replace(from, to)), Verdict::Passed, "{assembly} with `{to}` for `{from}`");
        }
        let found = search_and_confirm(&machine, &[&instruction], runs, 0, &[]).unwrap();
        assert!(found.is_some(), "the search does not explain {assembly}");
    }
}

#[test]
fn x86_near_misses() {
    let shift = "set r1 i32 shl r1 zext i8 and r0 31; unknown s0; unknown s1; unknown s2; unknown s3; unknown s4";
    let compare = "let i32 sub r1 r0; set s0 i1 ult i32 r1 r0; set s1 i1 eq i8 0 and 1 ctpop trunc i32 t0; \
        set s2 i1 eq i32 r0 r1; set s3 i1 slt i32 t0 0; set s4 i1 ssub.overflow i32 r1 r0";
    let divide = "let i64 or shl zext i32 s17 32 zext i32 s18; trap uge i32 s17 r0; set s17 i32 trunc i64 urem t0 zext i32 r0; \
        set s18 i32 trunc i64 udiv t0 zext i32 r0; unknown s0; unknown s1; unknown s2; unknown s3; unknown s4";
    let fill = "skip eq i64 s19 0; store i64 r1 r0; set s19 i64 sub s19 1; set r1 i64 add r1 select s65 minus 8 8; jump ne i64 s19 1 pc";
    check(
        "x86",
        &[
            (
                "movl %esi, %edi",
                "set r1 i32 r0",
                &[("i32", "i64"), ("set", "merge"), ("set", "set.sext"), ("set r1", "unknown r1; set r1")],
            ),
            (
                "movsbl 8(%rsi), %edi",
                "set r1 i32 sext i8 load add r0 k0",
                &[("sext", "zext"), ("i8 load", "i8 trunc i16 load"), ("k0", "8")],
            ),
            (
                "cmpl %esi, %edi",
                compare,
                &[
                    ("ult", "ule"),
                    ("ult", "slt"),
                    ("slt i32 t0 0", "slt i32 r1 r0"),
                    ("ssub", "sadd"),
                    ("eq i32", "eq i16"),
                ],
            ),
            ("shll %cl, %edi", shift, &[("and r0 31", "r0"), ("31", "63")]),
            ("divl %esi", divide, &[("trap uge i32 s17 r0;", ""), ("uge i32 s17 r0", "eq i32 r0 0")]),
            ("pshufd $27, %xmm1, %xmm2", "set r1 v4i32 shuffle v4i32 r0 r0 3 2 1 0", &[("1 0", "0 1")]),
            (
                "minsd %xmm1, %xmm2",
                "merge r1 f64 select folt f64 r1 r0 r1 r0",
                &[("folt", "fole"), ("folt", "fult"), ("merge", "set")],
            ),
            ("movw %si, 16777216(%rip)", "store i16 add next k0 r0", &[("i16", "i8"), ("i16", "i32"), ("next", "pc")]),
            ("vpaddd %xmm1, %xmm2, %xmm3", "set r2 v4i32 add r0 r1; set u2 i1 0", &[("; set u2 i1 0", "")]),
            ("vpsubq %ymm1, %ymm2, %ymm3", "set r2 v2i64 sub r1 r0; set u2 v2i64 sub u1 u0", &[("u1", "r1")]),
            ("rep stosq", fill, &[("skip eq i64 s19 0;", ""), ("select s65 minus 8 8", "8")]),
            ("movzbl 16777216, %edi", "set r0 i8 load k0", &[("load", "trunc i16 load")]),
            (
                "movl 16777216, %edi",
                "set r0 i32 load k0",
                &[("load", "trunc i64 load"), ("set", "store i32 k0 load k0; set")],
            ),
            // It lies across two pages.
            ("movq 16777213, %rdi", "set r0 i64 load k0", &[("load", "trunc i128 load")]),
            (
                "cvtsd2si 8(%rsi), %rdi",
                "let f64 roundeven load add r0 k0; set r1 i64 select folt f64 fabs t0 uitofp i64 min fptosi.sat f64 t0 min",
                &[("roundeven", "round")],
            ),
        ],
    );
}

#[test]
fn near_misses_in_tuned_code() {
    let pop = (54..60).map(|slot| format!("set s{slot} f80 s{}; ", slot + 1)).collect::<String>()
        + "set s60 f80 s53; unknown s62";
    let add = format!("set s53 f80 fadd s53 s54; {pop}");
    let store = format!(
        "let f80 roundeven s53; store i16 add r0 k0 select folt f80 fabs t0 uitofp i16 min fptosi.sat f80 t0 min; set s53 f80 s54; {pop}"
    );
    check(
        "x86",
        &[
            (
                "faddp %st, %st(1)",
                &add,
                &[("fadd s53 s54", "fpext f64 fptrunc f80 fadd s53 s54"), ("s55 f80 s56", "s55 f80 s55")],
            ),
            ("fistps 8(%rsi)", &store, &[("roundeven", "round"), ("roundeven", "ftrunc"), ("t0 min;", "t0 max;")]),
            (
                "aesenclast %xmm1, %xmm2",
                "set r1 v16i8 xor aes.round r1 r0",
                &[("aes.round", "aes.mix aes.round"), ("xor aes.round", "aes.round xor")],
            ),
            ("crc32l %ecx, %edx", "set r1 i32 crc32c i32 r0 r1", &[("crc32c", "crc32"), ("i32 r0", "i16 r0")]),
            (
                "vcvtps2ph $1, %xmm1, %xmm2",
                "set r1 v4f16 fptrunc.down v4f32 r0; set u1 i1 0",
                &[(".down", ""), (".down", ".zero")],
            ),
        ],
    );
    let doubled = "let v8i16 add fshl smulh r1 r2 mul r1 r2 1 and lshr mul r1 r2 14 1; set r0 v8i16 select eq v8i16 t0 min max t0";
    check(
        "arm",
        &[
            ("sqrdmulh v0.8h, v1.8h, v2.8h", doubled, &[("min max", "min min"), ("14 1", "14 0")]),
            ("frecpe v0.4s, v1.4s", "set r0 v4f32 recip.estimate r1", &[("recip.estimate", "fdiv uitofp v4i32 1")]),
        ],
    );
    check(
        "riscv",
        &[("fcvt.h.w fa0, a1", "set.ones r0 f16 sitofp i32 r1", &[("set.ones", "set"), ("sitofp", "sitofp.zero")])],
    );
}

#[test]
fn manners_are_told_apart() {
    let machine = Machine::start(Isa::named("x86").unwrap()).unwrap();
    let manner =
        |assembly, effect: &str| machine.manner(&assembled(machine.isa, assembly), &effect.parse().unwrap()).unwrap();
    let sum = manner("addsd %xmm1, %xmm2", "merge r1 f64 fadd r0 r1");
    assert!(sum.follows_mode && !sum.needs_usual_modes && !sum.loses_flags, "{sum:?}");
    assert!(manner("roundsd $4, %xmm1, %xmm2", "merge r1 f64 roundeven r0").follows_mode);
    assert!(!manner("roundsd $0, %xmm1, %xmm2", "merge r1 f64 roundeven r0").follows_mode);
    for (near, effect) in [
        ("xorps 3641(%rip), %xmm0", "set r0 v2i64 xor r0 load add next k0"),
        ("mulsd 20(%rip), %xmm0", "merge r0 f64 fmul r0 load add next k0"),
    ] {
        assert!(!manner(near, effect).needs_usual_modes, "{near}");
    }
    // This is right when rounding to nearest, and only then.
    assert!(manner("subsd %xmm1, %xmm2", "merge r1 f64 fneg fadd fneg r1 r0").needs_usual_modes);
}

#[test]
fn arm_near_misses() {
    check(
        "arm",
        &[
            (
                "csel w0, w1, w2, lt",
                "set r0 i32 select xor s2 s3 r1 r2",
                &[("xor s2 s3", "s2"), ("xor s2 s3", "or s1 xor s2 s3")],
            ),
            (
                "ldr x0, [x1, w2, sxtw #3]",
                "set r0 i64 load add r1 shl sext i32 r2 k0",
                &[("sext", "zext"), ("sext i32 r2", "r2")],
            ),
            (
                "ld1 {v0.16b}, [x1], #16",
                "set r0 v2i64 load r1; set r1 i64 add r1 16",
                &[("set r1 i64", "merge r1 i32")],
            ),
            ("mov w0, v1.s[2]", "set r0 i32 extract v4i32 r1 2", &[("r1 2", "r1 3")]),
            ("add v0.8h, v1.8h, v2.8h", "set r0 v8i16 add r1 r2", &[("v8i16", "v4i32"), ("add", "uadd.sat")]),
            ("fmadd d0, d1, d2, d3", "set r0 f64 fma r1 r2 r3", &[("fma", "fadd fmul")]),
            ("cbz w0, .+64", "jump eq i32 r0 0 add pc k0", &[("i32", "i64"), ("pc", "next")]),
            (
                "adrp x0, elsewhere",
                "set r0 i64 add and pc shl -1 12 k0",
                &[("pc", "next"), ("pc", "sub pc 4"), ("12", "13")],
            ),
            ("ldrh wzr, [x1, #2]", "trap ult i16 load add r0 k0 0", &[("load", "trunc i64"), ("i16", "i32")]),
            ("ldadd wzr, w0, [x1]", "store i32 r1 load r1; set r0 i32 load r1", &[("store i32 r1 load r1;", "")]),
            ("ldar w0, [x1]", "set r0 i32 load r1", &[("set", "store i32 r1 load r1; set")]),
        ],
    );
}

#[test]
fn riscv_near_misses() {
    check(
        "riscv",
        &[
            ("addw a0, a1, a2", "set.sext r0 i32 add r1 r2", &[("set.sext", "set"), ("i32", "i64")]),
            (
                "divu a0, a1, a2",
                "set r0 i64 select eq i64 r2 0 -1 udiv r1 r2",
                &[("select eq i64 r2 0 -1", ""), ("udiv", "sdiv")],
            ),
            (
                "fcvt.l.d a0, fa0, rtz",
                "set r0 i64 select funo f64 r1 r1 max fptosi.sat f64 r1",
                &[("select funo f64 r1 r1 max", "")],
            ),
            ("flw fa0, 4(a0)", "set.ones r0 f32 load add r1 k0", &[("set.ones", "set"), ("load", "fadd min load")]),
            (
                "fmul.s fa0, fa1, fa2",
                "set.ones r0 f32 fmul select eq i32 extract v2i32 r1 1 -1 r1 nan select eq i32 extract v2i32 r2 1 -1 r2 nan",
                // A boxed single looks like a NaN when it is read as a double.
                &[("set.ones r0 f32 fmul", "set r0 f64 fadd nan fpext f32 fmul")],
            ),
            ("subw a0, a0, a1", "set.sext r0 i32 sub r1 r2", &[("r1 r2", "r2 r1")]),
            ("ctzw a0, a1", "set r0 i32 cttz r1", &[("cttz", "ctlz")]),
            ("amoadd.w a0, a1, (a2)", "store i32 r2 add r1 load r2; set.sext r0 i32 load r2", &[("set.sext", "set")]),
            ("slti a0, a1, 5", "set r0 i1 slt i64 r1 k0", &[("slt", "sle"), ("slt", "ult"), ("r1", "r2")]),
            (
                "fcvt.s.d fa0, fa1, rmm",
                "set.ones r0 f32 fptrunc f64 select foeq f64 fabs r1 fdiv 1 0 r1 bitcast i64 or r1 1",
                &[("or r1 1", "or r1 0")],
            ),
        ],
    );
}

/// One refuting run could be luck, so there must be several, whatever the seed.
#[test]
fn wrong_roundings_are_refuted_many_times() {
    let machine = Machine::start(Isa::named("riscv").unwrap()).unwrap();
    let wide = |operand| format!("fpext f32 {operand}");
    let rounded_twice = format!("f32 fptrunc f64 fma {}", ["r1", "r2", "r3"].map(wide).join(" "));
    for (assembly, value) in [
        ("fcvt.s.d fa0, fa1, rmm", "f32 fptrunc f64 r1"),
        ("fcvt.s.w fa0, a1, rmm", "f32 sitofp i32 r1"),
        ("fcvt.s.lu fa0, a1, rmm", "f32 uitofp i64 r1"),
        ("fcvt.d.l fa0, a1, rmm", "f64 sitofp i64 r1"),
        ("fcvt.s.l fa0, a1", "f32 fptrunc f64 sitofp i64 r1"),
        ("fsub.s fa0, fa1, fa2, rmm", "f32 fsub r1 r2"),
        ("fadd.d fa0, fa1, fa2, rmm", "f64 fadd r1 r2"),
        ("fmul.s fa0, fa1, fa2, rmm", "f32 fmul r1 r2"),
        ("fmul.d fa0, fa1, fa2, rmm", "f64 fmul r1 r2"),
        ("fdiv.s fa0, fa1, fa2, rmm", "f32 fdiv r1 r2"),
        ("fdiv.d fa0, fa1, fa2, rmm", "f64 fdiv r1 r2"),
        ("fmadd.s fa0, fa1, fa2, fa3, rmm", "f32 fma r1 r2 r3"),
        ("fmadd.d fa0, fa1, fa2, fa3, rmm", "f64 fma r1 r2 r3"),
        ("fmadd.s fa0, fa1, fa2, fa3", &rounded_twice),
    ] {
        let instruction = assembled(machine.isa, assembly);
        let effect: Effect = format!("set.ones r0 {value}").parse().unwrap();
        // Only a result that is out by one in its last place is a fault of rounding.
        let is_misrounded = |run: &&Run| {
            let computed = effect.expressions().next().unwrap();
            let real =
                run.after().unwrap().registers[usize::from(run.subject.instruction.registers[0])] & computed.ty.mask();
            computed.eval(*run).unwrap().abs_diff(real) == 1
                && matches!(judge(machine.isa, &effect, [*run]), Verdict::Wrong(_))
        };
        for seed in 0..3 {
            let runs = machine.observe_form(&[&instruction], seed).unwrap().unwrap();
            let n_refuting = runs.iter().filter(is_misrounded).count();
            assert!(n_refuting >= 3, "{n_refuting} runs of {assembly} refute `{effect}`");
        }
    }
}

#[test]
fn an_overflow_flag_from_the_wrong_addend_is_refuted_many_times() {
    let machine = Machine::start(Isa::named("arm").unwrap()).unwrap();
    for (assembly, addend, wrong_addend, least) in [
        ("cmn x0, #5, lsl #12", "shl k0 k1", "k0", 15),
        ("cmn x0, w1, uxtb #1", "shl zext i8 r1 k0", "shl zext i16 r1 k0", 5),
    ] {
        let with = |overflowing: &str| -> Effect {
            let others = "set s0 i1 uadd.overflow i64 r0 t0; set s1 i1 eq i64 t1 0; set s2 i1 slt i64 t1 0";
            let text =
                format!("let i64 {addend}; let i64 add r0 t0; {others}; set s3 i1 sadd.overflow i64 r0 {overflowing}");
            text.parse().unwrap()
        };
        let (instruction, right, wrong) = (assembled(machine.isa, assembly), with("t0"), with(wrong_addend));
        let runs: Vec<Run> =
            (0..5).flat_map(|seed| machine.observe_form(&[&instruction], seed).unwrap().unwrap()).collect();
        assert_eq!(judge(machine.isa, &right, &runs), Verdict::Passed);
        let n_refuting = runs.iter().filter(|&run| judge(machine.isa, &wrong, [run]) != Verdict::Passed).count();
        assert!(n_refuting >= least, "{n_refuting} runs of {assembly} refute `{wrong}`");
    }
}

#[test]
fn a_seldom_taken_branch_is_not_tried_on_itself() {
    let machine = Machine::start(Isa::named("ppc64le").unwrap()).unwrap();
    let right: Effect = "let i64 add s63 -1; set s63 i64 t0; jump eq i64 t0 0 add pc k0".parse().unwrap();
    for distance in [8, 16, 32, 64] {
        let (_, runs) = runs_of(&machine, &format!("bdz .+{distance}"));
        assert_eq!(judge(machine.isa, &right, &runs), Verdict::Passed);
    }
}

/// What `lift` asks of an effect: that it pass on the form, and on the instruction as it stands.
#[test]
fn near_misses_with_data_among_the_code() {
    let word = [("i32 load", "i32 zext i16 load"), ("load", "trunc i64 load"), ("set", "set.sext"), ("k0", "add k0 4")];
    let arm: &[Case] = &[
        ("ldr w2, .+8", "set r0 i32 load add pc k0", &word),
        ("ldrsw x3, .-4", "set.sext r0 i32 load add pc k0", &[("set.sext", "set"), ("i32", "i64"), ("pc", "next")]),
        ("ldr q0, .+4", "set r0 v2i64 load add pc k0", &[("v2i64", "i64"), ("k0", "4")]),
    ];
    let x86: &[Case] = &[
        ("movl -10(%rip), %edx", "set r0 i32 load add next k0", &word),
        ("movsbl 0(%rip), %edx", "set r0 i32 sext i8 load add next k0", &[("sext", "zext"), ("add next k0", "next")]),
        ("movw %si, 3(%rip)", "store i16 add next k0 r0", &[("i16", "i8"), ("i16", "i32"), ("next", "pc")]),
    ];
    for (isa, cases) in [("arm", arm), ("x86", x86)] {
        check(isa, cases);
        let machine = Machine::start(Isa::named(isa).unwrap()).unwrap();
        for (assembly, right, _) in cases {
            assert!(passes_alone(&machine, assembly, right), "{assembly}");
        }
    }
}

fn passes_alone(machine: &Machine, assembly: &str, effect: &str) -> bool {
    let runs = machine.observe(&assembled(machine.isa, assembly)).unwrap().expect(assembly);
    judge(machine.isa, &effect.parse().unwrap(), &runs) == Verdict::Passed
}

#[test]
fn data_is_observed_at_any_distance_from_its_instruction() {
    let around_pages = (1..8).flat_map(|pages| [-8, -4, 0, 4, 256].map(|beyond| pages * PAGE as i64 + beyond));
    let distances: Vec<i64> = [8, 12, 60, 256].into_iter().chain(around_pages).flat_map(|far| [far, -far]).collect();
    let [arm, x86] = ["arm", "x86"].map(|isa| Machine::start(Isa::named(isa).unwrap()).unwrap());
    for distance in distances {
        for (machine, assembly, right) in [
            (&arm, format!("ldr x1, .{distance:+}"), "set r0 i64 load add pc k0"),
            (&x86, format!("movq {}(%rip), %rdx", distance - 7), "set r0 i64 load add next k0"),
            (&x86, format!("movq %rdx, {}(%rip)", distance - 7), "store i64 add next k0 r0"),
        ] {
            assert!(passes_alone(machine, &assembly, right), "{assembly}");
            for wrong in [right.replace("i64", "i32"), right.replace("k0", "add k0 1")] {
                assert!(!passes_alone(machine, &assembly, &wrong), "{assembly} as `{wrong}`");
            }
        }
    }
}

#[test]
fn near_data_may_be_aligned_or_jumped_through_or_one_of_two_accesses() {
    let machine = Machine::start(Isa::named("x86").unwrap()).unwrap();
    // Most of these are misaligned at one edge of the code, where a fault would show the access.
    for displacement in (-40..-22).chain(0..18) {
        let assembly = format!("movaps {displacement}(%rip), %xmm1");
        assert!(passes_alone(&machine, &assembly, "set r0 v2i64 load add next k0"), "{assembly}");
    }
    let stack = format!("s{}", machine.isa.abi.stack_pointer);
    let push = format!("store i64 sub {stack} 8 load add next k0; set {stack} i64 sub {stack} 8");
    let pop = format!("store i64 add next k0 load {stack}; set {stack} i64 add {stack} 8");
    for (assembly, right) in
        [("jmpq *0(%rip)", "jump 1 load add next k0"), ("pushq -14(%rip)", &push), ("popq 2(%rip)", &pop)]
    {
        assert!(passes_alone(&machine, assembly, right), "{assembly}");
        assert!(!passes_alone(&machine, assembly, &right.replace("next", "pc")), "{assembly}");
    }
}

/// Were the displacement pinned too, every run would have one address, and the search would take it for a constant.
#[test]
fn pinning_leaves_a_short_displacement_free() {
    let machine = Machine::start(Isa::named("x86").unwrap()).unwrap();
    let pinned = assembled(machine.isa, "movl $9, 9(%rip)").pin(machine.isa, u32::MAX);
    let runs = machine.observe_form(&[&pinned], 0).unwrap().unwrap();
    let verdict = |text: &str| judge(machine.isa, &text.parse().unwrap(), &runs);
    assert_eq!(verdict("store i32 add next k1 9"), Verdict::Passed);
    assert_ne!(verdict("store i32 add next 9 9"), Verdict::Passed);
}

#[test]
fn an_instruction_that_writes_over_itself_is_refused() {
    let machine = Machine::start(Isa::named("x86").unwrap()).unwrap();
    for store in ["movb %al, -1(%rip)", "movq %rax, -11(%rip)", "movq %rax, -3(%rip)"] {
        assert_eq!(machine.observe(&assembled(machine.isa, store)).unwrap().err(), Some(Unobservable::Code), "{store}");
    }
}

#[test]
fn a_jump_to_itself_is_observed() {
    let machine = Machine::start(Isa::named("arm").unwrap()).unwrap();
    let instruction = crate::read::decode(machine.isa, &0x1400_0000u32.to_le_bytes()).unwrap();
    let runs = machine.observe(&instruction).unwrap().unwrap();
    assert!(runs.iter().all(|run| run.after().unwrap().pc == run.before.pc));
}

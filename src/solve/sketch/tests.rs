use std::time::Duration;

use super::*;
use crate::check::Machine;
use crate::check::tests::runs_of;

/// Doubts only the words of `guess` that end in `?`.
fn repaired(isa: &str, assembly: &str, guess: &str, aligned: Option<Op>) -> Option<String> {
    let machine = Machine::start(Isa::named(isa).unwrap()).unwrap();
    let (_, runs) = runs_of(&machine, assembly);
    let doubt = |word: &str| Doubt { probability: if word.contains('?') { 0.5 } else { 1.0 }, aligned };
    let doubts: Vec<Doubt> = guess.split(' ').map(doubt).collect();
    let sketch = Sketch { guess: &guess.replace('?', "").parse().unwrap(), doubts: &doubts, gamma: 0.9 };
    sketch.repair(machine.isa, &runs, Instant::now() + Duration::from_secs(120)).map(|effect| effect.to_string())
}

#[test]
fn holes_of_every_kind_are_filled() {
    for (isa, assembly, guess, right) in [
        ("riscv", "sllw a0, a1, a2", "set.sext r0 i32 shl r1? and r2 15?", "set.sext r0 i32 shl r1 and r2 31"),
        ("riscv", "sub a0, a1, a2", "set r1? i64 sub r2? r0?", "set r0 i64 sub r1 r2"),
        ("arm", "fsub d0, d1, d2", "set r0 f64 fsub r2? r1?", "set r0 f64 fsub r1 r2"),
        ("arm", "cbz w0, .+64", "jump eq i32 r0 1? add next? k0", "jump eq i32 r0 0 add pc k0"),
        ("arm", "csel w0, w1, w2, eq", "set r0 i32 select s0? r1 r2", "set r0 i32 select s1 r1 r2"),
        (
            "arm",
            "stp x0, x1, [x2], 16",
            "store i64 r2 r0; store i64 add r2 4? r0?; set r2 i64 add r2 k0",
            "store i64 r2 r0; store i64 add r2 8 r1; set r2 i64 add r2 k0",
        ),
        ("x86", "movl 8(%rsi), %edi", "set r1 i32 load add r2 k0", "set r1 i32 load add r0 k0"),
        (
            "x86",
            "pshufd $27, %xmm0, %xmm1",
            "set r1 v4i32 shuffle v4i32 r0 r1 3 0? 5? 0",
            "set r1 v4i32 shuffle v4i32 r0 r1 3 2 1 0",
        ),
    ] {
        assert_eq!(repaired(isa, assembly, guess, None).as_deref(), Some(right), "{assembly}");
    }
}

#[test]
fn only_doubted_tokens_of_wrong_guesses_change() {
    let right = "set r0 i64 add r2 r1";
    assert_eq!(repaired("riscv", "add a0, a1, a2", "set r0? i64 add r2? r1?", None).as_deref(), Some(right));
    assert_eq!(repaired("riscv", "add a0, a1, a2", "set r0? i64 add r2 r0", None), None);
    assert_eq!(repaired("riscv", "add a0, a1, a2", "set r0? i64 sub? r2? r1?", None), None);
}

#[test]
fn attention_decides_between_equal_fillings() {
    for operand in [1, 2] {
        let aligned = Some(Op::Read(Reg::Operand(operand)));
        let found = repaired("riscv", "add a0, a1, a2", "set r0 i64 add or r1 r2 and and r1 r2 r0?", aligned);
        assert_eq!(found, Some(format!("set r0 i64 add or r1 r2 and and r1 r2 r{operand}")));
    }
}

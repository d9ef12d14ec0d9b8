use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;

#[test]
fn any_effect_reads_back_from_its_spelling() {
    let mut rng = SmallRng::seed_from_u64(1);
    for _ in 0..300 {
        let effect = Effect::random(&mut rng, 30);
        assert_eq!(effect.to_string().parse::<Effect>().unwrap(), effect, "{effect}");
        let tokens = effect.tokens();
        for (length, &next) in tokens.iter().enumerate() {
            assert!(Expected::after(&tokens[..length]).unwrap().admits(next), "{effect}");
        }
    }
}

#[test]
fn the_mask_agrees_with_the_parser() {
    let mut rng = SmallRng::seed_from_u64(2);
    for _ in 0..1000 {
        let mut tokens = Effect::random(&mut rng, 8).tokens();
        tokens.truncate(rng.random_range(0..tokens.len()));
        let (expected, &next) = (Expected::after(&tokens).unwrap(), Token::all().choose(&mut rng).unwrap());
        tokens.push(next);
        assert_eq!(expected.admits(next), Expected::after(&tokens).is_some() || Effect::from_tokens(&tokens).is_ok());
    }
}

#[test]
fn ill_formed_effects_are_rejected() {
    for text in [
        "set r0 i32 fadd r1 r2",
        "set r0 i32 zext i64 r1",
        "set r0 i32 add r1",
        "set r0 i32 t0",
        "set r0 i32 extract v4i32 r1 4",
        "set r0 i32 r1; trap 1",
        "jump 1 pc; jump 1 pc",
        "set r0 i8 300",
        "set r0 i32 frobnicate",
    ] {
        assert!(text.parse::<Effect>().is_err(), "{text}");
    }
}

#[test]
fn operations_are_total() {
    for (ty, text, expected) in [
        (Ty::int(8), "shl 1 8", 0),
        (Ty::int(8), "ashr min 200", 0xff),
        (Ty::int(8), "sdiv min -1", 0x80),
        (Ty::int(8), "srem min -1", 0),
        (Ty::int(8), "udiv 9 0", 0),
        (Ty::int(8), "urem 9 0", 9),
        (Ty::int(16), "ctlz 0", 16),
        (Ty::int(32), "fptosi.sat f64 nan", 0),
        (Ty::int(8).times(2), "lookup insert 7 9 1 insert 1 2 1", 0x0009),
    ] {
        assert_eq!(parse_idiom(text, ty, &[]).unwrap().eval(&[] as &[u128]), Some(expected), "{text}");
    }
}

//! What the decoder shows of itself as it writes an effect.

use tch::Tensor;

use crate::effect::Op;

/// How sure the model was of a token, and the operand that it attended to most while writing it.
#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    pub probability: f32,
    pub aligned: Option<Op>,
}

/// What goes on in the decoder as it writes some effect.
pub struct Reading {
    pub doubts: Vec<Doubt>,
    /// [T, W]: its last hidden state before each token.
    pub hidden: Tensor,
}

impl Reading {
    pub fn log_probability(&self) -> f32 {
        self.doubts.iter().map(|doubt| doubt.probability.max(f32::MIN_POSITIVE).ln()).sum()
    }
}

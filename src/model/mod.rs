//! The neural translators, from forms to effects and from drafts or listings to functions. It knows nothing of assembly or LLVM.

pub mod bart;
mod beam;
mod checkpoint;
mod copying;
mod functions;
mod guess;
pub mod network;
mod reading;
mod sampling;
mod tokenizer;
pub mod trust;
mod vocabulary;
pub mod weights;

use tch::{Device, Kind, Tensor};

pub use checkpoint::{Checkpoint, DecoderInfo, RELEASED, shipped_file};
pub use functions::{FunctionModel, Sentence, Syntax};
pub use guess::{Guess, Model};
pub use network::Shape;
pub use reading::{Doubt, Reading};
pub use tokenizer::Tokenizer;
pub use trust::Trust;
pub use vocabulary::Vocabulary;

/// Rows of different lengths as one tensor. The host does not wait for it to reach a GPU.
pub fn padded(rows: &[impl AsRef<[i64]>], padding: i64, device: Device) -> Tensor {
    let length = rows.iter().map(|row| row.as_ref().len()).max().unwrap_or(0);
    let cells = rows.iter().flat_map(|row| row.as_ref().iter().copied().chain(std::iter::repeat(padding)).take(length));
    let tensor = Tensor::from_slice(&cells.collect::<Vec<_>>()).view([rows.len() as i64, length as i64]);
    // Only page-locked memory can be copied in the background.
    if device.is_cuda() {
        tensor.internal_pin_memory(device).to_device_(device, Kind::Int64, true, false)
    } else {
        tensor
    }
}

/// How much the model translates at once. Each unit has a decoder of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unit {
    /// One instruction form, to its effect.
    #[default]
    Instruction,
    /// A whole function, to the IR of its source.
    Function,
}

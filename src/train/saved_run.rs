//! What an unfinished run keeps besides its tensors.

use serde::{Deserialize, Serialize};

use crate::model::Tokenizer;

#[derive(Clone, Deserialize, Serialize)]
pub struct SavedRun {
    pub step: u64,
    #[serde(default)]
    pub seconds: f64,
    /// The job's.
    #[serde(default)]
    pub steps: Option<u64>,
    pub tokenizer: Tokenizer,
    /// The decoder's, if it has one.
    #[serde(default)]
    pub spellings: Option<Tokenizer>,
    /// The tokens of a new decoder of effects. A run that does not say has those of the first release.
    #[serde(default)]
    pub vocabulary: Option<serde_json::Value>,
    /// A digest of the settings, examples and decoder, which a resumed run must share.
    pub recipe: String,
}

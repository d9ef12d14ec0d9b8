//! Which forms a dataset takes, and where their labels come from.

use std::path::PathBuf;

use crate::model::Checkpoint;

pub struct Options {
    pub seed: u64,
    /// Which share of the forms to take, counted from 0, and how many shares there are.
    pub shard: (usize, usize),
    pub n_mutants: usize,
    /// Keep only this many forms, the commonest.
    pub limit: Option<usize>,
    /// C files to take forms from, besides the built-in ones.
    pub sources: Vec<PathBuf>,
    /// A model whose guesses become labels where they pass the check.
    pub teacher: Option<Checkpoint>,
    /// A file to use in place of the hints beside the description.
    pub hints: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            seed: 0,
            shard: (0, 1),
            n_mutants: 1500,
            limit: None,
            sources: Vec::new(),
            teacher: None,
            hints: None,
        }
    }
}

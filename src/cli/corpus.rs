//! The options that say which pairs a model is trained on, and where those come from by default.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::isa::{Isa, Provenance};
use crate::model::{Checkpoint, Unit};
use crate::train::Config;
use crate::train::pairs::Pair;

/// What a model is trained on.
#[derive(clap::Args)]
pub struct Corpus {
    /// A file like those in configs/ [default: that of the shipped model]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Files from `forklift dataset` [default: the shipped pairs]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pairs: Vec<PathBuf>,
}

impl Corpus {
    pub fn files(&self) -> Vec<PathBuf> {
        self.pairs.iter().chain(&self.config).cloned().collect()
    }

    pub fn config(&self) -> Result<Config> {
        Config::open(Unit::Instruction, self.config.as_deref())
    }

    pub fn pairs(&self, isa: &'static Isa) -> Result<Vec<Pair>> {
        self.pairs_with_hints(isa, None)
    }

    /// Whether the pairs for `isa` are still to be made.
    pub fn needs_labelling(&self, isa: &Isa) -> bool {
        let is_shipped = isa.provenance == Provenance::BuiltIn || isa.is_target();
        self.pairs.is_empty() && !(is_shipped && Pair::shipped(isa.name()).is_some())
    }

    pub fn pairs_with_hints(&self, isa: &'static Isa, hints: Option<&Path>) -> Result<Vec<Pair>> {
        if self.pairs.is_empty() {
            let shipped = Pair::shipped(isa.name()).filter(|_| !self.needs_labelling(isa));
            return shipped.unwrap_or_else(|| labelling::build(isa, hints));
        }
        let mut all = Vec::new();
        for path in &self.pairs {
            let pairs = Pair::read_all(path)?;
            ensure!(
                pairs.iter().all(|pair| pair.isa == isa.name()),
                "{} holds pairs that are not for {}",
                path.display(),
                isa.name()
            );
            all.extend(pairs);
        }
        Ok(all)
    }

    /// `named`, or if there are none, the targets that `checkpoint` has an encoder for.
    pub fn isas(&self, named: Vec<&'static Isa>, checkpoint: &Checkpoint) -> Result<Vec<&'static Isa>> {
        ensure!(self.pairs.is_empty() || named.len() == 1, "--pairs needs one ISA, named with --isa");
        let known = Isa::targets().iter().filter(|isa| checkpoint.has_encoder(isa.name()));
        Ok(if named.is_empty() { known.collect() } else { named })
    }
}

#[cfg(feature = "llvm")]
pub mod labelling {
    use sha2::{Digest, Sha256};

    use super::*;
    use crate::dataset::{self, Hints, Options};
    use crate::system;

    /// Few, so that a new ISA is ready soon. `forklift dataset` makes more.
    const N_MUTANTS: usize = 400;
    /// Raise this to have the pairs made anew. A stricter check needs no new ones: it mends those that there are.
    const PAIRS_EDITION: u32 = 2;

    /// They are kept in the user's data folder, where a second run resumes or finds them.
    pub fn build(isa: &'static Isa, hints: Option<&Path>) -> Result<Vec<Pair>> {
        let folder = system::data_folder()?.join("pairs");
        system::create_folder(&folder)?;
        let inputs = (&isa.source, Hints::open(isa, hints)?.effects, PAIRS_EDITION, N_MUTANTS);
        let digest = Sha256::digest(serde_json::to_string(&inputs)?);
        let file = folder.join(format!("{}-{}.jsonl", isa.name(), hex::encode(&digest[..4])));
        crate::cli::dataset::build(
            isa,
            &Options { n_mutants: N_MUTANTS, hints: hints.map(Into::into), ..Options::default() },
            &file,
        )
    }

    pub fn add_code(
        isa: &'static Isa,
        code: &[PathBuf],
        base: Option<&Checkpoint>,
        hints: Option<&Path>,
        pairs: &mut Vec<Pair>,
    ) -> Result<()> {
        let teacher = base.filter(|base| base.has_encoder(isa.name())).cloned();
        let options = Options { teacher, hints: hints.map(Into::into), ..Options::default() };
        for Pair { example, form, .. } in dataset::add_code(isa, &options, code, pairs)? {
            warning!("no effect was found for `{example}`; a file named with --hints can give one for \"{form}\"");
        }
        Ok(())
    }
}

#[cfg(not(feature = "llvm"))]
pub mod labelling {
    use super::*;

    const NO_LLVM: &str =
        "this forklift cannot make pairs; make them with `forklift dataset` and name them with --pairs";

    pub fn build(_: &Isa, _: Option<&Path>) -> Result<Vec<Pair>> {
        anyhow::bail!(NO_LLVM)
    }

    pub fn add_code(_: &Isa, _: &[PathBuf], _: Option<&Checkpoint>, _: Option<&Path>, _: &mut Vec<Pair>) -> Result<()> {
        anyhow::bail!(NO_LLVM)
    }
}

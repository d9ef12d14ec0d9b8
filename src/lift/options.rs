//! How a lift is to be done.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cache::Cache;
use super::effects::Method;
use super::functions::guesser::Guesser;
use super::translate::Translator;
use crate::check::Machine;
use crate::isa::Isa;
use crate::model::trust::DEFAULT_MIN_TRUST;
use crate::model::{Checkpoint, Unit};
use crate::solve::sketch::DEFAULT_GAMMA;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LiftOptions {
    /// `None` detects the ISA from the files.
    pub isa: Option<&'static Isa>,
    /// With [`Unit::Function`], a second model rewrites each function, and its IR is used where that is proved right.
    pub unit: Unit,
    /// A checkpoint folder to use in place of the shipped model. For functions, it need not hold both units.
    pub model: Option<PathBuf>,
    /// Use only the model's own guesses, checked; never the sketch or the search.
    pub no_repair: bool,
    /// When a guess is repaired, tokens less likely than this may change. `None` is the default threshold.
    pub gamma: Option<f32>,
    /// Run no instruction: take the guesses that the model trusts, and refuse the rest. The result may be wrong.
    pub no_check: bool,
    /// The least trust score that `no_check` accepts. `None` is the default.
    pub min_trust: Option<f32>,
    /// Neither read nor add to the user's cache of checked effects and of libraries.
    pub no_cache: bool,
    /// C headers that declare what the program uses from other libraries, and what it offers them.
    pub headers: Vec<PathBuf>,
    /// Where `#include`, `.include` and `.incbin` may look, besides the input's own folder.
    pub include_folders: Vec<PathBuf>,
    /// Macros for `.S` files, as `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Lift only these functions and what they use. If there are none, lift everything.
    pub functions: Vec<String>,
    /// Replace each refused function with one that reports its name and aborts.
    pub keep_going: bool,
    /// No thread or signal handler shares the program's memory, so accesses need not be volatile or fenced.
    pub assume_single_threaded: bool,
    /// Carry each instruction's line, or its section and offset, through to a debugger.
    pub debug_info: bool,
    /// For linked files: the root of the system that they come from. `None` is this machine, with the source's cross
    /// toolchain.
    pub sysroot: Option<PathBuf>,
    /// Where their libraries are sought first, as `LD_LIBRARY_PATH` would say.
    pub library_folders: Vec<PathBuf>,
    /// The libraries to use the target's own build of. [`LiftOptions::headers`] must declare what is used of them.
    pub native_libraries: Vec<String>,
    /// More places at which functions start: each is a file's name, and an address in it.
    pub entries: Vec<(String, u64)>,
    /// Refuse what would become a [`Stop`](crate::Stop).
    pub strict: bool,
}

impl LiftOptions {
    /// That of the instruction unit.
    pub(crate) fn checkpoint(&self, isa: &Isa) -> Result<Checkpoint> {
        let is_wanted =
            |folder: &&Path| self.unit == Unit::Instruction || Checkpoint::exists_in(Unit::Instruction, folder);
        Checkpoint::for_isa(self.model.as_deref().filter(is_wanted), isa)
    }

    pub(crate) fn guesser(&self, isa: &Isa) -> Result<Guesser> {
        ensure!(
            !self.no_check,
            "typed functions are compared with checked instructions, so they cannot be lifted unchecked"
        );
        Guesser::load(&Checkpoint::of(Unit::Function, self.model.as_deref())?, isa)
    }

    /// `None` if nothing is to be repaired.
    pub(crate) fn repair_threshold(&self) -> Option<f32> {
        (!self.no_repair).then_some(self.gamma.unwrap_or(DEFAULT_GAMMA))
    }
    pub(super) fn method(&self, isa: &'static Isa, checkpoint: &Checkpoint) -> Result<Method> {
        let (gamma, min_trust) = (self.gamma.unwrap_or(DEFAULT_GAMMA), self.min_trust.unwrap_or(DEFAULT_MIN_TRUST));
        ensure!((0.0..=1.0).contains(&gamma), "gamma must be from 0 to 1");
        ensure!((0.0..=1.0).contains(&min_trust), "the least trust score must be from 0 to 1");
        if self.no_check {
            return Ok(Method::Unchecked { min_trust });
        }
        let cache = if self.no_cache { Cache::default() } else { Cache::of(isa, checkpoint) };
        Ok(Method::Checked(Translator { machine: Machine::start(isa)?, cache, gamma: self.repair_threshold() }.into()))
    }
}

//! Says which inferred prototypes a target cannot be trusted with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::inferred::{Doubt, Guess};
use crate::isa::Isa;
use crate::metadata::Metadata;
use crate::tools;

pub const ADVICE: &str =
    "declare each in a header, and lift again with --header; `lift --emit-header` writes one to correct";

/// By name, why a wrong guess would matter.
pub fn of_imports(metadata: &Metadata, target: &Isa) -> Result<BTreeMap<String, String>> {
    let (inferred, abi) = (&metadata.inferred, &target.abi);
    let matters = |doubt: &&Doubt| match doubt {
        Doubt::Struct => true,
        Doubt::VariadicFloats => inferred.floats_in_integer_registers != abi.floats_in_integer_registers,
        Doubt::Float => abi.boxed_floats,
        Doubt::Argument | Doubt::Result => metadata.word_extension != abi.word_extension(),
    };
    let names: BTreeSet<String> = inferred.imports.keys().cloned().collect();
    let foreign = tools::undefined_in_libc(target, &names)?;
    let cause = |(name, doubts): (&String, &BTreeSet<Doubt>)| {
        let cause = match foreign.contains(name) {
            true => doubts.iter().find(matters)?.to_string(),
            false => "is part of the C library or the linker, and may have other types and constants there".into(),
        };
        Some((name.clone(), cause))
    };
    Ok(inferred.imports.iter().filter_map(cause).collect())
}

/// A callback gets registers as the source fills them, and a boxed `float` cannot pass for a `double`.
pub fn of_exports(metadata: &Metadata, target: &Isa) -> BTreeMap<String, String> {
    let is_unlike = metadata.word_extension != target.abi.word_extension();
    let matters = |guess: &&Guess| match guess {
        Guess::Callback(_) => is_unlike,
        _ => **guess == Guess::Double && target.abi.boxed_floats,
    };
    let cause =
        |(name, guesses): (&String, &Vec<Guess>)| Some((name.clone(), guesses.iter().find(matters)?.to_string()));
    metadata.inferred.exports.iter().filter_map(cause).collect()
}

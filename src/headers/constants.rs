//! A constant that differs between ISAs is invisible in any prototype, so each must have been thought about.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{CONFIG, Config};
use crate::isa::Isa;
use crate::tools;

/// The C library's macros whose value on `isa` is not that on some target, and that no list accounts for.
pub fn unaccounted_constants(isa: &Isa) -> Result<BTreeSet<String>> {
    let config: Config = toml::from_str(CONFIG)?;
    let listed =
        isa.description.libc.differences.iter().map(|found| &found.constants).chain([&config.differing_constants]);
    let mut differing = differing(isa, &config)?;
    differing.retain(|name| !listed.clone().any(|pattern| pattern.is_match(name)));
    Ok(differing)
}

fn differing(isa: &Isa, config: &Config) -> Result<BTreeSet<String>> {
    let macros = |isa| -> Result<BTreeMap<String, String>> {
        let text = tools::compile_text(tools::clang(isa).args(["-D_GNU_SOURCE", "-E", "-dM"]), &config.source())?;
        let definitions = text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        Ok(definitions.map(|(name, value)| (name.to_owned(), value.replace(' ', ""))).collect())
    };
    let targets = Isa::targets().iter().map(macros).collect::<Result<Vec<_>>>()?;
    let is_public = |name: &str| !name.starts_with('_') || name.starts_with("__O_");
    let differs =
        |name: &str, value: &String| targets.iter().filter_map(|all| all.get(name)).any(|other| other != value);
    Ok(macros(isa)?
        .into_iter()
        .filter(|(name, value)| is_public(name) && differs(name, value))
        .map(|(name, _)| name)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_constant_that_differs_is_accounted_for() {
        assert!(differing(&Isa::targets()[0], &toml::from_str(CONFIG).unwrap()).unwrap().contains("__O_DIRECTORY"));
        for isa in Isa::targets() {
            assert_eq!(unaccounted_constants(isa).unwrap(), BTreeSet::new());
        }
    }
}

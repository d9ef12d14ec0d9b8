//! Adds the routines that a compiler calls and takes from its own library, where only the source's own will do.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::input::Input;
use super::members;
use crate::isa::Isa;
use crate::program::Source;
use crate::tools;

pub fn add(isa: &Isa, objects: &mut Vec<(Source, Vec<u8>)>) -> Result<()> {
    let Some(helpers) = &isa.description.tools.helpers else { return Ok(()) };
    let (mut library, mut sought) = (None, BTreeSet::new());
    loop {
        let undefined = members::undefined(objects.iter().map(|(_, bytes)| &bytes[..]));
        let Some(name) = undefined.into_iter().filter(|name| helpers.is_match(name) && !sought.contains(name)).min()
        else {
            return Ok(());
        };
        if library.is_none() {
            library = Some(open(isa).with_context(|| format!("`{name}` is in the source compiler's own library"))?);
        }
        if let Some(member) = library.iter().flatten().find(|member| members::defines(member.bytes(), &name)) {
            objects
                .push((Source { is_helper: true, ..Source::of_object(member.path.clone()) }, member.bytes().to_vec()));
        }
        sought.insert(name);
    }
}

fn open(isa: &Isa) -> Result<Vec<Input>> {
    let path = tools::run(tools::gcc(isa).arg("-print-libgcc-file-name"))?;
    Input::open(Path::new(String::from_utf8_lossy(&path).trim()))
}

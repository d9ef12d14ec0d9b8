//! What a lifted module says about itself.

use anyhow::{Context, Result, ensure};
use inkwell::module::Module;
use inkwell::values::BasicMetadataValueEnum::{IntValue, MetadataValue};

use crate::compose::{FORMAT, METADATA};
use crate::isa::Isa;

pub struct Metadata {
    /// The source ISA's.
    pub triple: String,
    /// Whether the program must be linked at a fixed low address.
    pub needs_low_addresses: bool,
    /// C to compile for the target.
    pub glue: String,
}

impl Metadata {
    /// Fails if the module cannot be recompiled for `target`.
    pub fn read(module: &Module, target: &Isa) -> Result<Metadata> {
        let fields =
            module.get_global_metadata(METADATA).first().and_then(|node| node.get_node_values()).unwrap_or_default();
        let number = |index: usize| {
            if let Some(IntValue(value)) = fields.get(index) { value.get_zero_extended_constant() } else { None }
        };
        let text = |index: usize| match fields.get(index) {
            Some(MetadataValue(value)) => {
                value.get_string_value().map(|text| String::from_utf8_lossy(text).into_owned())
            }
            _ => None,
        };
        let format = number(0).context("`forklift lift` did not write this module: it has no !forklift metadata")?;
        ensure!(format <= FORMAT, "its format, {format}, needs a newer forklift");
        let name = text(1).context("its !forklift metadata names no source ISA")?;
        let extension = |isa: &Isa| [isa.abi.extended_words, isa.abi.unsigned_words];
        let (triple, words) = match text(5) {
            Some(triple) => (triple, [6, 7].map(|index| number(index) == Some(1))),
            None => {
                let source = Isa::targets().iter().find(|isa| isa.name() == name);
                let source = source.with_context(|| format!("its source ISA, `{name}`, is unknown"))?;
                (source.description.triple.clone(), extension(source))
            }
        };
        let sharing = text(4).unwrap_or_default();
        ensure!(
            sharing.is_empty() || words == extension(target),
            "`{sharing}` shares, through memory, pointers to functions that take or return 32-bit integers; {} and {} pass those differently",
            triple.split('-').next().unwrap_or_default(),
            target.architecture()
        );
        Ok(Metadata { triple, needs_low_addresses: number(2) == Some(1), glue: text(3).unwrap_or_default() })
    }
}

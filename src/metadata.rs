//! What a lifted module says about itself, so that `recompile` needs no description of its source.

use std::ops::Range;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use inkwell::module::Module;
use inkwell::values::BasicMetadataValueEnum::{IntValue, MetadataValue};
use serde::{Deserialize, Serialize};

use crate::inferred::Inferred;
use crate::llvm::quoted;
use crate::system;

/// The version of what lifted modules ask of `recompile`.
const FORMAT: u32 = 6;
const NAME: &str = "forklift";
/// The variable that holds a linked file's segments.
pub const IMAGE: &str = "the image";
/// The one that describes that file to the loader.
pub const DESCRIPTION: &str = "ported file";
const LIBRARIES: &str = "forklift.libraries";
/// No module has so many nodes of its own.
const FIRST_LIBRARY_NODE: usize = 1 << 30;
pub const UNCHECKED_HEADING: &str = "; UNCHECKED: no instruction was run to test this, so it may be wrong.\n";

/// The fields follow the format, in this order.
pub struct Metadata {
    pub isa: String,
    /// Whether the program must be linked at a fixed low address.
    pub needs_low_addresses: bool,
    /// C to compile for the target.
    pub glue: String,
    /// A symbol that needs the target to extend 32-bit integers as the source does, or else empty.
    pub shares_words: String,
    pub triple: String,
    pub word_extension: [bool; 2],
    /// These two as JSON.
    pub inferred: Inferred,
    pub linked: Option<Linked>,
}

/// How the module of a linked file is to be linked.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Linked {
    pub is_executable: bool,
    #[serde(default)]
    pub is_static: bool,
    /// Whether it exports what a header declares.
    pub is_for_native_code: bool,
    /// Where its image must lie.
    pub addresses: Option<Range<u64>>,
    /// Those that it needs the target's own build of, besides glibc's.
    pub native_libraries: Vec<String>,
}

/// The text that has a module carry the modules of the libraries that it needs. They stay apart, since each is
/// compiled by itself, and once.
pub fn carrying<'a>(libraries: impl Iterator<Item = (&'a str, &'a str)>) -> Result<String> {
    let (mut nodes, mut text) = (Vec::new(), String::new());
    for ((name, ir), number) in libraries.zip(FIRST_LIBRARY_NODE..) {
        text += &format!(
            "!{number} = !{{!{}, !\"{}\"}}\n",
            quoted(name),
            BASE64_STANDARD.encode(zstd::encode_all(ir.as_bytes(), 0)?)
        );
        nodes.push(format!("!{number}"));
    }
    Ok(if nodes.is_empty() { text } else { format!("\n!{LIBRARIES} = !{{{}}}\n{text}", nodes.join(", ")) })
}

/// Those modules, each with its name.
pub fn carried(module: &Module) -> Result<Vec<(String, Vec<u8>)>> {
    let library = |node: inkwell::values::MetadataValue| {
        let fields = node.get_node_values()?;
        let [MetadataValue(name), MetadataValue(packed)] = &fields[..] else { return None };
        let ir = zstd::decode_all(&BASE64_STANDARD.decode(packed.get_string_value()?).ok()?[..]).ok()?;
        Some((String::from_utf8_lossy(name.get_string_value()?).into_owned(), ir))
    };
    module
        .get_global_metadata(LIBRARIES)
        .into_iter()
        .map(library)
        .collect::<Option<_>>()
        .context("a library that it carries is damaged")
}

impl Metadata {
    pub fn to_ir(&self, is_unchecked: bool) -> String {
        let Metadata { needs_low_addresses: low, word_extension: [extended, unsigned], .. } = self;
        let [isa, glue, words, triple] = [&self.isa, &self.glue, &self.shares_words, &self.triple].map(quoted);
        let inferred = quoted(serde_json::to_string(&self.inferred).expect("it has only strings for keys"));
        let linked = quoted(serde_json::to_string(&self.linked).expect("it has no map"));
        let fields = format!(
            "i64 {FORMAT}, !{isa}, i1 {low}, !{glue}, !{words}, !{triple}, i1 {extended}, i1 {unsigned}, !{inferred}, !{linked}"
        );
        let mark = if is_unchecked { format!("!{NAME}.unchecked = !{{}}\n") } else { String::new() };
        format!("!{NAME} = !{{!0}}\n!0 = !{{{fields}}}\n{mark}")
    }

    pub fn read(module: &Module) -> Result<Metadata> {
        let fields =
            module.get_global_metadata(NAME).first().and_then(|node| node.get_node_values()).unwrap_or_default();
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
        system::require_format(format, FORMAT)?;
        let isa = text(1).context("its !forklift metadata names no source ISA")?;
        let triple = text(5).context("its !forklift metadata names no source triple")?;
        let word_extension = [6, 7].map(|index| number(index) == Some(1));
        let [glue, shares_words] = [3, 4].map(|index| text(index).unwrap_or_default());
        let inferred =
            text(8).map(|json| serde_json::from_str(&json)).transpose().context("its !forklift metadata is damaged")?;
        let linked =
            text(9).map(|json| serde_json::from_str(&json)).transpose().context("its !forklift metadata is damaged")?;
        Ok(Metadata {
            linked: linked.flatten(),
            inferred: inferred.unwrap_or_default(),
            isa,
            needs_low_addresses: number(2) == Some(1),
            glue,
            shares_words,
            triple,
            word_extension,
        })
    }
}

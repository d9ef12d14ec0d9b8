//! Puts the module together: its functions, what native code can reach, its data and its metadata.

use rayon::prelude::*;

use super::builder::Builder;
use super::debug::DebugInfo;
use super::function;
use super::writer::Writer;
use crate::inferred::Inferred;
use crate::ir::{Callee, FunctionId, Module};
use crate::llvm::{DATA_LAYOUT, quoted};
use crate::metadata::{Linked, Metadata};
use crate::program::Image;

/// How a module is to be written.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub is_unchecked: bool,
    pub has_debug_info: bool,
    pub keeps_going: bool,
}

/// A function with a fault becomes one that stops. The text is yet to be [tidied](super::tidy).
pub fn emit(module: &Module, style: Style) -> String {
    let (isa, program, writer) = (module.isa, module.program, Writer::new(module, style.has_debug_info));
    let define = |id: FunctionId| match module.functions[id].faults.first() {
        Some(fault) => writer.stub(id, &fault.cause),
        None => function::write(&writer, id),
    };
    let mut parts = vec![format!("target datalayout = \"{DATA_LAYOUT}\"")];
    // An entry follows its function, so that they are compiled in one part.
    let with_entry = |id: FunctionId| [define(id)].into_iter().chain(writer.entry(&Callee::Lifted(id)));
    parts.par_extend(Vec::from_iter(module.functions.keys()).into_par_iter().flat_map_iter(with_entry));
    parts.extend(writer.entries_of_imports().chain(writer.exports()).chain(writer.data()));
    parts.extend(writer.description());
    parts.extend(
        writer.kept_for_analysis().into_iter().chain(writer.label_guard()).chain(writer.mark_of_plain_floats()),
    );
    parts.extend(program.needs_low_addresses.then(|| writer.low_address_check()));
    parts.extend(writer.debug.iter().map(DebugInfo::metadata));
    parts.extend(writer.extras());
    let metadata = Metadata {
        isa: isa.name().into(),
        needs_low_addresses: program.needs_low_addresses,
        glue: writer.glue(),
        shares_words: module.process.shares_words.as_deref().unwrap_or_default().into(),
        triple: isa.description.triple.clone(),
        word_extension: isa.abi.word_extension(),
        inferred: inferred(module, style),
        linked: linked(module),
    };
    parts.push(metadata.to_ir(style.is_unchecked));
    parts.join("\n")
}

fn linked(module: &Module) -> Option<Linked> {
    let (image, bytes) = (module.program.image.as_ref()?, module.program.section_of(Image::place(0)).size);
    Some(Linked {
        is_executable: image.loading.is_executable,
        is_static: image.is_static,
        is_for_native_code: module.exports.iter().any(|symbol| module.externals.is_users(&symbol.name)),
        addresses: image.is_fixed.then_some(image.origin..image.origin + bytes),
        native_libraries: image.loading.native.clone(),
    })
}

fn inferred(module: &Module, style: Style) -> Inferred {
    let exports = module.functions.iter().flat_map(|(id, function)| {
        let guesses = function.export.iter().map(|export| &export.guesses);
        guesses.flat_map(move |guesses| module.exports_of(id).map(|(name, _)| (name.to_owned(), guesses.clone())))
    });
    let doubts = |name: &str| module.imports.get(name).map(|import| import.doubts.clone()).unwrap_or_default();
    let imports = module.unknown_symbols().map(|name| (name.to_owned(), doubts(name)));
    Inferred {
        exports: exports.collect(),
        imports: imports.collect(),
        floats_in_integer_registers: module.isa.abi.floats_in_integer_registers,
        keeps_going: style.keeps_going,
        has_headers: module.exports.iter().any(|symbol| module.externals.is_users(&symbol.name)),
    }
}

impl Writer<'_> {
    fn stub(&self, function: FunctionId, cause: &str) -> String {
        let (mut builder, name) = (Builder::default(), &self.module.functions[function].name);
        self.abort(&mut builder, &format!("`{name}` was not lifted: {cause}"));
        self.define(function, builder)
    }

    /// They do not follow the C ABI, so they are kept from the optimiser, and not offered to the linker.
    fn kept_for_analysis(&self) -> Option<String> {
        let kept = self
            .module
            .functions
            .iter()
            .filter(|(_, function)| function.obstacle.is_some() && self.module.process.main.is_none());
        let kept: Vec<String> = kept.map(|(id, _)| format!("ptr @{}", quoted(self.names.function(id)))).collect();
        let list = format!("[{} x ptr] [{}]", kept.len(), kept.join(", "));
        (!kept.is_empty()).then(|| format!(r#"@llvm.compiler.used = appending global {list}, section "llvm.metadata""#))
    }
}

//! What the writing of a module keeps track of: its names, and the declarations that its code turns out to need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::builder::{Builder, LIFTED, UNWOUND};
use super::debug::DebugInfo;
use super::names::Names;
use super::routines::Helpers;
use crate::demangle::readable;
use crate::ir::{Callee, FunctionId, Module};
use crate::isa::Isa;
use crate::llvm::quoted;

pub struct Writer<'a> {
    pub module: &'a Module<'a>,
    pub names: Names,
    pub debug: Option<DebugInfo<'a>>,
    /// If so, LLVM must not make a loop into a call of `memset`, which may be that very loop.
    defines_library_names: bool,
    /// Declarations and helpers, added by name as code turns out to need them.
    extras: Mutex<BTreeMap<String, String>>,
    glue: Mutex<BTreeSet<String>>,
}

impl Helpers for Writer<'_> {
    fn require(&self, name: &str, define: &dyn Fn(&str) -> String) -> String {
        Writer::require(self, name, define)
    }
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a Module<'a>, has_debug_info: bool) -> Self {
        let (names, debug) = (Names::of(module), has_debug_info.then_some(DebugInfo { module }));
        let mut exported = module.functions.values().filter(|function| function.export.is_some());
        let defines_library_names = exported.any(|function| module.externals.declares(&function.name));
        Writer { module, names, debug, defines_library_names, extras: Mutex::default(), glue: Mutex::default() }
    }

    pub fn isa(&self) -> &'static Isa {
        self.module.isa
    }

    /// All that has been required so far.
    pub fn extras(&self) -> Vec<String> {
        self.extras.lock().expect("writing does not panic").values().cloned().collect()
    }

    pub fn glue(&self) -> String {
        self.glue.lock().expect("writing does not panic").iter().map(String::as_str).collect()
    }

    /// The global `name`, which `define` writes the first time that it is asked for.
    pub fn require(&self, name: &str, define: impl FnOnce(&str) -> String) -> String {
        let (global, extras) = (format!("@{}", quoted(name)), || self.extras.lock().expect("writing does not panic"));
        // The name is entered first, since definitions can refer to one another.
        let is_new = {
            let mut extras = extras();
            !extras.contains_key(name) && extras.insert(name.to_owned(), String::new()).is_none()
        };
        if is_new {
            let definition = define(&global);
            extras().insert(name.to_owned(), definition);
        }
        global
    }

    /// LLVM must not assume what it does: it would take a `malloc` that failed in the source for one that works.
    pub fn declare(&self, name: &str, result: &str, parameters: &str) -> String {
        let ends =
            if self.module.externals.function(name).is_ok_and(|found| !found.returns) { " noreturn" } else { "" };
        // Headers declare functions that the C library lacks, and any string may happen to name one.
        let image = self.module.program.image.as_ref();
        let is_guessed = image.is_some_and(|image| image.loading.sought.get(name) == Some(&false));
        let linkage = if is_guessed { "extern_weak " } else { "" };
        self.require(name, |global| format!("declare {linkage}{result} {global}({parameters}) nobuiltin{ends}"))
    }

    pub fn add_glue(&self, c: String) {
        self.glue.lock().expect("writing does not panic").insert(c);
    }

    pub fn name_of<'s>(&'s self, callee: &'s Callee) -> &'s str {
        match callee {
            Callee::Lifted(index) => self.names.function(*index),
            Callee::Library(name) => name,
            Callee::Formatted(call) => &call.name,
            Callee::Pointer => unreachable!("a pointer has no name"),
        }
    }

    /// The function to call for a lifted or library callee.
    pub fn function(&self, callee: &Callee) -> String {
        match callee {
            Callee::Library(name) => self.import(name),
            Callee::Formatted(call) => self.import_formatted(call),
            Callee::Lifted(index) if let Some(entrance) = self.native_entrance(*index) => {
                self.adapter(*index, entrance.prototype)
            }
            _ => format!("@{}", quoted(self.name_of(callee))),
        }
    }

    /// Wraps the text of the lifted function `index`.
    pub fn define(&self, index: FunctionId, builder: Builder) -> String {
        let callee = Callee::Lifted(index);
        let Some(entrance) = self.native_entrance(index) else {
            return self.define_internal(index, &self.function(&callee), builder);
        };
        let heading = entrance.heading(&format!("@{}", quoted(self.name_of(&callee)))) + self.common_attributes();
        self.finish(index, &heading, &self.alignment(&callee), builder)
    }

    fn define_internal(&self, index: FunctionId, global: &str, builder: Builder) -> String {
        let signature = self.module.functions[index].signature;
        let placement = if signature.shared { self.entry_placement(&Callee::Lifted(index)) } else { String::new() };
        self.finish(index, &format!("internal {}", self.heading(global, signature)), &placement, builder)
    }

    fn finish(&self, index: FunctionId, heading: &str, placement: &str, builder: Builder) -> String {
        let debug = self.debug.as_ref().map(|debug| format!(" !dbg {}", debug.subprogram(index))).unwrap_or_default();
        let personality = if self.module.functions[index].has_pads() { self.personality() } else { String::new() };
        builder.define(&format!("{heading}{}{placement}{personality}{debug}", self.attributes(index)))
    }

    pub fn common_attributes(&self) -> &'static str {
        if self.module.program.is_linked() { UNWOUND } else { LIFTED }
    }

    /// What keeps the function `index` using the stack as its source does.
    pub fn attributes(&self, index: FunctionId) -> String {
        let function = &self.module.functions[index];
        let all = [
            (function.is_never_inlined, " noinline"),
            (function.keeps_calls, r#" "disable-tail-calls"="true""#),
            (self.defines_library_names, r#" "no-builtins""#),
        ];
        all.into_iter().filter_map(|(applies, attribute)| applies.then_some(attribute)).collect()
    }

    /// Ends the block.
    pub fn abort(&self, builder: &mut Builder, message: &str) {
        let line = format!("forklift: {}\n", readable(message));
        let text = self.require(line.trim_end(), |global| {
            format!("{global} = private unnamed_addr constant [{} x i8] c{}", line.len(), quoted(&line))
        });
        let (write, abort) = (self.declare("write", "i64", "i32 signext, ptr, i64"), self.declare("abort", "void", ""));
        builder.assign(format_args!("call i64 {write}(i32 signext 2, ptr {text}, i64 {}) cold", line.len()));
        builder.line(format_args!("call void {abort}()"));
        builder.line("unreachable");
    }
}

//! Debug information that leads back to the lines of the assembly, or to the bytes of an object.

use std::path::Path;

use crate::ir::{FunctionId, Module};
use crate::llvm::quoted;
use crate::program::Place;

pub struct DebugInfo<'a> {
    pub module: &'a Module<'a>,
}

// The module's own metadata is node 0. The unit is node 1, a file for each section follows, and then the functions.
const FIRST_FILE: usize = 2;

impl DebugInfo<'_> {
    pub fn metadata(&self) -> String {
        let (program, version) = (self.module.program, self.subprogram(self.module.functions.next_key()));
        let first = program.sources.values().next().map_or(Path::new(""), |source| &source.path);
        let mut nodes = vec![
            "!llvm.dbg.cu = !{!1}".to_owned(),
            format!("!llvm.module.flags = !{{{version}}}"),
            format!(r#"{version} = !{{i32 2, !"Debug Info Version", i32 3}}"#),
            format!(
                "!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: {}, producer: \"forklift\", \
                 emissionKind: FullDebug)",
                file(first, "")
            ),
        ];
        for (section, number) in program.sections.values().zip(FIRST_FILE..) {
            let source = &program.sources[section.source];
            let part = if source.is_object { format!("({})", section.name) } else { String::new() };
            nodes.push(format!("!{number} = {}", file(&source.path, &part)));
        }
        for (index, function) in &self.module.functions {
            let (node, name, (file, line)) =
                (self.subprogram(index), quoted(&function.name), self.origin(function.entry));
            nodes.push(format!(
                "{node} = distinct !DISubprogram(name: {name}, file: {file}, line: {line}, scopeLine: {line}, \
                 type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !1)"
            ));
        }
        nodes.join("\n")
    }

    pub fn subprogram(&self, function: FunctionId) -> String {
        format!("!{}", FIRST_FILE + self.module.program.sections.len() + function.as_u32() as usize)
    }

    /// That of the instruction at `place`, as a part of `function`.
    pub fn location(&self, function: FunctionId, place: Place) -> String {
        let ((file, line), mut scope) = (self.origin(place), self.subprogram(function));
        if place.section != self.module.functions[function].entry.section {
            scope = format!("!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)");
        }
        format!("!DILocation(line: {line}, scope: {scope})")
    }

    /// The node of the file, and the line. Line 0 is none, so an object's bytes are counted from 1.
    fn origin(&self, place: Place) -> (String, usize) {
        let (source, line) = self.module.program.origin(place);
        let line = match source.locate(line) {
            _ if source.is_object => u32::try_from(place.plus(1).offset).unwrap_or(0) as usize,
            (file, line) if file == source.path => line,
            // What is included has no line in the file itself.
            _ => 0,
        };
        (format!("!{}", FIRST_FILE + place.section.as_u32() as usize), line)
    }
}

fn file(path: &Path, suffix: &str) -> String {
    // GNU as would not take a folder apart from the name.
    let mut name = std::path::absolute(path).unwrap_or_default().into_os_string();
    name.push(suffix);
    format!(r#"!DIFile(filename: {}, directory: "")"#, quoted(name.as_encoded_bytes()))
}

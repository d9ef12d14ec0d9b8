//! Debug information that leads back to the lines of the assembly.

use crate::ir::{FunctionId, Module};
use crate::llvm::quoted;
use crate::program::Place;

pub struct DebugInfo<'a> {
    pub module: &'a Module<'a>,
}

// The module's own metadata is node 0. The unit is node 1, the files follow, and then the functions.
impl DebugInfo<'_> {
    pub fn metadata(&self) -> String {
        let mut nodes = vec![
            "!llvm.dbg.cu = !{!1}".to_owned(),
            format!("!llvm.module.flags = !{{{}}}", self.subprogram(self.module.functions.next_key())),
            format!(r#"{} = !{{i32 2, !"Debug Info Version", i32 3}}"#, self.subprogram(self.module.functions.next_key())),
            r#"!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, producer: "forklift", emissionKind: FullDebug)"#
                .to_owned(),
        ];

        for (source, number) in self.module.program.sources.values().zip(2..) {
            // GNU as would not take a folder apart from the name.
            let name = quoted(std::path::absolute(&source.path).unwrap_or_default().as_os_str().as_encoded_bytes());
            nodes.push(format!(r#"!{number} = !DIFile(filename: {name}, directory: "")"#));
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
        format!("!{}", 2 + self.module.program.sources.len() + function.as_u32() as usize)
    }

    /// That of the instruction at `place`, as a part of `function`.
    pub fn location(&self, function: FunctionId, place: Place) -> String {
        let ((file, line), mut scope) = (self.origin(place), self.subprogram(function));
        if file != self.origin(self.module.functions[function].entry).0 {
            scope = format!("!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)");
        }
        format!("!DILocation(line: {line}, scope: {scope})")
    }

    fn origin(&self, place: Place) -> (String, usize) {
        let program = self.module.program;
        let (source, line) = program.origin(place);
        // What is included has no line in the file itself.
        let (file, line) = source.locate(line);
        (
            format!("!{}", 2 + program.sections[place.section].source.as_u32()),
            if file == source.path && !source.is_object { line } else { 0 },
        )
    }
}

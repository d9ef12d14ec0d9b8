//! Debug information that leads back to the lines of the assembly.

use super::ir::quoted;
use crate::compose::Analysis;
use crate::read::Place;

pub struct DebugInfo<'a> {
    pub analysis: &'a Analysis<'a>,
}

// The module's own metadata is node 0. The unit is node 1, the files follow, and then the functions.
impl DebugInfo<'_> {
    pub fn metadata(&self) -> String {
        let mut nodes = vec![
            "!llvm.dbg.cu = !{!1}".to_owned(),
            format!("!llvm.module.flags = !{{{}}}", self.subprogram(self.analysis.n_functions())),
            format!(r#"{} = !{{i32 2, !"Debug Info Version", i32 3}}"#, self.subprogram(self.analysis.n_functions())),
            r#"!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, producer: "forklift", emissionKind: FullDebug)"#
                .to_owned(),
        ];

        for (source, number) in self.analysis.program.sources.iter().zip(2..) {
            // GNU as would not take a folder apart from the name.
            let name = quoted(std::path::absolute(&source.path).unwrap_or_default().as_os_str().as_encoded_bytes());
            nodes.push(format!(r#"!{number} = !DIFile(filename: {name}, directory: "")"#));
        }
        for (index, function) in self.analysis.functions.all.iter().enumerate() {
            let (node, name, (file, line)) =
                (self.subprogram(index), quoted(&function.name), self.origin(function.entry));
            nodes.push(format!(
                "{node} = distinct !DISubprogram(name: {name}, file: {file}, line: {line}, scopeLine: {line}, \
                 type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !1)"
            ));
        }
        nodes.join("\n")
    }

    pub fn subprogram(&self, function: usize) -> String {
        format!("!{}", 2 + self.analysis.program.sources.len() + function)
    }

    /// That of the instruction `index`, as a part of `function`.
    pub fn location(&self, function: usize, index: usize) -> String {
        let ((file, line), mut scope) =
            (self.origin(self.analysis.program.instructions[index].place), self.subprogram(function));
        if file != self.origin(self.analysis.functions.all[function].entry).0 {
            scope = format!("!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)");
        }
        format!("!DILocation(line: {line}, scope: {scope})")
    }

    fn origin(&self, place: Place) -> (String, usize) {
        let program = self.analysis.program;
        let (source, line) = program.origin(place);
        // What is included has no line in the file itself.
        let (file, line) = source.locate(line);
        (format!("!{}", 2 + program.sections[place.section].source), if file == source.path { line } else { 0 })
    }
}

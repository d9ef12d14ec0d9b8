//! The prototypes that were inferred, as a C header and as lines for a summary.

use std::fmt::Write;

use crate::headers::{Prototype, Type};
use crate::ir::Module;

const HEADING: &str = "\
/* Inferred by forklift from machine code. Correct what is wrong, and pass this file to `forklift lift --header`.
   Integers and pointers stand before floats, since the code does not show their order. */
";

/// A function or variable that no header declares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    pub name: String,
    /// Whether the program uses it, rather than defines it.
    pub is_import: bool,
    /// As C. `None` if it has no prototype that could be exported.
    pub text: Option<String>,
    /// What its code leaves open, or why it has no prototype.
    pub remarks: Vec<String>,
}

pub fn declarations(module: &Module) -> Vec<Declaration> {
    let mut all = Vec::new();
    for (id, function) in &module.functions {
        let declare = |name: &str, text, remarks| Declaration { name: name.into(), is_import: false, text, remarks };
        all.extend(function.obstacle.iter().map(|obstacle| declare(&function.name, None, vec![obstacle.clone()])));
        if let Some(export) = &function.export {
            let remarks = || export.guesses.iter().map(ToString::to_string).collect();
            all.extend(
                module.exports_of(id).map(|(name, prototype)| declare(name, Some(in_c(name, prototype)), remarks())),
            );
        }
    }
    all.extend(module.unknown_symbols().map(|name| {
        let (text, remarks) = match module.imports.get(name) {
            Some(import) => (in_c(name, &import.prototype), import.doubts.iter().map(ToString::to_string).collect()),
            None => (format!("extern char {name}[];"), Vec::new()),
        };
        Declaration { name: name.into(), is_import: true, text: Some(text), remarks }
    }));
    all
}

pub fn header(declarations: &[Declaration]) -> String {
    let mut text = String::from(HEADING);
    for (is_import, title) in
        [(false, "Defined in the lifted files"), (true, "Used by the lifted files, and defined elsewhere")]
    {
        let mut some = declarations.iter().filter(|found| found.is_import == is_import).peekable();
        text.extend(some.peek().map(|_| format!("\n/* {title} */\n")));
        for Declaration { name, text: declaration, remarks, .. } in some {
            let remarks = remarks.join("; ");
            let _ = match declaration {
                Some(declaration) if remarks.is_empty() => writeln!(text, "{declaration}"),
                Some(declaration) => writeln!(text, "{declaration} /* {remarks} */"),
                None => writeln!(
                    text,
                    "/* {}: {remarks} */",
                    name.escape_default().to_string().replace('/', "\\/").replace('*', "\\*")
                ),
            };
        }
    }
    text
}

fn in_c(name: &str, prototype: &Prototype) -> String {
    let parameters: Vec<String> = prototype.parameters.iter().map(|ty| spelled(ty).trim_end().into()).collect();
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    format!("{}{name}({parameters});", prototype.result.as_ref().map_or("void ".into(), spelled))
}

/// Ready for a name to follow.
fn spelled(ty: &Type) -> String {
    match ty {
        Type::Integer { bits: 8, signed: false } => "_Bool ".into(),
        Type::Integer { bits: 8, .. } => "signed char ".into(),
        Type::Integer { bits: 16, .. } => "short ".into(),
        Type::Integer { bits: 32, .. } => "int ".into(),
        Type::Integer { .. } => "long ".into(),
        Type::Callback(_) => "void (*)(void)".into(),
        Type::Pointer => "void *".into(),
        _ => ty.c_type().replace("__INT64_TYPE__", "long") + " ",
    }
}

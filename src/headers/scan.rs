//! Asks Clang what the headers declare for one ISA: names and attributes from its syntax tree, and
//! types from the debug information of a pointer to each.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use regex::Regex;

use super::debug_info::DebugInfo;
use super::{Entity, Format, Function};
use crate::isa::Isa;
use crate::system;

const POINTER_PREFIX: &str = "forklift_";

pub struct Found {
    pub entity: Result<Entity, String>,
    /// Equal between two ISAs if memory and arguments look the same on both.
    pub layout: String,
}

#[derive(Default)]
struct Declaration {
    /// Set where the headers redirect the name.
    symbol: Option<String>,
    never_returns: bool,
    /// The format parameter, and whether it is scanf's kind.
    format: Option<(usize, bool)>,
}

/// By symbol.
pub fn scan(isa: &Isa, source: &str) -> Result<BTreeMap<String, Found>> {
    let declarations = declarations(&clang(isa, source, &["-fsyntax-only", "-Xclang", "-ast-dump"])?);
    let pointers: String = declarations
        .keys()
        .map(|name| format!("#undef {name}\n__typeof__({name}) *{POINTER_PREFIX}{name};\n"))
        .collect();
    let ir = clang(isa, &format!("{source}\n{pointers}"), &["-g", "-S", "-emit-llvm", "-o", "-"])?;
    let debug_info = DebugInfo::parse(&ir);
    let symbol_of =
        |name: &str| declarations.get(name).map(|found| found.symbol.clone().unwrap_or_else(|| name.to_owned()));

    let mut table = BTreeMap::new();
    for (name, ty) in debug_info.pointers(POINTER_PREFIX) {
        let Some(declaration) = declarations.get(name) else { continue };
        let format = |(parameter, scans)| {
            let stem = name.trim_start_matches('_');
            Some(Format {
                parameter,
                scans,
                with_list: symbol_of(&format!("{}v{stem}", &name[..name.len() - stem.len()]))?,
            })
        };
        let entity = debug_info.function(ty).and_then(|function| match function {
            None => Ok(Entity::Variable),
            Some((prototype, is_variadic)) => {
                let format = declaration.format.filter(|_| is_variadic).and_then(format);
                if is_variadic && format.is_none() {
                    return Err("only the printf and scanf families may be variadic".into());
                }
                Ok(Entity::Function(Function { prototype, returns: !declaration.never_returns, format }))
            }
        });
        for symbol in declaration.symbol.as_deref().into_iter().chain([name]) {
            if symbol == name || !table.contains_key(symbol) {
                table.insert(
                    symbol.to_owned(),
                    Found { entity: entity.clone(), layout: debug_info.layout(ty, &mut Vec::new()) },
                );
            }
        }
    }
    Ok(table)
}

fn clang(isa: &Isa, source: &str, arguments: &[&str]) -> Result<String> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    std::fs::write(&file, source)?;
    let mut command = Command::new(system::CLANG);
    command.arg(format!("--target={}", isa.description.triple)).args([
        "-w",
        "-O1",
        "-D_GNU_SOURCE",
        "-D_FORTIFY_SOURCE=2",
    ]);
    Ok(String::from_utf8_lossy(&system::run(command.args(arguments).arg(file.path()))?).into_owned())
}

fn declarations(tree: &str) -> BTreeMap<String, Declaration> {
    let pattern = |text| Regex::new(text).expect("valid");
    let top_level = pattern(r"^[|`]-(?:FunctionDecl|VarDecl) [^']* (\w+) '(.*)");
    let label = pattern(r#"^.{3}-AsmLabelAttr .*"(\w+)""#);
    let format = pattern(r"^.{3}-FormatAttr .* (printf|scanf) ([1-9]) ");
    let mut found: BTreeMap<String, Declaration> = BTreeMap::new();
    let mut current = None;
    for line in tree.lines() {
        if line.starts_with("|-") || line.starts_with("`-") {
            current = top_level
                .captures(line)
                .filter(|parts| !parts[1].starts_with("__builtin") && !parts[2].contains(" static"));
        }
        let Some(parts) = &current else { continue };
        let declaration = found.entry(parts[1].to_owned()).or_default();
        declaration.never_returns |= parts[2].contains("__attribute__((noreturn))");
        if let Some(label) = label.captures(line) {
            declaration.symbol = Some(label[1].to_owned());
        } else if let Some(format) = format.captures(line) {
            declaration.format = format[2].parse::<usize>().ok().map(|position| (position - 1, &format[1] == "scanf"));
        }
    }
    found
}

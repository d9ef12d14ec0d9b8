//! Asks Clang what the headers declare for one ISA: names and attributes from its syntax tree, and
//! types from the debug information of a pointer to each.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::debug_info::DebugInfo;
use super::{DeclaredFunction, Entity, Format, Prototype, Type};
use crate::isa::Isa;
use crate::tools;

const POINTER_PREFIX: &str = "pointer_to_";
pub const NO_FORMAT: &str = "it is variadic or takes a va_list, and is not of the printf or scanf families";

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
    format: Option<Format>,
}

/// What `headers` and then `source` declare, by symbol.
pub fn scan(isa: &Isa, source: &str, headers: &[&Path], opaque: &[String]) -> Result<BTreeMap<String, Found>> {
    let clang = |source: &str, arguments: &[&str]| {
        let mut command = tools::clang(isa);
        command.args(["-w", "-O1", "-D_GNU_SOURCE", "-D_FORTIFY_SOURCE=2"]).args(arguments);
        // The boundary's assertions are about targets.
        command.args((!isa.is_target()).then_some("-D_Static_assert(...)="));
        headers.iter().for_each(|header| _ = command.arg("-include").arg(header));
        tools::or_missing_sysroot(tools::compile_text(&mut command, source), isa, tools::clang(isa))
    };
    let declarations = declarations(&clang(source, &["-fsyntax-only", "-Xclang", "-ast-dump"])?);
    let pointer = |name| format!("#undef {name}\n__typeof__({name}) *{POINTER_PREFIX}{name};\n");
    let pointers: String = declarations.keys().map(pointer).collect();
    let ir = clang(&format!("{source}\n{pointers}"), &["-g", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"])?;
    let debug_info = DebugInfo::parse(&ir, opaque, &isa.abi, !headers.is_empty());
    // `__printf_chk` has `__vprintf_chk`, and `obstack_printf` has `obstack_vprintf`.
    let sibling_of = |name: &str| {
        let stem = name.trim_start_matches('_');
        let siblings = [format!("{}v{stem}", &name[..name.len() - stem.len()]), name.replace("_printf", "_vprintf")];
        let mut siblings = siblings.into_iter().filter(|sibling| sibling != name);
        siblings.find_map(|sibling| declarations.get(&sibling).map(|found| found.symbol.clone().unwrap_or(sibling)))
    };

    let mut table = BTreeMap::new();
    for (name, ty) in debug_info.pointers(POINTER_PREFIX) {
        let Some(declaration) = declarations.get(name) else { continue };
        let shared = debug_info.shared(ty);
        for symbol in declaration.symbol.as_deref().into_iter().chain([name]) {
            let entity = debug_info.function(ty).and_then(|function| {
                let mut entity =
                    Entity { symbol: symbol.to_owned(), function: None, callbacks_in_memory: shared.callbacks };
                if let Some((mut prototype, is_variadic)) = function {
                    let has_list = is_variadic || prototype.parameters.contains(&Type::VaList);
                    prototype.parameters.extend(is_variadic.then_some(Type::Arguments));
                    let sibling = if is_variadic { sibling_of(name) } else { Some(symbol.to_owned()) };
                    let format = declaration.format.or_else(|| wide_format(name, &prototype));
                    let format = format.filter(|_| has_list && sibling.is_some() && !prototype.needs_glue());
                    entity.symbol = format.and(sibling).unwrap_or(entity.symbol);
                    // The user's may be one that the program defines.
                    if has_list && format.is_none() && headers.is_empty() {
                        return Err(NO_FORMAT.into());
                    }
                    entity.function = Some(DeclaredFunction { prototype, returns: !declaration.never_returns, format });
                }
                shared.fault.clone().map_or(Ok(entity), Err)
            });
            if symbol == name || !table.contains_key(symbol) {
                table.insert(symbol.to_owned(), Found { entity, layout: shared.layout.clone() });
            }
        }
    }
    Ok(table)
}

/// Compilers have no attribute for the C library's wide functions. Each has its format just before the rest.
fn wide_format(name: &str, prototype: &Prototype) -> Option<Format> {
    static WIDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:__(?:isoc\d\d_)?)?v?[fs]?w(printf|scanf)(?:_chk)?$").expect("valid"));
    let scans = &WIDE.captures(name)?[1] == "scanf";
    Some(Format { parameter: prototype.parameters.len().checked_sub(2)?, scans, is_wide: true })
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
            current = top_level.captures(line).filter(|parts| {
                !parts[1].starts_with("__builtin")
                    && !parts[1].starts_with("__atomic_")
                    && !parts[2].contains(" static")
            });
        }
        let Some(parts) = &current else { continue };
        let declaration = found.entry(parts[1].to_owned()).or_default();
        // Only at the end of the quoted type is it the function's own, and not a callback's.
        declaration.never_returns |= parts[2].contains("__attribute__((noreturn))'");
        if line.get(3..).is_some_and(|child| child.starts_with("-C11NoReturnAttr")) {
            declaration.never_returns = true;
        } else if let Some(label) = label.captures(line) {
            declaration.symbol = Some(label[1].to_owned());
        } else if let Some(format) = format.captures(line) {
            declaration.format = format[2].parse::<usize>().ok().map(|position| Format {
                parameter: position - 1,
                scans: &format[1] == "scanf",
                is_wide: false,
            });
        }
    }
    found
}

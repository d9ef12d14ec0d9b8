//! Gives each call to the printf or scanf families the prototype that its format calls for, if that is constant.

use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use crate::headers::{Externals, Type, boundary::PREFIX};
use crate::ir::placement::Placement;
use crate::ir::{Callee, Formatted, Module, State};
use crate::program::{Address, Program};

pub fn run(module: &mut Module) {
    let (program, externals) = (module.program, module.externals);
    module.change_each(|function| {
        for block in function.blocks.values_mut() {
            let Some(call) = block.terminator.call_mut() else { continue };
            let Callee::Library(name) = &call.callee else { continue };
            let Some(format) = constant_format(program, externals, name, &block.known) else { continue };
            if let Some(formatted) = with_format(externals, name, format) {
                call.callee = Callee::Formatted(Arc::new(formatted));
            }
        }
    });
}

fn constant_format<'p>(program: &'p Program, externals: &Externals, name: &str, known: &State) -> Option<&'p [u8]> {
    let function = externals.function(name).ok()?;
    let slot = Placement::of(&program.isa.abi, &function.prototype)
        .register_of(function.format.filter(|format| !format.is_wide)?.parameter)?;
    let bytes = program.constant_bytes(&Address::Defined(known.get(slot).place_in(program)?));
    Some(std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_bytes())
}

fn with_format(externals: &Externals, name: &Arc<str>, format: &[u8]) -> Option<Formatted> {
    let entity = externals.find(name).ok().filter(|entity| !entity.symbol.starts_with(PREFIX))?;
    let function = entity.function.as_ref()?;
    let mut prototype = function.prototype.clone();
    prototype.parameters.pop().filter(|last| *last == Type::Arguments)?;
    let n_named = prototype.parameters.len();
    prototype.parameters.extend(conversions(format, function.format?.scans)?);
    Some(Formatted { name: name.clone(), prototype, n_named })
}

/// The arguments that `format` calls for. Anything unusual is left to the boundary, which walks it at run time.
fn conversions(format: &[u8], scans: bool) -> Option<Vec<Type>> {
    static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"%(?:%|[-+ #0']*(\*|[0-9]*)(?:\.(\*|[0-9]*))?(hh?|ll?|[jzt])?([diouxXcspaAeEfFgG])|)")
            .expect("valid")
    });
    let mut types = Vec::new();
    for found in CONVERSION.captures_iter(format).filter(|found| &found[0] != b"%%") {
        let part = |index: usize| found.get(index).map(|part| part.as_bytes());
        let n_stars = [part(1), part(2)].iter().filter(|&&part| part == Some(b"*")).count();
        let ty = match (part(4)?[0], part(3)) {
            (b'a' | b'A', _) if scans => return None,
            _ if scans => {
                types.extend((n_stars == 0).then_some(Type::Pointer));
                continue;
            }
            (b's' | b'p', _) => Type::Pointer,
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', None | Some(b"l")) => Type::Float { bits: 64 },
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', _) => return None,
            (_, None | Some(b"h" | b"hh")) => Type::INT,
            _ => Type::Integer { bits: 64, signed: true },
        };
        types.extend(vec![Type::INT; n_stars].into_iter().chain([ty]));
    }
    Some(types)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_give_their_arguments_or_are_left_alone() {
        let (long, double) = (Type::Integer { bits: 64, signed: true }, Type::Float { bits: 64 });
        let expected = vec![Type::INT, Type::INT, Type::INT, double, long, Type::Pointer];
        assert_eq!(conversions(b"%hhd%%d %-*.*f \xff%08zx%s", false), Some(expected));
        assert_eq!(conversions(b"%*d %lf", true), Some(vec![Type::Pointer]));
        for unusual in ["%2$d %1$f", "%m", "%Lf", "%llf", "%n", "100%", "%[a-z]"] {
            assert_eq!(conversions(unusual.as_bytes(), false), None, "{unusual}");
        }
    }
}

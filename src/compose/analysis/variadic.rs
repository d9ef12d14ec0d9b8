//! Finds what a variadic call really passes, where its format or its count of floats shows that.

use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use super::demand::Demand;
use super::frame::{State, Value};
use super::step::{Step, slot_of};
use super::trace::{Body, Callee, Node};
use crate::compose::Analysis;
use crate::effect::{Op, Ty};
use crate::headers::{Prototype, Type, boundary::PREFIX};
use crate::isa::{Class, SlotSet};
use crate::read::SectionKind;

/// A call to the printf or scanf families, with the prototype that its constant format gives it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Formatted {
    pub name: Arc<str>,
    pub prototype: Prototype,
    /// How many of the parameters come before the `...`.
    pub n_named: usize,
}

impl Analysis<'_> {
    /// What the instruction `index` passes to `callee`.
    pub fn passed(&self, index: usize, node: &Node, callee: &Callee) -> Demand {
        let (abi, inputs) = (&self.program.isa.abi, self.signature(callee).inputs);
        let is_left_alone = |&slot: &_| self.steps[index].as_ref().is_ok_and(|step| !step.written().contains(slot));
        match abi.float_count.filter(is_left_alone).map(|slot| node.state.get(slot)) {
            Some(Value::Constant(count)) if self.counts_floats(callee) => {
                let beyond: SlotSet = abi.float_arguments.iter().skip(usize::from(count as u8)).copied().collect();
                inputs.without(beyond - inputs.firm())
            }
            _ => inputs,
        }
    }

    /// Whether `callee` is variadic, and so is told how many float registers it is passed.
    pub fn counts_floats(&self, callee: &Callee) -> bool {
        match callee {
            Callee::Lifted(index) => self.bodies[*index].tests_float_count,
            Callee::Library(name) => self
                .externals
                .function(name)
                .is_ok_and(|function| function.prototype.parameters.last() == Some(&Type::Arguments)),
            Callee::Formatted(_) | Callee::Pointer => false,
        }
    }

    pub fn tests_float_count(&self, body: &Body) -> bool {
        let isa = self.program.isa;
        let Some(count) = isa.abi.float_count.filter(|_| body.extent.open) else { return false };
        let is_test = |step: &Step| {
            let is_count = |op: Op| matches!(op, Op::Read(reg) if slot_of(reg) == count);
            step.effect.expressions().any(|expr| expr.any(&|part| is_count(part.op) && part.ty == Ty::int(8)))
                && step.written().iter().all(|slot| isa.register(slot).class == Class::Flag)
                && step.store().is_none()
        };
        let mut untouched = body.nodes.iter().filter(|(_, node)| node.state.get(count) == Value::Entry(count));
        untouched.any(|(&index, _)| self.steps[index].as_ref().is_ok_and(is_test))
    }

    /// `None` unless the library function `name` is given a constant format in `state`.
    pub fn with_format(&self, name: &Arc<str>, state: &State) -> Option<Callee> {
        let entity = self.externals.find(name).ok().filter(|entity| !entity.symbol.starts_with(PREFIX))?;
        let function = entity.function.as_ref()?;
        let format = function.format.filter(|_| function.prototype.parameters.last() == Some(&Type::Arguments))?;
        let place = state.get(self.register_of(&function.prototype, format.parameter)?).place()?;
        let section =
            Some(&self.program.sections[place.section]).filter(|found| found.kind == SectionKind::ReadOnly)?;
        let text = std::ffi::CStr::from_bytes_until_nul(section.bytes.get(place.offset as usize..)?).ok()?;
        let mut prototype = function.prototype.clone();
        prototype.parameters.pop();
        let n_named = prototype.parameters.len();
        prototype.parameters.extend(conversions(text.to_bytes(), format.scans)?);
        Some(Callee::Formatted(Arc::new(Formatted { name: name.clone(), prototype, n_named })))
    }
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

//! Finds what a variadic call really passes, where its format or its count of floats shows that.

use std::collections::{BTreeMap, BTreeSet};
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
use crate::read::Address;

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
            // A callee only tests the count for zero, and hand-written code counts on that.
            Some(Value::Constant(count))
                if self.counts_floats(callee) && (count as u8 == 0 || self.is_compiled_at(index)) =>
            {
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

    /// Whether `function` is variadic, and uses no address above its frame but to start or step a `va_list`.
    /// Any other could be meant for an array in the frame, with part of an index folded in.
    pub fn only_lists_arguments(&self, function: usize) -> bool {
        let (abi, body) = (&self.program.isa.abi, &self.bodies[function]);
        let (extent, start, mut stored) = (&body.extent, abi.arguments_offset, BTreeMap::<i64, Vec<Value>>::new());
        for (Node { state, .. }, step) in self.steps_of(body) {
            for (to, value) in step.stores() {
                state
                    .value(to)
                    .offset()
                    .into_iter()
                    .for_each(|to| stored.entry(to).or_default().push(state.value(value)));
            }
        }
        let at = |offset: i64| stored.get(&offset).into_iter().flatten();
        // The list's next field points to either end of the saved argument registers.
        let bounds_saves = |address: i64| {
            let firsts = [address, address.wrapping_sub(8 * abi.integer_arguments.len() as i64)];
            let mut unnamed = abi.integer_arguments.iter().zip((0..).step_by(8)).skip(1);
            address < 0
                && unnamed.any(|(&slot, distance)| {
                    firsts
                        .iter()
                        .any(|first| at(first.wrapping_add(distance)).any(|&value| value == Value::Entry(slot)))
                })
        };
        let lists =
            stored.keys().filter(|list| at(list.wrapping_add(8)).filter_map(|value| value.offset()).any(bounds_saves));
        let listed: BTreeSet<i64> = lists.flat_map(|&list| at(list)).filter_map(|value| value.offset()).collect();
        let is_padded = stored.range(start - 8..start).next().is_none();
        let has_save_on_top = |state: &State| state.has_saved(start - 8) || (is_padded && state.has_saved(start - 16));
        // With a save on top, nothing of the frame runs on into the arguments. With the list at the first, none is named.
        body.nodes.values().any(|node| has_save_on_top(&node.state))
            && listed.first() == Some(&start)
            && extent.escaped.range(0..).eq(&listed)
            && self.is_compiled(function)
            && !(extent.strays || extent.spans_arguments || body.has_start_stack || self.walks_frames)
    }

    /// `None` unless the library function `name` is given a plain constant format in `state`.
    pub fn with_format(&self, name: &Arc<str>, state: &State) -> Result<Option<Callee>, String> {
        let entity = self.externals.find(name)?;
        let Some((function, format)) = entity.function.as_ref().and_then(|found| Some((found, found.format?))) else {
            return Ok(None);
        };
        let Some(text) =
            self.register_of(&function.prototype, format.parameter).and_then(|slot| self.text_at(state.get(slot)))
        else {
            return Ok(None);
        };
        // The boundary stops such a format as the program runs; this tells the user sooner.
        if asks_for_long_double(text) {
            return Err("its format asks for a long double, which is not supported".into());
        }
        let mut prototype = function.prototype.clone();
        let is_direct = prototype.parameters.pop() == Some(Type::Arguments) && !entity.symbol.starts_with(PREFIX);
        let n_named = prototype.parameters.len();
        Ok(conversions(text, format.scans).filter(|_| is_direct).map(|types| {
            prototype.parameters.extend(types);
            Callee::Formatted(Arc::new(Formatted { name: name.clone(), prototype, n_named }))
        }))
    }

    fn text_at(&self, address: Value) -> Option<&[u8]> {
        let bytes = self.program.constant_bytes(&Address::Defined(address.place()?));
        Some(std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_bytes())
    }
}

fn asks_for_long_double(format: &[u8]) -> bool {
    static CONVERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%(?:%|[-+ #'0-9.*$]*(L)[aAeEfFgG])").expect("valid"));
    CONVERSION.captures_iter(format).any(|found| found.get(1).is_some())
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
    fn only_a_conversion_asks_for_a_long_double() {
        assert!(asks_for_long_double(b"%d%% of %-8.3Lf"));
        assert!(!asks_for_long_double(b"%d%%Left, %sLe"));
    }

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

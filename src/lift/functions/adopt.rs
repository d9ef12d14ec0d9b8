//! Puts a function from elsewhere into a draft's terms: Clang's, or that of a model which reads assembly.

use super::draft::Draft;
use crate::effect::numbered;
use crate::headers::Prototype;
use crate::headers::boundary::PREFIX;
use crate::typed::{Kind, Local, Type, TypedFunction, Value};

impl Draft {
    /// `function` has the source's names, and `text` gives the bytes of those that are strings.
    /// An address that the draft has no name for becomes a hole. `None` if it makes a call that the draft does not.
    pub fn adopt<'t>(&self, function: TypedFunction, text: impl Fn(&str) -> Option<&'t [u8]>) -> Option<TypedFunction> {
        let mut function = function.with_prototype(&self.function.prototype)?;
        function.mask_shift_counts();
        for call in 0..function.nodes.len() {
            let Kind::Call(name) = &function.nodes[call].kind else { continue };
            let as_called = function.prototype_of_call(call)?;
            let takes = |(_, callee): &(usize, &Prototype)| callee.parameters.len() == as_called.parameters.len();
            let (index, callee) = self
                .routines(name)
                .filter(takes)
                .max_by_key(|(_, callee)| callee.parameters == as_called.parameters)?;
            function.redirect(call, format!("f{index}"), callee)?;
        }
        let first_hole = function.values().filter_map(Value::hole).max().map_or(0, |last| last + 1);
        let mut unknown = Vec::new();
        for value in function.values_mut() {
            let Value::Address(name, offset) = value.clone() else { continue };
            *value = match self.locate(&name, text(&name)) {
                Some((global, start)) => Value::Address(format!("g{global}"), start.wrapping_add(offset)),
                None => Value::Hole(Type::Pointer, first_hole + numbered(&mut unknown, (name, offset))),
            };
        }
        function.frame = self.function.frame.clone();
        Some(function)
    }

    /// The ways in which the draft calls what the source knows as `name`, each with its number.
    pub fn routines(&self, name: &str) -> impl Iterator<Item = (usize, &Prototype)> {
        let all = self.legend.callees.iter().enumerate();
        all.filter(move |&(index, _)| is_same_routine(source_name(&self.callees[index]), name))
    }

    fn locate(&self, name: &str, text: Option<&[u8]>) -> Option<(usize, i64)> {
        let by_name = || self.named.iter().find(|(symbol, _)| is_same_variable(source_name(symbol), name));
        let by_text = || self.strings.iter().find(|(string, _)| text.is_some_and(|text| text.starts_with(string)));
        let found = by_text().map(|(_, &global)| (global, 0)).or_else(|| by_name().map(|(_, &place)| place));
        found.filter(|_| Local::named(name).is_none())
    }
}

fn source_name(lifted: &str) -> &str {
    lifted.trim_start_matches("lifted.").trim_start_matches(PREFIX)
}

/// Whether assembly may call `called` where Clang's IR calls `named`.
pub fn is_same_routine(called: &str, named: &str) -> bool {
    called == named || named.strip_prefix("llvm.") == Some(called) || (called, named) == ("memcmp", "bcmp")
}

/// Clang calls a static local `function.name`, and GCC `name.0`.
pub fn is_same_variable(symbol: &str, named: &str) -> bool {
    symbol == named || named.split_once('.').is_some_and(|(_, local)| symbol.starts_with(&format!("{local}.")))
}

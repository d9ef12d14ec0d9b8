//! Gathers every reason not to write a function, or the whole module.

use std::collections::BTreeMap;

use super::layout::Arguments;
use crate::compose::Analysis;
use crate::headers::Type;
use crate::read::{Address, Place, SectionKind, Symbol};
use crate::refusal::Refusal;

/// Starts Clang's names for the pieces that it moves out of functions. A copy of the frame would not serve them.
const OUTLINED: &str = "OUTLINED_FUNCTION_";
const NO_LAYOUT: &str = "it reads or measures code from a function's address, which the port moves; \
    start from a label that is no function's";

impl Analysis<'_> {
    /// What is wrong outside any function.
    pub fn refusals_of_data(&self) -> Vec<Refusal> {
        let program = self.program;
        let in_data = self.addresses_in_data().filter_map(|(place, address)| Some((place, self.fault_of(address)?)));
        let exports = self.exported().filter_map(|symbol| Some((symbol.place, self.fault_of_export(symbol)?)));
        let unlisted = self.addresses_in_data().filter(|(place, address)| {
            program.sections[place.section].kind.lists_functions() && self.function_at(address).is_none()
        });
        let unlisted = unlisted.map(|(place, _)| (place, "a constructor or destructor must be a function".into()));
        let found = in_data.chain(exports).chain(unlisted).map(|(place, cause)| program.refusal(place, cause));
        program.refusals.iter().cloned().chain(found).collect()
    }

    /// By function, for those that have any.
    pub fn refusals_of_functions(&self) -> BTreeMap<usize, Vec<Refusal>> {
        let (program, mut all) = (self.program, BTreeMap::new());
        for (function, body) in self.bodies.iter().enumerate() {
            // Past an instruction with no effect, what is known of the stack is guesswork.
            let is_whole = body.nodes.keys().all(|&index| self.steps[index].is_ok());
            let mut causes: Vec<(usize, String)> = Vec::new();
            for (&index, node) in &body.nodes {
                let fault = node.fault.as_ref().or(node.imbalance.as_ref().filter(|_| is_whole)).cloned();
                causes.extend(self.takes_function_for_label(function, index, node).then(|| (index, NO_LAYOUT.into())));
                let named = self.steps[index].iter().flat_map(|step| step.named_addresses());
                causes.extend(
                    named.filter_map(|address| self.fault_of(address)).chain(fault).map(|cause| (index, cause)),
                );
            }
            if self.frames[function].arguments == Arguments::Copied
                && self.function_name(function).starts_with(OUTLINED)
            {
                let cause = "it works on both its caller's frame and its own, which is not supported; compile with -mno-outline";
                causes.push((self.entry_of(function), cause.into()));
            }
            let unlinked = "a compare-and-swap cannot take the place of this store-conditional: \
                it must follow its load-linked with no call, barrier or other access between";
            causes.extend(self.unswappable_stores(function).filter(|_| is_whole).map(|store| (store, unlinked.into())));
            let lost = "the cases of this jump cannot be found in an object file; lift its assembly instead";
            causes.extend(self.jump_with_lost_cases(function).filter(|_| is_whole).map(|jump| (jump, lost.into())));
            causes.extend(self.unknown_flags_read(function).map(|(index, flags)| {
                let names: Vec<&str> = flags.iter().map(|flag| program.isa.register(flag).name.as_str()).collect();
                (
                    index,
                    format!(
                        "the program reads {} after this, and no effect that gives it passed the check",
                        names.join(" and ")
                    ),
                )
            }));
            for (index, cause) in causes {
                all.entry(function)
                    .or_insert_with(Vec::new)
                    .push(program.refusal(program.instructions[index].place, cause));
            }
        }
        all
    }

    /// Why `address` cannot be used as a value.
    fn fault_of(&self, address: &Address) -> Option<String> {
        let is_writable_code = |place: Place| self.program.sections[place.section].is_writable_code;
        match (address, address.referent()) {
            (_, Address::External { name, .. }) if self.is_absent(name) || self.is_stubbed(name) => None,
            (_, Address::External { name, offset }) => match self.externals.find(name) {
                Ok(_) if self.externals.returns_twice(name) => Some(format!("`{name}` can only be called directly")),
                Ok(entity) if entity.function.is_some() && *offset != 0 => {
                    Some(format!("it points into the middle of `{name}`"))
                }
                found => found.err(),
            },
            (Address::SlotOf(_), Address::Defined(place))
                if self.program.sections[place.section].kind == SectionKind::ThreadLocal =>
            {
                Some("it takes the address of a thread-local variable's table entry".into())
            }
            (_, referent) if referent.place().is_some_and(is_writable_code) && self.function_at(referent).is_none() => {
                Some("it points into a section that is both code and writable; keep variables in .data".into())
            }
            _ => None,
        }
    }

    fn fault_of_export(&self, symbol: &Symbol) -> Option<String> {
        let (name, is_code) = (&symbol.name, self.functions.at(symbol.place).is_some());
        match self.externals.find(name).map(|entity| &entity.function) {
            Err(cause) => Some(cause),
            Ok(function) if function.is_some() != is_code => {
                Some(format!("`{name}` is not the kind of thing that its header declares"))
            }
            Ok(Some(function)) if function.prototype.types().any(|ty| matches!(ty, Type::Arguments | Type::VaList)) => {
                Some(format!("`{name}` cannot be exported: it is variadic or takes a va_list"))
            }
            Ok(_) => None,
        }
    }
}

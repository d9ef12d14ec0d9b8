//! Joins a typed function to the lifted convention. The adapters are inlined, so typed code calls typed code directly.
//!
//! Some ABIs promise that a narrow argument is extended, and lifted code then reads the whole register. Nothing
//! proves that each caller keeps the promise. So such a function is *guarded*: a call goes to it where LLVM can see
//! that the promise is kept, and elsewhere to the instructions. No test is left to run, since it would be a new branch.

use super::body;
use super::candidate::Candidate;
use crate::effect::{Ty, Upper};
use crate::emit::boundary::{Entrance, Extra, extension};
use crate::emit::builder::Builder;
use crate::emit::convention::{CallSite, Registers, StackArguments};
use crate::emit::tidy::FALLBACK;
use crate::emit::writer::Writer;
use crate::headers::Type;
use crate::ir::placement::Placement;
use crate::ir::{Callee, FunctionId};
use crate::isa::Slot;
use crate::llvm::quoted;

impl Writer<'_> {
    /// The typed function, and its adapter under the name that lifted code calls.
    pub fn write_typed(&self, candidate: &Candidate) -> String {
        let (index, mut builder) = (candidate.index, Builder::default());
        let (name, signature) = (self.names.function(index), self.module.functions[index].signature);
        let registers = self.parameters(&mut builder, signature);
        if signature.shared {
            self.enter_by_pointer(&mut builder, &Callee::Lifted(index), &registers);
        }
        let (extended, mut fallback) = (self.extended(&mut builder, candidate, &registers), String::new());
        for (&slot, promised) in &extended {
            let needed = Ty::int(signature.inputs.get(slot).map_or(64, |need| need.bits.min(64)));
            let [promised, given] = [promised, &registers[&slot]].map(|whole| builder.low(whole, needed));
            let (is_kept, next) = (builder.compare("eq", &promised, &given), builder.fresh_label());
            let is_known = builder.intrinsic("is.constant", Ty::BOOL, std::slice::from_ref(&is_kept));
            let is_seen = builder.plain("and", &is_known, &is_kept);
            builder.line(format_args!("br {is_seen}, label %{next}, label %unextended"));
            builder.label(&next);
        }
        let typed = format!("@{}", quoted(name));
        let results =
            self.call_native(&mut builder, &typed, &candidate.function.prototype, Extra::None, registers.clone());
        self.ret(&mut builder, signature, &results);
        if !extended.is_empty() {
            let function = &format!("@{}", quoted(format!("{name}{FALLBACK}")));
            fallback = self.copy_of(index, function);
            builder.label("unextended");
            let results = self.call(
                &mut builder,
                &CallSite { function, signature, registers: &registers, stack: &StackArguments::parameters() },
            );
            self.ret(&mut builder, signature, &results);
        }
        let heading = self.heading(&self.function(&Callee::Lifted(index)), signature);
        let section = if signature.shared { self.entry_section() } else { String::new() };
        let adapter = builder.define(&format!("internal {heading} alwaysinline{section}"));
        [self.define_typed(candidate, &typed), adapter, fallback].join("\n")
    }

    pub fn define_typed(&self, candidate: &Candidate, name: &str) -> String {
        let (listing, callees) = (candidate.listing, self.module.callees_by_address(candidate.index));
        let number = |name: &str| name[1..].parse::<usize>().expect("the parser has checked it");
        let global = |name: &str| match name.strip_prefix('@') {
            Some(own) => format!("@{}", quoted(own)),
            None => self.pointer(&listing.globals[number(name)]),
        };
        let callee = |name: &str| {
            let (callee, prototype) = (callees[&listing.callees[number(name)]], &listing.legend.callees[number(name)]);
            let lifted = self.function(callee);
            self.require(&format!("typed call of {lifted}"), |global| {
                self.export("internal ", global, " alwaysinline", callee, prototype)
            })
        };
        let extended = |entrance: Entrance| entrance.prototype.result.as_ref().map_or("", extension);
        let start = self.native_entrance(candidate.index).map_or("internal ", extended);
        let heading = |result: &str, parameters: &str| format!("{start}{result} {name}({parameters})");
        body::define(&candidate.function, heading, &self.attributes(candidate.index), global, callee)
    }

    /// The instructions of the function `index` as a function of another name.
    pub fn copy_of(&self, index: FunctionId, name: &str) -> String {
        crate::emit::function::write_as(self, index, name)
    }

    /// The guarded registers, as they are if the promise is kept.
    pub fn extended(&self, builder: &mut Builder, candidate: &Candidate, registers: &Registers) -> Registers {
        let (prototype, inputs) =
            (&candidate.function.prototype, self.module.functions[candidate.index].signature.inputs);
        let promised = |(position, ty): (usize, &Type)| -> Option<(Slot, u32, bool)> {
            let (&Type::Integer { bits, signed }, slot) =
                (ty, Placement::of(&self.isa().abi, prototype).register_of(position)?)
            else {
                return None;
            };
            let is_promised = bits < 32 || (bits == 32 && self.isa().abi.extended_words);
            (is_promised && inputs.get(slot)?.bits > bits).then_some((slot, bits, signed))
        };
        let extend = |(slot, bits, signed): (Slot, u32, bool)| {
            let low = builder.low(&registers[&slot], Ty::int(bits));
            (slot, builder.widen(&low, if signed { Upper::Sign } else { Upper::Zero }, &registers[&slot]))
        };
        prototype.parameters.iter().enumerate().filter_map(promised).map(extend).collect()
    }
}

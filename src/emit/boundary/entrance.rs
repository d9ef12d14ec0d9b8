//! The two ends of a C function whose work is done on the source's registers.

use super::crossing::Crossing;
use super::types::{extension, ir_type, scalar_result};
use super::variadic::UNNAMED_STACK_BYTES;
use crate::emit::builder::Builder;
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::headers::{Prototype, Type};
use crate::inferred::Unnamed;
use crate::ir::placement::{Home, Passing, Placement};
use crate::ir::{Callee, Function};

/// It takes and returns aggregates by address.
#[derive(Clone, Copy)]
pub struct Entrance<'a> {
    pub writer: &'a Writer<'a>,
    pub prototype: &'a Prototype,
    /// The function that it stands for, if that is where the prototype was inferred from.
    pub inferred: Option<&'a Function>,
}

impl Entrance<'_> {
    pub fn heading(&self, global: &str) -> String {
        let (prototype, placement) = (self.prototype, self.placement());
        let hidden =
            (prototype.result.is_some() && scalar_result(prototype).is_none()).then(|| "ptr %result".to_owned());
        let named = prototype.parameters.iter().zip(&placement.parameters).enumerate();
        let named = named.map(|(index, (ty, passing))| format!("{} {}", ir_type(ty), self.parameter(index, passing)));
        let result = scalar_result(prototype).map_or("void".into(), |ty| format!("{}{}", extension(ty), ir_type(ty)));
        format!("{result} {global}({})", Vec::from_iter(hidden.into_iter().chain(named)).join(", "))
    }

    /// Returns the registers that `callee` starts with, and defines its stack arguments.
    pub fn enter(&self, builder: &mut Builder, callee: &Callee) -> Registers {
        let (writer, abi, placement) = (self.writer, &self.writer.isa().abi, self.placement());
        let unnamed = if self.prototype.is_variadic() { UNNAMED_STACK_BYTES } else { 0 };
        let (size, below) = (placement.rest.stack_bytes + unnamed, abi.arguments_offset - abi.return_address_bytes);
        builder.line(format_args!("%linkage = alloca [{} x i8], align 16", below as u64 + size));
        builder.line(format_args!("%stack = getelementptr i8, ptr %linkage, i64 {below}"));
        builder.line(format_args!("%stack.size = add i64 {size}, 0"));
        let mut crossing = Crossing { writer, builder, registers: Registers::new() };
        if let Some(Passing::Address(home)) = placement.result {
            crossing.give(&Type::Pointer, "%result", home);
        }
        for (index, (ty, passing)) in self.prototype.parameters.iter().zip(&placement.parameters).enumerate() {
            let name = self.parameter(index, passing);
            match passing {
                Passing::Scalar(home) | Passing::Address(home) => crossing.give(ty, &name, *home),
                Passing::Pieces(pieces) => crossing.give_pieces(pieces, &name),
                Passing::Rest => {
                    let function = callee.lifted().expect("only a function's own export is variadic");
                    crossing.give_rest(&name, &placement.rest, &writer.module.functions[function]);
                }
                Passing::Pair(_) => unreachable!("only results come in pairs"),
            }
        }
        let inputs = writer.module.signature(callee).inputs.slots();
        if inputs.contains(abi.return_address_slot()) {
            crossing.registers.insert(abi.return_address_slot(), crossing.builder.return_address());
        }
        for (slot, unnamed) in writer.unnamed_arguments() {
            if self.inferred.is_some() && inputs.contains(slot) && !crossing.registers.contains_key(&slot) {
                crossing.fetch(unnamed, slot);
            }
        }
        crossing.registers
    }

    /// Ends the block.
    pub fn leave(&self, builder: &mut Builder, registers: Registers) {
        let (prototype, abi) = (self.prototype, &self.writer.isa().abi);
        let mut crossing = Crossing { writer: self.writer, builder, registers };
        for (slot, unnamed) in
            [(abi.integer_results[0], Unnamed::IntegerResult), (abi.float_results[0], Unnamed::Float(0))]
        {
            let leftover = self
                .inferred
                .and_then(|function| function.results.leftovers.only(function.signature.outputs.slots()).get(slot));
            if let Some(need) =
                leftover.filter(|_| !self.writer.module.signature_of(prototype).outputs.slots().contains(slot))
            {
                crossing.leave_behind(unnamed, slot, need.bits);
            }
        }
        let returned = match (&prototype.result, &self.placement().result) {
            (Some(ty), Some(Passing::Scalar(home))) => format!("{} {}", ir_type(ty), crossing.take(ty, *home)),
            (Some(ty), Some(Passing::Pair(homes))) => {
                let take = |(half, &home)| format!("{} {}", ir_type(half), crossing.take(half, home));
                let halves: Vec<String> = prototype.results().iter().zip(homes).map(take).collect();
                crossing.builder.structure(&ir_type(ty), &halves)
            }
            (_, Some(Passing::Pieces(pieces))) => {
                crossing.take_pieces(pieces, "%result");
                "void".into()
            }
            _ => "void".into(),
        };
        builder.line(format_args!("ret {returned}"));
    }

    fn placement(&self) -> Placement<'_> {
        Placement::of(&self.writer.isa().abi, self.prototype)
    }

    fn parameter(&self, index: usize, passing: &Passing) -> String {
        match passing {
            Passing::Scalar(Home::Register(slot)) => format!("%{}", self.writer.isa().register(*slot).name),
            _ => format!("%parameter{}", index + 1),
        }
    }
}

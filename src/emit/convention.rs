//! How lifted functions call one another.
//!
//! Most take and return just the registers that they use. Those called through pointers, or by
//! tail calls that form a cycle, share one LLVM type: as many integers and doubles as every target
//! passes in registers, with the rest in a thread-local block. So such a tail call needs no stack,
//! and native code can call the pointer too, where each argument fills its register. Any function may have
//! registers parked in that block.

use std::collections::BTreeMap;
use std::fmt;

use super::builder::{Builder, Operand, register_type};
use super::carrier::Carrier;
use super::writer::Writer;
use crate::effect::{Ty, Upper};
use crate::headers::Prototype;
use crate::inferred::PASSES_UNNAMED;
use crate::ir::Demand;
use crate::ir::Signature;
use crate::isa::{Slot, SlotSet};

pub type Registers = BTreeMap<Slot, Operand>;

pub const SHARED_RESULT: &str = "{ i64, double }";
const DOUBLE: Ty = Ty::float(64);

/// A pointer to a call's stack arguments, and how many bytes they can span.
pub struct StackArguments {
    pub pointer: String,
    pub size: String,
}

impl StackArguments {
    /// Those that the function being written was given.
    pub fn parameters() -> Self {
        StackArguments { pointer: "%stack".into(), size: "%stack.size".into() }
    }
}

impl fmt::Display for StackArguments {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ptr {}, i64 {}", self.pointer, self.size)
    }
}

/// A call in the making.
pub struct CallSite<'a> {
    pub function: &'a str,
    pub signature: Signature,
    /// Registers that this lacks are passed as zero.
    pub registers: &'a Registers,
    pub stack: &'a StackArguments,
    /// Those of them that the block holds already.
    pub parked: SlotSet,
}

impl Writer<'_> {
    pub fn register_type(&self, slot: Slot) -> Ty {
        register_type(self.isa().register(slot).bits)
    }

    pub fn heading(&self, global: &str, signature: Signature) -> String {
        let parameters: Vec<String> = match signature.shared {
            true => self.shared_parameters().iter().map(Operand::to_string).collect(),
            false => {
                let typed = self
                    .carriers(signature.carried_inputs())
                    .map(|(slot, ty)| format!("{ty} {}", self.parameter(slot)));
                typed.chain(signature.stack.then(|| StackArguments::parameters().to_string())).collect()
            }
        };
        format!("{} {global}({}){}", self.result_type(signature), parameters.join(", "), self.common_attributes())
    }

    pub fn shared_parameters(&self) -> Vec<Operand> {
        self.native_arguments().map(|(slot, ty)| Operand::new(ty, self.parameter(slot))).collect()
    }

    /// The inputs of the function being written. This also defines [`StackArguments::parameters`].
    pub fn parameters(&self, builder: &mut Builder, signature: Signature) -> Registers {
        if !signature.shared {
            let mut registers = self.unpark(builder, signature.parked_inputs);
            let carried = self.carriers(signature.carried_inputs());
            registers.extend(carried.map(|(slot, ty)| (slot, ty.widen(builder, &self.parameter(slot)))));
            return registers;
        }
        if signature.stack {
            builder.line(format_args!("%stack = load ptr, ptr {}", self.in_block(0)));
            builder.line(format_args!("%stack.size = load i64, ptr {}", self.in_block(8)));
        }
        let native = self.native_arguments().map(|(slot, ty)| (slot, Operand::new(ty, self.parameter(slot)))).collect();
        let mut registers = self.unpack(builder, signature.inputs, &native);
        self.park_arguments(builder, signature.parked_inputs, &registers);
        // Native code leaves none in the block.
        if let Some(passed) = registers.get_mut(&self.isa().abi.return_address_slot()) {
            let (is_missing, own) =
                (builder.compare("eq", passed, &Operand::constant(Ty::I64, 0)), builder.return_address());
            *passed = builder.select(&is_missing, &own, passed);
        }
        registers
    }

    /// The attribute for a call of the shared type whose registers `slots` are to come from the unnamed variables.
    pub fn passing_unnamed(&self, slots: SlotSet) -> String {
        let positions = self.native_arguments().enumerate().filter(|(_, (slot, _))| slots.contains(*slot));
        let list = Vec::from_iter(positions.map(|(position, _)| position.to_string())).join(" ");
        if list.is_empty() { list } else { format!(r#" "{PASSES_UNNAMED}"="{list}""#) }
    }

    pub fn call(&self, builder: &mut Builder, call: &CallSite) -> Registers {
        self.call_with(builder, call, "", None)
    }

    /// An exception goes to the label `pad`, if there is one.
    pub fn call_with(&self, builder: &mut Builder, call: &CallSite, attributes: &str, pad: Option<&str>) -> Registers {
        let (signature, result_type) = (call.signature, self.result_type(call.signature));
        let text = self.call_text(builder, call) + attributes;
        let n_outputs = signature.carried_outputs().slots().len();
        let Some(result) = builder.call(&text, n_outputs > 0 || signature.shared, pad) else {
            return self.unpark(builder, signature.parked_outputs);
        };
        let field = |builder: &mut Builder, index: usize| match signature.shared || n_outputs > 1 {
            true => builder.assign(format_args!("extractvalue {result_type} {result}, {index}")),
            false => result.clone(),
        };
        if signature.shared {
            let native = self.native_results().into_iter().enumerate();
            let native = native.map(|(index, (slot, ty))| (slot, Operand::new(ty, field(builder, index)))).collect();
            return self.unpack(builder, signature.outputs, &native);
        }
        let parked = self.unpark(builder, signature.parked_outputs);
        let output = |(index, (slot, ty)): (usize, (Slot, Carrier))| {
            let value = field(builder, index);
            (slot, ty.widen(builder, &value))
        };
        self.carriers(signature.carried_outputs()).enumerate().map(output).chain(parked).collect()
    }

    /// Ends the block. Both functions must have the shared type.
    pub fn tail_call(&self, builder: &mut Builder, call: &CallSite, attributes: &str) {
        let text = self.call_text(builder, call) + attributes;
        let result = builder.assign(format_args!("musttail call {text}"));
        builder.line(format_args!("ret {SHARED_RESULT} {result}"));
    }

    /// The block holds the registers `parked` already.
    pub fn ret(&self, builder: &mut Builder, signature: Signature, registers: &Registers, parked: SlotSet) {
        let result_type = self.result_type(signature);
        let values = if signature.shared {
            self.pack(builder, signature.outputs, registers, parked, self.native_results(), "zeroinitializer")
        } else {
            self.park(builder, signature.parked_outputs - parked, registers);
            self.narrow(builder, signature.carried_outputs(), registers)
        };
        let result = match &values[..] {
            [] => result_type.clone(),
            [only] => only.clone(),
            values => builder.structure(&result_type, values),
        };
        builder.line(format_args!("ret {result}"));
    }

    /// An offset from the stack pointer on entry, as an address in the caller's frame or in the function's own.
    pub fn in_frame(&self, builder: &mut Builder, is_callers: bool, offset: i64) -> String {
        builder.offset(
            if is_callers { "%stack" } else { "%arguments" },
            offset.wrapping_sub(self.isa().abi.arguments_offset),
        )
    }

    pub fn value(&self, slot: Slot, registers: &Registers) -> Operand {
        registers.get(&slot).cloned().unwrap_or_else(|| Operand::constant(self.register_type(slot), 0))
    }

    fn call_text(
        &self,
        builder: &mut Builder,
        &CallSite { function, signature, registers, stack, parked }: &CallSite,
    ) -> String {
        let arguments = if signature.shared {
            self.announce_call(builder, function);
            if signature.stack {
                builder.line(format_args!("store ptr {}, ptr {}", stack.pointer, self.in_block(0)));
                builder.line(format_args!("store i64 {}, ptr {}", stack.size, self.in_block(8)));
            }
            self.pack(builder, signature.inputs, registers, parked, self.native_arguments(), "poison")
        } else {
            self.park(builder, signature.parked_inputs - parked, registers);
            let values = self.narrow(builder, signature.carried_inputs(), registers);
            values.into_iter().chain(signature.stack.then(|| stack.to_string())).collect()
        };
        let function = if signature.shared { &self.route(builder, function) } else { function };
        format!("{} {function}({})", self.result_type(signature), arguments.join(", "))
    }

    /// In the order of the ABI's arguments, and then any others.
    pub fn carriers(&self, demand: Demand) -> impl Iterator<Item = (Slot, Carrier)> {
        let abi = &self.isa().abi;
        let lists = [&abi.integer_arguments, &abi.float_arguments];
        let mut all: Vec<_> = demand.iter().map(|(slot, need)| (slot, Carrier::of(self.isa(), slot, need))).collect();
        all.sort_by_key(|(slot, _)| {
            lists.into_iter().flatten().position(|listed| listed == slot).unwrap_or(usize::MAX)
        });
        all.into_iter()
    }

    pub fn narrow(&self, builder: &mut Builder, demand: Demand, registers: &Registers) -> Vec<String> {
        self.carriers(demand).map(|(slot, ty)| ty.narrow(builder, &self.value(slot, registers))).collect()
    }

    fn result_type(&self, signature: Signature) -> String {
        match &self.carriers(signature.carried_outputs()).map(|(_, ty)| ty.to_string()).collect::<Vec<_>>()[..] {
            _ if signature.shared => SHARED_RESULT.into(),
            [] => "void".into(),
            [only] => only.clone(),
            types => format!("{{ {} }}", types.join(", ")),
        }
    }

    fn parameter(&self, slot: Slot) -> String {
        let is_pushed = slot == self.isa().abi.stack_pointer;
        format!("%{}", if is_pushed { "return.address" } else { &self.isa().register(slot).name })
    }

    /// The registers whose low words the shared type holds.
    pub(super) fn native_arguments(&self) -> impl Iterator<Item = (Slot, Ty)> {
        let abi = &self.isa().abi;
        let integers = abi.integer_arguments.iter().take(Prototype::N_COMMON_INTEGERS).map(|&slot| (slot, Ty::I64));
        integers.chain(abi.float_arguments.iter().take(Prototype::N_COMMON_FLOATS).map(|&slot| (slot, DOUBLE)))
    }

    pub(super) fn native_results(&self) -> [(Slot, Ty); 2] {
        let abi = &self.isa().abi;
        [(abi.integer_results[0], Ty::I64), (abi.float_results[0], DOUBLE)]
    }

    /// Returns a value for each of `native`, and puts in the block what they leave out of `demand`.
    fn pack(
        &self,
        builder: &mut Builder,
        demand: Demand,
        registers: &Registers,
        parked: SlotSet,
        native: impl IntoIterator<Item = (Slot, Ty)>,
        unused: &str,
    ) -> Vec<String> {
        let (mut values, mut rest) = (Vec::new(), demand.slots());
        for (slot, ty) in native {
            let value = match rest.contains(slot) {
                true if parked.contains(slot) => self.load_from_block(builder, slot, ty),
                true => builder.low(&self.value(slot, registers), ty),
                false => Operand::new(ty, unused),
            };
            values.push(value.to_string());
            if self.fits(demand, slot, ty) {
                rest = rest - SlotSet::of(slot);
            }
        }
        self.park(builder, rest - parked, registers);
        values
    }

    fn unpack(&self, builder: &mut Builder, demand: Demand, native: &Registers) -> Registers {
        let register = |slot| {
            let (ty, low) = (self.register_type(slot), native.get(&slot));
            let above = match low {
                Some(low) if self.fits(demand, slot, low.ty) => Operand::constant(ty, 0),
                _ => self.load_from_block(builder, slot, ty),
            };
            (slot, low.map_or(above.clone(), |low| builder.widen(low, Upper::Keep, &above)))
        };
        demand.slots().iter().map(register).collect()
    }

    fn fits(&self, demand: Demand, slot: Slot, ty: Ty) -> bool {
        demand.get(slot).is_none_or(|need| need.bits.min(self.isa().register(slot).bits) <= ty.bits())
    }
}

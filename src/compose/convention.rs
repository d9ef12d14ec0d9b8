//! How lifted functions call one another.
//!
//! Most take and return just the registers that they use. Those called through pointers, or by
//! tail calls that form a cycle, share one LLVM type: as many integers and doubles as every target
//! passes in registers, with the rest in a thread-local block. So such a tail call needs no stack,
//! and native code can call the pointer too, where each argument fills its register.

use std::collections::BTreeMap;

use super::ir::{Builder, Operand, llvm, register_type};
use super::liveness::Signature;
use super::module::Writer;
use crate::effect::{Cast, Ty};
use crate::headers::Prototype;
use crate::isa::{Slot, SlotSet};

pub type Registers = BTreeMap<Slot, Operand>;

/// The boundary's signal handlers save the block, so they know its name and size too.
const BLOCK: &str = "forklift_registers";
const BLOCK_BYTES: usize = 16 + 16 * SlotSet::CAPACITY;
const SHARED_RESULT: &str = "{ i64, double }";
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

/// A call in the making.
pub struct Call<'a> {
    pub function: &'a str,
    pub signature: Signature,
    /// Registers that this lacks are passed as zero.
    pub registers: &'a Registers,
    pub stack: &'a StackArguments,
}

impl Writer<'_> {
    pub fn register_type(&self, slot: Slot) -> Ty {
        register_type(self.isa().register(slot).bits)
    }

    pub fn heading(&self, global: &str, signature: Signature) -> String {
        let parameters: Vec<String> = match signature.shared {
            true => self.native_arguments().map(|(slot, ty)| self.parameter(slot, ty).to_string()).collect(),
            false => {
                let registers =
                    signature.inputs.iter().map(|slot| (slot, self.parameter(slot, self.register_type(slot))));
                self.own_arguments(signature, &registers.collect(), &StackArguments::parameters())
            }
        };
        format!("{} {global}({}) nounwind", self.result_type(signature), parameters.join(", "))
    }

    /// The inputs of the function being written. This also defines [`StackArguments::parameters`].
    pub fn parameters(&self, builder: &mut Builder, signature: Signature) -> Registers {
        if !signature.shared {
            return signature
                .inputs
                .iter()
                .map(|slot| (slot, self.parameter(slot, self.register_type(slot))))
                .collect();
        }
        if signature.stack {
            builder.line(format_args!("%stack = load ptr, ptr {}", self.in_block(0)));
            builder.line(format_args!("%stack.size = load i64, ptr {}", self.in_block(8)));
        }
        let native = self.native_arguments().map(|(slot, ty)| (slot, self.parameter(slot, ty))).collect();
        self.unpack(builder, signature.inputs, &native)
    }

    pub fn call(&self, builder: &mut Builder, call: &Call) -> Registers {
        let (signature, result_type) = (call.signature, self.result_type(call.signature));
        let text = self.call_text(builder, call);
        if signature.outputs.is_empty() {
            builder.line(text);
            return Registers::new();
        }
        let result = builder.assign(text);
        let mut field = |((slot, ty), index): ((Slot, Ty), u32)| {
            (slot, builder.value(ty, format_args!("extractvalue {result_type} {result}, {index}")))
        };
        let outputs = signature.outputs.iter().map(|slot| (slot, self.register_type(slot)));
        if signature.shared {
            let native = self.native_results().into_iter().zip(0..).map(&mut field).collect();
            self.unpack(builder, signature.outputs, &native)
        } else if signature.outputs.len() == 1 {
            outputs.map(|(slot, ty)| (slot, Operand::new(ty, &result))).collect()
        } else {
            outputs.zip(0..).map(field).collect()
        }
    }

    /// Ends the block. Both functions must have the shared type.
    pub fn tail_call(&self, builder: &mut Builder, call: &Call) {
        let text = self.call_text(builder, call);
        let result = builder.assign(format_args!("musttail {text}"));
        builder.line(format_args!("ret {SHARED_RESULT} {result}"));
    }

    pub fn ret(&self, builder: &mut Builder, signature: Signature, registers: &Registers) {
        let result_type = self.result_type(signature);
        let values = match signature.shared {
            true => self.pack(builder, signature.outputs, registers, self.native_results(), "zeroinitializer"),
            false => signature.outputs.iter().map(|slot| self.value(slot, registers)).collect(),
        };
        let result = match &values[..] {
            [] => String::new(),
            [only] => only.name.clone(),
            values => values.iter().zip(0..).fold("poison".to_owned(), |partial, (value, index): (_, u32)| {
                builder.assign(format_args!("insertvalue {result_type} {partial}, {value}, {index}"))
            }),
        };
        builder.line(format_args!("ret {result_type} {result}"));
    }

    pub fn value(&self, slot: Slot, registers: &Registers) -> Operand {
        registers.get(&slot).cloned().unwrap_or_else(|| Operand::constant(self.register_type(slot), 0))
    }

    fn call_text(&self, builder: &mut Builder, &Call { function, signature, registers, stack }: &Call) -> String {
        let arguments = if signature.shared {
            if signature.stack {
                builder.line(format_args!("store ptr {}, ptr {}", stack.pointer, self.in_block(0)));
                builder.line(format_args!("store i64 {}, ptr {}", stack.size, self.in_block(8)));
            }
            let native = self.pack(builder, signature.inputs, registers, self.native_arguments(), "poison");
            native.iter().map(Operand::to_string).collect()
        } else {
            self.own_arguments(signature, registers, stack)
        };
        format!("call {} {function}({})", self.result_type(signature), arguments.join(", "))
    }

    fn own_arguments(&self, signature: Signature, registers: &Registers, stack: &StackArguments) -> Vec<String> {
        let values = signature.inputs.iter().map(|slot| self.value(slot, registers).to_string());
        values.chain(signature.stack.then(|| format!("ptr {}, i64 {}", stack.pointer, stack.size))).collect()
    }

    fn result_type(&self, signature: Signature) -> String {
        match &signature.outputs.iter().map(|slot| llvm(self.register_type(slot))).collect::<Vec<_>>()[..] {
            _ if signature.shared => SHARED_RESULT.into(),
            [] => "void".into(),
            [only] => only.clone(),
            types => format!("{{ {} }}", types.join(", ")),
        }
    }

    fn parameter(&self, slot: Slot, ty: Ty) -> Operand {
        Operand::new(ty, format!("%{}", self.isa().register(slot).name))
    }

    /// The registers whose low words the shared type holds.
    fn native_arguments(&self) -> impl Iterator<Item = (Slot, Ty)> {
        let abi = &self.isa().abi;
        let integers = abi.integer_arguments.iter().take(Prototype::N_COMMON_INTEGERS).map(|&slot| (slot, Ty::I64));
        integers.chain(abi.float_arguments.iter().take(Prototype::N_COMMON_FLOATS).map(|&slot| (slot, DOUBLE)))
    }

    fn native_results(&self) -> [(Slot, Ty); 2] {
        let abi = &self.isa().abi;
        [(abi.integer_results[0], Ty::I64), (abi.float_results[0], DOUBLE)]
    }

    /// Returns a value for each of `native`, and puts in the block what they leave out of `slots`.
    fn pack(
        &self,
        builder: &mut Builder,
        slots: SlotSet,
        registers: &Registers,
        native: impl IntoIterator<Item = (Slot, Ty)>,
        unused: &str,
    ) -> Vec<Operand> {
        let (mut values, mut rest) = (Vec::new(), slots);
        for (slot, ty) in native {
            let whole = self.value(slot, registers);
            values.push(if slots.contains(slot) { builder.low(&whole, ty) } else { Operand::new(ty, unused) });
            if whole.ty.bits() == ty.bits() {
                rest = rest - SlotSet::of(slot);
            }
        }
        for slot in rest.iter() {
            builder.line(format_args!("store {}, ptr {}", self.value(slot, registers), self.home(slot)));
        }
        values
    }

    fn unpack(&self, builder: &mut Builder, slots: SlotSet, native: &Registers) -> Registers {
        let register = |slot| {
            let ty = self.register_type(slot);
            let whole = match native.get(&slot) {
                Some(low) if low.ty.bits() == ty.bits() => builder.cast(Cast::Bitcast, low, ty),
                low => {
                    let stored = builder.value(ty, format_args!("load {}, ptr {}", llvm(ty), self.home(slot)));
                    low.map_or(stored.clone(), |low| builder.widen(low, crate::effect::Upper::Keep, &stored))
                }
            };
            (slot, whole)
        };
        slots.iter().map(register).collect()
    }

    fn home(&self, slot: Slot) -> String {
        self.in_block(16 + 16 * usize::from(slot))
    }

    fn in_block(&self, offset: usize) -> String {
        let block = self.require(BLOCK, |global| {
            format!("{global} = weak thread_local global [{BLOCK_BYTES} x i8] zeroinitializer, align 16")
        });
        format!("getelementptr (i8, ptr {block}, i64 {offset})")
    }
}

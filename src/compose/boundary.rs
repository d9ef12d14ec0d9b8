//! Where lifted code meets C: registers become typed arguments for calls into the library, and
//! arguments become registers when the library calls `main`, a constructor or a callback.

use std::collections::BTreeMap;

use super::Analysis;
use super::ir::{Builder, Operand, llvm};
use super::liveness::Signature;
use super::module::{StackArguments, Writer, integer};
use super::trace::Callee;
use crate::effect::{Ty, Upper};
use crate::headers::{Format, Prototype, Scalar};
use crate::isa::{Abi, Slot};
use crate::read::SectionKind;

/// `recompile` supplies this, from runtime.c.
pub const VA_LIST_BUILDER: &str = "forklift_va_list";

const INT: Scalar = Scalar::Integer { bits: 32, signed: true };
const DEFAULT_PRIORITY: u32 = 65535;

/// Where the source ABI puts a prototype's parameters.
struct Placement<'a> {
    /// A register, or else an offset among the stack arguments.
    parameters: Vec<Result<Slot, u64>>,
    result: Option<Slot>,
    /// What is left for variadic arguments.
    integers: &'a [Slot],
    floats: &'a [Slot],
    stack_bytes: u64,
}

impl<'a> Placement<'a> {
    fn of(abi: &'a Abi, prototype: &Prototype) -> Self {
        let is_float = |scalar: &Scalar| matches!(scalar, Scalar::Float { .. });
        let (mut integers, mut floats, mut stack_bytes) = (abi.integer_arguments.iter(), abi.float_arguments.iter(), 0);
        let mut place = |scalar| {
            if is_float(scalar) { floats.next() } else { integers.next() }.copied().ok_or_else(|| {
                stack_bytes += 8;
                stack_bytes - 8
            })
        };
        Placement {
            parameters: prototype.parameters.iter().map(&mut place).collect(),
            result: prototype
                .result
                .as_ref()
                .map(|result| if is_float(result) { abi.float_results[0] } else { abi.integer_results[0] }),
            integers: integers.as_slice(),
            floats: if abi.floats_in_integer_registers { &[] } else { floats.as_slice() },
            stack_bytes,
        }
    }
}

impl Analysis<'_> {
    pub fn library_signature(&self, name: &str) -> Signature {
        let Ok(function) = self.libc.function(name) else { return Signature::default() };
        let placement = Placement::of(&self.program.isa.abi, &function.prototype);
        let variadic = placement.integers.iter().chain(placement.floats).filter(|_| function.format.is_some());
        Signature {
            inputs: placement.parameters.iter().flatten().chain(variadic).copied().collect(),
            outputs: placement.result.into_iter().collect(),
            stack: function.format.is_some() || placement.stack_bytes > 0,
        }
    }
}

impl Writer<'_> {
    /// A function in the lifted convention that calls the library's `name`.
    pub fn import(&self, name: &str) -> String {
        self.require(&format!("{name} import"), |global| {
            let function = self.analysis.libc.function(name).expect("a refused program is not written");
            let (prototype, signature) = (&function.prototype, self.analysis.library_signature(name));
            let (placement, registers) =
                (Placement::of(&self.analysis.program.isa.abi, prototype), self.parameters(signature));
            let mut builder = Builder::default();
            let mut values = Vec::new();
            for (scalar, place) in prototype.parameters.iter().zip(&placement.parameters) {
                let whole = place.map(|slot| registers[&slot].clone()).unwrap_or_else(|offset| {
                    let pointer = builder.assign(format_args!("getelementptr i8, ptr %stack, i64 {offset}"));
                    builder.value(Ty::I64, format_args!("load i64, ptr {pointer}"))
                });
                values.push(self.to_c(&mut builder, scalar, &whole));
            }
            let mut types: Vec<String> = prototype.parameters.iter().map(parameter_type).collect();
            if let Some(format) = &function.format {
                values.push(self.va_list(&mut builder, format, &values[format.parameter], &placement, &registers));
                types.push("ptr".into());
            }
            let result_type = result_type(prototype);
            let symbol = self.declare(
                function.format.as_ref().map_or(name, |format| &format.with_list),
                &result_type,
                &types.join(", "),
            );
            let arguments: Vec<String> = types.iter().zip(&values).map(|(ty, value)| format!("{ty} {value}")).collect();
            let call = format!("call {result_type} {symbol}({})", arguments.join(", "));
            let mut results = BTreeMap::new();
            match prototype.result.as_ref().zip(placement.result) {
                Some((scalar, slot)) => {
                    let result = builder.assign(call);
                    results.insert(slot, self.to_register(&mut builder, scalar, &result, slot));
                }
                None => builder.line(call),
            }
            self.ret(&mut builder, signature, &results);
            builder.define(&format!("internal {} alwaysinline", self.heading(global, signature)))
        })
    }

    /// The source's registers do not keep integers and floats in order, so the format is walked at run time.
    fn va_list(
        &self,
        builder: &mut Builder,
        format: &Format,
        text: &str,
        placement: &Placement,
        registers: &BTreeMap<Slot, Operand>,
    ) -> String {
        let mut spill = |slots: &[Slot]| {
            let array = builder.assign(format_args!("alloca [{} x i64]", slots.len()));
            for (index, slot) in slots.iter().enumerate() {
                let (value, element) = (
                    builder.low(&registers[slot], Ty::I64),
                    builder.assign(format_args!("getelementptr i64, ptr {array}, i64 {index}")),
                );
                builder.line(format_args!("store {value}, ptr {element}"));
            }
            format!("ptr {array}, i64 {}", slots.len())
        };
        let (integers, floats) = (spill(placement.integers), spill(placement.floats));
        let stack = builder.assign(format_args!("getelementptr i8, ptr %stack, i64 {}", placement.stack_bytes));
        let stack_size = builder.assign(format_args!("sub i64 %stack.size, {}", placement.stack_bytes));
        // Each argument takes at least one character, and the list itself at most four words.
        let length = builder.assign(format_args!("call i64 {}(ptr {text})", self.declare("strlen", "i64", "ptr")));
        let n_words = builder.assign(format_args!("add i64 {length}, 4"));
        let storage = builder.assign(format_args!("alloca i64, i64 {n_words}, align 16"));
        let build = self.declare(VA_LIST_BUILDER, "ptr", "ptr, ptr, i64, i64, ptr, i64, ptr, i64, ptr, i64");
        let (scans, as_integers) =
            (u8::from(format.scans), u8::from(self.analysis.program.isa.abi.floats_in_integer_registers));
        builder.assign(format_args!("call ptr {build}(ptr {storage}, ptr {text}, i64 {scans}, i64 {as_integers}, {integers}, {floats}, ptr {stack}, i64 {stack_size})"))
    }

    /// `main`, and the tables of constructors and destructors.
    pub fn start_up(&self) -> Vec<String> {
        let program = self.analysis.program;
        let arguments = vec![INT, Scalar::Pointer, Scalar::Pointer];
        let main = Prototype { parameters: arguments.clone(), result: Some(INT) };
        let mut parts: Vec<String> =
            self.analysis.main.iter().map(|&index| self.export("", "@main", &Callee::Lifted(index), &main)).collect();
        for (kind, table, parameters) in
            [(SectionKind::Constructors, "ctors", arguments), (SectionKind::Destructors, "dtors", vec![])]
        {
            let prototype = Prototype { parameters, result: None };
            let mut rows = Vec::new();
            for section in program.sections.iter().filter(|section| section.kind == kind) {
                let priority =
                    section.name.rsplit('.').next().and_then(|digits| digits.parse().ok()).unwrap_or(DEFAULT_PRIORITY);
                for callee in section.pointers.iter().filter_map(|pointer| self.analysis.function_at(&pointer.plus)) {
                    rows.push(format!(
                        "{{ i32, ptr, ptr }} {{ i32 {priority}, ptr {}, ptr null }}",
                        self.callback(&callee, &prototype)
                    ));
                }
            }
            if !rows.is_empty() {
                parts.push(format!(
                    "@llvm.global_{table} = appending global [{} x {{ i32, ptr, ptr }}] [{}]",
                    rows.len(),
                    rows.join(", ")
                ));
            }
        }
        parts
    }

    fn callback(&self, callee: &Callee, prototype: &Prototype) -> String {
        let name = format!("{} as {}", self.entry_name(callee).trim_matches(['@', '"']), outline(prototype));
        self.require(&name, |global| self.export("internal ", global, callee, prototype))
    }

    /// A C function that calls `callee`.
    fn export(&self, linkage: &str, global: &str, callee: &Callee, prototype: &Prototype) -> String {
        let placement = Placement::of(&self.analysis.program.isa.abi, prototype);
        let (mut builder, mut registers, mut parameters) = (Builder::default(), BTreeMap::new(), Vec::new());
        for (index, (scalar, &slot)) in
            prototype.parameters.iter().zip(placement.parameters.iter().flatten()).enumerate()
        {
            parameters.push(format!("{} %p{index}", parameter_type(scalar)));
            registers.insert(slot, self.to_register(&mut builder, scalar, &format!("%p{index}"), slot));
        }
        let none = StackArguments { pointer: "null".into(), size: "0".into() };
        let results =
            self.call(&mut builder, &self.function(callee), self.analysis.signature(callee), &registers, &none);
        registers.extend(results);
        let result = prototype.result.as_ref().zip(placement.result).map(|(scalar, slot)| {
            let whole = registers.remove(&slot).unwrap_or_else(|| Operand::constant(self.register_type(slot), 0));
            self.to_c(&mut builder, scalar, &whole)
        });
        let plain_type = prototype.result.as_ref().map_or("void".into(), c_type);
        builder.line(format_args!("ret {plain_type} {}", result.unwrap_or_default()));
        builder.define(&format!("{linkage}{} {global}({})", result_type(prototype), parameters.join(", ")))
    }

    /// A function that maps a lifted function pointer to the same function as a C callback.
    fn callback_finder(&self, prototype: &Prototype) -> String {
        self.require(&format!("callback {}", outline(prototype)), |global| {
            let mut builder = Builder::default();
            let mut found = builder.assign("inttoptr i64 %lifted to ptr");
            for callee in &self.analysis.address_taken {
                let is_it = builder.assign(format_args!("icmp eq i64 %lifted, {}", integer(&self.entry_name(callee))));
                found = builder
                    .assign(format_args!("select i1 {is_it}, ptr {}, ptr {found}", self.callback(callee, prototype)));
            }
            builder.line(format_args!("ret ptr {found}"));
            builder.define(&format!("internal ptr {global}(i64 %lifted)"))
        })
    }

    fn to_c(&self, builder: &mut Builder, scalar: &Scalar, whole: &Operand) -> String {
        match scalar {
            Scalar::Integer { bits, .. } => builder.low(whole, Ty::int(*bits)).name,
            Scalar::Float { bits } => builder.low(whole, Ty::float(*bits)).name,
            Scalar::Pointer => builder.assign(format_args!("inttoptr {whole} to ptr")),
            Scalar::Callback(prototype) => {
                builder.assign(format_args!("call ptr {}({whole})", self.callback_finder(prototype)))
            }
        }
    }

    fn to_register(&self, builder: &mut Builder, scalar: &Scalar, value: &str, slot: Slot) -> Operand {
        let (value, upper) = match *scalar {
            Scalar::Integer { bits, .. } => {
                (Operand::new(Ty::int(bits), value), if is_sign_extended(scalar) { Upper::Sign } else { Upper::Zero })
            }
            Scalar::Float { bits } => (
                Operand::new(Ty::float(bits), value),
                if self.analysis.program.isa.abi.boxed_floats { Upper::Ones } else { Upper::Zero },
            ),
            Scalar::Pointer | Scalar::Callback(_) => {
                (builder.value(Ty::I64, format_args!("ptrtoint ptr {value} to i64")), Upper::Zero)
            }
        };
        builder.widen(&value, upper, &Operand::constant(self.register_type(slot), 0))
    }
}

/// RISC-V wants even an unsigned 32-bit value sign-extended, and the others do not mind.
fn is_sign_extended(scalar: &Scalar) -> bool {
    matches!(scalar, Scalar::Integer { bits: 32, .. } | Scalar::Integer { signed: true, .. })
}

fn c_type(scalar: &Scalar) -> String {
    match *scalar {
        Scalar::Integer { bits, .. } => llvm(Ty::int(bits)),
        Scalar::Float { bits } => llvm(Ty::float(bits)),
        Scalar::Pointer | Scalar::Callback(_) => "ptr".into(),
    }
}

fn extension(scalar: &Scalar) -> &'static str {
    match scalar {
        Scalar::Integer { bits: ..64, .. } if is_sign_extended(scalar) => "signext",
        Scalar::Integer { bits: ..64, .. } => "zeroext",
        _ => "",
    }
}

fn parameter_type(scalar: &Scalar) -> String {
    format!("{} {}", c_type(scalar), extension(scalar)).trim().to_owned()
}

fn result_type(prototype: &Prototype) -> String {
    prototype
        .result
        .as_ref()
        .map_or("void".into(), |scalar| format!("{} {}", extension(scalar), c_type(scalar)).trim().to_owned())
}

fn outline(prototype: &Prototype) -> String {
    format!(
        "{}({})",
        result_type(prototype),
        prototype.parameters.iter().map(parameter_type).collect::<Vec<_>>().join(", ")
    )
}

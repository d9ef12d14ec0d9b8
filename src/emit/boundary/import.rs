//! Calls from lifted code to native functions.

use super::crossing::Crossing;
use super::glue::Glue;
use super::types::{extension, ir_type, outline, scalar_result};
use crate::emit::builder::Builder;
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::headers::{Format, Prototype, Type, boundary::PREFIX};
use crate::inferred::Unnamed;
use crate::ir::placement::{Home, Passing, Placement};
use crate::ir::{Formatted, FunctionId, Signature};
use crate::isa::SlotSet;
use crate::llvm::quoted;

/// How a native function gets the arguments that its prototype does not name.
#[derive(Clone, Copy)]
pub enum Extra {
    None,
    /// As a `va_list`, made at run time by walking a format.
    Listed(Format),
    /// As the call's last parameters, after this many.
    After(usize),
    /// `recompile` passes them on, and keeps the results that it does not name.
    Unnamed,
}

impl Writer<'_> {
    /// A function in the lifted convention that calls the external `name`.
    pub fn import(&self, name: &str) -> String {
        self.require(&format!("{name} import"), |global| {
            if let Some(import) = self.module.imports.get(name) {
                return self.define_import(
                    global,
                    import.signature,
                    &self.declare_inferred(name),
                    &import.prototype,
                    Extra::Unnamed,
                );
            }
            let entity = self.module.externals.find(name).expect("what is refused is not written");
            let function = entity.function.as_ref().expect("only functions are called");
            let (prototype, mut symbol) = (&function.prototype, entity.symbol.clone());
            if prototype.needs_glue() {
                let plain = format!("{PREFIX}call_{name}");
                self.add_glue(Glue { prototype, native: &symbol, plain: &plain }.import());
                symbol = plain;
            }
            let callee = self.declare(&symbol, &result_type(prototype), &parameter_types(prototype).join(", "));
            let extra = function.format.map_or(Extra::None, Extra::Listed);
            self.define_import(global, self.module.library_signature(name), &callee, prototype, extra)
        })
    }

    pub fn declare_inferred(&self, name: &str) -> String {
        let prototype = &self.module.imports[name].prototype;
        self.declare(name, &result_type(prototype), &parameter_types(prototype).join(", "))
    }

    /// The same for a lifted function that is written as a C function.
    pub fn adapter(&self, function: FunctionId, prototype: &Prototype) -> String {
        let (name, signature) = (self.names.function(function), self.module.functions[function].signature);
        let define =
            |global: &str| self.define_import(global, signature, &format!("@{}", quoted(name)), prototype, Extra::None);
        self.require(&format!("{name} adapter"), define)
    }

    pub fn import_formatted(&self, call: &Formatted) -> String {
        let Formatted { name, prototype, n_named } = call;
        self.require(&format!("{name} import {}", outline(prototype)), |global| {
            let callee = self.declare(name, &result_type(prototype), &variadic_types(prototype, *n_named));
            self.define_import(
                global,
                Placement::of_call(&self.isa().abi, prototype, *n_named).imported(prototype),
                &callee,
                prototype,
                Extra::After(*n_named),
            )
        })
    }

    fn define_import(
        &self,
        global: &str,
        signature: Signature,
        callee: &str,
        prototype: &Prototype,
        extra: Extra,
    ) -> String {
        let mut builder = Builder::default();
        let registers = self.parameters(&mut builder, signature);
        self.name_caller(&mut builder, callee);
        self.guard_modes(&mut builder, callee);
        let mut results = self.call_native(&mut builder, callee, prototype, extra, registers);
        if let Extra::Unnamed = extra {
            let (abi, mut crossing) =
                (&self.isa().abi, Crossing { writer: self, builder: &mut builder, registers: results });
            let unnamed = signature.outputs.slots() - self.module.signature_of(prototype).outputs.slots();
            let all = [(abi.integer_results[0], Unnamed::IntegerResult), (abi.float_results[0], Unnamed::Float(0))];
            all.into_iter()
                .filter(|&(slot, _)| unnamed.contains(slot))
                .for_each(|(slot, variable)| crossing.fetch(variable, slot));
            results = crossing.registers;
        }
        self.ret(&mut builder, signature, &results, SlotSet::EMPTY);
        builder.define(&format!("internal {} alwaysinline", self.heading(global, signature)))
    }

    /// Returns the registers as the call leaves them.
    pub fn call_native(
        &self,
        builder: &mut Builder,
        callee: &str,
        prototype: &Prototype,
        extra: Extra,
        registers: Registers,
    ) -> Registers {
        let (n_named, call_type) = match extra {
            Extra::After(n_named) => {
                (n_named, format!("{} ({})", result_type(prototype), variadic_types(prototype, n_named)))
            }
            _ => (prototype.parameters.len(), result_type(prototype)),
        };
        let placement = Placement::of_call(&self.isa().abi, prototype, n_named);
        let mut crossing = Crossing { writer: self, builder, registers };
        let (mut values, mut walked) = (Vec::<String>::new(), None);
        for (ty, passing) in prototype.parameters.iter().zip(&placement.parameters) {
            let mut value = match passing {
                Passing::Scalar(home) => crossing.take(ty, *home),
                Passing::Rest => crossing.rest(&placement.rest),
                _ => crossing.aggregate(ty, passing, true),
            };
            if let (Extra::Listed(format), Type::Arguments | Type::VaList) = (extra, ty) {
                let begun = walked.insert(crossing.begin_call(ty, &value, &values[format.parameter], format));
                (values[format.parameter], value) = (begun.format.clone(), begun.list.clone());
            }
            values.push(value);
        }
        let result = prototype.result.as_ref().zip(placement.result.as_ref());
        let storage = result
            .filter(|_| scalar_result(prototype).is_none())
            .map(|(ty, passing)| crossing.aggregate(ty, passing, false));
        let typed = parameter_types(prototype).into_iter().zip(storage.iter().chain(&values));
        let arguments: Vec<String> = typed.map(|(ty, value)| format!("{ty} {value}")).collect();
        let call = format!("call {call_type} {callee}({})", arguments.join(", "));
        match result {
            Some((ty, Passing::Scalar(home))) => {
                let value = crossing.builder.assign(call);
                crossing.give(ty, &value, *home);
            }
            Some((ty, Passing::Pair(homes))) => {
                let pair = crossing.builder.assign(call);
                for (index, (half, &home)) in prototype.results().iter().zip(homes).enumerate() {
                    let value = crossing.builder.assign(format_args!("extractvalue {} {pair}, {index}", ir_type(ty)));
                    crossing.give(half, &value, home);
                }
            }
            _ => crossing.builder.line(call),
        }
        if let Some(walked) = walked {
            crossing.end_call(&walked);
        }
        match (&placement.result, storage) {
            (Some(Passing::Pieces(pieces)), Some(storage)) => crossing.give_pieces(pieces, &storage),
            (_, Some(storage)) => {
                crossing.give(&Type::Pointer, &storage, Home::Register(self.isa().abi.integer_results[0]))
            }
            _ => {}
        }
        crossing.registers
    }
}

impl Crossing<'_> {
    /// The address of an aggregate, which `is_input` or is yet to be written.
    fn aggregate(&mut self, ty: &Type, passing: &Passing, is_input: bool) -> String {
        match (ty, passing) {
            (Type::Aggregate(aggregate), Passing::Pieces(pieces)) => {
                let storage = self.builder.assign(format_args!("alloca [{} x i8], align 16", aggregate.bytes));
                self.take_pieces(if is_input { pieces } else { &[] }, &storage);
                storage
            }
            (_, Passing::Address(home)) => self.take(&Type::Pointer, *home),
            _ => unreachable!("an aggregate travels in pieces or by address"),
        }
    }
}

fn result_type(prototype: &Prototype) -> String {
    scalar_result(prototype).map_or("void".into(), ir_type)
}

fn variadic_types(prototype: &Prototype, n_named: usize) -> String {
    prototype.parameters[..n_named].iter().map(|ty| ir_type(ty) + ", ").collect::<String>() + "..."
}

fn parameter_types(prototype: &Prototype) -> Vec<String> {
    let hidden = prototype.result.iter().filter(|_| scalar_result(prototype).is_none());
    hidden
        .chain(&prototype.parameters)
        .map(|ty| format!("{} {}", ir_type(ty), extension(ty)).trim().to_owned())
        .collect()
}

//! Where lifted code meets C: registers become typed arguments for calls out, and arguments become
//! registers when native code calls in.
//!
//! Only the target's C compiler knows how it passes an aggregate. So the module handles aggregates
//! by address, and carries a few lines of C glue that `recompile` compiles for the target.

mod callbacks;
mod export;
mod import;
mod placement;
mod survey;

pub use import::Extra;

use super::Analysis;
use super::convention::Registers;
use super::demand::{Demand, Need};
use super::ir::{Builder, Operand, llvm};
use super::module::Writer;
use super::signatures::Signature;
use super::variadic::Formatted;
use crate::effect::{Cast, Ty, Upper};
use crate::headers::{Function, Prototype, Type};
use crate::isa::{Class, Slot};
use placement::{Home, Passing, Piece, Placement};

const SINGLE: Ty = Ty::float(32);

impl Analysis<'_> {
    /// What a call to the external `name` takes and gives, in the source's registers.
    pub fn library_signature(&self, name: &str) -> Signature {
        let signature = |found: &Function| imported(self.signature_of(&found.prototype));
        self.externals.function(name).map_or_else(|_| Signature::default(), signature)
    }

    pub fn formatted_signature(&self, call: &Formatted) -> Signature {
        imported(Placement::of_call(&self.program.isa.abi, &call.prototype, call.n_named).signature(&call.prototype))
    }

    pub fn signature_of(&self, prototype: &Prototype) -> Signature {
        Placement::of(&self.program.isa.abi, prototype).signature(prototype)
    }

    /// `None` if that parameter is not a scalar in a register.
    pub fn register_of(&self, prototype: &Prototype, parameter: usize) -> Option<Slot> {
        match Placement::of(&self.program.isa.abi, prototype).parameters.get(parameter)? {
            Passing::Scalar(Home::Register(slot)) => Some(*slot),
            _ => None,
        }
    }
}

/// Lifted code may count on how a result is extended to fill its register.
fn imported(signature: Signature) -> Signature {
    Signature { outputs: signature.outputs | Demand::of(signature.outputs.slots(), Need::WHOLE), ..signature }
}

/// The source's view of one call. Its stack arguments lie at `%stack`.
struct Crossing<'a> {
    writer: &'a Writer<'a>,
    builder: &'a mut Builder,
    registers: Registers,
}

impl Crossing<'_> {
    /// The scalar at `home`, as C takes it.
    fn take(&mut self, ty: &Type, home: Home) -> String {
        let whole = self.word(home);
        match ty {
            Type::Callback(prototype) => self.writer.native_pointer(self.builder, prototype, &whole),
            _ => match number_type(ty) {
                Some(SINGLE) if self.is_widened(home) => self.narrowed(&whole).name,
                Some(number) => self.builder.low(&whole, number).name,
                None => self.builder.pointer(&whole),
            },
        }
    }

    /// Puts a C scalar at `home`.
    fn give(&mut self, ty: &Type, value: &str, home: Home) {
        let value = match (ty, number_type(ty)) {
            (Type::Callback(prototype), _) => self.writer.lifted_pointer(self.builder, prototype, value),
            (_, Some(number)) => Operand::new(number, value),
            (_, None) => self.builder.integer(value),
        };
        let is_unsigned_word =
            self.writer.isa().abi.unsigned_words && matches!(ty, Type::Integer { signed: false, .. });
        self.put(&value, is_sign_extended(ty) && !is_unsigned_word, home);
    }

    fn take_pieces(&mut self, pieces: &[Piece], aggregate: &str) {
        for piece in pieces {
            let to = self.builder.offset(aggregate, piece.offset);
            if piece.bytes == 4 && self.is_widened(piece.home) {
                let word = self.word(piece.home);
                let single = self.narrowed(&word);
                self.builder.line(format_args!("store {single}, ptr {to}, align 1"));
            } else {
                let from = self.bytes_at(piece.home);
                self.builder.copy(&to, &from, piece.bytes);
            }
        }
    }

    fn give_pieces(&mut self, pieces: &[Piece], aggregate: &str) {
        for piece in pieces {
            let from = self.builder.offset(aggregate, piece.offset);
            if let Home::Stack(_) = piece.home {
                let to = self.bytes_at(piece.home);
                self.builder.copy(&to, &from, piece.bytes);
                continue;
            }
            let word = self.builder.assign("alloca i64");
            self.builder.line(format_args!("store i64 0, ptr {word}"));
            self.builder.copy(&word, &from, piece.bytes);
            let ty = Ty::int(if piece.bytes == 4 { 32 } else { 64 });
            let value = self.builder.value(ty, format_args!("load {}, ptr {word}", llvm(ty)));
            self.put(&value, true, piece.home);
        }
    }

    /// Whether a `float` at `home` is held as a `double`.
    fn is_widened(&self, home: Home) -> bool {
        let isa = self.writer.isa();
        isa.abi.widened_floats && matches!(home, Home::Register(slot) if isa.register(slot).class == Class::Float)
    }

    fn narrowed(&mut self, word: &Operand) -> Operand {
        let double = self.builder.low(word, Ty::float(64));
        self.builder.cast(Cast::FpTrunc, &double, SINGLE)
    }

    fn word(&mut self, home: Home) -> Operand {
        let Home::Register(slot) = home else {
            let pointer = self.bytes_at(home);
            return self.builder.value(Ty::I64, format_args!("load i64, ptr {pointer}"));
        };
        self.builder.low(&self.writer.value(slot, &self.registers), Ty::I64)
    }

    fn bytes_at(&mut self, home: Home) -> String {
        if let Home::Stack(offset) = home {
            return self.builder.offset("%stack", offset);
        }
        let (word, copy) = (self.word(home), self.builder.assign("alloca i64"));
        self.builder.line(format_args!("store {word}, ptr {copy}"));
        copy
    }

    fn put(&mut self, value: &Operand, is_signed: bool, home: Home) {
        if value.ty.bits() == 32 && self.is_widened(home) {
            let single = self.builder.low(value, SINGLE);
            let double = self.builder.cast(Cast::FpExt, &single, Ty::float(64));
            return self.put(&double, is_signed, home);
        }
        let isa = self.writer.isa();
        let integer = if is_signed { Upper::Sign } else { Upper::Zero };
        match home {
            Home::Register(slot) => {
                let upper = match isa.register(slot).class {
                    Class::Float if isa.abi.boxed_floats => Upper::Ones,
                    Class::Float => Upper::Zero,
                    _ => integer,
                };
                let whole = self.builder.widen(value, upper, &Operand::constant(self.writer.register_type(slot), 0));
                self.registers.insert(slot, whole);
            }
            Home::Stack(_) => {
                let (word, pointer) =
                    (self.builder.widen(value, integer, &Operand::constant(Ty::I64, 0)), self.bytes_at(home));
                self.builder.line(format_args!("store {word}, ptr {pointer}"));
            }
        }
    }
}

fn number_type(ty: &Type) -> Option<Ty> {
    match *ty {
        Type::Integer { bits, .. } => Some(Ty::int(bits)),
        Type::Char { .. } => Some(Ty::int(8)),
        Type::Float { bits } => Some(Ty::float(bits)),
        _ => None,
    }
}

/// One target wants even an unsigned 32-bit value sign-extended, and the others do not mind.
fn is_sign_extended(ty: &Type) -> bool {
    matches!(ty, Type::Integer { bits: 32, .. } | Type::Integer { signed: true, .. } | Type::Char { signed: true })
}

fn ir_type(ty: &Type) -> String {
    number_type(ty).map_or("ptr".into(), llvm)
}

/// For the side that makes a value. The side that receives one counts on nothing, as some ABIs demand.
fn extension(ty: &Type) -> &'static str {
    match ty {
        Type::Integer { bits: 64, .. } => "",
        Type::Integer { .. } | Type::Char { .. } if is_sign_extended(ty) => "signext ",
        Type::Integer { .. } | Type::Char { .. } => "zeroext ",
        _ => "",
    }
}

/// The result that comes back as a value. An aggregate is written through a first parameter.
fn scalar_result(prototype: &Prototype) -> Option<&Type> {
    prototype.result.as_ref().filter(|ty| !matches!(ty, Type::Aggregate(_)))
}

/// C for a function of `prototype` named `native`, and one named `plain` that takes aggregates by address.
/// Whichever `is_import` says is missing from the module is defined by a call to the other.
fn glue(prototype: &Prototype, native: &str, plain: &str, is_import: bool) -> String {
    let mut text = String::new();
    let mut name_type = |ty: &Type, role: &str| {
        text += &format!("typedef {} {plain}_{role};\n", ty.c_type());
        format!("{plain}_{role}")
    };
    let result = prototype.result.as_ref().map_or("void".into(), |ty| name_type(ty, "result"));
    let (mut by_value, mut by_address, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    let is_indirect = prototype.result.is_some() && scalar_result(prototype).is_none();
    by_address.extend(is_indirect.then(|| format!("{result} *result")));
    arguments.extend((is_indirect && !is_import).then(|| "&result".to_owned()));
    for (index, ty) in prototype.parameters.iter().enumerate() {
        let (name, is_aggregate) = (name_type(ty, &index.to_string()), matches!(ty, Type::Aggregate(_)));
        by_value.push(format!("{name} p{index}"));
        by_address.push(match *ty {
            // The module's side of a `char` keeps the source's sign.
            Type::Char { signed } => format!("{} p{index}", Type::Integer { bits: 8, signed }.c_type()),
            _ => format!("{name} {}p{index}", if is_aggregate { "*" } else { "" }),
        });
        arguments.push(format!(
            "{}p{index}",
            if !is_aggregate {
                ""
            } else if is_import {
                "*"
            } else {
                "&"
            }
        ));
    }
    let list = |items: Vec<String>| if items.is_empty() { "void".to_owned() } else { items.join(", ") };
    let plain_result = match scalar_result(prototype) {
        Some(&Type::Char { signed }) => Type::Integer { bits: 8, signed }.c_type(),
        Some(_) => result.clone(),
        None => "void".into(),
    };
    let native_heading = format!("{result} {plain}_native({})", list(by_value));
    let (plain_heading, arguments) = (format!("{plain_result} {plain}({})", list(by_address)), arguments.join(", "));
    text += &format!("{native_heading} __asm__(\"{native}\");\n{plain_heading};\n");
    text + &match (is_import, is_indirect) {
        (true, true) => format!("{plain_heading} {{ *result = {plain}_native({arguments}); }}\n"),
        (true, false) => format!("{plain_heading} {{ return {plain}_native({arguments}); }}\n"),
        (false, true) => format!("{native_heading} {{ {result} result; {plain}({arguments}); return result; }}\n"),
        (false, false) => format!("{native_heading} {{ return {plain}({arguments}); }}\n"),
    }
}

//! Moves C values in and out of the source's registers and stack.

use super::types::is_sign_extended;
use crate::effect::{Ty, Upper};
use crate::emit::builder::{Builder, Operand, llvm};
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::headers::Type;
use crate::ir::placement::{Home, Piece, number_type};
use crate::isa::Class;

const SINGLE: Ty = Ty::float(32);

/// The source's view of one call. Its stack arguments lie at `%stack`.
pub struct Crossing<'a> {
    pub writer: &'a Writer<'a>,
    pub builder: &'a mut Builder,
    pub registers: Registers,
}

impl Crossing<'_> {
    /// The scalar at `home`, as C takes it.
    pub fn take(&mut self, ty: &Type, home: Home) -> String {
        let whole = self.word(home);
        self.note(ty, "sent", &whole);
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
    pub fn give(&mut self, ty: &Type, value: &str, home: Home) {
        let value = match (ty, number_type(ty)) {
            (Type::Callback(prototype), _) => self.writer.lifted_pointer(self.builder, prototype, value),
            (Type::VaList, _) => self.source_list(value),
            (_, Some(number)) => Operand::new(number, value),
            (_, None) => self.builder.integer(value),
        };
        self.note(ty, "received", &value);
        let is_unsigned_word =
            self.writer.isa().abi.unsigned_words && matches!(ty, Type::Integer { signed: false, .. });
        self.put(&value, is_sign_extended(ty) && !is_unsigned_word, home);
    }

    /// Tells the boundary of a pointer that may be, or lead to, a function.
    fn note(&mut self, ty: &Type, direction: &str, pointer: &Operand) {
        match ty {
            Type::Untyped => self.writer.note_void(self.builder, direction, pointer),
            Type::Sharing(paths) => self.writer.note_shared(self.builder, pointer, paths),
            _ => {}
        }
    }

    pub fn take_pieces(&mut self, pieces: &[Piece], aggregate: &str) {
        for piece in pieces {
            let to = self.builder.offset(aggregate, piece.offset);
            if piece.bytes == 4 && self.is_widened(piece.home) {
                let word = self.word(piece.home);
                let single = self.narrowed(&word);
                self.builder.line(format_args!("store {single}, ptr {to}, align 1"));
            } else if piece.is_wide() {
                let value = self.bits(piece.home, piece.bytes);
                self.builder.line(format_args!("store {value}, ptr {to}, align 1"));
            } else {
                let from = self.bytes_at(piece.home);
                self.builder.copy(&to, &from, piece.bytes);
            }
        }
    }

    pub fn give_pieces(&mut self, pieces: &[Piece], aggregate: &str) {
        for piece in pieces {
            let from = self.builder.offset(aggregate, piece.offset);
            if let Home::Stack(_) = piece.home {
                let to = self.bytes_at(piece.home);
                self.builder.copy(&to, &from, piece.bytes);
                continue;
            }
            if piece.is_wide() {
                let ty = Ty::int(8 * piece.bytes as u32);
                let value = self.builder.value(ty, format_args!("load {}, ptr {from}, align 1", llvm(ty)));
                self.put(&value, false, piece.home);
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
        self.builder.narrow_float(&double)
    }

    pub fn word(&mut self, home: Home) -> Operand {
        self.bits(home, 8)
    }

    /// The first `bytes` at `home`, as an integer.
    pub fn bits(&mut self, home: Home, bytes: u64) -> Operand {
        let ty = Ty::int(8 * bytes as u32);
        let Home::Register(slot) = home else {
            let pointer = self.bytes_at(home);
            return self.builder.value(ty, format_args!("load {}, ptr {pointer}", llvm(ty)));
        };
        self.builder.low(&self.writer.value(slot, &self.registers), ty)
    }

    pub fn bytes_at(&mut self, home: Home) -> String {
        if let Home::Stack(offset) = home {
            return self.builder.offset("%stack", offset);
        }
        let (word, copy) = (self.word(home), self.builder.assign("alloca i64"));
        self.builder.line(format_args!("store {word}, ptr {copy}"));
        copy
    }

    pub fn put(&mut self, value: &Operand, is_signed: bool, home: Home) {
        if value.ty.bits() == 32 && self.is_widened(home) {
            let single = self.builder.low(value, SINGLE);
            let double = self.builder.widen_float(&single);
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

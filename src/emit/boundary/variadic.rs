//! Variadic arguments that cross the boundary, either way. `configs/boundary/formats.c` and `lists.c` do the work.

use super::crossing::Crossing;
use crate::effect::Ty;
use crate::emit::builder::{Builder, Operand};
use crate::emit::writer::Writer;
use crate::headers::{Format, Type, boundary::PREFIX};
use crate::ir::Function;
use crate::ir::placement::{Free, Home};
use crate::isa::Slot;

/// What the boundary may need for a list in the source's form.
const LIST_BYTES: u64 = 160 * 8;
/// How much of native code's stack is taken for arguments.
pub const UNNAMED_STACK_BYTES: u64 = 128 * 8;

/// A call whose format has been walked.
pub struct Walked {
    storage: String,
    pub format: String,
    pub list: String,
}

impl Crossing<'_> {
    /// The boundary's `struct forklift_arguments`.
    pub fn rest(&mut self, free: &Free) -> String {
        let abi = &self.writer.isa().abi;
        let mut spill = |slots: &[Slot], bytes: u64| {
            let array = self.builder.assign(format_args!("alloca [{} x i8], align 16", bytes * slots.len() as u64));
            for (&slot, offset) in slots.iter().zip((0..).step_by(bytes as usize)) {
                let (value, element) = (self.bits(Home::Register(slot), bytes), self.builder.offset(&array, offset));
                self.builder.line(format_args!("store {value}, ptr {element}"));
            }
            [format!("ptr {array}"), format!("i64 {}", slots.len())]
        };
        let has_pairs = abi.has_variadic_quads();
        let mut fields = [spill(free.integers, 8), spill(free.floats, if has_pairs { 16 } else { 8 })].concat();
        let stack = self.bytes_at(Home::Stack(free.stack_bytes));
        let stack_bytes = self.builder.assign(format_args!("sub i64 %stack.size, {}", free.stack_bytes));
        let stack_words = self.builder.assign(format_args!("ashr i64 {stack_bytes}, 3"));
        let style = if has_pairs { 2 } else { u8::from(abi.floats_in_integer_registers) };
        fields.extend([format!("ptr {stack}"), format!("i64 {stack_words}"), format!("i64 {style}")]);
        let rest = self.builder.assign(format_args!("alloca [{} x i64]", fields.len()));
        for (field, offset) in fields.iter().zip((0..).step_by(8)) {
            let place = self.builder.offset(&rest, offset);
            self.builder.line(format_args!("store {field}, ptr {place}"));
        }
        rest
    }

    /// Makes the target's `va_list` for `arguments`, by walking `text` at run time.
    pub fn begin_call(&mut self, ty: &Type, arguments: &str, text: &str, format: Format) -> Walked {
        let style = u8::from(format.scans) | u8::from(*ty == Type::VaList) << 1 | u8::from(format.is_wide) << 2;
        let measure = self.writer.declare(&format!("{PREFIX}call_words"), "i64", "ptr, i64");
        let begin = self.writer.declare(&format!("{PREFIX}begin_call"), "ptr", "ptr, ptr, i64, ptr");
        let n_words = self.builder.assign(format_args!("call i64 {measure}(ptr {text}, i64 {style})"));
        let storage = self.builder.assign(format_args!("alloca i64, i64 {n_words}, align 16"));
        let list = self
            .builder
            .assign(format_args!("call ptr {begin}(ptr {storage}, ptr {text}, i64 {style}, ptr {arguments})"));
        Walked { format: self.builder.assign(format_args!("load ptr, ptr {storage}")), storage, list }
    }

    pub fn end_call(&mut self, walked: &Walked) {
        let end = self.writer.declare(&format!("{PREFIX}end_call"), "void", "ptr");
        self.builder.line(format_args!("call void {end}(ptr {})", walked.storage));
    }

    /// The target's `list`, as the source passes one.
    pub fn source_list(&mut self, list: &str) -> Operand {
        let (convert, storage) =
            (self.writer.declare(&format!("{PREFIX}source_list"), "ptr", "ptr, ptr"), self.list_storage());
        let converted = self.builder.assign(format_args!("call ptr {convert}(ptr {storage}, ptr {list})"));
        self.builder.integer(&converted)
    }

    /// Gives `function` what is left in the target's `list`, for its unnamed arguments.
    pub fn give_rest(&mut self, list: &str, free: &Free, function: &Function) {
        let stack = self.bytes_at(Home::Stack(free.stack_bytes));
        if function.hands_on_arguments {
            let (hand_on, storage) =
                (self.writer.declare(&format!("{PREFIX}hand_on"), "void", "ptr, ptr, ptr"), self.list_storage());
            return self.builder.line(format_args!("call void {hand_on}(ptr {list}, ptr {storage}, ptr {stack})"));
        }
        let reads_floats = free.floats.iter().any(|&slot| function.signature.inputs.slots().contains(slot));
        let floats = if reads_floats && !self.writer.isa().abi.floats_in_integer_registers { free.floats } else { &[] };
        let arrays = [free.integers, floats]
            .map(|slots| (slots, self.builder.assign(format_args!("alloca [{} x i64]", slots.len()))));
        let spread = self.writer.declare(&format!("{PREFIX}spread"), "void", "ptr, ptr, i64, ptr, i64, ptr");
        let [integers, floats_too] =
            arrays.each_ref().map(|(slots, array)| format!("ptr {array}, i64 {}", slots.len()));
        self.builder.line(format_args!("call void {spread}(ptr {list}, {integers}, {floats_too}, ptr {stack})"));
        for (slots, array) in arrays {
            for (&slot, offset) in slots.iter().zip((0..).step_by(8)) {
                let element = self.builder.offset(&array, offset);
                let word = self.builder.value(Ty::I64, format_args!("load i64, ptr {element}"));
                self.put(&word, false, Home::Register(slot));
            }
        }
        if let Some(count) = self.writer.isa().abi.float_count {
            self.put(&Operand::constant(Ty::I64, floats.len() as u128), false, Home::Register(count));
        }
    }

    fn list_storage(&mut self) -> String {
        self.builder.assign(format_args!("alloca [{LIST_BYTES} x i8], align 16"))
    }
}

impl Writer<'_> {
    /// Goes before each call of a function that hands on its arguments. `first` is the address of those on its stack.
    pub fn replace_lists(&self, builder: &mut Builder, free: &Free, first: &Operand) {
        let replace = self.declare(&format!("{PREFIX}replace_lists"), "void", "ptr, i64, ptr, i64, i64, i64");
        let [start, end] = ["%frame", "%arguments"].map(|pointer| builder.integer(pointer));
        let (bytes, first) = (builder.plain("sub", &end, &start), builder.pointer(first));
        let passed = builder.assign(format_args!("sub i64 %stack.size, {}", free.stack_bytes));
        let (n_integers, n_floats) = (free.integers.len(), free.floats.len());
        builder.line(format_args!(
            "call void {replace}(ptr %frame, {bytes}, ptr {first}, i64 {passed}, i64 {n_integers}, i64 {n_floats})"
        ));
    }
}

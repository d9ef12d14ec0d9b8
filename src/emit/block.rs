//! The thread's block of registers, which holds what a call does not pass as LLVM's values.

use super::builder::{Builder, Operand, llvm};
use super::convention::Registers;
use super::writer::Writer;
use crate::effect::Ty;
use crate::isa::{Slot, SlotSet};

/// The boundary's signal handlers save the block, so they know its name and size too.
const BLOCK: &str = "forklift_registers";
const BLOCK_BYTES: usize = 16 + 16 * SlotSet::CAPACITY;

impl Writer<'_> {
    /// One that `registers` lacks holds nothing of use, unless it is the return address.
    pub fn park(&self, builder: &mut Builder, slots: SlotSet, registers: &Registers) {
        let matters = |slot: &Slot| registers.contains_key(slot) || *slot == self.isa().abi.return_address_slot();
        for slot in slots.iter().filter(matters) {
            builder.line(format_args!("store {}, ptr {}", self.value(slot, registers), self.home(slot)));
        }
    }

    pub fn unpark(&self, builder: &mut Builder, slots: SlotSet) -> Registers {
        slots.iter().map(|slot| (slot, self.load_from_block(builder, slot, self.register_type(slot)))).collect()
    }

    /// Parks `slots` as a function of the shared type begins. The block has all of them but what that type carries.
    pub fn park_arguments(&self, builder: &mut Builder, slots: SlotSet, registers: &Registers) {
        self.park_words(builder, self.native_arguments().filter(|(slot, _)| slots.contains(*slot)), registers);
    }

    /// The same once one has returned.
    pub fn park_results(&self, builder: &mut Builder, slots: SlotSet, registers: &Registers) {
        self.park_words(
            builder,
            self.native_results().into_iter().filter(|(slot, _)| slots.contains(*slot)),
            registers,
        );
    }

    fn park_words(&self, builder: &mut Builder, words: impl Iterator<Item = (Slot, Ty)>, registers: &Registers) {
        for (slot, ty) in words {
            let word = builder.low(&self.value(slot, registers), ty);
            builder.line(format_args!("store {word}, ptr {}", self.home(slot)));
        }
    }

    pub fn load_from_block(&self, builder: &mut Builder, slot: Slot, ty: Ty) -> Operand {
        builder.value(ty, format_args!("load {}, ptr {}", llvm(ty), self.home(slot)))
    }

    fn home(&self, slot: Slot) -> String {
        self.in_block(16 + 16 * usize::from(slot))
    }

    pub fn in_block(&self, offset: usize) -> String {
        // A library that is opened late has little room for thread-local data, so it uses the loader's block.
        let block = self.require(BLOCK, |global| match self.module.program.is_linked() {
            true => format!("{global} = external thread_local global [{BLOCK_BYTES} x i8], align 16"),
            false => format!("{global} = weak thread_local global [{BLOCK_BYTES} x i8] zeroinitializer, align 16"),
        });
        format!("getelementptr (i8, ptr {block}, i64 {offset})")
    }
}

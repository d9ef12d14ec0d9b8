//! One operation. All that it reads is read before anything is written.

use super::flow::{INDEX, TARGET};
use super::memory::{Site, fence};
use super::state::FunctionWriter;
use crate::effect::{Expr, Statement, Ty};
use crate::emit::builder::{Operand, integer};
use crate::ir::{BlockId, Kind, Operation, STATUS, Signal, TableRead, slot_of};
use crate::program::Place;

/// What a `trap` raises. The code is `FPE_INTDIV`.
const DIVISION_FAULT: Signal = Signal { number: libc::SIGFPE, code: 1, resumes: false };

impl FunctionWriter<'_> {
    /// Returns the condition of its jump. A skip goes to `onward`.
    pub fn operation(&mut self, operation: &Operation, onward: Option<BlockId>) -> Option<Operand> {
        let site = Site { writer: self.writer, operation, values: self.values.clone() };
        self.locate(operation.span.start);
        self.builder.start_instruction();
        if operation.is_prefetch {
            site.prefetch(&mut self.builder);
            return None;
        }
        self.prepare(&site);

        let (mut writes, mut stores, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for statement in &operation.effect.statements {
            match statement {
                Statement::Skip(condition) => {
                    let condition = self.builder.lower(condition, &site);
                    self.only_if(&condition, |this| this.follow(onward.expect("the verifier has seen the way on")));
                }
                Statement::Trap(condition) => {
                    let condition = self.builder.lower(condition, &site);
                    self.only_if(&condition, |this| match &operation.stop {
                        Some(what) => this.stop(operation.span.start, what),
                        None => this.fault(DIVISION_FAULT),
                    });
                    self.builder.has_trapped = true;
                }
                Statement::Set { reg, upper, value } => {
                    let is_pointer = operation.pointers.contains(slot_of(*reg));
                    writes.push((slot_of(*reg), *upper, site.value(&mut self.builder, value, is_pointer)));
                }
                Statement::Store { address, value } if let Some(cell) = operation.cell(address) => {
                    cells.push((cell, self.builder.lower(value, &site)));
                }
                Statement::Store { address, value } if !operation.is_atomic() && operation.kind != Kind::Masked => {
                    stores.push((site.pointer(&mut self.builder, address), self.builder.lower(value, &site)));
                }
                Statement::Store { .. } | Statement::Unknown(_) | Statement::Jump { .. } => {}
            }
        }
        let condition = operation.jump().map(|(condition, _)| self.builder.lower(condition, &site));
        if let Some(target) = operation.computed_target() {
            let target = self.builder.lower(target, &site);
            self.remember(TARGET, &target);
        }
        if let Some(table) = operation.table {
            self.remember_index(table);
        }
        if let Some((.., new)) =
            writes.iter().find(|(slot, ..)| *slot == self.isa.abi.stack_pointer && operation.resizes_frame)
        {
            let new = self.builder.low(new, Ty::I64);
            self.resize_frame(&new);
        }
        stores.iter().for_each(|(pointer, value)| site.store(&mut self.builder, pointer, value));
        cells.iter().for_each(|(cell, value)| site.write_cell(&mut self.builder, *cell, value));
        if operation.gathers() {
            fence(&mut self.builder, operation.load_access, "acquire");
        }
        drop(site);
        writes.iter().for_each(|(slot, upper, value)| self.write(*slot, *upper, value));
        operation.signal.into_iter().filter(|signal| signal.resumes).for_each(|signal| self.raise(signal));
        if operation.kind == Kind::Resumption {
            self.resume(operation);
        }
        condition
    }

    /// Does what the effect cannot show. The rest of it then finds those values known.
    fn prepare(&mut self, site: &Site) {
        let operation = site.operation;
        if operation.reads_table {
            let address = self.builder.lower(&operation.loads()[0].args[0], site);
            self.remember(&address_read_at(operation.span.start), &address);
        }
        match operation.kind {
            _ if operation.is_atomic() => self.atomic_access(site),
            Kind::Masked => site.masked_accesses(&mut self.builder),
            Kind::Arrival => self.take_exception(),
            Kind::Fence => self.builder.line("fence seq_cst"),
            Kind::LightFence => self.builder.line("fence acq_rel"),
            Kind::SystemCall => {
                let words: Vec<Operand> = self.isa.abi.system_call.iter().map(|&slot| self.get(slot)).collect();
                let result = match self.writer.module.thread_of(operation) {
                    Some(thread) => {
                        let carried = self.carried(operation);
                        self.writer.start_thread(&mut self.builder, operation, thread, &carried, &words)
                    }
                    None => self.writer.system_call(&mut self.builder, operation.span.start, &words),
                };
                self.builder.assume(&Expr::leaf(STATUS, Ty::I64), result);
            }
            _ => {}
        }
        site.note_manner(&mut self.builder);
        if operation.moves_floats {
            site.move_floats(&mut self.builder);
        }
    }

    /// Works out which entry of the table was loaded. One that is out of step gets a huge index.
    fn remember_index(&mut self, TableRead { start, entry_bytes, reader }: TableRead) {
        let address = self.recall(&address_read_at(reader));
        let offset = self.builder.plain("sub", &address, &Operand::new(Ty::I64, integer(&self.writer.place(start))));
        let count = |bits: u32| Operand::constant(Ty::I64, bits.into());
        let index = match entry_bytes.ilog2() {
            0 => offset,
            shift => {
                let whole = self.builder.plain("lshr", &offset, &count(shift));
                let rest = self.builder.plain("shl", &offset, &count(64 - shift));
                self.builder.plain("or", &whole, &rest)
            }
        };
        self.remember(INDEX, &index);
    }
}

/// Another table may be read before the jump, so each read has a variable of its own.
fn address_read_at(reader: Place) -> String {
    format!("entry.{}.{}", reader.section.as_u32(), reader.offset)
}

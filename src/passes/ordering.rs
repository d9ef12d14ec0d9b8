//! Settles how far LLVM may move, merge or drop each access. Assembly does not say which were volatile or atomic in
//! C, so wherever something else may change memory, all that could be are treated so.

use crate::effect::{Binary, Expr, Op};
use crate::headers::Concurrency;
use crate::ir::{Access, Function, Kind, Module, Operation, Process, Value};
use crate::program::{Address, Program};

pub fn run(module: &mut Module) {
    let (program, process) = (module.program, module.process.clone());
    module.change_each(|function| {
        let memory = Memory::of(program, &process, function);
        function.operations_mut().for_each(|operation| memory.settle(operation));
    });
}

/// What else may touch memory while one function runs.
struct Memory<'a> {
    program: &'a Program,
    process: &'a Process,
    in_frame: Concurrency,
}

impl<'a> Memory<'a> {
    fn of(program: &'a Program, process: &'a Process, function: &Function) -> Self {
        let others = if function.stack.escapes { process.concurrency } else { Concurrency::None };
        // After a long jump, the frame must hold what was last stored.
        let in_frame = if function.has_landing() { others.max(Concurrency::Signals) } else { others };
        Memory { program, process, in_frame }
    }

    fn settle(&self, operation: &mut Operation) {
        let (abi, concurrency) = (&self.program.isa.abi, self.process.concurrency);
        // Where nothing can come between its load and its store, an atomic may as well work at any address.
        if operation.is_atomic() && abi.misaligned_atomics && concurrency == Concurrency::None {
            operation.kind = Kind::Plain;
        }
        let (loads, ordered_if) = (operation.loads(), |holds| if holds { Access::Ordered } else { Access::Plain });
        (operation.load_access, operation.store_access) = match operation.kind {
            // These cannot be volatile, so fences hold them in place.
            _ if operation.kind == Kind::Masked || operation.gathers() => {
                (ordered_if(concurrency != Concurrency::None), ordered_if(concurrency != Concurrency::None))
            }
            // LLVM lets a later plain access pass an update, which none of the sources' strongest forms does.
            // On a source that keeps its stores in order, an atomic store is an exchange, or some other update.
            _ if operation.is_atomic() => {
                let is_update = !loads.is_empty() || operation.kind == Kind::StoreConditional || abi.total_store_order;
                (
                    Access::Plain,
                    ordered_if(concurrency == Concurrency::Threads && is_update && operation.store().is_some()),
                )
            }
            _ => (
                loads.iter().map(|load| self.load(operation, &load.args[0])).max().unwrap_or_default(),
                operation.stores().map(|(address, _)| self.store(operation, address)).max().unwrap_or_default(),
            ),
        };
    }

    fn load(&self, operation: &Operation, address: &Expr) -> Access {
        match self.shared(operation, address) {
            // A jump table is constant, and an index past its end is used, or stops the program.
            _ if operation.reads_table => Access::Plain,
            Access::Plain if operation.may_fault(self.program.isa, address) => Access::MayFault,
            access => access,
        }
    }

    /// LLVM would drop a store to a constant, which must fault, and one that only a scan of the stack reads.
    fn store(&self, operation: &Operation, address: &Expr) -> Access {
        let is_sought = self.process.scans_stack && operation.known.value(address).is_in_frame();
        let least = if is_sought || self.is_read_only(operation, address) { Access::Volatile } else { Access::Plain };
        self.shared(operation, address).max(least)
    }

    /// Fences keep the source's store order where atomics could not, since the access may be misaligned.
    fn shared(&self, operation: &Operation, address: &Expr) -> Access {
        let concurrency = match operation.known.value(address) {
            _ if self.is_read_only(operation, address) => Concurrency::None,
            Value::Frame(_) => self.in_frame,
            _ if self.in_frame == Concurrency::None => self.process.concurrency,
            _ => self.process.concurrency.max(Concurrency::Signals),
        };
        match concurrency {
            Concurrency::None => Access::Plain,
            Concurrency::Threads if self.program.isa.abi.total_store_order => Access::Ordered,
            Concurrency::Signals | Concurrency::Threads => Access::Volatile,
        }
    }

    fn is_read_only(&self, operation: &Operation, address: &Expr) -> bool {
        let is_slot = |term: &Expr| matches!(operation.address(term), Some(Address::SlotOf(_)));
        is_slot(address)
            || (address.op == Op::Binary(Binary::Add) && address.args.iter().any(is_slot))
            || operation.place(address).is_some_and(|place| self.program.is_constant(place))
    }
}

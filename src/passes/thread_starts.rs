//! Settles which registers go to each thread that a static executable starts. The thread runs the code after the
//! system call as a function of its own, which `recover` has made.

use crate::ir::{Function, Module, Operation, Value};
use crate::isa::{Class, SlotSet};

pub fn run(module: &mut Module) {
    if !module.program.is_static() {
        return;
    }
    let isa = module.isa;
    let integers: SlotSet = isa.slots().iter().filter(|&slot| isa.register(slot).class == Class::Integer).collect();
    let integers = integers - SlotSet::from_iter([isa.abi.stack_pointer, isa.abi.return_address_slot()]);
    let starts = |module: &Module, operation: &Operation| {
        operation.may_start_thread(isa, &operation.known) && module.function_at(operation.span.end()).is_some()
    };
    module.find_and_apply(
        |module, id| Vec::from_iter(module.functions[id].operations().map(|operation| starts(module, operation))),
        |function: &mut Function, starts| {
            for (operation, _) in function.operations_mut().zip(starts).filter(|(_, starts)| *starts) {
                let is_callers = |&slot: &_| operation.known.get(slot) == Value::Entry(slot);
                operation.carries = integers - isa.abi.preserved.iter().filter(is_callers).collect();
            }
        },
    );
}

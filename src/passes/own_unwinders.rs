//! Refuses the way into a static executable's own unwinder. It would read the port's frames as if they were the source's.

use super::analysis::captors::{keeps_its_place, stores};
use crate::ir::{Fault, Function, Module, Value};
use crate::isa::{Abi, Class, Isa};

const UNWINDS: &str = "a static executable cannot unwind its stack, as exceptions, backtraces and cancellation do";

pub fn run(module: &mut Module) {
    if module.program.is_static() {
        module.refuse(|module, function| {
            let unwinds = passes_own_frame(&module.isa.abi, function) || takes_snapshot(module.isa, function);
            Vec::from_iter(unwinds.then(|| Fault::new(function.entry, UNWINDS)))
        });
    }
}

/// libgcc's starts from its own return address and its caller's stack pointer, which it passes in one call.
fn passes_own_frame(abi: &Abi, function: &Function) -> bool {
    function.calls().any(|(block, _)| {
        let passed = [1, 2].map(|index| block.known.get(abi.integer_arguments[index]));
        passed == [Value::Frame(abi.return_address_bytes), Value::ReturnAddress]
    })
}

/// LLVM's starts from a copy of all the registers, even those that nothing could be resumed with.
fn takes_snapshot(isa: &Isa, function: &Function) -> bool {
    let idle = (isa.scratch() - isa.abi.arguments).iter().filter(|&slot| isa.register(slot).class == Class::Integer);
    keeps_its_place(isa, function) && idle.filter(|&slot| stores(function, Value::Entry(slot))).count() > 1
}

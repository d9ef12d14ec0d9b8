//! Finds whether the program sets the floating-point modes or reads the flags. Only then do its floats go by them.
//! Code that only raises flags, or only asks for the mode, costs nothing.

use crate::ir::{Function, Module, Operation};
use crate::isa::Cell;

pub fn run(module: &mut Module) {
    let by_library = module.crossing_symbols().into_iter().any(|symbol| module.externals.uses_environment(symbol));
    module.process.uses_environment |=
        by_library || module.functions.values().flat_map(Function::operations).any(uses_it);
}

fn uses_it(operation: &Operation) -> bool {
    let stores_to = |wanted| operation.stores().any(|(address, _)| operation.cell(address) == Some(wanted));
    let loads = operation.loads();
    let reads_flags =
        loads.iter().any(|load| matches!(operation.cell(&load.args[0]), Some(Cell::Flags | Cell::Saturation)));
    stores_to(Cell::Modes) || (reads_flags && !(stores_to(Cell::Flags) && operation.written().is_empty()))
}

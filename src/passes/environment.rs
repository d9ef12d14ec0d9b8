//! Finds whether the program sets the floating-point modes or reads the flags. Only then do its floats go by them.
//! Code that only raises flags, or only asks for the mode, costs nothing.

use crate::effect::Expr;
use crate::ir::{Fault, Function, Module, Operation};
use crate::isa::Cell;

pub fn run(module: &mut Module) {
    let by_library = module.crossing_symbols().into_iter().any(|symbol| module.externals.uses_environment(symbol));
    let operations = || module.functions.values().flat_map(Function::operations);
    let has_floats = |operation: &Operation| operation.effect.expressions().any(Expr::uses_environment);
    module.process.uses_environment |= by_library || operations().any(uses_it);
    module.process.sets_modes = operations().any(|operation| stores_to(operation, Cell::Modes));
    module.process.has_plain_floats =
        module.program.is_open() && !module.process.uses_environment && operations().any(has_floats);
    let starter = module.crossing_symbols().into_iter().find(|symbol| module.externals.forgets_modes(symbol));
    if let Some(cause) =
        starter.map(|name| format!("it sets floating-point modes that the threads of `{name}` would not inherit"))
    {
        module.refuse(|_, function| {
            let writes = function.operations().filter(|operation| stores_to(operation, Cell::Modes));
            writes.map(|operation| Fault::new(operation.span.start, &*cause)).collect()
        });
    }
}

fn stores_to(operation: &Operation, cell: Cell) -> bool {
    operation.stores().any(|(address, _)| operation.cell(address) == Some(cell))
}

fn uses_it(operation: &Operation) -> bool {
    let loads = operation.loads();
    let reads_flags =
        loads.iter().any(|load| matches!(operation.cell(&load.args[0]), Some(Cell::Flags | Cell::Saturation)));
    stores_to(operation, Cell::Modes)
        || (reads_flags && !(stores_to(operation, Cell::Flags) && operation.written().is_empty()))
}

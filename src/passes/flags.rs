//! Refuses each operation that leaves a flag unknown which the function goes on to read. After `prune`, no other
//! unknown flag is left.

use crate::ir::{Fault, Module, Operation};

pub fn run(module: &mut Module) {
    module.refuse(|module, function| {
        let fault = |operation: &Operation| {
            let names: Vec<&str> =
                operation.unknown_flags().iter().map(|flag| &*module.isa.register(flag).name).collect();
            let cause = || {
                format!(
                    "the program reads {} after this, and no effect that gives it passed the check",
                    names.join(" and ")
                )
            };
            (!names.is_empty()).then(|| Fault::new(operation.span.start, cause()))
        };
        function.operations().filter_map(fault).collect()
    });
}

//! Gives a C prototype to each global function and each import that no header declares.

mod imports;
mod parameters;
mod result;
mod scalars;

use super::analysis::kinds::kinds;
use crate::ir::{FunctionId, Module};

pub fn run(module: &mut Module) {
    if module.imports.is_empty() && !module.functions.keys().any(|id| module.is_undeclared(id)) {
        return;
    }
    let kinds = &kinds(module);
    let settled =
        Vec::from_iter(module.imports.iter().map(|(name, import)| imports::settle(module, kinds, name, import)));
    module.imports.values_mut().zip(settled).for_each(|(import, settled)| *import = settled);

    let export =
        |module: &Module, id: FunctionId| result::add(module, kinds, id, parameters::infer(module, kinds, id)?);
    module.find_and_apply(
        |module, id| module.is_undeclared(id).then(|| export(module, id)),
        |function, found| match found {
            Some(Ok(export)) => function.export = Some(export),
            Some(Err(obstacle)) => function.obstacle = Some(obstacle.into()),
            None => {}
        },
    );
}

//! Refuses the addresses that cannot be used as values, and the definitions that cannot be offered to native code.

use crate::ir::{Fault, Module, Operation};
use crate::program::{Address, SectionKind, Symbol};

pub fn run(module: &mut Module) {
    let in_data = module.addresses_in_data().filter_map(|(place, address)| {
        let is_unlisted =
            module.program.section_of(place).kind.lists_functions() && module.callee_at(address).is_none();
        let cause =
            fault_of(module, address).or(is_unlisted.then(|| "a constructor or destructor must be a function".into()));
        Some(Fault::new(place, cause?))
    });
    let exports =
        module.exports.iter().filter_map(|symbol| Some(Fault::new(symbol.place, fault_of_export(module, symbol)?)));
    module.faults = in_data.chain(exports).collect();
    module
        .refuse(|module, function| function.operations().flat_map(|operation| faults_of(module, operation)).collect());
}

fn faults_of(module: &Module, operation: &Operation) -> impl Iterator<Item = Fault> {
    let causes = operation.named_addresses().into_iter().filter_map(|address| fault_of(module, address));
    causes.map(|cause| Fault::new(operation.span.start, cause))
}

fn fault_of(module: &Module, address: &Address) -> Option<String> {
    match (address, address.referent()) {
        (_, Address::External { name, .. }) if module.is_absent(name) || module.is_stubbed(name) => None,
        (_, Address::External { name, .. }) if module.externals.is_unknown(name) => None,
        (_, Address::External { name, offset }) => match module.externals.find(name) {
            Ok(_) if module.externals.returns_twice(name) => Some(format!("`{name}` can only be called directly")),
            Ok(entity) if entity.function.is_some() && *offset != 0 => {
                Some(format!("it points into the middle of `{name}`"))
            }
            found => found.err(),
        },
        (Address::SlotOf(_), Address::Defined(place))
            if module.program.section_of(*place).kind == SectionKind::ThreadLocal =>
        {
            Some("it takes the address of a thread-local variable's table entry".into())
        }
        _ => None,
    }
}

fn fault_of_export(module: &Module, symbol: &Symbol) -> Option<String> {
    let (name, is_code) = (&symbol.name, module.function_at(symbol.place).is_some());
    match module.externals.definition(name).map(|entity| &entity.function) {
        Err(cause) => Some(cause),
        Ok(function) if function.is_some() != is_code => {
            Some(format!("`{name}` is not the kind of thing that its header declares"))
        }
        Ok(_) => None,
    }
}

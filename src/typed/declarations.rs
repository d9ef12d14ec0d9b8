//! What an LLVM module says of its globals.

use std::collections::BTreeMap;

use inkwell::module::Module;

use super::llvm::Item;
use crate::headers::Prototype;

pub enum Declaration {
    Function {
        /// `None` if it is variadic or takes more than scalars.
        prototype: Option<Prototype>,
        returns: bool,
        is_defined: bool,
        /// Whether a pointer among its parameters stands for a large struct that it returns, or that it takes.
        returns_struct: bool,
        takes_struct: bool,
    },
    /// With its bytes if it is a string.
    Variable(Option<Vec<u8>>),
}

pub fn declarations(module: &Module) -> BTreeMap<String, Declaration> {
    let function = |item: Item| {
        let any_is = |name| item.parameters().zip(1..).any(|(_, position)| item.has_attribute(Some(position), name));
        let declaration = Declaration::Function {
            prototype: item.prototype(),
            returns: !item.has_attribute(None, "noreturn"),
            is_defined: item.entry().is_some(),
            returns_struct: any_is("sret"),
            takes_struct: any_is("byval"),
        };
        (item.name(), declaration)
    };
    let variable = |item: Item| (item.name(), Declaration::Variable(item.string()));
    let functions = module.get_functions().map(|found| function(Item::of(module, &found)));
    functions.chain(module.get_globals().map(|found| variable(Item::of(module, &found)))).collect()
}

/// The bytes of the global `name`, if it is a constant string.
pub fn string(module: &Module, name: &str) -> Option<Vec<u8>> {
    Item::of(module, &module.get_global(name)?).string()
}

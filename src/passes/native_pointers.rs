//! Finds how function pointers may cross between the program and native code.

use std::ops::BitOr;

use crate::headers::{Callbacks, Entity, Prototype, Type, boundary::PREFIX};
use crate::ir::{Callee, Demand, Function, Module, Need, Watch};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    let (externals, symbols) = (module.externals, module.crossing_symbols());
    let found = symbols.iter().filter_map(|&symbol| Some((symbol, externals.find(symbol).ok()?)));
    let (symbols_found, entities): (Vec<&str>, Vec<&Entity>) = found.unzip();
    let may_be_native = externals.has_own_headers() || entities.iter().copied().any(hands_out_pointers);
    let any_result = Demand::of(if may_be_native { module.isa.abi.results } else { SlotSet::EMPTY }, Need::bits(64));
    let results = entities.iter().copied().flat_map(callbacks).map(|callback| module.signature_of(callback).outputs);
    let native_results = results.fold(any_result, Demand::bitor);
    let watch =
        symbols.iter().any(|symbol| externals.is_users(symbol)).then(|| choose_watch(module, &entities)).flatten();
    let with_words = entities.iter().position(|entity| entity.callbacks_in_memory == Callbacks::WithWords);

    module.process.shares_words = with_words.map(|index| symbols_found[index].into());
    (module.pointers.may_be_native, module.pointers.native_results) = (may_be_native, native_results);
    module.pointers.watch = watch;
}

fn hands_out_pointers(entity: &Entity) -> bool {
    let result = entity.function.iter().flat_map(|function| &function.prototype.result);
    let mut given = callbacks(entity).flat_map(|callback| &callback.parameters).chain(result);
    entity.callbacks_in_memory != Callbacks::None || given.any(|ty| matches!(ty, Type::Callback(_)))
}

/// `None` if no call needs watching, or none could be told from a sound one.
fn choose_watch(module: &Module, entities: &[&Entity]) -> Option<Watch> {
    let has_pointers = !module.pointers.targets.is_empty()
        || module.functions.values().flat_map(Function::callees).any(|to| *to == Callee::Pointer);
    // A conversion records the functions that it finds in memory.
    let shares_unseen =
        |entity: &&Entity| entity.callbacks_in_memory != Callbacks::None && !entity.symbol.starts_with(PREFIX);
    let passes_void = |entity: &&Entity| {
        let own = entity.function.iter().map(|function| &function.prototype);
        own.chain(callbacks(entity)).flat_map(Prototype::types).any(|ty| *ty == Type::Untyped)
    };
    if !has_pointers {
        None
    } else if !entities.iter().any(shares_unseen) {
        Some(Watch::AllButTyped)
    } else {
        entities.iter().any(passes_void).then_some(Watch::VoidPointers)
    }
}

/// The prototypes of the function pointers that `entity` takes.
fn callbacks(entity: &Entity) -> impl Iterator<Item = &Prototype> {
    let parameters = entity.function.iter().flat_map(|function| &function.prototype.parameters);
    parameters.filter_map(|ty| if let Type::Callback(inner) = ty { Some(&**inner) } else { None })
}

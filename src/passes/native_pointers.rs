//! Finds how function pointers may cross between the program and native code.

use std::ops::BitOr;

use crate::headers::{Callbacks, Entity, Prototype, Type, boundary::PREFIX};
use crate::ir::{Callee, Demand, Function, Module, Need, Watch};
use crate::isa::SlotSet;

/// For a function whose prototype no call shows: a constructor, a signal's handler, or one of `fopencookie`'s.
const MOST_ARGUMENTS_FROM_LIBC: usize = 3;

pub fn run(module: &mut Module) {
    let (externals, symbols) = (module.externals, module.crossing_symbols());
    let found = symbols.iter().filter_map(|&symbol| Some((symbol, externals.definition(symbol).ok()?)));
    let (symbols_found, entities): (Vec<&str>, Vec<&Entity>) = found.unzip();
    let may_be_native = externals.has_own_headers() || entities.iter().copied().any(hands_out_pointers);
    let may_be_inferred = module.functions.keys().any(|id| module.is_open_to_native_callers(id));
    let results = match may_be_inferred {
        _ if may_be_native => module.isa.abi.results,
        true => module.isa.abi.first_results(),
        false => SlotSet::EMPTY,
    };
    let any_result = match &module.program.image {
        Some(image) if image.is_open => Demand::of(module.result_registers(), Need::WHOLE),
        // For a resolver, and for what conversions call.
        Some(_) => Demand::of(results | SlotSet::of(module.isa.abi.integer_results[0]), Need::bits(64)),
        None => Demand::of(results, Need::bits(64)),
    };
    let arguments =
        entities.iter().copied().flat_map(callbacks).map(|callback| module.signature_of(callback).inputs.slots());
    let in_memory = module.isa.abi.integer_arguments.iter().take(MOST_ARGUMENTS_FROM_LIBC).copied().collect();
    let native_arguments =
        if may_be_native { module.isa.abi.listed_arguments() } else { arguments.fold(in_memory, SlotSet::bitor) };
    let results = entities.iter().copied().flat_map(callbacks).map(|callback| module.signature_of(callback).outputs);
    let native_results = results.fold(any_result, Demand::bitor);
    let has_company = may_be_inferred
        || module.unknown_symbols().next().is_some()
        || symbols.iter().any(|symbol| externals.is_users(symbol));
    // Native code that calls an address in an image faults, so that needs no watching.
    let watch = (has_company && !module.program.is_linked()).then(|| choose_watch(module, &entities)).flatten();
    let with_words =
        symbols_found.iter().zip(&entities).filter(|(_, entity)| entity.callbacks_in_memory == Callbacks::WithWords);
    let (adapted, unadapted): (Vec<_>, Vec<_>) = with_words.partition(|(symbol, entity)| {
        externals.is_users(symbol)
            && entity.function.is_some()
            && !module.isa.abi.unsigned_words
            && !module.program.is_linked()
    });
    let watch = if adapted.is_empty() { watch } else { Some(Watch::Words) };

    module.process.shares_words = unadapted.first().map(|&(&symbol, _)| symbol.into());
    (module.pointers.may_be_native, module.pointers.native_results) = (may_be_native, native_results);
    (module.pointers.may_be_inferred, module.pointers.native_arguments) =
        (may_be_inferred, if module.pointers.targets.is_empty() { SlotSet::EMPTY } else { native_arguments });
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

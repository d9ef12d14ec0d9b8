//! Picks the members of archives that a linker would.

use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

type Name = Vec<u8>;

/// One object's global symbols.
#[derive(Default)]
struct Globals {
    defined: Vec<Name>,
    /// Those of `defined` that are variables with a value, which a common symbol gives way to.
    variables: Vec<Name>,
    common: Vec<Name>,
    used: Vec<Name>,
}

impl Globals {
    fn of(bytes: &[u8]) -> Globals {
        let Ok(file) = object::File::parse(bytes) else { return Globals::default() };
        let names = |wanted: fn(&object::Symbol) -> bool| {
            let symbols = file.symbols().filter(|symbol| symbol.is_global() && wanted(symbol));
            symbols.flat_map(|symbol| symbol.name_bytes().map(Into::into)).collect()
        };
        Globals {
            defined: names(|symbol| !symbol.is_undefined() && !symbol.is_common()),
            variables: names(|symbol| {
                symbol.section_index().is_some() && !symbol.is_weak() && symbol.kind() != SymbolKind::Text
            }),
            common: names(|symbol| symbol.is_common()),
            used: names(|symbol| symbol.is_undefined() && !symbol.is_weak()),
        }
    }
}

/// The names that `objects` use and do not define.
pub fn undefined<'a>(objects: impl Iterator<Item = &'a [u8]>) -> FxHashSet<String> {
    let all = Vec::from_iter(objects.map(Globals::of));
    let defined: FxHashSet<&Name> =
        all.iter().flat_map(|globals| globals.defined.iter().chain(&globals.common)).collect();
    let used = all.iter().flat_map(|globals| &globals.used).filter(|name| !defined.contains(name));
    used.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

pub fn defines(object: &[u8], name: &str) -> bool {
    Globals::of(object).defined.iter().any(|defined| defined == name.as_bytes())
}

/// For each object, with whether it is a member, whether it is linked. With nothing but members, all are.
pub fn needed(objects: &[(&[u8], bool)]) -> Vec<bool> {
    let mut is_linked: Vec<bool> = objects.iter().map(|(_, is_member)| !is_member).collect();
    if is_linked.iter().all(|&found| found == is_linked[0]) {
        return vec![true; objects.len()];
    }
    let all: Vec<Globals> = objects.iter().map(|&(bytes, _)| Globals::of(bytes)).collect();
    let (mut first_offers, mut first_values) = (FxHashMap::default(), FxHashMap::default());
    for (index, globals) in all.iter().enumerate().rev() {
        first_offers.extend(globals.defined.iter().chain(&globals.common).map(|name| (&name[..], index)));
        first_values.extend(globals.variables.iter().map(|name| (&name[..], index)));
    }
    let entry: &[u8] = if first_offers.contains_key(&b"main"[..]) { b"main" } else { b"_start" };
    let (mut defined, mut common, mut wanted) = (FxHashSet::default(), FxHashSet::default(), vec![entry]);
    let mut joining: Vec<usize> = (0..objects.len()).filter(|&index| is_linked[index]).collect();
    loop {
        for globals in joining.drain(..).map(|index| &all[index]) {
            defined.extend(globals.defined.iter().map(Vec::as_slice));
            common.extend(globals.common.iter().map(Vec::as_slice));
            wanted.extend(globals.used.iter().chain(&globals.common).map(Vec::as_slice));
        }
        let Some(name) = wanted.pop() else { return is_linked };
        let offers = if common.contains(name) { &first_values } else { &first_offers };
        if let Some(&index) = offers.get(name).filter(|&&index| !is_linked[index] && !defined.contains(name)) {
            is_linked[index] = true;
            joining.push(index);
        }
    }
}

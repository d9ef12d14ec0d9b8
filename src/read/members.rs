//! Picks the members of archives that a linker would.

use object::{Object, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each object, with whether it is a member, whether it is linked. With nothing but members, all are.
pub fn needed(objects: &[(&[u8], bool)]) -> Vec<bool> {
    let mut is_linked: Vec<bool> = objects.iter().map(|(_, is_member)| !is_member).collect();
    if is_linked.iter().all(|&found| found == is_linked[0]) {
        return vec![true; objects.len()];
    }
    let globals = |bytes, wanted: fn(&object::Symbol) -> bool| -> Vec<Vec<u8>> {
        let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
        file.symbols()
            .filter(|symbol| symbol.is_global() && wanted(symbol))
            .flat_map(|symbol| symbol.name_bytes().map(Into::into))
            .collect()
    };
    let definitions: Vec<Vec<Vec<u8>>> =
        objects.iter().map(|&(bytes, _)| globals(bytes, |symbol| !symbol.is_undefined())).collect();
    let mut first_definitions = FxHashMap::default();
    for (index, names) in definitions.iter().enumerate().rev() {
        first_definitions.extend(names.iter().map(|name| (name, index)));
    }
    let linked = || (0..objects.len()).filter(|&index| !objects[index].1);
    let uses = |index: usize| globals(objects[index].0, |symbol| symbol.is_undefined() && !symbol.is_weak());
    let mut defined: FxHashSet<&Vec<u8>> = linked().flat_map(|index| &definitions[index]).collect();
    let entry = if first_definitions.contains_key(&b"main".to_vec()) { "main" } else { "_start" };
    let mut wanted: Vec<Vec<u8>> = linked().flat_map(uses).chain([entry.into()]).collect();
    while let Some(name) = wanted.pop() {
        if let Some(&index) = first_definitions.get(&name).filter(|_| !defined.contains(&name)) {
            is_linked[index] = true;
            defined.extend(&definitions[index]);
            wanted.extend(uses(index));
        }
    }
    is_linked
}

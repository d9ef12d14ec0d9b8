//! The source's names, made unique for the module.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FunctionId, Module};
use crate::program::{Place, Program, SectionKind, Symbol};

/// How much of a string goes into its name.
const EXCERPT: usize = 48;

/// None of these is quoted yet.
pub struct Names {
    functions: PrimaryMap<FunctionId, String>,
    objects: BTreeMap<Place, String>,
}

impl Names {
    pub fn of(module: &Module) -> Self {
        // Each name in use, with the last number that was added to it.
        let (program, mut used) = (module.program, FxHashMap::<String, usize>::default());
        let unknown: FxHashSet<&str> = module.unknown_symbols().collect();
        let exported: FxHashSet<&str> =
            module.functions.keys().flat_map(|id| module.exports_of(id)).map(|(name, _)| name).collect();
        // A symbol of one file may have the name of another's global, or of an import.
        let taken = |name: &str| exported.contains(name) || unknown.contains(name);
        let mut unique = |name: &str| {
            let stem =
                format!("{}{name}", if taken(name) || module.externals.is_reserved(name) { "lifted." } else { "" });
            let mut free = stem.clone();
            while used.contains_key(&free) {
                let number = used.entry(stem.clone()).and_modify(|number| *number += 1).or_default();
                free = format!("{stem}.{number}");
            }
            used.insert(free.clone(), 1);
            free
        };

        let functions = module
            .functions
            .values()
            .map(|function| if function.is_native { function.name.clone() } else { unique(&function.name) })
            .collect();
        let in_data = program.symbols.best().filter(|Symbol { place, .. }| {
            !program.is_code(*place) && (0..program.section_of(*place).size as i64).contains(&place.offset)
        });
        let objects = in_data.map(|symbol| (symbol.place, unique(&with_text(program, symbol)))).collect();
        Names { functions, objects }
    }

    pub fn function(&self, function: FunctionId) -> &str {
        &self.functions[function]
    }

    /// An object file has no label for most of its strings.
    pub fn string(&self, program: &Program, start: Place) -> String {
        self.objects.get(&start).cloned().unwrap_or_else(|| {
            let name = format!("string {}.{}", start.section.as_u32(), start.offset);
            with_text(program, &Symbol { name, place: start, is_temporary: true, ..Symbol::default() })
        })
    }

    /// A linked file has no name for most of its data.
    pub fn by_address(program: &Program, place: Place, address: u64) -> String {
        with_text(
            program,
            &Symbol { name: format!("data {address:x}"), place, is_temporary: true, ..Symbol::default() },
        )
    }

    /// Where each named object starts.
    pub fn in_data(&self) -> impl Iterator<Item = Place> {
        self.objects.keys().copied()
    }

    /// The start and the name of the last object that starts no later than `place`.
    pub fn object_around(&self, place: Place) -> Option<(Place, &str)> {
        let (&start, name) = self.objects.range(..=place).next_back()?;
        (start.section == place.section).then_some((start, name))
    }
}

/// A compiler's label for a string says nothing, so the string is added, to be read where it is used.
fn with_text(program: &Program, symbol: &Symbol) -> String {
    let section = &program.sections[symbol.place.section];
    let bytes = section.bytes.get(symbol.place.offset as usize..).unwrap_or_default();
    let is_plain = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let length = bytes.iter().take(EXCERPT).take_while(is_plain).count();
    let is_string = program.kind_at(symbol.place) == SectionKind::ReadOnly
        && (length == EXCERPT || (bytes.get(length) == Some(&0) && (length > 1 || section.name.contains(".str"))));
    let text = String::from_utf8_lossy(&bytes[..length]).replace(['"', '\\'], "'").replace(char::is_whitespace, " ");
    match text.trim() {
        text if is_string && symbol.is_temporary && !text.is_empty() => format!("{}: {text}", symbol.name),
        _ => symbol.name.clone(),
    }
}

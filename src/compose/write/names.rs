//! The source's names, made unique for the module.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::compose::Analysis;
use crate::headers::boundary::PREFIX;
use crate::read::{Place, Program, SectionKind, Symbol};

/// How much of a string goes into its name.
const EXCERPT: usize = 48;

/// None of these is quoted yet.
pub struct Names<'a> {
    program: &'a Program,
    symbols: BTreeMap<Place, &'a Symbol>,
    functions: Vec<String>,
    objects: BTreeMap<Place, String>,
}

impl<'a> Names<'a> {
    pub fn of(analysis: &Analysis<'a>) -> Self {
        let (program, mut used) = (analysis.program, FxHashSet::default());
        let mut unique = |name: &str| {
            // Code generation calls library routines by name, and must not find a lifted one.
            let is_reserved = name == "main"
                || ["__", "llvm.", PREFIX].iter().any(|prefix| name.starts_with(prefix))
                || analysis.externals.declares(name);
            let stem = format!("{}{name}", if is_reserved { "lifted." } else { "" });
            let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}.{number}")));
            candidates.find(|candidate| used.insert(candidate.clone())).expect("numbers do not run out")
        };

        let functions = analysis.functions.all.iter().map(|function| unique(&function.name)).collect();
        let symbols = program.names();
        let in_data = symbols.iter().filter(|(place, _)| {
            !program.is_code(**place) && (0..program.sections[place.section].size as i64).contains(&place.offset)
        });
        let objects = in_data.map(|(&place, symbol)| (place, unique(&with_text(program, symbol)))).collect();
        Names { program, symbols, functions, objects }
    }

    pub fn function(&self, index: usize) -> &str {
        &self.functions[index]
    }

    pub fn label(&self, place: Place) -> Option<&str> {
        // An assembler calls all the labels that it makes up by one name, with a space in it.
        self.symbols.get(&place).map(|symbol| symbol.name.as_str()).filter(|name| !name.contains(' '))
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

    /// The offset of the first name after `place`, or of the end of its section.
    pub fn end_of(&self, place: Place) -> i64 {
        let size = self.program.sections[place.section].size as i64;
        let next = self.symbols.range(place.plus(1)..).next().filter(|(next, _)| next.section == place.section);
        next.map_or(size, |(next, _)| next.offset.min(size))
    }
}

/// A compiler's label for a string says nothing, so the string is added, to be read where it is used.
fn with_text(program: &Program, symbol: &Symbol) -> String {
    let section = &program.sections[symbol.place.section];
    let bytes = section.bytes.get(symbol.place.offset as usize..).unwrap_or_default();
    let is_plain = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let length = bytes.iter().take(EXCERPT).take_while(is_plain).count();
    let is_string = section.kind == SectionKind::ReadOnly
        && (length == EXCERPT || (bytes.get(length) == Some(&0) && (length > 1 || section.name.contains(".str"))));
    let text = String::from_utf8_lossy(&bytes[..length]).replace(['"', '\\'], "'").replace(char::is_whitespace, " ");
    match text.trim() {
        text if is_string && symbol.name.starts_with('.') && !text.is_empty() => format!("{}: {text}", symbol.name),
        _ => symbol.name.clone(),
    }
}

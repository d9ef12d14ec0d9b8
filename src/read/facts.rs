//! Turns what only text and names show into facts of the program, so that no later stage looks at either.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::program::{Place, Program, Section, SectionKind, Source, Symbol};

/// Follows its function's name in that of a part that a compiler has split off.
const COLD: &str = ".cold";
/// Starts Clang's names for the pieces that it moves out of functions.
const OUTLINED: &str = "OUTLINED_FUNCTION_";

/// `inline_bounds` are the lines at which inline assembly begins and ends, in turn.
pub fn of_lines(section: &mut Section, source: &Source, inline_bounds: &[usize]) {
    section.lines.sort_unstable();
    if section.kind != SectionKind::Code {
        return;
    }
    let ends = section.lines.iter().skip(1).map(|&(start, _)| start).chain([section.size as i64]);
    for (&(start, line), end) in section.lines.iter().zip(ends).filter(|((start, _), end)| start < end) {
        if inline_bounds.partition_point(|&bound| bound <= line) % 2 == 1 {
            section.inline.push(start..end);
        }
        if source.has_directive(line) {
            section.directives.push(start..end);
        }
        if source.holds_string_or_table(line) {
            section.data.push(start..end);
        }
    }
}

/// Whether a symbol called `name` marks the start of data among the code, if it marks that of either.
pub fn marks_data(name: &str) -> Option<bool> {
    [("$d", true), ("$x", false)].into_iter().find(|(start, _)| name.starts_with(start)).map(|(_, is_data)| is_data)
}

/// An object has no lines to show its data, but some assemblers leave such marks.
pub fn of_marks(program: &mut Program, marks: &BTreeMap<Place, bool>) {
    for (&start, _) in marks.iter().filter(|(_, is_data)| **is_data) {
        let section = &mut program.sections[start.section];
        let next = marks.range(start..).nth(1).filter(|(next, _)| next.section == start.section);
        if section.lacks_labels {
            section.directives.push(start.offset..next.map_or(section.size as i64, |(next, _)| next.offset));
        }
    }
}

/// Gives the program its `symbols`.
pub fn of_names(program: &mut Program, mut symbols: Vec<Symbol>) {
    let source_of = |symbol: &Symbol| program.section_of(symbol.place).source;
    let functions = symbols.iter().filter(|symbol| symbol.is_function);
    let entries: FxHashMap<_, _> =
        functions.map(|found| ((source_of(found), found.name.clone()), found.place)).collect();
    for symbol in &mut symbols {
        let parent = symbol.name.split_once(COLD).filter(|_| symbol.is_function);
        symbol.part_of = parent.and_then(|(parent, _)| entries.get(&(source_of(symbol), parent.into())).copied());
        symbol.is_outlined = symbol.name.starts_with(OUTLINED);
        symbol.is_temporary = symbol.name.starts_with('.');
    }
    program.symbols = symbols.into();
}

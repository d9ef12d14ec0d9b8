//! Hand-written code and stripped objects do not say which of their labels are functions.

use std::collections::BTreeSet;

use anyhow::Result;
use cranelift_entity::PrimaryMap;

use super::explorer::Explorer;
use super::graph::{Edge, Fork, Graph};
use super::outline::Outline;
use crate::ir::{FunctionId, Kind};
use crate::program::{Place, Program};

/// The labels whose address is taken, and that are of no use to the function around them. None starts one of `tables`.
pub fn entries(
    program: &Program,
    outline: &Outline,
    graphs: &PrimaryMap<FunctionId, Graph>,
    tables: &BTreeSet<Place>,
    explorer: &mut Explorer,
) -> Result<Vec<Place>> {
    let is_untyped = program.untyped_test();
    let is_open = |place: &Place| {
        is_untyped(*place) && outline.function_at(*place).is_none() && !program.left_out.contains(place)
    };
    let labels: Vec<Place> = outline.taken.difference(tables).copied().filter(is_open).collect();
    if labels.is_empty() {
        return Ok(labels);
    }
    let (arrivals, mut entries) = (Arrivals::of(program, outline, graphs), Vec::new());
    for place in labels {
        let looks_like_function = program.symbols.at(place).first().is_some_and(|symbol| !symbol.is_temporary)
            && !program.named_in_data.contains(&place)
            && !program.section_of(place).lacks_labels
            && !arrivals.jumped_to.contains(&place);
        let may_be_case = arrivals.cases.contains(&place) && !arrivals.named_by_others.contains(&place);
        let is_unused = !arrivals.inner.contains(&place) && (looks_like_function || !may_be_case);
        entries.extend((is_unused && is_code_from(program, outline, explorer, place)?).then_some(place));
    }
    Ok(entries)
}

/// Explores `entries`, and any code that they take the address of, so that a chain of them takes one round to find.
pub fn explore(program: &Program, outline: &Outline, explorer: &mut Explorer, mut entries: Vec<Place>) -> Result<()> {
    let is_untyped = program.untyped_test();
    while !entries.is_empty() {
        explorer.newly_taken.clear();
        explorer.explore(std::mem::take(&mut entries))?;
        for place in std::mem::take(&mut explorer.newly_taken) {
            let is_code =
                program.may_run(place) && is_untyped(place) && is_code_from(program, outline, explorer, place)?;
            entries.extend(is_code.then_some(place));
        }
    }
    Ok(())
}

/// How the traced code comes to instructions.
#[derive(Default)]
struct Arrivals {
    /// Only code in the middle of a function is run into, or jumped to with a frame.
    inner: BTreeSet<Place>,
    jumped_to: BTreeSet<Place>,
    cases: BTreeSet<Place>,
    named_by_others: BTreeSet<Place>,
}

impl Arrivals {
    fn of(program: &Program, outline: &Outline, graphs: &PrimaryMap<FunctionId, Graph>) -> Arrivals {
        let mut arrivals = Arrivals::default();
        for (function, graph) in graphs {
            arrivals.cases.extend(graph.forks.values().flat_map(Fork::targets));
            for visit in graph.visits.values() {
                if let Some(Edge::To(next)) = visit.exits.onward {
                    arrivals.inner.insert(next);
                }
                if let Some(Edge::To(next)) = visit.exits.taken {
                    let is_frameless = visit.state.height(program.isa) == Some(0);
                    if is_frameless { &mut arrivals.jumped_to } else { &mut arrivals.inner }.insert(next);
                }
                let named = visit.operation.named_addresses().into_iter().filter_map(|found| found.referent().place());
                arrivals.named_by_others.extend(named.filter(|&place| outline.owner_of(place) != Some(function)));
            }
        }
        arrivals
    }
}

/// An object may not mark its data. But data that decodes, and ends as a function does, is most unlikely.
fn is_code_from(program: &Program, outline: &Outline, explorer: &mut Explorer, start: Place) -> Result<bool> {
    let section = program.section_of(start);
    let is_marked = |place: Place| section.directives.contains(place.offset);
    if is_marked(start) || !section.lacks_labels {
        return Ok(!is_marked(start));
    }
    let is_taken = |explorer: &Explorer, place| outline.taken.contains(&place) || explorer.taken.contains(&place);
    let (mut place, mut has_ended) = (start, false);
    while program.may_run(place)
        && !is_marked(place)
        && (place == start || (outline.function_at(place).is_none() && !is_taken(explorer, place)))
    {
        let operation = explorer.peek(place)?;
        if operation.kind == Kind::Unreadable {
            return Ok(false);
        }
        // Padding may follow the end.
        if operation.kind == Kind::Return || !operation.effect.statements.is_empty() {
            has_ended = operation.kind == Kind::Call || !operation.goes_on();
        }
        place = operation.span.end();
    }
    Ok(has_ended)
}

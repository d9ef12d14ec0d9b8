//! Where labels are lost, a jump whose table cannot be read may have cases that nothing shows.

use anyhow::Result;

use super::explorer::Explorer;
use super::graph::Graph;
use super::outline::Outline;
use crate::ir::{Fault, FunctionId, Kind};
use crate::program::Program;

const LOST: &str = "the cases of this jump cannot be found in an object file; lift its assembly instead";

/// Such a jump is refused if some of its function is never reached.
pub fn fault(
    program: &Program,
    outline: &Outline,
    function: FunctionId,
    graph: &Graph,
    explorer: &mut Explorer,
) -> Result<Option<Fault>> {
    let mut place = outline[function].place;
    let jump = graph
        .indirect_jumps()
        .into_iter()
        .find(|jump| graph.visits[jump].exits.table.is_none() && !explorer.spliced.contains(jump));
    let Some(jump) = jump.filter(|_| program.section_of(place).lacks_labels && graph.is_whole()) else {
        return Ok(None);
    };
    while program.may_run(place) && outline.owner_of(place) == Some(function) {
        if program.section_of(place).directives.contains(place.offset) {
            place = place.plus(program.isa.description.probe.alignment as i64);
            continue;
        }
        let operation = explorer.peek(place)?;
        let does_something = operation.kind == Kind::Return
            || (operation.kind == Kind::Plain && !operation.effect.statements.is_empty());
        if does_something && !graph.visits.contains_key(&place) {
            return Ok(Some(Fault::new(jump, LOST)));
        }
        place = operation.span.end();
    }
    Ok(None)
}

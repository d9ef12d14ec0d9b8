//! Looks for functions in the code that nothing is seen to reach, since a program may work out their addresses.

use std::ops::Range;

use anyhow::Result;

use crate::ir::{Kind, Span};
use crate::program::{Address, Image, Place, Program, Spans};
use crate::recover::explorer::Explorer;

pub fn entries(
    program: &Program,
    image: &Image,
    covered: impl Iterator<Item = Span>,
    explorer: &mut Explorer,
) -> Result<Vec<Place>> {
    let covered = covered
        .filter(|span| image.extent_around(span.start).is_none())
        .map(|span| span.start.offset..span.end().offset);
    let gaps =
        Spans::covering(image.code.0.clone(), covered.chain(image.extents.iter().map(|extent| extent.offsets.clone())));
    let mut entries = Vec::new();
    for mut gap in gaps.0 {
        while let Some((entry, end)) = next_function(program, &gap, explorer)? {
            entries.extend(explorer.stub_at(entry).is_none().then_some(entry));
            gap.start = end;
        }
    }
    Ok(entries)
}

/// Its entry and its end. `None` if the gap holds no more, or goes on with what is no code.
fn next_function(program: &Program, gap: &Range<i64>, explorer: &mut Explorer) -> Result<Option<(Place, i64)>> {
    let (mut place, mut entry, mut furthest, mut last_is_call) = (Image::place(gap.start), None, 0, false);
    while place.offset < gap.end && program.may_run(place) {
        // Padding may be too short to decode.
        if entry.is_none() && is_zeros(program, place) {
            place = place.plus(program.isa.description.probe.alignment as i64);
            continue;
        }
        let operation = explorer.peek(place)?;
        place = operation.span.end();
        if operation.refusal.is_some() || place.offset > gap.end {
            return Ok(None);
        }
        if entry.is_none() && operation.is_padding() {
            continue;
        }
        let start = *entry.get_or_insert(operation.span.start);
        let branch = operation
            .destination()
            .and_then(Address::place)
            .filter(|_| operation.kind != Kind::Call && operation.goes_on());
        furthest = branch.filter(|to| gap.contains(&to.offset)).map_or(furthest, |to| furthest.max(to.offset));
        last_is_call = operation.kind == Kind::Call || (last_is_call && operation.is_padding());
        if let Some(stub) = explorer.stub_at(start) {
            return Ok(Some((start, stub.span.end().offset)));
        } else if !operation.goes_on() && furthest < place.offset {
            return Ok(Some((start, place.offset)));
        }
    }
    Ok(entry.filter(|_| last_is_call).map(|entry| (entry, gap.end)))
}

fn is_zeros(program: &Program, place: Place) -> bool {
    let unit = program.isa.description.probe.alignment as usize;
    program.section_of(place).bytes[place.offset as usize..].iter().take(unit).all(|&byte| byte == 0)
}

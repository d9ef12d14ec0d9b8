//! Sections, and what is known of their bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::address::Address;
use super::source::SourceId;

#[derive(Debug, Default)]
pub struct Section {
    pub name: String,
    pub source: SourceId,
    pub kind: SectionKind,
    pub size: u64,
    pub alignment: u64,
    /// What the linker would align some offsets to, by cutting the padding before them.
    pub padded: BTreeMap<i64, u64>,
    /// Whether it is code that the program may write to.
    pub is_writable_code: bool,
    /// Whether it is made of strings that the linker may move apart, and no address runs from one to another.
    pub holds_strings: bool,
    /// Empty if the section is all zeros.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
    /// Those in instructions, in order.
    pub relocations: Vec<Relocation>,
    /// Where each source line's bytes start, in order.
    pub lines: Vec<(i64, usize)>,
    /// Whether no compiler has signed its file.
    pub is_by_hand: bool,
    /// Whether its local labels are lost, as an object file's are.
    pub lacks_labels: bool,
    /// The inline assembly among a compiler's code.
    pub inline: Spans,
    /// The bytes of code that were not written as instructions. They may still spell some.
    pub directives: Spans,
    /// Those of them that are surely data: strings, and tables of labels.
    pub data: Spans,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SectionKind {
    #[default]
    Code,
    ReadOnly,
    Writable,
    ThreadLocal,
    Constructors,
    Destructors,
}

/// A field of data that holds an address, or the difference of two.
#[derive(Debug)]
pub struct Pointer {
    pub offset: i64,
    pub bytes: u8,
    pub plus: Address,
    pub minus: Option<Address>,
}

/// As an object file has it, but for its symbol, which is resolved.
#[derive(Clone, Debug)]
pub struct Relocation {
    pub offset: i64,
    pub r_type: u32,
    pub target: Result<Address, String>,
    pub addend: i64,
}

/// Ranges of offsets, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spans(pub Vec<Range<i64>>);

impl Section {
    /// The first pointer that has any of its bytes among `offsets`.
    pub fn pointer_within(&self, offsets: Range<i64>) -> Option<&Pointer> {
        let next = self.pointers.partition_point(|pointer| pointer.offset + i64::from(pointer.bytes) <= offsets.start);
        self.pointers.get(next).filter(|next| next.offset < offsets.end)
    }
}

impl SectionKind {
    pub fn lists_functions(self) -> bool {
        matches!(self, SectionKind::Constructors | SectionKind::Destructors)
    }
}

impl Spans {
    pub fn contains(&self, offset: i64) -> bool {
        self.around(offset).is_some()
    }

    pub fn around(&self, offset: i64) -> Option<&Range<i64>> {
        self.0.get(self.0.partition_point(|span| span.end <= offset)).filter(|span| span.contains(&offset))
    }

    /// What `spans` cover and `holes` do not. Both may overlap, and come in any order.
    pub fn covering(spans: impl IntoIterator<Item = Range<i64>>, holes: impl IntoIterator<Item = Range<i64>>) -> Spans {
        let edges = |kind: usize| move |span: Range<i64>| [(span.start, kind, 1), (span.end.max(span.start), kind, -1)];
        let mut edges: Vec<_> =
            spans.into_iter().flat_map(edges(0)).chain(holes.into_iter().flat_map(edges(1))).collect();
        edges.sort_unstable();
        let (mut covered, mut depths, mut last) = (Spans::default(), [0; 2], i64::MIN);
        for (offset, kind, step) in edges {
            if last < offset && depths[0] > 0 && depths[1] == 0 {
                covered.push(last..offset);
            }
            (last, depths[kind]) = (offset, depths[kind] + step);
        }
        covered
    }

    /// `span` must lie after all the others.
    pub fn push(&mut self, span: Range<i64>) {
        match self.0.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => self.0.push(span),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_covering_holds_just_what_a_span_does_and_no_hole() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..500 {
            let [spans, holes] =
                [4, 2].map(|most| Vec::from_iter((0..most).map(|_| rng.random_range(0..20)..rng.random_range(0..20))));
            let covered = Spans::covering(spans.clone(), holes.clone());
            let any = |all: &[Range<i64>], offset| all.iter().any(|span| span.contains(&offset));
            assert!((0..20).all(|offset| covered.contains(offset) == (any(&spans, offset) && !any(&holes, offset))));
            assert!(covered.0.is_sorted_by(|a, b| a.end < b.start));
        }
    }
}

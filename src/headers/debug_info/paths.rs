//! Finds the ways from a struct to the function pointers that it leads to.

use rustc_hash::FxHashSet;

use super::{DebugInfo, NodeId, field, is_function, number};
use crate::headers::types::{CallbackPath, Prototype};

const MOST_PATHS: usize = 256;

impl<'a> DebugInfo<'a> {
    /// From what `pointer` points to, the shortest first.
    pub(super) fn paths(&self, pointer: &'a str) -> Vec<CallbackPath> {
        let (mut paths, mut level) =
            (Vec::new(), Vec::from_iter(self.is_users.then(|| (Vec::new(), self.base(pointer)))));
        let mut seen = FxHashSet::default();
        for _ in 0..CallbackPath::MOST_STEPS {
            let records = std::mem::take(&mut level).into_iter().filter_map(|(way, ty)| Some((way, ty?)));
            let records = Vec::from_iter(records.filter(|(_, record)| !seen.contains(record)).take(MOST_PATHS));
            for (way, record) in records {
                seen.insert(record);
                for (offset, target) in self.pointers_in(record, 0) {
                    let offsets = [&way[..], &[offset]].concat();
                    match is_function(target) {
                        true => paths.push(CallbackPath { offsets, words: self.words_of(target) }),
                        false if field(target, "elements").is_some() => level.push((offsets, Some(target))),
                        false => {}
                    }
                }
            }
        }
        paths.truncate(MOST_PATHS);
        paths
    }

    /// The offset of each pointer in `node`, which lies at `start`, and what it points to.
    fn pointers_in(&self, node: &'a str, start: u32) -> Vec<(u32, &'a str)> {
        let within = |part: NodeId<'a>, bits: u64| {
            part.map(|part| self.pointers_in(part, start + (bits / 8) as u32)).unwrap_or_default()
        };
        match field(node, "tag") {
            Some("DW_TAG_pointer_type") => Vec::from_iter(self.base(node).map(|target| (start, target))),
            Some("DW_TAG_array_type") => {
                let step = self.base(node).map_or(0, |element| number(element, "size")).max(64) as usize;
                (0..number(node, "size"))
                    .step_by(step)
                    .take(16)
                    .flat_map(|bits| within(self.base(node), bits))
                    .collect()
            }
            _ => self
                .list(node, "elements")
                .into_iter()
                .flatten()
                .flat_map(|member| within(self.base(member), number(member, "offset")))
                .collect(),
        }
    }

    fn words_of(&self, function: &'a str) -> u8 {
        let (types, is_float) = (self.list(function, "types"), |node| field(node, "encoding") == Some("DW_ATE_float"));
        let is_word = |node| u8::from(number(node, "size") == 32 && !is_float(node));
        let integers = types.iter().skip(1).flatten().filter(|node| !is_float(node)).take(Prototype::N_COMMON_INTEGERS);
        let result = types.first().copied().flatten().map_or(0, is_word) << Prototype::N_COMMON_INTEGERS;
        integers.zip(0..).fold(result, |words, (node, position)| words | is_word(node) << position)
    }
}

//! What a linked file says is to happen as an exception passes each of its calls.
//!
//! The unwinder asks each frame's *personality routine*, which reads that function's *table*. The answer may be to go to
//! a *landing pad*, which runs destructors or catches the exception. All places are offsets into the image.

use std::ops::Range;

/// That of one function, or of a cold part of one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExceptionTable {
    pub code: Range<i64>,
    pub personality: Personality,
    pub start: i64,
    /// In order.
    pub call_sites: Vec<CallSite>,
    /// From each of these places on, a call has so many bytes of pushed arguments, which the unwinder pops.
    pub pushed: Vec<Pushed>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Personality {
    pub offset: i64,
    /// Whether that is of a pointer to the routine.
    pub is_indirect: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallSite {
    pub code: Range<i64>,
    pub pad: Option<i64>,
    /// The start of the first one that has the same pad, for the same types of exception.
    pub first_alike: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pushed {
    pub from: i64,
    pub bytes: i64,
}

/// What to ask a personality routine about a call, and where it may then go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unwinding {
    pub personality: Personality,
    pub table: i64,
    pub code: i64,
    /// It gives the same answer for this place as for the call.
    pub site: i64,
    /// A call that the table leaves out has none. The routine then ends the program, or lets the exception pass.
    pub pad: Option<i64>,
    pub popped_bytes: i64,
}

impl ExceptionTable {
    /// For the call whose last byte is at `offset`. `None` if every exception passes it by.
    pub fn unwinding(&self, offset: i64) -> Option<Unwinding> {
        let (personality, table, code) = (self.personality, self.start, self.code.start);
        let left_out = Unwinding { personality, table, code, site: self.code.end, pad: None, popped_bytes: 0 };
        let before = &self.call_sites[..self.call_sites.partition_point(|site| site.code.start <= offset)];
        let Some(own) = before.last().filter(|site| site.code.contains(&offset)) else { return Some(left_out) };
        let pushed = self.pushed[..self.pushed.partition_point(|pushed| pushed.from <= offset)].last();
        Some(Unwinding {
            site: own.first_alike,
            pad: Some(own.pad?),
            popped_bytes: pushed.map_or(0, |pushed| pushed.bytes),
            ..left_out
        })
    }

    pub fn pads(&self) -> impl Iterator<Item = i64> {
        self.call_sites.iter().filter_map(|site| site.pad)
    }
}

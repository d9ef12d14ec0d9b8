//! Watches a lift, for those who want to see how it went.

use std::time::{Duration, Instant};

use crate::ir::{Module, text};
use crate::passes::PASSES;

pub const RECOVER: &str = "recover";

#[derive(Default)]
pub struct Observer {
    /// The stage after which the IR is wanted, and its text then.
    pub dump_after: Option<String>,
    pub dump: Option<String>,
    /// By stage, in the order in which they first ran.
    pub timings: Vec<(&'static str, Duration)>,
}

impl Observer {
    /// Those after which there is IR to show.
    pub fn stages() -> impl Iterator<Item = &'static str> {
        [RECOVER].into_iter().chain(PASSES.iter().map(|pass| pass.name))
    }

    pub fn time<T>(&mut self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(stage, start.elapsed());
        result
    }

    pub fn add(&mut self, stage: &'static str, time: Duration) {
        match self.timings.iter_mut().find(|(known, _)| *known == stage) {
            Some((_, total)) => *total += time,
            None => self.timings.push((stage, time)),
        }
    }

    pub fn see(&mut self, stage: &str, module: &Module) {
        if self.dump_after.as_deref() == Some(stage) {
            self.dump = Some(text::print(module));
        }
    }
}

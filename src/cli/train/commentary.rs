//! What a run tells the user as it goes: a bar on a terminal, and lines elsewhere.

use std::cmp::Ordering;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar};
use tch::Device;

use crate::cli::messages;
use crate::model::Unit;
use crate::train::{Contest, Progress, Validation, device_name};

/// The pause between lines doubles from the first to the longest: a log shows life at once, and stays short.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Commentary {
    bar: ProgressBar,
    device: String,
    examples: &'static str,
    last_line: Instant,
    pause: Duration,
}

impl Commentary {
    pub fn new(unit: Unit, device: Device) -> Commentary {
        Commentary {
            bar: messages::progress_bar(),
            device: device_name(device),
            examples: if unit == Unit::Function { "functions" } else { "forms" },
            last_line: Instant::now(),
            pause: FIRST_PAUSE,
        }
    }

    pub fn step(&mut self, Progress { step, steps, loss, seconds, tokens_per_second, validation }: Progress) {
        let is_first = self.bar.position() == 0;
        messages::advance(&self.bar, step as usize, steps as usize);
        if is_first {
            // The steps before a resumed run took it no time.
            self.bar.reset_eta();
        }
        let state = format!("loss {loss:.4}, {tokens_per_second:.0} tokens/s");
        self.bar.set_message(state.clone());
        let rest = match validation {
            Some(Validation { trained: (right, all), held_out, held_out_loss }) => format!(
                "{right}/{all} trained and {}/{} held-out {} exact, {seconds:.0} s of CPU{}",
                held_out.0,
                held_out.1,
                self.examples,
                held_out_loss.map(|loss| format!(", held-out loss {loss:.4}")).unwrap_or_default()
            ),
            None if self.bar.is_hidden() && !is_first && self.last_line.elapsed() >= self.pause => {
                self.pause = LONGEST_PAUSE.min(2 * self.pause);
                format!("{} left", HumanDuration(self.bar.eta()))
            }
            None => return,
        };
        self.bar.suspend(|| note!("step {step}/{steps} on {}: {state}, {rest}", self.device));
        self.last_line = Instant::now();
    }

    pub fn end_steps(&self) {
        self.bar.finish_and_clear();
    }

    pub fn verdict(&self, Contest { n_examples, new, old }: &Contest) {
        let figures = format!(
            "of {n_examples} held-out {}, it writes {} exactly against {}, and {} right tokens against {}",
            self.examples, new.n_exact, old.n_exact, new.n_tokens, old.n_tokens
        );
        match new.cmp(old) {
            _ if *n_examples == 0 => warning!("no {} are held out, so the encoders were not compared", self.examples),
            Ordering::Greater => note!("the new encoder is better than the one in use: {figures}"),
            Ordering::Equal => note!("the new encoder is as good as the one in use: {figures}"),
            Ordering::Less => warning!("the new encoder is worse than the one in use: {figures}"),
        }
    }
}

//! What goes to standard error. Colour and progress bars are only for a terminal, and `NO_COLOR` is heeded.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// What `--quiet` leaves out.
macro_rules! note {
    ($($text:tt)*) => { crate::cli::messages::note(format_args!($($text)*)) };
}

macro_rules! warning {
    ($($text:tt)*) => { crate::cli::messages::warning(format_args!($($text)*)) };
}

pub fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
}

pub fn note(text: impl Display) {
    if !IS_QUIET.load(Ordering::Relaxed) {
        always(text);
    }
}

/// For what the user has asked to see.
pub fn always(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn warning(text: impl Display) {
    labelled("warning", AnsiColor::Yellow.on_default(), text);
}

pub fn error(text: impl Display) {
    labelled("error", AnsiColor::Red.on_default(), text);
}

/// Unlike `eprintln!`, this does not panic at a closed pipe or a full disk.
fn labelled(label: &str, colour: Style, text: impl Display) {
    let style = colour.bold();
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
}

#[cfg(feature = "llvm")]
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg} ({eta} left)").expect("the template is valid");
    unless_quiet(ProgressBar::new(0).with_style(style))
}

pub fn advance(bar: &ProgressBar, done: usize, total: usize) {
    bar.set_length(total as u64);
    bar.set_position(done as u64);
}

#[cfg(feature = "llvm")]
pub fn spinner() -> ProgressBar {
    unless_quiet(ProgressBar::new_spinner())
}

fn unless_quiet(bar: ProgressBar) -> ProgressBar {
    if IS_QUIET.load(Ordering::Relaxed) { ProgressBar::hidden() } else { bar }
}

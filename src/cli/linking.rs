//! What `lift` and `port` both take and say of linked files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::messages::counted;
use crate::{LiftOptions, Stop};

const MOST_CAUSES_SHOWN: usize = 12;

#[derive(clap::Args)]
#[command(next_help_heading = "Executables and shared libraries")]
pub struct Linking {
    /// The root of the system that the files come from, under which their libraries are sought
    /// [default: this machine, with the source's cross toolchain]
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// A folder to look for libraries in, as LD_LIBRARY_PATH would name it; may be repeated
    #[arg(short = 'L', value_name = "DIR")]
    library_folders: Vec<PathBuf>,
    /// Use the target's own build of this library, such as libz.so.1, which --header must declare; may be repeated
    #[arg(long = "native", value_name = "LIBRARY", requires = "headers")]
    native_libraries: Vec<String>,
    /// A function starts at this address of this file, as a port that stopped there has said; may be repeated
    #[arg(long = "entry", value_name = "NAME:ADDRESS", value_parser = parse_entry)]
    entries: Vec<(String, u64)>,
    /// Refuse a file that has anything that cannot be translated, rather than have its port stop there
    #[arg(long)]
    strict: bool,
}

impl Linking {
    pub fn added_to(self, options: LiftOptions) -> LiftOptions {
        let Linking { sysroot, library_folders, native_libraries, entries, strict } = self;
        LiftOptions { sysroot, library_folders, native_libraries, entries, strict, ..options }
    }
}

fn parse_entry(text: &str) -> Result<(String, u64), &'static str> {
    let parts =
        text.rsplit_once(":0x").and_then(|(name, digits)| Some((name.into(), u64::from_str_radix(digits, 16).ok()?)));
    parts.ok_or("give a file's name and an address, as in gzip:0x3df0")
}

pub fn summarise_stops(stops: &[Stop]) {
    let mut by_kind = BTreeMap::<&str, Vec<&Stop>>::new();
    stops.iter().for_each(|stop| by_kind.entry(stop.kind()).or_default().push(stop));
    let mut kinds = Vec::from_iter(by_kind);
    kinds.sort_by_key(|(_, stops)| std::cmp::Reverse(stops.len()));
    let shown = |text: &dyn ToString| text.to_string().replace(char::is_control, "\u{fffd}");
    if !stops.is_empty() {
        note!("{}, at which the port says why and aborts:", counted(stops.len(), "stop"));
    }
    for (kind, stops) in kinds.iter().take(MOST_CAUSES_SHOWN) {
        note!(
            "{:6}  {} ({}{})",
            stops.len(),
            shown(kind),
            if stops.len() > 1 { "first at " } else { "" },
            shown(stops[0])
        );
    }
    if kinds.len() > MOST_CAUSES_SHOWN {
        note!("        and {} more, which --report lists", counted(kinds.len() - MOST_CAUSES_SHOWN, "cause"));
    }
    match stops.iter().find(|stop| stop.is_likely) {
        Some(stop) => warning!("every run is likely to stop, as at {}: {}", shown(stop), shown(&stop.kind())),
        None if stops.is_empty() => {}
        None => note!("a run need reach none of them: `main` and the constructors each have a way round"),
    }
}

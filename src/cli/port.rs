//! `forklift port`

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::lift::Translating;
use super::linking::{Linking, summarise_stops};
use super::messages::{advance, counted, progress_bar};
use super::output::Output;
use super::recompile::Generating;
use super::report::UNCHECKED;
use crate::isa::Isa;
use crate::port::{Progress, port_and_watch};
use crate::read::limits;
use crate::recompile::DATA_SUFFIX;
use crate::{LiftOptions, Port, Stop, linked, system};

const DEFAULT_FOLDER: &str = "ported/";
const MOST_NAMED: usize = 8;
const REPORT_FORMAT: u32 = 1;
const EXAMPLES: &str = "\
Examples:
  forklift port /usr/bin/gzip --target riscv64 -o out/gzip
  forklift port root/usr/bin/sed --sysroot root -o out/sed
  forklift port host plugin.so --target aarch64 -o out/";

/// Ports executables and shared libraries, with the libraries that they need.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Dynamically linked ELF files. Name the libraries that a program opens with dlopen too
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// x86_64, aarch64 or riscv64, or a triple such as aarch64-linux-gnu [default: this machine]
    #[arg(long, value_parser = super::values::parse_target)]
    target: Option<&'static Isa>,
    /// A file, or a folder in which each port gets its source's name [default: ported/]
    #[arg(short, long, value_name = "FILE|DIR/")]
    output: Option<PathBuf>,
    /// Also list the stops, as JSON
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// A C header that declares what a library offers native code, or what a --native one offers; may be repeated
    #[arg(long = "header", value_name = "FILE.h")]
    headers: Vec<PathBuf>,
    /// No thread or signal handler shares the program's memory, so accesses need not be volatile or fenced
    #[arg(long)]
    assume_single_threaded: bool,
    /// Carry each instruction's offset through to a debugger
    #[arg(short = 'g')]
    debug_info: bool,
    #[command(flatten)]
    generating: Generating,
    #[command(flatten)]
    translating: Translating,
    #[command(flatten)]
    linking: Linking,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    format: u32,
    stops: &'a [Stop],
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        files,
        target,
        output,
        report,
        headers,
        assume_single_threaded,
        debug_info,
        generating,
        translating,
        linking,
    } = arguments;
    let target = target.map_or_else(|| Isa::target_named(std::env::consts::ARCH), Ok)?;
    let (paths, inputs) = (paths_for(&files, output.as_deref())?, [&files[..], &headers].concat());
    let open = |path: &PathBuf| {
        if output.is_some() { Output::new(path.clone(), &inputs) } else { Output::by_default(path.clone(), &inputs) }
    };
    // The folder is made only once there is something to put in it.
    let ready = paths.iter().filter(|path| system::folder_of(path).exists()).map(open).collect::<Result<Vec<_>>>()?;
    let report = report.map(|path| Output::new(path, &inputs)).transpose()?;
    let is_shared = report.as_ref().is_some_and(|report| ready.iter().any(|port| port.is_same_as(report)));
    ensure!(!is_shared, "the port and the report need files of their own");

    let lifting =
        linking.added_to(LiftOptions { headers, assume_single_threaded, debug_info, ..translating.options() });
    let bar = progress_bar();
    let watch = |Progress { done, total, doing }: Progress| {
        advance(&bar, done >> 10, total >> 10);
        bar.set_message(doing.escape_debug().to_string());
    };
    let ports = port_and_watch(&files, target, &lifting, &generating.options(), &watch);
    bar.finish_and_clear();
    let ports = ports?;
    system::create_folder(system::folder_of(&paths[0]))?;
    let outputs = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
    let stops = Vec::from_iter(BTreeSet::from_iter(ports.iter().flat_map(|port| port.stops.iter().cloned())));
    if let Some(report) = report {
        report.write(
            (serde_json::to_string_pretty(&Report { format: REPORT_FORMAT, stops: &stops })? + "\n").as_bytes(),
            false,
        )?;
    }
    paths.iter().zip(&ports).try_for_each(|(path, port)| copy_data(path, port))?;
    outputs.iter().zip(&ports).try_for_each(|(output, port)| output.write(&port.bytes, true))?;

    if lifting.no_check {
        warning!("unchecked: {UNCHECKED}");
    }
    paths.iter().zip(&ports).for_each(|(path, port)| summarise(path, port));
    summarise_stops(&stops);
    paths.iter().zip(&ports).filter(|(_, port)| port.is_executable).for_each(|(path, _)| say_how_to_run(path, target));
    Ok(())
}

fn paths_for(files: &[PathBuf], output: Option<&Path>) -> Result<Vec<PathBuf>> {
    let output = output.unwrap_or(Path::new(DEFAULT_FOLDER));
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    if !is_folder {
        ensure!(files.len() == 1, "several files need a folder; end {} with a slash", output.display());
        return Ok(vec![output.into()]);
    }
    let path_for = |file: &PathBuf| {
        let mut name = file.file_name().unwrap_or_default().to_owned();
        // The port's loader tells plug-ins of one name apart by this.
        if files.iter().filter(|other| other.file_name() == file.file_name()).count() > 1 {
            name.push(format!(".{:08x}", linked::checksum(&limits::read_limited(file)?)));
        }
        Ok(output.join(name))
    };
    let paths = files.iter().map(path_for).collect::<Result<Vec<_>>>()?;
    ensure!(BTreeSet::from_iter(&paths).len() == paths.len(), "one file is named twice");
    Ok(paths)
}

fn data_folder(port: &Path) -> PathBuf {
    OsString::from_iter([port.as_os_str(), DATA_SUFFIX.as_ref()]).into()
}

fn copy_data(path: &Path, port: &Port) -> Result<()> {
    for original in port.data.values() {
        std::fs::File::open(original).with_context(|| format!("cannot read {}", original.display()))?;
    }
    port.data.iter().try_for_each(|(within, original)| {
        let copy = data_folder(path).join(within);
        system::create_folder(system::folder_of(&copy))?;
        Output::new(copy.clone(), std::slice::from_ref(original))?;
        system::write_with_mode(&copy, &system::read(original)?, original.metadata()?.mode() & 0o777)
    })
}

fn summarise(path: &Path, port: &Port) {
    let name =
        |library: &PathBuf| library.file_name().unwrap_or_default().display().to_string().escape_debug().to_string();
    let with = Vec::from_iter(port.libraries.iter().map(name)).join(", ");
    note!(
        "wrote {}: {}{}{with}",
        path.display(),
        counted(port.n_functions, "function"),
        if with.is_empty() { "" } else { ", with " }
    );
    if !port.data.is_empty() {
        note!(
            "keep {} beside it: that has {} of its data",
            data_folder(path).display(),
            counted(port.data.len(), "file")
        );
    }
    if !port.unported.is_empty() {
        let (shown, rest) = port.unported.split_at(port.unported.len().min(MOST_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" or {}", counted(rest.len(), "other")) };
        let shown = shown.join(", ").escape_debug().to_string();
        note!("it may open {shown}{more} with dlopen, and stops if it does; name those files too, to port them");
    }
}

fn say_how_to_run(path: &Path, target: &Isa) {
    let path = Path::new(".").join(path).display().to_string();
    let quoted = shlex::try_quote(&path).unwrap_or_default();
    match target.emulator().first() {
        None => note!("run it with: {quoted}"),
        Some(emulator) => note!(
            "copy it to {} Linux with glibc, or run it here with: {emulator} -L /usr/{} {quoted}",
            target.architecture(),
            target.description.triple
        ),
    }
}

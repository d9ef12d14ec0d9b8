//! `forklift lift`

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use super::linking::{Linking, summarise_stops};
use super::messages::counted;
use super::output::Output;
use super::report::{Format, UNCHECKED};
use crate::isa::Isa;
use crate::lift::{Observer, lift_and_watch};
use crate::{Declaration, LiftOptions, Lifted, Standing, Unit};

/// How many names of each kind the summary gives.
const MAX_NAMED: usize = 8;

const EXAMPLES: &str = "\
Examples:
  forklift lift app.s -o app.ll
  forklift lift main.o libparts.a -o app.ll
  forklift lift -I include -D FAST=1 crypt.S --function encrypt -o encrypt.ll
  gcc -O2 -S app.c -o - | forklift lift | forklift recompile --target riscv64";

/// Lifts assembly, objects and archives, or one executable or shared library, into one module of LLVM IR.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// x86, arm, riscv, or another that `forklift isa list` shows [default: detected]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Option<&'static Isa>,
    /// Assembly (.s, .S), objects (.o) and archives (.a), one linked file, or - for standard input [default: a pipe if there is one]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write, or - for standard output [default: a pipe or redirection if there is one, else FILE.ll here]
    #[arg(short, long, value_name = "FILE.ll")]
    output: Option<PathBuf>,
    /// With `function`, a second model rewrites each function, and its IR is used where that is proved right
    #[arg(long, value_enum, default_value_t)]
    unit: Unit,
    /// Also write each function's instructions beside its IR, as FILE.html or FILE.json
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// A C header that declares what the program uses from other libraries, or offers them; may be repeated
    #[arg(long = "header", value_name = "FILE.h")]
    headers: Vec<PathBuf>,
    /// Also write the prototypes that were inferred, as C, to correct and pass back with --header
    #[arg(long, value_name = "FILE.h")]
    emit_header: Option<PathBuf>,
    /// A folder that #include, .include and .incbin may read from; may be repeated
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    /// A macro for .S files; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    definitions: Vec<String>,
    /// Lift only this function and what it uses; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Replace each refused function with one that reports its name and aborts
    #[arg(long)]
    keep_going: bool,
    /// No thread or signal handler shares the program's memory, so accesses need not be volatile or fenced
    #[arg(long)]
    assume_single_threaded: bool,
    /// Carry each instruction's line, or its section and offset, through to a debugger
    #[arg(short = 'g')]
    debug_info: bool,
    /// Print forklift's own IR as it is after this pass. The module is then written only if -o names a file
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(Observer::stages()))]
    dump_after: Option<String>,
    /// Say how long each stage took
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    translating: Translating,
    #[command(flatten)]
    linking: Linking,
}

/// How instructions are translated, in every command that does it.
#[derive(clap::Args)]
pub struct Translating {
    /// A checkpoint to use in place of the shipped model
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Use only the model's own guesses, checked; never the sketch or the search
    #[arg(long)]
    no_repair: bool,
    /// When a guess is repaired, tokens less likely than this may change [default: 0.99]
    #[arg(long, value_name = "0..1", conflicts_with_all = ["no_repair", "no_check"])]
    gamma: Option<f32>,
    /// Run no instruction: take the guesses that the model trusts, and refuse the rest. The result may be wrong
    #[arg(long)]
    no_check: bool,
    /// The least trust score that --no-check accepts [default: 0.9]
    #[arg(long, value_name = "0..1", requires = "no_check")]
    min_trust: Option<f32>,
    /// Neither read nor add to the cache of checked effects and of libraries
    #[arg(long)]
    no_cache: bool,
}

impl Translating {
    pub fn options(self) -> LiftOptions {
        let Translating { model, no_repair, gamma, no_check, min_trust, no_cache } = self;
        LiftOptions { model, no_repair, gamma, no_check, min_trust, no_cache, ..LiftOptions::default() }
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        isa,
        mut files,
        include_folders,
        definitions,
        functions,
        output,
        unit,
        report,
        headers,
        emit_header,
        keep_going,
        assume_single_threaded,
        debug_info,
        dump_after,
        timings,
        translating,
        linking,
    } = arguments;
    if files.is_empty() {
        ensure!(!std::io::stdin().is_terminal(), "name a file to lift, or pipe one in");
        files.push("-".into());
    }
    let named = files.iter().filter(|file| file.as_os_str() != "-");
    let inputs: Vec<PathBuf> = named.chain(&headers).cloned().collect();
    let output = match output {
        None if dump_after.is_none() && files[0].as_os_str() != "-" && std::io::stdout().is_terminal() => {
            Output::by_default(PathBuf::from(files[0].file_name().unwrap_or_default()).with_extension("ll"), &inputs)?
        }
        named => Output::new(named.unwrap_or("-".into()), &inputs)?,
    };
    let report = report.map(|path| anyhow::Ok((Format::of(&path)?, Output::new(path, &inputs)?))).transpose()?;
    let header = emit_header.map(|path| Output::new(path, &inputs)).transpose()?;
    let outputs: Vec<&Output> =
        [&output].into_iter().chain(report.iter().map(|(_, report)| report)).chain(&header).collect();
    let is_shared = |(index, one): (usize, &&Output)| outputs[..index].iter().any(|other| one.is_same_as(other));
    ensure!(
        !outputs.iter().enumerate().any(is_shared),
        "the module, the report and the header need files of their own"
    );

    let options = linking.added_to(LiftOptions {
        isa,
        unit,
        headers,
        include_folders,
        definitions,
        functions,
        keep_going,
        assume_single_threaded,
        debug_info,
        ..translating.options()
    });
    let (mut record, mut observer) = (None, Observer { dump_after, ..Observer::default() });
    let lifted = lift_and_watch(&files, &options, report.as_ref().map(|_| &mut record), &mut observer);
    output.spare_inputs()?;
    if let Some(((format, report), record)) = report.zip(record) {
        report.write(format.show(&record)?.as_bytes(), false)?;
    }
    if let Some(dump) = &observer.dump {
        Output::new("-".into(), &inputs)?.write(dump.as_bytes(), false)?;
    }
    if timings {
        observer
            .timings
            .iter()
            .for_each(|(stage, time)| super::messages::always(format!("{:8.3} s  {stage}", time.as_secs_f64())));
    }
    let lifted = lifted?;
    if observer.dump.is_none() || !output.is_standard_output() {
        output.write(lifted.ir.as_bytes(), false)?;
    }
    if let Some(header) = header {
        header.write(lifted.header().as_bytes(), false)?;
    }
    summarise(&lifted, options.no_check);
    lifted.libraries.iter().for_each(|library| note!("and {}, whose module it carries", library.display()));
    summarise_stops(&lifted.stops);
    summarise_prototypes(&lifted);
    summarise_standings(&lifted.standings);
    Ok(())
}

fn summarise(lifted: &Lifted, is_unchecked: bool) {
    for (function, causes) in &lifted.refused {
        let causes: String = causes.iter().map(|cause| format!("\n{cause}")).collect();
        warning!("`{}` was not lifted, and aborts if it is called{causes}", function.escape_debug());
    }
    if let Some(first) = lifted.absent.first() {
        let places = counted(lifted.absent.len(), "place");
        note!(
            "the port denies having some extensions, and stops if it gets to their code, at {places}; the first is\n{first}"
        );
    }
    for cause in &lifted.withheld {
        warning!("{cause}; it is not exported");
    }
    let Lifted { n_forms, n_first_guesses, n_sketched, n_searched, .. } = lifted;
    let lifted = format!(
        "lifted {}, {}",
        counted(lifted.n_functions - lifted.refused.len(), "function"),
        counted(*n_forms, "form")
    );
    if is_unchecked {
        warning!("unchecked: {UNCHECKED}");
        return note!("{lifted}, unchecked");
    }
    note!(
        "{lifted}: the model got {n_first_guesses} right first time and {} later in its beam, \
        the sketch repaired {n_sketched}, and the search found {n_searched}",
        n_forms - n_first_guesses - n_sketched - n_searched,
    );
}

/// Nothing outside a whole program calls its functions, so only its imports are of interest.
fn summarise_prototypes(lifted: &Lifted) {
    let (imports, exports): (Vec<&Declaration>, Vec<_>) = lifted.inferred.iter().partition(|found| found.is_import);
    let (exported, kept): (Vec<_>, Vec<_>) =
        exports.into_iter().filter(|_| !lifted.has_main).partition(|found| found.text.is_some());
    let guessed: Vec<_> = exported.iter().copied().filter(|found| !found.remarks.is_empty()).collect();
    let of_exports = format!(
        "inferred the prototypes of {}, taking none to pass a struct by value; {} with a guess",
        counted(exported.len(), "export"),
        guessed.len()
    );
    let lists = [
        (of_exports, exported.len(), guessed),
        (format!("inferred {}", counted(imports.len(), "import")), imports.len(), imports),
        (format!("did not export {}", counted(kept.len(), "global function")), kept.len(), kept),
    ];
    for (title, _, listed) in lists.into_iter().filter(|(_, count, _)| *count > 0) {
        note!("{title}{}", if listed.is_empty() { "" } else { ":" });
        for Declaration { name, text, remarks, .. } in listed.iter().take(MAX_NAMED) {
            let remarks = if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join("; ")) };
            note!("  {}{remarks}", text.clone().unwrap_or_else(|| name.escape_debug().to_string()));
        }
        if listed.len() > MAX_NAMED {
            note!("  and {} more, which --emit-header lists", listed.len() - MAX_NAMED);
        }
    }
}

fn summarise_standings(standings: &[(String, Standing)]) {
    let mut names: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    standings.iter().for_each(|(name, standing)| names.entry(standing.to_string()).or_default().push(name));
    for (standing, names) in names.iter().rev() {
        let more = if names.len() > MAX_NAMED { " and more, which --report lists" } else { "" };
        note!("  {} {standing} ({}{more})", names.len(), names[..names.len().min(MAX_NAMED)].join(", "));
    }
}

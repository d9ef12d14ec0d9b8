//! `forklift train`, and what it shares with `finetune-encoder`.

mod commentary;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::corpus::{Corpus, labelling};
use crate::isa::Isa;
use crate::model::{Checkpoint, Unit};
use crate::system;
use crate::train::pairs::Pair;
use crate::train::{self, Config, Contest, Job, Material, STATE_FILE, Team};
use commentary::Commentary;

/// Where a run that added the user's forms keeps its pairs, for `trust fit` and `eval --forms`.
const PAIRS_FILE: &str = "pairs.jsonl";
/// In the user's data folder.
const MODELS: &str = "models";

/// Trains a new decoder, with the tokenizer and encoder of a first ISA.
#[derive(clap::Args)]
pub struct Arguments {
    /// The first ISA [default: the configuration's]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Option<&'static Isa>,
    #[command(flatten)]
    training: Training,
}

#[derive(clap::Args)]
pub struct Training {
    #[arg(long, value_enum, default_value_t)]
    pub unit: Unit,
    #[command(flatten)]
    corpus: Corpus,
    /// A folder from `forklift dataset --unit function`
    #[arg(long, value_name = "DIR", conflicts_with = "pairs", required_if_eq("unit", "function"))]
    dataset: Option<PathBuf>,
    /// Go on training the function model in this folder, whatever size the configuration gives
    #[arg(long, value_name = "DIR", requires = "dataset")]
    warm_start: Option<PathBuf>,
    /// The folder for the new checkpoint [default: a new one in the user's data folder]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Continue the unfinished run in that folder, or else the latest of this kind, if there is one
    #[arg(long)]
    resume: bool,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// The length of the schedule [default: the configuration's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Save and stop at this step
    #[arg(long, value_name = "STEP")]
    stop_at: Option<u64>,
    /// Save and stop after this long
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u32>,
}

/// What a run builds on. By default, nothing.
#[derive(Default)]
pub struct Start {
    pub isa: Option<&'static Isa>,
    pub base: Option<Checkpoint>,
    /// The checkpoint in use, whose encoder the new one is compared with.
    pub rival: Option<Checkpoint>,
    pub init_from: Option<&'static Isa>,
    /// Assembly whose forms are to be learned too.
    pub code: Vec<PathBuf>,
    pub hints: Option<PathBuf>,
}

/// A checkpoint that a run has written.
pub struct Finished {
    pub folder: PathBuf,
    /// Whether its encoder lost to the rival's.
    pub is_worse: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.training.run(Start { isa: arguments.isa, ..Start::default() }).map(drop)
}

fn open_earlier(folder: &Path) -> Result<Checkpoint> {
    let earlier = Checkpoint::of(Unit::Function, Some(folder))?;
    ensure!(!earlier.is_imported(), "{} holds an imported model, which can only lift", folder.display());
    earlier.decoder::<serde_json::Value>()?;
    Ok(earlier)
}

impl Training {
    /// Returns `None` unless this process finished a checkpoint.
    pub fn run(self, start: Start) -> Result<Option<Finished>> {
        let team = Team::join()?;
        let outcome = self.run_in(&team, start);
        if outcome.is_err() {
            team.abandon();
        }
        outcome
    }

    fn run_in(
        &self,
        team: &Team,
        Start { isa, base, rival, init_from, code, hints }: Start,
    ) -> Result<Option<Finished>> {
        ensure!(self.dataset.is_none() || self.unit == Unit::Function, "--dataset needs --unit function");
        ensure!(self.output.is_some() || team.size() == 1, "several processes need one folder, named with -o");
        let config = Config::open(self.unit, self.corpus.config.as_deref())?;
        let isa = isa.map_or_else(|| Isa::named(&config.first_isa), Ok)?;
        ensure!(
            hints.is_none() || !code.is_empty() || self.corpus.needs_labelling(isa),
            "--hints needs --from, since the pairs for {} are made already",
            isa.name()
        );
        let device = train::choose_device(&self.device, team.local_rank())?;
        let functions = self.dataset.as_ref().map(|folder| folder.join(isa.name()));
        let pairs = team.made_by_leader(|| {
            let mut pairs =
                if functions.is_some() { Vec::new() } else { self.corpus.pairs_with_hints(isa, hints.as_deref())? };
            if !code.is_empty() {
                labelling::add_code(isa, &code, base.as_ref(), hints.as_deref(), &mut pairs)?;
            }
            Ok(pairs)
        })?;
        let output = self.output.clone().map_or_else(|| free_folder(isa), Ok)?;
        let mut job = Job {
            config: &config,
            isa: isa.name(),
            material: functions.as_deref().map_or(Material::Pairs(&pairs), Material::Functions),
            base,
            init_from: init_from.map(Isa::name),
            warm_start: self.warm_start.as_deref().map(open_earlier).transpose()?,
            output,
            device,
            team,
            resume: self.resume,
            steps: self.steps,
            stop_at: self.stop_at,
            time_limit: self.time_limit.map(|seconds| Duration::from_secs(seconds.into())),
        };
        if self.resume && self.output.is_none() {
            job.take_latest_run(unfinished_runs(isa)?)?;
        }
        let output = job.output.clone();
        ensure!(
            code.is_empty() || !output.join(PAIRS_FILE).exists(),
            "{} already holds a {PAIRS_FILE}; choose another folder",
            output.display()
        );
        if team.is_leader() {
            let verb = if job.resume && output.join(STATE_FILE).exists() { "resuming" } else { "training" };
            note!("{verb} on {}, in {}", train::device_name(device), output.display());
        }
        let mut commentary = Commentary::new(self.unit, device);
        let is_finished = train::train(&job, |progress| commentary.step(progress));
        commentary.end_steps();
        match (is_finished?, team.is_leader()) {
            (true, true) => {}
            (false, true) => {
                note!("saved the run in {}; add --resume to continue it", output.display());
                return Ok(None);
            }
            (_, false) => return Ok(None),
        }
        if !code.is_empty() {
            system::write_atomically(&output.join(PAIRS_FILE), Pair::lines(&pairs)?.as_bytes())?;
        }
        // Ctrl-C ends the check's probes too, and a score fitted without them would be false.
        system::stop_deferring_signals();
        if self.unit == Unit::Instruction
            && let Err(cause) = super::trust::refit(&output, isa, &pairs, &config)
        {
            warning!("{cause:#}; `lift --no-check` needs `forklift trust fit` first");
        }
        let is_worse = rival.is_some_and(|rival| loses_to(&rival, &job, &commentary));
        let unit = if self.unit == Unit::Function { " --unit function" } else { "" };
        let advice = if is_worse { "to use it all the same, run" } else { "use it with" };
        note!("wrote {0}; {advice} `forklift lift{unit} --model {0}`", output.display());
        Ok(Some(Finished { folder: output, is_worse }))
    }
}

/// A rival that cannot be loaded is no reason to fail, since the new encoder may be meant to replace it.
fn loses_to(rival: &Checkpoint, job: &Job, commentary: &Commentary) -> bool {
    Contest::hold(job, rival)
        .inspect(|contest| commentary.verdict(contest))
        .inspect_err(|cause| warning!("the encoders were not compared: {cause:#}"))
        .is_ok_and(|contest| contest.new < contest.old)
}

/// The first of models/ISA-1, models/ISA-2, ... that is free.
fn free_folder(isa: &Isa) -> Result<PathBuf> {
    let models = system::data_folder()?.join(MODELS);
    let mut folders = (1u64..).map(|number| models.join(format!("{}-{number}", isa.name())));
    Ok(folders.find(|folder| !folder.exists()).expect("numbers do not run out"))
}

/// Those of the same folders that wait to be resumed, the latest first.
fn unfinished_runs(isa: &Isa) -> Result<Vec<PathBuf>> {
    let run = |entry: std::fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix(isa.name())?.strip_prefix('-')?.parse::<u64>().ok()?;
        Some((entry.path().join(STATE_FILE).metadata().ok()?.modified().ok()?, entry.path()))
    };
    let entries = system::data_folder()?.join(MODELS).read_dir().into_iter().flatten().flatten();
    let runs: BTreeSet<_> = entries.filter_map(run).collect();
    Ok(runs.into_iter().rev().map(|(_, folder)| folder).collect())
}

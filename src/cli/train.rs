//! `forklift train`, and what it shares with `finetune-encoder`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::isa::Isa;
use crate::model::{Checkpoint, Unit};
use crate::system;
use crate::train::pairs::Pair;
use crate::train::{self, Config, Job, Material, Progress, STATE_FILE, Team, Validation};

/// Trains a new decoder, with the tokenizer and encoder of a first ISA.
#[derive(clap::Args)]
pub struct Arguments {
    /// The first ISA [default: the configuration's]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Option<&'static Isa>,
    #[command(flatten)]
    training: Training,
}

/// What a model is trained on.
#[derive(clap::Args)]
pub struct Corpus {
    /// A file like those in configs/ [default: that of the shipped model]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Files from `forklift dataset` [default: the shipped pairs]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pairs: Vec<PathBuf>,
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
    /// The folder for the new checkpoint [default: a new one in the user's data folder]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Continue the unfinished run in that folder, if there is one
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

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.training.run(arguments.isa, None, None)
}

impl Training {
    pub fn run(self, isa: Option<&'static Isa>, base: Option<Checkpoint>, init_from: Option<&Isa>) -> Result<()> {
        let team = Team::join()?;
        let outcome = self.run_in(&team, isa, base, init_from);
        if outcome.is_err() {
            team.abandon();
        }
        outcome
    }

    fn run_in(
        &self,
        team: &Team,
        isa: Option<&'static Isa>,
        base: Option<Checkpoint>,
        init_from: Option<&Isa>,
    ) -> Result<()> {
        ensure!(self.dataset.is_none() || self.unit == Unit::Function, "--dataset needs --unit function");
        ensure!(self.output.is_some() || team.size() == 1, "several processes need one folder, named with -o");
        let config = Config::open(self.unit, self.corpus.config.as_deref())?;
        let isa = isa.map_or_else(|| Isa::named(&config.first_isa), Ok)?;
        let device = train::choose_device(&self.device, team.local_rank())?;
        let functions = self.dataset.as_ref().map(|folder| folder.join(isa.name()));
        let pairs = if functions.is_some() { Vec::new() } else { self.corpus.pairs(isa)? };
        let output = self.output.clone().map_or_else(|| self.default_output(isa), Ok)?;
        let job = Job {
            config: &config,
            isa: isa.name(),
            material: functions.as_deref().map_or(Material::Pairs(&pairs), Material::Functions),
            base,
            init_from: init_from.map(Isa::name),
            output: &output,
            device,
            team,
            resume: self.resume,
            steps: self.steps,
            stop_at: self.stop_at,
            time_limit: self.time_limit.map(|seconds| Duration::from_secs(seconds.into())),
        };
        let (bar, examples) = (super::progress_bar(), if functions.is_some() { "functions" } else { "forms" });
        let finished = train::train(job, |Progress { step, steps, loss, seconds, validation }| {
            bar.set_length(steps);
            bar.set_position(step);
            bar.set_message(format!("loss {loss:.3}"));
            if let Some(Validation { trained: (right, all), held_out }) = validation {
                let exact =
                    format!("{right}/{all} trained and {}/{} held-out {examples} exact", held_out.0, held_out.1);
                bar.suspend(|| {
                    eprintln!("step {step}/{steps} on {device:?}: loss {loss:.4}, {exact}, {seconds:.0} s of CPU")
                });
            }
        });
        bar.finish_and_clear();
        match (finished?, self.unit) {
            _ if !team.is_leader() => {}
            (false, _) => eprintln!("saved the run in {}; add --resume to continue it", output.display()),
            (true, Unit::Function) => {
                eprintln!("wrote {0}; use it with `forklift lift --unit function --model {0}`", output.display())
            }
            (true, Unit::Instruction) => {
                if let Err(cause) = super::trust::refit(&output, isa, &pairs, &config) {
                    eprintln!("warning: {cause:#}; `lift --no-check` needs `forklift trust fit` first");
                }
                eprintln!("wrote {0}; use it with `forklift lift --model {0}`", output.display());
            }
        }
        Ok(())
    }

    /// The first of models/ISA-1, models/ISA-2, ... that is free, or that is waiting to be resumed.
    fn default_output(&self, isa: &Isa) -> Result<PathBuf> {
        let models = system::data_folder()?.join("models");
        let mut folders = (1..).map(|number: u64| models.join(format!("{}-{number}", isa.name())));
        Ok(folders
            .find(|folder| !folder.exists() || (self.resume && folder.join(STATE_FILE).exists()))
            .expect("numbers do not run out"))
    }
}

impl Corpus {
    pub fn files(&self) -> Vec<PathBuf> {
        self.pairs.iter().chain(&self.config).cloned().collect()
    }

    pub fn config(&self) -> Result<Config> {
        Config::open(Unit::Instruction, self.config.as_deref())
    }

    pub fn pairs(&self, isa: &'static Isa) -> Result<Vec<Pair>> {
        if self.pairs.is_empty() {
            return Pair::shipped(isa.name()).unwrap_or_else(|| build_pairs(isa));
        }
        let mut all = Vec::new();
        for path in &self.pairs {
            let pairs = Pair::read_all(path)?;
            ensure!(
                pairs.iter().all(|pair| pair.isa == isa.name()),
                "{} holds pairs that are not for {}",
                path.display(),
                isa.name()
            );
            all.extend(pairs);
        }
        Ok(all)
    }

    /// `named`, or if there are none, the ISAs that `checkpoint` has an encoder for.
    pub fn isas(&self, named: Vec<&'static Isa>, checkpoint: &Checkpoint) -> Result<Vec<&'static Isa>> {
        ensure!(self.pairs.is_empty() || named.len() == 1, "--pairs needs one ISA, named with --isa");
        let known = Isa::all().iter().filter(|isa| checkpoint.has_encoder(isa.name()));
        Ok(if named.is_empty() { known.collect() } else { named })
    }
}

#[cfg(feature = "llvm")]
fn build_pairs(isa: &'static Isa) -> Result<Vec<Pair>> {
    let folder = system::data_folder()?.join("pairs");
    system::create_folder(&folder)?;
    super::dataset::build(isa, &Default::default(), &folder.join(format!("{}.jsonl", isa.name())))
}

#[cfg(not(feature = "llvm"))]
fn build_pairs(isa: &'static Isa) -> Result<Vec<Pair>> {
    anyhow::bail!(
        "no pairs for {} are built in; make some with `forklift dataset` and name them with --pairs",
        isa.name()
    )
}

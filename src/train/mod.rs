//! The training loop, for a whole model or for one new encoder, of either unit. It knows nothing of assembly or LLVM.
//!
//! Each step's randomness comes from its number, and all other state is saved, so a resumed run
//! ends with the same bytes as an unbroken one.

mod batches;
mod config;
mod contest;
mod cores;
mod course;
mod device;
mod events;
mod forms;
mod functions;
mod job;
mod learner;
mod optimiser;
pub mod pairs;
mod progress;
pub mod rows;
mod saved_run;
mod split;
#[cfg(feature = "mpi")]
mod staging;
mod team;
pub mod trust;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tch::Kind;

pub use config::Config;
pub use contest::Contest;
pub use device::{choose_device, device_name};
pub use job::{Job, Material};
pub use progress::{Progress, Validation};
pub use split::Split;
pub use team::Team;

use crate::model::weights::{self, Weights};
use crate::model::{Checkpoint, DecoderInfo};
use crate::system;
use config::Schedule;
use course::Course;
use events::Events;
use learner::{Languages, Learner};
use optimiser::Optimiser;
use pairs::Pair;
use progress::Throughput;
use saved_run::SavedRun;

/// Holds an unfinished run, beside the checkpoint that it will become.
pub const STATE_FILE: &str = "training.safetensors";

impl Job<'_> {
    /// Its output becomes the first of `folders` that holds a run of this job. Failing that it is the first of all,
    /// so that the user is told of the difference.
    pub fn take_latest_run(&mut self, folders: Vec<PathBuf>) -> Result<()> {
        for folder in folders.iter().filter(|_| folders.len() > 1) {
            self.output = folder.clone();
            if Trainer::new(self, self.saved_run()?).is_ok() {
                return Ok(());
            }
        }
        if let Some(first) = folders.into_iter().next() {
            self.output = first;
        }
        Ok(())
    }

    fn saved_run(&self) -> Result<Option<(Weights, SavedRun)>> {
        let path = self.output.join(STATE_FILE);
        let load =
            || weights::deserialize(&system::read(&path)?).with_context(|| format!("cannot load {}", path.display()));
        path.exists().then(load).transpose()
    }
}

/// Returns whether the run reached its last step, and so wrote a checkpoint. Only a team's leader writes or reports.
/// A signal such as Ctrl-C saves and stops it.
pub fn train(job: &Job, mut report: impl FnMut(Progress)) -> Result<bool> {
    let (deadline, state_path) = (job.time_limit.map(|limit| Instant::now() + limit), job.output.join(STATE_FILE));
    let output = job.output.display();
    ensure!(
        !Checkpoint::exists_in(job.config.unit, &job.output),
        "{output} already holds a checkpoint; choose another folder"
    );
    ensure!(
        job.resume || !state_path.exists(),
        "{output} holds an unfinished run; add --resume, or choose another folder"
    );
    let mut trainer = Trainer::new(job, job.saved_run()?)?;
    system::defer_signals();
    system::create_folder(&job.output)?;
    let _lock = job.team.is_leader().then(|| system::lock_folder(&job.output)).transpose()?;
    let mut events = job.team.is_leader().then(|| Events::create(&job.output)).transpose()?;

    let (Schedule { steps, save_every, snapshot_every, .. }, earlier_seconds) = (trainer.schedule, trainer.run.seconds);
    let mut throughput = Throughput::default();
    while trainer.run.step < steps {
        let start = Instant::now();
        let (loss, step) = (trainer.step(job)?, trainer.run.step);
        let tokens_per_second = throughput.after(trainer.learner.n_tokens.take(), start.elapsed());
        ensure!(loss.is_finite(), "training diverged at step {step}; lower the learning rate");
        let is_due = job.stop_at.is_some_and(|at| step >= at) || deadline.is_some_and(|at| Instant::now() >= at);
        let stopping = job.team.any(step < steps && (is_due || system::is_interrupted()));
        if let Some(events) = &mut events {
            let (is_last, seconds) = (stopping || step == steps, earlier_seconds + system::processor_seconds());
            let saving = is_last || step % save_every == 0;
            trainer.run.seconds = seconds;
            if saving {
                system::write_atomically(
                    &state_path,
                    &weights::serialize(&trainer.state(), Kind::Float, &trainer.run)?,
                )?;
            }
            if step < steps && snapshot_every.is_some_and(|every| step % every == 0) {
                trainer.save(job, &job.output.join(format!("snapshots/{seconds:06.0}s")))?;
            }
            let validation =
                (saving && !system::is_interrupted()).then(|| trainer.course.validate(&trainer.learner, is_last));
            let progress = Progress { step, steps, loss, seconds, tokens_per_second, validation };
            events.record(&progress)?;
            report(progress);
        }
        if stopping {
            return Ok(false);
        }
    }
    if job.team.is_leader() {
        trainer.save(job, &job.output)?;
        let _ = std::fs::remove_file(state_path);
    }
    Ok(true)
}

struct Trainer<'a> {
    run: SavedRun,
    schedule: Schedule,
    decoder: DecoderInfo<serde_json::Value>,
    base: Option<Checkpoint>,
    /// A digest of what the encoder is trained on.
    examples: String,
    course: Box<dyn Course>,
    learner: Learner<'a>,
    optimiser: Optimiser,
}

impl<'a> Trainer<'a> {
    fn new(job: &Job<'a>, saved: Option<(Weights, SavedRun)>) -> Result<Self> {
        Trainer::on(job, job.material, saved.as_ref()).or_else(|cause| match (job.material, &saved) {
            (Material::Pairs(pairs), Some(saved)) => Trainer::as_it_began(job, pairs, saved).ok_or(cause),
            _ => Err(cause),
        })
    }

    /// A run goes on with the decoder and the labels that it had, though others are shipped now, or they were mended.
    fn as_it_began(job: &Job<'a>, pairs: &[Pair], saved: &(Weights, SavedRun)) -> Option<Self> {
        let bases = [job.base.clone(), job.base.as_ref().map(|_| Checkpoint::released())];
        let sets = [pairs.to_vec()].into_iter().chain(Pair::released(job.isa).and_then(Result::ok));
        sets.flat_map(|pairs| [Pair::unmended(&pairs), pairs]).find_map(|pairs| {
            let on = |base: &Option<Checkpoint>| {
                Trainer::on(&Job { base: base.clone(), ..job.clone() }, Material::Pairs(&pairs), Some(saved))
            };
            bases.iter().find_map(|base| on(base).ok())
        })
    }

    fn on(job: &Job<'a>, material: Material, saved: Option<&(Weights, SavedRun)>) -> Result<Self> {
        let (config, (state, run)) = (job.config, saved.map(|(state, run)| (state, run.clone())).unzip());
        let mut schedule = job.schedule();
        let (course, languages): (Box<dyn Course>, Languages) = match material {
            Material::Pairs(pairs) => forms::course(job, pairs, &schedule, run.as_ref())?,
            Material::Functions(folder) => functions::course(job, folder, run.as_ref())?,
        };
        let epoch_limit =
            schedule.max_epochs.map(|epochs| (epochs * course.n_examples() as u64).div_ceil(schedule.batch as u64));
        let steps = job.steps.or(run.as_ref().and_then(|run| run.steps));
        schedule.steps = steps.unwrap_or(schedule.steps.min(epoch_limit.unwrap_or(u64::MAX)));

        let base = (job.base.as_ref().map(Checkpoint::decoder_digest), job.init_from);
        let mut recipe =
            serde_json::to_vec(&(config.seed, config.data, schedule, languages.decoder.shape, base, course.digest()))?;
        recipe.extend(job.warm_start.iter().flat_map(|earlier| earlier.identity(job.isa).into_bytes()));
        let recipe = hex::encode(&Sha256::digest(recipe)[..8]);
        let learner = Learner::new(job, &languages)?;
        let Languages { sources: tokenizer, spellings, decoder, .. } = languages;
        let run = run.unwrap_or_else(|| SavedRun {
            step: 0,
            seconds: 0.0,
            steps,
            tokenizer,
            spellings,
            vocabulary: matches!(material, Material::Pairs(_)).then(|| decoder.vocabulary.clone()),
            recipe: recipe.clone(),
        });
        ensure!(
            run.recipe == recipe,
            "the run in {} was started with other settings, examples or first weights",
            job.output.display()
        );

        let learning = [
            ("encoder", learner.encoder_weights()),
            ("decoder", learner.decoder_weights()),
            ("denoiser", &course.own_weights()),
        ]
        .into_iter()
        .filter(|(part, _)| *part == "encoder" || job.base.is_none())
        .flat_map(|(part, weights)| {
            weights.iter().map(move |(name, tensor)| (format!("{part}.{name}"), tensor.shallow_clone()))
        })
        .collect();
        let examples = match material {
            Material::Pairs(pairs) => Split::new(pairs, &config.data).digest,
            Material::Functions(_) => course.digest(),
        };
        let (optimiser, base) = (Optimiser::new(learning), job.base.clone());
        let trainer = Trainer { optimiser, run, schedule, decoder, base, examples, course, learner };
        state.map_or(Ok(()), |state| trainer.restore(state)).context("the saved run is damaged")?;
        Ok(trainer)
    }

    fn step(&mut self, Job { config, team, .. }: &Job) -> Result<f32> {
        // Dropout draws on libtorch's generator.
        let share = team.share(team.size()).start as u64;
        tch::manual_seed((config.seed << 24 ^ (self.run.step * team.size() as u64 + share)) as i64);
        let loss = self.course.teach(self.run.step, &self.schedule, &self.learner)?;
        team.add_up(self.optimiser.gradients());
        self.optimiser.step(self.run.step, &self.schedule);
        self.run.step += 1;
        Ok(loss)
    }

    fn save(&self, job: &Job, folder: &Path) -> Result<()> {
        let new = || Checkpoint::new(job.config.unit, self.learner.decoder_weights(), &self.decoder);
        let mut checkpoint = self.base.clone().map_or_else(new, Ok)?;
        checkpoint.set_encoder(
            job.isa,
            self.learner.encoder_weights(),
            Some(&self.run.tokenizer),
            self.examples.clone(),
        )?;
        system::create_folder(folder)?;
        checkpoint.save(folder)
    }

    fn state(&self) -> Weights {
        self.optimiser.state().into_iter().chain(self.course.state()).collect()
    }

    fn restore(&self, state: &Weights) -> Result<()> {
        for (name, mut tensor) in self.state() {
            tensor.f_copy_(state.get(&name).with_context(|| format!("{name} is missing"))?)?;
        }
        Ok(())
    }
}

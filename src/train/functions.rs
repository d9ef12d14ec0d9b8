//! The course of the function unit. While one part of the dataset is taught, the next is made ready.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tch::{Kind, Tensor};

use super::config::Schedule;
use super::course::Course;
use super::learner::{Example, Languages, Learner};
use super::rows::{self, Reads, Row};
use super::saved_run::SavedRun;
use super::{Job, Validation};
use crate::model::weights::Weights;
use crate::model::{DecoderInfo, Shape, Tokenizer};
use crate::system;

/// How many passes' examples are sorted by length together. More would pad less, and shuffle less.
const PASSES_PER_WINDOW: usize = 64;
const N_VALIDATED: usize = 512;
/// The weight of each step in the recent loss.
const SMOOTHING: f64 = 0.05;

struct Functions {
    seed: u64,
    /// Those in one group are shuffled together.
    files: Vec<Vec<PathBuf>>,
    encoding: Arc<Encoding>,
    trained_sample: Vec<Example>,
    held_out: Vec<Example>,
    n_examples: usize,
    digest: String,
    /// How many groups have been used up, and how many passes of the next.
    position: Tensor,
    /// That group's.
    passes: Passes,
    /// Those of the group after it.
    coming: Option<JoinHandle<Result<Passes>>>,
    loss: Tensor,
}

/// A group's examples, cut into passes through the network.
type Passes = Vec<Vec<Example>>;

pub struct Encoding {
    pub sources: Tokenizer,
    pub spellings: Tokenizer,
    pub max_length: usize,
}

pub fn course(job: &Job, folder: &Path, saved: Option<&SavedRun>) -> Result<(Box<dyn Course>, Languages)> {
    let (own, reads) = (rows::trained_files(folder)?, reads(job, folder)?);
    let files = if reads == Reads::Drafts && job.base.is_none() {
        with_other_isas(folder)?
    } else {
        own.iter().cloned().map(|file| vec![file]).collect()
    };
    // Rows are spread over the files by hash, so the first are a fair sample.
    let first = read_all(&files[0])?;
    let (DecoderInfo { shape, vocabulary: spellings }, sources) = tokenizers(job, &first, reads, saved)?;
    let encoding =
        Encoding { sources: sources.clone(), spellings: spellings.clone(), max_length: shape.max_length as usize };
    let (trained_sample, held_out) = (encoding.sample(&own[0])?, encoding.sample(&folder.join(rows::HELD_OUT))?);
    ensure!(!trained_sample.is_empty(), "every function is longer than the model's max_length");
    let mut digest = Sha256::new();
    for file in &files[0] {
        digest.update(system::read(file)?);
    }
    let digest = hex::encode(digest.chain_update(files.len().to_le_bytes()).finalize());
    let course = Functions {
        seed: job.config.seed,
        n_examples: first.len() * files.len(),
        files,
        encoding: Arc::new(encoding),
        trained_sample,
        held_out,
        digest,
        position: Tensor::zeros([2], tch::kind::FLOAT_CPU),
        passes: Vec::new(),
        coming: None,
        loss: Tensor::zeros([1], tch::kind::FLOAT_CPU),
    };
    let decoder = DecoderInfo { shape, vocabulary: serde_json::to_value(&spellings)? };
    let n_target_tokens = spellings.n_tokens();
    Ok((
        Box::new(course),
        Languages { sources, spellings: Some(spellings), decoder, n_target_tokens, start: Tokenizer::END },
    ))
}

fn reads(job: &Job, folder: &Path) -> Result<Reads> {
    let first = rows::trained_files(folder)?.first().map_or(Ok(None), |file| rows::read(file)?.next().transpose())?;
    let row = first.with_context(|| format!("{} holds no functions to train on", folder.display()))?;
    ensure!(row.isa == job.isa, "{} holds functions that are not for {}", folder.display(), job.isa);
    Ok(row.reads)
}

/// Drafts are much the same whatever the ISA, so a decoder learns from those of every ISA in the dataset.
fn with_other_isas(folder: &Path) -> Result<Vec<Vec<PathBuf>>> {
    let mut folders: Vec<PathBuf> =
        system::folder_of(folder).read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    folders.sort();
    let has_drafts = |files: &Vec<PathBuf>| {
        let first = files.first().and_then(|file| rows::read(file).ok()?.next()?.ok());
        first.is_some_and(|row| row.reads == Reads::Drafts)
    };
    let all: Vec<Vec<PathBuf>> =
        folders.iter().filter_map(|other| rows::trained_files(other).ok()).filter(has_drafts).collect();
    let group = |index: usize| all.iter().map(|files| files[index % files.len()].clone()).collect();
    Ok((0..all.iter().map(Vec::len).max().unwrap_or(0)).map(group).collect())
}

fn read_all(files: &[PathBuf]) -> Result<Vec<Row>> {
    files.iter().map(|file| rows::read(file)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
}

/// The decoder's, with its shape, and the encoder's. Those that the job does not inherit are trained on `sample`.
fn tokenizers(
    job: &Job,
    sample: &[Row],
    reads: Reads,
    saved: Option<&SavedRun>,
) -> Result<(DecoderInfo<Tokenizer>, Tokenizer)> {
    let (copies, n_pieces) = (reads == Reads::Drafts, job.config.data.tokenizer_pieces);
    let (sources, shape) = (|| sample.iter().map(|row| &*row.source), Shape { copies, ..job.config.model });
    let decoder = match (job.base.as_ref().or(job.warm_start.as_ref()), saved.and_then(|run| run.spellings.clone())) {
        (Some(base), _) => base.decoder()?.1,
        (None, Some(vocabulary)) => DecoderInfo { shape, vocabulary },
        (None, None) => {
            let texts = sample.iter().filter_map(|row| row.target.as_deref()).chain(sources().filter(|_| copies));
            DecoderInfo { shape, vocabulary: Tokenizer::train_on_words(texts, n_pieces)? }
        }
    };
    let [has, wanted] = if copies { ["drafts", "assembly"] } else { ["assembly", "drafts"] };
    ensure!(
        decoder.shape.copies == copies,
        "the dataset holds {has}, and the model reads {wanted}; build one with `forklift dataset --unit function --reads {wanted}`"
    );
    if let Some(earlier) = &job.warm_start {
        let fits = earlier.decoder::<Tokenizer>()?.1.shape == decoder.shape;
        ensure!(fits, "the model to start from is not of the decoder's size");
    }
    let encoder = match (saved, &job.warm_start) {
        _ if copies => decoder.vocabulary.clone(),
        (Some(run), _) => run.tokenizer.clone(),
        (None, Some(earlier)) => earlier.encoder(job.isa)?.1,
        (None, None) => Tokenizer::train_on_words(sources(), n_pieces)?,
    };
    Ok((decoder, encoder))
}

impl Encoding {
    /// Leaves out what is too long, or has no target.
    pub fn examples(&self, rows: &[Row]) -> Vec<Example> {
        let example = |row: &Row| {
            let target = [self.spellings.encode_words(row.target.as_ref()?), vec![Tokenizer::END]].concat();
            let source = self.sources.encode_words(&row.source);
            (source.len().max(target.len()) <= self.max_length).then_some(Example { source, target })
        };
        rows.par_iter().filter_map(example).collect()
    }

    fn sample(&self, file: &Path) -> Result<Vec<Example>> {
        let mut examples = self.examples(&read_all(&[file.into()])?);
        examples.shuffle(&mut SmallRng::seed_from_u64(0));
        examples.truncate(N_VALIDATED);
        examples.sort_by_key(|example| example.source.len());
        Ok(examples)
    }
}

impl Functions {
    /// The passes of the group that is used after `n_used` others. The next call must ask for the next group.
    fn take_file(&mut self, n_used: usize, size: usize) -> Result<Passes> {
        let cutting = self.coming.take().unwrap_or_else(|| self.start_cutting(n_used, size));
        let passes = cutting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.coming = Some(self.start_cutting(n_used + 1, size));
        Ok(passes)
    }

    /// Each pass has `size` examples that are alike in length.
    fn start_cutting(&self, n_used: usize, size: usize) -> JoinHandle<Result<Passes>> {
        let mut rng = SmallRng::seed_from_u64(self.seed ^ (n_used as u64) << 20);
        let (encoding, files) = (self.encoding.clone(), self.files[n_used % self.files.len()].clone());
        thread::spawn(move || {
            let mut examples = encoding.examples(&read_all(&files)?);
            examples.shuffle(&mut rng);
            for window in examples.chunks_mut(PASSES_PER_WINDOW * size) {
                window.sort_by_key(|example| (example.source.len() / 8, example.target.len()));
            }
            let mut passes: Passes = examples.chunks(size).map(<[Example]>::to_vec).collect();
            passes.shuffle(&mut rng);
            Ok(passes)
        })
    }
}

impl Course for Functions {
    fn teach(&mut self, step: u64, schedule: &Schedule, learner: &Learner) -> Result<f32> {
        let [mut n_files, mut n_passes] = [0, 1].map(|index| self.position.int64_value(&[index]) as usize);
        let (size, mut losses) = (schedule.micro_batch.unwrap_or(schedule.batch), Vec::new());
        while losses.len() < schedule.batch.div_ceil(size) {
            if self.passes.is_empty() {
                self.passes = self.take_file(n_files, size)?;
            }
            losses.extend(
                self.passes.get(n_passes).map(|pass| learner.learn(&learner.encoder, pass, schedule.loss_scale())),
            );
            n_passes += 1;
            if n_passes >= self.passes.len() {
                (n_files, n_passes, self.passes) = (n_files + 1, 0, Vec::new());
            }
        }
        self.position = Tensor::from_slice(&[n_files as f32, n_passes as f32]);
        self.loss = self.loss.lerp(&learner.losses(&losses).mean(Kind::Float), SMOOTHING.max(1.0 / (step + 1) as f64));
        Ok(self.loss.double_value(&[0]) as f32)
    }

    fn validate(&self, learner: &Learner, _thorough: bool) -> Validation {
        learner.validate(&self.trained_sample, &self.held_out)
    }

    fn n_examples(&self) -> usize {
        self.n_examples
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn state(&self) -> Weights {
        Weights::from([("position".into(), self.position.shallow_clone()), ("loss".into(), self.loss.shallow_clone())])
    }
}

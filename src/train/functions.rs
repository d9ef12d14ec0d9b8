//! The course of the function unit. While one file of the dataset is taught, the next is made ready.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tch::{Kind, Tensor};

use super::config::Schedule;
use super::course::Course;
use super::learner::{Example, Languages, Learner};
use super::rows::{self, Row};
use super::saved_run::SavedRun;
use super::{Job, Validation};
use crate::model::weights::Weights;
use crate::model::{DecoderInfo, Tokenizer};
use crate::system;

/// How many passes' examples are sorted by length together. More would pad less, and shuffle less.
const PASSES_PER_WINDOW: usize = 64;
const N_VALIDATED: usize = 512;
/// The weight of each step in the recent loss.
const SMOOTHING: f64 = 0.05;

struct Functions {
    seed: u64,
    files: Vec<PathBuf>,
    encoding: Arc<Encoding>,
    trained_sample: Vec<Example>,
    held_out: Vec<Example>,
    n_examples: usize,
    digest: String,
    /// How many files have been used up, and how many passes of the next.
    position: Tensor,
    /// That file's.
    passes: Passes,
    /// Those of the file after it.
    coming: Option<JoinHandle<Result<Passes>>>,
    loss: Tensor,
}

/// A file's examples, cut into passes through the network.
type Passes = Vec<Vec<Example>>;

pub struct Encoding {
    pub sources: Tokenizer,
    pub spellings: Tokenizer,
    pub max_length: usize,
}

pub fn course(job: &Job, folder: &Path, saved: Option<&SavedRun>) -> Result<(Box<dyn Course>, Languages)> {
    let (config, files) = (job.config, rows::trained_files(folder)?);
    // Rows are spread over the files by hash, so one file is a fair sample.
    let first: Vec<Row> = files.first().map_or(Ok(Vec::new()), |file| rows::read(file)?.collect())?;
    ensure!(!first.is_empty(), "{} holds no functions to train on", folder.display());
    ensure!(first[0].isa == job.isa, "{} holds functions that are not for {}", folder.display(), job.isa);
    let n_pieces = config.data.tokenizer_pieces;
    let sources = match (saved, &job.warm_start) {
        (Some(run), _) => run.tokenizer.clone(),
        (None, Some(earlier)) => earlier.encoder(job.isa)?.1,
        (None, None) => Tokenizer::train_on_words(first.iter().map(|row| &*row.source), n_pieces)?,
    };
    let DecoderInfo { shape, vocabulary: spellings } =
        match (job.base.as_ref().or(job.warm_start.as_ref()), saved.and_then(|run| run.spellings.clone())) {
            (Some(base), _) => base.decoder()?.1,
            (None, Some(vocabulary)) => DecoderInfo { shape: config.model, vocabulary },
            (None, None) => {
                let vocabulary =
                    Tokenizer::train_on_words(first.iter().filter_map(|row| row.target.as_deref()), n_pieces)?;
                DecoderInfo { shape: config.model, vocabulary }
            }
        };
    if let Some(earlier) = &job.warm_start {
        ensure!(
            earlier.decoder::<Tokenizer>()?.1.shape == shape,
            "the model to start from is not of the decoder's size"
        );
    }
    let encoding =
        Encoding { sources: sources.clone(), spellings: spellings.clone(), max_length: shape.max_length as usize };
    let (trained_sample, held_out) = (encoding.sample(&files[0])?, encoding.sample(&folder.join(rows::HELD_OUT))?);
    ensure!(!trained_sample.is_empty(), "every function is longer than the model's max_length");
    let digest = hex::encode(
        Sha256::new().chain_update(system::read(&files[0])?).chain_update(files.len().to_le_bytes()).finalize(),
    );
    let course = Functions {
        seed: config.seed,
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

    fn read(&self, file: &Path) -> Result<Vec<Example>> {
        Ok(self.examples(&rows::read(file)?.collect::<Result<Vec<Row>>>()?))
    }

    fn sample(&self, file: &Path) -> Result<Vec<Example>> {
        let mut examples = self.read(file)?;
        examples.shuffle(&mut SmallRng::seed_from_u64(0));
        examples.truncate(N_VALIDATED);
        examples.sort_by_key(|example| example.source.len());
        Ok(examples)
    }
}

impl Functions {
    /// The passes of the file that is used after `n_used` others. The next call must ask for the next file.
    fn take_file(&mut self, n_used: usize, size: usize) -> Result<Passes> {
        let cutting = self.coming.take().unwrap_or_else(|| self.start_cutting(n_used, size));
        let passes = cutting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.coming = Some(self.start_cutting(n_used + 1, size));
        Ok(passes)
    }

    /// Each pass has `size` examples that are alike in length.
    fn start_cutting(&self, n_used: usize, size: usize) -> JoinHandle<Result<Passes>> {
        let mut rng = SmallRng::seed_from_u64(self.seed ^ (n_used as u64) << 20);
        let (encoding, file) = (self.encoding.clone(), self.files[n_used % self.files.len()].clone());
        thread::spawn(move || {
            let mut examples = encoding.read(&file)?;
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
        Validation { trained: learner.score(&self.trained_sample), held_out: learner.score(&self.held_out) }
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

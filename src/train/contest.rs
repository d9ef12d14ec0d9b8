//! Sets a new encoder against an old one, on the same held-out examples.
//!
//! Each reads them through its own tokenizer, and one that is too long for it earns no marks.

use anyhow::Result;

use super::batches::Examples;
use super::functions::Encoding;
use super::learner::{Learner, Marks};
use super::rows::{self, Row};
use super::{Job, Material, Split};
use crate::model::{Checkpoint, DecoderInfo, Tokenizer};

const MOST_FUNCTIONS: usize = 1024;

pub struct Contest {
    pub n_examples: usize,
    pub new: Marks,
    pub old: Marks,
}

impl Contest {
    /// Between what `job` wrote and `old`.
    pub fn hold(job: &Job, old: &Checkpoint) -> Result<Contest> {
        let new = Checkpoint::of(job.config.unit, Some(&job.output))?;
        match job.material {
            Material::Pairs(pairs) => {
                let split = Split::new(pairs, &job.config.data);
                let mark = |checkpoint: &Checkpoint| {
                    let info: DecoderInfo = checkpoint.decoder()?.1;
                    let examples = Examples::new(pairs, &checkpoint.encoder(job.isa)?.1, &info, &split).held_out;
                    let (n_tokens, start) = (info.vocabulary.tokens().len() as i64, info.vocabulary.start());
                    anyhow::Ok(Learner::finished(job, checkpoint, n_tokens, start)?.mark(&examples).0)
                };
                let held_out = pairs.iter().filter(|pair| pair.effect.is_some() && split.is_held_out(&pair.form));
                Ok(Contest { n_examples: held_out.count(), new: mark(&new)?, old: mark(old)? })
            }
            Material::Functions(folder) => {
                let mut rows: Vec<Row> = rows::read(&rows::held_out_file(folder)?)?.collect::<Result<_>>()?;
                rows.retain(|row| row.target.is_some());
                rows.sort_by_key(|row| row.source.len());
                let stride = rows.len().div_ceil(MOST_FUNCTIONS).max(1);
                let sample: Vec<Row> = rows.into_iter().step_by(stride).collect();
                let mark = |checkpoint: &Checkpoint| {
                    let DecoderInfo::<Tokenizer> { shape, vocabulary: spellings } = checkpoint.decoder()?.1;
                    let learner = Learner::finished(job, checkpoint, spellings.n_tokens(), Tokenizer::END)?;
                    let (sources, max_length) = (checkpoint.encoder(job.isa)?.1, shape.max_length as usize);
                    anyhow::Ok(learner.mark(&Encoding { sources, spellings, max_length }.examples(&sample)).0)
                };
                Ok(Contest { n_examples: sample.len(), new: mark(&new)?, old: mark(old)? })
            }
        }
    }
}

//! A checkpoint is a folder: one decoder file, and for each ISA an encoder file and a trust file.
//!
//! The function unit's files have `function-` before their names, so one folder can hold both units.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, File, include_dir};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::trust::Scoring;
use super::weights::{self, Weights};
use super::{Shape, Tokenizer, Trust, Unit, Vocabulary};
use crate::isa::Isa;
use crate::system;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/checkpoints");

pub const RELEASED: &str = "released";
const DECODER: &str = "decoder.safetensors";
/// Half precision loses nothing that decoding shows, and halves the files.
const PRECISION: tch::Kind = tch::Kind::Half;

/// A file from the checkpoints folder, as built into the program.
pub fn shipped_file(path: &str) -> Option<&'static [u8]> {
    SHIPPED.get_file(path).map(|file| file.contents())
}

#[derive(Clone, Deserialize, Serialize)]
pub struct DecoderInfo<V = Vocabulary> {
    pub shape: Shape,
    pub vocabulary: V,
}

#[derive(Deserialize, Serialize)]
struct EncoderInfo {
    /// An imported model's is with its decoder.
    tokenizer: Option<Tokenizer>,
    /// The SHA-256 of the decoder file that it was trained with.
    decoder: String,
    /// A digest of what it was trained on.
    #[serde(default)]
    forms: String,
}

#[derive(Deserialize, Serialize)]
struct TrustInfo {
    scoring: Scoring,
    /// The SHA-256 of the encoder file that it was fitted on.
    encoder: String,
}

/// Files are held as bytes, so that those which training does not touch are copied exactly.
#[derive(Clone)]
pub struct Checkpoint {
    unit: Unit,
    /// For messages.
    origin: String,
    files: BTreeMap<String, Cow<'static, [u8]>>,
}

impl Checkpoint {
    /// The instruction unit's checkpoint in `folder`, or else the shipped one.
    pub fn open(folder: Option<&Path>) -> Result<Checkpoint> {
        Checkpoint::of(Unit::Instruction, folder)
    }

    /// The one in `folder`, or else the one that is installed for `isa`, or else the shipped one.
    pub fn for_isa(folder: Option<&Path>, isa: &Isa) -> Result<Checkpoint> {
        Checkpoint::open(folder.or(isa.installed_model().as_deref()))
    }

    pub fn of(unit: Unit, folder: Option<&Path>) -> Result<Checkpoint> {
        let Some(folder) = folder else { return Ok(Checkpoint::built_in(unit, &SHIPPED)) };
        let mut files = BTreeMap::new();
        for entry in folder.read_dir().with_context(|| format!("cannot read the model folder {}", folder.display()))? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(|file| part(unit, file)) {
                files.insert(name, system::read(&entry.path())?.into());
            }
        }
        let origin = folder.display().to_string();
        ensure!(
            files.contains_key(DECODER),
            "{origin} is not a finished checkpoint: it has no {}{DECODER}",
            prefix(unit)
        );
        Ok(Checkpoint { unit, origin, files })
    }

    /// The one that was shipped before the vocabulary grew. A run that began against its decoder can end only with it.
    pub fn released() -> Checkpoint {
        Checkpoint::built_in(Unit::Instruction, SHIPPED.get_dir(RELEASED).expect("it is built in"))
    }

    fn built_in(unit: Unit, folder: &'static Dir) -> Checkpoint {
        let named =
            |file: &'static File| Some((part(unit, file.path().file_name()?.to_str()?)?, file.contents().into()));
        Checkpoint { unit, origin: "the shipped model".into(), files: folder.files().filter_map(named).collect() }
    }

    pub fn new(unit: Unit, decoder: &Weights, info: &DecoderInfo<impl Serialize>) -> Result<Checkpoint> {
        let files = BTreeMap::from([(
            DECODER.to_owned(),
            weights::serialize(decoder, precision(info.shape.bart), info)?.into(),
        )]);
        Ok(Checkpoint { unit, origin: "the new model".into(), files })
    }

    pub fn exists_in(unit: Unit, folder: &Path) -> bool {
        folder.join(prefix(unit).to_owned() + DECODER).exists()
    }

    /// The decoder goes last, since it marks the checkpoint as finished.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let (decoder, encoders): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| file.0 == DECODER);
        let path = |name: &str| folder.join(prefix(self.unit).to_owned() + name);
        encoders.into_iter().chain(decoder).try_for_each(|(name, bytes)| system::write_atomically(&path(name), bytes))
    }

    pub fn decoder<V: serde::de::DeserializeOwned>(&self) -> Result<(Weights, DecoderInfo<V>)> {
        let (weights, info): (_, DecoderInfo<V>) = self.parse(DECODER)?;
        info.shape.validate()?;
        Ok((weights, info))
    }

    pub fn encoder(&self, isa: &str) -> Result<(Weights, Tokenizer)> {
        let (weights, info) = self.encoder_with_info(isa)?;
        Ok((
            weights,
            info.tokenizer.with_context(|| format!("{} is an imported model, which can only lift", self.origin))?,
        ))
    }

    pub fn encoder_weights(&self, isa: &str) -> Result<Weights> {
        self.encoder_with_info(isa).map(|(weights, _)| weights)
    }

    pub fn is_imported(&self) -> bool {
        #[derive(Deserialize)]
        struct Outline {
            shape: Shape,
        }
        self.files
            .get(DECODER)
            .is_some_and(|bytes| weights::metadata::<Outline>(bytes).is_ok_and(|found| found.shape.bart))
    }

    pub fn trained_forms(&self, isa: &str) -> Result<String> {
        self.encoder_with_info(isa).map(|(_, info)| info.forms)
    }

    fn encoder_with_info(&self, isa: &str) -> Result<(Weights, EncoderInfo)> {
        let name = encoder_file(isa);
        ensure!(
            self.files.contains_key(&name),
            "{} has no encoder for {isa}; `forklift finetune-encoder` trains one",
            self.origin
        );
        let (weights, info): (_, EncoderInfo) = self.parse(&name)?;
        ensure!(
            info.decoder == self.decoder_digest(),
            "{}{name} in {} was trained with another decoder",
            prefix(self.unit),
            self.origin
        );
        Ok((weights, info))
    }

    pub fn set_encoder(
        &mut self,
        isa: &str,
        weights: &Weights,
        tokenizer: Option<&Tokenizer>,
        forms: String,
    ) -> Result<()> {
        let info = EncoderInfo { tokenizer: tokenizer.cloned(), decoder: self.decoder_digest(), forms };
        self.files.insert(encoder_file(isa), weights::serialize(weights, precision(self.is_imported()), &info)?.into());
        self.files.remove(&trust_file(isa));
        Ok(())
    }

    pub fn has_encoder(&self, isa: &str) -> bool {
        self.files.contains_key(&encoder_file(isa))
    }

    /// `None` if none has been fitted. `width` is the decoder's.
    pub fn trust(&self, isa: &str, width: i64) -> Result<Option<Trust>> {
        let name = trust_file(isa);
        let load = || {
            let (weights, info): (_, TrustInfo) = weights::deserialize(&self.files[&name])?;
            ensure!(info.encoder == self.digest(&encoder_file(isa)), "it was fitted on another encoder");
            Trust::from_parts(&weights, info.scoring, width)
        };
        let trust = self.files.contains_key(&name).then(load).transpose();
        trust.with_context(|| format!("cannot load {name} of {}, which `forklift trust fit` replaces", self.origin))
    }

    /// Writes the one file into `folder`, which must hold this checkpoint.
    pub fn save_trust(&self, isa: &str, trust: &Trust, folder: &Path) -> Result<()> {
        let info = TrustInfo { scoring: trust.scoring.clone(), encoder: self.digest(&encoder_file(isa)) };
        system::write_atomically(
            &folder.join(trust_file(isa)),
            &weights::serialize(&trust.weights(), PRECISION, &info)?,
        )
    }

    pub fn decoder_digest(&self) -> String {
        self.digest(DECODER)
    }

    /// Tells apart the models that could lift `isa` differently.
    pub fn identity(&self, isa: &str) -> String {
        self.decoder_digest() + &self.digest(&encoder_file(isa)) + &self.digest(&trust_file(isa))
    }

    fn digest(&self, name: &str) -> String {
        hex::encode(Sha256::digest(self.files.get(name).map_or(&[][..], |bytes| bytes)))
    }

    fn parse<M: serde::de::DeserializeOwned>(&self, name: &str) -> Result<(Weights, M)> {
        let bytes = self.files.get(name).context("it is missing");
        bytes
            .and_then(|bytes| weights::deserialize(bytes))
            .with_context(|| format!("cannot load {}{name} of {}", prefix(self.unit), self.origin))
    }
}

/// Imported weights are kept as they came.
fn precision(is_imported: bool) -> tch::Kind {
    if is_imported { tch::Kind::Float } else { PRECISION }
}

/// The name without its unit's prefix, if `file` belongs to a checkpoint of `unit`.
fn part(unit: Unit, file: &str) -> Option<String> {
    let name = file.strip_prefix(prefix(unit)).filter(|name| name.ends_with(".safetensors"))?;
    (name == DECODER || ["encoder-", "trust-"].iter().any(|kind| name.starts_with(kind))).then(|| name.to_owned())
}

fn prefix(unit: Unit) -> &'static str {
    match unit {
        Unit::Instruction => "",
        Unit::Function => "function-",
    }
}

fn encoder_file(isa: &str) -> String {
    format!("encoder-{isa}.safetensors")
}

fn trust_file(isa: &str) -> String {
    format!("trust-{isa}.safetensors")
}

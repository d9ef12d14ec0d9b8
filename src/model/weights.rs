//! Named tensors: made from a seed, or read from safetensors.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use safetensors::tensor::{SafeTensors, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tch::{Device, Kind, Tensor};

/// The version of checkpoints and of training state.
const FORMAT: u32 = 2;
const FORMAT_WITHOUT_CHECKSUM: u64 = 1;
/// What stands before the checksum, in JSON within JSON. It is the CRC-32C of the file with zeros for its own digits.
const BEFORE_CHECKSUM: &[u8] = br#"\"crc32c\":\""#;
const BLANK_CHECKSUM: &str = "00000000";
/// One key holds all metadata, since several would be written in no fixed order.
const METADATA_KEY: &str = "forklift";

pub type Weights = BTreeMap<String, Tensor>;

#[derive(Clone, Copy)]
pub enum Init {
    Constant(f32),
    /// Uniform, with this standard deviation.
    Random(f64),
}

/// Hands a network its weights as it is built, and remembers them.
pub struct Store {
    pub weights: Weights,
    /// Without one, every weight must be there already.
    rng: Option<SmallRng>,
    device: Device,
    /// What matrices are multiplied in.
    pub precision: Kind,
    /// The share of each sublayer's output that is zeroed while it learns.
    pub dropout: f64,
}

impl Store {
    /// Draws from a generator of its own, so that a seed gives the same weights on any device.
    pub fn fresh(seed: u64, device: Device) -> Store {
        Store { rng: Some(SmallRng::seed_from_u64(seed)), ..Store::loaded(Weights::new(), device) }
    }

    pub fn loaded(weights: Weights, device: Device) -> Store {
        Store { weights, rng: None, device, precision: Kind::Float, dropout: 0.0 }
    }

    pub fn computing_in(self, precision: Kind) -> Store {
        Store { precision, ..self }
    }

    pub fn with_dropout(self, dropout: f64) -> Store {
        Store { dropout, ..self }
    }

    pub fn get(&mut self, name: String, shape: &[i64], init: Init) -> Result<Tensor> {
        let tensor = match (&mut self.rng, init) {
            (None, _) => self.weights.remove(&name).with_context(|| format!("the weight {name} is missing"))?,
            (Some(_), Init::Constant(value)) => Tensor::full(shape, f64::from(value), tch::kind::FLOAT_CPU),
            (Some(rng), Init::Random(deviation)) => {
                let bound = (deviation * 3f64.sqrt()) as f32;
                let values: Vec<f32> =
                    (0..shape.iter().product()).map(|_: i64| rng.random_range(-bound..bound)).collect();
                Tensor::from_slice(&values).view(shape)
            }
        };
        ensure!(tensor.size() == shape, "the weight {name} has shape {:?}, not {shape:?}", tensor.size());
        let tensor = tensor.to_kind(Kind::Float).to_device(self.device);
        self.weights.insert(name, tensor.shallow_clone());
        Ok(tensor)
    }
}

pub fn serialize(weights: &Weights, kind: Kind, metadata: &impl Serialize) -> Result<Vec<u8>> {
    let raw = |tensor: &Tensor| {
        let tensor = tensor.detach().to_device(Device::Cpu).to_kind(kind).contiguous();
        let mut bytes = vec![0; tensor.numel() * kind.elt_size_in_bytes()];
        tensor.copy_data_u8(&mut bytes, tensor.numel());
        (tensor.size().into_iter().map(|size| size as usize).collect::<Vec<_>>(), bytes)
    };
    let raw: Vec<_> = weights.iter().map(|(name, tensor)| (name, raw(tensor))).collect();
    let mut views = Vec::new();
    for (name, (shape, bytes)) in &raw {
        views.push((name, TensorView::new(kind.try_into()?, shape.clone(), bytes)?));
    }
    let mut json = serde_json::to_value(metadata)?;
    json["format"] = FORMAT.into();
    json["crc32c"] = BLANK_CHECKSUM.into();
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), json.to_string())]);
    let mut bytes = safetensors::serialize(views.iter().map(|(name, view)| (name, view)), &Some(metadata))?;
    let (place, digits) = checksum(&bytes).expect("it was given a place");
    bytes[place].copy_from_slice(digits.as_bytes());
    Ok(bytes)
}

/// Where a file has its checksum, and what should stand there.
fn checksum(bytes: &[u8]) -> Option<(Range<usize>, String)> {
    let (length, rest) = bytes.split_first_chunk()?;
    let header = rest.get(..u64::from_le_bytes(*length) as usize)?;
    let mut windows = header.windows(BEFORE_CHECKSUM.len() + BLANK_CHECKSUM.len());
    let start = length.len() + windows.position(|found| found.starts_with(BEFORE_CHECKSUM))? + BEFORE_CHECKSUM.len();
    let end = start + BLANK_CHECKSUM.len();
    let sum = [&bytes[..start], BLANK_CHECKSUM.as_bytes(), &bytes[end..]].into_iter().fold(0, crc32c::crc32c_append);
    Some((start..end, format!("{sum:08x}")))
}

pub fn metadata<M: DeserializeOwned>(bytes: &[u8]) -> Result<M> {
    let is_intact = checksum(bytes).map(|(place, digits)| bytes[place] == *digits.as_bytes());
    ensure!(is_intact != Some(false), "it is damaged: its checksum does not match");
    let (_, header) = SafeTensors::read_metadata(bytes).context("it is damaged")?;
    let text = header.metadata().as_ref().and_then(|all| all.get(METADATA_KEY)).context("forklift did not write it")?;
    let json: serde_json::Value = serde_json::from_str(text).context("it is damaged")?;
    let format = json["format"].as_u64().context("it has no format version")?;
    crate::system::require_format(format, FORMAT)?;
    ensure!(is_intact.is_some() || format == FORMAT_WITHOUT_CHECKSUM, "it is damaged: it has lost its checksum");
    serde_json::from_str(text).context("it is damaged")
}

pub fn deserialize<M: DeserializeOwned>(bytes: &[u8]) -> Result<(Weights, M)> {
    let (metadata, file) = (metadata(bytes)?, SafeTensors::deserialize(bytes).context("it is damaged")?);
    let weights =
        file.tensors().into_iter().map(|(name, view)| Ok((name, Tensor::try_from(view)?))).collect::<Result<_>>()?;
    Ok((weights, metadata))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn any_flipped_bit_is_damage_and_format_1_needs_no_checksum() {
        let weights = Weights::from([("w".into(), Tensor::from_slice(&[1f32, 2.0, 3.0]))]);
        let bytes = serialize(&weights, Kind::Half, &json!({"step": 7})).unwrap();
        assert_eq!(deserialize::<Value>(&bytes).unwrap().1["step"], 7);
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let error = deserialize::<Value>(&damaged).unwrap_err().to_string();
            assert!(error.starts_with("it is damaged"), "bit {bit}: {error}");
        }

        let view = TensorView::new(safetensors::Dtype::F16, vec![1], &[0, 0x3c]).unwrap();
        let metadata = HashMap::from([(METADATA_KEY.into(), r#"{"format":1}"#.into())]);
        let released = safetensors::serialize([("w", &view)], &Some(metadata)).unwrap();
        assert_eq!(deserialize::<Value>(&released).unwrap().0["w"].double_value(&[0]), 1.0);
    }
}

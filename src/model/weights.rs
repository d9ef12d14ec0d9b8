//! Named tensors: made from a seed, or read from safetensors.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use safetensors::tensor::{SafeTensors, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tch::{Device, Kind, Tensor};

/// The version of checkpoints and of training state.
const FORMAT: u32 = 1;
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
}

impl Store {
    /// Draws from a generator of its own, so that a seed gives the same weights on any device.
    pub fn fresh(seed: u64, device: Device) -> Store {
        Store { weights: Weights::new(), rng: Some(SmallRng::seed_from_u64(seed)), device, precision: Kind::Float }
    }

    pub fn loaded(weights: Weights, device: Device) -> Store {
        Store { weights, rng: None, device, precision: Kind::Float }
    }

    pub fn computing_in(self, precision: Kind) -> Store {
        Store { precision, ..self }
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
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), json.to_string())]);
    Ok(safetensors::serialize(views.iter().map(|(name, view)| (name, view)), &Some(metadata))?)
}

pub fn metadata<M: DeserializeOwned>(bytes: &[u8]) -> Result<M> {
    let (_, header) = SafeTensors::read_metadata(bytes).context("it is damaged")?;
    let text = header.metadata().as_ref().and_then(|all| all.get(METADATA_KEY)).context("forklift did not write it")?;
    let json: serde_json::Value = serde_json::from_str(text).context("it is damaged")?;
    let format = json["format"].as_u64().context("it has no format version")?;
    crate::system::require_format(format, FORMAT)?;
    serde_json::from_str(text).context("it is damaged")
}

pub fn deserialize<M: DeserializeOwned>(bytes: &[u8]) -> Result<(Weights, M)> {
    let (metadata, file) = (metadata(bytes)?, SafeTensors::deserialize(bytes).context("it is damaged")?);
    let weights =
        file.tensors().into_iter().map(|(name, view)| Ok((name, Tensor::try_from(view)?))).collect::<Result<_>>()?;
    Ok((weights, metadata))
}

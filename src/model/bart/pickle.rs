//! Reads the weights that `torch.save` wrote. libtorch's own reader refuses an `OrderedDict`, which a `state_dict` is.

use std::path::Path;

use anyhow::Result;
use pytorch_reader::{DType, PytorchReader};
use tch::{Kind, Tensor};

/// Leaves out what is not made of floats, and so is no weight.
pub fn read(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let mut weights = Vec::new();
    for (name, tensor) in PytorchReader::new(path)?.into_tensors() {
        let kind = match tensor.dtype() {
            DType::F64 => Kind::Double,
            DType::F32 => Kind::Float,
            DType::F16 => Kind::Half,
            DType::BF16 => Kind::BFloat16,
            _ => continue,
        };
        let shape: Vec<i64> = tensor.shape().iter().map(|&size| size as i64).collect();
        weights.push((name, Tensor::f_from_data_size(&tensor.read()?, &shape, kind)?));
    }
    Ok(weights)
}

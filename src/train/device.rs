//! Chooses where to train.

use anyhow::{Context, Result, ensure};
use tch::{Cuda, Device};

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`.
pub fn choose_device(name: &str) -> Result<Device> {
    let index = match name {
        "cpu" => return Ok(Device::Cpu),
        "auto" => return Ok(cuda(0).unwrap_or(Device::Cpu)),
        "cuda" => Some(0),
        _ => name.strip_prefix("cuda:").and_then(|index| index.parse().ok()),
    };
    cuda(index.with_context(|| format!("unknown device `{name}`; choose auto, cpu, cuda or cuda:N"))?)
}

fn cuda(index: usize) -> Result<Device> {
    // The linker drops this library, since nothing names its symbols; loading it registers CUDA.
    // SAFETY: it belongs to the libtorch that is already loaded, and is never unloaded.
    let library = unsafe { libloading::Library::new("libtorch_cuda.so") };
    std::mem::forget(
        library.ok().context("CUDA needs a full PyTorch 2.11; put its torch/lib folder in LD_LIBRARY_PATH")?,
    );
    let count = Cuda::device_count();
    ensure!((index as i64) < count, "there is no CUDA device {index}; PyTorch sees {count}");
    Ok(Device::Cuda(index))
}

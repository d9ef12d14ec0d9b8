//! Chooses where to train.

use anyhow::{Context, Result, ensure};
use tch::{Cuda, Device};

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`. Without an N, the processes on a machine take its GPUs in turn.
pub fn choose_device(name: &str, local_rank: usize) -> Result<Device> {
    let index = match name {
        "cpu" => return Ok(Device::Cpu),
        "auto" => return Ok(choose_device("cuda", local_rank).unwrap_or(Device::Cpu)),
        "cuda" => Some(local_rank % count_gpus()?.max(1)),
        _ => name.strip_prefix("cuda:").and_then(|index| index.parse().ok()),
    };
    let index = index.with_context(|| format!("unknown device `{name}`; choose auto, cpu, cuda or cuda:N"))?;
    let count = count_gpus()?;
    ensure!(index < count, "there is no CUDA device {index}; PyTorch sees {count}");
    Ok(Device::Cuda(index))
}

/// As [`choose_device`] reads it.
pub fn device_name(device: Device) -> String {
    if let Device::Cuda(index) = device { format!("cuda:{index}") } else { "cpu".into() }
}

fn count_gpus() -> Result<usize> {
    // The linker drops this library, since nothing names its symbols; loading it registers CUDA.
    // SAFETY: it belongs to the libtorch that is already loaded, and is never unloaded.
    let library = unsafe { libloading::Library::new("libtorch_cuda.so") };
    std::mem::forget(
        library.ok().context("CUDA needs a full PyTorch 2.11; put its torch/lib folder in LD_LIBRARY_PATH")?,
    );
    Ok(Cuda::device_count() as usize)
}

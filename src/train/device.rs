//! Chooses where to train. A GPU that is there is used, or the error says why it cannot be.

use std::ffi::{c_int, c_uint, c_void};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use tch::{Cuda, Device};

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`. Without an N, the processes on a machine take its GPUs in turn.
pub fn choose_device(name: &str, local_rank: usize) -> Result<Device> {
    let index = match name {
        "cpu" => return Ok(Device::Cpu),
        "auto" => {
            let choose = || choose_device(if has_gpu()? { "cuda" } else { "cpu" }, local_rank);
            return choose().context("cannot use this machine's GPU (`--device cpu` trains without it)");
        }
        "cuda" => Some(local_rank % start_cuda()?),
        _ => name.strip_prefix("cuda:").and_then(|index| index.parse().ok()),
    };
    let index = index.with_context(|| format!("unknown device `{name}`; choose auto, cpu, cuda or cuda:N"))?;
    let count = start_cuda()?;
    ensure!(index < count, "there is no CUDA device {index}; PyTorch sees {count}");
    Ok(Device::Cuda(index))
}

/// As [`choose_device`] reads it.
pub fn device_name(device: Device) -> String {
    if let Device::Cuda(index) = device { format!("cuda:{index}") } else { "cpu".into() }
}

/// Asks NVIDIA's driver, since a libtorch for the CPU sees none. The driver heeds `CUDA_VISIBLE_DEVICES`.
fn has_gpu() -> Result<bool> {
    const SUCCESS: c_int = 0;
    const STUB_LIBRARY: c_int = 34;
    const NO_DEVICE: c_int = 100;
    let driver = match load("libcuda.so.1") {
        Err(_) if !Path::new("/dev/nvidiactl").exists() => return Ok(false),
        driver => driver.context("NVIDIA's driver does not load")?,
    };
    // SAFETY: this is its signature in cuda.h.
    match unsafe { driver.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit")?(0) } {
        SUCCESS => Ok(true),
        STUB_LIBRARY | NO_DEVICE => Ok(false),
        code => bail!("NVIDIA's driver does not start: CUDA error {code}"),
    }
}

/// Returns how many GPUs there are, which is at least one.
fn start_cuda() -> Result<usize> {
    // The linker drops this library, since nothing names its symbols; loading it registers CUDA.
    load("libtorch_cuda.so").context(
        "CUDA needs a full PyTorch 2.11; use scripts/train-gpu, or put a torch/lib folder in LD_LIBRARY_PATH",
    )?;
    let count = Cuda::device_count() as usize;
    ensure!(count > 0, "PyTorch sees no CUDA device; `nvidia-smi` must show a GPU, and a CUDA as new as PyTorch's");
    avoid_cudnn_attention();
    Ok(count)
}

fn load(name: &str) -> Result<&'static Library> {
    // SAFETY: both libraries are made to be loaded beside libtorch, and neither is ever unloaded.
    Ok(Box::leak(Box::new(unsafe { Library::new(name) }?)))
}

// tch has no binding for these, of ATen/Context.h.
unsafe extern "C" {
    #[link_name = "_ZN2at13globalContextEv"]
    fn global_context() -> *mut c_void;
    #[link_name = "_ZN2at7Context14setSDPUseCuDNNEb"]
    fn set_cudnn_attention(context: *mut c_void, is_enabled: bool);
}

/// cuDNN makes a plan for each new shape, and nearly every pass has one. The other fused kernels need none.
fn avoid_cudnn_attention() {
    // SAFETY: it sets a flag in a static object.
    unsafe { set_cudnn_attention(global_context(), false) }
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" {
        #[link_name = "_ZNK2at7Context19userEnabledCuDNNSDPEv"]
        fn has_cudnn_attention(context: *mut c_void) -> bool;
    }

    #[test]
    fn libtorch_hears_that_cudnn_is_to_be_avoided() {
        // SAFETY: it reads that flag.
        let is_enabled = || unsafe { has_cudnn_attention(global_context()) };
        assert!(is_enabled());
        avoid_cudnn_attention();
        assert!(!is_enabled());
    }
}

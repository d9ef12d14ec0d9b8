//! Lets the host work on a tensor that may be on a GPU, while the copies to and fro go on.

use tch::{Cuda, Device, Kind, Tensor};

/// `flat`, with `change` applied to each part of `part_size` floats in turn. Meanwhile the next part comes from the
/// device, and the last goes back. On the CPU, `flat` itself is changed.
pub fn on_host(flat: &Tensor, part_size: i64, mut change: impl FnMut(&mut [f32])) -> Tensor {
    let device = flat.device();
    // libtorch gives such a copy from a GPU page-locked memory, so neither it nor the one back blocks.
    let start_copy = |part: Tensor, to: Device| part.to_device_(to, Kind::Float, true, false);
    let mut coming = flat.contiguous().split(part_size, 0).into_iter().map(|part| start_copy(part, Device::Cpu));
    let (mut next, mut last, mut returned) = (coming.next(), None, Vec::new());
    while let Some(part) = next {
        if let Device::Cuda(index) = device {
            Cuda::synchronize(index as i64);
        }
        next = coming.next();
        returned.extend(last.take().map(|last| start_copy(last, device)));
        // SAFETY: it is that many floats in a row in the host's memory, and the copy into it has ended.
        change(unsafe { std::slice::from_raw_parts_mut(part.data_ptr().cast(), part.numel()) });
        last = Some(part);
    }
    returned.extend(last.map(|last| start_copy(last, device)));
    Tensor::cat(&returned, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_comes_back_in_its_place() {
        let changed = on_host(&Tensor::arange(7, tch::kind::FLOAT_CPU), 3, <[f32]>::reverse);
        assert_eq!(Vec::<f32>::try_from(changed).unwrap(), [2.0, 1.0, 0.0, 5.0, 4.0, 3.0, 6.0]);
    }
}

//! AdamW over named tensors. tch's own optimisers cannot save their state.

use tch::Tensor;

use crate::model::weights::Weights;

const BETAS: (f64, f64) = (0.9, 0.98);
const EPSILON: f64 = 1e-8;
const MAX_GRADIENT_NORM: f64 = 1.0;

pub struct AdamW {
    parameters: Vec<Parameter>,
}

struct Parameter {
    name: String,
    value: Tensor,
    mean: Tensor,
    variance: Tensor,
}

impl AdamW {
    pub fn new(weights: Weights) -> AdamW {
        let parameter = |(name, value): (String, Tensor)| Parameter {
            name,
            mean: value.zeros_like(),
            variance: value.zeros_like(),
            value: value.set_requires_grad(true),
        };
        AdamW { parameters: weights.into_iter().map(parameter).collect() }
    }

    /// Applies and clears the gradients. `step` counts from 0.
    pub fn step(&mut self, step: u64, learning_rate: f64, weight_decay: f64) {
        let _guard = tch::no_grad_guard();
        let norms: Vec<Tensor> = self.parameters.iter().map(|parameter| parameter.value.grad().norm()).collect();
        let clip = (MAX_GRADIENT_NORM / Tensor::stack(&norms, 0).norm().double_value(&[])).min(1.0);
        let unbias = |beta: f64| 1.0 - beta.powf((step + 1) as f64);
        for Parameter { value, mean, variance, .. } in &mut self.parameters {
            let gradient = value.grad() * clip;
            let _ = mean.lerp_(&gradient, 1.0 - BETAS.0);
            let _ = variance.lerp_(&gradient.square(), 1.0 - BETAS.1);
            // Only matrices decay; a norm's gains should stay near 1.
            if value.dim() > 1 {
                *value *= 1.0 - learning_rate * weight_decay;
            }
            let spread = (&*variance / unbias(BETAS.1)).sqrt() + EPSILON;
            *value -= &*mean / spread * (learning_rate / unbias(BETAS.0));
            value.zero_grad();
        }
    }

    /// The weights and both moments. These share memory with the originals.
    pub fn state(&self) -> Weights {
        let parts = |p: &Parameter| {
            [("value", &p.value), ("mean", &p.mean), ("variance", &p.variance)]
                .map(|(part, tensor)| (format!("{part}.{}", p.name), tensor.detach()))
        };
        self.parameters.iter().flat_map(parts).collect()
    }
}

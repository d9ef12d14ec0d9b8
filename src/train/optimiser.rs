//! AdamW and Muon over named tensors. tch's own optimisers cannot save their state.
//!
//! Muon (Jordan et al., 2024) steps a matrix along its momentum with all singular values made about 1,
//! so that rare patterns are learned as fast as common ones.

use tch::Tensor;

use super::config::Schedule;
use crate::model::weights::Weights;

const BETAS: (f64, f64) = (0.9, 0.98);
const MUON_MOMENTUM: f64 = 0.9;
const EPSILON: f64 = 1e-8;
const MAX_GRADIENT_NORM: f64 = 1.0;

pub struct Optimiser {
    parameters: Vec<Parameter>,
}

struct Parameter {
    name: String,
    value: Tensor,
    mean: Tensor,
    variance: Tensor,
}

impl Optimiser {
    pub fn new(weights: Weights) -> Optimiser {
        let parameter = |(name, value): (String, Tensor)| Parameter {
            name,
            mean: value.zeros_like(),
            variance: value.zeros_like(),
            value: value.set_requires_grad(true),
        };
        Optimiser { parameters: weights.into_iter().map(parameter).collect() }
    }

    /// These share memory with the originals.
    pub fn gradients(&self) -> Vec<Tensor> {
        let gradient = |Parameter { value, .. }: &Parameter| {
            // A process whose share of the first batch was empty has none yet.
            if !value.grad().defined() {
                (value.sum(None) * 0.0).backward();
            }
            value.grad()
        };
        self.parameters.iter().map(gradient).collect()
    }

    /// Applies and clears the gradients. `step` counts from 0.
    pub fn step(&mut self, step: u64, schedule: &Schedule) {
        let _guard = tch::no_grad_guard();
        let norms: Vec<Tensor> = self.parameters.iter().map(|parameter| parameter.value.grad().norm()).collect();
        let clip = (MAX_GRADIENT_NORM / Tensor::stack(&norms, 0).norm().double_value(&[])).min(1.0);
        let (pace, unbias) = (schedule.pace(step), |beta: f64| 1.0 - beta.powf((step + 1) as f64));
        for Parameter { name, value, mean, variance } in &mut self.parameters {
            let mut gradient = value.grad() * clip;
            let is_inner_matrix = value.dim() == 2 && (name.contains(".layers.") || name.contains(".memories."));
            let change = match schedule.muon_rate.filter(|_| is_inner_matrix) {
                Some(rate) => {
                    let _ = mean.lerp_(&gradient, 1.0 - MUON_MOMENTUM);
                    // This scale gives each entry the size of a typical AdamW step.
                    let scale = 0.2 * (value.size()[0].max(value.size()[1]) as f64).sqrt();
                    orthogonalised(&gradient.lerp_(mean, MUON_MOMENTUM)) * (pace * rate * scale)
                }
                None => {
                    let _ = mean.lerp_(&gradient, 1.0 - BETAS.0);
                    let _ = variance.lerp_(&gradient.square(), 1.0 - BETAS.1);
                    let spread = (&*variance / unbias(BETAS.1)).sqrt() + EPSILON;
                    &*mean / spread * (pace * schedule.learning_rate / unbias(BETAS.0))
                }
            };
            // Only matrices decay; a norm's gains should stay near 1.
            if value.dim() > 1 {
                *value *= 1.0 - pace * schedule.learning_rate * schedule.weight_decay;
            }
            *value -= change;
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

/// Five Newton-Schulz steps towards the nearest matrix with orthonormal rows or columns.
fn orthogonalised(matrix: &Tensor) -> Tensor {
    if matrix.size()[0] > matrix.size()[1] {
        return orthogonalised(&matrix.tr()).tr();
    }
    (0..5).fold(matrix / (matrix.norm() + EPSILON), |x, _| {
        let gram = x.mm(&x.tr());
        let polynomial = (gram.mm(&gram) * 2.0315) - gram * 4.775;
        let mut diagonal = polynomial.diagonal(0, 0, 1);
        diagonal += 3.4445;
        polynomial.mm(&x)
    })
}

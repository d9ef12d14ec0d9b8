//! AdamW and Muon over named tensors. tch's own optimisers cannot save their state.
//!
//! Muon (Jordan et al., 2024) steps a matrix along its momentum with all singular values made about 1,
//! so that rare patterns are learned as fast as common ones.

use std::collections::BTreeMap;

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
        let pace = schedule.pace(step);
        // A GPU takes as long to start a small product as to do many, so matrices of one shape go together.
        let mut matrices: BTreeMap<Vec<i64>, (Vec<&mut Tensor>, Vec<Tensor>)> = BTreeMap::new();
        for parameter in &mut self.parameters {
            let gradient = parameter.value.grad() * clip;
            parameter.value.zero_grad();
            // Only matrices decay; a norm's gains should stay near 1.
            if parameter.value.dim() > 1 {
                parameter.value *= 1.0 - pace * schedule.learning_rate * schedule.weight_decay;
            }
            if schedule.muon_rate.is_some() && parameter.is_inner_matrix() {
                let (values, directions) = matrices.entry(gradient.size()).or_default();
                directions.push(parameter.momentum(gradient));
                values.push(&mut parameter.value);
            } else {
                parameter.adam(&gradient, step, pace * schedule.learning_rate);
            }
        }
        for (shape, (values, directions)) in matrices {
            // This gives each entry the size of a typical AdamW step.
            let rate = pace * schedule.muon_rate.unwrap_or(0.0) * 0.2 * (shape[0].max(shape[1]) as f64).sqrt();
            let changes = orthogonalised(&Tensor::stack(&directions, 0)) * rate;
            values.into_iter().zip(changes.unbind(0)).for_each(|(value, change)| *value -= change);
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

impl Parameter {
    fn is_inner_matrix(&self) -> bool {
        self.value.dim() == 2 && (self.name.contains(".layers.") || self.name.contains(".memories."))
    }

    /// Nesterov's.
    fn momentum(&mut self, mut gradient: Tensor) -> Tensor {
        gradient.lerp_(&self.mean.lerp_(&gradient, 1.0 - MUON_MOMENTUM), MUON_MOMENTUM)
    }

    fn adam(&mut self, gradient: &Tensor, step: u64, rate: f64) {
        let unbias = |beta: f64| 1.0 - beta.powf((step + 1) as f64);
        let mean = self.mean.lerp_(gradient, 1.0 - BETAS.0);
        let variance = self.variance.lerp_(&gradient.square(), 1.0 - BETAS.1);
        self.value -= mean / ((variance / unbias(BETAS.1)).sqrt() + EPSILON) * (rate / unbias(BETAS.0));
    }
}

/// Five Newton-Schulz steps towards the nearest matrices with orthonormal rows or columns. They are [N, rows, columns].
fn orthogonalised(matrices: &Tensor) -> Tensor {
    if matrices.size()[1] > matrices.size()[2] {
        return orthogonalised(&matrices.transpose(1, 2)).transpose(1, 2);
    }
    (0..5).fold(matrices / (matrices.norm_scalaropt_dim(2, [1, 2], true) + EPSILON), |x, _| {
        let gram = x.bmm(&x.transpose(1, 2));
        let polynomial = (gram.bmm(&gram) * 2.0315) - gram * 4.775;
        let mut diagonal = polynomial.diagonal(0, 1, 2);
        diagonal += 3.4445;
        polynomial.bmm(&x)
    })
}

//! Turns the decoder's hidden states into a few hundred abstract ones.

use anyhow::{Context, Result, ensure};
use tch::{Kind, Tensor};

use crate::model::weights::Weights;

const MAX_POINTS: i64 = 30_000;
const K_MEANS_ROUNDS: usize = 12;

/// How the principal components are cut into states.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Partition {
    /// Clusters, in 32 dimensions
    #[default]
    KMeans,
    /// Equal cells, in 4 dimensions
    Grid,
}

/// A hidden state belongs to the centre nearest its projection. A grid's centres are those of its cells.
pub struct States {
    /// [W]
    mean: Tensor,
    /// [W, D]
    projection: Tensor,
    /// [K, D]
    centres: Tensor,
}

impl States {
    /// `hidden` is [N, W]. There are at most `n_states`.
    pub fn fit(hidden: &Tensor, partition: Partition, n_states: i64) -> States {
        let hidden = evenly(hidden, MAX_POINTS);
        let mean = hidden.mean_dim(0, false, Kind::Float);
        let centred = hidden - &mean;
        let (_, components) = centred.tr().mm(&centred).linalg_eigh("L");
        let n_dimensions = components.size()[1].min(if partition == Partition::Grid { 4 } else { 32 });
        let projection = components.narrow(1, -n_dimensions, n_dimensions).contiguous();
        let points = centred.mm(&projection);
        let centres = match partition {
            Partition::KMeans => k_means(&points, n_states),
            Partition::Grid => grid(&points, n_states),
        };
        States { mean, projection, centres }
    }

    pub fn count(&self) -> usize {
        self.centres.size()[0] as usize
    }

    /// The state of each row of `hidden`, and how far the row lies from its centre.
    pub fn of(&self, hidden: &Tensor) -> (Vec<usize>, Vec<f32>) {
        let (distances, states) = nearest(&(hidden - &self.mean).mm(&self.projection), &self.centres);
        let states = Vec::<i64>::try_from(states).expect("they are indices").into_iter().map(|state| state as usize);
        (states.collect(), distances.try_into().expect("they are floats"))
    }

    pub fn weights(&self) -> Weights {
        let parts = [("mean", &self.mean), ("projection", &self.projection), ("centres", &self.centres)];
        parts.into_iter().map(|(name, tensor)| (name.to_owned(), tensor.shallow_clone())).collect()
    }

    /// `width` is that of the decoder.
    pub fn from_weights(weights: &Weights, width: i64) -> Result<States> {
        let part = |name: &str| weights.get(name).map(|tensor| tensor.to_kind(Kind::Float)).context("it is damaged");
        let states = States { mean: part("mean")?, projection: part("projection")?, centres: part("centres")? };
        let (count, n_dimensions) = states.centres.size2()?;
        ensure!(
            count > 0 && states.mean.size() == [width] && states.projection.size() == [width, n_dimensions],
            "it is damaged"
        );
        Ok(states)
    }
}

fn nearest(points: &Tensor, centres: &Tensor) -> (Tensor, Tensor) {
    Tensor::cdist(points, centres, 2.0, None).min_dim(1, false)
}

/// At most `count` rows, evenly spaced.
fn evenly(rows: &Tensor, count: i64) -> Tensor {
    let (all, count) = (rows.size()[0], count.min(rows.size()[0]));
    rows.index_select(0, &Tensor::from_slice(&(0..count).map(|index| index * all / count).collect::<Vec<_>>()))
}

fn k_means(points: &Tensor, count: i64) -> Tensor {
    (0..K_MEANS_ROUNDS).fold(evenly(points, count), |centres, _| {
        let (_, owners) = nearest(points, &centres);
        // Each centre counts as one of its own points, so that none is left with nothing.
        let sizes = centres.ones_like().index_add(0, &owners, &points.ones_like());
        centres.index_add(0, &owners, points) / sizes
    })
}

fn grid(points: &Tensor, count: i64) -> Tensor {
    let n_dimensions = points.size()[1];
    let n_cells = (1..).take_while(|side: &i64| side.pow(n_dimensions as u32) <= count).last().unwrap_or(1);
    let (low, high) = (points.amin(0, false), points.amax(0, false));
    let middles = (Tensor::arange(n_cells, tch::kind::FLOAT_CPU) + 0.5) / n_cells as f64;
    let lattice = Tensor::cartesian_prod(&vec![&middles; n_dimensions as usize]).view([-1, n_dimensions]);
    &low + lattice * (high - &low)
}

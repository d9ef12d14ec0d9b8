//! The processes that train one model together, over MPI. Each takes a share of every batch.

use std::ops::Range;

use anyhow::Result;
use tch::Tensor;

/// What `mpirun` and Slurm's `srun` tell a process of how many they started.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

pub struct Team {
    rank: usize,
    size: usize,
    /// Its rank among those on this machine.
    local_rank: usize,
    #[cfg(feature = "mpi")]
    universe: Option<mpi::environment::Universe>,
}

impl Team {
    /// A process that was started by itself is a team of one.
    pub fn join() -> Result<Team> {
        let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
        let is_alone = SIZE_VARIABLES.into_iter().filter_map(number).all(|size| size == 1);
        #[cfg(not(feature = "mpi"))]
        {
            anyhow::ensure!(
                is_alone,
                "this forklift cannot share training between processes; build it with `--features mpi`"
            );
            Ok(Team { rank: 0, size: 1, local_rank: 0 })
        }
        #[cfg(feature = "mpi")]
        {
            use mpi::traits::Communicator;
            let universe = if is_alone {
                None
            } else {
                mpi::initialize_with_threading(mpi::Threading::Funneled).map(|found| found.0)
            };
            let [rank, size, local_rank] =
                universe.as_ref().map(|universe| universe.world()).map_or([0, 1, 0], |world| {
                    [world.rank(), world.size(), world.split_shared(world.rank()).rank()].map(|number| number as usize)
                });
            Ok(Team { rank, size, local_rank, universe })
        }
    }

    pub fn is_leader(&self) -> bool {
        self.rank == 0
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// Leaves without waiting for the others, who may be waiting for this one. The launcher then stops them.
    pub fn abandon(self) {
        #[cfg(feature = "mpi")]
        std::mem::forget(self.universe);
    }

    /// This process's part of so many examples.
    pub(super) fn share(&self, count: usize) -> Range<usize> {
        count * self.rank / self.size..count * (self.rank + 1) / self.size
    }

    pub(super) fn any(&self, holds: bool) -> bool {
        let count = Tensor::from_slice(&[f32::from(u8::from(holds))]);
        self.add_up(vec![count.shallow_clone()]);
        count.double_value(&[0]) > 0.0
    }

    /// Replaces each tensor with its sum over the team.
    #[cfg(feature = "mpi")]
    pub(super) fn add_up(&self, tensors: Vec<Tensor>) {
        use mpi::collective::{CommunicatorCollectives, SystemOperation};
        let Some(universe) = &self.universe else { return };
        let flat = Tensor::cat(&tensors.iter().map(|tensor| tensor.flatten(0, -1)).collect::<Vec<_>>(), 0);
        let own = Vec::<f32>::try_from(flat.to_device(tch::Device::Cpu)).expect("they are floats");
        let mut sums = vec![0f32; own.len()];
        universe.world().all_reduce_into(&own[..], &mut sums[..], SystemOperation::sum());
        let sizes: Vec<i64> = tensors.iter().map(|tensor| tensor.numel() as i64).collect();
        for (mut tensor, sum) in tensors.into_iter().zip(Tensor::from_slice(&sums).split_with_sizes(sizes, 0)) {
            tensor.copy_(&sum.view_as(&tensor));
        }
    }

    #[cfg(not(feature = "mpi"))]
    pub(super) fn add_up(&self, _tensors: Vec<Tensor>) {}
}

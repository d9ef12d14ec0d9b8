//! The processes that train one model together, over MPI. Each takes a share of every batch.

use std::ops::Range;

use anyhow::{Result, ensure};
#[cfg(feature = "mpi")]
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tch::Tensor;

/// What `mpirun` and Slurm's `srun` tell a process of how many they started. The first that is set counts,
/// since `mpirun` may itself be run by `srun`.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

#[derive(Default)]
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
        super::cores::take_share()?;
        let launched = |name| Some((name, std::env::var(name).ok()?.parse::<usize>().ok()?));
        let Some((variable, size)) = SIZE_VARIABLES.into_iter().find_map(launched).filter(|found| found.1 > 1) else {
            return Ok(Team { size: 1, ..Team::default() });
        };
        let team = Team::connect()?;
        ensure!(
            team.size == size,
            "{variable} says that {size} processes were started, but MPI joined {}: the launcher does not match \
             this forklift's MPI library; use that library's `mpirun`, or `srun --mpi=pmix`",
            team.size
        );
        Ok(team)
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
}

#[cfg(feature = "mpi")]
impl Team {
    /// How many floats are summed at once: enough to hide MPI's latency, and few enough to overlap with the copies.
    const PART_SIZE: i64 = 1 << 22;

    fn connect() -> Result<Team> {
        use anyhow::Context;
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI is in use")?;
        let world = universe.world();
        let [rank, size, local_rank] =
            [world.rank(), world.size(), world.split_shared(world.rank()).rank()].map(|number| number as usize);
        Ok(Team { rank, size, local_rank, universe: Some(universe) })
    }

    /// Only the leader runs `make`, and all get what it made.
    pub fn made_by_leader<T: Serialize + DeserializeOwned>(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(world) = self.universe.as_ref().map(|universe| universe.world()) else { return make() };
        let mut bytes = if self.is_leader() { serde_json::to_vec(&make()?)? } else { Vec::new() };
        // MPI's own waiting spins, on the cores that the leader needs.
        let mut barrier = world.immediate_barrier();
        while let Err(pending) = barrier.test() {
            barrier = pending;
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let (leader, mut length) = (world.process_at_rank(0), bytes.len());
        leader.broadcast_into(&mut length);
        bytes.resize(length, 0);
        leader.broadcast_into(&mut bytes[..]);
        Ok(serde_json::from_slice(&bytes)?)
    }

    /// Replaces each tensor with its sum over the team.
    pub(super) fn add_up(&self, tensors: Vec<Tensor>) {
        let Some(universe) = &self.universe else { return };
        let flat = Tensor::cat(&tensors.iter().map(|tensor| tensor.flatten(0, -1)).collect::<Vec<_>>(), 0);
        let mut own = Vec::new();
        let sums = super::staging::on_host(&flat, Team::PART_SIZE, |part| {
            part.clone_into(&mut own);
            universe.world().all_reduce_into(&own[..], part, mpi::collective::SystemOperation::sum());
        });
        let sizes: Vec<i64> = tensors.iter().map(|tensor| tensor.numel() as i64).collect();
        for (mut tensor, sum) in tensors.into_iter().zip(sums.split_with_sizes(sizes, 0)) {
            tensor.copy_(&sum.view_as(&tensor));
        }
    }
}

#[cfg(not(feature = "mpi"))]
impl Team {
    fn connect() -> Result<Team> {
        anyhow::bail!("this forklift cannot share training between processes; build it with `--features mpi`")
    }

    pub fn made_by_leader<T: Serialize + DeserializeOwned>(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        make()
    }

    pub(super) fn add_up(&self, _tensors: Vec<Tensor>) {}
}

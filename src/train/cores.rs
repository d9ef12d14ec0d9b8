//! Shares a machine's cores among the processes that `mpirun` started on it.
//!
//! Unless told otherwise, `mpirun` binds each process to one core or socket, which suits programs of one thread.

use std::env::{var, var_os};
use std::num::NonZero;

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, Pid, sched_setaffinity};

/// How `mpirun` passes on `--bind-to`, `--cpu-set`, `--map-by` and `--rankfile`.
const PLACEMENTS: [&str; 4] = [
    "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_hwloc_base_cpu_set",
    "OMPI_MCA_rmaps_base_mapping_policy",
    "OMPI_MCA_orte_rankfile",
];

/// Leaves alone a placement or a number of threads that the user chose.
pub fn take_share() -> Result<()> {
    let n_local = var("OMPI_COMM_WORLD_LOCAL_SIZE").ok().and_then(|size| size.parse::<NonZero<usize>>().ok());
    let is_placed = PLACEMENTS.iter().any(|name| var(name).is_ok_and(|policy| policy != "none"));
    let Some(n_local) = n_local.filter(|_| !is_placed) else { return Ok(()) };
    unbind().context("cannot undo mpirun's binding; give it `--bind-to none`")?;
    // Only `--jobs` builds the pool this early.
    let has_jobs = rayon::ThreadPoolBuilder::new().build_global().is_err();
    if !has_jobs && var_os("OMP_NUM_THREADS").is_none() {
        tch::set_num_threads((std::thread::available_parallelism()?.get() / n_local).max(1) as i32);
    }
    Ok(())
}

/// The kernel still keeps each thread within the job's own cores.
fn unbind() -> Result<()> {
    let mut all = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|core| all.set(core));
    for thread in std::fs::read_dir("/proc/self/task")? {
        sched_setaffinity(Pid::from_raw(thread?.file_name().to_string_lossy().parse()?), &all)?;
    }
    Ok(())
}

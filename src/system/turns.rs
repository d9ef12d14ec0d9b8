//! Shares long jobs out among threads.

use std::sync::Mutex;

use anyhow::Result;

/// Has `work` do each of `jobs`, the heaviest first, and returns the results in the jobs' order. Each thread has a
/// state of its own. These are not rayon's threads, so a job may wait for a lock, and use rayon itself.
pub fn in_turns<J: Sync, S: Default, T: Send>(
    jobs: &[J],
    weight: impl Fn(&J) -> usize,
    work: impl Fn(&mut S, &J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut order = Vec::from_iter(0..jobs.len());
    order.sort_by_key(|&index| weight(&jobs[index]));
    let (waiting, done) = (Mutex::new(order), Mutex::new(Vec::new()));
    let waiting = || waiting.lock().expect("taking a job does not panic");
    let worker = || {
        let (mut state, next) = (S::default(), || waiting().pop());
        while let Some(index) = next() {
            let result = work(&mut state, &jobs[index]).inspect_err(|_| waiting().clear());
            done.lock().expect("adding does not panic").push((index, result));
        }
    };
    std::thread::scope(|scope| {
        (1..rayon::current_num_threads().min(jobs.len())).for_each(|_| _ = scope.spawn(worker));
        worker();
    });
    let mut done = done.into_inner().expect("adding does not panic");
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}

//! Runs a comparison in a child process, so that no candidate can hang or crash the lift.

use std::io::{Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Z3's limit on effort nearly always comes first.
const PROCESSOR_SECONDS: libc::rlim_t = 10;
/// For a child that waits on a lock which some other thread of its parent held.
const SECONDS: u32 = 60;

/// `None` if it failed or took too long. `work` must keep to one thread.
pub fn isolated<T: Serialize + DeserializeOwned>(work: impl FnOnce() -> T) -> Option<T> {
    let mut file = tempfile::tempfile().ok()?;
    // SAFETY: the child only computes and writes to its own file, and leaves without running its parent's clean-up.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: as above.
        unsafe {
            crate::system::set_limit(libc::RLIMIT_CPU, PROCESSOR_SECONDS);
            libc::alarm(SECONDS);
            let answer = catch_unwind(AssertUnwindSafe(work)).ok().and_then(|answer| serde_json::to_vec(&answer).ok());
            libc::_exit(answer.is_none_or(|answer| file.write_all(&answer).is_err()).into());
        }
    }
    let was_interrupted = || std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted;
    // SAFETY: the child is ours.
    while child > 0 && unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) } < 0 && was_interrupted() {}
    file.rewind().ok()?;
    serde_json::from_reader(std::io::BufReader::new(file)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_answers_or_dies_alone() {
        assert_eq!(isolated(std::process::id).map(|id| id == std::process::id()), Some(false));
        // SAFETY: it ends only the child.
        assert_eq!(isolated(|| unsafe { libc::raise(libc::SIGKILL) }), None);
    }
}

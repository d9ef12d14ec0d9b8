//! The signals that end the program. It removes its temporary files, and then dies of the signal, as a shell expects.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, c_int};
use signal_hook::iterator::Signals;

const DEFERRABLE: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];
const URGENT: [c_int; 2] = [SIGQUIT, SIGXFSZ];

/// The handler itself sets this, so it is seen before the death of any tool that got the same signal.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// Those that are ignored, as under `nohup`, stay so.
pub fn watch_signals() -> io::Result<()> {
    let heeded: Vec<c_int> = DEFERRABLE.into_iter().chain(URGENT).filter(|&signal| !is_ignored(signal)).collect();
    for &signal in &heeded {
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    let mut signals = Signals::new(heeded)?;
    let ends = |signal: &c_int| URGENT.contains(signal) || !IS_DEFERRED.load(SeqCst);
    std::thread::Builder::new().spawn(move || signals.forever().find(ends).map(end)).map(drop)
}

/// From now on the program runs to its own end, which it should hasten if it [`is_interrupted`].
pub fn defer_signals() {
    IS_DEFERRED.store(true, SeqCst);
}

pub fn stop_deferring_signals() {
    IS_DEFERRED.store(false, SeqCst);
    end_if_interrupted();
}

pub fn is_interrupted() -> bool {
    RECEIVED.load(SeqCst) != 0
}

pub fn end_if_interrupted() {
    if is_interrupted() {
        end(RECEIVED.load(SeqCst) as c_int);
    }
}

pub fn end_unless_deferred() {
    if !IS_DEFERRED.load(SeqCst) {
        end_if_interrupted();
    }
}

fn end(signal: c_int) {
    super::scratch::remove_all();
    signal_hook::low_level::emulate_default_handler(signal).expect("each of them ends a process");
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

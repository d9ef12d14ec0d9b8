use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    let status = forklift::main();
    if status == ExitCode::SUCCESS && std::io::stdout().flush().is_ok() {
        // libtorch's destructors would take longer than many a command does.
        // SAFETY: all is written, and nothing waits to be cleaned up at exit.
        unsafe { libc::_exit(0) }
    }
    status
}

//! The child process that runs instructions: on the host CPU for its own ISA, else under qemu-user.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::state::{After, CODE, CODE_SIZE, State, WINDOW_WORDS};
use crate::isa::Isa;
use crate::read::Decoded;
use crate::system;
use crate::tools;

const SOURCE: &str = include_str!("probe.c");
const MAX_PAGES: usize = 4;
const MAX_STATES: usize = 256;
const MAX_CHANGES: usize = 10;
const WINDOWS: usize = 2;
/// A probe that is silent for this long is taken for dead.
const PATIENCE: Duration = Duration::from_secs(30);

/// How one run ended.
#[derive(Debug)]
pub enum Ending {
    Finished(After),
    /// An arithmetic fault.
    Trapped,
    /// A fault at this address.
    Unmapped(u64),
    /// A fault that names no address: a misaligned or impossible one.
    Rejected,
    Illegal,
    /// It changed something that the description does not model.
    Strayed,
}

pub struct Probe {
    isa: &'static Isa,
    child: Child,
    socket: UnixStream,
    /// A real signal context, which supplies all that states leave out.
    template: Vec<u8>,
    /// The bits of the image that no instruction may change.
    fixed: Vec<u8>,
}

/// Compiles the probe for `isa`, unless the cache has it. `scratch` serves when there is no cache.
pub fn build(isa: &Isa, scratch: &Path) -> Result<PathBuf> {
    let layout = &isa.description.probe;
    let areas =
        layout.areas.iter().map(|a| format!("{{{},{},{}}}", a.through.map_or(-1, |at| at as i64), a.offset, a.size));
    let options = [
        format!("-DAREAS={{{}}}", areas.collect::<Vec<_>>().join(",")),
        format!("-DIMAGE_SIZE={}", layout.image_size()),
        format!("-DFILLER={}", layout.filler),
        format!("-DCODE={CODE}"),
        format!("-DCODE_SIZE={CODE_SIZE}"),
        // Far from the round numbers that states are full of, and that jumps therefore go to.
        "-Wl,-Ttext-segment=0x6b590000".to_owned(),
    ];
    let cached = system::Cached::new(
        &format!("probe-{}", isa.name()),
        &[SOURCE, &isa.description.tools.compiler, &options.concat()].map(str::as_bytes),
    );
    if let Some(path) = cached.path() {
        return system::runnable(path);
    }
    let (source, program) = (scratch.join("probe.c"), scratch.join("probe"));
    std::fs::write(&source, SOURCE)?;
    let compiler = || tools::gcc(isa);
    let built = tools::run(compiler().args(["-O2", "-static", "-s"]).args(options).arg(source).arg("-o").arg(&program));
    tools::or_missing_sysroot(built, isa, compiler())?;
    cached.write_with_mode(&system::read(&program)?, 0o777);
    system::runnable(cached.path().unwrap_or(&program))
}

/// Whoever has just put a program in the cache, or a child that it was starting then, may still hold it open.
fn spawn_when_free(command: &mut Command) -> std::io::Result<Child> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match command.spawn() {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10));
            }
            started => return started,
        }
    }
}

impl Probe {
    pub fn start(isa: &'static Isa, program: &Path) -> Result<Probe> {
        let mut command = Command::new(program);
        if let [emulator, arguments @ ..] = isa.emulator() {
            command = Command::new(emulator);
            command.args(arguments).arg(program);
        }
        let filter = system_call_filter()?;
        // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                system::set_limit(libc::RLIMIT_CORE, 0);
                seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error())
            });
        }
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        command.stdin(OwnedFd::from(far_end.try_clone()?)).stdout(OwnedFd::from(far_end)).stderr(Stdio::null());
        let child = spawn_when_free(&mut command).map_err(|error| tools::cannot_start(&command, error))?;
        // It holds the far end open, which would hide the probe's death.
        drop(command);
        let template = vec![0; isa.description.probe.image_size()];
        let mut probe = Probe { isa, child, socket, template, fixed: fixed_bits(isa) };
        probe.socket.read_exact(&mut probe.template).with_context(|| format!("{} did not start", program.display()))?;
        Ok(probe)
    }

    /// Runs `instruction` once on each state. `None` if `pages` cannot be mapped; an error if the probe died.
    pub fn run(&mut self, instruction: &Decoded, pages: &[u64], states: &[State]) -> Result<Option<Vec<Ending>>> {
        self.exchange(instruction, pages, states, false)
    }

    /// Whether `instruction` faults on `state` once `pages` are read-only. That shows a store of what was there already.
    pub fn writes(&mut self, instruction: &Decoded, pages: &[u64], state: &State) -> Result<bool> {
        let endings = self.exchange(instruction, pages, std::slice::from_ref(state), true)?;
        Ok(matches!(endings.as_deref(), Some([Ending::Unmapped(_)])))
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn exchange(
        &mut self,
        instruction: &Decoded,
        pages: &[u64],
        states: &[State],
        read_only: bool,
    ) -> Result<Option<Vec<Ending>>> {
        let (code, template) = (&instruction.bytes, self.with_presets(instruction));
        let (image_size, is_extended) = (template.len(), self.isa.description.floats.is_extended(&instruction.text));
        let mut endings = Vec::with_capacity(states.len());
        for batch in states.chunks(MAX_STATES) {
            let mut request = Vec::with_capacity(batch.len() * (image_size + 200));
            put_words(&mut request, &[batch.len() as u64, code.len() as u64, read_only.into()], 3);
            put_words(&mut request, pages, MAX_PAGES);
            request.extend(code.iter().chain(&[0; 16]).take(16));
            let images: Vec<usize> =
                batch.iter().map(|state| self.encode(state, is_extended, &template, &mut request)).collect();
            self.socket.write_all(&request)?;

            let mut mapped = [0; 8];
            self.socket.read_exact(&mut mapped)?;
            if mapped == [0; 8] {
                return Ok(None);
            }
            let reply_size = 8 * (3 + 2 * MAX_CHANGES) + image_size;
            let mut replies = vec![0; batch.len() * reply_size];
            self.socket.read_exact(&mut replies)?;
            for ((state, image), reply) in batch.iter().zip(images).zip(replies.chunks(reply_size)) {
                endings.push(self.decode(state, is_extended, &request[image..image + image_size], reply));
            }
        }
        Ok(Some(endings))
    }

    fn with_presets(&self, instruction: &Decoded) -> Vec<u8> {
        let (layout, mut image) = (&self.isa.description.probe, self.template.clone());
        for bits in &layout.preset {
            if bits.only.as_ref().is_none_or(|pattern| pattern.is_match(&instruction.text)) {
                let word = &mut image[layout.image_offset(bits.at)..];
                word.iter_mut().zip(bits.mask.to_le_bytes()).for_each(|(byte, mask)| *byte |= mask);
            }
        }
        image
    }

    /// Appends a state, and returns where its image starts.
    fn encode(&self, state: &State, is_extended: bool, template: &[u8], request: &mut Vec<u8>) -> usize {
        put_words(request, &[state.pc], 1);
        for window in 0..WINDOWS {
            let window = state.windows.get(window);
            put_words(request, window.map(|window| window.address).as_slice(), 1);
            put_words(request, window.map_or(&[], |window| &window.words), WINDOW_WORDS);
        }
        let start = request.len();
        request.extend(template);
        let image = &mut request[start..];
        for (register, value) in self.isa.registers.iter().zip(&state.registers) {
            for (piece, value) in register.pieces.iter().zip([*value, *value >> 64]) {
                let (at, shift) = (piece.start / 8, piece.start % 8);
                match piece.len() / 8 {
                    0 => image[at] = image[at] & !(1 << shift) | (value as u8) << shift,
                    size => image[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]),
                }
            }
        }
        let layout = &self.isa.description.probe;
        image[layout.image_offset(layout.pc)..][..8].copy_from_slice(&state.pc.to_le_bytes());
        for (at, field) in
            self.isa.fields(is_extended).filter(|(_, field)| state.modes != 0 && field.cell.holds_modes())
        {
            let word = &mut image[layout.image_offset(at)..][..4];
            let new = little_endian(word) as u32 & !field.mask() | field.to_register(state.modes);
            word.copy_from_slice(&new.to_le_bytes());
        }
        start
    }

    fn decode(&self, state: &State, is_extended: bool, image_before: &[u8], reply: &[u8]) -> Ending {
        let (header, image) = reply.split_at(reply.len() - image_before.len());
        let word = |index: usize| little_endian(&header[8 * index..][..8]) as u64;
        let layout = &self.isa.description.probe;
        let pc = little_endian(&image[layout.image_offset(layout.pc)..][..8]) as u64;
        // Once the pc has moved, the signal came from whatever followed the instruction.
        if pc == state.pc {
            match word(0) as i32 {
                libc::SIGFPE => return Ending::Trapped,
                libc::SIGILL => return Ending::Illegal,
                libc::SIGSEGV => return Ending::Unmapped(word(1)),
                libc::SIGBUS => return Ending::Rejected,
                _ => {}
            }
        }
        let changed =
            image.iter().zip(image_before).zip(&self.fixed).fold(0, |any, ((a, b), fixed)| any | (a ^ b) & fixed);
        if changed != 0 || word(2) > MAX_CHANGES as u64 {
            return Ending::Strayed;
        }
        let read = |(piece, lowest): (&Range<usize>, u32)| match piece.len() / 8 {
            0 => u128::from(image[piece.start / 8] >> (piece.start % 8) & 1),
            size => little_endian(&image[piece.start / 8..][..size]) << lowest,
        };
        let registers = self.isa.registers.iter().map(|register| register.pieces.iter().zip([0, 64]).map(read).sum());
        let changed_words = (0..word(2) as usize).map(|change| (word(3 + 2 * change), word(4 + 2 * change))).collect();
        let flags = self.isa.fields(is_extended).filter(|(_, field)| !field.cell.holds_modes());
        let raised =
            flags.map(|(at, field)| field.to_cell(little_endian(&image[layout.image_offset(at)..][..4]) as u32)).sum();
        Ending::Finished(After { pc, registers: registers.collect(), changed_words, raised })
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.kill();
    }
}

fn put_words(buffer: &mut Vec<u8>, words: &[u64], count: usize) {
    (0..count).for_each(|index| buffer.extend(words.get(index).unwrap_or(&0).to_le_bytes()));
}

fn little_endian(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

fn fixed_bits(isa: &Isa) -> Vec<u8> {
    let layout = &isa.description.probe;
    let mut fixed = vec![0xff; layout.image_size()];
    let mut free = |bit: usize| fixed[bit / 8] &= !(1 << (bit % 8));
    isa.registers.iter().flat_map(|register| register.pieces.clone()).flatten().for_each(&mut free);
    for (at, mask) in layout.ignored.iter().map(|bits| (bits.at, bits.mask)).chain([(layout.pc, -1)]) {
        (0..64).filter(|bit| mask >> bit & 1 == 1).for_each(|bit| free(8 * layout.image_offset(at) + bit));
    }
    fixed
}

/// System calls are never run, but should one slip through it finds nothing it can change. The
/// filter goes on from outside, because a guest of qemu cannot install one.
fn system_call_filter() -> Result<BpfProgram> {
    use libc::*;
    #[rustfmt::skip]
    let harmless = [
        SYS_read, SYS_pread64, SYS_write, SYS_close, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_readlinkat,
        SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_brk,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_setitimer,
        SYS_execve, SYS_clone, SYS_clone3, SYS_exit, SYS_exit_group, SYS_futex, SYS_set_tid_address,
        SYS_set_robust_list, SYS_rseq, SYS_getpid, SYS_gettid, SYS_getrandom, SYS_uname, SYS_sysinfo,
        SYS_clock_gettime, SYS_clock_nanosleep, SYS_prlimit64,
        #[cfg(target_arch = "x86_64")] SYS_arch_prctl,
    ];
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = harmless.into_iter().map(|call| (call, Vec::new())).collect();
    let writing = SeccompCmpOp::MaskedEq((O_ACCMODE | O_CREAT | O_TRUNC) as u64);
    rules.insert(
        SYS_openat,
        vec![SeccompRule::new(vec![SeccompCondition::new(2, SeccompCmpArgLen::Dword, writing, 0)?])?],
    );
    let denied = SeccompAction::Errno(ENOSYS as u32);
    Ok(SeccompFilter::new(rules, denied, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_is_still_open_for_writing_starts_once_it_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("true");
        std::fs::copy("/bin/true", &program).unwrap();
        let writer = std::fs::File::options().append(true).open(&program).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            drop(writer);
        });
        assert!(spawn_when_free(&mut Command::new(program)).unwrap().wait().unwrap().success());
    }
}

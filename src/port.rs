//! The whole way from executables and shared libraries to those of another ISA.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use crate::isa::Isa;
use crate::lift::{LiftOptions, Lifter, LinkedFiles, Stop};
use crate::linked::{Bundle, Member};
use crate::recompile::{Bundler, Emit, RecompileOptions};
use crate::system;

/// What became of one file. It holds the libraries that the file needs, but for glibc's and libgcc_s.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
    /// Those libraries, where they were found.
    pub libraries: Vec<PathBuf>,
    /// The libraries that it names and may open, and that were not ported. Opening one is a stop.
    pub unported: Vec<String>,
    /// The files that it reads from a folder beside it, whose name is its own with `.data` added: each one's path in
    /// that, and where it was found.
    pub data: BTreeMap<PathBuf, PathBuf>,
    pub n_functions: usize,
    pub stops: Vec<Stop>,
}

/// How far a port has come, in bytes of input, and what it has just begun.
pub struct Progress<'a> {
    pub done: usize,
    pub total: usize,
    pub doing: &'a str,
}

/// Lifts each of `files` and recompiles it for `target`. Libraries among them can be opened by the first executable.
pub fn port(
    files: &[impl AsRef<Path>],
    target: &Isa,
    lifting: &LiftOptions,
    recompiling: &RecompileOptions,
) -> Result<Vec<Port>> {
    port_and_watch(files, target, lifting, recompiling, &|_| {})
}

pub fn port_and_watch(
    files: &[impl AsRef<Path>],
    target: &Isa,
    lifting: &LiftOptions,
    recompiling: &RecompileOptions,
    watch: &(dyn Fn(Progress) + Sync),
) -> Result<Vec<Port>> {
    ensure!(
        recompiling.emit == Emit::Exe,
        "a port is an executable or a shared library, so nothing else can be emitted"
    );
    let (bundler, files) = (Bundler::new(target, recompiling, !lifting.no_cache)?, LinkedFiles::open(files, lifting)?);
    let jobs: Vec<(&Member, bool)> = files
        .bundles
        .iter()
        .flat_map(|bundle| bundle.members.iter().map(|member| (member, bundle.members[0].file.is_executable)))
        .collect();
    let weight = |(member, _): &(&Member, bool)| member.file.bytes.len();
    let (done, total) = (AtomicUsize::new(0), 2 * jobs.iter().map(weight).sum::<usize>());
    let work = |lifter: &mut Option<Lifter>, job @ &(member, is_for_executable): &(&Member, bool)| {
        let name = member.file.name();
        watch(Progress { done: done.load(Ordering::Relaxed), total, doing: &format!("lifting {name}") });
        let lifted = files.lift_or_recall(member, lifter)?;
        watch(Progress {
            done: done.fetch_add(weight(job), Ordering::Relaxed) + weight(job),
            total,
            doing: &format!("compiling {name}"),
        });
        let is_refused = files.admit(lifted.stops.iter()).is_err();
        let compile = || bundler.compile(lifted.ir.as_bytes(), &name, is_for_executable);
        let compiled = (!is_refused).then(compile).transpose()?;
        done.fetch_add(weight(job), Ordering::Relaxed);
        Ok(((compiled, lifted.n_functions, lifted.stops), lifted.sets_modes))
    };
    let port_all = || {
        done.store(0, Ordering::Relaxed);
        system::in_turns(&jobs, weight, work)
    };
    let results = files.settle(port_all, |all| all.iter().any(|&(_, sets_modes)| sets_modes))?;
    let results = Vec::from_iter(results.into_iter().map(|(result, _)| result));
    files.admit(results.iter().flat_map(|(_, _, stops)| stops))?;
    watch(Progress { done: total, total, doing: "linking" });

    let mut results = results.into_iter();
    let link = |Bundle { members, data }: &Bundle| {
        let (compiled, counts, stops): (Vec<_>, Vec<usize>, Vec<_>) = results.by_ref().take(members.len()).collect();
        Ok(Port {
            bytes: bundler.link(&Vec::from_iter(compiled.into_iter().flatten()), &data.folders)?,
            data: data.files.clone(),
            is_executable: members[0].file.is_executable,
            libraries: members[1..].iter().map(|member| member.file.path.clone()).collect(),
            unported: BTreeSet::from_iter(members.iter().flat_map(|member| member.setting.optional.iter().cloned()))
                .into_iter()
                .collect(),
            n_functions: counts.iter().sum(),
            stops: stops.concat(),
        })
    };
    files.bundles.iter().map(link).collect()
}

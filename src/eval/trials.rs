//! I/O accuracy: a program is compiled, lifted and recompiled, and must then behave as its original does.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::suite::Subject;
use super::{Builds, FORMAT, Share};
use crate::isa::Isa;
use crate::recompile::Unportable;
use crate::tools::{self, Compiler};
use crate::{LiftOptions, RecompileOptions, Refusals, lift, recompile, system};

/// The original's; the port gets ten times as long, since it may be emulated.
const TIME_LIMIT_SECONDS: u32 = 10;

/// The most instructions in each class of length but the last.
const LENGTHS: [usize; 4] = [15, 30, 60, 120];

pub struct Plan {
    pub files: Vec<PathBuf>,
    pub isas: Vec<&'static Isa>,
    pub builds: Builds,
    pub target: &'static Isa,
    /// Run only this many trials, drawn by `seed`.
    pub sample: Option<usize>,
    pub seed: u64,
    pub lift: LiftOptions,
}

#[derive(Serialize)]
pub struct Results {
    format: u32,
    target: String,
    /// False if the lifts ran no instruction.
    checked: bool,
    pub groups: Vec<Group>,
    pub trials: Vec<Trial>,
}

#[derive(Serialize)]
pub struct Trial {
    pub program: String,
    pub isa: String,
    pub compiler: &'static str,
    pub level: String,
    /// In instructions.
    length: usize,
    pub outcome: Outcome,
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Refused,
    Wrong,
    /// The original does not build, finish or pass its tests. It counts neither way.
    Skipped,
}

#[derive(Serialize)]
pub struct Group {
    pub by: &'static str,
    pub value: String,
    pub accuracy: Share,
    pub refused: usize,
    pub wrong: usize,
}

/// `progress` is told how many trials are done, and of how many.
pub fn run(plan: &Plan, progress: impl Fn(usize, usize) + Sync) -> Result<Results> {
    let subjects = plan.files.iter().map(|file| Subject::read_all(file)).collect::<Result<Vec<_>>>()?;
    plan.isas.iter().try_for_each(|isa| plan.lift.checkpoint(isa)?.encoder(isa.name()).map(drop))?;
    for emulator in plan.isas.iter().chain([&plan.target]).filter_map(|isa| isa.emulator().first()) {
        tools::run(Command::new(emulator).arg("--version"))?;
    }
    let mut jobs = Vec::new();
    for subject in subjects.iter().flatten() {
        for (&isa, &compiler) in plan.isas.iter().flat_map(|isa| plan.builds.compilers.iter().map(move |cc| (isa, cc)))
        {
            jobs.extend(plan.builds.levels.iter().map(|level| Job { plan, subject, isa, compiler, level }));
        }
    }
    if let Some(count) = plan.sample {
        jobs.shuffle(&mut SmallRng::seed_from_u64(plan.seed));
        jobs.truncate(count);
    }

    // Threads of their own, since a lift waits on rayon's while it holds the model.
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let mine = indices.take_while(|&index| index < jobs.len()).inspect(|&index| progress(index, jobs.len()));
        mine.map(|index| Ok((index, jobs[index].run()?))).collect::<Result<Vec<_>>>()
    };
    let finished: Result<Vec<_>> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..rayon::current_num_threads()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a trial does not panic")).collect()
    });
    let mut trials: Vec<(usize, Trial)> = finished?.into_iter().flatten().collect();
    trials.sort_by_key(|(index, _)| *index);
    let trials: Vec<Trial> = trials.into_iter().map(|(_, trial)| trial).collect();
    Ok(Results {
        format: FORMAT,
        target: plan.target.name().to_owned(),
        checked: !plan.lift.no_check,
        groups: groups(&trials),
        trials,
    })
}

struct Job<'a> {
    plan: &'a Plan,
    subject: &'a Subject,
    isa: &'static Isa,
    compiler: Compiler,
    level: &'a str,
}

/// What a program printed, and its exit status.
type Behaviour = (Vec<u8>, i32);

impl Job<'_> {
    fn run(&self) -> Result<Trial> {
        let scratch = tempfile::tempdir()?;
        let (assembly, program) = (scratch.path().join("program.s"), scratch.path().join("program"));
        let (length, outcome, cause) = match self.original(&assembly, &program) {
            Err(cause) => (0, Outcome::Skipped, Some(format!("{cause:#}"))),
            Ok((length, expected)) => match self.port(&assembly, &program)? {
                Err((outcome, cause)) => (length, outcome, Some(cause)),
                Ok(Some(found)) if found == expected => (length, Outcome::Passed, None),
                Ok(found) => (length, Outcome::Wrong, Some(difference(&expected, found))),
            },
        };
        let (program, isa, level) = (self.subject.name.clone(), self.isa.name().to_owned(), self.level.to_owned());
        Ok(Trial { program, isa, compiler: self.compiler.name(), level, length, outcome, cause })
    }

    fn original(&self, assembly: &Path, program: &Path) -> Result<(usize, Behaviour)> {
        let flags = self.plan.builds.flags_at(self.level);
        let (text, length) = self.subject.compile(self.isa, self.compiler, &flags)?;
        std::fs::write(assembly, text)?;
        tools::run(self.compiler.start(self.isa, &flags).arg(assembly).arg("-lm").arg("-o").arg(program))?;
        let behaviour =
            execute(self.isa, program, TIME_LIMIT_SECONDS)?.context("the original crashes, or does not finish")?;
        ensure!(behaviour.1 == 0 || !self.subject.has_tests(), "the original fails its tests");
        Ok((length, behaviour))
    }

    /// What the port does, or why there is none.
    fn port(&self, assembly: &Path, program: &Path) -> Result<Result<Option<Behaviour>, (Outcome, String)>> {
        let lifted = match lift(&[assembly], &LiftOptions { isa: Some(self.isa), ..self.plan.lift.clone() }) {
            Ok(lifted) => lifted,
            Err(error) => {
                let refusals: Refusals = error.downcast()?;
                let first = refusals.iter().next().map(|first| format!("`{}`: {}", first.source, first.cause));
                return Ok(Err((Outcome::Refused, first.unwrap_or_default())));
            }
        };
        match recompile(lifted.ir.as_bytes(), "the module", self.plan.target, &RecompileOptions::default()) {
            Ok(bytes) => system::write_with_mode(program, &bytes, 0o777)?,
            Err(cause) => {
                let outcome = if cause.is::<Unportable>() { Outcome::Refused } else { Outcome::Wrong };
                return Ok(Err((outcome, format!("{cause:#}"))));
            }
        }
        execute(self.plan.target, program, 10 * TIME_LIMIT_SECONDS).map(Ok)
    }
}

/// `None` if it crashes, or runs out of time.
fn execute(isa: &Isa, program: &Path, seconds: u32) -> Result<Option<Behaviour>> {
    let (mut command, folder) = (Command::new("timeout"), tempfile::tempdir()?);
    command.args(["--signal=KILL", &seconds.to_string()]).args(isa.emulator()).arg(program);
    command.env("QEMU_LD_PREFIX", format!("/usr/{}", isa.description.triple)).current_dir(&folder);
    // `timeout` passes on the signal that ends the program, its own included.
    let output = tools::attempt(&mut command)?;
    Ok(output.status.code().map(|code| (output.stdout, code)))
}

fn difference(expected: &Behaviour, found: Option<Behaviour>) -> String {
    match found {
        None => "it crashes, or does not finish".into(),
        Some((_, status)) if status != expected.1 => {
            format!("it exits with {status}, and the original with {}", expected.1)
        }
        Some(_) => "it prints something other than the original does".into(),
    }
}

fn groups(trials: &[Trial]) -> Vec<Group> {
    fn length_class(trial: &Trial) -> (usize, String) {
        let class = LENGTHS.partition_point(|&most| most < trial.length);
        let least = class.checked_sub(1).map_or(1, |shorter| LENGTHS[shorter] + 1);
        (class, LENGTHS.get(class).map_or(format!("{least} or more"), |most| format!("{least} to {most}")))
    }
    type Key = fn(&Trial) -> (usize, String);
    let keys: [(&str, Key); 5] = [
        ("all", |_| (0, String::new())),
        ("ISA", |trial| (0, trial.isa.clone())),
        ("compiler", |trial| (0, trial.compiler.into())),
        ("level", |trial| (0, trial.level.clone())),
        ("length", length_class),
    ];
    let mut counted: Vec<&Trial> = trials.iter().filter(|trial| trial.outcome != Outcome::Skipped).collect();
    let mut groups = Vec::new();
    for (by, key) in keys {
        counted.sort_by_cached_key(|trial| key(trial));
        groups.extend(counted.chunk_by(|a, b| key(a) == key(b)).map(|members| {
            let share = |outcome| members.iter().map(|trial| trial.outcome == outcome).collect::<Share>();
            let (refused, wrong) = (share(Outcome::Refused).right, share(Outcome::Wrong).right);
            Group { by, value: key(members[0]).1, accuracy: share(Outcome::Passed), refused, wrong }
        }));
    }
    groups
}

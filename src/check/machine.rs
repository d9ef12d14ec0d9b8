//! The reference machine: gathers runs of an instruction, or of its form.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rustc_hash::FxBuildHasher;
use tempfile::TempDir;

use super::layout::{FAR, Layout, NearData};
use super::probe::{self, Ending, Probe};
use super::run::{Outcome, Run, Subject};
use super::state::{CODE, PAGE, State};
use super::unobservable::Unobservable;
use super::verdict::{Verdict, judge};
use super::{draw, variants};
use crate::effect::{Effect, low_bits};
use crate::isa::{Class, Isa, SlotSet};
use crate::read::Decoded;

const VARIANTS_PER_FORM: usize = 40;
const RUNS_PER_FORM: usize = 1600;
/// A third of these go to rounding ties.
const RUNS_PER_FLOAT_FORM: usize = 2400;
const RUNS_PER_INSTRUCTION: usize = 24;

pub type Observed = Result<Vec<Run>, Unobservable>;

/// What one instruction did in one state, with no memory mapped.
pub enum Stepped {
    /// With these registers.
    Finished(Vec<u128>),
    /// It tried to use memory at this address.
    Reached(u64),
    Failed(Unobservable),
}

/// The reference machine for one ISA. Each thread that uses it gets a probe of its own.
pub struct Machine {
    pub isa: &'static Isa,
    program: PathBuf,
    idle: Mutex<Vec<Probe>>,
    _scratch: TempDir,
}

impl Machine {
    pub fn start(isa: &'static Isa) -> Result<Machine> {
        let scratch = tempfile::tempdir()?;
        let program = probe::build(isa, scratch.path())?;
        let first = Probe::start(isa, &program)?;
        Ok(Machine { isa, program, idle: Mutex::new(vec![first]), _scratch: scratch })
    }

    /// Many runs of the form of `seeds`, with its registers and immediates varied.
    pub fn observe_form(&self, seeds: &[&Decoded], seed: u64) -> Result<Observed> {
        let mut rng = SmallRng::seed_from_u64(FxBuildHasher.hash_one((&seeds[0].form, seed)));
        let loosened = self.with_free_displacement(&mut rng, seeds[0])?;
        let seeds = &loosened.as_ref().map_or_else(|| seeds.to_vec(), |seed| vec![seed]);
        let mut variants = variants::variants(&mut rng, self.isa, seeds, VARIANTS_PER_FORM);
        let jumps = |run: &Run| run.after().is_some_and(|after| after.pc != run.next_pc());
        // A jump into itself would run stray bytes, or never end.
        let is_short = |variant: &Decoded| variant.immediates.last().is_some_and(|&to| to < variant.bytes.len() as u64);
        let has_long = !variants.iter().all(is_short);
        if has_long && variants.len() > 1 && self.observe(seeds[0])?.is_ok_and(|runs| runs.iter().any(jumps)) {
            variants.retain(|variant| !is_short(variant));
        }
        let n_runs = if draw::names_floats(self.isa, seeds[0]) { RUNS_PER_FLOAT_FORM } else { RUNS_PER_FORM };
        let (mut runs, mut failure) = (Vec::new(), Unobservable::Memory);
        for variant in &variants {
            match self.sample(&mut rng, variant, n_runs / variants.len(), NearData::Refuse)? {
                Ok(more) => runs.extend(more),
                Err(cause) => failure = cause,
            }
        }
        // A branch that is seldom taken shows only now.
        if has_long && runs.iter().any(jumps) {
            runs.retain(|run| !is_short(&run.subject.instruction));
        }
        let most_accesses = runs.iter().map(Run::n_accesses).max();
        runs.retain(|run| Some(run.n_accesses()) == most_accesses);
        // Others cannot be run at all, such as those with an address that cannot be mapped.
        if runs.len() < n_runs / 2 {
            let has_runs = |variant: &&Decoded| runs.iter().any(|run| run.subject.instruction.bytes == variant.bytes);
            let usable: Vec<&Decoded> = variants.iter().filter(has_runs).collect();
            let share = (n_runs - runs.len()) / usable.len().max(1);
            for variant in usable {
                runs.extend(self.sample(&mut rng, variant, share, NearData::Refuse)?.unwrap_or_default());
            }
        }
        if runs.len() < n_runs / 4 {
            return Ok(Err(failure));
        }
        for variant in variants::at_page_edges(&mut rng, self.isa, &runs[0].subject) {
            runs.extend(self.sample(&mut rng, &variant, RUNS_PER_INSTRUCTION, NearData::Refuse)?.unwrap_or_default());
        }
        Ok(Ok(runs))
    }

    /// `seed` with its displacement no longer pinned, if that keeps its data close to the code in every variant.
    fn with_free_displacement(&self, rng: &mut SmallRng, seed: &Decoded) -> Result<Option<Decoded>> {
        let has_near_data = |runs: Vec<Run>| runs.iter().any(|run| run.subject.layout.fixed_pc.is_some());
        if seed.pinned == 0 || !self.observe(seed)?.is_ok_and(has_near_data) {
            return Ok(None);
        }
        for index in 0..seed.immediates.len() {
            let loosened = seed.pin(self.isa, seed.pinned & !(1 << index));
            if let Some(moved) = variants::with_immediate(rng, self.isa, &loosened, index, FAR)
                && self.observe(&moved)?.is_ok_and(|runs| !has_near_data(runs))
            {
                return Ok(Some(loosened));
            }
        }
        Ok(None)
    }

    /// Whether `effect` also passes on runs of the form of `seeds` that it was not chosen on.
    pub fn confirms(&self, effect: &Effect, seeds: &[&Decoded], seed: u64) -> Result<bool> {
        let fresh = self.observe_form(seeds, seed.wrapping_add(1))?;
        Ok(fresh.is_ok_and(|runs| judge(self.isa, effect, &runs) == Verdict::Passed))
    }

    /// A few runs of exactly this instruction.
    pub fn observe(&self, instruction: &Decoded) -> Result<Observed> {
        let mut rng = SmallRng::seed_from_u64(FxBuildHasher.hash_one(&instruction.bytes));
        let observed = self.sample(&mut rng, instruction, RUNS_PER_INSTRUCTION, NearData::Refuse)?;
        let may_have_near_data = match &observed {
            // Such data shows as a fault at one edge of the code, unless it is misaligned there.
            Ok(runs) => {
                let finishes_at = |pc| runs.iter().any(|run| run.before.pc == pc && run.after().is_some());
                !runs[0].subject.layout.follows_pc() && !draw::code_edges(instruction).into_iter().all(finishes_at)
            }
            Err(cause) => matches!(cause, Unobservable::Code | Unobservable::Memory),
        };
        if may_have_near_data {
            self.sample(&mut rng, instruction, RUNS_PER_INSTRUCTION, NearData::Map)
        } else {
            Ok(observed)
        }
    }

    /// Runs that finish, each under floating-point modes of its own. If the instruction `may_have_near_data`, or has few
    /// such runs, they are of others of its form.
    pub(super) fn observe_under_modes(
        &self,
        instruction: &Decoded,
        may_have_near_data: bool,
        count: usize,
    ) -> Result<Vec<Run>> {
        let rng = &mut SmallRng::seed_from_u64(0);
        let modes = |rng: &mut SmallRng| draw::modes(rng, self.isa, instruction);
        let finished = |rng: &mut SmallRng, subject: &Decoded, count: usize| -> Result<Vec<Run>> {
            let runs = self.sample_under(rng, subject, count, NearData::Refuse, &modes)?.unwrap_or_default();
            Ok(runs.into_iter().filter(|run| run.after().is_some()).collect())
        };
        let mut runs = if may_have_near_data { Vec::new() } else { finished(rng, instruction, count)? };
        if runs.len() < count / 4 {
            let loosened = self.with_free_displacement(rng, instruction)?;
            let seed = loosened.as_ref().unwrap_or(instruction);
            for variant in variants::variants(rng, self.isa, &[seed], VARIANTS_PER_FORM) {
                runs.extend(finished(rng, &variant, count / 16)?);
            }
            let most_accesses = runs.iter().map(Run::n_accesses).max();
            runs.retain(|run| Some(run.n_accesses()) == most_accesses);
        }
        Ok(runs)
    }

    pub fn step(&self, instruction: &Decoded, registers: Vec<u128>) -> Result<Stepped> {
        assert!(instruction.role.has_effect(), "`{}` must never be run", instruction.text);
        let states = [State { pc: CODE + PAGE, registers, windows: Vec::new(), modes: 0 }];
        let endings = self.with_probe(|probe| probe.run(instruction, &[], &states))?;
        Ok(match endings.flatten().and_then(|mut endings| endings.pop()) {
            Some(Ending::Finished(after)) => Stepped::Finished(after.registers),
            Some(Ending::Unmapped(address)) => Stepped::Reached(address),
            Some(Ending::Illegal) => Stepped::Failed(Unobservable::Illegal),
            Some(Ending::Strayed) => Stepped::Failed(Unobservable::Strays),
            _ => Stepped::Failed(Unobservable::Crash),
        })
    }

    /// The registers, other than flags, that the instruction behind `runs` reads without naming them.
    pub fn hidden_inputs(&self, runs: &[Run]) -> Result<SlotSet> {
        let mut hidden = SlotSet::EMPTY;
        for runs in runs.chunk_by(|a, b| Arc::ptr_eq(&a.subject, &b.subject)).take(3) {
            let runs: Vec<&Run> = runs.iter().filter(|run| run.after().is_some()).take(12).collect();
            let Some(first) = runs.first() else { continue };
            let named = first.subject.instruction.whole_slots();
            let suspects = self.isa.slots_for(&first.subject.instruction.text) - self.isa.slots_of(Class::Flag) - named;
            if self.depends_on(&runs, suspects - hidden)? {
                for slot in (suspects - hidden).iter() {
                    if self.depends_on(&runs, SlotSet::of(slot))? {
                        hidden.insert(slot);
                    }
                }
            }
        }
        Ok(hidden)
    }

    /// Whether inverting `slots` changes anything but `slots` themselves.
    fn depends_on(&self, runs: &[&Run], slots: SlotSet) -> Result<bool> {
        let invert = |registers: &[u128]| {
            let mut inverted = registers.to_vec();
            for slot in slots.iter() {
                // Each slot has its own pattern, or a copy of one to another would go unseen.
                let pattern = !((u128::from(slot) + 1) << 1);
                inverted[usize::from(slot)] ^= pattern & low_bits(self.isa.register(slot).bits);
            }
            inverted
        };
        let states: Vec<State> =
            runs.iter().map(|run| State { registers: invert(&run.before.registers), ..run.before.clone() }).collect();
        let subject = &runs[0].subject;
        let endings = self.with_probe(|probe| probe.run(&subject.instruction, &subject.layout.pages, &states))?;
        Ok(runs.iter().zip(endings.flatten().unwrap_or_default()).any(|(run, ending)| match (run.after(), ending) {
            (Some(old), Ending::Finished(new)) => {
                (old.pc, &old.changed_words, invert(&old.registers)) != (new.pc, &new.changed_words, new.registers)
            }
            _ => true,
        }))
    }

    fn sample(&self, rng: &mut SmallRng, instruction: &Decoded, count: usize, near_data: NearData) -> Result<Observed> {
        self.sample_under(rng, instruction, count, near_data, &|_| 0)
    }

    fn sample_under(
        &self,
        rng: &mut SmallRng,
        instruction: &Decoded,
        count: usize,
        near_data: NearData,
        modes: &dyn Fn(&mut SmallRng) -> u32,
    ) -> Result<Observed> {
        assert!(instruction.role.has_effect(), "`{}` must never be run", instruction.text);
        let sampled = self.with_probe(|probe| {
            let layout = match Layout::discover(probe, self.isa, instruction, near_data)? {
                Ok(layout) => layout,
                Err(cause) => return Ok(Err(cause)),
            };
            let subject = Arc::new(Subject {
                instruction: instruction.clone(),
                layout,
                tolerance: self.isa.description.floats.tolerance(&instruction.text),
            });
            // Moving the code is slow under an emulator, so each place serves many states in a row.
            let places = draw::places(rng, self.isa, instruction);
            let pc = |index: usize| places[index * places.len() / count];
            let mut runs = Vec::new();
            // Many states tell nothing: the address is misaligned, or the divisor too small.
            for _ in 0..6 {
                let draw =
                    |index| State { modes: modes(rng), ..subject.layout.draw(rng, self.isa, instruction, pc(index)) };
                let states: Vec<State> = (0..count).map(draw).collect();
                let Some(endings) = probe.run(instruction, &subject.layout.pages, &states)? else { break };
                for (before, ending) in states.into_iter().zip(endings) {
                    let outcome = match ending {
                        Ending::Finished(after) => Outcome::Finished(after),
                        Ending::Trapped => Outcome::Trapped,
                        Ending::Unmapped(address) if subject.layout.is_stray_near_code(address, &before) => {
                            return Ok(Err(Unobservable::Code));
                        }
                        Ending::Unmapped(_) => Outcome::Faulted,
                        Ending::Rejected => continue,
                        Ending::Illegal => return Ok(Err(Unobservable::Illegal)),
                        Ending::Strayed => return Ok(Err(Unobservable::Strays)),
                    };
                    runs.push(Run { subject: subject.clone(), before, outcome });
                }
                if 2 * runs.iter().filter(|run| run.after().is_some()).count() >= count {
                    return Ok(Ok(runs));
                }
            }
            let telling = runs.iter().filter(|run| !matches!(run.outcome, Outcome::Faulted)).count();
            Ok(if 4 * telling >= count { Ok(runs) } else { Err(Unobservable::Memory) })
        })?;
        Ok(sampled.unwrap_or(Err(Unobservable::Crash)))
    }

    /// `None` if a fresh probe died at `work`. One that has been used may have been harmed by an earlier instruction.
    fn with_probe<T>(&self, mut work: impl FnMut(&mut Probe) -> Result<T>) -> Result<Option<T>> {
        let idle = || self.idle.lock().expect("no thread panics while it holds the list");
        let used = idle().pop();
        let fresh = std::iter::once_with(|| Probe::start(self.isa, &self.program));
        for probe in used.map(Ok).into_iter().chain(fresh) {
            let mut probe = probe?;
            if let Ok(result) = work(&mut probe) {
                idle().push(probe);
                return Ok(Some(result));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::decode;

    #[test]
    fn an_instruction_is_not_blamed_for_a_probe_that_was_dying_already() {
        let machine = Machine::start(Isa::named("x86").unwrap()).unwrap();
        machine.idle.lock().unwrap().iter_mut().for_each(Probe::kill);
        let increment = decode(machine.isa, &[0xff, 0xc0]).unwrap();
        assert!(machine.observe(&increment).unwrap().is_ok());
    }
}

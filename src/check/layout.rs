//! Finds where an instruction reaches into memory by watching it fault, and aims states there.
//!
//! With every register pointing at unmapped memory, the fault gives an address, and nudging each
//! register gives its share in it. One register is then solved so that the access lands on a mapped
//! page, and the next fault, if there is one, shows a second access.
//!
//! An access close to the instruction cannot be aimed, since the code is in the way. The instruction
//! then stands at an edge of the code, and the access falls on a page just outside.

use anyhow::Result;
use rand::Rng;
use rand::rngs::SmallRng;

use super::draw::{Theme, code_edges};
use super::probe::{Ending, Probe};
use super::state::{CODE, CODE_END, CODE_SIZE, PAGE, State, WINDOW_WORDS, Window};
use super::unobservable::Unobservable;
use crate::effect::{low_bits, signed};
use crate::isa::{Class, Isa, Register, Slot, SlotSet};
use crate::read::{Decoded, Role};

const UNMAPPED: u64 = 1 << 40;
/// Mapped pages end at multiples of this, so that stepping a pointer carries into its high bits.
const DATA_SPACING: u64 = 1 << 35;
const FIRST_PC: u64 = CODE + 256;
/// The most that any instruction demands.
const ALIGNMENT: u64 = 32;
const NUDGE: u64 = 64;
/// An access that is this far from its instruction is clear of the code, wherever the instruction stands.
pub const FAR: u64 = 4 * CODE_SIZE;
/// How far past its start an access can reach.
pub const REACH: u64 = 64;

/// Distances from the end of a page at which accesses are aimed, so that faults show their widths.
pub const EDGES: [u64; 10] = [1, 2, 4, 8, 10, 16, 24, 32, 48, 64];

#[derive(Debug, Default)]
pub struct Layout {
    pub accesses: Vec<Access>,
    pub pages: Vec<u64>,
    /// It faults on read-only memory, which shows even a store that changes nothing.
    pub writes: bool,
    /// Where the instruction must stand, if it uses data close to itself.
    pub fixed_pc: Option<u64>,
}

/// What to do with an instruction that uses data close to itself.
#[derive(Clone, Copy, PartialEq)]
pub enum NearData {
    Refuse,
    /// With the program counter fixed, its runs show neither the width nor what the address follows.
    /// So they may confirm an effect, but must never be all that it is chosen on.
    Map,
}

#[derive(Debug)]
pub struct Access {
    constant: u64,
    pub terms: Vec<Term>,
    /// The term that is solved to aim the access at `page`. Without one, it falls where it may.
    handle: Option<Term>,
    page: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    /// `None` for the program counter.
    pub slot: Option<Slot>,
    scale: i64,
    extension: Extension,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Extension {
    None,
    Zero32,
    Sign32,
    /// It counts bits, in words of this many, and is as wide as one.
    BitIndex(u32),
}

impl Term {
    const PC: Term = Term { slot: None, scale: 1, extension: Extension::None };

    fn get(self, state: &State) -> u64 {
        self.slot.map_or(state.pc, |slot| state.registers[usize::from(slot)] as u64)
    }

    fn set(self, state: &mut State, value: u64) {
        match self.slot {
            Some(slot) => state.registers[usize::from(slot)] = value.into(),
            None => state.pc = value,
        }
    }

    /// The width of the words whose bits it counts, if it does.
    pub fn bit_index(self) -> Option<u32> {
        if let Extension::BitIndex(bits) = self.extension { Some(bits) } else { None }
    }

    fn share(self, state: &State) -> u64 {
        let value = match self.extension {
            Extension::None => self.get(state),
            Extension::Zero32 => self.get(state) as u32 as u64,
            Extension::Sign32 => self.get(state) as i32 as u64,
            Extension::BitIndex(bits) => (signed(self.get(state).into(), bits) >> 3) as u64 & !u64::from(bits / 8 - 1),
        };
        value.wrapping_mul(self.scale as u64)
    }

    fn nudged(self, state: &State, by: u64) -> State {
        let mut nudged = state.clone();
        self.set(&mut nudged, self.get(state).wrapping_add(by));
        nudged
    }
}

impl Access {
    pub fn address(&self, state: &State) -> u64 {
        self.terms.iter().fold(self.constant, |sum, term| sum.wrapping_add(term.share(state)))
    }

    /// Its address, if the instruction alone gives that.
    pub fn absolute_address(&self) -> Option<u64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn aim(&self, state: &mut State, offset: u64, code_alignment: u64) {
        let Some(handle) = self.handle else { return };
        handle.set(state, 0);
        let value = ((self.page + offset).wrapping_sub(self.address(state)) as i64 / handle.scale) as u64;
        handle.set(state, if handle.slot.is_some() { value } else { value & !(code_alignment - 1) });
    }
}

impl Layout {
    pub fn discover(
        probe: &mut Probe,
        isa: &Isa,
        instruction: &Decoded,
        near_data: NearData,
    ) -> Result<Result<Layout, Unobservable>> {
        let mut layout = Layout::default();
        let pointing_nowhere = |register: &Register| match register.class {
            Class::Flag | Class::Condition => 0,
            Class::Float if matches!(instruction.role, Role::Masked | Role::Gather) => low_bits(register.bits),
            _ => UNMAPPED.into(),
        };
        let mut state = State {
            pc: FIRST_PC,
            registers: isa.registers.iter().map(pointing_nowhere).collect(),
            windows: vec![],
            modes: 0,
        };
        loop {
            let mut explorer = Explorer { probe, isa, instruction, layout: &layout };
            if near_data == NearData::Map
                && layout.fixed_pc.is_none()
                && let Some((pc, address)) = explorer.fault_beside_code(&state)?
            {
                layout.add_beside_code(pc, address, &mut state);
                continue;
            }
            let Some(address) = explorer.next_fault(&mut state)? else { break };
            if is_code(address) || layout.is_stray_near_code(address, &state) {
                return Ok(Err(Unobservable::Code));
            }
            if layout.is_overrun(address) {
                layout.pages.push(address & !(PAGE - 1));
                continue;
            }
            let access = if layout.accesses.len() < 2 { explorer.measure(&state, address)? } else { None };
            let Some(access) = access else { return Ok(Err(Unobservable::Memory)) };
            if access.terms.is_empty() && address < PAGE {
                return Ok(Err(Unobservable::NullPage(address)));
            }
            layout.add(isa, access, &mut state);
            // Beside the code, an access could run off its page without a fault.
            let is_beside_code = |page: &u64| (CODE - 2 * PAGE..CODE_END + 2 * PAGE).contains(page);
            if layout.fixed_pc.is_none() && layout.pages.iter().any(is_beside_code) {
                return Ok(Err(Unobservable::Code));
            }
        }
        layout.writes = !layout.accesses.is_empty() && probe.writes(instruction, &layout.pages, &state)?;
        Ok(Ok(layout))
    }

    /// Whether a fault is that of an access at an absolute address, which runs on into the next page.
    fn is_overrun(&self, fault: u64) -> bool {
        let start = self.accesses.last().and_then(Access::absolute_address);
        start.is_some_and(|start| fault.wrapping_sub(start) < REACH) && !self.pages.contains(&(fault & !(PAGE - 1)))
    }

    /// Whether a fault is that of an access which went unseen because it fell among the code.
    pub fn is_stray_near_code(&self, fault: u64, state: &State) -> bool {
        (CODE - CODE_SIZE..CODE_END + CODE_SIZE).contains(&fault)
            && self.accesses.iter().all(|access| access.address(state).abs_diff(fault) >= REACH)
    }

    /// Whether some access moves with the program counter.
    pub fn follows_pc(&self) -> bool {
        self.accesses.iter().flat_map(|access| &access.terms).any(|term| term.slot.is_none())
    }

    fn add_beside_code(&mut self, pc: u64, address: u64, state: &mut State) {
        let pages = [address, address + REACH - 1].map(|end| end & !(PAGE - 1));
        self.map(pages.into_iter().filter(|&page| !is_code(page)));
        let constant = address.wrapping_sub(pc);
        self.accesses.push(Access { constant, terms: vec![Term::PC], handle: None, page: pages[0] });
        self.fixed_pc = Some(pc);
        state.pc = pc;
        self.fill_with_addresses(state);
    }

    fn add(&mut self, isa: &Isa, mut access: Access, state: &mut State) {
        let taken = |term: &Term| self.accesses.iter().any(|other| other.handle.is_some_and(|h| h.slot == term.slot));
        let free = access.terms.iter().copied().filter(|term| term.extension == Extension::None && !taken(term));
        access.handle =
            free.min_by_key(|term| (term.slot.is_none(), term.slot == Some(isa.abi.stack_pointer), term.scale.abs()));
        let address = access.address(state);
        let pages = match access.handle {
            Some(Term { slot: Some(_), .. }) => vec![(self.accesses.len() as u64 + 1) * DATA_SPACING - PAGE],
            Some(Term { slot: None, .. }) => vec![address.wrapping_add(PAGE) & !(PAGE - 1)],
            // No more than it needs, so that an effect which reaches further faults.
            None if access.terms.is_empty() => vec![address & !(PAGE - 1)],
            None => vec![address.wrapping_sub(PAGE / 2) & !(PAGE - 1), address.wrapping_add(PAGE / 2) & !(PAGE - 1)],
        };
        access.page = pages[0];
        self.map(pages);
        self.accesses.push(access);
        self.aim(state, &[PAGE / 2; 2], isa);
        self.fill_with_addresses(state);
    }

    fn map(&mut self, pages: impl IntoIterator<Item = u64>) {
        self.pages.extend(pages);
        self.pages.sort_unstable();
        self.pages.dedup();
    }

    /// Loaded words may be jumped to, so they too must be possible addresses.
    fn fill_with_addresses(&self, state: &mut State) {
        state.windows = self.windows(state, |_| [UNMAPPED; WINDOW_WORDS]);
    }

    /// A state on a random theme, with its accesses aimed at mapped memory or at its very edge.
    pub fn draw(&self, rng: &mut SmallRng, isa: &Isa, instruction: &Decoded, pc: u64) -> State {
        let theme = Theme::new(rng, isa, instruction, !self.accesses.is_empty());
        let pc = self.fixed_pc.unwrap_or(pc);
        let mut state = State { pc, registers: theme.registers(rng, isa), windows: Vec::new(), modes: 0 };
        for access in self.accesses.iter().filter(|access| access.handle.is_none_or(|handle| handle.slot.is_none())) {
            // No register can make up for a far bit.
            for term in access.terms.iter().filter(|term| term.bit_index().is_some()) {
                term.set(&mut state, UNMAPPED.wrapping_add_signed(rng.random_range(-512..512)));
            }
        }
        let offsets = [(); 2].map(|()| match rng.random_range(0..16) {
            // A mask would let it fit anywhere.
            _ if instruction.role == Role::Gather => PAGE / 2 + rng.random_range(0..ALIGNMENT),
            0..3 if instruction.role != Role::Masked => PAGE - EDGES[rng.random_range(0..EDGES.len())],
            3 => 0,
            4 | 5 => rng.random_range(256..PAGE - 256),
            _ => rng.random_range(256..PAGE - 256) & !(ALIGNMENT - 1),
        });
        self.aim(&mut state, &offsets, isa);
        state.windows = self.windows(&state, |skipped| {
            let mut bytes = [0; 8 * WINDOW_WORDS];
            for chunk in bytes[skipped..skipped + 64].chunks_mut(16) {
                chunk.copy_from_slice(&theme.memory(rng).to_le_bytes());
            }
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]))
        });
        state
    }

    fn aim(&self, state: &mut State, offsets: &[u64], isa: &Isa) {
        // Twice, because aiming the second access can move the first.
        for (access, &offset) in self.accesses.iter().zip(offsets).cycle().take(2 * self.accesses.len()) {
            access.aim(state, offset, isa.description.probe.alignment);
        }
    }

    /// `words` is told how far into the window the access starts.
    fn windows(&self, state: &State, mut words: impl FnMut(usize) -> [u64; WINDOW_WORDS]) -> Vec<Window> {
        let addresses = self.accesses.iter().map(|access| access.address(state));
        addresses.map(|address| Window { address: address & !7, words: words(address as usize % 8) }).collect()
    }
}

fn is_code(address: u64) -> bool {
    (CODE..CODE_END).contains(&address)
}

struct Explorer<'a> {
    probe: &'a mut Probe,
    isa: &'a Isa,
    instruction: &'a Decoded,
    layout: &'a Layout,
}

impl Explorer<'_> {
    fn run(&mut self, states: &[State]) -> Result<Vec<Ending>> {
        Ok(self.probe.run(self.instruction, &self.layout.pages, states)?.unwrap_or_default())
    }

    /// Where `state` faults. A misaligned access gives no address, so `state` is shifted until one does.
    fn next_fault(&mut self, state: &mut State) -> Result<Option<u64>> {
        match self.run(std::slice::from_ref(state))?.pop() {
            Some(Ending::Unmapped(address)) => return Ok(Some(address)),
            Some(Ending::Rejected) if self.layout.accesses.is_empty() => {}
            _ => return Ok(None),
        }
        let terms = self.terms(self.instruction.slots());
        let alignment = self.isa.description.probe.alignment;
        let shifts = terms.flat_map(|term| {
            (1..ALIGNMENT).map(move |by| (term, if term.slot.is_some() { by } else { by * alignment }))
        });
        let shifted: Vec<State> = shifts.map(|(term, by)| term.nudged(state, by)).collect();
        for (ending, shifted) in self.run(&shifted)?.into_iter().zip(shifted) {
            if let Ending::Unmapped(address) = ending {
                *state = shifted;
                return Ok(Some(address));
            }
        }
        Ok(None)
    }

    /// A place near an edge of the code from which the instruction reaches just over that edge, and the address
    /// that it reaches. Several places are tried, since only some may align the access.
    fn fault_beside_code(&mut self, state: &State) -> Result<Option<(u64, u64)>> {
        let [first, last] = code_edges(self.instruction);
        for (edge, inwards, outside) in [(last, -1, CODE_END..CODE_END + FAR), (first, 1, CODE - FAR..CODE)] {
            let steps = (0..ALIGNMENT as i64).step_by(self.isa.description.probe.alignment as usize);
            for pc in steps.map(|step| edge.wrapping_add_signed(inwards * step)) {
                match self.run(&[State { pc, ..state.clone() }])?.pop() {
                    Some(Ending::Unmapped(address)) if outside.contains(&address) => return Ok(Some((pc, address))),
                    Some(Ending::Rejected) => {}
                    _ => break,
                }
            }
        }
        Ok(None)
    }

    /// The integer registers among `slots`, and the program counter if it may move.
    fn terms(&self, slots: SlotSet) -> impl Iterator<Item = Term> + use<> {
        let slots = slots & self.isa.slots_of(Class::Integer);
        let pc = self.layout.fixed_pc.is_none().then_some(Term::PC);
        slots.iter().map(|slot| Term { slot: Some(slot), ..Term::PC }).chain(pc)
    }

    /// How far the fault moves when each term is nudged by its amount.
    fn moves(&mut self, state: &State, address: u64, nudges: &[(Term, u64)]) -> Result<Vec<Option<i64>>> {
        let states: Vec<State> = nudges.iter().map(|(term, by)| term.nudged(state, *by)).collect();
        let moved =
            |ending| if let Ending::Unmapped(moved) = ending { Some(moved.wrapping_sub(address) as i64) } else { None };
        Ok(self.run(&states)?.into_iter().map(moved).collect())
    }

    /// The registers that may have a share in `address`. One run mostly rules out all that are not named.
    fn suspects(&mut self, state: &State, address: u64) -> Result<SlotSet> {
        let named = self.instruction.slots();
        let unnamed = self.terms(self.isa.slots() - named).filter(|term| term.slot.is_some());
        // Each by its own amount, so that no two cancel.
        let nudged = unnamed.zip(1..).fold(state.clone(), |state, (term, times)| term.nudged(&state, times * NUDGE));
        let stays = matches!(self.run(&[nudged])?[..], [Ending::Unmapped(fault)] if fault == address);
        Ok(if stays { named } else { self.isa.slots() })
    }

    fn named_width(&self, term: Term) -> Option<u32> {
        let index = self.instruction.registers.iter().position(|&slot| Some(slot) == term.slot)?;
        Some(self.instruction.widths[index]).filter(|&bits| bits >= 8)
    }

    fn measure(&mut self, state: &State, address: u64) -> Result<Option<Access>> {
        let suspects = self.suspects(state, address)?;
        let nudges: Vec<(Term, u64)> = self.terms(suspects).map(|term| (term, NUDGE)).collect();
        let mut terms = Vec::new();
        for (moved, (term, _)) in self.moves(state, address, &nudges)?.into_iter().zip(nudges) {
            match moved {
                Some(0) => {}
                Some(moved) if moved % NUDGE as i64 == 0 => terms.push(Term { scale: moved / NUDGE as i64, ..term }),
                Some(moved)
                    if moved == NUDGE as i64 / 8
                        && let Some(bits) = self.named_width(term) =>
                {
                    terms.push(Term { extension: Extension::BitIndex(bits), ..term });
                }
                _ => return Ok(None),
            }
        }
        // Large nudges would move an earlier access off its page, so only the first is tested.
        if self.layout.accesses.is_empty() {
            for term in terms.iter_mut().filter(|term| term.slot.is_some() && term.bit_index().is_none()) {
                term.extension = match self.moves(state, address, &[(*term, 1 << 32), (*term, 1 << 31)])?[..] {
                    [Some(0), Some(moved)] if moved.signum() == term.scale.signum() => Extension::Zero32,
                    [Some(0), _] => Extension::Sign32,
                    _ => Extension::None,
                };
            }
        }
        let mut access = Access { constant: 0, terms, handle: None, page: 0 };
        access.constant = address.wrapping_sub(access.address(state));
        Ok(Some(access))
    }
}

//! Follows direct jumps and calls, so that operations are asked for many at a time, and only where a path leads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::resolve::{Stub, may_be_high_part, resolved};
use super::splices::spliced;
use crate::effect::{Binary, Expr, Op, Statement};
use crate::headers::Externals;
use crate::ir::{Kind, Operation, State, slots_read};
use crate::isa::Slot;
use crate::program::{Address, Image, Place, Program};

/// No ISA has a longer instruction.
const MOST_INSTRUCTION_BYTES: i64 = 16;

/// Where operations come from.
pub trait Code {
    /// Those at `places`, which are in order. It may add any that follow them.
    fn operations(&mut self, places: &[Place]) -> Result<Vec<Operation>>;
}

/// Where the program itself shows that there is code.
pub fn roots(program: &Program) -> Vec<Place> {
    let functions = program.symbols.iter().filter(|symbol| symbol.is_function && symbol.part_of.is_none());
    let pointers = program.pointers().filter(|(_, pointer)| pointer.minus.is_none());
    let named = pointers.filter_map(|(_, pointer)| pointer.plus.place()).chain(program.named_in_data.iter().copied());
    let is_instruction = |&place: &Place| {
        let section = program.section_of(place);
        !section.lacks_labels && !section.directives.contains(place.offset)
    };
    let all = functions.map(|symbol| symbol.place).chain(listed_functions(program)).chain(named.filter(is_instruction));
    let wanted: BTreeSet<Place> =
        all.filter(|place| program.may_run(*place) && !program.left_out.contains(place)).collect();
    wanted.into_iter().collect()
}

/// Constructors and destructors.
pub fn listed_functions(program: &Program) -> impl Iterator<Item = Place> {
    let listed = program.pointers().filter(|(place, _)| program.section_of(*place).kind.lists_functions());
    listed.filter_map(|(_, pointer)| pointer.plus.referent().place())
}

pub struct Explorer<'a> {
    program: &'a Program,
    externals: &'a Externals,
    code: &'a mut dyn Code,
    fetched: FxHashMap<Place, Arc<Operation>>,
    explored: FxHashSet<Place>,
    surveyed: FxHashSet<Range<i64>>,
    /// Where the instructions of those stretches start.
    read_through: FxHashSet<Place>,
    /// What explored code calls, each with the register that the first such call leaves the return address in.
    pub called: BTreeMap<Place, Option<Slot>>,
    /// The places that it takes the address of.
    pub taken: BTreeSet<Place>,
    /// Those found since this was last emptied.
    pub newly_taken: Vec<Place>,
    /// In a linked file, each direct jump's destination and its own place.
    pub jumps: BTreeSet<(Place, Place)>,
    /// In a static executable, where new threads start.
    pub thread_starts: BTreeSet<Place>,
    /// The calls that have become something else.
    pub spliced: FxHashSet<Place>,
    /// Whether explored code asks what the processor can do.
    pub asks_processor: bool,
}

impl<'a> Explorer<'a> {
    pub fn new(program: &'a Program, externals: &'a Externals, code: &'a mut dyn Code) -> Self {
        let (fetched, explored, called, taken, newly_taken, jumps, spliced, asks_processor) = Default::default();
        Explorer {
            program,
            externals,
            code,
            fetched,
            explored,
            surveyed: FxHashSet::default(),
            read_through: FxHashSet::default(),
            called,
            taken,
            newly_taken,
            jumps,
            thread_starts: BTreeSet::new(),
            spliced,
            asks_processor,
        }
    }

    /// In a linked file, it knows what the registers hold on the first way that it finds to each instruction.
    pub fn explore(&mut self, starts: Vec<Place>) -> Result<()> {
        let (mut waiting, mut wanted) = (Vec::from_iter(starts.iter().map(|&place| (place, State::default()))), starts);
        while !waiting.is_empty() {
            self.fetch(wanted.drain(..))?;
            let mut pending = std::mem::take(&mut waiting);
            while let Some((place, state)) = pending.pop() {
                if self.explored.contains(&place) {
                    continue;
                }
                match self.fetched.get(&place).map_or(Err(place), |operation| self.try_to_resolve(operation, &state)) {
                    Ok(operation) => {
                        self.explored.insert(place);
                        if self.fetched[&place].kind != operation.kind && !self.program.is_linked() {
                            self.spliced.insert(place);
                            self.fetched.insert(place, operation.clone());
                        }
                        pending.extend(
                            self.note(&operation, &state)
                                .map(|next| (next, self.state_at(next, &operation, &state)))
                                .collect::<Vec<_>>(),
                        );
                    }
                    Err(missing) => {
                        wanted.push(missing);
                        waiting.push((place, state));
                    }
                }
            }
        }
        Ok(())
    }

    /// Notes the constants that a stretch of an image names, read straight through. A table is taken to end at the next
    /// name, and its false cases could hide that name by leading between the two halves of its address.
    pub fn survey(&mut self, extent: Range<i64>) -> Result<()> {
        let (program, mut place, mut state) = (self.program, Image::place(extent.start), State::default());
        let is_new = self.surveyed.insert(extent.clone());
        while is_new && place.offset < extent.end && program.may_run(place) {
            let written = self.peek(place)?;
            if written.kind == Kind::Unreadable {
                break;
            }
            self.read_through.insert(place);
            let operation = self.resolve(written, &state)?;
            let named = self.names_in(&operation, &state).into_iter().filter(|&named| !program.is_code(named));
            self.take(named.collect());
            let runs_on = operation.goes_on() && operation.kind != Kind::Call;
            (place, state) =
                (operation.span.end(), if runs_on { state.after(program.isa, &operation) } else { State::default() });
        }
        Ok(())
    }

    pub fn has_explored(&self, place: Place) -> bool {
        self.explored.contains(&place)
    }

    pub fn fetched(&self, place: Place) -> Option<&Operation> {
        self.fetched.get(&place).map(Arc::as_ref)
    }

    /// In a linked file, `operation` with the addresses that it means in `state`, and going past any stub.
    pub fn resolve(&mut self, operation: Arc<Operation>, state: &State) -> Result<Arc<Operation>> {
        loop {
            match self.try_to_resolve(&operation, state) {
                Ok(resolved) => return Ok(resolved),
                Err(missing) => self.fetch([missing].into_iter())?,
            }
        }
    }

    /// The error is a place that must be fetched first.
    fn try_to_resolve(&self, operation: &Arc<Operation>, state: &State) -> Result<Arc<Operation>, Place> {
        let is_linked = self.program.is_linked();
        let operation = is_linked
            .then(|| resolved(self.program, operation, state))
            .flatten()
            .map_or_else(|| operation.clone(), Arc::new);
        let at = |place: Place| {
            let may_run = self.program.may_run(place) && !self.program.left_out.contains(&place);
            may_run.then(|| self.fetched(place).ok_or(place)).transpose()
        };
        if let Some(spliced) = spliced(self.program.isa, &operation, &at)? {
            return Ok(spliced.into());
        }
        match operation.destination().and_then(Address::place).filter(|&place| is_linked && self.program.may_run(place))
        {
            Some(place) if !self.fetched.contains_key(&place) => Err(place),
            Some(place) if let Some(stub) = self.stub_at(place) => {
                Ok(stub.bypassed_by(self.program, &operation).into())
            }
            _ => Ok(operation),
        }
    }

    /// Among what has been fetched, which has all of a straight run or none.
    pub fn stub_at(&self, place: Place) -> Option<Stub> {
        Stub::of(self.program, std::iter::successors(self.fetched(place), |last| self.fetched(last.span.end())))
    }

    pub fn is_inside_instruction(&self, place: Place) -> bool {
        !self.explored.contains(&place)
            && self.just_before(place, &self.explored).any(|operation| operation.span.end() > place)
    }

    /// The same, or inside one that has only been surveyed. Data among the code may have put that out of step.
    pub fn seems_inside_instruction(&self, place: Place) -> bool {
        let covers = |operation: &Operation| operation.span.end() > place;
        self.is_inside_instruction(place)
            || (!self.explored.contains(&place) && self.just_before(place, &self.read_through).any(covers))
    }

    /// Whether `place` is inside an instruction, or follows one that no function ends with.
    pub fn is_run_into(&self, place: Place) -> bool {
        let runs_on = |before: &Operation| {
            before.span.end() == place && before.kind == Kind::Plain && before.goes_on() && !before.is_padding()
        };
        self.is_inside_instruction(place) || self.just_before(place, &self.explored).any(runs_on)
    }

    fn just_before(&self, place: Place, among: &FxHashSet<Place>) -> impl Iterator<Item = &Operation> {
        let starts = (1..MOST_INSTRUCTION_BYTES).map(move |distance| place.plus(-distance));
        starts.filter(|start| among.contains(start)).filter_map(|start| self.fetched(start))
    }

    fn state_at(&self, next: Place, operation: &Operation, state: &State) -> State {
        let isa = self.program.isa;
        match operation.kind {
            _ if !self.program.is_linked() => State::default(),
            Kind::Call if next == operation.span.end() => state.after_call(isa, isa.scratch()),
            Kind::Call => State::default(),
            _ => state.after(isa, operation),
        }
    }

    /// The operation at a place that a path has reached.
    pub fn reach(&mut self, place: Place) -> Result<Arc<Operation>> {
        if !self.explored.contains(&place) {
            self.explore(vec![place])?;
        }
        self.peek(place)
    }

    /// The operation at a place that may be no code at all.
    pub fn peek(&mut self, place: Place) -> Result<Arc<Operation>> {
        self.fetch([place].into_iter())?;
        Ok(self.fetched[&place].clone())
    }

    /// Whether the label at `place` may be one of code, and not of data among the code.
    pub fn may_be_code(&mut self, place: Place) -> Result<bool> {
        let section = self.program.section_of(place);
        Ok(match () {
            () if section.directives.contains(place.offset) => {
                let operation = self.peek(place)?;
                operation.refusal.is_none() && operation.kind != Kind::Trap
            }
            () => !section.lacks_labels || self.peek(place)?.kind != Kind::Unreadable,
        })
    }

    pub fn fetch(&mut self, places: impl Iterator<Item = Place>) -> Result<()> {
        let missing: BTreeSet<Place> = places.filter(|place| !self.fetched.contains_key(place)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        for operation in self.code.operations(&Vec::from_iter(missing.iter().copied()))? {
            self.fetched.entry(operation.span.start).or_insert(Arc::new(operation));
        }
        let lacking = missing.into_iter().find(|place| !self.fetched.contains_key(place));
        lacking
            .map_or(Ok(()), |place| None.context(format!("there is no operation at {}", self.program.symbolic(place))))
    }

    fn names_in(&self, operation: &Operation, state: &State) -> Vec<Place> {
        let (program, site) = (self.program, operation.span.start);
        let mut taken = taken_by(operation);
        if program.is_linked() {
            taken.extend(numbered_by(program, operation, state));
            // An index may be constant only on a loop's first turn, and what it then leads to is no object's start.
            let is_indexed = self.fetched(site).is_some_and(adds_registers);
            taken.retain(|&place| !may_be_high_part(place, site) && (program.is_code(place) || !is_indexed));
        }
        taken
    }

    fn take(&mut self, places: Vec<Place>) {
        self.newly_taken.extend(places.into_iter().filter(|&place| self.taken.insert(place)));
    }

    /// Notes what `operation` names and calls. Returns where it jumps or calls to, if that is code.
    pub fn note_names(&mut self, operation: &Operation, state: &State) -> Option<Place> {
        let (program, site) = (self.program, operation.span.start);
        self.take(self.names_in(operation, state));
        let destination = operation.destination().and_then(Address::place).filter(|&place| program.may_run(place))?;
        if operation.kind == Kind::Call {
            self.called.entry(destination).or_insert(operation.link);
        } else if program.is_linked() {
            self.jumps.insert((destination, site));
        }
        Some(destination)
    }

    /// Returns where `operation` may lead.
    fn note(&mut self, operation: &Operation, state: &State) -> impl Iterator<Item = Place> + use<'a> {
        let (program, next, destination) = (self.program, operation.span.end(), self.note_names(operation, state));
        let (identity, is_question) = (
            &program.isa.abi.identity,
            |to: &Address| matches!(to, Address::External { name, .. } if self.externals.asks_processor(name)),
        );
        self.asks_processor |= operation.addresses.iter().any(|address| is_question(address.referent()))
            || (!identity.is_empty() && identity.iter().all(|&slot| operation.set_to(slot).is_some()));
        // Whether these go on is not known yet, and data may follow one that does not.
        let is_doubtful = matches!(operation.kind, Kind::Call | Kind::SystemCall) || operation.refusal.is_some();
        let ends = match operation.destination() {
            _ if is_doubtful && program.section_of(next).directives.contains(next.offset) => true,
            _ if is_doubtful && program.image_at(next).is_some_and(|image| image.ends_extent(next)) => true,
            Some(Address::External { name, .. }) if is_doubtful => {
                self.externals.function(name).is_ok_and(|function| !function.returns)
            }
            _ => !operation.goes_on() || (program.is_linked() && operation.kind == Kind::Unreadable),
        };
        let onward = (!ends && program.may_run(next)).then_some(next);
        destination.into_iter().chain(onward).filter(|place| !program.left_out.contains(place))
    }
}

fn adds_registers(operation: &Operation) -> bool {
    let is_sum = |value: &Expr| value.op == Op::Binary(Binary::Add) && slots_read(value).len() > 1;
    operation.written().iter().filter_map(|slot| operation.set_to(slot)).any(is_sum)
}

/// The places whose addresses `operation` holds or makes as plain numbers, in an image at a fixed address.
fn numbered_by(program: &Program, operation: &Operation, state: &State) -> Vec<Place> {
    let mut places = Vec::new();
    for expr in operation.effect.expressions().filter(|_| program.image.as_ref().is_some_and(|image| image.is_fixed)) {
        places.extend(state.value(expr).constant().and_then(|number| program.place_numbered(number as u64)));
        expr.visit(&mut |part| {
            places.extend(if let Op::Const(number) = part.op { program.place_numbered(number as u64) } else { None })
        });
    }
    places
}

/// The places whose addresses `operation` does more with than to go there, or to load or store there.
fn taken_by(operation: &Operation) -> Vec<Place> {
    fn gather(operation: &Operation, expr: &Expr, places: &mut Vec<Place>) {
        match (expr.op, &expr.args[..]) {
            (Op::Load, [address]) if operation.address(address).is_some() => {}
            (Op::Immediate(index), _) => places.extend(operation.addresses[usize::from(index)].referent().place()),
            (_, args) => args.iter().for_each(|arg| gather(operation, arg, places)),
        }
    }
    let mut places = Vec::new();
    for statement in &operation.effect.statements {
        match statement {
            Statement::Store { address: used, value: other } | Statement::Jump { target: used, condition: other }
                if operation.address(used).is_some() =>
            {
                gather(operation, other, &mut places);
            }
            _ => statement.expressions().for_each(|expr| gather(operation, expr, &mut places)),
        }
    }
    places
}

//! Follows direct jumps and calls, so that operations are asked for many at a time, and only where a path leads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::effect::{Expr, Op, Statement};
use crate::headers::Externals;
use crate::ir::{Kind, Operation};
use crate::isa::Slot;
use crate::program::{Address, Place, Program};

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
    /// What explored code calls, each with the register that the first such call leaves the return address in.
    pub called: BTreeMap<Place, Option<Slot>>,
    /// The places that it takes the address of.
    pub taken: BTreeSet<Place>,
    /// Those found since this was last emptied.
    pub newly_taken: Vec<Place>,
}

impl<'a> Explorer<'a> {
    pub fn new(program: &'a Program, externals: &'a Externals, code: &'a mut dyn Code) -> Self {
        let (fetched, explored, called, taken, newly_taken) = Default::default();
        Explorer { program, externals, code, fetched, explored, called, taken, newly_taken }
    }

    pub fn explore(&mut self, mut waiting: Vec<Place>) -> Result<()> {
        while !waiting.is_empty() {
            self.fetch(waiting.iter().copied())?;
            let mut pending = std::mem::take(&mut waiting);
            while let Some(place) = pending.pop() {
                match self.fetched.get(&place).cloned() {
                    Some(operation) if self.explored.insert(place) => pending.extend(self.note(&operation)),
                    Some(_) => {}
                    None => waiting.push(place),
                }
            }
        }
        Ok(())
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

    fn fetch(&mut self, places: impl Iterator<Item = Place>) -> Result<()> {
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

    /// Returns where `operation` may lead.
    fn note(&mut self, operation: &Operation) -> impl Iterator<Item = Place> + use<'a> {
        let (program, next) = (self.program, operation.span.end());
        self.newly_taken.extend(taken_by(operation).into_iter().filter(|&place| self.taken.insert(place)));
        let destination = operation.destination().and_then(Address::place).filter(|&place| program.may_run(place));
        if let Some(callee) = destination.filter(|_| operation.kind == Kind::Call) {
            self.called.entry(callee).or_insert(operation.link);
        }
        // Whether these go on is not known yet, and data may follow one that does not.
        let is_doubtful = matches!(operation.kind, Kind::Call | Kind::SystemCall) || operation.refusal.is_some();
        let ends = match operation.destination() {
            _ if is_doubtful && program.section_of(next).directives.contains(next.offset) => true,
            Some(Address::External { name, .. }) if is_doubtful => {
                self.externals.function(name).is_ok_and(|function| !function.returns)
            }
            _ => !operation.goes_on(),
        };
        let onward = (!ends && program.may_run(next)).then_some(next);
        destination.into_iter().chain(onward).filter(|place| !program.left_out.contains(place))
    }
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

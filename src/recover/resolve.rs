//! A linked file's code has no relocations to say which addresses it means. They are worked out from what the registers
//! are known to hold, and put into each operation, so that later stages see what they would in an object.

use super::slice::before;
use crate::effect::{Binary, Effect, Expr, Op, Reg, Statement, Ty, Upper};
use crate::ir::{Kind, Operation, Span, State, replace};
use crate::isa::SlotSet;
use crate::program::{Address, Image, PAGE_BYTES, Place, Program, Slot};

const LONGEST_STUB: usize = 6;

/// `None` if that changes nothing.
pub fn resolved(program: &Program, operation: &Operation, state: &State) -> Option<Operation> {
    let place = |expr: &Expr| place_of(program, operation, state, expr);
    if let Some(offset) = thread_offset(program, operation, state) {
        return Some(offset);
    }
    let is_open = |expr: &Expr| operation.address(expr).is_none() && place(expr).is_some();
    let is_resolvable = |statement: &Statement| match statement {
        Statement::Set { value, .. } => {
            operation.address(value).is_none() && operation.place_in(state, value).is_some()
        }
        Statement::Store { address: used, .. } | Statement::Jump { target: used, .. } => is_open(used),
        _ => false,
    };
    let loads_from_place = |expr: &Expr| expr.any(&|part| part.op == Op::Load && place(&part.args[0]).is_some());
    if !operation.effect.statements.iter().any(is_resolvable) && !operation.effect.expressions().any(loads_from_place) {
        return None;
    }
    let mut resolver = Resolver { program, state, old: operation, new: operation.clone() };
    let statements = operation.effect.statements.iter().map(|statement| resolver.statement(statement)).collect();
    Some(Operation { effect: Effect { statements }, ..resolver.new })
}

/// The place that `expr` is the address of.
pub fn place_of(program: &Program, operation: &Operation, state: &State, expr: &Expr) -> Option<Place> {
    let numbered = || program.place_numbered(state.value(expr).constant()? as u64);
    operation.place_in(state, expr).or_else(|| (expr.ty == Ty::I64).then(numbered).flatten())
}

/// The address in the word at `place` as the program starts.
pub fn first_held(program: &Program, place: Place) -> Option<Address> {
    let (image, section) = (program.image_at(place)?, program.section_of(place));
    match (image.slot_at(place), section.pointer_within(place.offset..place.offset.saturating_add(8))) {
        (Some(Slot::Holds(address)), _) => Some(address.clone()),
        (Some(_), _) => None,
        (None, Some(pointer)) => (pointer.offset == place.offset).then(|| pointer.plus.clone()),
        (None, None) => {
            let word = section.bytes.get(usize::try_from(place.offset).ok()?..)?.first_chunk()?;
            program.place_numbered(u64::from_le_bytes(*word)).map(Address::Defined)
        }
    }
}

/// Whether an address that the instruction at `site` makes may be only the high part of one.
pub fn may_be_high_part(address: Place, site: Place) -> bool {
    address.offset % PAGE_BYTES == 0 || address.offset.wrapping_sub(site.offset) % PAGE_BYTES == 0
}

/// Code that does nothing but go where a word of the global offset table says.
pub struct Stub {
    pub span: Span,
    slot: Place,
}

impl Stub {
    /// `operations` are those from its start on.
    pub fn of<'o>(program: &Program, operations: impl Iterator<Item = &'o Operation>) -> Option<Stub> {
        let (isa, mut state, mut earlier) = (program.isa, State::default(), Vec::<(Operation, State)>::new());
        let spare = isa.scratch() - isa.abi.arguments - SlotSet::from_iter(isa.abi.link_register);
        for operation in operations.take(LONGEST_STUB).take_while(|operation| operation.refusal.is_none()) {
            let written = operation.written() | SlotSet::from_iter(operation.link);
            let is_plain = operation.kind == Kind::Plain || operation.link.is_some();
            if !is_plain || !(written - spare).is_empty() || operation.store().is_some() {
                return None;
            }
            let Some((condition, target)) = operation.jump() else {
                let after = state.after(isa, operation);
                earlier.push((operation.clone(), std::mem::replace(&mut state, after)));
                continue;
            };
            let (mut target, mut last, mut steps) = (target.clone(), (operation, &state), earlier.iter().rev());
            while target.op != Op::Load {
                let (step, state) = steps.next()?;
                (target, last) = (before(step, &target)?, (step, state));
            }
            let slot = place_of(program, last.0, last.1, &target.args[0]).filter(|_| condition.op == Op::Const(1))?;
            let start = earlier.first().map_or(operation.span.start, |(first, _)| first.span.start);
            let span = Span { start, length: operation.span.end().offset - start.offset };
            return matches!(program.image_at(slot)?.slot_at(slot)?, Slot::Holds(_) | Slot::Bound)
                .then_some(Stub { span, slot });
        }
        None
    }

    /// `operation`, which leads to the stub, as one that leads past it.
    pub fn bypassed_by(&self, program: &Program, operation: &Operation) -> Operation {
        let mut direct = operation.clone();
        let new = match first_held(program, self.slot) {
            Some(address) => direct.leaf(address, Ty::I64),
            None => Expr::new(Op::Load, Ty::I64, vec![direct.leaf(Address::Defined(self.slot), Ty::I64)]),
        };
        for statement in &mut direct.effect.statements {
            if let Statement::Jump { target, .. } = statement {
                *target = new.clone();
            }
        }
        direct
    }

    /// All of it as one jump.
    pub fn operation(&self, program: &Program) -> Operation {
        let jump = Statement::Jump { condition: Expr::constant(Ty::BOOL, 1), target: Expr::constant(Ty::I64, 0) };
        self.bypassed_by(
            program,
            &Operation { span: self.span, effect: Effect { statements: vec![jump] }, ..Operation::default() },
        )
    }
}

/// Whether `jump` goes to the function that the loader has put in a slot.
pub fn leaves_by_slot(program: &Program, jump: &Operation) -> bool {
    slot_of_target(program, jump).is_some_and(|(image, slot)| image.slot_at(slot) == Some(&Slot::Bound))
}

/// Whether that is known never to return.
pub fn leaves_for_good(program: &Program, call: &Operation) -> bool {
    slot_of_target(program, call).is_some_and(|(image, slot)| image.final_slots.contains(&slot.offset))
}

fn slot_of_target<'p>(program: &'p Program, jump: &Operation) -> Option<(&'p Image, Place)> {
    let load = jump.computed_target().filter(|target| target.op == Op::Load)?;
    let slot = jump.address(&load.args[0])?.place()?;
    Some((program.image_at(slot)?, slot))
}

/// A call through a thread-local descriptor changes one register, so it needs to be no call.
fn thread_offset(program: &Program, operation: &Operation, state: &State) -> Option<Operation> {
    let register =
        program.isa.abi.descriptor.filter(|_| operation.kind == Kind::Call && operation.computed_target().is_some())?;
    let slot = state.get(register).place()?;
    let image: &Image = program.image_at(slot)?;
    let Slot::Descriptor(own) = image.slot_at(slot)? else { return None };
    let mut new = Operation { span: operation.span, ..Operation::default() };
    let value = match *own {
        Some(variable) => {
            let pointer = new.leaf(image.thread_pointer.map_or(Address::ThreadPointer, Address::Defined), Ty::I64);
            new.leaf(Address::Defined(variable), Ty::I64).binary(Binary::Sub, &pointer)
        }
        None => Expr::new(Op::Load, Ty::I64, vec![new.leaf(Address::Defined(slot.plus(8)), Ty::I64)]),
    };
    new.effect.statements.push(Statement::Set { reg: Reg::Slot(register), upper: Upper::Zero, value });
    Some(new)
}

struct Resolver<'a> {
    program: &'a Program,
    state: &'a State,
    old: &'a Operation,
    new: Operation,
}

impl Resolver<'_> {
    fn statement(&mut self, statement: &Statement) -> Statement {
        match statement {
            // A number stays one, since it may be meant as a size.
            Statement::Set { reg, upper, value } => {
                let value = if self.old.place_in(self.state, value).is_some() {
                    self.address(value)
                } else {
                    self.loads_in(value)
                };
                Statement::Set { reg: *reg, upper: *upper, value }
            }
            Statement::Store { address, value } => {
                Statement::Store { address: self.address(address), value: self.loads_in(value) }
            }
            Statement::Jump { condition, target } => {
                Statement::Jump { condition: self.loads_in(condition), target: self.address(target) }
            }
            Statement::Skip(condition) => Statement::Skip(self.loads_in(condition)),
            Statement::Trap(condition) => Statement::Trap(self.loads_in(condition)),
            Statement::Unknown(_) => statement.clone(),
        }
    }

    fn address(&mut self, expr: &Expr) -> Expr {
        match place_of(self.program, self.old, self.state, expr) {
            Some(place) => self.new.leaf(Address::Defined(place), Ty::I64),
            None => self.loads_in(expr),
        }
    }

    fn loads_in(&mut self, expr: &Expr) -> Expr {
        replace(expr, &mut |part| (part.op == Op::Load).then(|| self.load(part)))
    }

    fn load(&mut self, load: &Expr) -> Expr {
        let (program, address) = (self.program, self.address(&load.args[0]));
        let is_fixed = |&place: &Place| {
            let is_slot = program.image_at(place).is_some_and(|image| image.slot_at(place).is_some());
            is_slot || (program.is_constant(place) && program.is_constant(place.plus(7)))
        };
        let place = self.new.address(&address).and_then(Address::place).filter(is_fixed);
        match place.filter(|_| load.ty == Ty::I64 && !self.old.is_atomic()) {
            Some(place) if let Some(held) = first_held(program, place) => self.new.leaf(held, Ty::I64),
            _ => load.with_args(vec![address]),
        }
    }
}

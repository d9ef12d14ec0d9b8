//! What one instruction does, with its real operands put in.

use super::expressions::{slot_of, slots_read};
use super::known::{State, Value};
use crate::effect::{Binary, Effect, Expr, Manner, Op, Statement, Ty, numbered};
use crate::isa::{Cell, Isa, Slot, SlotSet};
use crate::program::{Address, Place};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operation {
    pub span: Span,
    pub kind: Kind,
    /// Registers are slots, and immediates are indices into `addresses`.
    pub effect: Effect,
    pub addresses: Vec<Address>,
    /// Why it has no effect.
    pub refusal: Option<String>,
    /// For a resumption, or a system call that starts a thread: the registers that go where it leads.
    pub carries: SlotSet,
    /// For a call: the register that gets the return address, unless that is pushed.
    pub link: Option<Slot>,
    /// For a trap instruction: what Linux sends.
    pub signal: Option<Signal>,
    /// For a jump: the low bits of its target that make no difference to where it goes.
    pub ignored_bits: u64,
    /// For a jump: the table that it goes through.
    pub table: Option<TableRead>,
    /// Whether its first load is of an entry of such a table.
    pub reads_table: bool,
    /// Whether its load is only a hint to the cache, and cannot fault.
    pub is_prefetch: bool,
    /// How it goes by the floating-point environment, if that can matter.
    pub manner: Option<Manner>,
    /// What holds just before it.
    pub known: State,

    /// The registers that it writes addresses to.
    pub pointers: SlotSet,
    pub load_access: Access,
    pub store_access: Access,
    /// For an atomic: whether it may be misaligned, which not every target can do.
    pub tests_alignment: bool,
    /// For an atomic that loads and stores: what it does, unless that takes a loop.
    pub update: Option<Update>,
    /// Whether it moves the stack pointer to or from a height that is not fixed.
    pub resizes_frame: bool,
    /// Whether its casts only move a `float` in or out of a register that holds a double, and so keep a NaN's bits.
    pub moves_floats: bool,
    /// What has happened if its `trap` holds, where that is a stop and not a fault of the source's.
    pub stop: Option<String>,
}

/// The bytes of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start: Place,
    pub length: i64,
}

/// Where a jump finds its index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TableRead {
    pub start: Place,
    pub entry_bytes: u32,
    /// The operation that has loaded the entry.
    pub reader: Place,
}

/// What an atomic stores: its operand, or the old value combined with that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    Exchange,
    Add,
    Subtract,
    And,
    Or,
    Xor,
}

/// What its effect cannot show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Plain,
    Call,
    /// It returns, unless it has a jump and that is not taken.
    Return,
    Trap,
    Fence,
    /// A fence that lets a later load pass an earlier store.
    LightFence,
    /// Its use of memory is indivisible, and ordered with all other.
    Atomic,
    LoadLinked,
    /// A store that happens only if memory still holds what was load-linked.
    StoreConditional,
    /// It touches only the lanes of memory that it uses.
    Masked,
    SystemCall,
    /// It jumps back to a call that has returned, on that call's stack, as `longjmp` does.
    Resumption,
    /// It is no instruction, but what the unwinder does on its way to a landing pad.
    Arrival,
    /// It is no instruction that could be given an effect.
    Unreadable,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal {
    pub number: i32,
    /// Its `si_code`.
    pub code: i32,
    /// Whether a handler returns to the next instruction.
    pub resumes: bool,
}

/// How far LLVM may move, merge or drop an access. Each allows less than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    Plain,
    /// A load that must be made even if its value goes nowhere.
    MayFault,
    Volatile,
    /// With a fence, too.
    Ordered,
}

impl Span {
    pub fn end(self) -> Place {
        self.start.plus(self.length)
    }
}

impl Operation {
    pub fn is_atomic(&self) -> bool {
        matches!(self.kind, Kind::Atomic | Kind::LoadLinked | Kind::StoreConditional)
    }

    /// Whether it is of the kind that fills the room between functions.
    pub fn is_padding(&self) -> bool {
        let is_idle = self.kind == Kind::Plain && self.effect.statements.is_empty();
        self.refusal.is_none() && (is_idle || self.kind == Kind::Trap)
    }

    /// The registers that it reads, though its effect does not show it.
    pub fn hidden_reads(&self, isa: &Isa) -> SlotSet {
        let arguments = if self.kind == Kind::SystemCall { &isa.abi.system_call[..] } else { &[] };
        self.carries | arguments.iter().copied().collect()
    }

    /// Whether in `state` it is a `clone` whose child may get a stack of its own.
    pub fn may_start_thread(&self, isa: &Isa, state: &State) -> bool {
        let clone = isa.description.linked.as_ref().and_then(|linked| linked.clone_call);
        let word = |index: usize| state.get(isa.abi.system_call[index]);
        self.kind == Kind::SystemCall
            && Some(word(0)) == clone.map(Value::Constant)
            && !matches!(word(2), Value::Constant(0) | Value::Frame(0))
    }

    pub fn may_skip(&self) -> bool {
        self.effect.statements.iter().any(|statement| matches!(statement, Statement::Skip(_)))
    }

    /// Whether `statement` may raise a floating-point flag that the program could see.
    pub fn may_raise(&self, statement: &Statement) -> bool {
        self.manner.is_some() && statement.expressions().any(Expr::uses_environment)
    }

    pub fn gathers(&self) -> bool {
        self.effect.expressions().any(|expr| expr.any(&|part| part.op == Op::Gather))
    }

    /// The cell that `expr` is the address of.
    pub fn cell(&self, expr: &Expr) -> Option<Cell> {
        if let Some(Address::Cell(cell)) = self.address(expr) { Some(*cell) } else { None }
    }

    pub fn loads(&self) -> Vec<Expr> {
        let mut loads = Vec::new();
        for expr in self.effect.expressions() {
            expr.visit(&mut |part| loads.extend((part.op == Op::Load).then(|| part.clone())));
        }
        loads
    }

    /// The address and value of its first store.
    pub fn store(&self) -> Option<(&Expr, &Expr)> {
        self.stores().next()
    }

    pub fn stores(&self) -> impl Iterator<Item = (&Expr, &Expr)> {
        self.effect.statements.iter().filter_map(|statement| match statement {
            Statement::Store { address, value } => Some((address, value)),
            _ => None,
        })
    }

    /// What is known of the address and the value of each store.
    pub fn known_stores(&self) -> impl Iterator<Item = (Value, Value)> {
        self.stores().map(|(address, value)| (self.known.value(address), self.known.value(value)))
    }

    /// A load may fault, or be ordered with others, so these are made even if nothing needs their values.
    pub fn needed_loads(&self, isa: &Isa) -> impl Iterator<Item = Expr> {
        let is_needed = |load: &Expr| self.is_atomic() || self.may_fault(isa, &load.args[0]);
        self.loads().into_iter().filter(is_needed)
    }

    pub fn may_fault(&self, isa: &Isa, address: &Expr) -> bool {
        let is_mapped = self.known.value(address).offset().is_some()
            || slots_read(address) == SlotSet::of(isa.abi.stack_pointer)
            || self.address(address).is_some()
            || self.place(address).is_some();
        !is_mapped
    }

    /// The selects that pick between each vector in memory and something else, if no access lies outside one.
    /// A load is picked where the condition holds; what is stored over is picked where it does not.
    pub fn masked_lanes(&self) -> Option<Vec<&Expr>> {
        let has_load = |expr: &Expr| expr.any(&|part| part.op == Op::Load);
        let mut selects = Vec::new();
        for statement in &self.effect.statements {
            let (value, memory) = match statement {
                Statement::Store { value, .. } => (value, 2),
                Statement::Set { value, .. } if has_load(value) => (value, 1),
                _ => continue,
            };
            let load = value
                .args
                .get(memory)
                .filter(|load| value.op == Op::Select && value.ty.is_vector() && load.op == Op::Load)?;
            let is_in_place = !matches!(statement, Statement::Store { address, .. } if *address != load.args[0]);
            (is_in_place && value.args.iter().filter(|arg| has_load(arg)).count() == 1).then(|| selects.push(value))?;
        }
        Some(selects)
    }

    /// Whether all its accesses are to one integer.
    pub fn has_one_access(&self) -> bool {
        let loads = self.loads();
        let stored = self.stores().map(|(address, value)| (address, value.ty));
        let accesses: Vec<(&Expr, Ty)> = loads.iter().map(|load| (&load.args[0], load.ty)).chain(stored).collect();
        let is_word = |ty: Ty| !ty.float && !ty.is_vector() && ty.bits().is_power_of_two();
        self.stores().count() <= 1 && accesses.iter().all(|access| *access == accesses[0] && is_word(access.1))
    }

    /// The address that `expr` is, if it is nothing more.
    pub fn address(&self, expr: &Expr) -> Option<&Address> {
        let Op::Immediate(index) = expr.op else { return None };
        self.addresses.get(usize::from(index)).filter(|_| expr.ty == Ty::I64)
    }

    /// The place that `expr` is known to be the address of.
    pub fn place(&self, expr: &Expr) -> Option<Place> {
        self.place_in(&self.known, expr)
    }

    /// The same, were it to run in `state`.
    pub fn place_in(&self, state: &State, expr: &Expr) -> Option<Place> {
        match (expr.op, &expr.args[..]) {
            (Op::Immediate(index), _) => match self.addresses[usize::from(index)] {
                Address::Defined(place) => Some(place),
                _ => None,
            },
            _ if expr.ty != Ty::I64 => None,
            (Op::Read(reg), _) => state.get(slot_of(reg)).place(),
            (Op::Binary(Binary::Add), [a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(base, distance)| Some(self.place_in(state, base)?.plus(distance.eval(state)? as i64))),
            _ => None,
        }
    }

    /// The condition and target of its jump.
    pub fn jump(&self) -> Option<(&Expr, &Expr)> {
        self.effect.statements.iter().find_map(|statement| match statement {
            Statement::Jump { condition, target } if condition.op != Op::Const(0) => Some((condition, target)),
            _ => None,
        })
    }

    /// Whether the next instruction can follow it.
    pub fn goes_on(&self) -> bool {
        let may_stay = || self.may_skip() || self.jump().is_some_and(|(condition, _)| condition.op != Op::Const(1));
        match self.kind {
            Kind::Call => true,
            Kind::Trap => self.signal.is_some_and(|signal| signal.resumes),
            Kind::Return => may_stay(),
            _ => self.jump().is_none() || may_stay(),
        }
    }

    /// Where it jumps or calls, if that is not fixed.
    pub fn computed_target(&self) -> Option<&Expr> {
        self.jump()
            .map(|(_, target)| target)
            .filter(|target| self.kind != Kind::Return && self.address(target).is_none())
    }

    pub fn is_indirect_jump(&self) -> bool {
        self.kind == Kind::Plain && self.computed_target().is_some()
    }

    /// Where it jumps or calls, if that is fixed.
    pub fn destination(&self) -> Option<&Address> {
        self.address(self.jump()?.1)
    }

    /// The addresses that it uses as values, rather than goes to.
    pub fn named_addresses(&self) -> Vec<&Address> {
        if self.addresses.is_empty() {
            return Vec::new();
        }
        let direct_target = self.jump().filter(|_| self.destination().is_some()).map(|(_, target)| target);
        let mut named = Vec::new();
        for expr in self.effect.expressions().filter(|&expr| Some(expr) != direct_target) {
            expr.visit(&mut |part| {
                if let Op::Immediate(index) = part.op {
                    named.push(&self.addresses[usize::from(index)]);
                }
            });
        }
        named
    }

    /// What it writes to the register `slot`.
    pub fn set_to(&self, slot: Slot) -> Option<&Expr> {
        self.effect.statements.iter().find_map(|statement| match statement {
            Statement::Set { reg, value, .. } if slot_of(*reg) == slot => Some(value),
            _ => None,
        })
    }

    pub fn written(&self) -> SlotSet {
        self.effect.statements.iter().filter_map(Statement::written).map(slot_of).collect()
    }

    /// The flags that it changes in a way that its effect does not give.
    pub fn unknown_flags(&self) -> SlotSet {
        let unknown = self.effect.statements.iter().filter(|statement| matches!(statement, Statement::Unknown(_)));
        unknown.filter_map(Statement::written).map(slot_of).collect()
    }

    /// An expression for `address`, to use in its effect.
    pub fn leaf(&mut self, address: Address, ty: Ty) -> Expr {
        Expr::leaf(Op::Immediate(numbered(&mut self.addresses, address) as u8), ty)
    }
}

//! What operations and terminators need of the registers, given what is needed after them.

use std::collections::BTreeSet;

use crate::effect::{Statement, Upper};
use crate::headers::Type;
use crate::ir::{
    Block, BlockId, Call, Callee, Demand, Function, Module, Need, Operation, StackUse, Terminator, Value, slot_of,
};
use crate::isa::{Isa, SlotSet};

/// Whether `statement` has to be carried out, given what is `live` after its operation.
pub fn matters(operation: &Operation, statement: &Statement, live: SlotSet, idle_saves: &BTreeSet<i64>) -> bool {
    match statement {
        Statement::Store { address, value } => match (operation.known.value(address), operation.known.value(value)) {
            (Value::Frame(offset), Value::Entry(_) | Value::ReturnAddress) => !idle_saves.contains(&offset),
            _ => true,
        },
        _ if operation.may_raise(statement) => true,
        _ => statement.written().is_none_or(|reg| live.contains(slot_of(reg))),
    }
}

pub fn before(isa: &Isa, stack: &StackUse, operation: &Operation, after: Demand, idle_saves: &BTreeSet<i64>) -> Demand {
    let (known, mut before) = (&operation.known, after.without(operation.written()) | stack_pointer(isa));
    before |= Demand::of(operation.hidden_reads(isa), Need::bits(64));
    for statement in
        operation.effect.statements.iter().filter(|found| matters(operation, found, after.slots(), idle_saves))
    {
        match statement {
            Statement::Set { reg, upper, value } => {
                // Any lane may raise a flag.
                if operation.may_raise(statement) {
                    value.visit(&mut |part| before.add_for(part, Need::WHOLE));
                }
                let Some((slot, need)) = after.get(slot_of(*reg)).map(|need| (slot_of(*reg), need)) else { continue };
                before.add_for(value, Need { is_firm: true, ..need });
                if *upper == Upper::Keep && value.ty.bits() < need.bits.min(isa.register(slot).bits) {
                    before.add(slot, need);
                }
            }
            Statement::Store { address, value } => {
                // A variadic function stores every argument register, whether it was passed or not. A push may only pad.
                let may_be_idle = |slot| {
                    stack.is_open
                        || !(isa.abi.arguments - SlotSet::from_iter(isa.abi.float_count)).contains(slot)
                        || operation.written().contains(isa.abi.stack_pointer)
                };
                let is_spare = known.value(address).offset().is_some()
                    && matches!(known.value(value), Value::Entry(slot) if may_be_idle(slot));
                before.add_for(address, Need::POINTER);
                before.add_for(value, Need { is_firm: !is_spare, ..Need::WHOLE });
            }
            _ => statement.expressions().for_each(|expr| before.add_for(expr, Need::WHOLE)),
        }
        if let Statement::Skip(_) = statement {
            before |= after;
        }
    }
    operation.needed_loads(isa).for_each(|load| before.add_for(&load.args[0], Need::POINTER));
    before
}

/// The terminators of one function.
pub struct Exits<'a, Needs> {
    pub module: &'a Module<'a>,
    pub function: &'a Function,
    /// What each block needs.
    pub needs: Needs,
}

/// For once the blocks say what they need.
pub fn settled<'a>(module: &'a Module, function: &'a Function) -> Exits<'a, impl Fn(BlockId) -> Demand> {
    Exits { module, function, needs: |block| function.blocks[block].needs }
}

impl<Needs: Fn(BlockId) -> Demand> Exits<'_, Needs> {
    /// What is needed just before the terminator of `block`.
    pub fn before(&self, block: &Block) -> Demand {
        let isa = self.module.isa;
        let any = |blocks: &[BlockId]| blocks.iter().fold(Demand::default(), |all, &next| all | (self.needs)(next));
        let checked = Demand::of(
            isa.abi.link_register.filter(|_| self.function.checks_return).into_iter().collect(),
            Need::POINTER,
        );
        let needs = match &block.terminator {
            Terminator::Goto(next) => any(&[*next]),
            Terminator::Branch { taken, otherwise } => any(&[*taken, *otherwise]),
            Terminator::Switch { cases, otherwise } => any(cases) | any(&[*otherwise]),
            Terminator::Dispatch { labels, otherwise } => any(labels).doubted() | any(&[*otherwise]),
            Terminator::Call { call, .. } => self.at_call(block, call).without(SlotSet::from_iter(call.link)),
            Terminator::TailCall(call) => self.at_call(block, call) | checked,
            Terminator::Return { .. } => self.function.signature.outputs | checked,
            Terminator::Raise(_) | Terminator::Stop(_) => Demand::default(),
        };
        needs | stack_pointer(isa)
    }

    /// What is needed as the callee is entered: by it, and past it.
    pub fn at_call(&self, block: &Block, call: &Call) -> Demand {
        let (modified, preserved) = (self.module.modified_by(call), self.module.isa.abi.preserved);
        let unwound = call.unwind.map_or(Demand::default(), &self.needs).without(modified - preserved);
        self.passed(block, call) | self.surviving(block, call).without(modified) | unwound
    }

    /// What the callee must return.
    pub fn wanted(&self, block: &Block, call: &Call) -> Demand {
        // A call that uses no stack never comes back here, so the callee must return everything.
        let is_tail = matches!(block.terminator, Terminator::TailCall(_));
        let is_final = is_tail && self.function.signature.shared && self.module.signature(&call.callee).shared;
        let surviving = self.surviving(block, call);
        if is_final { surviving } else { surviving.only(self.module.modified_by(call)) }
    }

    /// What is needed once the call of `block` has returned.
    pub fn onward(&self, block: &Block) -> Demand {
        block.terminator.onward().map_or(self.function.signature.outputs, &self.needs)
    }

    /// The same, less what cannot outlast the call.
    pub fn surviving(&self, block: &Block, call: &Call) -> Demand {
        let (module, onward, site) = (self.module, self.onward(block), block.exit.start);
        // An object does not show which of its calls are inline assembly, with a convention of its own.
        let is_object = module.program.section_of(site).lacks_labels && !module.program.is_linked();
        let Some(id) = call.callee.lifted().filter(|_| module.program.is_compiled_at(site) && !is_object) else {
            return onward;
        };
        let Function { clobbered, results, .. } = module.functions[id];
        onward.without((clobbered - results.possible - module.isa.abi.first_results() - onward.firm()) | call.discarded)
    }

    pub fn passed(&self, block: &Block, call: &Call) -> Demand {
        let (module, abi) = (self.module, &self.module.isa.abi);
        let inputs = module.signature_at(call).inputs;
        let inputs = inputs.without(call.unset - inputs.firm());
        match abi.float_count.map(|slot| block.known.get(slot)) {
            // A callee only tests the count for zero, and hand-written code counts on that.
            Some(Value::Constant(count))
                if counts_floats(module, &call.callee)
                    && (count as u8 == 0 || module.program.is_compiled_at(block.exit.start)) =>
            {
                let beyond: SlotSet = abi.float_arguments.iter().skip(usize::from(count as u8)).copied().collect();
                inputs.without(beyond - inputs.firm())
            }
            _ => inputs,
        }
    }
}

/// Whether `callee` is variadic, and so is told how many float registers it is passed.
pub fn counts_floats(module: &Module, callee: &Callee) -> bool {
    match callee {
        Callee::Lifted(function) => module.functions[*function].counts_floats,
        Callee::Library(name) => module
            .externals
            .function(name)
            .is_ok_and(|found| found.prototype.parameters.last() == Some(&Type::Arguments)),
        Callee::Formatted(_) | Callee::Pointer => false,
    }
}

fn stack_pointer(isa: &Isa) -> Demand {
    Demand::of(SlotSet::of(isa.abi.stack_pointer), Need::POINTER)
}

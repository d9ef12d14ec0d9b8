//! Finds the signs that a program reads its own stack, as a conservative garbage collector or a profiler does.

use super::analysis::pointers::{Follower, Uses};
use crate::ir::{Callee, Function, Module, Value};
use crate::isa::SlotSet;

/// A compiler may save a register or two that it never uses, to align the stack.
const MOST_SPARE_SAVES: usize = 2;

pub fn run(module: &mut Module) {
    let preserved = module.isa.abi.preserved;
    module.process.walks_frames = module.functions.values().any(|function| function.stack.walks_frames);
    module.process.scans_stack = may_scan_stack(module);
    module.change_each(|function| function.spills_registers = spills_registers(function, preserved));
}

/// Whether it learns where a stack ends, by asking or by keeping an address in a frame, or is seen to sweep one.
fn may_scan_stack(module: &Module) -> bool {
    let mut follower = Follower::before_signatures(module);
    let asks = |callee: &Callee| callee.library().is_some_and(|name| module.externals.bounds_stack(name));
    module.functions.iter().any(|(id, function)| {
        let uses = if function.stack.is_addressed() { follower.frame(id, |_| true) } else { Uses::default() };
        let is_outermost = module.process.main == Some(id);
        function.callees().any(asks) || uses.is_swept || uses.is_kept_in_variable || (is_outermost && uses.is_kept)
    })
}

fn spills_registers(function: &Function, preserved: SlotSet) -> bool {
    let saved = preserved & function.saved();
    let unused = saved.iter().filter(|&slot| function.states().all(|state| state.get(slot) == Value::Entry(slot)));
    unused.count() > MOST_SPARE_SAVES || function.has_landing()
}

//! Keeps LLVM from changing how much stack each function uses, or in what order frames lie.

use crate::ir::Module;

const LARGE_FRAME_BYTES: i64 = 4096;

pub fn run(module: &mut Module) {
    let scans_stack = module.process.scans_stack;
    module.change_each(|function| {
        // Inlined, a large frame would take up stack for as long as its caller's does, and any might lie above that.
        let is_large =
            function.stack.is_dynamic || function.frame.high.saturating_sub(function.frame.low) > LARGE_FRAME_BYTES;
        // The unwinder asks of each frame only once, so two functions with pads cannot share one.
        function.is_never_inlined = is_large || function.stack.escapes || scans_stack || function.has_pads();
        // LLVM would make recursion into a loop, which neither deepens the stack nor overflows it.
        function.keeps_calls = !function.is_leaf() && function.tail_callees().next().is_none();
    });
}

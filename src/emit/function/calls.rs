//! Calls, tail calls and returns.

use super::flow::TARGET;
use super::state::FunctionWriter;
use crate::effect::Ty;
use crate::emit::builder::{Operand, integer};
use crate::emit::convention::{CallSite, StackArguments};
use crate::ir::{Block, BlockId, Call, Callee, Lent, SecondReturn};
use crate::isa::SlotSet;
use crate::program::Place;

const STRAY_RETURN: &str = "left for somewhere other than its caller, or on another stack, which is not supported";
const LOOSE_LABEL: &str = "went to code that is no known function or case; give it a label, and a function a `.type`";

impl FunctionWriter<'_> {
    /// The block of registers holds `parked` already.
    pub fn ret(&mut self, parked: SlotSet) {
        self.write_back_arguments();
        let registers = self.registers(self.function.signature.outputs.slots());
        match self.entrance {
            Some(entrance) => entrance.leave(&mut self.builder, registers),
            None => self.writer.ret(&mut self.builder, self.function.signature, &registers, parked),
        }
    }

    /// Stops unless the function leaves with the stack and return address that it came with.
    pub fn check_return(&mut self, is_by_jump: bool, site: Place) {
        let Some(expected) = self.return_address.clone().filter(|_| self.function.checks_return) else { return };
        let abi = &self.isa.abi;
        let (start, stack_pointer) =
            (self.frame_address(if is_by_jump { abi.return_address_bytes } else { 0 }), self.get(abi.stack_pointer));
        let found = match abi.link_register {
            _ if is_by_jump => self.recall(TARGET),
            Some(link) => self.get(link),
            None => {
                let pushed = self.writer.in_frame(&mut self.builder, false, 0);
                self.builder.value(Ty::I64, format_args!("load i64, ptr {pushed}"))
            }
        };
        let is_moved = self.builder.compare("ne", &stack_pointer, &start);
        let is_replaced = self.builder.compare("ne", &found, &expected);
        let strays = self.builder.plain("or", &is_moved, &is_replaced);
        self.only_if(&strays, |this| this.stop(site, STRAY_RETURN));
    }

    /// For the call that ends `block`.
    pub fn call_and_go_on(&mut self, block: BlockId, call: &Call) {
        if call.returns_twice {
            return self.call_returning_twice(block, call);
        }
        match call.second_return {
            Some(SecondReturn::Resumed) => self.call_captor(block, call),
            Some(SecondReturn::Forked) => self.call_forker(block, &self.function.blocks[block], call),
            None => self.call_and_return(&self.function.blocks[block], call),
        }
    }

    pub fn call_and_return(&mut self, block: &Block, call: &Call) {
        let address = || Operand::new(Ty::I64, integer(&self.writer.in_section(block.exit.end())));
        self.call_returning_to(block, call, call.gives_return_address.then(address));
    }

    pub fn call_returning_to(&mut self, block: &Block, call: &Call, mut address: Option<Operand>) {
        if let Some(link) = call.link
            && let Some(address) = address.take()
        {
            self.set(link, address);
        }
        self.call(block, call, address);
    }

    /// Ends the block. The callee takes over the caller's own arguments, with what this function wrote there.
    pub fn tail_call(&mut self, block: &Block, call: &Call) {
        self.check_return(false, block.exit.start);
        if call.is_final {
            self.write_back_arguments();
        }
        self.call(block, call, self.return_address.clone().filter(|_| call.gives_return_address));
        if !call.is_final {
            self.ret(call.parked);
        }
    }

    fn call(&mut self, block: &Block, call: &Call, pushed_address: Option<Operand>) {
        if self.function.hands_on_arguments {
            self.replace_lists();
        }
        let stack = &self.lent(&call.lent);
        let function = &if call.callee == Callee::Pointer {
            self.target(call, block.exit.start)
        } else {
            self.writer.function(&call.callee)
        };
        if let Some(import) = call.callee.library().and_then(|name| self.writer.module.imports.get(name)) {
            let spare = self.registers(call.passed - import.signature.inputs.firm());
            self.writer.pass_unnamed(&mut self.builder, spare);
        }
        let mut registers = self.registers(call.passed);
        registers.extend(pushed_address.map(|address| (self.isa.abi.stack_pointer, address)));
        let site = CallSite {
            function,
            signature: self.writer.module.signature_at(call),
            registers: &registers,
            stack,
            parked: block.parked,
        };
        let attributes = &self.writer.passing_unnamed(call.unnamed);
        if call.is_final {
            return self.writer.tail_call(&mut self.builder, &site, attributes);
        }
        let pad = call.unwind.map(|pad| self.prepare_pad(pad));
        self.clear(call.cleared);
        let results = self.writer.call_with(&mut self.builder, &site, attributes, pad.as_deref());
        if site.signature.shared {
            self.writer.park_results(&mut self.builder, call.parked & call.results, &results);
        }
        results
            .into_iter()
            .filter(|(slot, _)| call.results.contains(*slot))
            .for_each(|(slot, value)| self.set(slot, value));
    }

    fn replace_lists(&mut self) {
        let module = self.writer.module;
        let rest = module
            .function_at(self.function.entry)
            .and_then(|id| module.unnamed_parameters(id))
            .expect("it is variadic");
        let first = self.frame_address(self.isa.abi.arguments_offset + rest.stack_bytes as i64);
        self.writer.replace_lists(&mut self.builder, &rest, &first);
    }

    fn target(&mut self, call: &Call, site: Place) -> String {
        let target = self.recall(TARGET);
        if self.writer.module.program.is_linked() {
            return self.writer.look_up(&mut self.builder, &target);
        }
        if let Some(is_label) = self.writer.lies_in(&mut self.builder, &target, &call.loose_labels) {
            self.only_if(&is_label, |this| this.stop(site, LOOSE_LABEL));
        }
        self.builder.pointer(&target)
    }

    pub fn lent(&mut self, lent: &Lent) -> StackArguments {
        let (pointer, size) = match *lent {
            Lent::Nothing => ("null".into(), "0".into()),
            Lent::Own => return StackArguments::parameters(),
            Lent::Copy => ("%arguments".into(), StackArguments::parameters().size),
            Lent::Fixed(ref offsets) => (
                self.writer.in_frame(&mut self.builder, false, offsets.start),
                (offsets.end - offsets.start).to_string(),
            ),
            Lent::Top(most) => self.top_of_stack(most, "0"),
            Lent::TopAndOwn(most) => self.top_of_stack(most, "%stack.size"),
        };
        StackArguments { pointer, size }
    }

    /// Where the arguments start, and how many bytes lie between there and `beyond` bytes above the frame.
    fn top_of_stack(&mut self, most: i64, beyond: &str) -> (String, String) {
        let (abi, word) = (&self.isa.abi, |number: i64| Operand::constant(Ty::I64, number as u128));
        let stack_pointer = self.get(abi.stack_pointer);
        let first = self.builder.plain("add", &stack_pointer, &word(abi.arguments_offset - abi.return_address_bytes));
        let top = self.builder.offset("%arguments", beyond);
        let (pointer, top) = (self.builder.pointer(&first), self.builder.integer(&top));
        let all = self.builder.intrinsic("usub.sat", Ty::I64, &[top, first]);
        (pointer, self.builder.intrinsic("umin", Ty::I64, &[all, word(most)]).name)
    }
}

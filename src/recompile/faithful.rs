//! Keeps LLVM from adding branches to code that had none, and takes out barriers that the target does not need.

use anyhow::Result;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{
    AnyValue, AnyValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode, InstructionValue, Operand,
};
use inkwell::{AtomicOrdering, IntPredicate};

use crate::llvm::instructions;

/// The first turns a `select` into a branch, and the second hoists one out of a loop as a branch.
pub const OPTIONS: [&str; 2] = ["-disable-cgp-select2branch", "-unswitch-threshold=0"];

/// LLVM puts a branch around a count of zeros whose input may be 0, unless a `select` covers that case.
pub fn count_zeros_without_branches(context: &Context, module: &Module) -> Result<()> {
    let builder = context.create_builder();
    let counts_zeros = |callee: &FunctionValue| {
        [b"llvm.ctlz.i", b"llvm.cttz.i"].iter().any(|prefix| callee.get_name().to_bytes().starts_with(*prefix))
    };
    for call in instructions(module) {
        let callee = CallSiteValue::try_from(call).ok().and_then(|site| site.get_called_fn_value());
        let Some(callee) = callee.filter(counts_zeros) else { continue };
        let [input, is_zero_excluded] = [0, 1].map(|index| operand(call, index).into_int_value());
        if is_zero_excluded.is_null() {
            builder.position_before(&call);
            let (ty, excluded) = (input.get_type(), context.bool_type().const_all_ones());
            let count = builder.build_call(callee, &[input.into(), excluded.into()], "")?.as_any_value_enum();
            let is_zero = builder.build_int_compare(IntPredicate::EQ, input, ty.const_zero(), "")?;
            let all = ty.const_int(ty.get_bit_width().into(), false);
            let chosen = builder.build_select(is_zero, all, count.into_int_value(), "")?;
            call.as_any_value_enum().into_int_value().replace_all_uses_with(chosen.into_int_value());
            call.erase_from_basic_block();
        }
    }
    Ok(())
}

/// LLVM turns a mask over a float's bits into a `select` of floats, for which some targets have only a branch.
pub fn select_floats_as_integers(context: &Context, module: &Module) -> Result<()> {
    let builder = context.create_builder();
    for select in instructions(module).into_iter().filter(|found| found.get_opcode() == InstructionOpcode::Select) {
        let AnyValueEnum::FloatValue(old) = select.as_any_value_enum() else { continue };
        let (condition, ty) = (operand(select, 0).into_int_value(), old.get_type());
        if condition.as_instruction().is_some_and(|found| found.get_opcode() == InstructionOpcode::FCmp) {
            continue;
        }
        builder.position_before(&select);
        let word = if ty == context.f32_type() { context.i32_type() } else { context.i64_type() };
        let [then, otherwise] = [1, 2].map(|index| builder.build_bit_cast(operand(select, index), word, ""));
        let chosen = builder.build_select(condition, then?, otherwise?, "")?;
        old.replace_all_uses_with(builder.build_bit_cast(chosen, ty, "")?.into_float_value());
        select.erase_from_basic_block();
    }
    Ok(())
}

/// For a target on which every atomic update is a full barrier already.
pub fn drop_fences_after_updates(module: &Module) {
    use InstructionOpcode::{AtomicCmpXchg, AtomicRMW, Fence, Store};
    let is_update = |before: InstructionValue| match before.get_opcode() {
        Store => before.get_atomic_ordering() == Ok(AtomicOrdering::SequentiallyConsistent),
        opcode => matches!(opcode, AtomicRMW | AtomicCmpXchg),
    };
    let is_idle = |found: &InstructionValue| {
        found.get_opcode() == Fence && found.get_previous_instruction().is_some_and(is_update)
    };
    instructions(module)
        .into_iter()
        .filter(is_idle)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(InstructionValue::erase_from_basic_block);
}

fn operand(instruction: InstructionValue, index: u32) -> BasicValueEnum {
    instruction.get_operand(index).and_then(Operand::value).expect("the module is verified")
}

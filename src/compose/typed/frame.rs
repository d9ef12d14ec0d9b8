//! Fills the frame of a probe's instructions with zeros, as it is in the module.
//! LLVM would otherwise fold what depends on bytes that were never written to whatever suits it.

use anyhow::Result;
use inkwell::context::Context;
use inkwell::targets::TargetData;
use inkwell::values::{FunctionValue, InstructionValue, PointerValue};

use crate::llvm::DATA_LAYOUT;

pub fn clear(context: &Context, function: FunctionValue) -> Result<()> {
    let (builder, layout) = (context.create_builder(), TargetData::create(DATA_LAYOUT));
    let size = |alloca: InstructionValue| {
        let ty = alloca.get_allocated_type().ok()?;
        let count = alloca.get_operand(0)?.value()?.into_int_value().get_zero_extended_constant()?;
        // A lone scalar carries a register, and is always written first.
        (count > 1 || ty.is_array_type()).then(|| count * layout.get_abi_size(&ty))
    };
    for alloca in function.get_first_basic_block().into_iter().flat_map(|entry| entry.get_instructions()) {
        if let (Some(bytes), Ok(frame), Some(next)) =
            (size(alloca), PointerValue::try_from(alloca), alloca.get_next_instruction())
        {
            builder.position_before(&next);
            builder.build_memset(
                frame,
                1,
                context.i8_type().const_zero(),
                context.i64_type().const_int(bytes, false),
            )?;
        }
    }
    Ok(())
}

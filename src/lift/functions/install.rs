//! Moves a candidate's body into the module, in place of its draft's.

use anyhow::{Context as _, Result};
use inkwell::context::Context;
use inkwell::module::Module;

use super::draft::{Draft, addresses, preparation};
use super::judge::Candidate;
use crate::emit::tidy;
use crate::emit::typed::{GUESS, PREPARE};
use crate::llvm::value::{Editor, Opcode, Value};

/// The function keeps its name, its prototype, its attributes and its locals.
pub fn install<'c>(context: &'c Context, module: &Module<'c>, draft: &Draft, candidate: &Candidate) -> Result<()> {
    let (donor, editor) = (tidy::parse(context, &candidate.ir, GUESS)?, Editor::new(module));
    let own = module.get_function(&draft.name).context("a draft has no function")?;
    let guess = donor.get_function(GUESS).context("a candidate has no function")?;
    let (old, new) = (Value::of(own), Value::of(guess));
    own.get_param_iter()
        .zip(guess.get_param_iter())
        .for_each(|(own, other)| Value::of(other).replace_uses(Value::of(own)));
    take_addresses(&donor, draft, &addresses(old), new)?;
    for call in new.instructions() {
        let Some(name) = call.callee().and_then(|callee| String::from_utf8(callee.name()).ok()) else { continue };
        match name.strip_prefix('f').and_then(|number| number.parse::<usize>().ok()) {
            Some(number) => take_call(&editor, call, &draft.callees[number], old)?,
            None if name == PREPARE => take_frame(&editor, call, old),
            None => declare_intrinsic(module, &donor, &name).context("a candidate calls what it does not declare")?,
        }
    }
    old.take_body(new);
    Ok(())
}

/// An address is written as the draft wrote it, with the name of its variable.
fn take_addresses(donor: &Module, draft: &Draft, known: &[Value], new: Value) -> Result<()> {
    let written = |name: &str, offset: i64| {
        let is_it = |(global, at): (Value, i64)| global.name() == name.as_bytes() && at == offset;
        known.iter().copied().find(|address| address.place().is_some_and(is_it))
    };
    for (index, name) in draft.globals.iter().enumerate() {
        let Some(stand_in) = donor.get_global(&format!("g{index}")).map(Value::of) else { continue };
        let mut uses: Vec<(i64, Value)> = Vec::new();
        for address in addresses(new) {
            uses.extend(
                address.place().filter(|place| place.0 == stand_in && place.1 != 0).map(|place| (place.1, address)),
            );
        }
        for (offset, address) in uses {
            written(name, offset).inspect(|&own| address.replace_uses(own));
        }
        let mut globals = known.iter().filter_map(|address| Some(address.place()?.0));
        let start = written(name, 0).or_else(|| globals.find(|global| global.name() == name.as_bytes()));
        stand_in.replace_uses(start.context("a draft has a global that its function lacks")?);
    }
    Ok(())
}

/// A call is made as the draft made it, so that its arguments are passed in the same way.
fn take_call(editor: &Editor, call: Value, callee: &str, old: Value) -> Result<()> {
    let n_arguments = call.operands().count() - 1;
    let is_alike = |other: &Value| {
        let called = other.operands().last().and_then(Value::place);
        (other.is(Opcode::LLVMCall) && other.ty() == call.ty())
            && called.is_some_and(|(called, _)| called.name() == callee.as_bytes())
            && other.operands().map(Value::ty).eq(call.operands().map(Value::ty))
    };
    let copy =
        editor.before(call).copy_of(old.instructions().into_iter().find(is_alike).context("a draft lacks a call")?);
    call.operands().take(n_arguments).zip(0..).for_each(|(argument, at)| copy.set_operand(at, argument));
    copy.forget_findings();
    call.replace(copy);
    Ok(())
}

fn take_frame(editor: &Editor, prepare: Value, old: Value) {
    let (kept, stand_ins) =
        (preparation(old), Vec::from_iter(prepare.operands().filter(|local| local.is_instruction())));
    for (stand_in, own) in stand_ins.into_iter().zip(kept.iter().filter(|found| found.is(Opcode::LLVMAlloca))) {
        stand_in.replace_uses(*own);
        stand_in.erase();
    }
    let start = prepare.block().first();
    kept.into_iter().for_each(|found| editor.before(start).take(found));
    prepare.erase();
}

fn declare_intrinsic<'c>(module: &Module<'c>, donor: &Module<'c>, name: &str) -> Option<()> {
    let stand_in = donor.get_function(name)?;
    stand_in.replace_all_uses_with(
        module.get_function(name).unwrap_or_else(|| module.add_function(name, stand_in.get_type(), None)),
    );
    Some(())
}

//! Makes a large, sparse `switch` dense.
//!
//! A jump whose table is lost goes by its target's address. Addresses lie so far apart that LLVM would search for the
//! case with a tree of branches, which is slow where it matters most: in an interpreter's loop.

use inkwell::module::{Linkage, Module};

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Predicate, Value, functions};

const FEWEST_CASES: usize = 16;
/// The mean distance between cases. Below this range LLVM makes a table itself, and above it one takes too much room.
const SPACINGS: std::ops::Range<u64> = 10..1024;

pub fn make_dense(module: &Module) {
    let editor = Editor::new(module);
    let all = functions(module).into_iter().flat_map(Value::instructions);
    Vec::from_iter(all.filter(|found| found.is(LLVMSwitch)))
        .into_iter()
        .for_each(|switch| _ = renumber(module, &editor, switch));
}

/// Numbers the cases from 1, and has a table give the number for each value. `None` if it is not worth it.
fn renumber(module: &Module, editor: &Editor, switch: Value) -> Option<()> {
    let cases: Vec<i64> = switch.operands().skip(2).step_by(2).map(Value::number).collect::<Option<_>>()?;
    let (key, lowest) = (switch.operand(0), *cases.iter().min()?);
    let n_values = cases.iter().max()?.abs_diff(lowest).checked_add(1)?;
    let is_worth_it =
        (FEWEST_CASES..u16::MAX.into()).contains(&cases.len()) && SPACINGS.contains(&(n_values / cases.len() as u64));
    if !is_worth_it {
        return None;
    }
    // The last entry is for all values outside the range.
    let mut numbers = vec![0; n_values as usize + 1];
    for (case, number) in cases.iter().zip(1u16..) {
        numbers[case.abs_diff(lowest) as usize] = number;
        switch.set_operand(2 * u32::from(number), editor.integer_type(16).constant(number.into()));
    }
    let entry = module.get_context().i16_type();
    let contents =
        entry.const_array(&Vec::from_iter(numbers.iter().map(|&number| entry.const_int(number.into(), false))));
    let table = module.add_global(contents.get_type(), None, "cases");
    table.set_initializer(&contents);
    table.set_constant(true);
    table.set_linkage(Linkage::Private);
    table.set_unnamed_addr(true);

    let (outside, word) = (editor.word(n_values as i64), editor.integer_type(64));
    let distance = editor.before(switch).binary(LLVMSub, key, key.ty().constant(lowest));
    let distance = if key.ty() == word { distance } else { editor.cast(LLVMZExt, distance, word) };
    let index = editor.select(editor.compare(Predicate::LLVMIntULT, distance, outside), distance, outside);
    let entry = editor.integer_type(16);
    switch.set_operand(0, editor.load(entry, editor.element(entry, Value::of(table), index)));
    Some(())
}

#[cfg(test)]
mod tests {
    use inkwell::OptimizationLevel;
    use inkwell::context::Context;
    use rand::prelude::*;

    use super::*;
    use crate::llvm::{initialize, parse_and_verify};

    #[test]
    fn each_value_still_takes_its_own_case() {
        initialize();
        for (seed, ty) in ["i16", "i32", "i64"].into_iter().cycle().take(9).enumerate() {
            let mut random = StdRng::seed_from_u64(seed as u64);
            let start = random.random_range(-3000..100);
            let cases = Vec::from_iter((0..40).map(|index| start + 50 * index + random.random_range(0..50i64)));
            let ways: String = cases.iter().map(|case| format!("{ty} {case}, label %\"at {case}\" ")).collect();
            let ends: String = cases.iter().map(|case| format!("\"at {case}\": ret i64 {case}\n")).collect();
            let ir = format!(
                "define i64 @f(i64 %wide) {{\n%slot = alloca i64\nstore i64 %wide, ptr %slot\n%key = load {ty}, ptr %slot
                 switch {ty} %key, label %other [{ways}]\n{ends}other: ret i64 9999\n}}"
            );
            let context = Context::create();
            let module = parse_and_verify(&context, ir.as_bytes(), "test").unwrap();
            make_dense(&module);
            module.verify().unwrap();
            assert!(module.get_global("cases").is_some());
            let engine = module.create_jit_execution_engine(OptimizationLevel::None).unwrap();
            let f = unsafe { engine.get_function::<unsafe extern "C" fn(i64) -> i64>("f") }.unwrap();
            for value in -4000..4000 {
                assert_eq!(unsafe { f.call(value) }, if cases.contains(&value) { value } else { 9999 });
            }
        }
    }
}

//! Keeps LLVM's time in line with the size of a module, by handing it only shapes that it copes with.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::{
    BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode, InstructionValue, PhiValue,
};

/// How many instructions of functions that are called only once may be inlined into one, and through how many levels.
const MOST_INLINED: usize = 4000;
const DEEPEST_INLINED: usize = 16;

/// In a function with more blocks than this, one join in every so many is cut. A join of many ways is likely to be
/// an interpreter's, and too hot for that.
const MOST_UNCUT_BLOCKS: u32 = 4000;
const JOINS_PER_CUT: usize = 64;
const MOST_WAYS_CUT: u32 = 8;

/// The optimiser is not shown what a section holds if that has more objects and pointers than this.
const MOST_FIELDS_SHOWN: u32 = 4000;

/// LLVM looks through all of a variable's contents once for each function that uses it, and a whole section is one
/// variable. So while `optimise` runs, the contents of a large one wait in another, which no function uses.
pub fn without_large_data(module: &Module, optimise: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut hidden = Vec::new();
    for section in Vec::from_iter(module.get_globals()) {
        let Some(BasicValueEnum::StructValue(contents)) = section.get_initializer() else { continue };
        if contents.get_type().count_fields() > MOST_FIELDS_SHOWN {
            let keeper = module.add_global(contents.get_type(), None, "hidden contents");
            keeper.set_initializer(&contents);
            hidden.push((section, section.get_linkage(), keeper));
            section.set_initializer(&contents.get_type().const_zero());
            section.set_externally_initialized(true);
            // LLVM neither splits nor drops what others may link to.
            section.set_linkage(Linkage::External);
        }
    }
    optimise()?;
    for (section, linkage, keeper) in hidden {
        section.set_initializer(&keeper.get_initializer().expect("it was given one"));
        section.set_externally_initialized(false);
        section.set_linkage(linkage);
        // SAFETY: nothing refers to it.
        unsafe { keeper.delete() };
    }
    Ok(())
}

/// LLVM inlines a function that is called only once whatever its size, and then optimises the result again at each
/// level. So a long chain of them costs the square of its length, and many in a row make one huge block.
pub fn limit_inlining(context: &Context, module: &Module) {
    let mut callees: HashMap<FunctionValue, Vec<FunctionValue>> = HashMap::new();
    for caller in module.get_functions() {
        let instructions = caller.get_basic_block_iter().flat_map(BasicBlock::get_instructions);
        let called = instructions.filter_map(|found| CallSiteValue::try_from(found).ok()?.get_called_fn_value());
        callees.insert(caller, called.filter(|&callee| may_be_inlined_whole(callee)).collect());
    }
    let called_once: HashSet<FunctionValue> = callees.values().flatten().copied().collect();
    let mut order: Vec<FunctionValue> = module.get_functions().filter(|found| !called_once.contains(found)).collect();
    // Each comes after its caller.
    let mut next = 0;
    while let Some(caller) = order.get(next) {
        order.extend(callees.get(caller).into_iter().flatten());
        next += 1;
    }
    let never = context.create_enum_attribute(Attribute::get_named_enum_kind_id("noinline"), 0);
    let mut sizes_and_depths: HashMap<FunctionValue, (usize, usize)> = HashMap::new();
    for function in order.into_iter().rev() {
        let (mut candidates, mut inlined, mut depth) = (callees.remove(&function).unwrap_or_default(), 0, 0);
        candidates.sort_by_key(|callee| sizes_and_depths[callee]);
        for callee in candidates {
            match sizes_and_depths[&callee] {
                (size, below) if inlined + size <= MOST_INLINED && below < DEEPEST_INLINED => {
                    (inlined, depth) = (inlined + size, depth.max(below + 1));
                }
                _ => callee.add_attribute(AttributeLoc::Function, never),
            }
        }
        let own: usize = function.get_basic_block_iter().map(|block| block.get_instructions().count()).sum();
        sizes_and_depths.insert(function, (own + inlined, depth));
    }
}

/// Whether `function` has only one use, and LLVM is free to choose whether to inline it.
fn may_be_inlined_whole(function: FunctionValue) -> bool {
    let has =
        |name| function.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name)).is_some();
    let is_free = function.get_linkage() == Linkage::Internal && !has("alwaysinline") && !has("noinline");
    let first_use = function.as_global_value().as_pointer_value().get_first_use();
    is_free && first_use.is_some_and(|first| first.get_next_use().is_none())
}

/// Each time that it peels a loop, LLVM walks all that depends on the loop's results, which may be the whole function.
pub fn may_unroll(module: &Module) -> bool {
    module.get_functions().all(|function| function.count_basic_blocks() <= MOST_UNCUT_BLOCKS)
}

/// LLVM gives a value that runs through thousands of joins one register, at a cost of the square of their number.
/// Passing it through memory now and then makes it many short values.
pub fn cut_long_lives(context: &Context, module: &Module) -> Result<()> {
    let builder = context.create_builder();
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > MOST_UNCUT_BLOCKS) {
        let is_narrow = |phis: &Vec<PhiValue>| phis.first().is_some_and(|phi| phi.count_incoming() <= MOST_WAYS_CUT);
        for phi in function.get_basic_block_iter().map(phis).filter(is_narrow).step_by(JOINS_PER_CUT).flatten() {
            let (value, first) =
                (phi.as_basic_value(), function.get_first_basic_block().and_then(BasicBlock::get_first_instruction));
            builder.position_before(&first.expect("a block has a terminator"));
            let slot = builder.build_alloca(value.get_type(), "")?;
            let mut rest = std::iter::successors(Some(phi.as_instruction()), |last| last.get_next_instruction());
            builder.position_before(
                &rest
                    .find(|found| !matches!(found.get_opcode(), InstructionOpcode::Phi | InstructionOpcode::LandingPad))
                    .expect("a block has a terminator"),
            );
            let load = as_instruction(builder.build_load(value.get_type(), slot, "")?);
            phi.as_instruction().replace_all_uses_with(&load);
            builder.position_before(&load);
            [builder.build_store(slot, value)?, load].into_iter().try_for_each(|access| access.set_volatile(true))?;
        }
    }
    Ok(())
}

fn phis(block: BasicBlock) -> Vec<PhiValue> {
    block.get_instructions().map_while(|instruction| PhiValue::try_from(instruction).ok()).collect()
}

fn as_instruction(load: BasicValueEnum) -> InstructionValue {
    load.as_instruction_value().expect("a load is no constant")
}

#[cfg(test)]
mod tests {
    use inkwell::passes::PassBuilderOptions;
    use inkwell::targets::{TargetMachine, TargetMachineOptions};

    use super::*;
    use crate::llvm::{parse_and_verify, run_passes, target_machine};

    fn changed(ir: &str, change: impl Fn(&Context, &Module)) -> String {
        let context = Context::create();
        let module = parse_and_verify(&context, ir.as_bytes(), "test").unwrap();
        change(&context, &module);
        module.verify().unwrap();
        module.print_to_string().to_string()
    }

    fn n_kept_apart(ir: &str) -> usize {
        changed(ir, limit_inlining).lines().filter(|line| line.starts_with("; Function Attrs: noinline")).count()
    }

    #[test]
    fn a_chain_is_inlined_a_stretch_at_a_time() {
        let chain = |length: usize| {
            let link =
                |at: usize| format!("define internal i32 @f{at}() {{\n%x = call i32 @f{}()\nret i32 %x\n}}\n", at + 1);
            (0..length).map(link).collect::<String>() + &format!("declare i32 @f{length}()")
        };
        assert_eq!(
            [DEEPEST_INLINED + 1, 10 * (DEEPEST_INLINED + 1)].map(|length| n_kept_apart(&chain(length))),
            [0, 9]
        );
    }

    #[test]
    fn a_caller_takes_in_its_smallest_callees_first() {
        let define = |name: &str, size: usize| {
            format!("define internal void @{name}() {{\n{}ret void\n}}\n", "fence seq_cst\n".repeat(size - 1))
        };
        let calls = "define void @main() {\ncall void @large()\ncall void @small()\ncall void @tiny()\nret void\n}\n";
        let ir = define("large", MOST_INLINED) + &define("small", 9) + &define("tiny", 1) + calls;
        assert_eq!(n_kept_apart(&ir), 1);
        assert!(changed(&ir, limit_inlining).contains("noinline\ndefine internal void @large"));
    }

    #[test]
    fn only_a_huge_section_is_hidden_from_the_optimiser_and_it_comes_back_whole() {
        let optimised = |n_fields: usize| {
            let (types, values) = ("i8, ".repeat(n_fields), "i8 7, ".repeat(n_fields));
            let ir = format!(
                "@data = internal constant <{{ {types}ptr }}> <{{ {values}ptr @pointed_to }}>
                define internal void @pointed_to() {{\nret void\n}}
                define i8 @first() {{\n%x = load i8, ptr @data\nret i8 %x\n}}"
            );
            let machine = target_machine(&TargetMachine::get_default_triple(), TargetMachineOptions::new()).unwrap();
            let optimise = |module: &Module| run_passes(module, "default<O2>", &machine, PassBuilderOptions::create());
            changed(&ir, |_, module| without_large_data(module, || optimise(module)).unwrap())
        };
        assert!(optimised(10).contains("ret i8 7"));
        let large = optimised(MOST_FIELDS_SHOWN as usize);
        let data = large.lines().find(|line| line.starts_with("@data = internal ")).unwrap();
        assert!(data.contains(" constant <{") && !data.contains("externally_initialized"));
        assert!(data.contains("i8 7, ptr @pointed_to }>"));
        assert!(large.contains("load i8, ptr @data") && !large.contains("hidden"));
    }

    #[test]
    fn only_a_huge_function_has_its_values_cut() {
        let n_loads = |n_joins: usize| {
            let join = |at: usize| {
                let next = at + 1;
                format!(
                    "br i1 %c, label %side{at}, label %join{next}\nside{at}:\nbr label %join{next}\n\
                     join{next}:\n%v{next} = phi i32 [ %v{at}, %join{at} ], [ 1, %side{at} ]\n"
                )
            };
            let joins: String = (0..n_joins).map(join).collect();
            let ir = format!("define i32 @f(i1 %c, i32 %v0) {{\njoin0:\n{joins}ret i32 %v{n_joins}\n}}");
            changed(&ir, |context, module| cut_long_lives(context, module).unwrap()).matches("load volatile").count()
        };
        assert_eq!([1000, 40 * JOINS_PER_CUT].map(n_loads), [0, 40]);
    }
}

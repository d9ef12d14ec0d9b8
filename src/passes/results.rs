//! Finds what each function returns, from what it leaves in the result registers.
//!
//! A value that is made for nothing else must be a result. Any other may be one, unless some path leaves junk there.

use cranelift_entity::PrimaryMap;

use super::analysis::call_graph::CallGraph;
use super::analysis::contents::Content::*;
use super::analysis::contents::{Contents, Follow};
use super::analysis::idle::{Idle, Outside};
use crate::ir::{Callee, Demand, Function, FunctionId, Module, Need, Results};
use crate::isa::{Class, Slot, SlotSet, up_to_last};

/// The stack protector wipes its canary from a register as the function leaves.
const CANARY_FAILED: &str = "__stack_chk_fail";

pub fn run(module: &mut Module) {
    module.change_each(|function| function.results.possible = function.summary.modified);
    let calls = module.functions.iter().flat_map(|(from, function)| function.callees().map(move |to| (from, to)));
    let graph = CallGraph::of(module, calls.filter(|(_, to)| to.lifted().is_some()));
    // Callees go first. A cycle starts out with all possible, and gains by a second round.
    let mut depths: PrimaryMap<FunctionId, usize> = module.functions.values().map(|_| 0).collect();
    let mut layers: Vec<Vec<FunctionId>> = vec![module.functions.keys().filter(|&id| !graph.contains(id)).collect()];
    for group in graph.components() {
        let callees = || group.iter().flat_map(|&caller| graph.callees(caller));
        let first = callees().flatten().map(|callee| depths[callee] + 1).max().unwrap_or(0);
        let last = first + usize::from(group.len() > 1 || callees().any(|callee| callee == group[0]));
        layers.resize(layers.len().max(last + 1), Vec::new());
        for &id in group.iter().flatten() {
            depths[id] = last;
            layers[first..=last].iter_mut().for_each(|layer| layer.push(id));
        }
    }
    for layer in layers {
        module.find_and_apply_to(
            layer,
            |module, id| results(module, &module.functions[id]),
            |function, found| {
                function.results = found;
            },
        );
    }
}

/// The contents of the registers as `function` returns, were `returned` its results.
fn left_by(module: &Module, function: &Function, returned: SlotSet) -> Contents {
    let abi = &module.isa.abi;
    let idle = &Idle::of(module, function, Outside { returned, passed: abi.arguments });
    let by_pointer = if module.pointers.targets.is_empty() { SlotSet::EMPTY } else { module.result_registers() };
    Follow { module, idle, by_pointer }.at_return(function)
}

fn results(module: &Module, function: &Function) -> Results {
    let (abi, left) = (&module.isa.abi, left_by(module, function, SlotSet::EMPTY));
    let (firsts, integers) = (abi.first_results(), module.isa.slots_of(Class::Integer));
    // A vector that serves some other use is a copy of memory, or lanes of a loop.
    let held = (left.filled() | left[Unseen]) - left.only_vectors();
    let plausible = (held - left[Junk]) | left[Meant];
    let shown = shown(module, function, &left);
    let chosen = if shown.is_empty() { unshown(module, function, &left) } else { shown };
    let leftovers = if shown.is_empty() { (firsts & plausible & left.filled()) - chosen } else { SlotSet::EMPTY };
    let unseen = left[Unseen] - left.filled();
    let demand = |slots: SlotSet| {
        let need = |slot: Slot| Need { is_firm: !unseen.contains(slot), ..Need::bits(width(module, &left, slot)) };
        slots.iter().fold(Demand::default(), |all, slot| all | Demand::of(SlotSet::of(slot), need(slot)))
    };
    // No caller in sight shows what another file takes.
    let for_others = if module.program.is_open() { left.filled() | left[Entry] } else { SlotSet::EMPTY };
    let usual = (held | for_others) & module.result_registers();
    let may_hold = usual | left[Meant] | chosen | beyond_the_abi(module, function);
    // A jump that has cases may never be the tail call that it could be.
    let has_doubtful_call = function.last_resorts().any(|id| function.blocks[id].terminator.call().is_some());
    let lost = if has_doubtful_call { SlotSet::EMPTY } else { left[Lost] };
    let spoiled = spoiled(module, function, lost - left[Meant]);
    Results {
        likely: demand(chosen),
        leftovers: (demand(leftovers - left[Vector]) | Demand::of(leftovers & left[Entry] & integers, Need::bits(64)))
            .doubted(),
        possible: (may_hold & function.summary.modified) - spoiled,
        lost,
        spoiled,
        unseen: unseen & may_hold,
        is_truth: (left[Char] & chosen).is_empty() && !(left[Byte] & chosen).is_empty(),
        is_vector: !(left[Vector] & shown).is_empty(),
        may_be_nonvoid: chosen.is_empty()
            && function.summary.returns
            && (!left[Junk].contains(abi.integer_results[0]) || !leftovers.is_empty()),
    }
}

/// A convention of a function's own has no result in a register that some way out leaves to the mercy of unknown code.
fn spoiled(module: &Module, function: &Function, lost: SlotSet) -> SlotSet {
    let (isa, abi) = (module.isa, &module.isa.abi);
    let results = abi.results | abi.further_results;
    let others = (isa.slots_of(Class::Integer) | abi.arguments) - results - SlotSet::from_iter(abi.link_register);
    if function.is_whole() { function.clobbered & others & lost } else { SlotSet::EMPTY }
}

/// The registers that must be results, since what is put there has no other purpose.
fn shown(module: &Module, function: &Function, left: &Contents) -> SlotSet {
    let abi = &module.isa.abi;
    let meant = left[Meant] & abi.results;
    let mut firsts = meant & abi.first_results();
    if firsts.len() > 1 {
        // One may be only a step on the way to the other.
        let explains_other = |&slot: &Slot| (left_by(module, function, SlotSet::of(slot))[Meant] & firsts).is_empty();
        let on_every_path = Some(firsts - left[Junk]).filter(|some| !some.is_empty());
        firsts = firsts.iter().find(explains_other).map(SlotSet::of).or(on_every_path).unwrap_or(firsts);
    }
    let is_wiped = function.callees().any(|callee| callee.library() == Some(CANARY_FAILED));
    let valued = if is_wiped { left[Wide] } else { module.isa.slots() };
    if (((meant & valued) - abi.first_results()) - left[Junk]).is_empty() {
        return firsts;
    }
    let others = (left_by(module, function, abi.first_results())[Meant] & valued) - left[Junk];
    let with_earlier = |list: &[Slot]| {
        Some(SlotSet::from_iter(up_to_last(list, others).iter().copied())).filter(|all| (*all & left[Junk]).is_empty())
    };
    [&abi.integer_results, &abi.float_results]
        .into_iter()
        .filter_map(|list| with_earlier(list))
        .fold(firsts, |a, b| a | b)
}

/// With nothing to show a result, a function has one unless there is a sign that it does not.
fn unshown(module: &Module, function: &Function, left: &Contents) -> SlotSet {
    let [integer, float] = [module.isa.abi.integer_results[0], module.isa.abi.float_results[0]];
    let own = left.filled() - left[Vector];
    let choices = if has_effects(function) {
        let from_callee = left[Returned] - left[Junk] - left[Entry] - left[Used];
        vec![(integer, from_callee), (float, from_callee), (integer, left[Unseen] - left[Junk] - left[Entry] - own)]
    } else {
        // Comparing floats leaves an integer result that is shown, but counting them leaves a float that is not.
        vec![(float, own - left[Junk]), (integer, own), (float, own), (integer, left[Entry])]
    };
    choices.into_iter().find(|(slot, among)| among.contains(*slot)).map(|(slot, _)| slot).into_iter().collect()
}

fn has_effects(function: &Function) -> bool {
    let mut stores = function.operations().flat_map(|operation| operation.known_stores());
    function.callees().next().is_some() || stores.any(|(address, _)| !address.is_in_frame())
}

fn width(module: &Module, left: &Contents, slot: Slot) -> u32 {
    let abi = &module.isa.abi;
    let narrowly_found = left[FoundNarrow] - left[FoundWide];
    let is_wide = (left[Wide] | left[Open] | (left[Entry] - narrowly_found)).contains(slot);
    match module.isa.register(slot).class {
        Class::Integer if abi.extended_words => 64,
        Class::Integer if left[Byte].contains(slot) => 8,
        Class::Integer if is_wide => 64,
        Class::Integer => 32,
        _ if (left[Wide] | left[Vector]).contains(slot) || abi.widened_floats => 64,
        _ if (left[Narrow] | narrowly_found & left[Entry]).contains(slot) => 32,
        _ => 64,
    }
}

/// Hand-written code may return anything. So may a piece that a compiler has moved out of its caller, which has no branch.
fn beyond_the_abi(module: &Module, function: &Function) -> SlotSet {
    let of_callee = |id: FunctionId| module.functions[id].results.possible;
    match function.has_branch() {
        _ if !module.is_compiled(function) || !function.is_whole() => module.isa.slots(),
        true => function.saved(),
        false => function.callees().filter_map(Callee::lifted).map(of_callee).fold(function.written(), |a, b| a | b),
    }
}

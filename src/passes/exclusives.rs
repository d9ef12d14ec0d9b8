//! Refuses the load-linked and store-conditional pairs that a compare-and-swap cannot replace.
//!
//! The swap succeeds if memory holds the linked value again, even after other writes. That cannot show if all that
//! happens between the two is to work out a new value from the old.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{BlockId, Fault, Function, Kind, Module, Operation};

const UNLINKED: &str = "a compare-and-swap cannot take the place of this store-conditional: \
    it must follow its load-linked with no call, barrier or other access between";

pub fn run(module: &mut Module) {
    module.refuse(|_, function| if function.is_whole() { unswappable_stores(function) } else { Vec::new() });
}

fn unswappable_stores(function: &Function) -> Vec<Fault> {
    let (mut faults, mut predecessors) = (Vec::new(), None);
    for (id, block) in &function.blocks {
        for (index, store) in
            block.operations.iter().enumerate().filter(|(_, found)| found.kind == Kind::StoreConditional)
        {
            if !is_linked(function, predecessors.get_or_insert_with(|| function.predecessors()), id, index) {
                faults.push(Fault::new(store.span.start, UNLINKED));
            }
        }
    }
    faults
}

/// Whether every way to the operation `index` of `block` comes from a load-linked, and only computes.
fn is_linked(
    function: &Function,
    predecessors: &SecondaryMap<BlockId, Vec<BlockId>>,
    block: BlockId,
    index: usize,
) -> bool {
    let (mut pending, mut seen) = (vec![(block, &function.blocks[block].operations[..index])], EntitySet::new());
    while let Some((block, operations)) = pending.pop() {
        match operations.iter().rfind(|operation| !only_computes(operation)) {
            Some(last) if last.kind == Kind::LoadLinked => continue,
            None if block != BlockId::ENTRY => {}
            _ => return false,
        }
        for &earlier in predecessors[block].iter().filter(|&&earlier| seen.insert(earlier)) {
            if function.blocks[earlier].terminator.call().is_some() {
                return false;
            }
            pending.push((earlier, &function.blocks[earlier].operations));
        }
    }
    true
}

fn only_computes(operation: &Operation) -> bool {
    let loads = operation.loads();
    let mut addresses = loads.iter().map(|load| &load.args[0]).chain(operation.stores().map(|(address, _)| address));
    operation.kind == Kind::Plain && addresses.all(|address| operation.known.value(address).is_in_frame())
}

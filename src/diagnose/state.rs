//! Whether each register lies where the description says. A compiler's move is re-encoded for every register.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::bench::Bench;
use crate::check::{Stepped, mutate};
use crate::isa::SlotSet;
use crate::read::Decoded;

pub fn check(bench: &Bench) -> Result<()> {
    for ty in ["long", "double"] {
        let body = bench.compile(&format!("{ty} second({ty} a, {ty} b) {{ return b; }}"))?;
        let copy = body.iter().find(|instruction| instruction.slots().len() == 2).with_context(|| {
            let texts: Vec<&str> = body.iter().map(|instruction| &*instruction.text).collect();
            format!("`{}` names no two registers of `registers.views`; see also `llvm.options`", texts.join("; "))
        })?;
        for variant in with_every_register(bench, copy) {
            copies(bench, variant)?;
        }
    }
    Ok(())
}

fn with_every_register(bench: &Bench, copy: &Decoded) -> Vec<Decoded> {
    let (mut rng, mut found, mut seen) = (SmallRng::seed_from_u64(0), vec![copy.clone()], copy.slots());
    let n_bits = 8 * copy.bytes.len();
    let mut next = 0;
    while let Some(parent) = found.get(next).cloned() {
        for flips in (0..n_bits).flat_map(|a| (0..a).map(move |b| vec![a, b]).chain([vec![a]])) {
            let mutant = mutate(&mut rng, bench.isa, &parent, &flips).filter(|mutant| mutant.form == copy.form);
            if let Some(mutant) =
                mutant.filter(|mutant| mutant.slots().len() == 2 && !(mutant.slots() - seen).is_empty())
            {
                seen |= mutant.slots();
                found.push(mutant);
            }
        }
        next += 1;
    }
    found
}

fn copies(bench: &Bench, copy: Decoded) -> Result<()> {
    let (before, text, named) = (bench.marked_registers(), copy.text.clone(), copy.slots());
    let Stepped::Finished(after) = bench.run(&[Arc::new(copy)], before.clone())? else { bail!("`{text}` faults") };
    let changed: SlotSet =
        bench.isa.slots().iter().filter(|&slot| before[usize::from(slot)] != after[usize::from(slot)]).collect();
    let lows: Vec<u64> = named.iter().map(|slot| after[usize::from(slot)] as u64).collect();
    let names: Vec<&str> = changed.iter().map(|slot| bench.name(slot)).collect();
    ensure!(
        changed.len() == 1 && (changed - named).is_empty() && lows[0] == lows[1],
        "`{text}` should copy one of its registers to the other, but what changed is [{}]; see `registers.at` and the order of the names",
        names.join(" ")
    );
    Ok(())
}

//! A sign that a candidate has gone wrong before it shows in any effect: it carries a value round a loop that the
//! reference never has. A right candidate may do so too, but seldom.

use rustc_hash::FxHashSet;

use super::machine::Words;
use super::trials::Trial;
use crate::effect::{Binary, Op, Ty, signed};
use crate::typed::{Kind, Node, Type, TypedFunction, Value};

/// Values are compared by their low bits, since the two functions may hold one at different widths.
const WIDTHS: [u32; 3] = [8, 16, 32];

/// Those that the reference has in one trial, each at every width.
pub struct Values(FxHashSet<(u32, u128)>);

impl Values {
    /// `None` if the trial works on vectors, whose partial sums are no guide.
    pub fn of(reference: &TypedFunction, trial: &mut Trial) -> Option<Values> {
        let mut all: FxHashSet<(Ty, u128)> = FxHashSet::default();
        let mut note = |words: &Words<u128>| {
            all.extend(reference.nodes.iter().zip(words).filter_map(|(node, word)| Some((node.ty?.held(), (*word)?))));
        };
        note(&trial.expected.words);
        trial.replay(reference, |step| note(step.words));
        let both_extensions = all.iter().flat_map(|&(ty, word)| [word, signed(word, ty.bits()) as u128]);
        let keys = both_extensions.flat_map(|word| WIDTHS.map(|bits| key(bits, word)));
        (!all.iter().any(|(ty, _)| ty.is_vector())).then(|| Values(keys.collect()))
    }

    pub fn has(&self, ty: Ty, word: u128) -> bool {
        self.0.contains(&key(ty.bits().min(32), word))
    }
}

fn key(bits: u32, word: u128) -> (u32, u128) {
    (bits, word & Ty::int(bits).mask())
}

/// For each block, the phis that may hold more than a count or a truth. Compilers count in ways of their own.
pub fn computed_phis(function: &TypedFunction) -> Vec<Vec<(usize, Ty)>> {
    let is_source = |Node { kind, args, .. }: &Node| match kind {
        Kind::Op(Op::Binary(Binary::Add)) => !matches!(args[1], Value::Constant(..)),
        Kind::Op(Op::Cast(_)) => false,
        Kind::Op(_) | Kind::Load => true,
        _ => false,
    };
    let mut is_computed: Vec<bool> = function.nodes.iter().map(is_source).collect();
    let takes_computed = |is_computed: &[bool], phi: usize| {
        let Node { kind, args, .. } = &function.nodes[phi];
        matches!(kind, Kind::Phi(_)) && args.iter().any(|arg| matches!(*arg, Value::Node(other) if is_computed[other]))
    };
    while let Some(phi) = (0..is_computed.len()).find(|&phi| !is_computed[phi] && takes_computed(&is_computed, phi)) {
        is_computed[phi] = true;
    }
    let typed = |&node: &usize| match function.nodes[node] {
        Node { kind: Kind::Phi(_), ty: Some(Type::Number(ty)), .. } if is_computed[node] && ty != Ty::BOOL => {
            Some((node, ty))
        }
        _ => None,
    };
    function.blocks.iter().map(|block| block.nodes.iter().filter_map(typed).collect()).collect()
}

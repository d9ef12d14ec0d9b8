//! Some jumps ignore the lowest bits of their target, where hand-written code may keep a tag. The port clears them too.
//!
//! A native function's address may need those bits. So where a pointer can lead to one, the port stops instead.

use crate::effect::{Binary, Compare, Expr, Op, Statement, Ty};
use crate::ir::{Module, Operation};

const ODD: &str = "jumped to an odd address, which may be a tagged one or a native function's";

pub fn run(module: &mut Module) {
    let (program, may_be_native) = (module.program, module.pointers.may_be_native || module.pointers.may_be_inferred);
    module.change_each(|function| {
        for block in function.blocks.values_mut() {
            let may_be_tagged = |jump: &Operation| jump.ignored_bits != 0 && !program.is_compiled_at(jump.span.start);
            let Some(jump) = block.operations.last_mut().filter(|jump| may_be_tagged(jump)) else { continue };
            if may_be_native { stop_if_odd(jump) } else { clear_bits(jump) }
        }
    });
}

fn clear_bits(jump: &mut Operation) {
    let mask = word(!jump.ignored_bits);
    for statement in &mut jump.effect.statements {
        if let Statement::Jump { target, .. } = statement {
            *target = target.binary(Binary::And, &mask);
        }
    }
}

fn stop_if_odd(jump: &mut Operation) {
    let Some(bits) = jump.computed_target().map(|target| target.binary(Binary::And, &word(jump.ignored_bits))) else {
        return;
    };
    let is_odd = Expr::new(Op::Compare(Compare::Ne), Ty::BOOL, vec![bits, word(0)]);
    jump.effect.statements.insert(0, Statement::Trap(is_odd));
    jump.stop = Some(ODD.into());
}

fn word(bits: u64) -> Expr {
    Expr::constant(Ty::I64, bits.into())
}

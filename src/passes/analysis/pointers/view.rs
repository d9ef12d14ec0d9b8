//! What one operation does with a pointer.

use super::link::{Holder, Holders, Link};
use super::sweep::Sweep;
use super::uses::Uses;
use crate::effect::{Binary, Expr, Op, Statement, Ty};
use crate::ir::{Operation, Value, displacement, slot_of, slots_read};
use crate::isa::Isa;

/// Picks the offsets in a frame whose addresses are followed.
pub type Origin = fn(i64) -> bool;

/// Each operation has its own list of them, so a large frame must not make that long.
const MOST_HOLDERS: usize = 32;

/// What one function has shown so far.
#[derive(Default)]
pub struct Found {
    pub uses: Uses,
    pub sweep: Sweep,
    /// Whether it stores the pointer outside its frame itself.
    pub stores_it: bool,
}

/// What holds just before the operation.
pub struct View<'a> {
    pub isa: &'a Isa,
    pub operation: &'a Operation,
    pub holders: &'a Holders,
    pub origin: Option<Origin>,
}

impl View<'_> {
    /// Returns the holders after it.
    pub fn apply(&self, found: &mut Found) -> Holders {
        let (stack_pointer, mut after) = (self.isa.abi.stack_pointer, self.holders.clone());
        for statement in &self.operation.effect.statements {
            statement.expressions().for_each(|expr| expr.visit(&mut |part| self.inspect(part, found)));
            let (holder, value) = match statement {
                Statement::Set { reg, value, .. } if slot_of(*reg) != stack_pointer => {
                    (Holder::Register(slot_of(*reg)), value)
                }
                Statement::Store { address, value } => {
                    found.uses.access(self.link(address), value.ty);
                    let Some(offset) = self.operation.known.value(address).offset() else {
                        if self.link(value).and_then(Link::direct).is_some() {
                            (found.stores_it, found.uses.is_kept) = (true, true);
                            found.uses.is_kept_in_variable |= self.operation.place(address).is_some();
                        }
                        continue;
                    };
                    (Holder::Spill(offset), value)
                }
                _ => continue,
            };
            match self.link(value) {
                Some(_) if matches!(holder, Holder::Spill(_)) && after.len() >= MOST_HOLDERS => {
                    found.uses.is_lost = true;
                }
                Some(link) => _ = after.insert(holder, link),
                None => _ = after.remove(&holder),
            };
            if self.link(value) == Some(Link::Moved) {
                found.sweep.copies.extend(self.sources(value).map(|source| (source, holder)));
            }
        }
        after
    }

    fn inspect(&self, part: &Expr, found: &mut Found) {
        let link = |expr: &Expr| self.link(expr).and_then(Link::direct);
        let is_unrelated = |expr: &Expr| link(expr).is_none() && self.operation.known.value(expr).constant().is_none();
        let is_moved = |expr: &Expr| link(expr) == Some(Link::Moved);
        let measured = match (part.op, &part.args[..]) {
            (Op::Load, [address]) => {
                found.uses.access(link(address), part.ty);
                if part.ty == Ty::I64 && is_moved(address) {
                    found.sweep.loading_words.extend(self.sources(address));
                }
                return;
            }
            (Op::Compare(_), [a, b]) if is_moved(a) && is_unrelated(b) => a,
            (Op::Compare(_), [a, b]) if is_moved(b) && is_unrelated(a) => b,
            (Op::Binary(Binary::Sub), [a, b]) if link(b).is_some() && is_unrelated(a) => b,
            _ => return,
        };
        found.sweep.measured.extend(self.sources(measured));
    }

    /// Those by which `expr` is tied to the pointer.
    fn sources(&self, expr: &Expr) -> impl Iterator<Item = Holder> {
        let spill = expr
            .args
            .first()
            .filter(|_| expr.op == Op::Load)
            .and_then(|from| self.operation.known.value(from).offset());
        let all = slots_read(expr).iter().map(Holder::Register).chain(spill.map(Holder::Spill));
        all.filter(|holder| self.holders.contains_key(holder))
    }

    fn link(&self, expr: &Expr) -> Option<Link> {
        if expr.ty.bits() < 64 {
            return None;
        }
        match (self.operation.known.value(expr), self.origin) {
            (Value::Frame(offset), Some(origin)) => return origin(offset).then_some(Link::At(offset)),
            (Value::Indexed(offset), Some(origin)) => return origin(offset).then_some(Link::Moved),
            _ => {}
        }
        match (expr.op, &expr.args[..]) {
            (Op::Read(reg), _) => self.holders.get(&Holder::Register(slot_of(reg))).copied(),
            (Op::Load, [address]) => match self.operation.known.value(address).offset() {
                Some(offset) => self.holders.get(&Holder::Spill(offset)).copied(),
                None => (self.link(address) == Some(Link::Below(0))).then_some(Link::At(0)),
            },
            _ if let Some((base, distance)) = displacement(expr) => Some(self.link(base)?.plus(distance)),
            (Op::Select, [_, a, b]) => [a, b].into_iter().filter_map(|arg| self.link(arg)).reduce(Link::or),
            // A difference is no address.
            (Op::Binary(Binary::Sub), [_, b]) if self.link(b).is_some() => None,
            (_, args) => args.iter().find_map(|arg| self.link(arg)?.direct()).map(|_| Link::Moved),
        }
    }
}

//! Typed expressions, shared by reference.

use std::ops::Deref;
use std::sync::Arc;

use super::{Binary, Cast, Op, Reg, Routine, Ty, low_bits};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr(Arc<ExprNode>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ExprNode {
    pub ty: Ty,
    pub op: Op,
    pub args: Vec<Expr>,
    /// The number of nodes, counting a shared one at each use.
    pub size: u32,
}

impl Deref for Expr {
    type Target = ExprNode;

    fn deref(&self) -> &ExprNode {
        &self.0
    }
}

impl Expr {
    pub fn new(op: Op, ty: Ty, args: Vec<Expr>) -> Expr {
        let size = args.iter().fold(1u32, |size, arg| size.saturating_add(arg.size));
        Expr(Arc::new(ExprNode { ty, op, args, size }))
    }

    pub fn leaf(op: Op, ty: Ty) -> Expr {
        Expr::new(op, ty, Vec::new())
    }

    pub fn constant(ty: Ty, lane: u128) -> Expr {
        Expr::leaf(Op::Const(lane & low_bits(ty.lane_bits)), ty)
    }

    pub fn read(reg: Reg, ty: Ty) -> Expr {
        Expr::leaf(Op::Read(reg), ty)
    }

    pub fn binary(&self, op: Binary, other: &Expr) -> Expr {
        Expr::new(Op::Binary(op), self.ty, vec![self.clone(), other.clone()])
    }

    pub fn select(&self, then: &Expr, otherwise: &Expr) -> Expr {
        Expr::new(Op::Select, then.ty, vec![self.clone(), then.clone(), otherwise.clone()])
    }

    pub fn inverted(&self) -> Expr {
        self.binary(Binary::Xor, &Expr::constant(self.ty, u128::MAX))
    }

    /// Converts to `ty`. A leaf can be read at any type, so it often needs no cast.
    pub fn cast(&self, cast: Cast, ty: Ty) -> Expr {
        let scalars = !ty.is_vector() && !self.ty.is_vector();
        let same_bits = cast == Cast::Bitcast;
        let low_bits_only = same_bits || (cast == Cast::Trunc && scalars);
        match self.op {
            _ if self.ty == ty => self.clone(),
            Op::Read(_) if low_bits_only => Expr::leaf(self.op, ty),
            Op::Immediate(_) if low_bits_only && scalars => Expr::leaf(self.op, ty),
            Op::Const(lane) if low_bits_only && ty.lanes == self.ty.lanes => Expr::constant(ty, lane),
            Op::Load if same_bits && ty.lane_bits > 1 => Expr::new(Op::Load, ty, self.args.clone()),
            Op::Cast(Cast::Bitcast) if same_bits => self.args[0].cast(cast, ty),
            _ => Expr::new(Op::Cast(cast), ty, vec![self.clone()]),
        }
    }

    /// The low bits of this value, read as `ty`.
    pub fn low(&self, ty: Ty) -> Expr {
        self.cast(Cast::Bitcast, Ty::int(self.ty.bits())).cast(Cast::Trunc, Ty::int(ty.bits())).cast(Cast::Bitcast, ty)
    }

    pub fn extract(&self, lane: u32) -> Expr {
        Expr::new(Op::Extract(lane as u8), self.ty.lane(), vec![self.clone()])
    }

    pub fn insert(&self, lane: u32, value: &Expr) -> Expr {
        Expr::new(Op::Insert(lane as u8), self.ty, vec![self.clone(), value.clone()])
    }

    pub fn shuffle(&self, other: &Expr, lanes: impl IntoIterator<Item = u32>) -> Expr {
        let (mut picks, mut n_lanes) = ([0; 16], 0);
        for (pick, lane) in picks.iter_mut().zip(lanes) {
            *pick = lane as u8;
            n_lanes += 1;
        }
        Expr::new(Op::Shuffle(picks), self.ty.times(n_lanes), vec![self.clone(), other.clone()])
    }

    /// The type that its spelling names, where the result's leaves that open.
    pub fn source(&self) -> Ty {
        self.args[usize::from(matches!(self.op, Op::Routine(Routine::Crc32 | Routine::Crc32C)))].ty
    }

    /// The lane numbers that are part of its operation.
    pub fn lanes(&self) -> &[u8] {
        match &self.op {
            Op::Extract(lane) | Op::Insert(lane) => std::slice::from_ref(lane),
            Op::Shuffle(picks) => &picks[..self.ty.lanes as usize],
            _ => &[],
        }
    }

    /// Visits this node and all below it, parents first.
    pub fn visit(&self, visitor: &mut impl FnMut(&Expr)) {
        visitor(self);
        self.args.iter().for_each(|arg| arg.visit(visitor));
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// The same operation on other arguments.
    pub fn with_args(&self, args: Vec<Expr>) -> Expr {
        match self.op {
            Op::Cast(cast) => args[0].cast(cast, self.ty),
            op => Expr::new(op, self.ty, args),
        }
    }

    pub fn fill(&self, holes: &[&Expr]) -> Expr {
        match self.op {
            Op::Hole(index) => holes[usize::from(index)].clone(),
            _ => self.with_args(self.args.iter().map(|arg| arg.fill(holes)).collect()),
        }
    }

    /// Whether `actual` is this expression's `value`, give or take the bits of a computed NaN.
    pub fn agrees(&self, value: u128, actual: u128) -> bool {
        value == actual
            || (self.ty.float
                && self.ty.canonical_nans(value) == self.ty.canonical_nans(actual)
                && self.any(&|expr| expr.op.computes_float()))
    }
}

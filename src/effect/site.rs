//! The places in an effect that can change without changing its shape: constants, operands and lane numbers.

use rustc_hash::FxHashMap;

use super::{Effect, Expr, Op, Statement, Ty};

/// A node is named by its value, so a site in a shared one is the same site at each use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// The register that the statement with this index writes.
    Destination(usize),
    /// A leaf that is a statement's first or second expression.
    Root(usize, usize),
    Argument(Expr, usize),
    Lane(Expr, usize),
}

/// A leaf for each of some sites.
pub type Fillings = FxHashMap<Site, Op>;

impl Site {
    pub fn node(&self) -> Option<&Expr> {
        match self {
            Site::Argument(node, _) | Site::Lane(node, _) => Some(node),
            _ => None,
        }
    }
}

impl Effect {
    /// What stands at `site`, as a leaf. A destination is a read of it, and a lane number a constant byte.
    pub fn at(&self, site: &Site) -> Option<Expr> {
        match site {
            Site::Destination(index) => match &self.statements[*index] {
                Statement::Set { reg, value, .. } => Some(Expr::read(*reg, value.ty)),
                _ => None,
            },
            Site::Root(index, nth) => self.statements[*index].expressions().nth(*nth).cloned(),
            Site::Argument(node, index) => node.args.get(*index).cloned(),
            Site::Lane(node, index) => Some(Expr::constant(Ty::int(8), (*node.lanes().get(*index)?).into())),
        }
    }

    /// The same effect with other leaves at some sites.
    pub fn refilled(&self, fillings: &Fillings) -> Effect {
        let refill = |(index, statement): (usize, &Statement)| {
            let mut roots = (0..).map(|nth| Site::Root(index, nth));
            statement.map(
                |reg| match fillings.get(&Site::Destination(index)) {
                    Some(&Op::Read(other)) => other,
                    _ => reg,
                },
                |expr| refilled(expr, roots.next().as_ref(), fillings),
            )
        };
        Effect { statements: self.statements.iter().enumerate().map(refill).collect() }
    }
}

fn refilled(expr: &Expr, site: Option<&Site>, fillings: &Fillings) -> Expr {
    if let Some(&leaf) = site.and_then(|site| fillings.get(site)) {
        return Expr::leaf(leaf, expr.ty);
    }
    let lane = |index: usize, old: u8| match fillings.get(&Site::Lane(expr.clone(), index)) {
        Some(&Op::Const(new)) => new as u8,
        _ => old,
    };
    let op = match expr.op {
        Op::Extract(old) => Op::Extract(lane(0, old)),
        Op::Insert(old) => Op::Insert(lane(0, old)),
        Op::Shuffle(picks) => Op::Shuffle(std::array::from_fn(|index| lane(index, picks[index]))),
        op => op,
    };
    let argument = |(index, arg)| refilled(arg, Some(&Site::Argument(expr.clone(), index)), fillings);
    Expr::new(op, expr.ty, expr.args.iter().enumerate().map(argument).collect())
}

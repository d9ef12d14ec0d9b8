//! The unknowns of a sketch, and what each may become.

use z3::Model;
use z3::ast::{BV, Bool};

use crate::effect::bits::{number, value_in};
use crate::effect::{Cast, Effect, Expr, Fillings, Inputs, Op, Reg, Site, low_bits};

pub struct Holes(pub Vec<Hole>);

pub struct Hole {
    pub site: Site,
    /// What the guess has here.
    own: Expr,
    choices: Vec<Op>,
    /// The operand that the model was looking at.
    aligned: Option<Op>,
    /// An index into `choices`; past their end it means `constant`.
    selector: BV,
    constant: Option<BV>,
}

/// How far from the guess a filling may stray.
#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    Aligned,
    Choices,
    Constants,
}

/// What may stand at `site`. `operands` are the leaves that exist. Free constants are not listed.
pub fn choices(effect: &Effect, site: &Site, operands: &[Op]) -> Vec<Op> {
    let Some(own) = effect.at(site) else { return Vec::new() };
    // Any of a hundred registers might be implicit, so they are offered only where the guess expects one.
    let expects_slot = matches!(own.op, Op::Read(Reg::Slot(_))) || own.ty.bits() == 1;
    let is_plausible = |leaf: &Op| expects_slot || !matches!(leaf, Op::Read(Reg::Slot(_)));
    let operands = operands.iter().copied().filter(is_plausible);
    match site {
        Site::Lane(node, _) => {
            let n_sources = if matches!(node.op, Op::Shuffle(_)) { 2 } else { 1 };
            (0..n_sources * node.args[0].ty.lanes).map(|lane| Op::Const(lane.into())).collect()
        }
        Site::Destination(_) => operands.filter(|leaf| matches!(leaf, Op::Read(_))).collect(),
        Site::Root(..) | Site::Argument(..) => {
            let (ty, ones) = (own.ty, low_bits(own.ty.lane_bits));
            let usual = [0, 1, ones, ones >> 1, ones ^ ones >> 1].into_iter().chain(ty.float.then(|| ty.nan()));
            let guessed = Some(own.op).filter(|op| matches!(op, Op::Const(_)));
            let mut leaves: Vec<Op> = Vec::new();
            for leaf in operands.chain(usual.map(Op::Const)).chain(guessed) {
                if leaf.argument_types(ty, ty).is_some() && !leaves.contains(&leaf) {
                    leaves.push(leaf);
                }
            }
            leaves
        }
    }
}

impl Hole {
    pub fn new(effect: &Effect, site: Site, aligned: Option<Op>, operands: &[Op]) -> Option<Hole> {
        let (own, mut choices) = (effect.at(&site)?, choices(effect, &site, operands));
        let is_value = matches!(site, Site::Root(..) | Site::Argument(..));
        if let Some(Op::Const(literal)) = aligned.filter(|_| is_value && !own.ty.float) {
            choices.push(Op::Const(literal & low_bits(own.ty.lane_bits)));
        }
        // The solver cannot work back through an opaque operation, and would try constants one by one.
        let hides = |part: &Expr| is_opaque(part.op) && part.any(&|below| Some(below) == site.node());
        let is_free = is_value && !own.ty.float && !effect.expressions().any(|expr| expr.any(&hides));
        Some(Hole {
            constant: is_free.then(|| BV::fresh_const("constant", own.ty.lane_bits)),
            selector: BV::fresh_const("selector", 8),
            site,
            own,
            choices,
            aligned,
        })
    }

    /// Each choice, with the condition that it is the one taken.
    pub fn cases(&self) -> impl Iterator<Item = (Bool, Op)> {
        self.choices.iter().zip(0..).map(|(&choice, index)| (self.selector.eq(number(index, 8)), choice))
    }

    pub fn lanes(&self, inputs: &dyn Inputs) -> Option<Vec<BV>> {
        let ty = self.own.ty;
        let mut lanes = vec![self.constant.clone().unwrap_or_else(|| number(0, ty.lane_bits)); ty.lanes as usize];
        for (is_taken, choice) in self.cases() {
            let value = Expr::leaf(choice, ty).eval(inputs)?;
            for (other, lane) in lanes.iter_mut().zip(0..) {
                *other = is_taken.ite(&number(ty.get(value, lane), ty.lane_bits), other);
            }
        }
        Some(lanes)
    }

    fn is(&self, leaf: Option<Op>) -> Bool {
        let matching = self.cases().find(|(_, choice)| Some(*choice) == leaf);
        matching.map_or(Bool::from_bool(false), |(is_taken, _)| is_taken)
    }

    fn is_choice(&self) -> Bool {
        self.selector.bvult(number(self.choices.len() as u128, 8))
    }

    /// Tests cannot tell a threshold of 1000 from one of 1001, so a constant must be small or a mask.
    fn is_natural(&self) -> Bool {
        let Some(constant) = &self.constant else { return self.is_choice() };
        let bits = constant.get_size();
        let is_small = |value: &BV| value.bvule(number(255, bits));
        let is_run = |value: &BV| value.bvadd(value.bvand(value.bvneg())).bvand(value).eq(number(0, bits));
        Bool::or(&[is_small(constant), is_small(&constant.bvneg()), is_run(constant), is_run(&constant.bvnot())])
    }
}

impl Holes {
    pub fn at(&self, site: &Site) -> Option<&Hole> {
        self.0.iter().find(|hole| hole.site == *site)
    }

    pub fn lie_in(&self, expr: &Expr) -> bool {
        expr.any(&|part| self.0.iter().any(|hole| hole.site.node() == Some(part)))
    }

    pub fn stay_within(&self, freedom: Freedom, max_changes: usize) -> Bool {
        let allowed = self.0.iter().map(|hole| match freedom {
            Freedom::Aligned => hole.is(Some(hole.own.op)) | hole.is(hole.aligned),
            Freedom::Choices => hole.is_choice(),
            Freedom::Constants => hole.is_natural(),
        });
        let changes = self.0.iter().map(|hole| hole.is(Some(hole.own.op)).ite(&number(0, 8), &number(1, 8)));
        let n_changes = changes.fold(number(0, 8), |sum, change| sum.bvadd(change));
        Bool::and(&allowed.collect::<Vec<_>>()) & n_changes.bvule(number(max_changes.min(255) as u128, 8))
    }

    pub fn n_changes(&self, fillings: &Fillings) -> usize {
        self.0.iter().filter(|hole| fillings[&hole.site] != hole.own.op).count()
    }

    /// The filling that `model` gives, and the condition that picks it out.
    pub fn read(&self, model: &Model) -> Option<(Fillings, Bool)> {
        let (mut fillings, mut conditions) = (Fillings::default(), Vec::new());
        for hole in &self.0 {
            let (condition, leaf) = match hole.cases().nth(value_in(model, &hole.selector)? as usize) {
                Some(case) => case,
                None => {
                    let constant = hole.constant.as_ref()?;
                    let value = value_in(model, constant)?;
                    (hole.is_choice().not() & constant.eq(number(value, constant.get_size())), Op::Const(value))
                }
            };
            fillings.insert(hole.site.clone(), leaf);
            conditions.push(condition);
        }
        Some((fillings, Bool::and(&conditions)))
    }
}

/// Whether the solver must suppose the result of `op`, and be corrected.
pub fn is_opaque(op: Op) -> bool {
    let is_integer = |cast| matches!(cast, Cast::ZExt | Cast::SExt | Cast::Trunc | Cast::Bitcast);
    matches!(op, Op::FloatBinary(_) | Op::FloatUnary(_) | Op::Fma | Op::FloatCompare(_))
        || matches!(op, Op::FixedPoint(_) | Op::Routine(_) | Op::FloatRoutine(_) | Op::Directed(..))
        || matches!(op, Op::Cast(cast) if !is_integer(cast))
}

//! What may fill an idiom's holes: the instruction's inputs, seen in each likely way.

use std::cell::Cell;
use std::rc::Rc;

use crate::effect::{Binary, Cast, Compare, Expr, Op, Reg, Ty};
use crate::isa::SlotSet;

const EXTENDED: Ty = Ty::float(80);

#[derive(Clone, Debug)]
pub struct Input {
    /// All of it, as an integer.
    pub whole: Expr,
    pub kind: Kind,
    /// Set where it is half of something too wide for one value.
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Integer,
    /// A float or vector register.
    Lanes,
    Memory,
}

#[derive(Clone, Default)]
pub struct Pools {
    pub inputs: Vec<Input>,
    pub n_immediates: u8,
    /// The numbers in the form: lane indices, or immediates that were pinned.
    pub literals: Vec<u64>,
    pub flags: SlotSet,
    /// Whether floats of 16 bits are worth trying.
    pub has_halves: bool,
    /// Outputs already explained, from which flags often follow.
    pub results: Vec<Expr>,
    /// Values from the effects of other forms, which are tried as they stand.
    pub borrowed: Vec<Expr>,
    /// How many candidates the whole search has tried in vain.
    pub n_tried: Rc<Cell<u64>>,
}

impl Pools {
    pub fn get(&self, pool: char, ty: Ty) -> Vec<Expr> {
        let constants =
            |values: &[i128]| values.iter().map(|&value| Expr::constant(ty, value as u128)).collect::<Vec<_>>();
        let union = |pools: &str| pools.chars().flat_map(|pool| self.get(pool, ty)).collect();
        match pool {
            // Plain, and plain or zero.
            'p' => self.inputs.iter().flat_map(|input| self.plain(input, ty)).collect(),
            'z' if ty != EXTENDED => [union("p"), union("i"), constants(&[0])].concat(),
            // All of an integer register, whatever view names it; and widened.
            'u' if ty == Ty::I64 => {
                let registers = self.inputs.iter().filter(|input| input.kind == Kind::Integer);
                registers.map(|input| Expr::leaf(input.whole.op, ty)).collect()
            }
            'w' if ty == EXTENDED => self.inputs.iter().flat_map(extended).collect(),
            'w' => self.inputs.iter().flat_map(|input| widened(input, ty)).collect(),
            // The even and the odd lanes, widened; and tables of bytes.
            'e' | 'd' => self.inputs.iter().flat_map(|input| alternate(input, ty, u32::from(pool == 'd'))).collect(),
            'b' if ty == Ty::int(8).times(16) => union("p"),
            'i' => self.immediates(ty),
            'a' if ty == Ty::I64 => vec![Expr::leaf(Op::Next, ty), Expr::leaf(Op::Pc, ty)],
            'l' => self.across_lanes(ty),
            // Any value; any shift count; a shifted value; any operand of a comparison.
            'v' | 'z' if ty == EXTENDED => [union("pw"), constants(&[0])].concat(),
            'v' if ty.float => union("pli"),
            'v' => [union("pwlai"), constants(&[1, -1])].concat(),
            'c' => [
                union("ipw"),
                self.whole_register_counts(ty),
                constants(&[1, 2, 3, 12, ty.lane_bits as i128 / 2, ty.lane_bits as i128 - 1]),
            ]
            .concat(),
            'm' => self.shifted(ty),
            'o' => [union("p"), constants(&[0, 1]), union("iwm")].concat(),
            'f' if !ty.is_vector() && !ty.float => {
                let flags = self.flags.iter().map(|slot| Expr::read(Reg::Slot(slot), Ty::BOOL));
                self.conditions().cloned().chain(flags).map(|flag| flag.cast(Cast::ZExt, ty)).collect()
            }
            'r' => self.results.iter().filter(|result| result.ty == ty).cloned().collect(),
            // The steps on the way to those.
            'q' => {
                let mut steps = Vec::new();
                let mut note = |step: &Expr| {
                    steps
                        .extend((step.ty == ty && !step.args.is_empty() && !steps.contains(step)).then(|| step.clone()))
                };
                self.results.iter().for_each(|result| result.visit(&mut note));
                steps
            }
            // Singles that are held as doubles.
            's' if ty == Ty::float(32) => {
                self.get('p', Ty::float(64)).iter().map(|wide| wide.cast(Cast::FpTrunc, ty)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Floats of 16 and 80 bits are tried only where there is a sign of them.
    pub fn may_hold(&self, ty: Ty) -> bool {
        match (ty.float, ty.lane_bits) {
            (true, 16) => self.has_halves,
            (_, 80) => self.inputs.iter().any(|input| input.whole.ty.bits() == 80),
            _ => true,
        }
    }

    /// The inputs of one bit.
    pub fn conditions(&self) -> impl Iterator<Item = &Expr> {
        self.inputs.iter().map(|input| &input.whole).filter(|whole| whole.ty == Ty::BOOL)
    }

    pub fn borrowed(&self, ty: Ty) -> impl Iterator<Item = Expr> {
        self.borrowed.iter().filter(move |value| value.ty == ty).cloned()
    }

    fn plain(&self, input: &Input, ty: Ty) -> Vec<Expr> {
        let (whole, bits) = (&input.whole, input.whole.ty.bits());
        if bits < ty.bits() || (input.kind == Kind::Integer && ty.float) || (bits == 80 && ty.bits() != 80) {
            return Vec::new();
        }
        let mut views = vec![whole.low(ty)];
        if input.kind == Kind::Integer && ty == Ty::int(8) && bits > 8 {
            views.push(lane_of(whole, ty, 1));
        }
        // A single in a double's register may count as NaN unless the bits above it are all set.
        if input.kind == Kind::Lanes && ty == Ty::float(32) && bits == 64 {
            let above = vec![lane_of(whole, Ty::int(32), 1), Expr::constant(Ty::int(32), u128::MAX)];
            views.push(
                Expr::new(Op::Compare(Compare::Eq), Ty::BOOL, above).select(&views[0], &Expr::constant(ty, ty.nan())),
            );
        }
        if input.kind == Kind::Lanes && ty == Ty::float(16) && bits == 64 {
            let above =
                vec![whole.binary(Binary::AShr, &Expr::constant(Ty::I64, 16)), Expr::constant(Ty::I64, u128::MAX)];
            views.push(
                Expr::new(Op::Compare(Compare::Eq), Ty::BOOL, above).select(&views[0], &Expr::constant(ty, ty.nan())),
            );
        }
        views
    }

    fn immediates(&self, ty: Ty) -> Vec<Expr> {
        let placeholders =
            (0..self.n_immediates).filter(|_| ty.lane_bits <= 64).map(|index| Expr::leaf(Op::Immediate(index), ty));
        placeholders.chain(self.literals.iter().map(|&literal| Expr::constant(ty, literal.into()))).collect()
    }

    fn shifted(&self, ty: Ty) -> Vec<Expr> {
        let mut shifted = Vec::new();
        let small = [1, 2, 3].map(|count| Expr::constant(ty, count)).into_iter().filter(|_| !ty.is_vector());
        let counts = if self.n_immediates > 0 {
            self.immediates(ty)
        } else {
            self.immediates(ty).into_iter().chain(small).collect()
        };
        for count in counts.iter().filter(|_| !ty.float) {
            for value in self.get('p', ty).iter().chain(&self.immediates(ty)) {
                shifted.extend([Binary::Shl, Binary::LShr, Binary::AShr].map(|op| value.binary(op, count)));
                let rotated = vec![value.clone(), value.clone(), count.clone()];
                shifted.push(Expr::new(Op::Funnel(crate::effect::Funnel::Right), ty, rotated));
            }
            shifted.extend(self.get('w', ty).iter().map(|value| value.binary(Binary::Shl, count)));
        }
        let upper = |immediate: &Expr| immediate.binary(Binary::Shl, &Expr::constant(ty, 16));
        shifted.extend(self.immediates(ty).iter().filter(|_| ty == Ty::I64).map(upper));
        shifted
    }

    /// One count for all lanes, in the low half of a vector.
    fn whole_register_counts(&self, ty: Ty) -> Vec<Expr> {
        let vectors = self.inputs.iter().filter(|input| {
            ty.is_vector() && !ty.float && input.kind != Kind::Integer && input.whole.ty.bits() >= ty.bits().max(64)
        });
        let capped = vectors.map(|input| input.whole.low(Ty::I64).binary(Binary::UMin, &Expr::constant(Ty::I64, 64)));
        capped.map(|count| splat(&count.cast(Cast::Trunc, ty.lane()), ty)).collect()
    }

    /// Single lanes, upper halves, broadcasts, and the even and odd lanes of two vectors.
    fn across_lanes(&self, ty: Ty) -> Vec<Expr> {
        let mut found = Vec::new();
        for input in self.inputs.iter().filter(|input| input.whole.ty.bits().is_power_of_two()) {
            let (whole, lane) = (&input.whole, ty.lane());
            let n_lanes = whole.ty.bits() / lane.bits();
            if input.kind != Kind::Integer && n_lanes > 1 && lane.bits() > 1 {
                let named =
                    self.literals.iter().map(|&index| index as u32 % n_lanes).chain((!ty.is_vector()).then_some(1));
                found.extend(named.map(|index| splat(&lane_of(whole, lane, index), ty)));
            }
            if ty.is_vector() && input.kind != Kind::Lanes && n_lanes >= 1 {
                found.push(splat(&whole.low(lane), ty));
            }
            if ty.is_vector() && n_lanes >= 2 * ty.lanes {
                found.push(upper_half(whole, ty));
            }
            // The lanes that follow those which widening would take first.
            for part in [16, 8].map(|bits| ty.of(Ty::int(bits))) {
                if ty.is_vector() && !ty.float && 4 * part.bits() <= ty.bits() && 2 * part.bits() <= whole.ty.bits() {
                    found.extend(
                        extensions(&upper_half(whole, part), ty).into_iter().filter(|_| input.kind != Kind::Integer),
                    );
                }
            }
            // A narrower named lane, widened.
            for bits in
                [32, 16, 8].into_iter().filter(|&bits| !ty.float && bits < lane.bits() && whole.ty.bits() == 128)
            {
                let picked =
                    self.literals.iter().map(|&index| lane_of(whole, Ty::int(bits), index as u32 % (128 / bits)));
                found.extend(picked.flat_map(|picked| extensions(&picked, lane)).map(|wide| splat(&wide, ty)));
            }
        }
        let vectors: Vec<Expr> = self.get('p', ty).into_iter().filter(|_| ty.is_vector()).collect();
        for (second, first) in
            vectors.iter().enumerate().flat_map(|(index, b)| vectors[..index].iter().rev().map(move |a| (b, a)))
        {
            for (a, b) in [(first, second), (second, first)] {
                found.extend([0, 1].map(|odd| a.shuffle(b, (0..ty.lanes).map(|lane| 2 * lane + odd))));
            }
        }
        found
    }
}

fn widened(input: &Input, ty: Ty) -> Vec<Expr> {
    let (whole, bits) = (&input.whole, input.whole.ty.bits());
    let mut narrow = Vec::new();
    for lane_bits in [32, 16, 8].into_iter().filter(|&lane_bits| !ty.float && lane_bits < ty.lane_bits) {
        let part = ty.of(Ty::int(lane_bits));
        let suits = match input.kind {
            Kind::Integer => !ty.is_vector(),
            Kind::Lanes | Kind::Memory => ty.is_vector() || part.bits() == bits,
        };
        if !suits || part.bits() > bits {
            continue;
        }
        narrow.push(whole.low(part));
        if ty.is_vector() && 2 * lane_bits == ty.lane_bits && ty.bits() <= bits {
            let all = whole.low(part.times(2 * ty.lanes));
            narrow.push(upper_half(whole, part));
            narrow.extend([0, 1].map(|odd| all.shuffle(&all, (0..ty.lanes).map(|lane| 2 * lane + odd))));
        } else if lane_bits == 8 && bits == 16 && !ty.is_vector() {
            narrow.push(lane_of(whole, part, 1));
        }
    }
    narrow.iter().flat_map(|part| extensions(part, ty)).collect()
}

/// What is in memory, as a float of 80 bits.
fn extended(input: &Input) -> Vec<Expr> {
    let (whole, bits) = (&input.whole, input.whole.ty.bits());
    let float = [32, 64].contains(&bits).then(|| whole.low(Ty::float(bits)).cast(Cast::FpExt, EXTENDED));
    let integer = (bits <= 64).then(|| whole.cast(Cast::SiToFp, EXTENDED));
    float.into_iter().chain(integer).filter(|_| input.kind == Kind::Memory).collect()
}

fn alternate(input: &Input, ty: Ty, first: u32) -> Vec<Expr> {
    let all = Ty::int(ty.lane_bits / 2).times(2 * ty.lanes);
    if !ty.is_vector()
        || ty.float
        || !all.is_valid()
        || input.kind == Kind::Integer
        || input.whole.ty.bits() < ty.bits()
    {
        return Vec::new();
    }
    let all = input.whole.low(all);
    extensions(&all.shuffle(&all, (0..ty.lanes).map(|lane| 2 * lane + first)), ty).into()
}

fn extensions(narrow: &Expr, ty: Ty) -> [Expr; 2] {
    [Cast::ZExt, Cast::SExt].map(|cast| narrow.cast(cast, ty))
}

fn lane_of(whole: &Expr, lane: Ty, index: u32) -> Expr {
    let n_lanes = if whole.ty.bits() == 128 { 128 / lane.bits() } else { (index + 1).next_power_of_two().max(2) };
    whole.low(lane.times(n_lanes)).extract(index)
}

fn upper_half(whole: &Expr, ty: Ty) -> Expr {
    let both = whole.low(ty.times(2 * ty.lanes));
    both.shuffle(&both, ty.lanes..2 * ty.lanes)
}

fn splat(lane: &Expr, ty: Ty) -> Expr {
    if ty.is_vector() { Expr::new(Op::Splat, ty, vec![lane.clone()]) } else { lane.clone() }
}

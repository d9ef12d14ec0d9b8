//! The operations of the effect language, and their typing rules.
//!
//! Each is named after the LLVM instruction or intrinsic that it becomes. Unlike LLVM's, all are
//! total, so no effect can give poison: a shift past the width shifts every bit out, `x / 0` is 0,
//! `x % 0` is `x`, and signed division wraps.

use super::Ty;

macro_rules! named {
    ($(#[$doc:meta])* $family:ident { $($variant:ident = $name:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $family { $($variant),* }

        impl $family {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

named!(Binary {
    Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
    Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
    SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
    SAddSat = "sadd.sat", UAddSat = "uadd.sat", SSubSat = "ssub.sat", USubSat = "usub.sat",
});

named!(Unary { Abs = "abs", CtPop = "ctpop", Ctlz = "ctlz", Cttz = "cttz", BSwap = "bswap", BitReverse = "bitreverse" });

named!(Funnel { Left = "fshl", Right = "fshr" });

named!(FloatBinary {
    Add = "fadd", Sub = "fsub", Mul = "fmul", Div = "fdiv", Minimum = "minimum", Maximum = "maximum",
    CopySign = "copysign",
});

named!(FloatUnary {
    Neg = "fneg", Abs = "fabs", Sqrt = "sqrt", Floor = "floor", Ceil = "ceil", Trunc = "ftrunc",
    Round = "round", RoundEven = "roundeven",
});

named!(Compare {
    Eq = "eq", Ne = "ne", Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
});

named!(Overflow {
    SAdd = "sadd.overflow", UAdd = "uadd.overflow", SSub = "ssub.overflow",
    SMul = "smul.overflow", UMul = "umul.overflow",
});

named!(
    /// In LLVM's order: counting from 1, the bits mean equal, greater, less and unordered.
    FloatCompare {
        Oeq = "foeq", Ogt = "fogt", Oge = "foge", Olt = "folt", Ole = "fole", One = "fone", Ord = "ford",
        Uno = "funo", Ueq = "fueq", Ugt = "fugt", Uge = "fuge", Ult = "fult", Ule = "fule", Une = "fune",
    }
);

named!(Cast {
    ZExt = "zext", SExt = "sext", Trunc = "trunc", Bitcast = "bitcast", SiToFp = "sitofp", UiToFp = "uitofp",
    FpToSi = "fptosi.sat", FpToUi = "fptoui.sat", FpExt = "fpext", FpTrunc = "fptrunc",
});

named!(
    /// What a write does with the bits of the register above the value.
    Upper { Zero = "set", Sign = "set.sext", Ones = "set.ones", Keep = "merge" }
);

/// The operations that can fold a vector into one lane.
pub const REDUCTIONS: [Binary; 5] = [Binary::Add, Binary::SMin, Binary::SMax, Binary::UMin, Binary::UMax];

/// A register: one of the form's operands, or a slot that the instruction uses without naming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reg {
    Operand(u8),
    /// The upper half of an operand whose register is too wide for one value.
    Above(u8),
    Slot(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The same bits in every lane.
    Const(u128),
    /// A register's low bits, as they were before the instruction.
    Read(Reg),
    /// An immediate's low bits, in every lane.
    Immediate(u8),
    /// The address of this instruction.
    Pc,
    /// The address of the one after it.
    Next,
    /// A parameter of an idiom. No finished effect has one.
    Hole(u8),
    Load,
    Binary(Binary),
    Unary(Unary),
    Funnel(Funnel),
    FloatBinary(FloatBinary),
    FloatUnary(FloatUnary),
    Fma,
    Compare(Compare),
    Overflow(Overflow),
    FloatCompare(FloatCompare),
    Cast(Cast),
    Select,
    Splat,
    Reduce(Binary),
    Extract(u8),
    Insert(u8),
    /// Lanes picked from two vectors laid end to end.
    Shuffle([u8; 16]),
    /// Lanes of the first vector picked by those of the second; 0 where out of range.
    Lookup,
}

impl Op {
    /// Whether the result type leaves the arguments' type open, so that the spelling gives it.
    pub fn names_source(self) -> bool {
        use Op::*;
        matches!(self, Compare(_) | Overflow(_) | FloatCompare(_) | Cast(_) | Reduce(_) | Extract(_) | Shuffle(_))
    }

    /// The argument types for a result of type `ty`, or `None` if the operation cannot give it.
    pub fn argument_types(self, ty: Ty, source: Ty) -> Option<Vec<Ty>> {
        let number = !ty.float && ty.lane_bits > 1;
        let verdicts = ty == source.of(Ty::BOOL) && source.lane_bits > 1;
        let (fits, arguments) = match self {
            Op::Const(_) | Op::Read(_) | Op::Hole(_) => (true, vec![]),
            Op::Immediate(_) => (ty.lane_bits <= 64, vec![]),
            Op::Pc | Op::Next => (ty == Ty::I64, vec![]),
            Op::Load => (ty.lane_bits > 1, vec![Ty::I64]),
            Op::Binary(Binary::And | Binary::Or | Binary::Xor) => (!ty.float, vec![ty; 2]),
            Op::Binary(_) => (number, vec![ty; 2]),
            Op::Unary(op) => (number && (op != Unary::BSwap || ty.lane_bits > 8), vec![ty]),
            Op::Funnel(_) => (number, vec![ty; 3]),
            Op::FloatBinary(_) => (ty.float, vec![ty; 2]),
            Op::FloatUnary(_) => (ty.float, vec![ty]),
            Op::Fma => (ty.float, vec![ty; 3]),
            Op::Compare(_) => (verdicts && !source.float, vec![source; 2]),
            Op::Overflow(_) => {
                (verdicts && !source.float && !ty.is_vector() && source.lane_bits <= 64, vec![source; 2])
            }
            Op::FloatCompare(_) => (verdicts && source.float, vec![source; 2]),
            Op::Cast(cast) => (cast.converts(source, ty), vec![source]),
            Op::Select => (true, vec![ty.of(Ty::BOOL), ty, ty]),
            Op::Splat => (ty.is_vector(), vec![ty.lane()]),
            Op::Reduce(_) => (number && source.is_vector() && source.lane() == ty, vec![source]),
            Op::Extract(_) => (source.is_vector() && source.lane() == ty, vec![source]),
            Op::Insert(_) => (ty.is_vector(), vec![ty, ty.lane()]),
            Op::Shuffle(_) => (ty.is_vector() && source.is_vector() && source.lane() == ty.lane(), vec![source; 2]),
            Op::Lookup => (number && ty.is_vector(), vec![ty; 2]),
        };
        fits.then_some(arguments)
    }

    /// Whether a NaN that comes out of this has a sign and payload of the machine's choosing.
    pub fn computes_float(self) -> bool {
        match self {
            Op::FloatBinary(op) => op != FloatBinary::CopySign,
            Op::FloatUnary(op) => !matches!(op, FloatUnary::Neg | FloatUnary::Abs),
            Op::Fma | Op::Cast(Cast::FpExt | Cast::FpTrunc) => true,
            _ => false,
        }
    }
}

impl Cast {
    fn converts(self, from: Ty, to: Ty) -> bool {
        if self == Cast::Bitcast {
            return from != to && from.bits() == to.bits();
        }
        let (narrow, wide) = (from.lane_bits.min(to.lane_bits), from.lane_bits.max(to.lane_bits));
        from.lanes == to.lanes
            && match (self, from.float, to.float) {
                (Cast::ZExt | Cast::SExt, false, false) | (Cast::FpExt, true, true) => from.lane_bits < to.lane_bits,
                (Cast::Trunc, false, false) | (Cast::FpTrunc, true, true) => from.lane_bits > to.lane_bits,
                (Cast::SiToFp | Cast::UiToFp, false, true) | (Cast::FpToSi | Cast::FpToUi, true, false) => {
                    narrow >= 8 && wide <= 64
                }
                _ => false,
            }
    }
}

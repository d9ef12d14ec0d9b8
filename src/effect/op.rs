//! The operations of the effect language, and their typing rules.
//!
//! Each is named after the LLVM instruction or intrinsic that it becomes, if there is one. Unlike LLVM's, all are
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
    /// The upper half of a product, and shifts that saturate.
    FixedPoint { SMulHigh = "smulh", UMulHigh = "umulh", SShlSat = "sshl.sat", UShlSat = "ushl.sat" }
);

named!(
    /// Each is defined in `configs/routines`.
    Routine {
        CarrylessMul = "clmul", Deposit = "pdep", Compress = "pext",
        Reciprocal = "urecip.estimate", ReciprocalRoot = "ursqrt.estimate", Crc32 = "crc32", Crc32C = "crc32c",
        AesRound = "aes.round", AesUnround = "aes.unround", AesMix = "aes.mix", AesUnmix = "aes.unmix",
        Sm4Rounds = "sm4.rounds", Sm4Keys = "sm4.keys",
        Sha1Choose = "sha1.choose", Sha1Parity = "sha1.parity", Sha1Majority = "sha1.majority",
        Sha256Rounds = "sha256.rounds",
        MatchAny = "match.any", MatchRanges = "match.uranges", MatchSignedRanges = "match.sranges",
        MatchEach = "match.each", MatchStart = "match.start",
    }
);

named!(
    /// The first two pass over a quiet NaN. The others are good to eight bits.
    FloatRoutine { MinNum = "minnum", MaxNum = "maxnum", Reciprocal = "recip.estimate", ReciprocalRoot = "rsqrt.estimate" }
);

named!(
    /// The operations that can be given a [`Direction`].
    Rounded {
        Add = "fadd", Sub = "fsub", Mul = "fmul", Div = "fdiv", Sqrt = "sqrt", Fma = "fma",
        Trunc = "fptrunc", SiToFp = "sitofp", UiToFp = "uitofp",
    }
);

named!(
    /// Ways to round other than to nearest with ties to even. `Away` is for ties, and `Odd` sets the last bit.
    Direction { Down = "down", Up = "up", Zero = "zero", Away = "away", Odd = "odd" }
);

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
    FixedPoint(FixedPoint),
    Routine(Routine),
    FloatRoutine(FloatRoutine),
    Directed(Rounded, Direction),
    /// It takes indices, a mask, a base and a scale. Each lane is loaded from its own address, or is 0 if masked out.
    Gather,
}

impl Op {
    /// Whether the result type leaves the arguments' type open, so that the spelling gives it.
    pub fn names_source(self) -> bool {
        use Op::*;
        match self {
            Directed(rounded, _) => rounded.plain().names_source(),
            Routine(routine) => routine.is_checksum() || routine.is_match(),
            _ => matches!(
                self,
                Compare(_) | Overflow(_) | FloatCompare(_) | Cast(_) | Reduce(_) | Extract(_) | Shuffle(_) | Gather
            ),
        }
    }

    /// The argument types for a result of type `ty`, or `None` if the operation cannot give it.
    pub fn argument_types(self, ty: Ty, source: Ty) -> Option<Vec<Ty>> {
        let number = !ty.float && ty.lane_bits > 1 && ty.lane_bits.is_power_of_two();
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
            Op::FixedPoint(_) => (number && ty.lane_bits <= 64, vec![ty; 2]),
            Op::Routine(routine) => routine.typing(ty, source),
            Op::FloatRoutine(FloatRoutine::MinNum | FloatRoutine::MaxNum) => (ty.float, vec![ty; 2]),
            Op::FloatRoutine(_) => (ty.float, vec![ty]),
            Op::Directed(rounded, _) => return rounded.plain().argument_types(ty, source),
            Op::Gather => {
                let holds_words = |ty: Ty| ty.is_vector() && !ty.float && ty.lane_bits >= 32;
                (
                    holds_words(ty) && holds_words(source) && ty.lanes == source.lanes,
                    vec![source, ty.of(Ty::BOOL), Ty::I64, Ty::I64],
                )
            }
        };
        fits.then_some(arguments)
    }

    /// Whether a NaN that comes out of this has a sign and payload of the machine's choosing.
    pub fn computes_float(self) -> bool {
        match self {
            Op::FloatBinary(op) => op != FloatBinary::CopySign,
            Op::FloatUnary(op) => !matches!(op, FloatUnary::Neg | FloatUnary::Abs),
            Op::Fma | Op::Cast(Cast::FpExt | Cast::FpTrunc) | Op::FloatRoutine(_) => true,
            Op::Directed(rounded, _) => rounded.plain().computes_float(),
            _ => false,
        }
    }
}

impl Routine {
    fn is_checksum(self) -> bool {
        matches!(self, Routine::Crc32 | Routine::Crc32C)
    }

    fn is_match(self) -> bool {
        (Routine::MatchAny..=Routine::MatchStart).contains(&self)
    }

    fn typing(self, ty: Ty, source: Ty) -> (bool, Vec<Ty>) {
        use Routine::*;
        let [byte, short, word] = [8, 16, 32].map(Ty::int);
        match self {
            CarrylessMul => (!ty.float && ty.lane_bits > 1 && ty.lane_bits.is_power_of_two(), vec![ty; 2]),
            Deposit | Compress => ([word, Ty::I64].contains(&ty), vec![ty; 2]),
            Reciprocal | ReciprocalRoot => (ty.lane() == word, vec![ty]),
            Crc32 | Crc32C => (ty == word && [byte, short, word, Ty::I64].contains(&source), vec![word, source]),
            AesRound | AesUnround | AesMix | AesUnmix => (ty == byte.times(16), vec![ty]),
            Sm4Rounds | Sm4Keys | Sha1Choose | Sha1Parity | Sha1Majority => (ty == word.times(4), vec![ty; 2]),
            Sha256Rounds => (ty == word.times(4), vec![ty; 3]),
            MatchAny | MatchRanges | MatchSignedRanges | MatchEach | MatchStart => {
                (ty == short && [byte.times(16), short.times(8)].contains(&source), vec![source, source, short, short])
            }
        }
    }
}

impl Rounded {
    pub fn plain(self) -> Op {
        match self {
            Rounded::Add => Op::FloatBinary(FloatBinary::Add),
            Rounded::Sub => Op::FloatBinary(FloatBinary::Sub),
            Rounded::Mul => Op::FloatBinary(FloatBinary::Mul),
            Rounded::Div => Op::FloatBinary(FloatBinary::Div),
            Rounded::Sqrt => Op::FloatUnary(FloatUnary::Sqrt),
            Rounded::Fma => Op::Fma,
            Rounded::Trunc => Op::Cast(Cast::FpTrunc),
            Rounded::SiToFp => Op::Cast(Cast::SiToFp),
            Rounded::UiToFp => Op::Cast(Cast::UiToFp),
        }
    }
}

impl FloatCompare {
    /// A bit for each outcome in which it holds.
    pub fn outcomes(self) -> u8 {
        self as u8 + 1
    }
}

impl Cast {
    fn converts(self, from: Ty, to: Ty) -> bool {
        if self == Cast::Bitcast {
            return from != to && from.bits() == to.bits();
        }
        from.lanes == to.lanes
            && match (self, from.float, to.float) {
                (Cast::ZExt | Cast::SExt, false, false) | (Cast::FpExt, true, true) => from.lane_bits < to.lane_bits,
                (Cast::Trunc, false, false) | (Cast::FpTrunc, true, true) => from.lane_bits > to.lane_bits,
                (Cast::SiToFp | Cast::UiToFp, false, true) | (Cast::FpToSi | Cast::FpToUi, true, false) => {
                    (8..=64).contains(&if from.float { to.lane_bits } else { from.lane_bits })
                }
                _ => false,
            }
    }
}

//! The symbols of the spelling, which are also the decoder's vocabulary.

use std::fmt;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{
    Binary, Cast, Compare, Direction, FixedPoint, FloatBinary, FloatCompare, FloatRoutine, FloatUnary, Funnel, Op,
    Overflow, REDUCTIONS, Reg, Rounded, Routine, Ty, Unary, Upper,
};

pub const N_OPERANDS: u8 = 8;
pub const N_SLOTS: u8 = 128;
pub const N_TEMPORARIES: u8 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    End,
    Let,
    Skip,
    Trap,
    Set(Upper),
    Unknown,
    Store,
    Jump,
    Type(Ty),
    /// Lane numbers are left at 0 here; they follow as tokens of their own.
    Op(Op),
    Temporary(u8),
    Number(u8),
    /// Negates the number that follows.
    Minus,
    /// A count, then that many bytes, the most significant first.
    Bytes,
    Ones,
    /// The least signed number.
    Min,
    Max,
    Nan,
}

static VOCABULARY: LazyLock<Vec<Token>> = LazyLock::new(|| {
    use Token::*;
    let mut tokens = vec![End, Let, Skip, Trap, Unknown, Store, Jump, Minus, Bytes, Ones, Min, Max, Nan];
    tokens.extend(Upper::ALL.iter().copied().map(Set));
    tokens.extend(Ty::all().map(Type));
    tokens.extend(operations().map(Op));
    tokens.extend((0..N_TEMPORARIES).map(Temporary));
    tokens.extend((0..=u8::MAX).map(Number));
    tokens
});

static BY_NAME: LazyLock<FxHashMap<String, Token>> =
    LazyLock::new(|| Token::all().iter().map(|token| (token.to_string(), *token)).collect());

fn operations() -> impl Iterator<Item = Op> {
    fn family<T: Copy>(members: &'static [T], wrap: fn(T) -> Op) -> impl Iterator<Item = Op> {
        members.iter().copied().map(wrap)
    }
    let directed = Rounded::ALL.iter().flat_map(|&rounded| {
        let exists = move |&&direction: &&Direction| direction != Direction::Odd || rounded == Rounded::Trunc;
        Direction::ALL.iter().filter(exists).map(move |&direction| Op::Directed(rounded, direction))
    });
    [Op::Pc, Op::Next, Op::Load, Op::Fma, Op::Select, Op::Splat, Op::Lookup]
        .into_iter()
        .chain([Op::Extract(0), Op::Insert(0), Op::Shuffle([0; 16])])
        .chain(family(Binary::ALL, Op::Binary))
        .chain(family(Unary::ALL, Op::Unary))
        .chain(family(Funnel::ALL, Op::Funnel))
        .chain(family(FloatBinary::ALL, Op::FloatBinary))
        .chain(family(FloatUnary::ALL, Op::FloatUnary))
        .chain(family(Compare::ALL, Op::Compare))
        .chain(family(Overflow::ALL, Op::Overflow))
        .chain(family(FloatCompare::ALL, Op::FloatCompare))
        .chain(family(Cast::ALL, Op::Cast))
        .chain(family(&REDUCTIONS, Op::Reduce))
        .chain((0..N_OPERANDS).flat_map(|index| [Op::Read(Reg::Operand(index)), Op::Immediate(index)]))
        .chain((0..N_OPERANDS).map(|index| Op::Read(Reg::Above(index))))
        .chain((0..N_SLOTS).map(|slot| Op::Read(Reg::Slot(slot))))
        .chain(family(FixedPoint::ALL, Op::FixedPoint))
        .chain(family(Routine::ALL, Op::Routine))
        .chain(family(FloatRoutine::ALL, Op::FloatRoutine))
        .chain(directed)
        .chain([Op::Gather])
}

impl Token {
    pub fn all() -> &'static [Token] {
        &VOCABULARY
    }

    pub fn named(name: &str) -> Option<Token> {
        BY_NAME.get(name).copied()
    }

    /// Whether the first release had it.
    pub fn is_original(self) -> bool {
        match self {
            Token::Type(ty) => !ty.is_soft() && ty.lane_bits != 80,
            Token::Op(op) => {
                !matches!(op, Op::FixedPoint(_) | Op::Routine(_) | Op::FloatRoutine(_) | Op::Directed(..) | Op::Gather)
            }
            _ => true,
        }
    }

    pub fn starts_statement(self) -> bool {
        use Token::*;
        matches!(self, Let | Skip | Trap | Set(_) | Unknown | Store | Jump)
    }
}

/// Immediates are `k0`, `k1` and so on, because `i1` and `i8` are types.
impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Token::Type(ty) => return write!(f, "{ty}"),
            Token::Temporary(index) | Token::Op(Op::Hole(index)) => return write!(f, "t{index}"),
            Token::Number(value) => return write!(f, "{value}"),
            Token::Op(Op::Const(value)) => return write!(f, "{value}"),
            Token::Op(Op::Read(Reg::Operand(index))) => return write!(f, "r{index}"),
            Token::Op(Op::Read(Reg::Above(index))) => return write!(f, "u{index}"),
            Token::Op(Op::Read(Reg::Slot(slot))) => return write!(f, "s{slot}"),
            Token::Op(Op::Immediate(index)) => return write!(f, "k{index}"),
            Token::Op(Op::Reduce(op)) => return write!(f, "reduce.{}", op.name()),
            Token::Op(Op::Directed(op, direction)) => return write!(f, "{}.{}", op.name(), direction.name()),
            Token::End => "end",
            Token::Let => "let",
            Token::Skip => "skip",
            Token::Trap => "trap",
            Token::Set(upper) => upper.name(),
            Token::Unknown => "unknown",
            Token::Store => "store",
            Token::Jump => "jump",
            Token::Minus => "minus",
            Token::Bytes => "bytes",
            Token::Ones => "-1",
            Token::Min => "min",
            Token::Max => "max",
            Token::Nan => "nan",
            Token::Op(Op::Pc) => "pc",
            Token::Op(Op::Next) => "next",
            Token::Op(Op::Load) => "load",
            Token::Op(Op::Fma) => "fma",
            Token::Op(Op::Select) => "select",
            Token::Op(Op::Splat) => "splat",
            Token::Op(Op::Lookup) => "lookup",
            Token::Op(Op::Extract(_)) => "extract",
            Token::Op(Op::Insert(_)) => "insert",
            Token::Op(Op::Shuffle(_)) => "shuffle",
            Token::Op(Op::Binary(op)) => op.name(),
            Token::Op(Op::Unary(op)) => op.name(),
            Token::Op(Op::Funnel(op)) => op.name(),
            Token::Op(Op::FloatBinary(op)) => op.name(),
            Token::Op(Op::FloatUnary(op)) => op.name(),
            Token::Op(Op::Compare(op)) => op.name(),
            Token::Op(Op::Overflow(op)) => op.name(),
            Token::Op(Op::FloatCompare(op)) => op.name(),
            Token::Op(Op::Cast(op)) => op.name(),
            Token::Op(Op::FixedPoint(op)) => op.name(),
            Token::Op(Op::Routine(op)) => op.name(),
            Token::Op(Op::FloatRoutine(op)) => op.name(),
            Token::Op(Op::Gather) => "gather",
        })
    }
}

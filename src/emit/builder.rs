//! Writes the text of an LLVM function, and lowers effect expressions into it.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use crate::effect::{Binary, Cast, Expr, FixedPoint, FloatBinary, FloatUnary, Op, Overflow, Ty, Unary, Upper};

/// The attributes of all lifted code. A null pointer must fault, as it did in the source, and not count as unreachable.
pub const LIFTED: &str = " nounwind null_pointer_is_valid";
/// The same in a linked file, which another file's exception may pass through.
pub const UNWOUND: &str = " null_pointer_is_valid";

/// A value and its type. It prints as both, which is how most instructions take it.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub ty: Ty,
    pub name: String,
}

impl Operand {
    pub fn new(ty: Ty, name: impl Into<String>) -> Operand {
        Operand { ty, name: name.into() }
    }

    pub fn constant(ty: Ty, lane: u128) -> Operand {
        let number = crate::effect::signed(lane, ty.lane_bits);
        let name = match ty {
            _ if lane == 0 && (ty.float || ty.is_vector()) => "zeroinitializer".into(),
            _ if ty.float && !ty.is_soft() => {
                format!("bitcast ({} to {})", Operand::constant(ty.as_int(), lane), llvm(ty))
            }
            _ if ty.is_vector() => format!("splat (i{} {number})", ty.lane_bits),
            _ => number.to_string(),
        };
        Operand { ty, name }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", llvm(self.ty), self.name)
    }
}

pub fn llvm(ty: Ty) -> String {
    match (ty.float, ty.lane_bits) {
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes, llvm(ty.lane())),
        (true, 32) => "float".into(),
        (true, 64) => "double".into(),
        // Only routines compute with the other floats.
        (_, bits) => format!("i{bits}"),
    }
}

/// The type in which a register of `bits` is held.
pub fn register_type(bits: u32) -> Ty {
    if bits > 80 { Ty::I64.times(bits / 64) } else { Ty::int(bits) }
}

/// A constant `ptr` as a constant `i64`.
pub fn integer(pointer: &str) -> String {
    format!("ptrtoint (ptr {pointer} to i64)")
}

pub fn displaced(global: String, offset: i64) -> String {
    if offset == 0 { global } else { format!("getelementptr (i8, ptr {global}, i64 {offset})") }
}

/// The parts of an expression that depend on where it is used.
pub trait Leaves {
    /// The value of a register or immediate.
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand;

    fn load(&self, builder: &mut Builder, ty: Ty, address: &Expr) -> Operand;

    /// The value of `expr`, if it takes more than LLVM's own instructions.
    fn routed(&self, builder: &mut Builder, expr: &Expr) -> Option<Operand>;
}

#[derive(Default)]
pub struct Builder {
    text: String,
    n_names: usize,
    /// Their types, by name.
    variables: BTreeMap<String, String>,
    /// What ends each line, if there is debug information.
    location: String,
    /// Expressions already lowered for the current instruction.
    lowered: FxHashMap<Expr, Operand>,
    /// By the name of its result.
    pub(super) comparisons: FxHashMap<String, Comparison>,
    /// Whether the current instruction has just tested for what its divisions leave undefined.
    pub has_trapped: bool,
}

/// Holds for some of the `outcomes` of comparing two floats.
pub struct Comparison {
    pub outcomes: u8,
    pub sides: [Operand; 2],
}

impl Builder {
    pub fn line(&mut self, line: impl fmt::Display) {
        let _ = writeln!(self.text, "  {line}{}", self.location);
    }

    pub fn locate(&mut self, location: String) {
        self.location = format!(", !dbg {location}");
    }

    /// The address of a local variable, which is allocated on entry.
    pub fn variable(&mut self, name: &str, ty: impl fmt::Display) -> String {
        let name = format!("%{name}");
        self.variables.entry(name.clone()).or_insert_with(|| ty.to_string());
        name
    }

    pub fn label(&mut self, label: &str) {
        let _ = writeln!(self.text, "{label}:");
    }

    pub fn fresh_label(&mut self) -> String {
        self.n_names += 1;
        format!("block.{}", self.n_names)
    }

    /// Names the result of `instruction`.
    pub fn assign(&mut self, instruction: impl fmt::Display) -> String {
        self.n_names += 1;
        let name = format!("%{}", self.n_names);
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    /// `text` is what follows the opcode. An exception goes to the label `pad`, if there is one.
    pub fn call(&mut self, text: &str, has_result: bool, pad: Option<&str>) -> Option<String> {
        let ways = pad.map(|pad| (self.fresh_label(), pad));
        let instruction = match &ways {
            Some((next, pad)) => format!("invoke {text} to label %{next} unwind label %{pad}"),
            None => format!("call {text}"),
        };
        let result = has_result.then(|| self.assign(&instruction));
        if !has_result {
            self.line(instruction);
        }
        ways.iter().for_each(|(next, _)| self.label(next));
        result
    }

    pub fn value(&mut self, ty: Ty, instruction: impl fmt::Display) -> Operand {
        Operand { ty, name: self.assign(instruction) }
    }

    pub fn define(self, heading: &str) -> String {
        let variables: String = self.variables.iter().map(|(name, ty)| format!("  {name} = alloca {ty}\n")).collect();
        format!("define {heading} {{\nentry:\n{variables}{}}}\n", self.text)
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().map(str::trim_start)
    }

    pub fn start_instruction(&mut self) {
        self.lowered.clear();
        self.has_trapped = false;
    }

    /// Has `expr` lowered to `value` for the rest of this instruction.
    pub fn assume(&mut self, expr: &Expr, value: Operand) {
        self.lowered.insert(expr.clone(), value);
    }

    pub fn has_lowered(&self, expr: &Expr) -> bool {
        self.lowered.contains_key(expr)
    }

    pub fn pointer(&mut self, integer: &Operand) -> String {
        self.assign(format_args!("inttoptr {integer} to ptr"))
    }

    pub fn integer(&mut self, pointer: &str) -> Operand {
        self.value(Ty::I64, format_args!("ptrtoint ptr {pointer} to i64"))
    }

    pub fn return_address(&mut self) -> Operand {
        let address = self.assign("call ptr @llvm.returnaddress(i32 0)");
        self.integer(&address)
    }

    pub fn offset(&mut self, pointer: &str, bytes: impl fmt::Display) -> String {
        self.assign(format_args!("getelementptr i8, ptr {pointer}, i64 {bytes}"))
    }

    /// A struct of type `ty`. It comes with its type, as the `fields` do.
    pub fn structure(&mut self, ty: &str, fields: &[String]) -> String {
        let insert = |partial: String, (index, field): (usize, &String)| {
            format!("{ty} {}", self.assign(format_args!("insertvalue {partial}, {field}, {index}")))
        };
        fields.iter().enumerate().fold(format!("{ty} poison"), insert)
    }

    pub fn copy(&mut self, to: &str, from: &str, bytes: impl fmt::Display) {
        self.line(format_args!("call void @llvm.memcpy(ptr {to}, ptr {from}, i64 {bytes}, i1 false)"));
    }

    pub fn lower(&mut self, expr: &Expr, leaves: &impl Leaves) -> Operand {
        if let Some(known) = self.lowered.get(expr) {
            return known.clone();
        }
        let operand = match expr.op {
            Op::Const(lane) => Operand::constant(expr.ty, lane),
            Op::Load => leaves.load(self, expr.ty, &expr.args[0]),
            _ if expr.args.is_empty() => leaves.leaf(self, expr),
            _ if let Some(value) = leaves.routed(self, expr) => value,
            op => {
                let args: Vec<Operand> = expr.args.iter().map(|arg| self.lower(arg, leaves)).collect();
                self.operation(op, expr.ty, &args)
            }
        };
        self.lowered.insert(expr.clone(), operand.clone());
        operand
    }

    pub fn operation(&mut self, op: Op, ty: Ty, args: &[Operand]) -> Operand {
        let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
        match op {
            Op::Binary(op) => self.binary(op, a, b),
            Op::Unary(op @ (Unary::Abs | Unary::Ctlz | Unary::Cttz)) => {
                self.intrinsic(op.name(), ty, &[a.clone(), Operand::constant(Ty::BOOL, 0)])
            }
            Op::Unary(op) => self.intrinsic(op.name(), ty, args),
            Op::Funnel(op) => self.intrinsic(op.name(), ty, args),
            Op::FixedPoint(op) => self.fixed_point(op, a, b),
            Op::Gather => self.gather(ty, args),
            Op::FloatUnary(FloatUnary::Neg | FloatUnary::Abs) | Op::FloatBinary(FloatBinary::CopySign)
                if ty.is_soft() =>
            {
                self.change_sign(op, a, b)
            }
            Op::FloatBinary(op @ (FloatBinary::Minimum | FloatBinary::Maximum | FloatBinary::CopySign)) => {
                self.intrinsic(op.name(), ty, args)
            }
            Op::FloatBinary(op) => self.plain(op.name(), a, b),
            Op::FloatUnary(FloatUnary::Neg) => self.value(ty, format_args!("fneg {a}")),
            Op::FloatUnary(FloatUnary::Trunc) => self.intrinsic("trunc", ty, args),
            Op::FloatUnary(op) => self.intrinsic(op.name(), ty, args),
            Op::Fma => self.intrinsic("fma", ty, args),
            Op::Compare(op) => self.compare(op.name(), a, b),
            Op::FloatCompare(op) => self.compare_floats(op, a, b),
            Op::Overflow(op) => self.overflow(op, a, b),
            Op::Cast(cast @ (Cast::FpToSi | Cast::FpToUi)) => self.intrinsic(cast.name(), ty, args),
            Op::Cast(cast) => self.cast(cast, a, ty),
            Op::Select => self.select(a, b, &args[2]),
            Op::Reduce(op) => self.intrinsic(&format!("vector.reduce.{}", op.name()), ty, args),
            Op::Extract(lane) => self.extract(a, &Operand::constant(Ty::int(32), lane.into())),
            Op::Insert(lane) => self.insert(a, b, lane.into()),
            Op::Splat => {
                let first = self.insert(&Operand::constant(ty, 0), a, 0);
                self.operation(Op::Shuffle([0; 16]), ty, &[first])
            }
            Op::Shuffle(picks) => {
                let picks: Vec<String> = picks[..ty.lanes as usize].iter().map(|pick| format!("i32 {pick}")).collect();
                self.value(ty, format_args!("shufflevector {a}, {b}, <{} x i32> <{}>", ty.lanes, picks.join(", ")))
            }
            Op::Lookup => {
                let zero = Operand::constant(ty, 0);
                let picked = (0..ty.lanes).fold(zero.clone(), |picked, lane| {
                    let index = self.extract(b, &Operand::constant(Ty::int(32), lane.into()));
                    let value = self.extract(a, &index);
                    self.insert(&picked, &value, lane)
                });
                let in_range = self.compare("ult", b, &Operand::constant(ty, ty.lanes.into()));
                self.select(&in_range, &picked, &zero)
            }
            _ => unreachable!("{op:?} has no arguments"),
        }
    }

    /// Guards what LLVM leaves undefined. It drops each guard that it can prove idle.
    fn binary(&mut self, op: Binary, a: &Operand, b: &Operand) -> Operand {
        let constant = |lane: u128| Operand::constant(a.ty, lane);
        match op {
            _ if a.ty == Ty::BOOL
                && let Some(joined) = self.join_conditions(op, a, b) =>
            {
                joined
            }
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => {
                self.plain(op.name(), a, b)
            }
            Binary::Shl | Binary::LShr => {
                let (in_range, shifted) =
                    (self.compare("ult", b, &constant(a.ty.lane_bits.into())), self.plain(op.name(), a, b));
                self.select(&in_range, &shifted, &constant(0))
            }
            Binary::AShr => {
                let (last, in_range) =
                    (constant((a.ty.lane_bits - 1).into()), self.compare("ult", b, &constant(a.ty.lane_bits.into())));
                let count = self.select(&in_range, b, &last);
                self.plain("ashr", a, &count)
            }
            Binary::UDiv | Binary::URem | Binary::SDiv | Binary::SRem => self.divide(op, a, b),
            _ => self.intrinsic(op.name(), a.ty, &[a.clone(), b.clone()]),
        }
    }

    fn fixed_point(&mut self, op: FixedPoint, a: &Operand, b: &Operand) -> Operand {
        let (ty, bits) = (a.ty, a.ty.lane_bits);
        if let FixedPoint::SShlSat | FixedPoint::UShlSat = op {
            // A longer shift saturates whatever is not 0, and so do two that add up to the width.
            let count = self.intrinsic("umin", ty, &[b.clone(), Operand::constant(ty, (bits - 1).into())]);
            let is_longer = self.compare("ugt", b, &count);
            let (most, rest) =
                (self.intrinsic(op.name(), ty, &[a.clone(), count]), self.cast(Cast::ZExt, &is_longer, ty));
            return self.intrinsic(op.name(), ty, &[most, rest]);
        }
        let (wide, extension) =
            (Ty { lane_bits: 2 * bits, ..ty }, if op == FixedPoint::SMulHigh { Cast::SExt } else { Cast::ZExt });
        let [a, b] = [a, b].map(|factor| self.cast(extension, factor, wide));
        let product = self.plain("mul", &a, &b);
        let high = self.plain("lshr", &product, &Operand::constant(wide, bits.into()));
        self.cast(Cast::Trunc, &high, ty)
    }

    fn gather(&mut self, ty: Ty, args: &[Operand]) -> Operand {
        let [indices, mask, base, scale] = args else { unreachable!("it is well typed") };
        let wide = ty.of(Ty::I64);
        let (indices, scale) =
            (self.cast(Cast::SExt, indices, wide), self.operation(Op::Splat, wide, std::slice::from_ref(scale)));
        let (distances, base) = (self.plain("mul", &indices, &scale), self.pointer(base));
        let places = self.assign(format_args!("getelementptr i8, ptr {base}, {distances}"));
        let zero = Operand::constant(ty, 0);
        self.value(
            ty,
            format_args!("call {} @llvm.masked.gather(<{} x ptr> {places}, i32 1, {mask}, {zero})", llvm(ty), ty.lanes),
        )
    }

    /// Of a float that is held as an integer.
    fn change_sign(&mut self, op: Op, a: &Operand, b: &Operand) -> Operand {
        let sign = 1 << (a.ty.lane_bits - 1);
        if op == Op::FloatUnary(FloatUnary::Neg) {
            return self.plain("xor", a, &Operand::constant(a.ty, sign));
        }
        let size = self.plain("and", a, &Operand::constant(a.ty, sign - 1));
        if op == Op::FloatUnary(FloatUnary::Abs) {
            return size;
        }
        let sign = self.plain("and", b, &Operand::constant(a.ty, sign));
        self.plain("or", &size, &sign)
    }

    fn overflow(&mut self, op: Overflow, a: &Operand, b: &Operand) -> Operand {
        if op == Overflow::SSub {
            // Spelled so that "sign differs from overflow" cancels down to one signed comparison.
            let difference = self.plain("sub", a, b);
            let (negative, less) =
                (self.compare("slt", &difference, &Operand::constant(a.ty, 0)), self.compare("slt", a, b));
            return self.plain("xor", &negative, &less);
        }
        let (name, pair) = (op.name().replace("overflow", "with.overflow"), format!("{{{}, i1}}", llvm(a.ty)));
        let both = self.assign(format_args!("call {pair} @llvm.{name}({a}, {b})"));
        self.value(Ty::BOOL, format_args!("extractvalue {pair} {both}, 1"))
    }

    /// The low bits of `whole` as a `ty`, with zeros above if there are too few.
    pub fn low(&mut self, whole: &Operand, ty: Ty) -> Operand {
        let (bits, part) = (whole.ty.bits(), Ty::int(ty.bits()));
        let resized = if bits == ty.bits() {
            whole.clone()
        } else if whole.ty.is_vector() && ty.bits() >= 8 && ty.bits() < bits && ty.bits().is_power_of_two() {
            let lanes = self.cast(Cast::Bitcast, whole, part.times(bits / ty.bits()));
            self.extract(&lanes, &Operand::constant(Ty::int(32), 0))
        } else {
            let integer = self.cast(Cast::Bitcast, whole, Ty::int(bits));
            self.cast(if ty.bits() < bits { Cast::Trunc } else { Cast::ZExt }, &integer, part)
        };
        self.cast(Cast::Bitcast, &resized, ty)
    }

    /// A register that held `old`, once `value` is written to its low bits.
    pub fn widen(&mut self, value: &Operand, upper: Upper, old: &Operand) -> Operand {
        let (bits, whole) = (value.ty.bits(), Ty::int(old.ty.bits()));
        if bits == whole.bits() {
            return self.cast(Cast::Bitcast, value, old.ty);
        }
        let low = self.cast(Cast::Bitcast, value, Ty::int(bits));
        let above = match upper {
            Upper::Keep => old.clone(),
            Upper::Ones => Operand::constant(old.ty, u128::MAX),
            Upper::Zero | Upper::Sign => Operand::constant(old.ty, 0),
        };
        let widened = if upper == Upper::Sign {
            self.cast(Cast::SExt, &low, whole)
        } else if upper == Upper::Zero && !old.ty.is_vector() {
            self.cast(Cast::ZExt, &low, whole)
        } else if old.ty.is_vector() && bits >= 8 && bits.is_power_of_two() {
            let lanes = self.cast(Cast::Bitcast, &above, low.ty.times(whole.bits() / bits));
            self.insert(&lanes, &low, 0)
        } else {
            let (above, low) = (self.cast(Cast::Bitcast, &above, whole), self.cast(Cast::ZExt, &low, whole));
            let kept = self.plain("and", &above, &Operand::constant(whole, !value.ty.mask()));
            self.plain("or", &kept, &low)
        };
        self.cast(Cast::Bitcast, &widened, old.ty)
    }

    pub fn cast(&mut self, cast: Cast, value: &Operand, ty: Ty) -> Operand {
        if llvm(value.ty) == llvm(ty) {
            Operand::new(ty, &value.name)
        } else {
            self.value(ty, format_args!("{} {value} to {}", cast.name(), llvm(ty)))
        }
    }

    pub fn plain(&mut self, name: &str, a: &Operand, b: &Operand) -> Operand {
        self.value(a.ty, format_args!("{name} {a}, {}", b.name))
    }

    pub fn compare(&mut self, predicate: &str, a: &Operand, b: &Operand) -> Operand {
        self.value(a.ty.of(Ty::BOOL), format_args!("icmp {predicate} {a}, {}", b.name))
    }

    pub fn select(&mut self, condition: &Operand, then: &Operand, otherwise: &Operand) -> Operand {
        self.value(then.ty, format_args!("select {condition}, {then}, {otherwise}"))
    }

    fn extract(&mut self, vector: &Operand, index: &Operand) -> Operand {
        self.value(vector.ty.lane(), format_args!("extractelement {vector}, {index}"))
    }

    fn insert(&mut self, vector: &Operand, value: &Operand, lane: u32) -> Operand {
        self.value(vector.ty, format_args!("insertelement {vector}, {value}, i32 {lane}"))
    }

    /// LLVM's parser declares an intrinsic itself, and adds the types to its name.
    pub fn intrinsic(&mut self, name: &str, ty: Ty, args: &[Operand]) -> Operand {
        let args: Vec<String> = args.iter().map(Operand::to_string).collect();
        self.value(ty, format_args!("call {} @llvm.{name}({})", llvm(ty), args.join(", ")))
    }
}

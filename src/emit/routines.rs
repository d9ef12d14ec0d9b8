//! Calls the routines of `configs/routines`. Each operation at each type gets a small function, so that lifted code
//! reads as if LLVM had an intrinsic for it.

use super::builder::{Builder, Leaves, Operand, llvm};
use crate::effect::{Expr, MOST_ARGUMENTS, Manner, Op, Soft, Token, Ty};
use crate::headers::boundary::PREFIX;

const PURE: &str = "nounwind willreturn memory(none)";

/// The module that a function is written for.
pub trait Helpers {
    /// The global `name`, which `define` writes the first time that it is asked for.
    fn require(&self, name: &str, define: &dyn Fn(&str) -> String) -> String;
}

/// One use of a routine.
#[derive(Clone, Copy)]
pub struct Routed {
    op: Op,
    ty: Ty,
    source: Ty,
    soft: Option<Soft>,
    manner: Option<Manner>,
}

impl Routed {
    /// The value of `expr`. `None` if LLVM's own instructions serve.
    pub fn lower(
        builder: &mut Builder,
        expr: &Expr,
        manner: Option<Manner>,
        leaves: &impl Leaves,
        helpers: &dyn Helpers,
    ) -> Option<Operand> {
        let mut lower_all = |args: &[Expr]| Vec::from_iter(args.iter().map(|arg| builder.lower(arg, leaves)));
        if manner.is_some_and(|manner| manner.flushes(expr)) {
            let (ty, args) = (expr.ty, lower_all(&expr.args));
            let picked = builder.operation(expr.op, ty, &args);
            return Some(Routed { op: expr.op, ty, source: ty, soft: Some(Soft::flush(ty)), manner }.call(
                builder,
                helpers,
                &[picked],
            ));
        }
        let (routed, args) = Routed::of(expr, manner)?;
        let args = lower_all(args);
        Some(routed.call(builder, helpers, &args))
    }

    /// With the arguments of its call.
    fn of(expr: &Expr, manner: Option<Manner>) -> Option<(Routed, &[Expr])> {
        let (op, ty, source) = (expr.op, expr.ty, expr.args.first().map(|_| expr.source())?);
        if let Op::Routine(_) = op {
            return Some((Routed { op, ty, source, soft: None, manner: None }, &expr.args));
        }
        let (soft, args) =
            Soft::of_expr(expr).filter(|_| manner.is_some() || Soft::needed(op, ty, source).is_some())?;
        Some((Routed { op, ty, source, soft: Some(soft), manner }, args))
    }

    fn call(self, builder: &mut Builder, helpers: &dyn Helpers, args: &[Operand]) -> Operand {
        let function = helpers.require(&self.name(), &|global| self.define(global, helpers, args));
        let args: Vec<String> = args.iter().map(Operand::to_string).collect();
        builder.value(self.ty, format_args!("call {} {function}({})", llvm(self.ty), args.join(", ")))
    }

    fn name(self) -> String {
        let types =
            if self.source == self.ty { self.ty.to_string() } else { format!("{} to {}", self.source, self.ty) };
        let modes = match self.soft.map(|soft| (soft, self.manner)) {
            Some((soft, Some(manner))) => {
                let (kept, added) = manner.modes_for(soft);
                format!(" by {}mode {kept:x}.{added:x}", if manner.is_extended { "extended " } else { "" })
            }
            Some((Soft { direction: Some(direction), .. }, None)) => format!(" {}", direction.name()),
            _ => String::new(),
        };
        format!("{} {types}{modes}", Token::Op(self.op))
    }

    fn define(self, global: &str, helpers: &dyn Helpers, args: &[Operand]) -> String {
        let parameters: Vec<Operand> =
            args.iter().zip(0..).map(|(arg, index)| Operand::new(arg.ty, format!("%value{index}"))).collect();
        let mut builder = Builder::default();
        builder.variable("values", format_args!("[{MOST_ARGUMENTS} x i128], align 16"));
        let is_lanewise = self.ty.is_vector() && !matches!(self.op, Op::Routine(routine) if !routine.is_lanewise());
        let result = match is_lanewise {
            false => self.once(&mut builder, helpers, &parameters, self.ty),
            true => (0..self.ty.lanes as u8).fold(Operand::constant(self.ty, 0), |all, lane| {
                let of_lane = |whole: &Operand| {
                    builder.operation(Op::Extract(lane), whole.ty.lane(), std::slice::from_ref(whole))
                };
                let lanes: Vec<Operand> = parameters.iter().map(of_lane).collect();
                let value = self.once(&mut builder, helpers, &lanes, self.ty.lane());
                builder.operation(Op::Insert(lane), self.ty, &[all, value])
            }),
        };
        builder.line(format_args!("ret {result}"));
        let list = Vec::from_iter(parameters.iter().map(Operand::to_string)).join(", ");
        builder.define(&format!(
            "internal {} {global}({list}) {}",
            llvm(self.ty),
            if self.manner.is_some() { "nounwind" } else { PURE }
        ))
    }

    fn once(self, builder: &mut Builder, helpers: &dyn Helpers, args: &[Operand], result: Ty) -> Operand {
        let cell = Ty::int(128);
        for (arg, offset) in args.iter().zip((0..).step_by(16)) {
            let (value, place) = (builder.low(arg, cell), builder.offset("%values", offset));
            builder.line(format_args!("store {value}, ptr {place}, align 16"));
        }
        let (from, to) = (self.source.lane_bits, self.ty.lane_bits);
        let (name, returned, numbers) = match (self.op, self.soft, self.manner) {
            (Op::Routine(routine), ..) => (routine.symbol().to_owned(), "void", vec![from]),
            (_, Some(soft), None) => {
                (format!("{PREFIX}float"), "i64", vec![soft.operation as u32, from, to, soft.direction_bits()])
            }
            (_, Some(soft), Some(manner)) => {
                let ((kept, added), unit) = (manner.modes_for(soft), manner.is_extended.into());
                (format!("{PREFIX}float_by_modes"), "void", vec![soft.operation as u32, from, to, unit, kept, added])
            }
            (_, None, _) => unreachable!("only routines and floats are routed"),
        };
        let routine = helpers.require(&name, &|global| {
            format!("declare {returned} {global}(ptr{}) nounwind", ", i64".repeat(numbers.len()))
        });
        let numbers: String = numbers.iter().map(|number| format!(", i64 {number}")).collect();
        let call = format!("call {returned} {routine}(ptr %values{numbers})");
        if returned == "void" {
            builder.line(call)
        } else {
            _ = builder.assign(call)
        }

        let value = builder.value(cell, "load i128, ptr %values, align 16");
        let Some(outcomes) = self.soft.and_then(|soft| soft.outcomes) else { return builder.low(&value, result) };
        let among = builder.plain("and", &value, &Operand::constant(cell, outcomes.into()));
        builder.compare("ne", &among, &Operand::constant(cell, 0))
    }
}

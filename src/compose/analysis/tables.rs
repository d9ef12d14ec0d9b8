//! Reads jump tables, by evaluating a jump's target for each entry.
//!
//! A table makes a jump faster and plainer, and gives its cases where no text names them. Past its end, the general
//! jump still applies.

use super::frame::Value;
use super::step::{Step, slot_of, slots_read};
use super::trace::Node;
use crate::compose::Analysis;
use crate::effect::{Binary, Cast, Expr, Op, Statement, Ty, Upper};
use crate::read::{Address, Place, Program, SectionKind};

/// How many instructions before a jump its table may be read.
const REACH: usize = 12;
const MOST_ENTRIES: usize = 1 << 16;
/// Sections are laid out this far apart, to give the evaluation numbers to work on.
const GAP: u64 = 4096;

const ENTRY: Op = Op::Hole(0);
const UNKNOWN: Op = Op::Hole(1);

pub struct Table {
    pub start: Place,
    /// The instruction that loads an entry, and the load in its effect.
    pub reader: usize,
    pub load: Expr,
    /// The instruction that each entry leads to, if any.
    pub entries: Vec<Option<usize>>,
}

impl Table {
    /// The entries up to the first that is not among `labels`.
    pub fn cases(&self, labels: &[usize]) -> Vec<usize> {
        self.entries.iter().map_while(|entry| entry.filter(|label| labels.binary_search(label).is_ok())).collect()
    }
}

impl Analysis<'_> {
    /// `run` lists the instructions that must lead up to a jump, the jump first.
    /// `end_of` gives where the object at a place ends.
    pub fn table<'n>(
        &self,
        run: impl Iterator<Item = (usize, &'n Node)>,
        end_of: impl Fn(Place) -> i64,
    ) -> Option<Table> {
        let layout = Layout::of(self.program);
        let (mut target, mut read) = (None::<Expr>, None::<(usize, Expr, Expr)>);
        for (index, node) in run.take(REACH) {
            let step = self.steps[index].as_ref().ok().filter(|step| node.call.is_none() && !step.is_atomic())?;
            let before = |expr: &Expr| Some(layout.settle(node, step, &before_step(step, expr)?));
            let mut now = target.as_ref().map_or_else(|| Some(layout.settle(node, step, step.jump()?.1)), before)?;
            if let Some((_, _, address)) = &mut read {
                *address = before(address).unwrap_or(address.clone());
            } else if now.any(&|part| part.op == Op::Load) {
                let load = step.loads().into_iter().next()?;
                let settled = layout.settle(node, step, &load);
                now = replace(&now, &|part| (*part == settled).then(|| Expr::leaf(ENTRY, part.ty)));
                read = Some((index, load, settled.args[0].clone()));
            }
            if let Some((reader, load, address)) = &read
                && let Some(start) = layout.base_of(address).filter(|_| slots_read(&now).is_empty())
            {
                let bytes = load.ty.bits() as usize / 8;
                let case = |offset: i64| {
                    let place =
                        layout.place(now.eval(&[layout.entry(Place { offset, ..start }, bytes)?][..])? as u64)?;
                    self.program.instruction_at(place)
                };
                let entries = (start.offset..end_of(start)).step_by(bytes).take(MOST_ENTRIES).map(case).collect();
                return Some(Table { start, reader: *reader, load: load.clone(), entries });
            }
            target = Some(now);
        }
        None
    }
}

fn replace(expr: &Expr, with: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
    with(expr).unwrap_or_else(|| Expr::new(expr.op, expr.ty, expr.args.iter().map(|arg| replace(arg, with)).collect()))
}

/// What `expr`, read after `step`, is in terms of the registers before it.
fn before_step(step: &Step, expr: &Expr) -> Option<Expr> {
    let mut values = Vec::new();
    for statement in &step.effect.statements {
        let Some(slot) = statement.written().map(slot_of).filter(|&slot| slots_read(expr).contains(slot)) else {
            continue;
        };
        let Statement::Set { upper: upper @ (Upper::Zero | Upper::Sign), value, .. } = statement else { return None };
        let is_integer = value.ty == Ty::int(value.ty.bits()) && value.ty.bits() <= 64;
        let extension = if *upper == Upper::Sign { Cast::SExt } else { Cast::ZExt };
        values.push((slot, is_integer.then(|| value.cast(extension, Ty::I64))?));
    }
    Some(replace(expr, &|part| {
        let Op::Read(reg) = part.op else { return None };
        let (_, whole) = values.iter().find(|(slot, _)| *slot == slot_of(reg) && part.ty.bits() <= 64)?;
        Some(whole.low(part.ty))
    }))
}

/// Made-up addresses for the sections that have bytes.
struct Layout<'a> {
    program: &'a Program,
    starts: Vec<u64>,
}

impl<'a> Layout<'a> {
    fn of(program: &'a Program) -> Self {
        let sizes = program.sections.iter().map(|section| (section.bytes.len() as u64 + GAP).next_multiple_of(GAP));
        let starts = sizes.scan(1 << 28, |next, size| Some(std::mem::replace(next, *next + size))).collect();
        Layout { program, starts }
    }

    fn number(&self, place: Place) -> u64 {
        self.starts[place.section].wrapping_add_signed(place.offset)
    }

    fn place(&self, number: u64) -> Option<Place> {
        let section = self.starts.partition_point(|&start| start <= number).checked_sub(1)?;
        Some(Place { section, offset: (number - self.starts[section]) as i64 })
    }

    /// Puts numbers for the addresses and constants that are known before `step`.
    fn settle(&self, node: &Node, step: &Step, expr: &Expr) -> Expr {
        replace(expr, &|part| {
            let number = match part.op {
                Op::Read(reg) if part.ty == Ty::int(part.ty.bits()) => match node.state.get(slot_of(reg)) {
                    Value::Constant(number) => number,
                    other => self.number(other.place().filter(|_| part.ty == Ty::I64)?),
                },
                Op::Immediate(index) => match step.addresses.get(usize::from(index))?.place() {
                    Some(place) => self.number(place),
                    None => return Some(Expr::leaf(UNKNOWN, part.ty)),
                },
                _ => return None,
            };
            Some(Expr::constant(part.ty, number.into()))
        })
    }

    /// The read-only place that an index is added to.
    fn base_of(&self, address: &Expr) -> Option<Place> {
        fn constant_part(expr: &Expr) -> u64 {
            match expr.op {
                Op::Const(number) => number as u64,
                Op::Binary(Binary::Add) => expr.args.iter().map(constant_part).fold(0, u64::wrapping_add),
                _ => 0,
            }
        }
        let is_fixed = |kind| matches!(kind, SectionKind::ReadOnly | SectionKind::Code);
        self.place(constant_part(address)).filter(|place| is_fixed(self.program.sections[place.section].kind))
    }

    fn entry(&self, place: Place, bytes: usize) -> Option<u128> {
        let section = &self.program.sections[place.section];
        let number = |address: &Address| address.place().map(|place| self.number(place));
        let next =
            section.pointers.partition_point(|pointer| pointer.offset + i64::from(pointer.bytes) <= place.offset);
        let Some(pointer) = section.pointers.get(next).filter(|next| next.offset < place.offset + bytes as i64) else {
            let content = section.bytes.get(place.offset as usize..)?.get(..bytes)?;
            return Some(content.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)));
        };
        let value = number(&pointer.plus)?.wrapping_sub(pointer.minus.as_ref().map_or(Some(0), number)?);
        let is_whole = (pointer.offset, usize::from(pointer.bytes)) == (place.offset, bytes);
        is_whole.then(|| u128::from(value) & crate::effect::low_bits(8 * bytes as u32))
    }
}

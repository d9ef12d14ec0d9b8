//! Where the source ABI puts a prototype's parameters and result.

use super::call::Signature;
use super::demand::{Demand, Need};
use crate::effect::Ty;
use crate::headers::{Aggregate, Field, FieldKind, Prototype, Type};
use crate::isa::{Abi, AggregateRule, Slot, SlotSet};

const EXTENDED_BYTES: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Register(Slot),
    /// An offset among the stack arguments.
    Stack(u64),
}

/// Some bytes of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub offset: u64,
    pub bytes: u64,
    pub home: Home,
}

impl Piece {
    /// Whether it takes more than a word of a register.
    pub fn is_wide(&self) -> bool {
        self.bytes > 8 && matches!(self.home, Home::Register(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passing {
    Scalar(Home),
    Pair([Home; 2]),
    Pieces(Vec<Piece>),
    /// The aggregate lies in memory, and its address travels.
    Address(Home),
    /// All that the named parameters leave.
    Rest,
}

pub struct Placement<'a> {
    pub parameters: Vec<Passing>,
    pub result: Option<Passing>,
    /// What is left for variadic arguments.
    pub rest: Free<'a>,
}

#[derive(Clone)]
pub struct Free<'a> {
    abi: &'a Abi,
    pub integers: &'a [Slot],
    pub floats: &'a [Slot],
    pub stack_bytes: u64,
}

impl<'a> Placement<'a> {
    pub fn of(abi: &'a Abi, prototype: &Prototype) -> Self {
        Self::of_call(abi, prototype, prototype.parameters.len())
    }

    /// The parameters after the first `n_named` are variadic.
    pub fn of_call(abi: &'a Abi, prototype: &Prototype, n_named: usize) -> Self {
        let mut free = Free { abi, integers: &abi.integer_arguments, floats: &abi.float_arguments, stack_bytes: 0 };
        let result = prototype.result.as_ref().map(|ty| {
            let mut results = Free { abi, integers: &abi.integer_results, floats: &abi.float_results, stack_bytes: 0 };
            if let (Type::Aggregate(aggregate), Some(&slot)) = (ty, abi.extended_results.first())
                && aggregate.is_extended()
            {
                return Passing::Pieces(vec![Piece { offset: 0, bytes: EXTENDED_BYTES, home: Home::Register(slot) }]);
            }
            match results.place(ty) {
                passing @ Passing::Scalar(_) => passing,
                Passing::Pieces(pieces)
                    if results.floats.len() < abi.float_results.len() && abi.floats_skip_integer_registers =>
                {
                    Passing::Pieces(pieces)
                }
                passing if results.stack_bytes == 0 && !matches!(passing, Passing::Address(_)) => passing,
                _ => Passing::Address(abi.result_address.map_or_else(|| free.integer(), Home::Register)),
            }
        });
        let (named, variadic) = prototype.parameters.split_at(n_named);
        let mut parameters: Vec<Passing> = named.iter().map(|ty| free.place(ty)).collect();
        if abi.floats_in_integer_registers {
            free.floats = &[];
        }
        parameters.extend(variadic.iter().map(|ty| free.place(ty)));
        Placement { parameters, result, rest: free }
    }

    /// The signature of a native function. Lifted code may count on how a result is extended to fill its register.
    pub fn imported(&self, prototype: &Prototype) -> Signature {
        let signature = self.signature(prototype);
        Signature { outputs: signature.outputs | Demand::of(signature.outputs.slots(), Need::WHOLE), ..signature }
    }

    /// `None` if that parameter is not a scalar in a register.
    pub fn register_of(&self, parameter: usize) -> Option<Slot> {
        match self.parameters.get(parameter)? {
            Passing::Scalar(Home::Register(slot)) => Some(*slot),
            _ => None,
        }
    }

    pub fn signature(&self, prototype: &Prototype) -> Signature {
        let is_variadic = self.parameters.contains(&Passing::Rest);
        let spare = self.rest.integers.iter().chain(self.rest.floats).filter(|_| is_variadic).copied().collect();
        let (mut inputs, mut outputs) = (Demand::of(spare, Need::SPARE_WORD), Demand::default());
        if is_variadic && self.rest.abi.has_variadic_quads() {
            inputs |= Demand::of(self.rest.floats.iter().copied().collect(), Need::WHOLE).doubted();
        }
        self.parameters
            .iter()
            .zip(&prototype.parameters)
            .for_each(|(passing, ty)| inputs |= passing.demand(self.rest.abi, ty));
        match self.result.as_ref().zip(prototype.result.as_ref()) {
            Some((passing @ Passing::Address(_), ty)) => {
                inputs |= passing.demand(self.rest.abi, ty);
                // Some ABIs hand the address back, and the others leave that register free.
                outputs.add(self.rest.abi.integer_results[0], Need::POINTER);
            }
            Some((passing, ty)) => outputs = passing.demand(self.rest.abi, ty),
            None => {}
        }
        Signature { inputs, outputs, stack: is_variadic || self.rest.stack_bytes > 0, ..Signature::default() }
    }
}

/// `None` for a pointer or an aggregate.
pub fn number_type(ty: &Type) -> Option<Ty> {
    match *ty {
        Type::Integer { bits, .. } => Some(Ty::int(bits)),
        Type::Char { .. } => Some(Ty::int(8)),
        Type::Float { bits } => Some(Ty::float(bits)),
        _ => None,
    }
}

impl Passing {
    fn demand(&self, abi: &Abi, ty: &Type) -> Demand {
        if let (Passing::Pair(homes), Type::Pair(halves)) = (self, ty) {
            let [first, second] = [0, 1].map(|half| Passing::Scalar(homes[half]).demand(abi, &halves[half]));
            return first | second;
        }
        let need = match self {
            Passing::Pieces(pieces) if pieces.iter().any(Piece::is_wide) => Need::WHOLE,
            Passing::Pieces(_) => Need::bits(64),
            _ if abi.widened_floats && matches!(ty, Type::Float { .. }) => Need::bits(64),
            _ => number_type(ty).map_or(Need::POINTER, |number| Need::bits(number.bits())),
        };
        Demand::of(self.slots(), need)
    }

    fn slots(&self) -> SlotSet {
        let homes = match self {
            Passing::Scalar(home) | Passing::Address(home) => vec![*home],
            Passing::Pair(homes) => homes.to_vec(),
            Passing::Pieces(pieces) => pieces.iter().map(|piece| piece.home).collect(),
            Passing::Rest => Vec::new(),
        };
        homes.into_iter().filter_map(|home| if let Home::Register(slot) = home { Some(slot) } else { None }).collect()
    }
}

impl Free<'_> {
    fn place(&mut self, ty: &Type) -> Passing {
        match ty {
            Type::Arguments => Passing::Rest,
            Type::Aggregate(aggregate) => self.aggregate(aggregate),
            Type::Pair(_) => Passing::Pair([self.integer(), self.integer()]),
            Type::Float { .. } if self.abi.floats_skip_integer_registers => {
                let skipped = self.integer();
                Passing::Scalar(self.floats.split_off_first().map_or(skipped, |&slot| Home::Register(slot)))
            }
            Type::Float { .. } => Passing::Scalar(self.float()),
            _ => Passing::Scalar(self.integer()),
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Passing {
        let Aggregate { bytes, alignment, ref fields, .. } = *aggregate;
        let is_float = |field: &Field| field.kind == FieldKind::Float;
        let parts = |size: u64, kind: &dyn Fn(u64) -> FieldKind| -> Vec<Field> {
            let part = |offset| Field { offset, bytes: size.min(bytes - offset), kind: kind(offset) };
            (0..bytes).step_by(size as usize).map(part).collect()
        };
        let integers = || parts(8, &|_| FieldKind::Integer);
        let n_alike = fields
            .iter()
            .all(|field| is_float(field) && field.bytes == fields[0].bytes)
            .then(|| bytes / fields[0].bytes);
        let pieces = match self.abi.aggregates {
            AggregateRule::Image if n_alike.is_some_and(|count| count <= 8) => {
                Some(self.floats_over_words(bytes, fields[0].bytes))
            }
            AggregateRule::Image => {
                // Compilers do not align a bare 128-bit integer.
                let is_aligned = alignment == 16 && !aggregate.c_type.ends_with("__int128");
                if is_aligned && (self.integers.len() as u64 + self.stack_bytes / 8) % 2 == 1 {
                    self.integer();
                }
                let piece = |Field { offset, bytes, .. }| Piece { offset, bytes, home: self.integer() };
                Some(integers().into_iter().map(piece).collect())
            }
            AggregateRule::Words if bytes > 16 || aggregate.is_extended() => None,
            AggregateRule::Words if fields[0].bytes == 16 => self.registers(fields),
            AggregateRule::Words => self.registers(&parts(8, &|start| {
                let has_only_floats = fields.iter().filter(|field| field.offset & !7 == start).all(is_float);
                if has_only_floats { FieldKind::Float } else { FieldKind::Integer }
            })),
            AggregateRule::Homogeneous if n_alike.is_some_and(|count| count <= 4) => {
                let found = self.registers(&parts(fields[0].bytes, &|_| FieldKind::Float));
                self.floats = if found.is_some() { self.floats } else { &[] };
                found
            }
            _ if bytes > 16 => return Passing::Address(self.integer()),
            AggregateRule::Homogeneous => {
                if alignment == 16 && self.integers.len() % 2 == 1 {
                    self.integer();
                }
                let found = self.registers(&integers());
                self.integers = if found.is_some() { self.integers } else { &[] };
                found
            }
            AggregateRule::Fields => {
                let is_flat =
                    !aggregate.has_union && fields.len() <= 2 && fields.iter().any(is_float) && fields[0].bytes <= 8;
                let is_flat = is_flat && fields.iter().all(|field| field.kind != FieldKind::Pointer);
                is_flat.then(|| self.registers(fields)).flatten().or_else(|| {
                    // The second word may follow on the stack.
                    let has_room = !self.integers.is_empty();
                    let piece = |Field { offset, bytes, .. }| Piece { offset, bytes, home: self.integer() };
                    has_room.then(|| integers().into_iter().map(piece).collect())
                })
            }
        };
        Passing::Pieces(pieces.unwrap_or_else(|| vec![Piece { offset: 0, bytes, home: self.stack(bytes, alignment) }]))
    }

    /// Floats of `each` bytes take float registers while those last. Their words are used up either way.
    fn floats_over_words(&mut self, bytes: u64, each: u64) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for start in (0..bytes).step_by(8) {
            let (word, end) = (self.integer(), bytes.min(start + 8));
            for offset in (start..end).step_by(each as usize) {
                let Some(&slot) = self.floats.split_off_first() else {
                    pieces.push(Piece { offset: start, bytes: end - start, home: word });
                    break;
                };
                pieces.push(Piece { offset, bytes: each, home: Home::Register(slot) });
            }
        }
        pieces
    }

    /// A register for each part, if there are enough for all.
    fn registers(&mut self, parts: &[Field]) -> Option<Vec<Piece>> {
        let n_floats = parts.iter().filter(|part| part.kind == FieldKind::Float).count();
        let fits = n_floats <= self.floats.len() && parts.len() - n_floats <= self.integers.len();
        let piece = |&Field { offset, bytes, kind }: &Field| Piece {
            offset,
            bytes,
            home: if kind == FieldKind::Float { self.float() } else { self.integer() },
        };
        fits.then(|| parts.iter().map(piece).collect())
    }

    fn integer(&mut self) -> Home {
        self.integers.split_off_first().map_or_else(|| self.stack(8, 8), |&slot| Home::Register(slot))
    }

    fn float(&mut self) -> Home {
        match self.floats.split_off_first() {
            Some(&slot) => Home::Register(slot),
            None if self.abi.floats_in_integer_registers => self.integer(),
            None => self.stack(8, 8),
        }
    }

    fn stack(&mut self, bytes: u64, alignment: u64) -> Home {
        let offset = self.stack_bytes.next_multiple_of(alignment);
        self.stack_bytes = offset + bytes.next_multiple_of(8);
        Home::Stack(offset)
    }
}

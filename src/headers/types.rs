//! The C types that may cross between lifted and native code.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::isa::Abi;

pub(super) const LONG_DOUBLE: &str = "long double";

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Integer {
        bits: u32,
        signed: bool,
    },
    /// Plain `char`, whose sign is each ISA's own choice.
    Char {
        signed: bool,
    },
    Float {
        bits: u32,
    },
    Pointer,
    /// `void *` in the user's headers. It may be a function whose prototype they do not give.
    Untyped,
    /// In the user's headers, a pointer to a struct that leads to function pointers.
    Sharing(Vec<CallbackPath>),
    Callback(Box<Prototype>),
    VaList,
    /// In a conversion's prototype, the rest of a variadic call.
    Arguments,
    Aggregate(Aggregate),
    /// Two integers or pointers that come back in two registers. It is how typed IR returns a small struct.
    Pair(Box<[Type; 2]>),
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prototype {
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
}

/// The way from a struct to a function pointer.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallbackPath {
    /// Of each pointer that is loaded on the way.
    pub offsets: Vec<u32>,
    /// A bit for each integer argument that has 32 bits, and one after those for such a result.
    pub words: u8,
}

impl CallbackPath {
    pub const MOST_STEPS: usize = 3;
}

/// A struct, union, complex number, or number of more than 64 bits, passed by value.
#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aggregate {
    pub bytes: u64,
    pub alignment: u64,
    /// All the way down, and in order.
    pub fields: Vec<Field>,
    pub has_union: bool,
    /// A C type that every ABI passes in the same way as this one.
    pub c_type: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    pub offset: u64,
    pub bytes: u64,
    pub kind: FieldKind,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum FieldKind {
    #[default]
    Integer,
    Pointer,
    Float,
    /// A float of 80 bits.
    Extended,
}

impl Type {
    pub const INT: Type = Type::Integer { bits: 32, signed: true };

    pub fn c_type(&self) -> String {
        match self {
            Type::Integer { bits, signed } => format!("__{}INT{bits}_TYPE__", if *signed { "" } else { "U" }),
            Type::Char { .. } => "char".into(),
            Type::Float { bits: 32 } => "float".into(),
            Type::Float { .. } => "double".into(),
            Type::Aggregate(aggregate) => aggregate.c_type.clone(),
            Type::Pair(halves) => format!("struct {{ {} a; {} b; }}", halves[0].c_type(), halves[1].c_type()),
            Type::Pointer | Type::Untyped | Type::Sharing(_) | Type::Callback(_) | Type::VaList | Type::Arguments => {
                "void *".into()
            }
        }
    }

    /// Whether it is a pointer that crosses as it is.
    pub fn is_data_pointer(&self) -> bool {
        matches!(self, Type::Pointer | Type::Untyped | Type::Sharing(_))
    }

    /// Whether native code has it as its own `long double`, whose format may not be the source's.
    pub fn is_long_double(&self) -> bool {
        matches!(self, Type::Aggregate(aggregate) if aggregate.c_type == LONG_DOUBLE)
    }

    fn fills_a_register(&self) -> bool {
        matches!(self, Type::Integer { bits: 64, .. } | Type::Float { bits: 64 }) || self.is_data_pointer()
    }
}

impl Aggregate {
    /// A float of 80 or 128 bits, which C is to know as `c_type`.
    pub(super) fn wide_float(kind: FieldKind, c_type: &str) -> Aggregate {
        Aggregate {
            bytes: 16,
            alignment: 16,
            fields: vec![Field { offset: 0, bytes: 16, kind }],
            has_union: false,
            c_type: c_type.into(),
        }
    }

    pub fn is_extended(&self) -> bool {
        self.fields.iter().any(|field| field.kind == FieldKind::Extended)
    }

    /// A struct of `scalars`, each of which is passed in a register of its own.
    pub fn of(scalars: &[Type]) -> Aggregate {
        let (mut aggregate, mut members) = (Aggregate::default(), String::new());
        for (index, ty) in scalars.iter().enumerate() {
            let (bytes, kind, ty) = match *ty {
                Type::Float { bits } => (u64::from(bits / 8), FieldKind::Float, ty),
                Type::Pointer => (8, FieldKind::Pointer, ty),
                _ => (8, FieldKind::Integer, &Type::Integer { bits: 64, signed: true }),
            };
            let offset = aggregate.bytes.next_multiple_of(bytes);
            aggregate.fields.push(Field { offset, bytes, kind });
            (aggregate.bytes, aggregate.alignment) = (offset + bytes, aggregate.alignment.max(bytes));
            members += &format!("{} m{index}; ", ty.c_type());
        }
        let bytes = aggregate.bytes.next_multiple_of(aggregate.alignment);
        Aggregate { bytes, c_type: format!("struct {{ {members}}}"), ..aggregate }
    }
}

impl Prototype {
    /// How many arguments of each kind every target takes in registers.
    pub const N_COMMON_INTEGERS: usize = 6;
    pub const N_COMMON_FLOATS: usize = 8;

    /// Constructors take the same parameters.
    pub fn of_main() -> &'static Prototype {
        static MAIN: LazyLock<Prototype> = LazyLock::new(|| Prototype {
            parameters: vec![Type::INT, Type::Pointer, Type::Pointer],
            result: Some(Type::INT),
        });
        &MAIN
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().chain(&self.result)
    }

    pub fn is_variadic(&self) -> bool {
        self.parameters.last() == Some(&Type::Arguments)
    }

    /// Whether it is variadic or takes a `va_list`.
    pub fn has_list(&self) -> bool {
        self.is_variadic() || self.parameters.contains(&Type::VaList)
    }

    /// The result, or its two halves.
    pub fn results(&self) -> &[Type] {
        match &self.result {
            Some(Type::Pair(halves)) => &halves[..],
            result => result.as_slice(),
        }
    }

    /// Whether only the target's C compiler knows how to pass its values.
    pub fn needs_glue(&self) -> bool {
        self.types().any(|ty| matches!(ty, Type::Aggregate(_) | Type::Char { .. }))
    }

    /// Whether lifted and native code can call each other through a pointer of this type as it is.
    pub fn is_plain(&self, abi: &Abi) -> bool {
        self.fits_common_registers(abi) && self.types().all(Type::fills_a_register)
    }

    /// The same, where both sides agree on the bits above a 32-bit integer.
    pub fn is_plain_but_for_words(&self, abi: &Abi) -> bool {
        let is_word = |ty: &Type| matches!(ty, Type::Integer { bits: 32, .. });
        self.fits_common_registers(abi) && self.types().all(|ty| ty.fills_a_register() || is_word(ty))
    }

    fn fits_common_registers(&self, abi: &Abi) -> bool {
        let is_float = |ty: &Type| matches!(ty, Type::Float { .. });
        let n_floats = self.parameters.iter().filter(|ty| is_float(ty)).count();
        let is_displaced = abi.floats_skip_integer_registers && !self.parameters.is_sorted_by_key(is_float);
        !is_displaced
            && n_floats <= Self::N_COMMON_FLOATS
            && self.parameters.len() - n_floats <= Self::N_COMMON_INTEGERS
    }
}

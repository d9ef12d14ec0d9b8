//! Reads C types out of the debug metadata in Clang's IR.

mod paths;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Callbacks;
use super::types::{Aggregate, Field, FieldKind, LONG_DOUBLE, Prototype, Type};
use crate::isa::{Abi, AggregateRule};

const VA_LIST_NAMES: [&str; 2] = ["__builtin_va_list", "__va_list_tag"];
/// The struct through which a conversion takes the rest of a variadic call.
const ARGUMENTS_NAME: &str = "forklift_arguments";
/// Those through which it takes the source's `long double`, and its float of 128 bits.
const LONG_DOUBLE_NAME: &str = "forklift_long_double";
const QUAD_NAME: &str = "forklift_quad";
const WIDE_FLOAT: &str = "it has a long double or other wide float that cannot be converted";

/// The text of a metadata node; `None` is `void`.
type NodeId<'a> = Option<&'a str>;

pub struct DebugInfo<'a> {
    nodes: FxHashMap<&'a str, &'a str>,
    /// Typedefs whose insides only the library reads.
    opaque: &'a [String],
    abi: &'a Abi,
    /// The C library calls no `void *` that a conversion does not see to.
    is_users: bool,
}

/// What lies in the memory that a function or variable shares.
#[derive(Default)]
pub struct Shared {
    /// Sizes and offsets all the way down, without names or signedness.
    pub layout: String,
    pub callbacks: Callbacks,
    pub fault: Option<String>,
}

impl<'a> DebugInfo<'a> {
    pub fn parse(ir: &'a str, opaque: &'a [String], abi: &'a Abi, is_users: bool) -> Self {
        let nodes = ir.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = "));
        DebugInfo { nodes: nodes.collect(), opaque, abi, is_users }
    }

    /// The global pointers whose names start with `prefix`: the rest of the name, and the type pointed to.
    pub fn pointers(&self, prefix: &str) -> Vec<(&'a str, NodeId<'a>)> {
        let variable = |node: &'a str| Some((name(node)?.strip_prefix(prefix)?, self.base(self.child(node, "type")?)));
        let variables = self.nodes.values().filter(|node| node.contains("!DIGlobalVariable("));
        let mut found: Vec<_> = variables.filter_map(|node| variable(node)).collect();
        found.sort_unstable_by_key(|(name, _)| *name);
        found
    }

    /// The prototype and whether it is variadic; `None` for data. An error says why it cannot cross.
    pub fn function(&self, ty: NodeId<'a>) -> Result<Option<(Prototype, bool)>, String> {
        let Some(node) = ty.filter(|node| is_function(node)) else { return Ok(None) };
        let mut types = self.list(node, "types");
        let is_variadic = types.len() > 1 && types.pop_if(|last| last.is_none()).is_some();
        let result = types.first().copied().flatten().map(|result| self.passed(result)).transpose()?;
        let parameters = types.iter().skip(1).flatten().map(|ty| self.passed(ty)).collect::<Result<_, _>>()?;
        Ok(Some((Prototype { parameters, result }, is_variadic)))
    }

    fn passed(&self, node: &'a str) -> Result<Type, String> {
        let (bits, encoding) = (number(node, "size") as u32, field(node, "encoding").unwrap_or_default());
        let signed = encoding.starts_with("DW_ATE_signed");
        match field(node, "tag") {
            _ if self.is_va_list(node) => Ok(Type::VaList),
            Some("DW_TAG_pointer_type") => match self.function(self.base(node))? {
                None if self.base(node).and_then(name) == Some(ARGUMENTS_NAME) => Ok(Type::Arguments),
                None if self.base(node).is_none() && self.is_users => Ok(Type::Untyped),
                None => {
                    Ok(Some(self.paths(node)).filter(|paths| !paths.is_empty()).map_or(Type::Pointer, Type::Sharing))
                }
                Some((callback, false)) if is_simple(&callback) => Ok(Type::Callback(Box::new(callback))),
                Some(_) => Err(
                    "it passes a pointer to a function that is variadic, or takes a struct or a long double by value"
                        .into(),
                ),
            },
            Some("DW_TAG_enumeration_type") => match self.base(node) {
                Some(integer) => self.passed(integer),
                None => Ok(Type::Integer { bits, signed: true }),
            },
            None if encoding == "DW_ATE_float" && matches!(bits, 32 | 64) => Ok(Type::Float { bits }),
            None if self.is_users && name(node) == Some(LONG_DOUBLE) => self.wide_float(true, LONG_DOUBLE),
            None if encoding == "DW_ATE_float" => Err(WIDE_FLOAT.into()),
            _ if let Some(own @ (LONG_DOUBLE_NAME | QUAD_NAME)) = name(node) => {
                self.wide_float(own == LONG_DOUBLE_NAME, "struct { unsigned __int128 bits; }")
            }
            None if name(node) == Some("char") => Ok(Type::Char { signed }),
            None if bits <= 64 && !encoding.contains("complex") => Ok(Type::Integer { bits, signed }),
            _ => self.aggregate(node).map(Type::Aggregate),
        }
    }

    fn wide_float(&self, is_long_double: bool, c_type: &str) -> Result<Type, String> {
        let is_extended = is_long_double && !self.abi.extended_results.is_empty();
        match self.abi.aggregates {
            // Its `long double` is a pair of doubles.
            AggregateRule::Image => Err(WIDE_FLOAT.into()),
            _ => Ok(Type::Aggregate(Aggregate::wide_float(
                if is_extended { FieldKind::Extended } else { FieldKind::Float },
                c_type,
            ))),
        }
    }

    fn aggregate(&self, node: &'a str) -> Result<Aggregate, String> {
        let unusual = || "it passes by value a type that is empty, packed, aligned by hand, a vector or has bit fields";
        let bytes = number(node, "size") / 8;
        let is_special =
            |node| field(node, "align").is_some() || node.contains("BitField") || node.contains("FlagVector");
        if bytes == 0 || is_special(node) {
            return Err(unusual().into());
        }
        let repeated = |kind, count: u64, c_type: String| Aggregate {
            bytes,
            alignment: bytes / count,
            fields: (0..count)
                .map(|index| Field { offset: index * bytes / count, bytes: bytes / count, kind })
                .collect(),
            has_union: false,
            c_type,
        };
        match (field(node, "tag"), field(node, "encoding")) {
            (_, Some("DW_ATE_complex_float")) if matches!(bytes, 8 | 16) => Ok(repeated(
                FieldKind::Float,
                2,
                format!("_Complex {}", Type::Float { bits: 4 * bytes as u32 }.c_type()),
            )),
            (_, Some("DW_ATE_complex_float")) => Err(WIDE_FLOAT.into()),
            (None, Some("DW_ATE_signed" | "DW_ATE_unsigned")) if bytes == 16 => {
                Ok(Aggregate { alignment: 16, ..repeated(FieldKind::Integer, 2, "__int128".into()) })
            }
            (Some("DW_TAG_array_type"), _) => {
                let element = self.aggregate(self.base(node).ok_or_else(unusual)?)?;
                let starts = (0..bytes).step_by(element.bytes as usize);
                Ok(Aggregate {
                    bytes,
                    fields: starts.flat_map(|start| shifted(&element.fields, start)).collect(),
                    c_type: format!("__typeof__({}[{}])", element.c_type, bytes / element.bytes),
                    ..element
                })
            }
            (Some(tag @ ("DW_TAG_structure_type" | "DW_TAG_union_type")), _) => {
                let is_union = tag == "DW_TAG_union_type";
                let (mut fields, mut alignment, mut has_union, mut members) = (Vec::new(), 1, is_union, String::new());
                let mut end = 0u64;
                for (index, member) in self.list(node, "elements").into_iter().flatten().enumerate() {
                    let (part, offset) =
                        (self.aggregate(self.base(member).ok_or_else(unusual)?)?, number(member, "offset") / 8);
                    // An attribute on a typedef shows only in where the members lie.
                    let natural = if is_union { 0 } else { end.next_multiple_of(part.alignment) };
                    if is_special(member) || offset != natural {
                        return Err(unusual().into());
                    }
                    end = end.max(offset + part.bytes);
                    fields.extend(shifted(&part.fields, offset));
                    (alignment, has_union) = (alignment.max(part.alignment), has_union || part.has_union);
                    members += &format!("{} m{index}; ", part.c_type);
                }
                if bytes != end.next_multiple_of(alignment) {
                    return Err(unusual().into());
                }
                let c_type = format!("{} {{ {members}}}", if is_union { "union" } else { "struct" });
                Ok(Aggregate { bytes, alignment, fields, has_union, c_type })
            }
            (Some("DW_TAG_pointer_type"), _) => Ok(repeated(FieldKind::Pointer, 1, Type::Pointer.c_type())),
            (None, Some(_)) | (Some("DW_TAG_enumeration_type"), _) if !node.contains("complex") => {
                let ty = self.passed(node)?;
                Ok(repeated(
                    if matches!(ty, Type::Float { .. }) { FieldKind::Float } else { FieldKind::Integer },
                    1,
                    ty.c_type(),
                ))
            }
            _ => Err(unusual().into()),
        }
    }

    pub fn shared(&self, ty: NodeId<'a>) -> Shared {
        let mut shared = Shared::default();
        self.walk(ty, !ty.is_some_and(is_function), &mut FxHashSet::default(), &mut shared);
        shared
    }

    /// A function pointer that is an argument gets adapted on its way. One `in_memory` does not.
    fn walk(&self, ty: NodeId<'a>, in_memory: bool, seen: &mut FxHashSet<&'a str>, shared: &mut Shared) {
        let Some(node) = ty.filter(|node| !self.is_opaque(node)) else { return };
        if self.is_va_list(node) {
            if in_memory {
                shared.fault = Some("it shares a va_list through memory".into());
            }
            return;
        }
        // Which scalar types have a node of their own differs between ISAs, so only records are skipped.
        if node.starts_with("distinct") && !seen.insert(node) {
            return;
        }
        let is_float = field(node, "encoding") == Some("DW_ATE_float");
        if is_float && number(node, "size") > 64 && in_memory {
            shared.fault = Some(WIDE_FLOAT.into());
        }
        // As `jmp_buf` is. Its size is its element's own business.
        if field(node, "tag") == Some("DW_TAG_array_type")
            && self.base(node).is_some_and(|element| self.is_opaque(element))
        {
            return;
        }
        if in_memory && is_function(node) {
            match self.function(ty) {
                Ok(Some((callback, false))) if callback.is_plain_but_for_words(self.abi) => {
                    let kind = if callback.is_plain(self.abi) { Callbacks::Plain } else { Callbacks::WithWords };
                    shared.callbacks = shared.callbacks.max(kind);
                }
                _ => {
                    shared.fault = Some("it shares, through memory, a function pointer that would need adapting".into())
                }
            }
        }
        shared.layout +=
            &format!("{}{}@{}(", if is_float { "f" } else { "" }, number(node, "size"), number(node, "offset"));
        let base = self.base(node);
        let is_callback = field(node, "tag") == Some("DW_TAG_pointer_type") && base.is_some_and(is_function);
        let below = !is_function(node) && (in_memory || !is_callback);
        for part in self.list(node, "types").into_iter().chain(self.list(node, "elements")).chain([base]) {
            self.walk(part, below, seen, shared);
        }
        shared.layout += ")";
    }

    /// As a parameter, one ISA's `va_list` is a pointer to its element.
    fn is_va_list(&self, node: &'a str) -> bool {
        name(node) == Some(VA_LIST_NAMES[0]) || self.base(node).and_then(name) == Some(VA_LIST_NAMES[1])
    }

    fn is_opaque(&self, node: &str) -> bool {
        name(node).is_some_and(|name| self.opaque.iter().any(|opaque| opaque == name))
    }

    fn base(&self, node: &'a str) -> NodeId<'a> {
        self.child(node, "baseType")
    }

    fn child(&self, node: &str, name: &str) -> NodeId<'a> {
        self.unqualified(field(node, name)?)
    }

    fn list(&self, node: &str, name: &str) -> Vec<NodeId<'a>> {
        let list = field(node, name).and_then(|id| self.nodes.get(id));
        let items =
            list.map(|list| list.trim_start_matches("!{").trim_end_matches('}')).filter(|items| !items.is_empty());
        items.into_iter().flat_map(|items| items.split(", ")).map(|id| self.unqualified(id)).collect()
    }

    fn unqualified(&self, id: &str) -> NodeId<'a> {
        let node = *self.nodes.get(id)?;
        match field(node, "tag").and_then(|tag| tag.strip_prefix("DW_TAG_")) {
            _ if name(node) == Some(VA_LIST_NAMES[0]) || self.is_opaque(node) => Some(node),
            Some("typedef" | "const_type" | "volatile_type" | "restrict_type" | "atomic_type") => self.base(node),
            _ => Some(node),
        }
    }
}

fn shifted(fields: &[Field], by: u64) -> impl Iterator<Item = Field> {
    fields.iter().map(move |field| Field { offset: field.offset + by, ..*field })
}

fn is_function(node: &str) -> bool {
    node.starts_with("!DISubroutineType")
}

fn is_simple(callback: &Prototype) -> bool {
    !callback.types().any(|ty| matches!(ty, Type::Aggregate(_) | Type::Char { .. } | Type::VaList))
}

fn name(node: &str) -> Option<&str> {
    Some(field(node, "name")?.trim_matches('"'))
}

fn number(node: &str, name: &str) -> u64 {
    field(node, name).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let fields = node.split_once('(')?.1.strip_suffix(')')?;
    fields.split(", ").find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
}

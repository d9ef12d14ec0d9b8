//! Reads C types out of the debug metadata in Clang's IR.

use rustc_hash::FxHashMap;

use super::{Prototype, Scalar};

/// Callbacks with more would take some on the stack.
const MAX_CALLBACK_PARAMETERS: usize = 6;

/// The text of a metadata node; `None` is `void`.
type Node<'a> = Option<&'a str>;

pub struct DebugInfo<'a> {
    nodes: FxHashMap<&'a str, &'a str>,
}

impl<'a> DebugInfo<'a> {
    pub fn parse(ir: &'a str) -> Self {
        DebugInfo {
            nodes: ir.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = ")).collect(),
        }
    }

    /// The global pointers whose names start with `prefix`: the rest of the name, and the type pointed to.
    pub fn pointers(&self, prefix: &str) -> Vec<(&'a str, Node<'a>)> {
        let variable = |node: &'a str| {
            let name = field(node, "name")?.trim_matches('"').strip_prefix(prefix)?;
            Some((name, self.base(self.child(node, "type")?)))
        };
        let mut found: Vec<_> = self
            .nodes
            .values()
            .filter(|node| node.contains("!DIGlobalVariable("))
            .filter_map(|node| variable(node))
            .collect();
        found.sort_unstable_by_key(|(name, _)| *name);
        found
    }

    /// The prototype and whether it is variadic; `None` for data. An error says why it cannot cross.
    pub fn function(&self, ty: Node<'a>) -> Result<Option<(Prototype, bool)>, String> {
        let Some(node) = ty.filter(|node| is_function(node)) else { return self.check_data(ty).map(|()| None) };
        let mut types = self.list(node, "types");
        let is_variadic = types.len() > 1 && types.pop_if(|last| last.is_none()).is_some();
        let result = types.first().copied().flatten().map(|result| self.scalar(result)).transpose()?;
        if matches!(result, Some(Scalar::Callback(_))) {
            return Err("it returns a function pointer".into());
        }
        let parameters =
            types.iter().skip(1).flatten().map(|parameter| self.scalar(parameter)).collect::<Result<_, _>>()?;
        Ok(Some((Prototype { parameters, result }, is_variadic)))
    }

    fn scalar(&self, node: &'a str) -> Result<Scalar, String> {
        let bits = field(node, "size").and_then(|size| size.parse().ok()).unwrap_or(0);
        let encoding = field(node, "encoding").unwrap_or_default();
        match field(node, "tag") {
            Some("DW_TAG_pointer_type") => match self.function(self.base(node))? {
                None => Ok(Scalar::Pointer),
                Some((callback, false)) if is_simple(&callback) => Ok(Scalar::Callback(Box::new(callback))),
                Some(_) => Err("it takes a callback of a kind that is not supported".into()),
            },
            Some("DW_TAG_enumeration_type") => Ok(Scalar::Integer { bits, signed: true }),
            None if encoding == "DW_ATE_float" && bits > 64 => Err("long double is not supported".into()),
            None if encoding == "DW_ATE_float" => Ok(Scalar::Float { bits }),
            None if bits <= 64 && !encoding.contains("complex") => {
                Ok(Scalar::Integer { bits, signed: encoding.starts_with("DW_ATE_signed") })
            }
            _ => Err("it takes or returns a struct or a va_list by value".into()),
        }
    }

    fn check_data(&self, ty: Node<'a>) -> Result<(), String> {
        match self.layout(ty, &mut Vec::new()) {
            layout if layout.contains("function") => Err("it shares function pointers through memory".into()),
            layout if layout.contains("float128") => Err("long double is not supported".into()),
            _ => Ok(()),
        }
    }

    /// Sizes and offsets all the way down, without names or signedness. `within` guards against cycles.
    pub fn layout(&self, ty: Node<'a>, within: &mut Vec<&'a str>) -> String {
        let Some(node) = ty.filter(|node| !within.contains(node)) else { return String::new() };
        within.push(node);
        let parts = self.list(node, "types").into_iter().chain(self.list(node, "elements")).chain([self.base(node)]);
        let parts: Vec<String> = parts.map(|part| self.layout(part, within)).collect();
        within.pop();
        let kind = match field(node, "encoding") {
            _ if is_function(node) => "function",
            Some("DW_ATE_float") => "float",
            _ => "",
        };
        let [size, offset] = ["size", "offset"].map(|name| field(node, name).unwrap_or_default());
        format!("{kind}{size}@{offset}({})", parts.join(","))
    }

    fn base(&self, node: &'a str) -> Node<'a> {
        self.child(node, "baseType")
    }

    fn child(&self, node: &str, name: &str) -> Node<'a> {
        self.unqualified(field(node, name)?)
    }

    fn list(&self, node: &str, name: &str) -> Vec<Node<'a>> {
        let items = field(node, name)
            .and_then(|id| self.nodes.get(id))
            .map(|list| list.trim_start_matches("!{").trim_end_matches('}'));
        items
            .filter(|items| !items.is_empty())
            .into_iter()
            .flat_map(|items| items.split(", "))
            .map(|id| self.unqualified(id))
            .collect()
    }

    fn unqualified(&self, id: &str) -> Node<'a> {
        let node = *self.nodes.get(id)?;
        match field(node, "tag") {
            Some("DW_TAG_typedef" | "DW_TAG_const_type" | "DW_TAG_volatile_type" | "DW_TAG_restrict_type") => {
                self.base(node)
            }
            _ => Some(node),
        }
    }
}

fn is_function(node: &str) -> bool {
    node.starts_with("!DISubroutineType")
}

fn is_simple(callback: &Prototype) -> bool {
    callback.parameters.len() <= MAX_CALLBACK_PARAMETERS
        && !callback.parameters.iter().any(|p| matches!(p, Scalar::Callback(_)))
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let fields = node.split_once('(')?.1.strip_suffix(')')?;
    fields.split(", ").find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
}

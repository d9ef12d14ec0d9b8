//! C that joins a function of its own name, the *native* one, to a *plain* one that takes aggregates by address.

use super::types::scalar_result;
use crate::headers::{Prototype, Type, boundary::PREFIX};

pub struct Glue<'a> {
    pub prototype: &'a Prototype,
    pub native: &'a str,
    pub plain: &'a str,
}

impl Glue<'_> {
    /// Defines the plain function.
    pub fn import(&self) -> String {
        let call = format!("{}_native({})", self.plain, self.arguments(by_value).join(", "));
        let body = match &self.prototype.result {
            Some(ty) if ty.is_long_double() => format!("{PREFIX}source_long_double(result, {call});"),
            _ if self.returns_aggregate() => format!("*result = {call};"),
            _ => format!("return {call};"),
        };
        format!("{}{} {{ {body} }}\n", self.declarations(), self.plain_heading())
    }

    /// Defines the native function.
    pub fn export(&self) -> String {
        let result = self.returns_aggregate().then(|| "&result".to_owned());
        let call = format!(
            "{}({})",
            self.plain,
            Vec::from_iter(result.into_iter().chain(self.arguments(by_address))).join(", ")
        );
        let body = match &self.prototype.result {
            Some(ty @ Type::Aggregate(_)) => {
                format!("{} result; {call}; return {};", self.result(), by_value(ty, "&result"))
            }
            _ => format!("return {call};"),
        };
        let start = match self.prototype.parameters.len() {
            count if self.prototype.is_variadic() => {
                format!("__builtin_va_list p{0}; __builtin_va_start(p{0}, p{1}); ", count - 1, count.saturating_sub(2))
            }
            _ => String::new(),
        };
        format!("{}{} {{ {start}{body} }}\n", self.declarations(), self.native_heading())
    }

    fn declarations(&self) -> String {
        let result = self.prototype.result.iter().map(|ty| (ty, self.result()));
        let types = result.chain(self.parameters().map(|(ty, name, _)| (ty, name)));
        let types: String = types.map(|(ty, name)| format!("typedef {} {name};\n", ty.c_type())).collect();
        let conversions = format!(
            "long double {PREFIX}native_long_double(void *); void *{PREFIX}source_long_double(void *, long double);\n"
        );
        let conversions = if self.prototype.types().any(Type::is_long_double) { &*conversions } else { "" };
        format!(
            "{conversions}{types}{} __asm__(\"{}\");\n{};\n",
            self.native_heading(),
            self.native,
            self.plain_heading()
        )
    }

    fn native_heading(&self) -> String {
        let parameters =
            self.parameters().map(
                |(ty, type_name, name)| {
                    if *ty == Type::Arguments { "...".into() } else { format!("{type_name} {name}") }
                },
            );
        format!("{} {}_native({})", self.result(), self.plain, list(parameters))
    }

    fn plain_heading(&self) -> String {
        let plain_type = |ty: &Type, name: String| match *ty {
            // The module's side of a `char` keeps the source's sign.
            Type::Char { signed } => Type::Integer { bits: 8, signed }.c_type(),
            Type::Aggregate(_) => name + " *",
            Type::Arguments => "__builtin_va_list".into(),
            _ => name,
        };
        let result = scalar_result(self.prototype).map_or("void".into(), |ty| plain_type(ty, self.result()));
        let first = self.returns_aggregate().then(|| format!("{} *result", self.result()));
        let others = self.parameters().map(|(ty, type_name, name)| format!("{} {name}", plain_type(ty, type_name)));
        format!("{result} {}({})", self.plain, list(first.into_iter().chain(others)))
    }

    /// `pass` is applied to each aggregate.
    fn arguments(&self, pass: fn(&Type, &str) -> String) -> Vec<String> {
        let argument =
            |(ty, _, name): (&Type, _, String)| if let Type::Aggregate(_) = ty { pass(ty, &name) } else { name };
        self.parameters().map(argument).collect()
    }

    /// Each with the name of its type, and its own.
    fn parameters(&self) -> impl Iterator<Item = (&Type, String, String)> {
        let all = self.prototype.parameters.iter().enumerate();
        all.map(|(index, ty)| (ty, format!("{}_{index}", self.plain), format!("p{index}")))
    }

    fn result(&self) -> String {
        self.prototype.result.as_ref().map_or("void".into(), |_| format!("{}_result", self.plain))
    }

    fn returns_aggregate(&self) -> bool {
        matches!(self.prototype.result, Some(Type::Aggregate(_)))
    }
}

/// The plain function's `long double` has the source's format.
fn by_value(ty: &Type, pointer: &str) -> String {
    if ty.is_long_double() { format!("{PREFIX}native_long_double({pointer})") } else { format!("*{pointer}") }
}

fn by_address(ty: &Type, name: &str) -> String {
    if ty.is_long_double() {
        format!("{PREFIX}source_long_double(&(__int128){{0}}, {name})")
    } else {
        format!("&{name}")
    }
}

fn list(parameters: impl Iterator<Item = String>) -> String {
    parameters.reduce(|list, next| list + ", " + &next).unwrap_or("void".into())
}

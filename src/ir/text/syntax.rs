//! Words, lists and records: what all of the text is made of.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;

use super::names::Names;

const WORD: &str = r"(?:\.?[0-9A-Za-z_$#])+";

pub trait Text: Sized {
    fn show(&self, names: &Names) -> String;

    fn parse(line: &mut Cursor) -> Result<Self>;

    /// As the field `name` of a record.
    fn show_field(&self, name: &str, names: &Names) -> String {
        format!("{name}={}", self.show(names))
    }

    /// What follows the field's name.
    fn parse_field(line: &mut Cursor) -> Result<Self> {
        line.expect("=")?;
        line.parse()
    }
}

/// A struct whose fields are written as `name=value`, but for those that have their default value.
pub trait Record {
    fn fields(&self, names: &Names) -> Vec<String>;

    /// Says whether the next word names a field, and if so reads it.
    fn parse_next_field(&mut self, line: &mut Cursor) -> Result<bool>;

    fn parse_fields(&mut self, line: &mut Cursor) -> Result<()> {
        while self.parse_next_field(line)? {}
        Ok(())
    }

    /// To end a line with.
    fn show_if_any(&self, names: &Names) -> String {
        let fields = self.fields(names);
        if fields.is_empty() { String::new() } else { format!(" {{{}}}", fields.join(" ")) }
    }

    fn parse_if_any(&mut self, line: &mut Cursor) -> Result<()> {
        if line.accept("{") { self.parse_fields(line).and_then(|()| line.expect("}")) } else { Ok(()) }
    }
}

/// Implements [`Record`]. Every field must be listed: those that are written some other way, after `but`.
macro_rules! record {
    ($ty:ident { $($field:ident),* $(,)? } $(but { $($other:ident),* $(,)? })?) => {
        impl Record for $ty {
            fn fields(&self, names: &Names) -> Vec<String> {
                let $ty { $($field,)* $($($other: _,)*)? } = self;
                [$(unless_default($field).map(|value| value.show_field(stringify!($field), names))),*]
                    .into_iter()
                    .flatten()
                    .collect()
            }

            fn parse_next_field(&mut self, line: &mut Cursor) -> Result<bool> {
                $(if line.accept(stringify!($field)) {
                    self.$field = Text::parse_field(line)?;
                    return Ok(true);
                })*
                Ok(false)
            }
        }
    };
}

/// Implements [`Text`] for an enum, with a word for each variant.
macro_rules! words {
    ($ty:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        impl Text for $ty {
            fn show(&self, _: &Names) -> String {
                match self { $($ty::$variant => $word),* }.into()
            }

            fn parse(line: &mut Cursor) -> Result<Self> {
                $(if line.accept($word) { return Ok($ty::$variant); })*
                Err(line.wanted(&[$($word),*].join(" or ")))
            }
        }
    };
}

pub(super) use {record, words};

pub fn unless_default<T: Default + PartialEq>(value: &T) -> Option<&T> {
    (*value != T::default()).then_some(value)
}

/// A line's words and marks, without its comment.
pub fn tokens(line: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#"//.*|"[^"]*"|\.\.\.?|->|{WORD}|\S"#)).expect("valid"));
    TOKEN.find_iter(line).map(|token| token.as_str()).filter(|token| !token.starts_with("//")).collect()
}

/// What is left of one line.
pub struct Cursor<'a> {
    pub names: &'a Names,
    pub rest: &'a [&'a str],
}

impl<'a> Cursor<'a> {
    pub fn parse<T: Text>(&mut self) -> Result<T> {
        T::parse(self)
    }

    pub fn peek(&self) -> &'a str {
        self.rest.first().copied().unwrap_or_default()
    }

    pub fn is_at_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit()) && self.peek() != "->"
    }

    pub fn accept(&mut self, token: &str) -> bool {
        self.take(|found| (found == token).then_some(())).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        self.accept(token).then_some(()).ok_or_else(|| self.wanted(&format!("`{token}`")))
    }

    /// Moves on if `read` makes something of the next token.
    pub fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.rest.first()?).inspect(|_| self.rest = &self.rest[1..])
    }

    pub fn wanted(&self, what: &str) -> anyhow::Error {
        match self.peek() {
            "" => anyhow!("the line ends where {what} should be"),
            found => anyhow!("`{found}` stands where {what} should be"),
        }
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.rest.is_empty(), self.wanted("the end of the line"));
        Ok(())
    }

    /// Items up to the token `end`, with or without commas.
    pub fn until<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(item(self)?);
            self.accept(",");
        }
        Ok(items)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let inner =
            self.take(|token| token.strip_prefix('"')?.strip_suffix('"')).ok_or_else(|| self.wanted("a string"))?;
        let mut parts = inner.as_bytes().split(|&byte| byte == b'\\');
        let mut bytes = parts.next().unwrap_or_default().to_vec();
        for part in parts {
            let escaped = part.split_at_checked(2).and_then(|(digits, rest)| Some((hex::decode(digits).ok()?, rest)));
            let (byte, rest) = escaped.context("a backslash needs two hexadecimal digits")?;
            bytes.extend(byte.iter().chain(rest));
        }
        Ok(bytes)
    }
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(" "))
}

impl<T: Record + Default> Text for T {
    fn show(&self, names: &Names) -> String {
        format!("{{{}}}", self.fields(names).join(" "))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let mut record = T::default();
        line.expect("{")?;
        record.parse_fields(line)?;
        line.expect("}").map(|()| record)
    }
}

/// A field that holds is only named.
impl Text for bool {
    fn show(&self, _: &Names) -> String {
        self.to_string()
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.take(|word| word.parse().ok()).ok_or_else(|| line.wanted("true or false"))
    }

    fn show_field(&self, name: &str, _: &Names) -> String {
        name.into()
    }

    fn parse_field(_: &mut Cursor) -> Result<Self> {
        Ok(true)
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Text for $ty {
            fn show(&self, _: &Names) -> String {
                self.to_string()
            }

            fn parse(line: &mut Cursor) -> Result<Self> {
                let sign = if line.accept("-") { "-" } else { "" };
                line.take(|digits| format!("{sign}{digits}").parse().ok()).ok_or_else(|| line.wanted("a number"))
            }
        }
    )*};
}

numbers!(i32, i64, u32, u64, u128, usize);

/// In quotes, unless it is one word.
impl Text for String {
    fn show(&self, _: &Names) -> String {
        if is_word(self) { self.clone() } else { crate::llvm::quoted(self) }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        match line.take(|token| is_word(token).then(|| token.to_owned())) {
            Some(word) => Ok(word),
            None => Ok(String::from_utf8(line.bytes()?)?),
        }
    }
}

fn is_word(text: &str) -> bool {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{WORD}$")).expect("valid"));
    WHOLE.is_match(text)
}

impl Text for Arc<str> {
    fn show(&self, names: &Names) -> String {
        self.to_string().show(names)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.parse::<String>().map(Arc::from)
    }
}

/// `None` is the default, so it is never written.
impl<T: Text> Text for Option<T> {
    fn show(&self, names: &Names) -> String {
        self.iter().map(|value| value.show(names)).collect()
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.parse().map(Some)
    }
}

impl Text for Range<i64> {
    fn show(&self, _: &Names) -> String {
        format!("{self:?}")
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let start = line.parse()?;
        line.expect("..")?;
        Ok(start..line.parse()?)
    }
}

impl<T: Text> Text for Vec<T> {
    fn show(&self, names: &Names) -> String {
        list(self.iter().map(|item| item.show(names)))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.expect("[")?;
        line.until("]", Cursor::parse)
    }
}

impl<T: Text + Ord> Text for BTreeSet<T> {
    fn show(&self, names: &Names) -> String {
        list(self.iter().map(|item| item.show(names)))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.parse::<Vec<T>>().map(BTreeSet::from_iter)
    }
}

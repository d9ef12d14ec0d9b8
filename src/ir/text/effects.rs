//! An operation's effect, spelled as the model spells one but with registers and addresses by name.

use anyhow::Result;

use super::names::Names;
use super::syntax::{Cursor, Text};
use super::values::is_at_address;
use crate::effect::{Effect, Op, Reg, Token, Ty};
use crate::ir::expressions::{ARGUMENTS, EXCEPTION, FRAME, SELECTOR, STATUS};
use crate::ir::operation::Operation;

const SPECIAL_VALUES: [(&str, Op); 5] =
    [("status", STATUS), ("frame", FRAME), ("arguments", ARGUMENTS), ("exception", EXCEPTION), ("selector", SELECTOR)];

pub fn show(operation: &Operation, names: &Names) -> String {
    let (mut tokens, mut text) = (operation.effect.tokens().into_iter(), String::new());
    while let Some(token) = tokens.next().filter(|&token| token != Token::End) {
        let mut byte = || if let Some(Token::Number(byte)) = tokens.next() { u128::from(byte) } else { 0 };
        let word = match token {
            Token::Op(Op::Read(Reg::Slot(slot))) => slot.show(names),
            Token::Op(Op::Immediate(index)) => operation.addresses[usize::from(index)].show(names),
            Token::Op(op) if let Some((word, _)) = SPECIAL_VALUES.iter().find(|(_, known)| *known == op) => {
                (*word).into()
            }
            Token::Minus => format!("-{}", byte()),
            Token::Bytes => match (0..byte()).fold(0, |value, _| value << 8 | byte()) {
                value if value >> 63 == 1 => (value as i64).to_string(),
                value => value.to_string(),
            },
            _ => token.to_string(),
        };
        text += if token.starts_statement() && !text.is_empty() { "; " } else { " " };
        text += &word;
    }
    text
}

/// Reads up to the operation's facts, or the end of the line.
pub fn parse(operation: &mut Operation, line: &mut Cursor) -> Result<()> {
    let mut tokens = Vec::new();
    while !["{", ""].contains(&line.peek()) {
        let special =
            |word: &str| SPECIAL_VALUES.iter().find(|(known, _)| *known == word).map(|&(_, op)| Token::Op(op));
        match () {
            () if line.accept(";") => {}
            () if line.peek() == "%" => tokens.push(Token::Op(Op::Read(Reg::Slot(line.parse()?)))),
            () if is_at_address(line) => tokens.push(Token::Op(operation.leaf(line.parse()?, Ty::I64).op)),
            () if line.peek() == "-" => tokens.extend(negative(line.parse()?)),
            () if let Some(token) = line.take(|word| special(word).or_else(|| Token::named(word))) => {
                tokens.push(token)
            }
            () if line.is_at_number() => tokens.extend(wide(line.parse()?)),
            () => return Err(line.wanted("a word of an effect")),
        }
    }
    tokens.push(Token::End);
    operation.effect = Effect::from_tokens(&tokens)?;
    Ok(())
}

fn negative(value: i64) -> Vec<Token> {
    match u8::try_from(value.unsigned_abs()) {
        Ok(magnitude) => vec![Token::Minus, Token::Number(magnitude)],
        Err(_) => wide((value as u64).into()),
    }
}

fn wide(value: u128) -> Vec<Token> {
    let bytes = &value.to_be_bytes()[value.leading_zeros() as usize / 8..];
    [Token::Bytes, Token::Number(bytes.len() as u8)]
        .into_iter()
        .chain(bytes.iter().copied().map(Token::Number))
        .collect()
}

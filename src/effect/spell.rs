//! Writes an effect as tokens or text. Each effect has one spelling, which is what the model learns.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::token::N_TEMPORARIES;
use super::{Effect, Expr, Op, Site, Statement, Token, Ty, low_bits};

impl Effect {
    /// The spelling, which finishes with [`Token::End`].
    pub fn tokens(&self) -> Vec<Token> {
        self.spell().tokens
    }

    /// Each site, and the tokens that spell it.
    pub fn sites(&self) -> Vec<(Site, Range<usize>)> {
        self.spell().sites
    }

    fn spell(&self) -> Speller {
        let mut speller = Speller::default();
        self.expressions().for_each(|expr| speller.count(expr));
        for (index, statement) in self.statements.iter().enumerate() {
            statement.expressions().for_each(|expr| speller.name_shared(expr));
            if matches!(statement, Statement::Set { .. }) {
                speller.sites.push((Site::Destination(index), speller.tokens.len() + 1..speller.tokens.len() + 2));
            }
            let register = |reg| Token::Op(Op::Read(reg));
            speller.tokens.extend(match statement {
                Statement::Skip(_) => vec![Token::Skip],
                Statement::Trap(_) => vec![Token::Trap],
                Statement::Set { reg, upper, value } => vec![Token::Set(*upper), register(*reg), Token::Type(value.ty)],
                Statement::Unknown(reg) => vec![Token::Unknown, register(*reg)],
                Statement::Store { value, .. } => vec![Token::Store, Token::Type(value.ty)],
                Statement::Jump { .. } => vec![Token::Jump],
            });
            statement.expressions().enumerate().for_each(|(nth, expr)| speller.value_at(expr, Site::Root(index, nth)));
        }
        speller.tokens.push(Token::End);
        speller
    }
}

#[derive(Default)]
struct Speller {
    uses: FxHashMap<Expr, u32>,
    temporaries: Vec<Expr>,
    tokens: Vec<Token>,
    sites: Vec<(Site, Range<usize>)>,
}

impl Speller {
    fn count(&mut self, expr: &Expr) {
        let uses = self.uses.entry(expr.clone()).or_default();
        *uses += 1;
        if *uses == 1 {
            expr.args.iter().for_each(|arg| self.count(arg));
        }
    }

    /// Gives a `let` to each part of `expr` that is used more than once.
    fn name_shared(&mut self, expr: &Expr) {
        if expr.args.is_empty() || self.temporaries.contains(expr) {
            return;
        }
        expr.args.iter().for_each(|arg| self.name_shared(arg));
        if self.uses[expr] > 1 && self.temporaries.len() < N_TEMPORARIES.into() {
            self.tokens.extend([Token::Let, Token::Type(expr.ty)]);
            self.value(expr);
            self.temporaries.push(expr.clone());
        }
    }

    fn value_at(&mut self, expr: &Expr, site: Site) {
        let start = self.tokens.len();
        self.value(expr);
        if expr.args.is_empty() {
            self.sites.push((site, start..self.tokens.len()));
        }
    }

    fn value(&mut self, expr: &Expr) {
        if let Some(index) = self.temporaries.iter().position(|named| named == expr) {
            return self.tokens.push(Token::Temporary(index as u8));
        }
        let head = match expr.op {
            Op::Const(lane) => return self.constant(expr.ty, lane),
            Op::Extract(_) => Op::Extract(0),
            Op::Insert(_) => Op::Insert(0),
            Op::Shuffle(_) => Op::Shuffle([0; 16]),
            op => op,
        };
        self.tokens.push(Token::Op(head));
        if head.names_source() {
            self.tokens.push(Token::Type(expr.source()));
        }
        expr.args.iter().enumerate().for_each(|(index, arg)| self.value_at(arg, Site::Argument(expr.clone(), index)));
        for (index, &lane) in expr.lanes().iter().enumerate() {
            self.sites.push((Site::Lane(expr.clone(), index), self.tokens.len()..self.tokens.len() + 1));
            self.tokens.push(Token::Number(lane));
        }
    }

    fn constant(&mut self, ty: Ty, lane: u128) {
        let negated = lane.wrapping_neg() & low_bits(ty.lane_bits);
        match lane {
            0 | 1 => self.tokens.push(Token::Number(lane as u8)),
            _ if negated == 1 => self.tokens.push(Token::Ones),
            _ if negated == lane => self.tokens.push(Token::Min),
            _ if lane == low_bits(ty.lane_bits - 1) => self.tokens.push(Token::Max),
            _ if ty.float && lane == ty.nan() => self.tokens.push(Token::Nan),
            ..256 => self.tokens.push(Token::Number(lane as u8)),
            _ if negated < 256 => self.tokens.extend([Token::Minus, Token::Number(negated as u8)]),
            _ => wide_constant(lane, &mut self.tokens),
        }
    }
}

pub(super) fn wide_constant(value: u128, tokens: &mut Vec<Token>) {
    let bytes = &value.to_be_bytes()[value.leading_zeros() as usize / 8..];
    tokens.extend([Token::Bytes, Token::Number(bytes.len() as u8)]);
    tokens.extend(bytes.iter().copied().map(Token::Number));
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, token) in self.tokens().into_iter().take_while(|&token| token != Token::End).enumerate() {
            let gap = match index {
                0 => "",
                _ if token.starts_statement() => "; ",
                _ => " ",
            };
            write!(f, "{gap}{token}")?;
        }
        Ok(())
    }
}

impl Serialize for Effect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Effect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

//! The grammar. One parser reads effects and, given half of one, says what may come next.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

use super::spell::wide_constant;
use super::token::N_TEMPORARIES;
use super::{Effect, Expr, Op, Reg, Statement, Token, Ty, low_bits};

/// Temporaries can double an expression with each `let`; nothing real comes near this.
const MAX_NODES: u32 = 2000;

/// What the grammar and the types allow at some point in an effect.
#[derive(Debug)]
pub struct Expected {
    goal: Goal,
    temporaries: Vec<Ty>,
}

#[derive(Clone, Copy, Debug)]
enum Goal {
    Statement { guards_allowed: bool, jumped: bool },
    Register,
    AnyType,
    MemoryType,
    SourceType(Op, Ty),
    Value(Ty),
    NumberBelow(u32),
}

impl Expected {
    /// What may follow `prefix`; `None` if it is finished or ill-formed.
    pub fn after(prefix: &[Token]) -> Option<Expected> {
        let mut parser = Parser::new(prefix, Vec::new());
        match parser.effect() {
            Err(Stop::Wants(goal)) => Some(Expected { goal, temporaries: parser.temporary_types }),
            _ => None,
        }
    }

    pub fn admits(&self, token: Token) -> bool {
        self.goal.admits(token, &self.temporaries)
    }
}

impl Goal {
    fn admits(self, token: Token, temporaries: &[Ty]) -> bool {
        match (self, token) {
            (Goal::Statement { guards_allowed, .. }, Token::Skip | Token::Trap) => guards_allowed,
            (Goal::Statement { jumped, .. }, Token::Jump) => !jumped,
            (Goal::Statement { .. }, Token::Let) => temporaries.len() < N_TEMPORARIES.into(),
            (Goal::Statement { .. }, _) => token == Token::End || token.starts_statement(),
            (Goal::Register, Token::Op(Op::Read(_))) | (Goal::AnyType, Token::Type(_)) => true,
            (Goal::MemoryType, Token::Type(ty)) => ty.lane_bits > 1,
            (Goal::SourceType(op, ty), Token::Type(source)) => op.argument_types(ty, source).is_some(),
            (Goal::Value(ty), Token::Op(op)) if op.names_source() => {
                Ty::all().any(|source| op.argument_types(ty, source).is_some())
            }
            (Goal::Value(ty), Token::Op(op)) => op.argument_types(ty, ty).is_some(),
            (Goal::Value(ty), Token::Temporary(index)) => temporaries.get(usize::from(index)) == Some(&ty),
            (Goal::Value(ty), Token::Number(value)) => u128::from(value) <= low_bits(ty.lane_bits),
            (Goal::Value(ty), Token::Nan) => ty.float,
            (Goal::Value(ty), Token::Ones | Token::Min | Token::Max | Token::Minus | Token::Bytes) => ty.lane_bits > 1,
            (Goal::NumberBelow(limit), Token::Number(value)) => u32::from(value) < limit,
            _ => false,
        }
    }
}

enum Stop {
    /// The tokens ran out.
    Wants(Goal),
    Invalid,
}

struct Parser<'a> {
    tokens: &'a [Token],
    position: usize,
    temporaries: Vec<Expr>,
    temporary_types: Vec<Ty>,
}

impl<'a> Parser<'a> {
    fn new(tokens: &'a [Token], temporaries: Vec<Expr>) -> Self {
        let temporary_types = temporaries.iter().map(|expr| expr.ty).collect();
        Parser { tokens, position: 0, temporaries, temporary_types }
    }

    fn take(&mut self, goal: Goal) -> Result<Token, Stop> {
        let token = *self.tokens.get(self.position).ok_or(Stop::Wants(goal))?;
        self.position += 1;
        goal.admits(token, &self.temporary_types).then_some(token).ok_or(Stop::Invalid)
    }

    fn effect(&mut self) -> Result<Effect, Stop> {
        let mut statements = Vec::new();
        loop {
            let guards_allowed = statements.iter().all(|s| matches!(s, Statement::Skip(_) | Statement::Trap(_)));
            let jumped = statements.iter().any(|s| matches!(s, Statement::Jump { .. }));
            let statement = match self.take(Goal::Statement { guards_allowed, jumped })? {
                Token::Let => {
                    let ty = self.ty(Goal::AnyType)?;
                    let value = self.value(ty)?;
                    self.temporaries.push(value);
                    self.temporary_types.push(ty);
                    continue;
                }
                Token::Skip => Statement::Skip(self.value(Ty::BOOL)?),
                Token::Trap => Statement::Trap(self.value(Ty::BOOL)?),
                Token::Unknown => Statement::Unknown(self.register()?),
                Token::Set(upper) => {
                    let (reg, ty) = (self.register()?, self.ty(Goal::AnyType)?);
                    Statement::Set { reg, upper, value: self.value(ty)? }
                }
                Token::Store => {
                    let ty = self.ty(Goal::MemoryType)?;
                    Statement::Store { address: self.value(Ty::I64)?, value: self.value(ty)? }
                }
                Token::Jump => Statement::Jump { condition: self.value(Ty::BOOL)?, target: self.value(Ty::I64)? },
                _ => return Ok(Effect { statements }),
            };
            statements.push(statement);
        }
    }

    fn value(&mut self, ty: Ty) -> Result<Expr, Stop> {
        let lane = match self.take(Goal::Value(ty))? {
            Token::Op(op) => return self.operation(op, ty),
            Token::Temporary(index) => return Ok(self.temporaries[usize::from(index)].clone()),
            Token::Number(value) => value.into(),
            Token::Minus => u128::from(self.number(256)?).wrapping_neg(),
            Token::Bytes => {
                let count = self.number(ty.lane_bits / 8 + 1)?;
                (0..count).try_fold(0, |value, _| Ok(value << 8 | u128::from(self.number(256)?)))?
            }
            Token::Min => 1 << (ty.lane_bits - 1),
            Token::Max => low_bits(ty.lane_bits - 1),
            Token::Nan => ty.nan(),
            _ => u128::MAX,
        };
        Ok(Expr::constant(ty, lane))
    }

    fn operation(&mut self, mut op: Op, ty: Ty) -> Result<Expr, Stop> {
        let source = if op.names_source() { self.ty(Goal::SourceType(op, ty))? } else { ty };
        let types = op.argument_types(ty, source).ok_or(Stop::Invalid)?;
        let args = types.into_iter().map(|ty| self.value(ty)).collect::<Result<_, _>>()?;
        match &mut op {
            Op::Extract(lane) | Op::Insert(lane) => *lane = self.number(source.lanes)?,
            Op::Shuffle(picks) => {
                for pick in &mut picks[..ty.lanes as usize] {
                    *pick = self.number(2 * source.lanes)?;
                }
            }
            _ => {}
        }
        Some(Expr::new(op, ty, args)).filter(|expr| expr.size <= MAX_NODES).ok_or(Stop::Invalid)
    }

    fn register(&mut self) -> Result<Reg, Stop> {
        let Token::Op(Op::Read(reg)) = self.take(Goal::Register)? else { return Err(Stop::Invalid) };
        Ok(reg)
    }

    fn ty(&mut self, goal: Goal) -> Result<Ty, Stop> {
        let Token::Type(ty) = self.take(goal)? else { return Err(Stop::Invalid) };
        Ok(ty)
    }

    fn number(&mut self, limit: u32) -> Result<u8, Stop> {
        let Token::Number(value) = self.take(Goal::NumberBelow(limit))? else { return Err(Stop::Invalid) };
        Ok(value)
    }

    fn finish<T>(&self, parsed: Result<T, Stop>) -> Result<T> {
        let misplaced = |index: usize| anyhow!("`{}` cannot stand as word {}", self.tokens[index], index + 1);
        match parsed {
            Ok(_) if self.position < self.tokens.len() => Err(misplaced(self.position)),
            Ok(value) => Ok(value),
            Err(Stop::Wants(_)) => Err(anyhow!("the effect stops short")),
            Err(Stop::Invalid) => Err(misplaced(self.position - 1)),
        }
    }
}

impl Effect {
    /// Reads tokens that finish with [`Token::End`].
    pub fn from_tokens(tokens: &[Token]) -> Result<Effect> {
        let mut parser = Parser::new(tokens, Vec::new());
        let effect = parser.effect();
        parser.finish(effect)
    }
}

impl FromStr for Effect {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Effect> {
        let mut tokens = lex(text)?;
        tokens.push(Token::End);
        Effect::from_tokens(&tokens)
    }
}

/// Reads an expression of type `ty` in which `t0`, `t1` and so on are holes of the given types.
pub fn parse_idiom(text: &str, ty: Ty, holes: &[Ty]) -> Result<Expr> {
    let tokens = lex(text)?;
    let holes = holes.iter().zip(0..).map(|(&ty, index)| Expr::leaf(Op::Hole(index), ty)).collect();
    let mut parser = Parser::new(&tokens, holes);
    let expr = parser.value(ty);
    parser.finish(expr)
}

fn lex(text: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for word in text.split([' ', ';']).filter(|word| !word.is_empty()) {
        match Token::named(word) {
            Some(token) => tokens.push(token),
            None => wide_constant(word.parse().ok().with_context(|| format!("unknown word `{word}`"))?, &mut tokens),
        }
    }
    Ok(tokens)
}

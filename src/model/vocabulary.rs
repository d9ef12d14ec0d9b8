//! The decoder's tokens. A checkpoint stores them by name, so the effect language can grow.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::effect::{Effect, Token};

#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Vocabulary {
    tokens: Vec<Token>,
    ids: FxHashMap<Token, i64>,
}

impl Vocabulary {
    /// What the decoder is given before the first token.
    pub const START: Token = Token::End;

    pub fn new(tokens: Vec<Token>) -> Vocabulary {
        Vocabulary { ids: tokens.iter().copied().zip(0..).collect(), tokens }
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub fn id(&self, token: Token) -> Option<i64> {
        self.ids.get(&token).copied()
    }

    pub fn start(&self) -> i64 {
        self.id(Vocabulary::START).unwrap_or(0)
    }

    /// What the decoder is given, token by token, as it writes `target`.
    pub fn shifted(&self, target: &[i64]) -> Vec<i64> {
        [&[self.start()], &target[..target.len() - 1]].concat()
    }

    pub fn encode(&self, effect: &Effect) -> Option<Vec<i64>> {
        effect.tokens().into_iter().map(|token| self.id(token)).collect()
    }
}

impl TryFrom<Vec<String>> for Vocabulary {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let token = |name: &String| Token::named(name).ok_or_else(|| format!("the token `{name}` is unknown"));
        names.iter().map(token).collect::<Result<_, _>>().map(Vocabulary::new)
    }
}

impl From<Vocabulary> for Vec<String> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.tokens.iter().map(Token::to_string).collect()
    }
}

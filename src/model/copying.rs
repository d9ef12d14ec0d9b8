//! Lets a decoder copy from a source that is in its own language.
//!
//! A small model would spend most of its training on learning to keep its place in the source. So it is told, for
//! each source token, how many of the tokens before it are the ones that it has just written.
//!
//! Shapes are as in the network.

use tch::{Kind, Tensor};

/// A match counts once for each of 1, 2, 3, 4, 8 and 16 tokens that it reaches.
const LONGEST_MATCH: i64 = 16;

/// Each [B, T, S].
pub struct Echoes {
    /// How long a match each source token would go on with.
    pub follows: Tensor,
    /// 1 where a source token has ended a match of three, and so has probably been copied.
    pub spent: Tensor,
}

/// What is kept from one step of decoding to the next.
pub struct History {
    /// [B, up to LONGEST_MATCH]
    tokens: Tensor,
    /// [B, 1, S]
    spent: Tensor,
}

impl Echoes {
    /// `tokens` [B, T] have been written after `history`, which they then join. `source` is [B, S].
    pub fn of(tokens: &Tensor, source: &Tensor, history: &mut Option<History>) -> Echoes {
        let (length, past) = (tokens.size()[1], history.take());
        let all = past.as_ref().map_or(tokens.shallow_clone(), |past| Tensor::cat(&[&past.tokens, tokens], 1));
        let longer =
            |matches: &Tensor, earlier: &Tensor, by| matches.logical_and(&shifted(&shifted(earlier, 1, by), 2, by));
        let one = all.unsqueeze(2).eq_tensor(&source.unsqueeze(1));
        let two = longer(&one, &one, 1);
        let (three, four) = (longer(&two, &one, 2), longer(&two, &two, 2));
        let eight = longer(&four, &four, 4);
        let sixteen = longer(&eight, &eight, 8);
        let latest = |matches: &Tensor| matches.narrow(1, -length, length).to_kind(Kind::Uint8);
        let ends =
            [two, four, eight, sixteen].iter().fold(latest(&one) + latest(&three), |sum, more| sum + latest(more));
        let mut spent = latest(&three).to_kind(Kind::Float).cumsum(1, Kind::Float);
        if let Some(past) = past {
            spent += past.spent;
        }
        let n_kept = all.size()[1].min(LONGEST_MATCH);
        *history = Some(History { tokens: all.narrow(1, -n_kept, n_kept), spent: spent.narrow(1, -1, 1) });
        Echoes { follows: shifted(&ends, 2, 1).to_kind(Kind::Float), spent: spent.clamp_max(1.0) }
    }

    /// [B, H, T, S]: what cross-attention adds to its scores. The first head shuns what is spent, and the rest
    /// lean to the longest match, in turn not at all and ever more.
    pub fn bias(&self, n_heads: i64) -> Tensor {
        let head =
            |index: i64| if index == 0 { &self.spent * -2.0 } else { &self.follows * (0.6 * ((index - 1) % 4) as f64) };
        Tensor::stack(&Vec::from_iter((0..n_heads).map(head)), 1)
    }
}

impl History {
    pub fn select(&self, rows: &Tensor) -> History {
        History { tokens: self.tokens.index_select(0, rows), spent: self.spent.index_select(0, rows) }
    }
}

/// Log probabilities [B, T, V], where a token's `own` logit [B, T, V] competes with those of the `places` [B, T, S]
/// in `source` [B, S], each of which stands for the token that is there.
pub fn with_copies(own: &Tensor, places: &Tensor, source: &Tensor) -> Tensor {
    const LEAST_PROBABILITY: f64 = 1e-12;
    let shares =
        Tensor::cat(&[own, places], 2).softmax(2, Kind::Float).split_with_sizes([own.size()[2], places.size()[2]], 2);
    (shares[0].scatter_add(2, &source.unsqueeze(1).expand_as(places), &shares[1]) + LEAST_PROBABILITY).log()
}

/// Moves all of `x` later along `dimension`, and fills in zeros.
fn shifted(x: &Tensor, dimension: usize, by: i64) -> Tensor {
    let by = by.min(x.size()[dimension]);
    let mut padding = vec![0; 2 * (x.dim() - dimension)];
    padding[2 * (x.dim() - dimension) - 2] = by;
    x.narrow(dimension as i64, 0, x.size()[dimension] - by).constant_pad_nd(padding)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(tokens: &[i64]) -> Tensor {
        Tensor::from_slice(tokens).unsqueeze(0)
    }

    #[test]
    fn the_longest_match_leads() {
        let echoes = Echoes::of(&row(&[9, 1, 2, 3]), &row(&[2, 3, 5, 1, 2, 3, 4]), &mut None);
        assert_eq!(Vec::<f32>::try_from(echoes.follows.get(0).get(3)).unwrap(), [0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 3.0]);
        assert_eq!(Vec::<f32>::try_from(echoes.spent.get(0).get(3)).unwrap(), [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    }

    #[test]
    fn one_token_at_a_time_gives_the_same() {
        let source: Vec<i64> = (0..40).map(|at| at * at % 11).collect();
        let written = [&source[3..30], &source[..9]].concat();
        let (whole, mut history) = (Echoes::of(&row(&written), &row(&source), &mut None), None);
        for (token, at) in written.into_iter().zip(0..) {
            let step = Echoes::of(&row(&[token]), &row(&source), &mut history);
            assert!(
                step.follows.equal(&whole.follows.narrow(1, at, 1)) && step.spent.equal(&whole.spent.narrow(1, at, 1))
            );
        }
    }
}

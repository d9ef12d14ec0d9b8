//! A BART-style encoder-decoder, with normalisation before each sublayer; or BART itself, for imported weights.
//!
//! The keys and values of cross-attention are computed by the encoder, so that a new encoder has
//! full say over what a frozen decoder reads.
//!
//! Shapes: B batch, S source length, T target length, W width, H heads, V vocabulary.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::copying::{Echoes, History, with_copies};
use super::weights::{Init, Store};

/// The source token that pads a batch.
pub const PAD: i64 = 0;
/// The name of the weight that has a row for each token.
pub const TOKEN_EMBEDDING: &str = "embedding.tokens";

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub width: i64,
    pub heads: i64,
    pub feed_forward: i64,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    /// Learned positions put before the source: a short form must steer a long effect.
    pub extra_positions: i64,
    pub max_length: i64,
    /// Whether self-attention also sees how far apart two tokens are (Su et al., 2021).
    #[serde(default)]
    pub rotary: bool,
    /// Whether it is as BART was published: normalisation after each sublayer, biases, and GELU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bart: bool,
    /// Whether it reads drafts. Those have the decoder's own tokens, so it can copy them, and needs no learned positions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub copies: bool,
}

impl Shape {
    pub fn validate(&self) -> Result<()> {
        let sizes = [
            self.width,
            self.heads,
            self.feed_forward,
            self.extra_positions + i64::from(self.bart),
            self.max_length,
            self.decoder_layers as i64,
        ];
        ensure!(sizes.iter().all(|size| (1..=1 << 16).contains(size)), "the model's sizes must be from 1 to 65536");
        ensure!(self.width % (2 * self.heads) == 0, "the model's width must be a multiple of twice its heads");
        Ok(())
    }
}

pub struct Encoder {
    embedding: Embedding,
    extra: Tensor,
    layers: Vec<(SelfAttention, FeedForward)>,
    norm: Norm,
    /// One for each layer of the decoder.
    memories: Vec<Linear>,
    /// For a decoder that copies.
    places: Option<Linear>,
    heads: i64,
}

/// What the decoder reads of a source.
pub struct Memory {
    layers: Vec<KeysAndValues>,
    /// [B, 1, 1, S], false at padding.
    mask: Tensor,
    /// For a decoder that copies: the tokens [B, S], and the keys [B, S, W / 2] by which it points at them.
    places: Option<(Tensor, Tensor)>,
}

pub struct Decoder {
    embedding: Embedding,
    layers: Vec<(SelfAttention, CrossAttention, FeedForward)>,
    norm: Norm,
    output: Linear,
    /// Gives the query to point with, and how much to heed each of the [`Echoes`].
    pointer: Option<Linear>,
    heads: i64,
}

// SAFETY: through a shared reference their tensors are only read, which libtorch allows from many threads.
unsafe impl Sync for Encoder {}
unsafe impl Sync for Decoder {}

pub struct Insides {
    /// [B, T, V]
    pub logits: Tensor,
    /// [B, T, W]
    pub hidden: Tensor,
    /// [B, T, S]: cross-attention, as the mean of all layers and heads. The learned positions come first.
    pub attention: Tensor,
}

/// The decoder's keys and values for the tokens so far.
#[derive(Default)]
pub struct Cache {
    layers: Vec<KeysAndValues>,
    history: Option<History>,
}

impl Encoder {
    pub fn new(store: &mut Store, shape: &Shape, n_tokens: i64) -> Result<Encoder> {
        let layer = |store: &mut Store, name: String| {
            Ok((SelfAttention::new(store, &name, shape)?, FeedForward::new(store, &name, shape)?))
        };
        let memory = |store: &mut Store, index| {
            Linear::new(store, shape, &format!("memories.{index}"), shape.width, 2 * shape.width)
        };
        Ok(Encoder {
            embedding: Embedding::new(store, shape, n_tokens)?,
            extra: store.get("extra".into(), &[shape.extra_positions, shape.width], Init::Random(Embedding::SCALE))?,
            layers: (0..shape.encoder_layers)
                .map(|index| layer(store, format!("layers.{index}")))
                .collect::<Result<_>>()?,
            norm: Norm::new(store, "norm", shape)?,
            memories: (0..shape.decoder_layers).map(|index| memory(store, index)).collect::<Result<_>>()?,
            places: shape
                .copies
                .then(|| Linear::new(store, shape, "memories.places", shape.width, shape.width / 2))
                .transpose()?,
            heads: shape.heads,
        })
    }

    /// `source` is [B, S].
    pub fn forward(&self, source: &Tensor) -> Memory {
        let (batch, n_extra) = (source.size()[0], self.extra.size()[0]);
        let always = Tensor::ones([batch, n_extra], (Kind::Bool, source.device()));
        let mask = Tensor::cat(&[always, source.ne(PAD)], 1).view([batch, 1, 1, -1]);
        let embedded = self.norm.after(self.embedding.forward(source, 0));
        let mut x = Tensor::cat(&[self.extra.expand([batch, -1, -1], false), embedded], 1); // [B, S, W]
        for (attention, feed_forward) in &self.layers {
            let (queries, context) = attention.project(&x, 0);
            x = attention.norm.join(&x, attention.out.forward(&context.attend(&queries, Some(&mask), false)));
            x = feed_forward.forward(&x);
        }
        let x = self.norm.before(&x);
        let project = |memory: &Linear| {
            let [keys, values] = split_heads(&memory.forward(&x), self.heads);
            KeysAndValues { keys, values }
        };
        let places = self.places.as_ref().map(|keys| (source.constant_pad_nd([n_extra, 0]), keys.forward(&x)));
        Memory { layers: self.memories.iter().map(project).collect(), mask, places }
    }
}

impl Decoder {
    pub fn new(store: &mut Store, shape: &Shape, n_tokens: i64) -> Result<Decoder> {
        let layer = |store: &mut Store, name: String| {
            Ok((
                SelfAttention::new(store, &name, shape)?,
                CrossAttention::new(store, &name, shape)?,
                FeedForward::new(store, &name, shape)?,
            ))
        };
        Ok(Decoder {
            embedding: Embedding::new(store, shape, n_tokens)?,
            layers: (0..shape.decoder_layers)
                .map(|index| layer(store, format!("layers.{index}")))
                .collect::<Result<_>>()?,
            norm: Norm::new(store, "norm", shape)?,
            output: Linear::new(store, shape, "output", shape.width, n_tokens)?,
            pointer: shape
                .copies
                .then(|| Linear::new(store, shape, "pointer", shape.width, shape.width / 2 + 2))
                .transpose()?,
            heads: shape.heads,
        })
    }

    /// Logits [B, T, V] for what follows each of `tokens` [B, T]. Once `cache` holds anything, T is 1.
    pub fn forward(&self, tokens: &Tensor, memory: &Memory, cache: &mut Cache) -> Tensor {
        let (Some(pointer), Some((source, keys))) = (&self.pointer, &memory.places) else {
            return self
                .output
                .forward(&self.hidden(tokens, memory, &memory.mask, cache, |_, _| {}))
                .to_kind(Kind::Float);
        };
        let echoes = Echoes::of(tokens, source, &mut cache.history);
        let padding = memory.mask.to_kind(Kind::Float).log();
        let bias = (echoes.bias(self.heads) + &padding).to_kind(keys.kind());
        let hidden = self.hidden(tokens, memory, &bias, cache, |_, _| {});
        let (width, aim) = (keys.size()[2], pointer.forward(&hidden));
        let heed = |at: i64| aim.narrow(2, width + at, 1).to_kind(Kind::Float) + 1.0;
        let places =
            (aim.narrow(2, 0, width) / (width as f64).sqrt()).matmul(&keys.transpose(1, 2)).to_kind(Kind::Float);
        let places =
            places.addcmul(&heed(0), &echoes.follows).addcmul(&-heed(1), &echoes.spent) + padding.squeeze_dim(1);
        with_copies(&self.output.forward(&hidden).to_kind(Kind::Float), &places, source)
    }

    pub fn inspect(&self, tokens: &Tensor, memory: &Memory) -> Insides {
        let mut layers = Vec::new();
        let hidden = self.hidden(tokens, memory, &memory.mask, &mut Cache::default(), |queries, source| {
            let scores = queries.matmul(&source.keys.transpose(2, 3)) / (queries.size()[3] as f64).sqrt();
            layers.push(scores.masked_fill(&memory.mask.logical_not(), f64::NEG_INFINITY).softmax(-1, Kind::Float));
        });
        let attention = Tensor::cat(&layers, 1).mean_dim(1, false, Kind::Float);
        Insides { logits: self.output.forward(&hidden), hidden, attention }
    }

    /// `mask` is for cross-attention. `watch` is shown the queries of each layer's cross-attention, and what they attend to.
    fn hidden(
        &self,
        tokens: &Tensor,
        memory: &Memory,
        mask: &Tensor,
        cache: &mut Cache,
        mut watch: impl FnMut(&Tensor, &KeysAndValues),
    ) -> Tensor {
        let position = cache.layers.first().map_or(0, |past| past.keys.size()[2]);
        let mut past = std::mem::take(&mut cache.layers).into_iter();
        let mut x = self.norm.after(self.embedding.forward(tokens, position)); // [B, T, W]
        for ((attention, cross, feed_forward), source) in self.layers.iter().zip(&memory.layers) {
            let (queries, mut context) = attention.project(&x, position);
            if let Some(past) = past.next() {
                context = past.followed_by(&context);
            }
            x = attention.norm.join(&x, attention.out.forward(&context.attend(&queries, None, position == 0)));
            cache.layers.push(context);
            let [queries] = split_heads(&cross.query.forward(&cross.norm.before(&x)), attention.heads);
            watch(&queries, source);
            x = cross.norm.join(&x, cross.out.forward(&source.attend(&queries, Some(mask), false)));
            x = feed_forward.forward(&x);
        }
        self.norm.before(&x)
    }
}

impl Memory {
    pub fn select(&self, rows: &Tensor) -> Memory {
        Memory {
            layers: self.layers.iter().map(|layer| layer.select(rows)).collect(),
            mask: select(&self.mask, rows),
            places: self.places.as_ref().map(|(tokens, keys)| (select(tokens, rows), select(keys, rows))),
        }
    }
}

impl Cache {
    pub fn select(&self, rows: &Tensor) -> Cache {
        Cache {
            layers: self.layers.iter().map(|layer| layer.select(rows)).collect(),
            history: self.history.as_ref().map(|history| history.select(rows)),
        }
    }
}

/// A batch of one row is not copied.
fn select(batch: &Tensor, rows: &Tensor) -> Tensor {
    match batch.size()[..] {
        [1, ref rest @ ..] => batch.expand([&rows.size(), rest].concat(), false),
        _ => batch.index_select(0, rows),
    }
}

/// Each [B, H, length, W / H].
struct KeysAndValues {
    keys: Tensor,
    values: Tensor,
}

impl KeysAndValues {
    fn attend(&self, queries: &Tensor, mask: Option<&Tensor>, causal: bool) -> Tensor {
        let heads =
            Tensor::scaled_dot_product_attention(queries, &self.keys, &self.values, mask, 0.0, causal, None, false);
        heads.transpose(1, 2).flatten(2, 3) // [B, T, W]
    }

    fn followed_by(&self, next: &Self) -> Self {
        Self { keys: Tensor::cat(&[&self.keys, &next.keys], 2), values: Tensor::cat(&[&self.values, &next.values], 2) }
    }

    fn select(&self, rows: &Tensor) -> Self {
        Self { keys: select(&self.keys, rows), values: select(&self.values, rows) }
    }
}

/// [B, T, N × W] to N of [B, H, T, W / H].
fn split_heads<const N: usize>(x: &Tensor, heads: i64) -> [Tensor; N] {
    let parts = x.unflatten(2, [N as i64, heads, -1]).unbind(2);
    std::array::from_fn(|part| parts[part].transpose(1, 2))
}

struct SelfAttention {
    norm: Norm,
    qkv: Linear,
    out: Linear,
    heads: i64,
    rotary: bool,
}

impl SelfAttention {
    fn new(store: &mut Store, layer: &str, shape: &Shape) -> Result<Self> {
        Ok(Self {
            norm: Norm::new(store, &format!("{layer}.attention.norm"), shape)?,
            qkv: Linear::new(store, shape, &format!("{layer}.attention.qkv"), shape.width, 3 * shape.width)?,
            out: Linear::new(store, shape, &format!("{layer}.attention.out"), shape.width, shape.width)?,
            heads: shape.heads,
            rotary: shape.rotary,
        })
    }

    fn project(&self, x: &Tensor, first_position: i64) -> (Tensor, KeysAndValues) {
        let [mut queries, mut keys, values] = split_heads(&self.qkv.forward(&self.norm.before(x)), self.heads);
        if self.rotary {
            let turns = turns(&keys, first_position);
            let turn = |x: Tensor| {
                let pairs = x.to_kind(Kind::Float).unflatten(3, [-1, 2]).view_as_complex();
                (pairs * &turns).view_as_real().flatten(3, 4).to_kind(x.kind())
            };
            (queries, keys) = (turn(queries), turn(keys));
        }
        (queries, KeysAndValues { keys, values })
    }
}

/// [T, W / H / 2]: the rotation, as a complex number, of each pair of channels at each position of `heads`.
fn turns(heads: &Tensor, first_position: i64) -> Tensor {
    const SLOWEST_PERIOD: f64 = 1000.0;
    let (length, n_pairs, options) = (heads.size()[2], heads.size()[3] / 2, (Kind::Float, heads.device()));
    let speeds = (Tensor::arange(n_pairs, options) * (-SLOWEST_PERIOD.ln() / n_pairs as f64)).exp();
    let angles = Tensor::arange_start(first_position, first_position + length, options).outer(&speeds);
    Tensor::polar(&angles.ones_like(), &angles)
}

struct CrossAttention {
    norm: Norm,
    query: Linear,
    out: Linear,
}

impl CrossAttention {
    fn new(store: &mut Store, layer: &str, shape: &Shape) -> Result<Self> {
        Ok(Self {
            norm: Norm::new(store, &format!("{layer}.cross.norm"), shape)?,
            query: Linear::new(store, shape, &format!("{layer}.cross.query"), shape.width, shape.width)?,
            out: Linear::new(store, shape, &format!("{layer}.cross.out"), shape.width, shape.width)?,
        })
    }
}

struct FeedForward {
    norm: Norm,
    up: Linear,
    down: Linear,
}

impl FeedForward {
    fn new(store: &mut Store, layer: &str, shape: &Shape) -> Result<Self> {
        Ok(Self {
            norm: Norm::new(store, &format!("{layer}.feed_forward.norm"), shape)?,
            up: Linear::new(store, shape, &format!("{layer}.feed_forward.up"), shape.width, shape.feed_forward)?,
            down: Linear::new(store, shape, &format!("{layer}.feed_forward.down"), shape.feed_forward, shape.width)?,
        })
    }

    /// Includes the residual connection.
    fn forward(&self, x: &Tensor) -> Tensor {
        let wide = self.up.forward(&self.norm.before(x));
        self.norm.join(x, self.down.forward(&if self.norm.is_after { wide.gelu("none") } else { wide.relu() }))
    }
}

struct Embedding {
    tokens: Tensor,
    positions: Option<Tensor>,
}

impl Embedding {
    const SCALE: f64 = 0.3;

    fn new(store: &mut Store, shape: &Shape, n_tokens: i64) -> Result<Self> {
        Ok(Self {
            tokens: store.get(TOKEN_EMBEDDING.into(), &[n_tokens, shape.width], Init::Random(Self::SCALE))?,
            positions: (!(shape.copies && shape.rotary))
                .then(|| {
                    store.get("embedding.positions".into(), &[shape.max_length, shape.width], Init::Random(Self::SCALE))
                })
                .transpose()?,
        })
    }

    fn forward(&self, tokens: &Tensor, first_position: i64) -> Tensor {
        let positions = self.positions.iter().map(|all| all.narrow(0, first_position, tokens.size()[1]));
        positions.fold(Tensor::embedding(&self.tokens, tokens, -1, false, false), |sum, positions| sum + positions)
    }
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
    is_after: bool,
    dropout: f64,
}

impl Norm {
    fn new(store: &mut Store, name: &str, shape: &Shape) -> Result<Self> {
        let mut get = |part, value| store.get(format!("{name}.{part}"), &[shape.width], Init::Constant(value));
        Ok(Self { weight: get("weight", 1.0)?, bias: get("bias", 0.0)?, is_after: shape.bart, dropout: store.dropout })
    }

    /// For what goes into a sublayer, or comes out of the last.
    fn before(&self, x: &Tensor) -> Tensor {
        if self.is_after { x.shallow_clone() } else { self.forward(x) }
    }

    /// For what comes out of a sublayer, or goes into the first.
    fn after(&self, x: Tensor) -> Tensor {
        if self.is_after { self.forward(&x) } else { x }
    }

    /// Adds what a sublayer made of `x` to it. Only a pass that is learned from has gradients, and so dropout.
    fn join(&self, x: &Tensor, change: Tensor) -> Tensor {
        self.after(x + change.dropout(self.dropout, change.requires_grad()))
    }

    fn forward(&self, x: &Tensor) -> Tensor {
        x.layer_norm(self.weight.size(), Some(&self.weight), Some(&self.bias), 1e-5, false)
    }
}

struct Linear {
    weight: Tensor,
    bias: Option<Tensor>,
    precision: Kind,
}

impl Linear {
    fn new(store: &mut Store, shape: &Shape, name: &str, inputs: i64, outputs: i64) -> Result<Self> {
        let init = Init::Random(0.5 / (inputs as f64).sqrt());
        Ok(Self {
            weight: store.get(format!("{name}.weight"), &[outputs, inputs], init)?,
            bias: shape.bart.then(|| store.get(format!("{name}.bias"), &[outputs], Init::Constant(0.0))).transpose()?,
            precision: store.precision,
        })
    }

    /// Attention follows this in precision. The weights, norms and residual stream stay in single precision.
    fn forward(&self, x: &Tensor) -> Tensor {
        let cast = |tensor: &Tensor| tensor.to_kind(self.precision);
        cast(x).linear(&cast(&self.weight), self.bias.as_ref().map(cast))
    }
}

//! Converts a Hugging Face BART checkpoint into one of the function unit.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tch::Tensor;

use super::{Bart, SHIFT, Text, pickle};
use crate::model::weights::Weights;
use crate::model::{Checkpoint, DecoderInfo, Shape, Unit};
use crate::system;

/// What a checkpoint needs: of each list, the first that it has.
pub const FILES: [&[&str]; 3] = [&["config.json"], &["tokenizer.json"], &["model.safetensors", "pytorch_model.bin"]];
/// BART never uses its first two positions.
const UNUSED_POSITIONS: i64 = 2;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    activation_function: String,
    d_model: i64,
    encoder_layers: usize,
    decoder_layers: usize,
    encoder_attention_heads: i64,
    decoder_attention_heads: i64,
    encoder_ffn_dim: i64,
    decoder_ffn_dim: i64,
    max_position_embeddings: i64,
    vocab_size: i64,
    decoder_start_token_id: i64,
    eos_token_id: i64,
    #[serde(default)]
    scale_embedding: bool,
}

/// The encoder is stored as the one for `isa`.
pub fn import(folder: &Path, isa: &str) -> Result<Checkpoint> {
    let find = |names: &[&str]| {
        let found = names.iter().map(|name| folder.join(name)).find(|path| path.exists());
        found.with_context(|| format!("{} has no {}", folder.display(), names.join(" or ")))
    };
    let (config, tokenizer, weights) = (find(FILES[0])?, find(FILES[1])?, find(FILES[2])?);
    let parse = || Config::parse(&system::read(&config)?);
    let config = parse().with_context(|| format!("{}: this is no BART that forklift can run", config.display()))?;
    let mut text = tokenizers::Tokenizer::from_bytes(system::read(&tokenizer)?)
        .map_err(|error| anyhow!("{}: {error}", tokenizer.display()))?;
    // A prompt that is too long must be refused, not cut.
    text.with_padding(None).with_truncation(None).map_err(|error| anyhow!("{error}"))?;
    ensure!(
        text.get_vocab_size(true) as i64 <= config.vocab_size,
        "{} has more tokens than the model",
        tokenizer.display()
    );

    let convert = || {
        let named =
            if weights.ends_with(FILES[2][0]) { Tensor::read_safetensors(&weights)? } else { pickle::read(&weights)? };
        let published = Published(
            named.into_iter().map(|(name, tensor)| (name.trim_start_matches("model.").to_owned(), tensor)).collect(),
        );
        let vocabulary = Text {
            tokenizer: text,
            n_tokens: config.vocab_size,
            start: config.decoder_start_token_id,
            end: config.eos_token_id,
        };
        let mut checkpoint = Checkpoint::new(
            Unit::Function,
            &published.decoder(&config)?,
            &DecoderInfo { shape: config.shape(), vocabulary },
        )?;
        checkpoint.set_encoder(isa, &published.encoder(&config)?, None, String::new())?;
        Bart::load(&checkpoint, isa).map(|_| checkpoint)
    };
    convert().with_context(|| format!("cannot convert {}", weights.display()))
}

impl Config {
    fn parse(json: &[u8]) -> Result<Config> {
        let config: Config = serde_json::from_slice(json)?;
        ensure!(config.model_type == "bart" && config.activation_function == "gelu", "it must be a `bart` with `gelu`");
        ensure!(!config.scale_embedding, "it scales its embeddings");
        ensure!(
            (config.encoder_attention_heads, config.encoder_ffn_dim)
                == (config.decoder_attention_heads, config.decoder_ffn_dim),
            "its encoder and decoder differ in size"
        );
        ensure!(
            [config.decoder_start_token_id, config.eos_token_id]
                .iter()
                .all(|token| (0..config.vocab_size).contains(token)),
            "it starts or ends with no token"
        );
        config.shape().validate().map(|()| config)
    }

    fn shape(&self) -> Shape {
        Shape {
            width: self.d_model,
            heads: self.encoder_attention_heads,
            feed_forward: self.encoder_ffn_dim,
            encoder_layers: self.encoder_layers,
            decoder_layers: self.decoder_layers,
            extra_positions: 0,
            max_length: self.max_position_embeddings,
            rotary: false,
            bart: true,
            copies: false,
        }
    }
}

struct Published(Weights);

impl Published {
    fn encoder(&self, config: &Config) -> Result<Weights> {
        let mut weights = self.stack("encoder", config.encoder_layers, config)?;
        weights.insert(
            "embedding.tokens".into(),
            self.tied("encoder.embed_tokens.weight")?.f_constant_pad_nd([0, 0, SHIFT, 0])?,
        );
        weights.insert("extra".into(), Tensor::zeros([0, config.d_model], tch::kind::FLOAT_CPU));
        for layer in 0..config.decoder_layers {
            let from = format!("decoder.layers.{layer}.encoder_attn");
            self.copy(&mut weights, &format!("memories.{layer}"), &from, &[".k_proj", ".v_proj"])?;
        }
        Ok(weights)
    }

    fn decoder(&self, config: &Config) -> Result<Weights> {
        let mut weights = self.stack("decoder", config.decoder_layers, config)?;
        let no_bias = || Tensor::zeros([config.vocab_size], tch::kind::FLOAT_CPU);
        weights.insert("embedding.tokens".into(), self.tied("decoder.embed_tokens.weight")?.shallow_clone());
        weights.insert("output.weight".into(), self.tied("lm_head.weight")?.shallow_clone());
        weights.insert(
            "output.bias".into(),
            self.0.get("final_logits_bias").map_or_else(no_bias, |bias| bias.flatten(0, -1)),
        );
        for layer in 0..config.decoder_layers {
            for (ours, theirs) in [("query", ".q_proj"), ("out", ".out_proj"), ("norm", "_layer_norm")] {
                self.copy(
                    &mut weights,
                    &format!("layers.{layer}.cross.{ours}"),
                    &format!("decoder.layers.{layer}.encoder_attn"),
                    &[theirs],
                )?;
            }
        }
        Ok(weights)
    }

    /// What the encoder and the decoder have in common.
    fn stack(&self, side: &str, n_layers: usize, config: &Config) -> Result<Weights> {
        const PARTS: [(&str, &[&str]); 6] = [
            ("attention.qkv", &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
            ("attention.out", &["self_attn.out_proj"]),
            ("attention.norm", &["self_attn_layer_norm"]),
            ("feed_forward.up", &["fc1"]),
            ("feed_forward.down", &["fc2"]),
            ("feed_forward.norm", &["final_layer_norm"]),
        ];
        let positions = self.get(&format!("{side}.embed_positions.weight"))?.f_narrow(
            0,
            UNUSED_POSITIONS,
            config.max_position_embeddings,
        )?;
        let mut weights = Weights::from([("embedding.positions".into(), positions)]);
        self.copy(&mut weights, "norm", side, &[".layernorm_embedding"])?;
        for (layer, (ours, theirs)) in (0..n_layers).flat_map(|layer| PARTS.map(|part| (layer, part))) {
            self.copy(&mut weights, &format!("layers.{layer}.{ours}"), &format!("{side}.layers.{layer}."), theirs)?;
        }
        Ok(weights)
    }

    /// Joins the weights and the biases of `parts`, whose names follow `stem`.
    fn copy(&self, weights: &mut Weights, name: &str, stem: &str, parts: &[&str]) -> Result<()> {
        for kind in ["weight", "bias"] {
            let parts =
                parts.iter().map(|part| self.get(&format!("{stem}{part}.{kind}"))).collect::<Result<Vec<_>>>()?;
            weights.insert(format!("{name}.{kind}"), Tensor::f_cat(&parts, 0)?);
        }
        Ok(())
    }

    /// Weights that are tied are saved under any one of their names.
    fn tied(&self, name: &str) -> Result<&Tensor> {
        const NAMES: [&str; 4] =
            ["shared.weight", "decoder.embed_tokens.weight", "encoder.embed_tokens.weight", "lm_head.weight"];
        self.get(name).or_else(|missing| NAMES.iter().find_map(|other| self.0.get(*other)).ok_or(missing))
    }

    fn get(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).with_context(|| format!("the weight {name} is missing"))
    }
}

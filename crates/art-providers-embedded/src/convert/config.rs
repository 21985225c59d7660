//! A model folder's `config.json`.

use std::{f64::consts::TAU, path::Path};

use art_core::Result;
use serde::Deserialize;
use serde_json::Value;

use super::read_json;
use crate::{
    error::{malformed, other_architecture, unsupported},
    llama::{Architecture, Shape, rope},
};

pub(crate) const CONFIG: &str = "config.json";

/// What the configuration says, once it is known to describe a model that can run.
pub(crate) struct Config {
    pub(super) shape: Shape,
    pub(super) tied_embeddings: bool,
    /// What each rotary frequency is divided by, if they are scaled.
    pub(super) rope_divisors: Option<Vec<f32>>,
}

#[derive(Deserialize)]
struct Stated {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Value>,
    rope_parameters: Option<Value>,
    tie_word_embeddings: Option<bool>,
}

impl Config {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        Self::parse(&read_json(&folder.join(CONFIG))?)
    }

    fn parse(json: &Value) -> Result<Self> {
        let architecture = plain_architecture(json)?;
        let stated = Stated::deserialize(json).map_err(|error| malformed(format!("its {CONFIG} is wrong: {error}")))?;
        let rope = stated.rope_scaling.or(stated.rope_parameters).unwrap_or_default();
        let heads = stated.num_attention_heads;
        let shape = Shape {
            architecture,
            layers: stated.num_hidden_layers,
            width: stated.hidden_size,
            feed_forward: stated.intermediate_size,
            heads,
            kv_heads: stated.num_key_value_heads.unwrap_or(heads),
            head_size: stated.head_dim.unwrap_or(stated.hidden_size / heads.max(1)),
            vocabulary: stated.vocab_size,
            context: stated.max_position_embeddings.unwrap_or(2048),
            norm_epsilon: stated.rms_norm_eps.unwrap_or(1e-6),
            rope_base: rope["rope_theta"].as_f64().map(|base| base as f32).or(stated.rope_theta).unwrap_or(10_000.0),
        }
        .checked()?;
        check_rotated_layers(json, &shape)?;
        let rope_divisors = rope_divisors(&rope, &shape)?;
        Ok(Self { shape, tied_embeddings: stated.tie_word_embeddings.unwrap_or(false), rope_divisors })
    }
}

fn plain_architecture(json: &Value) -> Result<Architecture> {
    let class = json["architectures"][0].as_str();
    let architecture = Architecture::named(json["model_type"].as_str().or(class))?;
    let expected_class = format!("{}ForCausalLM", architecture.name());
    if let Some(class) = class.filter(|class| !class.eq_ignore_ascii_case(&expected_class)) {
        return Err(other_architecture(class));
    }
    if let Some(activation) = json["hidden_act"].as_str().filter(|&name| name != "silu") {
        return Err(unsupported(format!("it uses the `{activation}` activation")));
    }
    let is_set = |key: &&str| !matches!(json[key], Value::Null | Value::Bool(false));
    match ["attention_bias", "mlp_bias", "quantization_config", "use_sliding_window"].into_iter().find(is_set) {
        Some(key) => Err(unsupported(format!("its {CONFIG} sets `{key}`, which the embedded provider cannot follow"))),
        None => Ok(architecture),
    }
}

/// A GGUF file cannot say which layers are rotated, so they must be the architecture's usual ones.
fn check_rotated_layers(json: &Value, shape: &Shape) -> Result<()> {
    let stated = |layer: usize| match json["no_rope_layers"][layer].as_u64() {
        Some(flag) => Some(flag != 0),
        None => json["no_rope_layer_interval"].as_u64().map(|interval| !(layer as u64 + 1).is_multiple_of(interval)),
    };
    if (0..shape.layers).any(|layer| stated(layer).is_some_and(|is| is != shape.architecture.rotates(layer))) {
        return Err(unsupported("its `no_rope_layers` are not the usual ones of its architecture"));
    }
    Ok(())
}

fn rope_divisors(scaling: &Value, shape: &Shape) -> Result<Option<Vec<f32>>> {
    let number = |key: &str| {
        let value = scaling[key].as_f64().filter(|&value| value > 0.0);
        value.ok_or_else(|| malformed(format!("its rope scaling lacks a positive `{key}`")))
    };
    match scaling["rope_type"].as_str().or(scaling["type"].as_str()) {
        None | Some("default") => Ok(None),
        Some("linear") => Ok(Some(vec![number("factor")? as f32; shape.head_size / 2])),
        // Pairs that turn often within the original context keep their frequency, slow ones are stretched by the whole
        // factor, and those between are blended.
        Some("llama3") => {
            let (factor, context) = (number("factor")?, number("original_max_position_embeddings")?);
            let (few, many) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let divisor = |frequency: f64| {
                let kept = ((context * frequency / TAU - few) / (many - few)).clamp(0.0, 1.0);
                (1.0 / (kept + (1.0 - kept) / factor)) as f32
            };
            Ok(Some(rope::frequencies(shape).map(divisor).collect()))
        }
        Some(other) => Err(unsupported(format!("it uses `{other}` rope scaling"))),
    }
}

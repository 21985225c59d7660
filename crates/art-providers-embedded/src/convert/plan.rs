//! Which tensor of a checkpoint becomes which tensor of the GGUF file.

use std::collections::BTreeMap;

use art_core::Result;

use super::{Config, checkpoint::Stored};
use crate::{
    error::{malformed, unsupported},
    gguf::TensorHeader,
    llama::{EMBEDDINGS, FINAL_NORM, OUTPUT, Shape},
};

pub(super) struct Step {
    pub(super) source: Stored,
    pub(super) target: TensorHeader,
    /// Checkpoints rotate value `i` of a head with value `i + half`; GGUF files rotate neighbours.
    pub(super) interleave_heads: bool,
}

pub(super) fn plan(config: &Config, mut stored: BTreeMap<String, Stored>) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (name, target) in wanted(config) {
        let source = stored.remove(&name).ok_or_else(|| malformed(format!("it lacks the tensor `{name}`")))?;
        if source.dims != target.dims {
            let (found, dims) = (&source.dims, &target.dims);
            return Err(malformed(format!("its tensor `{name}` has the sizes {found:?}, not {dims:?}")));
        }
        let interleave_heads = name.contains("q_proj") || name.contains("k_proj");
        steps.push(Step { source, target, interleave_heads });
    }
    let is_redundant = |name: &str| name == "lm_head.weight" || name.ends_with("rotary_emb.inv_freq");
    match stored.keys().find(|name| !is_redundant(name)) {
        Some(name) => Err(unsupported(format!("it has the tensor `{name}`, which plain Llama models lack"))),
        None => Ok(steps),
    }
}

fn wanted(config: &Config) -> Vec<(String, TensorHeader)> {
    let shape = &config.shape;
    let entry = |source: &str, name: &str, dims: &[usize]| {
        (format!("{source}.weight"), TensorHeader { name: name.into(), dims: dims.into() })
    };
    let table = [shape.vocabulary, shape.width];
    let mut tensors = vec![entry("model.embed_tokens", EMBEDDINGS, &table)];
    for layer in 0..shape.layers {
        tensors.extend(layer_tensors(shape).iter().map(|(source, part, dims)| {
            entry(&format!("model.layers.{layer}.{source}"), &format!("blk.{layer}.{part}.weight"), dims)
        }));
    }
    tensors.push(entry("model.norm", FINAL_NORM, &[shape.width]));
    if !config.tied_embeddings {
        tensors.push(entry("lm_head", OUTPUT, &table));
    }
    tensors
}

fn layer_tensors(shape: &Shape) -> [(&'static str, &'static str, Vec<usize>); 9] {
    let Shape { width, feed_forward, .. } = *shape;
    [
        ("input_layernorm", "attn_norm", vec![width]),
        ("post_attention_layernorm", "ffn_norm", vec![width]),
        ("self_attn.q_proj", "attn_q", vec![shape.query_width(), width]),
        ("self_attn.k_proj", "attn_k", vec![shape.kv_width(), width]),
        ("self_attn.v_proj", "attn_v", vec![shape.kv_width(), width]),
        ("self_attn.o_proj", "attn_output", vec![width, shape.query_width()]),
        ("mlp.gate_proj", "ffn_gate", vec![feed_forward, width]),
        ("mlp.up_proj", "ffn_up", vec![feed_forward, width]),
        ("mlp.down_proj", "ffn_down", vec![width, feed_forward]),
    ]
}

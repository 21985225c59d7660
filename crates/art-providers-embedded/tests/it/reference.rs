//! Llama as its paper states it, on the unquantized checkpoint. It shares no code with the crate: it reads the
//! safetensors themselves, rotates the two halves of each head, and has no cache.

use std::{collections::HashMap, f32::consts::TAU, fs, path::Path};

use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

type Rows = Vec<Vec<f32>>;

pub(crate) struct Reference {
    config: Value,
    tensors: HashMap<String, Vec<f32>>,
}

impl Reference {
    pub(crate) fn read(folder: &Path) -> Self {
        let mut tensors = HashMap::new();
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "safetensors")) {
            for (name, view) in SafeTensors::deserialize(&fs::read(path).unwrap()).unwrap().tensors() {
                let values = match view.dtype() {
                    Dtype::F32 => view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                    _ => view.data().as_chunks().0.iter().map(|&[a, b]| f32::from_le_bytes([0, 0, a, b])).collect(),
                };
                tensors.insert(name.trim_start_matches("model.").trim_end_matches(".weight").into(), values);
            }
        }
        Self { config: serde_json::from_slice(&fs::read(folder.join("config.json")).unwrap()).unwrap(), tensors }
    }

    /// For each token of `reply`, how far its score lies below the best one. Zero means the same choice.
    pub(crate) fn shortfalls(&self, prompt: &[u32], reply: &[u32]) -> Vec<f32> {
        let width = self.size("hidden_size");
        let embedding = |&token: &u32| self.tensors["embed_tokens"][token as usize * width..][..width].to_vec();
        let mut states: Rows = prompt.iter().chain(reply).map(embedding).collect();
        for layer in 0..self.size("num_hidden_layers") {
            let name = |part| format!("layers.{layer}.{part}");
            let normed = self.norm(&name("input_layernorm"), &states);
            states = combine(&states, &self.attention(layer, &normed), |a, b| a + b);
            let normed = self.norm(&name("post_attention_layernorm"), &states);
            let (gate, up) = (self.linear(&name("mlp.gate_proj"), &normed), self.linear(&name("mlp.up_proj"), &normed));
            let hidden = combine(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
            states = combine(&states, &self.linear(&name("mlp.down_proj"), &hidden), |a, b| a + b);
        }
        let head = if self.config["tie_word_embeddings"] == true { "embed_tokens" } else { "lm_head" };
        let scores = self.linear(head, &self.norm("norm", &states[prompt.len() - 1..]));
        scores.iter().zip(reply).map(|(scores, &token)| largest(scores) - scores[token as usize]).collect()
    }

    fn size(&self, key: &str) -> usize {
        self.config[key].as_u64().unwrap() as usize
    }

    fn linear(&self, name: &str, rows: &[Vec<f32>]) -> Rows {
        let mut results = vec![Vec::new(); rows.len()];
        for weights in self.tensors[name].chunks(rows[0].len()) {
            results.iter_mut().zip(rows).for_each(|(result, row)| result.push(dot(weights, row)));
        }
        results
    }

    fn norm(&self, name: &str, rows: &[Vec<f32>]) -> Rows {
        let epsilon = self.config["rms_norm_eps"].as_f64().unwrap() as f32;
        let normed = |row: &Vec<f32>| {
            let size = (dot(row, row) / row.len() as f32 + epsilon).sqrt();
            row.iter().zip(&self.tensors[name]).map(|(value, gain)| value / size * gain).collect()
        };
        rows.iter().map(normed).collect()
    }

    fn attention(&self, layer: usize, rows: &[Vec<f32>]) -> Rows {
        let name = format!("layers.{layer}.self_attn");
        let (heads, kv_heads) = (self.size("num_attention_heads"), self.size("num_key_value_heads"));
        let project = |part| self.linear(&format!("{name}.{part}_proj"), rows);
        let (queries, values) = (project("q"), project("v"));
        let size = queries[0].len() / heads;
        let rotate = |rows| if self.config["no_rope_layers"][layer] == 0 { rows } else { self.rotate(rows, size) };
        let (queries, keys) = (rotate(queries), rotate(project("k")));
        let mut mixed: Rows = vec![Vec::new(); rows.len()];
        for (position, query) in queries.iter().enumerate() {
            for (head, query) in query.chunks(size).enumerate() {
                let at = head * kv_heads / heads * size;
                let score = |key: &Vec<f32>| dot(query, &key[at..][..size]) / (size as f32).sqrt();
                let scores: Vec<_> = keys[..=position].iter().map(score).collect();
                let weights: Vec<_> = scores.iter().map(|score| (score - largest(&scores)).exp()).collect();
                let sum =
                    |index| weights.iter().zip(&values).map(|(w, row): (_, &Vec<f32>)| w * row[index]).sum::<f32>();
                mixed[position].extend((at..at + size).map(|index: usize| sum(index) / weights.iter().sum::<f32>()));
            }
        }
        self.linear(&format!("{name}.o_proj"), &mixed)
    }

    fn rotate(&self, mut rows: Rows, size: usize) -> Rows {
        for (position, row) in rows.iter_mut().enumerate() {
            for head in row.chunks_mut(size) {
                for index in 0..size / 2 {
                    let (sin, cos) = (position as f32 * self.frequency(index, size)).sin_cos();
                    let (x, y) = (head[index], head[index + size / 2]);
                    (head[index], head[index + size / 2]) = (x * cos - y * sin, y * cos + x * sin);
                }
            }
        }
        rows
    }

    fn frequency(&self, index: usize, size: usize) -> f32 {
        let plain = 1.0 / (self.config["rope_theta"].as_f64().unwrap() as f32).powf((2 * index) as f32 / size as f32);
        let scaling = ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"]
            .map(|key| self.config["rope_scaling"][key].as_f64().map(|value| value as f32));
        let [Some(factor), Some(low), Some(high), Some(original)] = scaling else { return plain };
        match TAU / plain {
            wavelength if wavelength < original / high => plain,
            wavelength if wavelength > original / low => plain / factor,
            wavelength => {
                let smooth = (original / wavelength - low) / (high - low);
                (1.0 - smooth) * plain / factor + smooth * plain
            }
        }
    }
}

/// Sums in sixteen runs, which is what makes the real model quick enough to test.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum()
}

fn largest(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::MIN, f32::max)
}

fn combine(a: &[Vec<f32>], b: &[Vec<f32>], both: fn(f32, f32) -> f32) -> Rows {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| both(a, b)).collect()).collect()
}

/// Quantization may swap two nearly equal choices, but only rarely, and never picks a clearly worse one.
pub(crate) fn assert_agreement(shortfalls: &[f32]) {
    let same = shortfalls.iter().filter(|&&shortfall| shortfall == 0.0).count();
    assert!(shortfalls.len() >= 40, "too few choices to judge: {shortfalls:?}");
    assert!(same * 10 >= shortfalls.len() * 9 && largest(shortfalls) < 0.5, "{shortfalls:?}");
}

//! Picks the next token from the model's scores.

use art_core::{Error, ErrorKind, ModelParams, Result};

use crate::error::malformed;

pub(crate) struct Sampler {
    temperature: f64,
    top_p: f64,
    random: fastrand::Rng,
}

impl Sampler {
    /// Unless asked to sample, it takes the best token, which is what makes a small model's tool calls reliable.
    pub(crate) fn new(params: &ModelParams) -> Result<Self> {
        let temperature = params.temperature.unwrap_or(if params.top_p.is_some() { 1.0 } else { 0.0 });
        let top_p = params.top_p.unwrap_or(1.0);
        let invalid = |message| Err(Error::new(ErrorKind::InvalidRequest, message));
        if !(0.0..f64::INFINITY).contains(&temperature) {
            return invalid(format!("temperature must be 0 or more, not {temperature}"));
        }
        if !(0.0..=1.0).contains(&top_p) {
            return invalid(format!("top_p must be from 0 to 1, not {top_p}"));
        }
        Ok(Self { temperature, top_p, random: params.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed) })
    }

    pub(crate) fn pick(&mut self, scores: &[f32]) -> Result<u32> {
        let better =
            |best: (u32, f32), (token, &score): (u32, &f32)| if score > best.1 { (token, score) } else { best };
        let (best, best_score) = (0..).zip(scores).fold((0, f32::NEG_INFINITY), better);
        if !best_score.is_finite() {
            return Err(malformed("the model's scores are not numbers, so its weights are damaged"));
        }
        if self.temperature == 0.0 {
            return Ok(best);
        }
        let candidates = self.candidates(scores, best_score);
        let mut remaining = self.random.f64() * candidates.iter().map(|(_, weight)| weight).sum::<f64>();
        let drawn = candidates.iter().find(|(_, weight)| {
            remaining -= weight;
            remaining < 0.0
        });
        Ok(drawn.map_or(best, |&(token, _)| token))
    }

    /// The fewest tokens that hold `top_p` of the probability, each with its weight.
    fn candidates(&self, scores: &[f32], best_score: f32) -> Vec<(u32, f64)> {
        let weight = |&score: &f32| (f64::from(score - best_score) / self.temperature).exp();
        let mut candidates: Vec<_> = (0..).zip(scores.iter().map(weight)).collect();
        if self.top_p < 1.0 {
            let total: f64 = candidates.iter().map(|(_, weight)| weight).sum();
            // All tokens below this hold less than what top_p leaves out, so they need no sorting.
            let floor = (1.0 - self.top_p) * total / scores.len() as f64;
            candidates.retain(|&(_, weight)| weight >= floor);
            candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
            let mut missing = self.top_p * total;
            let last = candidates.iter().position(|(_, weight)| {
                missing -= weight;
                missing <= 0.0
            });
            candidates.truncate(last.map_or(usize::MAX, |last| last + 1));
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each of four tokens with the probabilities 0.1, 0.4, 0.2 and 0.3 is picked, to the nearest 5%.
    fn percentages(params: ModelParams) -> [u32; 4] {
        let (mut sampler, mut counts) = (Sampler::new(&params.with_seed(7)).unwrap(), [0; 4]);
        for _ in 0..20_000 {
            counts[sampler.pick(&[0.1, 0.4, 0.2, 0.3].map(f32::ln)).unwrap() as usize] += 1;
        }
        counts.map(|count| (count + 500) / 1000 * 5)
    }

    #[test]
    fn temperature_and_top_p_shape_the_draw() {
        assert_eq!(percentages(ModelParams::new()), [0, 100, 0, 0]);
        assert_eq!(percentages(ModelParams::new().with_temperature(1.0)), [10, 40, 20, 30]);
        assert_eq!(percentages(ModelParams::new().with_temperature(0.5)), [5, 55, 15, 30]);
        assert_eq!(percentages(ModelParams::new().with_top_p(0.8)), [0, 45, 20, 35]);
        assert_eq!(percentages(ModelParams::new().with_top_p(0.0)), [0, 100, 0, 0]);
    }

    #[test]
    fn scores_that_are_not_numbers_are_an_error() {
        assert!(Sampler::new(&ModelParams::new()).unwrap().pick(&[f32::NAN; 3]).is_err());
    }
}

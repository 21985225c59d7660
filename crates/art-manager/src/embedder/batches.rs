//! Splits texts into batches, and joins what comes back.

use std::ops::Range;

use art_core::{BatchLimits, EmbedOptions, Embeddings, Error, ErrorKind, Result};

/// The fewest runs of neighbouring texts that keep to the limits.
pub(super) fn split(texts: &[&str], limits: &BatchLimits) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut bytes = 0;
    for (index, text) in texts.iter().enumerate() {
        bytes += text.len();
        match batches.last_mut() {
            Some(last) if last.len() < limits.texts && bytes <= limits.bytes => last.end += 1,
            _ => {
                batches.push(index..index + 1);
                bytes = text.len();
            }
        }
    }
    batches
}

/// Fails unless `batch` is what was asked for `count` texts.
pub(super) fn check(batch: &Embeddings, count: usize, options: &EmbedOptions) -> Result<()> {
    let protocol = |message: String| Err(Error::new(ErrorKind::Protocol, message));
    if batch.vectors.len() != count {
        return protocol(format!("the number of vectors is {}, not {count}", batch.vectors.len()));
    }
    if !options.truncate && !batch.truncated.is_empty() {
        return Err(Error::new(ErrorKind::ContextOverflow, "the provider embedded only the start of the text"));
    }
    for vector in &batch.vectors {
        if vector.is_empty() || !vector.iter().all(|value| value.is_finite()) {
            return protocol("a vector is empty, or holds a value that is not a finite number".into());
        }
        if let Some(asked) = options.dimensions.filter(|&asked| asked != vector.len()) {
            let message = format!("the model gives {} dimensions, not the {asked} that were asked for", vector.len());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

pub(super) fn join(batches: Vec<Embeddings>) -> Result<Embeddings> {
    // A sum of some of the counts would pass for the whole.
    let tokens = batches.iter().try_fold(0, |sum: u64, batch| Some(sum.saturating_add(batch.usage.input_tokens?)));
    let mut all = Embeddings::default().with_input_tokens(tokens);
    for batch in batches {
        all.truncated.extend(batch.truncated.iter().map(|index| all.vectors.len() + index));
        all.vectors.extend(batch.vectors);
    }
    if let Some([one, next]) = all.vectors.array_windows().find(|[one, next]| one.len() != next.len()) {
        let message = format!("the model gave vectors of both {} and {} dimensions", one.len(), next.len());
        return Err(Error::new(ErrorKind::Protocol, message));
    }
    Ok(all)
}

//! Ends a reply at a stop sequence, however the tokens cut it.

pub(crate) struct StopFilter {
    sequences: Vec<String>,
    /// Text that may turn out to be the start of a sequence.
    held: String,
}

impl StopFilter {
    pub(crate) fn new(sequences: &[String]) -> Self {
        Self { sequences: sequences.iter().filter(|text| !text.is_empty()).cloned().collect(), held: String::new() }
    }

    /// The text that can be shown now, and whether a sequence follows it.
    pub(crate) fn push(&mut self, text: &str) -> (String, bool) {
        self.held.push_str(text);
        let (shown, is_stopped) = take_until(&mut self.held, &self.sequences);
        if is_stopped {
            self.held.clear();
        }
        (shown, is_stopped)
    }

    /// What was held back, once no more text comes.
    pub(crate) fn flush(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}

/// Takes from `held` the text that is sure to lie before any of the `sequences`, and says whether one comes next.
pub(super) fn take_until(held: &mut String, sequences: &[impl AsRef<str>]) -> (String, bool) {
    if let Some(at) = sequences.iter().filter_map(|sequence| held.find(sequence.as_ref())).min() {
        return (held.drain(..at).collect(), true);
    }
    let starts_sequence = |&at: &usize| sequences.iter().any(|text| text.as_ref().starts_with(&held[at..]));
    let safe = held.char_indices().map(|(at, _)| at).find(starts_sequence).unwrap_or(held.len());
    (held.drain(..safe).collect(), false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(text: &str, sequences: &[&str], piece: usize) -> (String, bool) {
        let mut filter = StopFilter::new(&sequences.iter().map(|&text| text.into()).collect::<Vec<_>>());
        let mut shown = String::new();
        for piece in text.chars().collect::<Vec<_>>().chunks(piece) {
            let (text, stopped) = filter.push(&String::from_iter(piece));
            shown += &text;
            if stopped {
                return (shown + &filter.flush(), true);
            }
        }
        (shown + &filter.flush(), false)
    }

    #[test]
    fn the_cut_does_not_depend_on_the_pieces() {
        for piece in 1..12 {
            assert_eq!(filtered("né ééa ééé!b END", &["END", "éé!", ""], piece), ("né ééa é".into(), true));
            assert_eq!(filtered("almost EN", &["END"], piece), ("almost EN".into(), false));
        }
    }
}

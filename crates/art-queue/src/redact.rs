//! Which of a job's secrets are taken out of what is shown or stored.

use std::collections::BTreeSet;

use art_core::masking::{Known, SHORTEST_SECRET, labels, rewrite_strings};
use serde_json::Value;

const MASK: &str = "[removed]";
/// Each key costs a search of every string, and a job can name as many as it likes.
const MOST_KEYS: usize = 64;

/// Drops the fields that hold keys, and returns their values.
pub(crate) fn take_keys(value: &mut Value) -> Vec<String> {
    labels::take_fields(value, |name, _| labels::names_an_api_key(name), None)
}

/// Masks `keys`, and anything that looks like one, in every string.
pub(crate) fn scrub(value: &mut Value, keys: &[String]) {
    scrub_only(value, keys);
    rewrite_strings(value, &without_lookalikes);
}

/// Masks `keys`, and nothing else, in every string.
pub(crate) fn scrub_only(value: &mut Value, keys: &[String]) {
    let keys: BTreeSet<_> = keys.iter().map(|key| key.trim()).filter(|key| key.len() >= SHORTEST_SECRET).collect();
    if keys.len() > MOST_KEYS {
        return rewrite_strings(value, &|text| if text.len() < SHORTEST_SECRET { text } else { MASK }.to_owned());
    }
    let keys = known(keys);
    rewrite_strings(value, &|text| keys.mask(text));
}

pub(crate) fn known<'a>(keys: impl IntoIterator<Item = &'a str>) -> Known {
    let mut known = Known::new(MASK);
    known.extend(keys);
    known
}

pub(crate) fn without_lookalikes(text: &str) -> String {
    labels::mask_api_keys(text, MASK)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_go_wherever_they_are() {
        let mut job = json!({
            "llm": {"api_key": "sk-first-key", "model": "m"},
            "steps": [{"X-Api-Key": "sk-second-key", "note": "sk-first-key, then sk-second-key"}],
            "error": "400 for url https://host/v1?key=AIza-other_1&alt=sse",
        });
        let keys = take_keys(&mut job);
        scrub(&mut job, &keys);
        let expected = json!({
            "llm": {"model": "m"},
            "steps": [{"note": "[removed], then [removed]"}],
            "error": "400 for url https://host/v1?key=[removed]&alt=sse",
        });
        assert_eq!(job, expected);
    }

    fn scrubbed(text: &str, keys: impl IntoIterator<Item = impl Into<String>>) -> Value {
        let mut value = text.into();
        scrub(&mut value, &keys.into_iter().map(Into::into).collect::<Vec<_>>());
        value
    }

    #[test]
    fn too_many_keys_hide_all_that_could_hold_one() {
        let keys = |count| (0..count).map(|number| format!("sk-key-{number:02}"));
        assert_eq!(scrubbed("see sk-key-07", keys(MOST_KEYS)), "see [removed]");
        assert_eq!(scrubbed("see sk-key-07", keys(MOST_KEYS + 1)), "[removed]");
        assert_eq!(scrubbed("ok", keys(MOST_KEYS + 1)), "ok");
    }
}

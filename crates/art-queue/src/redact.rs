//! Takes API keys out of whatever is shown or stored.

use std::collections::BTreeSet;

use serde_json::Value;

const MASK: &str = "[removed]";
/// A shorter key is a placeholder such as `none`, and masking it would mangle ordinary words.
const SHORTEST_KEY: usize = 8;
/// Each key costs a search of every string, and a job can name as many as it likes.
const MOST_KEYS: usize = 64;
/// What precedes a key in the error texts of Savant's own worker: a URL's query, or a printed job.
const LEAD_INS: [&str; 6] = ["?key=", "&key=", "api_key\":\"", "api_key\": \"", "api_key': '", "api_key="];

/// Drops the fields that hold keys, and returns their values.
pub(crate) fn take_keys(value: &mut Value) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            let mut keys = Vec::new();
            fields.retain(|name, field| {
                let secret = names_a_key(name);
                keys.extend(if secret {
                    field.as_str().map(String::from).into_iter().collect()
                } else {
                    take_keys(field)
                });
                !secret
            });
            keys
        }
        Value::Array(items) => items.iter_mut().flat_map(take_keys).collect(),
        _ => Vec::new(),
    }
}

fn names_a_key(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    letters.ends_with("apikey") || letters == "authorization"
}

/// Masks `keys`, and anything that looks like one, in every string.
pub(crate) fn scrub(value: &mut Value, keys: &[String]) {
    scrub_only(value, keys);
    edit_strings(value, &mask_lookalikes);
}

/// Masks `keys`, and nothing else, in every string.
pub(crate) fn scrub_only(value: &mut Value, keys: &[String]) {
    let keys: BTreeSet<_> = keys.iter().map(|key| key.trim()).filter(|key| key.len() >= SHORTEST_KEY).collect();
    edit_strings(value, &|text| mask_keys(text, &keys));
}

/// Seeks all keys before it masks any. Else one key could break up another, or match the mask and multiply it.
fn mask_keys(text: &mut String, keys: &BTreeSet<&str>) {
    if keys.is_empty() || text.len() < SHORTEST_KEY {
        return;
    }
    if keys.len() > MOST_KEYS {
        return MASK.clone_into(text);
    }
    let mut is_secret = vec![false; text.len()];
    for key in keys.iter().filter(|key| key.len() <= text.len()) {
        text.match_indices(key).for_each(|(at, _)| is_secret[at..at + key.len()].fill(true));
    }
    let (mut masked, mut at) = (String::new(), 0);
    for run in is_secret.chunk_by(|one, next| one == next) {
        masked.push_str(if run[0] { MASK } else { &text[at..at + run.len()] });
        at += run.len();
    }
    *text = masked;
}

fn edit_strings(value: &mut Value, edit: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_strings(field, edit)),
        _ => {}
    }
}

/// Masks `key` in every string and in the name of every field.
pub(crate) fn mask_key_throughout(value: &mut Value, key: &str) {
    match value {
        Value::String(text) => mask_key(text, key),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_key_throughout(item, key)),
        Value::Object(fields) => {
            for (mut name, mut field) in std::mem::take(fields) {
                mask_key(&mut name, key);
                mask_key_throughout(&mut field, key);
                fields.insert(name, field);
            }
        }
        _ => {}
    }
}

fn mask_key(text: &mut String, key: &str) {
    let key = key.trim();
    if key.len() >= SHORTEST_KEY && text.contains(key) {
        *text = text.replace(key, MASK);
    }
}

pub(crate) fn mask_lookalikes(text: &mut String) {
    for lead_in in LEAD_INS {
        let mut pieces = text.split(lead_in);
        let mut masked = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.%".contains(c));
            masked.extend([lead_in, if rest.len() < piece.len() { MASK } else { "" }, rest]);
        }
        *text = masked;
    }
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
    fn keys_do_not_act_on_one_another() {
        assert_eq!(scrubbed("é sk-first-and-more é", ["sk-first", "sk-first-and-more"]), "é [removed] é");
        // Applied one after another, each round of these would double the masks.
        let round = [["[removed"; 8].as_slice(), &["]]]]]]]]"]].concat();
        assert_eq!(scrubbed("a [removed", round.repeat(10)), "a [removed]");
    }

    #[test]
    fn too_many_keys_hide_all_that_could_hold_one() {
        let keys = |count| (0..count).map(|number| format!("sk-key-{number:02}"));
        assert_eq!(scrubbed("see sk-key-07", keys(MOST_KEYS)), "see [removed]");
        assert_eq!(scrubbed("see sk-key-07", keys(MOST_KEYS + 1)), "[removed]");
        assert_eq!(scrubbed("ok", keys(MOST_KEYS + 1)), "ok");
    }
}

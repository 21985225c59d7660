//! Finds the JSON in a reply that may wrap it in prose.

use art_core::parse_bounded_json;
use serde_json::Value;

/// The reply itself if it is JSON; else what stands between `<json>` markers, in a code fence, or between the outer
/// braces or brackets.
pub(crate) fn find_json(reply: &str) -> Option<Value> {
    let parse = |text: &str| parse_bounded_json(text).ok();
    let marked = || reply.split_once("<json>").and_then(|(_, rest)| parse(rest.rsplit_once("</json>")?.0));
    let fenced = || {
        let mut blocks = reply.split("```").skip(1).step_by(2);
        blocks.find_map(|block| parse(block.trim_start_matches(|letter: char| letter.is_ascii_alphabetic())))
    };
    let outer = || {
        let between = |(open, close)| reply.get(reply.find(open)?..=reply.rfind(close)?);
        let mut spans = [('{', '}'), ('[', ']')].map(between);
        spans.sort_by_key(|span| std::cmp::Reverse(span.map(str::len)));
        spans.into_iter().flatten().find_map(parse)
    };
    parse(reply).or_else(marked).or_else(fenced).or_else(outer)
}

/// Whether a record with `value` in it would be nested too deeply to be read back.
pub(crate) fn is_too_deep(value: &Value) -> bool {
    const MOST_LEVELS: usize = 100;
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| exceeds(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|field| exceeds(field, levels - 1)),
            _ => false,
        }
    }
    exceeds(value, MOST_LEVELS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::find_json;

    #[test]
    fn json_is_found_however_it_is_wrapped() {
        for reply in [
            r#" {"a": "}"} "#,
            r#"Use {braces}: <json>{"a": "}"}</json>"#,
            "Use {braces}:\n```json\n{\"a\": \"}\"}\n```\nDone {now}.",
            "```sh\nls\n```\n```\n{\"a\": \"}\"}",
            r#"See [1]: {"a": "}"}, as asked."#,
        ] {
            assert_eq!(find_json(reply), Some(json!({"a": "}"})), "{reply}");
        }
        assert_eq!(find_json(r#"Here: [{"a": 1}]."#), Some(json!([{"a": 1}])));
    }

    #[test]
    fn an_endless_list_is_not_read() {
        assert!(find_json(&format!("[{}0]", "0,".repeat(200_000))).is_none());
    }

    #[test]
    fn prose_has_none() {
        for reply in ["", "no", "} {", "{half", "``` ```"] {
            assert_eq!(find_json(reply), None, "{reply}");
        }
    }
}

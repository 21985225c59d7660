//! Takes keys out of whatever is shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

const HIDDEN: &str = "[hidden]";
/// A shorter value is a placeholder such as `none`, and hiding it everywhere would garble the text.
const MIN_KEY_CHARS: usize = 8;
const SECRET_NAME: &str = r"api[_ -]?key|secret|secret[_-]?(?:access[_-]?)?key|private[_-]?key|password|passwd|token|authorization|credentials?|cookie";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant that the tests compile")
}

static SECRET_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i)(?:{SECRET_NAME})$")));
static NAMED_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"(?i-u)((?:{SECRET_NAME})[\\"']*\s*(?:=>|[:=])\s*([\\"']*)(?:bearer |basic )?)([\w.~+/=%-]+)"#))
});
static VENDOR_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)\b(?:(?:sk|xai|csk)-[\w-]{20,}|AIza[\w-]{30,}|(?:gsk|hf|ghp)_[A-Za-z0-9]{20,})"));
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}--\n\t]"));
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://[^/\s"]+@"#));
static URL_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"(?i)([?&][\w-]*(?:{SECRET_NAME}|key|sig|signature|auth)=)[^&\s"')]+"#)));

/// Hides what looks like a key, and only characters that mean nothing to a shell.
pub(crate) fn keys(text: &str) -> String {
    // `password = settings.password` is code, not a key.
    hide_keys(text, |found| !found[2].is_empty() || has_digit(&found[3]))
}

/// For a call that awaits approval. What could be a path or a line's command stays, and no character is invisible.
pub(crate) fn call(text: &str) -> String {
    let text =
        hide_keys(text, |found| has_digit(&found[3]) && !found[3].contains(['/', '.']) && !found[1].contains('\n'));
    INVISIBLE.replace_all(&text, |found: &Captures<'_>| found[0].escape_unicode().to_string()).into_owned()
}

fn has_digit(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit())
}

fn hide_keys(text: &str, is_key: impl Fn(&Captures<'_>) -> bool) -> String {
    let text = NAMED_KEY.replace_all(text, |found: &Captures<'_>| {
        if found[3].len() >= MIN_KEY_CHARS && is_key(found) {
            format!("{}{HIDDEN}", &found[1])
        } else {
            found[0].to_owned()
        }
    });
    VENDOR_KEY.replace_all(&text, HIDDEN).into_owned()
}

/// Hides what looks like a key, and the logins and keys in URLs.
pub(crate) fn text(text: &str) -> String {
    let text = URL_LOGIN.replace_all(text, format!("://{HIDDEN}@"));
    keys(&URL_KEY.replace_all(&text, format!("${{1}}{HIDDEN}")))
}

/// Hides the fields that are named like a secret, their values wherever else they appear, and all that [`text`] hides.
pub(crate) fn json(mut value: Value) -> Value {
    let mut secrets = Vec::new();
    take_secret_fields(&mut value, &mut secrets);
    secrets.retain(|secret| secret.len() >= MIN_KEY_CHARS);
    rewrite_strings(&mut value, &|string| {
        text(&secrets.iter().fold(string.to_owned(), |string, secret| string.replace(secret, HIDDEN)))
    });
    value
}

fn take_secret_fields(value: &mut Value, secrets: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take_secret_fields(item, secrets)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if field.is_null() || !SECRET_FIELD.is_match(name) {
                    take_secret_fields(field, secrets);
                } else if let Value::String(secret) = std::mem::replace(field, HIDDEN.into()) {
                    secrets.push(secret);
                }
            }
        }
        _ => {}
    }
}

fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(string) => *string = rewrite(string),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_strings(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_strings(field, rewrite)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_in_text_are_hidden() {
        for (given, shown) in [
            ("redis://:p@ss$w0rd@db:6379/0 is down", "redis://[hidden]@db:6379/0 is down"),
            (
                "for url: https://g.example/m?alt=sse&key=abc (403)",
                "for url: https://g.example/m?alt=sse&key=[hidden] (403)",
            ),
            (r#"{"llm":{"api_key": "plainletters"#, r#"{"llm":{"api_key": "[hidden]"#),
            (r#"{\"apiKey\":\"plainletters\"}"#, r#"{\"apiKey\":\"[hidden]\"}"#),
            ("{'api_key'=>'plainletters'}", "{'api_key'=>'[hidden]'}"),
            ("LAB_API_KEY=abcd1234efgh", "LAB_API_KEY=[hidden]"),
            ("Authorization: Bearer abcd1234.efgh", "Authorization: Bearer [hidden]"),
            ("use sk-aaaaaaaaaaaaaaaaaaaaaaaa.", "use [hidden]."),
        ] {
            assert_eq!(text(given), shown);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for given in [
            "password = settings.password",
            "max_tokens: 100000000",
            "https://example.com/a@b?page=2",
            "a task-with-a-very-long-hyphenated-name",
        ] {
            assert_eq!(text(given), given);
        }
    }

    #[test]
    fn a_command_cannot_hide_behind_a_key() {
        let command = "curl http://$(reboot)@x/?key=`reboot` -H 'token: abcd1234';reboot";
        assert_eq!(call(command), command.replace("abcd1234", HIDDEN));
        for whole in ["rm -r token=1/../../work", "token= 'poweroff'", "echo token:\nwipe2disks"] {
            assert_eq!(call(whole), whole);
        }
        assert_eq!(call("a\u{202e}b\r\n\tc"), "a\\u{202e}b\\u{d}\n\tc");
    }

    #[test]
    fn a_secret_field_is_hidden_wherever_its_value_appears() {
        let given = json!({"llm": [{"API-Key": "plainletters"}, {"api_key": ["x"]}], "error": "bad key plainletters", "input_tokens": 7});
        let shown =
            json!({"llm": [{"API-Key": HIDDEN}, {"api_key": HIDDEN}], "error": "bad key [hidden]", "input_tokens": 7});
        assert_eq!(json(given), shown);
    }
}

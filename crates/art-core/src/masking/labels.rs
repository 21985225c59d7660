//! Values that are taken for secrets because of the name before them. Every scan takes linear time.

use std::ops::Range;

use serde_json::Value;

use super::{HIDDEN, SHORTEST_SECRET};

/// How the names of secrets end, once they are in lower case and have only their letters.
const SECRET_NAMES: [&str; 12] = [
    "apikey",
    "secret",
    "secretkey",
    "secretaccesskey",
    "privatekey",
    "password",
    "passwd",
    "token",
    "authorization",
    "credential",
    "credentials",
    "cookie",
];
/// Whole names that only a URL gives to secrets.
const SECRET_PARAMETERS: [&str; 6] = ["key", "sig", "auth", "signature", "x-amz-signature", "x-goog-signature"];
/// What precedes a key in the error texts of Savant's own worker: a URL's query, or a printed job.
const API_KEY_LEAD_INS: [&str; 6] = ["?key=", "&key=", "api_key\":\"", "api_key\": \"", "api_key': '", "api_key="];
const LONGEST_NAME: usize = 48;
/// A URL's login without a password is a user's name, unless it is as long as a token.
const SHORTEST_LOGIN_TOKEN: usize = 20;

fn letters_of(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Whether a field of this name holds the key of an API.
pub fn names_an_api_key(name: &str) -> bool {
    let letters = letters_of(name);
    letters.ends_with("apikey") || letters == "authorization"
}

/// Whether a field of this name is likely to hold a secret of any kind.
pub fn names_a_secret(name: &str) -> bool {
    let letters = letters_of(name);
    SECRET_NAMES.iter().any(|ending| letters.ends_with(ending))
}

/// Replaces the fields that `is_secret` picks with `mark`, or drops them without one. Returns their strings.
pub fn take_fields(value: &mut Value, is_secret: fn(&str, &Value) -> bool, mark: Option<&str>) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(|item| take_fields(item, is_secret, mark)).collect(),
        Value::Object(fields) => {
            let mut secrets = Vec::new();
            fields.retain(|name, field| {
                if !is_secret(name, field) {
                    secrets.extend(take_fields(field, is_secret, mark));
                    return true;
                }
                if let Value::String(secret) = std::mem::replace(field, mark.into()) {
                    secrets.push(secret);
                }
                mark.is_some()
            });
            secrets
        }
        _ => Vec::new(),
    }
}

/// Masks only what plainly stands as an API key. This is for text that programs go on to use.
pub fn mask_api_keys(text: &str, mark: &str) -> String {
    let mut text = text.to_owned();
    for lead_in in API_KEY_LEAD_INS {
        let mut pieces = text.split(lead_in);
        let mut masked = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.%".contains(c));
            masked.extend([lead_in, if rest.len() < piece.len() { mark } else { "" }, rest]);
        }
        text = masked;
    }
    text
}

/// Hides the passwords and tokens that URLs have before their host.
pub fn hide_logins(text: &str) -> String {
    let logins = text.match_indices("://").filter_map(|(at, slashes)| {
        let start = at + slashes.len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || c == '/' || c == '"').next()?;
        let (login, _) = authority.rsplit_once('@')?;
        (login.contains(':') || login.len() >= SHORTEST_LOGIN_TOKEN).then_some(start..start + login.len())
    });
    hide(text, logins)
}

/// Hides the values in `password: …`, `"token": "…"`, `?key=…` and the like.
pub fn hide_values(text: &str) -> String {
    let mut secrets = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices([':', '=']) {
        if at >= done
            && let Some((value, is_secret)) = labelled_value(text, at)
        {
            done = value.end;
            secrets.extend(is_secret.then_some(value));
        }
    }
    hide(text, secrets.into_iter())
}

/// If a secret's name stands before the sign at `at`: where its value is, and whether that could be a secret.
fn labelled_value(text: &str, at: usize) -> Option<(Range<usize>, bool)> {
    let before = text[..at].trim_end_matches([' ', '\t']).trim_end_matches(['\\', '"', '\'']);
    let is_of_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_- ".contains(byte);
    let name_length = before.bytes().rev().take(LONGEST_NAME).take_while(is_of_a_name).count();
    let (before, name) = before.split_at(before.len() - name_length);
    let after = &text[at + 1..];
    let is_parameter = before.ends_with(['?', '&']) && text[at..].starts_with('=') && !name.contains(' ');
    let is_named_so = names_a_secret(name) && !name.ends_with(|c: char| c.is_ascii_digit())
        || is_parameter && SECRET_PARAMETERS.iter().any(|known| known.eq_ignore_ascii_case(name));
    if !is_named_so {
        return None;
    }
    // `max_token = 16384000` is a setting, but a password can be a number.
    let is_count = |value: &str| value.bytes().all(|byte| byte.is_ascii_digit()) && !letters_of(name).contains("pass");
    if is_parameter {
        let value = after.split(|c: char| c.is_whitespace() || "&\"')".contains(c)).next()?;
        return Some((at + 1..at + 1 + value.len(), !value.is_empty() && !is_count(value)));
    }
    let spaced = after.trim_start_matches('>').trim_start_matches([' ', '\t']);
    let unquoted = spaced.trim_start_matches(['\\', '"', '\'']);
    let is_scheme = |word: &str| word.eq_ignore_ascii_case("bearer") || word.eq_ignore_ascii_case("basic");
    let word = value_at(unquoted);
    let rest = if is_scheme(word) { unquoted[word.len()..].trim_start_matches(' ') } else { unquoted };
    let value = value_at(rest);
    let start = text.len() - rest.len();
    // `password = settings.password` is code.
    let is_literal = rest.len() < spaced.len() || value.contains(|c: char| c.is_ascii_digit());
    let is_path = ["./", "../", "~/"].iter().any(|beginning| value.starts_with(beginning));
    let is_secret = value.len() >= SHORTEST_SECRET && is_literal && !is_path && !is_count(value);
    Some((start..start + value.len(), is_secret))
}

fn value_at(text: &str) -> &str {
    &text[..text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.~+/=%-".contains(byte)).count()]
}

/// `places` are in order and apart.
fn hide(text: &str, places: impl Iterator<Item = Range<usize>>) -> String {
    let mut masked = String::new();
    let mut done = 0;
    for place in places {
        masked.extend([&text[done..place.start], HIDDEN]);
        done = place.end;
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        hide_values(&hide_logins(text))
    }

    #[test]
    fn labelled_secrets_are_hidden() {
        for (given, expected) in [
            ("redis://:p@ss$w0rd@db:6379/0 is down", "redis://[hidden]@db:6379/0 is down"),
            ("https://g.example/m?alt=sse&key=abc (403)", "https://g.example/m?alt=sse&key=[hidden] (403)"),
            (r#"{"llm":{"api_key": "plainletters"#, r#"{"llm":{"api_key": "[hidden]"#),
            (r#"{\"apiKey\":\"plainletters\"}"#, r#"{\"apiKey\":\"[hidden]\"}"#),
            ("{'api_key'=>'plainletters'}", "{'api_key'=>'[hidden]'}"),
            ("é LAB_API_KEY=abcd1234efgh é", "é LAB_API_KEY=[hidden] é"),
            ("my API key: abcd1234efgh", "my API key: [hidden]"),
            ("password: 12345678", "password: [hidden]"),
            ("Authorization: Bearer abcd1234.efgh", "Authorization: Bearer [hidden]"),
        ] {
            assert_eq!(shown(given), expected);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for given in [
            "password = settings.password",
            "max_token = 16384000",
            "https://example.com/a@b?page=2&sort_key=date&max_token=50",
            "ssh://git@example.com/art",
            r#"token="./cleanup.sh"; sh $token"#,
            "token:",
        ] {
            assert_eq!(shown(given), given);
        }
    }
}

//! Which secrets are taken out of what is shown.

use art_core::masking::{HIDDEN, Known, labels, rewrite_strings, shapes};
use serde_json::Value;

/// Hides what can hardly be anything but a secret. No page shows these.
pub(crate) fn certain(text: &str) -> String {
    shapes::hide(&labels::hide_logins(text))
}

/// Also hides what only follows a name such as `token`.
pub(crate) fn text(text: &str) -> String {
    labels::hide_values(&certain(text))
}

/// Hides the fields that are named like a secret, and their values wherever else they appear.
pub(crate) fn fields(value: &mut Value) {
    let is_secret = |name: &str, field: &Value| {
        let is_setting = field.is_null() || field.is_boolean() || field.is_number() && !name.contains("pass");
        !is_setting && labels::names_a_secret(name)
    };
    let mut secrets = Known::default();
    secrets.extend(labels::take_fields(value, is_secret, Some(HIDDEN)));
    rewrite_strings(value, &|string| secrets.mask(string));
}

/// Hides all that [`fields`] and [`text`] hide.
pub(crate) fn json(mut value: Value) -> Value {
    fields(&mut value);
    rewrite_strings(&mut value, &text);
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_field_is_hidden_wherever_its_value_appears() {
        let given = json!({"llm": [{"API-Key": "plainletters"}, {"api_key": ["x"]}], "error": "bad plainletters", "max_token": 7});
        let shown = json!({"llm": [{"API-Key": HIDDEN}, {"api_key": HIDDEN}], "error": "bad [hidden]", "max_token": 7});
        assert_eq!(json(given), shown);
    }
}

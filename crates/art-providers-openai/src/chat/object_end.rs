//! Knows whether growing text is a whole JSON object. Parsing it again after every piece would take quadratic time.

use serde::de::IgnoredAny;

#[derive(Default)]
pub(super) struct ObjectEnd {
    read: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Set once the outermost brace has closed, after which only white space may come.
    is_valid: Option<bool>,
}

impl ObjectEnd {
    /// Reads what `text` has gained since the last time.
    pub(super) fn read_new(&mut self, text: &str) {
        for (at, byte) in (self.read..).zip(&text.as_bytes()[self.read..]) {
            match (&mut self.is_valid, byte) {
                (Some(is_valid), _) => *is_valid &= b" \t\r\n".contains(byte),
                _ if self.escaped => self.escaped = false,
                (_, b'"') => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = *byte == b'\\',
                (_, b'{') => self.depth += 1,
                (_, b'}') if self.depth > 1 => self.depth -= 1,
                (_, b'}') => self.is_valid = Some(serde_json::from_str::<IgnoredAny>(&text[..=at]).is_ok()),
                _ => {}
            }
        }
        self.read = text.len();
    }

    pub(super) fn is_reached(&self) -> bool {
        self.is_valid == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value};

    #[test]
    fn it_agrees_with_a_parse_after_every_piece() {
        for text in [r#" {"a":[{"é}":"\"}\\"}],"b":{}} x"#, "{} \n{}", "[{}]", "}{}", "{a} ", r#""{}""#, "1{}"] {
            let mut object_end = super::ObjectEnd::default();
            for start in (0..=text.len()).filter_map(|end| text.get(..end)) {
                object_end.read_new(start);
                assert_eq!(
                    object_end.is_reached(),
                    serde_json::from_str::<Map<String, Value>>(start).is_ok(),
                    "{start}"
                );
            }
        }
    }
}

//! Writes a message that is only text. Most of a request's bytes are such, and serde_json escapes them one by one.

use art_core::{Message, Part};

/// Room for the field names, the role and a few escapes.
const SPARE_BYTES: usize = 64;

/// The text of a run that is one unnamed message with one text part.
pub(super) fn lone_text<'a>(messages: &[&'a Message]) -> Option<&'a str> {
    let [message] = messages else { return None };
    let [Part::Text(part)] = message.parts() else { return None };
    (message.name().is_none() && !part.text.is_empty()).then_some(&part.text)
}

pub(super) fn message(role: &'static str, tool_call_id: Option<&str>, text: &str) -> Vec<u8> {
    let mut json = Vec::with_capacity(text.len() + text.len() / 16 + tool_call_id.map_or(0, str::len) + SPARE_BYTES);
    json.extend_from_slice(br#"{"role":""#);
    json.extend_from_slice(role.as_bytes());
    if let Some(id) = tool_call_id {
        json.extend_from_slice(br#"","tool_call_id":""#);
        escape(id, &mut json);
    }
    json.extend_from_slice(br#"","content":""#);
    escape(text, &mut json);
    json.extend_from_slice(br#""}"#);
    json
}

fn escape(text: &str, json: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let mut rest = text.as_bytes();
    while let Some(at) = next_special(rest) {
        json.extend_from_slice(&rest[..at]);
        match rest[at] {
            byte @ (b'"' | b'\\') => json.extend_from_slice(&[b'\\', byte]),
            b'\n' => json.extend_from_slice(br"\n"),
            b'\r' => json.extend_from_slice(br"\r"),
            b'\t' => json.extend_from_slice(br"\t"),
            0x08 => json.extend_from_slice(br"\b"),
            0x0C => json.extend_from_slice(br"\f"),
            byte => json.extend([b'\\', b'u', b'0', b'0', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]),
        }
        rest = &rest[at + 1..];
    }
    json.extend_from_slice(rest);
}

/// The first quote, backslash or control character, sought eight bytes at a time.
pub(super) fn next_special(bytes: &[u8]) -> Option<usize> {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // Sets the top bit of the lowest byte that is below `limit`, and of no byte before it.
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word & each(0x80);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let found = below(word, 0x20) | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')).map(|at| words.len() * 8 + at)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_pair_of_characters_at_every_offset_is_written_as_serde_json_writes_it() {
        let characters = || ('\0'..='\u{7f}').chain(['\u{80}', '¢', '\u{71c}', '日', '🙂']);
        for (offset, first) in (0..9).flat_map(|offset| characters().map(move |first| (offset, first))) {
            for second in ['\0', ' ', '!', '"', '#', '\\', ']', 'é'] {
                let text = format!("{}{first}{second}tail", "a".repeat(offset));
                let expected = format!(r#"{{"role":"tool","tool_call_id":{0},"content":{0}}}"#, json!(text));
                assert_eq!(str::from_utf8(&super::message("tool", Some(&text), &text)), Ok(&*expected));
            }
        }
    }
}

//! No text breaks a masker, and a known secret never stays in one, whatever surrounds it.

use art_core::masking::{Known, labels, shapes};

const SECRET: &str = "fuzz/0123+é\"456789";

pub fn text(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert_eq!(shapes::in_text(&text).is_some(), shapes::hide(&text) != text, "what is found is hidden");
    labels::hide_values(&labels::hide_logins(&text));
    labels::mask_api_keys(&text, "[removed]");

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let masked = Known::exactly([SECRET, after]).mask(&format!("{before}{SECRET}{after}"));
    assert!(!masked.contains(SECRET), "{masked}");
}

//! A body's bytes as text, in the order of evidence that a browser goes by.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use html2text::RcDom;
use html5ever::{ParseOpts, TokenizerResult};

/// How far into a page its `<meta>` is looked for.
const HEAD_BYTES: usize = 16 << 10;

/// Goes by the byte order mark, else the header's `charset`, else a page's `<meta>`, else a guess.
pub(super) fn decode(body: &[u8], charset: Option<&str>, is_page: bool, is_cut: bool) -> String {
    let encoding = charset
        .and_then(|label| Encoding::for_label(label.as_bytes()))
        .or_else(|| if is_page { declared_in_page(body) } else { None })
        .unwrap_or_else(|| guess(body, is_cut));
    let mut text = encoding.decode(body).0.into_owned();
    if is_cut && text.ends_with(char::REPLACEMENT_CHARACTER) {
        text.pop();
    }
    text
}

fn declared_in_page(page: &[u8]) -> Option<&'static Encoding> {
    let parser = html5ever::parse_document(RcDom::default(), ParseOpts::default());
    parser.input_buffer.push_back(String::from_utf8_lossy(&page[..page.len().min(HEAD_BYTES)]).as_ref().into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            TokenizerResult::Done => return None,
            TokenizerResult::EncodingIndicator(label) if let Some(encoding) = Encoding::for_label(label.as_bytes()) => {
                // A page whose label could be read as ASCII is not in UTF-16, whatever it says.
                return Some(encoding.output_encoding());
            }
            _ => {}
        }
    }
}

fn guess(body: &[u8], is_cut: bool) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(body) == body.len() {
        return encoding_rs::UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(body, !is_cut);
    detector.guess(None, Utf8Detection::Allow)
}

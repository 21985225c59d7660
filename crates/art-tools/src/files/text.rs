//! Text as people save it: byte order marks, UTF-16, Latin-1, and three kinds of line end.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::Outcome;

const SAMPLE_BYTES: usize = 8192;
/// Some programs end a text with a NUL, which does not make it binary.
const STRAY_NULS: usize = 2;

/// How a file stores its text.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) encoding: &'static Encoding,
    has_mark: bool,
}

impl Form {
    /// The form of a file that starts with `bytes`, unless it is binary.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        let encoding = marked.or_else(|| unmarked_utf16(sample)).unwrap_or_else(|| utf8_or_latin1(bytes));
        let sample = encoding.decode_with_bom_removal(sample).0;
        let is_odd = |letter: &char| letter.is_ascii_control() && !matches!(letter, '\x07'..='\r' | '\x1a'..='\x1f');
        let is_binary = sample.matches('\0').count() > STRAY_NULS
            || sample.chars().filter(is_odd).count() * 25 > sample.chars().count();
        (!is_binary).then_some(Self { encoding, has_mark: marked.is_some() })
    }

    pub(super) fn decode(self, bytes: &[u8]) -> String {
        self.encoding.decode_with_bom_removal(bytes).0.into_owned()
    }

    /// `None` if encoding the text again would not give these bytes.
    pub(super) fn decode_exactly(self, bytes: &[u8]) -> Option<String> {
        Some(self.decode(bytes)).filter(|text| self.encode(text).is_ok_and(|encoded| encoded == bytes))
    }

    /// `text` without a mark of its own, where encoding adds one.
    pub(super) fn without_mark(self, text: &str) -> &str {
        text.strip_prefix('\u{feff}').filter(|_| self.has_mark).unwrap_or(text)
    }

    pub(super) fn encode(self, text: &str) -> Outcome<Vec<u8>> {
        let text = format!("{}{text}", if self.has_mark { "\u{feff}" } else { "" });
        match self.encoding {
            encoding if encoding == UTF_16LE => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            encoding if encoding == UTF_16BE => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            encoding => match encoding.encode(&text) {
                (bytes, _, false) => Ok(bytes.into_owned()),
                _ => {
                    let letter = text.matches(|_| true).find(|letter| encoding.encode(letter).2).unwrap_or_default();
                    Err(format!("The file is in Latin-1, which has no `{letter}`. Write it another way."))
                }
            },
        }
    }
}

/// In UTF-16 text of Latin letters, every second byte is zero.
fn unmarked_utf16(sample: &[u8]) -> Option<&'static Encoding> {
    let zeros = |first| sample.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let even = zeros(0);
    let odd = zeros(1);
    let units = sample.len() / 2;
    let is_lopsided = |many: usize, few: usize| many * 2 > units && few * 20 < many;
    if is_lopsided(odd, even) {
        Some(UTF_16LE)
    } else if is_lopsided(even, odd) {
        Some(UTF_16BE)
    } else {
        None
    }
}

/// Latin-1 text is almost never valid UTF-8, so a few bad bytes among good characters mean damaged UTF-8.
///
/// A detector of legacy encodings would misread short Latin-1 texts: chardetng takes `£5` for `Ł5`.
fn utf8_or_latin1(bytes: &[u8]) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let balance = bytes.utf8_chunks().map(|chunk| {
        let good = chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        good as i64 - i64::from(!chunk.invalid().is_empty())
    });
    if balance.sum::<i64>() >= 0 { UTF_8 } else { WINDOWS_1252 }
}

/// `text` with every line end as `\n`.
pub(super) fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A whole file as a model is shown it, unless it is binary.
#[cfg(feature = "search")]
pub(super) fn readable(bytes: &[u8]) -> Option<String> {
    Form::of(bytes).map(|form| with_plain_line_ends(&form.decode(bytes)))
}

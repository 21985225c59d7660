//! From a text to the tokens that the model reads of it.

use std::path::Path;

use art_core::Result;
use tokenizers::{PostProcessor, Tokenizer, TruncationDirection};

use crate::{
    convert::{TOKENIZER, read_text},
    error::{internal, malformed},
    text::parse_tokenizer,
};

/// Cutting a text changes only its last word's tokens, and WordPiece makes at most 100 of a word.
const TOKENS_NEAR_A_CUT: usize = 128;
const FIRST_BYTES: usize = 8 << 10;

pub(super) struct Tokens {
    tokenizer: Tokenizer,
    /// How many tokens of text fit beside the special ones.
    room: usize,
}

pub(super) struct Encoded {
    pub(super) ids: Vec<u32>,
    pub(super) is_cut: bool,
}

impl Tokens {
    pub(super) fn read(folder: &Path, most_tokens: usize) -> Result<Self> {
        let mut tokenizer = parse_tokenizer(&read_text(&folder.join(TOKENIZER))?)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(internal)?;
        let special = tokenizer.get_post_processor().map_or(0, |processor| processor.added_tokens(false));
        if special == 0 || most_tokens <= special {
            return Err(malformed(format!("its tokenizer adds {special} special tokens, and it reads {most_tokens}")));
        }
        Ok(Self { tokenizer, room: most_tokens - special })
    }

    /// Of a long text, only as much is tokenized as shows that it is too long.
    pub(super) fn encode(&self, text: &str) -> Result<Encoded> {
        let mut bytes = FIRST_BYTES;
        let mut encoding = loop {
            let start = &text[..text.floor_char_boundary(bytes)];
            let encoding = self.tokenizer.encode_fast(start, false).map_err(internal)?;
            if start.len() == text.len() || encoding.len() > self.room + TOKENS_NEAR_A_CUT {
                break encoding;
            }
            bytes *= 4;
        };
        let is_cut = encoding.len() > self.room;
        encoding.truncate(self.room, 0, TruncationDirection::Right);
        encoding.take_overflowing();
        let ids = self.tokenizer.post_process(encoding, None, true).map_err(internal)?.get_ids().to_vec();
        Ok(Encoded { ids, is_cut })
    }
}

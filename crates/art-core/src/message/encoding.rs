//! Remembers the wire form of an immutable value, so that a long loop does not encode its history at every step.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
    sync::OnceLock,
};

/// Enough for a fallback chain; further encodings are made anew each time.
const MOST_ENCODINGS: usize = 4;

/// Names one way to encode messages and tool lists. An adapter makes its key once, when it is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodingKey(u64);

impl EncodingKey {
    /// A key from everything that shapes the bytes, such as `("my-wire", provider_name, settings)`.
    pub fn new(identity: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// A list that only grows, so readers take no lock.
#[derive(Default)]
pub(crate) struct EncodingCache(OnceLock<Encoding>);

struct Encoding {
    key: EncodingKey,
    bytes: Vec<u8>,
    next: OnceLock<Box<EncodingCache>>,
}

impl EncodingCache {
    pub(crate) fn get_or_encode<E>(
        &self,
        key: EncodingKey,
        encode: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Cow<'_, [u8]>, E> {
        let mut slot = self;
        for _ in 0..MOST_ENCODINGS {
            match slot.0.get() {
                Some(known) if known.key == key => return Ok(Cow::Borrowed(&known.bytes)),
                Some(other) => slot = other.next.get_or_init(Box::default),
                None => {
                    let mut made = Some(encode()?);
                    let fill = || Encoding { key, bytes: made.take().unwrap_or_default(), next: OnceLock::new() };
                    let stored = slot.0.get_or_init(fill);
                    // `made` is still here if another thread filled the slot first.
                    return Ok(made.map_or(Cow::Borrowed(&stored.bytes), Cow::Owned));
                }
            }
        }
        encode().map(Cow::Owned)
    }
}

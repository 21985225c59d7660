//! Identifiers that are cheap to clone.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

macro_rules! shared_id {
    ($(#[$doc:meta])* $name:ident, $generate:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            /// A new random id.
            pub fn generate() -> Self {
                Self::from($generate)
            }

            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id.into())
            }
        }

        impl From<&$name> for $name {
            fn from(id: &$name) -> Self {
                id.clone()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

shared_id!(
    /// Names a conversation and its journal.
    ThreadId,
    random_hex(&mut [0; 16])
);

impl ThreadId {
    /// The thread of a run that has this key, and names no thread.
    #[doc(hidden)]
    pub fn for_key(key: &TraceId, user: Option<&str>) -> Self {
        match user {
            // The length keeps one user's key from ever reading as another's.
            Some(user) => format!("user-{}-{user}-key-{key}", user.len()).into(),
            None => format!("key-{key}").into(),
        }
    }

    /// The thread on which this thread's inbox message `id` is [answered aside](crate::journal::Delivery::Aside).
    #[doc(hidden)]
    pub fn aside(&self, id: &TraceId) -> Self {
        format!("{self}/aside/{id}").into()
    }
}

shared_id!(
    /// Names one run; every event and record of the run carries it.
    TraceId,
    random_hex(&mut [0; 32])
);
shared_id!(
    /// ART's own identity of a tool call. Generated ids are nine letters and digits, which every wire accepts.
    CallId,
    nine_alphanumerics(random())
);

/// Every call makes a trace id, and `format!` would be a noticeable share of its cost.
fn random_hex(digits: &mut [u8]) -> &str {
    for word in digits.chunks_mut(16) {
        let mut bits = random();
        for digit in word {
            *digit = b"0123456789abcdef"[(bits & 15) as usize];
            bits >>= 4;
        }
    }
    str::from_utf8(digits).expect("hexadecimal digits are ASCII")
}

fn random() -> u64 {
    use std::hash::BuildHasher;
    // Seeded by the operating system: a clock seed would let workers that start together make the same ids.
    std::hash::RandomState::new().hash_one(())
}

pub(crate) fn nine_alphanumerics(mut bits: u64) -> String {
    const ALPHABET: &[u8; 62] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let mut next = || {
        let letter = ALPHABET[(bits % 62) as usize];
        bits /= 62;
        char::from(letter)
    };
    (0..9).map(|_| next()).collect()
}

/// FNV-1a. Names and ids made from it are sent to providers, so it must stay the same across processes and releases.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

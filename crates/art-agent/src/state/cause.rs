//! What a failed model call says about its cause. `decide::failure` chooses what follows from it.

use art_core::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The prompt has more tokens than the model takes.
    Overflow,
    /// The request has more bytes than the server takes.
    BodyLimit,
    /// Something in the request was refused.
    Rejected,
    /// A filter, a hook or the model turned down the prompt or its reply.
    Withheld,
    /// The model's reply was of no use.
    BadReply,
    /// Nothing in the conversation: the provider, the network, the key or the configuration.
    Outage,
}

impl Cause {
    pub(crate) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::ContextOverflow => Self::Overflow,
            ErrorKind::TooLarge if error.status().is_some() => Self::BodyLimit,
            ErrorKind::InvalidRequest | ErrorKind::Unsupported => Self::Rejected,
            ErrorKind::ContentFilter | ErrorKind::Refusal | ErrorKind::Blocked => Self::Withheld,
            ErrorKind::EmptyReply | ErrorKind::InvalidOutput | ErrorKind::TokenLimit | ErrorKind::TooLarge => {
                Self::BadReply
            }
            _ => Self::Outage,
        }
    }

    /// Whether the same history is likely to fail again.
    pub(crate) fn may_be_the_input(self) -> bool {
        !matches!(self, Self::BadReply | Self::Outage)
    }
}

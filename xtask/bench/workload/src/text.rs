//! The synthetic texts of prompts and replies.

/// Of these 64 tokens, 6 need an escape in JSON and 4 are not ASCII.
#[rustfmt::skip]
const VOCABULARY: [&str; 64] = [
    " the", " of", " and", " a", " to", " in", " is", " that", " it", " for", " with", " as", " on", " be", " by", " not",
    " function", " returns", " value", " request", " memory", " because", " however", " example", " configuration", " thread",
    " between", " should", " error", " result", " which", " implementation", "The", "ing", "ed", "tion", "s", "ly", " 42", "2024",
    ",", ".", ":", " (", ")", " -", " `", "**", "'s", " {", "}", " =", "    ", "_id",
    "\n", ".\n\n", " \"", "\",", "\\", "\t",
    " café", " —", "日本語", " 🙂",
];

pub const SYSTEM: &str = "You are a careful assistant. Answer briefly, and use the tools when they help.";
pub const QUESTION: &str = "Look through the records and tell me what changed since last week.";

/// A fixed, well-mixed number for each index.
pub fn scatter(index: usize) -> u64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed ^ (mixed >> 27)
}

/// The tokens of every reply, without end.
pub fn tokens() -> impl Iterator<Item = &'static str> {
    (0..).map(|index| VOCABULARY[scatter(index) as usize % VOCABULARY.len()])
}

/// The text of a reply of this many tokens.
pub fn reply(length: usize) -> String {
    tokens().take(length).collect()
}

#[derive(Clone, Copy, Debug)]
pub enum Role {
    System,
    User,
    Assistant,
}

/// The ten messages of a whole call, which end with the user's.
pub fn conversation() -> Vec<(Role, String)> {
    let turn = |index: usize| {
        let role = if index.is_multiple_of(2) { Role::User } else { Role::Assistant };
        (role, tokens().skip(index * 40).take(40).collect())
    };
    [(Role::System, SYSTEM.into())].into_iter().chain((0..9).map(turn)).collect()
}

//! Takes secrets out of text. This is for ART's own crates, and may change with any release.
//!
//! A secret is recognised in one of three ways, from the surest to the least sure:
//!
//! | By | Finds |
//! |---|---|
//! | [`Known`] | A value that the caller has been given |
//! | [`shapes`] | What has the form of a vendor's key |
//! | [`labels`] | What follows a name such as `password`. These are guesses |

mod known;
pub mod labels;
pub mod shapes;

pub use known::Known;
use serde_json::Value;

/// What people are shown in place of a secret.
pub const HIDDEN: &str = "[hidden]";
/// A shorter value is a placeholder such as `none`, and masking it would garble ordinary text.
pub const SHORTEST_SECRET: usize = 8;

/// Replaces every string of `value`, but not the names of its fields.
pub fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_strings(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_strings(field, rewrite)),
        _ => {}
    }
}

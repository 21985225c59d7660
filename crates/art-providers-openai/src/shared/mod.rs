//! What the two wires have in common.

mod content;
mod list;
mod output;
mod params;
mod reply;
mod strict;
mod tools;
mod usage;

pub(crate) use content::{Content, content_of, file_name, media_url, result_text, text_of};
pub(crate) use list::List;
pub(crate) use output::{OutputForm, OutputRequest};
pub(crate) use params::{effort, token_cap, write_sampling};
pub(crate) use reply::{Ending, MOST_CALLS, ReplyContext, arguments_text, hold_and_parse, too_many_calls};
pub(crate) use tools::ToolWriter;

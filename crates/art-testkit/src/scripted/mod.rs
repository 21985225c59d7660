//! A model that says what the test tells it to.

mod model;
mod reply;

pub use model::{ScriptedModel, SeenCall};
pub use reply::{Ending, ScriptedReply, Step};

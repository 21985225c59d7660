//! What a kind of agent supplies. The driver, the state and the rest of `decide` know kinds through this alone.

use art_core::{
    CallOptions, Message, Part, Schema,
    journal::{Lane, Plan, Record},
};

use super::{Entries, Move, View};
use crate::{
    RunSettings,
    state::{Item, RunState, ThreadState},
};

pub(crate) trait Strategy: Send + Sync {
    /// The next move of a run that has not ended.
    fn decide(&self, view: View) -> Move;

    /// Follows a record before `thread` takes it, whichever kind of agent wrote it.
    fn observe(&mut self, _record: &Record, _thread: &ThreadState) {}

    /// The system prompt of the conversation itself.
    fn system_prompt(&self, _settings: &RunSettings, _output: Option<&Schema>) -> Option<String> {
        None
    }

    /// Whether a run can begin with no question.
    fn takes_blank_question(&self) -> bool {
        false
    }

    /// Whether providers are asked to stream although nobody watches.
    fn always_streams(&self) -> bool {
        false
    }

    /// What a new exchange sees of the conversation before its own messages.
    fn seed(&self, _lane: &Lane, _thread: &ThreadState) -> Vec<Item> {
        Vec::new()
    }

    /// The exchange that starts afresh when a failed run is resumed.
    fn restarted_lane(&self) -> Option<Lane> {
        None
    }

    fn lane_settings(&self, lane: &Lane, _run: &RunState) -> LaneSettings {
        LaneSettings { speaks_to_user: *lane == Lane::Main, ..LaneSettings::default() }
    }

    /// Says in `options` what a call in this lane is for.
    fn describe_call(&self, _lane: &Lane, options: CallOptions) -> CallOptions {
        options
    }

    /// The reply as it is stored.
    fn read_reply(&self, _lane: &Lane, reply: Message) -> Message {
        reply
    }

    /// What must be put in order when a run has ended or was abandoned.
    fn tidy(&self) -> Entries {
        Vec::new()
    }

    /// What any later run must be told of work that was left half done.
    fn caveat(&self) -> Option<String> {
        None
    }

    fn plan(&self) -> Option<&Plan> {
        None
    }

    /// The model turns that the run has used.
    fn iterations(&self, thread: &ThreadState) -> u32 {
        thread.main.progress.turns
    }
}

/// How the driver treats one exchange.
#[derive(Clone, Copy, Default)]
pub(crate) struct LaneSettings {
    /// Whether its text is shown as it comes.
    pub(crate) speaks_to_user: bool,
    /// Keeps a `<ui_metadata>` block out of the text, as this part.
    pub(crate) ui_metadata: Option<fn(&str) -> Option<Part>>,
    /// The longest tool output.
    pub(crate) output_chars: Option<usize>,
}

//! One model call, and its stored form: a line of JSON that repeats nothing of the line before.

use art_core::{Error, ErrorKind, EventKind, Message, Prompt, Result, ToolSet};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub(super) struct Exchange {
    pub(super) prompt: Prompt,
    pub(super) tools: ToolSet,
    /// A stream's events, or the error that came in place of a stream.
    pub(super) outcome: Result<Vec<EventKind>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    /// The format's version. Its name tells a recording from an exported thread.
    recording: u32,
    /// How many messages the prompt shares with the one before.
    kept: usize,
    messages: Vec<Message>,
    /// Absent if they are those of the call before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tools: Option<ToolSet>,
    #[serde(default)]
    events: Vec<EventKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

impl Exchange {
    pub(super) fn to_line(&self, before: Option<&Self>) -> Line {
        let earlier = before.map_or(&[][..], |before| &before.prompt);
        let kept = earlier.iter().zip(self.prompt.iter()).take_while(|(earlier, now)| earlier == now).count();
        Line {
            recording: VERSION,
            kept,
            messages: self.prompt[kept..].to_vec(),
            tools: before.is_none_or(|before| before.tools != self.tools).then(|| self.tools.clone()),
            events: self.outcome.clone().unwrap_or_default(),
            error: self.outcome.clone().err(),
        }
    }

    pub(super) fn from_line(json: &str, before: Option<&Self>) -> Result<Self> {
        let unreadable = |why: String| Error::new(ErrorKind::Storage, why);
        let line: Line = serde_json::from_str(json).map_err(|error| unreadable(error.to_string()))?;
        if line.recording > VERSION {
            return Err(unreadable(format!("it has format {}, so upgrade ART", line.recording)));
        }
        let kept = before.map_or(&[][..], |before| &before.prompt).get(..line.kept);
        let kept = kept.ok_or_else(|| unreadable("it continues a line that is missing".into()))?;
        Ok(Self {
            prompt: kept.iter().cloned().chain(line.messages).collect(),
            tools: line.tools.or_else(|| before.map(|before| before.tools.clone())).unwrap_or_default(),
            outcome: line.error.map_or(Ok(line.events), Err),
        })
    }
}

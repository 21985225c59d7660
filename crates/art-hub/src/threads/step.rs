//! One row of a timeline.

use std::collections::BTreeMap;

use art_core::{
    Notice, ThreadId, Usage,
    journal::{Lane, Record, Timestamp},
};
use serde::Serialize;

use super::bars::Bar;
use crate::{excerpt::Excerpt, text::json_name};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Run,
    Message,
    Model,
    Tool,
    /// A step of a durable function.
    Step,
    Handoff,
    Wait,
    Note,
    End,
}

/// The states of a step whose end has not been seen.
pub(super) const RUNNING: &str = "running";
pub(super) const WAITING: &str = "waiting";

#[derive(Serialize)]
pub(super) struct Step {
    /// The record that begins it.
    pub(super) seq: u64,
    pub(super) kind: Kind,
    pub(super) at: Timestamp,
    pub(super) lane: Lane,
    pub(super) title: String,
    pub(super) gist: String,
    /// One word, unless it simply went well.
    pub(super) state: Option<String>,
    pub(super) duration_ms: Option<u64>,
    pub(super) usage: Usage,
    pub(super) notices: Vec<Notice>,
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) excerpts: Vec<Excerpt>,
    /// Whether `seq` is a model request, whose prompt can be shown.
    pub(super) has_prompt: bool,
    /// The record that ends it, if that is another one.
    pub(super) end_seq: Option<u64>,
    /// The thread of the child that it starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) child: Option<ThreadId>,
    /// The row that it is a part of: the call whose step it is, or the child whose wait it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) within: Option<u64>,
    /// The record at which the thread can be forked so that the copy ends with this step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fork_at: Option<u64>,
    /// Whether it goes on when its run is resumed.
    #[serde(skip)]
    pub(super) is_durable: bool,
    /// Whether its time includes a suspension of the run.
    #[serde(skip)]
    pub(super) has_waited: bool,
    #[serde(skip)]
    pub(super) bar: Option<Bar>,
}

impl Step {
    pub(super) fn new(record: &Record, kind: Kind, title: impl Into<String>) -> Self {
        Self {
            seq: record.seq,
            kind,
            at: record.at,
            lane: record.lane.clone(),
            title: title.into(),
            gist: String::new(),
            state: None,
            duration_ms: None,
            usage: Usage::default(),
            notices: Vec::new(),
            facts: Vec::new(),
            excerpts: Vec::new(),
            has_prompt: false,
            end_seq: None,
            child: None,
            within: None,
            fork_at: None,
            is_durable: false,
            has_waited: false,
            bar: None,
        }
    }

    pub(super) fn is(&self, state: &str) -> bool {
        self.state.as_deref() == Some(state)
    }

    pub(super) fn lane_name(&self) -> Option<String> {
        match &self.lane {
            Lane::Planning => Some("planning".into()),
            Lane::Step(item) => Some(format!("item {item}")),
            Lane::Synthesis => Some("synthesis".into()),
            Lane::Compaction => Some("compaction".into()),
            _ => None,
        }
    }

    /// How many retries, fallbacks and warnings it had.
    pub(super) fn notice_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for notice in &self.notices {
            *counts.entry(json_name(&notice.kind)).or_default() += 1;
        }
        counts
    }

    pub(super) fn add_fact(&mut self, name: &'static str, value: Option<String>) {
        if let Some(value) = value {
            self.facts.push((name, value));
        }
    }
}

pub(super) fn millis_between(start: Timestamp, end: Timestamp) -> u64 {
    end.as_millis().saturating_sub(start.as_millis())
}

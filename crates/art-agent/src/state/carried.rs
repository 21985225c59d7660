//! What a thread carries from one run to the next. A snapshot stores it.

use art_core::journal::{AgentState, ThreadConfig, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Acceptance, Inbox, Item, Past, ThreadState, exchange::CarriedExchange};

#[derive(Serialize, Deserialize)]
pub(crate) struct CarriedState {
    next_seq: u64,
    last_at: Timestamp,
    config: ThreadConfig,
    agent_state: AgentState,
    question: Option<Item>,
    main: CarriedExchange,
    acceptance: Acceptance,
    holder: Option<String>,
    handed_on_by: Vec<String>,
    inbox: Inbox,
    past: Past,
    messages: u64,
}

impl ThreadState {
    /// All that a new run needs, if it is shown `history_limit` messages. No call may be open.
    pub(crate) fn carried(&self, history_limit: usize) -> CarriedState {
        CarriedState {
            next_seq: self.next_seq,
            last_at: self.last_at,
            config: self.config.clone(),
            agent_state: self.agent_state.clone(),
            question: self.question.clone(),
            main: self.main.carried(history_limit),
            acceptance: self.acceptance.clone(),
            holder: self.holder.clone(),
            handed_on_by: self.handed_on_by.clone(),
            inbox: self.inbox.clone(),
            past: self.past.clone(),
            messages: self.messages,
        }
    }
}

impl From<CarriedState> for ThreadState {
    fn from(carried: CarriedState) -> Self {
        Self {
            next_seq: carried.next_seq,
            last_at: carried.last_at,
            config: carried.config,
            agent_state: carried.agent_state,
            question: carried.question,
            main: carried.main.into(),
            acceptance: carried.acceptance,
            holder: carried.holder,
            handed_on_by: carried.handed_on_by,
            inbox: carried.inbox,
            past: carried.past,
            messages: carried.messages,
            // A new run begins these afresh.
            run: None,
            summarising: None,
            lanes: Vec::new(),
            // A hook's message that is not found here is stored again.
            inserted: Vec::new(),
        }
    }
}

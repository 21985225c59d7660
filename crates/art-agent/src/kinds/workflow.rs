//! A run that is one durable function. Its own code decides, so the journal only says whether to enter it.

use crate::decide::{Move, Strategy, View};

pub(super) struct Workflow;

impl Strategy for Workflow {
    fn decide(&self, view: View) -> Move {
        if view.run.is_suspended { Move::Stop } else { Move::EnterWorkflow }
    }

    fn takes_blank_question(&self) -> bool {
        true
    }
}

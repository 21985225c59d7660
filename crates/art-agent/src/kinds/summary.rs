//! A run that only replaces its thread's history with a summary.

use crate::decide::{Move, Strategy, View, compact_on_request};

pub(super) struct Summary;

impl Strategy for Summary {
    fn decide(&self, view: View) -> Move {
        compact_on_request(view)
    }
}

//! The compaction that somebody has asked for, which keeps no message beside the summary.

use art_core::journal::{Entry, Lane};

use super::{Compactor, Cut, Sizes, summary_in};
use crate::decide::{Move, View};

pub(crate) fn compact_on_request(view: View) -> Move {
    let lane = &Lane::Main;
    let exchange = &view.thread.main;
    let end = |summary, shortfall| Move::write(lane, [Entry::RunEnded(view.run.answered(summary, shortfall))]);
    if exchange.progress.compactions > 0 {
        return end(exchange.items().first().and_then(summary_in), None);
    }
    if exchange.progress.has_failed_summary {
        return end(None, Some("no summary could be made".into()));
    }
    match Cut::whole(exchange) {
        Some(cut) => {
            Compactor { view, lane, exchange, sizes: Sizes::on_request(view, exchange), cut, is_needed: false }
                .next_move()
        }
        None => end(None, Some("there is nothing new to summarise".into())),
    }
}

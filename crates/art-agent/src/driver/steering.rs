//! Gives the conversation what has come for it since its last turn.

use art_core::{
    Message, Result,
    journal::{Aside, Dismissal, Entry, InboxMessage, Lane, Steering},
};

use super::Driver;
use crate::{Verdict, decide::Ask, hook::blocked};

impl Driver {
    pub(super) fn has_messages_before(&self, ask: &Ask) -> bool {
        let inbox = &self.log.machine.thread.inbox;
        ask.lane == Lane::Main && !ask.is_second_try && (!inbox.untold.is_empty() || inbox.next_to_steer().is_some())
    }

    pub(super) async fn steer(&mut self) -> Result<()> {
        let inbox = &self.log.machine.thread.inbox;
        let entry = match (inbox.untold.first(), inbox.next_to_steer()) {
            (Some(aside), _) => Entry::Steered(note_on(aside)),
            (None, Some(InboxMessage { id, message, .. })) => {
                let review = self.hooks.before_run(message, &self.context);
                match self.cancellation.unless(review).await {
                    None => return Ok(()),
                    Some(Ok(Verdict::Pass)) => Entry::Steered(Steering::new(id.clone(), message.clone())),
                    Some(Ok(Verdict::Change(changed))) => Entry::Steered(Steering::new(id.clone(), changed)),
                    Some(Ok(Verdict::Block(reason))) => {
                        Entry::Dismissed(Dismissal::new(id.clone(), blocked("the message", &reason)))
                    }
                    Some(Err(error)) => Entry::Dismissed(Dismissal::new(id.clone(), error)),
                }
            }
            (None, None) => return Ok(()),
        };
        self.write_unless_answered(vec![(Lane::Main, entry)]).await.map(drop)
    }
}

fn note_on(aside: &Aside) -> Steering {
    let mut note = format!("(While you waited, I wrote this.)\n{}", aside.question);
    if !aside.calls.is_empty() {
        note += &format!("\n\n(You made these calls for it; do not repeat them.)\n{}", aside.calls.join("\n"));
    }
    note += &match &aside.answer {
        Some(answer) => format!("\n\n(You have already answered it like this.)\n{answer}"),
        None => "\n\n(It has had no answer yet.)".to_owned(),
    };
    let mut steering = Steering::new(aside.id.clone(), Message::user(note));
    steering.tells_of_aside = true;
    steering
}

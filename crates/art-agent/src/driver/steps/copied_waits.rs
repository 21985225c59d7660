//! Keeps a working child's open waits in its parent too, and brings their answers down.

use std::{
    collections::HashMap,
    pin::Pin,
    task::{Context, Poll},
};

use art_core::{
    Result,
    journal::{Entry, Resolution, Timestamp},
};
use tokio::sync::oneshot;

use super::{Child, StepRequest};
use crate::{
    decide::Entries,
    driver::{Driver, calls::Batch},
    state::Waits,
};

#[derive(Default)]
pub(in crate::driver) struct CopiedWaits {
    ids: Vec<String>,
    answers: Option<oneshot::Receiver<Vec<Resolution>>>,
}

impl CopiedWaits {
    /// Tells the parent, if `waits` have changed.
    pub(super) fn update(&mut self, child: &Child, waits: &Waits) {
        let open = || waits.open.iter().map(|wait| &wait.suspension);
        if open().map(|wait| &wait.id).eq(&self.ids) {
            return;
        }
        let (answered, answers) = oneshot::channel();
        self.ids = open().map(|wait| wait.id.clone()).collect();
        self.answers = Some(answers);
        let copies = open().map(|wait| child.copy_of(wait.clone())).collect();
        child.parent_mailbox.send(StepRequest::Wait(child.step.clone(), copies, answered));
    }

    /// If there are none yet, `cx` is woken when there are.
    pub(in crate::driver) fn answers(&mut self, cx: &mut Context<'_>) -> Option<Vec<Resolution>> {
        let Poll::Ready(answers) = Pin::new(self.answers.as_mut()?).poll(cx) else { return None };
        self.answers = None;
        answers.ok()
    }
}

impl Driver {
    pub(in crate::driver) async fn take_answers(&mut self, answers: Vec<Resolution>, batch: &mut Batch) -> Result<()> {
        let mut by_wait: HashMap<_, _> = answers.into_iter().map(|it| (it.suspension.clone(), it)).collect();
        let open = self.log.run()?.waits.open.iter();
        let entries: Entries = open
            .filter_map(|wait| Some((wait.lane.clone(), Entry::Resolved(by_wait.remove(&wait.suspension.id)?))))
            .collect();
        if !entries.is_empty() {
            batch.beside(self.write(entries)).await?;
        }
        self.tend_waits(batch, Timestamp::now()).await
    }
}

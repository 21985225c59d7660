//! A message for one run that is under way.

use std::sync::Arc;

use art_core::{
    Error, ErrorKind, Message, Prompt, Result, Role, ThreadId, TraceId,
    journal::{Delivery, InboxMessage, RunStart, ThreadSummary},
};

use crate::{
    attend,
    inbox::{self, Checks},
    message::Options,
    shared::Shared,
};

/// Posts `message` for the open run `id`. Should it get a run of its own, that has the same user, data and key.
pub(crate) async fn steer(
    shared: &Arc<Shared>,
    thread: &ThreadId,
    id: &TraceId,
    message: Message,
) -> Result<Option<TraceId>> {
    if message.role() != Role::User {
        return Err(Error::new(ErrorKind::InvalidRequest, "a run needs a user message"));
    }
    Prompt::from([message.clone()]).validate()?;
    let Some(summary) = shared.journal().summary(thread).await?.filter(ThreadSummary::has_open_run) else {
        return Ok(None);
    };
    let run = shared.last_run(&summary).await?;
    if run.id != *id {
        return Ok(None);
    }
    let RunStart { name, user_id, context, credential, host: host_data, .. } = run.start;
    let context = Some(context).filter(|context| !context.is_null());
    let message_id = TraceId::generate();
    let mut message = InboxMessage::new(message_id.clone(), name.unwrap_or_default(), message);
    message.delivery = Delivery::Steer;
    message.user_id = user_id;
    message.options = serde_json::json!(Options { context, credential, host_data, ..Options::default() });
    attend::act_on(shared, &inbox::post(shared, thread, message, Checks::default()).await?);
    Ok(Some(message_id))
}

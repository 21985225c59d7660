//! Who a request is from.

use art_host::Start;
use serde_json::{Map, Value};

/// The user behind a request, as the [`identify`](crate::ServiceBuilder::identify) hook knows them.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Without a hook there is none, and every thread is the caller's.
    pub(crate) user: Option<String>,
    context: Map<String, Value>,
    credential: Option<String>,
}

impl Caller {
    /// The threads that this user begins exist for nobody else.
    pub fn new(user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..Self::anyone() }
    }

    /// Adds a field, such as the tenant, to the [context](art_agent::Run::context) of the runs that the request starts.
    /// Whatever context the request itself brings is under `client`.
    pub fn with_context(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.context.insert(name.into(), value.into());
        self
    }

    /// Names the [key](art_agent::Run::credential) that those runs use.
    pub fn with_credential(self, name: impl Into<String>) -> Self {
        Self { credential: Some(name.into()), ..self }
    }

    pub(crate) fn anyone() -> Self {
        Self { user: None, context: Map::new(), credential: None }
    }

    /// Makes `start` this caller's. A user's own data stays apart from the hook's, so that it cannot pass for that.
    pub(crate) fn apply_to(&self, mut start: Start, from_client: Option<Value>) -> Start {
        let Some(user) = &self.user else {
            return match from_client {
                Some(context) => start.context(context),
                None => start,
            };
        };
        let mut context = self.context.clone();
        if let Some(from_client) = from_client {
            context.entry("client").or_insert(from_client);
        }
        if !context.is_empty() {
            start = start.context(context.into());
        }
        if let Some(name) = &self.credential {
            start = start.credential(name);
        }
        start.user_id(user).only_own_thread()
    }
}

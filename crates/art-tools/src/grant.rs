//! What a conversation may do with one tool unasked.

use std::{collections::VecDeque, sync::Arc};

const MAX_SCOPES: usize = 100;

#[derive(Clone)]
pub(crate) enum Grant {
    WholeTool,
    /// The calls that have one of these as their [`grant_scope`](art_core::Tool::grant_scope), oldest first.
    Scopes(VecDeque<Arc<str>>),
}

impl Grant {
    /// What "always" makes of the `earlier` grant, for a call of this scope.
    pub(crate) fn widened(earlier: Option<Self>, scope: Option<&str>) -> Self {
        let Some(scope) = scope else { return Self::WholeTool };
        let mut scopes = match earlier {
            Some(Self::WholeTool) => return Self::WholeTool,
            Some(Self::Scopes(scopes)) => scopes,
            None => VecDeque::new(),
        };
        if scopes.len() == MAX_SCOPES {
            scopes.pop_front();
        }
        scopes.push_back(scope.into());
        Self::Scopes(scopes)
    }

    pub(crate) fn covers(&self, scope: Option<&str>) -> bool {
        match self {
            Self::WholeTool => true,
            Self::Scopes(scopes) => scopes.iter().any(|granted| Some(&**granted) == scope),
        }
    }
}

//! The tools on offer in a call.

use std::{
    borrow::Cow,
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};

use super::ToolSpec;
use crate::message::{EncodingCache, EncodingKey};

/// An immutable list of tools, sorted by name. Clones share it; it reads as a slice.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolSet(Arc<Specs>);

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Specs {
    specs: Vec<ToolSpec>,
    #[serde(skip)]
    encodings: EncodingCache,
}

impl ToolSet {
    /// The tool with this registered name.
    pub fn find(&self, name: &str) -> Option<&ToolSpec> {
        self.iter().find(|spec| spec.name == name)
    }

    /// For adapters: the registered name behind a name that the model used. An unknown name is returned as it is.
    pub fn registered_name<'a>(&'a self, wire_name: &'a str) -> &'a str {
        let found = self.find(wire_name).or_else(|| self.iter().find(|spec| spec.wire_name() == wire_name));
        found.map_or(wire_name, |spec| &spec.name)
    }

    /// For adapters: the list's wire form, made once; see [`Message::encoded`](crate::Message::encoded).
    pub fn encoded<E>(
        &self,
        key: EncodingKey,
        encode: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Cow<'_, [u8]>, E> {
        self.0.encodings.get_or_encode(key, encode)
    }
}

impl Default for ToolSet {
    fn default() -> Self {
        static EMPTY: LazyLock<ToolSet> = LazyLock::new(|| ToolSet(Arc::default()));
        EMPTY.clone()
    }
}

impl FromIterator<ToolSpec> for ToolSet {
    fn from_iter<I: IntoIterator<Item = ToolSpec>>(specs: I) -> Self {
        let mut specs: Vec<_> = specs.into_iter().collect();
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        Self(Arc::new(Specs { specs, encodings: EncodingCache::default() }))
    }
}

impl Deref for ToolSet {
    type Target = [ToolSpec];

    fn deref(&self) -> &[ToolSpec] {
        &self.0.specs
    }
}

impl PartialEq for ToolSet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl fmt::Debug for ToolSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|spec| &spec.name)).finish()
    }
}

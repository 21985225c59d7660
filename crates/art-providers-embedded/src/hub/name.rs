//! `owner/name[/file.gguf][@revision]`.

use art_core::{Error, ErrorKind, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HubName {
    pub(crate) repository: String,
    pub(crate) revision: String,
    pub(crate) gguf_file: Option<String>,
}

impl HubName {
    pub(crate) fn parse(model: &str) -> Result<Self> {
        let (path, revision) = model.split_once('@').unwrap_or((model, "main"));
        let segments: Vec<_> = path.split('/').collect();
        let names_a_file = path.ends_with(".gguf");
        let is_complete = if names_a_file { segments.len() > 2 } else { segments.len() == 2 };
        if !is_complete || !is_plain_path(path) || !is_plain_path(revision) {
            let message = "there is no such folder or file, and it is not a hub name such as owner/name";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let gguf_file = names_a_file.then(|| segments[2..].join("/"));
        Ok(Self { repository: segments[..2].join("/"), revision: revision.into(), gguf_file })
    }

    /// The repository's name in the cache.
    pub(crate) fn folder(&self) -> String {
        format!("models--{}", self.repository.replace('/', "--"))
    }
}

/// Whether `path` can go into a URL and under a folder as it is.
pub(super) fn is_plain_path(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    path.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.bytes().all(is_plain))
}

pub(super) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn is_commit(text: &str) -> bool {
    is_hex(text, 40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_paths_are_not_names() {
        let name = HubName::parse("org/model-1.7B/q8/m.gguf@refs/pr/1").unwrap();
        assert_eq!((&*name.repository, &*name.revision), ("org/model-1.7B", "refs/pr/1"));
        assert_eq!(name.gguf_file.as_deref(), Some("q8/m.gguf"));
        for bad in ["", "model", "./model", "/a/b", "a/b/c", "models/m.gguf", "a/../b.gguf", "a/b@..", "a/b@", "a/b?c"]
        {
            assert!(HubName::parse(bad).is_err(), "{bad}");
        }
    }
}

//! The links between the pages of a long list.

use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// The number of a record or a picture in a path.
pub(crate) struct Position(pub(crate) u64);

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map(Self).map_err(|_| D::Error::custom(format!("`{text}` is not a whole number from 0 up")))
    }
}

/// The query of a paged route.
#[derive(Deserialize)]
pub(crate) struct Paged {
    /// The position of the page's first item, from 0.
    pub(crate) from: Option<u64>,
}

/// Where a page stands in its list. The positions are values for `?from=`.
#[derive(Serialize)]
pub(crate) struct Pager {
    pub(crate) from: u64,
    pub(crate) total: Option<u64>,
    pub(crate) previous: Option<u64>,
    pub(crate) next: Option<u64>,
    #[serde(skip)]
    pub(crate) size: u64,
    /// The query parameters that every link keeps, each with a closing `&`.
    #[serde(skip)]
    pub(crate) kept: String,
    #[serde(skip)]
    opens_at_end: bool,
    /// Whether the address names a position.
    #[serde(skip)]
    is_pinned: bool,
}

impl Pager {
    /// For a list of known length. A position past its end gives the last page.
    pub(crate) fn counted(from: u64, size: u64, total: u64) -> Self {
        let from = if from < total { from } else { total.saturating_sub(size) };
        Self { total: Some(total), ..Self::open_ended(from, size, total - from > size) }
    }

    pub(crate) fn open_ended(from: u64, size: u64, has_more: bool) -> Self {
        let previous = (from > 0).then(|| from.saturating_sub(size));
        Self {
            from,
            total: None,
            previous,
            next: has_more.then(|| from.saturating_add(size)),
            size,
            kept: String::new(),
            opens_at_end: false,
            is_pinned: false,
        }
    }

    /// For a list that grows, and that shows its end unless a position is given.
    pub(crate) fn growing(from: Option<u64>, size: u64, total: u64) -> Self {
        Self { opens_at_end: true, is_pinned: from.is_some(), ..Self::counted(from.unwrap_or(u64::MAX), size, total) }
    }

    pub(crate) fn follows_the_end(&self) -> bool {
        self.opens_at_end && !self.is_pinned
    }

    /// The position after the page's last item.
    pub(crate) fn end(&self) -> u64 {
        self.from.saturating_add(self.size).min(self.total.unwrap_or(u64::MAX))
    }

    /// The query of the last page, if that is known and is another page.
    pub(crate) fn last(&self) -> Option<String> {
        let total = self.total?;
        if self.opens_at_end {
            // Without a position, the page goes on following the end.
            return (self.next.is_some() || self.is_pinned).then(|| self.kept.clone());
        }
        self.next.map(|_| format!("{}from={}", self.kept, total.saturating_sub(self.size)))
    }
}

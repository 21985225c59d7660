//! The links between the pages of a long list.

use serde::{Deserialize, Serialize};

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
        }
    }

    /// The position after the page's last item.
    pub(crate) fn end(&self) -> u64 {
        self.from.saturating_add(self.size).min(self.total.unwrap_or(u64::MAX))
    }

    /// The position of the last page, if that is known and is another page.
    pub(crate) fn last(&self) -> Option<u64> {
        self.next.and(self.total).map(|total| total.saturating_sub(self.size))
    }
}

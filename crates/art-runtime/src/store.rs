//! The journal that `store` names.

use std::sync::Arc;

use art_core::{Result, journal::Journal};

use crate::{Runtime, invalid};

#[cfg(feature = "postgres")]
impl crate::Config {
    /// The journal that [`store`](Self::store) names, if that is set. It connects on first use.
    pub fn postgres_journal(&self) -> Result<Option<art_store_postgres::PostgresJournal>> {
        let Some(url) = &self.store else { return Ok(None) };
        let journal = art_store_postgres::PostgresJournal::new(url.expose());
        journal.map(Some).map_err(|error| error.map_message(|cause| format!("`store` or ART_STORE: {cause}")))
    }
}

impl Runtime {
    /// Opens the configured journal: the one that [`Config::store`](crate::Config::store) names, else the SQLite file
    /// in [`Config::home`](crate::Config::home). It fails if the journal cannot be reached.
    pub async fn store(&self) -> Result<Arc<dyn Journal>> {
        #[cfg(feature = "postgres")]
        if let Some(journal) = self.config().postgres_journal()? {
            journal.list(&art_core::journal::ThreadQuery::page(0, 0)).await?;
            return Ok(Arc::new(journal));
        }
        #[cfg(feature = "sqlite")]
        if self.config().store.is_none() {
            return Ok(Arc::new(self.journal().await?));
        }
        let feature = if self.config().store.is_some() { "postgres" } else { "sqlite" };
        Err(invalid(format!("this build cannot open the configured journal; turn on the cargo feature `{feature}`")))
    }
}

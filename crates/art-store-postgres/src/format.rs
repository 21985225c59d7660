//! The stored layout, and bringing an older schema up to it.

use art_core::Result;
use tokio_postgres::types::Type;

use crate::{connection::Connection, failure::storage, rows::column};

/// Step N turns format N into format N + 1, and an empty schema has format 0. A released step never changes.
///
/// The functions have the format in their names. A step drops those of the format before it, which stops the processes
/// of an older release that still run.
pub(crate) const MIGRATIONS: &[&str] = &[concat!(include_str!("sql/format-1.sql"), include_str!("sql/digests-1.sql"))];

const SURVEY: &str = "
    SELECT current_setting('server_encoding'), count(space.oid) > 0, count(class.oid) > 0,
           coalesce(bool_or(class.relname = 'art_format'), false)
    FROM pg_catalog.pg_namespace space LEFT JOIN pg_catalog.pg_class class ON class.relnamespace = space.oid
    WHERE space.nspname = $1";

/// Takes all the missing steps, or none. After an error the connection is of no use.
pub(crate) async fn prepare(connection: &Connection, schema: &str, migrations: &[&str]) -> Result<()> {
    if version(connection, schema, migrations).await? == Some(migrations.len()) {
        return Ok(());
    }
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL idle_in_transaction_session_timeout = '15s';
         SELECT pg_advisory_xact_lock(hashtext('art_format'), hashtext('{schema}'))"
    );
    connection.execute(&begin).await?;
    // Read under the lock, since another process may just have done the work.
    let found = version(connection, schema, migrations).await?;
    let schema = format!("\"{schema}\"");
    if found.is_none() {
        connection.execute(&format!("CREATE SCHEMA {schema}")).await?;
    }
    for (done, step) in (1..).zip(migrations).skip(found.unwrap_or(0)) {
        let step = step.replace("@schema@", &schema);
        connection.execute(&format!("{step}; UPDATE {schema}.art_format SET version = {done}")).await?;
    }
    connection.execute("COMMIT").await
}

/// The schema's format if it exists, unless it is not ours to use.
async fn version(connection: &Connection, schema: &str, migrations: &[&str]) -> Result<Option<usize>> {
    let survey = connection.query(SURVEY, &[(&schema, Type::TEXT)], 0).await?;
    let encoding: &str = column(survey.first(), 0)?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(storage(format!("its encoding {encoding} cannot hold all text; use a database in UTF8")));
    }
    let [exists, has_tables, is_journal] = [1, 2, 3].map(|index| column::<bool>(survey.first(), index));
    if !has_tables? {
        return Ok(exists?.then_some(0));
    }
    if !is_journal? {
        return Err(storage("the schema has another program's tables; name another with `?schema=NAME`"));
    }
    let rows = connection.query(&format!("SELECT version FROM \"{schema}\".art_format"), &[], 0).await?;
    let found = column::<i32>(rows.first(), 0)?;
    let newest = migrations.len();
    match usize::try_from(found) {
        Ok(version) if version <= newest => Ok(Some(version)),
        _ => {
            let message = format!("it has format {found} and this release reads up to format {newest}; upgrade ART");
            Err(storage(message).with_needs_upgrade(true))
        }
    }
}

#[cfg(test)]
mod tests {
    use art_testkit::PostgresServer;
    use futures_util::future::try_join_all;

    use super::*;
    use crate::address::Address;

    #[tokio::test]
    #[ignore = "needs PostgreSQL; run `cargo xtask test`"]
    async fn each_step_runs_once_however_many_race_and_a_failed_one_changes_nothing() {
        let server = PostgresServer::start().unwrap();
        let address = Address::parse(&server.url()).unwrap();
        let migrate = async |steps| prepare(&Connection::open(&address).await?, "art", steps).await;
        let later = [MIGRATIONS[0], "ALTER TABLE @schema@.threads ADD COLUMN label text", "DROP TABLE missing"];

        try_join_all((0..4).map(|_| migrate(&later[..1]))).await.unwrap();
        assert!(migrate(&later).await.unwrap_err().message().contains("missing"));
        migrate(&later[..1]).await.unwrap();
        try_join_all((0..4).map(|_| migrate(&later[..2]))).await.unwrap();
        assert!(migrate(&later[..1]).await.unwrap_err().needs_upgrade());
    }
}

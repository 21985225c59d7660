//! An agent that answers from a folder of Markdown and text files, which it searches through PostgreSQL's pgvector.
//! Each start embeds only the passages that are new. The embedding model runs in this process, unless
//! `ART_EMBEDDING_MODEL` names another.
//!
//! ```sh
//! export DATABASE_URL=postgres://postgres@127.0.0.1/postgres
//! cargo run -p art-integration --example answer_from_folder -- ollama:qwen3:8b docs "What happens after a crash?"
//! ```

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use art_agent::{Agent, AgentBuilder};
use art_core::ToolSpec;
use art_runtime::{Config, Embedder, Runtime, decode_text};
use art_tools::{FnTool, ToolRegistry};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_postgres::{Client, NoTls};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// About 150 tokens of English, of the 256 that the default model reads.
const PASSAGE_CHARS: usize = 600;

/// The lock lets two processes start at once. Past some 100,000 passages, give the column its length and an HNSW index.
const SCHEMA: &str = "
    SELECT pg_advisory_xact_lock(hashtext('passages'));
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE TABLE IF NOT EXISTS passages (collection text, file text, passage text, embedding vector NOT NULL);
    CREATE UNIQUE INDEX IF NOT EXISTS passages_once ON passages (collection, file, md5(passage))";

struct Library {
    database: Client,
    embedder: Embedder,
    folder: PathBuf,
    /// The model and the folder. Vectors of two models cannot be compared.
    collection: String,
}

impl Library {
    async fn open(url: &str, embedder: Embedder, folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|error| format!("cannot open {}: {error}", folder.display()))?;
        let (database, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        database.batch_execute(SCHEMA).await?;
        let collection = format!("{} {}", embedder.model(), folder.display());
        Ok(Self { database, embedder: embedder.with_truncation(true), folder, collection })
    }

    /// Makes the table agree with the folder, and says how many passages it embedded.
    async fn update(&self) -> Result<usize> {
        let mut files = Vec::new();
        let mut embedded = 0;
        for path in documents(&self.folder)? {
            let file = path.strip_prefix(&self.folder)?.display().to_string();
            embedded += self.update_file(&file, &decode_text(&file, &fs::read(&path)?)?).await?;
            files.push(file);
        }
        let forget = "DELETE FROM passages WHERE collection = $1 AND file <> ALL($2)";
        self.database.execute(forget, &[&self.collection, &files]).await?;
        Ok(embedded)
    }

    async fn update_file(&self, file: &str, text: &str) -> Result<usize> {
        let mut passages = split(text);
        let forget = "DELETE FROM passages WHERE collection = $1 AND file = $2 AND passage <> ALL($3)";
        self.database.execute(forget, &[&self.collection, &file, &passages]).await?;
        let list = "SELECT passage FROM passages WHERE collection = $1 AND file = $2";
        let rows = self.database.query(list, &[&self.collection, &file]).await?;
        let stored: HashSet<&str> = rows.iter().map(|row| row.get(0)).collect();
        passages.retain(|passage| !stored.contains(passage.as_str()));

        let embeddings = self.embedder.embed_documents(&passages).await?;
        if !embeddings.truncated.is_empty() {
            eprintln!("{file}: {} passages can be found by their start only", embeddings.truncated.len());
        }
        let insert = "INSERT INTO passages VALUES ($1, $2, $3, $4::real[]::vector) ON CONFLICT DO NOTHING";
        for (passage, vector) in passages.iter().zip(&embeddings.vectors) {
            self.database.execute(insert, &[&self.collection, &file, passage, vector]).await?;
        }
        Ok(passages.len())
    }

    /// The nearest passages by cosine distance, each under its file's name.
    async fn search(&self, question: &str) -> Result<String> {
        let vector = self.embedder.embed_queries(&[question]).await?.vectors.remove(0);
        let nearest = "SELECT file, passage FROM passages WHERE collection = $1
                       ORDER BY embedding <=> $2::real[]::vector LIMIT 4";
        let rows = self.database.query(nearest, &[&self.collection, &vector]).await?;
        Ok(rows.iter().map(|row| format!("[{}]\n{}\n\n", row.get::<_, &str>(0), row.get::<_, &str>(1))).collect())
    }
}

fn documents(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.extend(documents(&entry.path())?);
        } else if entry.path().extension().is_some_and(|extension| extension == "md" || extension == "txt") {
            found.push(entry.path());
        }
    }
    Ok(found)
}

/// A passage is a paragraph, or as many of a long one's words as fit.
fn split(text: &str) -> Vec<String> {
    let mut passages = Vec::new();
    for mut rest in text.split("\n\n").map(str::trim) {
        while !rest.is_empty() {
            let end = match rest.char_indices().nth(PASSAGE_CHARS) {
                Some((limit, _)) => rest[..limit].rfind(char::is_whitespace).unwrap_or(limit),
                None => rest.len(),
            };
            passages.push(rest[..end].to_owned());
            rest = rest[end..].trim_start();
        }
    }
    passages
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// What to look for, as a whole question.
    question: String,
}

fn librarian(builder: AgentBuilder, library: Arc<Library>) -> Result<Agent> {
    let search = FnTool::new("search", "Finds the passages that bear on a question.", move |Search { question }| {
        let library = library.clone();
        async move { library.search(&question).await.map_err(|error| error.to_string()) }
    });
    let task = "Search the documents, and answer from them alone. Name the file. If they do not say, say so.";
    let tools = ToolRegistry::new().with(search.with_spec(ToolSpec::read_only))?;
    Ok(builder.settings(|it| it.with_system_prompt(task)).tools(tools).build())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ([model, folder, question], Ok(url)) = (arguments.as_slice(), std::env::var("DATABASE_URL")) else {
        return Err("usage: DATABASE_URL=URL answer_from_folder PROVIDER:MODEL FOLDER QUESTION".into());
    };
    let runtime = Runtime::new(Config::load(None)?)?;
    let library = Library::open(&url, runtime.embedder(runtime.default_embedding_model()?)?, folder.as_ref()).await?;
    eprintln!("Embedded {} new passages.", library.update().await?);

    let agent = librarian(runtime.agent(model.parse()?), Arc::new(library))?;
    println!("{}", agent.run(question.as_str()).await?.response.unwrap_or_default());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_are_short_and_lose_no_word() {
        let text = format!("One.\n\n\n\n{}\n\n{}", "word ".repeat(150), "字".repeat(700));
        let passages = split(&text);
        assert_eq!(passages.iter().map(|it| it.chars().count()).collect::<Vec<_>>(), [4, 599, 149, 600, 100]);
        assert_eq!(passages.concat().replace(' ', ""), text.replace([' ', '\n'], ""));
    }

    mod live {
        use art_testkit::{PostgresServer, ScriptedModel, ScriptedReply};
        use serde_json::json;

        use super::*;

        #[tokio::test]
        #[ignore = "needs PostgreSQL with pgvector, and a 91 MB model download; run `cargo xtask live`"]
        async fn pgvector_finds_the_passage_by_its_meaning_and_follows_the_folder() -> Result<()> {
            let postgres = PostgresServer::start()?;
            let folder = tempfile::tempdir()?;
            let write = |name, text| fs::write(folder.path().join(name), text);
            write("leave.md", "Staff have 28 days of paid holiday a year.\n\nSick days need a doctor's note.")?;
            write("office.txt", "\u{feff}The canteen opens at noon.\r\n\r\nBicycles go in the basement.\r\n")?;
            let runtime = Runtime::new(Config::default())?;
            let embedder = runtime.embedder(runtime.default_embedding_model()?)?;
            let library = Arc::new(Library::open(&postgres.url(), embedder, folder.path()).await?);
            assert_eq!((library.update().await?, library.update().await?), (4, 0));

            let search = ScriptedReply::tool_call("search", json!({"question": "Where can I park my bike?"}));
            let model = ScriptedModel::new([search, ScriptedReply::text("In the basement (office.txt).")]);
            let agent = librarian(Agent::builder(model, "any:model".parse()?), library.clone())?;
            let found = agent.run("I cycle to work.").await?.tool_calls_made[0].output.render().to_string();
            assert!(found.starts_with("[office.txt]\nBicycles go in the basement.\n"), "{found}");

            write("leave.md", "Staff have 30 days of paid holiday a year.\n\nSick days need a doctor's note.")?;
            fs::remove_file(folder.path().join("office.txt"))?;
            assert_eq!(library.update().await?, 1);
            let expected = "[leave.md]\nStaff have 30 days of paid holiday a year.\n\n\
                            [leave.md]\nSick days need a doctor's note.\n\n";
            assert_eq!(library.search("How much vacation do I get?").await?, expected);
            Ok(())
        }
    }
}

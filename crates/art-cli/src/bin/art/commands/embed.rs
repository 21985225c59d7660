//! `art embed`

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use art_core::{Embeddings, Error, ErrorKind, ProviderConfig, Usage};
use art_runtime::{Embedder, Runtime};
use serde::Serialize;

use crate::{
    args::{Global, seconds},
    connect,
    exit::{Exit, Failure},
    input,
    interrupt::Interrupt,
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to embed; - reads standard input
    #[arg(value_name = "TEXT", required_unless_present = "file", conflicts_with = "file")]
    texts: Vec<String>,
    /// Embed these text files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    file: Vec<PathBuf>,
    /// Take each line as a text of its own
    #[arg(long)]
    lines: bool,
    /// Embed the texts to search with, not to be found
    #[arg(long)]
    query: bool,
    /// The length of each vector, where the model offers a choice
    #[arg(long, value_name = "N")]
    dimensions: Option<NonZeroUsize>,
    /// Embed the start of a text that is too long for the model, rather than fail
    #[arg(long)]
    truncate: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
struct ModelArgs {
    /// The model, such as openai:text-embedding-3-small [default: ART_EMBEDDING_MODEL, the configuration, else the
    /// embedded one]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    model: Option<ProviderConfig>,
    /// Where that model's provider is, spelled as the vendor's SDK takes it
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Further attempts after a transient failure [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The longest silence, also before the first byte
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// The most texts in one request, for a host that takes fewer than ART sends
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
}

#[derive(Serialize)]
struct Output<'a> {
    model: String,
    dimensions: Option<usize>,
    embeddings: &'a [Vec<f32>],
    truncated: &'a [usize],
    usage: Option<&'a Usage>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let mut embedder = args.model.embedder(global)?.with_truncation(args.truncate);
    if let Some(dimensions) = args.dimensions {
        embedder = embedder.with_dimensions(dimensions.get());
    }
    let inputs = args.read()?;
    let texts: Vec<&str> = match args.lines {
        true => inputs.iter().flat_map(|input| input.lines()).collect(),
        false => inputs.iter().map(String::as_str).collect(),
    };
    let embed = async {
        if args.query { embedder.embed_queries(&texts).await } else { embedder.embed_documents(&texts).await }
    };
    let interrupt = Interrupt::listen();
    let embeddings = tokio::select! {
        outcome = embed => outcome?,
        () = interrupt.token.cancelled() => {
            let error = Error::new(ErrorKind::Other, "the call was interrupted");
            return Err(Failure { error, exit: Exit::Interrupted });
        }
    };
    print(&embeddings, embedder.model(), global.json)?;
    Ok(Exit::Success)
}

impl Args {
    fn read(&self) -> Result<Vec<String>, Failure> {
        if self.texts.iter().filter(|text| *text == "-").count() > 1 {
            return Err(Failure::usage("standard input can be read only once; give - once"));
        }
        let given = self.texts.iter().map(|text| if text == "-" { input::standard_input() } else { Ok(text.clone()) });
        let read: Vec<_> =
            given.chain(self.file.iter().map(|file| input::text_file(file))).collect::<Result<_, _>>()?;
        // A file's last line break is no part of its text. Blank lines stay, so that line and vector numbers agree.
        Ok(if self.lines { read } else { read.iter().map(|text| text.trim_end_matches('\n').to_owned()).collect() })
    }
}

impl ModelArgs {
    fn embedder(&self, global: &Global) -> Result<Embedder, Failure> {
        let mut config = global.load_config()?;
        config.embedding_model = self.model.clone().or(config.embedding_model);
        config.retries = self.retries.or(config.retries);
        let registered = Runtime::new(config.clone())?;
        let model = registered.default_embedding_model()?;
        match &self.base_url {
            Some(url) => config.trust_base_url(model.provider_name(), url),
            None => connect::require_key(registered.provider(model.provider_name())?)?,
        }
        let mut options = model.options().clone();
        options.base_url.clone_from(&self.base_url);
        options.idle_timeout = self.idle_timeout;
        let embedder = connect::runtime(config)?.embedder(model.with_options(options))?;
        Ok(embedder.with_batch_size(self.batch_size.map_or(usize::MAX, NonZeroUsize::get)))
    }
}

fn print(embeddings: &Embeddings, model: &ProviderConfig, as_json: bool) -> Result<(), Failure> {
    let Embeddings { vectors, truncated, usage, .. } = embeddings;
    for index in truncated {
        terminal::note(&format!("Text {} is too long for the model; only its start was embedded.", index + 1));
    }
    if !as_json {
        return vectors.iter().try_for_each(print_line);
    }
    print_line(&Output {
        model: model.to_string(),
        dimensions: vectors.first().map(Vec::len),
        embeddings: vectors,
        truncated,
        usage: Some(usage).filter(|usage| !usage.is_unknown()),
    })
}

/// Not through a `serde_json::Value`, which would widen each number to 17 digits.
fn print_line(value: &impl Serialize) -> Result<(), Failure> {
    terminal::print_line(&serde_json::to_string(value).expect("numbers and text are JSON"))
}

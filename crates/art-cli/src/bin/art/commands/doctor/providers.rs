//! Which providers are usable. It contacts only servers that need no key, and sends them nothing.

use std::time::Duration;

use art_runtime::{ProviderInfo, Runtime};
use serde_json::json;
use tokio::net::TcpStream;

use super::{Finding, print_findings};
use crate::{exit::Failure, terminal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn report(runtime: &Runtime, as_json: bool) -> Result<(), Failure> {
    let find = async |provider: &ProviderInfo| Finding::new(&provider.name, examine(runtime, provider).await);
    let mut providers = futures_util::future::join_all(runtime.providers().iter().map(find)).await;
    providers.sort_by(|a, b| (!a.ok, &a.name).cmp(&(!b.ok, &b.name)));
    let file =
        runtime.config().file().map_or_else(|| "no file; using the defaults".into(), |it| it.display().to_string());
    let journal = open_journal(runtime).await;
    let model =
        runtime.default_model().and_then(|model| runtime.provider(model.provider_name()).map(|_| model.to_string()));
    let confinement = match art_tools::Builtins::can_confine_shell() {
        true => Ok("can be confined with Landlock".to_owned()),
        false => Err("cannot be confined: this system has no Landlock".to_owned()),
    };
    let setup = [
        Finding::new("config", Ok(file)),
        Finding::new("journal", journal.map_err(|error| error.to_string())),
        Finding::new("model", model.map_err(|error| error.to_string())),
        Finding::new("shell", confinement),
    ];
    if as_json {
        return terminal::print_json(&json!({"setup": setup, "providers": providers}));
    }
    print_findings(&setup)?;
    terminal::print_line("")?;
    print_findings(&providers)?;
    terminal::note("\n`art doctor -m PROVIDER:MODEL` tries a model's streaming, tools and usage.");
    Ok(())
}

/// Says where the journal is.
async fn open_journal(runtime: &Runtime) -> art_core::Result<String> {
    match runtime.config().postgres_journal()? {
        Some(postgres) => runtime.store().await.map(|_| postgres.to_string()),
        None => Ok(runtime.journal().await?.path().display().to_string()),
    }
}

async fn examine(runtime: &Runtime, provider: &ProviderInfo) -> Result<String, String> {
    let variable = provider.key_variable.as_deref().unwrap_or_default();
    if provider.lacks_key {
        return Err(format!("set {variable}"));
    }
    if let Some(status) = runtime.cloud_status(provider).await {
        return status.map_err(|error| error.to_string());
    }
    if provider.kind == "embedded" {
        return Ok("runs in this process, and downloads its model on first use".into());
    }
    let Some(url) = provider.options.base_url.as_ref().or(provider.default_url.as_ref()) else {
        return Err("has no address; pass --base-url, or set OPENAI_BASE_URL or `base_url`".into());
    };
    if provider.options.api_key.is_some() && !provider.local {
        return Ok(format!("{variable} is set"));
    }
    let address =
        url::Url::parse(url).ok().and_then(|url| Some(format!("{}:{}", url.host()?, url.port_or_known_default()?)));
    let address = address.ok_or("its base URL is not a URL such as http://127.0.0.1:8000")?;
    match tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&address)).await {
        Ok(Ok(_)) => Ok(format!("a server answers at {address}")),
        Ok(Err(_)) | Err(_) => Err(format!("no server answers at {address}")),
    }
}

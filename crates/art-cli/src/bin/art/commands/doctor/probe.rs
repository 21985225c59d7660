//! Tries one model's streaming, usage and tools, and says which settings mend what fails.

use art_core::{
    CallOptions, Error, ModelParams, ProviderConfig, ReasoningEngine, Reply, ThreadId, ToolContext, ToolExecutor,
};
use art_runtime::{ProviderInfo, Runtime};
use art_tools::Builtins;
use serde_json::json;

use super::{Finding, print_findings};
use crate::{
    exit::{Exit, Failure},
    terminal,
};

const GREETING: &str = "Say hello in one short sentence.";
const SUM: &str = "What is 1234 * 5678? Use the calculator.";

pub(super) async fn report(runtime: &Runtime, model: ProviderConfig, as_json: bool) -> Result<Exit, Failure> {
    let provider = runtime.provider(model.provider_name())?;
    let params = params_for(runtime, provider).await;
    let options = CallOptions::new(ThreadId::generate(), model.clone()).with_params(params);
    let ask =
        async |prompt: &str, options: CallOptions| runtime.engine().call(&prompt.into(), &options).await?.reply().await;

    let (greeting, streaming) = match ask(GREETING, options.clone().with_stream(true)).await {
        Ok(reply) => (reply, Ok("works".to_owned())),
        Err(error) => (ask(GREETING, options.clone()).await?, Err(format!("pass --no-stream: {error}"))),
    };
    let usage = match greeting.metadata.usage.input_tokens.zip(greeting.metadata.usage.output_tokens) {
        Some((input, output)) => Ok(format!("reported: {input} in, {output} out")),
        None => Err("not reported, so budgets use estimates".to_owned()),
    };
    let mut settings = Vec::new();
    if greeting.text().contains("</think>")
        && !greeting.text().contains("<think>")
        && !runtime.settings(&model).starts_in_reasoning
    {
        settings.push("starts_in_reasoning = true");
    }

    let calculator = Builtins::new().registry(["calculator"])?.offered(&ToolContext::new());
    let options = options.with_stream(streaming.is_ok()).with_tools(calculator);
    let prompted = model.clone().with_options(model.options().clone().with_prompted_tools(true));
    let tools = match judge_call(ask(SUM, options.clone()).await, &greeting) {
        Ok(()) => Ok("the model calls them".to_owned()),
        Err(why) if judge_call(ask(SUM, options.with_provider(prompted)).await, &greeting).is_ok() => {
            settings.push("prompted_tools = true");
            Err(format!("{why}; they work when offered through text"))
        }
        Err(why) => Err(format!("{why}, and offering them through text does not help")),
    };

    let checks = [Finding::new("streaming", streaming), Finding::new("usage", usage), Finding::new("tools", tools)];
    let table = (!settings.is_empty()).then(|| format!("[providers.{}]\n{}", provider.name, settings.join("\n")));
    if as_json {
        terminal::print_json(&json!({"model": model.to_string(), "checks": checks, "settings": table}))?;
        return Ok(Exit::Success);
    }
    print_findings(&checks)?;
    if let Some(table) = table {
        let config = runtime.config();
        let file = config.file().map_or(config.home()?.join("art.toml"), Into::into);
        terminal::print_line(&format!("\nAdd this to {}:\n\n{table}", file.display()))?;
    }
    Ok(Exit::Success)
}

/// Hosted reasoning models refuse a temperature and need room to think; a local one should be quick and steady.
async fn params_for(runtime: &Runtime, provider: &ProviderInfo) -> ModelParams {
    let is_hosted = provider.options.api_key.is_some() || runtime.cloud_status(provider).await.is_some();
    if provider.local || !is_hosted {
        ModelParams::new().with_temperature(0.0).with_max_tokens(1024)
    } else {
        ModelParams::new()
    }
}

fn judge_call(outcome: Result<Reply, Error>, without_tools: &Reply) -> Result<(), String> {
    /// Fewer tokens than any tool definition takes.
    const LEAST_DEFINITION_TOKENS: u64 = 25;
    let reply = outcome.map_err(|error| format!("the request with tools failed ({error})"))?;
    if reply.message.tool_calls().any(|call| call.name() == "calculator" && call.arguments().contains("1234")) {
        return Ok(());
    }
    match reply.metadata.usage.input_tokens.zip(without_tools.metadata.usage.input_tokens) {
        Some((with, without)) if with < without + LEAST_DEFINITION_TOKENS => {
            Err("the server drops them from the prompt".into())
        }
        _ => Err("the model did not call one".into()),
    }
}

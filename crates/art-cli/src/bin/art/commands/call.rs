//! `art call`

use art_agent::{RunSettings, RunStatus};
use art_core::{
    CallOptions, Channel, Citation, Error, ErrorKind, EventKind, FinishReason, Message, Prompt, ProviderConfig,
    ReasoningEngine, Reply, ReplyBuilder, Schema, ThreadId, ToolContext, ToolExecutor, ToolSet, Usage,
};
use art_runtime::Runtime;
use art_tools::Builtins;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    args::{Connection, Generation, Global, Question, tool_names},
    connect::connect,
    exit::{Exit, Failure},
    input,
    interrupt::Interrupt,
    terminal::{self, LiveText},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    question: Question,
    /// Built-in tools to offer. Calls of them are reported, not run
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "schema")]
    tools: Vec<String>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    generation: Generation,
}

#[derive(Default, Serialize)]
struct Output {
    text: String,
    reasoning: String,
    tool_calls: Vec<Value>,
    finish: Option<&'static str>,
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    citations: Vec<Citation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<Exit, Failure> {
    let question = input::message(&args.question)?;
    input::require_text(&question)?;
    input::warn_of_ignored_pipe(&args.question, args.generation.schema.as_deref());
    let schema = input::schema(args.generation.schema.as_deref())?;
    let tools = Builtins::new().registry(tool_names(&args.tools))?.offered(&ToolContext::new());
    let (runtime, model) = connect(global.load_config()?, &args.connection)?;
    let mut settings = runtime.settings(&model);
    args.generation.apply(&mut settings);

    let streams = terminal::streams(global.json) && schema.is_none();
    let mut live = LiveText::new(streams);
    let call = async {
        match schema {
            Some(schema) => validated(&runtime, model, settings, question, schema, &mut live).await,
            None => plain(&runtime, model, settings, question, tools, &mut live).await.map(Output::from),
        }
    };
    let interrupt = Interrupt::listen();
    let outcome = tokio::select! {
        outcome = call => outcome.map_err(Failure::from),
        () = interrupt.token.cancelled() => {
            Err(Failure { error: Error::new(ErrorKind::Other, "the call was interrupted"), exit: Exit::Interrupted })
        }
    };
    live.end_line();
    match outcome {
        Ok(output) if global.json => terminal::print_json(&output).map(|()| Exit::Success),
        Ok(output) => output.print(streams).map(|()| Exit::Success),
        Err(Failure { error, exit }) if global.json => {
            terminal::print_json(&Output { error: Some(error), ..Output::default() }).map(|()| exit)
        }
        Err(failure) => Err(failure),
    }
}

async fn plain(
    runtime: &Runtime,
    model: ProviderConfig,
    settings: RunSettings,
    question: Message,
    tools: ToolSet,
    live: &mut LiveText,
) -> Result<Reply, Error> {
    let system = Some(settings.system_prompt).filter(|text| !text.trim().is_empty()).map(Message::system);
    let prompt: Prompt = system.into_iter().chain([question]).collect();
    let options = CallOptions::new(ThreadId::generate(), model).with_stream(settings.stream == Some(true));
    let mut events = runtime.engine().call(&prompt, &options.with_params(settings.params).with_tools(tools)).await?;
    let mut reply = ReplyBuilder::new();
    while let Some(event) = events.next().await {
        match event.kind() {
            EventKind::Token(token) if token.channel() == Channel::Response => live.push(token.text()),
            EventKind::Notice(notice) => live.notice(notice),
            EventKind::Discard => live.discard(),
            _ => {}
        }
        reply.push(event.into_kind())?;
    }
    Ok(reply.finish())
}

/// Validation and its repair turns are the loop's, here without tools or storage.
async fn validated(
    runtime: &Runtime,
    model: ProviderConfig,
    settings: RunSettings,
    question: Message,
    schema: Schema,
    live: &mut LiveText,
) -> Result<Output, Error> {
    let agent = runtime.agent(model).settings(|_| settings.with_max_iterations(10)).build();
    let mut events = agent.run(question).output(schema).events();
    let result = loop {
        match events.next().await.expect("the last event is `Finished`") {
            art_agent::RunEvent::Notice(notice) => live.notice(&notice),
            art_agent::RunEvent::Finished(result) => break *result,
            _ => {}
        }
    };
    if result.status != RunStatus::Success {
        return Err(result
            .error
            .unwrap_or_else(|| Error::new(ErrorKind::InvalidOutput, result.reason.unwrap_or_default())));
    }
    Ok(Output {
        text: result.response.unwrap_or_default(),
        reasoning: result.thinking_blocks.concat(),
        finish: Some("stop"),
        citations: result.citations,
        usage: Some(result.usage).filter(|usage| !usage.is_unknown()),
        ..Output::default()
    })
}

impl From<Reply> for Output {
    fn from(Reply { message, metadata, .. }: Reply) -> Self {
        let calls = message.tool_calls().map(|call| {
            let id = call.reference().provider_id().unwrap_or(call.id().as_str());
            json!({"id": id, "name": call.name(), "arguments": call.parse_arguments().ok()})
        });
        let finish = match metadata.finish {
            None | Some(FinishReason::Stop) => "stop",
            Some(FinishReason::Length) => "length",
            Some(FinishReason::ToolCalls) => "tool_calls",
            Some(FinishReason::ContentFilter) => "content_filter",
            Some(FinishReason::Refusal) => "refusal",
            Some(_) => "other",
        };
        Self {
            text: message.text().into(),
            reasoning: message.reasoning().into(),
            tool_calls: calls.collect(),
            finish: Some(finish),
            usage: Some(metadata.usage).filter(|usage| !usage.is_unknown()),
            citations: metadata.citations,
            error: None,
        }
    }
}

impl Output {
    fn print(&self, was_streamed: bool) -> Result<(), Failure> {
        if !was_streamed && !self.text.is_empty() {
            terminal::print_line(&self.text)?;
        }
        terminal::list_sources(&self.citations);
        self.tool_calls.iter().for_each(|call| terminal::note(&format!("→ {} {}", call["name"], call["arguments"])));
        if let Some(finish) = self.finish.filter(|finish| !matches!(*finish, "stop" | "tool_calls")) {
            terminal::warn(&format!("the reply ended with `{finish}`"));
        }
        Ok(())
    }
}

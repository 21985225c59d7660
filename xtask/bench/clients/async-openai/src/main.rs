//! async-openai. It has no agent, so the tool loop is the least that a user would write.

use anyhow::{Context, Result, bail};
use async_openai::{
    config::OpenAIConfig,
    types::chat::{
        ChatCompletionMessageToolCall as ToolCall, ChatCompletionMessageToolCalls as ToolCalls,
        ChatCompletionRequestAssistantMessage as AssistantMessage, ChatCompletionRequestMessage as Message,
        ChatCompletionRequestSystemMessage as SystemMessage, ChatCompletionRequestToolMessage as ToolMessage,
        ChatCompletionRequestUserMessage as UserMessage, ChatCompletionTool, ChatCompletionTools,
        CreateChatCompletionRequest as Request, FunctionObject,
    },
};
use futures_util::TryStreamExt;
use workload::{
    Client, KEY, MODEL, Setup,
    text::{QUESTION, Role, SYSTEM},
    tools::{self, Arguments},
};

struct AsyncOpenAi {
    client: async_openai::Client<OpenAIConfig>,
    tools: Vec<ChatCompletionTools>,
}

fn request(messages: Vec<Message>) -> Request {
    Request { model: MODEL.into(), messages, ..Request::default() }
}

fn message(role: Role, text: &str) -> Message {
    match role {
        Role::System => SystemMessage::from(text).into(),
        Role::User => UserMessage::from(text).into(),
        Role::Assistant => AssistantMessage::from(text).into(),
    }
}

impl AsyncOpenAi {
    async fn step(&self, history: &[Message]) -> Result<(String, ToolCall)> {
        let request = Request { tools: Some(self.tools.clone()), ..request(history.to_vec()) };
        let mut chunks = self.client.chat().create_stream(request).await?;
        let (mut text, mut call) = (String::new(), ToolCall::default());
        while let Some(chunk) = chunks.try_next().await? {
            for delta in chunk.choices.into_iter().map(|choice| choice.delta) {
                text.extend(delta.content);
                for piece in delta.tool_calls.into_iter().flatten() {
                    call.id.extend(piece.id);
                    if let Some(function) = piece.function {
                        call.function.name.extend(function.name);
                        call.function.arguments.extend(function.arguments);
                    }
                }
            }
        }
        Ok((text, call))
    }
}

impl Client for AsyncOpenAi {
    async fn new(setup: &Setup) -> Result<Self> {
        let tool = |name| {
            let (description, parameters) = (Some(tools::DESCRIPTION.into()), Some(tools::schema()));
            let function = FunctionObject { name, description, parameters, strict: None };
            ChatCompletionTools::Function(ChatCompletionTool { function })
        };
        let config = OpenAIConfig::new().with_api_base(&setup.base_url).with_api_key(KEY);
        Ok(Self { client: async_openai::Client::with_config(config), tools: tools::names().map(tool).collect() })
    }

    async fn stream(&self, mut on_text: impl FnMut(&str) + Send) -> Result<()> {
        let mut chunks = self.client.chat().create_stream(request(vec![message(Role::User, QUESTION)])).await?;
        while let Some(chunk) = chunks.try_next().await? {
            chunk.choices.iter().filter_map(|choice| choice.delta.content.as_deref()).for_each(&mut on_text);
        }
        Ok(())
    }

    async fn call(&self, messages: &[(Role, String)]) -> Result<String> {
        let messages = messages.iter().map(|(role, text)| message(*role, text)).collect();
        let mut reply = self.client.chat().create(request(messages)).await?;
        reply.choices.pop().and_then(|choice| choice.message.content).context("the reply has no text")
    }

    async fn tool_loop(&self, steps: usize) -> Result<String> {
        let mut history = vec![message(Role::System, SYSTEM), message(Role::User, QUESTION)];
        for _ in 0..steps {
            let (text, call) = self.step(&history).await?;
            if call.id.is_empty() {
                return Ok(text);
            }
            let content = serde_json::from_str::<Arguments>(&call.function.arguments)?.run().into();
            let result = ToolMessage { content, tool_call_id: call.id.clone() };
            let asking = AssistantMessage { tool_calls: Some(vec![ToolCalls::Function(call)]), ..text.into() };
            history.extend([asking.into(), result.into()]);
        }
        bail!("the loop did not end")
    }
}

fn main() -> Result<()> {
    workload::measure::<AsyncOpenAi>()
}

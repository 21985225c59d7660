//! Prompts and options that every family of models must take.

use art_core::{
    CallOptions, Effort, Media, Message, ModelParams, Part, Prompt, ProviderTool, Reasoning, Role, ToolCall,
    ToolChoice, ToolResult, ToolSpec,
};
use serde_json::json;

use crate::{CLAUDE, LLAMA, NOVA, PROFILE, samples};

pub(crate) const MODELS: [&str; 12] = [
    CLAUDE,
    "global.anthropic.claude-opus-4-6-v1",
    "eu.anthropic.claude-sonnet-5-5",
    NOVA,
    LLAMA,
    "us.mistral.pixtral-large-2502-v1:0",
    "writer.palmyra-x5-v1:0",
    "qwen.qwen3-32b-v1:0",
    "openai.gpt-oss-120b-1:0",
    "us.openai.gpt-5.6-sol",
    "moonshot.kimi-k2-thinking",
    PROFILE,
];

pub(crate) fn pdf(name: &str) -> Part {
    Media::from_bytes("application/pdf", "%PDF-1").with_name(name).into()
}

/// Two results, with a picture and a document, and then the user's own document.
pub(crate) fn attachments() -> Prompt {
    let calls = ["call00001", "call00002"].map(|id| ToolCall::new("notes.find", "{}").with_id(id));
    let result = |at: usize, text| Part::ToolResult(ToolResult::new(calls[at].reference(), text));
    Prompt::from([
        Message::new(Role::User, [pdf("Résumé  v1.2.pdf")]),
        Message::new(Role::Assistant, calls.clone().map(Part::ToolCall)),
        Message::new(Role::Tool, [result(0, "A chart."), samples::image()]),
        Message::new(Role::Tool, [result(1, ""), pdf("Résumé  v1.2.pdf")]),
        Message::new(Role::User, [Part::text("And this."), samples::document("application/json", b"{}")]),
    ])
}

pub(crate) fn every_option(options: &CallOptions) -> CallOptions {
    let params = ModelParams::new().with_max_tokens(4000).with_temperature(0.5).with_top_p(0.75).with_seed(1);
    let params = params.with_stop("END").with_tool_choice(ToolChoice::Tool("notes.find".into()));
    options.clone().with_params(params).with_tools(samples::find_tool()).with_output_schema(samples::city_schema())
}

pub(crate) fn all(options: &CallOptions) -> Vec<(Prompt, CallOptions)> {
    let with = |params| options.clone().with_tools(samples::find_tool()).with_params(params);
    let undescribed = [ToolSpec::new("bare", "", json!({}))].into_iter().collect();
    let all_options = [
        options.clone(),
        every_option(options),
        options.clone().with_tools(samples::awkward_tools()).with_stream(true),
        options.clone().with_tools(undescribed),
        with(ModelParams::new().with_reasoning(Reasoning::Effort(Effort::High)).with_temperature(0.5)),
        with(ModelParams::new().with_reasoning(Reasoning::Budget(2000))),
        with(ModelParams::new().with_reasoning(Reasoning::Off).with_tool_choice(ToolChoice::Required)),
        with(ModelParams::new().with_tool_choice(ToolChoice::None)),
        with(ModelParams::new().with_provider_tool(ProviderTool::WebSearch)),
    ];
    let prompts = [
        samples::foreign_conversation(),
        attachments(),
        attachments().iter().take(4).cloned().collect(),
        [Message::user("Write."), Message::assistant("Once upon ")].into(),
    ];
    prompts.iter().flat_map(|prompt| all_options.iter().map(|options| (prompt.clone(), options.clone()))).collect()
}

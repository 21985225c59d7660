//! A scripted reply in the shape that wires send it.

use std::sync::Arc;

use art_core::{Channel, EventKind, FinishReason, ToolSpec, TraceId, Usage};
use serde_json::{Value, json};

use super::WireRequest;
use crate::{ScriptedReply, Step};

/// One answer of a strict provider.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// 32 random hex digits, from which to make the reply's id.
    pub id: String,
    /// The request that it answers.
    pub request: Arc<WireRequest>,
    /// The model that was asked.
    pub model: String,
    /// What it says, in order.
    pub blocks: Vec<Block>,
    /// Its token counts.
    pub usage: Usage,
    /// Why it ends.
    pub finish: FinishReason,
}

/// A run of text, a run of reasoning, or one call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// 32 random hex digits, from which to make its id or its signature.
    pub id: String,
    /// What it is.
    pub content: Content,
    /// Its deltas: the tokens, or the pieces of a call's arguments.
    pub pieces: Vec<String>,
}

/// What a [`Block`] is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// The answer.
    Text,
    /// Reasoning.
    Thinking,
    /// A call of the tool with this wire name.
    Call(String),
}

impl Block {
    /// Its pieces, joined.
    pub fn text(&self) -> String {
        self.pieces.concat()
    }

    /// For wires that send a call's arguments as an object, and so cannot send broken ones.
    pub(super) fn arguments(&self) -> Value {
        serde_json::from_str(&self.text()).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
    }

    /// Valid base64 in either alphabet.
    pub(super) fn signature(&self) -> String {
        format!("c2ln{}", self.id)
    }
}

impl Turn {
    pub(super) fn new(request: Arc<WireRequest>, model: String, reply: &ScriptedReply) -> Self {
        let usage = reply.usage().clone();
        let finish = reply.finish();
        let mut turn = Self { id: random_id(), request, model, blocks: Vec::new(), usage, finish };
        for step in reply.steps() {
            match step {
                Step::Text(text) => turn.add_token(Content::Text, text),
                Step::Thinking(text) => turn.add_token(Content::Thinking, text),
                Step::ToolCall { name, arguments } => turn.add_call(name, arguments),
                Step::Event(EventKind::ToolCall(call)) => turn.add_call(call.name(), call.arguments()),
                Step::Event(EventKind::Token(token)) => {
                    let is_thinking = token.channel() == Channel::Thinking;
                    turn.add_token(if is_thinking { Content::Thinking } else { Content::Text }, token.text());
                }
                Step::Event(_) | Step::Wait(_) => {}
            }
        }
        turn
    }

    fn add_token(&mut self, content: Content, text: &str) {
        match self.blocks.last_mut() {
            Some(open) if open.content == content => open.pieces.push(text.into()),
            _ => self.blocks.push(Block { id: random_id(), content, pieces: vec![text.into()] }),
        }
    }

    fn add_call(&mut self, name: &str, arguments: &str) {
        let content = Content::Call(ToolSpec::new(name, "", Value::Null).wire_name().into());
        let (front, back) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        self.blocks.push(Block { id: random_id(), content, pieces: vec![front.into(), back.into()] });
    }

    /// Its calls, each with its tool's wire name.
    pub fn calls(&self) -> impl Iterator<Item = (&Block, &str)> {
        self.blocks.iter().filter_map(|block| match &block.content {
            Content::Call(name) => Some((block, name.as_str())),
            _ => None,
        })
    }

    /// All its text, or all its reasoning.
    pub fn joined(&self, content: &Content) -> String {
        self.blocks_of(content).map(Block::text).collect()
    }

    pub(super) fn blocks_of(&self, content: &Content) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.content == *content)
    }

    /// Input and output tokens, if both are known.
    pub(super) fn tokens(&self) -> Option<(u64, u64)> {
        self.usage.input_tokens.zip(self.usage.output_tokens)
    }
}

fn random_id() -> String {
    TraceId::generate().to_string()
}

//! What a call's reasoning setting becomes, checked against the API's rules.

use art_core::{Effort, Error, ErrorKind, ModelParams, Prompt, Reasoning, Result, Role, ToolChoice};
use art_http::JsonBody;
use serde_json::{Value, json};

use crate::{
    blocks::{Block, blocks},
    generation::Generation,
};

const LEAST_BUDGET: u32 = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Thinking {
    Unset,
    Off,
    Adaptive(Effort),
    Budget(u32),
}

impl Thinking {
    /// An effort and a budget stand in for each other on a model that takes only one of them.
    pub(crate) fn new(params: &ModelParams, generation: Generation, body: &mut JsonBody<'_>) -> Result<Self> {
        match params.reasoning {
            None => Ok(Self::Unset),
            Some(Reasoning::Off) => Ok(Self::Off),
            Some(Reasoning::Effort(effort)) if generation.has_adaptive_thinking() => Ok(Self::Adaptive(effort)),
            Some(Reasoning::Effort(effort)) => {
                let room = params.max_tokens.map_or(u32::MAX, |cap| cap / 2).max(LEAST_BUDGET);
                Self::with_budget(budget_for(effort).min(room), params)
            }
            Some(Reasoning::Budget(budget)) if generation.is_adaptive_only() => {
                let fitting = [Effort::Low, Effort::Medium].into_iter().find(|effort| budget <= budget_for(*effort));
                let effort = fitting.unwrap_or(Effort::High);
                body.warn(format!("this model takes no reasoning budget; {} effort was sent instead", effort.as_str()));
                Ok(Self::Adaptive(effort))
            }
            Some(Reasoning::Budget(budget)) => Self::with_budget(budget, params),
            Some(ref other) => Err(Error::new(ErrorKind::Unsupported, format!("Anthropic has no reasoning {other:?}"))),
        }
    }

    fn with_budget(budget: u32, params: &ModelParams) -> Result<Self> {
        let fault = if budget < LEAST_BUDGET {
            format!("a reasoning budget of at least {LEAST_BUDGET} tokens, not {budget}")
        } else if let Some(cap) = params.max_tokens.or(Some(u32::MAX)).filter(|cap| *cap <= budget) {
            format!("a token cap above the reasoning budget of {budget}, not {cap}")
        } else if matches!(params.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_))) {
            "either a reasoning budget or a forced tool call, not both".into()
        } else {
            return Ok(Self::Budget(budget));
        };
        Err(Error::new(ErrorKind::InvalidRequest, format!("Anthropic needs {fault}")))
    }

    /// With a budget, the API refuses to go on with a tool loop that did not begin with its own signed thinking.
    pub(crate) fn unless_mid_turn(self, prompt: &Prompt, provider: &str, body: &mut JsonBody<'_>) -> Self {
        if !matches!(self, Self::Budget(_)) {
            return self;
        }
        let turn = prompt.iter().rev().take_while(|message| message.role() != Role::User);
        let Some(opening) = turn.filter(|message| message.tool_calls().next().is_some()).last() else { return self };
        if blocks(opening, provider).is_ok_and(|blocks| blocks.iter().any(Block::is_thinking)) {
            return self;
        }
        body.warn("reasoning is off until the next user message: Anthropic cannot begin it in the middle of a turn");
        Self::Off
    }

    pub(crate) fn is_on(self) -> bool {
        matches!(self, Self::Adaptive(_) | Self::Budget(_))
    }

    pub(crate) fn budget(self) -> u32 {
        if let Self::Budget(budget) = self { budget } else { 0 }
    }

    pub(crate) fn effort(self) -> Option<&'static str> {
        match self {
            Self::Adaptive(Effort::Minimal) => Some(Effort::Low.as_str()),
            Self::Adaptive(effort) => Some(effort.as_str()),
            _ => None,
        }
    }

    /// The value of `thinking`.
    pub(crate) fn config(self) -> Option<Value> {
        match self {
            Self::Unset => None,
            Self::Off => Some(json!({ "type": "disabled" })),
            // Unless they are asked, newer models send a signature and no words.
            Self::Adaptive(_) => Some(json!({ "type": "adaptive", "display": "summarized" })),
            Self::Budget(budget) => Some(json!({ "type": "enabled", "budget_tokens": budget })),
        }
    }
}

/// With the default token cap on top, each stays within the 32,000 tokens that every thinking model can write.
fn budget_for(effort: Effort) -> u32 {
    match effort {
        Effort::Minimal => LEAST_BUDGET,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        _ => 15_360,
    }
}

//! What a call's reasoning setting becomes for Claude, checked against the rules that hold wherever it is served.
//!
//! For ART's own adapters. Not part of the API: any release may change it.

use art_core::{Effort, Error, ErrorKind, Message, ModelParams, Prompt, Reasoning, Result, Role, ToolChoice};
use serde_json::{Value, json};

use crate::Model;

/// The beta that lets a request ask for stale thinking to be dropped.
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const LEAST_BUDGET: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Thinking {
    Unset,
    Off,
    Adaptive(Effort),
    Budget(u32),
}

impl Thinking {
    pub fn new(params: &ModelParams, model: &Model) -> Result<Self> {
        match params.reasoning {
            None => Ok(Self::Unset),
            Some(Reasoning::Off | Reasoning::Budget(0)) => Ok(Self::Off),
            Some(Reasoning::Effort(effort)) if model.effort_as_budget => {
                let room = params.max_tokens.map_or(u32::MAX, |cap| cap / 2).max(LEAST_BUDGET);
                Self::with_budget(budget_for(effort).min(room), params, model)
            }
            Some(Reasoning::Effort(effort)) => Ok(Self::Adaptive(effort)),
            Some(Reasoning::Budget(budget)) => Self::with_budget(budget, params, model),
            Some(ref other) => Err(Error::new(ErrorKind::Unsupported, format!("Anthropic has no reasoning {other:?}"))),
        }
    }

    fn with_budget(budget: u32, params: &ModelParams, model: &Model) -> Result<Self> {
        let cap = params.max_tokens.unwrap_or(u32::MAX).min(model.max_output_tokens.unwrap_or(u32::MAX));
        let fault = if budget < LEAST_BUDGET {
            format!("a reasoning budget of at least {LEAST_BUDGET} tokens, not {budget}")
        } else if cap <= budget {
            format!("a token cap above the reasoning budget of {budget}, not {cap}")
        } else if matches!(params.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_))) {
            "either a reasoning budget or a forced tool call, not both".into()
        } else {
            return Ok(Self::Budget(budget));
        };
        Err(Error::new(ErrorKind::InvalidRequest, format!("Anthropic needs {fault}")))
    }

    /// With a budget, the API refuses to go on with a tool loop that did not begin with its own signed thinking.
    /// Then this turns it off and returns a warning.
    pub fn stop_if_mid_turn(
        &mut self,
        prompt: &Prompt,
        has_signed_thinking: impl Fn(&Message) -> bool,
    ) -> Option<&'static str> {
        if !matches!(self, Self::Budget(_)) {
            return None;
        }
        let turn = prompt.iter().rev().take_while(|message| message.role() != Role::User);
        let opening = turn.filter(|message| message.tool_calls().next().is_some()).last()?;
        if has_signed_thinking(opening) {
            return None;
        }
        *self = Self::Off;
        Some("reasoning is off until the next user message: Anthropic cannot begin it in the middle of a turn")
    }

    pub fn is_adaptive(self, model: &Model) -> bool {
        match self {
            Self::Unset => model.reasons_by_default,
            other => matches!(other, Self::Adaptive(_)),
        }
    }

    pub fn budget(self) -> u32 {
        if let Self::Budget(budget) = self { budget } else { 0 }
    }

    pub fn effort(self) -> Option<&'static str> {
        match self {
            Self::Adaptive(Effort::Minimal) => Some(Effort::Low.as_str()),
            Self::Adaptive(effort) => Some(effort.as_str()),
            _ => None,
        }
    }

    /// The value of `thinking`.
    pub fn config(self, model: &Model, drops_stale_thinking: bool) -> Option<Value> {
        let mut config = match self {
            Self::Unset if drops_stale_thinking => json!({ "type": "adaptive" }),
            Self::Unset => return None,
            Self::Off if model.off_is_between_tools => json!({ "type": "between_tools" }),
            Self::Off => json!({ "type": "disabled" }),
            // Unless they are asked, newer models send a signature and no words.
            Self::Adaptive(_) => json!({ "type": "adaptive", "display": "summarized" }),
            Self::Budget(budget) => json!({ "type": "enabled", "budget_tokens": budget }),
        };
        if drops_stale_thinking {
            config["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
        }
        Some(config)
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

//! The body of a request to Converse.

use art_core::{CallOptions, Message, ModelParams, Prompt, Reasoning, Result, sorted_json};
use art_http::{Choices, JsonBody, conversation::schema_instruction, shared::enforceable};
use art_models::{
    Model, PromptCache,
    thinking::{BINDING_BETA, Thinking},
};
use serde_json::{Map, Value, json};

use crate::{
    blocks::{BlockWriter, has_reasoning},
    choices::{ALL_DOCUMENTS, CACHE, CAP, DROP_STALE_THINKING, EARLIER_REASONING},
    family::{Author, Family},
    media::Documents,
    messages::Conversation,
    tools::Offer,
};

/// What every Claude model can write.
const SAFE_CAP: u32 = 4096;
/// Some models take more.
const SAFE_DOCUMENTS: usize = 5;

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) author: Author,
    pub(crate) model: Model,
    pub(crate) prompt_cache: PromptCache,
}

/// A request while it is written.
struct Draft<'a, 'c, 'o> {
    body: JsonBody<'a>,
    choices: &'c mut Choices<'o>,
    /// What Converse passes on to the model as it is.
    model_fields: Map<String, Value>,
}

impl Draft<'_, '_, '_> {
    fn may_send(&mut self, choice: &'static art_http::Choice) -> bool {
        self.choices.make(choice, &mut self.body)
    }
}

impl Encoder {
    /// `options` have been fitted to the model.
    pub(crate) fn body<'a>(
        &self,
        prompt: &Prompt,
        options: &'a CallOptions,
        choices: &mut Choices<'_>,
    ) -> Result<JsonBody<'a>> {
        let params = options.params();
        let mut draft = Draft { body: JsonBody::new(&params.extra), choices, model_fields: Map::new() };
        let offer = Offer::new(options, &self.author, &mut draft.body)?;
        let has_earlier_reasoning = prompt.iter().any(|message| has_reasoning(message, &self.author));
        let writer = BlockWriter {
            author: &self.author,
            has_tools: offer.is_some() || params.extra.get("toolConfig").is_some_and(Value::is_object),
            sends_reasoning: !has_earlier_reasoning || draft.may_send(&EARLIER_REASONING),
        };

        let budget = match self.author.family {
            Family::Claude => self.ask_claude_to_think(&mut draft, prompt, params, writer)?,
            family => {
                ask_to_reason(&mut draft, family, params);
                0
            }
        };
        self.write_inference_config(&mut draft, params, budget)?;
        if let Some(offer) = offer {
            offer.write(&mut draft.body)?;
            if offer.forbids_calls() {
                draft.model_fields.insert("tool_choice".into(), json!({ "type": "none" }));
            }
        }
        let instruction = self.write_output_config(&mut draft.body, options)?;
        let mut conversation =
            Conversation::new(writer, documents(&mut draft, prompt), self.cache_point(&mut draft, options));

        let Draft { mut body, model_fields, .. } = draft;
        body.optional("additionalModelRequestFields", Some(model_fields).filter(|fields| !fields.is_empty()))?;
        conversation.write_system(&mut body, prompt, instruction.as_ref())?;
        conversation.write_messages(&mut body, prompt)?;
        Ok(body)
    }

    /// Returns the budget, if there is one.
    fn ask_claude_to_think(
        &self,
        draft: &mut Draft,
        prompt: &Prompt,
        params: &ModelParams,
        writer: BlockWriter,
    ) -> Result<u32> {
        let mut thinking = Thinking::new(params, &self.model)?;
        let has_signed_thinking = |message: &Message| writer.sends_reasoning && has_reasoning(message, &self.author);
        if writer.has_tools
            && let Some(warning) = thinking.stop_if_mid_turn(prompt, has_signed_thinking)
        {
            draft.body.warn(warning);
        }
        let is_overridden =
            params.extra.get("additionalModelRequestFields").is_some_and(|it| it.get("thinking").is_some());
        let drops_stale = self.model.binds_thinking
            && thinking.is_adaptive(&self.model)
            && !is_overridden
            && draft.may_send(&DROP_STALE_THINKING);
        if let Some(config) = thinking.config(&self.model, drops_stale) {
            draft.model_fields.insert("thinking".into(), config);
        }
        if let Some(effort) = thinking.effort() {
            draft.model_fields.insert("output_config".into(), json!({ "effort": effort }));
        }
        if drops_stale {
            draft.model_fields.insert("anthropic_beta".into(), json!([BINDING_BETA]));
        }
        Ok(thinking.budget())
    }

    fn write_inference_config(&self, draft: &mut Draft, params: &ModelParams, budget: u32) -> Result<()> {
        let fields = [
            ("maxTokens", json!(self.token_cap(draft, params, budget))),
            ("temperature", json!(params.temperature)),
            ("topP", json!(params.top_p)),
            ("stopSequences", json!(Some(&params.stop).filter(|stop| !stop.is_empty()))),
        ];
        if params.seed.is_some() {
            draft.body.warn("Bedrock takes no seed; none was sent");
        }
        let config: Map<_, _> = fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.into(), value))
            .collect();
        draft.body.optional("inferenceConfig", Some(config).filter(|config| !config.is_empty()))
    }

    fn token_cap(&self, draft: &mut Draft, params: &ModelParams, budget: u32) -> Option<u32> {
        let most = self.model.max_output_tokens.unwrap_or(u32::MAX);
        if let Some(asked) = params.max_tokens {
            if asked > most {
                draft
                    .body
                    .warn(format!("this model writes at most {most} tokens; that cap was sent instead of {asked}"));
            }
            return Some(asked.min(most));
        }
        let default = match self.model.default_max_tokens {
            None if budget == 0 => return None,
            Some(cap) if cap <= SAFE_CAP || draft.may_send(&CAP) => cap,
            _ => SAFE_CAP,
        };
        Some(default.saturating_add(budget).min(most))
    }

    /// Returns the system message that asks for a schema which the API cannot enforce.
    fn write_output_config(&self, body: &mut JsonBody<'_>, options: &CallOptions) -> Result<Option<Message>> {
        let Some(schema) = options.output_schema() else { return Ok(None) };
        let is_taken = self.model.takes_output_schema && self.author.family != Family::Unknown;
        let Some(fitted) = enforceable(schema.json()).filter(|_| is_taken) else {
            body.warn("this model cannot enforce the output schema, so the prompt asks for it");
            return Ok(Some(Message::system(schema_instruction(schema))));
        };
        let structure = json!({ "jsonSchema": { "name": "answer", "schema": sorted_json(&fitted).to_string() } });
        body.field("outputConfig", &json!({ "textFormat": { "type": "json_schema", "structure": structure } }))?;
        Ok(None)
    }

    fn cache_point(&self, draft: &mut Draft, options: &CallOptions) -> Option<&'static str> {
        const DEFAULT: &str = r#"{"cachePoint":{"type":"default"}}"#;
        match self.prompt_cache {
            PromptCache::Auto => {
                (self.model.caches_on_request && !options.tools().is_empty() && draft.may_send(&CACHE))
                    .then_some(DEFAULT)
            }
            // One setting covers all of a provider's models, and the others would refuse every request.
            _ if !self.model.caches_on_request && self.author.family != Family::Unknown => None,
            PromptCache::OneHour if self.author.family != Family::Nova => {
                Some(r#"{"cachePoint":{"type":"default","ttl":"1h"}}"#)
            }
            PromptCache::Off => None,
            _ => Some(DEFAULT),
        }
    }
}

fn ask_to_reason(draft: &mut Draft, family: Family, params: &ModelParams) {
    let effort = match &params.reasoning {
        None => return,
        Some(Reasoning::Effort(effort)) => Some(effort.as_str()),
        Some(Reasoning::Off | Reasoning::Budget(0)) => Some("none"),
        Some(_) => None,
    };
    let (name, value) = match (family, effort) {
        (Family::Nova, Some("none")) => ("reasoningConfig", json!({ "type": "disabled" })),
        (Family::Nova, Some(effort)) => ("reasoningConfig", json!({ "type": "enabled", "maxReasoningEffort": effort })),
        (Family::Qwen, Some(effort)) => ("reasoning_config", json!(effort)),
        (Family::ChatLike, Some(effort)) => ("reasoning_effort", json!(effort)),
        (Family::ResponsesLike, Some(effort)) => ("reasoning", json!({ "effort": effort })),
        _ => {
            let advice = "say with `like` which model it is, or set `additionalModelRequestFields`";
            return draft
                .body
                .warn(format!("how this model takes a reasoning setting is not known, so none was sent; {advice}"));
        }
    };
    draft.model_fields.insert(name.into(), value);
}

fn documents(draft: &mut Draft, prompt: &Prompt) -> Documents {
    let count = prompt.iter().flat_map(Message::attachments).filter(|media| !media.is_image()).count();
    let mut documents = Documents::default();
    if count > SAFE_DOCUMENTS && !draft.may_send(&ALL_DOCUMENTS) {
        documents.left_out = count - SAFE_DOCUMENTS;
    }
    documents
}

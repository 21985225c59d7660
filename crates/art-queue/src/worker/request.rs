//! What a job asks of a whole run.

use art_agent::{AgentKind, Run, RunSettings};
use art_core::{Result, Schema};
use serde_json::Value;

use super::envelope::{refuse, text_field};
use crate::redact;

/// A run job's payload, checked. Only `llm` still has the job's key, so nothing else can take it into the journal.
pub(super) struct RunRequest {
    pub(super) message: String,
    pub(super) agent: Option<String>,
    pub(super) llm: Value,
    pub(super) tools: Option<Vec<String>>,
    pub(super) max_iterations: Value,
    instructions: Option<String>,
    user: Option<String>,
    context: Value,
    output: Option<Schema>,
    credential: Option<String>,
}

impl RunRequest {
    pub(super) fn read(payload: &Value) -> Result<Self> {
        let llm = payload["llm"].clone();
        let key = text_field(&llm, "api_key")?;
        let mut payload = payload.clone();
        if let Some(key) = key {
            redact::known([key]).mask_json(&mut payload);
        }
        let text = |name| text_field(&payload, name).map(|text| text.map(str::to_owned));
        let credential = text("credential")?;
        if key.is_some() && credential.is_some() {
            return Err(refuse("a job can bring `llm.api_key` or name a `credential`, but not both"));
        }
        let tools = serde_json::from_value(payload["tools_available"].clone());
        Ok(Self {
            message: text("goal_text")?.ok_or_else(|| refuse("a whole run needs a `goal_text`"))?,
            agent: text("agent")?,
            tools: tools.map_err(|_| refuse("`tools_available` must be a list of strings"))?,
            max_iterations: payload["max_iterations"].clone(),
            instructions: text("instructions")?,
            user: text("user_id")?,
            context: payload["context"].clone(),
            output: output_schema(&payload["output_schema"])?,
            credential,
            llm,
        })
    }

    /// Gives `run` the options that any agent takes.
    pub(super) fn apply_to(&self, mut run: Run) -> Run {
        if let Some(instructions) = &self.instructions {
            run = run.guidance(instructions.as_str());
        }
        if let Some(user) = &self.user {
            run = run.user_id(user);
        }
        if !self.context.is_null() {
            run = run.context(self.context.clone());
        }
        if let Some(schema) = &self.output {
            run = run.output(schema.clone());
        }
        if let Some(name) = &self.credential {
            run = run.credential(name);
        }
        run
    }

    /// The worker's `settings` for an agent without a name, as far as a job may change them.
    pub(super) fn settings(&self, mut settings: RunSettings) -> Result<RunSettings> {
        settings.stream = settings.stream.or(Some(true));
        match self.agent.as_deref() {
            Some("loop") => settings.agent = AgentKind::Loop,
            Some("pes") => settings.agent = AgentKind::Pes,
            _ => {}
        }
        if !self.max_iterations.is_null() {
            let most = settings.max_iterations.unwrap_or(u32::MAX);
            // Some languages write every number with a point.
            let turns = self.max_iterations.as_f64().filter(|turns| turns.fract() == 0.0).map(|turns| turns as u32);
            let turns = turns.filter(|turns| (1..=most).contains(turns));
            let out_of_range =
                || refuse(format!("`max_iterations` must be a whole number from 1 to {most} on this worker"));
            settings.max_iterations = Some(turns.ok_or_else(out_of_range)?);
        }
        Ok(settings)
    }
}

fn output_schema(json: &Value) -> Result<Option<Schema>> {
    if json.is_null() {
        return Ok(None);
    }
    Schema::compile(json.clone()).map(Some).map_err(|error| refuse(format!("`output_schema` is {}", error.message())))
}

//! Reading a job's payload.

use art_core::{Error, ErrorKind, Result};
use serde_json::Value;

use super::{first_of, first_text, history::Step, tools::Tools};

const DEFAULT_SEARCH_BUDGET: usize = 4;

/// What a step is decided from. It borrows the JSON payload that it was read from.
#[derive(Clone, Debug)]
pub struct IntentRequest<'a> {
    pub(super) goal: &'a str,
    pub(super) persona: Option<&'a str>,
    pub(super) driver: Option<&'a str>,
    pub(super) instructions: Option<&'a str>,
    pub(super) rules: &'a Value,
    pub(super) tools: Tools<'a>,
    pub(super) history: Vec<Step<'a>>,
    pub(super) repo: Option<&'a Value>,
    pub(super) forced_tool: Option<&'a str>,
    pub(super) search_budget: usize,
    pub(super) is_reaction: bool,
}

impl<'a> IntentRequest<'a> {
    /// Reads a payload. Every field may be absent or null, and unknown ones are ignored. One of the wrong type is an
    /// [`InvalidRequest`](ErrorKind::InvalidRequest) that names the field and never quotes its value.
    ///
    /// | Field | Use |
    /// |---|---|
    /// | `goal_text`, `instructions` | Text for the prompt |
    /// | `persona`, `driver` | Objects whose `prompt_md` goes in the prompt; a persona's `system_prompt` or `summary` serves too |
    /// | `rules` | The `rules_md` of its `agent_rulesets`, and the `rules` of its `global_amr` |
    /// | `tools_available`, `tools_catalog` | Tool names, and a line on each. `[]` forbids tools; absent, Savant's three searches are offered |
    /// | `history`, else `memory_state.steps` | Earlier steps: `{action: {action, tool_name, args}, output}` |
    /// | `max_steps` | How many searches may be made; 4 by default |
    /// | `repo_context` | Its `repo` or `repos` is added to a search's arguments |
    /// | `forced_tool` | Picks this tool without calling a model |
    /// | `is_reaction` | Asks for agreement, disagreement or silence, and offers no tool |
    pub fn from_payload(payload: &'a Value) -> Result<Self> {
        check_types(payload)?;
        let list = |value: &'a Value| value.as_array().map_or(&[][..], Vec::as_slice);
        let history = list(&payload["history"]);
        let remembered = list(&payload["memory_state"]["steps"]);
        // The client that keeps its steps in `memory_state` always says that `max_steps` is 1.
        let (steps, budget) = match (history, remembered) {
            ([], [_, ..]) => (remembered, None),
            _ => (history, payload["max_steps"].as_u64().filter(|&steps| steps > 0)),
        };
        let is_reaction = payload["is_reaction"] == true;
        let names = if is_reaction { Some(&[][..]) } else { payload["tools_available"].as_array().map(Vec::as_slice) };
        Ok(Self {
            goal: payload["goal_text"].as_str().unwrap_or_default(),
            persona: first_text(&payload["persona"], &["prompt_md", "system_prompt", "summary"]),
            driver: first_text(&payload["driver"], &["prompt_md"]),
            instructions: first_text(payload, &["instructions"]),
            rules: &payload["rules"],
            tools: Tools::new(names, list(&payload["tools_catalog"])),
            history: steps.iter().filter(|step| step.is_object()).map(Step::new).collect(),
            repo: first_of(&payload["repo_context"], &["repo", "repos"]),
            forced_tool: first_text(payload, &["forced_tool"]),
            search_budget: budget.map_or(DEFAULT_SEARCH_BUDGET, |steps| steps.try_into().unwrap_or(usize::MAX)),
            is_reaction,
        })
    }
}

fn check_types(payload: &Value) -> Result<()> {
    let refuse =
        |name: &str, kind: &str| Err(Error::new(ErrorKind::InvalidRequest, format!("`{name}` must be {kind}")));
    let Some(fields) = payload.as_object() else {
        return if payload.is_null() { Ok(()) } else { refuse("payload", "an object") };
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let list_of = |fits: fn(&Value) -> bool| value.as_array().is_some_and(|items| items.iter().all(fits));
        let (fits, kind) = match name.as_str() {
            "goal_text" | "instructions" | "forced_tool" | "agent_name" => (value.is_string(), "a string"),
            "persona" | "driver" | "rules" | "memory_state" | "repo_context" | "agent_state" => {
                (value.is_object(), "an object")
            }
            "tools_available" | "tools_catalog" => (list_of(Value::is_string), "a list of strings"),
            "history" => (list_of(Value::is_object), "a list of objects"),
            "max_steps" => (value.is_u64(), "a whole number that is not negative"),
            "is_reaction" => (value.is_boolean(), "true or false"),
            _ => continue,
        };
        if !fits {
            return refuse(name, kind);
        }
    }
    Ok(())
}

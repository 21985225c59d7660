//! Fits a call's options to what its model takes.

use std::borrow::Cow;

use art_core::{CallOptions, ModelParams, Reasoning, ToolChoice};

use crate::{Level, Model, ReasoningWithTools, Sampling};

const USE_RESPONSES: &str = "the provider kind `openai` takes both, through the Responses API";

impl Model {
    /// The options with whatever this model refuses left out or made the nearest that it takes, and a warning for each
    /// change.
    pub fn fit<'a>(&self, options: &'a CallOptions) -> (Cow<'a, CallOptions>, Vec<String>) {
        let mut call = Fitting { model: self, options: Cow::Borrowed(options), warnings: Vec::new() };
        call.fit_reasoning();
        call.fit_reasoning_to_tools();
        call.fit_sampling();
        call.fit_tool_choice();
        (call.options, call.warnings)
    }

    /// What to tell a caller whose options this model refuses whatever is done to them.
    #[doc(hidden)]
    pub fn advice(&self, options: &CallOptions) -> Option<String> {
        let clashes = self.reasoning_with_tools == ReasoningWithTools::Off && self.reasons(options.params());
        (clashes && !options.tools().is_empty())
            .then(|| format!("this model takes no tools with reasoning on Chat Completions; {USE_RESPONSES}"))
    }

    fn reasons(&self, params: &ModelParams) -> bool {
        match &params.reasoning {
            Some(reasoning) => Level::of(reasoning) != Some(Level::Off),
            None => self.reasons_by_default,
        }
    }

    fn can_stop_reasoning(&self) -> bool {
        self.efforts.as_ref().is_none_or(|taken| taken.contains(&Level::Off))
    }
}

struct Fitting<'a, 'm> {
    model: &'m Model,
    options: Cow<'a, CallOptions>,
    warnings: Vec<String>,
}

impl Fitting<'_, '_> {
    fn change(&mut self, change: impl FnOnce(&mut ModelParams)) {
        let mut params = self.options.params().clone();
        change(&mut params);
        self.options = Cow::Owned(self.options.as_ref().clone().with_params(params));
    }

    fn fit_reasoning(&mut self) {
        let Some(reasoning) = &self.options.params().reasoning else { return };
        let Some(asked) = Level::of(reasoning) else { return };
        let nearest = match &self.model.efforts {
            Some(taken) => asked.nearest(taken),
            None => Some(asked),
        };
        let warning = match (reasoning, nearest) {
            (_, None) if asked == Level::Off && !self.model.reasons_by_default => None,
            (_, None) => Some("this model takes no reasoning setting; none was sent".into()),
            (Reasoning::Budget(1..), _) if self.model.takes_budget => return,
            (Reasoning::Budget(tokens @ 1..), Some(level)) => {
                Some(format!("this model takes no reasoning budget; effort `{level}` was sent for {tokens} tokens"))
            }
            (_, Some(level)) if level == asked => return,
            (_, Some(level)) => Some(format!("this model does not take reasoning `{asked}`; `{level}` was sent")),
        };
        self.warnings.extend(warning);
        self.change(|params| params.reasoning = nearest.map(Level::reasoning));
    }

    fn fit_reasoning_to_tools(&mut self) {
        let params = self.options.params();
        if self.options.tools().is_empty() || !self.model.reasons(params) {
            return;
        }
        let (reasoning, outcome) = match self.model.reasoning_with_tools {
            ReasoningWithTools::DefaultOrOff if params.reasoning.is_some() => (None, "no effort was sent"),
            ReasoningWithTools::Off if self.model.can_stop_reasoning() => (Some(Reasoning::Off), "reasoning is off"),
            _ => return,
        };
        let clash = "this model takes no tools with a reasoning effort on Chat Completions";
        self.warnings.push(format!("{clash}, so {outcome}; {USE_RESPONSES}"));
        self.change(|params| params.reasoning = reasoning);
    }

    fn fit_sampling(&mut self) {
        let params = self.options.params();
        let (has_temperature, has_top_p) = (params.temperature.is_some(), params.top_p.is_some());
        let when = match self.model.sampling {
            _ if !has_temperature && !has_top_p => return,
            Sampling::Never => "",
            Sampling::WithoutReasoning | Sampling::OneWithoutReasoning if self.model.reasons(params) => {
                " while it reasons"
            }
            Sampling::OneWithoutReasoning if has_temperature && has_top_p => {
                self.warnings.push("this model takes no top_p beside a temperature; none was sent".into());
                return self.change(|params| params.top_p = None);
            }
            _ => return,
        };
        for (name, is_set) in [("temperature", has_temperature), ("top_p", has_top_p)] {
            if is_set {
                self.warnings.push(format!("this model takes no {name}{when}; none was sent"));
            }
        }
        self.change(|params| {
            params.temperature = None;
            params.top_p = None;
        });
    }

    /// A choice that the tools on offer cannot meet stays, for the adapter to refuse.
    fn fit_tool_choice(&mut self) {
        let tools = self.options.tools();
        let outcome = match &self.options.params().tool_choice {
            _ if self.model.takes_forced_tool_choice => return,
            Some(ToolChoice::Required) if !tools.is_empty() => "it decides".into(),
            Some(ToolChoice::Tool(name)) => {
                let Some(tool) = tools.find(name) else { return };
                let outcome = format!("`{name}` is offered alone, and it decides");
                self.options =
                    Cow::Owned(self.options.as_ref().clone().with_tools([tool.clone()].into_iter().collect()));
                outcome
            }
            _ => return,
        };
        self.warnings.push(format!("this model cannot be forced to call a tool; {outcome}"));
        self.change(|params| params.tool_choice = Some(ToolChoice::Auto));
    }
}

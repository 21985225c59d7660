//! Runs that are made on real servers, recorded there, and made again on the recording.
//!
//! The model is small, so the assertions are about structure and the tool's result, never about wording.

use std::time::Duration;

use art_agent::{Agent, AgentKind, RunResult, RunSettings, RunStatus};
use art_core::{AdapterOptions, ModelParams, ProviderConfig, journal::ItemStatus};
use art_manager::{Engine, Manager};
use art_testkit::{Recorder, strict::Wire};

use crate::{calculator, provider};

/// Makes one test for each scenario, which calls `$run(name, scenario)`.
macro_rules! for_each_scenario {
    ($run:ident $(, #[$attribute:meta])?) => {
        $crate::scenario::for_each_scenario!(@tests $run, [$(#[$attribute])?]
            ollama => Loop(Wire::Ollama),
            openai_compatible => Loop(Wire::ChatCompletions),
            responses => Loop(Wire::Responses),
            anthropic => Loop(Wire::Anthropic),
            prompted_tools => PromptedTools,
            pes => Pes,
        );
    };
    (@tests $run:ident, $attributes:tt $($name:ident => $scenario:expr,)*) => {
        $($crate::scenario::for_each_scenario!(@test $run, $attributes $name, $scenario);)*
    };
    (@test $run:ident, [$($attribute:tt)*] $name:ident, $scenario:expr) => {
        #[tokio::test]
        $($attribute)*
        async fn $name() {
            #[allow(unused_imports)]
            use {art_testkit::strict::Wire, $crate::scenario::Scenario::*};
            $run(stringify!($name), $scenario).await;
        }
    };
}
pub(crate) use for_each_scenario;

/// The window that Ollama's other routes use, so that a change of wire does not load the model again.
const NUM_CTX: u32 = 4096;
/// A busy CPU reads a prompt slowly.
const PATIENCE: Duration = Duration::from_secs(1800);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scenario {
    /// A calculator round trip through one of Ollama's wires.
    Loop(Wire),
    /// The same on llama-server, whose template for this model has no tools.
    PromptedTools,
    /// A plan of two steps on Ollama.
    Pes,
}

pub(crate) fn adapter_options(wire: Wire, server: &str) -> AdapterOptions {
    let options = AdapterOptions::new().with_idle_timeout(PATIENCE).with_output_timeout(PATIENCE);
    match wire {
        Wire::Ollama => options.with_base_url(server).with_setting("num_ctx", NUM_CTX),
        Wire::Anthropic => options.with_base_url(server).with_api_key("unchecked-key"),
        _ => options.with_base_url(format!("{server}/v1")).with_api_key("unchecked-key"),
    }
}

impl Scenario {
    /// Runs and checks the scenario, and returns what passed through the engine.
    pub(crate) async fn run(self, server: &str, model: &str) -> Recorder {
        let (wire, kind, question) = match self {
            Self::Loop(wire) => (wire, AgentKind::Loop, "What is 1234 * 5678?"),
            Self::PromptedTools => (Wire::ChatCompletions, AgentKind::Loop, "What is 1234 * 5678?"),
            Self::Pes => {
                (Wire::Ollama, AgentKind::Pes, "In two steps: calculate 1234 * 5678, then calculate 8765 - 4321.")
            }
        };
        let options = adapter_options(wire, server).with_prompted_tools(self == Self::PromptedTools);
        let config = ProviderConfig::new("local", model).with_options(options);
        let recorder = Recorder::new(Engine::new(Manager::builder().provider(provider(wire, &config)).build()));
        let params = ModelParams::new().with_temperature(0.0).with_max_tokens(300);
        let mut settings = RunSettings::default().with_agent(kind).with_params(params).with_max_iterations(3);
        settings.stream = Some(true);
        let agent = Agent::builder(recorder.clone(), config).tools(calculator()).settings(|_| settings).build();
        self.check(&agent.run(question).await.unwrap());
        recorder
    }

    fn check(self, result: &RunResult) {
        assert_eq!(result.status, RunStatus::Success, "{result:#?}");
        assert!(result.tool_calls_made.iter().any(|call| call.output.render() == "7006652"), "{result:#?}");
        let answer = result.response.as_deref().unwrap_or_default().replace(',', "");
        assert!(answer.contains("7006652") && !answer.contains("tool_call"), "{result:#?}");
        assert!(result.usage.input_tokens > Some(0) && result.usage.output_tokens > Some(0), "{result:#?}");
        if self == Self::Pes {
            let statuses: Vec<_> = result.plan.iter().flat_map(|plan| &plan.items).map(|item| item.status).collect();
            assert_eq!(statuses, [ItemStatus::Completed; 2], "{result:#?}");
        }
    }
}

//! Agents, the manager, adapters and tools together.

mod attachments;
mod changing_wire;
mod docs;
mod embeddings;
mod exported_threads;
mod format_2;
mod hosts;
mod live;
mod long_threads;
mod promises;
mod provider_tools;
mod replayed_teams;
mod scenario;
mod traffic;
mod wires;

use art_core::{Media, ProviderConfig};
use art_manager::Provider;
use art_providers_anthropic::AnthropicAdapter;
use art_providers_bedrock::BedrockAdapter;
use art_providers_gemini::GeminiAdapter;
use art_providers_ollama::OllamaAdapter;
use art_providers_openai::{ChatAdapter, ResponsesAdapter};
use art_testkit::strict::Wire;
use art_tools::{Calculator, FnTool, ToolRegistry};

/// The adapter of `wire`, under the config's provider name and with its options.
fn provider(wire: Wire, config: &ProviderConfig) -> Provider {
    let name = config.provider_name();
    let provider = match wire {
        Wire::ChatCompletions => Provider::new(name, ChatAdapter::new),
        Wire::Responses => Provider::new(name, ResponsesAdapter::new),
        Wire::Anthropic => Provider::new(name, AnthropicAdapter::new),
        Wire::Gemini => Provider::new(name, GeminiAdapter::new),
        Wire::Ollama => Provider::new(name, OllamaAdapter::new),
        Wire::Bedrock => Provider::new(name, BedrockAdapter::new),
        _ => panic!("{wire:?} has no adapter here"),
    };
    provider.with_options(config.options().clone())
}

fn calculator() -> ToolRegistry {
    ToolRegistry::new().with(Calculator::new()).unwrap()
}

/// Synthetic: the first bytes of a PNG file, and those in base64.
const PICTURE: (&[u8], &str) = (b"\x89PNG\r\n\x1a\nchart", "iVBORw0KGgpjaGFydA==");

fn chart() -> FnTool {
    FnTool::new("chart", "Draws a chart.", async |(): ()| Media::from_bytes("image/png", PICTURE.0))
}

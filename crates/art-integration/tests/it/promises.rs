//! Auto traits are part of the API. These checks fail by not compiling. art-core has its own.

const fn shared<T: Send + Sync + 'static>() {}
const fn movable<T: Send + Unpin + 'static>() {}

const _: () = {
    shared::<(art_agent::Agent, art_agent::Thread, art_agent::RunEvent, art_agent::RunResult, art_agent::RunError)>();
    shared::<(art_manager::Manager, art_manager::Engine, art_manager::Retry, art_manager::Fallback)>();
    shared::<(art_tools::ToolRegistry, art_tools::FnTool, art_tools::Builtins, art_mcp::McpConnection)>();
    shared::<(art_http::Endpoint, art_runtime::Runtime, art_runtime::Config, art_runtime::Toolbox)>();
    shared::<(art_queue::Client, art_queue::Worker, art_hub::Hub, art_testkit::ScriptedModel)>();
    shared::<(art_agent::Team, art_agent::AgentBuilder, art_core::Steps)>();
    movable::<(art_agent::Run, art_agent::RunEvents, art_agent::Subscription<art_agent::Observation>)>();
};

//! Tests that span ART's crates. The library is empty, apart from making doctests of the code in the docs.

#[cfg(doctest)]
mod docs {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/agents.md")]
    struct Agents;
    #[doc = include_str!("../../../docs/clouds.md")]
    struct Clouds;
    #[doc = include_str!("../../../docs/cost.md")]
    struct Cost;
    #[doc = include_str!("../../../docs/durability.md")]
    struct Durability;
    #[doc = include_str!("../../../docs/embedded.md")]
    struct Embedded;
    #[doc = include_str!("../../../docs/embeddings.md")]
    struct Embeddings;
    #[doc = include_str!("../../../docs/host.md")]
    struct Host;
    #[doc = include_str!("../../../docs/hub.md")]
    struct Hub;
    #[doc = include_str!("../../../docs/postgres.md")]
    struct Postgres;
    #[doc = include_str!("../../../docs/providers.md")]
    struct Providers;
    #[doc = include_str!("../../../docs/serve.md")]
    struct Serve;
    #[doc = include_str!("../../../docs/teams.md")]
    struct Teams;
    #[doc = include_str!("../../../docs/workflows.md")]
    struct Workflows;
    #[doc = include_str!("../../../docs/hooks.md")]
    struct Hooks;
    #[doc = include_str!("../../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../../docs/tools.md")]
    struct Tools;
    #[doc = include_str!("../../../docs/tutorial.md")]
    struct Tutorial;
    #[doc = include_str!("../../../docs/mcp.md")]
    struct Mcp;
    #[doc = include_str!("../../../docs/worker.md")]
    struct Worker;
    #[doc = include_str!("../../../docs/writing-an-adapter.md")]
    struct WritingAnAdapter;
}

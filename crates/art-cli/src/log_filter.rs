//! Which log lines the binaries write.

use tracing_subscriber::EnvFilter;

/// ART reports their failures itself. These are prefixes, so a crate's full name in `RUST_LOG` still turns it on.
const CLOUD_LIBRARIES: &str = "aws_=off,azure_=off,gcp_=off,typespec_=off";

/// By `RUST_LOG`, or by `default` if that is unset or invalid.
pub(crate) fn from_environment(default: &str) -> EnvFilter {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| EnvFilter::try_new(wanted).is_ok());
    EnvFilter::new(format!("{CLOUD_LIBRARIES},{}", without_rmcp(wanted.as_deref().unwrap_or(default))))
}

/// ART reports MCP's failures in its own words, so rmcp's lines are written only when asked for by name. Those about
/// OAuth never are, since they quote codes and tokens.
fn without_rmcp(wanted: &str) -> String {
    const OAUTH: &str = "rmcp::transport::auth";
    let mut directives: Vec<_> = wanted.split(',').filter(|it| !it.is_empty() && !it.contains(OAUTH)).collect();
    if !directives.iter().any(|directive| directive.split('=').next() == Some("rmcp")) {
        directives.push("rmcp=off");
    }
    format!("{},{OAUTH}=off", directives.join(","))
}

#[test]
fn rmcp_is_silent_unless_it_is_named() {
    assert_eq!(without_rmcp("warn"), "warn,rmcp=off,rmcp::transport::auth=off");
    assert_eq!(without_rmcp("rmcp=debug,rmcp::transport::auth=debug"), "rmcp=debug,rmcp::transport::auth=off");
}

//! The client scenarios of the protocol's own conformance suite, each at every revision that it is for.

use std::{fs, path::Path, process::Stdio};

use art_core::{Error, ErrorKind, Result, ToolContent, journal::Decision};
use art_mcp::{McpServer, OAuth};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::process::Command;

use super::installed;
use crate::{memory::Memory, support::until};

const PACKAGE: &str = "@modelcontextprotocol/conformance@0.2.0-alpha.12";
const MAX_LOGINS: usize = 3;

/// All of these test optional extensions.
const NOT_BUILT: &[(&str, &str)] = &[
    ("auth/client-credentials-basic", "no client credentials grant"),
    ("auth/client-credentials-jwt", "no client credentials grant"),
    ("auth/dpop", "no DPoP"),
    ("auth/dpop-nonce", "no DPoP"),
    ("auth/enterprise-managed-authorization", "no token exchange with an identity provider"),
    ("auth/wif-jwt-bearer", "no JWT bearer grant"),
    ("sep-2640-client-no-prefetch", "no skills"),
    ("sep-2640-client-verify-digest", "no skills"),
    ("sep-2640-client-verify-frontmatter", "no skills"),
    ("sep-2640-client-verify-size", "no skills"),
];

#[tokio::test]
#[ignore = "needs Node 22; run `cargo xtask live -p art-mcp`"]
async fn every_client_scenario_passes_but_those_of_extensions() {
    let install = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts", PACKAGE, "--prefix"];
    let folder = installed(&PACKAGE.replace('/', "-"), &install).await;
    let listing = suite(&folder).args(["list", "--client"]).output().await.unwrap();
    assert!(listing.status.success(), "{}", String::from_utf8_lossy(&listing.stderr));
    let listing = String::from_utf8(listing.stdout).unwrap();
    let scenarios: Vec<_> =
        listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(" [")).collect();

    let mut failed = Vec::new();
    for (scenario, revisions) in &scenarios {
        let reason = NOT_BUILT.iter().find(|(name, _)| name == scenario).map(|(_, reason)| reason);
        for revision in revisions.trim_end_matches(']').split(',') {
            if let Err(report) = run(&folder, scenario, revision).await {
                println!("{scenario} ({revision}) fails: {}", reason.copied().unwrap_or(&report));
                failed.push(*scenario);
                break;
            }
        }
    }
    println!("{} of {} client scenarios pass", scenarios.len() - failed.len(), scenarios.len());
    failed.sort_unstable();
    assert_eq!(failed, NOT_BUILT.iter().map(|(name, _)| *name).collect::<Vec<_>>());
}

fn suite(folder: &Path) -> Command {
    let mut node = Command::new("node");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/live")).args(["--import", "./loopback.mjs"]);
    node.arg(folder.join("node_modules/@modelcontextprotocol/conformance/dist/index.js"));
    node.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    node
}

/// The suite is the judge. The error is its report.
async fn run(folder: &Path, scenario: &str, revision: &str) -> Result<(), String> {
    let notes = tempfile::tempdir().unwrap();
    let mut suite = suite(folder);
    suite.args(["client", "--scenario", scenario, "--command", &format!("sh relay.sh {}", notes.path().display())]);
    if revision != "extension" {
        suite.args(["--spec-version", revision]);
    }
    let client = async {
        until(|| notes.path().join("input").exists()).await;
        let input = fs::read_to_string(notes.path().join("input")).unwrap();
        let (url, context) = input.split_once('\n').unwrap();
        let outcome = log_in_and_use(url, &serde_json::from_str(context).unwrap_or_default(), notes.path()).await;
        fs::write(notes.path().join("status"), if outcome.is_ok() { "0" } else { "1" }).unwrap();
        outcome
    };
    let (verdict, outcome) = tokio::join!(suite.output(), client);
    let verdict = verdict.unwrap();
    let report = String::from_utf8_lossy(&[verdict.stdout, verdict.stderr].concat()).into_owned();
    // It also passes a scenario whose checks were all skipped.
    if verdict.status.success() && !report.contains("Passed: 0/") {
        Ok(())
    } else {
        Err(format!("{outcome:?}\n{report}"))
    }
}

/// As a user would: logs in whenever ART says so, and tries again.
async fn log_in_and_use(url: &str, context: &Value, home: &Path) -> Result<()> {
    let mut oauth = OAuth::new(home.join("login.json"))
        .with_login_advice("LOG IN")
        .with_client_metadata_url("https://conformance-test.local/client-metadata.json");
    if let (Some(id), Some(secret)) = (context["client_id"].as_str(), context["client_secret"].as_str()) {
        oauth = oauth.with_client_id(id).with_client_secret(secret);
    }
    let server = McpServer::http("s", url).with_oauth(oauth.clone());
    for _ in 0..MAX_LOGINS {
        match use_everything(server.clone(), context).await {
            Err(error) if error.message().contains("LOG IN") => {}
            outcome => return outcome,
        }
        let login = oauth.login(&server).await?;
        login.finish(&agree(login.address()).await?).await?;
    }
    use_everything(server, context).await
}

/// The suite's login pages redirect at once.
async fn agree(address: &str) -> Result<String> {
    assert_eq!(Url::parse(address).unwrap().host_str(), Some("localhost"));
    let page = art_http::shared::client(address, |builder| builder)?.get(address).send().await.unwrap();
    let redirect = page.headers().get("location").ok_or_else(|| Error::new(ErrorKind::Auth, page.status().as_str()))?;
    Ok(redirect.to_str().unwrap().into())
}

async fn use_everything(server: McpServer, context: &Value) -> Result<()> {
    let connection = server.connect().await?;
    let tools = connection.tools();
    for tool in &tools {
        let name = tool.spec().name.trim_start_matches("s__");
        let given = context["toolCalls"].as_array().into_iter().flatten().find(|call| call["name"] == name);
        let arguments = match name {
            "list_resources" | "read_resource" => continue,
            "add_numbers" => json!({"a": 2, "b": 3}),
            "json_schema_echo" => json!({"schema": tools[0].spec().parameters}),
            _ => given.map_or_else(|| json!({}), |call| call["arguments"].clone()),
        };
        let output = Memory::default().run_answering(tool, &arguments, Decision::answer(json!({}))).await;
        if let ToolContent::Error(error) = output.content
            && error.contains("LOG IN")
        {
            return Err(Error::new(ErrorKind::Auth, error));
        }
    }
    // Not every scenario that announces these can list them.
    for resource in connection.resources().await.unwrap_or_default() {
        connection.read_resource(&resource.uri).await?;
    }
    for prompt in connection.prompts().await.unwrap_or_default() {
        connection.prompt(&prompt.name, [("", ""); 0]).await?;
    }
    connection.close().await;
    Ok(())
}

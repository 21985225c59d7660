use std::{fs, path::PathBuf};

use art_core::{ErrorKind, Result, Secret, async_trait};
use art_mcp::{McpConnection, McpServer, OAuth, Refusal, TokenSource};
use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;

use crate::{
    protected::Protected,
    site::{modern, one_tool},
    support::{assert_error, call, until},
};

struct User {
    site: Protected,
    home: TempDir,
}

impl User {
    async fn new() -> Self {
        Self { site: Protected::start().await, home: tempfile::tempdir().unwrap() }
    }

    fn file(&self) -> PathBuf {
        self.home.path().join("mcp/s.json")
    }

    fn oauth(&self) -> OAuth {
        OAuth::new(self.file()).with_login_advice("run `login`")
    }

    fn server(&self) -> McpServer {
        McpServer::http("s", self.site.url())
    }

    async fn log_in(&self) {
        let login = self.oauth().login(&self.server()).await.unwrap();
        login.finish(&self.site.agree(login.address())).await.unwrap();
    }

    async fn connect(&self) -> Result<McpConnection> {
        self.server().with_oauth(self.oauth()).connect().await
    }
}

async fn ask(connection: &McpConnection) -> String {
    call(connection, "s__t", json!({})).await
}

#[tokio::test]
async fn a_browser_completes_a_login_that_is_stored_privately() {
    let user = User::new().await;
    let error = user.connect().await.unwrap_err();
    assert_eq!(error.message(), "the MCP server `s` cannot be used: it needs a login; run `login`");
    assert!(error.kind() == ErrorKind::Auth && !user.home.path().join("mcp").exists());

    let login = user.oauth().login(&user.server()).await.unwrap();
    let redirect = user.site.agree(login.address());
    let browser = async {
        let client = art_http::shared::client(&redirect, |builder| builder).unwrap();
        let other_login = client.get(format!("{redirect}x")).send().await.unwrap().status();
        (other_login.as_u16(), client.get(&redirect).send().await.unwrap().status().as_u16())
    };
    assert_eq!(tokio::join!(login.wait(), browser), (Ok(()), (404, 200)));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(user.file()), mode(user.home.path().join("mcp"))), (0o600, 0o700));
    }
    let connection = user.connect().await.unwrap();
    assert_eq!(ask(&connection).await, "served");
    assert_error(&call(&connection, "s__t", json!({"fail": true})).await, "Bearer [hidden]");
    assert!(user.oauth().logout().await.unwrap());
    assert_error(&ask(&connection).await, "needs a login");
}

#[tokio::test]
async fn a_refused_or_foreign_redirect_stores_nothing() {
    let user = User::new().await;
    let login = user.oauth().login(&user.server()).await.unwrap();
    let redirect = user.site.agree(login.address());
    assert_eq!(login.finish(&format!("{redirect}x")).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    let refused = login.finish(&redirect.replace("code=c", "error=access_denied")).await.unwrap_err();
    assert_eq!(refused.message(), "the login was refused: access_denied");
    assert!(!user.file().exists());
}

#[tokio::test]
async fn callers_that_share_only_the_file_refresh_once() {
    let user = User::new().await;
    user.log_in().await;
    let connections = [user.connect().await.unwrap(), user.connect().await.unwrap()];
    for refreshes in [1, 2] {
        user.site.state.lock().unwrap().is_access_revoked = true;
        assert_eq!(join_all(connections.iter().cycle().take(8).map(ask)).await, ["served"; 8]);
        assert_eq!(user.site.state.lock().unwrap().refreshes, refreshes);
    }
}

#[tokio::test]
async fn an_expired_token_is_replaced_before_it_is_sent() {
    let user = User::new().await;
    user.site.state.lock().unwrap().expires_in = Some(0);
    user.log_in().await;
    user.connect().await.unwrap();
    let requests = user.site.server.received_requests().await.unwrap();
    let tokens: Vec<_> = requests.iter().filter_map(|request| request.headers.get("authorization")).collect();
    assert_eq!(tokens, ["Bearer private-access-2"; 2]);
}

#[tokio::test]
async fn a_cancelled_call_does_not_lose_the_new_refresh_token() {
    let user = User::new().await;
    user.log_in().await;
    let connection = user.connect().await.unwrap();
    user.site.state.lock().unwrap().is_access_revoked = true;
    tokio::select! {
        shown = ask(&connection) => assert_eq!(shown, "served"),
        () = until(|| user.site.state.lock().unwrap().refreshes == 1) => {}
    }
    assert_eq!(ask(&connection).await, "served");
    assert_eq!(user.site.state.lock().unwrap().refreshes, 1);
}

#[tokio::test]
async fn an_ended_or_damaged_login_says_what_to_do_and_a_new_one_counts_at_once() {
    let user = User::new().await;
    user.log_in().await;
    let connection = user.connect().await.unwrap();
    user.site.state.lock().unwrap().is_access_revoked = true;
    user.site.state.lock().unwrap().is_refresh_revoked = true;
    let expired = "[ERROR] the MCP server `s` cannot be used: its login has expired; run `login`";
    assert_eq!(ask(&connection).await, expired);
    fs::write(user.file(), "\"private-access-1\"").unwrap();
    assert!(user.connect().await.unwrap_err().message().ends_with("s.json is damaged; run `login`"));
    user.log_in().await;
    assert_eq!(ask(&connection).await, "served");
}

#[tokio::test]
async fn the_next_login_asks_for_the_scope_that_was_missing() {
    let user = User::new().await;
    user.site.state.lock().unwrap().needs_write = true;
    user.log_in().await;
    let connection = user.connect().await.unwrap();
    assert_error(&ask(&connection).await, "needs more rights (write) than the login gave; run `login`");
    user.log_in().await;
    assert_eq!(user.site.state.lock().unwrap().scope, "read write");
    assert_eq!(ask(&connection).await, "served");
}

#[tokio::test]
async fn another_url_gets_no_token_and_an_open_server_no_login() {
    let user = User::new().await;
    user.log_in().await;
    let other = modern(one_tool()).await;
    let server = McpServer::http("s", other.uri()).with_oauth(user.oauth());
    server.clone().connect().await.unwrap();
    assert!(other.received_requests().await.unwrap().iter().all(|it| !it.headers.contains_key("authorization")));
    assert!(user.oauth().login(&server).await.unwrap_err().message().ends_with("asks for no login, and offers none"));
}

#[tokio::test]
async fn a_program_brings_its_own_tokens() {
    struct Vault;

    #[async_trait]
    impl TokenSource for Vault {
        async fn token(&self) -> Result<Option<Secret>> {
            Ok(Some("stale".into()))
        }

        async fn replace(&self, refusal: &Refusal) -> Result<Option<Secret>> {
            assert_eq!((refusal.status, refusal.token.as_ref().unwrap().expose()), (401, "stale"));
            Ok(Some("private-access-0".into()))
        }
    }

    let user = User::new().await;
    assert_eq!(ask(&user.server().with_tokens(Vault).connect().await.unwrap()).await, "served");
}

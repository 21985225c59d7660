//! A synthetic MCP server that is its own authorisation server. Each refresh token works once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::Url;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

#[derive(Default)]
pub(crate) struct State {
    /// How many tokens have been issued. Only the last one works.
    pub(crate) issued: usize,
    pub(crate) is_access_revoked: bool,
    pub(crate) is_refresh_revoked: bool,
    pub(crate) expires_in: Option<u64>,
    /// Whether calls need the scope `write`.
    pub(crate) needs_write: bool,
    pub(crate) scope: String,
    pub(crate) refreshes: usize,
}

pub(crate) struct Protected {
    pub(crate) server: MockServer,
    pub(crate) state: Arc<Mutex<State>>,
}

impl Protected {
    pub(crate) async fn start() -> Self {
        let server = MockServer::builder().start().await;
        let state = Arc::<Mutex<State>>::default();
        let (shared, origin) = (state.clone(), server.uri());
        let respond = move |request: &Request| shared.lock().unwrap().answer(&origin, request);
        Mock::given(any()).respond_with(respond).mount(&server).await;
        Self { server, state }
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/mcp", self.server.uri())
    }

    /// Where a browser is sent once its user has agreed on the page at `address`.
    pub(crate) fn agree(&self, address: &str) -> String {
        let query: HashMap<_, _> = Url::parse(address).unwrap().query_pairs().into_owned().collect();
        assert_eq!(query["code_challenge_method"], "S256");
        self.state.lock().unwrap().scope = query["scope"].clone();
        format!("{}?code=c&state={}", query["redirect_uri"], query["state"])
    }
}

impl State {
    fn answer(&mut self, origin: &str, request: &Request) -> ResponseTemplate {
        let body = match request.url.path() {
            "/mcp" => return self.serve(origin, request),
            "/token" => return self.issue(request),
            "/resource" => json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
            "/register" => json!({"client_id": "id", "client_secret": "private-client", "redirect_uris": []}),
            _ => return ResponseTemplate::new(404),
        };
        ResponseTemplate::new(200).set_body_json(body)
    }

    fn issue(&mut self, request: &Request) -> ResponseTemplate {
        let form = String::from_utf8_lossy(&request.body);
        let is_refresh = form.contains("grant_type=refresh_token");
        self.refreshes += usize::from(is_refresh);
        let is_current = form.contains(&format!("private-refresh-{}", self.issued)) && !self.is_refresh_revoked;
        if !form.contains("client_secret=private-client") || is_refresh && !is_current {
            return ResponseTemplate::new(400)
                .set_body_json(json!({"error": "invalid_grant", "error_description": form}));
        }
        self.issued += 1;
        self.is_access_revoked = false;
        let tokens = json!({
            "token_type": "Bearer",
            "access_token": format!("private-access-{}", self.issued),
            "refresh_token": format!("private-refresh-{}", self.issued),
            "expires_in": self.expires_in.take(),
        });
        // Long enough for others to want a refresh meanwhile.
        ResponseTemplate::new(200).set_body_json(tokens).set_delay(Duration::from_millis(100))
    }

    fn serve(&self, origin: &str, request: &Request) -> ResponseTemplate {
        let challenge = |status, rest: &str| {
            let challenge = format!(r#"Bearer resource_metadata="{origin}/resource", {rest}"#);
            ResponseTemplate::new(status).insert_header("www-authenticate", challenge)
        };
        let expected = format!("Bearer private-access-{}", self.issued);
        if self.is_access_revoked || request.headers.get("authorization").is_none_or(|given| *given != expected) {
            return challenge(401, r#"scope="read""#);
        }
        let message: Value = request.body_json().unwrap();
        let result = match message["method"].as_str() {
            Some("server/discover") => json!({"resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": {}, "ttlMs": 0, "cacheScope": "private"}),
            Some("tools/list") => json!({"tools": [{"name": "t"}]}),
            _ if self.needs_write && !self.scope.contains("write") => {
                return challenge(403, r#"error="insufficient_scope", scope="write""#);
            }
            _ if message["params"]["arguments"]["fail"] == true => {
                return ResponseTemplate::new(500).set_body_string(expected);
            }
            _ => json!({"content": [{"type": "text", "text": "served"}]}),
        };
        ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    }
}

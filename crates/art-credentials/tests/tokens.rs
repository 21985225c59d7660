//! Signers on an endpoint, with loopback servers. The searches of the environment are tested through the `art` binary.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use art_core::{AdapterOptions, ErrorKind, ProviderConfig};
use art_credentials::{Bearer, Token};
use art_http::{Endpoint, Signer};
use futures_util::future::join_all;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

/// A server that takes only `wanted`, and else repeats what it got under the status `refusal`.
async fn taking(wanted: &'static str, refusal: u16) -> MockServer {
    let server = MockServer::builder().start().await;
    let respond = move |request: &Request| match request.headers["authorization"].to_str().unwrap() {
        given if given == wanted => ResponseTemplate::new(200),
        given => ResponseTemplate::new(refusal).set_body_string(format!("{given} is refused")),
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn endpoint(server: &MockServer, options: AdapterOptions, signer: impl Signer + 'static) -> art_core::Result<Endpoint> {
    let config = ProviderConfig::new("cloud", "model").with_options(options);
    Endpoint::new(&config, &server.uri(), "/")?
        .with_bearer_key()?
        .with_signer(Some(Arc::new(signer)))
        .requiring_key("KEY")
}

/// Gives `token-1`, `token-2` and so on.
fn numbered() -> (Bearer, Arc<AtomicU32>) {
    let count = Arc::new(AtomicU32::new(0));
    let counter = count.clone();
    let bearer = Bearer::new(move || {
        let token = format!("token-{}", counter.fetch_add(1, Relaxed) + 1);
        async { Ok(Token::new(token, SystemTime::now() + Duration::from_secs(3600))) }
    });
    (bearer, count)
}

#[tokio::test]
async fn many_refused_calls_share_one_new_token() {
    let (server, (bearer, fetches)) = (taking("Bearer token-2", 401).await, numbered());
    let endpoint = endpoint(&server, AdapterOptions::new(), bearer).unwrap();
    let outcomes = join_all((0..20).map(|_| endpoint.get())).await;
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
    assert_eq!(fetches.load(Relaxed), 2);
}

#[tokio::test]
async fn only_a_401_is_tried_again_and_only_once_and_no_error_shows_a_token() {
    for (status, requests) in [(401, 2), (403, 1), (500, 1)] {
        let server = taking("", status).await;
        let error = endpoint(&server, AdapterOptions::new(), numbered().0).unwrap().get().await.unwrap_err();
        assert_eq!((error.status(), server.received_requests().await.unwrap().len()), (Some(status), requests));
        assert!(error.message().contains("[hidden] is refused") && !error.message().contains("API key"), "{error}");
    }
}

#[tokio::test]
async fn a_key_that_is_refused_or_blank_never_falls_back_to_the_signer() {
    let server = taking("Bearer token-1", 401).await;
    let plain = AdapterOptions::new;
    for options in
        [plain().with_api_key("own-key"), plain().with_api_key(" "), plain().with_header("authorization", "own")]
    {
        let (bearer, fetches) = numbered();
        let error = async { endpoint(&server, options, bearer)?.get().await }.await.unwrap_err();
        assert_eq!((error.kind(), fetches.load(Relaxed)), (ErrorKind::Auth, 0));
    }
}

#[cfg(feature = "google")]
mod google {
    use art_credentials::Google;
    use rcgen::{KeyPair, PKCS_RSA_SHA256};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_service_accounts_key_is_traded_for_a_token_and_again_after_a_401() {
        let (tokens, issued) = (MockServer::builder().start().await, AtomicU32::new(0));
        let issue = move |_: &Request| {
            let token = format!("token-{}", issued.fetch_add(1, Relaxed) + 1);
            ResponseTemplate::new(200).set_body_json(json!({"access_token": token, "expires_in": 3600}))
        };
        Mock::given(any()).respond_with(issue).mount(&tokens).await;
        let account = json!({
            "type": "service_account",
            "client_email": "agent@project.example",
            "private_key": KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap().serialize_pem(),
            "token_uri": tokens.uri(),
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        // As an editor on Windows saves it.
        std::fs::write(&file, format!("\u{feff}{account:#}").replace('\n', "\r\n")).unwrap();

        let server = taking("Bearer token-2", 401).await;
        let endpoint = endpoint(&server, AdapterOptions::new(), Google::from_file(file.path())).unwrap();
        for _ in 0..2 {
            endpoint.get().await.unwrap();
        }
        let asked = tokens.received_requests().await.unwrap();
        assert!(asked.len() == 2 && asked[0].body.starts_with(b"grant_type=urn"), "{asked:?}");
    }

    #[tokio::test]
    async fn a_wrong_file_is_named_and_not_quoted() {
        let (server, file) = (taking("", 401).await, tempfile::NamedTempFile::new().unwrap());
        for content in ["", "\"hush\"", r#"{"type": "service_account", "private_key": "hush"}"#] {
            std::fs::write(&file, content).unwrap();
            let endpoint = endpoint(&server, AdapterOptions::new(), Google::from_file(file.path())).unwrap();
            let error = endpoint.get().await.unwrap_err();
            assert!(
                error.message().contains(file.path().to_str().unwrap()) && !error.message().contains("hush"),
                "{error}"
            );
            assert_eq!(error.kind(), ErrorKind::Auth);
        }
    }
}

//! Certificates and HTTP/2. On other systems than Linux, trust does not come from `SSL_CERT_FILE`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use art_core::{ErrorKind, EventKind};
use bytes::Bytes;
use h2::server::SendResponse;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs},
};

use crate::{
    environment::with_variables,
    support::{WHOLE_STREAM, ask, at, open},
};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

async fn trusting_one_authority(test: impl AsyncFnOnce(Authority)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    with_variables(&[("SSL_CERT_FILE", file.path().to_str().unwrap())], async {
        let trusted = authority("trusted");
        std::fs::write(std::env::var("SSL_CERT_FILE").unwrap(), trusted.pem()).unwrap();
        test(trusted).await;
    })
    .await;
}

fn for_host(host: &str) -> CertificateParams {
    CertificateParams::new([host.to_owned()]).unwrap()
}

/// An HTTP/2 server that leaves each answer to the test.
struct Server {
    url: String,
    connections: Arc<AtomicUsize>,
    requests: mpsc::UnboundedReceiver<SendResponse<Bytes>>,
}

impl Server {
    async fn start(certificate: CertificateParams, authority: &Authority) -> Self {
        let key = KeyPair::generate().unwrap();
        let chain = vec![certificate.signed_by(&key, authority).unwrap().into()];
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let mut config = builder.with_no_client_auth().with_single_cert(chain, key.into()).unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::unbounded_channel();
        let connections = Arc::new(AtomicUsize::new(0));
        let count = connections.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                count.fetch_add(1, SeqCst);
                let Ok(socket) = acceptor.accept(socket).await else { continue };
                let sender = sender.clone();
                tokio::spawn(async move {
                    let mut connection = h2::server::handshake(socket).await.unwrap();
                    while let Some(Ok((_, response))) = connection.accept().await {
                        sender.send(response).unwrap();
                    }
                });
            }
        });
        Self { url, connections, requests }
    }

    async fn begin_answer(&mut self, start: &'static str) -> h2::SendStream<Bytes> {
        let mut body = self.requests.recv().await.unwrap().send_response(Default::default(), false).unwrap();
        body.send_data(start.into(), false).unwrap();
        body
    }

    /// Makes a call that succeeds, and says how many connections there have been.
    async fn connections_after_a_call(&mut self) -> usize {
        let (reply, _body) = tokio::join!(ask(at(&self.url)), self.begin_answer(WHOLE_STREAM));
        assert_eq!(reply.unwrap().text(), "a");
        self.connections.load(SeqCst)
    }
}

#[tokio::test]
async fn a_bad_certificate_is_explained_and_not_transient() {
    trusting_one_authority(async |trusted| {
        let (mut expired, mut early, mut own) = (for_host("127.0.0.1"), for_host("127.0.0.1"), for_host("127.0.0.1"));
        expired.not_after = date_time_ymd(2001, 1, 1);
        early.not_before = date_time_ymd(3001, 1, 1);
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let cases = [
            (for_host("127.0.0.1"), &authority("other"), ["unknown authority", "SSL_CERT_FILE"]),
            (expired, &trusted, ["has expired", "clock"]),
            (early, &trusted, ["not valid yet", "clock"]),
            (for_host("model.test"), &trusted, ["another name", "model.test"]),
            (own, &trusted, ["CA:FALSE", "SSL_CERT_FILE"]),
        ];
        for (certificate, signer, words) in cases {
            let Server { url, .. } = Server::start(certificate, signer).await;
            let error = ask(at(&url)).await.unwrap_err();
            assert!(error.kind() == ErrorKind::Connection && !error.is_transient(), "{error}");
            assert!(words.iter().all(|words| error.message().contains(words)), "{error}");
            let failure = art_http::shared::client(&url, |it| it).unwrap().get(&url).send().await.unwrap_err();
            assert!(art_http::shared::explain(&url, &failure).unwrap().message().contains(words[0]));
        }
    })
    .await;
}

#[tokio::test]
async fn a_file_without_certificates_is_named() {
    with_variables(&[("SSL_CERT_FILE", "/no/such/file.pem")], async {
        let server = Server::start(for_host("127.0.0.1"), &authority("other")).await;
        let error = ask(at(&server.url)).await.unwrap_err();
        assert!(!error.is_transient() && error.message().contains("SSL_CERT_FILE"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn a_silent_connection_is_replaced_and_its_other_calls_go_on() {
    trusting_one_authority(async |trusted| {
        let mut server = Server::start(for_host("127.0.0.1"), &trusted).await;
        let impatient = at(&server.url).with_idle_timeout(Duration::from_millis(300));
        let (healthy, mut healthy_body) = tokio::join!(open(at(&server.url)), server.begin_answer("data: a\n\n"));
        let mut healthy = healthy.unwrap();
        assert_eq!(healthy.next().await.unwrap().into_kind(), EventKind::text("a"));
        assert_eq!(server.connections_after_a_call().await, 1);

        let (before_the_head, _unanswered) = tokio::join!(ask(impatient.clone()), server.requests.recv());
        assert_eq!(before_the_head.unwrap_err().kind(), ErrorKind::Timeout);
        assert_eq!(server.connections_after_a_call().await, 2);

        let (in_the_body, _unfinished) = tokio::join!(ask(impatient), server.begin_answer("data: a\n\n"));
        assert_eq!(in_the_body.unwrap_err().kind(), ErrorKind::Timeout);
        assert_eq!(server.connections_after_a_call().await, 3);
        assert_eq!(server.connections_after_a_call().await, 3);

        healthy_body.send_data("data: b\n\ndata: END\n\n".into(), true).unwrap();
        assert_eq!(healthy.reply().await.unwrap().text(), "b");
    })
    .await;
}

#[tokio::test]
async fn a_connection_is_replaced_when_its_caller_gives_up_waiting() {
    trusting_one_authority(async |trusted| {
        let mut server = Server::start(for_host("127.0.0.1"), &trusted).await;
        assert_eq!(server.connections_after_a_call().await, 1);
        for (waited, connections) in [(0, 1), (2, 2)] {
            let mut call = Box::pin(ask(at(&server.url)));
            tokio::select! {
                outcome = &mut call => panic!("{outcome:?}"),
                _unanswered = server.requests.recv() => {
                    tokio::time::pause();
                    tokio::time::advance(Duration::from_secs(waited)).await;
                    drop(call);
                    tokio::time::resume();
                }
            }
            assert_eq!(server.connections_after_a_call().await, connections);
        }
    })
    .await;
}

//! Passwords and TLS, on a server that asks for both.

use art_core::journal::Journal;
use art_store_postgres::PostgresJournal;
use art_testkit::PostgresServer;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::sql;

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key.
fn issue(name: &str, authority: &CertifiedIssuer<KeyPair>) -> (String, String) {
    let (mut params, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, name);
    (params.signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

async fn check(url: &str, refusal: Option<&str>) {
    let outcome = async {
        let journal = PostgresJournal::new(url)?;
        assert!(!format!("{journal} {journal:?}").contains("hidden"));
        journal.summary(&"t".into()).await
    };
    match (outcome.await, refusal) {
        (Ok(_), None) => {}
        (Err(error), Some(cause)) if error.message().contains(cause) => {
            assert!(!error.is_transient() && !format!("{error:?}").contains("hidden"), "{url}: {error:?}");
        }
        (outcome, _) => panic!("{url}: {outcome:?}"),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run `cargo xtask test`"]
async fn the_url_says_how_far_the_server_is_trusted() {
    let (mut server, folder) = (PostgresServer::start().unwrap(), tempfile::tempdir().unwrap());
    check(&format!("{}?sslmode=require", server.url()), Some("does not support TLS")).await;
    sql(&server, "SET password_encryption = 'scram-sha-256'; CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hidden@1'")
        .await;
    sql(&server, "CREATE ROLE robot SUPERUSER LOGIN").await;
    let ours = authority("ours");
    let ((certificate, key), robot) = (issue("db.test", &ours), issue("robot", &ours));
    let files = [
        ("server.crt", &*certificate),
        ("server.key", &key),
        ("root.crt", &ours.pem()),
        ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'"),
        ("pg_hba.conf", "hostssl all app 127.0.0.1/32 scram-sha-256\nhostssl all robot 127.0.0.1/32 cert"),
    ];
    files.iter().for_each(|(name, contents)| server.write_file(name, contents).unwrap());
    server.restart().unwrap();
    let save = |name: &str, contents: &str| {
        std::fs::write(folder.path().join(name), contents).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (ours, theirs, empty) =
        (save("ours", &ours.pem()), save("theirs", &authority("theirs").pem()), save("empty", ""));
    let url = |login: &str, host: &str, options: &str| {
        format!("postgres://{login}@{host}:{}/postgres?hostaddr=127.0.0.1&{options}", server.port())
    };

    for (host, options, refusal) in [
        ("other.test", String::new(), None),
        ("other.test", "sslmode=require&channel_binding=require".into(), None),
        ("db.test", "sslmode=disable".into(), Some("pg_hba.conf")),
        ("db.test", format!("sslmode=verify-full&sslrootcert={ours}"), None),
        ("other.test", format!("sslmode=verify-ca&sslrootcert={ours}"), None),
        ("other.test", format!("sslmode=verify-full&sslrootcert={ours}"), Some("not valid for name")),
        ("other.test", format!("sslrootcert={ours}"), Some("not valid for name")),
        ("db.test", format!("sslmode=verify-ca&sslrootcert={theirs}"), Some("UnknownIssuer")),
        ("db.test", format!("sslmode=require&sslrootcert={theirs}"), Some("UnknownIssuer")),
        ("db.test", "sslmode=verify-full".into(), Some("UnknownIssuer")),
        ("db.test", format!("sslrootcert={empty}"), Some("no certificate")),
        ("db.test", format!("sslrootcert={empty}.missing"), Some("sslrootcert cannot be used")),
    ] {
        check(&url("app:hidden%401", host, &options), refusal).await;
    }
    check(&url("app:hidden2", "db.test", ""), Some("password authentication failed")).await;
    check(&url("app", "db.test", ""), Some("password missing")).await;
    check(&url("robot", "db.test", ""), Some("client certificate")).await;
    let identity = format!("sslcert={}&sslkey={}", save("robot.crt", &robot.0), save("robot.key", &robot.1));
    check(&url("robot", "db.test", &identity), None).await;
}

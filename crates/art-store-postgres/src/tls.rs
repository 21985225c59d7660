//! TLS, with the meanings that libpq gives to `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::{fmt::Display, sync::Arc};

use art_core::{Error, ErrorKind, Result};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::failure::bad_url;

const SYSTEM: &str = "system";

#[derive(Default)]
pub(crate) struct TlsOptions {
    pub(crate) mode: Option<String>,
    pub(crate) roots: Option<String>,
    pub(crate) certificate: Option<String>,
    pub(crate) key: Option<String>,
}

impl TlsOptions {
    pub(crate) fn connector(&self) -> Result<(SslMode, MakeRustlsConnect)> {
        let roots = self.roots.as_deref();
        // Whoever names a root certificate expects it to be used.
        let mode = self.mode.as_deref().unwrap_or(if roots.is_some() { "verify-full" } else { "prefer" });
        let (ssl_mode, roots) = match mode {
            "disable" => (SslMode::Disable, None),
            "allow" | "prefer" => (SslMode::Prefer, roots),
            "require" => (SslMode::Require, roots),
            "verify-ca" | "verify-full" => (SslMode::Require, roots.or(Some(SYSTEM))),
            _ => return Err(bad_url("sslmode is disable, allow, prefer, require, verify-ca or verify-full")),
        };
        let provider = CryptoProvider::get_default().cloned();
        let provider = provider.unwrap_or_else(|| Arc::new(crypto::aws_lc_rs::default_provider()));
        let verifier = Verifier {
            roots: roots.map(read_roots).transpose()?,
            // Anybody can get a certificate for some name from a public authority.
            checks_name: mode == "verify-full" || roots == Some(SYSTEM),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| unusable("sslmode", error))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable("sslkey", error))?;
                let chain = read_certificates("sslcert", certificate)?;
                builder.with_client_auth_cert(chain, key).map_err(|error| unusable("sslkey", error))?
            }
            _ => return Err(bad_url("sslcert and sslkey go together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((ssl_mode, MakeRustlsConnect::new(config)))
    }
}

fn read_roots(source: &str) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match source {
        SYSTEM => rustls_native_certs::load_native_certs().certs,
        file => read_certificates("sslrootcert", file)?,
    });
    if roots.is_empty() { Err(unusable("sslrootcert", "it has no certificate in PEM form")) } else { Ok(roots) }
}

fn read_certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| unusable(option, error))
}

fn unusable(option: &str, cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidConfig, format!("the PostgreSQL URL's {option} cannot be used: {cause}"))
}

/// Without roots it takes any certificate, which guards against those who listen and not against an impostor.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

//! The usual AWS credentials, and Signature Version 4.

use std::{fmt, sync::Arc, time::SystemTime};

use art_core::{Error, ErrorKind, Result, Secret, async_trait};
use art_http::{Signed, Signer, Unsigned};
use aws_config::{
    BehaviorVersion, Region, default_provider::credentials::DefaultCredentialsChain, imds, meta::region::ProvideRegion,
    profile::ProfileFileRegionProvider, provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};

use crate::{
    cache::{Cache, Expiring},
    finding::{failure, variable},
    http,
};

const MISSING: &str = "no AWS credentials were found; set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";

/// AWS credentials. Cheap to clone, and clones share them.
#[derive(Clone)]
pub struct Aws(Arc<Cache<Credentials>>);

impl Aws {
    /// The first of: the process's `AWS_ACCESS_KEY_ID`, its profile (keys, single sign-on, a role or a
    /// `credential_process`), a web identity, the container's role, and the instance's role.
    ///
    /// `region` is where a role is assumed.
    pub fn from_env(region: &str) -> Self {
        let region = Region::new(region.to_owned());
        Self(Arc::new(Cache::new(move || from_chain(region.clone()))))
    }

    /// These keys and no others.
    pub fn from_keys(access_key_id: &str, secret_access_key: Secret, session_token: Option<Secret>) -> Self {
        let session_token = session_token.map(|token| token.expose().to_owned());
        let keys = Credentials::new(access_key_id, secret_access_key.expose(), session_token, None, "art");
        Self(Arc::new(Cache::new(move || std::future::ready(Ok((keys.clone(), None))))))
    }

    /// Signs requests to `service`, such as `bedrock`, in `region`.
    pub fn signer(&self, service: &str, region: &str) -> impl Signer + use<> {
        SigV4 { credentials: self.clone(), service: service.into(), region: region.into() }
    }

    /// The region of the process's profile. It reads files alone.
    #[doc(hidden)]
    pub async fn profile_region() -> Option<String> {
        ProfileFileRegionProvider::new().region().await.map(|region| region.to_string())
    }

    /// Where [`from_env`](Self::from_env) would probably find credentials, short of the instance's role. It contacts
    /// nothing.
    #[doc(hidden)]
    pub fn source() -> Option<String> {
        let named = [
            "AWS_ACCESS_KEY_ID",
            "AWS_PROFILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ];
        if let Some(name) = named.into_iter().find(|name| variable(name).is_some()) {
            return Some(name.into());
        }
        let files = [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")];
        let path = |(name, usual)| variable(name).map(Into::into).or_else(|| Some(std::env::home_dir()?.join(usual)));
        files.into_iter().filter_map(path).find(|file| file.exists()).map(|file| file.display().to_string())
    }
}

impl fmt::Debug for Aws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Aws(..)")
    }
}

/// A new chain each time, since one keeps the files as it first read them.
async fn from_chain(region: Region) -> Result<Expiring<Credentials>> {
    let config = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http_client_fn(|_, _| SharedHttpConnector::new(Connector)));
    // Off EC2, each attempt is a second that the user waits to hear what to set.
    let instance = imds::Client::builder().configure(&config).max_attempts(2).build();
    let chain = DefaultCredentialsChain::builder().configure(config).region(region).imds_client(instance).build().await;
    match chain.provide_credentials().await {
        Ok(credentials) => {
            let expiry = credentials.expiry();
            Ok((credentials, expiry))
        }
        Err(CredentialsError::CredentialsNotLoaded(_)) => Err(missing()),
        Err(error) => {
            let error = failure("AWS gave no credentials", &error);
            let advice = if error.message().contains("SSO") { " (run `aws sso login`)" } else { "" };
            Err(error.map_message(|message| format!("{message}{advice}")))
        }
    }
}

fn missing() -> Error {
    let message = match variable("AWS_PROFILE") {
        Some(profile) => format!("AWS_PROFILE names `{profile}`, which does not exist or has no credentials"),
        None => MISSING.into(),
    };
    Error::new(ErrorKind::Auth, message)
}

#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let request = http::Request {
            method: request.method().into(),
            url: request.uri().into(),
            headers: request.headers().iter().map(|(name, value)| (name.into(), value.into())).collect(),
            body: request.body().bytes().unwrap_or_default().into(),
        };
        HttpConnectorFuture::new(async move {
            let reply = http::send(request).await.map_err(|error| ConnectorError::io(error.into()))?;
            let status = reply.status.try_into().map_err(|error| ConnectorError::other(Box::new(error), None))?;
            let mut response = HttpResponse::new(status, reply.body.into());
            for (name, value) in reply.headers {
                response.headers_mut().append(name, value);
            }
            Ok(response)
        })
    }
}

#[derive(Debug)]
struct SigV4 {
    credentials: Aws,
    service: String,
    region: String,
}

#[async_trait]
impl Signer for SigV4 {
    async fn sign(&self, request: &Unsigned<'_>) -> Result<Signed> {
        let unsignable = |error: &(dyn std::error::Error + 'static)| failure("the request cannot be signed", error);
        let (serial, credentials) = self.credentials.0.get().await?;
        let identity = credentials.into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|error| unsignable(&error))?;
        // A proxy may rewrite the others.
        let headers = request.headers().filter(|(name, _)| *name == "content-type" || name.starts_with("x-amz"));
        let output =
            SignableRequest::new(request.method(), request.url(), headers, SignableBody::Bytes(request.body()))
                .and_then(|request| sign(request, &params.into()))
                .map_err(|error| unsignable(&error))?;
        let mut signed = Signed::new(serial);
        for (name, value) in output.output().headers() {
            signed = match name {
                "x-amz-date" => signed.with_header(name, value),
                _ => signed.with_secret_header(name, value),
            };
        }
        Ok(signed)
    }

    /// AWS answers 403 to a stale credential, as it does to one that lacks a permission.
    fn expire(&self, signed: &Signed, refusal: &Error) -> bool {
        let is_stale = match refusal.status() {
            Some(403) => refusal.message().contains("security token"),
            status => status == Some(401),
        };
        if is_stale {
            self.credentials.0.expire(signed.serial());
        }
        is_stale
    }
}

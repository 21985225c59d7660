//! Amazon Bedrock.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use art_core::{AdapterOptions, ProviderConfig, Result, async_trait};
use art_credentials::Aws;
use art_http::Signer;
use art_models::Seller;
use art_providers_bedrock::BedrockAdapter;

use super::{Cloud, Prepared, text_setting, with_embedder::WithEmbedder};
use crate::{catalog::Kind, invalid};

const REGION: &str = "region";

pub(super) fn kind() -> Kind {
    Kind {
        url_variables: vec!["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        key_variables: vec!["AWS_BEARER_TOKEN_BEDROCK"],
        cloud: Some(Arc::new(Bedrock::default())),
        ..Kind::new("bedrock", BedrockAdapter::new)
    }
}

/// The signers by region. A role is assumed in the region that it is used in.
#[derive(Default)]
struct Bedrock(Mutex<HashMap<String, Arc<dyn Signer>>>);

impl Bedrock {
    fn signer(&self, region: &str) -> Arc<dyn Signer> {
        let mut signers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        signers
            .entry(region.into())
            .or_insert_with(|| Arc::new(Aws::from_env(region).signer("bedrock", region)))
            .clone()
    }
}

async fn region(options: &AdapterOptions) -> Result<Option<String>> {
    Ok(match text_setting(options, REGION)? {
        Some(region) => Some(region.into()),
        None => Aws::profile_region().await,
    })
}

#[async_trait]
impl Cloud for Bedrock {
    fn setting_variables(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[(REGION, &["AWS_REGION", "AWS_DEFAULT_REGION"])]
    }

    async fn prepare(&self, config: &ProviderConfig, uses_machine: bool) -> Result<Prepared> {
        let Some(region) = region(config.options()).await? else {
            let unsigned = || invalid(format!("{}: there is no region; set AWS_REGION", config.provider_name()));
            return if uses_machine { Err(unsigned()) } else { Ok(self.facts(config)) };
        };
        let config = config.clone().with_options(config.options().clone().with_setting(REGION, region.as_str()));
        if !uses_machine {
            return Ok(self.facts(&config));
        }
        let factory = WithEmbedder {
            shared: self.signer(&region),
            chat: |config, signer| BedrockAdapter::signed(config, signer.clone()),
            embedder: |config, signer| BedrockAdapter::signed_embedder(config, signer.clone()),
        };
        Ok((Box::new(factory), config))
    }

    fn facts(&self, config: &ProviderConfig) -> Prepared {
        (Box::new(BedrockAdapter::new), config.clone())
    }

    fn seller(&self) -> Seller {
        Seller::Bedrock
    }

    async fn place(&self, options: &AdapterOptions) -> Result<String> {
        match region(options).await? {
            Some(region) => Ok(format!("region {region}")),
            None if options.base_url.is_some() && options.api_key.is_some() => Ok("it has a base URL".into()),
            None => Err(invalid("set AWS_REGION")),
        }
    }

    fn credential_source(&self) -> Result<String, &'static str> {
        Aws::source()
            .ok_or("set AWS_BEARER_TOKEN_BEDROCK, AWS_ACCESS_KEY_ID or AWS_PROFILE, unless this instance has a role")
    }
}

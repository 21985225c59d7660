//! Where a model's routes are.

use std::sync::Arc;

use art_core::{Error, ErrorKind, ProviderConfig, Result};
use art_http::{Endpoint, Signer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// An ARN's colons and slashes are escaped, as AWS's SDKs do.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The endpoint of an `action`, such as `converse`, of the config's model.
pub(crate) fn endpoint(
    config: &ProviderConfig,
    region: Option<&str>,
    signer: Option<Arc<dyn Signer>>,
    action: &str,
) -> Result<Endpoint> {
    let invalid = |why: String| Error::new(ErrorKind::InvalidConfig, format!("{}: {why}", config.provider_name()));
    let default_url = match region {
        Some(region) if is_region(region) => format!("https://bedrock-runtime.{region}.amazonaws.com"),
        Some(other) => return Err(invalid(format!("{other:?} is not an AWS region such as us-east-1"))),
        None if config.options().base_url.is_some() => String::new(),
        None => return Err(invalid("there is no region; set AWS_REGION, or the provider's setting `region`".into())),
    };
    let model = config.model_id();
    if model.trim_matches('.').is_empty() {
        return Err(invalid(format!("{model:?} is not the id of a model")));
    }
    Endpoint::new(config, &default_url, &format!("/model/{}/{action}", utf8_percent_encode(model, ESCAPED)))?
        .with_bearer_key()?
        .with_signer(signer)
        .requiring_key("AWS_BEARER_TOKEN_BEDROCK")
}

/// Words and then a number. It becomes part of a host's name, where `s3` would lead to somebody's bucket.
fn is_region(name: &str) -> bool {
    let Some((words, number)) = name.rsplit_once('-') else { return false };
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    words.split('-').all(is_word) && number.parse::<u8>().is_ok()
}

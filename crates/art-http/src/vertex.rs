//! Where Vertex AI serves a model. Several wires are spoken there.

use std::sync::Arc;

use art_core::{Error, ErrorKind, ProviderConfig, Result};

use crate::{Endpoint, Signer};

/// A project and a location on Google's Vertex AI.
#[derive(Clone, Debug)]
pub struct Vertex {
    project: Option<String>,
    location: String,
    signer: Option<Arc<dyn Signer>>,
}

impl Vertex {
    /// `location` is `global`, a multi-region such as `eu`, or a region. Only an API key works without a project.
    pub fn new(project: Option<&str>, location: &str) -> Result<Self> {
        // The location becomes part of a host's name.
        check("location", location, "-")?;
        if let Some(project) = project {
            check("project", project, "-.:")?;
        }
        Ok(Self { project: project.map(Into::into), location: location.into(), signer: None })
    }

    /// Has `signer` authorise the requests of a config without a key; see [`Endpoint::with_signer`].
    pub fn with_signer(self, signer: Arc<dyn Signer>) -> Self {
        Self { signer: Some(signer), ..self }
    }

    /// The endpoint of `method`, which may have a query, for the config's model. `version` is that of the API, such as
    /// `v1`, and `publisher` is `google` or `anthropic`.
    #[doc(hidden)]
    pub fn endpoint(&self, config: &ProviderConfig, version: &str, publisher: &str, method: &str) -> Result<Endpoint> {
        let model = config.model_id().trim_start_matches("models/");
        check("model", model, "-._@")?;
        let parent = match &self.project {
            Some(project) => format!("{version}/projects/{project}/locations/{}", self.location),
            None => version.into(),
        };
        let path = format!("{parent}/publishers/{publisher}/models/{model}:{method}");
        Endpoint::new(config, &self.base_url(), &path)?
            .with_key_or_token("x-goog-api-key")?
            .with_signer(self.signer.clone())
            .requiring_key("VERTEX_API_KEY")
    }

    fn base_url(&self) -> String {
        match self.location.as_str() {
            "global" => "https://aiplatform.googleapis.com".into(),
            multi_region @ ("us" | "eu") => format!("https://aiplatform.{multi_region}.rep.googleapis.com"),
            region => format!("https://{region}-aiplatform.googleapis.com"),
        }
    }
}

fn check(what: &str, name: &str, marks: &str) -> Result<()> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    if name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    let message =
        format!("{name:?} is no {what} of Vertex AI, whose names have only letters, digits and any of `{marks}`");
    Err(Error::new(ErrorKind::InvalidConfig, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_location_has_its_host() {
        let host = |location| Vertex::new(Some("p"), location).unwrap().base_url();
        assert_eq!(host("global"), "https://aiplatform.googleapis.com");
        assert_eq!(host("eu"), "https://aiplatform.eu.rep.googleapis.com");
        assert_eq!(host("us-east5"), "https://us-east5-aiplatform.googleapis.com");
    }

    #[test]
    fn no_name_can_change_the_host_or_the_route() {
        for wrong in ["", "other.example/", "a#", "a?b", "..", "a/../b"] {
            assert!(Vertex::new(None, wrong).is_err() && Vertex::new(Some(wrong), "global").is_err(), "{wrong}");
            let config = ProviderConfig::new("vertex", wrong);
            let error = Vertex::new(None, "global").unwrap().endpoint(&config, "v1", "google", "predict").unwrap_err();
            assert!(error.message().contains("is no model"), "{error}");
        }
    }
}

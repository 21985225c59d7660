//! The settings that Hugging Face's own tools read from the environment.

use std::{env, fs, path::PathBuf, time::Duration};

use art_core::{AdapterOptions, Error, ErrorKind, Result, Secret};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) downloads: PathBuf,
    pub(crate) conversions: PathBuf,
    pub(crate) endpoint: String,
    pub(crate) token: Option<Secret>,
    pub(crate) offline: bool,
    pub(crate) idle_timeout: Option<Duration>,
}

impl Home {
    pub(crate) fn from_env(folder: Option<PathBuf>, options: &AdapterOptions) -> Result<Self> {
        Self::resolve(folder, options, &|name| env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn resolve(
        folder: Option<PathBuf>,
        options: &AdapterOptions,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let path = |name| variable(name).filter(|_| folder.is_none()).map(expand_tilde);
        let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let root = folder.clone().or_else(|| path("HF_HOME")).or_else(|| Some(user_cache()?.join("huggingface")));
        let root = root.ok_or_else(|| Error::new(ErrorKind::InvalidConfig, "there is no home folder; set HF_HOME"))?;

        let saved_token = || fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| root.join("token"))).ok();
        // The user's own token goes only to the hub that the user's own environment names.
        let own_token = options.base_url.is_none().then(|| variable("HF_TOKEN").or_else(saved_token)).flatten();
        let own_token = own_token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let endpoint = options.base_url.clone().or_else(|| variable("HF_ENDPOINT"));
        let is_true = |value: String| ["1", "on", "yes", "true"].contains(&value.to_ascii_lowercase().as_str());
        Ok(Self {
            downloads: path("HF_HUB_CACHE").unwrap_or_else(|| root.join("hub")),
            conversions: path("HF_ASSETS_CACHE").unwrap_or_else(|| root.join("assets")).join("art"),
            endpoint: endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/').into(),
            token: options.api_key.clone().or(own_token.map(Secret::from)),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_true),
            idle_timeout: options.idle_timeout.or_else(|| {
                let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT")?.parse().ok().filter(|&seconds| seconds > 0)?;
                Some(Duration::from_secs(seconds))
            }),
        })
    }
}

/// No shell has seen a path that comes from a configuration file, or from after the colon in `embedded:~/model`.
pub(crate) fn expand_tilde(path: String) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home(options: &AdapterOptions, variables: &[(&str, &str)]) -> Home {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Home::resolve(None, options, &variable).unwrap()
    }

    #[test]
    fn the_standard_variables_apply() {
        let plain = home(&AdapterOptions::new(), &[("XDG_CACHE_HOME", "/x"), ("HF_HUB_OFFLINE", "0")]);
        assert_eq!((plain.downloads, &*plain.endpoint), ("/x/huggingface/hub".into(), DEFAULT_ENDPOINT));
        assert!(!plain.offline);

        let variables =
            [("HF_HOME", "/h"), ("HF_HUB_CACHE", "/c"), ("HF_ENDPOINT", "http://m/"), ("HF_HUB_OFFLINE", "True")];
        let set = home(&AdapterOptions::new(), &variables);
        assert_eq!((set.downloads, set.conversions), ("/c".into(), "/h/assets/art".into()));
        assert_eq!((&*set.endpoint, set.offline), ("http://m", true));
    }

    #[test]
    fn the_users_token_does_not_follow_a_base_url() {
        let variables = [("HF_HOME", "/h"), ("HF_TOKEN", "hf_1\n")];
        assert_eq!(home(&AdapterOptions::new(), &variables).token.unwrap().expose(), "hf_1");
        assert!(home(&AdapterOptions::new().with_base_url("http://other"), &variables).token.is_none());
    }
}

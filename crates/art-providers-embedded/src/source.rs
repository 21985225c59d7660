//! From a model's name to a GGUF file on this machine.

use std::{
    fs,
    path::{Path, PathBuf},
};

use art_core::Result;
use sha2::{Digest, Sha256};

use crate::{
    blocking,
    convert::{self, CONFIG, Config, GENERATION_CONFIG, TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, weight_files},
    error::IoContext,
    hub::{self, Cache, Home, Hub, HubName, Layout},
    progress::Reporter,
};

/// Ends the name of a converted file. The number goes up when the conversion writes something else.
const CONVERTED: &str = "v1.q8_0.gguf";

const LAYOUT: Layout = Layout {
    required: &[CONFIG, TOKENIZER],
    optional: &[TOKENIZER_CONFIG, GENERATION_CONFIG, TEMPLATE],
    check_config: |folder| Config::read(folder).map(drop),
    advice: "name a repository with safetensors weights, or a file as owner/name/FILE.gguf",
};

pub(crate) enum Source {
    File(PathBuf),
    Folder(PathBuf),
    Hub(HubName),
}

impl Source {
    /// What exists on this machine comes before a hub repository of the same name.
    pub(crate) fn parse(model: &str) -> Result<Self> {
        match hub::expand_tilde(model.into()) {
            path if path.is_dir() => Ok(Self::Folder(path)),
            path if path.is_file() => Ok(Self::File(path)),
            _ => HubName::parse(model).map(Self::Hub),
        }
    }

    /// The file, if it needs neither download nor conversion.
    pub(crate) fn ready(&self, home: &Home) -> Option<PathBuf> {
        let path = match self {
            Self::File(path) => path.clone(),
            Self::Folder(folder) => converted_folder(home, folder).ok()?,
            Self::Hub(name) => hub_file(home, name, &Cache::new(home, name).commit()?),
        };
        path.is_file().then_some(path)
    }

    pub(crate) async fn prepare(&self, home: &Home, report: &Reporter) -> Result<PathBuf> {
        if let Some(path) = self.ready(home) {
            return Ok(path);
        }
        let (folder, target) = match self {
            Self::File(path) => return Ok(path.clone()),
            Self::Folder(folder) => (folder.clone(), converted_folder(home, folder)?),
            Self::Hub(name) => {
                let commit = Hub::new(home, name, &LAYOUT, report).snapshot().await?;
                (Cache::new(home, name).snapshot(&commit), hub_file(home, name, &commit))
            }
        };
        if target.is_file() {
            return Ok(target);
        }
        let lock = hub::lock(&target.with_file_name(".lock"), report).await?;
        let report = report.clone();
        let replaces_older = matches!(self, Self::Folder(_));
        blocking::run(move |abandoned| {
            let _lock = lock;
            if !target.is_file() {
                convert::convert(&folder, &target, &report, abandoned)?;
            }
            if replaces_older {
                remove_other_conversions(&target);
            }
            Ok(target)
        })
        .await
    }
}

fn hub_file(home: &Home, name: &HubName, commit: &str) -> PathBuf {
    match &name.gguf_file {
        Some(file) => Cache::new(home, name).snapshot(commit).join(file),
        None => home.conversions.join(name.folder()).join(format!("{commit}.{CONVERTED}")),
    }
}

/// Named after the folder's place and its files' sizes and times, so that a changed model is converted again.
fn converted_folder(home: &Home, folder: &Path) -> Result<PathBuf> {
    let place = folder.canonicalize().cannot("open", folder)?;
    let weights = weight_files(folder)?;
    let mut contents = Sha256::new();
    for name in LAYOUT.required.iter().chain(LAYOUT.optional).copied().chain(weights.iter().map(String::as_str)) {
        let file = fs::metadata(folder.join(name)).ok();
        let modified = file.as_ref().and_then(|file| file.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok());
        contents.update(file.map_or(0, |file| file.len()).to_le_bytes());
        contents.update(modified.unwrap_or_default().as_nanos().to_le_bytes());
    }
    let place = hub::hex(&Sha256::digest(place.as_os_str().as_encoded_bytes())[..8]);
    let file = format!("{}.{CONVERTED}", hub::hex(&contents.finalize()[..8]));
    Ok(home.conversions.join(format!("folder--{place}")).join(file))
}

/// Conversions of a folder's earlier contents would never be used again.
fn remove_other_conversions(current: &Path) {
    let Some(folder) = current.parent() else { return };
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        let path = entry.path();
        if path != current && path.extension().is_some_and(|extension| extension == "gguf") {
            let _ = fs::remove_file(path);
        }
    }
}

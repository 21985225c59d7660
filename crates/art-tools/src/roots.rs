//! The folders that tools may touch, and where a model's path leads.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use art_core::ToolContext;

const MAX_PATH_BYTES: usize = 4096;

/// The host's folders; if it set none, the context's working directory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Roots(Option<Arc<[PathBuf]>>);

/// A path under a root, with `..` and links resolved. Its last components need not exist.
pub(crate) struct Resolved {
    pub(crate) root: PathBuf,
    pub(crate) relative: PathBuf,
    is_through_link: bool,
    root_is_working_directory: bool,
}

impl Resolved {
    #[cfg_attr(not(feature = "files"), allow(dead_code))]
    pub(crate) fn root_shown(&self) -> String {
        if self.root_is_working_directory { ".".into() } else { self.root.display().to_string() }
    }

    /// A line for a preview if a link makes the path lead elsewhere than it reads, or else nothing.
    pub(crate) fn link_note(&self) -> String {
        if !self.is_through_link {
            return String::new();
        }
        format!("A link leads to {}.\n", self.root.join(&self.relative).display())
    }
}

impl Roots {
    pub(crate) fn canonical(&self, context: &ToolContext) -> Result<Vec<PathBuf>, String> {
        let canonical = |root: &Path| {
            root.canonicalize().map_err(|error| format!("The folder {} cannot be used: {error}.", root.display()))
        };
        match &self.0 {
            Some(roots) => roots.iter().map(|root| canonical(root)).collect(),
            None => Ok(vec![canonical(working_directory(context))?]),
        }
    }

    /// A path outside the roots gets one answer, whether it exists or not.
    pub(crate) fn resolve(&self, path: &str, context: &ToolContext) -> Result<Resolved, String> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes and no NUL character."));
        }
        if path == "~" || path.starts_with("~/") {
            return Err("`~` is not expanded. Give a path relative to the working directory.".into());
        }
        let roots = self.canonical(context)?;
        let full = working_directory(context).join(path);
        let real =
            full.ancestors().find_map(|known| Some((known.canonicalize().ok()?, full.strip_prefix(known).ok()?)));
        let (mut real, missing) = real.ok_or_else(|| outside(path, &roots))?;
        real.extend(missing);
        let is_ours = |place: &&Path| working_directory(context).starts_with(place);
        let is_through_link = full.ancestors().filter(|place| !is_ours(place)).any(Path::is_symlink);
        let under = |root: &PathBuf| {
            let relative = real.strip_prefix(root).ok()?.into();
            let root_is_working_directory = working_directory(context).canonicalize().is_ok_and(|it| it == *root);
            Some(Resolved { relative, root: root.clone(), is_through_link, root_is_working_directory })
        };
        let resolved = roots.iter().find_map(under).ok_or_else(|| outside(path, &roots))?;
        if missing.components().any(|component| component == Component::ParentDir) {
            return Err(format!("`{path}` leads through a folder that does not exist. Write it without `..`."));
        }
        Ok(resolved)
    }
}

impl FromIterator<PathBuf> for Roots {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(roots: I) -> Self {
        Self(Some(roots.into_iter().collect()))
    }
}

fn working_directory(context: &ToolContext) -> &Path {
    let directory = context.working_directory();
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

fn outside(path: &str, roots: &[PathBuf]) -> String {
    let roots = roots.iter().map(|root| root.display().to_string()).collect::<Vec<_>>().join(", ");
    let name = Path::new(path).file_name().map_or(".".into(), |name| name.to_string_lossy());
    format!(
        "`{path}` is outside the allowed folders ({roots}). Give a path relative to the working directory, such as \
         `{name}`."
    )
}

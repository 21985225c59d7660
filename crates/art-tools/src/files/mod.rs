//! The file tools. Each works on a blocking thread, through a handle that cannot leave its root.

mod diff;
mod line_ends;
pub(crate) mod list;
mod nearest;
pub(crate) mod patch;
mod place;
pub(crate) mod read;
#[cfg(feature = "search")]
pub(crate) mod search;
mod text;
pub(crate) mod write;

use art_core::{CancelToken, Effect, ToolCategory, ToolContext, ToolSpec};
use futures_util::{FutureExt, future::BoxFuture};

use self::place::Place;
use crate::{roots::Roots, sanitise::MAX_OUTPUT_BYTES};

const MAX_FILE_BYTES: u64 = 10 << 20;
/// Leaves room for the note that says how to go on, which truncation would cut off.
const PAGE_BYTES: usize = MAX_OUTPUT_BYTES - 2_000;

type Outcome<T = String> = Result<T, String>;

/// One call of a file tool.
struct Job {
    roots: Roots,
    context: ToolContext,
    abandoned: CancelToken,
}

impl Job {
    fn locate(&self, path: &str) -> Outcome<Place> {
        let path = if path.is_empty() { "." } else { path };
        Place::open(path, self.roots.resolve(path, &self.context)?)
    }

    /// A blocking thread cannot be stopped from outside, so long work must call this.
    fn check_cancelled(&self) -> Outcome<()> {
        if self.abandoned.is_cancelled() { Err("The call was cancelled.".into()) } else { Ok(()) }
    }
}

struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Makes blocking `work` into the function of a tool.
fn blocking<A: Send + 'static, T: Send + 'static>(
    roots: &Roots,
    work: fn(A, &Job) -> Outcome<T>,
) -> impl Fn(A, ToolContext) -> BoxFuture<'static, Outcome<T>> + use<A, T> {
    let roots = roots.clone();
    move |arguments, context| {
        let job = Job { roots: roots.clone(), context, abandoned: CancelToken::new() };
        Box::pin(async move {
            let _guard = CancelOnDrop(job.abandoned.clone());
            let finished = tokio::task::spawn_blocking(move || work(arguments, &job)).await;
            finished.map_err(|error| format!("The tool failed: {error}"))?
        })
    }
}

/// Makes blocking `work` into the preview of a tool.
fn previewing<A: Send + 'static>(
    roots: &Roots,
    work: fn(A, &Job) -> Outcome,
) -> impl Fn(A, ToolContext) -> BoxFuture<'static, Option<String>> + use<A> {
    let work = blocking(roots, work);
    move |arguments, context| {
        let shown =
            |outcome: Outcome| Some(outcome.unwrap_or_else(|fault| format!("As things are, it fails: {fault}")));
        work(arguments, context).map(shown).boxed()
    }
}

fn reading(spec: ToolSpec) -> ToolSpec {
    spec.with_category(ToolCategory::FileSystem).with_effect(Effect::ReadFiles).read_only()
}

fn writing(spec: ToolSpec) -> ToolSpec {
    spec.with_category(ToolCategory::FileSystem).with_effect(Effect::WriteFiles)
}

//! Tools made from async functions.

use std::{fmt, sync::Arc, time::Duration};

use art_core::{Schema, Steps, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use futures_util::{
    FutureExt,
    future::{BoxFuture, ready},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::IntoToolOutput;

type Run = dyn Fn(Value, &ToolContext) -> Result<BoxFuture<'static, ToolOutput>, String> + Send + Sync;
type Preview = dyn Fn(&Value, &ToolContext) -> BoxFuture<'static, Option<String>> + Send + Sync;
type GrantScope = fn(&Value, &ToolContext) -> Option<String>;

/// A tool made from an async function whose argument derives `Deserialize` and `JsonSchema`.
///
/// With `#[serde(deny_unknown_fields)]` on that type, an unknown argument is refused and the nearest known one named.
///
/// ```
/// use art_core::{Effect, ToolContext};
/// use art_tools::FnTool;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Note {
///     /// What to write down.
///     text: String,
/// }
///
/// async fn save(note: Note, context: ToolContext) -> std::io::Result<&'static str> {
///     std::fs::write(context.working_directory().join("note.txt"), note.text)?;
///     Ok("Saved.")
/// }
///
/// let tool = FnTool::new_with_context("save_note", "Saves a note.", save)
///     .with_spec(|spec| spec.with_effect(Effect::WriteFiles).idempotent());
/// ```
#[derive(Clone)]
pub struct FnTool {
    spec: ToolSpec,
    run: Arc<Run>,
    preview: Option<Arc<Preview>>,
    check: fn(&Value) -> Result<(), String>,
    pub(crate) grant_scope: GrantScope,
}

impl FnTool {
    /// A tool that calls `function` with the model's arguments.
    pub fn new<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoToolOutput> + Send + 'static,
    {
        Self::new_with_context(name, description, move |arguments, _| function(arguments))
    }

    /// A tool that calls `function` with the model's arguments and the call's context.
    pub fn new_with_context<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoToolOutput> + Send + 'static,
    {
        let run = move |arguments: Value, context: &ToolContext| {
            let arguments = read(&arguments).map_err(|fault| format!("Wrong arguments: {fault}."))?;
            Ok(function(arguments, context.clone()).map(IntoToolOutput::into_tool_output).boxed())
        };
        Self {
            spec: ToolSpec::new(name, description, parameters::<A>()),
            run: Arc::new(run),
            preview: None,
            check: |arguments| read::<A>(arguments).map(drop),
            grant_scope: |_, _| None,
        }
    }

    /// A tool that is a durable function: it does its work through [`Steps`], and survives a crash or a wait half-way.
    ///
    /// Its [time limit](ToolSpec::with_timeout) holds for each time that it is entered, and is an hour.
    pub fn durable<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, Steps) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoToolOutput> + Send + 'static,
    {
        let tool = Self::new_with_context(name, description, move |arguments, context| {
            let work = Steps::of(&context).map(|steps| function(arguments, steps));
            async { Ok::<_, art_core::Error>(work?.await) }
        });
        tool.with_spec(|spec| spec.durable().with_timeout(Duration::from_secs(3600)))
    }

    /// Changes what the tool says about itself, as in `with_spec(ToolSpec::read_only)`.
    pub fn with_spec(self, change: impl FnOnce(ToolSpec) -> ToolSpec) -> Self {
        Self { spec: change(self.spec), ..self }
    }

    /// Sets what the person who is asked to approve a call is shown. `describe` must change nothing.
    pub fn with_preview<A, F>(self, describe: impl Fn(A, ToolContext) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output = Option<String>> + Send + 'static,
    {
        let preview = move |arguments: &Value, context: &ToolContext| match read(arguments) {
            Ok(arguments) => describe(arguments, context.clone()).boxed(),
            Err(fault) => {
                ready(Some(format!("No preview. Wrong arguments: {fault}. The call has: {arguments}"))).boxed()
            }
        };
        Self { preview: Some(Arc::new(preview)), ..self }
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput {
        match (self.run)(arguments, context) {
            Ok(work) => work.await,
            Err(fault) => ToolOutput::error(fault),
        }
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        self.preview.as_ref()?(arguments, context).await
    }

    fn check_arguments(&self, arguments: &Value) -> Result<(), String> {
        (self.check)(arguments)
    }

    fn grant_scope(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        (self.grant_scope)(arguments, context)
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FnTool").field("name", &self.spec.name).finish_non_exhaustive()
    }
}

/// The schema of a tool's arguments, without the Rust type's own name and comment, which mean nothing to a model.
fn parameters<A: DeserializeOwned + JsonSchema>() -> Value {
    let mut schema = Schema::of::<A>().json().clone();
    if schema["type"] == "null" {
        schema = json!({"type": "object"});
    }
    if let Some(root) = schema.as_object_mut() {
        root.retain(|keyword, _| keyword != "title" && keyword != "description");
        if root.get("type").is_some_and(|kind| kind == "object") {
            root.entry("properties").or_insert_with(|| json!({}));
        }
    }
    schema
}

/// Arguments as their Rust type. `()` and unit structs stand for no arguments.
fn read<A: DeserializeOwned>(arguments: &Value) -> Result<A, String> {
    A::deserialize(arguments).or_else(|error| A::deserialize(Value::Null).map_err(|_| error.to_string()))
}

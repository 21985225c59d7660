use std::{fs, path::PathBuf};

use art_core::{Tool, ToolCall, ToolContext, ToolOutput};
use art_tools::{Builtins, FnTool, ToolRegistry};
use serde_json::Value;
use tempfile::TempDir;

/// A tool without arguments that always gives `output`.
pub(crate) fn fixed(name: &str, output: ToolOutput) -> FnTool {
    FnTool::new(name, "A test tool.", move |(): ()| std::future::ready(output.clone()))
}

pub(crate) fn holding(tool: impl Tool + 'static) -> ToolRegistry {
    ToolRegistry::new().with(tool).unwrap()
}

pub(crate) async fn shown(
    registry: &ToolRegistry,
    name: &str,
    arguments: impl ToString,
    context: &ToolContext,
) -> String {
    registry.call(&ToolCall::new(name, arguments.to_string()), context).await.render().into_owned()
}

#[track_caller]
pub(crate) fn assert_error(shown: &str, words: &str) {
    assert!(shown.starts_with("[ERROR]") && shown.contains(words), "expected an error with {words:?}: {shown}");
}

pub(crate) fn github_token() -> String {
    format!("ghp_{}", "x9Y8".repeat(9))
}

/// A working directory, `work`, in a folder that is outside the root.
pub(crate) struct Folder {
    pub(crate) outside: TempDir,
    pub(crate) builtins: Builtins,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self { outside: tempfile::tempdir().unwrap(), builtins: Builtins::new() };
        fs::create_dir(folder.path("")).unwrap();
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.outside.path().join("work").join(name)
    }

    pub(crate) fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn context(&self) -> ToolContext {
        ToolContext::new().with_autonomous(false).with_working_directory(self.path(""))
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> String {
        shown(&self.builtins.registry([tool]).unwrap(), tool, arguments, &self.context()).await
    }

    pub(crate) async fn preview(&self, tool: &str, arguments: Value) -> String {
        self.builtins.tool(tool).unwrap().preview(&arguments, &self.context()).await.unwrap()
    }
}

/// `text`, which has `\n` line ends and only Latin-1 letters, in each form that people save it in.
pub(crate) fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let encodings = |text: String| {
        let marked = format!("\u{feff}{text}");
        [
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.chars().map(|letter| u8::try_from(letter).unwrap()).collect(),
            marked.into_bytes(),
            text.into_bytes(),
        ]
    };
    let endings = [text, text.trim_end()].into_iter();
    endings.flat_map(|text| ["\n", "\r\n", "\r"].map(|end| text.replace('\n', end))).flat_map(encodings).collect()
}

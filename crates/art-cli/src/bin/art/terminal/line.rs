//! Reads a line from the person, with editing and history.

use std::path::PathBuf;

use rustyline::{Behavior, Config, DefaultEditor, error::ReadlineError};

use crate::interrupt::termination;

pub(crate) enum Line {
    Text(String),
    /// Ctrl-C.
    Interrupted,
    /// Ctrl-D, the end of the input, or the process was told to end.
    Closed,
}

#[derive(Clone, Default)]
pub(crate) struct LineEditor {
    pub(crate) history: Option<PathBuf>,
}

impl LineEditor {
    pub(crate) async fn read(&self, prompt: &'static str) -> Line {
        self.read_with_draft(prompt, String::new()).await
    }

    /// Reads a line that begins as `draft`.
    pub(crate) async fn read_with_draft(&self, prompt: &'static str, draft: String) -> Line {
        let editor = self.clone();
        tokio::select! {
            read = tokio::task::spawn_blocking(move || editor.read_blocking(prompt, &draft)) => match read {
                Ok(Ok(text)) => Line::Text(text),
                Ok(Err(ReadlineError::Interrupted)) => Line::Interrupted,
                Ok(Err(ReadlineError::Eof)) | Err(_) => Line::Closed,
                Ok(Err(error)) => {
                    super::error(&format!("cannot read the input: {error}"));
                    Line::Closed
                }
            },
            () = termination().cancelled() => Line::Closed,
        }
    }

    /// The editor lives for one line, because it takes over Ctrl-C while it does.
    fn read_blocking(&self, prompt: &str, draft: &str) -> rustyline::Result<String> {
        if !super::can_ask() {
            return std::io::stdin().lines().next().ok_or(ReadlineError::Eof)?.map_err(Into::into);
        }
        let mut editor = DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).build())?;
        // History is a convenience: a file that is missing or cannot be written must not end the chat.
        if let Some(file) = &self.history {
            let _ = editor.load_history(file);
        }
        let line = editor.readline_with_initial(prompt, (draft, ""))?;
        if let Some(file) = &self.history {
            let _ = editor.add_history_entry(&line).and_then(|_| editor.append_history(file));
        }
        Ok(line)
    }
}

//! Shows a command's output while it runs.

use std::{fmt, sync::Arc};

use art_core::{ToolContext, masking::shapes};

/// A line that grows beyond this is left out, since a secret could lie across any cut.
const LONGEST_LINE: usize = 16 << 10;

/// Is given the output of `shell` commands as it comes. Add it to a run as a
/// [dependency](ToolContext::with_dependency).
///
/// It gets whole lines of both streams, with the context of the call. A stream's lines end before the first that looks
/// like a secret. They are not stored, and no hook has seen them.
#[derive(Clone)]
pub struct ShellWatcher(Arc<Show>);

type Show = dyn Fn(&str, &ToolContext) + Send + Sync;

impl ShellWatcher {
    /// `show` gets one or more lines at a time, and must not block.
    pub fn new(show: impl Fn(&str, &ToolContext) + Send + Sync + 'static) -> Self {
        Self(Arc::new(show))
    }
}

impl fmt::Debug for ShellWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShellWatcher(..)")
    }
}

/// Passes one stream on to a watcher.
pub(super) struct Relay {
    watcher: ShellWatcher,
    context: ToolContext,
    open_line: Vec<u8>,
    skips_open_line: bool,
    has_seen_secret: bool,
}

impl Relay {
    pub(super) fn of(context: &ToolContext) -> Option<Self> {
        let watcher = context.dependency::<ShellWatcher>().ok()?.clone();
        Some(Self {
            watcher,
            context: context.clone(),
            open_line: Vec::new(),
            skips_open_line: false,
            has_seen_secret: false,
        })
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.has_seen_secret {
            return;
        }
        // A progress bar ends its lines with a carriage return.
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        self.open_line.extend(bytes);
        let whole = match self.open_line.iter().rposition(is_line_end) {
            Some(last) => last + 1,
            None if self.open_line.len() > LONGEST_LINE => self.open_line.len(),
            None => return,
        };
        let taken: Vec<u8> = self.open_line.drain(..whole).collect();
        let text = String::from_utf8_lossy(&taken);
        self.has_seen_secret = shapes::in_text(&text).is_some();
        let Some((_, later_lines)) = text.split_once(['\n', '\r']) else {
            self.skips_open_line = true;
            return;
        };
        let lines = if std::mem::take(&mut self.skips_open_line) { later_lines } else { &text };
        if !self.has_seen_secret && !lines.is_empty() {
            (self.watcher.0)(lines, &self.context);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    fn relayed(pieces: &[&str]) -> String {
        let shown = Arc::new(Mutex::new(String::new()));
        let screen = shown.clone();
        let watcher = ShellWatcher::new(move |lines, _| screen.lock().unwrap().push_str(lines));
        let mut relay = Relay::of(&ToolContext::new().with_dependency(watcher)).unwrap();
        pieces.iter().for_each(|piece| relay.push(piece.as_bytes()));
        shown.lock().unwrap().clone()
    }

    #[test]
    fn only_whole_lines_of_a_bounded_length_are_passed_on() {
        assert_eq!(relayed(&["on", "e\n50%\rtw"]), "one\n50%\r");
        assert_eq!(relayed(&["one\n", &"x".repeat(LONGEST_LINE + 1), "x\ntwo\n"]), "one\ntwo\n");
    }

    #[test]
    fn nothing_follows_a_secret() {
        assert_eq!(relayed(&["one\n-----BEGIN PRIV", "ATE KEY-----\n", "MIIEvQIBADANBg\n"]), "one\n");
    }
}

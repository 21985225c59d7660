//! Makes lines of the keys that are typed during a run.

use std::collections::VecDeque;

const CTRL_D: char = '\u{4}';
const CTRL_U: char = '\u{15}';
const CTRL_W: char = '\u{17}';
const BACKSPACE: [char; 2] = ['\u{8}', '\u{7f}'];

/// What a person has typed and nothing has acted on.
#[derive(Default)]
pub(crate) struct Typed {
    pub(crate) lines: VecDeque<String>,
    /// The line that has had no Enter yet.
    pub(crate) draft: String,
    /// The first bytes of a character.
    unfinished: Vec<u8>,
}

impl Typed {
    pub(super) fn press(&mut self, keys: &[u8]) {
        let mut keys = [&std::mem::take(&mut self.unfinished), keys].concat();
        if let Some(cut) = std::str::from_utf8(&keys).err().filter(|error| error.error_len().is_none()) {
            self.unfinished = keys.split_off(cut.valid_up_to());
        }
        let text = String::from_utf8_lossy(&keys);
        let mut keys = console::strip_ansi_codes(&text).chars().collect::<VecDeque<_>>();
        while let Some(key) = keys.pop_front() {
            match key {
                // Lines that come at once were pasted, and are one message.
                '\n' | '\r' if keys.iter().any(|key| matches!(key, '\n' | '\r')) && !self.draft.starts_with('/') => {
                    self.draft.push('\n');
                }
                '\n' | '\r' => self.enter(),
                CTRL_D if self.draft.is_empty() => self.lines.push_back("/exit".into()),
                CTRL_U => self.draft.clear(),
                CTRL_W => self.draft.truncate(self.draft.trim_end().trim_end_matches(|it| it != ' ').len()),
                _ if BACKSPACE.contains(&key) => drop(self.draft.pop()),
                _ if key.is_control() && key != '\t' => {}
                _ => self.draft.push(key),
            }
        }
    }

    fn enter(&mut self) {
        let line = std::mem::take(&mut self.draft);
        if !line.trim().is_empty() {
            self.lines.push_back(line.trim_matches('\n').to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_a_line_and_pasted_lines_stay_together() {
        let mut typed = Typed::default();
        let pieces: [&[u8]; 8] = [
            b"no\x15in red",
            b"\x17bluf\x7fe\x1b[A \xc3",
            b"\xa9\n",
            b"\n",
            b"a\nb\n",
            b"/cost\n/new\n",
            b"\x04",
            b"and",
        ];
        pieces.iter().for_each(|keys| typed.press(keys));
        assert_eq!(typed.lines, ["in blue é", "a\nb", "/cost", "/new", "/exit"]);
        assert_eq!(typed.draft, "and");
    }
}

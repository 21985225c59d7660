//! The lines of a chat that are not messages.

use art_core::ProviderConfig;

use crate::exit::Failure;

pub(super) const HELP: &str = "\
/model [PROVIDER:MODEL]  Show the model, or go on with another
/compact                 Replace the conversation so far with a summary
/undo                    Take back the last turn, but not what its tools did
/cost                    Show the tokens and the cost of this thread
/new                     Begin a new thread
/help                    Show this list
/exit                    End the chat, as Ctrl-D does

A line that you type during an answer steers it. Ctrl-C stops the answer.";

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    Help,
    Model(Option<ProviderConfig>),
    Compact,
    Undo,
    Cost,
    New,
    Exit,
}

impl Command {
    /// `None` for a message, which may begin with a path.
    pub(super) fn parse(line: &str) -> Option<Result<Self, Failure>> {
        let line = line.trim().strip_prefix('/')?;
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let command = match name {
            "model" if !rest.is_empty() => {
                return Some(rest.parse().map(|model| Self::Model(Some(model))).map_err(Into::into));
            }
            "model" => Self::Model(None),
            "help" | "?" => Self::Help,
            "compact" => Self::Compact,
            "undo" => Self::Undo,
            "cost" => Self::Cost,
            "new" => Self::New,
            "exit" | "quit" => Self::Exit,
            _ if line.chars().all(char::is_alphabetic) => {
                return Some(Err(Failure::usage(format!("there is no command /{name}; /help lists them"))));
            }
            _ => return None,
        };
        Some(if rest.is_empty() { Ok(command) } else { Err(Failure::usage(format!("/{name} takes nothing after it"))) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_message_and_a_wrong_command_is_explained() {
        let parse =
            |line| Command::parse(line).map(|parsed| parsed.map_err(|failure| failure.error.message().to_owned()));
        assert_eq!(parse(" /model  a:b:c "), Some(Ok(Command::Model(Some(ProviderConfig::new("a", "b:c"))))));
        for message in ["undo", "/etc/hosts", "/tmp is full"] {
            assert_eq!(parse(message), None, "{message}");
        }
        for (wrong, cause) in
            [("/udno", "no command /udno"), ("/undo 2", "takes nothing"), ("/model x", "PROVIDER:MODEL")]
        {
            assert!(parse(wrong).unwrap().unwrap_err().contains(cause), "{wrong}");
        }
    }
}

//! Reads the prompt, attachments and schema that a command names.

use std::{fs::File, io::Read, path::Path};

use art_core::{Message, Part, Role, Schema};
use art_runtime::decode_text;

use crate::{args::Question, exit::Failure, terminal};

const MOST_MIB: u64 = 32;

pub(crate) fn message(question: &Question) -> Result<Message, Failure> {
    let attached = question.attach.iter().filter(|file| file.as_os_str() == "-").count();
    if attached + usize::from(question.prompt == "-") > 1 {
        return Err(Failure::usage("standard input can be read only once; give - as the prompt or as one --attach"));
    }
    let text = match question.prompt.as_str() {
        "-" => standard_input()?.trim_end().to_owned(),
        given => given.to_owned(),
    };
    let mut parts = question.attach.iter().map(|file| attachment(file)).collect::<Result<Vec<_>, _>>()?;
    if !text.trim().is_empty() {
        parts.push(Part::text(text));
    }
    Ok(Message::new(Role::User, parts))
}

/// Warns if something is piped in that the command does not read. It does not peek, since that could block.
pub(crate) fn warn_of_ignored_pipe(question: &Question, schema: Option<&Path>) {
    let is_input = |file: &Path| ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|name| file.as_os_str() == *name);
    let is_read = question.prompt == "-" || question.attach.iter().map(AsRef::as_ref).chain(schema).any(is_input);
    if !is_read && is_piped() {
        terminal::warn(
            "standard input is ignored; add `--attach -` to send it with the prompt, or give - as the prompt",
        );
    }
}

#[cfg(unix)]
fn is_piped() -> bool {
    use std::os::{fd::AsFd, unix::fs::FileTypeExt};
    let input = std::io::stdin().as_fd().try_clone_to_owned().and_then(|input| File::from(input).metadata());
    input.is_ok_and(|input| input.file_type().is_fifo() || input.is_file() && input.len() > 0)
}

#[cfg(not(unix))]
fn is_piped() -> bool {
    false
}

pub(crate) fn standard_input() -> Result<String, Failure> {
    text("standard input", None, MOST_MIB)
}

pub(crate) fn text_file(file: &Path) -> Result<String, Failure> {
    text(&file.display().to_string(), Some(file), MOST_MIB)
}

/// The text of `file`, or of standard input if there is none.
pub(crate) fn text(name: &str, file: Option<&Path>, most_mib: u64) -> Result<String, Failure> {
    let bytes = match file {
        Some(file) => read(name, File::open(file), most_mib)?,
        None => read(name, Ok(std::io::stdin()), most_mib)?,
    };
    Ok(decode_text(name, &bytes)?)
}

pub(crate) fn require_text(message: &Message) -> Result<(), Failure> {
    if message.parts().is_empty() { Err(Failure::usage("the prompt is empty")) } else { Ok(()) }
}

pub(crate) fn schema(file: Option<&Path>) -> Result<Option<Schema>, Failure> {
    let Some(file) = file else { return Ok(None) };
    let name = file.display().to_string();
    let text = text_file(file)?;
    let json = serde_json::from_str(&text).map_err(|error| Failure::usage(format!("{name} is not JSON: {error}")))?;
    Ok(Some(Schema::compile(json).map_err(|error| error.map_message(|cause| format!("{name} is {cause}")))?))
}

fn attachment(file: &Path) -> Result<Part, Failure> {
    if file.as_os_str() == "-" {
        let bytes = read("standard input", Ok(std::io::stdin()), MOST_MIB)?;
        if bytes.trim_ascii().is_empty() {
            return Err(Failure::usage("standard input is empty, so `--attach -` has nothing to attach"));
        }
        return Ok(Part::from_file("standard input", &bytes)?);
    }
    let name = file.file_name().unwrap_or(file.as_os_str()).to_string_lossy();
    Ok(Part::from_file(&name, &read(&file.display().to_string(), File::open(file), MOST_MIB)?)?)
}

fn read(name: &str, source: std::io::Result<impl Read>, most_mib: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take((most_mib << 20) + 1).read_to_end(&mut bytes)) {
        Err(error) => Err(Failure::usage(format!("cannot read {name}: {error}"))),
        Ok(size) if size as u64 > most_mib << 20 => {
            Err(Failure::usage(format!("{name} is larger than {most_mib} MiB")))
        }
        Ok(_) => Ok(bytes),
    }
}

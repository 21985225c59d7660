//! Reads the prompt, attachments and schema that a command names.

use std::{fs::File, io::Read, path::Path};

use art_core::{Message, Part, Role, Schema};
use art_runtime::decode_text;

use crate::{args::Question, exit::Failure};

const MOST_MIB: u64 = 32;

pub(crate) fn message(question: &Question) -> Result<Message, Failure> {
    let text = match question.prompt.as_str() {
        "-" => standard_input()?.trim_end().to_owned(),
        given => given.to_owned(),
    };
    let mut parts = question.attach.iter().map(|file| attachment(file)).collect::<Result<Vec<_>, _>>()?;
    parts.extend((!text.trim().is_empty()).then(|| Part::text(text)));
    Ok(Message::new(Role::User, parts))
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

//! A model's own Jinja chat template, rendered as the transformers library does.

use std::io;

use art_core::{Error, ErrorKind, Result};
use minijinja::{Environment, Value, context, syntax::SyntaxConfig};

use crate::error::{internal, unsupported};

const NAME: &str = "chat";
/// A template comes with the model, so it may loop without end.
const MAX_INSTRUCTIONS: u64 = 20_000_000;
/// One instruction can write text of any length.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) content: String,
}

pub(crate) struct ChatTemplate(Environment<'static>);

impl ChatTemplate {
    pub(crate) fn new(source: Option<&str>, bos_token: &str, eos_token: &str) -> Result<Self> {
        let source = source.ok_or_else(|| unsupported("it has no chat template; choose an instruction-tuned model"))?;
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().map_err(internal)?);
        jinja.set_fuel(Some(MAX_INSTRUCTIONS));
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<Value, minijinja::Error> {
            Err(minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, message))
        });
        jinja.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(format, jiff::Timestamp::now())
                .map_err(|error| minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, error.to_string()))
        });
        jinja.add_global("bos_token", bos_token);
        jinja.add_global("eos_token", eos_token);
        jinja
            .add_template_owned(NAME, without_generation_tags(source))
            .map_err(|error| unsupported(format!("its chat template cannot be read: {error}")))?;
        Ok(Self(jinja))
    }

    /// The text of the conversation, up to where the assistant's next words go.
    pub(crate) fn render(&self, turns: &[Turn]) -> Result<String> {
        self.render_exactly(turns).or_else(|error| {
            self.render_exactly(&alternating(turns)).map_err(|_| {
                Error::new(ErrorKind::InvalidRequest, format!("the model's chat template refused the prompt: {error}"))
            })
        })
    }

    fn render_exactly(&self, turns: &[Turn]) -> Result<String, minijinja::Error> {
        let messages: Vec<Value> =
            turns.iter().map(|turn| context! { role => turn.role, content => turn.content.as_str() }).collect();
        let (context, mut text) =
            (context! { messages, add_generation_prompt => true, tools => () }, Bounded(Vec::new()));
        self.0.get_template(NAME)?.render_captured_to(context, &mut text).map_err(|error| match error.kind() {
            kind @ minijinja::ErrorKind::WriteFailure => minijinja::Error::new(kind, "it is longer than 64 MiB"),
            _ => error,
        })?;
        Ok(String::from_utf8_lossy(&text.0).into_owned())
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - self.0.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `{% generation %}` only marks text for training, so it becomes a block that does nothing.
fn without_generation_tags(source: &str) -> String {
    ["{% ", "{%- "].iter().fold(source.to_owned(), |source, open| {
        source
            .replace(&format!("{open}generation "), &format!("{open}if true "))
            .replace(&format!("{open}endgeneration "), &format!("{open}endif "))
    })
}

/// The same words for templates that know no system role, or insist that user and assistant take turns.
fn alternating(turns: &[Turn]) -> Vec<Turn> {
    let mut merged: Vec<Turn> = Vec::new();
    for turn in turns {
        let role = if turn.role == "system" { "user" } else { turn.role };
        match merged.last_mut() {
            Some(last) if last.role == role => last.content.extend(["\n\n", &turn.content]),
            _ => merged.push(Turn { role, content: turn.content.clone() }),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String> {
        let turns =
            [("system", " Be brief. "), ("user", "a<b")].map(|(role, text)| Turn { role, content: text.into() });
        ChatTemplate::new(Some(source), "<s>", "</s>")?.render(&turns)
    }

    #[test]
    fn python_methods_and_block_trimming_work() {
        let source = "{{ bos_token }}{% for m in messages %}\n  {% generation %}\n{{ m.role.upper() }}:\
                      {{ m['content'].strip() }}{% endgeneration %}{{ eos_token }}{% endfor %}\
                      {% if tools is not none %}tools{% endif %}{{ strftime_now('%d %b %Y') | length }}";
        assert_eq!(render(source).unwrap(), "<s>SYSTEM:Be brief.</s>USER:a<b</s>11");
    }

    #[test]
    fn a_refused_system_message_joins_the_user_message() {
        let source = "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system') }}{% endif %}\
                      [{{ m.content }}]{% endfor %}";
        assert_eq!(render(source).unwrap(), "[ Be brief. \n\na<b]");
    }

    #[test]
    fn endless_output_is_refused() {
        let looping = |times| render(&format!("{{% for _ in range({times}) %}}{}{{% endfor %}}", "x".repeat(1 << 20)));
        assert_eq!(looping(64).unwrap().len(), MAX_OUTPUT_BYTES);
        assert!(looping(200).err().unwrap().message().contains("longer than 64 MiB"));
    }

    #[test]
    fn faults_are_named() {
        assert!(render("{{ raise_exception('never') }}").unwrap_err().message().contains("never"));
        assert_eq!(render("{% for %}").unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

//! A model's own Jinja chat template, rendered as the transformers library does.

use std::io;

use art_core::{Error, ErrorKind, Result, ToolSpec};
use minijinja::{Environment, Value, context, syntax::SyntaxConfig};
use serde_json::json;

use super::{CALL_OPEN, Call, Conversation, Turn};
use crate::error::{internal, unsupported};

const NAME: &str = "chat";
/// A template comes with the model, so it may loop without end.
const MAX_INSTRUCTIONS: u64 = 20_000_000;
/// One instruction can write text of any length.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

pub(crate) struct ChatTemplate {
    jinja: Environment<'static>,
    tool_support: ToolSupport,
    has_thinking_switch: bool,
}

/// How much of the `<tool_call>{"name": …, "arguments": …}</tool_call>` format a template writes by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ToolSupport {
    /// It takes no tools, or has another format.
    None,
    /// It lists the tools, and expects earlier calls and results, with their tags, in the messages' text.
    Listing,
    ListingAndCalls,
}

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
        let has_thinking_switch = source.contains("enable_thinking");
        let mut template = Self { jinja, tool_support: ToolSupport::ListingAndCalls, has_thinking_switch };
        template.tool_support = template.try_tools();
        Ok(template)
    }

    /// Renders a made-up tool and a call of it, to see what becomes of them.
    fn try_tools(&self) -> ToolSupport {
        const LISTED: &str = "a_listed_tool";
        const CALLED: &str = "a_called_tool";
        let tool = ToolSpec::new(LISTED, "A tool.", json!({ "type": "object", "properties": {} }));
        let calls = vec![Call { name: CALLED.into(), arguments: "{}".into() }];
        let turns = vec![Turn::new("user", "?"), Turn { calls, ..Turn::new("assistant", "") }, Turn::new("tool", "!")];
        let conversation = Conversation::new(turns).with_tools([&tool]);
        let mut text = self.render_exactly(&conversation, &conversation.turns).unwrap_or_default();
        text.retain(|letter| !letter.is_whitespace());
        let call_start = format!(r#"{CALL_OPEN}{{"name":"#);
        if !text.contains(LISTED) || !text.contains(&call_start) {
            ToolSupport::None
        } else if text.contains(CALLED) {
            ToolSupport::ListingAndCalls
        } else {
            ToolSupport::Listing
        }
    }

    pub(crate) fn takes_tools(&self) -> bool {
        self.tool_support != ToolSupport::None
    }

    pub(crate) fn has_thinking_switch(&self) -> bool {
        self.has_thinking_switch
    }

    /// The text of the conversation, up to where the assistant's next words go.
    pub(crate) fn render(&self, conversation: &Conversation) -> Result<String> {
        self.render_exactly(conversation, &conversation.turns).or_else(|error| {
            self.render_exactly(conversation, &alternating(&conversation.turns)).map_err(|_| {
                Error::new(ErrorKind::InvalidRequest, format!("the model's chat template refused the prompt: {error}"))
            })
        })
    }

    fn render_exactly(&self, conversation: &Conversation, turns: &[Turn]) -> Result<String, minijinja::Error> {
        let messages: Vec<Value> = turns.iter().map(|turn| self.message(turn)).collect();
        let tools: Vec<Value> = conversation.tools.iter().map(|tool| from_json(tool)).collect();
        let context = context! {
            messages,
            tools => (!tools.is_empty()).then_some(tools),
            enable_thinking => conversation.thinks,
            add_generation_prompt => true,
        };
        let mut text = Bounded(Vec::new());
        self.jinja.get_template(NAME)?.render_captured_to(context, &mut text).map_err(|error| match error.kind() {
            kind @ minijinja::ErrorKind::WriteFailure => minijinja::Error::new(kind, "it is longer than 64 MiB"),
            _ => error,
        })?;
        Ok(String::from_utf8_lossy(&text.0).into_owned())
    }

    fn message(&self, turn: &Turn) -> Value {
        if turn.role == "tool" && self.tool_support == ToolSupport::Listing {
            let content = format!("<tool_response>\n{}\n</tool_response>", turn.content);
            return context! { role => turn.role, content };
        }
        if turn.calls.is_empty() || self.tool_support != ToolSupport::ListingAndCalls {
            return context! { role => turn.role, content => turn.text_with_calls() };
        }
        let as_value = |call: &Call| {
            let function = context! { name => call.name.as_str(), arguments => from_json(&call.arguments) };
            context! { type => "function", function }
        };
        let tool_calls: Vec<Value> = turn.calls.iter().map(as_value).collect();
        context! { role => turn.role, content => turn.content.as_str(), tool_calls }
    }
}

/// Its keys keep their order, to which small models are sensitive.
fn from_json(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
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
    let mut source = source.to_owned();
    for open in ["{% ", "{%- "] {
        source = source.replace(&format!("{open}generation "), &format!("{open}if true "));
        source = source.replace(&format!("{open}endgeneration "), &format!("{open}endif "));
    }
    source
}

/// The same words for templates that know no system role, or insist that user and assistant take turns.
fn alternating(turns: &[Turn]) -> Vec<Turn> {
    let mut merged: Vec<Turn> = Vec::new();
    for turn in turns {
        let role = if turn.role == "system" { "user" } else { turn.role };
        match merged.last_mut() {
            Some(last) if last.role == role => {
                last.content.extend(["\n\n", &turn.content]);
                last.calls.extend_from_slice(&turn.calls);
            }
            _ => merged.push(Turn { role, ..turn.clone() }),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String> {
        let turns = vec![Turn::new("system", " Be brief. "), Turn::new("user", "a<b")];
        ChatTemplate::new(Some(source), "<s>", "</s>")?.render(&Conversation::new(turns))
    }

    #[test]
    fn a_template_shows_whether_it_takes_tools() {
        let listing = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}";
        let calls = |open| {
            format!(
                "{listing}{{% for m in messages %}}{{% for call in m.tool_calls %}}\
                 {open}{{{{ call.function | tojson }}}}{{% endfor %}}{{% endfor %}}"
            )
        };
        for (source, expected) in [
            ("{{ messages[0].content }}".to_owned(), ToolSupport::None),
            (format!(r#"{listing} Write <tool_call> {{"name": NAME}}"#), ToolSupport::Listing),
            (calls("<tool_call>\n"), ToolSupport::ListingAndCalls),
            (calls("<tool_call>["), ToolSupport::None),
            (calls("[CALL]"), ToolSupport::None),
        ] {
            assert_eq!(ChatTemplate::new(Some(&source), "", "").unwrap().tool_support, expected, "{source}");
        }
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

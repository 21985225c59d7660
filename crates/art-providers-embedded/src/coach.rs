//! Helps a small model past the faults that no prompt cures: it answers about a file without reading it, adds up
//! numbers in its head, and fills in every argument that it is shown.
//!
//! Try a change with `cargo xtask first-run --tuning`.

use art_core::{Message, Prompt, Role, ToolCall, ToolSpec};
use serde_json::{Value, json};

const READER: &str = "read_file";
const CALCULATOR: &str = "calculator";

/// Added to the score of the token that opens a call. It decides a doubt, and does not overrule a model that is sure.
const CALL_BONUS: f32 = 10.0;
/// A longer reply is an explanation, which a call would cut in two.
const LONGEST_INTERRUPTED_REPLY: usize = 400;
/// Each call takes a turn, and a run has few.
const MOST_CALCULATIONS: usize = 3;

/// Puts the tools in the order and the form in which a small model uses them best.
pub(crate) fn listing(tools: &[ToolSpec]) -> Vec<ToolSpec> {
    let mut listed: Vec<_> = tools.iter().cloned().map(with_usual_arguments).collect();
    // The model favours the first.
    listed.sort_by_key(|tool| (tool.name != READER, tool.name == CALCULATOR));
    listed
}

/// Leaves out the optional arguments that none of the tool's examples has. A call may still give them.
fn with_usual_arguments(mut tool: ToolSpec) -> ToolSpec {
    let required = tool.parameters["required"].as_array().cloned().unwrap_or_default();
    if let Some(properties) = tool.parameters.get_mut("properties").and_then(Value::as_object_mut)
        && !tool.examples.is_empty()
    {
        properties.retain(|name, _| {
            required.iter().any(|needed| needed == name) || tool.examples.iter().any(|it| it.get(name).is_some())
        });
    }
    tool
}

/// Follows one reply. The default one leaves it alone.
#[derive(Default)]
pub(crate) struct Coach {
    expects_reading: bool,
    /// What the calculator was given since the question, or `None` if it is not to be called for the model.
    calculated: Option<Vec<String>>,
    text: String,
}

impl Coach {
    pub(crate) fn new(prompt: &Prompt, tools: &[ToolSpec]) -> Self {
        let Some(question_at) = prompt.iter().rposition(|message| message.role() == Role::User) else {
            return Self::default();
        };
        let takes = |name: &str, argument: &str| {
            tools.iter().any(|tool| tool.name == name && tool.parameters["properties"].get(argument).is_some())
        };
        let calls: Vec<_> = prompt[question_at..].iter().flat_map(Message::tool_calls).collect();
        let calculated: Vec<_> =
            calls.iter().filter(|call| call.name() == CALCULATOR).map(|it| numbers_of(it)).collect();
        let may_calculate = takes(CALCULATOR, "expression") && calculated.len() < MOST_CALCULATIONS;
        let has_yet_to_read = match calls[..] {
            [] => names_a_file(&prompt[question_at]),
            [_] => prompt.last().is_some_and(suggests_another_file),
            _ => false,
        };
        Self {
            expects_reading: takes(READER, "path") && has_yet_to_read,
            calculated: may_calculate.then_some(calculated),
            text: String::new(),
        }
    }

    /// What to add to the score of a call as the reply's first token.
    pub(crate) fn call_bonus(&self) -> f32 {
        if self.expects_reading { CALL_BONUS } else { 0.0 }
    }

    /// Takes the next piece of the answer. If the model is about to guess the result of a sum, gives the call to
    /// make in place of that.
    pub(crate) fn follow(&mut self, piece: &str) -> Option<ToolCall> {
        let calculated = self.calculated.as_ref().filter(|_| self.text.len() <= LONGEST_INTERRUPTED_REPLY)?;
        self.text.push_str(piece);
        let expression = open_sum(&self.text).filter(|sum| !calculated.contains(&numbers_in(sum)))?;
        Some(ToolCall::new(CALCULATOR, format!(r#"{{"expression": {}}}"#, json!(expression))))
    }
}

/// Whether a word of the question looks like `notes.txt`. Attached text comes in parts of its own, and needs no reading.
fn names_a_file(question: &Message) -> bool {
    let is_file_name = |word: &str| {
        let Some((stem, extension)) = word.trim_matches(|it: char| !it.is_alphanumeric()).rsplit_once('.') else {
            return false;
        };
        let is_extension = extension.len() <= 5
            && extension.starts_with(|it: char| it.is_ascii_lowercase())
            && extension.chars().all(|it| it.is_ascii_alphanumeric());
        is_extension && stem.len() > 1 && !stem.contains("://") && !stem.contains('@')
    };
    question.parts().len() == 1 && question.text().split_whitespace().any(is_file_name)
}

/// The model would say that it will read that one, and end its turn.
fn suggests_another_file(results: &Message) -> bool {
    results.tool_results().any(|result| result.is_error && result.content.contains("The nearest"))
}

/// The arithmetic before the `=` that the text ends with, as the calculator takes it.
fn open_sum(text: &str) -> Option<String> {
    let left = text.trim_end().strip_suffix('=').filter(|_| !text.contains('`'))?;
    let words = left.trim_end_matches(|it: char| it.is_ascii_digit() || " .,$()+-*/^×÷".contains(it));
    let tail = &left[words.len()..];
    let clause_at = [", ", ". "].iter().filter_map(|end| tail.rfind(end)).max().map_or(0, |at| at + 1);
    let is_apart = !words.ends_with(char::is_alphanumeric) || tail[clause_at..].starts_with(' ');
    let sum = tail[clause_at..].trim().replace([',', '$'], "").replace('×', "*").replace('÷', "/");
    let is_whole = sum.starts_with(|it: char| it.is_ascii_digit() || it == '(')
        && sum.ends_with(|it: char| it.is_ascii_digit() || it == ')')
        && sum.matches('(').count() == sum.matches(')').count();
    (is_apart && is_whole && sum.contains(['+', '-', '*', '/', '^'])).then_some(sum)
}

fn numbers_of(call: &ToolCall) -> String {
    let arguments = call.parse_arguments().unwrap_or_default();
    numbers_in(arguments["expression"].as_str().unwrap_or_default())
}

/// Two spellings of one sum have the same digits.
fn numbers_in(expression: &str) -> String {
    expression.chars().filter(char::is_ascii_digit).collect()
}

#[cfg(test)]
mod tests {
    use art_core::{Part, ToolResult};

    use super::*;

    fn tool(name: &str, argument: &str) -> ToolSpec {
        ToolSpec::new(name, "", json!({ "properties": { argument: {}, "rare": {} }, "required": [argument] }))
    }

    fn coach(messages: impl IntoIterator<Item = Message>, tools: &[ToolSpec]) -> Coach {
        Coach::new(&messages.into_iter().collect(), tools)
    }

    fn exchange(call: ToolCall) -> [Message; 2] {
        let result = ToolResult::new(call.reference(), "7");
        [Message::new(Role::Assistant, [Part::ToolCall(call)]), Message::new(Role::Tool, [Part::ToolResult(result)])]
    }

    #[test]
    fn only_whole_arithmetic_is_taken_for_a_sum() {
        for (text, expected) in [
            ("The total is 1,284 + 976 =", Some("1284 + 976")),
            ("They are 3, 4. (3 + 4) × $1.50 = ", Some("(3 + 4) * 1.50")),
            ("Total:\n8/2=", Some("8/2")),
            ("Then x + 2 * 3 =", None),
            ("Then x2 + 3 =", None),
            ("So sqrt(4 + 5) =", None),
            ("Line 12 =", None),
            ("It is 3 + 4) =", None),
            ("```\nassert 1 + 1 =", None),
            ("It is 3 + 4", None),
        ] {
            assert_eq!(open_sum(text).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_sum_goes_to_the_calculator_once() {
        let tools = [tool(CALCULATOR, "expression")];
        let question = Message::user("How many?");
        let mut first = coach([question.clone()], &tools);
        assert!(first.follow("It is 3 + 4").is_none());
        let call = first.follow(" =").unwrap();
        assert_eq!(call.arguments(), r#"{"expression": "3 + 4"}"#);

        let mut second = coach([question.clone()].into_iter().chain(exchange(call)), &tools);
        assert!(second.follow("It is 3+4 =").is_none());
        assert!(coach([question], &[tool(CALCULATOR, "formula")]).follow("It is 3 + 4 =").is_none());
    }

    #[test]
    fn a_named_file_leans_the_first_turn_towards_a_call() {
        let tools = [tool(READER, "path")];
        let bonus = |question: &str| coach([Message::user(question)], &tools).call_bonus();
        assert_eq!(bonus("What is in `docs/todo.md`?"), CALL_BONUS);
        for question in ["Is 3.5 a lot, e.g. here?", "Hello.How are you", "See https://a.example/b.html"] {
            assert_eq!(bonus(question), 0.0, "{question}");
        }
        let question = Message::user("Read notes.txt");
        assert_eq!(coach([question.clone()], &[]).call_bonus(), 0.0);
        let call = ToolCall::new(READER, "{}");
        let [called, read] = exchange(call.clone());
        let missing = Message::tool(ToolResult::error(call.reference(), "No such file. The nearest that do: `a`."));
        assert_eq!(coach([question.clone(), called.clone(), read], &tools).call_bonus(), 0.0);
        assert_eq!(coach([question, called, missing], &tools).call_bonus(), CALL_BONUS);
    }

    #[test]
    fn only_a_tool_with_examples_loses_arguments() {
        let reader = tool(READER, "path").with_example(json!({}));
        let listed = listing(&[tool(CALCULATOR, "expression"), tool("own", "text"), reader]);
        let count = |tool: &ToolSpec| tool.parameters["properties"].as_object().unwrap().len();
        let shown: Vec<_> = listed.iter().map(|tool| (tool.name.as_str(), count(tool))).collect();
        assert_eq!(shown, [(READER, 1), ("own", 2), (CALCULATOR, 2)]);
    }
}

//! Constrained decoding: a call names a tool on offer and fits its schema, and so does a typed answer.

use std::sync::Arc;

use art_core::{Result, ToolSpec};
use llguidance::{
    Matcher, ParserFactory,
    api::TopLevelGrammar,
    toktrie::{ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie},
};
use serde_json::{Value, json};

use crate::{
    error::{internal, unsupported},
    request::Form,
    sampler::Sampler,
    text::{CALL_CLOSE, CALL_OPEN, Codec, THINK_CLOSE},
};

/// Compiles the grammars of one model. Its vocabulary is indexed when the first is needed.
#[derive(Default)]
pub(crate) struct Grammars {
    factory: Option<ParserFactory>,
}

/// What one reply may still become.
pub(crate) struct Grammar(Matcher);

impl Grammars {
    /// `None` if the reply is free text.
    pub(crate) fn for_reply(&mut self, form: &Form, codec: &Codec) -> Result<Option<Grammar>> {
        if form.tools.is_empty() && form.schema.is_none() {
            return Ok(None);
        }
        let factory = match &mut self.factory {
            Some(factory) => factory,
            unbuilt => unbuilt.insert(index_vocabulary(codec)?),
        };
        let parser = factory.create_parser(TopLevelGrammar::from_lark(lark(form))).map_err(first_line)?;
        Ok(Some(Grammar(Matcher::new(Ok(parser)))))
    }
}

fn index_vocabulary(codec: &Codec) -> Result<ParserFactory> {
    let tokenizer = serde_json::to_value(codec.tokenizer()).map_err(internal)?;
    let mut spellings = llguidance::token_bytes_from_tokenizer_json(&tokenizer).map_err(first_line)?;
    // A model has several end tokens, which `pick` deals with. The grammar gets one that the model does not have.
    let end = spellings.len() as u32;
    spellings.push(vec![TokTrie::SPECIAL_TOKEN_MARKER]);
    let vocabulary: TokEnv = Arc::new(ApproximateTokEnv::new(TokTrie::from(&TokRxInfo::new(end + 1, end), &spellings)));
    let mut factory = ParserFactory::new(&vocabulary, InferenceCapabilities::default(), &[]).map_err(first_line)?;
    factory.quiet();
    Ok(factory)
}

/// The library's further lines repeat the whole grammar.
fn first_line(error: impl ToString) -> art_core::Error {
    unsupported(error.to_string().lines().next().unwrap_or_default())
}

impl Grammar {
    /// The next token. Most of the model's own choices fit, which spares a pass over the vocabulary.
    pub(crate) fn pick(&mut self, sampler: &mut Sampler, mut scores: Vec<f32>, codec: &Codec) -> Result<u32> {
        let may_end = self.0.is_accepting().map_err(internal)?;
        let wanted = sampler.pick(&scores)?;
        let fits = match codec.is_end(wanted) {
            true => may_end,
            false => self.is_spelled(wanted)? && self.0.try_consume_tokens(&[wanted]).map_err(internal)? == 1,
        };
        if fits {
            return Ok(wanted);
        }
        let mask = self.0.compute_mask().map_err(internal)?;
        let spelled = self.spelled_tokens()?;
        for (token, score) in (0..).zip(&mut scores) {
            let is_allowed = if codec.is_end(token) { may_end } else { token < spelled && mask.is_allowed(token) };
            if !is_allowed {
                *score = f32::NEG_INFINITY;
            }
        }
        let token = sampler.pick(&scores)?;
        if !codec.is_end(token) {
            self.0.consume_token(token).map_err(internal)?;
        }
        Ok(token)
    }

    /// A model may have more scores than its tokenizer has tokens.
    fn spelled_tokens(&self) -> Result<u32> {
        Ok(self.0.tok_env().map_err(internal)?.eos_token())
    }

    fn is_spelled(&self, token: u32) -> Result<bool> {
        Ok(token < self.spelled_tokens()?)
    }

    /// Whether nothing can follow.
    pub(crate) fn is_complete(&self) -> bool {
        self.0.is_stopped()
    }
}

/// The reply's grammar, in llguidance's dialect of Lark.
fn lark(form: &Form) -> String {
    const CALL: &str = "SPACE? OPEN call";
    let reply = match (&form.schema, form.tools.is_empty()) {
        _ if form.must_call => CALL.to_owned(),
        (Some(_), true) => "answer".to_owned(),
        (Some(_), false) => format!("{CALL} | answer"),
        (None, _) => "text_and_open call | TEXT".to_owned(),
    };
    let mut rules = vec![
        format!("start: {}({reply})", if form.thinks { "thinking SPACE? " } else { "" }),
        format!("thinking[lazy]: TEXT {}", json!(THINK_CLOSE)),
        "text_and_open[lazy]: TEXT OPEN".to_owned(),
        format!("OPEN: {}", json!(CALL_OPEN)),
        "TEXT: /(?s:.*)/".to_owned(),
        r"SPACE: /[ \n]{1,2}/".to_owned(),
    ];
    if let Some(schema) = &form.schema {
        rules.push(format!("answer: {}", json_rule(schema.json())));
    }
    if !form.tools.is_empty() {
        let choices: Vec<_> = (0..form.tools.len()).map(|index| format!("call_{index}")).collect();
        rules.push(format!("call: SPACE? ({}) SPACE? {}", choices.join(" | "), json!(CALL_CLOSE)));
        rules.extend(choices.iter().zip(&form.tools).map(|(choice, tool)| format!("{choice}: {}", call_rule(tool))));
    }
    rules.join("\n")
}

fn call_rule(tool: &ToolSpec) -> String {
    let start = format!(r#"{{"name": {}, "arguments": "#, json!(tool.name));
    format!(r#"{} {} "}}""#, json!(start), json_rule(&tool.parameters))
}

fn json_rule(schema: &Value) -> String {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    // A small model that may write white space can do so without end. A keyword that no grammar can express is left
    // to the validator.
    let options = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true,
    });
    schema.insert("x-guidance".into(), options);
    format!("%json {}", Value::Object(schema))
}

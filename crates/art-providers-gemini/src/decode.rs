//! Reads a reply. A stream's events and a whole reply have the same form.

use std::{fmt, sync::Arc};

use art_core::{
    CallOptions, Channel, Citation, Error, ErrorKind, EventKind, FinishReason, Metadata, Opaque, Result, ToolCall,
    ToolSet, Usage,
};
use art_http::{Decoder, Frame, Output, Str, parse, reported_error};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json, value::RawValue};

use crate::parts::SIGNATURE;

const UNSPECIFIED: &str = "FINISH_REASON_UNSPECIFIED";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow)]
    candidates: Option<FirstCandidate<'a>>,
    prompt_feedback: Option<Feedback>,
    #[serde(borrow)]
    usage_metadata: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
    #[serde(borrow)]
    grounding_metadata: Option<&'a RawValue>,
}

/// The candidate that is read. A list of them all could take thirty times the bytes of its frame.
struct FirstCandidate<'a>(Option<Candidate<'a>>);

impl<'de: 'a, 'a> Deserialize<'de> for FirstCandidate<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(None))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for FirstCandidate<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of candidates")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut candidates: A) -> Result<Self, A::Error> {
        while let Some(candidate) = candidates.next_element::<Candidate<'a>>()? {
            if self.0.is_none() && candidate.index.unwrap_or(0) == 0 {
                self.0 = Some(candidate);
            }
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyPart<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    #[serde(borrow)]
    function_call: Option<Call<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    id: Option<String>,
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
    block_reason_message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    tool_use_prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

pub(crate) struct ContentDecoder {
    provider: Arc<str>,
    tools: ToolSet,
    /// The last report that has a count, as JSON. It is read once, at the end.
    usage: String,
    /// A finish reason can come before the last part, so only the end of the stream completes the reply.
    finish: Option<FinishReason>,
    /// What the provider said about an unusual finish.
    remark: Option<String>,
    /// Whether the last finish reason was [`UNSPECIFIED`]. In a stream that means "not yet".
    /// In a whole reply it is an ending, and no known one.
    is_unspecified: bool,
    citations: Vec<Citation>,
    provider_tool_calls: u32,
    /// Early models tell of their searches only in the grounding.
    searches: u32,
}

impl Decoder for ContentDecoder {
    const IGNORED_FIELDS: &'static [&'static str] = &["createTime"];
    const RUNNING_TOTALS: &'static [&'static str] =
        &["candidatesTokenCount", "thoughtsTokenCount", "tokenCount", "totalTokenCount"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        match frame.data() {
            // Gateways add this.
            "[DONE]" => self.end(out),
            json => self.read_chunk(json, out).map(drop),
        }
    }

    fn usage_so_far(&mut self) -> Usage {
        let mut usage = parse(&self.usage).map(|counts| usage(&counts)).unwrap_or_default();
        if self.finish.is_none() {
            usage.output_tokens = None;
        }
        usage
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        // A stream comes as one array from a server that ignores `alt=sse`.
        if body.starts_with('[') {
            for chunk in parse::<Vec<&RawValue>>(body)? {
                self.read_chunk(chunk.get(), out)?;
            }
            return self.end(out);
        }
        if !self.read_chunk(body, out)? {
            return Err(Error::new(ErrorKind::Protocol, "the reply is not one of the Gemini API; check the base URL"));
        }
        if self.is_unspecified {
            self.finish.get_or_insert_with(|| FinishReason::Other(UNSPECIFIED.into()));
        }
        self.complete(out)
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        if self.finish.is_none() {
            return Err(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete"));
        }
        self.complete(out)
    }
}

impl ContentDecoder {
    pub(crate) fn new(provider: Arc<str>, options: &CallOptions) -> Self {
        Self {
            provider,
            tools: options.tools().clone(),
            usage: String::new(),
            finish: None,
            remark: None,
            is_unspecified: false,
            citations: Vec::new(),
            provider_tool_calls: 0,
            searches: 0,
        }
    }

    /// Whether the chunk had any field of a reply.
    fn read_chunk(&mut self, json: &str, out: &mut Output) -> Result<bool> {
        let Chunk { candidates, prompt_feedback, usage_metadata, error } = parse(json)?;
        if error.is_some() {
            return Err(reported_error(json));
        }
        let is_reply = candidates.is_some() || prompt_feedback.is_some() || usage_metadata.is_some();
        if let Some(report) = usage_metadata.map(RawValue::get).filter(|report| report.contains("TokenCount")) {
            report.clone_into(&mut self.usage);
        }
        if let Some(Feedback { block_reason: Some(reason), block_reason_message }) = prompt_feedback {
            self.finish = Some(FinishReason::ContentFilter);
            self.remark = Some(remark("blocked the prompt", &reason, block_reason_message));
        }
        if let Some(FirstCandidate(Some(first))) = candidates {
            self.read_candidate(first, out)?;
        }
        Ok(is_reply)
    }

    fn read_candidate(&mut self, candidate: Candidate<'_>, out: &mut Output) -> Result<()> {
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.read_part(part.get(), out)?;
        }
        if let Some(grounding) = candidate.grounding_metadata {
            self.read_grounding(grounding.get(), out)?;
        }
        self.is_unspecified = candidate.finish_reason.as_deref() == Some(UNSPECIFIED);
        let reason = candidate.finish_reason.filter(|it| !matches!(it.as_str(), "" | UNSPECIFIED));
        // A `STOP` that follows another ending does not make the reply whole.
        if let Some(reason) = reason
            && matches!(self.finish, None | Some(FinishReason::Stop))
        {
            let finish = finish_reason(&reason);
            let is_unusual = !matches!(finish, FinishReason::Stop | FinishReason::Length);
            self.remark = is_unusual.then(|| remark("stopped the reply", &reason, candidate.finish_message));
            self.finish = Some(finish);
        }
        Ok(())
    }

    fn read_grounding(&mut self, json: &str, out: &mut Output) -> Result<()> {
        out.hold_json(json)?;
        let grounding: Value = parse(json)?;
        for page in grounding["groundingChunks"].as_array().into_iter().flatten().map(|chunk| &chunk["web"]) {
            Citation::add_to(&mut self.citations, page["uri"].as_str().unwrap_or_default(), page["title"].as_str());
        }
        let searches = grounding["webSearchQueries"].as_array().map_or(0, Vec::len);
        self.searches = self.searches.max(searches.try_into().unwrap_or(u32::MAX));
        Ok(())
    }

    fn read_part(&mut self, json: &str, out: &mut Output) -> Result<()> {
        let ReplyPart { text, thought, thought_signature, function_call } = parse(json)?;
        let signature =
            thought_signature.map(|signature| Opaque::new(&*self.provider, json!({ SIGNATURE: signature })));
        if let Some(Call { id, name, args }) = function_call {
            let mut call = ToolCall::new(self.tools.registered_name(&name), args.map_or("", RawValue::get))
                .with_provider_id(&*self.provider, id.unwrap_or_default());
            if let Some(signature) = signature {
                call = call.with_opaque(signature);
            }
            out.push(call);
            return Ok(());
        }
        if text.is_none() {
            out.hold_json(json)?;
            let fields: Map<String, Value> = parse(json)?;
            if fields.keys().any(|field| !matches!(field.as_str(), "text" | "thought" | SIGNATURE)) {
                self.provider_tool_calls +=
                    u32::from(fields.contains_key("toolCall") || fields.contains_key("executableCode"));
                out.push(Opaque::new(&*self.provider, fields.into()));
                return Ok(());
            }
        }
        let channel = if thought == Some(true) { Channel::Thinking } else { Channel::Response };
        write_text(channel, text.as_deref().unwrap_or_default(), signature, out);
        Ok(())
    }

    fn complete(&mut self, out: &mut Output) -> Result<()> {
        if let Some(remark) = self.remark.take() {
            out.push(EventKind::warning(remark));
        }
        let mut metadata = Metadata::new();
        metadata.finish = self.finish.take();
        metadata.citations = std::mem::take(&mut self.citations);
        metadata.provider_tool_calls = [self.provider_tool_calls, self.searches].into_iter().find(|calls| *calls > 0);
        if !self.usage.is_empty() {
            metadata.usage = usage(&parse(&self.usage)?);
            metadata.raw_usage = Some(std::mem::take(&mut self.usage));
        }
        out.push(metadata);
        out.done();
        Ok(())
    }
}

/// Signed text stays a part of its own. A signature without text, as streams send it last, signs the text before it.
fn write_text(channel: Channel, text: &str, signature: Option<Opaque>, out: &mut Output) {
    if signature.is_none() {
        return out.delta(channel, text);
    }
    if !text.is_empty() {
        out.push(EventKind::part_end(channel, None));
        out.text(channel, text);
    }
    out.push(EventKind::part_end(channel, signature));
}

fn finish_reason(reason: &str) -> FinishReason {
    match reason {
        "STOP" => FinishReason::Stop,
        "MAX_TOKENS" => FinishReason::Length,
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR" => {
            FinishReason::ContentFilter
        }
        other => FinishReason::Other(other.into()),
    }
}

fn remark(deed: &str, reason: &str, words: Option<String>) -> String {
    let words = words.map(|words| format!(": {words}")).unwrap_or_default();
    format!("the provider {deed} ({reason}){words}")
}

/// The API leaves out a count that is zero.
fn usage(counts: &Counts) -> Usage {
    let sum = |a: Option<u64>, b: Option<u64>| a.unwrap_or(0).saturating_add(b.unwrap_or(0));
    let mut usage = Usage::new(
        sum(counts.prompt_token_count, counts.tool_use_prompt_token_count),
        sum(counts.candidates_token_count, counts.thoughts_token_count),
    );
    usage.cached_tokens = counts.cached_content_token_count;
    usage.reasoning_tokens = counts.thoughts_token_count;
    usage
}

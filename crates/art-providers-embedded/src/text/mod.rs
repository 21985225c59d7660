//! Between a conversation and tokens.

mod conversation;
mod gguf_tokenizer;
mod reply;
mod stop;
mod template;

use art_core::{Error, ErrorKind, Result};
use tokenizers::Tokenizer;

pub(crate) use self::{
    conversation::{Call, Conversation, Turn},
    reply::ReplyReader,
    stop::StopFilter,
    template::ChatTemplate,
};
use crate::{
    error::{internal, malformed},
    gguf::{BOS_TOKEN, CHAT_TEMPLATE, END_TOKENS, EOS_TOKEN, Metadata, TOKENIZER_JSON},
};

pub(crate) const CALL_OPEN: &str = "<tool_call>";
pub(crate) const CALL_CLOSE: &str = "</tool_call>";
pub(crate) const THINK_OPEN: &str = "<think>";
pub(crate) const THINK_CLOSE: &str = "</think>";

/// Control tokens that end a turn in the common chat formats. A GGUF file often names only one of its own.
const TURN_ENDS: [&str; 6] = ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>"];

pub(crate) fn parse_tokenizer(json: &str) -> Result<Tokenizer> {
    let unreadable = |error| malformed(format!("its tokenizer cannot be read: {error}"));
    let mut tokenizer: Tokenizer = json.parse().map_err(unreadable)?;
    tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
    Ok(tokenizer)
}

/// A conversation as the model reads it.
pub(crate) struct Encoded {
    pub(crate) tokens: Vec<u32>,
    /// How many tokens at the start depend only on the system prompt and the tools.
    pub(crate) preamble: usize,
    /// Whether the template has opened the reply's think tag itself.
    pub(crate) starts_thinking: bool,
}

/// A model's tokenizer and chat template.
pub(crate) struct Codec {
    tokenizer: Tokenizer,
    template: ChatTemplate,
    control_tokens: Vec<String>,
    /// The token that the file wants at the start of every prompt.
    start_token: Option<u32>,
    end_tokens: Vec<u32>,
    longest_token: usize,
}

impl Codec {
    pub(crate) fn from_gguf(metadata: &Metadata) -> Result<Self> {
        let tokenizer = match metadata.text(TOKENIZER_JSON) {
            Some(json) => parse_tokenizer(json)?,
            None => gguf_tokenizer::build(metadata)?,
        };
        let id = |key| metadata.count(key).and_then(|id| u32::try_from(id).ok());
        let spelling = |key| id(key).and_then(|id| tokenizer.id_to_token(id)).unwrap_or_default();
        let template = ChatTemplate::new(metadata.text(CHAT_TEMPLATE), &spelling(BOS_TOKEN), &spelling(EOS_TOKEN))?;

        let added = tokenizer.get_added_tokens_decoder().into_values();
        let control_tokens: Vec<_> = added.filter(|token| token.special).map(|token| token.content).collect();
        let turn_ends = control_tokens.iter().filter(|token| TURN_ENDS.contains(&token.as_str()));
        let mut end_tokens: Vec<_> = turn_ends.filter_map(|token| tokenizer.token_to_id(token)).collect();
        end_tokens.extend([EOS_TOKEN, "tokenizer.ggml.eot_token_id"].into_iter().filter_map(id));
        end_tokens.extend(metadata.counts(END_TOKENS).into_iter().filter_map(|id| u32::try_from(id).ok()));

        let is_sentencepiece = metadata.text("tokenizer.ggml.model") == Some("llama");
        let adds_start = metadata.flag("tokenizer.ggml.add_bos_token").unwrap_or(is_sentencepiece);
        let start_token = id(BOS_TOKEN).filter(|_| adds_start);
        let longest_token = tokenizer.get_vocab(true).keys().map(String::len).max().unwrap_or(1).max(1);
        Ok(Self { tokenizer, template, control_tokens, start_token, end_tokens, longest_token })
    }

    pub(crate) fn template(&self) -> &ChatTemplate {
        &self.template
    }

    #[cfg(feature = "constrained")]
    pub(crate) fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The tokens of a conversation, which leave room in `context` for at least one more.
    pub(crate) fn encode(&self, mut conversation: Conversation, context: usize) -> Result<Encoded> {
        // Tokenizing is slow and takes much memory, so text that cannot possibly fit is refused by its length.
        let may_fit = |bytes: usize| match bytes / self.longest_token {
            at_least if at_least >= context => Err(overflow(&format!("over {at_least}"), context)),
            _ => Ok(()),
        };
        may_fit(conversation.texts().map(|text| text.len()).sum())?;
        conversation.texts().for_each(|text| self.defuse(text));
        let text = self.template.render(&conversation)?;
        may_fit(text.len())?;
        let tokens = self.tokenize(&text)?;
        if tokens.is_empty() {
            return Err(Error::new(ErrorKind::InvalidRequest, "the model's chat template made nothing of the prompt"));
        }
        if tokens.len() >= context {
            return Err(overflow(&tokens.len().to_string(), context));
        }
        let unasked = self.template.render(&conversation.without_dialogue()).unwrap_or_default();
        let shared_bytes = text.bytes().zip(unasked.bytes()).take_while(|(ours, theirs)| ours == theirs).count();
        let shared = self.tokenize(&text[..text.floor_char_boundary(shared_bytes)])?;
        let preamble = tokens.iter().zip(&shared).take_while(|(ours, theirs)| ours == theirs).count();
        Ok(Encoded { tokens, preamble, starts_thinking: text.trim_end().ends_with(THINK_OPEN) })
    }

    fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(internal)?;
        let missing_start = self.start_token.filter(|start| encoding.get_ids().first() != Some(start));
        Ok(missing_start.into_iter().chain(encoding.get_ids().iter().copied()).collect())
    }

    /// Breaks up the spellings of control tokens, so that a file or a user cannot end a turn and forge the next.
    fn defuse(&self, text: &mut String) {
        for token in &self.control_tokens {
            if let Some((second, _)) = token.char_indices().nth(1)
                && text.contains(token)
            {
                *text = text.replace(token, &format!("{}\u{200b}{}", &token[..second], &token[second..]));
            }
        }
    }

    /// The token that opens a call, if the model has one for that.
    pub(crate) fn call_token(&self) -> Option<u32> {
        self.tokenizer.token_to_id(CALL_OPEN)
    }

    pub(crate) fn is_end(&self, token: u32) -> bool {
        self.end_tokens.contains(&token)
    }

    /// Takes tokens one by one, and gives text as soon as its characters are whole.
    pub(crate) fn decoder(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.tokenizer.decode_stream(true);
        move |token| stream.step(token).map(Option::unwrap_or_default).map_err(internal)
    }
}

fn overflow(tokens: &str, context: usize) -> Error {
    let message = format!("the prompt has {tokens} tokens, and the model's context holds {context}, reply included");
    Error::new(ErrorKind::ContextOverflow, message)
}

#[cfg(test)]
mod tests;

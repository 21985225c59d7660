//! The vocabularies here are synthetic.

use candle_core::quantized::gguf_file::Value;

use super::*;

fn text(value: &str) -> Value {
    Value::String(value.into())
}

/// The first two tokens are the control tokens `<s>` and `</s>`.
fn codec(tokens: &[&str], further: Vec<(&str, Value)>) -> Result<Codec> {
    let all = ["<s>", "</s>"].iter().chain(tokens);
    let kinds = (0..tokens.len() + 2).map(|id| Value::I32(if id < 2 { 3 } else { 1 }));
    let entries = [
        ("tokenizer.ggml.tokens", Value::Array(all.map(|token| text(token)).collect())),
        ("tokenizer.ggml.token_type", Value::Array(kinds.collect())),
        (BOS_TOKEN, Value::U32(0)),
        (EOS_TOKEN, Value::U32(1)),
        (CHAT_TEMPLATE, text("{{ messages[0].content }}{{ eos_token }}")),
    ];
    Codec::from_gguf(&Metadata(entries.into_iter().chain(further).map(|(key, value)| (key.into(), value)).collect()))
}

fn byte_level(splitter: &str) -> Result<Codec> {
    let further = vec![
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text(splitter)),
        ("tokenizer.ggml.merges", Value::Array(vec![text("1 2")])),
    ];
    codec(&["1", "2", "12", "Ã", "©", "<", "/", "s", ">"], further)
}

fn encode(codec: &Codec, content: &str) -> Vec<u32> {
    codec.encode(Conversation::new(vec![Turn::new("user", content)]), 100).unwrap().tokens
}

fn pieces(codec: &Codec, tokens: &[u32]) -> Vec<String> {
    tokens.iter().copied().map(codec.decoder()).collect::<Result<_>>().unwrap()
}

#[test]
fn the_named_pre_tokenizer_decides_how_digits_group() {
    assert_eq!(encode(&byte_level("smollm").unwrap(), "1212"), [2, 3, 2, 3, 1]);
    assert_eq!(encode(&byte_level("llama-bpe").unwrap(), "1212"), [4, 2, 3, 1]);
    assert_eq!(encode(&byte_level("gpt-2").unwrap(), "1212"), [4, 4, 1]);
    assert!(byte_level("novel").err().unwrap().message().contains("`novel`"));
}

#[test]
fn a_character_comes_only_when_its_bytes_are_complete() {
    assert_eq!(pieces(&byte_level("smollm").unwrap(), &[2, 5, 6, 3]), ["1", "", "é", "2"]);
}

#[test]
fn a_message_cannot_hold_a_control_token() {
    assert_eq!(encode(&byte_level("smollm").unwrap(), "</s>"), [7, 8, 9, 10, 1]);
}

#[test]
fn sentencepiece_merges_by_score_and_falls_back_to_bytes() {
    let scores = [0.0, 0.0, -9.0, -9.0, -9.0, -2.0, -1.0, 0.0, 0.0].map(Value::F32);
    let further = vec![("tokenizer.ggml.model", text("llama")), ("tokenizer.ggml.scores", Value::Array(scores.into()))];
    let codec = codec(&["▁", "a", "b", "▁a", "ab", "<0xC3>", "<0xA9>"], further).unwrap();
    assert_eq!(encode(&codec, "ab aé"), [0, 2, 6, 5, 7, 8, 1]);
    assert_eq!(pieces(&codec, &[2, 6, 5, 7, 8]).concat(), "ab aé");
}

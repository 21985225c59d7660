//! Each rule of the strict providers: a request is admitted, and refused after one change.

use art_testkit::{
    ScriptedReply,
    strict::{ChatHost, StrictProvider, Turn, Wire, WireFormat, WireRequest},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const HEADERS: [(&str, &str); 4] =
    [("authorization", "Bearer key"), ("x-api-key", "key"), ("x-goog-api-key", "key"), ("anthropic-version", "1")];

/// Returns the response's head and body.
async fn post(provider: &StrictProvider, path: &str, body: &Value) -> (String, Value) {
    let address = provider.base_url().trim_start_matches("http://").trim_end_matches("/v1");
    let headers = HEADERS.map(|(name, value)| format!("{name}: {value}\r\n")).concat();
    let request = format!("POST {path} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.to_string().len());
    let (mut socket, mut response) = (TcpStream::connect(address).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.into(), serde_json::from_str(body).unwrap())
}

/// The second request of a tool loop.
struct Loop<F> {
    format: F,
    path: &'static str,
    turns: Vec<Turn>,
    body: Value,
}

impl<F: WireFormat + Copy> Loop<F> {
    /// `go_on` adds the reply, which reasons and makes two calls, and their results to the first request.
    async fn new(format: F, path: &'static str, mut body: Value, go_on: fn(&mut Value, &Value)) -> Self {
        let reply =
            ScriptedReply::new().with_thinking("Hm.").with_tool_call("a", json!({})).with_tool_call("b", json!({}));
        let provider = StrictProvider::start(format, [reply]).await.unwrap();
        let (_, reply) = post(&provider, path, &body).await;
        assert_eq!(provider.refusals(), []);
        go_on(&mut body, &reply);
        Self { format, path, turns: provider.turns(), body }
    }

    fn judge(&self, body: &Value) -> Result<(), String> {
        let request = WireRequest::new(self.path, body.clone());
        let request = HEADERS.into_iter().fold(request, |request, (name, value)| request.with_header(name, value));
        self.format.admit(&request, &self.turns).map(drop).map_err(|error| error.to_string())
    }

    /// Each change is a JSON pointer, the value to put there or null to remove it, and words of the refusal.
    #[track_caller]
    fn refuses<const N: usize>(&self, changes: [(&str, Value, &str); N]) {
        assert_eq!(self.judge(&self.body), Ok(()));
        for (pointer, value, words) in changes {
            let outcome = self.judge(&changed(self.body.clone(), pointer, value));
            assert!(outcome.as_ref().is_err_and(|refusal| refusal.contains(words)), "at {pointer}: {outcome:?}");
        }
    }

    fn with(self, pointer: &str, value: Value) -> Self {
        Self { body: changed(self.body, pointer, value), ..self }
    }
}

fn changed(mut body: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (body.pointer_mut(parent).unwrap(), value) {
        (Value::Array(items), Value::Null) => drop(items.remove(key.parse().unwrap())),
        (Value::Array(items), value) => items.insert(key.parse().unwrap(), value),
        (object, Value::Null) => drop(object.as_object_mut().unwrap().remove(key).unwrap()),
        (object, value) => object[key] = value,
    }
    body
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"x": {"type": "string"}}})
}

fn user() -> Value {
    json!({"role": "user", "content": "Go."})
}

async fn chat(host: ChatHost) -> Loop<ChatHost> {
    let tools = json!([{"type": "function", "function": {"name": "a", "parameters": schema()}}]);
    Loop::new(
        host,
        "/v1/chat/completions",
        json!({"model": "o3", "messages": [user()], "tools": tools}),
        |body, reply| {
            let message = &reply["choices"][0]["message"];
            let result = |index: usize| json!({"role": "tool", "tool_call_id": message["tool_calls"][index]["id"]});
            list(&mut body["messages"]).extend([message.clone(), result(0), result(1)]);
        },
    )
    .await
}

#[tokio::test]
async fn chat_completions() {
    let renamed = async |host, id: &str| chat(host).await.with("/messages/2/tool_call_id", json!(id));
    chat(ChatHost::Compatible).await.refuses([
        ("/max_completion_tokens", json!(9), "not permitted"),
        ("/tools", json!([]), "empty array"),
        ("/tools/0/function/name", json!("a.b"), "does not match pattern"),
        ("/tools/0/function/strict", json!(true), "additionalProperties"),
        ("/messages/1", json!({"role": "system", "content": "Late."}), "at the beginning"),
        ("/messages/1", user(), "must alternate"),
        ("/messages/1/tool_calls/0/function/arguments", json!("{\"cut"), "holds JSON"),
        ("/messages/2/content", json!([{"type": "image_url"}]), "role 'user'"),
        ("/messages/3", Value::Null, "did not have response messages"),
        ("/messages/1", Value::Null, "must be a response to a preceding message"),
    ]);
    for (host, id, words) in
        [(ChatHost::OpenAi, &*"x".repeat(41), "1 to 40"), (ChatHost::Mistral, "call_1", "length of 9")]
    {
        let foreign = renamed(host, id).await.with("/messages/1/tool_calls/0/id", json!(id));
        assert!(foreign.judge(&foreign.body).unwrap_err().contains(words));
    }
}

#[tokio::test]
async fn chat_completions_hosts() {
    chat(ChatHost::OpenAi).await.with("/tools/0/function/parameters/additionalProperties", json!(false)).refuses([
        ("/max_tokens", json!(9), "Use 'max_completion_tokens'"),
        ("/temperature", json!(0.2), "'temperature' is not supported"),
        ("/tools/0/function/strict", json!(true), "Missing 'x'"),
        ("/reasoning_effort", json!("none"), "'none' is not supported"),
        ("/model", json!("gpt-5.6"), "/v1/responses"),
    ]);
    let mistral = chat(ChatHost::Mistral).await.with("/model", json!("mistral-small-latest"));
    mistral.refuses([("/reasoning_effort", json!("low"), "not supported")]);
    chat(ChatHost::DeepSeek).await.refuses([("/messages/1/reasoning_content", Value::Null, "must be passed back")]);
    chat(ChatHost::Gemini).await.refuses([(
        "/messages/1/tool_calls/0/extra_content",
        Value::Null,
        "thought_signature",
    )]);
    chat(ChatHost::OpenRouter).await.refuses([("/messages/1/reasoning_details", Value::Null, "thought_signature")]);
    chat(ChatHost::LmStudio).await.refuses([
        ("/tool_choice", json!({"type": "function"}), "tool_choice"),
        ("/response_format", json!({"type": "json_object"}), "response_format"),
        ("/tools/0/function/parameters", json!({}), "properties"),
    ]);
}

#[tokio::test]
async fn responses() {
    let tools = json!([{"type": "function", "name": "a", "parameters": schema()}]);
    let include = ["reasoning.encrypted_content"];
    let first = json!({"model": "o3", "store": false, "include": include, "input": [user()], "tools": tools});
    let second = Loop::new(Wire::Responses, "/v1/responses", first, |body, reply| {
        let result =
            |index: usize| json!({"type": "function_call_output", "call_id": reply["output"][index]["call_id"]});
        list(&mut body["input"])
            .extend(reply["output"].as_array().unwrap().iter().cloned().chain([result(1), result(2)]));
    });
    second.await.refuses([
        ("/input/1/encrypted_content", Value::Null, "not found"),
        ("/input/1/encrypted_content", json!("foreign"), "could not be verified"),
        ("/input/1/summary", Value::Null, "'summary'"),
        ("/input/2", Value::Null, "without its required following item"),
        ("/input/1", Value::Null, "without its required 'reasoning' item"),
        ("/input/5", Value::Null, "No tool output found"),
        ("/input/3", Value::Null, "No tool call found"),
        ("/input/4/output", json!([{"type": "image_url"}]), "'input[4].output'"),
        ("/input/3/id", json!("toolu_1"), "begins with 'fc'"),
        ("/tools/0", json!({"type": "function", "function": {"name": "a"}}), "'tools[0].name'"),
        ("/tools/0/parameters", json!({}), "type 'object'"),
        ("/max_tokens", json!(99), "Unknown parameter"),
        ("/reasoning", json!({"effort": "minimal"}), "'minimal' is not supported"),
    ]);
}

#[tokio::test]
async fn anthropic() {
    let tools = json!([{"name": "a", "input_schema": schema()}]);
    let first =
        json!({"model": "claude-sonnet-4-5-20250929", "max_tokens": 2000, "messages": [user()], "tools": tools});
    let second = Loop::new(Wire::Anthropic, "/v1/messages", first, |body, reply| {
        let result = |index: usize| json!({"type": "tool_result", "tool_use_id": reply["content"][index]["id"]});
        list(&mut body["messages"]).push(json!({"role": "assistant", "content": reply["content"]}));
        list(&mut body["messages"]).push(json!({"role": "user", "content": [result(1), result(2)]}));
    });
    let budget = |tokens: u32| json!({"type": "enabled", "budget_tokens": tokens});
    let second = second.await.with("/thinking", budget(1024));
    let failed = json!({"type": "tool_result", "is_error": true, "content": [{"type": "image"}]});
    let searching = json!({"role": "assistant", "content": [{"type": "server_tool_use", "id": "s"}]});
    second.refuses([
        ("/messages/2/content/0", failed, "must be type `text`"),
        ("/messages/0", searching, "without its result block"),
        ("/messages/1/content/3", json!({"type": "web_search_tool_result", "tool_use_id": "s"}), "unexpected"),
        ("/max_tokens", Value::Null, "Field required"),
        ("/messages/0/role", json!("system"), "top-level `system`"),
        ("/thinking", budget(1023), "1024"),
        ("/thinking", budget(2000), "must be greater"),
        ("/tool_choice", json!({"type": "any"}), "forces tool use"),
        ("/model", json!("claude-opus-4-7"), "Use \"adaptive\""),
        ("/messages/1/content/0/thinking", json!("Changed."), "Invalid `signature`"),
        ("/messages/1/content/0", Value::Null, "cannot be modified"),
        ("/messages/1/content/1", json!({"type": "text", "text": ""}), "non-empty"),
        ("/messages/0/content", json!([]), "non-empty content"),
        ("/messages/1/content/1/id", json!("odd|id"), "should match pattern"),
        ("/messages/2/content/0", json!({"type": "text", "text": "First."}), "immediately after"),
        ("/messages/2", Value::Null, "immediately after"),
        ("/tools/0/input_schema/oneOf", json!([]), "at the top level"),
    ]);
    let newer = second.with("/thinking", Value::Null).with("/model", json!("claude-sonnet-4-6"));
    let tempered = newer.with("/temperature", json!(0.5));
    tempered.refuses([
        ("/top_p", json!(0.5), "cannot both"),
        ("/max_tokens", json!(128_001), "the maximum"),
        ("/output_config", json!({"effort": "xhigh"}), "effort level"),
    ]);
    let request = WireRequest::new("/v1/messages", tempered.body.clone()).with_header("x-api-key", "key");
    let refusal = Wire::Anthropic.admit(&request.with_header("anthropic-version", "2026-10-21"), &tempered.turns);
    assert_eq!(refusal.unwrap_err().message(), "temperature: Extra inputs are not permitted");
    let drop_block = json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    tempered.with("/temperature", Value::Null).with("/model", json!("claude-sonnet-5-5")).refuses([
        ("/top_p", json!(0.5), "deprecated"),
        ("/tool_choice", json!({"type": "any"}), "this model"),
        ("/thinking", json!({"type": "disabled"}), "not supported"),
        ("/thinking", drop_block, "block_binding"),
        ("/system", json!("Another."), "bound to a different conversation"),
        ("/tools/0/name", json!("c"), "bound to a different conversation"),
        ("/messages/0/content", json!("Stop."), "bound to a different conversation"),
    ]);
}

#[tokio::test]
async fn gemini() {
    let tools = json!([{"functionDeclarations": [{"name": "a", "parameters": schema()}]}]);
    let first = json!({"contents": [{"role": "user", "parts": [{"text": "Go."}]}], "tools": tools});
    let second = Loop::new(Wire::Gemini, "/v1beta/models/gemini-3-pro:generateContent", first, |body, reply| {
        let results = ["a", "b"].map(|name| json!({"functionResponse": {"name": name, "response": {}}}));
        let turns = [reply["candidates"][0]["content"].clone(), json!({"role": "user", "parts": results})];
        list(&mut body["contents"]).extend(turns);
    });
    let second = second.await;
    second.refuses([
        ("/tools/0/functionDeclarations/0/parameters/additionalProperties", json!(false), "Unknown name"),
        ("/tools/0/functionDeclarations/0/parameters/properties/x/$ref", json!("#/x"), "Unknown name"),
        ("/tools/0/functionDeclarations/0/parametersJsonSchema", json!({"$schema": "x"}), "Unknown name"),
        ("/tools/0/functionDeclarations/0/parameters/required", json!(["y"]), "not defined"),
        ("/contents/1/parts/1/thoughtSignature", Value::Null, "missing a thought_signature"),
        ("/contents/1/parts/1/thoughtSignature", json!("Zm9yZWlnbg=="), "Corrupted"),
        ("/contents/1/parts/1/functionCall/name", json!("b"), "Corrupted"),
        ("/contents/1", json!({"role": "model", "parts": [{"text": "Hm."}]}), "immediately after a user turn"),
        ("/contents/2/parts/1", Value::Null, "number of function response parts"),
        ("/contents/2/parts/0/functionResponse/response", json!("text"), "Struct"),
        ("/contents/0/parts", json!([]), "must not be empty"),
        ("/generationConfig", json!({"thinkingConfig": {"thinkingBudget": 0}}), "Budget 0"),
        ("/generationConfig", json!({"thinkingConfig": {"thinkingLevel": "minimal"}}), "Thinking level"),
    ]);
    let second = second.with("/contents/1/parts/1/thoughtSignature", json!("skip_thought_signature_validator"));
    second.refuses([]);
    Loop { path: "/v1beta/models/gemini-2.5-pro:generateContent", ..second }.refuses([
        ("/tools/1", json!({"googleSearch": {}}), "unsupported"),
        ("/contents/2/parts/0/functionResponse/parts", json!([]), "Multimodal"),
    ]);
}

#[tokio::test]
async fn ollama() {
    let first = json!({"model": "m", "stream": false, "messages": [user()]});
    let second =
        Loop::new(Wire::Ollama, "/api/chat", first, |body, it| list(&mut body["messages"]).push(it["message"].clone()));
    second.await.refuses([
        ("/model", Value::Null, "model is required"),
        ("/think", json!("minimal"), "invalid think value"),
        ("/messages/0/content", json!([]), "content of type string"),
        ("/messages/1/tool_calls/0/function/arguments", json!("{}"), "arguments"),
    ]);
}

#[tokio::test]
async fn a_refusal_has_the_providers_shape_and_uses_up_no_reply() {
    let provider = StrictProvider::start(Wire::Anthropic, ["Hello."]).await.unwrap();
    let request = json!({"model": "m", "messages": [user()]});
    let (head, body) = post(&provider, "/v1/messages", &request).await;
    let error = json!({"type": "invalid_request_error", "message": "max_tokens: Field required"});
    assert_eq!((&head[9..12], body), ("400", json!({"type": "error", "error": error})));

    let request = changed(request, "/max_tokens", json!(9));
    assert_eq!(post(&provider, "/v1/messages", &request).await.1["content"][0]["text"], "Hello.");
    post(&provider, "/v1/messages", &request).await;
    assert_eq!(provider.refusals()[1].message(), "the script has no reply for request 3");
}

#[tokio::test]
async fn a_request_has_64_mib_at_most() {
    let provider = StrictProvider::start(Wire::Ollama, ["Hello."]).await.unwrap();
    let address = provider.base_url().trim_start_matches("http://");
    for (bytes, status) in [(64 << 20, "400"), ((64 << 20) + 1, "413")] {
        let (mut socket, mut start) = (TcpStream::connect(address).await.unwrap(), [0; 12]);
        let request = format!("POST /api/chat HTTP/1.0\r\ncontent-length: {bytes}\r\n\r\n{}", "x".repeat(bytes));
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_exact(&mut start).await.unwrap();
        assert_eq!(str::from_utf8(&start[9..]), Ok(status));
    }
}

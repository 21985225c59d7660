//! The floor: reqwest, a line split and a borrowed decode, with each message encoded once. It has no limits, clocks,
//! validation or journal.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use workload::{
    Client, KEY, MODEL, Setup,
    text::{QUESTION, Role, SYSTEM},
    tools::{self, Arguments},
};

struct Ideal {
    http: reqwest::Client,
    url: reqwest::Url,
    tools: String,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Vec<Choice<'a>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow, alias = "message")]
    delta: Delta<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    #[serde(default)]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Call<'a> {
    id: Option<&'a str>,
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: Option<&'a str>,
    #[serde(borrow)]
    arguments: Cow<'a, str>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'a str,
    content: &'a str,
}

/// A request's JSON up to the end of its last message.
struct Request(Vec<u8>);

impl Request {
    fn new(fields: &str) -> Self {
        Self(format!(r#"{{"model":"{MODEL}",{fields}"messages":["#).into_bytes())
    }

    fn push(&mut self, message: &impl Serialize) -> Result<()> {
        if self.0.last() != Some(&b'[') {
            self.0.push(b',');
        }
        Ok(serde_json::to_writer(&mut self.0, message)?)
    }
}

impl Ideal {
    async fn post(&self, request: &Request) -> Result<reqwest::Response> {
        let builder = self.http.post(self.url.clone()).bearer_auth(KEY).header("content-type", "application/json");
        Ok(builder.body([&request.0[..], b"]}"].concat()).send().await?.error_for_status()?)
    }

    async fn deltas(&self, request: &Request, mut on_delta: impl FnMut(&Delta<'_>)) -> Result<()> {
        let (mut response, mut buffer) = (self.post(request).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            buffer.extend_from_slice(&chunk);
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &buffer) {
                if let Some(json) = buffer[start..end].strip_prefix(b"data: ").filter(|json| *json != b"[DONE]") {
                    let chunk: Chunk = serde_json::from_str(str::from_utf8(json)?)?;
                    chunk.choices.iter().for_each(|choice| on_delta(&choice.delta));
                }
                start = end + 1;
            }
            buffer.drain(..start);
        }
        Ok(())
    }
}

impl Client for Ideal {
    async fn new(setup: &Setup) -> Result<Self> {
        let tool = |name| {
            let function = json!({ "name": name, "description": tools::DESCRIPTION, "parameters": tools::schema() });
            json!({ "type": "function", "function": function })
        };
        let tools = serde_json::to_string(&tools::names().map(tool).collect::<Vec<_>>())?;
        Ok(Self { http: reqwest::Client::new(), url: format!("{}/chat/completions", setup.base_url).parse()?, tools })
    }

    async fn stream(&self, mut on_text: impl FnMut(&str) + Send) -> Result<()> {
        let mut request = Request::new(r#""stream":true,"#);
        request.push(&Message { role: "user", content: QUESTION })?;
        self.deltas(&request, |delta| delta.content.iter().for_each(|text| on_text(&text.0))).await
    }

    async fn call(&self, messages: &[(Role, String)]) -> Result<String> {
        let mut request = Request::new("");
        for (role, content) in messages {
            let role = match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            request.push(&Message { role, content })?;
        }
        let body = self.post(&request).await?.bytes().await?;
        let mut reply: Chunk = serde_json::from_str(str::from_utf8(&body)?)?;
        Ok(reply.choices.pop().and_then(|choice| choice.delta.content).context("the reply has no text")?.0.into())
    }

    async fn tool_loop(&self, steps: usize) -> Result<String> {
        let mut request = Request::new(&format!(r#""stream":true,"tools":{},"#, self.tools));
        request.push(&Message { role: "system", content: SYSTEM })?;
        request.push(&Message { role: "user", content: QUESTION })?;
        for _ in 0..steps {
            let [mut text, mut id, mut name, mut arguments] = [const { String::new() }; 4];
            let collect = |delta: &Delta<'_>| {
                text.extend(delta.content.as_ref().map(|text| &*text.0));
                for call in &delta.tool_calls {
                    id.extend(call.id);
                    name.extend(call.function.name);
                    arguments.push_str(&call.function.arguments);
                }
            };
            self.deltas(&request, collect).await?;
            if id.is_empty() {
                return Ok(text);
            }
            let result = serde_json::from_str::<Arguments>(&arguments)?.run();
            let call = json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
            request.push(&json!({ "role": "assistant", "content": text, "tool_calls": [call] }))?;
            request.push(&json!({ "role": "tool", "tool_call_id": id, "content": result }))?;
        }
        bail!("the loop did not end")
    }
}

fn main() -> Result<()> {
    workload::measure::<Ideal>()
}

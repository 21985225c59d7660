use art_core::{ErrorKind, FinishReason};
use insta::{assert_json_snapshot, assert_snapshot};
use serde_json::{Value, json};

use crate::{rig, rig::sse, samples::*};

fn chunk(part: Value) -> Value {
    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] })
}

fn finish(reason: &str) -> Value {
    json!({ "candidates": [{ "finishReason": reason }] })
}

fn every_kind_of_part() -> String {
    let name = find_tool()[0].wire_name().into_owned();
    let call = json!({ "id": "c1", "name": name, "args": { "text": "a" } });
    let usage = json!({
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 20, "thoughtsTokenCount": 9,
    });
    sse([
        chunk(json!({ "text": "Hmm.", "thought": true })),
        chunk(json!({ "executableCode": { "code": "1", "language": "PYTHON" }, "thoughtSignature": "c2cx" })),
        finish("STOP"),
        chunk(json!({ "text": "One " })),
        chunk(json!({ "text": "moment." })),
        chunk(json!({ "text": "", "thoughtSignature": "c2cy" })),
        chunk(json!({ "functionCall": call, "thoughtSignature": "c2cz" })),
        chunk(json!({ "functionCall": { "name": name } })),
        chunk(json!({})),
        json!({ "usageMetadata": usage }),
        json!({ "usageMetadata": { "trafficType": "ON_DEMAND" } }),
    ])
}

#[tokio::test]
async fn events() {
    let rig = rig().await.answering(200, every_kind_of_part()).await;
    assert_snapshot!(rig.events(&rig.streamed().with_tools(find_tool())).await);
}

#[tokio::test]
async fn each_signature_goes_back_on_its_own_part() {
    let rig = rig().await.answering(200, every_kind_of_part()).await;
    let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
    assert_json_snapshot!(rig.sent(follow_up(&reply.message), &rig.streamed()).await);
}

#[tokio::test]
async fn the_last_of_many_like_chunks_gives_the_usage() {
    let chunks = (1..=20).map(|count| {
        let mut chunk = chunk(json!({ "text": "a" }));
        chunk["usageMetadata"] = json!({ "promptTokenCount": 3, "candidatesTokenCount": count });
        chunk
    });
    let rig = rig().await.answering(200, sse(chunks.chain([finish("STOP")]))).await;
    let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
    assert_eq!((reply.text().len(), reply.metadata.usage.output_tokens), (20, Some(20)));
}

#[tokio::test]
async fn a_reply_without_parts_says_why() {
    let malformed = "MALFORMED_FUNCTION_CALL";
    for (body, reason, remark) in [
        (finish("STOP"), FinishReason::Stop, None),
        (finish("RECITATION"), FinishReason::ContentFilter, Some("RECITATION")),
        (finish(malformed), FinishReason::Other(malformed.into()), Some(malformed)),
        (json!({ "promptFeedback": { "blockReason": "OTHER" } }), FinishReason::ContentFilter, Some("blocked")),
    ] {
        for body in [body.to_string(), json!([body]).to_string(), sse([body])] {
            let rig = rig().await.answering(200, body).await;
            let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
            assert_eq!((reply.message.parts().len(), &reply.metadata.finish), (0, &Some(reason.clone())));
            assert_eq!(reply.notices.len(), remark.iter().count());
            assert!(remark.is_none_or(|words| reply.notices[0].message.contains(words)), "{:?}", reply.notices);
        }
    }
}

#[tokio::test]
async fn a_broken_reply_is_never_an_answer() {
    let half = || chunk(json!({ "text": "Hal" }));
    let busy = json!({ "error": { "code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE" } });
    for (body, kind) in [
        (sse([half()]), ErrorKind::Truncated),
        (sse([half()]) + "data: [DONE]\n\n", ErrorKind::Truncated),
        (json!([half()]).to_string(), ErrorKind::Truncated),
        (sse([half(), busy.clone()]), ErrorKind::Overloaded),
        (sse([half(), finish("STOP"), busy]), ErrorKind::Overloaded),
        (sse([chunk(json!({ "text": 7 }))]), ErrorKind::Protocol),
        (json!({ "choices": [] }).to_string(), ErrorKind::Protocol),
    ] {
        let rig = rig().await.answering(200, &body).await;
        assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), kind, "{body}");
    }
}

#[tokio::test]
async fn a_daily_quota_is_told_from_a_rate_limit() {
    for (quota, kind) in [("RequestsPerMinute", ErrorKind::RateLimited), ("RequestsPerDay", ErrorKind::Quota)] {
        let details = json!([{ "violations": [{ "quotaId": quota }] }, { "retryDelay": "45.8s" }]);
        let failure = json!({ "message": "You exceeded your current quota", "details": details });
        let rig = rig().await.answering(429, json!({ "error": failure })).await;
        let error = rig.failure("Hello", &rig.streamed()).await;
        assert_eq!((error.kind(), error.retry_after().map(|wait| wait.as_secs())), (kind, Some(45)));
    }
}

#[tokio::test]
async fn a_part_whose_tree_would_be_huge_is_refused() {
    let rig = rig().await.answering(200, sse([chunk(json!({ "newKind": vec![json!({}); 140_000] }))])).await;
    assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn of_many_candidates_the_first_with_index_zero_is_read() {
    let says = |index: u32, text: &str| json!({ "index": index, "content": { "parts": [{ "text": text }] } });
    let candidates = [vec![says(1, "a"), says(0, "b"), says(0, "c")], vec![json!({}); 100_000]].concat();
    let rig = rig().await.answering(200, json!({ "candidates": candidates }).to_string()).await;
    assert_eq!(rig.reply("Hello", &rig.streamed()).await.unwrap().text(), "b");
}

#[tokio::test]
async fn no_other_ending_becomes_a_stop() {
    let call = || chunk(json!({ "functionCall": { "name": "a" } }));
    for reason in ["CONTINUATION", "OTHER", "MALFORMED_FUNCTION_CALL"] {
        let rig = rig().await.answering(200, sse([call(), finish(reason), finish("STOP")])).await;
        let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
        assert_eq!(reply.metadata.finish, Some(FinishReason::Other(reason.into())));
    }
    let rig = rig().await.answering(200, finish("FINISH_REASON_UNSPECIFIED")).await;
    let reply = rig.reply("Hello", &rig.options()).await.unwrap();
    assert_eq!(reply.metadata.finish, Some(FinishReason::Other("FINISH_REASON_UNSPECIFIED".into())));
}

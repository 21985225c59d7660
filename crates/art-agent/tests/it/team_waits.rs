//! Waits and their answers on their way through a tree of runs.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use art_agent::{Agent, AgentBuilder, Decision, Hook, RunStatus, Team, Verdict};
use art_core::{
    CancelToken, Result, Steps, ToolCall, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Entry, Journal, JournalExt, Record, RunEnd, Suspension},
};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;
use tokio::time::sleep;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn member(name: &str, script: impl IntoIterator<Item = ScriptedReply>) -> AgentBuilder {
    builder(&ScriptedModel::new(script)).name(name).tool_context(suspending())
}

/// An agent that calls the delegates `a` and `b` in one reply.
fn caller_of_two(name: &str) -> AgentBuilder {
    let both = delegate("a").with_tool_call("b", json!({"task": "Do it."}));
    member(name, [both, say("done")]).delegate("a").delegate("b")
}

fn lead(members: impl IntoIterator<Item = AgentBuilder>) -> Agent {
    Team::new(members.into_iter().map(AgentBuilder::build)).unwrap().agent("lead").unwrap()
}

fn slowly(text: &str, time: Duration) -> ScriptedReply {
    ScriptedReply::new().with_wait(time).with_text(text)
}

async fn only_wait(agent: &Agent) -> Suspension {
    let mut open = agent.threads().get("t").suspensions().await.unwrap();
    assert_eq!(open.len(), 1, "{open:?}");
    open.remove(0)
}

async fn pause(cx: &Steps, name: &str, time: Duration) -> Result<()> {
    cx.step(name, || async {
        sleep(time).await;
        Ok::<_, Infallible>(())
    })
    .await
}

/// Answers just before a call's end is stored.
struct ApprovesAfterTool(Stored);

#[async_trait]
impl Hook for ApprovesAfterTool {
    async fn after_tool(&self, _: &ToolCall, _: &ToolOutput, _: &ToolContext) -> Result<Verdict<ToolOutput>> {
        for open in self.0.suspensions(&"t".into()).await? {
            self.0.resolve(&"t".into(), &open.id, Decision::approve()).await?;
        }
        Ok(Verdict::Pass)
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_lands_just_before_another_calls_end_is_acted_on() {
    let journal = Stored::default();
    let lead = lead([
        caller_of_two("lead").journal(journal.clone()).hook(ApprovesAfterTool(journal)),
        member("a", [slowly("a", MINUTE)]),
        member("b", [call("send", "x"), say("b")]),
    ]);
    let result = lead.run("Go.").thread("t").await.unwrap();
    assert_eq!((result.status, outputs(&result)), (RunStatus::Success, vec!["a".into(), "b".into()]));
    assert_replays(&lead, "t", &result).await;
}

/// Its first call waits: `send` for an approval, `ask` for an answer, `browser` for its result.
fn waiter(name: &str, tool: &str) -> AgentBuilder {
    let browser = ToolSpec::new("browser", "", json!({"type": "object"}));
    member(name, [call(tool, "x"), say("waited")]).caller_tool(browser)
}

#[tokio::test(start_paused = true)]
async fn a_childs_wait_and_its_answer_outlast_a_cancellation() {
    for (tool, is_answered) in ["send", "ask", "browser"].into_iter().flat_map(|tool| [(tool, false), (tool, true)]) {
        let lead = lead([caller_of_two("lead"), waiter("a", tool), member("b", [ScriptedReply::stall(), say("b")])]);
        let token = CancelToken::new();
        let run = tokio::spawn(lead.run("Go.").thread("t").cancel_token(token.clone()).into_future());
        sleep(MINUTE).await;
        let open = only_wait(&lead).await;
        if is_answered {
            lead.threads().journal().resolve(&"t".into(), &open.id, Decision::answer("yes")).await.unwrap();
        }
        token.cancel();
        assert_eq!(run.await.unwrap().unwrap().status, RunStatus::Cancelled);

        let mut result = lead.resume("t").await.unwrap();
        if !is_answered {
            assert_eq!(result.suspensions, std::slice::from_ref(&open), "{tool}");
            result = lead.resume("t").decision(&open.id, Decision::answer("yes")).await.unwrap();
        }
        assert_eq!(result.answer(), Some("done"), "{tool}");
        let child = open.child.unwrap();
        let made = art_agent::replay(&child, &lead.threads().get(&child).records().await.unwrap()).unwrap();
        assert!(made.tool_calls_made[0].output.is_success(), "{made:?}");
    }
}

async fn cancel_while_suspended(agent: &Agent) {
    let seq = agent.threads().get("t").records().await.unwrap().len() as u64;
    let end = Record::new(seq, Entry::RunEnded(RunEnd::new(RunStatus::Cancelled)));
    agent.threads().journal().append(&"t".into(), &[end]).await.unwrap();
}

#[tokio::test]
async fn a_run_that_was_cancelled_while_suspended_asks_the_same_again() {
    for tool in ["send", "ask", "browser"] {
        let agent = waiter("a", tool).build();
        let waiting = agent.run("Go.").thread("t").await.unwrap();
        cancel_while_suspended(&agent).await;
        assert_eq!(agent.resume("t").await.unwrap().suspensions, waiting.suspensions, "{tool}");
        let result = agent.resume("t").decision(&waiting.suspensions[0].id, Decision::answer("yes")).await.unwrap();
        assert!(result.tool_calls_made[0].output.is_success(), "{result:?}");
        assert_replays(&agent, "t", &result).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_grandchilds_wait_can_be_answered_while_its_sibling_works() {
    let effects = Effects::default();
    let asker = waiter("a", "send").tools(tools(&effects)).settings(|it| it.with_suspension_timeout(MINUTE));
    let lead = lead([
        member("lead", [delegate("middle"), say("done")]).delegate("middle"),
        caller_of_two("middle"),
        asker,
        member("b", [slowly("b", 5 * MINUTE)]),
    ]);
    let run = tokio::spawn(lead.run("Go.").thread("t").into_future());
    sleep(MINUTE / 2).await;
    let open = only_wait(&lead).await;
    lead.threads().journal().resolve(&"t".into(), &open.id, Decision::approve()).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(effects.all(), ["x"]);
    let result = run.await.unwrap().unwrap();
    assert_eq!(statuses_of_threads(&lead).await, ["success"; 4]);
    assert_replays(&lead, "t", &result).await;
}

fn parent_of(inner: AgentBuilder) -> Agent {
    let outer = Agent::workflow("outer", |(), cx: Steps| async move {
        Ok(cx.run("inner", cx.context().dependency::<Agent>()?, "").await?.response)
    });
    outer.dependency(inner.build()).journal(Stored::default()).build()
}

#[tokio::test(start_paused = true)]
async fn a_childs_sleep_ends_on_time_while_its_other_branch_works() {
    let outer = parent_of(Agent::workflow("inner", |(), cx: Steps| async move {
        let began = tokio::time::Instant::now();
        let nap = async { cx.sleep("nap", MINUTE).await.map(|()| began.elapsed()) };
        let (napped, ()) = tokio::try_join!(nap, pause(&cx, "work", 60 * MINUTE))?;
        Ok(napped <= MINUTE * 2)
    }));
    assert_eq!(outer.run("").await.unwrap().answer(), Some("true"));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_a_working_child_no_longer_needs_leaves_the_top() {
    let quitter = Agent::workflow("quitter", |(), cx: Steps| async move {
        let give_up =
            async { pause(&cx, "work", MINUTE).await.and(cx.step("fail", async || Err::<(), _>("no")).await) };
        tokio::try_join!(cx.ask("question", "?"), give_up).map(drop)
    });
    let inner = Agent::workflow("inner", |(), cx: Steps| async move {
        cx.run("quit", cx.context().dependency::<Arc<Agent>>()?.as_ref(), "").await.unwrap_err();
        pause(&cx, "work", 60 * MINUTE).await
    });
    let outer = parent_of(inner.dependency(Arc::new(quitter.build())));
    let run = tokio::spawn(outer.run("").thread("t").into_future());
    sleep(MINUTE / 2).await;
    only_wait(&outer).await;
    sleep(MINUTE).await;
    assert_eq!(outer.threads().get("t").suspensions().await.unwrap(), []);
    assert_eq!(run.await.unwrap().unwrap().status, RunStatus::Success);
}

#[tokio::test]
async fn a_signal_that_came_earlier_is_seen_without_waiting() {
    let agent = Agent::workflow("flow", |(), cx: Steps| async move {
        cx.signal("go", None).await?;
        Ok([cx.signal("sent", Some(Duration::ZERO)).await?, cx.signal("unsent", Some(Duration::ZERO)).await?])
    });
    let agent = agent.build();
    agent.run("").thread("t").await.unwrap();
    for name in ["sent", "go"] {
        agent.threads().get("t").signal(name, json!(1)).await.unwrap();
    }
    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("[1,null]"));
}

#[tokio::test]
async fn a_signal_to_a_failed_run_counts_by_when_it_was_sent() {
    for (is_in_time, answer) in [(true, "1"), (false, "null")] {
        let (journal, is_down) = (Stored::default(), Arc::new(AtomicBool::new(true)));
        let agent = Agent::workflow("flow", |(), cx: Steps| async move {
            let is_down = cx.context().dependency::<Arc<AtomicBool>>()?.load(Ordering::SeqCst);
            let fetch = cx.idempotent_step("fetch", async || if is_down { Err("down") } else { Ok(()) });
            Ok(tokio::try_join!(cx.signal("paid", Some(MINUTE)), fetch)?.0)
        });
        let agent = agent.dependency(is_down.clone()).journal(journal.clone()).build();
        agent.run("").thread("first").await.unwrap_err();
        agent.threads().get("first").signal("paid", json!(1)).await.unwrap();

        // The same thread, as if its deadline had passed just before or just after the signal.
        let records = journal.read_all(&"first".into()).await.unwrap();
        let sent_at = records.last().unwrap().at;
        let due = sent_at.as_millis() - u64::from(!is_in_time);
        let overdue = records.iter().map(|record| {
            let Entry::Suspended(wait) = record.entry() else { return record.clone() };
            let mut wait = wait.clone();
            wait.expires_at = Some(art_core::journal::Timestamp::from_millis(due));
            Record::new(record.seq, Entry::Suspended(wait))
        });
        journal.append(&"t".into(), &overdue.collect::<Vec<_>>()).await.unwrap();
        is_down.store(false, Ordering::SeqCst);
        assert_eq!(agent.resume("t").await.unwrap().answer(), Some(answer));
    }
}

#[tokio::test]
async fn an_answer_that_fits_the_schema_but_not_the_type_is_converted_or_asked_for_again() {
    let agent = Agent::workflow("flow", |(), cx: Steps| async move { cx.ask_for::<Vec<u32>>("n", "How many?").await });
    let agent = agent.build();
    let first = agent.run("").thread("t").await.unwrap().suspension.unwrap();
    let refused = agent.resume("t").decision(first.id, Decision::answer(json!([5_000_000_000_u64]))).await.unwrap();
    let second = refused.suspension.unwrap();
    assert!(second.request.reason.starts_with("How many?") && second.request.reason.contains("5000000000"));
    let result = agent.resume("t").decision(second.id, Decision::answer(json!([3.0]))).await.unwrap();
    assert_eq!(result.answer(), Some("[3]"));
}

#[tokio::test]
async fn a_delegate_that_has_gone_fails_the_run_and_keeps_its_answer() {
    let (journal, effects) = (Stored::default(), Effects::default());
    let caller = member("lead", [delegate("a"), say("done")]).delegate("a").journal(journal.clone());
    let whole = lead([caller, waiter("a", "send").tools(tools(&effects))]);
    let open = whole.run("Go.").thread("t").await.unwrap().suspension.unwrap();

    let alone = member("lead", [say("I could not.")]).journal(journal).build();
    let failure = alone.resume("t").decision(open.id, Decision::approve()).await.unwrap_err();
    assert!(failure.to_string().contains("`a` is under way"), "{failure}");
    let result = whole.resume("t").await.unwrap();
    assert_eq!((outputs(&result), effects.all()), (vec!["waited".into()], vec!["x".into()]));
    assert_replays(&whole, "t", &result).await;
}

//! What holds for a reply, whatever it says.

use std::time::Duration;

use art_core::{
    AdapterFactory, CallOptions, ErrorKind, EventKind, FinishReason, ModelParams, Prompt, ProviderAdapter,
    ProviderConfig, Result,
};

use super::rig::{collect, options};
use crate::conformance::report::Report;

const TOKEN_CAP: u32 = 6;
const QUESTION: &str = "Count from one to ten thousand, in words.";
const LONGEST_SHORT_REPLY: Duration = Duration::from_secs(300);

fn capped(config: ProviderConfig, cap: u32) -> CallOptions {
    options(config).with_stream(true).with_params(ModelParams::new().with_temperature(0.0).with_max_tokens(cap))
}

pub(super) async fn run(report: &mut Report, adapter: &dyn ProviderAdapter, config: ProviderConfig) {
    let short = capped(config.clone(), TOKEN_CAP);
    report.run("a_reply_is_well_formed (streamed)", a_reply_is_well_formed(adapter, &short)).await;
    report.run("a_reply_is_well_formed (whole)", a_reply_is_well_formed(adapter, &short.with_stream(false))).await;
    report.run("a_broken_prompt_is_refused", a_broken_prompt_is_refused(adapter, config.clone())).await;
    report.run("a_dropped_call_frees_the_model", a_dropped_call_frees_the_model(adapter, config)).await;
    report.run("shutdown_succeeds", adapter.shutdown()).await;
}

async fn a_reply_is_well_formed(adapter: &dyn ProviderAdapter, options: &CallOptions) -> Result<()> {
    let reply = collect(adapter.call(&QUESTION.into(), options).await?, options).await?;
    assert!(!reply.message.parts().is_empty(), "the reply is empty");
    let finish = reply.metadata.finish;
    let usage = reply.metadata.usage;
    assert!(matches!(finish, Some(FinishReason::Stop | FinishReason::Length)), "it finished with {finish:?}");
    assert!(usage.output_tokens.is_none_or(|count| count <= TOKEN_CAP.into()), "{usage:?} is past the token cap");
    assert!(usage.input_tokens != Some(0) && usage.output_tokens != Some(0), "an unknown count is given as zero");
    Ok(())
}

async fn a_broken_prompt_is_refused(adapter: &dyn ProviderAdapter, config: ProviderConfig) -> Result<()> {
    let outcome = async { adapter.call(&Prompt::new(), &capped(config, TOKEN_CAP)).await?.reply().await }.await;
    assert_eq!(outcome.expect_err("an empty prompt was answered").kind(), ErrorKind::InvalidRequest);
    Ok(())
}

async fn a_dropped_call_frees_the_model(adapter: &dyn ProviderAdapter, config: ProviderConfig) -> Result<()> {
    let mut stream = adapter.call(&QUESTION.into(), &options(config.clone()).with_stream(true)).await?;
    while stream.next().await.is_some_and(|event| !matches!(event.kind(), EventKind::Token(_))) {}
    drop(stream);
    let short = capped(config, TOKEN_CAP);
    let next = tokio::time::timeout(LONGEST_SHORT_REPLY, a_reply_is_well_formed(adapter, &short));
    next.await.expect("the next call waits behind the one that was dropped")
}

pub(super) async fn a_missing_model_does_not_answer(
    factory: &dyn AdapterFactory,
    config: ProviderConfig,
) -> Result<()> {
    let options = capped(config.clone(), TOKEN_CAP);
    let outcome = async { factory.build(&config).await?.call(&QUESTION.into(), &options).await?.reply().await }.await;
    assert!(outcome.is_err(), "some other model answered for {config}");
    Ok(())
}

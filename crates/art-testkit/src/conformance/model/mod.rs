//! The rules of the adapter and engine ports.

mod failures;
mod http;
mod replies;
mod rig;
mod unscripted;

use std::sync::Arc;

use art_core::{AdapterFactory, ProviderAdapter, ProviderConfig, ReasoningEngine, Result};

use self::rig::Rig;
use super::report::Report;
use crate::{ScriptedModel, strict::WireFormat};

/// Runs each check on a rig of its own, streamed and whole.
macro_rules! run {
    ($report:expr, $make:expr, [$($module:ident::$check:ident),* $(,)?]) => {
        for (stream, mode) in [(true, "streamed"), (false, "whole")] {
            $($report.run(&format!("{} ({mode})", stringify!($check)), async {
                let rig: Rig = $make().await?;
                $module::$check(&rig.streaming(stream)).await
            }).await;)*
        }
    };
}

async fn run_common<F: Future<Output = Result<Rig>>>(report: &mut Report, make: impl Fn() -> F) {
    run!(
        report,
        make,
        [
            replies::text_usage_and_finish_arrive,
            replies::reasoning_stays_out_of_the_answer,
            replies::a_reply_cut_by_the_token_cap_says_so,
            replies::parallel_calls_round_trip,
            replies::argument_deltas_add_up_to_their_calls,
            replies::a_foreign_conversation_is_accepted,
            replies::calls_do_not_mix,
            failures::a_cut_reply_is_never_an_answer,
            failures::a_late_error_fails_the_call,
            failures::a_refusal_keeps_its_kind,
            failures::a_broken_prompt_is_refused,
            failures::dropping_the_call_cancels_it,
        ]
    );
}

/// Checks an HTTP adapter against a [`StrictProvider`](crate::strict::StrictProvider) that speaks `format`.
///
/// `factory` gets `config` with the server's base URL and a key. This suite uses sockets, so leave tokio's clock
/// running.
///
/// # Panics
/// If a check fails.
pub async fn adapter(format: impl WireFormat + Clone, config: ProviderConfig, factory: impl AdapterFactory) {
    let mut report = Report::default();
    let make = || Rig::over_http(format.clone(), config.clone(), &factory);
    run_common(&mut report, make).await;
    run!(
        report,
        make,
        [
            http::a_rate_limit_is_reported_and_not_retried,
            http::the_key_stays_out_of_urls_and_errors,
            http::awkward_schemas_are_accepted,
            http::parameters_are_sent_or_reported,
            http::media_are_sent_or_reported,
            http::an_unknown_finish_is_not_a_stop,
        ]
    );
    let impatient = config.clone().with_options(config.options().clone().with_idle_timeout(http::SHORT_SILENCE));
    run!(report, || Rig::over_http(format.clone(), impatient.clone(), &factory), [http::silence_times_out]);
    report.conclude();
}

/// Checks an adapter that `wrap` builds around another. It may run on a paused clock.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// art_testkit::conformance::wrapper(|inner| inner).await;
/// # }
/// ```
///
/// # Panics
/// If a check fails.
pub async fn wrapper<A: ProviderAdapter + 'static>(wrap: impl Fn(ScriptedModel) -> A) {
    let mut report = Report::default();
    let config = ProviderConfig::new("scripted", "model");
    let as_engine = |model| rig::AsEngine(Arc::new(wrap(model)));
    run_common(&mut report, || async { Ok(Rig::over_script(config.clone(), as_engine)) }).await;
    let forwards_shutdown = async {
        let inner = ScriptedModel::default();
        wrap(inner.clone()).shutdown().await?;
        assert_eq!(inner.shutdowns(), 1, "the inner adapter was not shut down once");
        Ok(())
    };
    report.run("shutdown_is_forwarded", forwards_shutdown).await;
    report.conclude();
}

/// Checks an engine that `build` makes from a model, used as its inner engine or as the adapter behind `config`.
///
/// The engine may retry, since a scripted failure repeats. Run it on a paused clock if it waits between attempts.
///
/// # Panics
/// If a check fails.
pub async fn engine<E: ReasoningEngine + 'static>(config: ProviderConfig, build: impl Fn(ScriptedModel) -> E) {
    let mut report = Report::default();
    run_common(&mut report, || async { Ok(Rig::over_script(config.clone(), &build)) }).await;
    report.conclude();
}

/// Checks what holds for any reply, on a model that says what it likes. It generates a few dozen tokens.
///
/// `config` names a model that `factory` can load, and `missing` one that does not exist.
///
/// # Panics
/// If a check fails.
pub async fn unscripted(config: ProviderConfig, missing: ProviderConfig, factory: impl AdapterFactory) {
    let mut report = Report::default();
    report.run("a_missing_model_does_not_answer", unscripted::a_missing_model_does_not_answer(&factory, missing)).await;
    match factory.build(&config).await {
        Ok(adapter) => unscripted::run(&mut report, &*adapter, config).await,
        Err(error) => report.run("the_adapter_is_built", async { Err(error) }).await,
    }
    report.conclude();
}

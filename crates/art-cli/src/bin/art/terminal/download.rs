//! Shows the embedded model's download and conversion.

use std::sync::{Mutex, PoisonError};

use art_core::ProviderConfig;
use art_providers_embedded::{EmbeddedFactory, Progress, RECOMMENDED_MODEL};
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use super::note;

pub(crate) fn factory() -> EmbeddedFactory {
    let view = Mutex::new(ProgressView::default());
    EmbeddedFactory::new().with_progress(move |step| view.lock().unwrap_or_else(PoisonError::into_inner).show(step))
}

/// For a machine that goes on with an earlier release's model.
pub(crate) fn mention_better_model(default: &ProviderConfig) {
    if default.model_id() != RECOMMENDED_MODEL {
        note(&format!(
            "A better built-in model is out. Pass -m embedded:{RECOMMENDED_MODEL} once to fetch it (6.2 GB); it is the \
             default from then on."
        ));
    }
}

#[derive(Default)]
struct ProgressView {
    bar: Option<(&'static str, ProgressBar)>,
}

impl ProgressView {
    fn show(&mut self, step: &Progress) {
        match step {
            Progress::DownloadPlanned { model, total_bytes, resumed_bytes, folder, .. } => {
                let resumed = format!(", {} of it here already", DecimalBytes(*resumed_bytes));
                let resumed = if *resumed_bytes > 0 { resumed.as_str() } else { "" };
                note(&format!("Downloading {model} ({}{resumed}) to {}", DecimalBytes(*total_bytes), folder.display()));
            }
            Progress::Downloading { done_bytes, total_bytes, .. } => {
                self.advance("downloading", *done_bytes, *total_bytes)
            }
            Progress::Converting { done_bytes, total_bytes, .. } => {
                self.advance("converting, once", *done_bytes, *total_bytes)
            }
            Progress::Waiting => note("Waiting for another process that is fetching this model."),
            _ => self.clear(),
        }
    }

    fn advance(&mut self, stage: &'static str, done: u64, total: u64) {
        if self.bar.as_ref().is_some_and(|(shown, _)| *shown != stage) {
            self.clear();
        }
        let (_, bar) = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}");
            (stage, ProgressBar::new(total).with_style(style.expect("the template is valid")).with_message(stage))
        });
        // A log gets a line for each quarter in place of the bar.
        let quarter = |bytes: u64| bytes.saturating_mul(4) / total.max(1);
        if bar.is_hidden() && quarter(done) > quarter(bar.position()) {
            note(&format!("{stage}: {}%", quarter(done) * 25));
        }
        bar.set_position(done);
    }

    fn clear(&mut self) {
        if let Some((_, bar)) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

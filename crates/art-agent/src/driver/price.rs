//! Keeps a run that has a cap in dollars from calling a model that has no price.

use art_core::{Error, ErrorKind, Result, journal::Lane};

use super::Driver;

impl Driver {
    pub(super) fn lacks_price(&self) -> bool {
        self.meter.usd_left().is_some() && self.agent.parts.engine.pricing(self.options.provider()).is_none()
    }

    /// The whole tree stops, so that it can go on once the model has a price.
    pub(super) async fn end_without_price(&mut self, lane: &Lane) -> Result<()> {
        let model = self.options.provider();
        let provider = model.provider_name();
        let name = model.model_id();
        let message = format!(
            "the budget in dollars cannot be kept, because no price is known for {model}; state the dollars for a \
             million tokens, as `price = {{ input = 3.0, output = 15.0 }}` under [providers.{provider}.models.{name:?}]"
        );
        self.was_halted = true;
        self.end_run(self.log.run()?.failed(lane, Error::new(ErrorKind::InvalidConfig, message))).await
    }
}

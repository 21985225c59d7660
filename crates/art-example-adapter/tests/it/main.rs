//! The example adapter passes the conformance suite, and a spoilt copy of it does not.

mod acme;
mod spoilt;

use art_core::ProviderConfig;
use art_example_adapter::AcmeAdapter;
use art_testkit::conformance;

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(acme::Acme, ProviderConfig::new("acme", "anvil-1"), AcmeAdapter::new).await;
}

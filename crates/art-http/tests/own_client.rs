//! A program of its own, so that nothing of ART has run before it.

#[test]
fn a_programs_own_client_can_be_built_before_any_call() {
    reqwest::Client::builder().build().unwrap();
}

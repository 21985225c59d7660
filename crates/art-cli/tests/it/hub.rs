//! What keeps `art hub` from starting. The `e2e` tests use one that has.

use std::process::Command;

#[test]
fn a_setting_that_would_leave_it_open_is_refused_by_name() {
    let home = tempfile::tempdir().unwrap();
    for (listen, token, cause) in [
        ("0.0.0.0:0", "", "set ART_HUB_TOKEN"),
        ("127.0.0.1:0", " ", "ART_HUB_TOKEN is empty"),
        ("127.0.0.1:0", "short", "at least 16"),
    ] {
        let mut art = Command::new(env!("CARGO_BIN_EXE_art"));
        art.args(["hub", "--listen", listen]).env_clear().env("ART_HOME", home.path()).env("ART_HUB_TOKEN", token);
        let output = art.output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

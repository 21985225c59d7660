//! Tests that need environment variables of their own.

use std::process::Command;

const MARK: &str = "ART_TEST_HAS_ITS_ENVIRONMENT";

/// Runs the calling test again in a process that has only these variables, and awaits `test` there.
pub(crate) async fn with_variables(variables: &[(&str, &str)], test: impl Future<Output = ()>) {
    if std::env::var_os(MARK).is_some() {
        return test.await;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]);
    let output = again.env_clear().env(MARK, "1").envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

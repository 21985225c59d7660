use std::{process::Command, time::Duration};

use art_tools::Builtins;
use serde_json::json;

use crate::support::{Folder, assert_error};

const START_CHILD: &str = "sleep 600 & echo $! > draft; mv draft child";

async fn run(folder: &Folder, command: &str) -> String {
    folder.call("shell", json!({"command": command, "timeout_secs": 300})).await
}

async fn until(holds: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came to pass");
}

async fn child_ends(folder: &Folder) {
    let id = String::from_utf8(folder.get("child")).unwrap();
    let state = || Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output().unwrap().stdout;
    until(|| matches!(state().trim_ascii(), [] | [b'Z', ..])).await;
}

#[tokio::test]
async fn it_reports_the_code_and_both_streams() {
    let folder = Folder::new();
    folder.put("sub/file", "");
    assert_eq!(run(&folder, "cat; echo out; echo err >&2; exit 3").await, "exit code: 3\nstdout:\nout\nstderr:\nerr");
    let within = async |directory| folder.call("shell", json!({"command": "ls", "working_directory": directory})).await;
    assert_eq!(within("sub").await, "exit code: 0\nstdout:\nfile");
    assert_error(&within("..").await, "outside");
    assert_error(&within("missing").await, "not a directory");
    assert_eq!(folder.preview("shell", json!({"command": "ls -l"})).await, "$ ls -l");
}

#[tokio::test]
async fn the_environment_holds_only_what_is_safe_or_given() {
    let mut folder = Folder::new();
    folder.builtins = Builtins::new().with_shell_env("GIVEN", "yes");
    let (own, _) = std::env::vars().find(|(name, _)| name.starts_with("CARGO_PKG")).expect("run by cargo");
    let shown = run(&folder, "env").await;
    assert!(shown.contains("\nPATH=") && shown.contains("GIVEN=yes") && !shown.contains(&own), "{shown}");
}

#[tokio::test]
async fn a_flood_keeps_both_ends_of_both_streams() {
    let shown = run(&Folder::new(), "seq 400000; { echo first; yes € | head -n 9000; echo failed; } >&2").await;
    assert!(shown.starts_with("exit code: 0\nstdout:\n1\n2\n") && shown.ends_with("€\nfailed"));
    assert!(shown.contains("\n400000\nstderr:\nfirst\n") && shown.contains("of 2688895 bytes are shown]"));
    assert!(shown.len() <= 50_000 && !shown.contains('\u{fffd}'));
}

#[tokio::test]
async fn a_secret_across_the_cut_blocks_the_output() {
    let command = format!("printf '%24490s{}%200000s' '' ''", crate::support::github_token());
    assert!(run(&Folder::new(), &command).await.starts_with("[BLOCKED]"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_confined_command_has_shared_memory_caches_and_the_folders_it_was_given() {
    let mut folder = Folder::new();
    folder.put("../cache/old", "");
    folder.builtins = Builtins::new().with_shell_writable(folder.path("../cache"));
    let caches = r#"mkdir -p "${XDG_CACHE_HOME:-.}/a" "${npm_config_cache:-.}/a""#;
    let command = format!("rm $(mktemp -p /dev/shm) && rm ../cache/old && {caches}");
    assert_eq!(run(&folder, &command).await, "exit code: 0");
}

#[tokio::test]
async fn children_end_when_the_command_ends_times_out_or_is_dropped() {
    let folder = Folder::new();
    assert_eq!(run(&folder, START_CHILD).await, "exit code: 0");
    child_ends(&folder).await;

    let waiting = format!("echo begun; {START_CHILD}; wait");
    let folder = Folder::new();
    tokio::select! {
        shown = run(&folder, &waiting) => panic!("it ended by itself: {shown}"),
        () = until(|| folder.path("child").exists()) => child_ends(&folder).await,
    }

    let folder = Folder::new();
    let (shown, ()) = tokio::join!(run(&folder, &waiting), async {
        until(|| folder.path("child").exists()).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(300)).await;
        tokio::time::resume();
    });
    assert_error(&shown, "timed out after 300 s and was stopped.\nstdout:\nbegun");
    child_ends(&folder).await;
}

#[tokio::test]
async fn a_confined_shell_writes_only_under_its_roots() {
    let mut folder = Folder::new();
    folder.put("../kept", "original");
    folder.builtins = Builtins::new().with_confined_shell(true);
    if !Builtins::can_confine_shell() {
        eprintln!("this kernel has no Landlock; testing only that the shell refuses to run");
        return assert_error(&run(&folder, "true").await, "must be confined");
    }
    let allowed = "mkdir d && echo a > d/f && echo b > \"$TMPDIR/f\" && mv \"$TMPDIR/f\" g && cat ../kept > /dev/null";
    assert_eq!(run(&folder, allowed).await, "exit code: 0");
    let outside = ["echo x > ../new", "echo x >> ../kept", "rm ../kept", "mkdir ../new", "mv g ../new"];
    for command in outside.into_iter().chain(["ln -s .. up; echo x > up/new", "ln ../kept hard && echo x > hard"]) {
        let shown = run(&folder, command).await;
        assert!(shown.starts_with("exit code: ") && !shown.starts_with("exit code: 0"), "{command}: {shown}");
    }
    assert!(folder.get("../kept") == b"original" && !folder.path("../new").exists());

    folder.builtins = Builtins::new();
    assert!(run(&folder, outside[0]).await.contains("may write only in the allowed folders"));
    folder.builtins = Builtins::new().with_confined_shell(false);
    assert_eq!(run(&folder, outside[0]).await, "exit code: 0");
}

//! The Lua scripts, each of which changes the queue's state in one atomic step.

use std::sync::LazyLock;

use redis::Script;

macro_rules! script {
    ($name:ident, $($file:literal),+) => {
        pub(crate) static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(
                include_str!("lua/common.lua"),
                include_str!("lua/backlog.lua"),
                include_str!("lua/lines.lua"),
                include_str!("lua/claims.lua"),
                $(include_str!($file)),+
            ))
        });
    };
}

script!(CANCEL, "lua/cancel.lua");
script!(EXPECT_ANSWER, "lua/expect_answer.lua");
script!(RETRY, "lua/retry.lua");
script!(WAKE, "lua/wake.lua");

script!(ADOPT_CALLBACKS, "lua/worker.lua", "lua/adopt_callbacks.lua");
script!(AUDIT, "lua/worker.lua", "lua/audit.lua");
script!(CALLED_BACK, "lua/worker.lua", "lua/called_back.lua");
script!(CLAIM, "lua/worker.lua", "lua/claim.lua");
script!(DUE_RECHECKS, "lua/worker.lua", "lua/due_rechecks.lua");
script!(FINISH, "lua/worker.lua", "lua/finish.lua");
script!(GIVE_BACK, "lua/worker.lua", "lua/give_back.lua");
script!(HEARTBEAT, "lua/worker.lua", "lua/heartbeat.lua");
script!(LAST_ATTEMPT, "lua/worker.lua", "lua/last_attempt.lua");
script!(LEAVE, "lua/worker.lua", "lua/leave.lua");
script!(PASS_ON, "lua/worker.lua", "lua/pass_on.lua");
script!(STEP_ASIDE, "lua/worker.lua", "lua/step_aside.lua");
script!(WAKE_RECHECKED, "lua/worker.lua", "lua/wake_rechecked.lua");

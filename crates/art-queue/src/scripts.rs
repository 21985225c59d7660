//! The Lua scripts, each of which changes the queue's state in one atomic step.

use std::sync::LazyLock;

use redis::Script;

macro_rules! script {
    ($name:ident, $($file:literal),+) => {
        pub(crate) static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(concat!(include_str!("lua/common.lua"), $(include_str!($file)),+)));
    };
}

script!(CANCEL, "lua/cancel.lua");
script!(WAKE, "lua/wake.lua");

script!(AUDIT, "lua/claims.lua", "lua/audit.lua");
script!(CLAIM, "lua/claims.lua", "lua/claim.lua");
script!(FINISH, "lua/claims.lua", "lua/finish.lua");
script!(HEARTBEAT, "lua/claims.lua", "lua/heartbeat.lua");
script!(LAST_ATTEMPT, "lua/claims.lua", "lua/last_attempt.lua");
script!(PASS_ON, "lua/claims.lua", "lua/pass_on.lua");
script!(LEAVE, "lua/claims.lua", "lua/leave.lua");

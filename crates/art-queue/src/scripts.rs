//! The Lua scripts, each of which changes the queue's state in one atomic step.

use std::sync::LazyLock;

use redis::Script;

macro_rules! script {
    ($name:ident, $file:literal) => {
        pub(crate) static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(concat!(include_str!("lua/common.lua"), include_str!($file))));
    };
}

script!(CANCEL, "lua/cancel.lua");
script!(WAKE, "lua/wake.lua");

//! The three Lua scripts. Each takes the prefix of the keys, then the name of an operation, then its arguments.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation};

static JOURNAL: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("lua/keys.lua"),
        include_str!("lua/indexes.lua"),
        include_str!("lua/expiry.lua"),
        include_str!("lua/append.lua"),
        include_str!("lua/journal.lua")
    ))
});

static DIGESTS: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("lua/keys.lua"), include_str!("lua/digests.lua"))));

static WORDS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(include_str!("lua/keys.lua"), include_str!("lua/indexes.lua"), include_str!("lua/words.lua")))
});

pub(crate) fn journal(prefix: &str, operation: &str) -> ScriptInvocation<'static> {
    invoke(&JOURNAL, prefix, operation)
}

pub(crate) fn digests(prefix: &str, operation: &str) -> ScriptInvocation<'static> {
    invoke(&DIGESTS, prefix, operation)
}

pub(crate) fn words(prefix: &str, operation: &str) -> ScriptInvocation<'static> {
    invoke(&WORDS, prefix, operation)
}

fn invoke(script: &'static Script, prefix: &str, operation: &str) -> ScriptInvocation<'static> {
    let mut invocation = script.arg(prefix);
    invocation.arg(operation);
    invocation
}

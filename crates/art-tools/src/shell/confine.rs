//! Starting a command that can write only in given folders.

use std::{io, path::PathBuf, thread};

use tokio::process::{Child, Command};

pub(crate) use self::system::can_confine;

/// Landlock binds a thread and its children for good, so a thread is made for the purpose.
pub(super) fn spawn(command: &mut Command, writable: &[PathBuf]) -> io::Result<Child> {
    let runtime = tokio::runtime::Handle::current();
    thread::scope(|scope| {
        let confined = thread::Builder::new().spawn_scoped(scope, || {
            system::confine_this_thread(writable)?;
            let _entered = runtime.enter();
            command.spawn()
        });
        confined?.join().map_err(|_| io::Error::other("confining it failed"))?
    })
}

#[cfg(target_os = "linux")]
mod system {
    use std::{io, path::PathBuf};

    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
        Scope, path_beneath_rules,
    };

    const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

    pub(crate) fn can_confine() -> bool {
        ruleset().is_ok()
    }

    pub(super) fn confine_this_thread(writable: &[PathBuf]) -> io::Result<()> {
        let ruleset =
            ruleset().map_err(|_| io::Error::other("it must be confined, and this kernel has no Landlock"))?;
        // A device node in a root would be a way to the disk.
        let writing = AccessFs::from_write(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let rules = path_beneath_rules(writable, writing).chain(path_beneath_rules(SINKS, writing));
        ruleset.add_rules(rules).and_then(RulesetCreated::restrict_self).map(drop).map_err(io::Error::other)
    }

    /// What the first Landlock can refuse is required. Later kernels add truncation and signals.
    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V1))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_write(ABI::V3))?
            .scope(Scope::Signal)?
            .create()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{io, path::PathBuf};

    pub(crate) fn can_confine() -> bool {
        false
    }

    pub(super) fn confine_this_thread(_: &[PathBuf]) -> io::Result<()> {
        Err(io::Error::other("it must be confined, and only Linux can do that"))
    }
}

//! Finds the servers and tools that tasks need, and installs those that are missing.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};

use crate::shell::{self, which};

pub(crate) struct Program {
    name: &'static str,
    conda_package: Option<&'static str>,
    /// The command that installs it, for each system package manager that has it.
    system_commands: &'static [&'static str],
}

pub(crate) const REDIS: Program = Program {
    name: "redis-server",
    conda_package: Some("redis-server"),
    system_commands: &[
        "apt-get install -y redis-server",
        "dnf install -y redis",
        "apk add redis",
        "pacman -S --noconfirm valkey",
        "brew install redis",
    ],
};

const POSTGRES: Program = Program {
    name: "initdb",
    conda_package: Some("postgresql"),
    system_commands: &[
        "apt-get install -y postgresql",
        "dnf install -y postgresql-server",
        "apk add postgresql",
        "pacman -S --noconfirm postgresql",
        "brew install postgresql",
    ],
};

pub(crate) const PGBOUNCER: Program = Program {
    name: "pgbouncer",
    conda_package: None,
    system_commands: &[
        "apt-get install -y pgbouncer",
        "dnf install -y pgbouncer",
        "apk add pgbouncer",
        "pacman -S --noconfirm pgbouncer",
        "brew install pgbouncer",
    ],
};

/// The folder of PostgreSQL's programs.
pub(crate) fn postgres_programs() -> Result<PathBuf> {
    // Debian and Ubuntu keep them off `PATH`.
    let in_system = || {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = versions.map(|version| version.path().join("bin/initdb")).filter(|it| it.is_file());
        which(POSTGRES.name).or(debian.max())
    };
    // Root has to run PostgreSQL as another user, who may not be let into the folder that has the workspace.
    if in_system().or_else(|| POSTGRES.installed()).is_none() && is_root() {
        POSTGRES.install_with_system();
    }
    let initdb = match in_system() {
        Some(initdb) => initdb,
        None => POSTGRES.provide().or_else(|error| in_system().ok_or(error))?,
    };
    Ok(initdb.canonicalize()?.parent().context("initdb is in no folder")?.to_owned())
}

/// `path`, a value for `PATH`, with a further folder at its end.
pub(crate) fn with_folder(path: &OsStr, folder: PathBuf) -> Result<OsString> {
    env::join_paths(env::split_paths(path).chain([folder])).context("PATH cannot be set")
}

pub(crate) const OLLAMA: Program =
    Program { name: "ollama", conda_package: Some("ollama=*=cpu*"), system_commands: &["brew install ollama"] };

pub(crate) const LLAMA_SERVER: Program = Program {
    name: "llama-server",
    conda_package: Some("llama.cpp=*=cpu*"),
    system_commands: &["brew install llama.cpp"],
};

/// It comes with the browser that it drives, since their versions must match.
pub(crate) const CHROMEDRIVER: Program = Program {
    name: "chromedriver",
    conda_package: None,
    system_commands: &[
        "apt-get install -y chromium chromium-driver",
        "dnf install -y chromium chromedriver",
        "apk add chromium chromium-chromedriver",
        "pacman -S --noconfirm chromium",
        "brew install --cask google-chrome chromedriver",
    ],
};

/// The benchmark finds it on `PATH`, where only a system's package puts it.
pub(crate) const STRACE: Program = Program {
    name: "strace",
    conda_package: None,
    system_commands: &[
        "apt-get install -y strace",
        "dnf install -y strace",
        "apk add strace",
        "pacman -S --noconfirm strace",
    ],
};

pub(crate) const CARGO_DENY: Program =
    Program { name: "cargo-deny", conda_package: Some("cargo-deny"), system_commands: &[] };

pub(crate) const CARGO_SEMVER_CHECKS: Program =
    Program { name: "cargo-semver-checks", conda_package: None, system_commands: &[] };

const NODE: Program = Program { name: "node", conda_package: Some("nodejs=22"), system_commands: &[] };
const OLDEST_NODE: u32 = 22;

/// A value for `PATH` on which Node 22 or later, and its npm, come first. Systems often have an older one.
pub(crate) fn node_search_path() -> Result<OsString> {
    let is_recent = |node: &PathBuf| {
        let major = shell::output(Command::new(node).args(["-p", "parseInt(process.versions.node)"]));
        major.is_ok_and(|major| major.trim().parse().is_ok_and(|major: u32| major >= OLDEST_NODE))
    };
    let node = which(NODE.name).filter(is_recent).or_else(|| NODE.installed()).or_else(|| NODE.install_with_conda());
    let node = node.with_context(|| format!("Node {OLDEST_NODE} is needed; install it with {}", NODE.advice()))?;
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = node.parent().map(PathBuf::from).into_iter().chain(env::split_paths(&path));
    env::join_paths(folders).context("PATH cannot be set")
}

impl Program {
    /// The program on `PATH`, else from conda-forge, the system's package manager or crates.io, in that order.
    pub(crate) fn provide(&self) -> Result<PathBuf> {
        let installers = [Self::install_with_conda, Self::install_with_system, Self::install_with_cargo];
        let found = which(self.name).or_else(|| self.installed()).or_else(|| installers.iter().find_map(|it| it(self)));
        let Some(path) = found else { bail!("{} is needed; install it with {}", self.name, self.advice()) };
        Ok(path)
    }

    /// A value for `PATH` on which the program is found.
    pub(crate) fn search_path(&self) -> Result<OsString> {
        let (program, path) = (self.provide()?, env::var_os("PATH").unwrap_or_default());
        env::join_paths(env::split_paths(&path).chain(program.parent().map(Into::into))).context("PATH cannot be set")
    }

    /// Each program has a prefix of its own: beside llama.cpp, Ollama loads that one's ggml and crashes.
    fn prefix(&self) -> PathBuf {
        shell::cache().join(self.name)
    }

    fn installed(&self) -> Option<PathBuf> {
        Some(self.prefix().join("bin").join(self.name)).filter(|program| program.is_file())
    }

    fn install_with_conda(&self) -> Option<PathBuf> {
        let mut create = Command::new(which("micromamba")?);
        attempt(
            create.args(["create", "-y", "-q", "-c", "conda-forge", self.conda_package?, "-p"]).arg(self.prefix()),
        )?;
        self.installed()
    }

    fn install_with_cargo(&self) -> Option<PathBuf> {
        let name = Some(self.name).filter(|_| self.is_crate())?;
        // Unoptimized, these tools build several times sooner and are still quick enough.
        attempt(shell::cargo(["install", "--locked", "--debug", name, "--root"]).arg(self.prefix()))?;
        self.installed()
    }

    fn is_crate(&self) -> bool {
        self.name.starts_with("cargo-")
    }

    fn install_with_system(&self) -> Option<PathBuf> {
        let install = self.system_command()?;
        if install.starts_with("apt-get") {
            attempt(&mut unattended("apt-get update"));
        }
        attempt(&mut unattended(install))?;
        which(self.name)
    }

    fn system_command(&self) -> Option<&'static str> {
        self.system_commands.iter().copied().find(|command| command.split(' ').next().and_then(which).is_some())
    }

    fn advice(&self) -> String {
        match (self.system_command(), self.conda_package) {
            _ if self.is_crate() => format!("`cargo install --locked {}`", self.name),
            (Some(command), _) if needs_sudo(command) => format!("`sudo {command}`"),
            (Some(command), _) => format!("`{command}`"),
            (None, Some(package)) => format!("`conda install -c conda-forge '{package}'`"),
            (None, None) => "your system's package manager".into(),
        }
    }
}

fn needs_sudo(command: &str) -> bool {
    !command.starts_with("brew") && !is_root()
}

pub(crate) fn is_root() -> bool {
    shell::output(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0")
}

/// A package manager's command that fails where it would ask for a password.
fn unattended(line: &str) -> Command {
    let mut command = Command::new("env");
    command.args(needs_sudo(line).then_some(["sudo", "-n"]).into_iter().flatten()).args(line.split(' '));
    command.stdin(Stdio::null());
    command
}

fn attempt(command: &mut Command) -> Option<()> {
    shell::run(command).inspect_err(|error| eprintln!("warning: {error:#}")).ok()
}

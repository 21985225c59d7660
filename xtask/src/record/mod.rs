//! `cargo xtask record`: runs tests through a proxy, and keeps the traffic of those that pass.

mod proxy;
mod scenarios;
mod wires;

use std::{env, fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

pub(crate) use self::wires::CASES;
use self::wires::Target;
use crate::{live::Servers, shell, test::Selection};

const USAGE: &str = "\
Usage: cargo xtask record [FILTER]
       cargo xtask record --model PROVIDER:MODEL --url BASE_URL [--key-from VARIABLE] [FILTER]

The first form starts Ollama and llama-server, and records fixtures/traffic and fixtures/wires from them.
The second records fixtures/wires/PROVIDER from the provider at BASE_URL, with the key that VARIABLE holds.
FILTER is a part of a test's path, such as `cases::` or `reasoning`.";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    if arguments.iter().any(|argument| argument == "--help") {
        println!("{USAGE}");
        return Ok(());
    }
    let Arguments { filter, target } = Arguments::parse(arguments)?;
    let selection = Selection { package: Some("art-integration"), filter };
    let cases = selection.ignored_tests(CASES)?;
    let scenarios = if target.is_some() { Vec::new() } else { selection.ignored_tests(scenarios::MODULE)? };
    ensure!(!cases.is_empty() || !scenarios.is_empty(), "no test matches the filter");

    let mut fixtures = Fixtures::default();
    if let Some(target) = target {
        cases.iter().try_for_each(|case| wires::record(&selection, case, &target, &mut fixtures))?;
    } else {
        let servers = Servers::start()?;
        scenarios::record(&selection, &scenarios, &servers, &mut fixtures)?;
        for case in &cases {
            for target in Target::all_local(case, &servers) {
                wires::record(&selection, case, &target, &mut fixtures)?;
            }
        }
    }
    ensure!(fixtures.failed.is_empty(), "these failed, and are unchanged: {}", fixtures.failed.join(", "));
    eprintln!("Now review the snapshots: cargo insta test --review --package art-integration");
    Ok(())
}

struct Arguments<'a> {
    filter: Option<&'a str>,
    /// Without one, the local servers are used.
    target: Option<Target>,
}

impl<'a> Arguments<'a> {
    fn parse(arguments: &'a [String]) -> Result<Self> {
        let (mut filter, mut model, mut url, mut key_variable) = (None, None, None, None);
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let mut value = || words.next().with_context(|| format!("{word} needs a value"));
            match word {
                "--model" => model = Some(value()?),
                "--url" => url = Some(value()?),
                "--key-from" => key_variable = Some(value()?),
                _ if !word.starts_with('-') && filter.is_none() => filter = Some(word),
                _ => bail!("unexpected argument `{word}`\n\n{USAGE}"),
            }
        }
        let target = match (model, url, key_variable) {
            (None, None, None) => None,
            (Some(model), Some(url), _) => {
                let key = key_variable.map(|name| env::var(name).with_context(|| format!("{name} holds no key")));
                Some(Target::new(model, url, key.transpose()?)?)
            }
            _ => bail!("a provider needs both --model and --url\n\n{USAGE}"),
        };
        Ok(Self { filter, target })
    }
}

#[derive(Default)]
struct Fixtures {
    failed: Vec<String>,
}

impl Fixtures {
    /// Writes `fixtures/NAME.json`. The traffic of a failure explains it, so that is written too, but elsewhere.
    fn keep(&mut self, name: &str, content: &Value, has_passed: bool) -> Result<()> {
        let folder = if has_passed { shell::root().join("fixtures") } else { shell::cache().join("failed") };
        let file = folder.join(format!("{name}.json"));
        fs::create_dir_all(file.parent().unwrap_or(Path::new(".")))?;
        fs::write(&file, format!("{content:#}\n"))?;
        eprintln!("wrote {}", file.display());
        if !has_passed {
            self.failed.push(name.to_owned());
        }
        Ok(())
    }
}

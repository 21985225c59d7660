//! `cargo xtask soak-serve`: two `art serve` processes share a database. Either is killed and PostgreSQL crashes, and
//! every run must still finish, with its effect at most once.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    fleet::{Options, Process},
    model,
    postgres::Postgres,
    runs::TEAM,
};
use crate::{http, shell};

/// Each round begins this share of the runs, and strikes while the last of them are at every stage.
const ROUNDS: usize = 20;
const MODEL_TIME: Duration = Duration::from_millis(200);
const ROUND_LIMIT: Duration = Duration::from_secs(300);
const TAKEOVERS: &str = "art.records JOIN art.threads ON number = thread \
                         WHERE parent IS NULL AND json::json -> 'entry' ->> 'type' = 'run_resumed'";

struct Trial {
    postgres: Postgres,
    art: PathBuf,
    /// The effects and the servers' log. It stays after a failure.
    folder: PathBuf,
    model_port: u16,
}

struct Server {
    process: Process,
    url: String,
}

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let runs = options.jobs.unwrap_or(1000);
    let folder = shell::cache().join(format!("soak-serve-{}", std::process::id()));
    fs::create_dir_all(&folder)?;
    fs::write(
        folder.join("art.toml"),
        format!("[providers.ollama]\nmax_parallel = 64\nsettings.num_ctx = 16384\n{TEAM}"),
    )?;
    let art = options.binaries.join("art");
    let trial = Trial { postgres: Postgres::start()?, art, folder, model_port: model::for_team(MODEL_TIME)? };
    trial.go_through(runs).with_context(|| format!("the servers' log is in {}", trial.folder.display()))?;
    Ok(fs::remove_dir_all(&trial.folder)?)
}

impl Trial {
    fn go_through(&self, runs: usize) -> Result<()> {
        let began = Instant::now();
        let mut servers = [self.serve()?, self.serve()?];
        let (mut kills, mut crashes, mut moved_by_crashes) = (0, 0, 0);
        for round in 0..ROUNDS {
            let numbers = runs * round / ROUNDS..runs * (round + 1) / ROUNDS;
            for number in numbers.clone() {
                servers[number % 2].begin(number)?;
            }
            // The 5th and 15th rounds have only a crash of PostgreSQL, and the 10th and 20th a kill as well.
            let (has_crash, has_kill) = (round % 5 == 4, round % 10 != 4);
            let takeovers = if has_kill { 0 } else { self.postgres.count(TAKEOVERS)? };
            if has_kill {
                servers[kills % 2].process.kill();
            }
            if has_crash {
                self.postgres.crash()?;
                crashes += 1;
            }
            // The killed server stays away, so it is the other that finishes its runs.
            self.wait_until_ended(numbers.end)?;
            if has_kill {
                servers[kills % 2] = self.serve()?;
                kills += 1;
            } else {
                moved_by_crashes += self.postgres.count(TAKEOVERS)? - takeovers;
            }
        }
        let (time, takeovers) = (began.elapsed(), self.postgres.count(TAKEOVERS)?);
        ensure!(takeovers > 0, "no kill struck a server that had a run, so nothing was tested; use more jobs");
        let unsure = self.check(runs, &servers)?;
        println!(
            "{runs} runs finished in {time:.0?}, through {kills} SIGKILLs and {crashes} crashes of PostgreSQL; \
             {takeovers} were taken over, {moved_by_crashes} of them after a crash alone; no effect happened twice, and \
             {unsure} runs were told that theirs was cut off"
        );
        Ok(())
    }

    fn serve(&self) -> Result<Server> {
        let mut art = Command::new(&self.art);
        art.args(["serve", "--yes", "--json", "--listen", "127.0.0.1:0"]).current_dir(&self.folder);
        art.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        art.env("ART_HOME", &self.folder).env("ART_STORE", &self.postgres.url);
        art.env("OLLAMA_BASE_URL", format!("http://127.0.0.1:{}", self.model_port));
        let log = fs::File::options().create(true).append(true).open(self.folder.join("servers.log"))?;
        let mut process = Process(art.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().context("art has no output")?).read_line(&mut line)?;
        let printed: Value = serde_json::from_str(&line).unwrap_or_default();
        let url = printed["url"].as_str().with_context(|| format!("art serve did not start: {line}"))?.to_owned();
        Ok(Server { process, url })
    }

    fn wait_until_ended(&self, runs: usize) -> Result<()> {
        let deadline = Instant::now() + ROUND_LIMIT;
        loop {
            let ended = self.postgres.count("art.threads WHERE parent IS NULL AND due IS NULL")?;
            if ended >= runs {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "only {ended} of {runs} runs have ended");
            thread::sleep(Duration::from_millis(250));
        }
    }

    /// Returns how many runs were told that their effect may or may not have happened.
    fn check(&self, runs: usize, servers: &[Server; 2]) -> Result<usize> {
        let effects = fs::read_to_string(self.folder.join(model::EFFECTS))?;
        let mut unsure = 0;
        for number in 0..runs {
            let reader = &servers[(number + 1) % 2];
            let body = http::send("GET", &format!("{}/threads/t{number}", reader.url), &[], "")?.body;
            let result: Value = serde_json::from_slice(&body)?;
            ensure!(result["status"] == "success", "run {number} gave {result}");
            let times = effects.lines().filter(|line| line.parse() == Ok(number)).count();
            unsure += usize::from(model::check_effect(number, result["response"].as_str().unwrap_or_default(), times)?);
        }
        Ok(unsure)
    }
}

impl Server {
    fn begin(&self, number: usize) -> Result<()> {
        let body = json!({"message": number.to_string(), "thread_id": format!("t{number}")}).to_string();
        let headers = ["content-type: application/json".to_owned()];
        let response = http::send("POST", &format!("{}/agents/lead/runs", self.url), &headers, &body)?;
        ensure!(response.status == 202, "run {number} was refused: {}", String::from_utf8_lossy(&response.body));
        Ok(())
    }
}

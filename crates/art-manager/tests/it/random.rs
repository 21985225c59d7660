//! Ten thousand seeded random steps against managers whose adapters watch the invariants.
//!
//! One driver makes the requests, so their order of arrival is known. Builds, evictions, sweeps and half of the
//! releases race with it on the runtime's other threads.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{
    AdapterFactory, CallOptions, Error, ErrorKind, EventStream, Lease, Prompt, ProviderAdapter, ProviderConfig,
    ProviderManager, Result, async_trait,
};
use art_manager::{LocalPolicy, Manager, Provider};
use fastrand::Rng;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::task::{JoinSet, unconstrained, yield_now};

use crate::support::{model, options};

/// Name, cap, and whether it is local.
const PROVIDERS: [(&str, usize, bool); 4] = [("api", 3, false), ("slim", 1, false), ("one", 1, true), ("two", 2, true)];

#[derive(Clone, Default)]
struct World(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    instances: Vec<Life>,
    faults: Vec<String>,
}

struct Life {
    config: ProviderConfig,
    leases: usize,
    shutdowns: usize,
    is_live: bool,
}

struct Watched(World, usize);

fn limits(config: &ProviderConfig) -> (usize, bool) {
    PROVIDERS.iter().find(|it| it.0 == config.provider_name()).map(|it| (it.1, it.2)).unwrap()
}

impl World {
    /// Faults are noted, since the manager would swallow an adapter's panic.
    fn change<T>(&self, change: impl FnOnce(&mut Vec<Life>) -> T) -> T {
        let Ledger { instances, faults } = &mut *self.0.lock().unwrap();
        let result = change(instances);
        let mut check = |holds: bool, fault: &str| faults.extend((!holds).then(|| fault.to_owned()));
        check(instances.iter().filter(|it| it.is_live && limits(&it.config).1).count() <= 1, "two local models live");
        check(instances.iter().all(|it| it.shutdowns == 0 || it.leases == 0), "leased and shut down");
        check(instances.iter().all(|it| it.leases <= 1 || limits(&it.config).1), "an API instance is shared");
        for (name, cap, _) in PROVIDERS {
            let own = instances.iter().filter(|it| it.config.provider_name() == name);
            check(own.map(|it| it.leases).sum::<usize>() <= cap, "the cap is passed");
        }
        result
    }
}

#[async_trait]
impl AdapterFactory for World {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        yield_now().await;
        if config.model_id() == "broken" {
            return Err(Error::new(ErrorKind::Server, "broken"));
        }
        let id = self.change(|all| {
            all.push(Life { config: config.clone(), leases: 0, shutdowns: 0, is_live: true });
            all.len() - 1
        });
        if limits(config).1 {
            // A model takes memory before its build returns.
            yield_now().await;
        }
        Ok(Arc::new(Watched(self.clone(), id)))
    }
}

#[async_trait]
impl ProviderAdapter for Watched {
    /// Counts as a lease until the stream is dropped.
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        assert_eq!(self.0.change(|all| all[self.1].config.clone()), *options.provider());
        self.0.change(|all| all[self.1].leases += 1);
        Ok(EventStream::from_events(options, []).holding(InUse(self.0.clone(), self.1)))
    }

    async fn shutdown(&self) -> Result<()> {
        self.0.change(|all| all[self.1].shutdowns += 1);
        yield_now().await;
        self.0.change(|all| all[self.1].is_live = false);
        Ok(())
    }
}

struct InUse(World, usize);

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.change(|all| all[self.1].leases -= 1);
    }
}

struct Request {
    name: String,
    lease: BoxFuture<'static, Result<Lease>>,
}

struct Driver {
    manager: Manager,
    policy: LocalPolicy,
    pending: Vec<Request>,
    held: Vec<EventStream>,
    releases: JoinSet<()>,
    is_shut_down: bool,
}

impl Driver {
    fn new(world: &World, policy: LocalPolicy) -> Self {
        let builder = Manager::builder().local_policy(policy).idle_timeout(Duration::from_millis(1));
        let manager = PROVIDERS.iter().fold(builder, |builder, &(name, cap, local)| {
            let provider = Provider::new(name, world.clone()).with_max_parallel(cap);
            builder.provider(if local { provider.local() } else { provider })
        });
        let (pending, held, releases) = Default::default();
        Self { manager: manager.build(), policy, pending, held, releases, is_shut_down: false }
    }

    async fn step(&mut self, rng: &mut Rng) {
        match rng.u32(..100) {
            0..40 => self.acquire(rng),
            40..60 if !self.held.is_empty() => drop(self.held.swap_remove(rng.usize(..self.held.len()))),
            60..80 if !self.held.is_empty() => {
                let held = self.held.swap_remove(rng.usize(..self.held.len()));
                self.releases.spawn(async { drop(held) });
            }
            80..92 if !self.pending.is_empty() => drop(self.pending.remove(rng.usize(..self.pending.len()))),
            // Long enough for idle instances to be evicted.
            92..96 => tokio::time::sleep(Duration::from_millis(1)).await,
            _ => yield_now().await,
        }
        self.poll_newest_first();
    }

    fn acquire(&mut self, rng: &mut Rng) {
        let name = format!("{}:{}", PROVIDERS[rng.usize(..4)].0, ["a", "a", "a", "b", "b", "broken"][rng.usize(..6)]);
        let (manager, config) = (self.manager.clone(), model(&name));
        let lease = unconstrained(async move { manager.get_adapter(&config).await }).boxed();
        self.pending.push(Request { name, lease });
    }

    /// Newest first, which gives a late request every chance to jump its queue.
    fn poll_newest_first(&mut self) {
        for index in (0..self.pending.len()).rev() {
            let Some(outcome) = (&mut self.pending[index].lease).now_or_never() else { continue };
            let name = self.pending.remove(index).name;
            match outcome {
                Ok(lease) => {
                    self.assert_in_order(index, &name);
                    let events = lease.call(&"hi".into(), &options(&name)).now_or_never().unwrap().unwrap();
                    self.held.push(events.holding(lease));
                }
                Err(error) => assert!(self.expects(&name, error.kind()), "{name}: {error}"),
            }
        }
    }

    /// Earlier requests that are still pending must hold slots of their own, which only an API provider can give.
    fn assert_in_order(&self, index: usize, name: &str) {
        assert!(!self.is_shut_down, "{name} was lent after the shutdown");
        let (cap, local) = limits(&model(name));
        let queue = |name: &str| Some(model(name)).filter(|it| !limits(it).1).map(|it| it.provider_name().to_owned());
        let earlier = self.pending[..index].iter().filter(|it| queue(&it.name) == queue(name)).count();
        let has_no_queue = local && self.policy == LocalPolicy::Reject;
        assert!(has_no_queue || earlier < if local { 1 } else { cap }, "{name} overtook {earlier} requests");
    }

    fn expects(&self, name: &str, kind: ErrorKind) -> bool {
        match kind {
            ErrorKind::AdapterInstantiation => name.ends_with("broken"),
            ErrorKind::LocalInstanceBusy | ErrorKind::LocalProviderConflict => self.policy == LocalPolicy::Reject,
            kind => kind == ErrorKind::ManagerShutDown && self.is_shut_down,
        }
    }

    async fn let_everything_go(&mut self) {
        (self.pending, self.held) = Default::default();
        std::mem::take(&mut self.releases).join_all().await;
        while self.manager.stats().iter().any(|stats| stats.active + stats.waiting > 0) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    async fn assert_no_slot_leaked(&mut self) {
        for (name, cap, _) in PROVIDERS {
            self.let_everything_go().await;
            let mut leases = Vec::new();
            while leases.len() < cap {
                leases.push(self.manager.get_adapter(&model(&format!("{name}:a"))).await.unwrap());
            }
        }
    }
}

/// Runs 500 steps, with a shutdown among the last of them, and returns each provider's number of leases.
async fn round(seed: u64) -> Vec<(String, u64)> {
    let (world, mut rng) = (World::default(), Rng::with_seed(seed));
    let mut driver = Driver::new(&world, if seed % 4 == 3 { LocalPolicy::Reject } else { LocalPolicy::Queue });
    let shutdown_at = rng.u32(400..500);
    for step in 0..500 {
        if step == 300 {
            driver.assert_no_slot_leaked().await;
        } else if step == shutdown_at {
            driver.manager.shutdown().await;
            driver.is_shut_down = true;
        }
        driver.step(&mut rng).await;
    }
    driver.let_everything_go().await;
    while world.0.lock().unwrap().instances.iter().any(|life| life.is_live) {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    driver.manager.shutdown().await;
    let ledger = world.0.lock().unwrap();
    assert_eq!(ledger.faults.first(), None, "seed {seed}");
    assert!(ledger.instances.iter().all(|life| life.shutdowns == 1), "seed {seed}: an adapter was shut down twice");
    driver.manager.stats().into_iter().map(|stats| (stats.name, stats.leases)).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn ten_thousand_random_steps_keep_every_invariant() {
    let mut leases = BTreeMap::<_, u64>::new();
    for seed in 0..20 {
        let round = tokio::time::timeout(Duration::from_secs(120), round(seed)).await;
        for (name, count) in round.unwrap_or_else(|_| panic!("seed {seed}: a slot or an adapter has leaked")) {
            *leases.entry(name).or_default() += count;
        }
    }
    assert!(leases.values().all(|&count| count > 50), "too little was tried: {leases:?}");
}

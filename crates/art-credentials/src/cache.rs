//! Keeps one credential for all callers, and replaces it in time.

use std::{
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use art_core::{Error, ErrorKind, Result};

const MARGIN: Duration = Duration::from_secs(300);
/// A credential without an end may come from a file that is rewritten.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(900);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Long enough for a helper program that asks its user.
const LONGEST_FETCH: Duration = Duration::from_secs(60);

/// A credential and its end. Wall time, since a monotonic clock stands still while a laptop sleeps.
pub(crate) type Expiring<T> = (T, Option<SystemTime>);
type Fetch<T> = dyn Fn() -> Pin<Box<dyn Future<Output = Result<Expiring<T>>> + Send>> + Send + Sync;

pub(crate) struct Cache<T> {
    fetch: Box<Fetch<T>>,
    now: fn() -> SystemTime,
    state: Mutex<State<T>>,
    fetching: tokio::sync::Mutex<()>,
}

struct State<T> {
    held: Option<Held<T>>,
    fetches: u64,
    /// Why the last fetch failed, if it did.
    failure: Option<Error>,
}

struct Held<T> {
    serial: u64,
    value: T,
    renew_at: SystemTime,
    expires_at: Option<SystemTime>,
}

impl<T: Clone> Cache<T> {
    pub(crate) fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Expiring<T>>> + Send + 'static,
    {
        Self {
            fetch: Box::new(move || Box::pin(fetch())),
            now: SystemTime::now,
            state: Mutex::new(State { held: None, fetches: 0, failure: None }),
            fetching: tokio::sync::Mutex::new(()),
        }
    }

    /// The credential and its serial number.
    pub(crate) async fn get(&self) -> Result<(u64, T)> {
        let (valid, is_due, fetches) = {
            let (state, now) = (self.state(), (self.now)());
            (state.valid(now), state.held.as_ref().is_none_or(|held| held.renew_at <= now), state.fetches)
        };
        let _turn = match valid {
            Some(valid) if !is_due => return Ok(valid),
            // One caller renews it, and the others go on with the old one.
            Some(valid) => match self.fetching.try_lock() {
                Ok(turn) => turn,
                Err(_) => return Ok(valid),
            },
            None => self.fetching.lock().await,
        };
        // Whoever waited for a fetch shares its outcome, also a failure.
        if let Some(outcome) = self.outcome_since(fetches) {
            return outcome;
        }
        let fetched = tokio::time::timeout(LONGEST_FETCH, (self.fetch)()).await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Timeout, format!("no credential came within {} s", LONGEST_FETCH.as_secs())))
        });
        self.state().record(fetched, (self.now)())
    }

    /// Forgets that credential, unless it has been replaced already.
    pub(crate) fn expire(&self, serial: u64) {
        self.state().held.take_if(|held| held.serial == serial);
    }

    /// The outcome of the last fetch, if one has ended since there had been `fetches`.
    fn outcome_since(&self, fetches: u64) -> Option<Result<(u64, T)>> {
        let state = self.state();
        if state.fetches == fetches {
            return None;
        }
        match state.valid((self.now)()) {
            Some(valid) => Some(Ok(valid)),
            None => state.failure.clone().map(Err),
        }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Clone> State<T> {
    fn valid(&self, now: SystemTime) -> Option<(u64, T)> {
        let held = self.held.as_ref().filter(|held| held.expires_at.is_none_or(|end| now < end))?;
        Some((held.serial, held.value.clone()))
    }

    fn record(&mut self, fetched: Result<Expiring<T>>, now: SystemTime) -> Result<(u64, T)> {
        self.fetches += 1;
        self.failure = fetched.as_ref().err().cloned();
        match fetched {
            Ok((value, expires_at)) => {
                let life = expires_at.map(|end| end.duration_since(now).unwrap_or_default());
                let renew_at = now + life.map_or(READ_AGAIN_AFTER, |life| life - MARGIN.min(life / 2));
                self.held = Some(Held { serial: self.fetches, value: value.clone(), renew_at, expires_at });
                Ok((self.fetches, value))
            }
            Err(error) => {
                if let Some(held) = &mut self.held {
                    held.renew_at = now + PAUSE_AFTER_FAILURE;
                }
                self.valid(now).ok_or(error)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    };

    use futures_util::future::join_all;
    use tokio::time::{Instant, advance, sleep, timeout};

    use super::*;

    fn paused_now() -> SystemTime {
        thread_local!(static START: Instant = Instant::now());
        SystemTime::UNIX_EPOCH + START.with(Instant::elapsed)
    }

    /// Each fetch takes a second and gives its own number, good for an hour, unless `fails` says otherwise.
    fn counting(fails: fn(u64) -> bool) -> (Cache<u64>, Arc<AtomicU64>) {
        let count = Arc::new(AtomicU64::new(0));
        let counter = count.clone();
        let fetch = move || {
            let number = counter.fetch_add(1, Relaxed) + 1;
            async move {
                sleep(Duration::from_secs(1)).await;
                match fails(number) {
                    true => Err(Error::new(ErrorKind::Auth, "refused")),
                    false => Ok((number, Some(paused_now() + Duration::from_secs(3600)))),
                }
            }
        };
        (Cache { now: paused_now, ..Cache::new(fetch) }, count)
    }

    async fn three_at_once(cache: &Cache<u64>) -> Vec<Option<u64>> {
        join_all([(); 3].map(|()| async { cache.get().await.ok().map(|(_, value)| value) })).await
    }

    #[tokio::test(start_paused = true)]
    async fn one_fetch_serves_all_and_one_caller_renews_before_the_end() {
        let (cache, count) = counting(|_| false);
        assert_eq!(three_at_once(&cache).await, [Some(1); 3]);
        advance(Duration::from_secs(3299)).await;
        assert_eq!(three_at_once(&cache).await, [Some(1); 3]);
        advance(Duration::from_secs(2)).await;
        assert_eq!(three_at_once(&cache).await, [Some(2), Some(1), Some(1)]);
        advance(Duration::from_secs(4000)).await;
        assert_eq!((three_at_once(&cache).await, count.load(Relaxed)), (vec![Some(3); 3], 3));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_shared_and_not_remembered() {
        let (cache, _) = counting(|number| number == 1);
        assert_eq!(three_at_once(&cache).await, [None; 3]);
        assert_eq!(three_at_once(&cache).await, [Some(2); 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_renewal_leaves_the_old_credential_until_its_end() {
        let (cache, count) = counting(|number| number > 1);
        cache.get().await.unwrap();
        advance(Duration::from_secs(3400)).await;
        for _ in 0..2 {
            assert_eq!((three_at_once(&cache).await, count.load(Relaxed)), (vec![Some(1); 3], 2));
        }
        advance(Duration::from_secs(200)).await;
        assert_eq!(three_at_once(&cache).await, [None; 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_refusal_does_not_cost_the_new_credential() {
        let (cache, _) = counting(|_| false);
        let (old, _) = cache.get().await.unwrap();
        for _ in 0..2 {
            cache.expire(old);
            assert_eq!(three_at_once(&cache).await, [Some(2); 3]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_that_gives_up_leaves_the_fetch_to_the_next() {
        let (cache, _) = counting(|_| false);
        let (impatient, patient) = tokio::join!(timeout(Duration::from_millis(10), cache.get()), cache.get());
        assert_eq!((impatient.is_err(), patient.unwrap().1), (true, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_that_hangs_is_given_up() {
        let cache = Cache::<u64>::new(std::future::pending);
        assert_eq!(cache.get().await.unwrap_err().kind(), ErrorKind::Timeout);
    }
}

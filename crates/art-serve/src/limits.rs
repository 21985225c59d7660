//! Counts open streams and each user's requests.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_web::Metrics;
use http::StatusCode;
use tokio::time::Instant;

use crate::{Caller, failure::Failure};

const MINUTE: Duration = Duration::from_secs(60);

type User = Option<String>;

pub(crate) struct Limits {
    max_streams: usize,
    max_streams_per_user: Option<usize>,
    requests_per_minute: Option<u32>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    streams: usize,
    streams_by_user: HashMap<User, usize>,
    /// When each user's requests so far would have been made at the allowed rate.
    paid_until: HashMap<User, Instant>,
    requests: u64,
    refusals: u64,
}

/// An open stream's place.
pub(crate) struct Slot {
    limits: Arc<Limits>,
    user: User,
}

impl Limits {
    pub(crate) fn new(
        max_streams: usize,
        max_streams_per_user: Option<usize>,
        requests_per_minute: Option<u32>,
    ) -> Self {
        Self { max_streams, max_streams_per_user, requests_per_minute, counts: Mutex::default() }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn open_stream(self: &Arc<Self>, caller: &Caller) -> Result<Slot, Failure> {
        let mut counts = self.counts();
        let own = counts.streams_by_user.get(&caller.user).copied().unwrap_or_default();
        if counts.streams >= self.max_streams {
            return Err(counts.refuse("the server has too many open streams; try again later".into()));
        }
        if self.max_streams_per_user.is_some_and(|most| own >= most) {
            return Err(counts.refuse(format!("you have {own} open streams, which is the limit; close one")));
        }
        counts.streams += 1;
        counts.streams_by_user.insert(caller.user.clone(), own + 1);
        Ok(Slot { limits: self.clone(), user: caller.user.clone() })
    }

    /// A minute's requests may come all at once.
    pub(crate) fn count_request(&self, caller: &Caller) -> Result<(), Failure> {
        let mut counts = self.counts();
        let now = Instant::now();
        counts.requests += 1;
        let Some(rate) = self.requests_per_minute else { return Ok(()) };
        let paid_until = counts.paid_until.get(&caller.user).map_or(now, |moment| now.max(*moment));
        let Some(next) = MINUTE.checked_div(rate).map(|cost| paid_until + cost).filter(|next| *next <= now + MINUTE)
        else {
            return Err(counts.refuse(format!("you may make {rate} requests a minute; try again later")));
        };
        // Before the table grows, it forgets the users who owe nothing.
        if counts.paid_until.len() == counts.paid_until.capacity() {
            counts.paid_until.retain(|_, moment| *moment > now);
        }
        counts.paid_until.insert(caller.user.clone(), next);
        Ok(())
    }

    pub(crate) fn report(&self, metrics: &mut Metrics) {
        let Counts { streams, requests, refusals, .. } = &*self.counts();
        metrics.gauge("art_serve_open_streams", "Event streams that clients read.", &[], *streams as f64);
        metrics.counter("art_serve_requests_total", "Requests that change something.", &[], *requests as f64);
        metrics.counter("art_serve_limited_total", "Requests past the rate or the streams.", &[], *refusals as f64);
    }
}

impl Counts {
    fn refuse(&mut self, why: String) -> Failure {
        self.refusals += 1;
        Failure::new(StatusCode::TOO_MANY_REQUESTS, why)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = self.limits.counts();
        counts.streams -= 1;
        if let Some(own) = counts.streams_by_user.remove(&self.user).filter(|own| *own > 1) {
            counts.streams_by_user.insert(self.user.take(), own - 1);
        }
    }
}

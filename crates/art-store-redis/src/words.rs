//! The index of words that `lua/words.lua` keeps: for each bucket of trigrams, one bit for each thread.
//!
//! A sorted set for each trigram would take many times the memory of the threads themselves.

use std::{collections::BTreeSet, time::Duration};

use art_core::{
    Result,
    journal::digest::{Search, Stale, trigrams},
};
use tokio::time::Instant;

use crate::{RedisJournal, scripts};

/// There are 16,384 buckets, which bounds the keys of the index and the cost of a thread, however long its text.
const BUCKET_BITS: u32 = 14;
/// A request ends once it has changed this many bits, so that none holds Redis for long.
const BITS_AT_ONCE: usize = 5_000;
/// Time enough to forget more threads than a batch adds.
const SWEEP_TIME: Duration = Duration::from_millis(500);

/// Adds the words of those threads that have new ones.
pub(crate) async fn add(journal: &RedisJournal, threads: &[Stale]) -> Result<()> {
    let mut reworded: Vec<_> = threads.iter().filter(|thread| thread.has_new_words).collect();
    while !reworded.is_empty() {
        let mut add = scripts::words(&journal.prefix, "add");
        let mut bits = 0;
        while bits < BITS_AT_ONCE
            && let Some(thread) = reworded.pop()
        {
            let buckets = packed_buckets(trigrams(&thread.digest.words));
            bits += buckets.len() / 2;
            add.arg(thread.summary.id.as_str()).arg(buckets.as_slice());
        }
        journal.run::<()>(&add, Duration::ZERO).await?;
    }
    Ok(())
}

/// Takes deleted and expired threads out, until a sample has none or the time is up.
pub(crate) async fn forget_gone_threads(journal: &RedisJournal) -> Result<()> {
    let mut sweep = scripts::words(&journal.prefix, "sweep");
    let deadline = Instant::now() + SWEEP_TIME;
    sweep.arg(BITS_AT_ONCE);
    while journal.run::<bool>(&sweep, Duration::ZERO).await? && Instant::now() < deadline {}
    Ok(())
}

/// The slots of the threads that may match. The index cannot tell if no word has three letters.
pub(crate) async fn slots_for(journal: &RedisJournal, search: &Search) -> Result<Option<Slots>> {
    let buckets = packed_buckets(search.trigrams());
    if buckets.is_empty() {
        return Ok(None);
    }
    let bitmaps: Vec<Option<Vec<u8>>> =
        journal.run(scripts::words(&journal.prefix, "bitmaps").arg(buckets.as_slice()), Duration::ZERO).await?;
    let in_both = |one: Vec<u8>, other: Vec<u8>| one.iter().zip(other).map(|(one, other)| one & other).collect();
    Ok(bitmaps.into_iter().map(Option::unwrap_or_default).reduce(in_both).map(Slots))
}

/// The distinct buckets of the trigrams, at two bytes each.
fn packed_buckets<'a>(trigrams: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let buckets: BTreeSet<_> = trigrams.into_iter().map(bucket_of).collect();
    buckets.into_iter().flat_map(u16::to_be_bytes).collect()
}

/// Fibonacci hashing. Stored indexes depend on it.
fn bucket_of(trigram: &str) -> u16 {
    let letters = trigram.chars().fold(0, |letters, letter| (letters << 21) | u64::from(letter));
    (letters.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - BUCKET_BITS)) as u16
}

/// A bitmap as Redis lays it out, with slot 0 in the highest bit of the first byte.
pub(crate) struct Slots(Vec<u8>);

impl Slots {
    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|byte| byte.count_ones() as usize).sum()
    }

    /// Says whether the slot was there.
    pub(crate) fn remove(&mut self, slot: usize) -> bool {
        let Some(byte) = self.0.get_mut(slot / 8) else { return false };
        let was_there = *byte & mask(slot) != 0;
        *byte &= !mask(slot);
        was_there
    }

    pub(crate) fn to_vec(&self) -> Vec<usize> {
        let in_use = self.0.iter().enumerate().filter(|(_, byte)| **byte != 0);
        in_use.flat_map(|(at, byte)| (8 * at..8 * at + 8).filter(move |slot| byte & mask(*slot) != 0)).collect()
    }
}

fn mask(slot: usize) -> u8 {
    0x80 >> (slot % 8)
}

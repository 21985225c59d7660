//! A map that forgets, for state that is kept per conversation.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use art_core::ThreadId;

const MAX_CONVERSATIONS: usize = 10_000;

/// Holds a value for each of the conversations that were written last.
pub(crate) struct Recent<V>(Mutex<Entries<V>>);

struct Entries<V> {
    values: HashMap<ThreadId, (u64, V)>,
    writes: u64,
}

impl<V: Clone> Recent<V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Entries { values: HashMap::new(), writes: 0 }))
    }

    pub(crate) fn get(&self, thread: &ThreadId) -> Option<V> {
        self.lock().values.get(thread).map(|(_, value)| value.clone())
    }

    pub(crate) fn insert(&self, thread: ThreadId, value: V) {
        let Entries { values, writes } = &mut *self.lock();
        if values.len() >= MAX_CONVERSATIONS && !values.contains_key(&thread) {
            // Forgetting a tenth at once keeps an insertion cheap on average.
            let mut ages: Vec<u64> = values.values().map(|(written, _)| *written).collect();
            let oldest_kept = *ages.select_nth_unstable(MAX_CONVERSATIONS / 10).1;
            values.retain(|_, (written, _)| *written >= oldest_kept);
        }
        *writes += 1;
        values.insert(thread, (*writes, value));
    }

    pub(crate) fn remove(&self, thread: &ThreadId) -> bool {
        self.lock().values.remove(thread).is_some()
    }

    fn lock(&self) -> MutexGuard<'_, Entries<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forgets_the_oldest_and_stays_bounded() {
        let recent = Recent::new();
        for number in 0..=MAX_CONVERSATIONS {
            recent.insert(number.to_string().into(), number);
        }
        assert!(recent.lock().values.len() <= MAX_CONVERSATIONS);
        assert_eq!((recent.get(&"0".into()), recent.get(&"5000".into())), (None, Some(5000)));
    }
}

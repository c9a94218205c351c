//! A bounded cache for per-token and per-caller state. It removes expired entries, so that memory
//! usage is proportional to the number of active callers.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

use crate::runtime::lock_mutex;

/// The minimum interval between two scans for expired entries.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub trait Expiring: Clone {
    /// Returns whether the entry has expired. The cache is locked during this call, so
    /// implementations must not access the cache.
    fn is_expired(&self) -> bool;
}

pub struct ExpiringCache<K, V> {
    capacity: usize,
    /// The entries, allocated on first use instead of at startup.
    entries: OnceLock<Cache<K, V>>,
    last_sweep_time: Mutex<Instant>,
}

impl<K: Eq + Hash, V: Expiring> ExpiringCache<K, V> {
    /// Creates a cache that evicts the least used entries when their count exceeds `capacity`.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: OnceLock::new(), last_sweep_time: Mutex::new(Instant::now()) }
    }

    /// Returns the value of `key`, or `None` if the value is absent or expired.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.entries.get()?.get(key).filter(|value| !value.is_expired())
    }

    pub fn insert(&self, key: K, value: V) {
        self.prepare_insertion(&key).insert(key, value);
    }

    pub fn remove(&self, key: &K) {
        if let Some(entries) = self.entries.get() {
            entries.remove(key);
        }
    }

    pub fn take_values(&self) -> Vec<V> {
        self.entries.get().into_iter().flat_map(Cache::drain).map(|(_, value)| value).collect()
    }

    /// Removes the entry of `key` if it has expired, and periodically every expired entry. Only an
    /// insertion grows the cache, so a cache hit skips this work.
    fn prepare_insertion(&self, key: &K) -> &Cache<K, V> {
        let entries = self.entries.get_or_init(|| Cache::new(self.capacity));
        entries.remove_if(key, V::is_expired);
        let mut last_sweep_time = lock_mutex(&self.last_sweep_time);
        if last_sweep_time.elapsed() >= SWEEP_INTERVAL {
            *last_sweep_time = Instant::now();
            drop(last_sweep_time);
            entries.retain(|_, value| !value.is_expired());
        }
        entries
    }
}

impl<K: Clone + Eq + Hash, V: Expiring> ExpiringCache<K, V> {
    pub fn get_or_insert_default(&self, key: &K) -> V
    where
        V: Default,
    {
        self.get(key).unwrap_or_else(|| {
            let create_value = || Ok::<_, std::convert::Infallible>(V::default());
            let Ok(value) = self.prepare_insertion(key).get_or_insert_with(key, create_value);
            value
        })
    }

    /// Returns the value of `key`, awaiting `value_future` if it is absent. Concurrent calls with
    /// the same `key` share the result. Errors are not cached.
    pub async fn get_or_try_insert<E>(
        &self,
        key: &K,
        value_future: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        match self.get(key) {
            Some(value) => Ok(value),
            None => self.prepare_insertion(key).get_or_insert_async(key, value_future).await,
        }
    }
}

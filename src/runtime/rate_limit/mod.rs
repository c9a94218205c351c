//! `limits.rate` within one process: the generic cell rate algorithm (GCRA), with bounded state.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use governor::{Quota, clock::MonotonicClock, nanos::Nanos, state::StateStore};

use crate::runtime::cache::{Expiring, ExpiringCache};
use crate::runtime::manifest::Rate;
use crate::runtime::{ExceededRateLimit, RateLimit, RateLimiter, lock_mutex};

/// The maximum number of (caller, limit) pairs. Above this count, the least active pairs are
/// evicted, which resets their quotas.
const MAX_TRACKED_KEYS: usize = 100_000;

type KeyedLimiter = governor::RateLimiter<u64, LimiterState, MonotonicClock>;

pub struct MemoryRateLimiter {
    arrival_times: ArrivalTimes,
    /// Locked during a check, which makes the update of several keys atomic.
    limiters: Mutex<HashMap<Rate, KeyedLimiter>>,
    hasher: RandomState,
}

/// GCRA's theoretical arrival times, keyed by the hash of a caller and a limit.
type ArrivalTimes = Arc<ExpiringCache<u64, ArrivalTime>>;

#[derive(Clone)]
struct ArrivalTime {
    time: Nanos,
    /// The time at which the quota is fully replenished, so that the entry can be removed.
    expires_at: Instant,
}

impl Expiring for ArrivalTime {
    fn is_expired(&self) -> bool {
        self.expires_at <= Instant::now()
    }
}

/// The state of the limiter for one rate.
struct LimiterState {
    arrival_times: ArrivalTimes,
    period: Duration,
}

impl StateStore for LimiterState {
    type Key = u64;

    fn measure_and_replace<T, F, E>(&self, key: &u64, measure_rate: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let (decision, arrival_time) =
            measure_rate(self.arrival_times.get(key).map(|entry| entry.time))?;
        let expires_at = Instant::now() + self.period;
        self.arrival_times.insert(*key, ArrivalTime { time: arrival_time, expires_at });
        Ok(decision)
    }
}

impl Default for MemoryRateLimiter {
    fn default() -> Self {
        Self {
            arrival_times: Arc::new(ExpiringCache::new(MAX_TRACKED_KEYS)),
            limiters: Mutex::default(),
            hasher: RandomState::new(),
        }
    }
}

impl MemoryRateLimiter {
    fn create_limiter(&self, rate: Rate) -> KeyedLimiter {
        let quota = Quota::with_period(rate.interval()).expect("a rate's interval is not zero");
        let burst_size = NonZeroU32::new(rate.calls).unwrap_or(NonZeroU32::MIN);
        let period = rate.interval() * burst_size.get();
        let state = LimiterState { arrival_times: self.arrival_times.clone(), period };
        KeyedLimiter::new(quota.allow_burst(burst_size), state, MonotonicClock)
    }
}

impl RateLimiter for MemoryRateLimiter {
    fn acquire_rate_permits(
        &self,
        caller: &str,
        limits: &[RateLimit<'_>],
    ) -> Option<ExceededRateLimit> {
        let (mut limiters, cache) = (lock_mutex(&self.limiters), &self.arrival_times);
        let (mut previous_times, mut exceeded_rates) = (Vec::new(), Vec::new());
        for (limit_index, limit) in limits.iter().enumerate() {
            let key = self.hasher.hash_one((caller, limit));
            previous_times.push((key, cache.get(&key)));
            let limiter =
                limiters.entry(limit.rate).or_insert_with(|| self.create_limiter(limit.rate));
            if let Err(rejection) = limiter.check_key(&key) {
                let retry_after = rejection.wait_time_from(Instant::now());
                exceeded_rates.push(ExceededRateLimit { limit_index, retry_after });
            }
        }
        let max_delay_limit = exceeded_rates.into_iter().max_by_key(|rate| rate.retry_after)?;
        // A rejected call is not counted against any rate limit.
        for (key, previous_time) in previous_times {
            match previous_time {
                Some(time) => cache.insert(key, time),
                None => cache.remove(&key),
            }
        }
        Some(max_delay_limit)
    }
}

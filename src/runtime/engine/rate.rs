//! Implements `limits.rate`: selects the limits that apply to a call, and counts the call against
//! them.

use std::sync::Mutex;
use std::time::Duration;

use crate::runtime::manifest::{Protected, Rate};
use crate::runtime::{CallContext, CallError, CallErrorKind, lock_mutex};

/// One `limits.rate` of the manifest. Each caller has a separate quota.
#[derive(Clone, Copy, Hash)]
pub struct RateLimit<'a> {
    /// The limit's scope: `server`, `source`, `tool`, `resource` or `prompt`.
    pub kind: &'static str,
    pub name: &'a str,
    pub rate: Rate,
}

/// The exceeded limit with the longest retry delay.
pub struct ExceededRateLimit {
    pub limit_index: usize,
    pub retry_after: Duration,
}

/// The shared limits that this call has been counted against, so that nested actions count once.
#[derive(Default)]
struct CountedLimits(Mutex<Vec<(&'static str, String)>>);

/// Marks a call that the server itself started.
#[derive(Default)]
struct RateExemption;

impl CallContext {
    pub(super) fn exempt_from_rate_limits(&self) {
        self.get_or_init_state::<RateExemption>();
    }

    /// Counts one use of `item` against the rate limits of the item, its sources and the server.
    pub(super) async fn check_rate_limits<T: Protected>(&self, item: &T) -> Result<(), CallError> {
        if self.server.rate_limiter.is_none() {
            return Ok(());
        }
        let manifest = &self.server.manifest;
        let mut limits = Vec::new();
        let server_limit = create_limit("server", &manifest.name, manifest.limits.rate);
        let source_limits = item.sources().filter_map(|source| self.find_source_limit(source));
        limits.extend(source_limits.chain(server_limit));
        self.enforce_rate_limits(create_limit(T::KIND, item.name(), item.rate()), limits).await
    }

    /// Counts a use of `source` that is selected at run time, such as by a handler.
    pub async fn check_source_rate_limit(&self, source: &str) -> Result<(), CallError> {
        self.enforce_rate_limits(None, Vec::from_iter(self.find_source_limit(source))).await
    }

    fn find_source_limit<'a>(&self, source: &'a str) -> Option<RateLimit<'a>> {
        create_limit("source", source, self.server.manifest.find_source(source)?.limits().rate)
    }

    async fn enforce_rate_limits(
        &self,
        item_limit: Option<RateLimit<'_>>,
        shared_limits: Vec<RateLimit<'_>>,
    ) -> Result<(), CallError> {
        let (Some(limiter), None) = (&self.server.rate_limiter, self.find_state::<RateExemption>())
        else {
            return Ok(());
        };
        let counted_limits = self.get_or_init_state::<CountedLimits>();
        let mut limits = Vec::from_iter(item_limit);
        for limit in shared_limits {
            let is_same_limit = |kind: &str, name: &str| kind == limit.kind && name == limit.name;
            if !limits.iter().any(|added_limit| is_same_limit(added_limit.kind, added_limit.name))
                && !lock_mutex(&counted_limits.0)
                    .iter()
                    .any(|(kind, name)| is_same_limit(kind, name))
            {
                limits.push(limit);
            }
        }
        if limits.is_empty() {
            return Ok(());
        }
        let caller = self.caller.get_name().unwrap_or_default();
        let exceeded_limit = match self.get_store()? {
            Some(store) => store.acquire_rate_permits(caller, &limits).await?,
            None => limiter.acquire_rate_permits(caller, &limits),
        };
        let Some(ExceededRateLimit { limit_index, retry_after }) = exceeded_limit else {
            lock_mutex(&counted_limits.0)
                .extend(limits.iter().map(|limit| (limit.kind, limit.name.to_owned())));
            return Ok(());
        };
        let RateLimit { kind, name, rate } = limits[limit_index];
        let retry_after_seconds = retry_after.as_secs_f64().ceil().max(1.0);
        let message = format!(
            "The rate limit of the {kind} `{name}` ({rate}) is exceeded. Retry in {retry_after_seconds} s."
        );
        Err(CallError::new(CallErrorKind::RateLimited, message))
    }
}

fn create_limit<'a>(
    kind: &'static str,
    name: &'a str,
    rate: Option<Rate>,
) -> Option<RateLimit<'a>> {
    Some(RateLimit { kind, name, rate: rate? })
}

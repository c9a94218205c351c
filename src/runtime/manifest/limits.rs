//! Resource limits. Tool limits override source limits, which override server limits.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub timeout_ms: Option<u32>,
    pub read_bytes: Option<u32>,
    pub result_chars: Option<u32>,
    pub rows: Option<u32>,
    pub concurrency: Option<u32>,
    /// The rate limit, which is not inherited: the rates of the server, the source and the tool all
    /// apply.
    pub rate: Option<Rate>,
}

/// A number of calls per period, for each caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rate {
    pub calls: u32,
    pub period_ms: u32,
}

impl Rate {
    pub fn new(calls: u32, period_ms: u32) -> Self {
        Self { calls, period_ms }
    }

    /// Returns the nonzero interval at which the quota is replenished by one call.
    pub fn interval(self) -> Duration {
        let period = Duration::from_millis(self.period_ms.into());
        (period / self.calls.max(1)).max(Duration::from_nanos(1))
    }
}

/// Formats the rate in the notation of the spec, such as `120/m` or `5/10s`.
impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time_units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
        let unit =
            time_units.into_iter().find(|(_, unit_ms)| self.period_ms.is_multiple_of(*unit_ms));
        let (unit, unit_ms) = unit.unwrap_or(("ms", 1));
        match self.period_ms / unit_ms {
            1 => write!(formatter, "{}/{unit}", self.calls),
            unit_count => write!(formatter, "{}/{unit_count}{unit}", self.calls),
        }
    }
}

macro_rules! limit_setters {
    ($($field:ident),*) => {$(
        #[must_use]
        pub fn $field(mut self, limit: u32) -> Self {
            self.$field = Some(limit);
            self
        }
    )*};
}

impl Limits {
    pub fn new() -> Self {
        Self::default()
    }

    limit_setters!(timeout_ms, read_bytes, result_chars, rows, concurrency);

    #[must_use]
    pub fn rate(self, rate: Rate) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Returns these limits, with each unset limit copied from `defaults`.
    #[must_use]
    pub fn with_defaults(self, defaults: Self) -> Self {
        Self {
            timeout_ms: self.timeout_ms.or(defaults.timeout_ms),
            read_bytes: self.read_bytes.or(defaults.read_bytes),
            result_chars: self.result_chars.or(defaults.result_chars),
            rows: self.rows.or(defaults.rows),
            concurrency: self.concurrency.or(defaults.concurrency),
            rate: self.rate,
        }
    }

    pub fn timeout(self) -> Duration {
        Duration::from_millis(self.timeout_ms.unwrap_or(30_000).into())
    }

    pub fn max_read_bytes(self) -> usize {
        self.read_bytes.unwrap_or(32_000_000) as usize
    }

    pub fn max_result_chars(self) -> usize {
        self.result_chars.unwrap_or(50_000) as usize
    }

    pub fn max_rows(self) -> usize {
        self.rows.unwrap_or(1_000) as usize
    }

    pub fn max_concurrency(self) -> usize {
        self.concurrency.unwrap_or(64) as usize
    }
}

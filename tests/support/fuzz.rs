//! The fuzzing loop that the mutation tests share.
//!
//! By default the loop runs a fixed number of iterations from seed 0. `MCPGEN_FUZZ_SECONDS` sets
//! a duration, and selects a random seed. `MCPGEN_FUZZ_SEED` sets the first iteration's seed.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

pub struct FuzzTotals {
    pub iteration_count: usize,
    /// The sum of the values that `check_input` returned.
    pub accepted_count: usize,
}

/// `check_input` panics on a failure, and otherwise returns the number of items that were accepted.
pub fn run_fuzzer<I: Display>(
    min_iteration_count: usize,
    generate_input: impl Fn(&mut Rng) -> I,
    check_input: impl Fn(&I) -> usize,
) -> FuzzTotals {
    let read_setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let deadline = read_setting("MCPGEN_FUZZ_SECONDS")
        .map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let default_seed = deadline.map_or(0, |_| fastrand::u32(..).into());
    let first_seed = read_setting("MCPGEN_FUZZ_SEED").unwrap_or(default_seed);
    let (mut iteration_count, mut accepted_count) = (0, 0);
    while iteration_count < min_iteration_count
        || deadline.is_some_and(|end_time| Instant::now() < end_time)
    {
        let seed = first_seed.wrapping_add(iteration_count as u64);
        let input = generate_input(&mut Rng::with_seed(seed));
        accepted_count += catch_unwind(AssertUnwindSafe(|| check_input(&input)))
            .unwrap_or_else(|_| panic!("MCPGEN_FUZZ_SEED={seed} fails on:\n{input}"));
        iteration_count += 1;
    }
    println!("{iteration_count} iterations from seed {first_seed} accepted {accepted_count} items");
    FuzzTotals { iteration_count, accepted_count }
}

/// Appends the JSON Pointer of `value`, which is at `pointer`, and those of its descendants.
pub fn collect_pointers(value: &serde_json::Value, pointer: &str, pointers: &mut Vec<String>) {
    pointers.push(pointer.to_owned());
    for (key, field) in value.as_object().into_iter().flatten() {
        let key = key.replace('~', "~0").replace('/', "~1");
        collect_pointers(field, &format!("{pointer}/{key}"), pointers);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect_pointers(item, &format!("{pointer}/{index}"), pointers);
    }
}

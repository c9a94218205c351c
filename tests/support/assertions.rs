//! String assertions and polling.

use std::time::{Duration, Instant};

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected substring `{expected}` not found in:\n{text}");
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for expected in substrings {
        assert_contains(text, expected);
    }
}

#[track_caller]
pub fn wait_until<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {description}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

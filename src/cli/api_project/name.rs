//! Derives a server name from the document's title.

use heck::ToKebabCase;

use crate::spec::check_server_name;

/// Words that are too common in titles to identify an API.
const STOP_WORDS: &str =
    "api apis rest web http openapi swagger specification reference documentation the";
const MAX_WORDS: usize = 3;
const MAX_NAME_LENGTH: usize = 20;

/// Returns `petstore` for "Swagger Petstore - OpenAPI 3.0". The name is short because clients
/// prefix tool names with it.
pub fn derive_server_name(title: Option<&str>) -> String {
    let title = title.unwrap_or_default().to_lowercase().to_kebab_case();
    let mut words = Vec::new();
    for word in title.split('-').filter(|word| is_distinctive(word)) {
        let is_within_limits =
            words.len() < MAX_WORDS && words.join("-").len() + word.len() < MAX_NAME_LENGTH;
        if words.is_empty() || is_within_limits {
            words.push(word);
        }
    }
    let name = words.join("-");
    let mut candidates = [name.clone(), format!("{name}-api")].into_iter();
    candidates.find(|name| check_server_name(name).is_ok()).unwrap_or("api".into())
}

fn is_distinctive(word: &str) -> bool {
    let is_version = word.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit());
    word.is_ascii() && !is_version && !STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

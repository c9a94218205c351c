//! Warns about hard-coded credentials, because the spec is committed to version control.

pub use crate::import::names::is_credential_name;

use super::{Node, ParseContext, syntax::Span};

const CREDENTIAL_HINT: &str = "declare a variable with `secret: true` under `env`, and write `{{ env.NAME }}` here; rotate the credential if it was ever committed";
/// The token prefixes of well-known services. `eyJ` starts a JWT.
const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "hf_",
    "lin_api_",
    "eyJ",
];
const MIN_TOKEN_LENGTH: usize = 20;

/// Warns if `node`, a credential field, contains a literal instead of a template.
pub fn warn_if_literal_credential(context: &mut ParseContext, node: &Node) {
    if node.as_str().is_some_and(|text| {
        !text.is_empty() && !text.contains('{') && find_credentials(text).next().is_none()
    }) {
        report_credential(context, &node.span);
    }
}

/// Warns about each string under `node` that matches a credential pattern.
pub fn warn_about_credentials(context: &mut ParseContext, node: &Node) {
    if let Some(span) = node.as_str().and_then(|text| find_credentials(text).next()) {
        report_credential(context, &context.locate_range(node, span));
    }
    node.children().for_each(|child| warn_about_credentials(context, child));
}

fn report_credential(context: &mut ParseContext, span: &Span) {
    context.register_secret(span);
    context.report_warning(span, "value looks like a hard-coded credential", CREDENTIAL_HINT);
}

/// Returns the spans of well-known tokens, URL passwords and private keys in `text`.
pub fn find_credentials(text: &str) -> impl Iterator<Item = Span> {
    let words = text
        .split(|character: char| !character.is_ascii_alphanumeric() && !"_-.".contains(character));
    let passwords = text.split("://").skip(1).filter_map(extract_url_password);
    let keys = text.split("-----BEGIN").skip(1).filter_map(extract_private_key);
    let found_secrets = words.filter(|word| is_token(word)).chain(passwords).chain(keys);
    found_secrets.filter_map(|secret| text.substr_range(secret)).map(Span::from)
}

fn is_token(word: &str) -> bool {
    word.len() >= MIN_TOKEN_LENGTH
        && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.contains(|character: char| {
            character.is_ascii_digit() || character.is_ascii_uppercase()
        })
}

fn extract_url_password(text_after_scheme: &str) -> Option<&str> {
    let authority = text_after_scheme.split(['/', ' ', '\n']).next()?;
    let (_, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let is_placeholder = ["", "pass", "password"].contains(&&*password.to_lowercase())
        || password.contains(['{', '}', '<', '*']);
    (!is_placeholder).then_some(password)
}

fn extract_private_key(text_after_marker: &str) -> Option<&str> {
    let (_, key_text) = text_after_marker.split_once("PRIVATE KEY-----")?;
    Some(key_text.split_once("-----END")?.0.trim())
}

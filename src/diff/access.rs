//! Compares authorization and rate limits. Narrower access is breaking, and wider access is listed
//! separately for review. An ambiguous change is reported as both.

use super::condition::Condition;
use super::{ChangeRecorder, format_code_list, format_code_span};
use crate::codegen::packaging::HttpAccess;
use crate::runtime::manifest::{CallerAuth, CowStr, Manifest, NamedTokens, OAuth, Protected, Rate};

/// A pair of the declaring manifest and an item.
pub type Declaration<'a, T> = (&'a Manifest, &'a T);

impl ChangeRecorder<'_> {
    fn record_access_change(&mut self, is_narrower: bool, is_wider: bool, change: &str) {
        if is_narrower {
            self.record_breaking_change(change);
        }
        if is_wider {
            self.record_wider_access(change);
        }
    }

    pub fn compare_scopes(&mut self, old_scopes: &[CowStr], new_scopes: &[CowStr]) {
        self.compare_sets(
            old_scopes,
            new_scopes,
            "no longer requires the scope",
            "now requires the scope",
        );
    }

    /// Items only in `old_items` widen access, and items only in `new_items` narrow it.
    fn compare_sets(
        &mut self,
        old_items: &[CowStr],
        new_items: &[CowStr],
        wider_label: &str,
        narrower_label: &str,
    ) {
        for (is_wider, label, items, other_items) in [
            (false, narrower_label, new_items, old_items),
            (true, wider_label, old_items, new_items),
        ] {
            let difference =
                Vec::from_iter(items.iter().filter(|item| !other_items.contains(item)));
            if !difference.is_empty() {
                let change = format!("{label} {}", format_code_list(&difference));
                self.record_access_change(!is_wider, is_wider, &change);
            }
        }
    }

    /// Compares the `allow` conditions and the rate limit of a tool, resource or prompt.
    pub fn compare_item_access<T: Protected>(
        &mut self,
        old_declaration: Declaration<'_, T>,
        new_declaration: Declaration<'_, T>,
    ) {
        let [old_condition, new_condition] = [old_declaration, new_declaration]
            .map(|(manifest, item)| Condition::new(manifest.list_conditions(item)));
        self.record_access_change(
            !old_condition.implies(&new_condition),
            !new_condition.implies(&old_condition),
            &format!("`allow` changed from {old_condition} to {new_condition}"),
        );
        self.compare_rates("rate limit", old_declaration.1.rate(), new_declaration.1.rate());
    }

    /// Compares two rate limits. The sustained rate and the burst size can decrease independently.
    fn compare_rates(&mut self, label: &str, old_rate: Option<Rate>, new_rate: Option<Rate>) {
        let is_stricter =
            |left_rate: Option<Rate>, right_rate: Option<Rate>| match (left_rate, right_rate) {
                (Some(left_rate), Some(right_rate)) => {
                    left_rate.calls < right_rate.calls
                        || left_rate.interval() > right_rate.interval()
                }
                (left_rate, _) => left_rate.is_some(),
            };
        let [old_text, new_text] = [old_rate, new_rate].map(format_optional);
        let change = format!("{label} changed from {old_text} to {new_text}");
        self.record_access_change(
            is_stricter(new_rate, old_rate),
            is_stricter(old_rate, new_rate),
            &change,
        );
    }

    pub fn compare_server_access(&mut self, old_manifest: &Manifest, new_manifest: &Manifest) {
        self.compare_rates("rate limit", old_manifest.limits.rate, new_manifest.limits.rate);
        for (name, source) in &new_manifest.sources {
            let old_rate = old_manifest.find_source(name).and_then(|source| source.limits().rate);
            let label = format!("rate limit of source {}", format_code_span(name));
            // A new source narrows access only if an existing tool now uses it.
            let is_used_by_old_tool = || {
                let dependent_tools = new_manifest
                    .tools
                    .iter()
                    .filter(|tool| tool.sources().any(|source_name| source_name == name));
                dependent_tools.into_iter().any(|dependent_tool| {
                    old_manifest.tools.iter().any(|tool| tool.name == dependent_tool.name)
                })
            };
            if old_manifest.find_source(name).is_some() || is_used_by_old_tool() {
                self.compare_rates(&label, old_rate, source.limits().rate);
            }
        }
        let (Some(old_listener), Some(new_listener)) =
            (&old_manifest.listener, &new_manifest.listener)
        else {
            return;
        };
        let [old_access, new_access] = [old_manifest, new_manifest].map(HttpAccess::from_manifest);
        let [old_method, new_method] =
            [&old_access, &new_access].map(|access| format_optional(access.auth.as_ref()));
        let change = format!("authentication changed from {old_method} to {new_method}");
        match (&old_listener.auth, &new_listener.auth) {
            _ if old_method != new_method => {
                self.record_access_change(
                    new_access.auth.is_some(),
                    new_access.auth.is_none(),
                    &change,
                );
            }
            (None, Some(CallerAuth::Disabled)) => {
                self.record_wider_access(
                    "now accepts unauthenticated callers on non-loopback addresses",
                );
            }
            (Some(CallerAuth::Disabled), None) => {
                self.record_breaking_change("now listens only on loopback")
            }
            (Some(CallerAuth::NamedTokens(old_auth)), Some(CallerAuth::NamedTokens(new_auth))) => {
                self.compare_named_tokens(old_auth, new_auth);
            }
            (Some(CallerAuth::StaticBearer(_)), Some(CallerAuth::NamedTokens(_))) => {
                self.record_breaking_change(
                    "authentication changed from a shared token to named tokens",
                );
            }
            (Some(CallerAuth::NamedTokens(_)), Some(CallerAuth::StaticBearer(_))) => {
                self.record_breaking_change(
                    "authentication changed from named tokens to a shared token",
                );
            }
            (Some(CallerAuth::OAuth(old_oauth)), Some(CallerAuth::OAuth(new_oauth))) => {
                self.compare_oauth(old_oauth, new_oauth);
            }
            _ => {}
        }
        self.compare_scopes(&old_access.scopes, &new_access.scopes);
        self.compare_capability("serves `/metrics`", old_listener.metrics, new_listener.metrics);
    }

    fn compare_capability(&mut self, description: &str, was_enabled: bool, is_enabled: bool) {
        let change = format!("{} {description}", if is_enabled { "now" } else { "no longer" });
        self.record_access_change(was_enabled && !is_enabled, is_enabled && !was_enabled, &change);
    }

    fn compare_named_tokens(&mut self, old_auth: &NamedTokens, new_auth: &NamedTokens) {
        let [old_ids, new_ids] = [old_auth, new_auth].map(|named_tokens| {
            Vec::from_iter(named_tokens.tokens.iter().map(|(id, _)| id.clone()))
        });
        self.compare_sets(
            &new_ids,
            &old_ids,
            "now accepts the caller",
            "no longer accepts the caller",
        );
        for (id, old_token) in &old_auth.tokens {
            let Some((_, new_token)) = new_auth.tokens.iter().find(|(new_id, _)| new_id == id)
            else {
                continue;
            };
            let caller = format!("caller {}", format_code_span(id));
            let (added_message, removed_message) = (
                format!("{caller} now has the scope"),
                format!("{caller} no longer has the scope"),
            );
            self.compare_sets(
                &new_token.scopes,
                &old_token.scopes,
                &added_message,
                &removed_message,
            );
            let [old_claims, new_claims] = [old_token, new_token].map(|token| {
                serde_json::from_str::<serde_json::Value>(token.claims.as_deref().unwrap_or("{}"))
                    .ok()
            });
            let is_changed = old_claims != new_claims;
            self.record_access_change(
                is_changed,
                is_changed,
                &format!("{caller} has different claims"),
            );
        }
    }

    fn compare_oauth(&mut self, old_oauth: &OAuth, new_oauth: &OAuth) {
        let [old_audience, new_audience] = [old_oauth, new_oauth]
            .map(|oauth| format_code_span(oauth.audience.as_ref().unwrap_or(&oauth.resource)));
        let is_changed = old_audience != new_audience;
        let change = format!("token audience changed from {old_audience} to {new_audience}");
        self.record_access_change(is_changed, is_changed, &change);
        let [had_introspection, has_introspection] =
            [old_oauth, new_oauth].map(|oauth| oauth.introspection.is_some());
        self.compare_capability("accepts opaque tokens", had_introspection, has_introspection);
    }
}

fn format_optional(value: Option<impl std::fmt::Display>) -> String {
    value.map_or("none".to_owned(), format_code_span)
}

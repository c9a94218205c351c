//! The `postgres` source.

use super::{database_url, tls};
use crate::runtime::CowStr;
use crate::runtime::manifest::{Postgres, Source, TemplateText};
use crate::runtime::sql::postgres::Settings;
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, access, limits, pipeline};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[&[
    URL_KEY,
    SETTINGS_KEY,
    tls::KEY,
    pipeline::FAIL_KEY,
    limits::KEY,
    access::KEY,
]]);

const URL_KEY: Key = Key::new(
    "postgres",
    ValueType::String,
    "A PostgreSQL URL, usually from a secret variable: \"{{ env.DATABASE_URL }}\".",
)
.required();

const SETTINGS_KEY: Key = Key::new(
    "settings",
    ValueType::Map(&ValueType::Scalar),
    "Configuration parameters for each call's transaction, such as `{ app.user_id: \"{{ caller.id }}\" }` for row-level security.",
);

/// The configuration parameters that statement parsing, value parsing or read-only mode depends on.
const RESERVED_SETTINGS: [&str; 7] = [
    "bytea_output",
    "client_encoding",
    "datestyle",
    "default_transaction_read_only",
    "extra_float_digits",
    "standard_conforming_strings",
    "transaction_read_only",
];

pub fn read_source(context: &mut ParseContext, node: &Node) -> Option<Source> {
    let (tls, failure_rule) = (
        tls::read_tls(context, node),
        pipeline::read_failure_rule(context, node, TemplateScope::PUBLIC),
    );
    let settings = read_settings(context, node);
    let url = database_url::read_url(context, node.get(URL_KEY.name)?, |url| {
        Settings::parse(url).map(|settings| settings.password)
    })?;
    let mut source = Postgres::new(url).tls(tls).limits(limits::read_limits(node));
    (source.settings, source.fail) = (settings, failure_rule);
    Some(source.into())
}

fn read_settings(context: &mut ParseContext, source: &Node) -> Vec<(CowStr, TemplateText)> {
    let is_identifier = |identifier: &str| {
        identifier.starts_with(|character: char| character.is_alphabetic() || character == '_')
            && identifier
                .chars()
                .all(|character| character.is_alphanumeric() || "_$".contains(character))
    };
    let read_setting = |(name, value): (&str, &Node)| {
        if !name.split('.').all(is_identifier) {
            let hint = "use letters, digits and `_`, with a `.` after a custom prefix, as in `app.user_id`";
            context.report_error(&value.key_span, format!("invalid setting name `{name}`"), hint);
        } else if RESERVED_SETTINGS.contains(&&*name.to_lowercase()) {
            let hint = "remove the setting; the MCP server depends on its value";
            context.report_error(
                &value.key_span,
                format!("the setting `{name}` is reserved"),
                hint,
            );
        }
        let template = context.read_template(value, TemplateScope::SOURCE.with_caller())?;
        Some((name.to_owned().into(), template.into()))
    };
    source.get_entries(SETTINGS_KEY.name).filter_map(read_setting).collect()
}

/// Reports the `statement_from` in `node` if source `source_name` has the same URL as a source with
/// `settings`.
///
/// Checking the SQL text cannot protect `settings`: any function or view may call `set_config`.
pub fn reject_free_form_statement(context: &mut ParseContext, source_name: &str, node: &Node) {
    let Some(Source::Postgres(current_source)) = context.manifest.find_source(source_name) else {
        return;
    };
    let protected_source = context.manifest.sources.iter().find(|(_, source)| {
        matches!(source, Source::Postgres(other) if other.url == current_source.url && !other.settings.is_empty())
    });
    if let Some((name, _)) = protected_source {
        let message = format!(
            "`statement_from` could change the `settings` of source `{name}`, or its role, and so read other callers' rows"
        );
        let hint = "write a fixed `statement`, or use a source that connects as a role with no access to the protected tables";
        context.report_error(&node.key_span, message, hint);
    }
}

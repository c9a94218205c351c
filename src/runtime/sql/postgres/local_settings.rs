//! A source's `settings`: configuration parameters scoped to one call's transaction.

use crate::runtime::manifest::TemplateText;
use crate::runtime::sql::query::Query;
use crate::runtime::{CallContext, CallError, CowStr, Template};

/// The name and value of each parameter.
pub type RenderedSettings = Vec<(CowStr, String)>;

pub struct LocalSettings(Vec<(CowStr, Template)>);

impl LocalSettings {
    pub fn new(config: &[(CowStr, TemplateText)]) -> Self {
        Self(Template::from_pairs(config))
    }

    /// Renders the settings. Fails if any value is missing, since a row-level security policy could
    /// then expose other callers' rows.
    pub fn render_for_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<RenderedSettings, CallError> {
        // `validate` rejects this combination, but a handler can build such an action.
        if query.is_free_form && !self.0.is_empty() {
            return Err(CallError::setup(
                "Nothing was run: `statement_from` cannot use a source with `settings`, because the statement could change them.",
            ));
        }
        let render_setting = |(name, template): &(CowStr, Template)| {
            let create_error = |reason: &str| {
                CallError::refused(format!("Nothing was run: the setting `{name}` {reason}."))
            };
            let value = template.render_optional(&call.scope.with_secrets())?;
            let value = value.ok_or_else(|| create_error("has no value"))?;
            if name.eq_ignore_ascii_case("role") && value == "none" {
                return Err(create_error(
                    "is `none`, which would select the connection's own role",
                ));
            }
            Ok((name.clone(), value))
        };
        self.0.iter().map(render_setting).collect()
    }
}

//! The templates in `templates/`, embedded in the binary.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use super::rust;
use crate::runtime::Binding;
use crate::runtime::Json;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Renders `templates/NAME`. An undefined value is an error, and a line with only a `{% tag %}` is
/// removed. Spec text must be escaped with the filter for its format: `toml`, `json` or `markdown`.
pub fn render_template(name: &str, context: Json) -> Result<String> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(create_environment);
    let source = TEMPLATES.get_file(name).and_then(|file| file.contents_utf8());
    let source = source.with_context(|| format!("unknown template {name}"))?;
    Ok(ENVIRONMENT.render_named_str(name, source, Binding::from(context).to_value())?)
}

fn create_environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("toml", |text: &str| toml_edit::Value::from(text).to_string());
    environment.add_filter("json", |text: &str| Json::from(text).to_string());
    environment.add_filter("markdown", |text: &str| rust::escape_markdown(text));
    environment
}

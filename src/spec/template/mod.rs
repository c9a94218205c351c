//! Parses templates, and checks that each references only variables that are in scope.

mod concatenation;
mod encoding;
mod foreign_placeholders;
mod literal_arguments;
mod names;
mod optional_values;
mod scan;

pub use encoding::{check_body, check_not_encoded};
pub use foreign_placeholders::format_placeholder_message;

use super::syntax::{Node, NodeKind};
use super::{ParseContext, parser::truncate_for_message};
use crate::runtime::Template;
use crate::runtime::manifest::JsonText;

/// The variables that a template may reference, in addition to `server` and non-secret `env`.
#[derive(Clone, Copy, Debug, Default)]
pub struct TemplateScope {
    pub secrets: bool,
    /// Whether `input` and the completed `steps` are in scope.
    pub input: bool,
    pub caller: bool,
    pub item: bool,
    pub previous: bool,
    /// Whether `result` and `response` are in scope.
    pub response: bool,
    /// Whether a `when` condition is evaluated before the template and may guard an optional input.
    pub is_conditional: bool,
}

impl TemplateScope {
    /// The scope of a setting that may be exposed to clients or written to logs.
    pub const PUBLIC: Self = Self {
        secrets: false,
        input: false,
        caller: false,
        item: false,
        previous: false,
        response: false,
        is_conditional: false,
    };
    /// The scope of a source or server setting, which is the same for every call.
    pub const SOURCE: Self = Self::PUBLIC.with_secrets();
    /// The scope of a template in a tool, resource or prompt.
    pub const CALL: Self = Self { input: true, caller: true, ..Self::PUBLIC };

    /// Allows secrets, for a request or a command's `env`. The runtime must use
    /// `Scope::with_secrets` for the same template.
    #[must_use]
    pub const fn with_secrets(self) -> Self {
        Self { secrets: true, ..self }
    }

    /// Allows `caller`, for a setting that the runtime renders in each call's scope.
    #[must_use]
    pub const fn with_caller(self) -> Self {
        Self { caller: true, ..self }
    }

    #[must_use]
    pub const fn with_response(self) -> Self {
        Self { response: true, ..self }
    }
}

/// Returns whether `node` is a template that always evaluates to a string, unlike a single
/// expression.
pub fn is_string_template(node: &Node) -> bool {
    node.as_str()
        .is_some_and(|text| Template::new(text.to_owned()).as_single_expression().is_none())
}

impl ParseContext<'_> {
    /// Reads `node` as a template. Errors are reported, but the template is still returned.
    pub fn read_template(&mut self, node: &Node, scope: TemplateScope) -> Option<Template> {
        Some(self.scan_template(node, scope)?.0)
    }

    /// Reads a template that is rendered to a string, where an undefined value fails the call.
    pub fn read_string_template(&mut self, node: &Node, scope: TemplateScope) -> Option<Template> {
        let (template, references) = self.scan_template(node, scope)?;
        if !scope.is_conditional {
            optional_values::check_optional_inputs(self, node, &references);
        }
        Some(template)
    }

    fn scan_template(
        &mut self,
        node: &Node,
        scope: TemplateScope,
    ) -> Option<(Template, Vec<scan::Reference>)> {
        let template = Template::new(node.as_str()?.to_owned());
        foreign_placeholders::check_placeholders(self, node, scope);
        let scan_result = if template.is_literal() {
            Ok(Vec::new())
        } else {
            literal_arguments::check_literal_arguments(self, node, &template.source);
            scan::scan_template(&template.source)
        };
        let references = self.check_references(node, scan_result, scope);
        if scope.previous {
            optional_values::check_first_iteration(self, node, &template, &references);
        }
        Some((concatenation::stringify_operands(&template.source).into(), references))
    }

    /// Reads an expression written without braces. Returns `None` if `node` contains template tags.
    pub fn read_bare_expression(&mut self, node: &Node, scope: TemplateScope) -> Option<Template> {
        let text = node
            .as_str()
            .filter(|text| !["{{", "{%", "}}"].iter().any(|tag| text.contains(tag)))?;
        self.check_references(node, scan::scan_expression(text), scope);
        literal_arguments::check_literal_arguments(self, node, &scan::wrap_in_braces(text));
        Some(concatenation::stringify_operands(&scan::wrap_in_braces(text)).into())
    }

    fn check_references(
        &mut self,
        node: &Node,
        scan_result: Result<Vec<scan::Reference>, scan::TemplateError>,
        scope: TemplateScope,
    ) -> Vec<scan::Reference> {
        let references =
            scan_result.unwrap_or_else(|scan::TemplateError { span, message, hint }| {
                // An invalid template's references are unknown, so suppress unused-input warnings.
                self.mark_all_inputs_used();
                self.report_error(&self.locate_range(node, span), message, hint);
                Vec::new()
            });
        references
            .iter()
            .for_each(|reference| names::check_reference(self, node, reference, scope));
        references
    }

    /// Reads the template under `key` in `parent`.
    pub fn read_template_at(
        &mut self,
        parent: &Node,
        key: &str,
        scope: TemplateScope,
    ) -> Option<Template> {
        self.read_template(parent.get(key)?, scope)
    }

    /// Reads `node` as a JSON value whose strings are templates.
    pub fn read_json_template(&mut self, node: &Node, scope: TemplateScope) -> JsonText {
        self.check_strings(node, scope);
        let mut json = node.to_json();
        concatenation::stringify_json_operands(&mut json);
        JsonText::from(&json)
    }

    pub fn read_json_template_at(
        &mut self,
        parent: &Node,
        key: &str,
        scope: TemplateScope,
    ) -> Option<JsonText> {
        Some(self.read_json_template(parent.get(key)?, scope))
    }

    /// Reads a boolean template. Rejects literal text around the expression, since the resulting
    /// string would always be truthy.
    pub fn read_condition(&mut self, node: &Node, scope: TemplateScope) -> Option<Template> {
        if let Some(boolean) = node.as_bool() {
            return Some(boolean.to_string().into());
        }
        if let Some(expression) = self.read_bare_expression(node, scope) {
            return Some(expression);
        }
        let initial_error_count = self.error_count();
        let template = self.read_template(node, scope)?;
        let text = template.source.trim();
        let is_single_tag =
            text.starts_with("{{") && text.ends_with("}}") && text.matches("{{").count() == 1;
        if !is_single_tag && !text.contains("{%") && self.error_count() == initial_error_count {
            let unwrapped_text =
                text.replace("{{ ", "").replace(" }}", "").replace("{{", "").replace("}}", "");
            let hint = format!(
                "put the whole condition in one pair of braces: \"{{{{ {} }}}}\"",
                truncate_for_message(&unwrapped_text)
            );
            self.mark_all_inputs_used();
            self.report_error(
                &node.span,
                "this condition renders to a non-empty string, so it is always true",
                hint,
            );
        }
        Some(if is_single_tag { text.to_owned().into() } else { template })
    }

    /// Reads a template for a file or directory path that the server opens at run time.
    pub fn read_absolute_path(&mut self, node: &Node, scope: TemplateScope) -> Option<Template> {
        let text = node.as_str()?;
        // The spec may target a different operating system.
        let has_drive = matches!(text.as_bytes(), [_, b':', b'/' | b'\\', ..]);
        if !has_drive
            && !text.starts_with(['/', '\\', '{'])
            && !text.starts_with("~/")
            && text != "~"
        {
            let hint = "use an absolute path, a path that starts with `~/`, or an `env` variable";
            self.report_error(
                &node.span,
                "this path is relative, but the server's working directory depends on the client",
                hint,
            );
        }
        self.read_template(node, scope)
    }

    fn check_strings(&mut self, node: &Node, scope: TemplateScope) {
        match node.kind {
            NodeKind::String(_) => drop(self.read_template(node, scope)),
            NodeKind::Error => self.mark_all_inputs_used(),
            _ => node.children().for_each(|child| self.check_strings(child, scope)),
        }
        for (_, value) in node.entries().filter(|(key, _)| key.contains("{{")) {
            let hint = "only values are templates; to compute keys, make the whole mapping one `{{ expression }}`";
            self.report_error(&value.key_span, "a mapping key cannot be a template", hint);
        }
    }
}

//! Parses a path template and binds its placeholders to parameters.

use super::parameters::{DeclaredLocation, DeclaredParameter};
use crate::runtime::manifest::ParameterLocation;

pub struct PathTemplate(Vec<TemplatePart>);

enum TemplatePart {
    Literal(String),
    /// The name of a path parameter.
    Placeholder(String),
}

impl PathTemplate {
    /// Updates `declared_parameters` to contain exactly the path parameters that the template uses.
    ///
    /// A `#fragment` only disambiguates paths in the document and is dropped. A query string is
    /// kept.
    pub fn parse(
        template: &str,
        declared_parameters: &mut Vec<DeclaredParameter<'_>>,
    ) -> Result<Self, String> {
        let template = template.trim().split('#').next().unwrap_or_default();
        let (template, optional_query) = template.split_once("{?").unwrap_or((template, ""));
        let (path, query) = template.split_once('?').unwrap_or((template, ""));
        let path = path
            .split('/')
            .map(|segment| convert_router_syntax(segment, declared_parameters))
            .collect::<Vec<_>>()
            .join("/");
        let mut parts = parse_parts(&path, declared_parameters)?;
        // A placeholder that is only part of a value, as in `?$filter=id eq {id}`, stays in the
        // template.
        let (parameter_pairs, template_pairs): (Vec<_>, Vec<_>) = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| (pair, parse_query_placeholder(pair)))
            .partition(|(_, placeholder)| placeholder.is_some());
        if !template_pairs.is_empty() {
            let pairs: Vec<_> = template_pairs.into_iter().map(|(pair, _)| pair).collect();
            parts.extend(parse_parts(&format!("?{}", pairs.join("&")), declared_parameters)?);
        }
        let is_used = |name: &str| {
            parts.iter().any(|part| matches!(part, TemplatePart::Placeholder(key) if key == name))
        };
        for (name, argument) in parameter_pairs.into_iter().filter_map(|(_, names)| names) {
            add_query_parameter(name, argument, !is_used(argument), declared_parameters);
        }
        for name in optional_query.split(['{', '}', '&', ',', '*']).filter(|name| !name.is_empty())
        {
            add_query_parameter(name, name, !is_used(name), declared_parameters);
        }
        declared_parameters.retain(|parameter| {
            !parameter.is_in(ParameterLocation::Path) || is_used(&parameter.name)
        });
        Ok(Self(parts))
    }

    /// Renders the path with each argument name in braces.
    pub fn render_path(&self, declared_parameters: &[DeclaredParameter<'_>]) -> String {
        let render_part = |part: &TemplatePart| match part {
            TemplatePart::Literal(text) => text.replace('}', "%7D"),
            TemplatePart::Placeholder(name) => {
                let parameter = declared_parameters.iter().find(|parameter| {
                    parameter.is_in(ParameterLocation::Path) && parameter.name == *name
                });
                format!("{{{}}}", parameter.map_or(name, |parameter| &parameter.argument))
            }
        };
        self.0.iter().map(render_part).collect()
    }
}

fn parse_parts(
    template: &str,
    declared_parameters: &mut Vec<DeclaredParameter<'_>>,
) -> Result<Vec<TemplatePart>, String> {
    let (mut parts, mut remaining_template) = (Vec::new(), template);
    while let Some((literal, suffix)) = remaining_template.split_once('{') {
        let (placeholder, suffix) =
            split_placeholder(suffix).ok_or("the path has an unclosed `{`")?;
        let name = bind_placeholder(placeholder, template, declared_parameters)?;
        parts.extend([TemplatePart::Literal(literal.to_owned()), TemplatePart::Placeholder(name)]);
        remaining_template = suffix;
    }
    parts.push(TemplatePart::Literal(remaining_template.to_owned()));
    Ok(parts)
}

/// Returns the parameter name and the argument name of `name={argument}` or `{argument}`.
fn parse_query_placeholder(pair: &str) -> Option<(&str, &str)> {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    let argument = value
        .strip_circumfix('{', '}')
        .filter(|placeholder_name| !placeholder_name.contains(['{', '}']))?;
    Some((if name.is_empty() { argument } else { name }, argument))
}

/// Converts the router syntax `:id` or `*rest` to a placeholder, if that parameter is declared.
fn convert_router_syntax(segment: &str, declared_parameters: &[DeclaredParameter<'_>]) -> String {
    let is_declared = |name: &&str| {
        declared_parameters
            .iter()
            .any(|parameter| parameter.is_in(ParameterLocation::Path) && parameter.name == *name)
    };
    match segment.strip_prefix([':', '*']).filter(is_declared) {
        Some(name) if segment.starts_with('*') => format!("{{+{name}}}"),
        Some(name) => format!("{{{name}}}"),
        None => segment.to_owned(),
    }
}

/// Splits at the `}` that closes a placeholder, which may contain a pattern with nested braces.
fn split_placeholder(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let closing_index = text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })?;
    Some((&text[..closing_index], &text[closing_index + 1..]))
}

/// Returns the name of the parameter for `placeholder`, and declares it if the document does not.
fn bind_placeholder(
    placeholder: &str,
    path: &str,
    declared_parameters: &mut Vec<DeclaredParameter<'_>>,
) -> Result<String, String> {
    // `{+path}`, `{path+}`, `{path:.*}` and `{name=shelves/*}` all span segments.
    let (raw_name, pattern) = placeholder.split_once([':', '=']).unwrap_or((placeholder, ""));
    let name = raw_name.trim_matches(['+', '*', ' ', '{', '}']);
    let spans_segments =
        raw_name.contains(['+', '*']) || pattern.contains("*/") || pattern.contains("/*");
    let spans_segments = spans_segments || matches!(pattern.trim(), "**" | ".*" | ".+" | "path");
    if name.is_empty() {
        return Err("the path has an empty placeholder".to_owned());
    }
    let find_index = |matches_name: &dyn Fn(&str) -> bool| {
        declared_parameters.iter().position(|parameter| {
            parameter.is_in(ParameterLocation::Path) && matches_name(&parameter.name)
        })
    };
    let normalize_name = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let is_alternate_spelling = |declared_name: &str| {
        normalize_name(declared_name) == normalize_name(name)
            && !has_placeholder(path, declared_name)
    };
    let parameter_index = find_index(&|declared_name| declared_name == placeholder)
        .or_else(|| find_index(&|declared_name| declared_name == name))
        .or_else(|| find_index(&is_alternate_spelling));
    // Some documents declare a path parameter with `in: query`.
    let find_in_query = || {
        declared_parameters.iter().position(|parameter| {
            parameter.is_in(ParameterLocation::Query) && parameter.name == name
        })
    };
    let index = parameter_index.or_else(find_in_query).unwrap_or_else(|| {
        let index = declared_parameters
            .iter()
            .take_while(|parameter| parameter.is_in(ParameterLocation::Path))
            .count();
        declared_parameters.insert(
            index,
            DeclaredParameter::new(name, DeclaredLocation::In(ParameterLocation::Path), true),
        );
        index
    });
    declared_parameters[index].location = DeclaredLocation::In(ParameterLocation::Path);
    declared_parameters[index].preserves_slashes |= spans_segments;
    Ok(declared_parameters[index].name.clone())
}

fn has_placeholder(path: &str, name: &str) -> bool {
    path.split('{').skip(1).any(|suffix| {
        suffix.trim_start_matches(['+', '*']).split(['}', ':', '=', '+', '*']).next() == Some(name)
    })
}

/// Makes `?name={argument}` a query parameter, regardless of its declared location.
fn add_query_parameter(
    name: &str,
    argument: &str,
    may_relocate: bool,
    declared_parameters: &mut Vec<DeclaredParameter<'_>>,
) {
    if declared_parameters
        .iter()
        .any(|parameter| parameter.is_in(ParameterLocation::Query) && parameter.name == name)
    {
        return;
    }
    let query = DeclaredParameter {
        argument: argument.to_owned(),
        ..DeclaredParameter::new(name, DeclaredLocation::In(ParameterLocation::Query), false)
    };
    let is_match = |parameter: &&mut DeclaredParameter<'_>| {
        parameter.name == argument
            && (parameter.is_in(ParameterLocation::Query)
                || (may_relocate && parameter.is_in(ParameterLocation::Path)))
    };
    match declared_parameters.iter_mut().find(is_match) {
        Some(parameter) => {
            *parameter = DeclaredParameter {
                node: parameter.node,
                is_required: parameter.is_required,
                ..query
            }
        }
        None => declared_parameters.push(query),
    }
}

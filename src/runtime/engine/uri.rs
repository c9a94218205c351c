//! Resource URIs: the RFC 6570 forms `{name}`, `{+name}` and a final `{?a,b}`.

use percent_encoding::percent_decode_str;

use crate::runtime::template::encode_component;
use crate::runtime::{JsonObject, to_plain_text};

/// The maximum URI length, which bounds the cost of backtracking during matching.
const MAX_URI_LENGTH: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct UriTemplate<'a> {
    text: &'a str,
}

enum UriComponent<'a> {
    Literal(&'a str),
    Segment(&'a str),
    Path(&'a str),
    Query(&'a str),
}

impl<'a> UriTemplate<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text }
    }

    /// Returns each variable's name and whether it is required.
    pub fn list_variables(&self) -> Vec<(&'a str, bool)> {
        let mut variables = Vec::new();
        for component in self.parse_components() {
            match component {
                UriComponent::Literal(_) => {}
                UriComponent::Segment(name) | UriComponent::Path(name) => {
                    variables.push((name, true))
                }
                UriComponent::Query(names) => {
                    variables.extend(names.split(',').map(|name| (name, false)))
                }
            }
        }
        variables
    }

    /// Matches `uri` against the template and returns its decoded variables.
    pub fn capture_variables(&self, uri: &str) -> Option<JsonObject> {
        let mut variables = JsonObject::new();
        (uri.len() <= MAX_URI_LENGTH
            && match_components(&self.parse_components(), uri, &mut variables, &mut 100_000))
        .then_some(variables)
    }

    pub fn expand_variables(&self, input: &JsonObject) -> String {
        let get_value = |name: &str| {
            input.get(name).map(|value| encode_component(&to_plain_text(value)).to_string())
        };
        let expand_component = |component: &UriComponent<'_>| match *component {
            UriComponent::Literal(text) => text.to_owned(),
            UriComponent::Segment(name) => get_value(name).unwrap_or_default(),
            UriComponent::Path(name) => get_value(name).unwrap_or_default().replace("%2F", "/"),
            UriComponent::Query(names) => {
                let pairs = names
                    .split(',')
                    .filter_map(|name| Some(format!("&{name}={}", get_value(name)?)));
                pairs.collect::<String>().replacen('&', "?", 1)
            }
        };
        self.parse_components().iter().map(expand_component).collect()
    }

    fn parse_components(&self) -> Vec<UriComponent<'a>> {
        let (mut components, mut remaining_text) = (Vec::new(), self.text);
        while let Some((literal, suffix)) = remaining_text.split_once('{')
            && let Some((expression, suffix)) = suffix.split_once('}')
        {
            components.push(UriComponent::Literal(literal));
            components.push(match expression.split_at_checked(1) {
                Some(("+", name)) => UriComponent::Path(name),
                Some(("?", names)) => UriComponent::Query(names),
                _ => UriComponent::Segment(expression),
            });
            remaining_text = suffix;
        }
        components.push(UriComponent::Literal(remaining_text));
        components
    }
}

fn match_components(
    components: &[UriComponent<'_>],
    uri: &str,
    variables: &mut JsonObject,
    remaining_steps: &mut usize,
) -> bool {
    let Some((component, remaining_components)) = components.split_first() else {
        return uri.is_empty();
    };

    let (name, delimiters): (_, &[char]) = match *component {
        UriComponent::Literal(text) => {
            return uri.strip_prefix(text).is_some_and(|remaining_uri| {
                match_components(remaining_components, remaining_uri, variables, remaining_steps)
            });
        }
        UriComponent::Query(_) => {
            return match_query(uri, variables).is_some();
        }
        UriComponent::Segment(name) => (name, &['/', '?', '#']),
        UriComponent::Path(name) => (name, &['?', '#']),
    };
    let max_end_offset = uri.find(delimiters).unwrap_or(uri.len());
    let end_offset = (1..=max_end_offset)
        .rev()
        .filter(|&end_offset| uri.is_char_boundary(end_offset))
        .find(|&end_offset| {
            *remaining_steps = remaining_steps.saturating_sub(1);
            *remaining_steps > 0
                && match_components(
                    remaining_components,
                    &uri[end_offset..],
                    variables,
                    remaining_steps,
                )
        });
    let value = end_offset.and_then(|end_offset| decode_component(&uri[..end_offset]));
    value.map(|value| variables.insert(name.to_owned(), value.into())).is_some()
}

/// Adds the query parameters in `uri` to `variables`. Returns `None` unless `uri` is empty or a
/// query with no duplicate name.
fn match_query(uri: &str, variables: &mut JsonObject) -> Option<()> {
    let query = if uri.is_empty() { uri } else { uri.strip_prefix('?')? };
    let mut parameters = JsonObject::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        if parameters.insert(decode_component(name)?, decode_component(value)?.into()).is_some() {
            return None;
        }
    }
    variables.extend(parameters);
    Some(())
}

/// Percent-decodes `text`. Returns `None` for invalid UTF-8, since a replacement character would
/// identify a different resource.
fn decode_component(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(Into::into)
}

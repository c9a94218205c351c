//! The media types and headers that an operation's success responses declare.

use super::document::Document;
use super::limits::MAX_ALTERNATIVES;
use super::media::{is_concrete, is_json, rank_media_type};
use super::operation_nodes::OperationNodes;
use super::tree::Node;
use crate::import::collections::{IndexMap, IndexSet};
use crate::runtime::CowStr;

/// Returns the `Accept` header, or `None` for `application/json`.
///
/// No wildcard is appended, since Rails treats `, */*` as a browser and responds with HTML.
pub fn select_accept_header<'d>(
    document: &Document<'d>,
    nodes: &OperationNodes<'d>,
    method: &str,
) -> Option<String> {
    let offered_types: Vec<&str> = if document.is_swagger {
        let produces_node = nodes.get("produces").or(document.root.get("produces"));
        produces_node.into_iter().flat_map(Node::iter_strings).take(MAX_ALTERNATIVES).collect()
    } else {
        let contents = find_success_responses(document, nodes)
            .filter_map(|response| document.get(response, "content"));
        contents
            .flat_map(Node::iter_entries)
            .map(|(media_type, _)| media_type)
            .take(MAX_ALTERNATIVES)
            .collect()
    };
    let accepts_any_type = if offered_types.is_empty() {
        method == "GET"
    } else {
        offered_types.iter().any(|media_type| !is_concrete(media_type))
    };
    let concrete_types = offered_types
        .into_iter()
        .map(str::trim)
        .filter(|media_type| is_concrete(media_type) && media_type.len() < 200);
    let concrete_types: IndexSet<_> = concrete_types.collect();
    match concrete_types
        .iter()
        .filter(|media_type| is_json(media_type))
        .min_by_key(|media_type| rank_media_type(media_type))
    {
        // `application/json; version=2` requests that API version.
        Some(json)
            if rank_media_type(json) == 0
                && json
                    .split(';')
                    .skip(1)
                    .all(|type_parameter| type_parameter.contains("charset")) =>
        {
            None
        }
        Some(&json) => Some(json.to_owned()),
        None if accepts_any_type => Some("*/*".to_owned()),
        None => (!concrete_types.is_empty()).then(|| Vec::from_iter(concrete_types).join(", ")),
    }
}

/// Returns the valid header names that the success responses declare, without duplicates.
pub fn collect_header_names<'d>(
    document: &Document<'d>,
    nodes: &OperationNodes<'d>,
) -> Vec<CowStr> {
    // `default` describes the success response only if no 2xx status is listed.
    let mut responses: Vec<_> = find_success_responses(document, nodes).collect();
    if responses.is_empty() {
        responses.extend(
            nodes.get("responses").and_then(|responses| document.get(responses, "default")),
        );
    }
    let names: IndexMap<_, _> = responses
        .into_iter()
        .filter_map(|response| document.get(response, "headers"))
        .flat_map(Node::iter_entries)
        .take(MAX_ALTERNATIVES)
        .filter_map(|(name, _)| Some((http::HeaderName::try_from(name).ok()?, name)))
        // OpenAPI requires a response header named `Content-Type` to be ignored.
        .filter(|(header, _)| header != http::header::CONTENT_TYPE)
        .collect();
    document.consume_budget(names.values().map(|name| 32 + name.len()).sum());
    names.into_values().map(|name| name.to_owned().into()).collect()
}

fn find_success_responses<'d>(
    document: &Document<'d>,
    nodes: &OperationNodes<'d>,
) -> impl Iterator<Item = Node<'d>> {
    let responses =
        nodes.get("responses").and_then(|responses| document.resolve_node(responses).ok());
    responses
        .into_iter()
        .flat_map(Node::iter_entries)
        .filter(|(status, _)| status.starts_with('2'))
        .filter_map(|(_, response)| document.resolve_node(response).ok())
}

/// Returns the JSON schema of each success response body (`None` if it has no schema), and whether
/// other operations may share the response.
pub fn find_response_schemas<'d>(
    document: &Document<'d>,
    nodes: &OperationNodes<'d>,
) -> Vec<(Option<Node<'d>>, bool)> {
    let Some(responses) = nodes.get("responses").and_then(|node| document.resolve_node(node).ok())
    else {
        return Vec::new();
    };
    let mut success_responses: Vec<_> =
        responses.iter_entries().filter(|(status, _)| status.starts_with('2')).collect();
    if success_responses.is_empty() {
        success_responses
            .extend(responses.iter_entries().filter(|(status, _)| *status == "default"));
    }
    let produces_node = nodes.get("produces").or(document.root.get("produces"));
    let may_be_json = |media_type: &str| is_json(media_type) || !is_concrete(media_type);
    let produces_json = produces_node.is_none_or(|media_type_list| {
        media_type_list.iter_strings().next().is_none()
            || media_type_list.iter_strings().any(may_be_json)
    });
    let find_schema = |(_, declared_response): (&str, Node<'d>)| {
        let Ok(response) = document.resolve_node(declared_response) else {
            return Some((None, false));
        };
        let schema = match document.get(response, "content") {
            Some(content) => {
                let (media_type, media_node) = content
                    .iter_entries()
                    .min_by_key(|(name, _)| (!may_be_json(name), rank_media_type(name)))?;
                let media_node =
                    document.resolve_node(media_node).ok().filter(|_| may_be_json(media_type));
                media_node.and_then(|media_node| media_node.get("schema"))
            }
            None => produces_json.then_some(response.get("schema")?),
        };
        Some((schema, response != declared_response))
    };
    success_responses.into_iter().take(MAX_ALTERNATIVES).filter_map(find_schema).collect()
}

//! Normalizes merged keywords and resolves contradictions between them.

use std::mem::take;

use super::merge::{BOUND_KEYWORD_PAIRS, MergedKeywords, get_discriminator, get_reference_name};
use super::normalized_schema::{AdditionalProperties, NormalizedSchema, TypeSet, UnionBranch};
use super::{SchemaKey, SchemaRegistry, subtypes};
use crate::import::collections::{HashSet, IndexSet};
use crate::import::openapi::description::{format_list, format_values};
use crate::import::openapi::document::Document;
use crate::import::openapi::limits::MAX_MERGED_SCHEMAS;
use crate::import::openapi::media;
use crate::import::openapi::tree::{Node, NodeKind};
use crate::runtime::Json;
use crate::runtime::manifest::Format;

pub(super) fn normalize_schema<'d>(
    key: SchemaKey<'d>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) -> NormalizedSchema<'d> {
    let mut merged_keywords = MergedKeywords::from_nodes(&key.nodes, schemas.document);
    subtypes::add_subtype_properties(&mut merged_keywords, schemas);
    add_conditional_properties(&mut merged_keywords, schemas.document);
    normalize_unions(&mut merged_keywords, &key, schemas);
    intern_subschemas(&mut merged_keywords, &key, schemas);
    normalize_types(&mut merged_keywords.schema);
    relax_propertyless_object(&mut merged_keywords);
    normalize_enum(&mut merged_keywords);
    normalize_constraints(&mut merged_keywords, schemas);
    let MergedKeywords { mut schema, assertion_nodes, title, .. } = merged_keywords;
    schema.description = schema.description.or(title);
    let identity = (SchemaKey { nodes: assertion_nodes, ..key }, schema.is_nullable);
    schema.identity = schemas.identities.insert_full(identity).0;
    if let Err(error) = schema.check_references() {
        schemas.unresolved_references.insert(error.node, error);
    }
    schema
}

/// Adds the properties of conditional subschemas as optional, without enforcing the conditions. An
/// open object with no declared property already accepts them.
fn add_conditional_properties<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    document: &Document<'d>,
) {
    if merged_keywords.properties.is_empty()
        && merged_keywords.schema.additional_properties != AdditionalProperties::Forbidden
    {
        return;
    }
    let mut schemas: IndexSet<_> = merged_keywords.conditional_schemas.drain(..).collect();
    let (mut properties, mut next_index) = (Vec::new(), 0);
    while let Some(&schema) =
        schemas.get_index(next_index).filter(|_| next_index < MAX_MERGED_SCHEMAS)
    {
        let nested_keywords = MergedKeywords::from_nodes(&[schema], document);
        properties.extend(nested_keywords.properties);
        schemas.extend(nested_keywords.conditional_schemas);
        schemas.extend(nested_keywords.unions.into_iter().flat_map(|(_, branches)| branches));
        next_index += 1;
    }
    merged_keywords.add_optional_properties(properties.into_iter());
}

/// Makes `readOnly` properties optional across a schema and its branches, which describe the same
/// object. Returns the names that the branches must not require.
fn make_read_only_properties_optional<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    inherited_names: &[&'d str],
    document: &Document<'d>,
) -> Vec<&'d str> {
    let MergedKeywords { schema, properties, unions, .. } = merged_keywords;
    schema.required_names.retain(|name| !inherited_names.contains(name));
    if unions.is_empty() {
        return Vec::new();
    }
    let is_read_only =
        |nodes: &[Node<'d>]| MergedKeywords::from_nodes(nodes, document).schema.is_read_only;
    if schema.required_names.iter().any(|name| !properties.contains_key(name)) {
        for &branch in unions.iter().flat_map(|(_, branches)| branches) {
            let branch_properties = MergedKeywords::from_nodes(&[branch], document).properties;
            document.consume_budget(schema.required_names.len());
            schema.required_names.retain(|name| {
                !branch_properties
                    .get(name)
                    .is_some_and(|property_nodes| is_read_only(property_nodes))
            });
        }
    }
    let read_only_names =
        properties.iter().filter(|(_, nodes)| is_read_only(nodes)).map(|(&name, _)| name);
    let names: IndexSet<_> =
        inherited_names.iter().copied().chain(read_only_names).take(MAX_MERGED_SCHEMAS).collect();
    names.into_iter().collect()
}

fn normalize_unions<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    key: &SchemaKey<'d>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) {
    // A branch is already selected if it is the subtype being merged, which extends the schema that
    // lists it.
    let is_selected = |&branch: &Node<'d>| {
        schemas
            .document
            .resolve_node(branch)
            .is_ok_and(|candidate| merged_keywords.visited_nodes.contains(&candidate))
    };
    merged_keywords.unions.retain(|(_, branches)| !branches.iter().any(is_selected));
    merged_keywords
        .unions
        .retain(|(owner, branches)| !is_circular(*owner, branches, schemas.document));
    let read_only_names =
        make_read_only_properties_optional(merged_keywords, &key.read_only_names, schemas.document);
    let is_open =
        key.is_open || !merged_keywords.properties.is_empty() || merged_keywords.unions.len() > 1;
    for (owner, branches) in &merged_keywords.unions {
        let build_branch = |&node: &Node<'d>| UnionBranch {
            id: schemas.intern_key(SchemaKey {
                nodes: vec![node],
                is_open,
                read_only_names: read_only_names.clone(),
                is_patch: key.is_patch,
            }),
            tag: get_discriminator_tag(*owner, node),
        };
        merged_keywords.schema.unions.push(branches.iter().map(build_branch).collect());
    }
}

/// Returns whether nested unions refer back to `owner`, which would cause infinite recursion.
fn is_circular<'d>(owner: Node<'d>, branches: &[Node<'d>], document: &Document<'d>) -> bool {
    let (mut pending_branches, mut visited_branches) = (branches.to_vec(), HashSet::default());
    while let Some(branch) = pending_branches.pop() {
        document.consume_budget(32);
        if let Some(branch) =
            document.resolve_node(branch).ok().filter(|&branch| visited_branches.insert(branch))
        {
            pending_branches.extend(branch.get_items("anyOf").chain(branch.get_items("oneOf")));
        }
    }
    visited_branches.contains(&owner)
}

/// Returns the discriminator property of `owner` and the value that selects `branch`.
fn get_discriminator_tag(owner: Node<'_>, branch: Node<'_>) -> Option<(String, String)> {
    let (property, name) =
        (get_discriminator(owner)?, get_reference_name(branch.get_str("$ref")?)?);
    let mut mapping = owner.get("discriminator")?.get_entries("mapping").take(MAX_MERGED_SCHEMAS);
    let mapping_entry =
        mapping.find(|(_, target)| target.as_str().and_then(get_reference_name) == Some(name));
    Some((property.to_owned(), mapping_entry.map_or(name, |(value, _)| value).to_owned()))
}

fn intern_subschemas<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    key: &SchemaKey<'d>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) {
    let MergedKeywords { schema, properties, .. } = merged_keywords;
    let has_other_properties = key.is_open || !schema.unions.is_empty();
    if schema.additional_properties == AdditionalProperties::Forbidden && has_other_properties {
        schema.additional_properties = AdditionalProperties::Unspecified;
    }
    // A name in `required` with no declared property may be a typo, so it is allowed but not
    // required.
    if !properties.is_empty() && !has_other_properties {
        let (declared_names, undeclared_names): (_, IndexSet<_>) = take(&mut schema.required_names)
            .into_iter()
            .partition(|name| properties.contains_key(name));
        schema.required_names = declared_names;
        properties.extend(undeclared_names.into_iter().map(|name| (name, Vec::new())));
    }
    if key.is_patch {
        // A required `readOnly` property is retained so that it becomes an optional field.
        let is_read_only = |nodes: &Vec<_>| {
            MergedKeywords::from_nodes(nodes, schemas.document).schema.is_read_only
        };
        schema.required_names.retain(|name| properties.get(name).is_some_and(is_read_only));
    }
    let intern_property =
        |(name, nodes)| (name, schemas.intern_key(SchemaKey::new(nodes, key.is_patch)));
    schema.properties = properties.drain(..).map(intern_property).collect();
    schema.tuple_items =
        merged_keywords.tuple_items.iter().map(|&node| schemas.intern_nodes(vec![node])).collect();
    let mut intern_all_of = |nodes: Vec<Node<'d>>, is_patch| {
        (!nodes.is_empty()).then(|| schemas.intern_key(SchemaKey::new(nodes, is_patch)))
    };
    schema.items = intern_all_of(take(&mut merged_keywords.items), false);
    if let Some(id) = intern_all_of(take(&mut merged_keywords.additional_properties), key.is_patch)
    {
        schema.additional_properties = AdditionalProperties::Allowed(Some(id));
    }
}

/// Infers a missing type, and drops the keywords of other types.
fn normalize_types(schema: &mut NormalizedSchema<'_>) {
    if schema.is_binary && schema.types != TypeSet::ARRAY {
        schema.types = TypeSet::STRING;
    } else if schema.types == TypeSet::ANY && schema.unions.is_empty() {
        if !schema.properties.is_empty()
            || matches!(schema.additional_properties, AdditionalProperties::Allowed(_))
        {
            schema.types = TypeSet::OBJECT;
        } else if schema.items.is_some() || !schema.tuple_items.is_empty() {
            schema.types = TypeSet::ARRAY;
        }
    }
    if !schema.types.allows_type(TypeSet::OBJECT) {
        (schema.properties, schema.required_names, schema.additional_properties) =
            Default::default();
    }
    if !schema.types.allows_type(TypeSet::ARRAY) {
        (schema.items, schema.tuple_items) = Default::default();
    }
}

/// Allows any type for an object without properties that has a scalar default or example, because
/// NestJS emits `type: object` for a type that it cannot reflect.
fn relax_propertyless_object(merged_keywords: &mut MergedKeywords<'_>) {
    let schema = &mut merged_keywords.schema;
    schema.is_propertyless_object = schema.types == TypeSet::OBJECT
        && !schema.is_compound()
        && schema.required_names.is_empty()
        && schema.additional_properties == AdditionalProperties::Unspecified;
    let has_scalar_default =
        merged_keywords.default_value.is_some_and(|default_node| default_node.as_str().is_some());
    if schema.is_propertyless_object && (has_scalar_default || merged_keywords.has_scalar_example) {
        schema.types = TypeSet::ANY;
    }
}

fn normalize_enum(merged_keywords: &mut MergedKeywords<'_>) {
    let MergedKeywords { schema, enums, .. } = merged_keywords;
    let types = schema.types;
    schema.default_value =
        merged_keywords.default_value.and_then(|default_node| types.convert_value(default_node));
    for values in &*enums {
        schema.is_nullable |= values.iter().any(|value| value.kind() == NodeKind::Null);
        let iter_values = || values.iter().filter(|value| value.kind() != NodeKind::Null);
        match iter_values().map(|&value| types.convert_value(value)).collect::<Option<Vec<_>>>() {
            Some(enum_values) => {
                schema.enum_values = intersect_enums(take(&mut schema.enum_values), enum_values)
            }
            // An enum value does not match the type, as when an array declares the `enum` of its
            // items.
            None => {
                let json_values: Vec<_> = iter_values().map(|value| value.to_json()).collect();
                schema.notes.push(format!("Values: {}.", format_values(&json_values)));
            }
        }
    }
    if schema.enum_values.is_empty() {
        return;
    }
    // The default is added to the enum, unless another schema narrowed the enum.
    let unlisted_default =
        schema.default_value.take_if(|default_value| !schema.enum_values.contains(default_value));
    let is_original_enum = enums.len() == 1 && schema.enum_values.len() > 1;
    schema
        .enum_values
        .extend(unlisted_default.filter(|default_value| is_original_enum && default_value != ""));
    if types == TypeSet::ANY && schema.unions.is_empty() {
        schema.types =
            schema.enum_values.iter().map(TypeSet::from_value).fold(TypeSet::ANY, TypeSet::union);
    }
    let enum_titles = merged_keywords
        .enum_titles
        .iter()
        .take(MAX_MERGED_SCHEMAS)
        .map(|(value, title)| (value.to_json(), title));
    let enum_titles =
        enum_titles.filter(|(value, _)| value.is_number() && schema.enum_values.contains(value));
    let enum_titles = format_list(enum_titles.map(|(value, title)| format!("{value}: {title}")));
    schema.notes.extend((!enum_titles.is_empty()).then(|| enum_titles + "."));
}

/// Returns the deduplicated intersection of two enums, or their union if they are disjoint.
fn intersect_enums(existing_values: Vec<Json>, new_values: Vec<Json>) -> Vec<Json> {
    let allowed_values: HashSet<&Json> =
        new_values.iter().filter(|_| !existing_values.is_empty()).collect();
    if existing_values.iter().any(|value| allowed_values.contains(value)) {
        return existing_values
            .into_iter()
            .filter(|value| allowed_values.contains(value))
            .collect();
    }
    existing_values.into_iter().chain(new_values).collect::<IndexSet<_>>().into_iter().collect()
}

fn normalize_constraints<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    schemas: &SchemaRegistry<'_, 'd>,
) {
    let schema = &mut merged_keywords.schema;
    for (lower_keyword, upper_keyword) in BOUND_KEYWORD_PAIRS {
        let get_bound =
            |key| schema.constraints.iter().find(|(keyword, _)| *keyword == key)?.1.as_f64();
        if get_bound(lower_keyword)
            .zip(get_bound(upper_keyword))
            .is_some_and(|(lower_bound, upper_bound)| lower_bound > upper_bound)
        {
            schema.constraints.retain(|(key, _)| *key != lower_keyword && *key != upper_keyword);
        }
    }
    if schema.is_binary {
        // Lengths apply to the file rather than its `data:` URL, so they are kept only for text.
        let is_text = schema.media_type.and_then(media::detect_format) == Some(Format::Text);
        schema.constraints.retain(|_| is_text);
        (schema.format, schema.default_value) = Default::default();
    } else if schema.types.allows_type(TypeSet::STRING) {
        for &pattern in &merged_keywords.patterns {
            schemas.document.consume_budget(pattern.len() * 16);
            if !is_portable_pattern(pattern) {
                schema.describe_pattern(pattern);
            } else if schema.constraints.iter().any(|(key, _)| *key == "pattern") {
                schema.extra_patterns.push(pattern);
            } else {
                schema.constraints.push(("pattern", pattern.into()));
            }
        }
    }
}

/// Returns whether `pattern` has the same meaning in ECMAScript. A pattern in another regex dialect
/// is added to the description instead of being enforced.
fn is_portable_pattern(pattern: &str) -> bool {
    const NON_ECMA_SYNTAX: [&str; 9] =
        [r"\A", r"\Z", r"\z", r"\Q", r"\h", "[:", "&&", r"\p{Al", r"\\d"];
    // A JavaScript regex literal such as `/^a+$/i` matches nothing when used as a pattern.
    let regex_literal_parts = pattern.strip_prefix('/').and_then(|suffix| suffix.rsplit_once('/'));
    let is_regex_literal = regex_literal_parts.is_some_and(|(regex_source, flags)| {
        regex_source.contains(['^', '$', '[', '\\'])
            && flags.chars().all(|flag| "gimsuy".contains(flag))
    });
    !is_regex_literal
        && pattern.len() <= 2_000
        && !NON_ECMA_SYNTAX.iter().any(|syntax| pattern.contains(syntax))
        && jsonschema_regex::is_valid_ecma_regex(pattern)
}

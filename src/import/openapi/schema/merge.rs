//! Merges the keywords of a schema, its `$ref` target and its `allOf` members.

use serde_json::Number;

use super::normalized_schema::{AdditionalProperties, NormalizedSchema, TypeSet};
use crate::import::collections::{IndexMap, IndexSet};
use crate::import::openapi::description::format_list;
use crate::import::openapi::document::{Document, ImportError};
use crate::import::openapi::limits::{MAX_MERGED_SCHEMAS, MAX_REFERENCE_CHAIN_LENGTH};
use crate::import::openapi::tree::{Node, NodeKind};
use crate::runtime::Json;

pub const BOUND_KEYWORD_PAIRS: [(&str, &str); 5] = [
    ("minimum", "maximum"),
    ("exclusiveMinimum", "exclusiveMaximum"),
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    ("minProperties", "maxProperties"),
];

/// The accumulated keywords. Subschemas and typed values are still unconverted nodes.
#[derive(Default)]
pub struct MergedKeywords<'d> {
    pub schema: NormalizedSchema<'d>,
    pub visited_nodes: IndexSet<Node<'d>>,
    /// The nodes that have an assertion keyword rather than only annotations.
    pub assertion_nodes: Vec<Node<'d>>,
    /// The schemas that have a discriminator.
    pub discriminator_owners: Vec<Node<'d>>,
    /// The reference depth of the description. The lowest depth takes precedence.
    description_depth: Option<usize>,
    pub title: Option<&'d str>,
    pub default_value: Option<Node<'d>>,
    pub has_scalar_example: bool,
    pub enums: Vec<Vec<Node<'d>>>,
    /// The title of each enum value, from a `oneOf` of constants.
    pub enum_titles: Vec<(Node<'d>, &'d str)>,
    pub patterns: IndexSet<&'d str>,
    /// Conditional subschemas, such as `then`.
    pub conditional_schemas: Vec<Node<'d>>,
    pub properties: IndexMap<&'d str, Vec<Node<'d>>>,
    pub additional_properties: Vec<Node<'d>>,
    pub items: Vec<Node<'d>>,
    pub tuple_items: Vec<Node<'d>>,
    /// Each schema that has a union, with the union's branches.
    pub unions: Vec<(Node<'d>, Vec<Node<'d>>)>,
}

impl<'d> MergedKeywords<'d> {
    pub fn from_nodes(nodes: &[Node<'d>], document: &Document<'d>) -> Self {
        let mut merged_keywords = Self::default();
        document.consume_budget(size_of::<NormalizedSchema<'_>>());
        nodes.iter().for_each(|&node| merged_keywords.merge_schema(node, 0, document));
        merged_keywords
    }

    /// Adds optional properties. A property with conflicting schemas accepts any value.
    pub fn add_optional_properties(
        &mut self,
        properties: impl Iterator<Item = (&'d str, Vec<Node<'d>>)>,
    ) {
        let mut added_properties: IndexMap<&str, IndexSet<Vec<Node<'d>>>> = IndexMap::default();
        for (name, nodes) in properties {
            added_properties.entry(name).or_default().insert(nodes);
        }
        for (name, mut variants) in added_properties {
            let common_variant = variants.pop().filter(|_| variants.is_empty());
            self.properties.entry(name).or_insert(common_variant.unwrap_or_default());
        }
    }

    fn merge_schema(&mut self, node: Node<'d>, depth: usize, document: &Document<'d>) {
        if document.is_budget_exhausted() || !self.visited_nodes.insert(node) {
            return;
        }
        if self.visited_nodes.len() > MAX_MERGED_SCHEMAS || depth > 2 * MAX_REFERENCE_CHAIN_LENGTH {
            let reason = format!(
                "a schema merges more than {MAX_MERGED_SCHEMAS} schemas, or its `allOf` and `$ref` nesting exceeds {} levels",
                2 * MAX_REFERENCE_CHAIN_LENGTH
            );
            self.schema.reference_error.get_or_insert(ImportError::new(node, reason).into());
            return;
        }
        // Accepts `name: string` as shorthand for `name: {type: string}`.
        let mut has_assertion = node.kind() == NodeKind::String && self.merge_type(node);
        let mut members = Vec::new();
        let is_reference = document.ignores_ref_siblings && node.get("$ref").is_some();
        for (key, value) in node.iter_entries() {
            let is_copied =
                matches!(key, "enum" | "const" | "default" | "required" | "x-extensible-enum");
            document.consume_budget(if is_copied { 4 * value.estimate_size() } else { 16 });
            match key {
                "$ref" | "$dynamicRef" if value.kind() == NodeKind::String => {
                    self.schema.name =
                        self.schema.name.or(value.as_str().and_then(get_reference_name));
                    match document.resolve_reference(value) {
                        Ok(target) => members.push(target),
                        Err(error) => drop(self.schema.reference_error.get_or_insert(error.into())),
                    }
                }
                "allOf" => members.extend(value.iter_items()),
                "anyOf" | "oneOf" => {
                    has_assertion |= self.merge_union(node, value, &mut members, document)
                }
                "properties" => has_assertion |= self.merge_properties(value, document),
                _ if self.merge_annotation(key, value, depth) || is_reference => {}
                _ => has_assertion |= self.merge_assertion(node, key, value),
            }
        }
        if has_assertion {
            self.assertion_nodes.push(node);
        }
        members.into_iter().for_each(|member| self.merge_schema(member, depth + 1, document));
    }

    /// Merges an annotation keyword. Returns false if `key` is not an annotation keyword.
    fn merge_annotation(&mut self, key: &str, value: Node<'d>, depth: usize) -> bool {
        let get_text = || value.as_str().map(str::trim).filter(|text| !text.is_empty());
        let is_true = || value.as_bool() == Some(true);
        match key {
            "description"
                if self.description_depth.is_none_or(|index| depth < index)
                    && get_text().is_some() =>
            {
                (self.schema.description, self.description_depth) = (get_text(), Some(depth));
            }
            // Short titles are ignored, because generators derive them from the property name.
            "title" => {
                self.title = self.title.or(get_text().filter(|title| title.split(' ').count() > 3))
            }
            "default" => self.default_value = self.default_value.or(Some(value)),
            "example" | "examples" => self.has_scalar_example |= is_scalar_example(key, value),
            "xml" => self.schema.xml = self.schema.xml.or(Some(value)),
            "nullable" | "x-nullable" => self.schema.is_nullable |= is_true(),
            "readOnly" => self.schema.is_read_only |= is_true(),
            "deprecated" => self.schema.is_deprecated |= is_true(),
            _ => return false,
        }
        true
    }

    /// Merges an assertion keyword. Returns false if `key` is not an assertion keyword.
    fn merge_assertion(&mut self, node: Node<'d>, key: &str, value: Node<'d>) -> bool {
        let is_open_enum =
            || node.get("x-ms-enum").is_some_and(|extension| extension.is_set("modelAsString"));
        match key {
            "type" => return self.merge_type(value),
            "format" => {
                self.schema.is_binary |= matches!(value.as_str(), Some("binary" | "file"));
                self.schema.format = self.schema.format.or(value.as_str());
            }
            "contentMediaType" => {
                let media_type = value.as_str().filter(|_| node.get("contentEncoding").is_none());
                self.schema.is_binary |=
                    media_type.is_some_and(|media_type| !media_type.ends_with("json"));
                self.schema.media_type = self.schema.media_type.or(media_type);
            }
            "then" | "else" => self.conditional_schemas.push(value),
            "dependentSchemas" | "dependencies" => {
                self.conditional_schemas.extend(value.iter_entries().map(|(_, schema)| schema))
            }
            "const" => self.enums.push(vec![value]),
            "enum" if !is_open_enum() => self.enums.push(value.iter_items().collect()),
            "enum" | "x-extensible-enum" => self
                .schema
                .notes
                .push(format!("Known values: {}.", format_list(value.iter_strings()))),
            "pattern" => self.patterns.extend(value.as_str().filter(|text| !text.is_empty())),
            "uniqueItems" if value.as_bool() == Some(true) => {
                self.set_bound("uniqueItems", true.into(), |_| false)
            }
            "required" if value.kind() == NodeKind::List => {
                self.schema.required_names.extend(value.iter_strings())
            }
            "additionalProperties" | "unevaluatedProperties" => match value.as_bool() {
                Some(false)
                    if self.schema.additional_properties == AdditionalProperties::Unspecified =>
                {
                    self.schema.additional_properties = AdditionalProperties::Forbidden
                }
                Some(false) => {}
                _ => {
                    self.schema.additional_properties = AdditionalProperties::Allowed(None);
                    let has_no_patterns = node.get("patternProperties").is_none();
                    self.additional_properties.extend(
                        value.iter_entries().next().filter(|_| has_no_patterns).map(|_| value),
                    );
                }
            },
            "patternProperties" => {
                self.schema.additional_properties = AdditionalProperties::Allowed(None);
                let patterns = format_list(value.iter_entries().map(|(pattern, _)| pattern));
                self.schema.notes.push(format!("Keys may match {patterns}."));
            }
            "items" if value.kind() == NodeKind::Map => self.items.push(value),
            // A one-element list usually denotes the item schema, not a tuple.
            "items" if value.iter_items().count() == 1 => self.items.extend(value.iter_items()),
            "items" | "prefixItems" if self.tuple_items.is_empty() => {
                self.tuple_items.extend(value.iter_items())
            }
            "discriminator" => self.discriminator_owners.push(node),
            _ => {
                return value.as_number().is_some_and(|number| self.merge_bound(node, key, number));
            }
        }
        true
    }

    fn merge_type(&mut self, value: Node<'d>) -> bool {
        self.schema.is_nullable |= value.iter_items().any(|name| name.kind() == NodeKind::Null);
        self.schema.is_nullable |= value.iter_strings().any(|name| name == "null");
        self.schema.is_binary |= value.iter_strings().any(|name| name == "file");
        let parse_types =
            || value.iter_strings().filter(|&name| name != "null").map(TypeSet::from_name);
        if parse_types().all(|types| types != TypeSet::ANY) {
            self.schema.types =
                self.schema.types.intersection(parse_types().fold(TypeSet::ANY, TypeSet::union));
        }
        true
    }

    fn merge_properties(&mut self, properties: Node<'d>, document: &Document<'d>) -> bool {
        let declared_properties: IndexMap<_, _> =
            document.resolve_node(properties).into_iter().flat_map(Node::iter_entries).collect();
        document.consume_budget(declared_properties.len() * 64);
        for (name, property) in declared_properties {
            // A later `allOf` member refines earlier members, so its description takes precedence.
            self.properties.entry(name).or_default().insert(0, property);
            self.schema.required_names.extend(property.is_set("required").then_some(name));
        }
        true
    }

    fn merge_bound(&mut self, node: Node<'d>, key: &str, number: Number) -> bool {
        let key = match key {
            // Before 3.1, `exclusiveMinimum` and `exclusiveMaximum` are booleans that modify the
            // bound.
            "minimum" if node.is_set("exclusiveMinimum") => "exclusiveMinimum",
            "maximum" if node.is_set("exclusiveMaximum") => "exclusiveMaximum",
            key => key,
        };
        let mut keywords = BOUND_KEYWORD_PAIRS
            .iter()
            .flat_map(|&(lower_keyword, upper_keyword)| [lower_keyword, upper_keyword])
            .chain(["multipleOf"]);
        let (Some(key), Some(float_value)) =
            (keywords.find(|&keyword| keyword == key), number.as_f64())
        else {
            return false;
        };
        let value: Json = match key {
            "multipleOf" if float_value <= 0.0 => return false,
            _ if key.ends_with("imum") || key == "multipleOf" => number.into(),
            // A minimum count of zero has no effect, and generators emit a maximum of zero for no
            // limit.
            _ if float_value >= 1.0 && float_value.fract() == 0.0 => (float_value as u64).into(),
            _ => return false,
        };
        let is_lower_bound =
            BOUND_KEYWORD_PAIRS.iter().any(|&(lower_keyword, _)| lower_keyword == key);
        self.set_bound(key, value, |existing_bound| {
            (Some(float_value) > existing_bound.as_f64()) == is_lower_bound
        });
        true
    }

    fn set_bound(&mut self, key: &'static str, value: Json, is_tighter: impl Fn(&Json) -> bool) {
        match self.schema.constraints.iter_mut().find(|(existing_key, _)| *existing_key == key) {
            Some((_, existing_bound)) if is_tighter(existing_bound) => *existing_bound = value,
            Some(_) => {}
            None => self.schema.constraints.push((key, value)),
        }
    }

    /// Simplifies a union that only adds null or lists constants.
    fn merge_union(
        &mut self,
        owner: Node<'d>,
        branch_list: Node<'d>,
        members: &mut Vec<Node<'d>>,
        document: &Document<'d>,
    ) -> bool {
        let resolve_branch = |branch: Node<'d>| document.resolve_node(branch).unwrap_or(branch);
        let (null_branches, branches): (Vec<_>, Vec<_>) =
            branch_list.iter_items().partition(|&branch| is_null(resolve_branch(branch)));
        document.consume_budget((null_branches.len() + branches.len()) * 64);
        self.schema.is_nullable |= !null_branches.is_empty();
        if branches.len() <= 1 {
            members.extend(branches);
            return false;
        }
        let get_constant = |branch: Node<'d>| Some((branch.get("const")?, branch.get_str("title")));
        match branches
            .iter()
            .map(|&branch| get_constant(resolve_branch(branch)))
            .collect::<Option<Vec<_>>>()
        {
            Some(constants) => {
                self.enum_titles
                    .extend(constants.iter().filter_map(|&(value, title)| Some((value, title?))));
                self.enums.push(constants.into_iter().map(|(value, _)| value).collect());
            }
            None => self.unions.push((owner, branches)),
        }
        true
    }
}

/// Returns whether `value`, of the keyword `example` or `examples`, contains a scalar example.
pub fn is_scalar_example(keyword: &str, value: Node<'_>) -> bool {
    // `examples` is an array in a schema, and a map of Example Objects in a parameter.
    let named_examples = value.iter_entries().filter_map(|(_, example)| example.get("value"));
    match keyword {
        "example" => value.as_str().is_some(),
        "examples" => {
            value.iter_items().chain(named_examples).any(|example| example.as_str().is_some())
        }
        _ => false,
    }
}

fn is_null(schema: Node<'_>) -> bool {
    schema.iter_entries().any(|(key, value)| match key {
        "type" => value.kind() == NodeKind::Null || value.iter_strings().eq(["null"]),
        "const" => value.kind() == NodeKind::Null,
        "enum" => value.iter_items().map(Node::kind).eq([NodeKind::Null]),
        _ => false,
    })
}

/// Returns `Pet` for `#/components/schemas/Pet` or `models/Pet.yaml`.
pub fn get_reference_name(reference: &str) -> Option<&str> {
    let last_segment = reference.trim_end_matches(['#', '/']).rsplit(['/', '#']).next()?;
    [".json", ".yaml", ".yml"]
        .iter()
        .find_map(|extension| last_segment.strip_suffix(extension))
        .or(Some(last_segment))
}

/// Returns the discriminator's property name. In Swagger, `discriminator` is that string.
pub fn get_discriminator(schema: Node<'_>) -> Option<&str> {
    let discriminator = schema.get("discriminator")?;
    discriminator.as_str().or(discriminator.get_str("propertyName"))
}

//! Describes an XML body as a template that shows its elements, attributes and namespaces.

use std::fmt::Write;

use super::{NormalizedSchema, SchemaRegistry, TypeSet};
use crate::import::openapi::description::format_values;

const MAX_TEMPLATE_LENGTH: usize = 6_000;
const MAX_TEMPLATE_DEPTH: usize = 16;

impl<'d> SchemaRegistry<'_, 'd> {
    /// Returns the description of an XML body, or `None` if `schema` does not define a structure.
    pub fn describe_xml(&mut self, schema: &NormalizedSchema<'d>) -> Option<String> {
        let root_name = get_xml_field(schema, "name").or(schema.name);
        if !schema.is_compound() {
            return root_name.map(|name| format!("Its root element is <{name}>."));
        }
        let root_note = root_name.map_or(" The document does not name the root element.", |_| "");
        let mut writer =
            XmlTemplateWriter { schemas: self, text: String::new(), ancestors: Vec::new() };
        writer.write_element(root_name.unwrap_or("root"), schema, "");
        let template = writer.text;
        self.document.consume_budget(template.len());
        Some(format!("Use this structure, with a value for each {{type}}: {template}{root_note}"))
    }
}

struct XmlTemplateWriter<'w, 'a, 'd> {
    schemas: &'w mut SchemaRegistry<'a, 'd>,
    text: String,
    /// The identity and element name of each enclosing schema.
    ancestors: Vec<(usize, String)>,
}

impl<'d> XmlTemplateWriter<'_, '_, 'd> {
    /// Writes the element `local_name`. `occurrence` is empty, or a marker such as `required` that
    /// is written as an XML comment.
    fn write_element(&mut self, local_name: &str, schema: &NormalizedSchema<'d>, occurrence: &str) {
        let name = qualify_name(local_name, schema);
        let branches = self.schemas.get_branches(schema);
        let mut fields = self.schemas.get_fields(schema);
        for branch in &branches {
            let branch_fields = self.schemas.get_fields(branch).into_iter();
            fields.extend(branch_fields.map(|field| super::Field { is_required: false, ..field }));
        }
        let mut seen_names = std::collections::HashSet::new();
        fields.retain(|field| seen_names.insert(field.name));
        let (attributes, children): (Vec<_>, Vec<_>) =
            fields.into_iter().partition(|field| is_attribute(&field.schema));

        let _ = write!(self.text, "<{name}{}", format_namespace(schema));
        for field in attributes {
            let local_name = get_xml_field(&field.schema, "name").unwrap_or(field.name);
            let _ = write!(
                self.text,
                "{} {}=\"{{{}{}}}\"",
                get_xml_field(&field.schema, "prefix")
                    .map_or_default(|_| format_namespace(&field.schema)),
                qualify_name(local_name, &field.schema),
                format_type(&field.schema),
                if field.is_required { ", required" } else { "" },
            );
        }
        self.text.push('>');
        let ancestor = self.ancestors.iter().find(|(identity, _)| *identity == schema.identity);
        if let Some((_, ancestor_name)) = ancestor {
            let _ = write!(self.text, "<!-- same content as <{ancestor_name}> -->");
        } else if self.ancestors.len() >= MAX_TEMPLATE_DEPTH {
            self.text += "<!-- content not shown -->";
        } else {
            self.ancestors.push((schema.identity, name.clone()));
            if schema.types == TypeSet::ARRAY {
                self.write_items(local_name, schema, self.ancestors.len() == 1);
            } else if !schema.types.allows_type(TypeSet::OBJECT) || !schema.is_compound() {
                let _ = write!(self.text, "{{{}}}", format_type(schema));
            }
            for field in children {
                if self.text.len() > MAX_TEMPLATE_LENGTH {
                    self.text += "<!-- more elements not shown -->";
                    break;
                }
                self.write_property(field.name, &field.schema, field.is_required);
            }
            self.ancestors.pop();
        }
        let _ = write!(self.text, "</{name}>");
        if !occurrence.is_empty() {
            let _ = write!(self.text, "<!-- {occurrence} -->");
        }
    }

    fn write_property(
        &mut self,
        property_name: &str,
        schema: &NormalizedSchema<'d>,
        is_required: bool,
    ) {
        let is_xml_key_set = |key| schema.xml.is_some_and(|xml| xml.is_set(key));
        let node_type = get_xml_field(schema, "nodeType");
        let is_wrapped = is_xml_key_set("wrapped") || node_type == Some("element");
        if matches!(node_type, Some("text" | "cdata")) || is_xml_key_set("x-ms-text") {
            let _ = write!(self.text, "{{{}}}", format_type(schema));
        } else if schema.types == TypeSet::ARRAY && !is_wrapped {
            // The `xml.name` of an unwrapped array has no effect.
            self.write_items(property_name, schema, false);
        } else {
            let name = get_xml_field(schema, "name").unwrap_or(property_name);
            self.write_element(name, schema, if is_required { "required" } else { "" });
        }
    }

    fn write_items(
        &mut self,
        default_name: &str,
        array_schema: &NormalizedSchema<'d>,
        is_root: bool,
    ) {
        let item = match array_schema.items {
            Some(id) => self.schemas.get_schema(id),
            None => self.schemas.read_schema(None),
        };
        let name = get_xml_field(&item, "name").or(item.name.filter(|_| is_root));
        self.write_element(name.unwrap_or(default_name), &item, "repeatable");
    }
}

fn get_xml_field<'d>(schema: &NormalizedSchema<'d>, key: &str) -> Option<&'d str> {
    schema.xml?.get_str(key)
}

fn is_attribute(schema: &NormalizedSchema<'_>) -> bool {
    schema.xml.is_some_and(|xml| xml.is_set("attribute"))
        || get_xml_field(schema, "nodeType") == Some("attribute")
}

fn qualify_name(local_name: &str, schema: &NormalizedSchema<'_>) -> String {
    let prefix = get_xml_field(schema, "prefix").map_or_default(|prefix| format!("{prefix}:"));
    prefix + local_name
}

fn format_namespace(schema: &NormalizedSchema<'_>) -> String {
    let prefix = get_xml_field(schema, "prefix").map_or_default(|prefix| format!(":{prefix}"));
    get_xml_field(schema, "namespace").map_or_default(|uri| format!(" xmlns{prefix}=\"{uri}\""))
}

fn format_type(schema: &NormalizedSchema<'_>) -> String {
    match (schema.format, schema.types) {
        _ if !schema.enum_values.is_empty() => {
            format!("one of {}", format_values(&schema.enum_values))
        }
        (Some(format), TypeSet::STRING) => format.to_owned(),
        (_, TypeSet::ANY) => "any".to_owned(),
        (_, types) => Vec::from_iter(types.iter_names()).join(" or "),
    }
}

//! The shared `$defs` that enforced schemas reference. Each is written once per server.

use std::rc::Rc;

use super::schema_writer::SchemaWriter;
use super::{NormalizedSchema, SchemaRegistry};
use crate::import::collections::HashMap;
use crate::import::names::{NameAllocator, sanitize_argument_name};
use crate::runtime::CowStr;
use crate::runtime::manifest::JsonText;

pub(super) struct Definitions<'d> {
    prefix: String,
    names: NameAllocator,
    names_by_identity: HashMap<usize, String>,
    pending_definitions: Vec<(String, Rc<NormalizedSchema<'d>>)>,
}

impl<'d> Definitions<'d> {
    pub fn new(prefix: &str) -> Self {
        Self {
            prefix: prefix.to_owned(),
            names: NameAllocator::new(200),
            names_by_identity: HashMap::default(),
            pending_definitions: Vec::new(),
        }
    }

    pub fn register_definition(&mut self, schema: &Rc<NormalizedSchema<'d>>) -> &str {
        self.names_by_identity.entry(schema.identity).or_insert_with(|| {
            let name = format!("{}.{}", self.prefix, schema.name.unwrap_or("inline"));
            let name = self.names.allocate_name(&sanitize_argument_name(&name));
            self.pending_definitions.push((name.clone(), schema.clone()));
            name
        })
    }
}

impl SchemaRegistry<'_, '_> {
    /// Serializes all directly or transitively referenced definitions.
    pub fn write_definitions(&mut self) -> Vec<(CowStr, JsonText)> {
        let mut serialized_definitions = Vec::new();
        while let Some((name, schema)) = self.definitions.pending_definitions.pop() {
            serialized_definitions
                .push((name.into(), SchemaWriter::write_definition(self, &schema).into()));
        }
        serialized_definitions
    }
}

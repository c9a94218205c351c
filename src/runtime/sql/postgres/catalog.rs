//! The database type metadata that encoding and decoding values depend on.

use std::collections::{HashMap, HashSet};

use postgres_protocol::Oid;

use super::values::oid;

#[derive(Default)]
pub struct TypeCatalog {
    element_types: HashMap<Oid, Oid>,
    domain_base_types: HashMap<Oid, Oid>,
    string_types: HashSet<Oid>,
}

impl TypeCatalog {
    /// Selects the arguments of [`Self::add_row`]. Arrays of composite types are omitted.
    pub const QUERY: &str = "\
        SELECT 'array', typarray, oid FROM pg_catalog.pg_type \
            WHERE typarray <> 0 AND typtype <> 'c' AND typdelim = ',' \
        UNION ALL SELECT 'domain', oid, typbasetype FROM pg_catalog.pg_type WHERE typtype = 'd' \
        UNION ALL SELECT 'string', oid, oid FROM pg_catalog.pg_type WHERE typcategory = 'S'";

    pub fn add_row(&mut self, category: &str, type_oid: Oid, related_oid: Oid) {
        match category {
            "array" => self.element_types.extend([(type_oid, related_oid)]),
            "domain" => self.domain_base_types.extend([(type_oid, related_oid)]),
            _ => self.string_types.extend([type_oid]),
        }
    }

    /// Resolves a domain to its base type, and returns any other type unchanged.
    pub fn get_base_type(&self, mut type_oid: Oid) -> Oid {
        while let Some(&base_type) = self.domain_base_types.get(&type_oid) {
            type_oid = base_type;
        }
        type_oid
    }

    /// Returns the element type of `type_oid`, or `None` if `type_oid` is not an array type.
    pub fn get_element_type(&self, type_oid: Oid) -> Option<Oid> {
        self.element_types.get(&type_oid).map(|element| self.get_base_type(*element))
    }

    pub fn is_string_type(&self, type_oid: Oid) -> bool {
        matches!(type_oid, oid::TEXT | oid::CHAR | oid::BPCHAR | oid::VARCHAR)
            || self.string_types.contains(&type_oid)
    }
}

//! Finds the runtime modules that implement the filters and tests used in a manifest's templates.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::runtime::Manifest;

/// Each filter or test that requires an optional module, with that module.
const FILTER_MODULES: [(&str, &str); 4] = [
    ("matching", "pattern"),
    ("regex_replace", "pattern"),
    ("regex_search", "pattern"),
    ("sha256", "digest"),
];

/// Searches every string of the serialized manifest, so that no field is omitted. MessagePack is
/// used because serializing to JSON parses every schema.
pub fn find_filter_modules(manifest: &Manifest) -> BTreeSet<&'static str> {
    let mut collector = ModuleCollector::default();
    let bytes = rmp_serde::to_vec(manifest).expect("the manifest is serializable as MessagePack");
    (&mut collector)
        .deserialize(&mut rmp_serde::Deserializer::from_read_ref(&bytes))
        .expect("the serialized manifest is valid MessagePack");
    collector.modules
}

#[derive(Default)]
struct ModuleCollector {
    modules: BTreeSet<&'static str>,
}

impl<'de> DeserializeSeed<'de> for &mut ModuleCollector {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut ModuleCollector {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a manifest value")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        let tag_offset = memchr::memchr_iter(b'{', text.as_bytes())
            .find(|&offset| text[offset + 1..].starts_with(['{', '%']));
        if let Some(tag_offset) = tag_offset {
            let used_filters =
                FILTER_MODULES.iter().filter(|(name, _)| text[tag_offset..].contains(name));
            self.modules.extend(used_filters.map(|(_, module)| module));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while elements.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bytes<E>(self, _: &[u8]) -> Result<(), E> {
        Ok(())
    }
}

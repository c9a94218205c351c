//! Binds a serialized manifest to the mcpgen version that wrote it, since the format is internal.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// The mcpgen version as a literal, because in a generated crate `CARGO_PKG_VERSION` is the
/// server's version.
const MCPGEN_VERSION: &str = "0.3.1";

/// Serializes as the mcpgen version, and fails to deserialize from any other version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VersionTag;

impl Serialize for VersionTag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(MCPGEN_VERSION)
    }
}

impl<'de> Deserialize<'de> for VersionTag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            MCPGEN_VERSION => Ok(Self),
            version => Err(D::Error::custom(format_args!(
                "the manifest is from mcpgen {version}, but this runtime is {MCPGEN_VERSION}; \
                 package the server again"
            ))),
        }
    }
}

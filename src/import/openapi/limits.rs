//! Resource limits for one document. Each limit exceeds typical API sizes and is listed in
//! docs/openapi.md.

/// The maximum total size of a document's files.
pub const MAX_DOCUMENT_BYTES: usize = 256_000_000;
/// The maximum number of bytes that one overlay may add.
pub const MAX_OVERLAY_BYTES: usize = 16_000_000;
/// The maximum value count of a document with overlays, whose copy uses ten times the memory.
pub const MAX_VALUES_WITH_OVERLAYS: usize = 5_000_000;
pub const MAX_FILES: usize = 20_000;
/// The maximum number of values per file, including keys.
pub const MAX_VALUES: usize = 16_000_000;
pub const MAX_ALIASED_VALUES: usize = 4_000_000;
/// serde_json's recursion limit, which is also applied to YAML.
pub const MAX_NESTING_DEPTH: usize = 127;
/// The maximum length of a chain of `$ref`s.
pub const MAX_REFERENCE_CHAIN_LENGTH: usize = 64;
/// The maximum number of schemas that `allOf` and `$ref` merge into one schema.
pub const MAX_MERGED_SCHEMAS: usize = 1_000;
pub const MAX_ARGUMENTS: usize = 2_000;
/// The maximum number of entries read from a list of servers, media types, headers or security
/// requirements.
pub const MAX_ALTERNATIVES: usize = 100;
pub const MAX_OPERATIONS: usize = 100_000;

pub fn format_depth_error() -> String {
    format!("nesting exceeds the limit of {MAX_NESTING_DEPTH} levels")
}

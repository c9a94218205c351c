//! Converts a GraphQL schema, and optionally operation documents, to operations.
//!
//! 1. `schema` reads SDL, or JSON through `introspection`. `remote` fetches either.
//! 2. `documents` reads and validates the user's operations. Without any, `root_fields` generates
//!    one for each root field, with the selection set that `selection` builds.
//! 3. `importer` converts each operation, with `input_schema` and `response_type`.

mod documents;
mod importer;
mod input_schema;
mod introspection;
mod remote;
mod response_type;
mod root_fields;
mod scalars;
mod schema;
mod selection;
mod syntax;

pub use documents::list_document_files;
pub use importer::{GraphQlImport, ImportOptions, import_schema};
pub use remote::{fetch_schema, get_saved_path, is_endpoint_url};

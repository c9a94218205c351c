//! Converts OpenAPI documents to operations. This module encapsulates version differences.
//!
//! Each layer depends only on the layers below it:
//!
//! 1. `remote` fetches a document, and `importer` converts each of its operations to an `api` type.
//! 2. `body`, `security`, `path`, `servers` and `responses` each convert one part of an operation.
//! 3. `parameters` and `schema` produce the arguments and their JSON Schema.
//! 4. `loader`, `document` and `tree` parse the files and resolve references.
//!
//! An operation that cannot be imported is returned as a diagnostic, which the spec reports only if
//! the operation is selected.

mod api;
mod body;
mod document;
mod importer;
mod limits;
mod loader;
mod media;
mod operation_nodes;
mod overlay;
mod parameters;
mod path;
mod remote;
mod response_types;
mod responses;
mod schema;
mod security;
mod servers;
mod tree;

use super::description;

pub use api::OpenApiImport;
pub use importer::{ImportOptions, import_document};
pub use loader::read_title;
pub use remote::{FetchCredential, FetchedDocument};
pub use remote::{fetch_document, get_saved_paths, refresh_document};

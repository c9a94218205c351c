//! The `sql` action (in `query`), and one module for each database engine.

pub mod mysql;
pub mod postgres;
pub mod query;
pub mod sqlite;

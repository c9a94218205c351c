//! Emits sources.

use super::http::{emit_http_source, emit_tls};
use super::mcp::emit_mcp_source;
use super::pipeline::{emit_failure_rule, emit_limits};
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{Directory, Mysql, Postgres, Source, Sqlite};

pub fn emit_source(source: &Source) -> Expr<'_> {
    match source {
        Source::Http(source) => emit_http_source(source),
        Source::Sqlite(Sqlite { path, fail, limits }) => Expr::unary_call("Sqlite::new", path)
            .call_for_each("fail", fail.as_ref().map(emit_failure_rule))
            .call_for_each("limits", emit_limits(limits)),
        Source::Postgres(Postgres { url, settings, tls, fail, limits }) => {
            Expr::unary_call("Postgres::new", url)
                .call_for_each_pair("setting", settings)
                .call_for_each("tls", emit_tls(tls))
                .call_for_each("fail", fail.as_ref().map(emit_failure_rule))
                .call_for_each("limits", emit_limits(limits))
        }
        Source::Mysql(Mysql { url, tls, fail, limits }) => Expr::unary_call("Mysql::new", url)
            .call_for_each("tls", emit_tls(tls))
            .call_for_each("fail", fail.as_ref().map(emit_failure_rule))
            .call_for_each("limits", emit_limits(limits)),
        Source::Mcp(source) => emit_mcp_source(source),
        Source::Directory(Directory { path, dotfiles, limits }) => {
            Expr::unary_call("Directory::new", path)
                .call_if_true("dotfiles", *dotfiles)
                .call_for_each("limits", emit_limits(limits))
        }
    }
}

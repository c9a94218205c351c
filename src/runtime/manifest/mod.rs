//! The manifest: a server as plain, serializable data.
//!
//! A spec compiles to a manifest, and generated code rebuilds it with the builder methods here. It
//! has no runtime state: templates, expressions and schemas are text, which the engine compiles on
//! first use.

mod access;
mod action;
mod binding;
mod credential;
mod graphql;
mod http;
mod limits;
mod listener;
mod mcp;
mod operation;
mod pipeline;
mod primitives;
mod server;
mod source;
mod steps;
mod text;
mod version;

pub use access::Protected;
pub use action::{
    Action, Argument, Command, EmbeddedFile, File, Handler, SearchAction, Sql, SqlStatement, Value,
};
pub use binding::Binding;
pub use credential::{
    ApiKey, ApiKeyLocation, Basic, Bearer, CallerCredential, ClientAuth, Credential, ExchangeFlow,
    OAuth2, TokenCommand, TokenExchange,
};
pub use graphql::GraphQl;
pub use http::{Body, Http, HttpSource};
pub use limits::{Limits, Rate};
pub use listener::{
    CallerAuth, HttpListener, Introspection, NamedToken, NamedTokens, OAuth, StaticBearerAuth,
};
pub use mcp::{McpCall, McpSource, McpTransport};
pub use operation::{Format, Operation, Parameter, ParameterLocation, RequestBody, Style};
pub use pipeline::{FailureRule, Pipeline};
pub use primitives::{Message, Prompt, Resource, ResultFormat, Role, Tool};
pub use server::{Manifest, Variable};
pub use source::{Directory, Mysql, Postgres, Source, Sqlite, Tls};
pub use steps::{OnError, Repeat, Step, Steps};
pub use text::{CowStr, JsonText, Schema, TemplateText};
pub use version::VersionTag;

/// Defines a builder method for each field, which may have the type `T` or `Option<T>`.
macro_rules! setters {
    ($($field:ident: $type:ty),* $(,)?) => {$(
        #[must_use]
        pub fn $field(mut self, value: impl Into<$type>) -> Self {
            let value: $type = value.into();
            self.$field = value.into();
            self
        }
    )*};
}
use setters;

/// Defines builder methods that append a value, or a name-value pair, to a list field.
macro_rules! appenders {
    ($($method:ident -> $field:ident: $type:ty),* $(,)?) => {$(
        #[must_use]
        #[inline(never)]
        pub fn $method(mut self, value: impl Into<$type>) -> Self {
            self.$field.push(value.into());
            self
        }
    )*};
    ($($method:ident -> $field:ident[name]: $type:ty),* $(,)?) => {$(
        #[must_use]
        #[inline(never)]
        pub fn $method(mut self, name: impl Into<CowStr>, value: impl Into<$type>) -> Self {
            self.$field.push((name.into(), value.into()));
            self
        }
    )*};
}
use appenders;

/// Converts each listed type to the enum variant that wraps it.
macro_rules! variant_conversions {
    ($enum:ident: $($variant:ident($type:ty)),* $(,)?) => {$(
        impl From<$type> for $enum {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
use variant_conversions;

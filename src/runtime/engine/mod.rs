//! The core of every server: executes a manifest's pipelines and implements the MCP protocol.
//!
//! The engine imports no optional module. Optional modules implement its traits, and a [`Factory`]
//! creates them.

mod access;
mod argument_binding;
mod call;
mod caller;
mod compiled;
mod concurrency;
mod content;
mod csv;
mod data;
mod dispatch;
mod env;
mod error;
mod evaluate;
mod json;
pub mod log;
mod login_command;
mod offload;
mod pipeline;
pub mod protocol;
mod rate;
mod redact;
mod response;
mod response_head;
mod schema;
mod select;
mod shutdown;
mod state;
mod sync;
pub mod template;
mod trace;
mod traits;
mod truncate;
mod uri;
mod value;
mod write_state;

pub use super::manifest::{
    CowStr, Limits, Manifest, Message, Prompt, Resource, Role, Tool, Variable,
};
pub use argument_binding::ArgumentResolver;
pub use call::{CallContext, Client, Effect, EffectKind, Interceptor};
pub use caller::{BearerToken, Caller, Identity};
pub use content::create_binary_block;
pub use data::{ActionOutput, OutputValue};
pub use env::{Env, read_text, resolve_absolute_path};
pub use error::{CallError, CallErrorKind};
pub use futures_util::future::BoxFuture;
pub use json::{as_list, replace_lone_surrogates, text::iter_members, to_plain_text};
pub use login_command::{format_login_command, quote_argument, set_login_command};
pub use offload::{offload_if_large, return_to_event_loop};
pub use pipeline::Pipeline;
pub use rate::{ExceededRateLimit, RateLimit};
pub use redact::{
    ListBuilder, REDACTION_PLACEHOLDER, SplitBinding, is_credential_key, is_in_credential_context,
};
pub use response::{ToolResponse, WRAPPED_RESULT_KEY};
pub use response_head::Response;
pub use schema::{
    SchemaContext, SchemaValidator, are_json_equal, find_closest_name, find_referenced_definitions,
    list_referenced_names,
};
pub use select::SelectExpression;
pub use shutdown::wait_for_shutdown_signal;
pub use state::{Change, ReloadableServer, ServerState};
pub use sync::{get_or_try_init, lock_mutex};
pub use template::{Binding, JsonTemplate, Scope, Template};
pub use trace::{EffectSpan, Tracer};
pub use traits::{
    Action, DigestFunction, Factory, Guard, Matcher, Observer, RateLimiter, Source, Store,
};
pub use truncate::truncate_with_ellipsis;
pub use uri::UriTemplate;
pub use value::ValueAction;
pub use write_state::{PendingWrite, WriteStatus};

pub type Json = serde_json::Value;
pub type JsonObject = serde_json::Map<String, Json>;

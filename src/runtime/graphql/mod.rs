//! Sends a GraphQL operation over HTTP. The compiler has validated the operation, so this module
//! has no GraphQL parser.

mod response;

use serde_json::json;

use crate::runtime::http::{HttpSource, Request};
use crate::runtime::manifest::GraphQl;
use crate::runtime::{
    Action, ActionOutput, ArgumentResolver, BoxFuture, CallContext, CallError, Json, JsonObject,
};

const ACCEPTED_MEDIA_TYPES: &str = "application/graphql-response+json, application/json;q=0.9";

pub struct GraphQlAction {
    operation: GraphQl,
    arguments: ArgumentResolver,
}

impl GraphQlAction {
    pub fn new(config: &GraphQl) -> Self {
        let arguments = ArgumentResolver::new(config.binding.as_deref());
        Self { operation: config.clone(), arguments }
    }
}

impl GraphQl {
    /// Builds the request for validated `variables`, without the source's headers and credentials.
    pub fn build_request(&self, mut variables: JsonObject) -> Result<Request, CallError> {
        let is_unset = |name: &str| variables.get(name).is_none_or(Json::is_null);
        if self.needs_page_size && is_unset("first") && is_unset("last") {
            let name = if is_unset("before") { "first" } else { "last" };
            variables.insert(name.to_owned(), Self::DEFAULT_PAGE_SIZE.into());
        }
        let mut body = json!({"query": self.document, "operationName": self.operation_name});
        body["variables"] = variables.into();
        let mut request = Request::new("POST", "")?;
        request.is_read_only = !self.is_mutation;
        request.operation_name = Some(self.operation_name.clone());
        request.set_header("accept", ACCEPTED_MEDIA_TYPES)?;
        request.set_body("application/json", body.to_string())?;
        Ok(request)
    }
}

impl Action for GraphQlAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let variables = self.arguments.resolve_arguments(call)?.into_owned();
            let mut request = self.operation.build_request(variables)?;
            let source = call.get_source::<HttpSource>(&self.operation.source)?;
            // The source's own `Accept` or `Content-Type` takes precedence.
            for (name, _) in &source.headers {
                request.headers.remove(&**name);
            }
            let output = source.send_request(call, request, &[]).await?;
            response::extract_data(output, self.operation.is_mutation, call)
        })
    }
}

//! The `operation` action: encodes arguments into the request that an OpenAPI document describes.

mod body;
mod missing_credential;
mod odata;
mod parameter;
mod style;

use crate::runtime::http::{Credential, HttpSource, Request};
use crate::runtime::manifest::{Operation, Parameter};
use crate::runtime::{
    Action, ActionOutput, ArgumentResolver, BoxFuture, CallContext, CallError, JsonObject,
};
use missing_credential::MissingCredential;
use odata::ODataLiteralTracker;

pub struct OperationAction {
    operation: Operation,
    arguments: ArgumentResolver,
}

impl OperationAction {
    pub fn new(config: &Operation) -> Self {
        Self {
            operation: config.clone(),
            arguments: ArgumentResolver::new(config.binding.as_deref()),
        }
    }
}

impl Operation {
    /// Builds the request for validated `arguments`, without the source's headers and credentials.
    pub fn build_request(&self, arguments: &JsonObject) -> Result<Request, CallError> {
        let mut request = Request::new(&self.method, &self.expand_path(arguments)?)?;
        request.default_url = self.server.as_deref().map(str::to_owned);
        request.response_headers.clone_from(&self.response_headers);
        let fixed_pairs = std::mem::take(&mut request.query);
        for parameter in &self.parameters {
            if let Some(value) = arguments.get(&*parameter.argument) {
                if self.method == "DELETE" {
                    parameter.reject_empty_filter(value)?;
                }
                parameter.add_to_request(&mut request, value)?;
            }
        }
        let get_name = |pair: &str| pair.split('=').next().map(str::to_owned);
        let query_names: Vec<_> = request.query.iter().map(|pair| get_name(pair)).collect();
        let is_overridden = |pair: &str| query_names.contains(&get_name(pair));
        request.query.splice(..0, fixed_pairs.into_iter().filter(|pair| !is_overridden(pair)));
        if let Some(body) = &self.body {
            let fields = arguments.iter().filter(|(name, _)| !self.is_parameter(name));
            body.add_to_request(&mut request, fields.map(|(name, value)| (name.as_str(), value)))?;
        }
        Ok(request)
    }

    fn is_parameter(&self, argument: &str) -> bool {
        let placeholders =
            self.path.split('{').filter_map(|fragment| Some(fragment.split_once('}')?.0));
        placeholders
            .chain(self.parameters.iter().map(|parameter| &*parameter.argument))
            .any(|name| name == argument)
    }

    fn expand_path(&self, arguments: &JsonObject) -> Result<String, CallError> {
        let mut path = String::with_capacity(self.path.len() + 32);
        let mut odata_literal = ODataLiteralTracker::default();
        for (index, segment) in self.path.split('/').enumerate() {
            path += if index > 0 { "/" } else { "" };
            let (segment_start, mut remaining_text, mut last_argument) =
                (path.len(), segment, None);
            while let Some((literal, suffix)) = remaining_text.split_once('{')
                && let Some((argument, suffix)) = suffix.split_once('}')
            {
                let default_parameter = Parameter::path(argument.to_owned());
                let declared_parameter =
                    self.parameters.iter().find(|parameter| parameter.argument == argument);
                let value = declared_parameter
                    .unwrap_or(&default_parameter)
                    .encode_for_path(arguments.get(argument))?;
                odata_literal.scan_template(literal);
                path += literal;
                path += &odata_literal.escape_value(value);
                (remaining_text, last_argument) = (suffix, Some(argument));
            }
            odata_literal.scan_template(remaining_text);
            path += remaining_text;
            if let Some(argument) = last_argument {
                parameter::reject_dot_segments(argument, path[segment_start..].split('/'))?;
            }
        }
        Ok(path)
    }

    /// Selects the first security alternative whose variables are all set, or else the anonymous
    /// alternative.
    fn select_credentials<'a>(
        &self,
        call: &CallContext,
        source: &'a HttpSource,
    ) -> Result<Vec<&'a dyn Credential>, CallError> {
        let mut failures = Vec::new();
        for alternative in self.security.iter().filter(|schemes| !schemes.is_empty()) {
            let schemes = source.schemes.iter().filter(|(name, _)| alternative.contains(name));
            let credentials: Vec<_> = schemes.map(|(_, credential)| &**credential).collect();
            let errors = credentials
                .iter()
                .filter_map(|credential| credential.check_configuration(call).err());
            match errors.map(|error| error.message).collect::<Vec<_>>() {
                messages if messages.is_empty() => return Ok(credentials),
                messages => failures.push(MissingCredential::new(call, &credentials, &messages)),
            }
        }
        if self.security.is_empty() || self.security.iter().any(Vec::is_empty) {
            return Ok(Vec::new());
        }
        Err(MissingCredential::combine_into_error(failures))
    }
}

impl Action for OperationAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let arguments = self.arguments.resolve_arguments(call)?;
            let mut request = self.operation.build_request(&arguments)?;
            let source = call.get_source::<HttpSource>(&self.operation.source)?;
            if !source.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("accept")) {
                request.set_header(
                    "accept",
                    self.operation.accept.as_deref().unwrap_or("application/json"),
                )?;
            }
            source
                .send_request(call, request, &self.operation.select_credentials(call, source)?)
                .await
        })
    }
}

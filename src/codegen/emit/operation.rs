//! Emits imported operations, omitting default settings.

use super::pipeline::emit_schema;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{
    Binding, Format, Operation, Parameter, ParameterLocation, RequestBody, Style,
};

pub fn emit_operation(operation: &Operation) -> Expr<'_> {
    let Operation {
        source,
        method,
        path,
        server,
        accept,
        response_headers,
        parameters,
        body,
        security,
        binding,
    } = operation;
    let response_headers = (!response_headers.is_empty()).then(|| Expr::slice(response_headers));
    let chain = Expr::call("Operation::new", [source.into(), method.into(), path.into()])
        .call_for_each("server", server)
        .call_for_each("accept", accept)
        .call_for_each("response_headers", response_headers);
    let is_default =
        |parameter: &Parameter| *parameter == Parameter::query(parameter.argument.clone());
    append_parameters(chain, parameters, "parameter", "query", is_default)
        .call_for_each("body", body.as_deref().map(emit_request_body))
        .call_for_each("security", security.iter().map(Expr::slice))
        .call_for_each("bind", binding.as_deref().map(emit_binding))
}

/// Emits consecutive parameters that satisfy `is_batchable` as one call of `batch_method`, and any
/// other parameter as a call of `single_method`, which preserves their order.
fn append_parameters<'a>(
    chain: Expr<'a>,
    parameters: &'a [Parameter],
    single_method: &'static str,
    batch_method: &'static str,
    is_batchable: impl Fn(&Parameter) -> bool,
) -> Expr<'a> {
    let batches = parameters.chunk_by(|left, right| is_batchable(left) && is_batchable(right));
    batches.fold(chain, |chain, batch| {
        if is_batchable(&batch[0]) {
            let names = batch.iter().map(|parameter| &parameter.argument);
            chain.call_setter(batch_method, Expr::slice(names))
        } else {
            chain.call_setter(single_method, emit_parameter(&batch[0]))
        }
    })
}

/// Returns the paths of the `location` variant and of its `Parameter` constructor.
fn get_location_paths(location: ParameterLocation) -> (&'static str, &'static str) {
    match location {
        ParameterLocation::Path => ("ParameterLocation::Path", "Parameter::path"),
        ParameterLocation::Query => ("ParameterLocation::Query", "Parameter::query"),
        ParameterLocation::QueryString => {
            ("ParameterLocation::QueryString", "Parameter::query_string")
        }
        ParameterLocation::Header => ("ParameterLocation::Header", "Parameter::header"),
        ParameterLocation::Cookie => ("ParameterLocation::Cookie", "Parameter::cookie"),
        ParameterLocation::Field => ("ParameterLocation::Field", "Parameter::field"),
        ParameterLocation::File => ("ParameterLocation::File", "Parameter::file"),
        ParameterLocation::FieldOrFile => {
            ("ParameterLocation::FieldOrFile", "Parameter::field_or_file")
        }
    }
}

fn emit_parameter(parameter: &Parameter) -> Expr<'_> {
    let Parameter {
        location,
        argument,
        wire_name,
        style,
        explode,
        allow_reserved,
        keeps_slashes,
        inner_delimiters,
        media_type,
    } = parameter;
    let style_path = match style {
        Style::Simple => "Style::Simple",
        Style::Label => "Style::Label",
        Style::Matrix => "Style::Matrix",
        Style::Form => "Style::Form",
        Style::Spaces => "Style::Spaces",
        Style::Pipes => "Style::Pipes",
        Style::Tabs => "Style::Tabs",
        Style::DeepObject => "Style::DeepObject",
        Style::Json => "Style::Json",
        Style::Repeated => "Style::Repeated",
    };
    let defaults = Parameter::new(*location, "".into());
    let (_, constructor) = get_location_paths(*location);
    Expr::unary_call(constructor, argument)
        .call_for_each("wire_name", wire_name)
        .call_for_each("style", (*style != defaults.style).then(|| Expr::path(style_path)))
        .call_for_each("explode", (*explode != defaults.explode).then_some(*explode))
        .call_if_true("allow_reserved", *allow_reserved)
        .call_if_true("keeps_slashes", *keeps_slashes)
        .call_for_each("inner_delimiters", inner_delimiters)
        .call_for_each("media_type", media_type)
}

fn emit_request_body(body: &RequestBody) -> Expr<'_> {
    let RequestBody { format, media_type, argument, required, fields, default_location } = body;
    let constructor = match format {
        Format::Json => "RequestBody::json",
        Format::Form => "RequestBody::form",
        Format::Multipart => "RequestBody::multipart",
        Format::Text => "RequestBody::text",
        Format::Bytes => "RequestBody::bytes",
    };
    let defaults = RequestBody::new(*format);
    let (location_path, _) = get_location_paths(*default_location);
    let location =
        (*default_location != defaults.default_location).then(|| Expr::path(location_path));
    let chain = Expr::call(constructor, [])
        .call_for_each("media_type", (*media_type != defaults.media_type).then_some(media_type))
        .call_for_each("argument", argument)
        .call_if_true("required", *required)
        .call_for_each("default_location", location);
    let is_deep_object = |field: &Parameter| {
        *field == Parameter::field(field.argument.clone()).style(Style::DeepObject)
    };
    append_parameters(chain, fields, "field", "deep_fields", is_deep_object)
}

pub fn emit_binding(
    Binding { schema, passed: forwarded_arguments, arguments }: &Binding,
) -> Expr<'_> {
    let root = Expr::unary_call("Binding::new", emit_schema(schema));
    // Batches preserve the argument order, which determines the order of a body's fields.
    let batches =
        forwarded_arguments.chunk_by(|left, right| (left.0 == left.1) == (right.0 == right.1));
    let chain = batches.fold(root, |chain, batch| {
        if batch[0].0 == batch[0].1 {
            chain.call_setter("pass", Expr::slice(batch.iter().map(|(input, _)| input)))
        } else {
            chain.call_for_each_pair("pass_as", batch)
        }
    });
    chain.call_for_each("arguments", arguments)
}

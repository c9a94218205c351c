//! The `http` action: a request declared in the spec.

use super::{BinaryContent, HttpSource, Multipart, Request, flatten_form};
use crate::runtime::manifest;
use crate::runtime::template::encode_pair;
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, CowStr, Json, JsonTemplate, Scope,
    Template, as_list, to_plain_text,
};

const RESERVED_HEADERS: [&str; 5] =
    ["host", "authorization", "connection", "content-length", "transfer-encoding"];

pub struct HttpAction {
    source: CowStr,
    method: CowStr,
    path: Template,
    url: Option<Template>,
    query: Option<JsonTemplate>,
    headers: Option<JsonTemplate>,
    body: Option<BodyTemplate>,
    url_variables: Vec<String>,
}

enum BodyTemplate {
    Json(JsonTemplate),
    Form(JsonTemplate),
    Multipart(JsonTemplate),
    Raw(Template),
}

impl HttpAction {
    pub fn new(config: &manifest::Http) -> Self {
        let manifest::Http { source, method, path, url, query, headers, body } = config;
        let url_templates = [Some(&**path), url.as_deref(), query.as_deref()];
        let references =
            url_templates.into_iter().flatten().flat_map(|text| text.split("env.").skip(1));
        let url_variables = references.filter_map(|text| {
            text.split(|character: char| !character.is_alphanumeric() && character != '_').next()
        });
        Self {
            url_variables: url_variables.map(str::to_owned).collect(),
            source: source.clone(),
            method: method.clone(),
            path: Template::from(path),
            url: url.as_ref().map(Template::from),
            query: query.as_ref().map(JsonTemplate::from),
            headers: headers.as_ref().map(JsonTemplate::from),
            body: body.as_ref().map(BodyTemplate::new),
        }
    }

    fn build_request(&self, source: &HttpSource, scope: &Scope) -> Result<Request, CallError> {
        let rendered_url =
            self.url.as_ref().map(|url| url.render_optional(scope)).transpose()?.flatten();
        let path = if rendered_url.is_some() {
            String::new()
        } else {
            self.path.render_url_path(scope)?
        };
        let mut request = Request::new(&self.method, &path)?;
        if let (Some(query), None) = (&self.query, &rendered_url) {
            for (name, value) in query.evaluate_object(scope, "query")? {
                flatten_form(&name, &value, &mut |name, value| {
                    request.add_query_parameter(name, value)
                });
            }
        }
        request.url = rendered_url;
        request.url_variables.clone_from(&self.url_variables);
        if let Some(headers) = &self.headers {
            // If one expression produces the whole mapping, the caller controls the header names.
            let has_fixed_names = headers.source.trim_start().starts_with('{');
            for (name, value) in headers.evaluate_object(scope, "headers")? {
                let mut reserved_headers = RESERVED_HEADERS
                    .into_iter()
                    .chain(source.headers.iter().map(|(name, _)| &**name));
                if !has_fixed_names
                    && reserved_headers.any(|header| header.eq_ignore_ascii_case(&name))
                {
                    return Err(CallError::input(format!(
                        "The header `{name}` is reserved and cannot be set from arguments."
                    )));
                }
                match value {
                    Json::Null => {}
                    Json::Array(items) => request.set_header(
                        &name,
                        &items.iter().map(to_plain_text).collect::<Vec<_>>().join(","),
                    )?,
                    value => request.set_header(&name, &to_plain_text(&value))?,
                }
            }
        }
        if let Some(body) = &self.body {
            body.attach_to_request(&mut request, scope)?;
        }
        Ok(request)
    }
}

impl BodyTemplate {
    fn new(config: &manifest::Body) -> Self {
        match config {
            manifest::Body::Json(json) => Self::Json(json.into()),
            manifest::Body::Form(fields) => Self::Form(fields.into()),
            manifest::Body::Multipart(parts) => Self::Multipart(parts.into()),
            manifest::Body::Raw(body) => Self::Raw(body.into()),
        }
    }

    fn attach_to_request(&self, request: &mut Request, scope: &Scope) -> Result<(), CallError> {
        match self {
            Self::Json(json) => json
                .evaluate_json(scope)?
                .map_or(Ok(()), |json| request.set_body("application/json", json.to_string())),
            Self::Form(fields) => {
                let mut pairs = Vec::new();
                for (name, value) in fields.evaluate_object(scope, "form")? {
                    flatten_form(&name, &value, &mut |name, value| {
                        pairs.push(encode_pair(name, value));
                    });
                }
                request.set_body("application/x-www-form-urlencoded", pairs.join("&"))
            }
            Self::Multipart(parts) => {
                let mut multipart = Multipart::new()?;
                for (name, value) in &parts.evaluate_object(scope, "multipart")? {
                    for item in as_list(value) {
                        add_part(&mut multipart, name, item)?;
                    }
                }
                multipart.attach_to_request(request, "multipart/form-data")
            }
            Self::Raw(body) => {
                let Some(text) = body.render_optional(scope)? else { return Ok(()) };
                let BinaryContent { bytes, media_type, .. } = BinaryContent::parse("body", &text)?;
                request
                    .set_body(media_type.as_deref().unwrap_or("text/plain; charset=utf-8"), bytes)
            }
        }
    }
}

fn add_part(multipart: &mut Multipart, name: &str, value: &Json) -> Result<(), CallError> {
    match value {
        Json::Null => {}
        Json::Object(_) | Json::Array(_) => {
            multipart.add_field(name, Some("application/json"), &value.to_string())
        }
        scalar_value => match BinaryContent::parse(name, &to_plain_text(scalar_value))? {
            file if file.media_type.is_some() => multipart.add_file(name, &file, None),
            _ => multipart.add_field(name, None, &to_plain_text(scalar_value)),
        },
    }
    Ok(())
}

impl Action for HttpAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let source = call.get_source::<HttpSource>(&self.source)?;
            source
                .send_request(call, self.build_request(source, &call.scope.with_secrets())?, &[])
                .await
        })
    }
}

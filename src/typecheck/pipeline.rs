//! Propagates types through pipelines and steps, binding the variables that the runtime binds.

use std::rc::Rc;

use super::template::Variables;
use super::{TypeAnalysis, TypeChecker, TypedValue};
use crate::runtime::manifest::{
    Action, Argument, Body, FailureRule, Http, JsonText, OnError, Pipeline, Prompt, Repeat,
    Resource, Step, Tool,
};
use crate::runtime::response_type::{Field, ObjectType, ResponseType, TypeResolver};

pub fn analyze_tool(resolver: &TypeResolver<'_>, tool: &Tool) -> TypeAnalysis {
    let mut checker = TypeChecker::new(resolver, "tools", &tool.name);
    let pipeline = &tool.pipeline;
    let (result, variables) = checker.check_action_stage(pipeline, &Variables::new());
    let mut data_type = checker.check_optional_select(pipeline.select.as_deref(), result);
    let output =
        tool.declared_output().map(|output| resolver.parse_schema_text(&output.advertised));
    if let Some(output) = &output {
        data_type = ResponseType::Intersection([data_type, output.clone()].into());
    }
    let result = checker.check_optional_text(pipeline.text.as_deref(), data_type, &variables);
    checker.into_analysis(output.unwrap_or(result))
}

pub fn analyze_resource(resolver: &TypeResolver<'_>, resource: &Resource) -> TypeAnalysis {
    let mut checker = TypeChecker::new(resolver, "resources", &resource.name);
    let result = checker.check_pipeline(&resource.pipeline, &Variables::new());
    checker.into_analysis(result)
}

pub fn analyze_prompt(resolver: &TypeResolver<'_>, prompt: &Prompt) -> TypeAnalysis {
    let mut checker = TypeChecker::new(resolver, "prompts", &prompt.name);
    let result = checker.check_pipeline(&prompt.pipeline, &Variables::new());
    if prompt.messages.is_empty() {
        return checker.into_analysis(result);
    }
    let variables = bind_variable(&Variables::new(), "result", result);
    for (index, message) in prompt.messages.iter().enumerate() {
        checker.check_at(&["messages", &index.to_string()], |checker| {
            if let Some(uri) = &message.uri {
                checker.check_at(&["uri"], |checker| checker.check_template(uri, &variables));
            }
            checker.check_pipeline(&message.pipeline, &variables);
        });
    }
    checker.into_analysis(ResponseType::String)
}

impl<'a> TypeChecker<'a> {
    fn new(resolver: &'a TypeResolver<'a>, section: &str, name: &str) -> Self {
        let key_path = vec![section.to_owned(), name.to_owned()];
        let (analysis, step_name, source) = Default::default();
        Self { resolver, analysis, key_path, step_name, source, is_speculative: false }
    }

    fn into_analysis(self, result: ResponseType) -> TypeAnalysis {
        TypeAnalysis { result, ..self.analysis }
    }

    /// Runs `run_check` with `keys` appended to the key path.
    fn check_at<T>(&mut self, keys: &[&str], run_check: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.key_path.len();
        self.key_path.extend(keys.iter().map(|&key| key.to_owned()));
        let result = run_check(self);
        self.key_path.truncate(depth);
        result
    }

    fn check_pipeline(&mut self, pipeline: &Pipeline, variables: &Variables) -> ResponseType {
        let (result, variables) = self.check_action_stage(pipeline, variables);
        let data_type = self.check_optional_select(pipeline.select.as_deref(), result);
        self.check_optional_text(pipeline.text.as_deref(), data_type, &variables)
    }

    /// Checks the action, `errors` and `fail`. Returns the action's result, and the variables for
    /// the templates that read the result.
    fn check_action_stage(
        &mut self,
        pipeline: &Pipeline,
        outer_variables: &Variables,
    ) -> (ResponseType, Variables) {
        let mut variables = outer_variables.clone();
        let Some(action) = &pipeline.action else {
            // A prompt's message reads the `result` of the prompt.
            return (
                outer_variables.get("result").cloned().unwrap_or_default().value_type,
                variables,
            );
        };
        let mut result = self.check_action(action, &mut variables);
        if let Some(return_type) = &pipeline.returns {
            self.analysis.has_response_type = true;
            result = self.resolver.parse_schema_text(return_type);
        }
        // An error response does not have the type of a success response.
        let error_variables = bind_variable(outer_variables, "result", ResponseType::Unknown);
        for (status, message) in &pipeline.errors {
            self.check_at(&["errors", status], |checker| {
                checker.check_template(message, &error_variables);
            });
        }
        let variables = bind_variable(&variables, "result", result.clone());
        if let Some(FailureRule { when, message }) = pipeline.fail.as_deref() {
            self.check_condition(&["fail", "when"], when, &variables);
            self.check_at(&["fail", "message"], |checker| {
                checker.check_template(message, &variables);
            });
        }
        (result, variables)
    }

    fn check_optional_select(
        &mut self,
        select_source: Option<&str>,
        input: ResponseType,
    ) -> ResponseType {
        let Some(select_source) = select_source else { return input };
        self.check_at(&["select"], |checker| checker.check_select(select_source, input))
    }

    fn check_optional_text(
        &mut self,
        text: Option<&str>,
        data_type: ResponseType,
        variables: &Variables,
    ) -> ResponseType {
        let Some(text) = text else { return data_type };
        let variables = bind_variable(variables, "result", data_type);
        self.check_at(&["text"], |checker| checker.check_template(text, &variables));
        ResponseType::String
    }

    fn check_condition(&mut self, keys: &[&str], condition: &str, variables: &Variables) {
        self.check_at(keys, |checker| checker.evaluate_template(condition, variables));
    }

    fn evaluate_json_text(&mut self, json: &JsonText, variables: &Variables) -> TypedValue {
        self.evaluate_json(&serde_json::from_str(json).unwrap_or_default(), variables)
    }

    /// Returns the type that the action's own settings imply. A `steps` action rebinds `steps`.
    fn check_action(&mut self, action: &Action, variables: &mut Variables) -> ResponseType {
        let (mut templates, mut documents) = (Vec::new(), Vec::new());
        match action {
            Action::Value(value) => {
                return self.evaluate_json_text(&value.value, variables).value_type;
            }
            Action::Steps(steps) => return self.check_steps(&steps.steps, variables),
            Action::Http(Http { path, url, query, headers, body, source: _, method: _ }) => {
                templates.extend(url.iter().chain([path]));
                documents.extend(query.iter().chain(headers));
                match body {
                    Some(Body::Json(json) | Body::Form(json) | Body::Multipart(json)) => {
                        documents.push(json);
                    }
                    Some(Body::Raw(text)) => templates.push(text),
                    None => {}
                }
            }
            Action::Sql(sql) => documents.extend(&sql.params),
            Action::File(file) => templates.push(&file.path),
            Action::Command(command) => {
                templates.extend(command.env.iter().map(|(_, value)| value));
                templates.extend(command.arguments.iter().flat_map(|argument| match argument {
                    Argument::Single(text) => std::slice::from_ref(text),
                    Argument::Optional(texts) => texts,
                }));
            }
            other_action => documents
                .extend(other_action.binding().and_then(|binding| binding.arguments.as_ref())),
        }
        templates.into_iter().for_each(|template| self.check_template(template, variables));
        for document in documents {
            let value = self.evaluate_json_text(document, variables);
            self.record_forwarded_value(&value);
        }
        ResponseType::Unknown
    }

    fn check_steps(&mut self, steps: &[Step], variables: &mut Variables) -> ResponseType {
        let mut last_result = ResponseType::Null;
        for (index, step) in steps.iter().enumerate() {
            let outer_step = std::mem::replace(&mut self.step_name, step.name.to_string());
            let keys = ["steps", &index.to_string()];
            last_result = self.check_at(&keys, |checker| checker.check_step(step, variables));
            self.step_name = outer_step;
            add_field(variables, "steps", &step.name, last_result.clone());
        }
        last_result
    }

    fn check_step(&mut self, step: &Step, outer_variables: &Variables) -> ResponseType {
        let Step { when, each, repeat, on_error, pipeline, name: _, read_only: _ } = step;
        let mut variables = outer_variables.clone();
        if let Some(each) = each {
            let element = self.check_at(&["each"], |checker| {
                let array = checker.evaluate_json_text(each, outer_variables);
                checker.read_element(&array, 0)
            });
            variables = bind_variable(outer_variables, "item", element.value_type);
        }
        if let Some(when) = when {
            self.check_condition(&["when"], when, &variables);
        }
        let mut members = vec![match repeat {
            Some(repeat) => self.check_repeat(repeat, pipeline, &variables),
            None => self.check_pipeline(pipeline, &variables),
        }];
        match on_error {
            OnError::Stop => {}
            OnError::Continue => members.push(ResponseType::Null),
            OnError::Value(value) => members.push(self.check_at(&["on_error"], |checker| {
                checker.evaluate_json_text(value, &variables).value_type
            })),
        }
        let result = ResponseType::union(members);
        let result = if each.is_some() { ResponseType::array(result) } else { result };
        if when.is_some() { ResponseType::union([result, ResponseType::Null]) } else { result }
    }

    fn check_repeat(
        &mut self,
        repeat: &Repeat,
        pipeline: &Pipeline,
        outer_variables: &Variables,
    ) -> ResponseType {
        let mut variables = outer_variables.clone();
        variables.remove("previous");
        // `previous.result` has this pipeline's result type, which a speculative pass infers.
        if !self.is_speculative {
            let mut speculative_checker =
                Self { is_speculative: true, ..Self::new(self.resolver, "", "") };
            let (previous_result, _) = speculative_checker.check_action_stage(pipeline, &variables);
            add_field(&mut variables, "previous", "result", previous_result);
        }
        let (result, variables) = self.check_action_stage(pipeline, &variables);
        self.check_condition(&["repeat", "until"], &repeat.until, &variables);
        let mut data_type = self.check_optional_select(repeat.select.as_deref(), result);
        if repeat.collects {
            data_type = ResponseType::array(self.flatten_type(&data_type));
        }
        self.check_optional_text(repeat.text.as_deref(), data_type, &variables)
    }
}

fn bind_variable(variables: &Variables, name: &str, value_type: ResponseType) -> Variables {
    let mut variables = variables.clone();
    variables.insert(name.to_owned(), TypedValue::new(value_type, name));
    variables
}

/// Adds the field `name` to the object in `variable`. The object allows additional properties,
/// because the parser already checks the field names.
fn add_field(variables: &mut Variables, variable: &str, name: &str, value: ResponseType) {
    let mut object = match variables.remove(variable).map(|bound_value| bound_value.value_type) {
        Some(ResponseType::Object(object)) => Rc::unwrap_or_clone(object),
        _ => ObjectType { fields: Vec::new(), additional_properties: Some(ResponseType::Unknown) },
    };
    object.fields.push(Field { name: name.to_owned(), value, is_required: true });
    variables.insert(
        variable.to_owned(),
        TypedValue::new(ResponseType::Object(Rc::new(object)), variable),
    );
}

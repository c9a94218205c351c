//! Visits every pipeline of a manifest, to set or remove its response type.

use super::KeyPath;
use crate::runtime::manifest::{Action, Manifest, Pipeline, Schema, Steps};

/// Calls `visit_pipeline` with each pipeline, its key path, and the input schema of its owner.
pub fn visit_pipelines(
    manifest: &mut Manifest,
    visit_pipeline: &mut impl FnMut(&mut Pipeline, &KeyPath, &Schema),
) {
    let build_path = |section: &str, name: &str| vec![section.to_owned(), name.to_owned()];
    for tool in &mut manifest.tools {
        visit_nested_pipelines(
            &mut tool.pipeline,
            build_path("tools", &tool.name),
            &tool.input,
            visit_pipeline,
        );
    }
    for resource in &mut manifest.resources {
        let key_path = build_path("resources", &resource.name);
        visit_nested_pipelines(&mut resource.pipeline, key_path, &resource.input, visit_pipeline);
    }
    for prompt in &mut manifest.prompts {
        let key_path = build_path("prompts", &prompt.name);
        for (index, message) in prompt.messages.iter_mut().enumerate() {
            let key_path = extend_path(&key_path, "messages", index);
            visit_nested_pipelines(&mut message.pipeline, key_path, &prompt.input, visit_pipeline);
        }
        visit_nested_pipelines(&mut prompt.pipeline, key_path, &prompt.input, visit_pipeline);
    }
}

fn visit_nested_pipelines(
    pipeline: &mut Pipeline,
    key_path: KeyPath,
    input: &Schema,
    visit_pipeline: &mut impl FnMut(&mut Pipeline, &KeyPath, &Schema),
) {
    visit_pipeline(pipeline, &key_path, input);
    if let Some(Action::Steps(Steps { steps })) = pipeline.action.as_deref_mut() {
        for (index, step) in steps.iter_mut().enumerate() {
            visit_nested_pipelines(
                &mut step.pipeline,
                extend_path(&key_path, "steps", index),
                input,
                visit_pipeline,
            );
        }
    }
}

fn extend_path(key_path: &KeyPath, key: &str, index: usize) -> KeyPath {
    key_path.iter().cloned().chain([key.to_owned(), index.to_string()]).collect()
}

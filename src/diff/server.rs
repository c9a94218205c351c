//! Pairs the tools, resources, prompts and variables of two specs, and compares each pair.

use indexmap::IndexMap;

use super::responses::ResponseTypes;
use super::schema::{SchemaDefinitions, SchemaRole};
use super::{ChangeRecorder, Changes, SubjectKind, format_code_list, format_code_span};
use crate::codegen::packaging::HttpAccess;
use crate::runtime::manifest::{Protected, ResultFormat};
use crate::runtime::response_type::TypeResolver;
use crate::runtime::{Manifest, Prompt, Resource, Tool, Variable};
use crate::spec::Spec;
use crate::typecheck::{TypeAnalysis, analyze_prompt, analyze_resource, analyze_tool};

pub fn compare_specs(old_spec: &Spec, new_spec: &Spec) -> Changes {
    let (old_manifest, new_manifest) = (&old_spec.manifest, &new_spec.manifest);
    let type_definitions = (
        SchemaDefinitions::new(&old_manifest.definitions, &new_manifest.definitions),
        ResponseTypes::new(old_manifest, new_manifest),
    );
    let mut changes = Changes::default();
    compare_servers(
        &mut changes.create_recorder(SubjectKind::Server, &new_manifest.name),
        old_spec,
        new_spec,
    );
    for (name, pair) in
        pair_by_name(&old_manifest.variables, &new_manifest.variables, |item| &item.name)
    {
        compare_variables(&mut changes.create_recorder(SubjectKind::Variable, name), pair);
    }
    let tools =
        pair_by_name(old_manifest.client_tools(), new_manifest.client_tools(), |item| &item.name);
    changes.compare_items(
        (old_manifest, new_manifest),
        SubjectKind::Tool,
        tools,
        &type_definitions,
        compare_tools,
        analyze_tool,
    );
    let resources =
        pair_by_name(&old_manifest.resources, &new_manifest.resources, |item| &item.uri);
    changes.compare_items(
        (old_manifest, new_manifest),
        SubjectKind::Resource,
        resources,
        &type_definitions,
        compare_resources,
        analyze_resource,
    );
    let prompts = pair_by_name(&old_manifest.prompts, &new_manifest.prompts, |item| &item.name);
    changes.compare_items(
        (old_manifest, new_manifest),
        SubjectKind::Prompt,
        prompts,
        &type_definitions,
        compare_prompts,
        analyze_prompt,
    );
    changes
}

/// The old and the new declaration of one name.
type ItemPair<'a, T> = (Option<&'a T>, Option<&'a T>);

fn pair_by_name<'a, T>(
    old_items: impl IntoIterator<Item = &'a T>,
    new_items: impl IntoIterator<Item = &'a T>,
    get_name: impl Fn(&'a T) -> &'a str,
) -> IndexMap<&'a str, ItemPair<'a, T>> {
    let mut pairs: IndexMap<_, _> =
        old_items.into_iter().map(|item| (get_name(item), (Some(item), None))).collect();
    for item in new_items {
        pairs.entry(get_name(item)).or_default().1 = Some(item);
    }
    pairs
}

impl Changes {
    fn compare_items<T: Protected + PartialEq>(
        &mut self,
        (old_manifest, new_manifest): (&Manifest, &Manifest),
        kind: SubjectKind,
        pairs: IndexMap<&str, ItemPair<'_, T>>,
        (schemas, response_types): &(SchemaDefinitions, ResponseTypes<'_>),
        compare_item: fn(&mut ChangeRecorder<'_>, &SchemaDefinitions, &T, &T),
        analyze_item: fn(&TypeResolver<'_>, &T) -> TypeAnalysis,
    ) {
        for (name, pair) in pairs {
            let mut recorder = self.create_recorder(kind, name);
            match pair {
                (Some(old_item), Some(new_item)) => {
                    compare_item(&mut recorder, schemas, old_item, new_item);
                    recorder
                        .compare_item_access((old_manifest, old_item), (new_manifest, new_item));
                    response_types.compare_responses(
                        &mut recorder,
                        analyze_item,
                        old_item,
                        new_item,
                    );
                }
                (Some(_), None) => recorder.record_breaking_change("removed"),
                (None, _) => recorder.record_safe_change("added"),
            }
        }
    }
}

impl ChangeRecorder<'_> {
    /// Records a safe change without quoting `old_text` or `new_text`, which may be long.
    fn compare_text<T: PartialEq>(&mut self, label: &str, old_text: &T, new_text: &T) {
        if old_text != new_text {
            self.record_safe_change(format!("{label} changed"));
        }
    }

    fn compare_setting(
        &mut self,
        is_breaking: bool,
        label: &str,
        old_text: Option<&str>,
        new_text: Option<&str>,
    ) {
        let format_value = |value: Option<&str>| value.map_or("none".to_owned(), format_code_span);
        if old_text != new_text {
            self.record_change(
                is_breaking,
                format!(
                    "{label} changed from {} to {}",
                    format_value(old_text),
                    format_value(new_text)
                ),
            );
        }
    }

    /// Records a restriction on callers: adding it is breaking, and removing it is safe.
    fn compare_restriction(
        &mut self,
        was_restricted: bool,
        is_restricted: bool,
        added_message: &str,
        removed_message: &str,
    ) {
        if was_restricted != is_restricted {
            self.record_change(
                is_restricted,
                if is_restricted { added_message } else { removed_message },
            );
        }
    }

    fn compare_write_access(&mut self, old_can_write: bool, new_can_write: bool) {
        self.compare_restriction(
            old_can_write,
            new_can_write,
            "is no longer read-only",
            "is now read-only",
        );
    }

    /// Records changes to what a caller must provide, such as headers.
    fn compare_requirements<T: PartialEq + std::fmt::Display>(
        &mut self,
        label: &str,
        old_items: &[T],
        new_items: &[T],
    ) {
        for (is_breaking, verb, items, other_items) in [
            (true, "now requires", new_items, old_items),
            (false, "no longer requires", old_items, new_items),
        ] {
            let difference: Vec<_> =
                items.iter().filter(|item| !other_items.contains(item)).collect();
            if !difference.is_empty() {
                self.record_change(
                    is_breaking,
                    format!("{verb} {label} {}", format_code_list(&difference)),
                );
            }
        }
    }
}

fn compare_servers(recorder: &mut ChangeRecorder<'_>, old_spec: &Spec, new_spec: &Spec) {
    let (old_manifest, new_manifest) = (&old_spec.manifest, &new_spec.manifest);
    recorder.compare_setting(true, "name", Some(&old_manifest.name), Some(&new_manifest.name));
    recorder.compare_setting(
        false,
        "version",
        Some(&old_manifest.version),
        Some(&new_manifest.version),
    );
    recorder.compare_text("title", &old_manifest.title, &new_manifest.title);
    recorder.compare_text("description", &old_manifest.description, &new_manifest.description);
    recorder.compare_text("instructions", &old_manifest.instructions, &new_manifest.instructions);

    let (old_package, new_package) = (&old_spec.package, &new_spec.package);
    let is_published = old_package.npm.is_some();
    let (old_registry, new_registry) = (&old_package.registry, &new_package.registry);
    recorder.compare_setting(
        is_published,
        "npm name",
        old_package.npm.as_deref(),
        new_package.npm.as_deref(),
    );
    recorder.compare_setting(
        is_published,
        "npm registry",
        old_registry.as_deref(),
        new_registry.as_deref(),
    );

    recorder.compare_server_access(old_manifest, new_manifest);
    let (old_access, new_access) =
        (HttpAccess::from_manifest(old_manifest), HttpAccess::from_manifest(new_manifest));
    recorder.compare_restriction(
        !old_access.has_http,
        !new_access.has_http,
        "no longer serves HTTP",
        "now serves HTTP",
    );
    recorder.compare_restriction(
        !old_access.has_sse,
        !new_access.has_sse,
        "no longer serves HTTP+SSE",
        "now serves HTTP+SSE",
    );
    if old_access.has_http && new_access.has_http {
        let collect_headers = |access: &HttpAccess| {
            Vec::from_iter(access.caller_headers.iter().map(|name| name.to_lowercase()))
        };
        recorder.compare_requirements(
            "the header",
            &collect_headers(&old_access),
            &collect_headers(&new_access),
        );
    }
}

fn compare_variables(recorder: &mut ChangeRecorder<'_>, pair: ItemPair<'_, Variable>) {
    match pair {
        (Some(old_variable), Some(new_variable)) => {
            let (was_required, is_required) =
                (old_variable.is_required(), new_variable.is_required());
            recorder.compare_restriction(
                was_required,
                is_required,
                "is now required",
                "is no longer required",
            );
            if was_required == is_required {
                recorder.compare_setting(
                    false,
                    "default",
                    old_variable.default.as_deref(),
                    new_variable.default.as_deref(),
                );
            }
            if old_variable.typed != new_variable.typed {
                let change = if new_variable.typed {
                    "must now have the type of its default value"
                } else {
                    "is now a string"
                };
                recorder.record_change(new_variable.typed, change);
            }
            if old_variable.secret != new_variable.secret {
                recorder.record_safe_change(if new_variable.secret {
                    "is now a secret"
                } else {
                    "is no longer a secret"
                });
            }
            recorder.compare_text(
                "description",
                &old_variable.description,
                &new_variable.description,
            );
        }
        (None, Some(new_variable)) if new_variable.is_required() => {
            recorder.record_breaking_change("added, and is required")
        }
        (None, _) => recorder.record_safe_change("added"),
        (Some(_), None) => recorder.record_safe_change("removed"),
    }
}

fn compare_tools(
    recorder: &mut ChangeRecorder<'_>,
    schemas: &SchemaDefinitions,
    old_tool: &Tool,
    new_tool: &Tool,
) {
    recorder.compare_restriction(
        old_tool.unlisted,
        new_tool.unlisted,
        "is no longer listed, and must be found through search",
        "is now listed",
    );
    let is_csv = |tool: &Tool| tool.format == ResultFormat::Csv;
    match (is_csv(old_tool), is_csv(new_tool)) {
        (true, false) => recorder.record_breaking_change("now returns JSON instead of CSV"),
        (false, true) => recorder.record_breaking_change("now returns CSV instead of JSON"),
        _ => {}
    }
    recorder.compare_write_access(!old_tool.is_read_only(), !new_tool.is_read_only());
    // MCP defines these hints only for writes. The defaults are destructive and not idempotent.
    if !old_tool.is_read_only() && !new_tool.is_read_only() {
        let is_destructive = |tool: &Tool| tool.destructive.unwrap_or(true);
        let is_idempotent = |tool: &Tool| tool.idempotent.unwrap_or(false);
        recorder.compare_restriction(
            is_destructive(old_tool),
            is_destructive(new_tool),
            "is now destructive",
            "is no longer destructive",
        );
        recorder.compare_restriction(
            !is_idempotent(old_tool),
            !is_idempotent(new_tool),
            "is no longer idempotent",
            "is now idempotent",
        );
    }
    recorder.compare_restriction(
        old_tool.confirm.is_some(),
        new_tool.confirm.is_some(),
        "now requires confirmation, which some clients do not support",
        "no longer requires confirmation",
    );
    recorder.compare_scopes(&old_tool.scopes, &new_tool.scopes);
    schemas.compare_schemas(recorder, SchemaRole::Input, &old_tool.input, &new_tool.input);
    match (&old_tool.output, &new_tool.output) {
        // A generated schema is derived from the response type, which is compared separately.
        (Some(_), Some(_))
            if old_tool.declared_output().or(new_tool.declared_output()).is_none() => {}
        (Some(old_output), Some(new_output)) => {
            schemas.compare_schemas(recorder, SchemaRole::Output, old_output, new_output)
        }
        (Some(_), None) => recorder.record_breaking_change("no longer declares an output schema"),
        (None, Some(_)) => recorder.record_safe_change("now declares an output schema"),
        (None, None) => {}
    }
    recorder.compare_text("open-world hint", &old_tool.open_world, &new_tool.open_world);
    recorder.compare_text("title", &old_tool.title, &new_tool.title);
    recorder.compare_text("description", &old_tool.description, &new_tool.description);
}

fn compare_resources(
    recorder: &mut ChangeRecorder<'_>,
    schemas: &SchemaDefinitions,
    old_resource: &Resource,
    new_resource: &Resource,
) {
    recorder.compare_write_access(
        !old_resource.pipeline.is_read_only(),
        !new_resource.pipeline.is_read_only(),
    );
    let (old_mime_type, new_mime_type) =
        (old_resource.mime_type.as_deref(), new_resource.mime_type.as_deref());
    recorder.compare_setting(old_mime_type.is_some(), "MIME type", old_mime_type, new_mime_type);
    recorder.compare_setting(false, "name", Some(&old_resource.name), Some(&new_resource.name));
    recorder.compare_restriction(
        old_resource.watch_ms.is_none(),
        new_resource.watch_ms.is_none(),
        "no longer notifies subscribers of changes",
        "now notifies subscribers of changes",
    );
    schemas.compare_schemas(recorder, SchemaRole::Input, &old_resource.input, &new_resource.input);
    recorder.compare_text("title", &old_resource.title, &new_resource.title);
    recorder.compare_text("description", &old_resource.description, &new_resource.description);
}

fn compare_prompts(
    recorder: &mut ChangeRecorder<'_>,
    schemas: &SchemaDefinitions,
    old_prompt: &Prompt,
    new_prompt: &Prompt,
) {
    recorder.compare_write_access(!old_prompt.is_read_only(), !new_prompt.is_read_only());
    schemas.compare_schemas(recorder, SchemaRole::Input, &old_prompt.input, &new_prompt.input);
    recorder.compare_text("title", &old_prompt.title, &new_prompt.title);
    recorder.compare_text("description", &old_prompt.description, &new_prompt.description);
}

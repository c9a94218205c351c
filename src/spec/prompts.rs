//! Parses the `prompts` section.

use super::{
    Key, Node, ParseContext, TemplateScope, ValueType, access, actions, input, names, pipeline,
    resources,
};
use crate::runtime::{Message, Prompt, Role};

pub const KEY: Key = Key::new(
    "prompts",
    ValueType::Map(&ValueType::Object(&[KEYS, actions::KEYS, pipeline::KEYS])),
    "Prompt templates, by name. Clients expose each prompt to the user as a command.",
);

const KEYS: &[Key] = &[
    Key::new("description", ValueType::String, "The prompt's description, shown to users."),
    Key::new("title", ValueType::String, "A human-readable display name."),
    input::KEY,
    access::KEY,
    Key::new(
        "messages",
        ValueType::List(&ValueType::Object(&[MESSAGE_KEYS, actions::KEYS, pipeline::KEYS])),
        "A list of messages, instead of `text`. Message templates can read the `result` of the prompt's action.",
    ),
];

const MESSAGE_KEYS: &[Key] = &[
    Key::new(
        "role",
        ValueType::Enum(&["user", "assistant"]),
        "The role of the message's author. The default is `user`.",
    ),
    Key::new(
        "uri",
        ValueType::String,
        "A template for a URI, which makes the message an embedded resource.",
    ),
    resources::MIME_TYPE_KEY,
];

pub fn read_prompts(context: &mut ParseContext, root: &Node) {
    for (name, node) in root.get_entries(KEY.name) {
        name.clone_into(&mut context.owner_name);
        names::check_prompt_name(context, name, &node.key_span);
        let mut prompt = Prompt {
            title: node.get_string("title"),
            description: node.get_string("description"),
            input: input::to_schema(&input::read_input(context, node)),
            allow: access::read_allow(context, node),
            ..Prompt::new(name.to_owned())
        };
        input::enter_scope(context, node, &prompt.input);
        match node.get("messages") {
            Some(messages) => read_messages(context, node, messages, &mut prompt),
            None => prompt.pipeline = pipeline::read_pipeline(context, node, TemplateScope::CALL),
        }
        input::leave_scope(context, node);
        context.manifest.prompts.push(prompt);
    }
}

fn read_messages(context: &mut ParseContext, node: &Node, messages: &Node, prompt: &mut Prompt) {
    if messages.is_empty_list() {
        context.report_error(
            &messages.span,
            "`messages` is empty",
            "add a message, as `- { role: user, text: ... }`",
        );
    }
    if let Some(text) = node.get("text") {
        context.report_error(
            &text.key_span,
            "`text` and `messages` cannot be used together",
            "move `text` into the first item of `messages`",
        );
    }
    prompt.pipeline = pipeline::read_optional_pipeline(context, node, TemplateScope::CALL);
    let scope = TemplateScope {
        response: actions::find_actions(node).next().is_some(),
        ..TemplateScope::CALL
    };
    for message in messages.items() {
        context.step_names.clear();
        let is_assistant = message.get_string("role").is_some_and(|role| role == "assistant");
        prompt.messages.push(Message {
            role: if is_assistant { Role::Assistant } else { Role::User },
            uri: context.read_template_at(message, "uri", scope).map(Into::into),
            mime_type: resources::read_mime_type(context, message),
            pipeline: pipeline::read_pipeline(context, message, scope),
        });
    }
}

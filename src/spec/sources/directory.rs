//! The `directory` source.

use crate::runtime::manifest::{Directory, Source};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, access, limits};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[KEYS]);

const KEYS: &[Key] = &[
    Key::new(
        "directory",
        ValueType::String,
        "The absolute path of the directory that `file` actions may read.",
    )
    .required(),
    Key::new(
        "dotfiles",
        ValueType::Boolean,
        "If `true`, files whose names start with a dot, such as `.env`, are also served.",
    ),
    limits::KEY,
    access::KEY,
];

pub fn read_source(context: &mut ParseContext, node: &Node) -> Option<Source> {
    let source =
        Directory::new(context.read_absolute_path(node.get("directory")?, TemplateScope::SOURCE)?);
    let dotfiles = node.get_bool("dotfiles").unwrap_or(false);
    Some(source.dotfiles(dotfiles).limits(limits::read_limits(node)).into())
}

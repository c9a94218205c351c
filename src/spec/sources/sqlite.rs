//! The `sqlite` source.

use crate::runtime::manifest::{Source, Sqlite};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, access, limits, pipeline};

pub const VALUE_TYPE: ValueType =
    ValueType::Object(&[&[PATH_KEY, pipeline::FAIL_KEY, limits::KEY, access::KEY]]);

const PATH_KEY: Key =
    Key::new("sqlite", ValueType::String, "The absolute path of an existing SQLite database file.")
        .required();

pub fn read_source(context: &mut ParseContext, node: &Node) -> Option<Source> {
    let failure_rule = pipeline::read_failure_rule(context, node, TemplateScope::PUBLIC);
    let path = node.get(PATH_KEY.name)?;
    if ["sqlite:", "file:", ":memory:"]
        .iter()
        .any(|prefix| path.as_str().is_some_and(|text| text.starts_with(prefix)))
    {
        let hint = "write the path of an existing file, such as `/var/data/app.db`";
        context.report_error(&path.span, "`sqlite` must be a file path, not a URL", hint);
        return None;
    }
    let mut source = Sqlite::new(context.read_absolute_path(path, TemplateScope::SOURCE)?);
    (source.fail, source.limits) = (failure_rule, limits::read_limits(node));
    Some(source.into())
}

//! The `mysql` source.

use super::{database_url, tls};
use crate::runtime::manifest::{Mysql, Source};
use crate::runtime::sql::mysql::Settings;
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, access, limits, pipeline};

pub const VALUE_TYPE: ValueType =
    ValueType::Object(&[&[URL_KEY, tls::KEY, pipeline::FAIL_KEY, limits::KEY, access::KEY]]);

const URL_KEY: Key = Key::new(
    "mysql",
    ValueType::String,
    "A MySQL or MariaDB URL, usually from a secret variable: \"{{ env.DATABASE_URL }}\".",
)
.required();

pub fn read_source(context: &mut ParseContext, node: &Node) -> Option<Source> {
    let (tls, failure_rule) = (
        tls::read_tls(context, node),
        pipeline::read_failure_rule(context, node, TemplateScope::PUBLIC),
    );
    let url = database_url::read_url(context, node.get(URL_KEY.name)?, |url| {
        Settings::parse(url).map(|settings| settings.password)
    })?;
    let mut source = Mysql::new(url).tls(tls).limits(limits::read_limits(node));
    source.fail = failure_rule;
    Some(source.into())
}

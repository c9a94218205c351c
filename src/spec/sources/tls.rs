//! Parses `tls`: trusted certificate authorities and the client certificate.

use crate::runtime::manifest::Tls;
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType};

pub const KEY: Key = Key::new(
    "tls",
    ValueType::Named("tls", || ValueType::Object(&[KEYS])),
    "TLS settings: a private certificate authority, or a client certificate.",
);

const KEYS: &[Key] = &[
    Key::new(
        "ca",
        ValueType::String,
        "Certificate authorities trusted in addition to the system's: PEM text, or an absolute file path.",
    ),
    Key::new(
        "cert",
        ValueType::String,
        "The client certificate: PEM text, or a file's absolute path.",
    ),
    Key::new(
        "key",
        ValueType::String,
        "The client certificate's private key. Optional if `cert` contains the key.",
    ),
];

/// Reads the TLS settings under the `tls` key of `parent`.
pub fn read_tls(context: &mut ParseContext, parent: &Node) -> Tls {
    let Some(node) = parent.get(KEY.name) else { return Tls::new() };
    if let Some(key) = node.get("key").filter(|_| !node.contains_key("cert")) {
        context.report_error(
            &key.key_span,
            "`tls.key` is set without `cert`",
            "add the client certificate as `cert`",
        );
    }
    let mut read_pem_setting = |key: &str| {
        let node = node.get(key)?;
        if node.as_str()?.contains("-----BEGIN") {
            context.read_template(node, TemplateScope::SOURCE)
        } else {
            context.read_absolute_path(node, TemplateScope::SOURCE)
        }
    };
    Tls {
        ca: read_pem_setting("ca").map(Into::into),
        cert: read_pem_setting("cert").map(Into::into),
        key: read_pem_setting("key").map(Into::into),
    }
}

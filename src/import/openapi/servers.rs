//! Determines the default base URL, which is used if the base URL variable is unset.

use url::Url;

use super::document::Document;
use super::limits::MAX_ALTERNATIVES;
use super::operation_nodes::OperationNodes;
use super::tree::Node;

const MAX_URL_LENGTH: usize = 2_000;

pub struct ServerUrls {
    pub default_url: Option<Url>,
    /// The path of a relative server URL.
    pub base_path: Option<String>,
    /// The URL that the document was fetched from.
    document_url: Option<Url>,
}

impl ServerUrls {
    pub fn new(document: &Document<'_>, document_url: Option<&Url>) -> Self {
        let root = document.root;
        let mut declared_urls: Vec<String> =
            document.get(root, "servers").into_iter().flat_map(expand_server_urls).collect();
        if declared_urls.is_empty() {
            declared_urls.push(build_swagger_url(root, document_url));
        }
        let base_path =
            declared_urls.iter().find(|path| path.starts_with('/') && path.len() > 1).cloned();
        Self {
            default_url: select_url(&declared_urls, document_url),
            base_path,
            document_url: document_url.cloned(),
        }
    }

    /// Returns the URL from an operation's `servers` or `schemes`, if it differs from the default.
    pub fn get_operation_url(
        &self,
        document: &Document<'_>,
        nodes: &OperationNodes<'_>,
    ) -> Option<String> {
        let declared_urls: Vec<_> =
            match nodes.get("servers").or(nodes.get_from_path_item("servers")) {
                Some(servers) => expand_server_urls(servers).collect(),
                // A Swagger operation may upgrade to HTTPS, but is never downgraded to HTTP.
                None if nodes.get("schemes")?.iter_strings().any(|scheme| scheme == "https") => {
                    vec![self.default_url.as_ref()?.as_str().replacen("http://", "https://", 1)]
                }
                None => return None,
            };
        document.consume_budget(declared_urls.iter().map(|url| 200 + 8 * url.len()).sum());
        let operation_url =
            select_url(&declared_urls, self.document_url.as_ref().or(self.default_url.as_ref()))?;
        (self.default_url.as_ref() != Some(&operation_url)).then(|| format_base_url(&operation_url))
    }
}

pub fn format_base_url(url: &Url) -> String {
    url.as_str().trim_end_matches('/').to_owned()
}

/// Builds the server URL from Swagger's `schemes`, `host` and `basePath`.
fn build_swagger_url(root: Node<'_>, document_url: Option<&Url>) -> String {
    let path = root.get_str("basePath").unwrap_or_default().trim_start_matches('/');
    let has_scheme = |scheme| {
        root.get("schemes")
            .into_iter()
            .flat_map(Node::iter_strings)
            .any(|declared_scheme| declared_scheme == scheme)
    };
    let scheme = ["https", "http"].into_iter().find(|&scheme| has_scheme(scheme));
    let scheme = scheme.or(document_url.map(Url::scheme)).unwrap_or("https");
    match root.get_str("host").map(|host| host.trim_end_matches('/')) {
        Some(host) if host.contains("://") => format!("{host}/{path}"),
        Some(host) => format!("{scheme}://{host}/{path}"),
        None => format!("/{path}"),
    }
}

/// Returns each server's URL, with variables replaced by their defaults.
fn expand_server_urls(servers: Node<'_>) -> impl Iterator<Item = String> {
    servers.iter_items().take(MAX_ALTERNATIVES).filter_map(|server| {
        let template =
            server.get_str("url").or(server.as_str()).filter(|url| url.len() <= MAX_URL_LENGTH)?;
        let expand_variable = |segment: &str| {
            let (name, suffix) = segment.split_once('}')?;
            let variable = server.get("variables")?.get(name)?;
            let value = variable.get("default").or_else(|| variable.get_items("enum").next())?;
            Some(format!("{}{suffix}", value.as_str()?))
        };
        let mut segments = template.split('{');
        let url_prefix = segments.next()?.to_owned();
        segments.try_fold(url_prefix, |url, segment| {
            Some(url + &expand_variable(segment)?).filter(|url| url.len() <= MAX_URL_LENGTH)
        })
    })
}

/// Selects the first valid URL, preferring its HTTPS equivalent because requests send credentials.
fn select_url(declared_urls: &[String], base_url: Option<&Url>) -> Option<Url> {
    let valid_urls: Vec<_> =
        declared_urls.iter().filter_map(|text| parse_server_url(text, base_url)).collect();
    let first_url = valid_urls.first()?;
    let is_https_equivalent = |url: &&Url| {
        url.scheme() == "https" && url.host() == first_url.host() && url.path() == first_url.path()
    };
    valid_urls.iter().find(is_https_equivalent).or(Some(first_url)).cloned()
}

fn parse_server_url(text: &str, base_url: Option<&Url>) -> Option<Url> {
    let host = text.split('/').next().unwrap_or_default();
    let url = match base_url {
        _ if text.contains("://") => Url::parse(text),
        _ if host.starts_with("localhost") => Url::parse(&format!("http://{text}")),
        // `api.example.com/v1` is formally a relative path, but is always intended as a host.
        _ if host
            .rsplit_once('.')
            .is_some_and(|(_, last_label)| last_label.starts_with(char::is_alphabetic)) =>
        {
            Url::parse(&format!("https://{text}"))
        }
        Some(base_url) => base_url.join(text),
        None => Url::parse(&format!("https:{}", Some(text).filter(|text| text.starts_with("//"))?)),
    };
    let mut url = url
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains(['{', '<']))?;
    // The document's URL may contain a token, which must not be copied to the API's URL.
    url.set_query(None);
    url.set_fragment(None);
    url.set_password(None).and(url.set_username("")).ok().map(|()| url)
}

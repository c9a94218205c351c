//! Determines the security schemes that each operation requires.

mod scheme;

pub use scheme::SecurityScheme;

use super::document::Document;
use super::limits::MAX_ALTERNATIVES;
use super::parameters::DeclaredParameter;
use super::tree::Node;
use crate::diagnostic::Diagnostic;
use crate::import::collections::{IndexMap, IndexSet};
use crate::import::names::{self, NameAllocator};
use crate::runtime::CowStr;
use crate::runtime::manifest::ApiKeyLocation;
use scheme::SchemeKind;

/// A synthetic scheme for an `Authorization` header parameter, which must not become an argument.
const HEADER_SCHEME: &str = "(authorization)";

pub struct SecurityResolver<'a, 'd> {
    document: &'a Document<'d>,
    prefix: &'a str,
    declared_schemes: IndexMap<&'d str, (SchemeKind<'d>, Node<'d>)>,
    /// The schemes that operations use, each with the requested scopes.
    used_schemes: IndexMap<&'d str, IndexSet<&'d str>>,
    unsupported_schemes: IndexMap<&'d str, Node<'d>>,
}

impl<'a, 'd> SecurityResolver<'a, 'd> {
    pub fn new(document: &'a Document<'d>, prefix: &'a str) -> Self {
        let root = document.root;
        let components = document
            .get(root, "components")
            .and_then(|components| document.get(components, "securitySchemes"));
        let raw_schemes = components
            .into_iter()
            .chain(document.get(root, "securityDefinitions"))
            .flat_map(Node::iter_entries);
        let declared_schemes = raw_schemes.filter_map(|(name, node)| {
            let node = document.resolve_node(node).ok()?;
            Some((name, (scheme::parse_scheme_kind(node)?, node)))
        });
        Self {
            document,
            prefix,
            declared_schemes: declared_schemes.collect(),
            used_schemes: IndexMap::default(),
            unsupported_schemes: IndexMap::default(),
        }
    }

    /// Returns an operation's security alternatives, and removes credential parameters from
    /// `parameters`.
    pub fn resolve_requirements(
        &mut self,
        operation_security: Option<Node<'d>>,
        parameters: &mut Vec<DeclaredParameter<'d>>,
    ) -> Vec<Vec<CowStr>> {
        let raw_requirements = operation_security.or(self.document.root.get("security"));
        let mut alternatives = self.read_alternatives(raw_requirements);
        // If `security` is absent, a parameter may correspond to any declared scheme.
        let may_infer = raw_requirements.is_none();
        let duplicates_credential = |parameter: &mut DeclaredParameter<'d>| {
            self.is_credential(parameter, &alternatives, may_infer)
        };
        for parameter in parameters.extract_if(.., duplicates_credential).collect::<Vec<_>>() {
            self.add_parameter_scheme(&parameter, &mut alternatives, may_infer);
        }
        // With OAuth2, a `token` parameter duplicates the bearer token and becomes optional.
        let is_bearer =
            |name: &&str| matches!(self.declared_schemes.get(name), Some((SchemeKind::OAuth2, _)));
        if alternatives.iter().flatten().any(is_bearer) {
            let is_token_parameter = |parameter: &&mut DeclaredParameter<'_>| {
                matches!(&*parameter.name, "token" | "access_token" | "oauth_token")
            };
            parameters
                .iter_mut()
                .filter(is_token_parameter)
                .for_each(|parameter| parameter.is_required = false);
        }
        let distinct_alternatives: IndexSet<_> = alternatives.into_iter().collect();
        let is_anonymous = distinct_alternatives.iter().all(Vec::is_empty);
        let to_owned_names =
            |schemes: Vec<&str>| schemes.into_iter().map(|name| name.to_owned().into()).collect();
        distinct_alternatives.into_iter().filter(|_| !is_anonymous).map(to_owned_names).collect()
    }

    /// Adds a scheme for a credential that the document declares only as a parameter.
    fn add_parameter_scheme(
        &mut self,
        parameter: &DeclaredParameter<'d>,
        alternatives: &mut Vec<Vec<&'d str>>,
        may_infer: bool,
    ) {
        let is_sent = |name: &&str| self.supplies_parameter(name, parameter);
        // OpenAPI requires an `Authorization` header parameter to be ignored, so it is used only if
        // there is no other scheme.
        let is_authorization = SchemeKind::Bearer.supplies_parameter(parameter);
        if alternatives.iter().flatten().any(|name| is_authorization || is_sent(name)) {
            return;
        }
        let inferred_scheme =
            self.declared_schemes.keys().copied().find(is_sent).filter(|_| may_infer);
        let name = inferred_scheme.unwrap_or_else(|| {
            let kind = SchemeKind::ApiKey(ApiKeyLocation::Header, "Authorization");
            let node = parameter.node.unwrap_or(self.document.root);
            self.declared_schemes.insert(HEADER_SCHEME, (kind, node));
            HEADER_SCHEME
        });
        self.used_schemes.entry(name).or_default();
        let mut original_alternatives = std::mem::take(alternatives);
        if original_alternatives.is_empty() {
            original_alternatives.push(Vec::new());
        }
        alternatives
            .extend(original_alternatives.iter().map(|schemes| [schemes, &[name][..]].concat()));
        if !parameter.is_required || is_authorization {
            alternatives.extend(original_alternatives.into_iter().take(MAX_ALTERNATIVES));
        }
    }

    /// Reads the security alternatives. An alternative with an unsupported scheme is used only if
    /// no alternative is fully supported.
    fn read_alternatives(&mut self, requirements_node: Option<Node<'d>>) -> Vec<Vec<&'d str>> {
        let (mut supported_alternatives, mut partial_alternatives) = (Vec::new(), Vec::new());
        for requirement in
            requirements_node.into_iter().flat_map(Node::iter_items).take(MAX_ALTERNATIVES)
        {
            self.document.consume_budget(64 * (1 + requirement.iter_entries().count()));
            // Accepts `security: [bearer]` as shorthand for `[{bearer: []}]`.
            let iter_schemes = || {
                requirement
                    .iter_entries()
                    .chain(requirement.as_str().map(|name| (name, requirement)))
            };
            let sent_schemes = iter_schemes()
                .filter_map(|(name, scopes)| self.record_scheme_use(name, scopes))
                .collect();
            let is_supported =
                iter_schemes().all(|(name, _)| self.declared_schemes.contains_key(name));
            if is_supported { &mut supported_alternatives } else { &mut partial_alternatives }
                .push(sent_schemes);
        }
        if supported_alternatives.is_empty() {
            partial_alternatives
        } else {
            supported_alternatives
        }
    }

    /// Records the scheme as used. Returns `name` if the scheme adds a credential to the request.
    fn record_scheme_use(&mut self, name: &'d str, scopes: Node<'d>) -> Option<&'d str> {
        match self.declared_schemes.get(name) {
            Some((SchemeKind::Certificate, _)) => None,
            Some(_) => {
                let scopes = scopes
                    .iter_items()
                    .filter_map(Node::as_str)
                    .inspect(|_| self.document.consume_budget(16));
                self.used_schemes.entry(name).or_default().extend(scopes);
                Some(name)
            }
            None => {
                self.unsupported_schemes.entry(name).or_insert(scopes);
                None
            }
        }
    }

    /// Returns whether `parameter` is a credential. Other operations' schemes are ignored, because
    /// they may share a name with an ordinary parameter such as `token`.
    fn is_credential(
        &self,
        parameter: &DeclaredParameter<'d>,
        operation_security: &[Vec<&str>],
        may_infer: bool,
    ) -> bool {
        self.document.consume_budget(
            self.declared_schemes.len() + operation_security.iter().map(Vec::len).sum::<usize>(),
        );
        SchemeKind::Bearer.supplies_parameter(parameter)
            || operation_security
                .iter()
                .flatten()
                .any(|name| self.supplies_parameter(name, parameter))
            || (may_infer
                && self
                    .declared_schemes
                    .values()
                    .any(|(kind, _)| kind.supplies_parameter(parameter)))
    }

    fn supplies_parameter(&self, scheme: &str, parameter: &DeclaredParameter<'d>) -> bool {
        self.declared_schemes
            .get(scheme)
            .is_some_and(|(kind, _)| kind.supplies_parameter(parameter))
    }

    pub fn warn_unsupported_schemes(&self) -> Vec<Diagnostic> {
        let create_warning = |(name, node): (&&str, &Node<'_>)| {
            let message =
                format!("the security scheme `{name}` is undeclared or has an unsupported type");
            node.attach_location(
                Diagnostic::warning(message).hint(
                    "requests are sent without this scheme's credential; the source's `auth` can supply a credential",
                ),
            )
        };
        self.unsupported_schemes.iter().map(create_warning).collect()
    }

    /// Returns the schemes that some operation uses.
    pub fn build_schemes(&self) -> Vec<SecurityScheme> {
        let mut variables = NameAllocator::new(200);
        variables.reserve_name(&names::format_variable_name(self.prefix, "base_url"));
        let schemes = self.declared_schemes.iter().filter_map(|(&name, (kind, node))| {
            let suffix = Some(name)
                .filter(|name| name.contains(|character: char| character.is_ascii_alphanumeric()));
            let variable = variables
                .allocate_name(&names::format_variable_name(self.prefix, suffix.unwrap_or("auth")));
            Some(scheme::import_scheme(name, kind, *node, &variable, self.used_schemes.get(name)?))
        });
        schemes.collect()
    }
}

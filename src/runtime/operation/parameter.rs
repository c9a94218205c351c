//! The location and serialization of one argument in a request.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::style::{ParameterPair, iter_items};
use crate::runtime::http::Request;
use crate::runtime::manifest::{Parameter, ParameterLocation, Style};
use crate::runtime::template::encode_component;
use crate::runtime::{CallError, Json, to_plain_text};

/// Characters that are percent-encoded despite `allowReserved`: delimiters, and characters that are
/// invalid in a URL.
const QUERY_ENCODE_SET: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'&')
    .add(b'+')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const PATH_ENCODE_SET: &AsciiSet = &QUERY_ENCODE_SET.add(b'?').remove(b'&').remove(b'+');

impl Parameter {
    pub(super) fn add_to_request(
        &self,
        request: &mut Request,
        value: &Json,
    ) -> Result<(), CallError> {
        match self.location {
            ParameterLocation::Query => request.query.extend(self.encode_for_query(value)?),
            ParameterLocation::QueryString if value.is_object() && self.style != Style::Json => {
                request.query.extend(self.encode_for_query(value)?);
            }
            ParameterLocation::QueryString => {
                let pairs = self.serialize_pairs(value)?;
                request.query.extend(pairs.iter().map(|(_, items)| self.encode_items(items)));
            }
            ParameterLocation::Header => {
                let pairs = self.serialize_unencoded_pairs(value)?;
                let join_pair =
                    |(name, items): &ParameterPair<'_>| match items.join(self.style.delimiter()) {
                        joined_text if self.uses_keys_as_names(value) => {
                            format!("{name}={joined_text}")
                        }
                        joined_text => joined_text,
                    };
                if !pairs.is_empty() {
                    let mut text = pairs.iter().map(join_pair).collect::<Vec<_>>().join(",");
                    if self.name().eq_ignore_ascii_case("cookie")
                        && let Some(existing_cookies) = request.headers.get("cookie")
                    {
                        text = format!(
                            "{}; {text}",
                            String::from_utf8_lossy(existing_cookies.as_bytes())
                        );
                    }
                    request.set_header(self.name(), &text)?;
                }
            }
            ParameterLocation::Cookie => {
                for (name, items) in self.serialize_unencoded_pairs(value)? {
                    request.add_cookie(&name, &items.join(self.style.delimiter()))?;
                }
            }
            ParameterLocation::Path
            | ParameterLocation::Field
            | ParameterLocation::File
            | ParameterLocation::FieldOrFile => {}
        }
        Ok(())
    }

    /// Returns percent-encoded `name=value` pairs for a query string or a form.
    pub(super) fn encode_for_query(&self, value: &Json) -> Result<Vec<String>, CallError> {
        let encode_pair = |(name, items): &ParameterPair<'_>| {
            format!("{}={}", encode_component(name), self.encode_items(items))
        };
        Ok(self.serialize_pairs(value)?.iter().map(encode_pair).collect())
    }

    pub(super) fn encode_for_path(&self, value: Option<&Json>) -> Result<String, CallError> {
        let value = value.unwrap_or(&Json::Null);
        let encode_path_pair = |(name, items): &ParameterPair<'_>| match (
            encode_component(name),
            self.encode_items(items),
        ) {
            (name, text) if self.style == Style::Matrix && text.is_empty() => name.to_string(),
            (name, text) if self.style == Style::Matrix || self.uses_keys_as_names(value) => {
                format!("{name}={text}")
            }
            (_, text) => text,
        };
        let (prefix, separator) = match self.style {
            Style::Label => (".", "."),
            Style::Matrix => (";", ";"),
            _ => ("", ","),
        };
        let text = self
            .serialize_pairs(value)?
            .iter()
            .map(encode_path_pair)
            .collect::<Vec<_>>()
            .join(separator);
        if text.is_empty() {
            return Err(CallError::input(format!(
                "`{}` is a path parameter and must not be empty.",
                self.argument
            )));
        }
        // A server may decode the preserved percent escapes before routing, so the decoded path is
        // checked for dot segments.
        if self.allow_reserved {
            let decoded_text = percent_decode_str(&text).decode_utf8_lossy();
            reject_dot_segments(&self.argument, decoded_text.split(['/', '\\', ';']))?;
        }
        Ok(format!("{prefix}{text}"))
    }

    pub(super) fn serialize_pairs<'a>(
        &'a self,
        value: &'a Json,
    ) -> Result<Vec<ParameterPair<'a>>, CallError> {
        let pairs = match self.inner_delimiters.as_deref().filter(|_| value.is_array()) {
            Some(delimiters) => {
                let joined_items =
                    iter_items(value).map(|item| self.join_nested_items(item, delimiters));
                let joined_items = joined_items.collect::<Result<Json, _>>()?;
                let to_owned_pair = |(_, items): ParameterPair<'_>| {
                    (self.name().into(), items.iter().map(|item| item.to_string().into()).collect())
                };
                self.style
                    .serialize_pairs(self.name(), &joined_items, self.explode)
                    .into_iter()
                    .map(to_owned_pair)
                    .collect()
            }
            None => self.style.serialize_pairs(self.name(), value, self.explode),
        };
        // Percent-encoding escapes only a `,` delimiter unambiguously, so an item that contains any
        // other delimiter is rejected.
        if self.style.delimiter() != "," {
            self.reject_delimiter_in_items(value, &pairs)?;
        }
        Ok(pairs)
    }

    /// Serializes `value` for a header, a cookie or a multipart field, in which a comma is not
    /// percent-encoded.
    pub(super) fn serialize_unencoded_pairs<'a>(
        &'a self,
        value: &'a Json,
    ) -> Result<Vec<ParameterPair<'a>>, CallError> {
        let pairs = self.serialize_pairs(value)?;
        if self.inner_delimiters.is_none() {
            self.reject_delimiter_in_items(value, &pairs)?;
        }
        Ok(pairs)
    }

    fn reject_delimiter_in_items(
        &self,
        value: &Json,
        pairs: &[ParameterPair<'_>],
    ) -> Result<(), CallError> {
        let delimiter = self.style.delimiter();
        let is_joined = (!self.explode || self.location == ParameterLocation::Header)
            && self.style != Style::Json
            && (value.is_array() || value.is_object());
        if is_joined
            && pairs.iter().flat_map(|(_, items)| items).any(|item| item.contains(delimiter))
        {
            return Err(self.build_delimiter_error(delimiter));
        }
        Ok(())
    }

    /// Rejects an empty array or object: the query parameter would be omitted, so the DELETE would
    /// match more resources.
    pub(super) fn reject_empty_filter(&self, value: &Json) -> Result<(), CallError> {
        let is_query =
            matches!(self.location, ParameterLocation::Query | ParameterLocation::QueryString);
        if is_query && !value.is_null() && self.serialize_pairs(value)?.is_empty() {
            return Err(CallError::input(format!(
                "`{}` is empty, so this DELETE would be sent without that query parameter. Pass at least one value, or omit the argument.",
                self.argument
            )));
        }
        Ok(())
    }

    fn join_nested_items(&self, value: &Json, delimiters: &str) -> Result<String, CallError> {
        let Some((delimiter, inner_delimiters)) = delimiters.split_at_checked(1) else {
            return Ok(to_plain_text(value).into_owned());
        };
        let serialized_items =
            iter_items(value).map(|item| self.join_nested_items(item, inner_delimiters));
        let serialized_items = serialized_items.collect::<Result<Vec<_>, _>>()?;
        if serialized_items.iter().any(|text| text.contains(delimiter)) {
            return Err(self.build_delimiter_error(delimiter));
        }
        Ok(serialized_items.join(delimiter))
    }

    fn build_delimiter_error(&self, delimiter: &str) -> CallError {
        CallError::input(format!(
            "The items of `{}` must not contain their delimiter {delimiter:?}.",
            self.argument
        ))
    }

    /// Whether `value` is serialized as one pair per object key.
    fn uses_keys_as_names(&self, value: &Json) -> bool {
        self.explode && value.is_object() && self.style != Style::Json
    }

    fn encode_items(&self, items: &[impl AsRef<str>]) -> String {
        let delimiter = match self.style.delimiter() {
            "," => ",".to_owned(),
            raw_delimiter => encode_component(raw_delimiter).to_string(),
        };
        items
            .iter()
            .map(|item| self.encode_item(item.as_ref()))
            .collect::<Vec<_>>()
            .join(&delimiter)
    }

    fn encode_item(&self, text: &str) -> String {
        if !self.allow_reserved {
            let encoded_text = encode_component(text).to_string();
            return if self.keeps_slashes {
                encoded_text.replace("%2F", "/")
            } else {
                encoded_text
            };
        }
        let encode_set = if self.location == ParameterLocation::Path {
            PATH_ENCODE_SET
        } else {
            QUERY_ENCODE_SET
        };
        // Existing percent escapes are preserved, as in RFC 6570.
        let mut encoded_item = String::new();
        for (index, chunk) in text.split('%').enumerate() {
            let is_escape = chunk
                .as_bytes()
                .get(..2)
                .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            if index > 0 {
                encoded_item += if is_escape { "%" } else { "%25" };
            }
            encoded_item.extend(utf8_percent_encode(chunk, encode_set));
        }
        encoded_item
    }
}

pub(super) fn reject_dot_segments<'a>(
    argument: &str,
    mut segments: impl Iterator<Item = &'a str>,
) -> Result<(), CallError> {
    if segments.any(|segment| matches!(segment, "." | "..")) {
        return Err(CallError::input(format!(
            "`{argument}` must not contain a `.` or `..` path segment, which would change the route."
        )));
    }
    Ok(())
}

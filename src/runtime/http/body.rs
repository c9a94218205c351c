//! Request bodies that are not JSON: forms, multipart and raw bytes.

use std::io::Write;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use percent_encoding::percent_decode_str;

use super::Request;
use crate::runtime::{CallError, Json, to_plain_text};

/// Calls `add_pair` for each form or query pair. An array repeats its name; nested keys use
/// brackets.
pub fn flatten_form(name: &str, value: &Json, add_pair: &mut dyn FnMut(&str, &str)) {
    match value {
        Json::Null => {}
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                if item.is_object() || item.is_array() {
                    flatten_form(&format!("{name}[{index}]"), item, add_pair);
                } else {
                    flatten_form(name, item, add_pair);
                }
            }
        }
        Json::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| flatten_form(&format!("{name}[{key}]"), field, add_pair)),
        scalar => add_pair(name, &to_plain_text(scalar)),
    }
}

/// A binary argument, parsed from a `data:` URL or plain text.
pub struct BinaryContent {
    pub bytes: Vec<u8>,
    /// The media type of the `data:` URL.
    pub media_type: Option<String>,
    /// The `name` or `filename` parameter of the `data:` URL.
    pub file_name: Option<String>,
}

impl BinaryContent {
    /// `name` identifies the argument in error messages.
    pub fn parse(name: &str, text: &str) -> Result<Self, CallError> {
        let Some((metadata, encoded_content)) = text
            .strip_prefix("data:")
            .and_then(|url_content| url_content.split_once(','))
            .filter(|(metadata, _)| !metadata.starts_with(' '))
        else {
            return Ok(Self { bytes: text.into(), media_type: None, file_name: None });
        };
        let mut bytes: Vec<u8> = percent_decode_str(encoded_content).collect();
        if metadata.to_ascii_lowercase().ends_with(";base64") {
            const LENIENT_PADDING_CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
                .with_decode_padding_mode(DecodePaddingMode::Indifferent);
            bytes.retain(|byte| !byte.is_ascii_whitespace());
            bytes = GeneralPurpose::new(&alphabet::STANDARD, LENIENT_PADDING_CONFIG)
                .decode(bytes)
                .map_err(|error| {
                    CallError::input(format!(
                        "`{name}` is a data: URL with invalid base64: {error}"
                    ))
                })?;
        }
        let mut metadata_fields = metadata.split(';');
        let media_type = metadata_fields.next().filter(|value| {
            value.contains('/') && value.bytes().all(|byte| byte.is_ascii_graphic())
        });
        let file_name = metadata_fields.find_map(|parameter| {
            parameter.strip_prefix("name=").or_else(|| parameter.strip_prefix("filename="))
        });
        let file_name =
            file_name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned());
        Ok(Self { bytes, media_type: media_type.map(str::to_owned), file_name })
    }
}

/// A `multipart/*` body, buffered so that the request can be printed, retried and redirected.
pub struct Multipart {
    boundary: String,
    bytes: Vec<u8>,
}

impl Multipart {
    /// Generates a random boundary, so that a field value cannot contain the boundary and inject a
    /// part.
    pub fn new() -> Result<Self, CallError> {
        let generate_random_u64 = || {
            getrandom::u64().map_err(|error| {
                CallError::setup(format!("Cannot generate a multipart boundary: {error}"))
            })
        };
        Ok(Self {
            boundary: format!("{:016x}{:016x}", generate_random_u64()?, generate_random_u64()?),
            bytes: Vec::new(),
        })
    }

    pub fn add_field(&mut self, name: &str, media_type: Option<&str>, value: &str) {
        self.add_part(name, None, media_type, value.as_bytes());
    }

    /// Adds a file part. The default file name is `name` plus an extension, from which servers
    /// often detect the media type.
    pub fn add_file(&mut self, name: &str, file: &BinaryContent, declared_type: Option<&str>) {
        let media_type =
            file.media_type.as_deref().or(declared_type).unwrap_or("application/octet-stream");
        let extension = match media_type
            .split(['/', '+', ';'])
            .nth(1)
            .unwrap_or_default()
            .trim_start_matches("x-")
        {
            "plain" => "txt",
            "jpeg" => "jpg",
            "markdown" => "md",
            "mpeg" if media_type.starts_with("audio/") => "mp3",
            subtype if subtype.bytes().all(|byte| byte.is_ascii_alphanumeric()) => subtype,
            _ => "",
        };
        let default_name = format!("{name}.{extension}");
        self.add_part(
            name,
            Some(file.file_name.as_deref().unwrap_or(default_name.trim_end_matches('.'))),
            Some(media_type),
            &file.bytes,
        );
    }

    fn add_part(
        &mut self,
        name: &str,
        file_name: Option<&str>,
        media_type: Option<&str>,
        content: &[u8],
    ) {
        let escape_parameter = |text: &str| {
            text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A")
        };
        let file_name = file_name
            .map(|name| format!("; filename=\"{}\"", escape_parameter(name)))
            .unwrap_or_default();
        let media_type = media_type
            .map(|value| format!("Content-Type: {}\r\n", value.replace(['\r', '\n'], "")))
            .unwrap_or_default();
        let _ = write!(
            self.bytes,
            "--{}\r\nContent-Disposition: form-data; name=\"{}\"{file_name}\r\n{media_type}\r\n",
            self.boundary,
            escape_parameter(name)
        );
        self.bytes.extend_from_slice(content);
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Sets the body of `request`. `media_type` is usually `multipart/form-data`.
    pub fn attach_to_request(
        mut self,
        request: &mut Request,
        media_type: &str,
    ) -> Result<(), CallError> {
        let _ = write!(self.bytes, "--{}--\r\n", self.boundary);
        request.body = Some(self.bytes.into());
        request.set_header("content-type", &format!("{media_type}; boundary={}", self.boundary))
    }
}

//! Appends a test to a spec's text. Text is only inserted, so comments and layout are kept.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use regex::Regex;

use super::yaml::{format_block_item, format_flow_value};
use crate::runtime::{Json, are_json_equal, read_text};
use crate::spec;

/// The maximum number of closing brackets to try as the end of a flow collection.
const MAX_FLOW_CANDIDATES: usize = 20;

/// A byte range of the spec text, and its replacement.
type TextEdit = (Range<usize>, String);

/// Returns the contents of `spec_file` with `test` appended, preserving the encoding and line
/// endings.
pub fn append_test(spec_file: &Path, test: &Json) -> Result<Vec<u8>> {
    let text = read_text(spec_file)?;
    let mut expected = spec::to_json(&text)
        .filter(Json::is_object)
        .with_context(|| format!("{} is no longer a valid YAML mapping", spec_file.display()))?;
    let mut tests = expected["tests"].as_array().cloned().unwrap_or_default();
    tests.push(test.clone());
    expected["tests"] = tests.into();

    let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    // Each candidate is parsed to verify that only `tests` changed.
    let edited_text = list_edits(&text, test).into_iter().find_map(|(range, replacement)| {
        let mut candidate_text = text.clone();
        candidate_text.replace_range(range, &replacement.replace('\n', line_ending));
        spec::to_json(&candidate_text)
            .is_some_and(|json| are_json_equal(&json, &expected))
            .then_some(candidate_text)
    });
    let edited_text = edited_text.with_context(|| {
        format!(
            "cannot append to `tests` in {}; write `tests` as a block list",
            spec_file.display()
        )
    })?;
    let prepend_bom = || format!("\u{feff}{edited_text}");
    Ok(match Encoding::for_bom(&std::fs::read(spec_file)?).map(|(encoding, _)| encoding) {
        None => edited_text.into_bytes(),
        Some(encoding) if encoding == UTF_16LE => {
            prepend_bom().encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Some(encoding) if encoding == UTF_16BE => {
            prepend_bom().encode_utf16().flat_map(u16::to_be_bytes).collect()
        }
        Some(_) => prepend_bom().into_bytes(),
    })
}

/// Returns the edits that may append `test`, most likely first.
fn list_edits(text: &str, test: &Json) -> Vec<TextEdit> {
    let format_item = |indent: &str| -> String {
        format_block_item(test).iter().map(|line| format!("\n{indent}{line}")).collect()
    };
    let key = Regex::new(r#"(?mR)^["']?tests["']? *:( *(?:\[ *\]|null|~))?"#)
        .expect("the regex for the `tests` key is valid");
    let mut edits = Vec::new();
    let mut flow_section = 0..text.len();
    match key.captures(text) {
        Some(captures) => {
            let key_range = captures.get_match().range();
            let (section_end, indent) = find_section_end(text, key_range.start);
            let item = format_item(indent.unwrap_or("  "));
            edits.push(match captures.get(1) {
                Some(empty_value) => (
                    empty_value.start()..section_end,
                    format!("{}{item}", &text[empty_value.end()..section_end]),
                ),
                None => (section_end..section_end, item),
            });
            flow_section.start = key_range.end;
            flow_section.end = text[section_end..]
                .find(']')
                .map_or(section_end, |offset| section_end + offset + 1);
        }
        None => {
            let section = format!("\n\ntests:{}", format_item("  "));
            let text_before_end_marker = text.trim_end().strip_suffix("\n...").map(str::trim_end);
            let section_end = text_before_end_marker.unwrap_or(text.trim_end()).len();
            edits.push((section_end..section_end, section));
        }
    }
    let flow_item = format_flow_value(test);
    let brackets = text[flow_section.clone()].rmatch_indices([']', '}']).take(MAX_FLOW_CANDIDATES);
    for (offset, bracket) in brackets {
        let offset = flow_section.start + offset;
        let entry =
            if bracket == "]" { flow_item.clone() } else { format!("tests: [{flow_item}]") };
        edits.extend([", ", " "].map(|separator| (offset..offset, format!("{separator}{entry}"))));
    }
    edits
}

/// Returns the end of the last line that belongs to the top-level key at `start`, and the
/// indentation of its first list item.
fn find_section_end(text: &str, start: usize) -> (usize, Option<&str>) {
    let (mut offset, mut end, mut indent) = (start, start, None);
    for line in text[start..].split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let is_item = content.starts_with('-') && !content.starts_with("---");
        if offset == start || is_item || (line.starts_with(' ') && !line.trim().is_empty()) {
            end = offset + line.trim_end_matches(['\r', '\n']).len();
            indent = indent.or(is_item.then(|| &line[..line.len() - content.len()]));
        } else if !line.trim().is_empty() && !line.starts_with('#') {
            break;
        }
        offset += line.len();
    }
    (end, indent)
}

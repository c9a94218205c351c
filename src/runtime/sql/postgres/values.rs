//! Converts PostgreSQL's text format to JSON. A type with no JSON equivalent becomes a string.

use postgres_protocol::Oid;

use crate::runtime::sql::query::CellWriter;

pub mod oid {
    use super::Oid;

    /// The OID that makes the server infer a parameter's type.
    pub const UNSPECIFIED: Oid = 0;
    pub const BOOL: Oid = 16;
    pub const BYTEA: Oid = 17;
    pub const CHAR: Oid = 18;
    pub const INT8: Oid = 20;
    pub const INT2: Oid = 21;
    pub const INT4: Oid = 23;
    pub const TEXT: Oid = 25;
    pub const OID: Oid = 26;
    pub const JSON: Oid = 114;
    pub const FLOAT4: Oid = 700;
    pub const FLOAT8: Oid = 701;
    pub const BPCHAR: Oid = 1042;
    pub const VARCHAR: Oid = 1043;
    pub const TIMESTAMP: Oid = 1114;
    pub const TIMESTAMPTZ: Oid = 1184;
    pub const NUMERIC: Oid = 1700;
    pub const JSONB: Oid = 3802;
}

#[derive(Clone, Copy)]
pub enum ColumnType {
    Scalar(Oid),
    /// An array type, with the OID of its element type.
    Array(Oid),
}

impl ColumnType {
    pub fn write_value(self, text: &[u8], cell: &mut CellWriter<'_>) {
        match self {
            Self::Array(element_type) => write_array(element_type, text, cell),
            Self::Scalar(type_oid) => write_scalar(type_oid, text, cell),
        }
    }
}

/// Returns the JSON Schema `type` of a built-in type's values.
pub fn get_json_type(type_oid: Oid) -> Option<&'static str> {
    Some(match type_oid {
        oid::BOOL => "boolean",
        oid::INT2 | oid::INT4 | oid::INT8 | oid::OID => "integer",
        oid::FLOAT4 | oid::FLOAT8 | oid::NUMERIC => "number",
        oid::TEXT | oid::BPCHAR | oid::VARCHAR | oid::TIMESTAMP | oid::TIMESTAMPTZ => "string",
        _ => return None,
    })
}

fn write_scalar(type_oid: Oid, text: &[u8], cell: &mut CellWriter<'_>) {
    match type_oid {
        oid::BOOL => cell.write_raw(if text == b"t" { b"true" } else { b"false" }),
        // `NaN` and `Infinity` are not JSON numbers, so they remain strings.
        oid::INT2 | oid::INT4 | oid::INT8 | oid::OID | oid::FLOAT4 | oid::FLOAT8 | oid::NUMERIC
            if text.last().is_some_and(u8::is_ascii_digit) =>
        {
            cell.write_raw(text);
        }
        oid::JSON | oid::JSONB => cell.write_json(text),
        oid::TIMESTAMP | oid::TIMESTAMPTZ => write_timestamp(text, cell),
        oid::BYTEA => match text.strip_prefix(br"\x").and_then(decode_hex) {
            Some(bytes) => cell.write_bytes(&bytes),
            None => cell.write_utf8(text),
        },
        _ => cell.write_utf8(text),
    }
}

/// Converts `2024-05-01 09:30:00+02` to RFC 3339. `infinity` and BC dates are unchanged.
fn write_timestamp(text: &[u8], cell: &mut CellWriter<'_>) {
    let Some((date, [b' ', time @ .., b'0'..=b'9'])) = text.split_at_checked(10) else {
        return cell.write_utf8(text);
    };
    let lacks_minutes = matches!(time, [.., b'+' | b'-', _]);
    let suffix: &[u8] = if lacks_minutes { b":00\"" } else { b"\"" };
    [b"\"", date, b"T", &text[11..], suffix]
        .into_iter()
        .for_each(|fragment| cell.write_raw(fragment));
}

fn decode_hex(hex: &[u8]) -> Option<Vec<u8>> {
    let parse_digit = |byte: u8| char::from(byte).to_digit(16);
    let pairs = hex.as_chunks().0.iter();
    pairs
        .map(|&[high_digit, low_digit]| {
            u8::try_from(parse_digit(high_digit)? * 16 + parse_digit(low_digit)?).ok()
        })
        .collect()
}

/// Converts an array literal such as `{1,NULL,"a \"b\""}`, with any nesting depth, to JSON.
fn write_array(element_type: Oid, text: &[u8], cell: &mut CellWriter<'_>) {
    // An array whose lower bound is not 1 has a bounds prefix, as in `[0:1]={a,b}`.
    let Some(start_offset) = text.iter().position(|&byte| byte == b'{') else {
        return cell.write_utf8(text);
    };
    let mut remaining_bytes = &text[start_offset..];
    while let [first_byte, next_bytes @ ..] = remaining_bytes {
        remaining_bytes = match first_byte {
            b'{' | b'}' | b',' => {
                cell.write_raw(match first_byte {
                    b'{' => b"[",
                    b'}' => b"]",
                    _ => b",",
                });
                next_bytes
            }
            b'"' => {
                let (item, next_bytes) = parse_quoted_element(next_bytes);
                write_scalar(element_type, &item, cell);
                next_bytes
            }
            _ => {
                let end_offset =
                    memchr::memchr2(b',', b'}', remaining_bytes).unwrap_or(remaining_bytes.len());
                match &remaining_bytes[..end_offset] {
                    b"NULL" => cell.write_raw(b"null"),
                    item => write_scalar(element_type, item, cell),
                }
                &remaining_bytes[end_offset..]
            }
        };
    }
}

/// Returns the unescaped text before the closing quote, and the remaining input.
fn parse_quoted_element(mut remaining_bytes: &[u8]) -> (Vec<u8>, &[u8]) {
    let mut item = Vec::new();
    loop {
        match remaining_bytes {
            [] => return (item, remaining_bytes),
            [b'"', next_bytes @ ..] => return (item, next_bytes),
            [b'\\', byte, next_bytes @ ..] | [byte, next_bytes @ ..] => {
                item.push(*byte);
                remaining_bytes = next_bytes;
            }
        }
    }
}

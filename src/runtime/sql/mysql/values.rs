//! Converts MySQL's text format to JSON. A type with no JSON equivalent becomes a string.

use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::{Column, Value};

use crate::runtime::sql::query::CellWriter;

const BINARY_CHARACTER_SET: u16 = 63;

#[derive(Clone, Copy)]
pub enum ValueKind {
    Number,
    /// A big-endian unsigned integer.
    Bits,
    DateTime,
    Json,
    Bytes,
    Text,
}

impl ValueKind {
    pub fn from_column(column: &Column, is_mariadb: bool) -> Self {
        use ColumnType::{
            MYSQL_TYPE_BIT, MYSQL_TYPE_BLOB, MYSQL_TYPE_DATE, MYSQL_TYPE_DATETIME, MYSQL_TYPE_JSON,
            MYSQL_TYPE_NEWDATE, MYSQL_TYPE_TIME, MYSQL_TYPE_TIMESTAMP,
        };
        let has_binary_flag = column.flags().contains(ColumnFlags::BINARY_FLAG);
        match column.column_type() {
            // A `BIT` expression, such as `MAX(flags)`, is sent as decimal text.
            MYSQL_TYPE_BIT if has_binary_flag => Self::Number,
            MYSQL_TYPE_BIT => Self::Bits,
            column_type if column_type.is_numeric_type() => Self::Number,
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Self::DateTime,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_TIME => Self::Text,
            MYSQL_TYPE_JSON => Self::Json,
            _ if column.character_set() == BINARY_CHARACTER_SET => Self::Bytes,
            // MariaDB's JSON is an alias of LONGTEXT with a binary collation.
            MYSQL_TYPE_BLOB
                if is_mariadb && has_binary_flag && column.column_length() == u32::MAX =>
            {
                Self::Json
            }
            _ => Self::Text,
        }
    }

    pub fn get_json_type(self) -> Option<&'static str> {
        match self {
            Self::Number => Some("number"),
            Self::Bits => Some("integer"),
            Self::Json => None,
            Self::DateTime | Self::Bytes | Self::Text => Some("string"),
        }
    }

    pub fn write_value(self, value: &Value, mut cell: CellWriter<'_>) {
        let Value::Bytes(bytes) = value else { return cell.write_raw(b"null") };
        match (self, bytes.split_at_checked(10)) {
            (Self::Number, _) if bytes.last().is_some_and(u8::is_ascii_digit) => {
                // ZEROFILL pads with zeros, which JSON does not allow.
                let mut digits = &bytes[..];
                while let [b'0', b'0'..=b'9', ..] = digits {
                    digits = &digits[1..];
                }
                cell.write_raw(digits);
            }
            (Self::Bits, _) => {
                cell.write_value(
                    &bytes.iter().fold(0_u64, |bits, &byte| bits << 8 | u64::from(byte)),
                );
            }
            (Self::DateTime, Some((date, [b' ', time @ ..]))) => {
                cell.write_utf8(&[date, b"T", time].concat());
            }
            (Self::Json, _) => cell.write_json(bytes),
            (Self::Bytes, _) => cell.write_bytes(bytes),
            (Self::Number | Self::DateTime | Self::Text, _) => cell.write_utf8(bytes),
        }
    }
}

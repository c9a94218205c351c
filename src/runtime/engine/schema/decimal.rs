//! The exact value of a JSON number, for comparisons that would be inexact in `f64`.

use std::cmp::Ordering;

use serde_json::Number;

/// The maximum digit count when an exponent is expanded. The limit covers every finite `f64`.
const MAX_INTEGER_DIGITS: i64 = 400;

/// The value `sign × 0.digits × 10^exponent`. Equal numbers have equal fields.
#[derive(Debug, Default)]
pub struct Decimal {
    /// The sign: -1, 0 or 1.
    sign: i8,
    /// The significant digits, without leading or trailing zeros.
    digits: String,
    exponent: i64,
}

impl Decimal {
    pub fn new(number: &Number) -> Self {
        let text = number.as_str();
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let saturated_exponent = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let (sign, mantissa) = mantissa
            .strip_prefix('-')
            .map_or((1, mantissa), |unsigned_mantissa| (-1, unsigned_mantissa));
        let (integer_digits, fraction_digits) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [integer_digits, fraction_digits].concat();
        let significant_digits = digits.trim_start_matches('0');
        if significant_digits.is_empty() {
            return Self::default();
        }
        let exponent_offset = significant_digits.len() as i64 - fraction_digits.len() as i64;
        Self {
            sign,
            digits: significant_digits.trim_end_matches('0').to_owned(),
            exponent: exponent
                .parse()
                .unwrap_or(saturated_exponent)
                .saturating_add(exponent_offset),
        }
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= self.digits.len() as i64
    }

    /// Returns the same value without a fraction or exponent, if it is an integer.
    pub fn to_integer(&self) -> Option<Number> {
        if !self.is_integer() || self.exponent > MAX_INTEGER_DIGITS {
            return None;
        }
        let sign = if self.sign < 0 { "-" } else { "" };
        format!("{sign}{:0<width$}", self.digits, width = self.exponent.max(1) as usize)
            .parse()
            .ok()
    }

    pub fn compare_value(&self, other: &Self) -> Ordering {
        let magnitude_ordering =
            (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 {
            magnitude_ordering.reverse()
        } else {
            magnitude_ordering
        })
    }

    /// Returns a string that is identical for equal numbers.
    pub fn to_canonical_string(&self) -> String {
        format!("{}*{}e{}", self.sign, self.digits, self.exponent)
    }
}

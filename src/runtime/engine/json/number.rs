//! Exact comparison and arithmetic of JSON numbers in text form.

use std::cmp::Ordering;
use std::collections::VecDeque;

/// The maximum exponent, which bounds the size of a sum: `1e999999999 + 1` has a billion digits.
const MAX_EXPONENT: i64 = 1000;
/// The number of fraction digits that a quotient has in addition to those of its dividend.
const QUOTIENT_PRECISION: usize = 16;

struct Decimal<'a> {
    /// The sign: -1, 0 or 1.
    sign: i8,
    /// The digits without leading zeros, possibly with a decimal point.
    significand: &'a str,
    /// The power of ten of the first digit of `significand`.
    exponent: i64,
}

impl<'a> Decimal<'a> {
    fn parse(number: &'a str) -> Self {
        let unsigned_text = number.trim_start_matches('-');
        let (mantissa, exponent) =
            unsigned_text.split_once(['e', 'E']).unwrap_or((unsigned_text, "0"));
        let significand = mantissa.trim_start_matches(['0', '.']);
        if significand.is_empty() {
            return Self { sign: 0, significand, exponent: 0 };
        }
        let saturated_exponent = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let point_index = mantissa.find('.').unwrap_or(mantissa.len()) as i64;
        let digit_index = (mantissa.len() - significand.len()) as i64;
        let shift = point_index - digit_index - i64::from(digit_index < point_index);
        Self {
            sign: if number.starts_with('-') { -1 } else { 1 },
            significand,
            exponent: exponent.parse().unwrap_or(saturated_exponent).saturating_add(shift),
        }
    }

    /// Iterates over the digits, without leading or trailing zeros.
    fn iter_digits(&self) -> impl Iterator<Item = u8> {
        let digits = self.significand.trim_end_matches(['0', '.']).bytes();
        digits.filter(u8::is_ascii_digit).map(|digit| digit - b'0')
    }
}

pub fn compare_numbers(left: &str, right: &str) -> Ordering {
    let is_unsigned_integer = |number: &str| number.bytes().all(|byte| byte.is_ascii_digit());
    if is_unsigned_integer(left) && is_unsigned_integer(right) {
        return (left.len(), left).cmp(&(right.len(), right));
    }
    let (left, right) = (Decimal::parse(left), Decimal::parse(right));
    let magnitude_ordering = left
        .exponent
        .cmp(&right.exponent)
        .then_with(|| left.iter_digits().cmp(right.iter_digits()));
    left.sign.cmp(&right.sign).then(if left.sign < 0 {
        magnitude_ordering.reverse()
    } else {
        magnitude_ordering
    })
}

/// Rounds `number` to an integer, upwards for `Ordering::Greater` and downwards for `Less`.
pub fn round_to_integer(number: &str, direction: Ordering) -> Result<String, String> {
    let mut sum = DecimalSum::default();
    sum.add(number)?;
    sum.columns.drain(..sum.scale);
    (sum.scale, sum.has_decimal_term) = (0, false);
    if compare_numbers(number, &sum.to_total()) == direction {
        sum.add(if direction.is_gt() { "1" } else { "-1" })?;
    }
    Ok(sum.to_total())
}

/// Returns the exact product, which is an integer if both factors are.
pub fn multiply_numbers(left: &str, right: &str) -> Result<String, String> {
    let (left_factor, right_factor) = (Decimal::parse(left), Decimal::parse(right));
    let sign = left_factor.sign * right_factor.sign;
    let leading_exponent = left_factor.exponent.saturating_add(right_factor.exponent);
    let mut sum = DecimalSum::default();
    for (left_index, left_digit) in (0..).zip(left_factor.iter_digits()) {
        for (right_index, right_digit) in (0..).zip(right_factor.iter_digits()) {
            let exponent = leading_exponent.saturating_sub(left_index + right_index);
            sum.add(&format!("{}e{exponent}", sign * (left_digit * right_digit) as i8))?;
        }
    }
    sum.has_decimal_term = [left, right].iter().any(|factor| factor.contains(['.', 'e', 'E']));
    Ok(sum.to_total())
}

#[derive(Default)]
pub struct DecimalSum {
    /// The total of the digits at each power of ten, least significant first, before carrying.
    columns: VecDeque<i64>,
    /// The number of `columns` after the decimal point.
    scale: usize,
    has_decimal_term: bool,
    term_count: i64,
}

impl DecimalSum {
    pub fn add(&mut self, number: &str) -> Result<(), String> {
        let term = Decimal::parse(number);
        self.has_decimal_term |= number.contains(['.', 'e', 'E']);
        self.term_count += 1;
        for (index, digit) in (0..).zip(term.iter_digits()) {
            let exponent = term.exponent.saturating_sub(index);
            if !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) {
                return Err(format!(
                    "a number exceeds the limit of {MAX_EXPONENT} digits on one side of the decimal point"
                ));
            }
            while exponent + (self.scale as i64) < 0 {
                self.columns.push_front(0);
                self.scale += 1;
            }
            let column = (exponent + self.scale as i64) as usize;
            self.columns.resize(self.columns.len().max(column + 1).max(self.scale), 0);
            self.columns[column] += i64::from(term.sign) * i64::from(digit);
        }
        Ok(())
    }

    /// Returns the total, which is an integer if every term is an integer.
    pub fn to_total(&self) -> String {
        let (is_negative, digits) = self.propagate_carries();
        format_decimal(is_negative, &digits, self.scale, self.has_decimal_term)
    }

    /// Returns the arithmetic mean, or `None` if there are no terms.
    pub fn to_mean(&self) -> Option<String> {
        if self.term_count == 0 {
            return None;
        }
        let (is_negative, mut digits) = self.propagate_carries();
        digits.extend([0; QUOTIENT_PRECISION]);
        let mut remainder = 0;
        for digit in &mut digits {
            let dividend = remainder * 10 + *digit;
            (*digit, remainder) = (dividend / self.term_count, dividend % self.term_count);
        }
        Some(format_decimal(is_negative, &digits, self.scale + QUOTIENT_PRECISION, true))
    }

    /// Returns whether the total is negative, and its digits, most significant first.
    fn propagate_carries(&self) -> (bool, Vec<i64>) {
        let propagate_with_sign = |sign: i64| {
            let (mut digits, mut carry) = (Vec::new(), 0);
            while digits.len() < self.columns.len() || carry > 0 {
                let column_total = carry + sign * self.columns.get(digits.len()).unwrap_or(&0);
                digits.push(column_total.rem_euclid(10));
                carry = column_total.div_euclid(10);
            }
            digits.reverse();
            (carry < 0, digits)
        };
        match propagate_with_sign(1) {
            (true, _) => (true, propagate_with_sign(-1).1),
            nonnegative_result => nonnegative_result,
        }
    }
}

fn format_decimal(
    is_negative: bool,
    digits: &[i64],
    scale: usize,
    has_decimal_point: bool,
) -> String {
    let digits: String = digits.iter().map(|digit| char::from(b'0' + *digit as u8)).collect();
    let (integer_digits, fraction_digits) = digits.split_at(digits.len() - scale);
    let (integer_digits, fraction_digits) =
        (integer_digits.trim_start_matches('0'), fraction_digits.trim_end_matches('0'));
    let sign = if is_negative { "-" } else { "" };
    if has_decimal_point {
        format!("{sign}{integer_digits:0>1}.{fraction_digits:0>1}")
    } else {
        format!("{sign}{integer_digits:0>1}")
    }
}

//! The date filters. A date keeps its UTC offset, and a date without an offset is in UTC.

use jiff::fmt::{rfc2822, strtime, temporal::Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp, Unit, ZonedDateTime};
use minijinja::{Environment, Error, Value};

use super::create_error;
use super::filters::require_defined;
use super::ordering::get_type_name;
use super::text_filters::require_string;

const EXPECTED_DATE_MESSAGE: &str = "expected a date such as `2027-01-04`, `2027-01-04T09:30:00Z` or \
    `Mon, 04 Jan 2027 09:30:00 GMT`, or a Unix time in seconds";
const UNITS: [(&str, Unit); 7] = [
    ("seconds", Unit::Second),
    ("minutes", Unit::Minute),
    ("hours", Unit::Hour),
    ("days", Unit::Day),
    ("weeks", Unit::Week),
    ("months", Unit::Month),
    ("years", Unit::Year),
];

pub fn register_date_filters(environment: &mut Environment<'static>) {
    environment.add_filter("date_add", add_duration);
    environment.add_filter("date_diff", count_units_since);
    environment.add_filter("date_format", |date: &Value, format: &str| {
        strtime::format(format, &parse_date(date)?.time)
            .map_err(|error| create_error(format!("invalid date format `{format}`: {error}")))
    });
}

struct ParsedDate {
    time: ZonedDateTime,
    has_time_of_day: bool,
}

fn parse_date(value: &Value) -> Result<ParsedDate, Error> {
    let Some(text) = require_defined(value)?.as_str().map(str::trim) else {
        let epoch_seconds = f64::try_from(value.clone()).ok().filter(|_| value.is_number());
        let timestamp = epoch_seconds.filter(|epoch_seconds| epoch_seconds.is_finite()).and_then(
            |epoch_seconds| Timestamp::from_microsecond((epoch_seconds * 1e6).round() as i64).ok(),
        );
        let actual_type =
            if value.is_number() { "a number out of range" } else { get_type_name(value) };
        let timestamp = timestamp
            .ok_or_else(|| create_error(format!("{EXPECTED_DATE_MESSAGE}; found {actual_type}")))?;
        return Ok(ParsedDate {
            time: timestamp.to_zoned_datetime(TimeZone::UTC),
            has_time_of_day: true,
        });
    };
    let parsed_date = match Pieces::parse(text) {
        Ok(date_components) => {
            let time_zone =
                date_components.to_numeric_offset().unwrap_or(Offset::UTC).to_time_zone();
            let time =
                date_components.date().to_datetime(date_components.time().unwrap_or_default());
            time.to_zoned_datetime(time_zone).map(|time| (time, date_components.time().is_some()))
        }
        Err(_) => rfc2822::parse(text).map(|time| (time, true)),
    };
    // jiff's error includes the input string, which could be part of a secret.
    let (time, has_time_of_day) = parsed_date.map_err(|_| {
        create_error(format!("{EXPECTED_DATE_MESSAGE}; found a string in an unsupported format"))
    })?;
    Ok(ParsedDate { time, has_time_of_day })
}

/// Adds `duration` to `date`. The result omits the time of day if `date` has none and `duration`
/// does not change it.
fn add_duration(date: &Value, duration: &Value) -> Result<String, Error> {
    let (date, duration) = (parse_date(date)?, require_string(duration)?);
    let span: Span = duration.parse().map_err(|_| {
        create_error(format!(
            "invalid duration `{duration}`: expected a duration such as `-7d`, `90m`, `1h30m`, \
             `2w`, `1mo` or `1y`"
        ))
    })?;
    let result_time = date.time.checked_add(span).map_err(convert_error)?;
    Ok(if !date.has_time_of_day && result_time.time() == date.time.time() {
        result_time.date().to_string()
    } else if result_time.offset().is_zero() {
        result_time.timestamp().to_string()
    } else {
        result_time.timestamp().display_with_offset(result_time.offset()).to_string()
    })
}

/// Returns `date` minus `start_date` in whole units, rounded towards zero.
fn count_units_since(date: &Value, start_date: &Value, unit_name: &str) -> Result<i64, Error> {
    let is_match = |name: &str| name == unit_name || name.trim_suffix('s') == unit_name;
    let &(_, unit) = UNITS.iter().find(|(name, _)| is_match(name)).ok_or_else(|| {
        let names = UNITS.map(|(name, _)| name).join(", ");
        create_error(format!("unknown unit `{unit_name}`: expected one of {names}"))
    })?;
    let end_time = parse_date(date)?.time;
    let start_time = parse_date(start_date)?.time.with_time_zone(end_time.time_zone().clone());
    let span = start_time.until((unit, &end_time)).map_err(convert_error)?;
    Ok(match unit {
        Unit::Year => span.get_years().into(),
        Unit::Month => span.get_months().into(),
        Unit::Week => span.get_weeks().into(),
        Unit::Day => span.get_days().into(),
        Unit::Hour => span.get_hours().into(),
        Unit::Minute => span.get_minutes(),
        _ => span.get_seconds(),
    })
}

fn convert_error(error: jiff::Error) -> Error {
    create_error(error.to_string())
}

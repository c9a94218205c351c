//! Parses durations and sizes, such as `30s` and `32 MB`. The default units are seconds and bytes.

const DURATION_UNITS: &[(&str, f64)] =
    &[("", 1e3), ("ms", 1.0), ("s", 1e3), ("m", 6e4), ("min", 6e4), ("h", 3.6e6), ("d", 8.64e7)];
const SIZE_UNITS: &[(&str, f64)] = &[
    ("", 1.0),
    ("B", 1.0),
    ("kB", 1e3),
    ("KB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("KiB", 1024.0),
    ("MiB", 1_048_576.0),
    ("GiB", 1_073_741_824.0),
];

pub fn parse_millis(text: &str) -> Option<u32> {
    parse_quantity(text, DURATION_UNITS)
}

pub fn parse_bytes(text: &str) -> Option<u32> {
    parse_quantity(text, SIZE_UNITS)
}

pub fn build_duration_pattern() -> String {
    build_pattern(DURATION_UNITS)
}

pub fn build_size_pattern() -> String {
    build_pattern(SIZE_UNITS)
}

fn parse_quantity(text: &str, units: &[(&str, f64)]) -> Option<u32> {
    let unit =
        text.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    let unit_count: f64 = text[..text.len() - unit.len()].parse().ok()?;
    let (_, multiplier) = units.iter().find(|(name, _)| *name == unit.trim_start_matches(' '))?;
    let scaled_value = (unit_count * multiplier).round();
    (1.0..=f64::from(u32::MAX)).contains(&scaled_value).then_some(scaled_value as u32)
}

fn build_pattern(units: &[(&str, f64)]) -> String {
    let names: Vec<_> =
        units.iter().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
    format!("^[0-9.]+ *({})?$", names.join("|"))
}

//! Selects the response headers that are part of a result.

use super::Request;
use crate::runtime::Response;

/// Pagination and asynchronous job headers, which are reported even if no OpenAPI document declares
/// them.
const RESULT_HEADERS: &[&str] = &[
    "azure-asyncoperation",
    "content-range",
    "link",
    "location",
    "next-range",
    "operation-location",
    "x-page",
    "x-per-page",
    "x-total",
];
const RESULT_HEADER_SUBSTRINGS: &[&str] = &[
    "continuation",
    "cursor",
    "has-more",
    "next-link",
    "next-page",
    "next-token",
    "page-count",
    "page-token",
    "pagination",
    "total-count",
    "total-pages",
    "totalcount",
    "totalpages",
    "wp-total",
];

/// Caching, cookie and transport headers, which are omitted even if they are declared. `ETag` is
/// not among them, because a conditional write needs its value.
const OPERATIONAL_HEADERS: &[&str] = &[
    "age",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "date",
    "expires",
    "last-modified",
    "pragma",
    "retry-after",
    "server",
    "server-timing",
    "set-cookie",
    "transfer-encoding",
    "vary",
];
const OPERATIONAL_HEADER_SUBSTRINGS: &[&str] = &[
    "access-control-",
    "cache",
    "cf-ray",
    "correlation",
    "rate-limit",
    "ratelimit",
    "request-id",
    "requestid",
    "trace",
    "x-b3-",
];

/// Returns one `name: value` line, with a leading line break, for each header that the model needs.
pub fn format_result_headers(response: &Response, request: &Request) -> String {
    let contains_any = |name: &str, substrings: &[&str]| {
        substrings.iter().any(|substring| name.contains(substring))
    };
    let is_result_header = |name: &str| match (request.method.as_str(), name) {
        // `HEAD` and `OPTIONS` return their result in the headers.
        ("HEAD" | "OPTIONS", _) => name != "set-cookie",
        // With status 202, `Retry-After` is the polling interval of a job.
        (_, "retry-after") if response.status == 202 => true,
        _ => {
            let is_declared = request
                .response_headers
                .iter()
                .any(|declared_name| declared_name.eq_ignore_ascii_case(name));
            !OPERATIONAL_HEADERS.contains(&name)
                && (is_declared
                    || RESULT_HEADERS.contains(&name)
                    || contains_any(name, RESULT_HEADER_SUBSTRINGS))
                && !contains_any(name, OPERATIONAL_HEADER_SUBSTRINGS)
        }
    };
    let headers = response.headers.iter().filter(|(name, _)| is_result_header(name));
    headers.map(|(name, value)| format!("\n{name}: {value}")).collect()
}

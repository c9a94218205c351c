//! Tests boolean and numeric variables, served and compiled.

use serde_json::json;

use crate::for_each_mode;
use crate::support::assert_contains;

#[test]
fn a_variable_has_the_type_of_its_default() {
    for (env, expected) in [
        (&[][..], "[true,true,10]"),
        (&[("ALLOW", "Yes"), ("LIMIT", "99.5")], "[false,false,99.5]"),
        (&[("ALLOW", "0"), ("LIMIT", "9")], "[true,true,9]"),
    ] {
        for_each_mode(env, |client| {
            assert_eq!(client.call_tool_ok("compare_settings", json!({})), expected)
        });
    }
    for (name, message) in
        [("ALLOW", "ALLOW must be true or false"), ("LIMIT", "LIMIT must be a number")]
    {
        for_each_mode(&[(name, "many")], |client| {
            assert_contains(&client.call_tool_err("compare_settings", json!({})), message)
        });
    }
}

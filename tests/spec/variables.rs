//! Tests the parsing of variables from an env file.

use crate::build_spec;
use crate::support::Project;

#[test]
fn a_quoted_value_may_span_lines() {
    let project = Project::new(&build_spec(
        "env: { A: {}, B: {} }\ntools: { get_it: { value: ['{{ env.A }}', '{{ env.B }}'] } }",
    ));
    let call_with_env_file = |file: &str| {
        project.write(".env", file);
        project.run_mcpgen(&["call", "get_it", "--env-file", ".env"])
    };
    let file_content = "A=\"-- BEGIN\r\n  b64==\r\n\r\n# kept\r\n-- END\" # note\r\nB='{\n\"a\"}'";
    let value: serde_json::Value =
        serde_json::from_str(&call_with_env_file(file_content).assert_exit_code(0).stdout).unwrap();
    assert_eq!(value, serde_json::json!(["-- BEGIN\n  b64==\n\n# kept\n-- END", "{\n\"a\"}"]));
    for (file, location) in
        [("A=\"hunter2\nB=\"x\"\n", ".env:1:"), ("A='a\nb'\nhunter2", ".env:3:")]
    {
        let stderr = call_with_env_file(file).assert_exit_code(1).stderr;
        assert!(stderr.contains(location) && !stderr.contains("hunter2"), "{stderr}");
    }
}

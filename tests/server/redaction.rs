//! Conditions and requests read raw data, and only the client's result is redacted.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::build_api_spec;
use crate::support::{
    Client, MockResponse, MockUpstream, Project, ServerMode, assert_contains_all, get_result_text,
};

const STRONG_SECRET: &str = "walnut-7Qx92-quartz";
const REDACTION_NOTICE: &str = "changed by redaction";

/// Entries of a spec's `tools`, followed by resources and prompts. The handler tests reuse them.
pub const DECLARATIONS: &str = r#"
  get_record: { http: { path: /record } }
  get_id: { http: { path: /record }, select: id }
  get_archive: { http: { path: /archive } }
  get_archives: { steps: [{ each: [1, 2], http: { path: /archive } }] }
  get_denied: { http: { path: /denied }, errors: { 403: "{{ result.echo | upper }}" } }
  copy_record:
    input: { expected: { type: string } }
    steps:
      - name: pages
        http: { path: /record, query: { cursor: "{{ previous.result.echo }}" } }
        fail: { when: "result.echo != input.expected", message: The condition read redacted data. }
        repeat: { until: "previous is defined and result.echo == input.expected", max: 3 }
        select: "[{echo: echo, size: length(echo)}]"
      - { name: label, text: "{{ steps.pages[0].echo | reverse }}" }
      - each: steps.pages
        when: item.echo == input.expected
        http: { method: PUT, path: /copy, json: { item: "{{ item }}", label: "{{ steps.label }}" } }
  slice_in_text: { steps: [&record { name: record, http: { path: /record } }], text: "{{ steps.record.echo[:9] }}" }
  slice_in_value: { steps: [*record, { value: "{{ steps.record.echo[:9] }}" }] }
  slice_in_nested_step: { steps: [*record, { steps: [{ text: "{{ steps.record.echo[:9] }}" }] }] }
  slice_in_earlier_step: { steps: [*record, { name: part, text: "{{ steps.record.echo[:9] }}" }, { text: "{{ steps.part }}" }] }
  slice_in_each: { steps: [*record, { each: ["{{ steps.record.echo }}"], text: "{{ item[:9] }}" }] }
  slice_in_repeat: { steps: [{ http: { path: /record }, repeat: { until: true }, text: "{{ result.echo[:9] }}" }] }
  slice_in_fallback: { steps: [*record, { http: { path: /denied }, on_error: { value: "{{ steps.record.echo[:9] }}" } }] }
  slice_in_header: { http: { path: /record }, text: "{{ response.headers['x-echo'][:9] }}" }
  slice_in_fail: { http: { path: /record }, fail: { when: true, message: "{{ result.echo[:9] }}" } }
resources:
  record: { uri: "record://one", http: { path: /record }, text: "{{ result.echo[:9] }}" }
prompts:
  record: { http: { path: /record }, messages: [{ text: "{{ result.echo[:9] }}" }] }
"#;

/// Starts an API that echoes `secret`.
fn start_api(secret: &str) -> MockUpstream {
    let secret = secret.to_owned();
    MockUpstream::new(move |request| match request.path() {
        "/archive" => MockResponse::new(200, [b"\0\xff", secret.as_bytes()].concat()),
        "/denied" => MockResponse::json(403, json!({"echo": secret})),
        _ => {
            let hex_secret: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            let record = json!({
                "id": 7,
                "echo": secret,
                "email": format!("{secret}@corp.example"),
                "usage": {&secret: 1, hex_secret: 2},
                "dbPassword": secret,
                "url": format!("https://bot:{secret}@corp.example/{secret}?token={secret}"),
            });
            MockResponse::json(200, record).header("x-echo", &secret)
        }
    })
}

fn connect_client(project: &Project, mode: ServerMode, secret: &str) -> (Client, MockUpstream) {
    let api = start_api(secret);
    (project.connect(mode, &[("API_URL", &api.url), ("API_TOKEN", secret)]), api)
}

fn get_record(client: &mut Client) -> (Value, String) {
    let result = client.call_tool("get_record", json!({}));
    (result["content"][0]["text"].as_str().unwrap().parse().unwrap(), get_result_text(&result))
}

pub fn check_redaction_rules(project: &Project, mode: ServerMode) {
    check_strong_secret(&mut connect_client(project, mode, STRONG_SECRET).0);
    check_weak_secret(&mut connect_client(project, mode, "admin").0);
    check_requests_are_independent_of_secret(project, mode);
}

fn check_strong_secret(client: &mut Client) {
    let (record, result_text) = get_record(client);
    assert_eq!(record["usage"], json!({"[redacted]": 1, "[redacted] (2)": 2}));
    assert!(result_text.contains(REDACTION_NOTICE) && !result_text.contains("walnut"));
    assert_eq!(client.call_tool_ok("get_id", json!({})), "7");
    for tool in ["get_archive", "get_archives"] {
        assert_contains_all(&client.call_tool_err(tool, json!({})), &["withheld"]);
    }
    let locations =
        ["text", "value", "nested_step", "earlier_step", "each", "repeat", "fallback", "header"];
    let mut results: Vec<String> = locations
        .iter()
        .map(|location| client.call_tool_ok(&format!("slice_in_{location}"), json!({})))
        .collect();
    results
        .push(client.request_result("resources/read", json!({"uri": "record://one"})).to_string());
    results.push(client.request_result("prompts/get", json!({"name": "record"})).to_string());
    for result in results {
        assert_contains_all(&result, &["[redacted", REDACTION_NOTICE]);
        assert!(!result.contains("walnut"), "{result}");
    }
    assert_eq!(client.call_tool_err("slice_in_fail", json!({})), "[redacted");
}

fn check_weak_secret(client: &mut Client) {
    let (record, _) = get_record(client);
    assert_eq!([&record["echo"], &record["email"]], ["admin", "admin@corp.example"]);
    assert_eq!(record["dbPassword"], "[redacted]");
    assert_eq!(record["url"], "https://bot:[redacted]@corp.example/admin?token=[redacted]");
    assert_eq!(client.call_tool_ok("slice_in_text", json!({})), "admin");
    assert_eq!(client.call_tool("get_archive", json!({}))["content"][0]["type"], "resource");
    assert_eq!(client.call_tool_err("get_denied", json!({})), "[REDACTED]");
}

/// Asserts that, for seeded random data, the requests are identical whether or not the data equals
/// the secret.
fn check_requests_are_independent_of_secret(project: &Project, mode: ServerMode) {
    let mut rng_state = 0x5eed_u64;
    let mut generate_index = |upper_bound: usize| {
        rng_state = rng_state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (rng_state >> 33) as usize % upper_bound
    };
    let alphabets: [&[u8]; 3] = [b"abcdefgh", b"0123456789", b"aB3+/=-_%&\"\\"];
    for alphabet in alphabets.iter().cycle().take(9) {
        let text_length = 4 + generate_index(16);
        let random_text: String = (0..text_length)
            .map(|_| char::from(alphabet[generate_index(alphabet.len())]))
            .collect();
        let [actual, expected] = [&random_text, STRONG_SECRET].map(|secret| {
            let api = start_api(&random_text);
            let mut client = project.connect(mode, &[("API_URL", &api.url), ("API_TOKEN", secret)]);
            client.call_tool_ok("copy_record", json!({"expected": random_text}));
            let requests = api.get_requests().into_iter();
            requests
                .map(|request| (request.method, request.target, request.body))
                .collect::<Vec<_>>()
        });
        assert_eq!(actual.len(), 4, "{random_text}");
        assert_eq!(actual, expected, "{random_text}");
    }
}

#[test]
fn served_server_follows_the_redaction_rules() {
    let project = Project::new(&build_api_spec(&format!("tools:{DECLARATIONS}")));
    check_redaction_rules(&project, ServerMode::Served);
}

#[test]
fn weak_password_is_redacted_in_its_basic_auth_encodings() {
    let spec = build_api_spec("tools: { get_record: { http: { path: /record } } }").replace(
        r#"bearer: "{{ env.API_TOKEN }}""#,
        r#"basic: { username: bot, password: "{{ env.API_TOKEN }}" }"#,
    );
    let api =
        MockUpstream::json(json!(["bot:admin", BASE64_STANDARD.encode("bot:admin"), "role:admin"]));
    let project = Project::new(&spec);
    let mut client =
        project.connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", "admin")]);
    assert_eq!(get_record(&mut client).0, json!(["[redacted]", "[redacted]", "role:admin"]));
}

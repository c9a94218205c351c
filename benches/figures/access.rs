//! Measures the CPU overhead per call of a JWT, an `allow` condition and a rate limit.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use crate::measurement::{HttpClient, measure_cpu_per_call};
use crate::support::{MockUpstream, Project};
use crate::{MODES, build_server_command, print_table_header, start_api};

const SAMPLE_COUNT: usize = 5;
const RESOURCE: &str = "https://mcp.example/mcp";

const SPEC: &str = r#"mcpgen: 1
name: access
env: { BENCH_BASE_URL: {}, BENCH_TOKEN: { secret: true } }
sources:
  api: { url: "{{ env.BENCH_BASE_URL }}", auth: { bearer: "{{ env.BENCH_TOKEN }}" } }
tools:
  get_rows:
    description: Reads about 1 KB of rows.
    http: { path: /things/10 }
"#;

/// Returns a token of typical size, and the issuer that publishes its key.
fn issue_token() -> (String, MockUpstream) {
    let key_pair = Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap();
    let key = json!({"kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key_pair.public_key())});
    let issuer = MockUpstream::json(json!({"keys": [key]}));
    let groups = Vec::from_iter((0..30).map(|index| format!("group-number-{index}")));
    let claims = json!({"iss": issuer.url, "aud": RESOURCE, "sub": "ada", "exp": u32::MAX, "scope": "use", "team": "ops", "groups": groups});
    let body = [json!({"alg": "EdDSA"}), claims]
        .map(|jwt_segment| BASE64.encode(jwt_segment.to_string()))
        .join(".");
    (format!("{body}.{}", BASE64.encode(key_pair.sign(body.as_bytes()))), issuer)
}

pub fn benchmark_access() {
    print_table_header(&["CPU µs a call over HTTP", "Open", "JWT, `allow` and rate", "Ratio"]);
    let ((token, issuer), api) = (issue_token(), start_api());
    let protected_spec = format!(
        "{SPEC}    allow: caller.claims.team == 'ops'\n\
         limits: {{ rate: 1000000/m }}\n\
         serve: {{ auth: {{ oauth: {{ issuer: '{0}', jwks_url: '{0}', resource: '{RESOURCE}', scopes: [use] }} }} }}\n",
        issuer.url
    );
    let projects = [SPEC, &protected_spec].map(Project::new);
    for (name, mode) in MODES {
        let mut clients = projects
            .each_ref()
            .map(|project| HttpClient::spawn(&mut build_server_command(project, mode, &api)));
        clients[1].extra_headers = format!("authorization: Bearer {token}\r\n");
        // Samples alternate between the two servers, so that a change in machine load affects both.
        let mut cpu_samples = [(); SAMPLE_COUNT].map(|()| {
            clients
                .each_mut()
                .map(|client| measure_cpu_per_call(client, "get_rows", &json!({}), 1000))
        });
        cpu_samples.sort_by(|left, right| (left[1] / left[0]).total_cmp(&(right[1] / right[0])));
        let [baseline_cpu_time, protected_cpu_time] = cpu_samples[SAMPLE_COUNT / 2];
        println!(
            "| {name} | {baseline_cpu_time:.0} | {protected_cpu_time:.0} | {:.2} |",
            protected_cpu_time / baseline_cpu_time
        );
    }
}

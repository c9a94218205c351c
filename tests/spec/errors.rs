//! Each error is reported once, with its span and a hint.

use mcpgen::diagnostic::Severity::Error;

use crate::{assert_diagnostics, build_input_spec, build_spec, build_tool_spec, load_spec};

#[test]
fn yaml_syntax_errors_have_hints() {
    assert_diagnostics(
        "yaml_syntax",
        Error,
        build_spec,
        &[
            ("‹name›: again", "duplicate key `name`"),
            ("description: ‹{{ server.name }}", "unquoted template"),
            ("description: ‹{{ a }} and more", "unquoted template"),
            ("x-a: { path: /a/‹{{ input.id }} }", "unquoted template"),
            ("description: Use it‹: now", "quote a string that contains `: `"),
            ("tools:\n‹\u{a0}\u{a0}get_a›: {}", "no-break"),
            ("‹```", "Markdown code fence"),
            ("x-a: ‹*nowhere", "define `&name`"),
            ("x-a: &a [‹*a]", "recursive YAML alias"),
            ("x-a: { ‹<<: 5 }", "requires a mapping or a list of mappings"),
            ("x-a: !env ‹HOME", "unsupported YAML tag `!env`"),
            ("x-a: { ‹[a]: 1 }", "key must be a string"),
            ("---\n‹name: second", "one document"),
        ],
    );
}

#[test]
fn top_level_keys_are_validated() {
    assert_diagnostics(
        "top_level",
        Error,
        str::to_owned,
        &[
            ("‹", "the spec is empty"),
            ("‹- a", "the spec must be a mapping"),
            ("‹name: a", "write `mcpgen: 1`"),
            ("mcpgen: ‹2›\nnovelty: true", "upgrade mcpgen"),
            ("‹openapi›: 3.1.0\ninfo: {}", "mcpgen from-openapi"),
            ("mcpgen: 1\nname: ‹My Server›", "`my-server`"),
            ("mcpgen: 1\nname: ‹3d›", "start with a letter"),
            ("mcpgen: 1\nname: ‹build›", "`build-mcp`"),
            ("mcpgen: 1\nname: ‹com1›", "is reserved"),
            ("mcpgen: 1\nname: a\nversion: ‹v1›", "MAJOR.MINOR.PATCH"),
        ],
    );
}

#[test]
fn unknown_keys_and_type_mismatches_have_hints() {
    assert_diagnostics(
        "top_level_keys",
        Error,
        build_spec,
        &[
            ("‹descripton›: x", "did you mean `description`?"),
            ("‹zebra›: x", "expected one of `mcpgen`, `name`"),
            ("description: ‹[a]›", "must be a string, but is a list"),
            ("description: ‹42›", "quote the value: \"42\""),
            ("‹description›:", "set a value"),
            ("tools: ‹[a]", "no `- ` prefix"),
            ("env: { A: { secret: ‹yes› } }", "write `true`"),
            ("env: { A: { description: One, ‹and two› } }", "a comma ends the value"),
            ("env: { A: ‹text› }", "did you mean `{ default: text }`?"),
            ("env: { ‹api-url›: {} }", "`API_URL`"),
            ("env: { A: { secret: true, ‹default›: x } }", "the secret `A` has a default"),
            ("limits: { timeout: ‹soon› }", "`30s`"),
            ("limits: { timeout: ‹0s› }", "from 1 ms"),
            ("limits: { read_bytes: ‹9GB› }", "to 4 GB"),
            ("limits: { rows: ‹-1› }", "an integer of at least 1"),
            ("package: { npm: ‹Corp/x› }", "not a valid npm package name"),
            ("package: { registry: ‹npm.corp› }", "https://"),
        ],
    );
    assert_diagnostics(
        "tool_keys",
        Error,
        build_tool_spec,
        &[
            ("text: x\n‹path›: /a", "`path` belongs under `http`"),
            ("text: x\n‹timeout›: 5s", "`timeout` belongs under `limits`"),
            ("‹htp›: { path: /a }", "did you mean `http`?"),
            ("http: { ‹params›: { a: 1 } }", "did you mean `query`?"),
            ("text: x\n‹action›: { http: {} }", "to the parent mapping"),
            ("text: '{{ input.id == ‹null› }}'", "write `none`"),
            ("http: ‹/a›", "did you mean `{ path: /a }`?"),
            ("text: x\nannotations: { read_only: true, ‹readOnlyHint›: true }", "together"),
            ("text: x\n‹source›: api", "not used by any action"),
            ("http: {}\nsource: ‹apii›", "did you mean `api`?"),
        ],
    );
}

#[test]
fn misindented_keys_have_indentation_hints() {
    assert_diagnostics(
        "over_indented_keys",
        Error,
        build_tool_spec,
        &[
            ("http: { path: /a, ‹select›: a }", "`select` is a sibling of `http`"),
            ("http: { path: /a, ‹timeout›: 5 }", "under `limits`, a sibling of `http`"),
        ],
    );
    assert_diagnostics(
        "under_indented_keys",
        Error,
        build_spec,
        &[
            (
                "tools:\n  get_a:\n    text: a\n  ‹http›: { path: /a }",
                "increase the key's indentation",
            ),
            ("env:\n  A:\n  ‹secret›: true", "increase the key's indentation"),
        ],
    );
    crate::load_valid_spec(&build_spec("prompts: { text: { text: a }, command: { text: b } }"));
}

#[test]
fn hints_suggest_valid_syntax() {
    assert_diagnostics(
        "tool_hints",
        Error,
        build_tool_spec,
        &[
            ("http: { path: ‹GET› /a }", "write `method: GET`"),
            ("http: { method: POST, body: ‹{ a: 1 }› }", "under `json` or `form`"),
            ("command: ‹ls -l›", "the program and each argument"),
            ("value: 1\nfail: ‹'{{ result }}'›", r#"`{ when: "{{ result }}" }`"#),
            ("text: '{{ input.id | ‹json› }}'", "did you mean `tojson`?"),
        ],
    );
    assert_diagnostics(
        "top_level_hints",
        Error,
        build_spec,
        &[
            ("prompts: { a: ‹Hello› }", "`{ text: Hello }`"),
            ("sources: { a: { url: 'http://a', auth: ‹bearer› } }", "`{ bearer: ... }`"),
        ],
    );
}

#[test]
fn invalid_sources_are_reported() {
    let build_source_spec = |lines: &str| {
        build_spec(&format!("env: {{ KEY: {{ secret: true }} }}\nsources:\n  {lines}"))
    };
    assert_diagnostics(
        "sources",
        Error,
        build_source_spec,
        &[
            (
                "db: { ‹redis›: 'redis://a' }\ntools: { get_a: { sql: SELECT 1 } }",
                "unsupported type `redis`",
            ),
            (
                "db: { type: ‹oracle›, url: 'oracle://a' }\ntools: { get_a: { source: db, sql: SELECT 1 } }",
                "`sqlite`, `postgres`, `mysql`",
            ),
            (
                "a: { directory: /a }\ntools: { get_a: { ‹sql›: SELECT 1 } }",
                "`mysql`, but none is declared",
            ),
            ("‹api›: {}", "`api` is missing the required key `url`"),
            ("api: { ‹base_url›: 'http://a' }", "did you mean `url`?"),
            ("db: { ‹sqllite›: /a.db }", "did you mean `sqlite`?"),
            ("api: { url: '‹${KEY}›' }", "`{{ env.KEY }}`"),
            ("api: { ‹type›: http, url: 'http://a' }", "remove `type`"),
            ("api: { url: ‹example.com› }", "not an http:// or https:// URL"),
            ("api: { url: 'http://{{ ‹input.host› }}' }", "the same for every call"),
            ("api: { url: 'http://a', headers: { ‹X Y›: 1 } }", "invalid header name `X Y`"),
            ("api: { url: 'http://a', auth: { bearer: ‹'Bearer {{ env.KEY }}' } }", "sent twice"),
            (
                "api: { url: 'http://a', auth: { ‹basic›: { password: '{{ env.KEY }}' } } }",
                "required key `username`",
            ),
            (
                "api: { url: 'http://a', auth: { ‹header›: { name: X-Key } } }",
                "required key `value`",
            ),
            ("api: { url: 'http://a', tls: { ca: ‹ca.pem› } }", "this path is relative"),
            ("api: { url: 'http://a', tls: { ‹key›: /k.pem } }", "without `cert`"),
            (
                "api: { url: 'http://a', fail: { when: true, message: '{{ ‹env.KEY› }}' } }",
                "the secret `KEY`",
            ),
            (
                "a: { url: 'http://a' }\n  b: { url: 'http://b' }\ntools: { get_a: { ‹http›: {} } }",
                "one of `a`, `b`",
            ),
            ("a: { directory: /a }\ntools: { get_a: { ‹http›: {} } }", "with the key `url`"),
            (
                "a: { directory: /a }\ntools: { get_a: { http: { source: ‹a› } } }",
                "`a` has type `directory`",
            ),
        ],
    );
}

#[test]
fn template_errors_have_spans_within_the_string() {
    assert_diagnostics(
        "templates",
        Error,
        build_tool_spec,
        &[
            ("text: \"a {{ ‹input.idd› }}\"", "did you mean `id`?"),
            ("text: \"说 \\\"\\u00e9\\\" {{ ‹input['nope']› }}\"", "has no input `nope`"),
            (
                "text: |\n  one {{ input.id }}\n  two {{ ‹input.other› }}",
                "declare the input under `input`",
            ),
            ("text: >-\n  one\n  two {{ input.id | ‹uper› }}", "did you mean `upper`?"),
            ("text: '{{ ‹id› }}'", "did you mean `input.id`?"),
            ("text: '{{ ‹inputs.id› }}'", "did you mean `input`?"),
            ("text: '{{ ‹today›() }}'", "undefined template variable `today`"),
            ("text: '{{ input.id is ‹defind› }}'", "did you mean `defined`?"),
            ("text: '{{ input.id.‹upper›() }}'", "`value | upper`"),
            ("text: '{{ input.id + ‹}}'", "invalid template"),
            ("text: '{% ‹include› \"a\" %}'", "cannot reference other templates"),
            ("text: '{{ ‹env.URLL› }}'", "did you mean `URL`?"),
            ("text: '{{ ‹server.nmae› }}'", "did you mean `name`?"),
            ("text: '{{ ‹result.a› }}'", "after an action has run"),
            ("text: '{{ ‹item› }}'", "a step that has `each`"),
            ("text: '{{ ‹steps.a› }}'", "no step `a`"),
            ("http: { path: '/{{ ‹result› }}' }", "not available here"),
            ("http: {}\ntext: '{{ ‹response.body› }}'", "`status`, `headers`"),
            ("value: { ‹'{{ input.id }}'›: 1 }", "key cannot be a template"),
            ("value: 1\nfail: { when: 1 < ‹reslt›, message: m }", "did you mean `result`?"),
            ("value: 1\nfail: { when: ‹'{{ result }} > 0'›, message: m }", "\"{{ result > 0 }}\""),
            ("value: 1\nselect: a.b[‹}", "not valid JMESPath"),
            ("value: 1\nselect: '{n: ‹lenght(a)}'", "did you mean `length`?"),
        ],
    );
}

#[test]
fn secrets_are_rejected_in_model_visible_templates() {
    assert_diagnostics(
        "secret_scope",
        Error,
        build_tool_spec,
        &[
            ("text: '{{ ‹env.TOKEN› }}'", "the secret `TOKEN`"),
            ("text: \"{{ ‹env['TOKEN']› }}\"", "the secret `TOKEN`"),
            ("text: '{{ ‹env›[input.id] }}'", "without a literal variable name"),
            ("text: '{{ ‹env› | tojson }}'", "without a literal variable name"),
            ("text: '{% set e = ‹env› %}{{ e.TOKEN }}'", "without a literal variable name"),
            ("text: '{% set env = ‹env› %}{{ env.URL }}'", "without a literal variable name"),
            ("value: [{ a: '{{ ‹env.TOKEN› }}' }]", "the secret `TOKEN`"),
            ("value: 1\nconfirm: '{{ ‹env.TOKEN› }}'", "the secret `TOKEN`"),
            ("http: {}\nerrors: { 401: '{{ ‹env.TOKEN› }}' }", "the secret `TOKEN`"),
            ("steps: [{ when: '{{ ‹env.TOKEN› }}', http: {} }]", "the secret `TOKEN`"),
        ],
    );
}

#[test]
fn invalid_requests_and_pipelines_are_reported() {
    assert_diagnostics(
        "requests",
        Error,
        build_tool_spec,
        &[
            ("http: { path: '/things/‹{id}›' }", "did you mean `{{ input.id }}`?"),
            ("http: { path: '/things/‹:id›' }", "did you mean `{{ input.id }}`?"),
            ("http: { query: { id: '‹{id}›' } }", "did you mean `{{ input.id }}`?"),
            ("http: { headers: { a: '‹${OTHER}›' } }", "did you mean `{{ env.OTHER }}`?"),
            ("http: { headers: { a: ‹$TOKEN› } }", "did you mean `{{ env.TOKEN }}`?"),
            ("http: { path: ‹'https://a/b'› }", "an absolute URL"),
            ("http: { url: ‹'https://a/{{ input.id }}'› }", "a link returned by the API"),
            ("http: { path: ‹/../a› }", "a `..` segment"),
            ("http: { method: ‹PSOT› }", "did you mean `POST`?"),
            ("http: { ‹json›: {} }", "requires a `method`"),
            ("http: { method: POST, json: {}, ‹form›: {} }", "cannot be used together"),
            ("http: { query: ‹a=1› }", "must be a mapping"),
            ("http: { source: ‹apii› }", "did you mean `api`?"),
            ("http: {}\nerrors: { ‹missing›: x }", "invalid status `missing`"),
            ("http: {}\nerrors: { ‹200›: x }", "use `fail`"),
            ("http: {}\n‹value›: 1", "a second action"),
            ("text: x\n‹select›: a", "requires an action"),
            (
                "text: x\n‹output›: { a: { type: string } }",
                "return structured data with a `value` action",
            ),
            (
                "value: []\noutput: { type: ‹array›, items: { type: string } }",
                "must have `type: object`",
            ),
            ("value: 1\nscopes: [‹a b›]", "not a valid OAuth scope"),
        ],
    );
    assert_diagnostics(
        "tools",
        Error,
        build_spec,
        &[
            ("tools: { ‹get_a›: { description: Gets an a } }", "missing an action"),
            ("tools: { ‹a.b›: { text: x } }", "as in `a_b`"),
            ("tools: { ‹查询›: { text: x } }", "invalid tool name"),
            (
                "tools: { ‹get_the_very_long_name_of_a_thing_that_goes_on_and_on_too›: { text: x } }",
                "shorten the tool name or the server name by 2",
            ),
            ("tools: { get_a: { rust: true }, get-a: { ‹rust›: true } }", "the handler `get_a`"),
        ],
    );
}

#[test]
fn invalid_schemas_are_reported() {
    assert_diagnostics(
        "schemas",
        Error,
        build_input_spec,
        &[
            ("n: { type: ‹strng› }", "did you mean `string`?"),
            ("n: { type: ‹int› }", "did you mean `integer`?"),
            ("n: ‹string›", "did you mean `{ type: string }`?"),
            ("n: { type: string, ‹minLenght›: 1 }", "did you mean `minLength`?"),
            ("n: { type: array, items: { type: string, ‹enmu›: [a] } }", "did you mean `enum`?"),
            ("n: { type: string, ‹minimum›: 1 }", "are `minLength`"),
            ("n: { type: string, ‹required›: true }", "`optional: true`"),
            ("n: { type: string, ‹nullable›: true }", "[string, \"null\"]"),
            ("n: { ‹$ref›: '#/a' }", "YAML anchor"),
            ("‹'ids[]'›: { type: string }", "as in `ids`"),
            ("n: { type: string, enum: ‹[]› }", "`enum` is empty"),
            ("n: { type: string, enum: [a, ‹1.0›] }", "put the value in quotes"),
            ("n: { type: string, enum: [a, ‹a›] }", "duplicate list item"),
            ("n: { type: string, pattern: ‹'(a'› }", "not a valid regular expression"),
            (
                "n: { type: integer, minimum: ‹5›, maximum: 1 }",
                "`minimum` (5) is greater than `maximum` (1)",
            ),
            (
                "n: { type: integer, maximum: 5, default: ‹9› }",
                "the default does not match its schema",
            ),
            ("n: { type: string, default: ‹5› }", "put the value in quotes"),
            ("n: { type: string, enum: [a], examples: [‹b›] }", "the example does not match"),
            (
                "n: { type: object, properties: { name: {} }, required: [‹nmae›] }",
                "did you mean `name`?",
            ),
        ],
    );
}

#[test]
fn invalid_resources_prompts_and_tests_are_reported() {
    assert_diagnostics(
        "resources_prompts_tests",
        Error,
        build_spec,
        &[
            ("resources: { ‹a›: { text: x } }", "required key `uri`"),
            ("resources: { a: { uri: ‹readme›, text: x } }", "no scheme"),
            (
                "resources: { a: { uri: 'a://‹{{ input.b }}', text: '{{ input.b }}' } }",
                "single braces",
            ),
            ("resources: { a: { uri: 'a://‹{b*}›', text: x } }", "not supported"),
            (
                "resources: { a: { uri: 'a://{id}', input: { ‹idd›: {} }, text: x } }",
                "did you mean `id`?",
            ),
            ("resources: { a: { uri: 'a://{id}', text: '{{ ‹input.b› }}' } }", "no input `b`"),
            (
                "resources: { a: { uri: 'a:b', text: x }, b: { uri: ‹'a:b'›, text: x } }",
                "duplicate `uri` value",
            ),
            ("resources: { a: { uri: 'a:b', text: x, mime_type: ‹json› } }", "not a media type"),
            ("prompts: { a: { ‹text›: x, messages: [{ text: y }] } }", "cannot be used together"),
            ("prompts: { a: { messages: [{ role: ‹system›, text: y }] } }", "`user`, `assistant`"),
            ("prompts: { a: { messages: [{ text: '{{ ‹result› }}' }] } }", "not available here"),
            ("prompts: { a: { text: x, input: ‹[a] } }", "no `- ` prefix"),
            ("prompts: { ‹a b›: { text: x } }", "as in `a_b`"),
            ("tools: { get_a: { text: x } }\ntests: [{ call: ‹get_b› }]", "did you mean `get_a`?"),
            ("tests: [‹{ name: idle }]", "one of `call`, `read`, `prompt`"),
            ("tests: [{ read: 'a:b', env: { ‹A›: 1 } }]", "not declared"),
            ("tests: [{ read: 'a:b', ‹mock›: { json: 1 } }]", "one of `http`, `sql`, `command`"),
        ],
    );
}

#[test]
fn invalid_steps_are_reported() {
    assert_diagnostics(
        "steps",
        Error,
        build_tool_spec,
        &[
            ("steps: ‹[]›", "`steps` is empty"),
            ("steps: [‹{ value: 1 }, { value: 2 }]", "no `name`"),
            ("steps: [{ name: a, value: 1 }, { name: ‹a›, value: 2 }]", "duplicate step name `a`"),
            (
                "steps: [{ name: a, value: '{{ ‹steps.b› }}' }, { name: b, value: 2 }]",
                "no step `b` precedes",
            ),
            (
                "steps: [{ name: a, steps: [{ name: inner, value: 1 }] }]\ntext: '{{ ‹steps.inner› }}'",
                "no step `inner`",
            ),
            ("steps: [{ each: ‹'a {{ input.id }}'›, value: 1 }]", "must evaluate to a list"),
            ("steps: [{ each: ‹steps.a›, value: 1 }]", "no step `a`"),
            ("steps: [{ when: ‹env.TOKEN›, http: {} }]", "the secret `TOKEN`"),
            ("steps: [{ each: '{{ ‹item› }}', value: 1 }]", "not available here"),
            (
                "steps: [{ http: { query: { c: '{{ ‹previous.result› }}' } } }]",
                "a step that has `repeat`",
            ),
            (
                "steps: [{ http: { query: { c: '{{ ‹previous.next› }}' } }, repeat: { until: true } }]",
                "`previous.result.next`",
            ),
            (
                "steps: [{ http: { path: '/{{ ‹previous.round› }}' }, repeat: { until: true } }]",
                "the first iteration",
            ),
            ("steps: [{ http: {}, ‹repeat›: { max: 2 } }]", "required key `until`"),
            ("steps: [{ http: {}, on_error: ‹contine› }]", "did you mean `continue`?"),
        ],
    );
}

#[test]
fn all_errors_are_reported_in_source_order() {
    let report = load_spec(
        "mcpgen: 1
name: demo
tools:
  get_a:
    descripton: Use this to get an a.
    input:
      n: { type: intger, description: A number }
    text: {{ input.n }}
  get_a: {}
  get_b:
    description: Use this to get a b.
    http: { path: /a/{{ env.NOPE }}}
    select: 'a['
",
    );
    let lines: Vec<_> = report
        .diagnostics
        .iter()
        .map(|diagnostic| {
            (diagnostic.severity, diagnostic.location.as_ref().unwrap().get_start_position().0)
        })
        .collect();
    assert_eq!(lines, [5, 7, 8, 9, 12, 12, 12, 13].map(|line| (Error, line)));
}

//! Tests how `diff` classifies changes to access rules and rate limits.

use mcpgen::diff::compare_specs;
use mcpgen::spec;

use crate::support::Project;

const SPEC: &str = r#"
mcpgen: 1
name: demo
env: { TOKEN: { secret: true } }
serve: { auth: { tokens: { ada: { token: "{{ env.TOKEN }}" } } } }
sources:
  api:
    url: https://api.example.com
    #source
tools:
  get_status:
    description: Reads the current status.
    http: { path: /status }
    #tool
"#;

/// Replaces `marker` with `old_version` and `new_version`, and returns whether the change restricts
/// access and whether it expands access.
#[track_caller]
fn classify_change(marker: &str, old_version: &str, new_version: &str) -> (bool, bool) {
    let [old_version, new_version] = [old_version, new_version].map(|replacement| {
        let text = SPEC.replace(marker, replacement);
        spec::load_spec_text(&text, "mcpgen.yaml".as_ref(), &Default::default()).spec.unwrap()
    });
    let changes = compare_specs(&old_version, &new_version);
    assert_eq!(changes.safe, []);
    (!changes.breaking.is_empty(), !changes.wider.is_empty())
}

#[test]
fn adding_a_restriction_is_breaking_and_removing_it_widens_access() {
    let cases = [
        ("", "allow: caller.id == 'a'"),
        ("allow: caller.id == 'a'", "allow: caller.id == 'a' and caller.claims.staff"),
        ("allow: caller.id == 'a' or caller.claims.staff", "allow: caller.id == 'a'"),
        ("allow: caller.id in ['a', 'b', 'c']", "allow: caller.id in ['c', 'a']"),
        ("allow: caller.id in ['a', 'b']", "allow: caller.id == 'b'"),
        ("", "limits: { rate: 10/m }"),
        ("limits: { rate: 10/m }", "limits: { rate: 10/h }"),
    ];
    for (open_access, restricted_access) in cases {
        for marker in ["#tool", "#source"] {
            assert_eq!(
                classify_change(marker, open_access, restricted_access),
                (true, false),
                "{restricted_access}"
            );
            assert_eq!(
                classify_change(marker, restricted_access, open_access),
                (false, true),
                "{restricted_access}"
            );
        }
    }
    let (one_token_prefix, two_token_prefix) =
        ("tokens: { ", r#"tokens: { bob: "b-{{ env.TOKEN }}", "#);
    assert_eq!(
        classify_change(one_token_prefix, one_token_prefix, two_token_prefix),
        (false, true)
    );
    assert_eq!(
        classify_change(one_token_prefix, two_token_prefix, one_token_prefix),
        (true, false)
    );
}

#[test]
fn undecidable_changes_are_breaking_and_widening_but_equivalent_syntax_is_not() {
    let cases = [
        ("allow: caller.id == 'a'", "allow: caller.id == 'b'", true),
        ("allow: caller.id not in ['a']", "allow: caller.id not in ['a', 'b']", true),
        ("allow: not caller.id in ['a']", "allow: not caller.id in ['a', 'b']", true),
        ("allow: caller.id == 'a'", "allow: caller.claims.team == 'x' or caller.id == 'a'", true),
        ("limits: { rate: 60/m }", "limits: { rate: 2/s }", true),
        ("allow: caller.id == 'a'", r#"allow: '{{ caller.id=="a" }}'"#, false),
        ("limits: { rate: 60/m }", "limits: { rate: 60/60s }", false),
    ];
    for (old_text, new_text, is_changed) in cases {
        assert_eq!(
            classify_change("#tool", old_text, new_text),
            (is_changed, is_changed),
            "{new_text}"
        );
    }
}

#[test]
fn wider_access_has_a_separate_heading_and_exits_0() {
    let project = Project::new(SPEC);
    project.write("old.yaml", SPEC.replace("#tool", "allow: caller.id == 'ada'"));
    assert_eq!(
        project.run_mcpgen(&["diff", "old.yaml", "mcpgen.yaml"]).assert_exit_code(0).stdout,
        "Wider access:\n  tool `get_status`: `allow` changed from `caller.id == 'ada'` to none\n\n\
         0 breaking changes, 1 with wider access, 0 safe.\n"
    );
}

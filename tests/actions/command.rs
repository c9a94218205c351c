//! Tests the `command` action with real processes.

use std::os::unix::fs::PermissionsExt;
use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Client, CommandOutput, Project, assert_contains};
use crate::{cancel_call, connect_starter, for_each_mode, parse_json, start_call, wait_until};

fn build_script_input(text: &str) -> Value {
    json!({"script": text})
}

#[test]
fn each_value_is_one_argument_without_shell_expansion() {
    for_each_mode(&[], |client| {
        for (arguments, expected) in [
            (json!({"word": "a b; $(id) `x` * '\" {{ 1 }}"}), "<a b; $(id) `x` * '\" {{ 1 }}>"),
            (json!({"word": "", "label": "x y"}), "<><--label><x y>"),
            (json!({"word": "w", "count": -3, "all": true}), "<w><--count=-3><--all>"),
            (json!({"word": "w", "files": ["a", "b c"], "rest": "-rf"}), "<w><a><b c><--><-rf>"),
        ] {
            assert_eq!(client.call_tool_ok("show_arguments", arguments), expected);
        }
        let prompt = client.request_result("prompts/get", json!({"name": "greet"}));
        assert_eq!(prompt["messages"][0]["content"]["text"], "Say hello.");
    });
}

#[test]
fn input_cannot_become_an_option() {
    for_each_mode(&[], |client| {
        for arguments in [
            json!({"word": "--all"}),
            json!({"word": "--"}),
            json!({"word": "w", "label": "-x"}),
            json!({"word": "w", "files": ["a", "--output=/x"]}),
        ] {
            assert_contains(&client.call_tool_err("show_arguments", arguments), "starts with `-`");
        }
        assert_contains(
            &client.call_tool_err("run_inner", json!({"word": "-n"})),
            "starts with `-`",
        );
        assert_contains(&client.call_tool_err("show_arguments", json!({"word": "a\0b"})), "NUL");
    });
}

#[test]
fn the_program_has_closed_stdin_and_only_declared_variables() {
    for_each_mode(&[("TOKEN", "s3cret-token"), ("UNRELATED", "visible")], |client| {
        let text = client.call_tool_ok(
            "run_script",
            build_script_input("cat; echo ${UNRELATED-unset} ${#TOKEN} $TOKEN"),
        );
        assert_eq!(text.lines().next(), Some("unset 12 [redacted]"));
        assert_contains(
            &client.call_tool_err("run_script", build_script_input("echo $TOKEN >&2; exit 1")),
            "\n[redacted]",
        );
    });
}

#[test]
fn output_is_json_text_or_bytes() {
    for_each_mode(&[], |client| {
        let items = build_script_input(r#"echo '{"items": [{"id": 12345678901234567890}]}'"#);
        assert_eq!(client.call_tool_ok("run_selecting", items), "[12345678901234567890]");
        assert_eq!(client.call_tool_ok("run_script", build_script_input("echo 1.10")), "1.10");
        assert_eq!(
            client.call_tool_ok("run_script", build_script_input("echo '[info] up'")),
            "[info] up"
        );
        assert_contains(
            &client.call_tool_ok("run_script", build_script_input("echo none found >&2")),
            "no output on stdout.\nstderr:\nnone found",
        );
        let bytes = client.call_tool("run_script", build_script_input(r"printf '\000\377'"));
        assert_eq!(bytes["content"][0]["resource"]["blob"], "AP8=");
    });
}

#[test]
fn stdout_and_stderr_are_reported_without_escape_sequences() {
    let script =
        r"printf '\033[1;32mone\033(B\033[m\ttwo'; printf '\033]8;;x\033\\three\033]8;;\007!' >&2";
    for_each_mode(&[], |client| {
        let text = client.call_tool_ok("run_script", build_script_input(script));
        assert_eq!(text, "one\ttwo\nstderr:\nthree!");
        let text =
            client.call_tool_err("run_script", build_script_input(&format!("{script}; exit 1")));
        assert_eq!(text, "`sh` failed with exit code 1.\nstdout:\none\ttwo\nstderr:\nthree!");
        let json = build_script_input(r#"echo '{"items": [{"id": 1}]}'; echo warning >&2"#);
        assert_eq!(client.call_tool_ok("run_selecting", json), "[1]\nstderr:\nwarning");
        let text = client.call_tool_ok("run_script", build_script_input(r"printf 'caf\351'"));
        assert_contains(&text, "not valid UTF-8");
    });
}

#[test]
fn a_failure_reports_the_end_of_stderr() {
    for_each_mode(&[], |client| {
        let text = client.call_tool_err(
            "run_script",
            build_script_input("seq 200000 >&2; echo the reason >&2; exit 3"),
        );
        assert!(text.starts_with("`sh` failed with exit code 3.") && text.len() < 2100, "{text}");
        assert!(text.ends_with("200000\nthe reason"), "{text}");
        assert_eq!(
            client.call_tool_err("run_script", build_script_input("echo why >&2; exit 7")),
            "Seven: why"
        );
        assert_contains(
            &client.call_tool_err("run_script", build_script_input("echo on stdout; exit 1")),
            "on stdout",
        );
        assert_contains(
            &client.call_tool_err("run_script", build_script_input("kill -9 $$")),
            "signal",
        );
        assert_contains(&client.call_tool_err("run_missing", json!({})), "was not found");
        assert_contains(
            &client.call_tool_err("run_tight", build_script_input("yes")),
            "limit of 2000 bytes",
        );
    });
}

/// A script that starts three `sleep` processes, one outside its process group, and records the
/// PIDs.
struct ProcessFixture(Project);

impl ProcessFixture {
    fn build_input(&self) -> Value {
        let file = self.0.resolve_path("ids").display().to_string();
        let launcher = if cfg!(target_os = "linux") { "setsid" } else { "" };
        build_script_input(&format!(
            "trap '' TERM; sleep 99 & a=$!; {launcher} sleep 99 & b=$!; c=$(sleep 99 >&- & echo $!); echo $$ $a $b $c > {file}; wait"
        ))
    }

    fn count_running_processes(&self) -> usize {
        let process_ids = fs::read_to_string(self.0.resolve_path("ids")).unwrap_or_default();
        let is_alive = |id: &&str| match fs::read_to_string(format!("/proc/{id}/stat")) {
            Ok(status) => !status.contains(") Z"),
            Err(_) => send_signal("0", id).exit_code == Some(0),
        };
        process_ids.split_whitespace().filter(is_alive).count()
    }
}

fn send_signal(name: &str, id: &str) -> CommandOutput {
    CommandOutput::from_command(Command::new("sh").args(["-c", &format!("kill -{name} {id}")]))
}

#[test]
fn the_process_tree_is_killed_on_timeout_cancellation_and_exit() {
    let terminate_server =
        |client: &mut Client, _| drop(send_signal("TERM", &client.child.id().to_string()));
    for_each_mode(&[], |client| {
        let process_fixture = ProcessFixture(Project::empty());
        assert_contains(
            &client.call_tool_err("run_tight", process_fixture.build_input()),
            "Timed out",
        );
        assert_eq!(process_fixture.0.read("ids").split(' ').count(), 4);
        wait_until("all processes to exit at the timeout", || {
            process_fixture.count_running_processes() == 0
        });
        for stop_call in [cancel_call, terminate_server] {
            let process_fixture = ProcessFixture(Project::empty());
            let id = start_call(client, "run_script", process_fixture.build_input());
            wait_until("all processes to start", || process_fixture.count_running_processes() == 4);
            stop_call(client, id);
            wait_until("all processes to exit", || process_fixture.count_running_processes() == 0);
        }
    });
}

#[test]
fn a_background_process_does_not_delay_the_result() {
    for_each_mode(&[], |client| {
        let id = client.call_tool_ok("run_script", build_script_input("sleep 99 & echo $!"));
        send_signal("KILL", &id).assert_exit_code(0);
    });
}

#[test]
fn the_kubernetes_starter_runs_kubectl() {
    let directory = Project::empty();
    directory.write(
        "kubectl",
        r#"#!/bin/sh
if [ "$1" = logs ]; then echo "$KUBECONFIG: $*"; exit; fi
echo '{"items": [{"metadata": {"name": "'"$*"'"}, "status": {"containerStatuses": [{"restartCount": 2}]}}]}'
"#,
    );
    fs::set_permissions(directory.resolve_path("kubectl"), fs::Permissions::from_mode(0o755))
        .unwrap();
    let env = [("PATH", directory.root().to_str().unwrap()), ("KUBECONFIG", "/a/config")];
    let mut client = connect_starter("kubernetes", &env);
    let pods = parse_json(&client.call_tool_ok("list_pods", json!({"selector": "app in (a, b)"})));
    assert_eq!(pods[0]["name"], "get pods --selector app in (a, b) --output=json");
    assert_eq!(pods[0]["containers"][0]["restarts"], 2);
    let logs = client.call_tool_ok("get_pod_logs", json!({"pod": "web-1", "namespace": "shop"}));
    assert_eq!(logs, "/a/config: logs web-1 --namespace shop --tail=100");
}

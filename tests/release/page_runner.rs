//! Runs the code blocks of a page of the manual in order, in an environment without Rust.
//!
//! | Block | Effect |
//! |---|---|
//! | `console` | Runs each `$ ` line, and compares its output. `…` matches any text |
//! | `sh` | Runs each line. A line with `--http` starts a background server |
//! | `yaml` | Merges its keys into `mcpgen.yaml`, which is created if it is absent |
//! | `sql` | Runs in the SQLite file that its first line names |

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, os::unix::fs::symlink};

use regex::Regex;
use serde_json::{Value, json};

use crate::parse_json;
use crate::published::CleanEnvironment;
use crate::support::{Client, CommandOutput, get_repository_root};

/// The home directory in a page's output.
const DOCUMENTED_HOME: &str = "/home/you";
const DOCUMENTED_ADDRESS: &str = "127.0.0.1:8080";

pub fn read_page(path: &str) -> String {
    fs::read_to_string(get_repository_root().join(path)).unwrap()
}

/// Splits `page` at second-level headings. Each section includes its heading.
pub fn split_sections(page: &str) -> Vec<&str> {
    page.split("\n## ").skip(1).collect()
}

pub struct PageRunner {
    pub environment: CleanEnvironment,
    /// The server process that a code block started.
    pub server: Option<Client>,
}

impl PageRunner {
    /// Creates a runner whose PATH contains mcpgen, basic shell utilities and `programs`.
    pub fn new(programs: &[&str]) -> Self {
        let environment =
            CleanEnvironment::with_programs(&[&["cat", "cp", "ls", "mkdir"], programs].concat());
        symlink(env!("CARGO_BIN_EXE_mcpgen"), environment.0.resolve_path("bin/mcpgen")).unwrap();
        environment.0.write("variables.sh", "");
        Self { environment, server: None }
    }

    pub fn resolve_path(&self, path_in_home: &str) -> PathBuf {
        self.environment.0.resolve_path("home").canonicalize().unwrap().join(path_in_home)
    }

    /// Returns a shell command that restores the previous command's variables and working
    /// directory.
    fn create_shell_command(&self, script: &str) -> Command {
        let mut command = self.environment.create_command("sh");
        command.arg("-c").arg(format!(". \"$0\"; cd \"$PWD\"\n{script}"));
        command.arg(self.environment.0.resolve_path("variables.sh"));
        command
    }

    /// Runs `line`. The result's `stdout` includes its standard error.
    pub fn run_command(&self, line: &str) -> CommandOutput {
        println!("$ {line}");
        let script = format!("exec 2>&1\n{line}\ncode=$?; export -p > \"$0\"; exit $code");
        CommandOutput::from_command(&mut self.create_shell_command(&script))
    }

    fn get_working_directory(&self) -> PathBuf {
        CommandOutput::from_command(&mut self.create_shell_command("pwd")).stdout.trim_end().into()
    }

    pub fn run_blocks(&mut self, markdown: &str) {
        assert!(markdown.contains("```"), "no code block found in:\n{markdown}");
        for block in markdown.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("console", transcript) => self.check_transcript(transcript),
                ("sh", script) => script.lines().for_each(|line| self.run_script_line(line)),
                ("yaml", fragment) => self.merge_into_spec(fragment),
                ("sql", script) => {
                    let name = script.lines().next().unwrap().strip_prefix("-- ").unwrap();
                    let path = self.get_working_directory().join(name);
                    rusqlite::Connection::open(path).unwrap().execute_batch(script).unwrap();
                }
                (language, _) => panic!("cannot run a block of language `{language}`"),
            }
        }
    }

    /// Runs each command in `transcript`. The expected exit code is 1 if the documented output is
    /// an error, and otherwise 0.
    fn check_transcript(&self, transcript: &str) {
        let home = self.resolve_path("");
        let home = home.to_str().unwrap().trim_end_matches('/');
        for entry in transcript.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (line, expected) = entry.split_once('\n').unwrap_or((entry, ""));
            let exit_code = expected.starts_with("error").into();
            let output = self.run_command(line).assert_exit_code(exit_code).stdout;
            let output = output.replace(home, DOCUMENTED_HOME);
            let literals = Vec::from_iter(expected.trim_end().split('…').map(regex::escape));
            let pattern = Regex::new(&format!("(?s)^{}$", literals.join(".*"))).unwrap();
            assert!(
                pattern.is_match(output.trim_end()),
                "expected:\n{expected}\nactual:\n{output}"
            );
        }
    }

    fn run_script_line(&mut self, line: &str) {
        if line.contains("--http") {
            assert!(line.contains(DOCUMENTED_ADDRESS), "{line}");
            let script = format!("exec {}", line.replace(DOCUMENTED_ADDRESS, "127.0.0.1:0"));
            self.server = Some(Client::spawn(&mut self.create_shell_command(&script)));
        } else {
            self.run_command(line).assert_exit_code(0);
        }
    }

    fn merge_into_spec(&self, fragment: &str) {
        let path = self.get_working_directory().join("mcpgen.yaml");
        let parse_yaml = |text: &str| mcpgen::spec::to_json(text).unwrap();
        let mut spec = fs::read_to_string(&path).map_or(Value::Null, |text| parse_yaml(&text));
        merge_json(&mut spec, parse_yaml(fragment));
        fs::write(path, format!("{spec:#}")).unwrap();
    }

    /// Starts the only server in the client configuration `config_path`, in that file's directory.
    /// `variables` is the client's environment, which replaces each `${NAME}` in the entry.
    pub fn start_client(&self, config_path: &Path, variables: &[(&str, &str)]) -> Client {
        let mut config = fs::read_to_string(config_path).unwrap();
        for (name, value) in variables {
            config = config.replace(&format!("${{{name}}}"), value);
        }
        let config = parse_json(&config);
        let entry = config["mcpServers"].as_object().unwrap().values().next().unwrap();
        let mut command = self.environment.create_command(entry["command"].as_str().unwrap());
        command.current_dir(config_path.parent().unwrap());
        command.args(
            entry["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()),
        );
        for (name, value) in entry["env"].as_object().unwrap() {
            command.env(name, value.as_str().unwrap());
        }
        let mut client = Client::spawn(&mut command);
        client.initialize(json!({}));
        client
    }
}

fn merge_json(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(patch_members)) => {
            for (key, value) in patch_members {
                merge_json(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(patch_items)) => items.extend(patch_items),
        (target, patch) => *target = patch,
    }
}

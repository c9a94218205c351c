//! Installs and runs a real server's packages in an environment without Rust.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env::consts, fs, sync::OnceLock};

use serde_json::json;

use crate::package::run_package;
use crate::runtimes::{VERSION, create_fake_runtime};
use crate::support::{
    Client, CommandOutput, Project, assert_contains, get_repository_root, wait_until,
};
use crate::{find_executable, parse_json};

/// Creates the starter project of `mcpgen new`, with the `package` setting.
fn create_starter(package_settings: &str) -> Project {
    let project = Project::empty();
    project.run_mcpgen(&["new", "ship-demo", "--out", "."]).assert_exit_code(0);
    project.write(
        "mcpgen.yaml",
        project.read("mcpgen.yaml") + &format!("package: {package_settings}\n"),
    );
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project
}

/// Returns a directory with debug builds of `mcpgen-TARGET` and `mcpgen-runtime-TARGET`, stripped
/// of symbols to speed up compression.
pub fn get_binary_directory() -> &'static Path {
    static BINARY_DIRECTORY: OnceLock<Project> = OnceLock::new();
    let create_directory = || {
        let directory = Project::named("stripped-binaries");
        for path in [env!("CARGO_BIN_EXE_mcpgen"), env!("CARGO_BIN_EXE_mcpgen-runtime")] {
            let program = Path::new(path).file_name().unwrap().display();
            let copy_path =
                directory.resolve_path(&format!("{program}-{}-{}", consts::OS, consts::ARCH));
            CommandOutput::from_command(Command::new("strip").args([path, "-o"]).arg(copy_path))
                .assert_exit_code(0);
        }
        directory.write("mcpgen-runtime-win32-x64.exe", create_fake_runtime("windows", VERSION));
        directory
    };
    BINARY_DIRECTORY.get_or_init(create_directory).root()
}

fn package_with_runtimes(project: &Project, format: &str) -> CommandOutput {
    let directory = get_binary_directory().to_str().unwrap();
    project
        .run_mcpgen(&["package", "--format", format, "--runtime-dir", directory])
        .assert_exit_code(0)
}

/// An empty home directory, and a PATH with only basic shell utilities and selected programs.
pub struct CleanEnvironment(pub Project);

impl CleanEnvironment {
    fn new() -> Self {
        Self::with_programs(&["node", "npm", "npx"])
    }

    pub fn with_programs(programs: &[&str]) -> Self {
        let home_directory = Project::empty();
        for directory in ["home", "bin"] {
            fs::create_dir(home_directory.resolve_path(directory)).unwrap();
        }
        for program in ["sh", "uname", "dirname", "chmod", "tr", "grep"].iter().chain(programs) {
            symlink(find_executable(program), home_directory.resolve_path("bin").join(program))
                .unwrap();
        }
        Self(home_directory)
    }

    pub fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(self.0.resolve_path("bin").join(program));
        command
            .env_clear()
            .env("HOME", self.0.resolve_path("home"))
            .env("PATH", self.0.resolve_path("bin"));
        command.envs([("npm_config_update_notifier", "false"), ("npm_config_audit", "false")]);
        command.current_dir(self.0.resolve_path("home"));
        command
    }

    /// Runs a shell command in `directory`, which is relative to the home directory.
    #[track_caller]
    fn run_shell(&self, directory: &str, script: &str) -> CommandOutput {
        let directory = self.0.resolve_path("home").join(directory);
        CommandOutput::from_command(
            self.create_command("sh").current_dir(directory).args(["-c", script]),
        )
        .assert_exit_code(0)
    }

    /// Runs the `npm publish` commands that `instructions` lists, and returns their count.
    #[track_caller]
    fn publish_packages(&self, directory: &str, instructions: &str) -> usize {
        let commands =
            Vec::from_iter(instructions.lines().filter(|line| line.starts_with("  npm publish")));
        self.run_shell(directory, &commands.join(" && "));
        commands.len()
    }

    /// Asserts that the official client can start the server in `config` and call a tool.
    #[track_caller]
    fn assert_server_responds(&self, config: &Path) {
        let script = get_repository_root().join("tests/clients/configured.ts");
        let output =
            CommandOutput::from_command(self.create_command("node").arg(script).arg(config))
                .assert_exit_code(0);
        assert_eq!(parse_json(&output.stdout), json!([{"type": "text", "text": "Hello, 茶!"}]));
    }
}

/// An npm registry on loopback, with no upstream.
pub struct Registry {
    process: Child,
    pub address: String,
    _directory: Project,
}

impl Registry {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let directory = Project::empty();
        let public_access = json!({"**": {"access": "$all", "publish": "$all"}});
        let config = json!({"storage": "storage", "max_body_size": "100mb", "web": {"enable": false}, "packages": public_access});
        directory.write("config.yaml", config.to_string());
        let mut command = Command::new("verdaccio");
        command.current_dir(directory.root()).args([
            "--config",
            "config.yaml",
            "--listen",
            &address,
        ]);
        let process = command.stdout(Stdio::null()).spawn().unwrap();
        let registry = Self { process, address, _directory: directory };
        wait_until("the registry to listen", || TcpStream::connect(&registry.address).ok());
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn send_signal(name: &str, process: impl ToString) -> bool {
    let mut kill_command = Command::new("sh");
    CommandOutput::from_command(kill_command.args([
        "-c",
        r#"kill -s "$0" "$1""#,
        name,
        &process.to_string(),
    ]))
    .exit_code
        == Some(0)
}

#[test]
#[ignore = "requires Node and verdaccio"]
fn a_user_without_cargo_installs_mcpgen_and_publishes_a_server_that_mcp_json_runs() {
    let registry = Registry::start();
    let url = format!("http://{}/", registry.address);
    let token = format!("//{}/:_authToken=any\n", registry.address);

    let publisher = CleanEnvironment::new();
    publisher.0.write("home/.npmrc", format!("registry={url}\n{token}"));
    let mut package_command = crate::support::create_mcpgen_command();
    package_command
        .current_dir(publisher.0.resolve_path("home"))
        .arg("package-self")
        .arg(get_binary_directory());
    let output = CommandOutput::from_command(package_command.args(["--npm", "@corp/mcpgen"]))
        .assert_exit_code(0);
    assert_eq!(publisher.publish_packages(".", &output.stderr), 2);

    // The default registry is empty, so the server's packages resolve only through the registry
    // that the spec sets.
    let empty_registry_config = format!("registry={url}nothing/here/\n");
    let owner = CleanEnvironment::new();
    owner.0.write(
        "home/.npmrc",
        format!("{empty_registry_config}{token}prefix={}\n", owner.0.root().display()),
    );
    owner.run_shell(".", &format!("npm install --global --registry {url} @corp/mcpgen"));
    owner.run_shell(".", "! command -v cargo && mcpgen new ship-demo");
    let settings = format!("package: {{ npm: '@corp/deploy-status-mcp', registry: '{url}' }}\n");
    owner.0.append("home/ship-demo/mcpgen.yaml", &settings);
    let instructions = owner.run_shell("ship-demo", "mcpgen package --format npm").stderr;
    assert_contains(&instructions, "win32-x64");
    assert_eq!(owner.publish_packages("ship-demo", &instructions), 3);

    let consumer = CleanEnvironment::new();
    consumer.0.write("home/.npmrc", empty_registry_config);
    consumer.assert_server_responds(&owner.0.resolve_path("home/ship-demo/mcp.json"));
    owner.run_shell("ship-demo", "mcpgen package --format skill");
    let script = owner.0.resolve_path("home/ship-demo/dist/ship-demo/scripts/run.sh");
    assert_contains(
        &CommandOutput::from_command(
            consumer.create_command("sh").arg(script).args(["call", "say_hello"]),
        )
        .assert_exit_code(0)
        .stdout,
        "Hello, world!",
    );

    // If the private registry is the default, the command needs no registry option.
    let project = create_starter("{ npm: '@corp/deploy-status-mcp' }");
    let consumer = CleanEnvironment::new();
    consumer.0.write("home/.npmrc", format!("registry={url}\n"));
    consumer.assert_server_responds(&project.resolve_path("mcp.json"));
    let run_npx =
        |flags: &[&str]| CommandOutput::from_command(consumer.create_command("npx").args(flags));
    assert_contains(
        &run_npx(&["-y", "@corp/deploy-status-mcp", "--wrong"]).assert_exit_code(2).stderr,
        "--wrong",
    );
    let missing_binary_output =
        run_npx(&["-y", "--omit=optional", "--cache=other", "@corp/deploy-status-mcp"]);
    assert_contains(
        &missing_binary_output.assert_exit_code(1).stderr,
        "which contains the binary, is not installed",
    );
}

#[test]
#[ignore = "requires Node"]
fn unsupported_platform_error_lists_supported_platforms() {
    let project = crate::package::create_project(crate::SPEC);
    run_package(&project, "npm --binary linux-x64=glibc").assert_exit_code(0);
    let tarball = fs::File::open(project.resolve_path("dist/ship-demo-mcp-1.2.0.tgz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(tarball)).unpack(project.root()).unwrap();
    project.write("riscv.js", "Object.defineProperty(process, 'arch', {value: 'riscv64'});");
    let mut node = Command::new("node");
    let output = CommandOutput::from_command(node.current_dir(project.root()).args([
        "-r",
        "./riscv.js",
        "package/launch.js",
    ]))
    .assert_exit_code(1);
    assert_contains(&output.stderr, "-riscv64 is not supported. There are builds for: ");
    assert_eq!(output.stdout, "");
}

#[test]
#[ignore = "requires Node"]
fn the_launcher_forwards_signals_and_exit_codes_and_leaves_no_orphan() {
    let project = create_starter("{}");
    // Simulates Windows, which has no `execve`.
    project.write("no-execve.js", "delete process.execve;");
    let run_launcher = |preload_flags: &[&str]| {
        let mut node = Command::new("node");
        node.env_remove("CARGO_TARGET_DIR")
            .current_dir(project.root())
            .args(preload_flags)
            .arg("npm/launch.js");
        node
    };
    assert_contains(
        &CommandOutput::from_command(&mut run_launcher(&[])).assert_exit_code(1).stderr,
        "cargo build --release",
    );
    // A wrapper script that records the server's process id.
    let runtime_path = env!("CARGO_BIN_EXE_mcpgen-runtime");
    let script = format!("#!/bin/sh\necho $$ > pid\nexec '{runtime_path}' manifest.json \"$@\"\n");
    project.write("target/debug/ship-demo", script);
    project.write("manifest.json", project.run_mcpgen(&["serve", "--print-manifest"]).stdout);
    assert_contains(
        &CommandOutput::from_command(&mut run_launcher(&[])).assert_exit_code(1).stderr,
        "chmod +x",
    );
    fs::set_permissions(
        project.resolve_path("target/debug/ship-demo"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();

    for preload_flags in [&[][..], &["-r", "./no-execve.js"]] {
        assert_eq!(
            CommandOutput::from_command(run_launcher(preload_flags).arg("--version"))
                .assert_exit_code(0)
                .stdout,
            "ship-demo 0.1.0\n"
        );
        CommandOutput::from_command(run_launcher(preload_flags).arg("--wrong")).assert_exit_code(2);
        for (name, exit_code, exit_signal) in [
            ("TERM", Some(0), None),
            ("INT", Some(0), None),
            ("HUP", Some(0), None),
            ("QUIT", None, Some(3)),
        ] {
            let mut client = Client::spawn(&mut run_launcher(preload_flags));
            assert_eq!(client.call_tool_ok("say_hello", json!({})), "Hello, world!");
            let server = project.read("pid");
            assert!(send_signal("0", server.trim()) && send_signal(name, client.child.id()));
            let status = client.child.wait().unwrap();
            assert_eq!(
                (status.code(), status.signal()),
                (exit_code, exit_signal),
                "{name} {preload_flags:?}"
            );
            assert!(
                !send_signal("0", server.trim()),
                "the server is still running after signal {name} with preload {preload_flags:?}"
            );
        }
    }
}

#[test]
#[ignore = "requires Node and mcpb"]
fn unpacked_bundle_runs_without_execute_permission() {
    let project = create_starter("{}");
    package_with_runtimes(&project, "mcpb");
    let run_mcpb = |args: &[&str]| {
        CommandOutput::from_command(Command::new("mcpb").current_dir(project.root()).args(args))
            .assert_exit_code(0)
    };
    run_mcpb(&["unpack", "dist/ship-demo-0.1.0.mcpb", "My Extensions"]);
    run_mcpb(&["validate", "My Extensions/manifest.json"]);
    let manifest = parse_json(&project.read("My Extensions/manifest.json"));
    let binary_path = project
        .resolve_path("My Extensions")
        .join(manifest["server"]["entry_point"].as_str().unwrap());
    assert_eq!(fs::metadata(&binary_path).unwrap().permissions().mode() & 0o100, 0o100);
    fs::set_permissions(binary_path, PermissionsExt::from_mode(0o644)).unwrap();
    CleanEnvironment::new()
        .assert_server_responds(&project.resolve_path("My Extensions/manifest.json"));
}

#[test]
#[ignore = "requires Node"]
fn skill_runs_as_a_server_and_as_a_script() {
    let (project, consumer) = (create_starter("{}"), CleanEnvironment::new());
    package_with_runtimes(&project, "skill");
    let skill_directory = consumer.0.resolve_path("home/.claude/skills/ship-demo");
    fs::create_dir_all(skill_directory.parent().unwrap()).unwrap();
    fs::rename(project.resolve_path("dist/ship-demo"), &skill_directory).unwrap();
    consumer.assert_server_responds(&skill_directory.join("mcp.json"));

    let run_skill_script = |args: &[&str]| {
        CommandOutput::from_command(
            consumer.create_command("sh").arg(skill_directory.join("scripts/run.sh")).args(args),
        )
    };
    assert_eq!(
        parse_json(&run_skill_script(&["tools"]).assert_exit_code(0).stdout)["result"]["tools"][0]
            ["name"],
        "say_hello"
    );
    let response =
        run_skill_script(&["call", "say_hello", "{\n\"name\": \"100% \\\"$HOME\\\\n\"}"])
            .assert_exit_code(0)
            .stdout;
    assert_eq!(parse_json(&response)["result"]["content"][0]["text"], "Hello, 100% \"$HOME\\n!");
    run_skill_script(&["call", "a\"b"]).assert_exit_code(2);
}

#[test]
#[ignore = "requires Node; slow: runs a release build"]
fn a_compiled_package_runs_and_its_binary_is_rejected_after_the_spec_changes() {
    let project = create_starter("{}");
    // Optimization would take minutes and is not under test.
    let unoptimized_profile = "[profile.release]\nopt-level = 0\nlto = false\ncodegen-units = 16\n";
    project.write(".cargo/config.toml", unoptimized_profile);
    assert_contains(
        &run_package(&project, "skill --compile").assert_exit_code(0).stderr,
        "Compiling ship-demo",
    );
    let consumer = CleanEnvironment::new();
    fs::create_dir(consumer.0.resolve_path("home/.opencode")).unwrap();
    symlink(project.resolve_path("dist"), consumer.0.resolve_path("home/.opencode/skills"))
        .unwrap();
    consumer.assert_server_responds(&project.resolve_path("dist/ship-demo/mcp.json"));

    let target_entry =
        fs::read_dir(project.resolve_path("dist/ship-demo/bin")).unwrap().next().unwrap().unwrap();
    let target = target_entry.file_name().into_string().unwrap();
    let arguments =
        format!("skill --out other --binary {target}=dist/ship-demo/bin/{target}/ship-demo");
    run_package(&project, &arguments).assert_exit_code(0);
    project.write("mcpgen.yaml", project.read("mcpgen.yaml").replace("say_hello", "greet"));
    assert_contains(
        &run_package(&project, &arguments).assert_exit_code(1).stderr,
        "a different manifest",
    );
}

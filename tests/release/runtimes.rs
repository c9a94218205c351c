//! Tests packages that contain `mcpgen-runtime` and a manifest file, and mcpgen's npm packages.

use std::env::consts::EXE_SUFFIX;
use std::{fs, process::Command};

use serde_json::json;

use crate::package::{create_headers, extract_tarball, read_tarball};
use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains, assert_contains_all,
};
use crate::{SPEC, create_npm_spec, parse_json};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn create_fake_runtime(kind: &str, version: &str) -> Vec<u8> {
    [&create_headers()[kind], format!("mcpgen-runtime-version:{version};").as_bytes()].concat()
}

/// A directory with the real `mcpgen`, and runtimes that each test installs. Cargo is unavailable.
struct Installation(Project);

impl Installation {
    fn new(name: &str) -> Self {
        let installation = Self(Project::named(&format!("installation-{name}")));
        installation.link_executable(env!("CARGO_BIN_EXE_mcpgen"), "mcpgen");
        installation
    }

    /// Creates a hard link, because copying is slow and a forked child process may inherit the
    /// copy's write descriptor.
    fn link_executable(&self, executable: &str, name: &str) {
        fs::hard_link(executable, self.0.resolve_path(&format!("{name}{EXE_SUFFIX}"))).unwrap();
    }

    fn write_host_runtime(&self, kind: &str, version: &str) {
        self.0.write(&format!("mcpgen-runtime{EXE_SUFFIX}"), create_fake_runtime(kind, version));
    }

    fn create_command(&self, project: &Project, arguments: &str) -> Command {
        let mut command = Command::new(self.0.resolve_path(&format!("mcpgen{EXE_SUFFIX}")));
        command.env("CARGO", self.0.resolve_path("absent")).env_remove("MCPGEN_RUNTIME_DIR");
        command.current_dir(project.root()).args(["package", "--format"]);
        command.args(arguments.split(' '));
        command
    }

    fn package_project(&self, project: &Project, arguments: &str) -> CommandOutput {
        CommandOutput::from_command(&mut self.create_command(project, arguments))
    }
}

#[test]
fn every_format_contains_the_unmodified_runtime_and_a_manifest() {
    let (installation, project) = (Installation::new("formats"), Project::new(SPEC));
    installation.write_host_runtime("static", VERSION);
    for format in ["npm", "mcpb", "skill", "docker"] {
        let mut command = installation.create_command(&project, format);
        CommandOutput::from_command(command.env("API_TOKEN", "a-secret-value")).assert_exit_code(0);
    }
    let runtime = create_fake_runtime("static", VERSION);
    for directory in ["dist/ship-demo/bin/linux-x64-musl", "dist/docker/amd64"] {
        assert_eq!(fs::read(project.resolve_path(directory).join("ship-demo")).unwrap(), runtime);
        let path = project.resolve_path(directory).join("mcpgen.manifest");
        let manifest = mcpgen::manifest_file::read_manifest(&path).unwrap();
        assert_eq!(
            Vec::from_iter(manifest.tools.iter().map(|tool| &*tool.name)),
            ["say_hello", "get_status"]
        );
    }
    let files = extract_tarball(&project, "ship-demo-mcp-linux-x64-musl");
    assert_eq!(files["package/bin/ship-demo"], (0o755, String::from_utf8_lossy_owned(runtime)));
    let (_, manifest) = &files["package/bin/mcpgen.manifest"];
    assert!(manifest.contains("env.API_TOKEN") && !manifest.contains("a-secret-value"));
    let bundle_file = fs::File::open(project.resolve_path("dist/ship-demo-1.2.0.mcpb")).unwrap();
    zip::ZipArchive::new(bundle_file)
        .unwrap()
        .by_name("bin/linux-x64-musl/mcpgen.manifest")
        .unwrap();
}

#[test]
fn the_real_runtime_behaves_like_a_compiled_server() {
    let (installation, project) = (Installation::new("real"), Project::new(SPEC));
    installation.link_executable(env!("CARGO_BIN_EXE_mcpgen-runtime"), "mcpgen-runtime");
    let paths = installation.package_project(&project, "skill").assert_exit_code(0).stdout;
    let manifest =
        project.resolve_path(paths.lines().find(|path| path.ends_with(".manifest")).unwrap());
    let create_command = || Command::new(manifest.with_file_name(format!("ship-demo{EXE_SUFFIX}")));
    let greeting = Client::spawn(&mut create_command()).call_tool_ok("say_hello", json!({}));
    assert_eq!(greeting, "Hello, world, from eu!");
    let [packaged_output, served_output] =
        [create_command(), project.create_server_command(ServerMode::Served)].map(|mut command| {
            CommandOutput::from_command(command.arg("--print-manifest")).assert_exit_code(0)
        });
    assert_eq!(packaged_output.stdout, served_output.stdout);
    // An argument cannot make the runtime serve another manifest.
    CommandOutput::from_command(create_command().arg(&manifest)).assert_exit_code(2);

    let mut bytes = fs::read(&manifest).unwrap();
    let index = memchr::memmem::find(&bytes, VERSION.as_bytes()).unwrap();
    fs::write(&manifest, &bytes[..bytes.len() / 2]).unwrap();
    let output = CommandOutput::from_command(&mut create_command()).assert_exit_code(1);
    assert_contains(&output.stderr, "cannot load the manifest");
    bytes[index] = b'9';
    fs::write(&manifest, bytes).unwrap();
    let output = CommandOutput::from_command(&mut create_command()).assert_exit_code(1);
    assert_contains(&output.stderr, "the manifest is from mcpgen 9");
}

#[test]
fn runtime_directory_precedence_is_flag_then_variable_then_bundled() {
    let (installation, project) = (Installation::new("directories"), Project::new(SPEC));
    installation.write_host_runtime("glibc", VERSION);
    let [mac_runtime, windows_runtime, arm_runtime] =
        ["mac", "windows", "arm"].map(|kind| create_fake_runtime(kind, VERSION));
    installation.0.write("runtimes/mcpgen-runtime-darwin-arm64", mac_runtime);
    project.write("variable/mcpgen-runtime-x86_64-pc-windows-gnu.exe", windows_runtime);
    project.write("flag/mcpgen-runtime-aarch64-unknown-linux-musl", arm_runtime);
    project.write("flag/mcpgen-runtime-aarch64-unknown-linux-musl.sha256", "ignored");
    let cases = [
        ("npm", "", "linux-x64, darwin-arm64."),
        ("npm", "variable", "linux-x64, win32-x64."),
        ("npm --runtime-dir flag", "variable", "linux-x64, linux-arm64-musl."),
    ];
    for (arguments, variable, platforms) in cases {
        let mut command = installation.create_command(&project, arguments);
        let output = CommandOutput::from_command(command.env("MCPGEN_RUNTIME_DIR", variable));
        assert_contains(
            &output.assert_exit_code(0).stderr,
            &format!("The package runs on {platforms}"),
        );
    }
    let files = extract_tarball(&project, "ship-demo-mcp-win32-x64");
    let expected =
        ["package/bin/mcpgen.manifest", "package/bin/ship-demo.exe", "package/package.json"];
    assert_eq!(Vec::from_iter(files.keys()), expected);

    // The runtime in `--runtime-dir` overrides the installed runtime for the same target.
    installation.write_host_runtime("glibc", "0.0.1");
    project.write("same/mcpgen-runtime-linux-x64", create_fake_runtime("static", VERSION));
    installation.package_project(&project, "npm --runtime-dir same").assert_exit_code(0);
    assert_contains(
        &installation.package_project(&project, "npm").assert_exit_code(1).stderr,
        "0.0.1",
    );
}

#[test]
fn invalid_runtimes_are_rejected() {
    let (installation, project) = (Installation::new("invalid"), Project::new(SPEC));
    let valid_runtime = create_fake_runtime("static", VERSION);
    project.write("old/mcpgen-runtime-darwin-arm64", create_fake_runtime("mac", "0.0.1"));
    project.write("foreign/mcpgen-runtime-linux-x64", &create_headers()["static"]);
    for path in [
        "mislabeled/mcpgen-runtime-win32-x64.exe",
        "unknown/mcpgen-runtime-plan9-x64",
        "twice/mcpgen-runtime-linux-x64",
        "twice/mcpgen-runtime-x86_64-unknown-linux-gnu",
    ] {
        project.write(path, &valid_runtime);
    }
    let cases = [
        ("npm", 1, "mcpgen-runtime is not installed in the same directory as mcpgen"),
        ("npm --runtime-dir old", 1, "is mcpgen-runtime 0.0.1, but mcpgen is"),
        ("npm --runtime-dir foreign", 1, "is not mcpgen-runtime"),
        (
            "npm --runtime-dir mislabeled",
            1,
            "specified for win32-x64, but it is built for linux-x64",
        ),
        ("npm --runtime-dir unknown", 1, "unknown target `plan9-x64`"),
        ("npm --runtime-dir twice", 1, "target linux-x64 is given twice"),
        ("npm --runtime-dir src", 1, "contains no file named mcpgen-runtime-TARGET"),
        ("npm --runtime-dir absent", 1, "cannot read the directory absent"),
        ("npm --binary linux-x64=twice/mcpgen-runtime-linux-x64", 1, "with --runtime-dir"),
        ("npm --runtime-dir old --compile", 2, "cannot be used with"),
    ];
    for (arguments, exit_code, message) in cases {
        let output = installation.package_project(&project, arguments).assert_exit_code(exit_code);
        assert_contains(&output.stderr, message);
    }
    assert!(!project.resolve_path("dist").exists());
}

#[test]
fn handlers_and_the_compile_flag_require_cargo() {
    let installation = Installation::new("cargo");
    installation.write_host_runtime("static", VERSION);
    for (project, flag) in [(Project::example("mixed"), ""), (Project::new(SPEC), " --compile")] {
        let output =
            installation.package_project(&project, &format!("npm{flag}")).assert_exit_code(1);
        assert_contains(&output.stderr, "requires cargo");
        installation.package_project(&project, &format!("docker{flag}")).assert_exit_code(0);
        assert_contains(&project.read("dist/Dockerfile"), "RUN cargo build");
    }
}

#[test]
fn a_skill_of_a_published_server_contains_runtimes_only_on_request() {
    let (installation, project) = (Installation::new("skill"), Project::new(&create_npm_spec()));
    project.write("all/mcpgen-runtime-darwin-arm64", create_fake_runtime("mac", VERSION));
    let manifest = project.resolve_path("dist/ship-demo/bin/darwin-arm64/mcpgen.manifest");
    installation.package_project(&project, "skill --runtime-dir all").assert_exit_code(0);
    assert!(manifest.exists());
    installation.package_project(&project, "skill").assert_exit_code(0);
    assert!(!manifest.exists());
}

#[test]
fn dockerfile_copies_the_runtime_from_the_printed_build_context() {
    let (installation, project) = (Installation::new("docker"), Project::new(SPEC));
    installation.write_host_runtime("mac", VERSION);
    assert_contains(
        &installation.package_project(&project, "docker").assert_exit_code(0).stderr,
        "builds the crate",
    );

    installation.write_host_runtime("static", VERSION);
    project.write("arm/mcpgen-runtime-linux-arm64", create_fake_runtime("arm", VERSION));
    let output =
        installation.package_project(&project, "docker --runtime-dir arm").assert_exit_code(0);
    assert_contains(&output.stderr, "docker build -f ./dist/Dockerfile -t ship-demo .\n");
    let dockerfile = project.read("dist/Dockerfile");
    assert_contains_all(&dockerfile, &["FROM alpine", "COPY dist/docker/${TARGETARCH}/ /app/\n"]);
    assert!(!dockerfile.contains("cargo"), "{dockerfile}");
    assert!(project.read("dist/Dockerfile.dockerignore").ends_with("*\n!dist/docker\n"));
    assert!(project.resolve_path("dist/docker/arm64/mcpgen.manifest").exists());
    installation.package_project(&project, "docker").assert_exit_code(0);
    assert!(!project.resolve_path("dist/docker/arm64/mcpgen.manifest").exists());

    let external_directory = Project::empty();
    let mut command = installation.create_command(&project, "docker --out");
    CommandOutput::from_command(command.arg(external_directory.root())).assert_exit_code(0);
    assert_contains(&external_directory.read("Dockerfile"), "COPY docker/${TARGETARCH}/ /app/\n");
}

#[test]
fn each_mcpgen_package_contains_every_runtime() {
    let project = Project::empty();
    for (target, kind) in
        [("aarch64-apple-darwin", "mac"), ("x86_64-pc-windows-msvc.exe", "windows")]
    {
        project.write(&format!("bin/mcpgen-{target}"), &create_headers()[kind]);
        project.write(&format!("bin/mcpgen-runtime-{target}"), create_fake_runtime(kind, VERSION));
    }
    assert_contains(
        &project.run_mcpgen(&["package-self", "bin"]).assert_exit_code(2).stderr,
        "--npm",
    );
    let arguments = ["package-self", "bin", "--npm", "@corp/tool"];
    project.run_mcpgen(&arguments).assert_exit_code(0);
    let read_package =
        |name| read_tarball(&project.resolve_path(&format!("dist/{name}-{VERSION}.tgz")));
    let expected = [
        "package/bin/mcpgen-runtime.exe",
        "package/bin/mcpgen.exe",
        "package/bin/runtimes/mcpgen-runtime-darwin-arm64",
        "package/package.json",
    ];
    assert_eq!(Vec::from_iter(read_package("corp-tool-win32-x64").into_keys()), expected);
    let launcher_manifest = parse_json(&read_package("corp-tool")["package/package.json"].1);
    assert_eq!(launcher_manifest["bin"], json!({"mcpgen": "launch.js"}));
    let dependencies = json!({"@corp/tool-darwin-arm64": VERSION, "@corp/tool-win32-x64": VERSION});
    assert_eq!(launcher_manifest["optionalDependencies"], dependencies);

    project.write("bin/mcpgen-linux-x64", &create_headers()["glibc"]);
    assert_contains(
        &project.run_mcpgen(&arguments).assert_exit_code(1).stderr,
        "has no mcpgen-runtime for linux-x64",
    );
}

//! A project in a temporary directory, served from its spec or compiled.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env::consts::EXE_SUFFIX, fs, sync::OnceLock};

use super::Client;

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn create_mcpgen_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpgen"));
    command
        .env("CARGO_TARGET_DIR", get_generated_target_directory())
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("MCP_STATE_DIR", generate_state_path())
        .env("NO_COLOR", "1");
    command
}

/// Returns a unique path, so that no test shares stored tokens with another test or with the user.
fn generate_state_path() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("state/{:x}", fastrand::u64(..)))
}

/// Returns the target directory that all generated crates share, so that dependencies build once.
pub fn get_generated_target_directory() -> PathBuf {
    let directory = get_repository_root().join("target").join("generated");
    fs::create_dir_all(&directory).unwrap();
    // On Windows a canonical path starts with `\\?\`, which C compilers reject.
    if cfg!(windows) { directory } else { directory.canonicalize().unwrap() }
}

/// Returns a Cargo command that is configured for the generated crate in `directory`.
pub fn create_cargo_command(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(directory).env("CARGO_TARGET_DIR", get_generated_target_directory());
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command
}

/// The exit status and output of a completed command.
#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn from_command(command: &mut Command) -> Self {
        let output = command
            .stdin(Stdio::null())
            .output()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            exit_code: output.status.code(),
            stdout: decode_text(&output.stdout),
            stderr: decode_text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn assert_exit_code(self, expected_code: i32) -> Self {
        assert_eq!(
            self.exit_code,
            Some(expected_code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerMode {
    Served,
    Compiled,
}

pub struct Project {
    directory: tempfile::TempDir,
    binary_path: OnceLock<PathBuf>,
}

impl Project {
    pub fn empty() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), binary_path: OnceLock::new() }
    }

    pub fn new(spec: &str) -> Self {
        let project = Self::empty();
        project.write("mcpgen.yaml", spec);
        project
    }

    /// Creates a project in the fixed directory `name`, which each test run reuses because a
    /// project in a `static` is never dropped.
    pub fn named(name: &str) -> Self {
        let parent_directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let _ = fs::remove_dir_all(parent_directory.join(name));
        let directory = tempfile::Builder::new()
            .prefix(name)
            .rand_bytes(0)
            .tempdir_in(parent_directory)
            .unwrap();
        Self { directory, binary_path: OnceLock::new() }
    }

    /// Copies the project `name` from `examples/`.
    pub fn example(name: &str) -> Self {
        let project = Self::empty();
        project.copy_directory_from(&get_repository_root().join("examples").join(name));
        project
    }

    pub fn copy_directory_from(&self, source_directory: &Path) {
        let mut directories = vec![source_directory.to_owned()];
        while let Some(directory) = directories.pop() {
            for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_file() {
                    self.write(
                        path.strip_prefix(source_directory).unwrap().to_str().unwrap(),
                        fs::read(&path).unwrap(),
                    );
                } else if !path.ends_with("target") {
                    directories.push(path);
                }
            }
        }
    }

    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.root().join(relative_path.replace('/', MAIN_SEPARATOR_STR))
    }

    pub fn write(&self, relative_path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(relative_path).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(relative_path), contents).unwrap();
    }

    pub fn append(&self, relative_path: &str, suffix: &str) {
        self.write(relative_path, self.read(relative_path) + suffix);
    }

    #[track_caller]
    pub fn read(&self, relative_path: &str) -> String {
        fs::read_to_string(self.resolve_path(relative_path)).unwrap()
    }

    /// Runs mcpgen in the project directory.
    pub fn run_mcpgen(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::from_command(create_mcpgen_command().current_dir(self.root()).args(args))
    }

    /// Generates and builds the crate once, denying warnings. The crate is optimized if the test
    /// binary is optimized.
    pub fn compile_server(&self) -> &Path {
        self.binary_path.get_or_init(|| {
            self.run_mcpgen(&["generate"]).assert_exit_code(0);
            let manifest: toml_edit::DocumentMut = self.read("Cargo.toml").parse().unwrap();
            let name = format!("{}{EXE_SUFFIX}", manifest["package"]["name"].as_str().unwrap());
            // Projects with the same name share an output path, so the binary is copied under the
            // build lock.
            let lock_file =
                fs::File::create(get_generated_target_directory().join("tests.lock")).unwrap();
            lock_file.lock().unwrap();
            // Updates the mtime, because Cargo could otherwise reuse a newer build of another
            // project with the same name.
            let library_file =
                fs::File::options().append(true).open(self.resolve_path("src/lib.rs")).unwrap();
            library_file.set_modified(std::time::SystemTime::now()).unwrap();
            let (profile, directory) =
                if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
            let build_arguments = ["build", "--locked", "--profile", profile];
            let build_output = CommandOutput::from_command(
                create_cargo_command(self.root()).args(build_arguments),
            )
            .assert_exit_code(0);
            assert!(!build_output.stderr.contains("warning"), "{}", build_output.stderr);
            let binary_path = self.resolve_path("target").join(&name);
            fs::create_dir_all(self.resolve_path("target")).unwrap();
            // The binary is renamed if possible: a process that another test forks could inherit a
            // copy's write descriptor, and executing the copy would then fail.
            let built_binary_path = get_generated_target_directory().join(directory).join(&name);
            fs::rename(&built_binary_path, &binary_path)
                .or_else(|_| fs::copy(&built_binary_path, &binary_path).map(drop))
                .unwrap();
            binary_path
        })
    }

    /// Returns the server's command, to which a test adds flags and variables.
    pub fn create_server_command(&self, mode: ServerMode) -> Command {
        if mode == ServerMode::Compiled {
            let mut command = Command::new(self.compile_server());
            command.env("MCP_STATE_DIR", generate_state_path());
            return command;
        }
        let mut command = create_mcpgen_command();
        command.arg("serve").arg(self.root());
        command
    }

    /// Starts the server over stdio, and returns an initialized client.
    pub fn connect(&self, mode: ServerMode, env: &[(&str, &str)]) -> Client {
        let mut client = Client::spawn(self.create_server_command(mode).envs(env.iter().copied()));
        client.initialize(serde_json::json!({}));
        client
    }
}

//! Measures the build time of a generated crate.

use std::{fs, time::Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::measurement::{measure_median, time_command};
use crate::support::{
    CommandOutput, Project, create_cargo_command, create_mcpgen_command, get_repository_root,
};

const HANDLER_SPEC: &str = r#"mcpgen: 1
name: edited
sources:
  api: { url: "https://bench.invalid" }
tools:
  get_thing: { description: Gets a thing., http: { path: /thing } }
  compute: { description: Computes a number., rust: true }
"#;
const HANDLER: &str = "use crate::inputs::compute::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, _: Context) -> Result<Reply> {
    Ok(json!(NUMBER).into())
}
";

pub fn benchmark_builds() {
    benchmark_cold_build();
    benchmark_handler_rebuild();
}

fn benchmark_cold_build() {
    let read_child_cpu_seconds = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1e3
    };
    let target_directory = tempfile::tempdir().unwrap();
    let mut command = create_cargo_command(&get_repository_root().join("examples/deploy-status"));
    command.args(["build", "--release", "--locked", "--target-dir"]).arg(target_directory.path());
    let (start_cpu_seconds, start_time) = (read_child_cpu_seconds(), Instant::now());
    CommandOutput::from_command(&mut command).assert_exit_code(0);
    let binary_bytes =
        fs::metadata(target_directory.path().join("release/deploy-status")).unwrap().len();
    println!(
        "Cold release build of deploy-status: {:.0} CPU s, {:.0} s, {:.1} MB",
        read_child_cpu_seconds() - start_cpu_seconds,
        start_time.elapsed().as_secs_f64(),
        binary_bytes as f64 / 1e6
    );
}

fn benchmark_handler_rebuild() {
    let project = Project::new(HANDLER_SPEC);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    let mut edit_count = 0;
    let mut edit_and_call_handler = || {
        edit_count += 1;
        project
            .write("src/handlers/compute.rs", HANDLER.replace("NUMBER", &edit_count.to_string()));
        let mut command = create_mcpgen_command();
        // The test suite's `CARGO_PROFILE_DEV_DEBUG` would make the build faster than a user's
        // build.
        command.env_remove("CARGO_PROFILE_DEV_DEBUG");
        time_command(command.current_dir(project.root()).args(["call", "compute"])).0
    };
    edit_and_call_handler();
    println!(
        "`mcpgen call` after editing a handler: {:.1} s",
        measure_median(5, edit_and_call_handler) / 1e3
    );
}

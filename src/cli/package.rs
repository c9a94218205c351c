//! `mcpgen package`, and `mcpgen package-self` for mcpgen's own releases.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::load::{ProjectArg, ProjectPaths};
use super::{generate, print_json, print_text};
use crate::package::{
    self, Binary, PackageFormat, PackageInput, PackageOutput, RUNTIME_NAME, Target,
};
use crate::project::{self, BuildProfile};
use crate::spec::{self, Package, Spec};
use crate::{codegen, manifest_file};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// The package format
    #[arg(long, value_enum)]
    format: PackageFormat,
    /// Also package each mcpgen-runtime-TARGET[.exe] in this directory [env: MCPGEN_RUNTIME_DIR]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["compile", "binary"])]
    runtime_dir: Option<PathBuf>,
    /// Package a release build of the generated crate instead of mcpgen-runtime. Requires cargo
    #[arg(long, conflicts_with = "binary")]
    compile: bool,
    /// Package a build of the generated crate, such as aarch64-apple-darwin=out/server. Repeat for
    /// each platform
    #[arg(long, value_name = "TARGET=PATH", value_parser = parse_binary_argument)]
    binary: Vec<(Target, PathBuf)>,
    /// The output directory [default: dist, in the project]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the files and the next steps as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct SelfArgs {
    /// The directory of mcpgen-TARGET[.exe] and mcpgen-runtime-TARGET[.exe] files
    binary_directory: PathBuf,
    /// The npm package's name, which the publisher must own
    #[arg(long, value_name = "NAME", value_parser = parse_npm_name)]
    npm: String,
    /// The source repository, which trusted publishing requires
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
    /// The output directory
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,
}

fn parse_binary_argument(text: &str) -> Result<(Target, PathBuf), String> {
    let (target, path) = text
        .split_once('=')
        .ok_or("expected TARGET=PATH, such as linux-x64=target/release/server")?;
    Ok((target.parse()?, path.into()))
}

fn parse_npm_name(name: &str) -> Result<String, &'static str> {
    let name = spec::is_npm_name(name).then(|| name.to_owned());
    name.ok_or("expected an npm package name, such as @corp/mcpgen")
}

pub fn run_package(args: Args) -> Result<ExitCode> {
    let project_paths = args.project.find_paths()?;
    let spec = project_paths.load_spec()?;
    let mut binaries = select_binaries(&args, &project_paths, &spec)?;
    package::sort_by_unique_target(&mut binaries)?;
    let output_directory =
        args.out.unwrap_or_else(|| project_paths.spec_file.with_file_name("dist"));
    let output = args.format.create_package(&PackageInput {
        manifest: &spec.manifest,
        package: &spec.package,
        binaries: &binaries,
        root: &project_paths.root,
        output_directory: &output_directory,
    })?;
    write_output(&output, &output_directory, args.json)
}

pub fn run_package_self(args: SelfArgs) -> Result<ExitCode> {
    let package =
        Package { npm: Some(args.npm), repository: args.repository, ..Package::default() };
    let output = package::package_mcpgen(&package, &args.binary_directory, &args.out)?;
    write_output(&output, &args.out, false)
}

fn write_output(output: &PackageOutput, directory: &Path, as_json: bool) -> Result<ExitCode> {
    package::write_package_files(directory, &output.files)?;
    let paths: Vec<_> =
        output.files.keys().map(|name| directory.join(name).display().to_string()).collect();
    if as_json {
        print_json(&serde_json::json!({"files": paths, "advice": output.instructions}))?;
    } else {
        print_text(paths.join("\n") + "\n")?;
        eprint!("{}", output.instructions);
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the binaries to package. If the list is empty, a skill runs the npm package and a
/// Dockerfile builds the crate.
fn select_binaries(args: &Args, project_paths: &ProjectPaths, spec: &Spec) -> Result<Vec<Binary>> {
    if !args.binary.is_empty() {
        return read_server_binaries(&args.binary, project_paths, spec);
    }
    // `mcp.json` and the tool names in `mcpgen.lock` must match the package.
    generate::generate_project(project_paths, spec)?;
    let has_handlers = spec.manifest.has_handlers();
    if has_handlers && args.runtime_dir.is_some() {
        eprintln!(
            "note: --runtime-dir is ignored, because {RUNTIME_NAME} cannot run Rust handlers"
        );
    }
    let has_binary_option = args.compile || args.runtime_dir.is_some();
    match args.format {
        PackageFormat::Skill if spec.package.npm.is_some() && !has_binary_option => Ok(Vec::new()),
        _ if !args.compile && !has_handlers => read_runtimes(args, spec),
        PackageFormat::Docker => Ok(Vec::new()),
        PackageFormat::Npm | PackageFormat::Mcpb | PackageFormat::Skill => {
            let name = &spec.manifest.name;
            eprintln!("Building {name} for this machine. The first build takes a few minutes.");
            Ok(vec![Binary::read(
                &project::build_binary(&project_paths.root, BuildProfile::Release)?,
                None,
            )?])
        }
    }
}

fn read_runtimes(args: &Args, spec: &Spec) -> Result<Vec<Binary>> {
    let variable = env::var_os("MCPGEN_RUNTIME_DIR").filter(|value| !value.is_empty());
    let directory = args.runtime_dir.clone().or(variable.map(PathBuf::from));
    let runtimes = package::read_runtimes(directory.as_deref())?;
    if args.format == PackageFormat::Docker && !runtimes.iter().any(Binary::is_for_linux) {
        eprintln!(
            "note: no {RUNTIME_NAME} for Linux is installed, so the Dockerfile builds the crate"
        );
        return Ok(Vec::new());
    }
    ensure!(
        !runtimes.is_empty(),
        "{RUNTIME_NAME} is not installed in the same directory as mcpgen\nInstall mcpgen again, pass --runtime-dir, or build the server with --compile."
    );
    let manifest_bytes = manifest_file::encode_manifest(&spec.manifest)?.leak();
    Ok(runtimes.into_iter().map(|runtime| runtime.with_manifest_file(manifest_bytes)).collect())
}

fn read_server_binaries(
    arguments: &[(Target, PathBuf)],
    project_paths: &ProjectPaths,
    spec: &Spec,
) -> Result<Vec<Binary>> {
    let manifest_hash = generate::with_codegen_input(project_paths, spec, codegen::hash_manifest);
    let read_binary = |(target, path): &(Target, PathBuf)| {
        let binary = Binary::read(path, Some(*target))?;
        binary.check_manifest_hash(&manifest_hash)?;
        Ok(binary)
    };
    arguments.iter().map(read_binary).collect()
}

//! Tests `package` with fake binaries that contain only an executable header and a manifest hash
//! stamp.

use std::collections::BTreeMap;
use std::{fs, io::Read, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, assert_contains};
use crate::{SPEC, create_npm_spec, parse_json};

const ALL_BINARIES: &str = "--binary x86_64-unknown-linux-gnu=glibc --binary linux-x64-musl=static \
    --binary aarch64-unknown-linux-musl=arm --binary darwin-arm64=mac --binary x86_64-pc-windows-msvc=windows";

fn create_header(fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    for (index, field) in fields {
        bytes[*index..index + field.len()].copy_from_slice(field);
    }
    bytes
}

/// Returns the header of each executable format, keyed by file name.
pub fn create_headers() -> BTreeMap<&'static str, Vec<u8>> {
    let elf_magic = (0, &b"\x7fELF\x02\x01"[..]);
    // One PT_INTERP program header at offset 64, with the loader's path at offset 128.
    let loader_fields: [(usize, &[u8]); 6] = [
        (32, &[64]),
        (54, &[56, 0, 1]),
        (64, &[3]),
        (72, &[128]),
        (96, &[20]),
        (128, b"/lib64/ld-linux.so.2"),
    ];
    let universal_header: [(usize, &[u8]); 2] =
        [(0, b"\xca\xfe\xba\xbe\0\0\0\x02\x01\0\0\x07"), (28, b"\x01\0\0\x0c")];
    BTreeMap::from([
        ("glibc", create_header(&[&[elf_magic, (18, &[0x3e])][..], &loader_fields].concat())),
        ("static", create_header(&[elf_magic, (18, &[0x3e])])),
        ("arm", create_header(&[elf_magic, (18, &[0xb7])])),
        ("mac", create_header(&[(0, b"\xcf\xfa\xed\xfe\x0c\0\0\x01")])),
        ("universal", create_header(&universal_header)),
        ("windows", create_header(&[(0, b"MZ"), (0x3c, &[128]), (128, b"PE\0\0\x64\x86")])),
    ])
}

pub fn create_project(spec: &str) -> Project {
    let project = Project::new(spec);
    write_fake_builds(&project);
    project
}

/// Writes fake binaries, whose manifest hash comes from the contents of `main.rs`.
fn write_fake_builds(project: &Project) {
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    for (name, header) in create_headers() {
        project.write(name, [header, project.read("src/main.rs").into_bytes()].concat());
    }
}

pub fn run_package(project: &Project, args: &str) -> CommandOutput {
    project.run_mcpgen(&Vec::from_iter(
        ["package", "--format"].into_iter().chain(args.split_whitespace()),
    ))
}

/// Returns the mode and contents of each file in the tarball of package `name` at `SPEC`'s version.
pub fn extract_tarball(project: &Project, name: &str) -> BTreeMap<String, (u32, String)> {
    read_tarball(&project.resolve_path(&format!("dist/{name}-1.2.0.tgz")))
}

pub fn read_tarball(path: &Path) -> BTreeMap<String, (u32, String)> {
    let file = fs::File::open(path).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    let entries = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        let path = entry.path().unwrap().display().to_string();
        (path, (entry.header().mode().unwrap(), String::from_utf8_lossy_owned(bytes)))
    });
    entries.collect()
}

fn read_bundle_manifest(project: &Project) -> Value {
    let mut zip_archive = zip::ZipArchive::new(
        fs::File::open(project.resolve_path("dist/ship-demo-1.2.0.mcpb")).unwrap(),
    )
    .unwrap();
    serde_json::from_reader(zip_archive.by_name("manifest.json").unwrap()).unwrap()
}

#[test]
fn mcp_json_is_portable_and_selects_a_private_registry() {
    let env =
        json!({"API_URL": "${API_URL}", "API_TOKEN": "${API_TOKEN}", "REGION": "${REGION:-}"});
    let registry_setting = "registry: 'https://npm.example.com/'";
    let cases = [
        ("{}".to_owned(), "ship-demo", json!([])),
        ("{ npm: '@corp/demo' }".to_owned(), "npx", json!(["-y", "@corp/demo"])),
        (
            format!("{{ npm: '@corp/demo', {registry_setting} }}"),
            "npx",
            json!(["-y", "--@corp:registry=https://npm.example.com/", "@corp/demo"]),
        ),
        (
            format!("{{ npm: demo, {registry_setting} }}"),
            "npx",
            json!(["-y", "--registry=https://npm.example.com/", "demo"]),
        ),
    ];
    for (package_settings, command, args) in cases {
        let project = Project::new(&format!("{SPEC}package: {package_settings}"));
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        let entry = json!({"command": command, "args": args, "env": env});
        assert_eq!(
            parse_json(&project.read("mcp.json")),
            json!({"mcpServers": {"ship-demo": entry}})
        );
        assert!(!project.resolve_path(".github").exists());
        // A README would recommend a package that is unpublished or owned by a third party.
        assert!(!project.resolve_path("npm/README.md").exists());
    }
}

#[test]
fn npm_output_has_a_launcher_and_a_package_per_platform() {
    let project = create_project(&create_npm_spec());
    let output = run_package(&project, &format!("npm {ALL_BINARIES}")).assert_exit_code(0);
    assert_contains(&output.stderr, "npm publish ./dist/corp-ship-demo-mcp-1.2.0.tgz\nClients");
    let launcher_files = extract_tarball(&project, "corp-ship-demo-mcp");
    assert_eq!(launcher_files["package/launch.js"].0, 0o755);
    assert_contains(&launcher_files["package/README.md"].1, r#""@corp/ship-demo-mcp""#);
    let manifest = parse_json(&launcher_files["package/package.json"].1);
    assert_eq!((&manifest["scripts"], &manifest["private"]), (&Value::Null, &Value::Null));
    let platforms = [
        ("linux-x64", "ship-demo", json!([["linux"], ["x64"], ["glibc"]])),
        ("linux-x64-musl", "ship-demo", json!([["linux"], ["x64"], ["musl"]])),
        ("linux-arm64-musl", "ship-demo", json!([["linux"], ["arm64"], null])),
        ("darwin-arm64", "ship-demo", json!([["darwin"], ["arm64"], null])),
        ("win32-x64", "ship-demo.exe", json!([["win32"], ["x64"], null])),
    ];
    assert_eq!(manifest["optionalDependencies"].as_object().unwrap().len(), platforms.len());
    for (platform, binary, expected) in platforms {
        assert_eq!(
            manifest["optionalDependencies"][format!("@corp/ship-demo-mcp-{platform}")],
            "1.2.0"
        );
        let files = extract_tarball(&project, &format!("corp-ship-demo-mcp-{platform}"));
        assert_eq!(files[&format!("package/bin/{binary}")].0, 0o755);
        let root_manifest = parse_json(&files["package/package.json"].1);
        assert_eq!(
            json!([root_manifest["os"], root_manifest["cpu"], root_manifest["libc"]]),
            expected,
            "{platform}"
        );
    }
}

/// No official package contains the registry's schema, so this test reimplements its rules.
#[test]
fn server_json_conforms_to_the_registrys_rules() {
    let spec = create_npm_spec().replace("What is running where.", &"部署 ".repeat(80));
    let project = create_project(&spec);
    run_package(&project, "npm --binary linux-x64=glibc").assert_exit_code(0);
    let mut server = parse_json(&project.read("dist/server.json"));
    let description_length = server["description"].take().as_str().unwrap().chars().count();
    assert!((90..=100).contains(&description_length), "{description_length}");
    let variables = json!([
        {"name": "API_URL", "description": "Base URL of the API", "isRequired": true, "isSecret": false},
        {"name": "API_TOKEN", "isRequired": true, "isSecret": true},
        {"name": "REGION", "default": "eu", "isRequired": false, "isSecret": false},
    ]);
    let expected = json!({
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        "name": "io.github.corp/ship-demo",
        "title": "ship-demo",
        "description": null,
        "version": "1.2.0",
        "packages": [{
            "registryType": "npm",
            "identifier": "@corp/ship-demo-mcp",
            "version": "1.2.0",
            "transport": {"type": "stdio"},
            "environmentVariables": variables,
        }],
    });
    assert_eq!(server, expected);
    let launcher = extract_tarball(&project, "corp-ship-demo-mcp");
    assert_eq!(parse_json(&launcher["package/package.json"].1)["mcpName"], server["name"]);
}

#[test]
fn bundle_declares_secrets_as_sensitive_settings() {
    let project = create_project(SPEC);
    run_package(&project, &format!("mcpb {ALL_BINARIES}")).assert_exit_code(0);
    let manifest = read_bundle_manifest(&project);
    let settings = manifest["user_config"].as_object().unwrap().iter();
    let settings: Value = settings
        .map(|(name, item)| json!([name, item["required"], item["sensitive"], item["default"]]))
        .collect();
    assert_eq!(
        settings,
        json!([
            ["API_URL", true, false, null],
            ["API_TOKEN", true, true, null],
            ["REGION", false, false, "eu"]
        ])
    );
    let config = &manifest["server"]["mcp_config"];
    assert_eq!(config["env"]["API_TOKEN"], "${user_config.API_TOKEN}");
    assert_eq!(
        config["platform_overrides"]["win32"],
        json!({"command": "${__dirname}/bin/win32-x64/ship-demo.exe", "args": []})
    );
    assert_eq!(manifest["compatibility"]["platforms"], json!(["linux", "darwin", "win32"]));
}

#[test]
fn a_skill_of_a_published_server_requires_no_binary() {
    let project = Project::new(
        &create_npm_spec()
            .replace("name: ship-demo", "name: ship_demo")
            .replace("What is running where.", r#"'Says "a: b" | c'"#),
    );
    run_package(&project, "skill").assert_exit_code(0);
    let skill_markdown = project.read("dist/ship-demo/SKILL.md");
    let front_matter: Value =
        serde_saphyr::from_str(skill_markdown.split("---\n").nth(1).unwrap()).unwrap();
    let description = r#"Says "a: b" | c Use it to: say hello, get status."#;
    assert_eq!(front_matter, json!({"name": "ship-demo", "description": description}));
    assert_contains(
        &skill_markdown,
        "| `say_hello` | name? | reads | Use this when you want to greet someone. |",
    );
    assert_eq!(project.read("dist/ship-demo/mcp.json"), project.read("mcp.json"));
    assert_contains(
        &project.read("dist/ship-demo/scripts/run.sh"),
        "exec npx -y @corp/ship-demo-mcp \"$@\"",
    );
}

#[test]
fn image_is_non_root_and_listens_only_with_authentication() {
    let unauthenticated_project = create_project(SPEC);
    run_package(&unauthenticated_project, "docker --compile").assert_exit_code(0);
    let dockerfile = unauthenticated_project.read("dist/Dockerfile");
    assert_contains(&dockerfile, "RUN cargo build --release --locked");
    assert!(
        dockerfile.ends_with("USER 65532:65532\nENTRYPOINT [\"/app/ship-demo\"]\n"),
        "{dockerfile}"
    );
    assert_contains(&unauthenticated_project.read("dist/Dockerfile.dockerignore"), "**/.env\n");
    assert_contains(
        &run_package(&unauthenticated_project, "docker --binary darwin-arm64=mac")
            .assert_exit_code(1)
            .stderr,
        "requires a Linux binary",
    );

    let authenticated_project = create_project(&format!(
        "{SPEC}serve: {{ auth: {{ bearer: '{{{{ env.API_TOKEN }}}}' }} }}"
    ));
    run_package(&authenticated_project, "docker --binary linux-x64=glibc").assert_exit_code(0);
    let dockerfile = authenticated_project.read("dist/Dockerfile");
    assert_contains(&dockerfile, "FROM debian");
    assert_contains(&dockerfile, r#"CMD ["--http", "0.0.0.0:8080"]"#);
    assert!(authenticated_project.resolve_path("dist/docker/amd64/ship-demo").is_file());
}

#[test]
fn packages_are_reproducible() {
    let reordered_binaries = ALL_BINARIES
        .rsplit("--binary")
        .filter(|item| !item.is_empty())
        .fold(String::new(), |arguments, item| arguments + " --binary" + item);
    let (first_project, second_project) = (create_project(SPEC), create_project(SPEC));
    for format in ["npm", "mcpb", "skill", "docker"] {
        let listed_files = run_package(&first_project, &format!("{format} {ALL_BINARIES}"))
            .assert_exit_code(0)
            .stdout;
        // Zip timestamps have a resolution of two seconds.
        std::thread::sleep(std::time::Duration::from_secs(if format == "mcpb" { 2 } else { 0 }));
        assert_eq!(
            run_package(&second_project, &format!("{format} {reordered_binaries}"))
                .assert_exit_code(0)
                .stdout,
            listed_files
        );
        for file in listed_files.lines() {
            assert!(
                fs::read(first_project.resolve_path(file)).unwrap()
                    == fs::read(second_project.resolve_path(file)).unwrap(),
                "{file}"
            );
        }
    }
}

#[test]
fn binary_must_match_its_target() {
    let project = create_project(SPEC);
    project.write("cut", b"\x7fELF\x02\x01");
    let cases = [
        (
            "darwin-arm64=glibc",
            1,
            "specified for darwin-arm64, but it is built for linux-x64 with glibc",
        ),
        ("linux-x64=arm", 1, "built for linux-arm64"),
        ("x86_64-unknown-linux-musl=glibc", 1, "with glibc"),
        ("win32-arm64=windows", 1, "built for win32-x64"),
        ("linux-x64=mcpgen.yaml", 1, "is not an executable"),
        ("linux-x64=cut", 1, "is not an executable"),
        ("linux-x64=absent", 1, "cannot read the binary absent"),
        ("linux-x64=glibc --binary x86_64-unknown-linux-gnu=static", 1, "given twice"),
        ("aarch64-linux-android=arm", 2, "unknown target"),
        ("glibc", 2, "expected TARGET=PATH"),
    ];
    for (binary, exit_code, cause) in cases {
        assert_contains(
            &run_package(&project, &format!("npm --binary {binary}"))
                .assert_exit_code(exit_code)
                .stderr,
            cause,
        );
    }
    assert!(!project.resolve_path("dist").exists());
    run_package(&project, "npm --binary darwin-x64=universal --binary darwin-arm64=universal")
        .assert_exit_code(0);
}

#[test]
fn binary_from_another_manifest_is_rejected_on_every_platform() {
    let write_tool =
        "  delete_all:\n    description: Deletes.\n    http: { method: DELETE, path: /all }\n";
    let project = create_project(&format!("{SPEC}{write_tool}"));
    for spec in [SPEC.to_owned(), SPEC.replace("1.2.0", "1.3.0") + write_tool] {
        project.write("mcpgen.yaml", spec);
        for binary in ["linux-x64=glibc", "darwin-arm64=mac", "win32-x64=windows"] {
            let output =
                run_package(&project, &format!("npm --binary {binary}")).assert_exit_code(1);
            assert_contains(&output.stderr, "was built from a different manifest");
        }
    }
    project.write("foreign", [&create_headers()["static"][..], b"ship-demo 1.3.0"].concat());
    let output = run_package(&project, "npm --binary linux-x64=foreign").assert_exit_code(1);
    assert_contains(&output.stderr, "foreign contains no manifest hash");
    assert!(!project.resolve_path("dist").exists());

    // Neither comments nor `package` settings are part of the manifest.
    project.write("mcpgen.yaml", format!("# A comment.\n{SPEC}{write_tool}package: {{ npm: a }}"));
    run_package(&project, "npm --binary linux-x64=glibc").assert_exit_code(0);
}

#[test]
fn manifest_hash_covers_embedded_files_but_not_their_line_endings() {
    let spec = format!(
        "{SPEC}resources:\n  guide: {{ uri: 'doc://guide', file: {{ embed: guide.txt }} }}\n"
    );
    let project = Project::new(&spec);
    project.write("guide.txt", "one\ntwo\n");
    write_fake_builds(&project);
    for (contents, exit_code) in [("one\r\ntwo\r\n", 0), ("one\nthree\n", 1)] {
        project.write("guide.txt", contents);
        run_package(&project, "npm --binary linux-x64=glibc").assert_exit_code(exit_code);
    }
}

#[test]
fn only_previously_packaged_files_are_replaced() {
    let project = create_project(SPEC);
    project.write("Dockerfile", "FROM mine");
    assert_contains(
        &run_package(&project, "docker --compile --out .").assert_exit_code(1).stderr,
        "Dockerfile was edited, or was not created by",
    );
    assert_eq!(project.read("Dockerfile"), "FROM mine");

    run_package(&project, "docker --compile").assert_exit_code(0);
    run_package(&project, "docker --binary linux-x64=glibc").assert_exit_code(0);
    project.write("dist/Dockerfile", "FROM mine");
    run_package(&project, "docker --compile").assert_exit_code(1);
}

#[test]
#[ignore = "requires shellcheck, mcpb, tsc and biome"]
fn packaged_files_pass_each_formats_validator() {
    for spec in [SPEC.to_owned(), create_npm_spec()] {
        let project = create_project(&spec);
        let run_command_line = |line: &str| {
            let mut argv = line.split(' ');
            CommandOutput::from_command(
                Command::new(argv.next().unwrap()).args(argv).current_dir(project.root()),
            )
            .assert_exit_code(0)
        };
        let binary_flags = if spec.contains("npm:") { "" } else { ALL_BINARIES };
        run_package(&project, &format!("skill {binary_flags}")).assert_exit_code(0);
        run_command_line("shellcheck dist/ship-demo/scripts/run.sh");
        run_package(&project, &format!("mcpb {ALL_BINARIES}")).assert_exit_code(0);
        run_command_line("mcpb unpack dist/ship-demo-1.2.0.mcpb bundle");
        run_command_line("mcpb validate bundle/manifest.json");
        run_command_line("biome lint --error-on-warnings npm");
        let types_directory = crate::find_executable("tsc").parent().unwrap().join("../@types");
        let strict_flags = "--allowJs --checkJs --strict --noEmit --module nodenext --types node";
        run_command_line(&format!(
            "tsc {strict_flags} --typeRoots {} npm/launch.js",
            types_directory.display()
        ));
    }
}

#[test]
fn json_output_lists_the_packaged_files() {
    let project = Project::new(&create_npm_spec());
    let output =
        project.run_mcpgen(&["package", "--format", "skill", "--json"]).assert_exit_code(0);
    let report = crate::parse_json(&output.stdout);
    assert_contains(&project.read(report["files"][0].as_str().unwrap()), "say_hello");
}

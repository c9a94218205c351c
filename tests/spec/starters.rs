//! Validates and tests every starter in `specs/`.

use std::{fs, path::PathBuf};

use crate::support::{CommandOutput, create_mcpgen_command, get_repository_root};

pub fn list_starter_paths() -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(get_repository_root().join("specs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

#[test]
fn starters_pass_strict_validation_and_their_tests() {
    for path in list_starter_paths() {
        assert!(
            !crate::load_valid_spec(&fs::read_to_string(&path).unwrap()).tests.is_empty(),
            "{path:?} has no tests"
        );
        CommandOutput::from_command(
            create_mcpgen_command().args(["validate", "--strict"]).arg(&path),
        )
        .assert_exit_code(0);
        CommandOutput::from_command(create_mcpgen_command().arg("test").arg(&path))
            .assert_exit_code(0);
    }
}

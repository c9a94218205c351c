//! Declares the embedded directories as build inputs, and sets linker options.

#[path = "src/runtime/launch/linker.rs"]
mod linker;

use std::env;

/// The default main thread stack size on Linux and macOS, which the nesting limits assume. The
/// Windows default is 1 MiB.
const MAIN_STACK_BYTES: usize = 8 * 1024 * 1024;

fn main() {
    // Without `rerun-if-changed`, a new file in an embedded directory would not trigger a rebuild.
    for directory in ["specs", "src/runtime", "templates"] {
        println!("cargo::rerun-if-changed={directory}");
    }
    linker::group_code_by_feature();
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let linker_flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={linker_flag}{MAIN_STACK_BYTES}");
    }
}

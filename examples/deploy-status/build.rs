// mcpgen creates this file if it is missing, and never changes it.

#[path = "src/runtime/launch/linker.rs"]
mod linker;

fn main() {
    linker::group_code_by_feature();
}

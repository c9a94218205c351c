//! Runs the examples in the docs, and checks their links.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::support::{
    Client, MockUpstream, Project, ServerMode, assert_contains_all, get_repository_root,
};

fn read_pages() -> Vec<(PathBuf, String)> {
    let files = [get_repository_root().to_owned(), get_repository_root().join("docs")]
        .into_iter()
        .flat_map(|directory| fs::read_dir(directory).unwrap());
    let pages = files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Returns the fenced code blocks in `page` that are tagged with `language`.
fn extract_code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn every_complete_spec_is_valid_and_passes_its_tests() {
    let mut checked_count = 0;
    for (path, page) in read_pages() {
        for spec in extract_code_blocks(&page, "yaml")
            .into_iter()
            .filter(|block| block.starts_with("mcpgen: 1"))
        {
            println!("{}:\n{spec}", path.display());
            let project = Project::new(spec);
            // A block that starts with `# NAME` is a file that the page's specs use.
            for (name, contents) in ["yaml", "graphql"]
                .into_iter()
                .flat_map(|language| extract_code_blocks(&page, language))
                .filter_map(|block| block.strip_prefix("# ")?.split_once('\n'))
            {
                project.write(name, contents);
            }
            project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
            if spec.contains("\ntests:") {
                project.run_mcpgen(&["test"]).assert_exit_code(0);
            }
            checked_count += 1;
        }
    }
    assert!(checked_count >= 10, "expected at least 10 specs, found {checked_count}");
}

#[test]
fn the_handler_example_compiles_and_runs() {
    let page = fs::read_to_string(get_repository_root().join("docs/handlers.md")).unwrap();
    let api = MockUpstream::json(json!({"order": 1}));
    let project = Project::new(
        &extract_code_blocks(&page, "yaml")[0].replace("https://shop.example.com", &api.url),
    );
    project.write("src/handlers/restock_item.rs", extract_code_blocks(&page, "rust")[0]);
    let mut client = Client::spawn(&mut project.create_server_command(ServerMode::Compiled));
    client.initialize(json!({"elicitation": {}}));
    let id = client
        .start_request("tools/call", json!({"name": "restock_item", "arguments": {"item": "tea"}}));
    let elicitation_request = client.receive_message();
    client.send(&json!({"jsonrpc": "2.0", "id": elicitation_request["id"], "result": {"action": "accept", "content": {"count": 3}}}));
    assert_eq!(client.wait_for_response(id)["result"]["structuredContent"], json!({"order": 1}));
    assert_eq!(
        (&*api.get_last_request().target, api.get_last_request().parse_json()),
        ("/items/tea/orders", json!({"count": 3}))
    );
}

#[test]
fn readme_shows_the_generated_code() {
    let page = fs::read_to_string(get_repository_root().join("README.md")).unwrap();
    let project = Project::new(extract_code_blocks(&page, "yaml")[0]);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert_contains_all(&project.read("src/tools.rs"), &extract_code_blocks(&page, "rust"));
}

/// Returns the URL fragment of each heading in `page`, as GitHub derives it.
fn list_heading_fragments(page: &str) -> Vec<String> {
    let prose_lines = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose_lines.filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_stripped_char =
        |character: char| !character.is_alphanumeric() && !"-_ ".contains(character);
    headings
        .map(|(_, title)| title.to_lowercase().replace(is_stripped_char, "").replace(' ', "-"))
        .collect()
}

#[test]
fn every_link_target_exists() {
    for (path, page) in read_pages() {
        let links = page.split("](").skip(1).filter_map(|remainder| remainder.split(')').next());
        for link in links.filter(|link| !link.contains(':')) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target_path =
                if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_fragment = || {
                list_heading_fragments(&fs::read_to_string(&target_path).unwrap())
                    .contains(&fragment.to_owned())
            };
            assert!(
                target_path.exists() && (fragment.is_empty() || has_fragment()),
                "{} links to {link}",
                path.display()
            );
        }
    }
}

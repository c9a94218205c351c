//! Tests the `file` action in a real directory with symlinks and a FIFO.

use std::{os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};

use crate::support::{Client, CommandOutput, Project, assert_contains};
use crate::{GUIDE_MARKDOWN, LOGO, for_each_mode, parse_json};

fn for_each_directory(check_directory: impl Fn(&mut Client, &Project)) {
    let project = Project::empty();
    for (path, contents) in [
        ("outside.txt", &b"PRIVATE"[..]),
        ("root/.env", b"PRIVATE"),
        ("root/.git/config", b"PRIVATE"),
        ("root/notes/a b.md", b"\xef\xbb\xbfhello\r\n"),
        ("root/notes/deep/字.md", b"\xff\xfeh\0i\0"),
        ("root/notes/.hidden.md", b"PRIVATE"),
        ("root/notes/code.ts", b"let a"),
        ("root/data.json", b"{ \"a\": 1.10 }"),
        ("root/logo.png", LOGO),
        ("root/large.txt", &[b'x'; 1001]),
    ] {
        project.write(path, contents);
    }
    (0..9).for_each(|index| project.write(&format!("root/many/{index}"), ""));
    for (target, link) in [
        ("../../outside.txt", "notes/out.md"),
        ("../.env", "notes/env.md"),
        ("a b.md", "notes/same.md"),
        (".", "notes/loop"),
        ("self", "self"),
        (".git", "git"),
        ("..", "up"),
        (project.resolve_path("root/notes/code.ts").to_str().unwrap(), "notes/inside"),
        (project.resolve_path("root/.env").to_str().unwrap(), "notes/inside-env"),
        (project.resolve_path("outside.txt").to_str().unwrap(), "absolute"),
    ] {
        symlink(target, project.resolve_path("root").join(link)).unwrap();
    }
    CommandOutput::from_command(
        Command::new("mkfifo").arg(project.resolve_path("root/notes/pipe.md")),
    )
    .assert_exit_code(0);
    for_each_mode(&[("FOLDER", project.resolve_path("root").to_str().unwrap())], |client| {
        check_directory(client, &project)
    });
}

fn build_path_input(path: &str) -> Value {
    json!({"path": path})
}

fn read_resource(client: &mut Client, uri: &str) -> Value {
    client.request_result("resources/read", json!({"uri": uri}))["contents"][0].take()
}

#[test]
fn a_file_is_returned_as_text_json_or_bytes_with_its_mime_type() {
    for_each_directory(|client, project| {
        assert_eq!(
            client.call_tool_ok("read_file", build_path_input("./notes/same.md")),
            "hello\r\n"
        );
        assert_eq!(client.call_tool_ok("read_file", build_path_input("notes/code.ts")), "let a");
        assert_eq!(client.call_tool_ok("read_file", build_path_input("notes/inside")), "let a");
        assert_eq!(
            client.call_tool_ok("read_file", build_path_input("many/0")),
            "The file is empty."
        );
        let absolute_path = project.resolve_path("root/data.json");
        assert_eq!(
            client.call_tool_ok("read_file", build_path_input(absolute_path.to_str().unwrap())),
            r#"{"a":1.10}"#
        );
        let image = json!({"type": "image", "data": "iVBORw0KGgoA/w==", "mimeType": "image/png"});
        assert_eq!(
            client.call_tool("read_file", build_path_input("logo.png"))["content"][0],
            image
        );
        assert_eq!(client.call_tool("get_logo", json!({}))["content"][0], image);
        assert_eq!(read_resource(client, "docs://guide")["text"], GUIDE_MARKDOWN);
        let note_resource = read_resource(client, "note://deep/%E5%AD%97");
        assert_eq!(
            (&note_resource["text"], &note_resource["mimeType"]),
            (&json!("hi"), &json!("text/markdown"))
        );
    });
}

#[test]
fn outside_hidden_special_and_oversized_files_are_rejected() {
    for_each_directory(|client, project| {
        for (requested_path, reason) in [
            ("../outside.txt", "outside the directory"),
            ("notes/../data.json", "outside the directory"),
            (project.resolve_path("outside.txt").to_str().unwrap(), "outside the directory"),
            ("notes/out.md", "target is outside"),
            ("up/outside.txt", "target is outside"),
            ("absolute", "target is outside"),
            (".env", "hidden"),
            (".absent", "hidden"),
            ("notes/env.md", "hidden"),
            ("notes/inside-env", "hidden"),
            ("git/config", "hidden"),
            ("notes/pipe.md", "not a regular file"),
            ("notes", "is a directory"),
            ("large.txt", "limit of 1000 bytes"),
            ("self", "Cannot read"),
            ("a\0b", "Cannot read"),
            ("data.json/x", "does not exist"),
        ] {
            assert_contains(
                &client.call_tool_err("read_file", build_path_input(requested_path)),
                reason,
            );
        }
        let traversal_response =
            client.send_request("resources/read", json!({"uri": "note://..%2Fnotes%2Fsame"}));
        assert_contains(&traversal_response["error"].to_string(), "outside the directory");
        assert_eq!(client.call_tool_ok("read_any", build_path_input("notes/env.md")), "PRIVATE");
        client.call_tool_err("read_any", build_path_input("notes/out.md"));
    });
}

#[test]
fn listings_contain_only_readable_entries() {
    for_each_directory(|client, _| {
        let listing = client.call_tool_ok("list_files", build_path_input("."));
        // The skipped entry is the symlink `self`, which points to itself.
        assert_contains(&listing, "not valid UTF-8: 1.");
        let root_listing = parse_json(listing.lines().next().unwrap());
        let names =
            Vec::from_iter(root_listing.as_array().unwrap().iter().map(|entry| &entry["name"]));
        assert_eq!(names, ["data.json", "large.txt", "logo.png", "many", "notes"]);
        let nested_listing =
            parse_json(&client.call_tool_ok("list_files", build_path_input("notes/deep/")));
        assert_eq!(
            nested_listing,
            json!([{"name": "字.md", "path": "notes/deep/字.md", "type": "file", "size": 6}])
        );
        assert_contains(
            &client.call_tool_ok("list_files", build_path_input("many")),
            "exceeds the limit of 8 entries",
        );
        for rejected_path in ["..", "up", "git", "data.json"] {
            client.call_tool_err("list_files", build_path_input(rejected_path));
        }
        let resource_list = client.request_result("resources/list", json!({}));
        let uris = Vec::from_iter(
            resource_list["resources"].as_array().unwrap().iter().map(|entry| &entry["uri"]),
        );
        assert_eq!(uris, ["docs://guide", "note://a%20b", "note://same", "note://deep/%E5%AD%97"]);
    });
    for_each_mode(&[], |client| {
        assert_contains(&client.call_tool_err("list_files", build_path_input(".")), "FOLDER")
    });
}

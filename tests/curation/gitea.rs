//! Curates tools from a real Gitea server's OpenAPI document, records their tests, and modifies the
//! document.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{
    CommandOutput, Project, assert_contains, assert_contains_all, create_mcpgen_command, wait_until,
};

const NOBODY_USER_ID: u32 = 65534;

struct Gitea {
    directory: Project,
    port: u16,
    server: Option<Child>,
}

impl Gitea {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut gitea = Self { directory: Project::empty(), port, server: None };
        let root = gitea.directory.root();
        let configuration = format!(
            "WORK_PATH = {0}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {0}/gitea.db\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n",
            root.display()
        );
        gitea.directory.write("app.ini", configuration);
        if root.metadata().unwrap().uid() == 0 {
            for path in [root.to_owned(), root.join("app.ini")] {
                chown(path, Some(NOBODY_USER_ID), None).unwrap();
            }
        }
        gitea.run_command("migrate");
        gitea.run_command("admin user create --username ada --random-password --email ada@example.com --must-change-password=false");
        gitea.server = Some(gitea.create_command("web").stdout(Stdio::null()).spawn().unwrap());
        wait_until("Gitea to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        gitea
    }

    fn create_command(&self, arguments: &str) -> Command {
        let (mut command, root) = (Command::new("gitea"), self.directory.root());
        command.uid(root.metadata().unwrap().uid()).current_dir(root).env("HOME", root);
        command.arg("--config").arg(root.join("app.ini")).args(arguments.split(' '));
        command
    }

    fn run_command(&self, arguments: &str) -> String {
        CommandOutput::from_command(&mut self.create_command(arguments)).assert_exit_code(0).stdout
    }

    /// Updates the database directly, because the API cannot set an issue's update time.
    fn backdate_issue(&self, issue_number: u32, day_count: u32) {
        let connection =
            rusqlite::Connection::open(self.directory.resolve_path("gitea.db")).unwrap();
        let statement =
            "UPDATE issue SET updated_unix = updated_unix - ? * 86400 WHERE \"index\" = ?";
        assert_eq!(connection.execute(statement, [day_count, issue_number]).unwrap(), 1);
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}

#[test]
#[ignore = "requires gitea"]
fn curated_tools_are_recorded_and_a_renamed_field_is_reported() {
    let gitea = Gitea::start();
    let output =
        gitea.run_command("admin user generate-access-token --username ada --scopes all --raw");
    let token = output.trim().lines().last().unwrap();
    let url = format!("http://127.0.0.1:{}", gitea.port);
    let download_project = Project::new(&format!(
        "mcpgen: 1\nname: downloader\nsources: {{ api: {{ url: '{url}' }} }}\n\
         tools: {{ get_document: {{ http: {{ path: /swagger.v1.json }}, limits: {{ result_chars: 9000000 }} }} }}"
    ));
    let document =
        download_project.run_mcpgen(&["call", "get_document"]).assert_exit_code(0).stdout;
    let project = Project::new(include_str!("gitea.yaml"));
    project.write("swagger.json", &document);
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
    let description =
        project.run_mcpgen(&["describe", "issue_list_issues"]).assert_exit_code(0).stdout;
    assert_contains_all(&description, &["before", "updated_at"]);

    let record_call = |arguments: &str, expected: &str| {
        let mut command = create_mcpgen_command();
        command
            .current_dir(project.root())
            .env("GITEA_URL", format!("{url}/api/v1"))
            .env("GITEA_ACCESS_TOKEN", token);
        command
            .args(["call", "--trace", "--record"])
            .args(arguments.replace('@', "owner=ada repo=notes").split(' '));
        let output = CommandOutput::from_command(&mut command).assert_exit_code(0);
        assert_contains(&output.stdout, expected);
        assert!(output.stderr.contains("response 1") && !output.stderr.contains(token));
    };
    for (arguments, expected) in [
        ("get_current_user", "ada@example.com"),
        ("create_repository name=notes", "Created ada/notes."),
        ("search_repositories q=note", "name,stars\nada/notes,0"),
        ("list_branches @", "[\"main\"]"),
        ("write_file @ filepath=docs/é.md text=first", "Created docs/é.md."),
        ("write_file @ filepath=docs/é.md text=naïve\nsecond", "Updated docs/é.md."),
        ("read_file @ filepath=docs/é.md", "naïve\nsecond"),
        ("list_commits @", "Initial commit"),
        ("create_label @ name=bug color=#ee0701", "\"id\":1"),
        ("create_issue @ title=Old labels=[1]", "Opened #1."),
        ("create_issue @ title=New labels=[1]", "Opened #2."),
        ("comment_on_issue @ index=2 body=Seen", "\"author\":\"ada\""),
    ] {
        record_call(arguments, expected);
    }
    gitea.backdate_issue(1, 45);
    record_call("list_stale_issues @", "bug:\n- #1 Old (45 days)\n");
    record_call("close_issue @ index=1", "#1 is closed.");
    assert!(!project.read("mcpgen.yaml").contains("#2 New"));
    drop(gitea);
    assert_contains(
        &project.run_mcpgen(&["test"]).assert_exit_code(0).stdout,
        "14 passed, 0 failed",
    );

    let changed_project = Project::empty();
    changed_project.copy_directory_from(project.root());
    let mut document: Value = document.parse().unwrap();
    let fields = document["definitions"]["Issue"]["properties"].as_object_mut().unwrap();
    let field = fields.remove("updated_at").unwrap();
    fields.insert("modified_at".to_owned(), field);
    changed_project.write("swagger.json", document.to_string());
    let line_index =
        project.read("mcpgen.yaml").lines().position(|line| line.contains("issue.updated_at"));
    let location = format!("mcpgen.yaml:{}:", line_index.unwrap() + 1);
    assert_contains_all(
        &changed_project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(1).stderr,
        &[&location, "updated_at"],
    );
    let report = project
        .run_mcpgen(&["diff", ".", changed_project.root().to_str().unwrap()])
        .assert_exit_code(1);
    assert_contains_all(&report.stdout, &["list_stale_issues", "updated_at"]);
}

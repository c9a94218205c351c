//! A real FastAPI app is imported from its own `/openapi.json`, and accepts the calls.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::{Project, ServerMode, assert_contains, get_repository_root};

struct AppProcess(Child);

impl Drop for AppProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "requires Python with fastapi and uvicorn"]
fn a_fastapi_app_accepts_nested_models_enums_a_form_an_upload_and_its_token() {
    let script_path = get_repository_root().join("tests/clients/bakery.py");
    let mut app =
        AppProcess(Command::new("python").arg(script_path).stdout(Stdio::piped()).spawn().unwrap());
    let url = BufReader::new(app.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let project = Project::empty();
    project
        .run_mcpgen(&["from-openapi", &format!("{url}/openapi.json"), "--out", "."])
        .assert_exit_code(0);

    let order = json!({
        "customer": {"name": "Zoë", "address": {"city": "Köln", "floor": null}},
        "lines": [{"item": {"kind": "cake", "layers": 3}, "size": "large"}, {"item": {"kind": "loaf", "sliced": true}, "size": "small"}],
    });
    let mut anonymous_client = project.connect(ServerMode::Served, &[]);
    assert_contains(&anonymous_client.call_tool_err("place_order", order.clone()), "BAKERY_LOGIN");
    let login_result = anonymous_client
        .call_tool("log_in", json!({"username": "ann", "password": "rye & salt+1"}));
    let token = login_result["structuredContent"]["access_token"].as_str().unwrap();

    let mut client = project.connect(ServerMode::Served, &[("BAKERY_LOGIN", token)]);
    let mut call_tool =
        |tool: &str, arguments| client.call_tool(tool, arguments)["structuredContent"].take();
    assert_eq!(call_tool("place_order", order.clone()), order);
    assert_eq!(
        call_tool(
            "find",
            json!({"size": "small", "tag": ["a b", "c,d"], "limit": null, "x-branch": "north"})
        ),
        json!({"size": "small", "tag": ["a b", "c,d"], "limit": null, "branch": "north"})
    );
    let photos = ["data:image/png;name=a.png;base64,iVBORw==", "plain"];
    assert_eq!(
        call_tool("upload", json!({"photos": photos, "caption": "crème"})),
        json!({"caption": "crème", "photos": [["a.png", "image/png", "89504e47"], ["photos", "application/octet-stream", "706c61696e"]]})
    );
    assert_contains(&client.call_tool_err("find", json!({"size": "huge"})), "`size` must be");
}

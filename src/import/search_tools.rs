//! Declares the four tools that `expose: search` lists instead of a large API's tools.

use crate::runtime::manifest::{Limits, SearchAction, Tool};

pub fn build_search_tools() -> [Tool; 4] {
    [build_search_tool(), build_describe_tool(), build_read_tool(), build_write_tool()]
}

fn build_search_tool() -> Tool {
    Tool::new("search_tools")
        .description(
            "Start here. This server has many more tools than it lists: search for the one that \
             does what you need. Gives the best matches first, each with its required arguments \
             and the tool to call it with.",
        )
        .input(
            r#"{"type":"object","properties":{
            "query":{"type":"string","minLength":1,"maxLength":1000,"description":"One thing to do, in a few words, such as `list a customer's invoices`"},
            "limit":{"type":"integer","minimum":1,"maximum":50,"default":10,"description":"How many matches to give"}
            },"required":["query"]}"#,
        )
        .open_world(false)
        .action(SearchAction::Search)
}

fn build_describe_tool() -> Tool {
    Tool::new("describe_tool")
        .description(
            "Gives the full description, input schema and result type of a tool that search_tools \
             found. Use it before you call that tool.",
        )
        .input(
            r#"{"type":"object","properties":{
            "name":{"type":"string","description":"The tool's name, from search_tools"}
            },"required":["name"]}"#,
        )
        .open_world(false)
        .action(SearchAction::Describe)
}

fn build_read_tool() -> Tool {
    build_invoke_tool("call_read_tool", SearchAction::CallRead).description(
        "Calls a read-only tool that search_tools found. Rejects a tool that is not read-only.",
    )
}

fn build_write_tool() -> Tool {
    build_invoke_tool("call_write_tool", SearchAction::CallWrite)
        .description("Calls a tool that search_tools found and that creates, changes or deletes.")
        .destructive(true)
}

fn build_invoke_tool(name: &'static str, action: SearchAction) -> Tool {
    Tool::new(name)
        .input(
            r#"{"type":"object","properties":{
            "name":{"type":"string","description":"The tool's name, from search_tools"},
            "arguments":{"type":"object","additionalProperties":true,"description":"The tool's arguments, as describe_tool gives them"},
            "select":{"type":"string","description":"A JMESPath expression that keeps only part of a JSON response, such as `items[].{id: id, name: name}`"}
            },"required":["name"]}"#,
        )
        // The timeout and concurrency limits are effectively disabled, because the target tool's
        // limits apply.
        .limits(Limits::new().timeout_ms(u32::MAX).concurrency(1 << 20))
        .action(action)
}

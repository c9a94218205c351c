//! Part of the build script: groups the executable's code by feature.
//!
//! On a page fault, Linux maps the surrounding 64 KiB of the executable. With the default function
//! order, nearly all code becomes resident. With grouping, a feature's code is not resident until
//! it is executed.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, fs, path::PathBuf};

/// Substrings of mangled symbol names, in which each identifier is length-prefixed. A function
/// belongs to the first group that it matches. An outdated name only increases memory use.
const SYMBOL_GROUPS: &[&str] = &[
    // Error paths.
    "5gimli 9addr2line 14rustc_demangle 12backtrace_rs 5Debug",
    // Manifest deserialization in a packaged server: JSON, optional sections, and the MessagePack
    // decoder, which always runs.
    "6IoRead 15PrettyFormatter 14___FieldVisitor*9rmp_serde 9rmp_serde*14___FieldVisitor",
    "9rmp_serde*10credential 10credential*9rmp_serde 9rmp_serde*5steps 5steps*9rmp_serde",
    "10CallerAuth*9rmp_serde 9rmp_serde*5OAuth 9rmp_serde*6Prompt*9___Visitor 9rmp_serde*3mcp",
    "9rmp_serde 9CrcReader 5crc32",
    // Command-line flags.
    "12clap_builder 8clap_lex 10StdoutLock 6invoke 5login",
    // Databases.
    "6sqlite 8rusqlite",
    "5mysql 11mysql_async 12mysql_common 10num_bigint 16curve25519_dalek 13ed25519_dalek 4sha2",
    "8postgres 17postgres_protocol 10stringprep",
    "3sql",
    "5redis 5store 8governor 10rate_limit 7combine",
    // The MCP client.
    "3mcp 10RoleClient 22streamable_http_client 15client_side_sse 19serde_path_to_error 21ClientInitializeError",
    // The HTTP server.
    "22streamable_http_server 11http_server 12multi_thread 16OneshotTransport 3sse 16server_side_http 9transport7metrics 4role*6Server",
    "4auth 12jsonwebtoken 12cookie_store 6cookie 7parsing 4otel 11quick_cache",
    // Other actions.
    "7runtime7command 12process_wrap 5tokio7process 7Command",
    "7cap_std 14cap_primitives 10mime_guess 7runtime4file",
    "6search 13response_type 13rust_stemmers",
    "11fancy_regex 14regex_automata 12regex_syntax 12aho_corasick 16jsonschema_regex 8Patterns 16BalancingContext",
    "5steps 7graphql 13input_request",
    // Optional HTTP client features.
    "11miniz_oxide 7zlib_rs 6flate2 9crc32fast 14VariantDecoder 5socks 17connect_via_proxy",
    "6rustls 12tokio_rustls 16rustls_pki_types 19rustls_native_certs 6webpki 5yasna 11certificate 4ring",
    // Expressions.
    "8jmespath 6engine6select 3csv",
    "9functions 7filters 10formatting 8argtypes 4sort 3num7flt2dec 3num7dec2flt 9container",
    "7strtime 5civil 5dates 4jiff4span 8friendly",
    // Messages other than a tool call.
    "10get_prompt 13read_resource 18elicitation_schema 10VecVisitor 11visit_bytes 5skill 4mrtr 23ElicitRequestParamsWire",
    "13ClientRequest*3ser9Serialize 12ClientResult*3ser9Serialize 13ServerRequest*3ser9Serialize",
    "4Icon 12DetailedTask 16FlatStructAccess 11mcp_headers 7set_val 11rand_chacha 7unicode 6anyhow",
    "22ContentRefDeserializer 19ContentDeserializer",
];

/// Functions that every server executes, regardless of the feature that their type arguments belong
/// to. Matched before [`SYMBOL_GROUPS`].
const COMMON_GROUPS: &[&str] = &[
    "7raw_vec 9hashbrown 4core4hash 7Display 9StyledStr*5Write 9drop_glue 9drop_slow 4drop4Drop",
    "7runtime4task 12Instrumented 7oneshot 3VechE 9from_elem 16extend_desugared 8VecDeque",
    "12ClientConfig 16default_provider 14CryptoProvider 7KxGroup 4From*10NamedGroup 14HttpsConnector 12LimitedCache 18root_hint_subjects",
    "8redirect 12reap_orphans 16FuturesUnordered 2rc*3new 15call_once_force 9functions4park 6traits6Source 4Peer*5Clone",
    "13from_function 11from_object 9DynObject3new Method*11Deserialize",
];

/// The symbols of C libraries are not mangled, so they are matched by file name.
const C_LIBRARIES: [&str; 2] = ["libring-", "liblibsqlite3_sys-"];

/// Emits the linker script only for a release build for Linux, with a linker that accepts the
/// script.
pub fn group_code_by_feature() {
    println!("cargo::rerun-if-changed=build.rs");
    if read_env_variable("PROFILE") != "release"
        || read_env_variable("CARGO_CFG_TARGET_OS") != "linux"
    {
        return;
    }
    let path = PathBuf::from(read_env_variable("OUT_DIR")).join("groups.ld");
    fs::write(&path, render_script()).expect("OUT_DIR is writable");
    let argument = format!("-T{}", path.display());
    if is_link_argument_accepted(&argument).unwrap_or(false) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

fn render_script() -> String {
    let render_groups = |groups: &[&str], suffix: &str| -> String {
        let render_group = |group: &&str| {
            let patterns = group.split(' ').map(|name| format!(".text.*{name}{suffix}"));
            format!("  *({})\n", Vec::from_iter(patterns).join(" "))
        };
        groups.iter().map(render_group).collect()
    };
    let library_patterns = C_LIBRARIES.map(|name| format!("  *{name}*(.text .text.*)\n")).concat();
    // `?*` excludes a match at the end of a symbol, which only names the crate that instantiated a
    // generic function.
    let groups = render_groups(COMMON_GROUPS, "*") + &render_groups(SYMBOL_GROUPS, "?*");
    let rodata_patterns = C_LIBRARIES.map(|name| format!("*{name}*(.rodata .rodata.*)")).join(" ");
    format!(
        "SECTIONS {{ .text.features : {{\n{groups}{library_patterns}}} }} INSERT AFTER .text;\n\
         SECTIONS {{ .rodata.features : {{ {rodata_patterns} *(.rodata.*11encoding_rs*) }} }} INSERT AFTER .rodata;\n"
    )
}

/// Tests `argument` by linking an empty program. Some linkers, such as mold and gold, cannot parse
/// the linker script.
fn is_link_argument_accepted(argument: &str) -> std::io::Result<bool> {
    let rust_flags = read_env_variable("CARGO_ENCODED_RUSTFLAGS");
    let mut compiler = Command::new(read_env_variable("RUSTC"))
        .args(rust_flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args([
            "--target",
            &read_env_variable("TARGET"),
            "--out-dir",
            &read_env_variable("OUT_DIR"),
        ])
        .args([&format!("-Clink-arg={argument}"), "-"])
        .stdin(Stdio::piped())
        .spawn()?;
    compiler.stdin.take().expect("stdin is piped").write_all(b"fn main() {}")?;
    Ok(compiler.wait()?.success())
}

fn read_env_variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

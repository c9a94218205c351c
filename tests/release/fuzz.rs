//! A mutated manifest file is rejected or loaded, without a panic or a large allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, fmt};

use fastrand::Rng;
use mcpgen::manifest_file::{append_checksum, decode_manifest, encode_manifest};
use mcpgen::runtime::manifest::{Pipeline, Step, Steps};
use mcpgen::runtime::{Env, Manifest, Tool, launch};
use mcpgen::spec;
use serde_json::{Value, json};

use crate::support::{assert_contains, collect_pointers, get_repository_root, run_fuzzer};

/// The maximum size of one allocation. serde preallocates at most 1 MiB for a list, regardless of
/// the declared length.
const MAX_ALLOCATION_BYTES: usize = 2 << 20;
/// MessagePack boundary values, and headers that declare the maximum length.
const MESSAGE_PACK_FRAGMENTS: [&[u8]; 12] = [
    b"\x00",
    b"\xa0",
    b"\xc0",
    b"\xc3",
    b"\x90",
    b"\xce\xff\xff\xff\xff",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xc9\xff\xff\xff\xff",
    b"\xdb\xff\xff\xff\xff",
    b"\xdd\xff\xff\xff\xff",
    b"\xdf\xff\xff\xff\xff",
];

thread_local! {
    static PEAK_ALLOCATION_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Records each thread's largest allocation, since with overcommit even a multi-gigabyte allocation
/// succeeds.
struct TrackingAllocator;

// SAFETY: both methods forward their arguments to `System`, and the counter does not allocate.
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK_ALLOCATION_BYTES.set(PEAK_ALLOCATION_BYTES.get().max(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

#[derive(Clone, Copy, Debug, PartialEq)]
enum MutationKind {
    /// Mutates the bytes of the packaged file.
    File,
    /// Mutates the bytes of the MessagePack payload, and recomputes the checksum.
    Payload,
    /// Mutates values in the JSON of `--print-manifest`.
    Json,
}

struct MutatedFile {
    kind: MutationKind,
    bytes: Vec<u8>,
}

impl fmt::Display for MutatedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.kind, self.bytes.escape_ascii())
    }
}

fn load_manifest(spec_path: &str) -> Manifest {
    let report =
        spec::load_spec(&get_repository_root().join(spec_path), &spec::LoadOptions::default());
    report.spec.unwrap().manifest
}

fn mutate_bytes(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.usize(1..4) {
        let index = rng.usize(..bytes.len());
        let source_index = rng.usize(..bytes.len());
        let (replaced_count, replacement) = match rng.u8(..8) {
            0..4 => (1, vec![bytes[index] ^ (1 << rng.u8(..8))]),
            4 | 5 => (1, rng.choice(MESSAGE_PACK_FRAGMENTS).unwrap().to_vec()),
            6 => (rng.usize(..40), bytes[source_index..].iter().take(40).copied().collect()),
            _ => (bytes.len(), vec![bytes[index]]),
        };
        bytes.splice(index..bytes.len().min(index + replaced_count), replacement);
    }
    bytes
}

fn mutate_json(mut json: Value, rng: &mut Rng) -> Vec<u8> {
    let mut pointers = Vec::new();
    collect_pointers(&json, "", &mut pointers);
    let [target_pointer, source] = [(); 2].map(|()| rng.choice(&pointers).unwrap());
    let boundary_values =
        [json!(null), json!(0), json!(u32::MAX), json!("{{"), json!([]), json!({})];
    let replacement = match (json.pointer(target_pointer).unwrap(), rng.bool()) {
        (Value::Array(items), true) => json!([&items[..], items].concat()),
        (_, true) => json.pointer(source).unwrap().clone(),
        (_, false) => rng.choice(boundary_values).unwrap(),
    };
    *json.pointer_mut(target_pointer).unwrap() = replacement;
    json.to_string().into_bytes()
}

/// Builds the state that a server builds at startup and on first use, without connecting to
/// sources.
fn build_server_state(manifest: Manifest) {
    let env = Env::from_lookup(&manifest.variables, |_| None);
    let Ok(state) = launch::create_state(manifest, launch::NO_HANDLERS, env) else { return };
    state.iter_tools().for_each(|tool| drop(state.compile_tool(tool)));
    state.iter_resources().for_each(|resource| drop(state.compile_resource(resource)));
    state.iter_prompts().for_each(|prompt| drop(state.compile_prompt(prompt)));
}

#[test]
fn mutated_manifests_never_panic_or_allocate_excessively() {
    let manifests = [
        "tests/generate/every_key/mcpgen.yaml",
        "tests/spec/authentication.yaml",
        "tests/spec/steps.yaml",
        "specs/weather.yaml",
    ]
    .map(load_manifest);
    let generate_file = |rng: &mut Rng| {
        let manifest = rng.choice(&manifests).unwrap();
        let kinds = [MutationKind::File, MutationKind::Payload, MutationKind::Json];
        let kind = rng.choice(kinds).unwrap();
        let bytes = match kind {
            MutationKind::File => mutate_bytes(encode_manifest(manifest).unwrap(), rng),
            MutationKind::Payload => {
                append_checksum(mutate_bytes(rmp_serde::to_vec(manifest).unwrap(), rng))
            }
            MutationKind::Json => mutate_json(json!(manifest), rng),
        };
        MutatedFile { kind, bytes }
    };
    let totals = run_fuzzer(600, generate_file, |file| {
        PEAK_ALLOCATION_BYTES.set(0);
        let load_result = decode_manifest(&file.bytes[..]).map(|manifest| {
            match file.kind {
                // A later mutation can revert an earlier mutation.
                MutationKind::File => {
                    assert!(
                        manifests.contains(&manifest),
                        "a corrupt manifest file was decoded without an error"
                    )
                }
                MutationKind::Payload => {}
                MutationKind::Json => {
                    manifest.tools.iter().for_each(|tool| drop(tool.input.properties()));
                    manifest.prompts.iter().for_each(|prompt| drop(prompt.input.properties()));
                }
            }
            build_server_state(manifest);
        });
        let allocation_bytes = PEAK_ALLOCATION_BYTES.get();
        assert!(allocation_bytes <= MAX_ALLOCATION_BYTES, "allocated {allocation_bytes} bytes");
        load_result.is_ok().into()
    });
    assert!(totals.accepted_count > totals.iteration_count / 20);
}

#[test]
fn each_kind_of_corruption_has_a_specific_error() {
    let manifest = load_manifest("specs/deploy-status.yaml");
    let bytes = encode_manifest(&manifest).unwrap();
    assert_eq!(decode_manifest(&bytes[..]).unwrap(), manifest);
    let mut corrupted_bytes = bytes.clone();
    corrupted_bytes[memchr::memmem::find(&bytes, b"/deploys/").unwrap() + 1] = b'r';
    let mut invalid_schema_manifest = json!(manifest);
    invalid_schema_manifest["tools"][0]["input"]["advertised"] = json!([]);
    for (file, cause) in [
        (Vec::new(), ""),
        (corrupted_bytes, "the manifest checksum does not match"),
        (bytes[..bytes.len() - 1].to_vec(), "the manifest checksum is missing"),
        (bytes.repeat(2), "the manifest has trailing bytes after its checksum"),
        (
            invalid_schema_manifest.to_string().into(),
            "the input or output schema of `list_environments` is not a JSON object",
        ),
    ] {
        let message = format!("{:#}", decode_manifest(&file[..]).unwrap_err());
        assert_contains(&message, &format!("the file is corrupt or incompatible: {cause}"));
    }
}

#[test]
fn steps_nested_deeper_than_a_spec_allows_are_rejected() {
    let decode_nested_steps = |depth| {
        let pipeline = (0..depth).fold(Pipeline::default(), |pipeline, _| {
            Pipeline::new(Steps::new().step(Step { pipeline, ..Step::default() }))
        });
        let tools = vec![Tool { pipeline, ..Tool::default() }];
        decode_manifest(&encode_manifest(&Manifest { tools, ..Manifest::default() }).unwrap()[..])
    };
    // A spec has at most 64 levels of YAML, and each level of nested steps uses two levels.
    decode_nested_steps(32).unwrap();
    assert_contains(&format!("{:#}", decode_nested_steps(100).unwrap_err()), "depth limit");
}

//! Patches the module so that it traps on demand. The released module has no such option.

use std::fs;

use prost::encoding::{decode_varint, encode_varint};
use serde_json::json;
use weir_integration::{Body, Gateway, HttpVersion, find_module, mcp, wait_until};

/// The patched callback. Only requests with trailers invoke it.
const CALLBACK: &[u8] = b"proxy_on_request_trailers";

const PREAMBLE_BYTES: usize = 8;
const IMPORTS: u8 = 2;
const EXPORTS: u8 = 7;
const CODE: u8 = 10;
const FUNCTION: usize = 0;
const NO_LOCALS: u8 = 0;
const UNREACHABLE: u8 = 0;
const I32_CONST: u8 = 0x41;
const CALL: u8 = 0x10;
const END: u8 = 0x0b;

/// Gives every worker the real module with one callback's code replaced. The new code passes an
/// invalid context id to the SDK, which panics.
pub fn upgrade_to_trapping_module(gateway: &mut Gateway) {
    let mut bytes = fs::read(find_module()).unwrap();
    let mut code = vec![NO_LOCALS, I32_CONST, 0, CALL];
    encode_varint(find_export_index(&bytes, b"proxy_on_log") as u64, &mut code);
    let body = find_callback_body(&bytes);
    let start = bytes.element_offset(&body[0]).unwrap();
    let end = start + body.len() - 1;
    bytes[start..end].fill(UNREACHABLE);
    bytes[start..start + code.len()].copy_from_slice(&code);
    bytes[end] = END;
    let path = gateway.get_temp_directory().join("trapping.wasm");
    fs::write(&path, bytes).unwrap();
    gateway.filter.set_module(&path);
    gateway.push_filter().unwrap();
}

/// Triggers a trap in the VM of the worker that accepts the request.
pub fn trigger_trap(gateway: &Gateway) {
    let traps = || gateway.read_log().matches("RuntimeError: unreachable").count();
    let before = traps();
    wait_until("a trap", || {
        let call = Body::new().chunk(mcp::build_call("trap", json!({})).to_string());
        // A worker that still waits for its new VM refuses the request before it can trap.
        _ = gateway
            .create_client()
            .http(HttpVersion::Two)
            .post(call.trailer("x-trap", "now"))
            .try_send();
        traps() > before
    });
}

fn find_callback_body(module: &[u8]) -> &[u8] {
    let mut imports = find_section(module, IMPORTS);
    let imported = imports.read_integer();
    for _ in 0..imported {
        let (_module, _name, kind, _type) = (
            imports.read_bytes(),
            imports.read_bytes(),
            imports.read_integer(),
            imports.read_integer(),
        );
        assert_eq!(kind, FUNCTION);
    }
    let index = find_export_index(module, CALLBACK);
    let mut code = find_section(module, CODE);
    let bodies: Vec<_> = (0..code.read_integer()).map(|_| code.read_bytes()).collect();
    bodies[index - imported]
}

fn find_export_index(module: &[u8], name: &[u8]) -> usize {
    let mut exports = find_section(module, EXPORTS);
    let mut entries = (0..exports.read_integer())
        .map(|_| (exports.read_bytes(), exports.read_integer(), exports.read_integer()));
    entries.find(|entry| entry.0 == name).unwrap().2
}

fn find_section(module: &[u8], id: u8) -> Reader<'_> {
    let mut sections = Reader(&module[PREAMBLE_BYTES..]);
    loop {
        let (found, contents) = (sections.read_integer(), sections.read_bytes());
        if found == usize::from(id) {
            return Reader(contents);
        }
    }
}

/// Reads WebAssembly integers and byte strings, which are encoded like protobuf varints.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn read_integer(&mut self) -> usize {
        decode_varint(&mut self.0).unwrap() as usize
    }

    fn read_bytes(&mut self) -> &'a [u8] {
        let length = self.read_integer();
        self.0.split_off(..length).unwrap()
    }
}

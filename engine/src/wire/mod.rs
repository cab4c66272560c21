//! The wire formats of MCP: HTTP headers, server-sent events, JSON and JSON-RPC.

pub mod gzip;
pub mod headers;
pub mod json;
pub mod method;
pub mod rpc;
pub mod simd;
pub mod sse;

/// The argument that carries a call's intent. It never reaches the server.
pub const INTENT_ARGUMENT: &str = "weir_intent";

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Returns the number of leading whitespace and byte order mark bytes. Each byte is classified
/// independently, so the result does not depend on chunk boundaries.
pub fn count_padding_bytes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| json::is_whitespace(byte) || BOM.contains(&byte)).count()
}

pub fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

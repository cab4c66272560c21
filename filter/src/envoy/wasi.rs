//! Environment variables and random numbers. Envoy provides these WASI calls, but `std` for
//! `wasm32-unknown-unknown` does not use them.

#![expect(unsafe_code, reason = "the imports take raw pointers")]

const SUCCESS: u32 = 0;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn environ_sizes_get(count: *mut usize, bytes: *mut usize) -> u32;
    fn environ_get(entries: *mut *mut u8, bytes: *mut u8) -> u32;
    fn random_get(bytes: *mut u8, length: usize) -> u32;
}

pub fn get_environment_variable(name: &str) -> Option<String> {
    let (mut count, mut length) = (0, 0);
    // SAFETY: the host writes one `usize` through each pointer.
    (unsafe { environ_sizes_get(&raw mut count, &raw mut length) } == SUCCESS).then_some(())?;
    let (mut entries, mut bytes) = (vec![std::ptr::null_mut(); count], vec![0; length]);
    // SAFETY: both buffers have the sizes that the host has just reported.
    (unsafe { environ_get(entries.as_mut_ptr(), bytes.as_mut_ptr()) } == SUCCESS).then_some(())?;
    let environment = String::from_utf8_lossy(&bytes);
    let mut pairs = environment.split('\0').filter_map(|entry| entry.split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
}

/// The `getrandom` backend that `.cargo/config.toml` selects for this crate and its dependencies.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    bytes: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    // SAFETY: `getrandom` passes a buffer of `length` bytes.
    let status = unsafe { random_get(bytes, length) };
    if status == SUCCESS { Ok(()) } else { Err(getrandom::Error::UNSUPPORTED) }
}

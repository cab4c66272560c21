//! Decodes a gzip response that a server sends despite `accept-encoding: identity`.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;

use crate::limits::MAX_MESSAGE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GzipError {
    Corrupt,
    /// One chunk decompressed to more than `MAX_MESSAGE_BYTES`.
    TooLarge,
}

pub struct GzipDecoder(MultiGzDecoder<BoundedBuffer>);

struct BoundedBuffer(Vec<u8>);

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_MESSAGE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Default for GzipDecoder {
    fn default() -> Self {
        Self(MultiGzDecoder::new(BoundedBuffer(Vec::new())))
    }
}

impl GzipDecoder {
    /// Returns all bytes that can be decoded so far, so a compressed event is not delayed.
    pub fn decode(&mut self, chunk: &[u8]) -> Result<Vec<u8>, GzipError> {
        let result = self.0.write_all(chunk).and_then(|()| self.0.flush());
        let decoded = std::mem::take(&mut self.0.get_mut().0);
        match result {
            Ok(()) => Ok(decoded),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(GzipError::TooLarge),
            Err(_) => Err(GzipError::Corrupt),
        }
    }
}

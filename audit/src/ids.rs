//! Text encodings of the record's numeric ids.

use std::{fmt, str::FromStr};

use crate::proto::{CallId, Id128};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected an id of 16 hex digits, a dash and a number")]
pub struct InvalidIdError;

impl fmt::Display for CallId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}-{}", self.origin, self.serial)
    }
}

impl FromStr for CallId {
    type Err = InvalidIdError;

    fn from_str(text: &str) -> Result<Self, InvalidIdError> {
        let (origin, serial) = text.split_once('-').ok_or(InvalidIdError)?;
        Ok(Self {
            origin: u64::from_str_radix(origin, 16).map_err(|_| InvalidIdError)?,
            serial: serial.parse().map_err(|_| InvalidIdError)?,
        })
    }
}

impl Id128 {
    /// Reads 32 hex digits, as in a trace id.
    pub fn from_hex(digits: &[u8]) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(digits, &mut bytes).ok()?;
        let id = u128::from_be_bytes(bytes);
        Some(Self { high: (id >> 64) as u64, low: id as u64 })
    }

    /// Reads a UUID, as in Envoy's `x-request-id`.
    pub fn from_uuid(uuid: &[u8]) -> Option<Self> {
        let groups = uuid.split(|&byte| byte == b'-');
        if !groups.clone().map(<[u8]>::len).eq([8, 4, 4, 4, 12]) {
            return None;
        }
        Self::from_hex(&groups.flatten().copied().collect::<Vec<_>>())
    }

    pub fn to_hex(self) -> String {
        format!("{:016x}{:016x}", self.high, self.low)
    }

    pub fn to_uuid(self) -> String {
        let mut text = self.to_hex();
        for offset in [20, 16, 12, 8] {
            text.insert(offset, '-');
        }
        text
    }
}

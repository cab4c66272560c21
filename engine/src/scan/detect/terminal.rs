//! Recognizes terminal control sequences, such as the colour code `ESC[32m`.

pub const ESCAPE: u8 = 0x1b;

/// Longer parameter strings are left in the text, so that a sequence cannot hide a value.
const MAX_PARAMETER_BYTES: usize = 48;
const MAX_PARAMETER_DIGITS: usize = 4;

/// How the escape character is written after a backslash in source code and in a Python `repr`.
const ESCAPE_LITERALS: [&[u8]; 4] = [b"x1b", b"x1B", b"033", b"e"];

pub struct ControlSequence {
    /// The length, excluding the first character.
    pub len: usize,
    /// True if the text after the sequence is not displayed next to the text before it.
    pub moves_cursor: bool,
}

/// Parses the sequence that starts with the decoded character `first` and continues in `rest`.
#[inline]
pub fn parse_control_sequence(first: u32, rest: &[u8]) -> Option<ControlSequence> {
    let body = match u8::try_from(first).ok()? {
        ESCAPE => rest,
        b'\\' => ESCAPE_LITERALS.iter().find_map(|literal| rest.strip_prefix(*literal))?,
        _ => return None,
    };
    let prefix_len = rest.len() - body.len();
    let parameters = match body {
        // `tput sgr0` selects the default character set before it resets the colour.
        [b'(', b'B', ..] => {
            return Some(ControlSequence { len: prefix_len + 2, moves_cursor: false });
        }
        [b'[', parameters @ ..] => parameters,
        _ => return None,
    };
    let mut digit_count = 0;
    for (index, byte) in parameters.iter().take(MAX_PARAMETER_BYTES).enumerate() {
        match byte {
            b'0'..=b'9' if digit_count < MAX_PARAMETER_DIGITS => digit_count += 1,
            b';' | b':' | b'?' => digit_count = 0,
            b'A'..=b'K' | b'S' | b'T' | b'f' | b'h' | b'l' | b'm' | b's' | b'u' => {
                let moves_cursor = !matches!(byte, b'm' | b'K');
                return Some(ControlSequence { len: prefix_len + index + 2, moves_cursor });
            }
            _ => break,
        }
    }
    None
}

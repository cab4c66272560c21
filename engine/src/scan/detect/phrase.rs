//! Makes phrase patterns insensitive to spacing. The build script also includes this file.

/// The separators that are allowed between the letters and words of a phrase.
const SPACING: &str = r"[\s_*-]*";

/// Returns `pattern` with optional `SPACING` before each letter and instead of each space.
pub fn allow_spacing(pattern: &str) -> String {
    let mut output = String::new();
    let mut chars = pattern.chars().peekable();
    while let Some(char) = chars.next() {
        let closer = match char {
            '[' => Some(']'),
            '(' if chars.peek() == Some(&'?') => Some(':'),
            _ => None,
        };
        match char {
            ' ' | '_' => output += &format!("(?:{SPACING})"),
            'a'..='z' => output += &format!("(?:{SPACING}{char})"),
            '\\' => output.extend([char].into_iter().chain(chars.next())),
            _ => output.push(char),
        }
        while let Some(inner) = closer.and_then(|_| chars.next()) {
            output.push(inner);
            if inner == '\\' {
                output.extend(chars.next());
            } else if Some(inner) == closer {
                break;
            }
        }
    }
    output
}

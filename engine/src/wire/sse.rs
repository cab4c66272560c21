//! Byte-level framing of server-sent events. A line ends with CR, LF or CRLF.

use std::{borrow::Cow, ops::Range};

use memchr::memchr2;

/// Finds frame boundaries in a chunked stream. A frame is an event, or a comment or line terminator
/// between events, which a server may send as a keepalive.
#[derive(Default)]
pub struct FrameBoundaryFinder {
    in_event: bool,
    in_line: bool,
    after_cr: bool,
}

impl FrameBoundaryFinder {
    /// Returns the length of the prefix of `chunk` that completes the current frame. The caller
    /// passes the remainder to the next call.
    pub fn find(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut offset = 0;
        while let Some(&byte) = chunk.get(offset) {
            let ends_crlf = std::mem::replace(&mut self.after_cr, byte == b'\r') && byte == b'\n';
            if matches!(byte, b'\r' | b'\n') {
                offset += 1;
                let is_blank_line = !ends_crlf && !std::mem::take(&mut self.in_line);
                if is_blank_line || !self.in_event {
                    self.in_event = false;
                    return Some(offset);
                }
            } else {
                self.in_event |= !self.in_line && byte != b':';
                self.in_line = true;
                offset += memchr2(b'\r', b'\n', chunk.get(offset..)?)?;
            }
        }
        None
    }
}

/// One frame, parsed with the same rules as MCP clients use.
pub struct Event<'a> {
    frame: &'a [u8],
    pub name: &'a [u8],
    pub has_id: bool,
    /// True if a line starts with a byte order mark.
    pub has_bom: bool,
    /// The data lines, joined by line feeds.
    pub data: Cow<'a, [u8]>,
    /// The byte range from the start of the first data line to the end of the last.
    data_lines: Option<Range<usize>>,
}

impl<'a> Event<'a> {
    pub fn parse(frame: &'a [u8]) -> Self {
        let mut event = Self {
            frame,
            name: b"",
            has_id: false,
            has_bom: false,
            data: b"".into(),
            data_lines: None,
        };
        for (span, line) in iter_lines(frame) {
            event.has_bom |= line.starts_with(super::BOM);
            match (parse_field(line), &mut event.data_lines) {
                ((b"event", value), _) => event.name = value,
                ((b"id", _), _) => event.has_id = true,
                ((b"data", value), None) => {
                    (event.data, event.data_lines) = (value.into(), Some(span))
                }
                ((b"data", value), Some(lines)) => {
                    event.data.to_mut().push(b'\n');
                    event.data.to_mut().extend_from_slice(value);
                    lines.end = span.end;
                }
                _ => {}
            }
        }
        event
    }

    /// Returns this event with its data replaced by `data`. All other fields are preserved.
    pub fn with_data(&self, data: Vec<u8>) -> Vec<u8> {
        let (before, after) = self.split_around_data();
        build_frame(before, data, after)
    }

    /// Returns this event with its data lines replaced by one comment line.
    pub fn with_comment(&self, comment: &str) -> Vec<u8> {
        let (before, after) = self.split_around_data();
        [&before, &b":"[..], comment.as_bytes(), after].concat()
    }

    /// Returns the other lines up to the last data line, and the bytes after that line.
    fn split_around_data(&self) -> (Vec<u8>, &'a [u8]) {
        let Range { start, end } = self.data_lines.clone().unwrap_or_default();
        let part = |span| self.frame.get(span).unwrap_or_default();
        let mut before = part(0..start).to_vec();
        for (_, line) in
            iter_lines(part(start..end)).filter(|(_, line)| parse_field(line).0 != b"data")
        {
            before.extend_from_slice(line);
            before.push(b'\n');
        }
        (before, part(end..self.frame.len()))
    }
}

/// Builds the frame in the allocation of `data`, which may be too large to copy.
fn build_frame(mut before: Vec<u8>, mut data: Vec<u8>, after: &[u8]) -> Vec<u8> {
    if memchr2(b'\r', b'\n', &data).is_some() {
        let mut joined = Vec::with_capacity(data.len());
        for (index, (_, line)) in iter_lines(&data).enumerate() {
            joined.extend_from_slice(if index > 0 { b"\ndata: " } else { b"" });
            joined.extend_from_slice(line);
        }
        data = joined;
    }
    before.extend(*b"data: ");
    data.reserve_exact(before.len() + after.len());
    data.splice(0..0, before);
    data.extend_from_slice(after);
    data
}

/// Iterates over the non-empty lines and their byte ranges.
fn iter_lines(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let mut start = 0;
    memchr::memchr2_iter(b'\r', b'\n', bytes).chain([bytes.len()]).filter_map(move |end| {
        let span = std::mem::replace(&mut start, end + 1)..end;
        bytes.get(span.clone()).filter(|line| !line.is_empty()).map(|line| (span, line))
    })
}

/// Splits a line into name and value. Clients differ on where they accept a byte order mark, so
/// one is skipped on every line.
fn parse_field(line: &[u8]) -> (&[u8], &[u8]) {
    let line = super::strip_bom(line);
    let (name, value) = super::headers::split_once(line, b':').unwrap_or((line, b""));
    (name, value.strip_prefix(b" ").unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_frames(stream: &[u8], chunk_size: usize) -> Vec<String> {
        let (mut finder, mut frames, mut frame) =
            (FrameBoundaryFinder::default(), Vec::new(), Vec::new());
        for mut chunk in stream.chunks(chunk_size) {
            while let Some(length) = finder.find(chunk) {
                frame.extend(&chunk[..length]);
                frames.push(String::from_utf8(std::mem::take(&mut frame)).unwrap());
                chunk = &chunk[length..];
            }
            frame.extend(chunk);
        }
        frames
    }

    #[test]
    fn frames_end_at_the_earliest_boundary_for_every_chunk_size() {
        let expected = [
            ": hi\n",
            "a\r\n: b\r\nc\r\n\r",
            "\n",
            "d\r\r",
            "\r",
            "e\n\n",
            "\n",
            "f\r\n\n",
            "g\n\r",
        ];
        let stream = expected.concat() + "open\r\n";
        for chunk_size in 1..=stream.len() {
            assert_eq!(split_frames(stream.as_bytes(), chunk_size), expected, "{chunk_size}");
        }
    }

    #[test]
    fn data_is_joined_and_replaced_without_losing_other_fields() {
        let event = Event::parse(b"event: m\rdata:{\r\nid: 7\ndata\ndata:  }\r\nretry: 5\r\n\r");
        assert_eq!((event.name, event.has_id, &*event.data), (&b"m"[..], true, &b"{\n\n }"[..]));
        let replaced = event.with_data(b"[\n]".into());
        assert_eq!(replaced, b"event: m\rid: 7\ndata: [\ndata: ]\r\nretry: 5\r\n\r");
    }
}

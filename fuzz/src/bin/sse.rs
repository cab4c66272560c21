//! Compares SSE framing and parsing with a direct implementation of the standard's algorithm.

#![no_main]

use weir_engine::wire::{
    BOM,
    sse::{Event, FrameBoundaryFinder},
};

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let expected_frames = split_frames(stream, stream.len().max(1));
    assert!(stream.starts_with(&expected_frames.concat()));
    for size in [1, 2, 5] {
        assert_eq!(split_frames(stream, size), expected_frames);
    }

    let events = expected_frames.iter().map(|frame| Event::parse(frame));
    let with_data: Vec<_> = events.filter(|event| !event.data.is_empty()).collect();
    let data: Vec<_> = with_data.iter().map(|event| event.data.to_vec()).collect();
    assert_eq!(data, list_event_data(stream));

    for event in with_data {
        let replaced = event.with_data(b"{\n}".into());
        assert_eq!(list_event_data(&replaced), [b"{\n}"]);
        let reparsed = Event::parse(&replaced);
        assert_eq!((reparsed.name, reparsed.has_id), (event.name, event.has_id));
    }
});

fn split_frames(stream: &[u8], chunk_size: usize) -> Vec<Vec<u8>> {
    let (mut finder, mut frames) = (FrameBoundaryFinder::default(), vec![Vec::new()]);
    for mut chunk in stream.chunks(chunk_size) {
        while let Some(length) = finder.find(chunk) {
            frames.last_mut().unwrap().extend(chunk.split_off(..length).unwrap());
            frames.push(Vec::new());
        }
        frames.last_mut().unwrap().extend(chunk);
    }
    frames.pop();
    frames
}

/// Returns the data of each event that has any. Like the filter, it skips a BOM on any line.
fn list_event_data(mut stream: &[u8]) -> Vec<Vec<u8>> {
    let (mut events, mut data) = (Vec::new(), Vec::<&[u8]>::new());
    while let Some(end) = stream.iter().position(|byte| b"\r\n".contains(byte)) {
        let line = &stream[..end];
        stream = stream[end..].strip_prefix(b"\r\n").unwrap_or(&stream[end + 1..]);
        if line.is_empty() {
            events.push(std::mem::take(&mut data).join(&b'\n'));
        }
        match line.strip_prefix(BOM).unwrap_or(line).strip_prefix(b"data") {
            Some([b':', b' ', value @ ..] | [b':', value @ ..] | value @ []) => data.push(value),
            _ => {}
        }
    }
    events.retain(|data| !data.is_empty());
    events
}

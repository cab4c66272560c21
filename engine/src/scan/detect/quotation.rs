//! Tracks Markdown code fences, inside which an injection phrase is reported as a quoted example.

use memchr::memchr2_iter;

use super::window::Window;

/// The fence state of one text. Offsets passed to its methods must not decrease. It reads each byte
/// once, however many phrases match.
#[derive(Default)]
pub struct FenceTracker {
    /// The offset in the whole text at which the search for fences continues.
    search_offset: usize,
    /// The offset in the whole text of the next fence, if it has been found but not yet passed.
    next_fence: Option<usize>,
    is_open: bool,
}

impl FenceTracker {
    /// Returns whether `offset` of `window` is between an opening and a closing fence.
    pub fn is_fenced(&mut self, window: &Window<'_>, offset: usize) -> bool {
        self.advance(window, offset);
        self.is_open && self.next_fence.is_some()
    }

    /// Passes every fence before `offset` of `window`.
    pub fn advance(&mut self, window: &Window<'_>, offset: usize) {
        loop {
            self.next_fence = self.next_fence.or_else(|| self.find_next_fence(window));
            if self.next_fence.take_if(|fence| *fence < window.offset + offset).is_none() {
                return;
            }
            self.is_open = !self.is_open;
        }
    }

    fn find_next_fence(&mut self, window: &Window<'_>) -> Option<usize> {
        let start = self.search_offset.saturating_sub(window.offset);
        let is_fence = |&offset: &usize| {
            let (before, after) = window.text.split_at_checked(offset).unwrap_or_default();
            // A fence starts a line or a JSON string, and is indented inside a list.
            (after.starts_with(b"```") || after.starts_with(b"~~~"))
                && matches!(
                    before.iter().rev().take(12).find(|&&byte| byte != b' '),
                    None | Some(b'\n' | b'"')
                )
        };
        let offsets = memchr2_iter(b'`', b'~', window.text.get(start..)?);
        let fence = offsets.map(|offset| start + offset).find(is_fence);
        // The last two bytes may start a fence that the next window completes.
        let resume =
            fence.map_or(window.text.len().saturating_sub(2).max(start), |fence| fence + 3);
        self.search_offset = window.offset + resume;
        fence.map(|fence| window.offset + fence)
    }
}

//! Builds the output for one chunk. Unlike `Edits`, it reuses the allocation of the first
//! replacement, which is usually a complete message.

pub(super) struct Splicer<'a> {
    input: &'a [u8],
    /// The length of the input that has been processed.
    offset: usize,
    /// The length of the input that `output` covers.
    copied: usize,
    output: Option<Vec<u8>>,
}

impl<'a> Splicer<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, offset: 0, copied: 0, output: None }
    }

    /// Consumes the next `length` bytes of input, which are kept if `replacement` is `None`.
    pub fn advance(&mut self, length: usize, replacement: Option<Vec<u8>>) {
        let kept = self.input.get(self.copied..self.offset).unwrap_or_default();
        self.offset += length;
        let Some(replacement) = replacement else { return };
        self.copied = self.offset;
        match &mut self.output {
            None if length == 0 && replacement.is_empty() && kept.is_empty() => {}
            None if kept.is_empty() => self.output = Some(replacement),
            output => {
                let output = output.get_or_insert_default();
                output.reserve_exact(if replacement.len() > output.len() {
                    kept.len() + replacement.len()
                } else {
                    0
                });
                output.extend_from_slice(kept);
                output.extend_from_slice(&replacement);
            }
        }
    }

    /// Returns the output, or `None` if it equals the input.
    pub fn finish(self) -> Option<Vec<u8>> {
        let mut output = self.output?;
        let rest = self.input.get(self.copied..).unwrap_or_default();
        output.reserve_exact(rest.len());
        output.extend_from_slice(rest);
        Some(output)
    }
}

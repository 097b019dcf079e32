//! Splits a log into chunks of whole lines that can be scanned independently.

use std::io::{self, BufRead, BufReader, Read};

use super::dialects::FormatSelector;
use super::line::non_empty;
use super::scan::TextChunk;
use crate::import::Input;
use crate::import::input::MAX_LINE_BYTES;

const CHUNK_BYTES: u64 = 512 << 10;

pub struct ChunkReader {
    text: Box<dyn BufRead + Send>,
    /// The formats in effect at the start of the next chunk.
    formats: FormatSelector,
    /// These two are detected from the first chunk.
    line_end: Option<u8>,
    has_user_agents: Option<bool>,
}

impl ChunkReader {
    pub fn new(input: Input, formats: FormatSelector) -> Self {
        Self { text: Box::new(BufReader::new(input.into_utf8(None))), formats, line_end: None, has_user_agents: None }
    }

    /// A line over [`MAX_LINE_BYTES`] is truncated, and so counts as malformed.
    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let (text, mut chunk) = (&mut self.text, Vec::with_capacity(CHUNK_BYTES as usize + 4_096));
        text.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        let end = *self.line_end.get_or_insert_with(|| {
            if chunk.contains(&b'\r') && !chunk.trim_ascii_end().contains(&b'\n') { b'\r' } else { b'\n' }
        });
        let start = memchr::memrchr(end, &chunk).map_or(0, |last| last + 1);
        text.take((MAX_LINE_BYTES + 1 - (chunk.len() - start)) as u64).read_until(end, &mut chunk)?;
        if chunk.len() - start > MAX_LINE_BYTES && !chunk.ends_with(&[end]) {
            chunk.truncate(start + 1);
            text.skip_until(end)?;
        }
        if end == b'\r' {
            chunk.iter_mut().filter(|byte| **byte == end).for_each(|byte| *byte = b'\n');
        }
        Ok(chunk)
    }

    fn attach_formats(&mut self, bytes: Vec<u8>) -> TextChunk {
        let formats = self.formats.clone();
        for start in
            memchr::memmem::find_iter(&bytes, b"#Fields:").filter(|&start| start == 0 || bytes[start - 1] == b'\n')
        {
            let line = bytes[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
            self.formats.apply_directive(&String::from_utf8_lossy(line));
        }
        let has_user_agents = *self.has_user_agents.get_or_insert_with(|| {
            let has_agent =
                |line| self.formats.parse(line).is_some_and(|(_, line)| line.user_agent.and_then(non_empty).is_some());
            String::from_utf8_lossy(&bytes).lines().any(has_agent)
        });
        TextChunk { bytes, formats, has_user_agents }
    }
}

impl Iterator for ChunkReader {
    type Item = io::Result<TextChunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_chunk().map(|bytes| (!bytes.is_empty()).then(|| self.attach_formats(bytes))).transpose()
    }
}

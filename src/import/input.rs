//! Input streams: decompression, line-ending normalization and size limits.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, bail};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub const BUFFER_BYTES: usize = 256 << 10;

/// The decompressed bytes of a file.
pub struct Input {
    pub name: String,
    pub reader: Box<dyn BufRead + Send>,
}

impl Input {
    /// `raw` may be plain, gzip or zstd.
    pub fn new(name: &str, raw: impl Read + Send + 'static) -> anyhow::Result<Self> {
        let mut raw = Self { name: name.into(), reader: Box::new(BufReader::with_capacity(BUFFER_BYTES, raw)) };
        let decoder: Box<dyn Read + Send> = match raw.peek(4)?[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(raw.reader)),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(zstd::Decoder::with_buffer(raw.reader)?)
            }
            [0xd0, 0xcf, 0x11, 0xe0] => {
                bail!(
                    "{name} is a workbook in Excel's old format, or has a password. Save it as .xlsx or CSV, without one"
                )
            }
            [b'B', b'Z', b'h', b'1'..=b'9'] | [0xfd, b'7', b'z', b'X'] => {
                bail!(
                    "{name} is compressed with bzip2 or xz. Decompress it into standard input, and give `-` as the file"
                )
            }
            _ => return Ok(raw),
        };
        Ok(Self { name: raw.name, reader: Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder)) })
    }

    /// Returns the first `byte_count` bytes without consuming them.
    pub fn peek(&mut self, byte_count: u64) -> anyhow::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.reader
            .by_ref()
            .take(byte_count)
            .read_to_end(&mut head)
            .with_context(|| format!("cannot read {}", self.name))?;
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(io::Cursor::new(head.clone()).chain(rest));
        Ok(head)
    }

    /// Transcodes to UTF-8 from `encoding`, or from the encoding that a byte-order mark names.
    pub fn into_utf8(self, encoding: Option<&'static Encoding>) -> impl Read + Send {
        // UTF-8 passes through unchanged, so that invalid bytes are rejected later and not replaced.
        let encoding = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.reader)
    }
}

/// Converts every line ending to `\n`, and fails on a line longer than [`MAX_LINE_BYTES`].
pub struct LineNormalizer<R> {
    inner: R,
    after_return: bool,
    line: u64,
    line_bytes: usize,
    /// A read has returned end of file.
    pub is_at_eof: bool,
}

impl<R: Read> LineNormalizer<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, after_return: false, line: 1, line_bytes: 0, is_at_eof: false }
    }
}

impl<R: Read> Read for LineNormalizer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max_length = buffer.len().min(BUFFER_BYTES);
        loop {
            let mut length = self.inner.read(&mut buffer[..max_length])?;
            if length == 0 {
                let ending: &[u8] = if std::mem::take(&mut self.line_bytes) > 0 { b"\n" } else { b"" };
                self.is_at_eof = ending.is_empty();
                return { ending }.read(buffer);
            }
            if self.after_return || memchr::memchr(b'\r', &buffer[..length]).is_some() {
                let mut kept = 0;
                for index in 0..length {
                    let byte = buffer[index];
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += usize::from(!(self.after_return && byte == b'\n'));
                    self.after_return = byte == b'\r';
                }
                length = kept;
            }
            let text = &buffer[..length];
            if self.line_bytes + memchr::memchr(b'\n', text).unwrap_or(length) > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("line {} is over the limit of 1 MiB", self.line)));
            }
            self.line += memchr::memchr_iter(b'\n', text).count() as u64;
            self.line_bytes = memchr::memrchr(b'\n', text).map_or(self.line_bytes + length, |last| length - last - 1);
            if length > 0 {
                return Ok(length);
            }
        }
    }
}

/// Fails after `limit` bytes, so that an unterminated record cannot exhaust memory.
pub struct LimitedReader<R> {
    inner: R,
    limit: usize,
    used: usize,
}

impl<R: Read> LimitedReader<R> {
    pub fn new(inner: R, limit: usize) -> Self {
        Self { inner, limit, used: 0 }
    }

    /// Resets the byte count. Call it after each record.
    pub fn reset(&mut self) {
        self.used = 0;
    }

    pub fn is_exceeded(&self) -> bool {
        // A parser reads ahead by up to a buffer.
        self.used > self.limit + BUFFER_BYTES
    }

    pub fn get_ref(&self) -> &R {
        &self.inner
    }
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_exceeded() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.inner.read(buffer).inspect(|length| self.used += length)
    }
}

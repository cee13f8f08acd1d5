//! The zstd stream that `perf record -z` spreads over its records, and never ends.

use std::io::{self, Read};

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// The header of an empty block that ends a frame, and room for a checksum, which goes unchecked.
const LAST_BLOCK: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
const LONGEST_FRAME_HEADER: usize = 18;

/// Yields what the bytes pushed so far unpack to, one block at a time.
#[derive(Default)]
pub(super) struct Inflater {
    decoder: FrameDecoder,
    packed: Vec<u8>,
    consumed: usize,
    is_closed: bool,
    window: u64,
}

impl Inflater {
    pub fn push(&mut self, bytes: &[u8]) {
        self.packed.drain(..std::mem::take(&mut self.consumed));
        self.packed.extend_from_slice(bytes);
    }

    /// The most unpacked bytes that it holds back until more follow.
    pub fn window(&self) -> u64 {
        self.window
    }

    /// Ends the stream once it has run dry. Returns how many bytes make no whole block.
    pub fn close(&mut self) -> usize {
        self.is_closed = true;
        self.packed.len() - self.consumed
    }

    /// Decodes a frame's header or a block. Returns false if there is too little input.
    fn advance(&mut self) -> Result<bool, ruzstd::decoding::errors::FrameDecoderError> {
        let mut input = &self.packed[self.consumed..];
        let one_block = BlockDecodingStrategy::UptoBlocks(1);
        if self.decoder.is_finished() {
            if input.len() < LONGEST_FRAME_HEADER {
                return Ok(false);
            }
            self.window = window_size(input);
            self.decoder.reset(&mut input)?;
        } else if block_size(input).is_some_and(|size| size <= input.len()) {
            self.decoder.decode_blocks(&mut input, one_block)?;
        } else if self.is_closed {
            // The decoder holds back its window until the frame ends.
            self.decoder.decode_blocks(&LAST_BLOCK[..], one_block)?;
            input = &[];
        } else {
            return Ok(false);
        }
        self.consumed = self.packed.len() - input.len();
        Ok(true)
    }
}

/// The window of the frame that `header` starts (RFC 8878, 3.1.1.1.2). A frame of a single
/// segment states none, but it ends, and so holds nothing back.
fn window_size(header: &[u8]) -> u64 {
    match *header {
        [_, _, _, _, flags, window, ..] if flags & 1 << 5 == 0 => {
            (8 + u64::from(window & 7)) << (7 + (window >> 3))
        }
        _ => 0,
    }
}

/// The size of the block that `bytes` start with (RFC 8878, 3.1.1.2).
fn block_size(bytes: &[u8]) -> Option<usize> {
    let &[low, middle, high] = bytes.first_chunk()?;
    let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
    let is_one_repeated_byte = header >> 1 & 3 == 1;
    Some(3 + if is_one_repeated_byte { 1 } else { header >> 3 })
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error| io::Error::other(format!("its compressed records are damaged: {error}"));
        while self.decoder.can_collect() == 0 {
            if !self.advance().map_err(damaged)? {
                return Ok(0);
            }
        }
        self.decoder.read(buffer)
    }
}

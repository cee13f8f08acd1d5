//! The iterator over the instructions in some bytes.

use crate::{DecodeError, Decoder, Inst};

/// The instructions that are decoded at a time. Moving one that was only just stored, field by
/// field, makes the processor wait for longer than it took to decode.
const BATCH: usize = 16;

impl<'a> Decoder<'a> {
    /// The instructions in `bytes`, which lie at `address`. What does not decode is an item too.
    pub fn iter<'b>(&self, bytes: &'b [u8], address: u64) -> Instructions<'a, 'b> {
        Instructions {
            decoder: self.clone(),
            bytes,
            address,
            ahead: [Err(DecodeError::Truncated); BATCH],
            next: BATCH,
        }
    }
}

/// An instruction, or bytes that are none, and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded<'b> {
    /// The address of its first byte.
    pub address: u64,
    /// Its bytes.
    pub bytes: &'b [u8],
    /// What they decode to.
    pub inst: Result<Inst, DecodeError>,
}

/// The iterator of [`Decoder::iter`].
#[derive(Clone, Debug)]
pub struct Instructions<'a, 'b> {
    decoder: Decoder<'a>,
    bytes: &'b [u8],
    address: u64,
    /// From `next` on, what the start of `bytes` decodes to.
    ahead: [Result<Inst, DecodeError>; BATCH],
    next: usize,
}

impl Instructions<'_, '_> {
    #[inline(never)]
    fn decode_ahead(&mut self) {
        let mut rest = self.bytes;
        for outcome in &mut self.ahead {
            if rest.is_empty() {
                break;
            }
            if outcome.is_err() {
                *outcome = Ok(Inst::default());
            }
            let Ok(inst) = outcome else { continue };
            let size = self
                .decoder
                .decode_into(rest, inst)
                .unwrap_or_else(|error| {
                    *outcome = Err(error);
                    self.decoder.skip(rest)
                });
            rest = &rest[size..];
        }
        self.next = 0;
    }
}

impl<'b> Iterator for Instructions<'_, 'b> {
    type Item = Decoded<'b>;

    #[inline(always)]
    fn next(&mut self) -> Option<Decoded<'b>> {
        self.bytes.first()?;
        if self.next == BATCH {
            self.decode_ahead();
        }
        let (address, inst) = (self.address, &self.ahead[self.next % BATCH]);
        let size = match inst {
            Ok(inst) => inst.size(),
            Err(_) => self.decoder.skip(self.bytes),
        };
        self.next += 1;
        self.address = address.wrapping_add(size as u64);
        Some(Decoded {
            address,
            bytes: self.bytes.split_off(..size)?,
            inst: *inst,
        })
    }
}

//! Reads functions that are laid out as tools write them, many times faster than a YAML parser.
//!
//! It may only decline. The parser defines the result, and words every error.

use super::{Block, Call, Function, Profile, Successor};
use crate::lines;
use crate::profile::Counts;

pub(super) fn read(bytes: &[u8]) -> Option<Profile> {
    const FUNCTIONS: &[u8] = b"\nfunctions:";
    let (header, rest) = bytes.split_at(memchr::memmem::find(bytes, FUNCTIONS)? + FUNCTIONS.len());
    let mut profile = Profile::read_any_layout(header).ok()?;
    let mut text = Text(rest);
    while text.take("\n  - name: ") {
        profile.functions.push(text.function()?);
    }
    (text.0 == b"\n...\n").then_some(profile)
}

struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    #[inline]
    fn take(&mut self, expected: &str) -> bool {
        self.0
            .strip_prefix(expected.as_bytes())
            .map(|rest| self.0 = rest)
            .is_some()
    }

    #[inline]
    fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.0.iter().take_while(|&&byte| is_wanted(byte)).count();
        self.0.split_off(..length).unwrap_or_default()
    }

    #[inline]
    fn value<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.take_while(|byte| byte == b' ');
        let value = match self.take("0x") {
            true => lines::number(self.take_while(|byte| byte.is_ascii_hexdigit()), 16),
            false => lines::number(self.take_while(|byte| byte.is_ascii_digit()), 10),
        };
        value?.try_into().ok()
    }

    #[inline]
    fn required<T: TryFrom<u64>>(&mut self, key: &str) -> Option<T> {
        self.take(key).then(|| self.value())?
    }

    #[inline]
    fn optional<T: TryFrom<u64> + Default>(&mut self, key: &str) -> Option<T> {
        if self.take(key) {
            self.value()
        } else {
            Some(T::default())
        }
    }

    /// Within a list, merge-fdata breaks a long line after any comma or opening brace.
    #[inline]
    fn pass_break(&mut self) {
        if self.take("\n          ") {
            self.take_while(|byte| byte == b' ');
        }
    }

    #[inline]
    fn comma_and(&mut self, expected: &str) -> bool {
        let mut later = Text(self.0);
        if !later.take(", ") {
            return false;
        }
        later.pass_break();
        later.take(expected).then(|| self.0 = later.0).is_some()
    }

    #[inline]
    fn member<T: TryFrom<u64>>(&mut self, key: &str, default: Option<T>) -> Option<T> {
        if self.comma_and(key) {
            self.value()
        } else {
            default
        }
    }

    fn counts(&mut self) -> Option<Counts> {
        Some(Counts {
            taken: self.member("cnt: ", None)?,
            mispredicted: self.member("mis: ", Some(0))?,
        })
    }

    fn list<T>(&mut self, key: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        if !self.take(key) {
            return Some(Vec::new());
        }
        let mut items = Vec::with_capacity(2);
        loop {
            self.pass_break();
            items.push(item(self).filter(|_| self.take(" }"))?);
            if !self.comma_and("{ ") {
                return self.take(" ]").then_some(items);
            }
        }
    }

    fn name(&mut self) -> Option<String> {
        self.take_while(|byte| byte == b' ');
        let name = if self.take("'") {
            let quoted = self.take_while(|byte| matches!(byte, b' '..=b'~') && byte != b'\'');
            self.take("'").then_some(quoted)?
        } else {
            let plain =
                self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
            Some(plain).filter(|plain| !plain.is_empty())?
        };
        str::from_utf8(name).ok().map(str::to_owned)
    }

    fn function(&mut self) -> Option<Function> {
        let mut function = Function {
            name: self.name()?,
            id: self.required("\n    fid: ")?,
            hash: self.required("\n    hash: ")?,
            entries: self.required("\n    exec: ")?,
            external_entries: self.optional("\n    extern: ")?,
            block_count: self.required("\n    nblocks: ")?,
            blocks: Vec::new(),
        };
        if self.take("\n    blocks:") {
            while self.take("\n      - bid: ") {
                function.blocks.push(self.block()?);
            }
            function.blocks.shrink_to_fit();
        }
        function.stray_block().is_none().then_some(function)
    }

    fn block(&mut self) -> Option<Block> {
        let call = |text: &mut Self| {
            Some(Call {
                offset: text.required("off: ")?,
                callee: text.member("fid: ", None)?,
                entry: text.member("disc: ", Some(0))?,
                counts: text.counts()?,
            })
        };
        let successor = |text: &mut Self| {
            Some(Successor {
                index: text.required("bid: ")?,
                counts: text.counts()?,
            })
        };
        Some(Block {
            index: self.value()?,
            instructions: self.required("\n        insns: ")?,
            hash: self.optional("\n        hash: ")?,
            entries: self.optional("\n        exec: ")?,
            samples: self.optional("\n        events: ")?,
            calls: self.list("\n        calls:           [ { ", call)?,
            successors: self.list("\n        succ:            [ { ", successor)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRAPPED: &str = "---
header:
  profile-version: 1
  binary-name:     app
  profile-flags:   [ lbr ]
functions:
  - name:            'f/1'
    fid:             3
    hash:            0xFEDCBA9876543210
    exec:            5
    extern:          1
    nblocks:         2
    blocks:
      - bid:             0
        insns:           4
        hash:            0x1
        events:          5
        calls:           [ { off: 0xA, fid: 3, disc: 1, cnt: 2,\x20
                             mis: 1 }, { off: 0xA, fid: 4, cnt: 7 } ]
        succ:            [ { bid: 1, cnt: 5 },\x20
                           {\x20
                             bid: 0, cnt: 1, mis: 1 } ]
  - name:            main
    fid:             4
    hash:            0x0
    exec:            7
    nblocks:         0
...
";

    #[test]
    fn whatever_it_reads_the_parser_reads_alike() {
        assert!(read(WRAPPED.as_bytes()).is_some());
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..20_000 {
            let mut bytes = WRAPPED.as_bytes().to_vec();
            let (at, other) = (
                random.usize(..bytes.len()),
                bytes[random.usize(..bytes.len())],
            );
            match random.u8(..4) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = other,
                2 => bytes.insert(at, other),
                _ => drop(bytes.remove(at)),
            }
            if let Some(quick) = read(&bytes) {
                assert_eq!(
                    Some(quick),
                    Profile::read_any_layout(&bytes).ok(),
                    "{}",
                    bytes.escape_ascii()
                );
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}

//! Numbers to and from text, several times faster than `write!` and `parse`.

#[inline]
fn push<const RADIX: usize>(text: &mut Vec<u8>, mut value: u64, digits: &[u8; RADIX]) {
    let length = value.checked_ilog(RADIX as u64).unwrap_or(0) as usize + 1;
    let start = text.len();
    // A copy of a fixed size is no call.
    text.extend_from_slice(&[0; 20]);
    text.truncate(start + length);
    for digit in text[start..].iter_mut().rev() {
        *digit = digits[(value % RADIX as u64) as usize];
        value /= RADIX as u64;
    }
}

#[inline]
pub fn push_decimal(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789");
}

#[inline]
pub fn push_lower_hex(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789abcdef");
}

pub fn push_upper_hex(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789ABCDEF");
}

/// What comes before the space and the up to seven digits that `text` ends with, and their value.
///
/// All eight bytes are handled at once, since a loop over the digits would end at a wrong guess.
#[inline]
pub fn short_trailing_decimal(text: &[u8]) -> Option<(&[u8], u64)> {
    const EACH: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(*text.last_chunk()?) ^ (EACH * u64::from(b'0'));
    let over_nine = ((values & (EACH * 0x7f)) + EACH * (0x7f - 9)) | values;
    let length = (over_nine & (EACH * 0x80)).leading_zeros() as usize / 8;
    if !(1..8).contains(&length) {
        return None;
    }
    let before = text[..text.len() - length].strip_suffix(b" ")?;
    let ones = values & u64::MAX << (64 - 8 * length);
    let twos = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((before, fours.wrapping_mul(10_000 << 32 | 1) >> 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_written_and_read_as_std_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let powers = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for value in powers.chain((0..640).map(|shift| random.u64(..) >> (shift % 64))) {
            let mut text = b"offset".to_vec();
            push_lower_hex(&mut text, value);
            let key = text.clone();
            text.push(b' ');
            push_decimal(&mut text, value);
            assert_eq!(text, format!("offset{value:x} {value}").as_bytes());
            let expected = (value < 10_000_000).then_some((&key[..], value));
            assert_eq!(short_trailing_decimal(&text), expected);
        }
    }

    #[test]
    fn only_a_space_may_come_before_the_digits() {
        for byte in (0..=u8::MAX).filter(|&byte| byte != b' ' && !byte.is_ascii_digit()) {
            assert_eq!(
                short_trailing_decimal(&[b"offset 1", &[byte][..], b"2"].concat()),
                None
            );
        }
    }
}

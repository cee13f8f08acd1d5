//! Appends numbers to text, several times faster than `write!`.

#[inline]
fn push<const RADIX: usize>(text: &mut Vec<u8>, mut value: u64, digits: &[u8; RADIX]) {
    let start = text.len();
    while value > 0 || text.len() == start {
        text.push(digits[(value % RADIX as u64) as usize]);
        value /= RADIX as u64;
    }
    text[start..].reverse();
}

pub fn push_decimal(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789");
}

pub fn push_lower_hex(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789abcdef");
}

pub fn push_upper_hex(text: &mut Vec<u8>, value: u64) {
    push(text, value, b"0123456789ABCDEF");
}

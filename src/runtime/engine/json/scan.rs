//! Finds the end of a string or a container in valid JSON text, eight bytes at a time.

const WORD_BYTES: usize = size_of::<u64>();
/// A word in which every byte is 1.
const LOW_BIT_MASK: u64 = u64::from_le_bytes([1; WORD_BYTES]);
/// The number of bytes scanned before switching to a vectorized search. Most strings are too short
/// to amortize its setup cost.
const SHORT_STRING_BYTES: usize = 3 * WORD_BYTES;

/// Returns the offset after the closing quote of the string that contains `offset`.
#[inline]
pub fn find_string_end(bytes: &[u8], mut offset: usize) -> usize {
    let short_string_end = offset + SHORT_STRING_BYTES;
    loop {
        let index = match read_word(bytes, offset) {
            Some(word) if offset < short_string_end => {
                match mark_matching_bytes(word, b'"') | mark_matching_bytes(word, b'\\') {
                    0 => {
                        offset += WORD_BYTES;
                        continue;
                    }
                    match_mask => match_mask.trailing_zeros() as usize / 8,
                }
            }
            _ => memchr::memchr2(b'"', b'\\', &bytes[offset..])
                .expect("a string literal in validated JSON has a closing quote"),
        };
        if bytes[offset + index] == b'"' {
            return offset + index + 1;
        }
        offset += index + 2;
    }
}

/// Returns the length of the array or object at the start of `bytes`, or `None` if it is nested
/// more than `max_depth` levels deep.
pub fn find_container_end(bytes: &[u8], max_depth: usize) -> Option<usize> {
    let (mut offset, mut depth, mut is_in_string) = (1, 1_usize, false);
    loop {
        if let Some(word) =
            read_word(bytes, offset).filter(|&word| mark_matching_bytes(word, b'\\') == 0)
        {
            let quote_mask = mark_matching_bytes(word, b'"');
            // The multiplication computes a prefix sum of the quote marks. A byte with an odd sum
            // is inside a string.
            let string_mask =
                (quote_mask + u64::from(is_in_string)).wrapping_mul(LOW_BIT_MASK) & LOW_BIT_MASK;
            // Setting bit 0x20 converts `[` to `{`, and `]` to `}`.
            let count_brackets = |bracket| {
                let bracket_mask =
                    mark_matching_bytes(word | (LOW_BIT_MASK * 0x20), bracket) & !string_mask;
                (bracket_mask.wrapping_mul(LOW_BIT_MASK) >> 56) as usize
            };
            let (open_count, close_count) = (count_brackets(b'{'), count_brackets(b'}'));
            if close_count < depth && depth + open_count <= max_depth {
                (offset, depth) = (offset + WORD_BYTES, depth + open_count - close_count);
                is_in_string = string_mask >> 56 == 1;
                if is_in_string && quote_mask == 0 {
                    (offset, is_in_string) = (find_string_end(bytes, offset), false);
                }
                continue;
            }
        }
        let word_end = offset + WORD_BYTES;
        if std::mem::take(&mut is_in_string) {
            offset = find_string_end(bytes, offset);
        }
        while offset < word_end {
            offset += 1;
            match bytes[offset - 1] {
                b'"' => offset = find_string_end(bytes, offset),
                b'[' | b'{' if depth == max_depth => return None,
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth == 1 => return Some(offset),
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
    }
}

#[inline(always)]
fn read_word(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// Returns a word whose bytes are 1 where those of `word` equal `byte`, and 0 elsewhere.
#[inline(always)]
fn mark_matching_bytes(word: u64, byte: u8) -> u64 {
    let difference = word ^ (LOW_BIT_MASK * u64::from(byte));
    let low_bits = LOW_BIT_MASK * 0x7f;
    !(((difference & low_bits) + low_bits) | difference) >> 7 & LOW_BIT_MASK
}

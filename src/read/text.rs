//! Bytes to lines, whatever editor or system wrote them.

use std::borrow::Cow;

const UTF_8_MARK: &[u8] = "\u{feff}".as_bytes();

/// `None` if it is not text. Only UTF-16 is converted, since strings in assembly need not be UTF-8.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    let wide = |unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<Result<String, _>>()
            .ok()
            .map(|text| text.into_bytes().into())
    };
    let text: Cow<[u8]> = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => wide(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => wide(u16::from_be_bytes)?,
        _ => bytes.into(),
    };
    (!text.contains(&0)).then_some(text)
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    // Files that were joined may each have brought a mark.
    let all = text.split(move |&byte| byte == ending).map(|line| line.strip_prefix(UTF_8_MARK).unwrap_or(line));
    all.map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_encoding_gives_the_same_lines() {
        let mut rng = SmallRng::seed_from_u64(0);
        for _ in 0..200 {
            let mut line = || {
                (0..rng.random_range(1..9))
                    .map(|_| ['a', ' ', '"', 'é', '語', '🦀'].choose(&mut rng).unwrap())
                    .collect::<String>()
            };
            let expected = ["nop".into(), line(), line()];
            for (mark, ending) in
                ["", "\u{feff}"].into_iter().flat_map(|mark| ["\n", "\r\n", "\r"].map(|ending| (mark, ending)))
            {
                let text = mark.to_owned() + &expected.join(ending);
                let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
                for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                    assert!(lines(&decode(&bytes).unwrap()).eq(expected.iter().map(String::as_bytes)), "{text:?}");
                }
            }
        }
        assert_eq!(decode(b"\x7fELF\0\0"), None);
    }
}

//! The words that a file may hand to `dlsym` and `dlopen`.

use super::file::LinkedFile;

const LONGEST: usize = 64;

/// Each end of a string in `file`, since a linker keeps a string that ends another only once.
/// The names of its symbols and libraries are no such strings.
pub fn endings(file: &LinkedFile) -> impl Iterator<Item = &str> {
    let is_part_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte);
    let strings = file.memory.bytes.split(|&byte| byte == 0).map(move |string| {
        let length = string.iter().rev().take(LONGEST).take_while(is_part_of_name).count();
        str::from_utf8(&string[string.len() - length..]).expect("it is ASCII")
    });
    strings.flat_map(|word| (0..word.len().saturating_sub(2)).map(move |start| &word[start..]))
}

//! The ways in to reading that start no other program.

use std::path::Path;

use super::includes::{self, Reach};
use super::{Decoder, foreign, input, link, members, preprocess};
use crate::isa::Isa;
use crate::program::{Line, Source};

pub fn text(bytes: &[u8]) {
    let path = Path::new("/nonexistent/input.s");
    let (reach, lines) = (Reach::new(path, &[]), || Line::all(path, bytes));
    _ = lines().map(preprocess::with_origins);
    let Ok(lines) = lines().and_then(|lines| includes::expand(lines, &reach, Default::default())) else { return };
    let source = Source::of_lines(lines, path.into());
    // The assembler's complaints go by line.
    assert_eq!(source.labelled().iter().filter(|&&byte| byte == b'\n').count(), source.n_lines());
    for line in 0..=source.n_lines() {
        _ = (source.holds_string_or_table(line), source.has_directive(line), source.code(line), source.names(line));
        assert!(!source.refusal(line, "").source.contains(char::is_control));
    }
}

pub fn object(bytes: &[u8]) {
    let is_its = |isa: &&Isa| isa.description.elf_machine == input::elf_machine(bytes);
    let Some(isa) = Isa::targets().iter().find(is_its).filter(|_| foreign::binary(bytes).is_none()) else { return };
    members::needed(&[(bytes, false), (bytes, true)]);
    let Ok(program) = link::link(isa, vec![Source::of_object("input.o".into())], &[bytes.into()]) else { return };
    assert!(Decoder::new(&program).sweep().is_sorted_by(|a, b| a.place < b.place));
    for section in program.sections.values() {
        let mut ends = section.pointers.iter().map(|pointer| pointer.offset + i64::from(pointer.bytes));
        assert!(ends.all(|end| (0..=section.size as i64).contains(&end)));
    }
}

//! One program serves all parsers, since linking each would take longer than building it.
#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("scripts/fuzz names the parser"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| forklift::fuzzing::parse(&PARSER, bytes));

//! What scripts/fuzz gives its inputs to. Each parser may turn an input down, but must not panic.

use crate::dataset::functions::split;
use crate::effect::{Effect, Token};
use crate::headers::{Prototype, Type};
use crate::isa::{Isa, Provenance};
use crate::typed::{self, Legend};
use crate::{linked, read};

pub fn parse(parser: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match parser {
        "effect" => effect(&text, bytes),
        "spelling" => spelling(&text),
        "description" => _ = Isa::parse(&text, Provenance::BuiltIn),
        "object" => read::fuzzing::object(bytes),
        "linked" => _ = linked::fuzz(bytes),
        "text" => {
            read::fuzzing::text(bytes);
            let unit = split::TranslationUnit::new(&text);
            unit.lines(&unit.functions(usize::MAX));
        }
        _ => panic!("there is no parser `{parser}`"),
    }
}

/// Hints and datasets are text, and the model writes tokens.
fn effect(text: &str, bytes: &[u8]) {
    let token = |pair: &[u8; 2]| Token::all()[usize::from(u16::from_le_bytes(*pair)) % Token::all().len()];
    let tokens: Vec<Token> = bytes.as_chunks().0.iter().map(token).collect();
    for effect in text.parse::<Effect>().into_iter().chain(Effect::from_tokens(&tokens)) {
        assert_eq!(effect.to_string().parse::<Effect>().ok().as_ref(), Some(&effect));
        effect.expressions().for_each(|expr| _ = expr.eval(&[] as &[u128]));
    }
}

fn spelling(text: &str) {
    let callees = vec![Prototype { parameters: vec![Type::INT, Type::Pointer], result: Some(Type::INT) }];
    let legend =
        Legend { constants: vec![20, u64::MAX], globals: vec![2.5f64.to_le_bytes().into()], callees, outline: None };
    if let Some(again) = typed::Parser::parse(text, &legend).and_then(|function| typed::spell(&function, &legend)) {
        assert!(typed::Parser::parse(&again, &legend).is_some(), "{again}");
    }
}

#[test]
fn the_seeds_and_all_that_fuzzing_has_found_are_taken_calmly() {
    let inputs = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz/inputs")).min_depth(2);
    let paths: Vec<_> = inputs.into_iter().map(|entry| entry.unwrap().into_path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        println!("{}", path.display());
        parse(path.parent().unwrap().file_name().unwrap().to_str().unwrap(), &std::fs::read(&path).unwrap());
    }
}

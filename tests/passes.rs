//! The file tests. Each file in `tests/passes/STAGE` is run up to that stage, and its comments say what must come
//! out; docs/ir.md shows how to write one. `PASSES=TEXT` runs only those whose path holds `TEXT`.

#![cfg(feature = "llvm")]

use std::fs;
use std::path::{Path, PathBuf};

use filecheck::{CheckerBuilder, NO_VARIABLES};
use forklift::filetest;
use rayon::prelude::*;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")
}

/// An error is output too, so that a test can ask for one. No other test may give one.
fn failure(stage: &str, text: &str) -> Option<String> {
    let output = filetest::run(stage, text).unwrap_or_else(|error| format!("error: {error:#}\n"));
    let checker = match CheckerBuilder::new().text(text) {
        Ok(builder) => builder.finish(),
        Err(error) => return Some(error.to_string()),
    };
    if checker.is_empty() || (output.starts_with("error:") && !text.contains("check: error:")) {
        return Some(format!("it checks nothing of\n{output}"));
    }
    let (passes, explanation) = checker.explain(&output, NO_VARIABLES).unwrap();
    (!passes).then_some(explanation)
}

#[test]
fn each_file_gives_what_it_asks_for() {
    let wanted = std::env::var("PASSES").unwrap_or_default();
    let files = entries(&root()).into_iter().flat_map(|folder| entries(&folder));
    let files: Vec<_> = files.filter(|file| file.to_str().unwrap().contains(&wanted)).collect();
    assert!(!files.is_empty());
    let run = |file: &PathBuf| {
        let stage = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
        failure(stage, &fs::read_to_string(file).unwrap()).map(|failure| format!("{}:\n{failure}", file.display()))
    };
    let failures: Vec<_> = files.par_iter().filter_map(run).collect();
    assert!(failures.is_empty(), "{}\n{} of {} failed", failures.join("\n"), failures.len(), files.len());
}

#[test]
fn each_stage_has_a_file() {
    let untested: Vec<_> =
        filetest::stages().into_iter().filter(|stage| entries(&root().join(stage)).is_empty()).collect();
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn a_wrong_expectation_fails() {
    let function = "isa x86\nfunction f\nblock0:\n    return\n";
    assert_eq!(failure("values", &format!("{function}// check: return")), None);
    for checks in ["// check: goto", "// not: return", "", "    nonsense\n// not: goto"] {
        assert!(failure("values", &format!("{function}{checks}")).is_some(), "{checks}");
    }
}

//! Follows the README and each page of the manual as a reader would, from top to bottom, in a folder of its own.
//!
//! | A fence's label | The block |
//! |---|---|
//! | `sh` | is run by `bash -e`, unless its first line is one of `MARKS` |
//! | one of `LANGUAGES`, then `output` | is the last lines that the `sh` block before it prints; `...` is any text |
//! | one of `LANGUAGES` | is only read |
//!
//! Any other label is an error, and so is none, so that no command goes untried by accident.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use rayon::prelude::*;
use regex::Regex;

use crate::common::{Folder, project_file};

const MARKS: [&str; 5] = [
    "# Needs a cluster.",
    "# Needs a GPU.",
    "# Needs a download.",
    "# Needs an installation.",
    "# Needs long training.",
];
const LANGUAGES: [&str; 7] = ["asm", "c", "json", "llvm", "rust", "text", "toml"];

/// A fenced or indented block of code.
struct Block {
    line: usize,
    label: String,
    text: String,
}

/// Commands to run, and what the page shows them to print.
struct Step {
    line: usize,
    commands: String,
    shown: Option<String>,
}

fn blocks(page: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut open = None;
    for (event, span) in Parser::new(page).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let label = if let CodeBlockKind::Fenced(label) = kind { label.to_string() } else { String::new() };
                open = Some(Block { line: page[..span.start].matches('\n').count() + 1, label, text: String::new() });
            }
            (Event::Text(text), Some(block)) => block.text.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

/// An error starts with the number of its line.
fn steps(page: &str) -> Result<Vec<Step>, String> {
    let mut steps: Vec<Step> = Vec::new();
    let mut follows_step = false;
    for Block { line, label, text } in blocks(page) {
        let may_be_output = std::mem::take(&mut follows_step);
        match label.split_whitespace().collect::<Vec<_>>()[..] {
            ["sh"] => match text.lines().next().filter(|first| first.starts_with('#')) {
                Some(mark) if MARKS.contains(&mark) => {}
                Some(mark) => return Err(format!("{line}: unknown mark `{mark}`; use one of {MARKS:?}")),
                None => {
                    steps.push(Step { line, commands: text, shown: None });
                    follows_step = true;
                }
            },
            [language, "output"] if LANGUAGES.contains(&language) => match steps.last_mut() {
                Some(step) if may_be_output => step.shown = Some(text),
                _ => return Err(format!("{line}: this output follows no block that is run")),
            },
            [language] if LANGUAGES.contains(&language) => {
                if text.lines().any(|line| line.starts_with("$ ")) {
                    return Err(format!("{line}: put the command after `$` in an `sh` block"));
                }
            }
            [] => return Err(format!("{line}: no label; use `sh` for commands, or one of {LANGUAGES:?}")),
            _ => return Err(format!("{line}: unknown label `{label}`; use `sh`, or one of {LANGUAGES:?}")),
        }
    }
    Ok(steps)
}

fn ends_as_shown(printed: &str, shown: &str) -> bool {
    let pieces: Vec<String> = shown.split("...").map(regex::escape).collect();
    Regex::new(&format!(r"(?ms)^{}\z", pieces.join(".*"))).unwrap().is_match(printed)
}

/// Stops at the first step that goes wrong, since later ones may need its files.
fn follow(page: &str) -> Result<(), String> {
    let steps = steps(page)?;
    if steps.is_empty() {
        return Ok(());
    }
    let folder = Folder::new();
    folder.shell("mkdir clone && cp -r \"$PROJECT/examples\" \"$PROJECT/configs\" \"$PROJECT/scripts\" clone").ok();
    for Step { line, commands, shown } in steps {
        folder.write("block.sh", &commands);
        let ran = folder.shell("export HOME=$PWD; unset PROJECT; cd clone && bash -e -o pipefail ../block.sh 2>&1");
        let printed = ran.stdout;
        if ran.status != Some(0) {
            return Err(format!("{line}: this failed:\n{commands}\nIt printed:\n{printed}"));
        }
        if let Some(shown) = shown.filter(|shown| !ends_as_shown(&printed, shown)) {
            return Err(format!("{line}: the page shows:\n{shown}\nThe block printed:\n{printed}"));
        }
    }
    Ok(())
}

#[test]
fn every_page_runs_as_typed() {
    let names = std::fs::read_dir(project_file("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut pages: Vec<String> = names.map(|name| format!("docs/{}", name.display())).collect();
    pages.retain(|page| page.ends_with(".md"));
    pages.push("README.md".into());
    let fault = |page: &String| {
        let text = std::fs::read_to_string(project_file(page)).unwrap();
        follow(&text).err().map(|fault| format!("{page}:{fault}"))
    };
    let faults: Vec<String> = pages.par_iter().with_max_len(1).filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_faulty_page_fails() {
    for (page, fault) in [
        ("```sh\nfalse\ntrue\n```", "1: this failed"),
        ("```sh\nfalse | cat\n```", "1: this failed"),
        ("1. In a list:\n\n   ```sh\n   false\n   ```", "3: this failed"),
        ("```sh\n# Needs a GPU.\nfalse\n```\n```sh\nfalse\n```", "5: this failed"),
        ("```sh\n# Needs patience.\ntrue\n```", "1: unknown mark"),
        ("```sh skip\ntrue\n```", "1: unknown label"),
        ("```bash\ntrue\n```", "1: unknown label"),
        ("```\nforklift doctor\n```", "1: no label"),
        ("Indented:\n\n    forklift doctor\n", "3: no label"),
        ("```text\n$ forklift doctor\n```", "1: put the command"),
        ("```sh\necho 12\n```\n```text output\n2\n```", "1: the page shows"),
        ("```sh\nseq 3\n```\n```text output\n1\n...\n2\n```", "1: the page shows"),
        ("```sh\ntrue\n```\n```sh\n# Needs a GPU.\n```\n```text output\n```", "7: this output follows no block"),
    ] {
        let found = follow(page).expect_err(page);
        assert!(found.starts_with(fault), "{page}\n{found}");
    }
}

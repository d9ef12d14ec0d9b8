//! Runs the middle of forklift on IR that is given as text, for the tests in `tests/passes`.

use anyhow::{Context, Result, ensure};

use crate::emit::{Style, emit};
use crate::ir::text::{Document, print};
use crate::ir::{Module, Operation, verify};
use crate::lift::Observer;
use crate::llvm::parse_and_verify;
use crate::passes::PASSES;
use crate::program::Place;
use crate::recover::{Code, recover};

/// Stands for all the passes, and then the writing of LLVM's text.
const EMIT: &str = "emit";
/// Stands for none of them.
const VERIFY: &str = "verify";

/// What [`run`] can stop after.
pub fn stages() -> Vec<&'static str> {
    [VERIFY].into_iter().chain(Observer::stages()).chain([EMIT]).collect()
}

/// Runs every stage up to `last` on `text`, and returns what comes out. Functions are recovered first if the text has
/// loose code. After each stage the module must verify, and must print the same once it has been read back.
pub fn run(last: &str, text: &str) -> Result<String> {
    ensure!(stages().contains(&last), "there is no stage called `{last}`");
    let document = Document::parse(text)?;
    let mut module = match &document.code[..] {
        [] => document.module(),
        code => recover(&document.program, &document.externals, &mut Listed(code))?,
    };
    check(&module)?;
    let n_passes = if last == EMIT {
        PASSES.len()
    } else {
        PASSES.iter().position(|pass| pass.name == last).map_or(0, |at| at + 1)
    };
    for pass in &PASSES[..n_passes] {
        (pass.run)(&mut module);
        check(&module).with_context(|| format!("after `{}`", pass.name))?;
    }
    if last != EMIT {
        return Ok(print(&module));
    }
    let ir = emit(&module, Style::default());
    parse_and_verify(&inkwell::context::Context::create(), ir.as_bytes(), EMIT)?;
    Ok(ir)
}

fn check(module: &Module) -> Result<()> {
    verify(module)?;
    let bare =
        |text: &str| Vec::from_iter(text.lines().map(|line| line.split("  //").next().unwrap_or_default().to_owned()));
    let text = print(module);
    let again = print(&Document::parse(&text).context("what was printed cannot be read")?.module());
    ensure!(bare(&text) == bare(&again), "it is printed as\n{text}\nand that is read as\n{again}");
    Ok(())
}

/// A place that the text gives no operation for must never be asked for.
struct Listed<'a>(&'a [Operation]);

impl Code for Listed<'_> {
    fn operations(&mut self, places: &[Place]) -> Result<Vec<Operation>> {
        Ok(self.0.iter().filter(|operation| places.contains(&operation.span.start)).cloned().collect())
    }
}

//! Ports assembly files to another ISA through the library.
//!
//! `cargo run --release --example port -- riscv64 app examples/app.s`

use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, bail};
use forklift::{Isa, LiftOptions, RecompileOptions};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [target, output, files @ ..] = &arguments[..] else { bail!("usage: port TARGET OUTPUT FILE...") };

    let mut options = LiftOptions::default();
    options.keep_going = true;
    let lifted = forklift::lift(files, &options)?;
    for (function, causes) in &lifted.refused {
        eprintln!("`{function}` will abort if it is called: {}", causes[0].cause);
    }

    let program = forklift::recompile(lifted.ir.as_bytes(), output, Isa::named(target)?, &RecompileOptions::default())?;
    std::fs::write(output, program)?;
    Ok(std::fs::set_permissions(output, PermissionsExt::from_mode(0o755))?)
}

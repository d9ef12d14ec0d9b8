//! `forklift isa`

use anyhow::Result;

use super::output::print;
use crate::isa::{Isa, Provenance};
use crate::model::{Checkpoint, Unit};

/// Lists the known ISAs, and tries the description of a new one.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the ISAs that are built in or installed.
    List,
    /// Tries a description against its tools, before any training, and says what to mend.
    #[cfg(feature = "llvm")]
    Check {
        /// A description, or the name of a known ISA
        #[arg(value_name = "FILE.toml")]
        description: String,
    },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::List => print(Isa::known().into_iter().map(row).collect::<String>()),
        #[cfg(feature = "llvm")]
        Command::Check { description } => check(&description),
    }
}

fn row(isa: &Isa) -> String {
    let unit = |(name, model): (&str, Result<Checkpoint>)| match model {
        Ok(model) => model.has_encoder(isa.name()).then(|| name.to_owned()),
        Err(_) => Some(format!("{name} (damaged)")),
    };
    let models = [("instruction", Checkpoint::for_isa(None, isa)), ("function", Checkpoint::of(Unit::Function, None))];
    let units: Vec<String> = models.into_iter().filter_map(unit).collect();
    let standing = match &isa.provenance {
        Provenance::BuiltIn if isa.is_target() => "source and target".into(),
        Provenance::BuiltIn => "experimental source".into(),
        Provenance::Installed(path) | Provenance::File(path) => format!("source, from {}", path.display()),
    };
    format!("{:10} {:24} {:22} {standing}\n", isa.name(), isa.description.triple, units.join(", "))
}

#[cfg(feature = "llvm")]
fn check(name: &str) -> Result<()> {
    let findings = crate::diagnose::description(Isa::named(name)?);
    super::output::print_findings(&findings)?;
    anyhow::ensure!(findings.iter().all(|(_, outcome)| outcome.is_ok()), "{name} needs mending");
    Ok(())
}

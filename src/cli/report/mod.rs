//! Shows the record of a lift: as JSON, as a page that needs no other file, or as text.

mod facts;
mod page;

use std::path::Path;

use anyhow::{Result, bail};

pub use facts::UNCHECKED;

use crate::lift::{Record, Row};
use facts::facts;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Html,
    Text,
}

impl Format {
    pub fn of(path: &Path) -> Result<Format> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("json") => Ok(Format::Json),
            Some("html" | "htm") => Ok(Format::Html),
            _ => bail!("{}: a report's name must end in .json or .html", path.display()),
        }
    }

    pub fn show(self, record: &Record) -> Result<String> {
        Ok(match self {
            Format::Json => serde_json::to_string_pretty(record)? + "\n",
            Format::Html => page::page(record)?,
            Format::Text => record.rows.iter().map(|row| text(record, row)).collect::<Vec<_>>().join("\n"),
        })
    }
}

fn text(record: &Record, row: &Row) -> String {
    let lines = facts(record, row)
        .into_iter()
        .map(|(heading, fact)| format!("  {heading:16}{}\n", fact.replace('\n', &format!("\n{:18}", ""))));
    format!("{}\n{}", row.instruction.as_ref().unwrap_or(&row.source), lines.collect::<String>())
}

//! Shows the record of a lift: as JSON, as a page that needs no other file, or as text.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, bail};
use html_escape::encode_safe as escaped;

use crate::lift::{Miss, Origin, Record, Row};

pub const UNCHECKED: &str = "no translation was checked against the real instruction, so the result may be wrong";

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
            Format::Html => page(record)?,
            Format::Text => record.rows.iter().map(|row| text(record, row)).collect::<Vec<_>>().join("\n"),
        })
    }
}

/// What there is to say of `row` besides its source and its IR, under headings.
fn facts(record: &Record, row: &Row) -> Vec<(&'static str, String)> {
    let checked = match &record.reference_machine {
        Some(machine) => format!("agreed with {} runs on {machine}", row.runs),
        None => "no".into(),
    };
    let is_described = row.instruction.is_some() && row.form.is_none() && row.refusals.is_empty();
    let rejected = row.rejected.as_ref();
    let facts = [
        ("form", row.form.clone()),
        (
            "effect",
            row.effect
                .as_ref()
                .map(|effect| if effect.statements.is_empty() { "none".into() } else { effect.to_string() }),
        ),
        ("from", row.origin.map(name).or(is_described.then_some("the ISA's description")).map(str::to_owned)),
        ("trust", row.trust.map(estimate)),
        ("checked", row.origin.map(|_| checked)),
        ("rejected", rejected.map(|Miss { effect, trust, .. }| format!("{effect} (trust {})", estimate(*trust)))),
        ("counterexample", rejected.and_then(|miss| miss.counterexample.clone())),
        ("not reached", row.unreached.clone()),
    ];
    let refusals = row.refusals.iter().map(|cause| ("refused", cause.clone()));
    facts.into_iter().filter_map(|(heading, fact)| Some((heading, fact?))).chain(refusals).collect()
}

/// An estimate is never shown as a certainty.
fn estimate(trust: f32) -> String {
    format!("{:.3}", trust.min(0.999))
}

fn name(origin: Origin) -> &'static str {
    match origin {
        Origin::FirstGuess => "first guess",
        Origin::Beam => "beam",
        Origin::Sketch => "sketch",
        Origin::Search => "search",
    }
}

fn text(record: &Record, row: &Row) -> String {
    let facts = facts(record, row).into_iter().chain(row.ir.clone().filter(|ir| !ir.is_empty()).map(|ir| ("IR", ir)));
    let lines = facts.map(|(heading, fact)| format!("  {heading:16}{}\n", fact.replace('\n', &format!("\n{:18}", ""))));
    format!("{}\n{}", row.instruction.as_ref().unwrap_or(&row.source), lines.collect::<String>())
}

fn page(record: &Record) -> Result<String> {
    let count = |test: &dyn Fn(&Row) -> bool| record.rows.iter().filter(|row| test(row)).count();
    let origins = [Origin::FirstGuess, Origin::Beam, Origin::Sketch, Origin::Search]
        .map(|origin| format!("{}: {}", name(origin), count(&|row| row.origin == Some(origin))));
    let title = format!("Lift of {}", escaped(record.rows.first().map_or("a program with no code", |row| &row.file)));
    let mut page = format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
        <meta name=viewport content='width=device-width'>\n\
        <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
        <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n<p>{} instructions of {}. {}; refused: {}.</p>\n",
        include_str!("report.css"),
        count(&|row| row.instruction.is_some()),
        escaped(&record.isa),
        origins.join("; ").replacen('f', "F", 1),
        count(&|row| !row.refusals.is_empty()),
    );
    if record.reference_machine.is_none() {
        writeln!(page, "<p class=warning>Unchecked: {UNCHECKED}.</p>")?;
    }
    if !record.functions.is_empty() {
        page += "<h2>Functions</h2>\n<dl>\n";
        record
            .functions
            .iter()
            .try_for_each(|row| writeln!(page, "<dt><code>{}</code><dd>{}", escaped(&row.name), row.standing))?;
        page += "</dl>\n<h2>Instructions</h2>\n";
    }
    page += "<input type=checkbox id=exceptions> <label for=exceptions>Hide first guesses</label>\n\
        <table>\n<thead><tr><th>Source<th>IR, before it is joined with the rest<th>Translation</thead>\n";
    for row in &record.rows {
        let class = match row.origin {
            _ if !row.refusals.is_empty() => "refused",
            None | Some(Origin::FirstGuess) => "plain",
            _ => "repaired",
        };
        let (file, source, ir) = (escaped(&row.file), escaped(&row.source), escaped(row.ir.as_deref().unwrap_or("")));
        write!(page, "<tr class={class}><td><code>{source}</code><div class=place>{file}:{}</div>", row.line)?;
        write!(page, "<td><pre>{ir}</pre><td><dl>")?;
        facts(record, row).iter().try_for_each(|(heading, fact)| write!(page, "<dt>{heading}<dd>{}", escaped(fact)))?;
        page += "</dl>\n";
    }
    Ok(page + "</table>\n")
}

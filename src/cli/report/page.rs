//! The report as a page: each function's instructions beside its IR.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use html_escape::encode_text as escaped;
use sha2::{Digest, Sha256};

use super::facts::{UNCHECKED, facts, origin_name};
use crate::demangle::demangled;
use crate::lift::{Body, Origin, Record, Row};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// With more rows than this, functions start folded, so that a browser need not lay them all out.
const MOST_ROWS_UNFOLDED: usize = 1000;

pub fn page(record: &Record) -> Result<String, fmt::Error> {
    let mut page = Page { record, html: String::new(), fact_sheets: BTreeMap::new() };
    page.head()?;
    page.html += "<main>\n";
    record.bodies.iter().enumerate().try_for_each(|(index, body)| page.function(index, body))?;
    page.rest()?;
    page.html += "</main>\n";
    for (sheet, number) in &page.fact_sheets {
        writeln!(page.html, "<template id=facts{number}><dl>{sheet}</dl></template>")?;
    }
    Ok(format!("{}<script>{SCRIPT}</script>\n", page.html))
}

/// Text from an input goes only between tags, never into an attribute or the script.
struct Page<'a> {
    record: &'a Record,
    html: String,
    /// The markup of each distinct set of facts, with its number. Most are shared by many instructions.
    fact_sheets: BTreeMap<String, usize>,
}

impl Page<'_> {
    fn head(&mut self) -> fmt::Result {
        let record = self.record;
        let count = |test: &dyn Fn(&Row) -> bool| record.rows.iter().filter(|row| test(row)).count();
        let origins = [Origin::FirstGuess, Origin::Beam, Origin::Sketch, Origin::Search]
            .map(|origin| format!("{}: {}", origin_name(origin), count(&|row| row.origin == Some(origin))));
        let files: BTreeSet<&str> = record.rows.iter().map(|row| &*row.file).collect();
        let first = escaped(record.rows.first().map_or("a program with no code", |row| &row.file));
        let title = match files.len() {
            0 | 1 => format!("Lift of {first}"),
            n_files => format!("Lift of {first} and {} more", n_files - 1),
        };
        write!(
            self.html,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
            <meta name=viewport content='width=device-width'>\n\
            <meta http-equiv=Content-Security-Policy \
            content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'\">\n\
            <title>{title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>\n\
            <p>{} of {}, in {}. {}; refused: {}. Click an instruction to see how it was translated.</p>\n",
            BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
            counted(count(&|row| row.instruction.is_some()), "instruction"),
            escaped(&record.isa),
            counted(record.bodies.len(), "function"),
            origins.join("; ").replacen('f', "F", 1),
            count(&is_refused),
        )?;
        if record.reference_machine.is_none() {
            writeln!(self.html, "<p class=warning>Unchecked: {UNCHECKED}.</p>")?;
        }
        self.html += "<nav><input type=search id=filter aria-label=Filter \
            placeholder='Filter by name, instruction or IR'>\n\
            <label><input type=checkbox id=exceptions> Hide first guesses</label> <output id=count></output></nav>\n";
        Ok(())
    }

    fn function(&mut self, index: usize, body: &Body) -> fmt::Result {
        let rows: Vec<&Row> = body.rows.iter().map(|&position| &self.record.rows[position]).collect();
        let mut notes = Vec::from_iter(
            rows.first()
                .and_then(|entry| Some(format!("{}, {}+{:#x}", entry.file, entry.section.as_ref()?, entry.offset?))),
        );
        notes.push(counted(rows.len(), "instruction"));
        let standing = self.record.functions.get(index).filter(|function| function.name == body.name);
        notes.extend(standing.map(|function| function.standing.to_string()));
        let spelled = demangled(&body.name);
        notes.extend(spelled.is_some().then(|| body.name.clone()));
        self.open_panel(spelled.as_ref().unwrap_or(&body.name), &notes.join(" · "), &rows)?;
        match &body.ir {
            Some(ir) => writeln!(self.html, "<pre class=ir>{}</pre>", escaped(ir))?,
            None if self.record.bodies.iter().all(|body| body.ir.is_none()) => {
                self.html += "<p class=ir>No module was written.</p>\n"
            }
            None => self.html += "<p class=ir>The module has no function of its own for this.</p>\n",
        }
        writeln!(self.html, "</div></details>")
    }

    /// The rows that no function holds.
    fn rest(&mut self) -> fmt::Result {
        let held: BTreeSet<usize> = self.record.bodies.iter().flat_map(|body| &body.rows).copied().collect();
        let rest = self.record.rows.iter().enumerate().filter(|(position, _)| !held.contains(position));
        let rows: Vec<&Row> = rest.map(|(_, row)| row).collect();
        if rows.is_empty() {
            return Ok(());
        }
        self.open_panel("Outside the functions", "padding, data, and code that was not reached", &rows)?;
        writeln!(self.html, "</div></details>")
    }

    /// Writes a heading and the listing of `rows`, and leaves room beside that.
    fn open_panel(&mut self, name: &str, note: &str, rows: &[&Row]) -> fmt::Result {
        let has_refusal = rows.iter().any(|row| is_refused(row));
        let open = if has_refusal || self.record.rows.len() <= MOST_ROWS_UNFOLDED { " open" } else { "" };
        let mark = if has_refusal { " <strong class=refused>refused</strong>" } else { "" };
        writeln!(
            self.html,
            "<details{open}><summary><b>{}</b>{mark} <small>{}</small></summary>\n<div class=panes><div class=listing>",
            escaped(name),
            escaped(note)
        )?;
        for run in rows.chunk_by(|a, b| (&a.file, &a.section) == (&b.file, &b.section)) {
            let section = run[0].section.as_ref().map(|section| format!(", {section}")).unwrap_or_default();
            writeln!(self.html, "<h2>{}{}</h2>", escaped(&run[0].file), escaped(&section))?;
            run.chunk_by(|a, b| a.line == b.line).try_for_each(|line| self.line(line))?;
        }
        writeln!(self.html, "</div>")
    }

    /// The instructions of one line. The user's own spelling is shown for one that has the line to itself.
    fn line(&mut self, rows: &[&Row]) -> fmt::Result {
        for row in rows {
            row.labels.iter().try_for_each(|label| writeln!(self.html, "<h3>{}:</h3>", escaped(label)))?;
            let disassembly = row.disassembly.as_ref().filter(|_| row.in_object || rows.len() > 1);
            self.row(row, disassembly.unwrap_or(&row.source))?;
        }
        Ok(())
    }

    fn row(&mut self, row: &Row, text: &str) -> fmt::Result {
        let class = match row.origin {
            _ if is_refused(row) => "refused",
            None | Some(Origin::FirstGuess) => "plain",
            _ => "repaired",
        };
        let (sheet, offset) = (self.fact_sheet(row), row.offset.map(|offset| format!("{offset:#x}")));
        let (offset, text) = (offset.unwrap_or_default(), escaped(text));
        write!(self.html, "<p class={class} data-facts={sheet} tabindex=0><samp>{offset}</samp> <code>{text}</code>")?;
        if !row.in_object {
            write!(self.html, " <small>line {}</small>", row.line)?;
        }
        row.refusals.iter().try_for_each(|cause| write!(self.html, " <strong>{}</strong>", escaped(cause)))?;
        writeln!(self.html, "</p>")
    }

    fn fact_sheet(&mut self, row: &Row) -> usize {
        let entry = |(heading, fact): (&str, String)| format!("<dt>{heading}<dd>{}", escaped(&fact));
        let (sheet, next) = (facts(self.record, row).into_iter().map(entry).collect(), self.fact_sheets.len());
        *self.fact_sheets.entry(sheet).or_insert(next)
    }
}

fn is_refused(row: &Row) -> bool {
    !row.refusals.is_empty()
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

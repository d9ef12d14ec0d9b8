//! Reads a whole module. Each line starts with a word that says what it is, or belongs to the function or code above it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cranelift_entity::PrimaryMap;

use super::code::CodeReader;
use super::inputs;
use super::names::Names;
use super::syntax::{Cursor, Record, tokens};
use crate::headers::Externals;
use crate::ir::function::{Fault, Function};
use crate::ir::ids::FunctionId;
use crate::ir::module::{Module, Pointers, Process};
use crate::ir::operation::Operation;
use crate::ir::prototypes::Import;
use crate::isa::Isa;
use crate::program::{Place, Program, Section, SectionId, Source, Symbol};

/// How far apart functions are put, if the text does not say where they lie.
const FUNCTION_BYTES: u64 = 256;

/// All that a text holds. A module only borrows its program, so it is made from this in a second step.
pub struct Document {
    pub program: Program,
    pub externals: Externals,
    /// Operations that belong to no function yet.
    pub code: Vec<Operation>,
    functions: PrimaryMap<FunctionId, Function>,
    process: Process,
    pointers: Pointers,
    imports: BTreeMap<Arc<str>, Import>,
    faults: Vec<Fault>,
}

impl Document {
    /// An error names its line.
    pub fn parse(text: &str) -> Result<Document> {
        let lines: Vec<(usize, Vec<&str>)> =
            (1..).zip(text.lines().map(tokens)).filter(|(_, all)| !all.is_empty()).collect();
        let Some(((_, first), lines)) = lines.split_first() else { bail!("the text is empty") };
        let ["isa", isa] = first[..] else { bail!("the first line must name the ISA, as `isa x86` does") };
        let (mut names, mut symbols) = (Names::new(Isa::named(isa)?), Vec::new());
        let (code, functions, process, pointers, imports, faults) = Default::default();
        let (program, externals) = (Program::empty(names.isa), Externals::empty());
        let mut document = Document { program, externals, code, functions, process, pointers, imports, faults };
        document.program.sources.push(Source { path: "input".into(), ..Source::default() });

        // A name may be used before the line that defines it.
        for (number, tokens) in lines {
            document.define(&mut names, tokens).with_context(|| format!("line {number}"))?;
        }
        let mut reader =
            Reader { document: &mut document, symbols: &mut symbols, section: None, owner: Owner::Nothing };
        for (number, tokens) in lines {
            let mut line = Cursor { names: &names, rest: tokens };
            reader.read(&mut line).and_then(|()| line.finish()).with_context(|| format!("line {number}"))?;
        }
        reader.enter(Owner::Nothing).context("at the end")?;
        document.program.symbols = symbols.into();
        Ok(document)
    }

    pub fn module(&self) -> Module<'_> {
        let (process, pointers) = (self.process.clone(), self.pointers.clone());
        let (functions, imports, faults) = (self.functions.clone(), self.imports.clone(), self.faults.clone());
        Module { functions, process, pointers, imports, faults, ..Module::new(&self.program, &self.externals) }
    }

    /// Adds the section or function that a line starts, and the name that it defines.
    fn define(&mut self, names: &mut Names, tokens: &[&str]) -> Result<()> {
        let (sections, mut line) = (&mut self.program.sections, Cursor { names, rest: &tokens[1..] });
        let (name, place): (String, _) = match tokens[0] {
            "section" => (line.parse()?, Place::start_of(sections.push(Section::default()))),
            "symbol" => {
                (line.parse()?, Place { section: sections.last().context(NO_SECTION)?.0, offset: line.parse()? })
            }
            "function" => {
                let name = line.parse()?;
                let entry = if line.accept("at") { line.parse()? } else { self.free_entry() };
                (name, entry)
            }
            _ => return Ok(()),
        };
        names.define(&name, place)?;
        if tokens[0] == "function" {
            self.functions.push(Function { name: Names::plain(&name).into(), entry: place, ..Function::default() });
            names.add_function(name);
        }
        Ok(())
    }

    /// In the first section, which is made if there is none.
    fn free_entry(&mut self) -> Place {
        if self.program.sections.is_empty() {
            self.program.sections.push(Section {
                name: ".text".into(),
                size: 256 * FUNCTION_BYTES,
                ..Section::default()
            });
        }
        Place { section: SectionId::from_u32(0), offset: (self.functions.len() as u64 * FUNCTION_BYTES) as i64 }
    }
}

const NO_SECTION: &str = "no section has been started";

/// Fills in what [`Document::define`] has added.
struct Reader<'a> {
    document: &'a mut Document,
    symbols: &'a mut Vec<Symbol>,
    section: Option<SectionId>,
    owner: Owner,
}

/// What a line with no keyword belongs to.
enum Owner {
    Nothing,
    Code(CodeReader),
    Function(FunctionId, CodeReader),
}

impl Reader<'_> {
    fn read(&mut self, line: &mut Cursor) -> Result<()> {
        let document = &mut *self.document;
        let section = self.section.map(|section| &mut document.program.sections[section]).context(NO_SECTION);
        match () {
            () if line.accept("section") => self.section(line),
            () if line.accept("symbol") => {
                let (name, _offset): (String, i64) = (line.parse()?, line.parse()?);
                let mut symbol =
                    Symbol { name: Names::plain(&name).into(), place: line.names.place(&name)?, ..Symbol::default() };
                symbol.parse_if_any(line).map(|()| self.symbols.push(symbol))
            }
            () if line.accept("bytes") => inputs::parse_bytes(section?, line),
            () if line.accept("pointer") => inputs::parse_pointer(section?, line),
            () if line.accept("declare") => inputs::parse_declaration(&mut document.externals, line),
            () if line.accept("import") => {
                document.imports.insert(line.parse()?, line.parse()?);
                Ok(())
            }
            () if line.accept("program") => document.program.parse_if_any(line),
            () if line.accept("process") => document.process.parse_if_any(line),
            () if line.accept("pointers") => document.pointers.parse_if_any(line),
            () if line.accept("fault") => line.parse().map(|fault| document.faults.push(fault)),
            () if line.accept("code") => self.enter(Owner::Code(CodeReader::new(line.parse()?))),
            () if line.accept("function") => {
                let function = line.names.function(&line.parse::<String>()?)?;
                line.accept("at").then(|| line.parse::<Place>()).transpose()?;
                let reader = CodeReader::new(document.functions[function].entry);
                self.enter(Owner::Function(function, reader))
            }
            () => match &mut self.owner {
                Owner::Nothing => Err(line.wanted("a keyword")),
                Owner::Code(reader) => reader.operation(line).map(|operation| document.code.push(operation)),
                Owner::Function(function, reader) => reader.line_of(&mut document.functions[*function], line),
            },
        }
    }

    fn section(&mut self, line: &mut Cursor) -> Result<()> {
        let name: String = line.parse()?;
        let section = &mut self.document.program.sections[*self.section.insert(line.names.place(&name)?.section)];
        (section.name, section.kind, section.size) = (Names::plain(&name).into(), line.parse()?, line.parse()?);
        section.parse_if_any(line)
    }

    fn enter(&mut self, owner: Owner) -> Result<()> {
        match std::mem::replace(&mut self.owner, owner) {
            Owner::Function(_, reader) => reader.finish(),
            Owner::Nothing | Owner::Code(_) => Ok(()),
        }
    }
}

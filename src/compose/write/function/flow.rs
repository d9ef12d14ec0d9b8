//! Labels and branches. A function's indirect jumps share one `switch` for each set of targets.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::FunctionWriter;
use super::registers::Values;
use crate::compose::Analysis;
use crate::compose::analysis::demand::Demand;
use crate::compose::analysis::tables::Table;
use crate::compose::analysis::trace::{Edge, Node};
use crate::compose::write::ir::{Operand, quoted};
use crate::compose::write::module::{Writer, integer};
use crate::effect::Ty;
use crate::read::Place;

const LIKELY: &str = r#"!prof !{!"branch_weights", i32 2000, i32 1}"#;
const LOOSE_LABEL: &str = "went to code that is no known function or case; give it a label, and a function a `.type`";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Dispatch {
    /// On the index into a table of these instructions.
    ByIndex(Vec<usize>),
    /// On the address, as [`Edge::Among`].
    ByAddress(Vec<usize>, Edge),
}

struct Shared {
    label: String,
    jumps: Vec<usize>,
    needed: Demand,
}

pub struct Flow {
    /// The instructions that are reached other than from the one before.
    labelled: BTreeSet<usize>,
    /// By jump.
    tables: BTreeMap<usize, Table>,
    /// The index that was last used to read a table.
    index: Option<Operand>,
    dispatches: BTreeMap<Dispatch, Shared>,
}

impl Flow {
    pub fn of(writer: &Writer, function: usize) -> Flow {
        let analysis = writer.analysis;
        let (nodes, labelled) = (&analysis.bodies[function].nodes, labelled(analysis, function));
        let table = |(&jump, node): (&usize, &Node)| {
            let Some(Edge::Among(labels, _)) = &node.taken else { return None };
            let start = labelled.range(..=jump).next_back()?;
            let run = nodes.range(start..=&jump).rev().map(|(&index, node)| (index, node));
            let table = analysis.table(run, |place| writer.names.end_of(place))?;
            (!table.cases(labels).is_empty()).then_some((jump, table))
        };
        let tables = nodes.iter().filter_map(table).collect();
        Flow { labelled, tables, index: None, dispatches: BTreeMap::new() }
    }

    /// The table that the instruction `index` reads for a jump.
    pub fn table_read_by(&self, index: usize) -> Option<&Table> {
        self.tables.range(index..).next().map(|(_, table)| table).filter(|table| table.reader == index)
    }
}

fn labelled(analysis: &Analysis, function: usize) -> BTreeSet<usize> {
    let mut labelled = BTreeSet::from([analysis.entry_of(function)]);
    for (&index, node) in &analysis.bodies[function].nodes {
        let may_skip = analysis.steps[index].as_ref().is_ok_and(|step| step.may_skip());
        let onward = node.onward.iter().filter(|&edge| may_skip || *edge != Edge::To(index + 1));
        for edge in node.taken.iter().chain(onward) {
            labelled.extend(edge.targets());
        }
    }
    labelled
}

impl FunctionWriter<'_> {
    pub(super) fn start_block_if_labelled(&mut self, index: usize) {
        if self.flow.labelled.contains(&index) {
            self.start_block(&self.label(index), self.needed_at(index));
        }
    }

    fn start_block(&mut self, label: &str, carried: Demand) {
        self.builder.label(label);
        self.values = Rc::new(Values::at_label(self.isa, carried));
    }

    fn needed_at(&self, index: usize) -> Demand {
        self.live.points[&index].before
    }

    fn label(&self, index: usize) -> String {
        let analysis = self.writer.analysis;
        let (program, place) = (analysis.program, analysis.program.instructions[index].place);

        // Names are unique only within a file, and must keep clear of the function's own.
        match self.writer.names.label(place) {
            Some(name) if program.sections[place.section].source == analysis.source_of(self.function) => {
                quoted(if name.starts_with('.') { name.to_owned() } else { format!("at.{name}") })
            }
            _ => format!("line{}.{index}", program.origin(place).1),
        }
    }

    /// `write` must end its block.
    pub(super) fn only_if(&mut self, condition: &Operand, write: impl FnOnce(&mut Self)) {
        self.branch(condition, "", write);
    }

    fn branch(&mut self, condition: &Operand, hint: &str, write: impl FnOnce(&mut Self)) {
        let (then, rest, values) = (self.builder.fresh_label(), self.builder.fresh_label(), self.values.clone());
        let comma = if hint.is_empty() { "" } else { ", " };
        self.builder.line(format_args!("br {condition}, label %{then}, label %{rest}{comma}{hint}"));
        self.builder.label(&then);
        write(self);
        self.builder.label(&rest);
        self.values = values;
    }

    /// Ends the block, unless it goes on with the next instruction. `from` is the instruction that the
    /// edge leaves, and `target` its computed address.
    pub(super) fn follow(&mut self, edge: &Edge, from: usize, target: Option<&Operand>) {
        match edge {
            Edge::To(next) if !self.flow.labelled.contains(next) => {}
            Edge::To(next) => {
                let (label, needed) = (self.label(*next), self.needed_at(*next));
                self.values.carry(&mut self.builder, &label, needed);
            }
            Edge::Among(labels, otherwise) => {
                if let Some((table, index)) = self.flow.tables.get(&from).zip(self.flow.index.take()) {
                    let cases = table.cases(labels);
                    let needed = cases.iter().fold(Demand::default(), |all, &case| all | self.needed_at(case));
                    let is_inside =
                        self.builder.compare("ult", &index, &Operand::constant(Ty::I64, cases.len() as u128));
                    self.branch(&is_inside, LIKELY, |this| {
                        this.dispatch(Dispatch::ByIndex(cases), from, &index, needed)
                    });
                }
                let (dispatch, needed) =
                    (Dispatch::ByAddress(labels.clone(), (**otherwise).clone()), self.live.points[&from].onward);
                self.dispatch(dispatch, from, target.expect("an indirect jump has a target"), needed);
            }
            Edge::TailCall(callee) => {
                self.check_return(from, edge);
                self.tail_call(callee, target, from)
            }
            Edge::Return => {
                self.check_return(from, edge);
                self.ret()
            }
            Edge::Fault(signal, code) => self.fault(*signal, *code),
            Edge::Abort(what) => {
                let program = self.writer.analysis.program;
                let (source, line) = program.origin(program.instructions[from].place);
                let (file, line) = source.locate(line);
                let message = format!("{}:{line}: {what}", file.file_name().unwrap_or_default().display());
                self.writer.abort(&mut self.builder, &message);
            }
        }
    }

    pub(super) fn stop_at_loose_labels(&mut self, target: &Operand, site: usize) {
        if let Some(is_label) = self.writer.is_loose_label(&mut self.builder, target) {
            self.only_if(&is_label, |this| this.follow(&Edge::Abort(LOOSE_LABEL), site, None));
        }
    }

    /// Notes which entry of the table at `start` lies at `address`. One that is out of step gets a huge index.
    pub(super) fn note_table_index(&mut self, start: Place, address: &Operand, entry_bytes: u32) {
        let offset = self.builder.plain("sub", address, &Operand::new(Ty::I64, integer(&self.writer.place(start))));
        let count = |bits: u32| Operand::constant(Ty::I64, bits.into());
        self.flow.index = Some(match entry_bytes.ilog2() {
            0 => offset,
            shift => {
                let whole = self.builder.plain("lshr", &offset, &count(shift));
                let rest = self.builder.plain("shl", &offset, &count(64 - shift));
                self.builder.plain("or", &whole, &rest)
            }
        });
    }

    fn dispatch(&mut self, dispatch: Dispatch, from: usize, key: &Operand, needed: Demand) {
        let (label, needed) = {
            let label = format!("switch.{}", self.flow.dispatches.len());
            let shared = self.flow.dispatches.entry(dispatch).or_insert(Shared { label, jumps: Vec::new(), needed });
            shared.jumps.push(from);
            (shared.label.clone(), shared.needed)
        };
        let variable = self.builder.variable("key", "i64");
        self.builder.line(format_args!("store {key}, ptr {variable}"));
        self.values.carry(&mut self.builder, &label, needed);
    }

    pub(super) fn write_dispatches(&mut self) {
        let analysis = self.writer.analysis;
        let place = |label: &usize| analysis.program.instructions[*label].place;
        for (dispatch, Shared { label, jumps, needed }) in std::mem::take(&mut self.flow.dispatches) {
            let from = if let [only] = jumps[..] { only } else { analysis.entry_of(self.function) };
            self.start_block(&label, needed);
            self.locate(from);
            let key = self.builder.value(Ty::I64, "load i64, ptr %key");
            match dispatch {
                Dispatch::ByIndex(cases) => {
                    self.switch(&key, (0..).zip(cases));
                    self.builder.line("unreachable");
                }
                Dispatch::ByAddress(labels, otherwise) => {
                    for labels in labels.chunk_by(|a, b| place(a).section == place(b).section) {
                        let start = self.writer.place(Place { offset: 0, ..place(&labels[0]) });
                        let offset = self.builder.plain("sub", &key, &Operand::new(Ty::I64, integer(&start)));
                        self.switch(&offset, labels.iter().map(|label| (place(label).offset, *label)));
                    }
                    self.follow(&otherwise, from, Some(&key));
                }
            }
        }
    }

    /// Leaves the default's block open.
    fn switch(&mut self, key: &Operand, cases: impl Iterator<Item = (i64, usize)>) {
        let (mut ways, default) = (BTreeMap::new(), self.builder.fresh_label());
        let case = |(value, label): (i64, usize)| {
            format!("i64 {value}, label %{} ", ways.entry(label).or_insert_with(|| self.builder.fresh_label()))
        };
        let cases: String = cases.map(case).collect();
        self.builder.line(format_args!("switch {key}, label %{default} [ {cases}]"));
        for (label, way) in ways {
            self.builder.label(&way);
            self.follow(&Edge::To(label), label, None);
        }
        self.builder.label(&default);
    }
}

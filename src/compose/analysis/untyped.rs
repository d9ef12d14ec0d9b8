//! Hand-written code and stripped objects do not say which of their labels are functions.

use std::collections::{BTreeMap, BTreeSet};

use super::trace::{Edge, Node};
use crate::compose::Analysis;
use crate::effect::{Binary, Expr, Op};
use crate::read::{Address, Place, Role};

/// How the traced code comes to instructions.
#[derive(Default)]
struct Arrivals {
    /// Only code in the middle of a function is run into, or jumped to with a frame.
    inner: BTreeSet<usize>,
    jumped_to: BTreeSet<usize>,
    cases: BTreeSet<usize>,
    named_by_others: BTreeSet<usize>,
}

impl Analysis<'_> {
    /// The labels whose address is taken, and that are of no use to the function around them.
    pub fn untyped_entries(&self) -> Vec<Place> {
        let (program, is_untyped) = (self.program, self.untyped_test());
        let is_open = |place: &Place| is_untyped(*place) && self.functions.at(*place).is_none();
        let labels: Vec<Place> = self.functions.taken.iter().copied().filter(is_open).collect();
        if labels.is_empty() {
            return labels;
        }
        let (arrivals, names) = (self.arrivals(), program.names());
        let is_entry = |&place: &Place| {
            let Some(index) = program.instruction_at(place) else { return false };
            let looks_like_function = names.get(&place).is_some_and(|symbol| !symbol.name.starts_with('.'))
                && !program.named_in_data.contains(&place)
                && !program.source_of(place).is_object
                && !arrivals.jumped_to.contains(&index);
            let may_be_case = arrivals.cases.contains(&index) && !arrivals.named_by_others.contains(&index);
            !arrivals.inner.contains(&index) && (looks_like_function || !may_be_case) && self.is_code_from(index)
        };
        labels.into_iter().filter(is_entry).collect()
    }

    /// The untyped sections of code that the program has a label's address in. A pointer to one cannot be called.
    pub fn sections_with_loose_labels(&self) -> BTreeSet<usize> {
        let pointers = self.program.sections.iter().flat_map(|section| &section.pointers);
        let differences = pointers.filter(|pointer| pointer.minus.is_some()).map(|pointer| &pointer.plus);
        let labels = self.named_addresses().map(Address::referent).filter(|&found| self.function_at(found).is_none());
        let is_untyped = self.untyped_test();
        let places = labels.chain(differences).filter_map(Address::place);
        places.filter(|&place| self.program.is_code(place) && is_untyped(place)).map(|place| place.section).collect()
    }

    /// Hand-written code that keeps its return address may jump there later, as if to a label.
    pub fn sections_returned_to_by_hand(&self) -> BTreeSet<usize> {
        let slot = self.program.isa.abi.return_address_slot();
        let keeps =
            |function: usize| !self.is_compiled(function) && self.signatures[function].inputs.get(slot).is_some();
        let is_kept = (0..self.n_functions()).any(keeps);
        self.functions.all.iter().filter(|_| is_kept).map(|function| function.entry.section).collect()
    }

    /// Whether an instruction of `function` loads from near a function's address, or measures code from it.
    pub fn takes_function_for_label(&self, function: usize, index: usize, node: &Node) -> bool {
        let program = self.program;
        let Ok(step) = &self.steps[index] else { return false };
        let in_code = |expr: &Expr| node.state.place(step, expr).filter(|&place| program.is_code(place));
        let entry = |expr: &Expr| self.functions.at(in_code(expr)?);
        // A compiler may only be hashing a pointer. But an object does not say whether it meant a label at the
        // function's start, to reach a case of that function's own jump.
        let is_measured = |expr: &Expr| {
            let has_cases =
                || self.bodies[function].nodes.values().any(|node| matches!(node.taken, Some(Edge::Among(..))));
            entry(expr).is_some_and(|other| {
                !self.is_compiled_at(index) || (other == function && self.is_from_object(function) && has_cases())
            })
        };
        let is_misuse = |part: &Expr| match (part.op, &part.args[..]) {
            (Op::Load, [address]) => {
                let is_term = |term: &Expr| matches!(term.op, Op::Read(_)) && entry(term).is_some();
                entry(address).is_some() || address.any(&is_term)
            }
            (Op::Binary(Binary::Add), terms) => {
                terms.iter().any(|term| matches!(term.op, Op::Read(_)) && is_measured(term))
            }
            (Op::Binary(Binary::Sub), [a, b]) => {
                in_code(a).zip(in_code(b)).is_some_and(|(one, other)| one != other)
                    && (is_measured(a) || is_measured(b))
            }
            _ => false,
        };
        step.expressions().any(|expr| expr.any(&is_misuse))
    }

    /// Tells whether a function could start at a place without a symbol to say so.
    fn untyped_test(&self) -> impl Fn(Place) -> bool {
        let functions = self.program.symbols.iter().filter(|symbol| symbol.is_function && symbol.size > 0);
        let ends: BTreeMap<Place, Place> =
            functions.map(|symbol| (symbol.place, symbol.place.plus(symbol.size as i64))).collect();
        move |place| {
            let source = self.program.source_of(place);
            let is_outside = || ends.range(..=place).next_back().is_none_or(|(_, &end)| end <= place);
            !source.is_compiled || (source.is_object && is_outside())
        }
    }

    fn arrivals(&self) -> Arrivals {
        let (program, mut arrivals) = (self.program, Arrivals::default());
        for (function, body) in self.bodies.iter().enumerate() {
            for (&index, node) in &body.nodes {
                if let Some(Edge::To(next)) = node.onward {
                    arrivals.inner.insert(next);
                }
                match &node.taken {
                    Some(Edge::To(next)) if node.state.height(program.isa) == Some(0) => {
                        arrivals.jumped_to.insert(*next);
                    }
                    Some(Edge::To(next)) => _ = arrivals.inner.insert(*next),
                    Some(Edge::Among(labels, _)) => arrivals.cases.extend(labels),
                    _ => {}
                }
                let named = self.steps[index].iter().flat_map(|step| step.named_addresses());
                let places = named.filter_map(|address| address.referent().place());
                let others = places.filter(|&place| self.functions.owner_of(place) != Some(function));
                arrivals.named_by_others.extend(others.filter_map(|place| program.instruction_at(place)));
            }
        }
        arrivals
    }

    /// An object does not mark its data. But data that decodes, and ends as a function does, is most unlikely.
    fn is_code_from(&self, first: usize) -> bool {
        let program = self.program;
        let start = program.instructions[first].place;
        let (source, line) = program.origin(start);
        if !source.is_object {
            return !source.has_directive(line);
        }
        let is_inside = |&index: &usize| {
            let place = program.instructions[index].place;
            let starts_another = self.functions.at(place).is_some() || self.functions.taken.contains(&place);
            place.section == start.section && (index == first || !starts_another)
        };
        let stretch: Vec<usize> = (first..self.steps.len()).take_while(is_inside).collect();
        let steps = stretch.iter().flat_map(|&index| &self.steps[index]);
        let mut without_padding = steps.filter(|step| step.role == Role::Return || !step.effect.statements.is_empty());
        stretch.iter().all(|&index| program.instructions[index].decoded.is_ok())
            && without_padding.next_back().is_some_and(|last| last.role == Role::Call || !last.goes_on())
    }
}

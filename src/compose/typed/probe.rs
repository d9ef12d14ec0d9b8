//! Makes a candidate and its lifted function comparable. Each is wrapped in a *probe* that takes the function's
//! registers from one call and hands what callers need to another. The probes are read back from LLVM, so what is
//! compared is what would be written, adapters and all.

use anyhow::Result;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;

use super::{Candidate, STACK_WORDS, body};
use crate::compose::Analysis;
use crate::compose::analysis::demand::{Demand, Need};
use crate::compose::analysis::signatures::Signature;
use crate::compose::analysis::trace::Callee;
use crate::compose::boundary::Extra;
use crate::compose::write::convention::{Call, Registers, StackArguments};
use crate::compose::write::ir::{Builder, quoted};
use crate::compose::write::module::Writer;
use crate::compose::write::tidy;
use crate::effect::{Ty, Upper};
use crate::headers::Type;
use crate::llvm::DATA_LAYOUT;
use crate::typed::{self, Exit, Kind, TypedFunction, Value};

const RESULTS: &str = "forklift results";

pub struct Probes {
    pub reference: TypedFunction,
    pub candidate: TypedFunction,
    /// Nothing says what the function returns, and the instructions leave more in the result registers than the candidate.
    pub drops_result: bool,
}

impl Analysis<'_> {
    /// The candidates must verify. Each error says why there can be no comparison.
    pub fn pairs(&self, candidates: &[&Candidate]) -> Result<Vec<Result<Probes, &'static str>>> {
        let (writer, context) = (Writer::for_probes(self), Context::create());
        let module = tidy::parse(&context, &writer.write_probes(candidates), "probes")?;
        let never_returns = context.create_enum_attribute(Attribute::get_named_enum_kind_id("noreturn"), 0);
        let callees = candidates.iter().flat_map(|candidate| self.callees(candidate.index).into_values());
        for callee in callees.filter(|callee| !self.summary(callee).returns) {
            module
                .get_function(writer.name_of(callee))
                .inspect(|found| found.add_attribute(AttributeLoc::Function, never_returns));
        }
        tidy::run_passes(&module)?;
        let pair = |(candidate, number): (&&Candidate, usize)| {
            let name = |side: &str| format!("probe {number} {side}");
            if self.invents_stack_arguments(candidate) {
                return Err("the guess takes stack arguments that the instructions do not");
            }
            let mut reference = typed::read_trusted(&module, &name("reference"))?;
            let mut guess = typed::read(&module, &name("candidate"))?;
            // Tidying may make a select of it in the probe, and not in the module.
            if has_branch(&candidate.function) && !has_branch(&reference) {
                return Err("the guess has a branch, and the instructions have none");
            }
            let results = guess.nodes.iter_mut().filter(|node| gives_results(&node.kind));
            results.for_each(|node| node.args.truncate(self.required(candidate).slots().len()));
            // What holds whatever both frames start as holds of zeros.
            reference.forget_clearing();
            guess.forget_clearing();
            let is_filled = |upper: &Upper| {
                typed::read_trusted(&module, &name(&format!("{upper:?}"))).is_ok_and(|rest| gives_only_zeros(&rest))
            };
            let drops_result = self.has_unknown_results(candidate.index)
                && !(self.sets_every_result(candidate) && self.fillings(candidate).iter().any(is_filled));
            Ok(Probes { reference, candidate: guess, drops_result })
        };
        Ok(candidates.iter().zip(0..).map(pair).collect())
    }

    fn invents_stack_arguments(&self, candidate: &Candidate) -> bool {
        self.signature_of(&candidate.function.prototype).stack && !self.signatures[candidate.index].stack
    }

    /// With no `main` and no header, a global function returns every register that it might, for want of a prototype.
    fn has_unknown_results(&self, function: usize) -> bool {
        self.is_kept_for_analysis(&self.functions.all[function])
            && !self.address_taken.contains(&Callee::Lifted(function))
    }

    fn claimed(&self, candidate: &Candidate) -> Demand {
        self.signature_of(&candidate.function.prototype).outputs
    }

    fn sets_every_result(&self, candidate: &Candidate) -> bool {
        (self.signatures[candidate.index].outputs.slots() - self.claimed(candidate).slots()).is_empty()
    }

    /// Where results are unknown, the ways in which the rest of a result's register may be filled and say nothing.
    fn fillings(&self, candidate: &Candidate) -> &'static [Upper] {
        match candidate.function.prototype.result {
            _ if !self.has_unknown_results(candidate.index) => &[],
            Some(Type::Float { .. }) => &[Upper::Zero, Upper::Ones, Upper::Keep],
            _ => &[Upper::Zero, Upper::Sign],
        }
    }

    /// What the candidate must get right.
    fn required(&self, candidate: &Candidate) -> Demand {
        match self.has_unknown_results(candidate.index) {
            true => self.wanted_by_callers[candidate.index] | self.claimed(candidate),
            false => self.signatures[candidate.index].outputs,
        }
    }

    /// Results that are not compared. The candidate still works them out, so tidying must not hide how.
    fn spare(&self, candidate: &Candidate) -> Demand {
        let (required, claimed) = (self.required(candidate), self.claimed(candidate));
        if required | claimed == required { Demand::default() } else { claimed }
    }
}

fn has_branch(function: &TypedFunction) -> bool {
    function.blocks.iter().any(|block| matches!(block.exit, Exit::Switch(..)))
}

fn gives_results(kind: &Kind) -> bool {
    matches!(kind, Kind::Call(name) if name == RESULTS)
}

fn gives_only_zeros(probe: &TypedFunction) -> bool {
    let results = probe.nodes.iter().filter(|node| gives_results(&node.kind));
    results.flat_map(|node| &node.args).all(|result| matches!(result, Value::Constant(_, 0)))
}

impl Writer<'_> {
    /// A module in which the program's functions are only declared.
    fn write_probes(&self, candidates: &[&Candidate]) -> String {
        let analysis = self.analysis;
        let mut parts = vec![
            format!("target datalayout = \"{DATA_LAYOUT}\""),
            body::hole_declaration(),
            format!("declare void @{}(...)", quoted(RESULTS)),
        ];
        let declare = |index| {
            format!("declare {}", self.heading(&self.function(&Callee::Lifted(index)), analysis.signatures[index]))
        };
        parts.extend((0..analysis.n_functions()).map(declare).chain(self.entries()).chain(self.data()));
        for (number, candidate) in candidates.iter().enumerate() {
            let (signature, prototype) = (analysis.signatures[candidate.index], &candidate.function.prototype);
            if analysis.invents_stack_arguments(candidate) {
                continue;
            }
            let typed = format!("@\"typed {number}\"");
            let copy = self.require(&format!("copy {}", candidate.index), |name| self.copy_of(candidate.index, name));
            let call_copy = |builder: &mut Builder, mut registers: Registers| {
                let stack = &StackArguments::parameters();
                registers
                    .extend(self.call(builder, &Call { function: &copy, signature, registers: &registers, stack }));
                registers
            };
            let call_typed =
                |builder: &mut Builder, registers| self.call_native(builder, &typed, prototype, Extra::None, registers);
            let probe = |side: &str, outputs: &[Demand], call: &dyn Fn(&mut Builder, Registers) -> Registers| {
                self.probe(&format!("probe {number} {side}"), candidate, outputs, call)
            };
            parts.push(self.define_typed(candidate, &typed));
            parts.extend([
                probe("reference", &[analysis.required(candidate)], &call_copy),
                probe("candidate", &[analysis.required(candidate), analysis.spare(candidate)], &call_typed),
            ]);
            let claimed = analysis.claimed(candidate);
            for &upper in analysis.fillings(candidate) {
                // The bits in which each result differs from its claimed part, filled out in this way.
                let call = |builder: &mut Builder, before: Registers| {
                    let after = call_copy(builder, before.clone());
                    let rest = |(slot, need): (_, Need)| {
                        let whole = self.value(slot, &after);
                        let low = builder.low(&whole, Ty::int(need.bits));
                        let filled = builder.widen(&low, upper, &self.value(slot, &before));
                        (slot, builder.plain("xor", &whole, &filled))
                    };
                    claimed.iter().map(rest).collect()
                };
                parts.push(probe(&format!("{upper:?}"), &[Demand::of(claimed.slots(), Need::WHOLE)], &call));
            }
        }
        parts.extend(self.extras());
        parts.join("\n")
    }

    fn probe(
        &self,
        name: &str,
        candidate: &Candidate,
        outputs: &[Demand],
        call: &dyn Fn(&mut Builder, Registers) -> Registers,
    ) -> String {
        let (mut builder, Signature { inputs, stack, .. }) =
            (Builder::default(), self.analysis.signatures[candidate.index]);
        // A parameter that the instructions do not have may hold anything too.
        let inputs = inputs | self.analysis.signature_of(&candidate.function.prototype).inputs;
        let n_words = if stack { STACK_WORDS } else { 0 };
        let types = self.carriers(inputs).map(|(_, ty)| ty.to_string()).chain(vec!["i64".into(); n_words]);
        let types = format!("{{ {} }}", types.collect::<Vec<_>>().join(", "));
        let all = builder
            .assign(format_args!("call {types} {}()", self.declare(&format!("forklift inputs {types}"), &types, "")));
        let mut registers = Registers::new();
        for (index, (slot, carrier)) in self.carriers(inputs).enumerate() {
            let value = builder.assign(format_args!("extractvalue {types} {all}, {index}"));
            registers.insert(slot, carrier.widen(&mut builder, &value));
        }
        builder.line(format_args!("%stack = alloca [{n_words} x i64]"));
        builder.line(format_args!("%stack.size = add i64 {}, 0", 8 * n_words));
        for word in 0..n_words {
            let value = builder.assign(format_args!("extractvalue {types} {all}, {}", registers.len() + word));
            let place = builder.offset("%stack", 8 * word);
            builder.line(format_args!("store i64 {value}, ptr {place}"));
        }
        registers.extend(self.extended(&mut builder, candidate, &registers));
        let registers = call(&mut builder, registers);
        let results: Vec<String> =
            outputs.iter().flat_map(|&some| self.narrow(&mut builder, some, &registers)).collect();
        builder.line(format_args!("call void (...) @{}({})", quoted(RESULTS), results.join(", ")));
        builder.line("ret void");
        builder.define(&format!("void @{}() null_pointer_is_valid", quoted(name)))
    }
}

//! Makes a candidate and its lifted function comparable. Each is wrapped in a *probe* that takes the function's
//! registers from one call and hands what callers need to another. The probes are read back from LLVM, so what is
//! compared is what would be written, adapters and all.

use anyhow::Result;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;

use super::subjects::STACK_WORDS;
use crate::emit::{Builder, CallSite, Candidate, Extra, Registers, StackArguments, Writer, hole_declaration, tidy};
use crate::ir::{Callee, Demand, Module, Signature};
use crate::llvm::{DATA_LAYOUT, quoted};
use crate::typed::{self, Exit, Kind, TypedFunction};

const RESULTS: &str = "forklift results";

pub struct Probes {
    pub reference: TypedFunction,
    pub candidate: TypedFunction,
}

/// The candidates must verify. Each error says why there can be no comparison.
pub fn of(module: &Module, candidates: &[&Candidate]) -> Result<Vec<Result<Probes, &'static str>>> {
    let (writer, context) = (Writer::for_probes(module), Context::create());
    let probes = tidy::parse(&context, &write_probes(&writer, candidates), "probes")?;
    let never_returns = context.create_enum_attribute(Attribute::get_named_enum_kind_id("noreturn"), 0);
    let callees = candidates.iter().flat_map(|candidate| module.callees_by_address(candidate.index).into_values());
    for callee in callees.filter(|callee| !module.summary(callee).returns) {
        probes
            .get_function(writer.name_of(callee))
            .inspect(|found| found.add_attribute(AttributeLoc::Function, never_returns));
    }
    tidy::run_passes(&probes)?;
    let read = |(candidate, number): (&&Candidate, usize)| {
        let (name, claim) = (|side: &str| format!("probe {number} {side}"), Claim::of(module, candidate));
        if claim.invents_stack_arguments {
            return Err("the guess takes stack arguments that the instructions do not");
        }
        let mut reference = typed::read_trusted(&probes, &name("reference"))?;
        let mut guess = typed::read(&probes, &name("candidate"))?;
        // Tidying may make a select of it in the probe, and not in the module.
        if has_branch(&candidate.function) && !has_branch(&reference) {
            return Err("the guess has a branch, and the instructions have none");
        }
        let results = guess.nodes.iter_mut().filter(|node| gives_results(&node.kind));
        results.for_each(|node| node.args.truncate(claim.required.slots().len()));
        // What holds whatever both frames start as holds of zeros.
        reference.forget_clearing();
        guess.forget_clearing();
        Ok(Probes { reference, candidate: guess })
    };
    Ok(candidates.iter().zip(0..).map(read).collect())
}

/// How a candidate's prototype stands to its function's signature.
struct Claim {
    invents_stack_arguments: bool,
    /// The results that it gives, and those that it must get right.
    claimed: Demand,
    required: Demand,
}

impl Claim {
    fn of(module: &Module, candidate: &Candidate) -> Claim {
        let (function, prototype) = (&module.functions[candidate.index], &candidate.function.prototype);
        let Signature { outputs: claimed, stack, .. } = module.signature_of(prototype);
        Claim {
            invents_stack_arguments: stack && !function.signature.stack,
            claimed,
            required: function.signature.outputs,
        }
    }

    /// Results that are not compared. The candidate still works them out, so tidying must not hide how.
    fn spare(&self) -> Demand {
        if self.required | self.claimed == self.required { Demand::default() } else { self.claimed }
    }
}

fn has_branch(function: &TypedFunction) -> bool {
    function.blocks.iter().any(|block| matches!(block.exit, Exit::Switch(..)))
}

fn gives_results(kind: &Kind) -> bool {
    matches!(kind, Kind::Call(name) if name == RESULTS)
}

/// A module in which the program's functions are only declared.
fn write_probes(writer: &Writer, candidates: &[&Candidate]) -> String {
    let module = writer.module;
    let mut parts = vec![
        format!("target datalayout = \"{DATA_LAYOUT}\""),
        hole_declaration(),
        format!("declare void @{}(...)", quoted(RESULTS)),
    ];
    let declare = |index| {
        format!(
            "declare {}",
            writer.heading(&writer.function(&Callee::Lifted(index)), module.functions[index].signature)
        )
    };
    parts.extend(module.functions.keys().map(declare).chain(writer.entries()).chain(writer.data()));
    for (number, candidate) in candidates.iter().enumerate() {
        let (signature, prototype) = (module.functions[candidate.index].signature, &candidate.function.prototype);
        let claim = Claim::of(module, candidate);
        if claim.invents_stack_arguments {
            continue;
        }
        let typed = format!("@\"typed {number}\"");
        let copy = writer.require(&format!("copy {}", candidate.index), |name| writer.copy_of(candidate.index, name));
        let call_copy = |builder: &mut Builder, mut registers: Registers| {
            let stack = &StackArguments::parameters();
            registers
                .extend(writer.call(builder, &CallSite { function: &copy, signature, registers: &registers, stack }));
            registers
        };
        let call_typed =
            |builder: &mut Builder, registers| writer.call_native(builder, &typed, prototype, Extra::None, registers);
        let probe = |side: &str, outputs: &[Demand], call: &dyn Fn(&mut Builder, Registers) -> Registers| {
            probe(writer, &format!("probe {number} {side}"), candidate, outputs, call)
        };
        parts.push(writer.define_typed(candidate, &typed));
        parts.extend([
            probe("reference", &[claim.required], &call_copy),
            probe("candidate", &[claim.required, claim.spare()], &call_typed),
        ]);
    }
    parts.extend(writer.extras());
    parts.join("\n")
}

fn probe(
    writer: &Writer,
    name: &str,
    candidate: &Candidate,
    outputs: &[Demand],
    call: &dyn Fn(&mut Builder, Registers) -> Registers,
) -> String {
    let (mut builder, Signature { inputs, stack, .. }) =
        (Builder::default(), writer.module.functions[candidate.index].signature);
    // A parameter that the instructions do not have may hold anything too.
    let inputs = inputs | writer.module.signature_of(&candidate.function.prototype).inputs;
    let n_words = if stack { STACK_WORDS } else { 0 };
    let types = writer.carriers(inputs).map(|(_, ty)| ty.to_string()).chain(vec!["i64".into(); n_words]);
    let types = format!("{{ {} }}", types.collect::<Vec<_>>().join(", "));
    let all = builder
        .assign(format_args!("call {types} {}()", writer.declare(&format!("forklift inputs {types}"), &types, "")));
    let mut registers = Registers::new();
    for (index, (slot, carrier)) in writer.carriers(inputs).enumerate() {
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
    registers.extend(writer.extended(&mut builder, candidate, &registers));
    let registers = call(&mut builder, registers);
    let results: Vec<String> = outputs.iter().flat_map(|&some| writer.narrow(&mut builder, some, &registers)).collect();
    builder.line(format_args!("call void (...) @{}({})", quoted(RESULTS), results.join(", ")));
    builder.line("ret void");
    builder.define(&format!("void @{}() null_pointer_is_valid", quoted(name)))
}

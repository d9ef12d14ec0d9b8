//! A function as the instruction unit wrote it. It is what the model reads, and what a guess is compared with.

use std::collections::BTreeMap;

use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;

use crate::effect::numbered;
use crate::headers::Prototype;
use crate::llvm::value::Opcode::*;
use crate::llvm::value::Value as LlvmValue;
use crate::typed::{self, Kind, Legend, Local, Outline, TypedFunction, Value};

pub struct Draft {
    /// In the module.
    pub name: String,
    /// Its globals and callees are named as in the legend.
    pub function: TypedFunction,
    pub legend: Legend,
    /// The module's names for those. A callee is there once for each list of types that it is called with.
    pub globals: Vec<String>,
    pub callees: Vec<String>,
    /// The addresses that it uses under the name of a variable or a string.
    pub named: BTreeMap<String, (usize, i64)>,
    pub strings: BTreeMap<Vec<u8>, usize>,
    /// How many of LLVM's instructions a guess would replace.
    pub size: usize,
    /// Whether the module defines library routines itself. LLVM's `memset` may become a call of the very function.
    pub shuns_builtins: bool,
}

impl Draft {
    /// The error says why no guess could take its place.
    pub fn read(module: &Module, name: &str) -> Result<Draft, &'static str> {
        let own = module.get_function(name).ok_or("nothing is left of it")?;
        let shuns_builtins = own.get_string_attribute(AttributeLoc::Function, "no-builtins").is_some();
        let own = LlvmValue::of(own);
        let (instructions, preparation) = (own.instructions(), preparation(own));
        if !instructions.iter().all(|found| !found.is(LLVMCall) || found.is_ordinary_call()) {
            return Err("it is in a cycle of tail calls, or has a call that returns twice");
        }
        let mut function = typed::read_body(module, name, &preparation)?.canonical();
        let (callees, prototypes) = number_callees(&mut function)?.into_iter().unzip();
        let globals = number_globals(&mut function);
        let position = |global: LlvmValue| globals.iter().position(|known| known.as_bytes() == global.name());
        let name_of = |address: LlvmValue| {
            let symbol = if address.is(LLVMGetElementPtr) { address.operand(0) } else { address };
            let (global, offset) = symbol.place()?;
            Some((String::from_utf8(symbol.name()).ok()?, (position(global)?, offset)))
        };
        let strings =
            globals.iter().enumerate().filter_map(|(index, name)| Some((typed::string(module, name)?, index)));
        let legend = Legend {
            constants: typed::constants(&function),
            globals: vec![Vec::new(); globals.len()],
            callees: prototypes,
            outline: Some(Outline { prototype: function.prototype.clone(), frame: function.frame.clone() }),
        };
        let (named, strings) = (addresses(own).into_iter().filter_map(name_of).collect(), strings.collect());
        let size = instructions.len() - preparation.len();
        Ok(Draft { name: name.into(), function, legend, globals, callees, named, strings, size, shuns_builtins })
    }

    /// How long a guess may be, by a measure that gives the draft `size`. A proof about loops takes seconds, so it is
    /// spent only on a guess that is shorter.
    pub fn most(&self, size: usize) -> usize {
        size - usize::from(self.function.has_loop())
    }

    /// Its spelling, and then its prototype.
    pub fn text(&self) -> Option<String> {
        let spelling = typed::without_fillings(&typed::spell(&self.function, &self.legend)?);
        Some(format!("{spelling} {}", typed::describe(&self.function.prototype)))
    }
}

/// The instructions that make a function's locals, and clear them or hide them from LLVM. They stay under any guess.
pub fn preparation(function: LlvmValue) -> Vec<LlvmValue> {
    let is_local = |value: LlvmValue| value.is(LLVMAlloca);
    let is_zero = |value: LlvmValue| value == value.ty().zero();
    let prepares = |found: &LlvmValue| match found.opcode() {
        Some(LLVMAlloca) => true,
        Some(LLVMFence) => found.is_for_one_thread(),
        Some(LLVMStore) if found.is_volatile() => found.operands().all(is_local),
        Some(LLVMStore) => is_zero(found.operand(0)) && is_local(found.operand(1)),
        _ => {
            found.callee().is_some_and(|callee| callee.name().starts_with(b"llvm.memset"))
                && is_local(found.operand(0))
                && is_zero(found.operand(1))
                && found.operand(2).is_constant()
        }
    };
    let is_idle = |found: &LlvmValue| matches!(found.opcode(), Some(LLVMGetElementPtr | LLVMPtrToInt));
    let start = function.instructions().into_iter().take_while(|found| prepares(found) || is_idle(found));
    start.filter(prepares).collect()
}

/// Each constant address that `function` has, as it is written there.
pub fn addresses(function: LlvmValue) -> Vec<LlvmValue> {
    let (mut open, mut found) =
        (Vec::from_iter(function.instructions().into_iter().flat_map(LlvmValue::operands)), Vec::new());
    while let Some(value) = open.pop() {
        match value.place() {
            Some(_) => _ = numbered(&mut found, value),
            None => open.extend(value.operands().filter(|_| value.is_constant())),
        }
    }
    found
}

fn number_callees(function: &mut TypedFunction) -> Result<Vec<(String, Prototype)>, &'static str> {
    let mut callees = Vec::new();
    for call in function.blocks.iter().flat_map(|block| block.nodes.clone()).collect::<Vec<_>>() {
        let Kind::Call(name) = function.nodes[call].kind.clone() else { continue };
        let prototype = function.prototype_of_call(call).filter(|_| !name.starts_with("llvm.mem"));
        let prototype = prototype.ok_or("it makes a call with more than scalars")?;
        function.nodes[call].kind = Kind::Call(format!("f{}", numbered(&mut callees, (name, prototype))));
    }
    Ok(callees)
}

fn number_globals(function: &mut TypedFunction) -> Vec<String> {
    let mut globals = Vec::new();
    for value in function.values_mut() {
        if let Value::Address(name, _) = value
            && Local::named(name).is_none()
        {
            *name = format!("g{}", numbered(&mut globals, std::mem::take(name)));
        }
    }
    let size = |(index, name): (usize, &String)| Some((format!("g{index}"), *function.sizes.get(name)?));
    function.sizes = globals.iter().enumerate().filter_map(size).collect();
    globals
}

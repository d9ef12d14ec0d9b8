//! The IR of a function's source, from Clang or from a model that imitates it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use anyhow::Result;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::TargetData;

use super::adopt::{is_same_routine, is_same_variable};
use super::draft::Draft;
use crate::compare::fill_holes;
use crate::emit::tidy::tidy;
use crate::headers::{self, Externals, Prototype};
use crate::isa::{Abi, AggregateRule};
use crate::program::{Address, Program};
use crate::read::Listing;
use crate::typed::{self, Declaration, Kind, Local, Node, Parser, Type, TypedFunction, Value};

pub struct SourceIr {
    pub declarations: BTreeMap<String, Declaration>,
    /// All that are defined; `None` for those that typed functions cannot express.
    pub functions: BTreeMap<String, Option<TypedFunction>>,
}

impl SourceIr {
    pub fn parse(ir: &str) -> Result<SourceIr> {
        SourceIr::parse_and(ir, |_| Ok(()))
    }

    /// In the form that lifted functions are left in, so that it differs from a draft no more than it must.
    pub fn tidied(ir: &str) -> Result<SourceIr> {
        SourceIr::parse_and(ir, |module| tidy(module, &Externals::empty()))
    }

    fn parse_and(ir: &str, change: impl FnOnce(&Module) -> Result<()>) -> Result<SourceIr> {
        let context = Context::create();
        let module = crate::llvm::parse_and_verify(&context, ir.as_bytes(), "IR")?;
        // Structs must be laid out as on the targets, whether or not the text says how.
        module.set_data_layout(&TargetData::create(crate::llvm::DATA_LAYOUT).get_data_layout());
        change(&module)?;
        let declarations = typed::declarations(&module);
        let defined =
            declarations.iter().filter(|(_, found)| matches!(found, Declaration::Function { is_defined: true, .. }));
        let functions = defined.map(|(name, _)| (name.clone(), typed::read(&module, name).ok())).collect();
        Ok(SourceIr { declarations, functions })
    }

    /// The same for functions that differ only in their operands.
    pub fn shape(&self, name: &str) -> Option<u64> {
        let (function, mut hasher) = (self.functions.get(name)?.as_ref()?, rustc_hash::FxHasher::default());
        for Node { kind, ty, args } in &function.nodes {
            let op = if let Kind::Op(op) = kind { Some(op) } else { None };
            (std::mem::discriminant(kind), op, ty).hash(&mut hasher);
            args.iter().for_each(|arg| std::mem::discriminant(arg).hash(&mut hasher));
        }
        (function.blocks.len(), function.prototype.result.as_ref().map(Type::of)).hash(&mut hasher);
        Some(hasher.finish())
    }

    /// How `caller` calls `callee`, if it does.
    pub fn prototype(&self, caller: &str, callee: &str) -> Option<Prototype> {
        // LLVM has routines of its own for these, which it may not call at all.
        if let "memcpy" | "memmove" | "memset" = callee {
            let second = if callee == "memset" { headers::Type::INT } else { headers::Type::Pointer };
            let parameters = vec![headers::Type::Pointer, second, headers::Type::Integer { bits: 64, signed: true }];
            return Some(Prototype { parameters, result: Some(headers::Type::Pointer) });
        }
        let function = self.functions.get(caller)?.as_ref()?;
        let (index, name) = function.nodes.iter().enumerate().find_map(|(index, node)| match &node.kind {
            Kind::Call(name) if is_same_routine(callee, name) => Some((index, name)),
            _ => None,
        })?;
        if let Some(Declaration::Function { prototype: Some(declared), .. }) = self.declarations.get(name) {
            return Some(declared.clone());
        }
        function.prototype_of_call(index)
    }

    /// Whether `abi` passes the large structs of `name`, if it has any, as the ordinary pointers that the IR shows.
    pub fn passes_structs_as_pointers(&self, name: &str, abi: &Abi) -> bool {
        let Some(&Declaration::Function { returns_struct, takes_struct, .. }) = self.declarations.get(name) else {
            return true;
        };
        let copies_to_stack = matches!(abi.aggregates, AggregateRule::Words | AggregateRule::Image);
        !(returns_struct && abi.result_address.is_some() || takes_struct && copies_to_stack)
    }

    /// The function `name`, in the terms of its `draft`.
    pub fn beside(&self, name: &str, draft: &Draft) -> Option<TypedFunction> {
        let text = |global: &str| match self.declarations.get(global) {
            Some(Declaration::Variable(text)) => text.as_deref(),
            _ => None,
        };
        fill_holes(&draft.function, draft.adopt(self.functions.get(name)?.clone()?.canonical(), text)?)
    }

    /// The function `name`, in the words of its `listing`.
    pub fn spelling(&self, name: &str, program: &Program, listing: &Listing) -> Option<String> {
        let abi = &program.isa.abi;
        let mut function = self.functions.get(name)?.clone().filter(|_| self.passes_structs_as_pointers(name, abi))?;
        for node in &mut function.nodes {
            if let Kind::Call(callee) = &mut node.kind {
                // The copy that such a call makes is not in the IR.
                let copies =
                    matches!(self.declarations.get(callee), Some(Declaration::Function { takes_struct: true, .. }));
                let is_it = |address| program.name_at(address).is_some_and(|called| is_same_routine(called, callee));
                let index = listing.callees.iter().position(is_it);
                *callee = format!("f{}", index.filter(|_| !copies && self.passes_structs_as_pointers(callee, abi))?);
            }
        }
        for value in function.values_mut() {
            if let Value::Address(global, offset) = value
                && Local::named(global).is_none()
            {
                *value = self.locate(global, *offset, program, listing).unwrap_or(Value::Hole(Type::Pointer, 0));
            }
        }
        typed::spell(&function, &listing.legend).filter(|spelling| Parser::parse(spelling, &listing.legend).is_some())
    }

    /// An address, as so far from the nearest global of the listing.
    fn locate(&self, name: &str, offset: i64, program: &Program, listing: &Listing) -> Option<Value> {
        let distance = |global: &Address| match (global, self.declarations.get(name)) {
            (Address::External { name: other, offset: start }, _) => (**other == *name).then(|| offset - start),
            (_, Some(Declaration::Variable(Some(text)))) if program.constant_bytes(global).starts_with(text) => {
                Some(offset)
            }
            (Address::Defined(start), _) => {
                let symbol = program
                    .symbols
                    .iter()
                    .find(|symbol| symbol.place.section == start.section && is_same_variable(&symbol.name, name))?;
                Some(symbol.place.offset + offset - start.offset)
            }
            _ => None,
        };
        let distances =
            listing.globals.iter().zip(0..).filter_map(|(global, index): (_, usize)| Some((distance(global)?, index)));
        distances
            .min_by_key(|found| found.0.unsigned_abs())
            .map(|(distance, index)| Value::Address(format!("g{index}"), distance))
    }
}

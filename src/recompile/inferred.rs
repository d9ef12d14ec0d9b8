//! Wraps each function whose prototype is inferred, so that native code that disagrees with it still gets what the
//! source would have given, or is stopped.
//!
//! A wrapper takes or passes every argument register, and both result registers. What the prototype does not name
//! travels in the [`Unnamed`] variables.

use anyhow::{Context as _, Result};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::types::{BasicMetadataTypeEnum, BasicType, BasicTypeEnum, StructType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, IntValue, Operand, PointerValue,
};
use inkwell::{AddressSpace, IntPredicate, ThreadLocalMode};

use crate::inferred::{Guess, N_UNNAMED, PASSES_UNNAMED, Unnamed};
use crate::isa::Abi;
use crate::llvm::value::Value;

/// The results that a wrapper has, in order.
const RESULTS: [Unnamed; 2] = [Unnamed::IntegerResult, Unnamed::Float(0)];

pub struct Wrapper<'c, 'a> {
    context: &'c Context,
    module: &'a Module<'c>,
    builder: Builder<'c>,
    target: &'a Abi,
    /// Whether a 32-bit result is to have copies of its sign above it, rather than zeros.
    extends_words: bool,
}

impl<'c, 'a> Wrapper<'c, 'a> {
    pub fn new(context: &'c Context, module: &'a Module<'c>, target: &'a Abi, source_extends_words: bool) -> Self {
        let (builder, extends_words) = (context.create_builder(), source_extends_words || target.extended_words);
        Wrapper { context, module, builder, target, extends_words }
    }

    /// Fills in the arguments that calls through pointers hand on from native code.
    pub fn pass_unnamed(&self) -> Result<()> {
        for instruction in crate::llvm::instructions(self.module) {
            let call = CallSiteValue::try_from(instruction).ok();
            let Some(mark) = call.and_then(|call| call.get_string_attribute(AttributeLoc::Function, PASSES_UNNAMED))
            else {
                continue;
            };
            let arguments = Vec::from_iter(instruction.get_operands().flatten().filter_map(Operand::value));
            let n_integers = arguments.iter().take_while(|argument| argument.is_int_value()).count();
            self.builder.position_before(&instruction);
            for position in mark.get_string_value().to_string_lossy().split(' ') {
                let position: usize = position
                    .parse()
                    .ok()
                    .filter(|&found| found + 1 < arguments.len())
                    .context("a call is marked wrongly")?;
                let unnamed = position.checked_sub(n_integers).map_or(Unnamed::Integer(position), Unnamed::Float);
                instruction.set_operand(
                    position as u32,
                    self.builder.build_load(arguments[position].get_type(), self.variable(unnamed), "")?,
                );
            }
        }
        self.builder.unset_current_debug_location();
        Ok(())
    }

    /// This and the last add variables, so they must come before any export is wrapped.
    pub fn import(&self, import: FunctionValue<'c>) -> Result<()> {
        let name = import.get_name().to_string_lossy().into_owned();
        let wrapper = self.module.add_function(&format!("{name} call"), import.get_type(), Some(Linkage::Internal));
        let calls = Value::of(import).users().filter(|user| user.callee() == Some(Value::of(import)));
        calls
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|call| call.set_operand(call.operands().count() as u32 - 1, Value::of(wrapper)));
        self.start(wrapper);

        let mut arguments = Vec::new();
        for parameter in wrapper.get_param_iter() {
            arguments.push(self.filled(parameter)?);
        }
        for (unnamed, ty) in self.spare(import) {
            arguments.push(self.builder.build_load(ty, self.variable(unnamed), "")?);
        }
        let (result, types) =
            (import.get_type().get_return_type(), arguments.iter().map(|value| value.get_type().into()));
        // Some targets tell a variadic function how many floats it gets, and no other minds.
        let ty = self.both(result).fn_type(&Vec::from_iter(types), self.target.float_count.is_some());
        let arguments: Vec<BasicMetadataValueEnum> = arguments.into_iter().map(Into::into).collect();
        let call = self.builder.build_indirect_call(ty, import.as_global_value().as_pointer_value(), &arguments, "")?;
        let both = call.try_as_basic_value().unwrap_basic().into_struct_value();
        let [integer, float] = [0, 1].map(|index| self.builder.build_extract_value(both, index, ""));
        let (integer, float) = (integer?, float?);
        // Where the first argument's register is also the result's, the next call may pass it on.
        for (unnamed, value) in [(RESULTS[0], integer), (Unnamed::Integer(0), integer), (RESULTS[1], float)] {
            self.builder.build_store(self.variable(unnamed), self.filled(value)?)?;
        }
        match result {
            Some(ty) => self.builder.build_return(Some(if ty.is_float_type() { &float } else { &integer }))?,
            None => self.builder.build_return(None)?,
        };
        Ok(())
    }

    pub fn export(&self, body: FunctionValue<'c>, guesses: &[Guess]) -> Result<()> {
        let (name, word) = (body.get_name().to_string_lossy().into_owned(), self.context.i64_type());
        body.as_global_value().set_name(&format!("{name}.body"));
        body.set_linkage(Linkage::Internal);
        // A wrapper has no lines of its own to inline into.
        if body.get_subprogram().is_some() {
            body.add_attribute(AttributeLoc::Function, self.attribute("noinline"));
        }
        let (result, spare) = (body.get_type().get_return_type(), self.spare(body));
        let named =
            body.get_param_iter().map(|found| if found.is_float_value() { found.get_type() } else { word.into() });
        let types: Vec<BasicMetadataTypeEnum> = named.chain(spare.iter().map(|(_, ty)| *ty)).map(Into::into).collect();
        let returned = self.both(result.map(|ty| if ty.is_int_type() { word.into() } else { ty }));
        let wrapper = self.module.add_function(&name, returned.fn_type(&types, false), None);
        wrapper.as_global_value().set_alignment(body.as_global_value().get_alignment());
        self.start(wrapper);

        let parameters = wrapper.get_params();
        let (floats, integers): (Vec<_>, Vec<_>) = parameters.iter().copied().partition(|found| found.is_float_value());
        let mut results = [integers[0], floats[0]];
        let arguments =
            (0..N_UNNAMED).map(Unnamed::Integer).zip(integers).chain((0..N_UNNAMED).map(Unnamed::Float).zip(floats));
        for (unnamed, value) in arguments.chain([(RESULTS[0], results[0])]) {
            if let Some(variable) = self.module.get_global(&unnamed.to_string()) {
                self.builder.build_store(variable.as_pointer_value(), self.filled(value)?)?;
            }
        }
        let mut arguments: Vec<BasicMetadataValueEnum> = Vec::new();
        for (index, (&whole, wanted)) in parameters.iter().zip(body.get_param_iter()).enumerate() {
            // The rest of a word on the stack may hold anything.
            let is_in_register = index < self.target.integer_arguments.len();
            if is_in_register && guesses.contains(&Guess::Int(index)) {
                self.require_int(&name, index, whole.into_int_value())?;
            } else if guesses.contains(&Guess::Long(index)) {
                self.require_long(&name, index, whole.into_int_value())?;
            }
            arguments.push(match wanted.get_type() {
                BasicTypeEnum::IntType(ty) => {
                    self.builder.build_int_truncate_or_bit_cast(whole.into_int_value(), ty, "")?.into()
                }
                BasicTypeEnum::PointerType(ty) => self.builder.build_int_to_ptr(whole.into_int_value(), ty, "")?.into(),
                _ => whole.into(),
            });
        }
        let own = self.builder.build_call(body, &arguments, "")?.try_as_basic_value().basic();

        let is_unsigned =
            body.get_enum_attribute(AttributeLoc::Return, Attribute::get_named_enum_kind_id("zeroext")).is_some();
        let mut both = returned.get_poison();
        for (index, (unnamed, value)) in RESULTS.into_iter().zip(&mut results).enumerate() {
            let ty = returned.get_field_type_at_index(index as u32).expect("there are two");
            *value = match (
                own.filter(|own| own.is_float_value() == (index == 1)),
                self.module.get_global(&unnamed.to_string()),
            ) {
                (Some(BasicValueEnum::IntValue(own)), _) => {
                    let is_signed =
                        if own.get_type().get_bit_width() == 32 { self.extends_words } else { !is_unsigned };
                    self.builder.build_int_cast_sign_flag(own, word, is_signed, "")?.into()
                }
                (Some(own), _) => own,
                (None, Some(variable)) => self.builder.build_load(ty, variable.as_pointer_value(), "")?,
                // The source leaves its first argument of each kind where a result would be.
                (None, None) => self.builder.build_bit_cast(self.filled(*value)?, ty, "")?,
            };
            both = self.builder.build_insert_value(both, *value, index as u32, "")?.into_struct_value();
        }
        self.builder.build_return(Some(&both))?;
        Ok(())
    }

    /// Makes `function` one that stops.
    pub fn stub(&self, function: FunctionValue<'c>, linkage: Linkage, cause: &str) -> Result<()> {
        function.set_linkage(linkage);
        self.start(function);
        self.stop(&format!("`{}` {cause}", function.get_name().to_string_lossy()))
    }

    /// Stops unless `whole` is how a caller could have passed an `int`.
    fn require_int(&self, name: &str, index: usize, whole: IntValue<'c>) -> Result<()> {
        let low = self.builder.build_int_truncate(whole, self.context.i32_type(), "")?;
        let is_extended = |is_signed: bool| {
            let extended = self.builder.build_int_cast_sign_flag(low, whole.get_type(), is_signed, "")?;
            self.builder.build_int_compare(IntPredicate::EQ, extended, whole, "")
        };
        let fits = self.builder.build_or(is_extended(true)?, is_extended(self.target.extended_words)?, "")?;
        self.require(
            fits,
            &format!("parameter {} of `{name}` was inferred to be an int, but has more than 32 bits", index + 1),
        )?;
        Ok(())
    }

    /// Stops if `whole` is how a caller could have passed a negative `int`.
    fn require_long(&self, name: &str, index: usize, whole: IntValue<'c>) -> Result<()> {
        if !self.target.extended_words {
            let number = |number: u64| whole.get_type().const_int(number, false);
            let sign_and_above = self.builder.build_right_shift(whole, number(31), false, "")?;
            let is_clear = self.builder.build_int_compare(IntPredicate::NE, sign_and_above, number(1), "")?;
            self.require(
                is_clear,
                &format!("parameter {} of `{name}` was inferred to have 64 bits, but may be a negative int", index + 1),
            )?;
        }
        Ok(())
    }

    fn require(&self, condition: IntValue<'c>, cause: &str) -> Result<()> {
        let current = self.builder.get_insert_block().expect("a wrapper has been started");
        let [stop, rest] = [(); 2].map(|()| self.context.insert_basic_block_after(current, ""));
        self.builder.build_conditional_branch(condition, rest, stop)?;
        self.builder.position_at_end(stop);
        self.stop(cause)?;
        self.builder.position_at_end(rest);
        Ok(())
    }

    fn stop(&self, cause: &str) -> Result<()> {
        let (word, pointer) = (self.context.i64_type(), self.context.ptr_type(AddressSpace::default()));
        let line = format!("forklift: {cause}; declare it in a header, and lift again with --header\n");
        let text = self.builder.build_global_string_ptr(&line, "stop")?.as_pointer_value();
        let write = word.fn_type(&[word.into(), pointer.into(), word.into()], false);
        let arguments = [word.const_int(2, false).into(), text.into(), word.const_int(line.len() as u64, false).into()];
        for (name, ty, arguments) in
            [("write", write, &arguments[..]), ("abort", self.context.void_type().fn_type(&[], false), &[])]
        {
            let function = self.module.get_function(name).unwrap_or_else(|| self.module.add_function(name, ty, None));
            self.builder.build_indirect_call(ty, function.as_global_value().as_pointer_value(), arguments, "")?;
        }
        self.builder.build_unreachable()?;
        Ok(())
    }

    fn start(&self, function: FunctionValue<'c>) {
        self.builder.position_at_end(self.context.append_basic_block(function, ""));
    }

    /// The argument registers that `function` does not name.
    fn spare(&self, function: FunctionValue<'c>) -> Vec<(Unnamed, BasicTypeEnum<'c>)> {
        let n_floats = function.get_param_iter().filter(|parameter| parameter.is_float_value()).count();
        let integers = (function.count_params() as usize - n_floats..N_UNNAMED).map(Unnamed::Integer);
        let floats = (n_floats..N_UNNAMED).map(|index| (Unnamed::Float(index), self.context.f64_type().into()));
        integers.map(|unnamed| (unnamed, self.context.i64_type().into())).chain(floats).collect()
    }

    /// The two result registers, of which one has the type `result`.
    fn both(&self, result: Option<BasicTypeEnum<'c>>) -> StructType<'c> {
        let mut fields = [self.context.i64_type().as_basic_type_enum(), self.context.f64_type().into()];
        result.into_iter().for_each(|ty| fields[usize::from(ty.is_float_type())] = ty);
        self.context.struct_type(&fields, false)
    }

    /// `value` as it fills a register. A `float` has ones above it, which one target needs and the others do not mind.
    fn filled(&self, value: BasicValueEnum<'c>) -> Result<BasicValueEnum<'c>> {
        let word = self.context.i64_type();
        Ok(match value {
            BasicValueEnum::IntValue(integer) => {
                self.builder.build_int_cast_sign_flag(integer, word, self.extends_words, "")?.into()
            }
            BasicValueEnum::FloatValue(float) if float.get_type() == self.context.f32_type() => {
                let bits = self.builder.build_bit_cast(float, self.context.i32_type(), "")?.into_int_value();
                let low = self.builder.build_int_z_extend(bits, word, "")?;
                let boxed = self.builder.build_or(low, word.const_int(u64::from(u32::MAX) << 32, false), "")?;
                self.builder.build_bit_cast(boxed, self.context.f64_type(), "")?
            }
            _ => value,
        })
    }

    fn variable(&self, unnamed: Unnamed) -> PointerValue<'c> {
        let variable = self.module.get_global(&unnamed.to_string()).unwrap_or_else(|| {
            let variable = self.module.add_global(self.context.i64_type(), None, &unnamed.to_string());
            variable.set_initializer(&self.context.i64_type().const_zero());
            variable.set_linkage(Linkage::Internal);
            variable.set_thread_local_mode(Some(ThreadLocalMode::GeneralDynamicTLSModel));
            variable
        });
        variable.as_pointer_value()
    }

    fn attribute(&self, name: &str) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
    }
}

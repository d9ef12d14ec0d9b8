//! LLVM's code generator for one target, CPU and level.

use anyhow::{Result, anyhow};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::targets::{FileType, RelocMode, TargetMachine, TargetMachineOptions, TargetTriple};
use inkwell::values::FunctionValue;

use super::faithful;
use super::options::Level;
use crate::isa::Isa;
use crate::llvm;

pub struct Target<'a> {
    pub isa: &'a Isa,
    pub cpu: &'a str,
    pub level: Level,
}

impl Target<'_> {
    pub fn machine(&self) -> Result<TargetMachine> {
        let (triple, described) = (TargetTriple::create(&self.isa.description.triple), &self.isa.description.llvm);
        llvm::initialize();
        described.options.iter().map(String::as_str).chain(faithful::OPTIONS).for_each(llvm::set_option);
        let options = TargetMachineOptions::new()
            .set_cpu(self.cpu)
            .set_features(&described.features)
            .set_abi(described.abi.as_deref().unwrap_or_default())
            .set_reloc_mode(RelocMode::PIC)
            .set_level(if self.level == Level::O0 { OptimizationLevel::None } else { OptimizationLevel::Default });
        llvm::target_machine(&TargetMachine::normalize_triple(&triple), options)
    }

    /// Has each function of `module` compiled for this CPU, with `features`.
    pub fn mark(&self, module: &Module, features: &str) {
        let context = module.get_context();
        for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
            for (key, value) in [("target-cpu", self.cpu), ("target-features", features)] {
                function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
            }
        }
    }

    /// An assembler cannot read every name that an object can hold.
    pub fn simplify_names(&self, module: &Module) {
        if self.isa.description.llvm.borrowed.is_some() {
            let symbols = module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals());
            for symbol in symbols.filter(|symbol| matches!(symbol.get_linkage(), Linkage::Internal | Linkage::Private))
            {
                let name =
                    symbol.get_name().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
                symbol.set_name(&if name.starts_with(|c: char| c.is_ascii_digit()) {
                    format!("_{name}")
                } else {
                    name
                });
            }
        }
    }

    /// Code with borrowed instructions goes through assembly, where macros spell them out.
    pub fn emit(&self, module: &Module, kind: FileType) -> Result<Vec<u8>> {
        let described = &self.isa.description.llvm;
        let Some(borrowed) = &described.borrowed else { return self.generate(module, kind) };
        self.mark(module, &format!("{},{}", described.features, borrowed.features));
        let assembly = String::from_utf8(self.generate(module, FileType::Assembly)?)?;
        let assembly = borrowed.macros.clone() + &borrowed.announcement.replace_all(&assembly, "");
        if kind == FileType::Assembly {
            return Ok(assembly.into_bytes());
        }
        let (context, machine) = (Context::create(), self.machine()?);
        let holder = context.create_module("");
        holder.set_triple(&machine.get_triple());
        holder.set_data_layout(&machine.get_target_data().get_data_layout());
        holder.set_inline_assembly(&assembly);
        self.generate(&holder, kind)
    }

    fn generate(&self, module: &Module, kind: FileType) -> Result<Vec<u8>> {
        let buffer = self.machine()?.write_to_memory_buffer(module, kind).map_err(|error| anyhow!("{error}"))?;
        Ok(buffer.as_slice().to_vec())
    }
}

//! LLVM's code generator for one target, CPU and level.

use anyhow::{Context as _, Result, anyhow};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::targets::{FileType, RelocMode, TargetMachine, TargetMachineOptions, TargetTriple};
use inkwell::values::FunctionValue;

use super::faithful;
use super::options::{Level, RecompileOptions};
use crate::isa::Isa;
use crate::{llvm, tools};

pub struct Target<'a> {
    pub isa: &'a Isa,
    pub cpu: &'a str,
    /// What tells Clang of a CPU that the user has named.
    pub cpu_flags: Vec<String>,
    pub level: Level,
}

impl<'a> Target<'a> {
    pub fn new(isa: &'a Isa, options: &'a RecompileOptions) -> Result<Self> {
        let cpu_flags = options.cpu.iter().map(|cpu| flag_for(isa, cpu)).collect::<Result<_>>()?;
        Ok(Target {
            isa,
            cpu: options.cpu.as_deref().unwrap_or(&isa.description.llvm.cpu),
            cpu_flags,
            level: options.level,
        })
    }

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

    /// Has `module` compiled for this target's ABI and CPU.
    pub fn prepare(&self, module: &Module, is_for_executable: bool) {
        let (context, llvm) = (module.get_context(), &self.isa.description.llvm);
        if let Some(abi) = llvm.abi.as_ref().filter(|_| module.get_flag("target-abi").is_none()) {
            module.add_metadata_flag("target-abi", FlagBehavior::Error, context.metadata_string(abi));
        }
        // An executable reaches its thread-local data without a call.
        if is_for_executable && module.get_flag("PIE Level").is_none() {
            module.add_basic_value_flag("PIE Level", FlagBehavior::Error, context.i32_type().const_int(2, false));
        }
        self.mark(module, &llvm.features);
    }

    fn mark(&self, module: &Module, features: &str) {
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

/// LLVM itself would only warn of a name that it does not know, or abort.
fn flag_for(isa: &Isa, cpu: &str) -> Result<String> {
    let accepts = |flag: &String| {
        let mut clang = tools::clang(isa);
        clang.arg(flag).args(["-Werror", "-fsyntax-only", "-xc", "-"]);
        tools::attempt(&mut clang).is_ok_and(|output| output.status.success())
    };
    let listing = tools::attempt(tools::clang(isa).arg("--print-supported-cpus"))?.stderr;
    let is_listed = String::from_utf8_lossy(&listing).lines().any(|line| line.trim() == cpu);
    // The list has the 32-bit CPUs too.
    let flag = ["-mcpu", "-march"].map(|name| format!("{name}={cpu}")).into_iter().filter(|_| is_listed).find(accepts);
    flag.with_context(|| {
        format!(
            "`{cpu}` is not a known {} CPU; `{} --target={} --print-supported-cpus` lists them",
            isa.architecture(),
            tools::CLANG,
            isa.description.triple
        )
    })
}

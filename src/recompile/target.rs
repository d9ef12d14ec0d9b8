//! LLVM's code generator for one target, CPU and level.

use anyhow::{Context as _, Result, anyhow, ensure};
use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::targets::{FileType, RelocMode, TargetMachine, TargetMachineOptions, TargetTriple};
use inkwell::values::{FunctionValue, GlobalValue};

use super::faithful;
use super::options::{Level, RecompileOptions};
use crate::isa::Isa;
use crate::{llvm, tools};

/// What `--cpu` calls the one that forklift runs on.
const THIS_CPU: &str = "native";

pub struct Target<'a> {
    pub isa: &'a Isa,
    cpu: String,
    features: String,
    /// What tells Clang of a CPU that the user has named.
    pub cpu_flags: Vec<String>,
    pub level: Level,
}

impl<'a> Target<'a> {
    pub fn new(isa: &'a Isa, options: &'a RecompileOptions) -> Result<Self> {
        let (described, level) = (&isa.description.llvm, options.level);
        let (cpu, features, cpu_flags) = match options.cpu.as_deref() {
            None => (described.cpu.clone(), described.features.clone(), Vec::new()),
            Some(THIS_CPU) => this_cpu(isa)?,
            Some(cpu) => (cpu.into(), described.features.clone(), vec![flag_for(isa, cpu)?]),
        };
        Ok(Target { isa, cpu, features, cpu_flags, level })
    }

    /// All of it that the code depends on.
    pub fn identity(&self) -> String {
        format!("{} {} {} {:?}", self.isa.source, self.cpu, self.features, self.level)
    }

    pub fn machine(&self) -> Result<TargetMachine> {
        let (triple, described) = (TargetTriple::create(&self.isa.description.triple), &self.isa.description.llvm);
        llvm::initialize();
        described.options.iter().map(String::as_str).chain(faithful::OPTIONS).for_each(llvm::set_option);
        let options = TargetMachineOptions::new()
            .set_cpu(&self.cpu)
            .set_features(&self.features)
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
        self.mark(module, &self.features);
    }

    fn mark(&self, module: &Module, features: &str) {
        let context = module.get_context();
        const AT_EVERY_INSTRUCTION: u64 = 2;
        // Another's exception may pass through any function, and so may a thread that is cancelled.
        let tables = context.create_enum_attribute(Attribute::get_named_enum_kind_id("uwtable"), AT_EVERY_INSTRUCTION);
        for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
            function.add_attribute(AttributeLoc::Function, tables);
            for (key, value) in [("target-cpu", &*self.cpu), ("target-features", features)] {
                function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
            }
        }
    }

    /// An assembler cannot read every name that an object can hold.
    pub fn simplify_names(&self, module: &Module) {
        if self.isa.description.llvm.borrowed.is_some() {
            let symbols = module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals());
            let own = symbols.filter(|symbol| matches!(symbol.get_linkage(), Linkage::Internal | Linkage::Private));
            own.for_each(|symbol| symbol.set_name(&plain_name(symbol)));
        }
    }

    /// Code with borrowed instructions goes through assembly, where macros spell them out.
    pub fn emit(&self, module: &Module, kind: FileType) -> Result<Vec<u8>> {
        let Some(borrowed) = &self.isa.description.llvm.borrowed else { return self.generate(module, kind) };
        self.mark(module, &format!("{},{}", self.features, borrowed.features));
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

/// Its name in letters, digits and dots, which any assembler can read.
pub fn plain_name(symbol: GlobalValue) -> String {
    let name = symbol.get_name().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    if name.starts_with(|c: char| c.is_ascii_digit() || c == '.') { format!("_{name}") } else { name }
}

/// Its name, its features, and what tells Clang of them. A virtual machine may lack some that the name implies.
fn this_cpu(isa: &Isa) -> Result<(String, String, Vec<String>)> {
    ensure!(
        isa.emulator().is_empty(),
        "--cpu {THIS_CPU} means this machine's, which is not {}; name the CPU instead",
        isa.architecture()
    );
    let (name, found) = (TargetMachine::get_host_cpu_name(), TargetMachine::get_host_cpu_features());
    let found = found.to_string_lossy();
    let mut features = Vec::from_iter(found.split(',').filter(|feature| !feature.is_empty()));
    features.sort_unstable();
    let flags = features.iter().flat_map(|feature| ["-Xclang", "-target-feature", "-Xclang", feature]);
    let flags = flags.map(String::from).collect();
    features.push(&isa.description.llvm.features);
    Ok((name.to_string_lossy().into_owned(), features.join(","), flags))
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

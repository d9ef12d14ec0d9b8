//! How a module is to be recompiled.

/// What [`recompile`](crate::recompile()) makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// A linked executable
    #[default]
    Exe,
    /// An object file
    Obj,
    /// Assembly
    Asm,
    /// Optimised LLVM IR for the target
    Llvm,
}

/// How hard LLVM optimises, as with a C compiler's `-O`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Level {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[default]
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "s")]
    Os,
    #[value(name = "z")]
    Oz,
}

/// Checks that a port makes as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Sanitizer {
    /// AddressSanitizer: accesses outside a heap block or a section of data, uses after free, and leaks
    Address,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecompileOptions {
    pub emit: Emit,
    pub level: Level,
    /// Passed to the target's C compiler when it links.
    pub linker_arguments: Vec<String>,
    /// The CPU to make code for, by LLVM's name for it. `None` is the target's baseline.
    pub cpu: Option<String>,
    /// An executable is then linked with the sanitizer's runtime; any other output needs it when it is linked.
    pub sanitize: Option<Sanitizer>,
}

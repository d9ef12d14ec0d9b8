//! Compiles preprocessed C to what the model reads, and to what it should write.

use anyhow::Result;

use crate::isa::Isa;
use crate::lift::functions::SourceIr;
use crate::tools::{self, Compiler};

/// One target, whatever the source ISA, so that one decoder serves all.
const IR_ISA: &str = "x86";
/// With these, C means the same on every ISA, and old C compiles.
const FLAGS: &str = "-S -fsigned-char -ffp-contract=off -fno-stack-protector -fno-asynchronous-unwind-tables \
    -Wno-implicit-function-declaration -Wno-implicit-int -Wno-int-conversion -Wno-incompatible-pointer-types -x cpp-output";
const IR_FLAGS: &str = "-Oz -emit-llvm -fno-vectorize -fno-slp-vectorize -fno-jump-tables -ferror-limit=0";

pub fn assembly(c: &str, isa: &Isa, compiler: Compiler, level: &str) -> Result<String> {
    tools::compile_text(&mut compiler.start(isa, &format!("{FLAGS} -{level}")), c)
}

pub fn ir(c: &str) -> Result<SourceIr> {
    SourceIr::tidied(&tools::compile_text(
        &mut Compiler::Clang.start(Isa::named(IR_ISA)?, &format!("{FLAGS} {IR_FLAGS}")),
        c,
    )?)
}

//! The prompt and output of the published Forklift model, which reads AT&T text and writes LLVM's.

use std::sync::LazyLock;

use regex::Regex;

use super::source_ir::SourceIr;
use crate::program::{Address, Program};
use crate::read::Listing;

/// How many functions and globals an answer may leave undeclared.
const MAX_UNDECLARED: usize = 64;

/// The function's text as the model was trained on it: from `.globl` to the last instruction, `.cfi_endproc`, and the
/// first line of each constant that it uses. `asm.py` in the paper's repository, jordiae/forklift, is the reference.
pub fn prompt(program: &Program, name: &str, listing: &Listing) -> String {
    static END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\.(Lfunc_end\d+:|size\s|cfi_endproc)").expect("valid"));
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\.L(?:BB|CPI|JTI))\d+_").expect("valid"));
    let (source, first) = program.origin(listing.entry);
    // A label of the function's own may be on any of the lines up to its first instruction.
    let start = (1..=first)
        .rev()
        .find(|&line| source.code(line).starts_with(&format!("{name}:")))
        .map_or(first, |line| line + 1);
    let body = (start..=source.n_lines()).map(|line| source.code(line)).take_while(|code| !END.is_match(code));
    let indent = |code: String| if code.ends_with(':') { code + "\n" } else { format!("\t{code}\n") };
    let body: String = body.filter(|code| !code.is_empty()).map(indent).collect();
    let constant = |global: &Address| {
        let Address::Defined(place) = global else { return None };
        let (source, line) = program.origin(*place);
        let symbol = &program.symbols.at(*place).first()?.name;
        source.is_data(line).then(|| format!("{symbol}:\n\t{}", source.code(line)))
    };
    let constants = listing.globals.iter().filter(|global| !program.constant_bytes(global).is_empty());
    let constants = constants.filter_map(constant).collect::<Vec<_>>().join("\n");
    let text = format!(".globl {name}\n.type {name}, @function\n{name}:\n{body}\t.cfi_endproc\n{constants}\n");
    // Clang numbers labels by function, and each that the model saw was the first of its file.
    let text = NUMBERED.replace_all(&text, "${1}0_").replace('\t', " <tab> ").replace('\n', " <eol> ");
    let text = text.replace(">  <", "> <");
    format!("<ir> <mask:0> </ir> <intel> <opt3> {text}<opt3> </intel>")
}

/// The module that `answer` holds, with a declaration for each name that lacks one.
pub fn module(answer: &str) -> Option<SourceIr> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"</?(s|ir|pad|mask:\d+)>").expect("valid"));
    static UNDEFINED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"use of undefined value '(@[^']+)'").expect("valid"));
    // The tokenizer parts digits from what is before them, and LLVM writes most floats in hexadecimal.
    let mut text = MARK.replace_all(answer, "").replace("<eol>", "\n").replace("<tab>", "\t").replace("0x ", "0x");
    for _ in 0..MAX_UNDECLARED {
        match SourceIr::parse(&text) {
            Ok(module) => return Some(module),
            // A call names its own type, so this does for a function too.
            Err(error) => text += &format!("\n{} = external global i8", &UNDEFINED.captures(&error.to_string())?[1]),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Isa;
    use crate::read::{self, Lister};

    #[test]
    fn the_conventions_lead_from_assembly_to_a_spelling() {
        let assembly = ".section .rodata\n.L.str:\n\t.asciz\t\"a#b\"\n\t.byte\t0\n\t.size .L.str, 5\n.text\n\t.globl\tf # begin\nf: # @f\n\t.cfi_startproc\n# %bb.0:\n\
            \tmovl\t$77, 40(%rdi) # store\n.LBB3_1:\n\tleaq\t.L.str(%rip), %rdi\n\tjmp\tputs@PLT\n.Lfunc_end3:\n\t.size\tf, .Lfunc_end3-f\n\t.cfi_endproc\n.globl g\ng:\tretq\n";
        let program = read::assembly(Isa::named("x86").unwrap(), "f.s", assembly).unwrap();
        let answer = "<s> %struct.struct0 = type { [10 x i32], i32 } <eol> @.str = private constant [4 x i8] c\"a#b\\00\" <eol> \
            define i32 @f(%struct.struct0* %0) { <eol> <tab> %2 = getelementptr inbounds %struct.struct0, %struct.struct0* %0, i64 0, i32 1 <eol> \
            store i32 77, i32* %2 <eol> %3 = tail call i32 @puts(i8* @.str) <eol> ret i32 %3 <eol> }</s>";
        let (module, lister) = (module(answer).unwrap(), Lister::new(&program));
        let entry = lister.functions().next().unwrap().0;
        let listing = lister.list(entry, |address| module.prototype("f", program.name_at(address)?)).unwrap();
        assert_eq!(
            prompt(&program, "f", &listing),
            "<ir> <mask:0> </ir> <intel> <opt3> .globl f <eol> .type f, @function <eol> f: <eol> <tab> .cfi_startproc <eol> \
            <tab> movl <tab> $77, 40(%rdi) <eol> .LBB0_1: <eol> <tab> leaq <tab> .L.str(%rip), %rdi <eol> <tab> jmp <tab> puts@PLT <eol> \
            <tab> .cfi_endproc <eol> .L.str: <eol> <tab> .asciz <tab> \"a#b\" <eol> <opt3> </intel>"
        );
        assert_eq!(module.spelling("f", &program, &listing).unwrap(), "k0 i32 a0 ptr k1 at store g0 f0 ret");
        assert!(super::module("define double @f() { <eol> ret double 0x 3FF8000000000000 <eol> }").is_some());
        assert!(super::module("define i32 @f( {").is_none());
    }
}

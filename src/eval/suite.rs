//! The programs to evaluate on: C files, or JSON Lines of functions with their tests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::isa::Isa;
use crate::program::Program;
use crate::read::{self, Decoder};
use crate::system;
use crate::tools::{self, Compiler};

pub struct Subject {
    /// Its file, and its line if it has one.
    pub name: String,
    code: Code,
}

enum Code {
    File(PathBuf),
    Tested(Tested),
}

#[derive(Deserialize)]
struct Tested {
    #[serde(alias = "c_func")]
    function: String,
    /// C with a `main` that follows the function.
    #[serde(alias = "c_test")]
    tests: String,
}

impl Subject {
    pub fn read_all(path: &Path) -> Result<Vec<Subject>> {
        let (name, bytes) = (path.display().to_string(), system::read(path)?);
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("c") => return Ok(vec![Subject { name, code: Code::File(path.to_owned()) }]),
            Some("jsonl") => {}
            _ => bail!("{name}: this is neither a .c nor a .jsonl file"),
        }
        let subject = |(line, number): (&[u8], usize)| {
            let name = format!("{name}:{number}");
            Ok(Subject { code: Code::Tested(serde_json::from_slice(line).with_context(|| name.clone())?), name })
        };
        let subjects: Vec<Subject> = system::json_lines(&bytes).map(subject).collect::<Result<_>>()?;
        ensure!(!subjects.is_empty(), "{name}:1: there is no function in it");
        Ok(subjects)
    }

    pub fn has_tests(&self) -> bool {
        matches!(self.code, Code::Tested(_))
    }

    /// The whole program's assembly, and how many instructions the code under test has.
    pub fn compile(&self, isa: &'static Isa, compiler: Compiler, flags: &str) -> Result<(Vec<u8>, usize)> {
        let parse = |assembly: &[u8]| read::assembly(isa, "program.s", assembly);
        let of_text =
            |text: &str| tools::compile_text(compiler.start(isa, flags).arg("-S"), text).map(String::into_bytes);
        match &self.code {
            Code::File(path) => {
                let assembly = compiler.assembly(isa, path, flags)?;
                // If it cannot be read, the lift will say so, and that counts against forklift.
                let length = parse(&assembly).map_or(0, |program| Decoder::new(&program).sweep().len());
                Ok((assembly, length))
            }
            Code::Tested(Tested { function, tests }) => {
                let alone = parse(&of_text(function)?)?;
                Ok((
                    of_text(&format!("{}{function}\n{tests}", out_of_reach(&alone)?))?,
                    Decoder::new(&alone).sweep().len(),
                ))
            }
        }
    }
}

/// A weak function may be replaced at link time, so a compiler can neither inline it nor fold calls to it.
fn out_of_reach(alone: &Program) -> Result<String> {
    let functions = alone.symbols.iter().filter(|symbol| symbol.is_function && symbol.is_global);
    let pragmas: String = functions.map(|function| format!("#pragma weak {}\n", function.name)).collect();
    ensure!(!pragmas.is_empty(), "it defines no function that is not static");
    Ok(pragmas)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_really_call_their_function() {
        let tested = Tested {
            function: "int twice(int x) { return 2 * x; }".into(),
            tests: "int main() { return twice(4) != 8; }".into(),
        };
        let subject = Subject { name: String::new(), code: Code::Tested(tested) };
        for compiler in Compiler::ALL {
            let (assembly, length) = subject.compile(Isa::named("arm").unwrap(), compiler, "-O3").unwrap();
            assert!(String::from_utf8(assembly).unwrap().contains("bl\ttwice"), "{compiler:?}");
            assert_eq!(length, 2);
        }
    }
}

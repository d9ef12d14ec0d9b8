//! Gathers forms from compiled C.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use rayon::prelude::*;

use crate::isa::Isa;
use crate::program::Program;
use crate::read::{self, Decoded, Decoder};
use crate::system;
use crate::tools::{self, Compiler};

static CORPUS: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/corpus");

const LEVELS: [&str; 4] = ["-O0", "-O2", "-O3", "-Os"];
const MAX_SEEDS: usize = 12;

#[derive(Default)]
pub struct Form {
    /// Some different instructions of the form.
    pub seeds: Vec<Decoded>,
    pub count: u64,
}

#[derive(Default)]
pub struct Forms(pub BTreeMap<String, Form>);

impl Forms {
    /// The forms in the built-in corpus, the ISA's C library, and `sources`.
    pub fn of_corpus(isa: &'static Isa, sources: &[PathBuf]) -> Result<Forms> {
        let scratch = tempfile::tempdir()?;
        CORPUS.extract(scratch.path())?;
        let corpus = CORPUS
            .files()
            .filter(|file| file.path().extension().is_some_and(|end| end == "c"))
            .map(|file| scratch.path().join(file.path()));
        let sources: Vec<PathBuf> = corpus.chain(sources.iter().cloned()).collect();
        let extended = isa.description.tools.extensions.iter().map(|flags| format!("-O3 {flags}"));
        let levels: Vec<String> = LEVELS.map(String::from).into_iter().chain(extended).collect();
        let mut forms = Forms::gather(isa, &sources, &Compiler::ALL, &levels, |source, compiler, level| {
            // The user's files may include others, which the key would miss.
            if !source.starts_with(&scratch) {
                return compiler.assembly(isa, source, level);
            }
            // Compiling takes a minute, which every shard and every resumed run would spend again.
            let command = format!("{:?}", compiler.start(isa, ""));
            let cached = system::Cached::new("corpus", &[&system::read(source)?, command.as_bytes(), level.as_bytes()]);
            if let Some(text) = cached.read() {
                return Ok(text);
            }
            compiler.assembly(isa, source, level).inspect(|text| cached.write(text))
        })?;
        let library = tools::run(tools::gcc(isa).arg("-print-file-name=libc.a"))?;
        let library = system::read(Path::new(String::from_utf8_lossy(&library).trim()))?;
        // What follows an unknown instruction may be misread.
        read::decode_runs(isa, &library, |run, is_whole| {
            run.into_iter().filter(|_| is_whole).for_each(|decoded| forms.add(decoded, 1))
        })?;
        Ok(forms)
    }

    /// The forms in the built-in examples of what compilers seldom write.
    pub fn of_examples(isa: &'static Isa) -> Result<Forms> {
        let mut forms = Forms::default();
        if let Some(examples) = CORPUS.get_file(format!("{}.s", isa.name())) {
            forms.add_program(read::assembly(isa, examples.path(), examples.contents())?);
        }
        Ok(forms)
    }

    /// The forms in the assembly that `compile` gives for each source, compiler and level.
    pub fn gather(
        isa: &'static Isa,
        sources: &[PathBuf],
        compilers: &[Compiler],
        levels: &[String],
        compile: impl Fn(&Path, Compiler, &str) -> Result<Vec<u8>> + Sync,
    ) -> Result<Forms> {
        let jobs = sources.iter().flat_map(|source| {
            compilers.iter().flat_map(move |&compiler| levels.iter().map(move |level| (source, compiler, level)))
        });
        let of_job = |(source, compiler, level): (&PathBuf, Compiler, &String)| {
            let mut forms = Forms::default();
            forms.add_program(read::assembly(isa, source.with_extension("s"), compile(source, compiler, level)?)?);
            Ok(forms)
        };
        let mut forms = Forms::default();
        for more in jobs.collect::<Vec<_>>().into_par_iter().map(of_job).collect::<Result<Vec<Forms>>>()? {
            more.0.into_values().for_each(|form| forms.merge(form));
        }
        Ok(forms)
    }

    pub(super) fn add_program(&mut self, program: Program) {
        let all = Decoder::new(&program).sweep().into_iter().flat_map(|instruction| instruction.decoded);
        all.for_each(|decoded| self.add(Arc::unwrap_or_clone(decoded), 1));
    }

    pub(super) fn add(&mut self, decoded: Decoded, count: u64) {
        if decoded.role.has_effect() {
            self.merge(Form { seeds: vec![decoded], count });
        }
    }

    pub fn merge(&mut self, more: Form) {
        let form = self.0.entry(more.seeds[0].form.clone()).or_default();
        form.count += more.count;
        for seed in more.seeds {
            // The commonest encodings may all tie two operands, as compressed ones do, and then hide which is which.
            let ties_fewer = form.seeds.iter().all(|known| known.slots().len() < seed.slots().len());
            if ties_fewer && form.seeds.len() == MAX_SEEDS {
                form.seeds.pop();
            }
            if form.seeds.len() < MAX_SEEDS && form.seeds.iter().all(|known| known.bytes != seed.bytes) {
                form.seeds.push(seed);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_with_all_its_operands_apart_is_always_kept() {
        let isa = Isa::named("riscv").unwrap();
        // The compressed `and`, on each pair of its eight registers, and then `and a0, a1, a2`.
        let tied = (0..64u16).map(|pair| (0x8c61 | (pair / 8) << 7 | (pair % 8) << 2).to_le_bytes().to_vec());
        let mut forms = Forms::default();
        for bytes in tied.chain([0x00c5_f533_u32.to_le_bytes().to_vec()]) {
            forms.add(read::decode(isa, &bytes).unwrap(), 1);
        }
        assert!(forms.0["and x:r0 , x:r1 , x:r2"].seeds.iter().any(|seed| seed.slots().len() == 3));
    }
}

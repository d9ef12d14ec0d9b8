//! Gathers the forms to label: from compiled C, and by mutating the encodings found there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::mutate;
use crate::isa::Isa;
use crate::read::{self, Decoded};
use crate::system;

static CORPUS: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/corpus");

const LEVELS: [&str; 4] = ["-O0", "-O2", "-O3", "-Os"];
const MAX_SEEDS: usize = 12;
const MAX_LITERAL_VARIANTS: usize = 48;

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
    pub fn compiled(isa: &'static Isa, sources: &[PathBuf]) -> Result<Forms> {
        let scratch = tempfile::tempdir()?;
        CORPUS.extract(scratch.path())?;
        let corpus = CORPUS.files().map(|file| scratch.path().join(file.path()));
        let sources: Vec<PathBuf> = corpus.chain(sources.iter().cloned()).collect();
        let gcc = &isa.description.tools.compiler;
        let compilers =
            [vec![gcc.clone()], vec![system::CLANG.to_owned(), format!("--target={}", isa.description.triple)]];
        let extended = isa.description.tools.extensions.iter().map(|flags| format!("-O3 {flags}"));
        let levels: &[String] = &LEVELS.map(String::from).into_iter().chain(extended).collect::<Vec<_>>();
        let jobs = sources.iter().flat_map(|source| {
            compilers.iter().flat_map(move |cc| levels.iter().map(move |level| (source, cc, level)))
        });
        let compiled =
            jobs.collect::<Vec<_>>().into_par_iter().map(|(source, cc, level)| compile(isa, source, cc, level));

        let mut forms = Forms::default();
        for more in compiled.collect::<Result<Vec<Forms>>>()? {
            more.0.into_values().for_each(|form| forms.merge(form));
        }
        let library = system::run(Command::new(gcc).arg("-print-file-name=libc.a"))?;
        let library = system::read(Path::new(String::from_utf8_lossy(&library).trim()))?;
        read::decode_library(isa, &library, |decoded| forms.add(decoded, 1))?;
        Ok(forms)
    }

    /// Adds up to `limit` new forms, each a bit or two away from a compiled one. Those that most
    /// compiled forms lead to come first: they fill the gaps in families that compilers use.
    pub fn mutate(&mut self, isa: &'static Isa, seed: u64, limit: usize) {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut neighbours = Forms::default();
        for form in self.0.values() {
            let mut nearby = Forms::default();
            for parent in form.seeds.iter().take(2) {
                let n_bits = 8 * parent.bytes.len();
                for bit in 0..n_bits {
                    for flips in [vec![bit], vec![bit, rng.random_range(0..n_bits)]] {
                        let mutant =
                            mutate(&mut rng, isa, parent, &flips).filter(|mutant| !self.0.contains_key(&mutant.form));
                        mutant.into_iter().for_each(|mutant| nearby.add(mutant, 0));
                    }
                }
            }
            let count = u64::from(form.count.ilog2()) + 1;
            nearby.0.into_values().for_each(|nearby| neighbours.merge(Form { count, ..nearby }));
        }
        // Operands that no compiler wrote for any mnemonic are mostly stray prefixes.
        let usual: FxHashSet<String> = self.0.keys().map(|form| outline(form).1).collect();
        let mut ranked: Vec<Form> = neighbours.0.into_values().collect();
        ranked.sort_by_key(|form| std::cmp::Reverse(form.count));
        let mut family_sizes: FxHashMap<(String, String), usize> = FxHashMap::default();
        ranked.retain(|form| {
            let outline = outline(&form.seeds[0].form);
            let is_usual = usual.contains(&outline.1);
            let family_size = family_sizes.entry(outline).or_default();
            *family_size += 1;
            is_usual && *family_size <= MAX_LITERAL_VARIANTS
        });
        ranked.into_iter().take(limit).for_each(|form| self.merge(Form { count: 0, ..form }));
    }

    fn add(&mut self, decoded: Decoded, count: u64) {
        if decoded.role.has_effect() {
            self.merge(Form { seeds: vec![decoded], count });
        }
    }

    fn merge(&mut self, more: Form) {
        let form = self.0.entry(more.seeds[0].form.clone()).or_default();
        form.count += more.count;
        for seed in more.seeds {
            if form.seeds.len() < MAX_SEEDS && form.seeds.iter().all(|known| known.bytes != seed.bytes) {
                form.seeds.push(seed);
            }
        }
    }
}

/// A form's mnemonic with its dotted suffixes, and its operands with their literals erased.
fn outline(form: &str) -> (String, String) {
    let words: Vec<&str> = form.split(' ').map(|word| if word.starts_with('#') { "#" } else { word }).collect();
    let (mnemonic, operands) = words.split_at(1 + words[1..].iter().take_while(|word| word.starts_with('.')).count());
    (mnemonic.concat(), operands.join(" "))
}

fn compile(isa: &'static Isa, source: &Path, compiler: &[String], level: &str) -> Result<Forms> {
    // Compiling takes a minute, which every shard and every resumed run would spend again.
    let scratch = tempfile::tempdir()?;
    let cached =
        system::cache_file("corpus", &[&system::read(source)?, compiler.concat().as_bytes(), level.as_bytes()]);
    let assembly = cached.unwrap_or_else(|| scratch.path().join("corpus.s"));
    if !assembly.exists() {
        let mut command = Command::new(&compiler[0]);
        let text =
            system::run(command.args(&compiler[1..]).args(level.split(' ')).args(["-w", "-S", "-o", "-"]).arg(source))?;
        system::write_atomically(&assembly, &text)?;
    }
    let mut forms = Forms::default();
    for instruction in read::read(isa, &[assembly])?.instructions {
        instruction.decoded.into_iter().for_each(|decoded| forms.add(std::sync::Arc::unwrap_or_clone(decoded), 1));
    }
    Ok(forms)
}

//! Lifts linked files, a module for each, which is cached.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::lifter::{Lifted, Lifter};
use super::observer::Observer;
use super::options::LiftOptions;
use super::record::Record;
use super::stops::Stop;
use crate::headers::Externals;
use crate::isa::Isa;
use crate::linked::{self, Bundle, LinkedFile, Member, Search};
use crate::metadata;
use crate::refusal::{Refusal, Refusals};
use crate::system::{self, Cached};

/// Some linked files, with the libraries that they need.
pub struct LinkedFiles<'a> {
    pub isa: &'static Isa,
    pub bundles: Vec<Bundle>,
    options: &'a LiftOptions,
    externals: Externals,
    /// All that a library's module depends on, but for the library and its setting.
    circumstances: String,
    /// Whether one of them has turned out to set floating-point modes, which all must then follow.
    has_modes: AtomicBool,
}

/// What is kept of a library's lift.
#[derive(Deserialize, Serialize)]
pub struct LiftedLibrary {
    pub ir: String,
    pub n_functions: usize,
    pub stops: Vec<Stop>,
    pub sets_modes: bool,
}

impl<'a> LinkedFiles<'a> {
    pub fn open(paths: &[impl AsRef<Path>], options: &'a LiftOptions) -> Result<Self> {
        LinkedFiles::new(paths.iter().map(|path| LinkedFile::open(path.as_ref())).collect::<Result<_>>()?, options)
    }

    fn new(files: Vec<LinkedFile>, options: &'a LiftOptions) -> Result<Self> {
        ensure!(options.functions.is_empty(), "a linked file is lifted whole, so --function does not apply");
        let (first, isa) =
            files.first().map(|first| (first.path.display(), first.isa)).context("there is no file to port")?;
        if let Some(named) = options.isa.filter(|named| named.name() != isa.name()) {
            anyhow::bail!(
                "{first}: this is {} code, not {}; leave --isa out",
                isa.architecture(),
                named.architecture()
            );
        }
        if let Some(root) = options.sysroot.as_ref().filter(|root| !root.is_dir()) {
            anyhow::bail!("the sysroot {} is no folder", root.display());
        }
        let externals = Externals::load(isa, &options.headers)?.for_linked_files();
        let search = Search {
            sysroot: options.sysroot.clone(),
            folders: options.library_folders.clone(),
            native: options.native_libraries.clone(),
        };
        let bundles = linked::bundles(files, &search, &externals)?;
        let is_known =
            |name: &str| bundles.iter().flat_map(|bundle| &bundle.members).any(|member| is_called(member, name));
        if let Some((name, address)) = options.entries.iter().find(|(name, _)| !is_known(name)) {
            anyhow::bail!("the entry {name}:{address:#x} names no file that is ported");
        }
        let LiftOptions { unit, no_repair, gamma, no_check, min_trust, assume_single_threaded, debug_info, .. } =
            options;
        let manner = (unit, no_repair, gamma, no_check, min_trust, assume_single_threaded, debug_info, &options.model);
        let circumstances = format!(
            "{manner:?} {} {} {}",
            options.checkpoint(isa)?.identity(isa.name()),
            isa.source,
            externals.users_entities()
        );
        Ok(LinkedFiles { isa, bundles, options, externals, circumstances, has_modes: AtomicBool::new(false) })
    }

    /// Has `lift_all` lift the files, and again if one `sets_modes` that the others have not been made to follow.
    pub fn settle<T>(&self, mut lift_all: impl FnMut() -> Result<T>, sets_modes: impl Fn(&T) -> bool) -> Result<T> {
        let lifted = lift_all()?;
        if !sets_modes(&lifted) || self.bundles.iter().flat_map(|bundle| &bundle.members).count() == 1 {
            return Ok(lifted);
        }
        self.has_modes.store(true, Ordering::Relaxed);
        lift_all()
    }

    /// `lifter` is made as it is first needed.
    pub fn lift(
        &self,
        member: &Member,
        lifter: &mut Option<Lifter>,
        record: Option<&mut Option<Record>>,
        observer: &mut Observer,
    ) -> Result<Lifted> {
        let program = observer.time("read", || linked::program(member, &self.externals, &self.entries(member)))?;
        let lifter = match lifter {
            Some(lifter) => lifter,
            None => lifter.insert(observer.time("model", || Lifter::new(self.isa, self.options))?),
        };
        let mut effects = lifter.effects(&program)?;
        effects.uses_environment = self.has_modes.load(Ordering::Relaxed);
        lifter.lift(effects, &self.externals, self.options, record, observer)
    }

    pub fn lift_or_recall(&self, member: &Member, lifter: &mut Option<Lifter>) -> Result<LiftedLibrary> {
        let mut make = || {
            let Lifted { ir, n_functions, stops, sets_modes, .. } =
                self.lift(member, lifter, None, &mut Observer::default())?;
            Ok(LiftedLibrary { ir, n_functions, stops, sets_modes })
        };
        let Member { file, debug_file, setting } = member;
        let own = format!("{} {setting:?} {:?} {:?}", file.file_name(), self.entries(member), self.has_modes);
        let inputs =
            [self.circumstances.as_bytes(), &file.digest, debug_file.as_deref().unwrap_or_default(), own.as_bytes()];
        let mut library = if self.options.no_cache { make()? } else { Cached::new("lifted", &inputs).or_make(make)? };
        library.stops.iter_mut().for_each(|stop| stop.file = file.path.clone());
        Ok(library)
    }

    /// Fails if the user will have no stops.
    pub fn admit<'s>(&self, stops: impl Iterator<Item = &'s Stop>) -> Result<(), Refusals> {
        let refusal =
            |stop: &Stop| Refusal { address: Some(stop.address), ..Refusal::of_file(&stop.file, &*stop.cause) };
        Refusals::check(stops.filter(|_| self.options.strict).map(refusal).collect())
    }

    fn entries(&self, member: &Member) -> Vec<u64> {
        self.options.entries.iter().filter(|(name, _)| is_called(member, name)).map(|&(_, address)| address).collect()
    }
}

fn is_called(member: &Member, name: &str) -> bool {
    member.file.name() == name || member.file.file_name() == name
}

/// The module of `file`, which carries those of its libraries.
pub fn lift(
    file: LinkedFile,
    options: &LiftOptions,
    mut record: Option<&mut Option<Record>>,
    observer: &mut Observer,
) -> Result<Lifted> {
    let files = observer.time("read", || LinkedFiles::new(vec![file], options))?;
    let (root, others) = files.bundles[0].members.split_first().expect("a bundle has the file that was named");
    let lift_one = |lifter: &mut Option<Lifter>, member: &Member| files.lift_or_recall(member, lifter);
    let lift_all = || {
        let lifted = files.lift(root, &mut None, record.as_deref_mut(), observer)?;
        let weight = |member: &Member| member.file.bytes.len();
        Ok((lifted, observer.time("libraries", || system::in_turns(others, weight, lift_one))?))
    };
    let (mut lifted, libraries) = files
        .settle(lift_all, |(root, libraries)| root.sets_modes || libraries.iter().any(|library| library.sets_modes))?;
    let names: Vec<String> = others.iter().map(|member| member.file.name()).collect();
    lifted.ir += &metadata::carrying(names.iter().zip(&libraries).map(|(name, library)| (&**name, &*library.ir)))?;
    lifted.stops.extend(libraries.into_iter().flat_map(|library| library.stops));
    lifted.libraries = others.iter().map(|member| member.file.path.clone()).collect::<Vec<PathBuf>>();
    if let Some(Some(record)) = record {
        record.stops = lifted.stops.clone();
    }
    files.admit(lifted.stops.iter())?;
    Ok(lifted)
}

//! Gathers each named file with the libraries that it needs.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::data::{self, Data};
use super::file::LinkedFile;
use super::names;
use super::scope::Scope;
use super::search::{Search, is_systems};
use super::setting::Setting;
use crate::headers::Externals;

/// A file that the user named, and then the libraries that it needs. They are ported as one file.
pub struct Bundle {
    pub members: Vec<Member>,
    pub data: Data,
}

#[derive(Clone)]
pub struct Member {
    pub file: Arc<LinkedFile>,
    pub debug_file: Option<Arc<[u8]>>,
    pub setting: Setting,
}

/// A bundle for each of `named`. Libraries among them are taken to be opened by the first executable, if there is one.
pub fn bundles(named: Vec<LinkedFile>, search: &Search, externals: &Externals) -> Result<Vec<Bundle>> {
    let named: Vec<Arc<LinkedFile>> = named.into_iter().map(Arc::new).collect();
    let mut host = Scope::new(&named);
    for file in &named {
        let (path, first) = (file.path.display(), &named[0]);
        ensure!(file.isa.name() == first.isa.name(), "{path} is not for the ISA of {}", first.path.display());
        ensure!(!is_systems(&file.name()), "{path}: a port uses the target's own {}, so it is not ported", file.name());
    }
    if let Some(executable) = named.iter().find(|file| file.is_executable) {
        host.load(executable, &named, search)?;
    }
    let bundle = |file: &Arc<LinkedFile>| {
        let mut scope = if file.is_executable { Scope::new(&named) } else { host.clone() };
        let order = scope.load(file, &named, search)?;
        let member = |&index: &usize| {
            let (file, mut setting) =
                (scope.files[index].file.clone(), scope.setting(index, order[0], search, externals));
            setting.optional = scope.optional(index, &named, search);
            Member { debug_file: names::debug_file(&file, search.root()).map(Into::into), file, setting }
        };
        let has_data = file.is_executable && !file.is_static;
        let data = data::named_by(order.iter().map(|&index| &*scope.files[index].file).filter(|_| has_data), search);
        Ok(Bundle { members: order.iter().map(member).collect(), data })
    };
    named.iter().map(bundle).collect()
}

impl Member {
    #[cfg(any(test, fuzzing))]
    pub(super) fn alone(file: LinkedFile, externals: &Externals) -> Member {
        let (file, mut scope) = (Arc::new(file), Scope::new(&[]));
        scope.add(file.clone(), None);
        Member { file, debug_file: None, setting: scope.setting(0, 0, &Search::default(), externals) }
    }
}

//! Has a port read some folders from a copy that lies beside it. `configs/data_folders.c` does the work.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

/// The copy's name is the port's, with this added.
pub const DATA_SUFFIX: &str = ".data";

const SOURCE: &str = include_str!("../../configs/data_folders.c");
/// The C library's functions that read what a path names, by which argument that is.
const PATH_FIRST: &str = "open open64 fopen fopen64 freopen freopen64 opendir scandir scandir64 stat lstat access \
    eaccess euidaccess readlink realpath __realpath_chk canonicalize_file_name chdir ftw nftw glob \
    __readlink_chk statfs statfs64 statvfs statvfs64 pathconf getxattr lgetxattr listxattr llistxattr";
const PATH_SECOND: &str = "openat openat64 fstatat statx faccessat readlinkat __readlinkat_chk scandirat \
    scandirat64 inotify_add_watch bindtextdomain";

/// `folders` hold only letters, digits and `/_.+-`.
pub fn redirect(linker: &mut Command, scratch: &Path, folders: &[String], source_triple: &str) -> Result<()> {
    let source = scratch.join("data_folders.c");
    std::fs::write(&source, SOURCE)?;
    let listed: String = folders.iter().map(|folder| format!("{folder:?},")).collect();
    linker.arg(source).arg(format!("-DFOLDERS={listed}")).arg(format!("-DSUFFIX={DATA_SUFFIX:?}"));
    linker.arg(format!("-DSOURCES_LIBC=\"/usr/lib/{source_triple}/libc.so.6\""));
    for (position, names) in [("FIRST", PATH_FIRST), ("SECOND", PATH_SECOND)] {
        let uses: String = names.split_whitespace().map(|name| format!("{position}({name})")).collect();
        linker.arg(format!("-DPATH_{position}={uses}"));
        linker.args(names.split_whitespace().map(|name| format!("-Wl,--wrap={name}")));
    }
    Ok(())
}

//! A cached file that was made from the system's C headers, and is good only until one of them changes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use sha2::{Digest, Sha256};

use crate::system::Cached;

/// It holds the headers' names, one to a line, their [`stamp`] and the content, with zeros between the three.
pub struct HeaderCache(Cached);

impl HeaderCache {
    pub fn new(stem: &str, inputs: &[&[u8]]) -> HeaderCache {
        HeaderCache(Cached::new(stem, inputs))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = self.0.read()?;
        let mut parts = bytes.splitn(3, |&byte| byte == 0);
        let (names, then, content) = (parts.next()?, parts.next()?, parts.next()?);
        (then == stamp(names).as_bytes()).then(|| content.to_owned())
    }

    /// `content` is taken to depend on all the headers that this process has had compiled.
    pub fn write(&self, content: &[u8]) {
        let headers = super::dependencies::headers_read();
        let names = headers.iter().map(|header| header.as_os_str().as_bytes()).collect::<Vec<_>>().join(&b'\n');
        self.0.write(&[&names, stamp(&names).as_bytes(), content].join(&0));
    }
}

/// A digest of the files' sizes and times.
fn stamp(names: &[u8]) -> String {
    let of_file = |name| {
        let found = std::fs::metadata(OsStr::from_bytes(name));
        found.map_or([0; 3], |found| [found.size() as i64, found.mtime(), found.mtime_nsec()])
    };
    let numbers = names.split(|&byte| byte == b'\n').flat_map(of_file);
    hex::encode(Sha256::digest(numbers.flat_map(i64::to_le_bytes).collect::<Vec<u8>>()))
}

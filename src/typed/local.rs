//! Memory that a function has to itself. A typed function addresses it by name, as it does a global.

const PREFIX: &str = "forklift local ";

/// One `alloca`. Its size is part of its name, so functions that agree on an address agree on the room around it.
#[derive(Clone, Copy)]
pub struct Local {
    pub index: usize,
    pub bytes: u64,
}

impl Local {
    pub const MAX_BYTES: u64 = 1 << 19;
    pub const ALIGNMENT: u32 = 16;

    pub fn name(self) -> String {
        format!("{PREFIX}{} {}", self.index, self.bytes)
    }

    pub fn named(name: &str) -> Option<Local> {
        let (index, bytes) = name.strip_prefix(PREFIX)?.split_once(' ')?;
        Some(Local { index: index.parse().ok()?, bytes: bytes.parse().ok()? })
    }
}

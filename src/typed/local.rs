//! Memory that a function has to itself. A typed function addresses it by name, as it does a global.

const PREFIX: &str = "forklift local ";

/// One `alloca`. Its size is part of its name, so functions that agree on an address agree on the room around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Local {
    pub index: usize,
    pub bytes: u64,
    pub alignment: u32,
}

impl Local {
    pub const MAX_BYTES: u64 = 1 << 19;
    pub const MAX_ALIGNMENT: u32 = 16;

    pub fn name(self) -> String {
        format!("{PREFIX}{} {} {}", self.index, self.bytes, self.alignment)
    }

    pub fn named(name: &str) -> Option<Local> {
        let mut numbers = name.strip_prefix(PREFIX)?.split(' ').map(str::parse::<u32>);
        let mut next = || numbers.next()?.ok();
        Some(Local { index: next()? as usize, bytes: next()?.into(), alignment: next()? })
    }
}

//! Machine states, before and after one instruction.

pub const PAGE: u64 = 4096;
/// Further from the probe's own code than any branch reaches. A step to here carries into the high half of an
/// address. It is no power of two, since jumps often go to those.
pub const CODE_END: u64 = 0x3_0000_0000;
pub const CODE: u64 = CODE_END - CODE_SIZE;
pub const CODE_SIZE: u64 = 3 * PAGE;
pub const WINDOW_WORDS: usize = 9;

#[derive(Clone, Debug)]
pub struct State {
    pub pc: u64,
    pub registers: Vec<u128>,
    pub windows: Vec<Window>,
    /// The floating-point modes. The usual ones are 0.
    pub modes: u32,
}

/// Chosen contents for the memory that an access is aimed at.
#[derive(Clone, Debug)]
pub struct Window {
    pub address: u64,
    pub words: [u64; WINDOW_WORDS],
}

#[derive(Clone, Debug)]
pub struct After {
    pub pc: u64,
    pub registers: Vec<u128>,
    /// Addresses and new values.
    pub changed_words: Vec<(u64, u64)>,
    /// The floating-point flags.
    pub raised: u32,
}

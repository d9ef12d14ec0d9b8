//! The tables of an ISA description, as they stand in the file.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::floats::Floats;
use super::pattern::{Location, Pattern};

const MAX_AREA_BYTES: usize = 1 << 14;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    #[serde(rename = "format")]
    _format: u32,
    pub name: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub triple: String,
    /// Its objects' `e_machine`. Without it, only assembly can be read.
    pub elf_machine: Option<u16>,
    pub tools: Tools,
    pub llvm: Llvm,
    pub registers: Vec<RegisterGroup>,
    pub syntax: Syntax,
    pub probe: ProbeLayout,
    pub abi: AbiNames,
    pub relocations: Relocations,
    /// Without it, no linked file can be read.
    pub linked: Option<Linked>,
    pub system_calls: Option<SystemCalls>,
    pub identity: Option<Identity>,
    #[serde(default)]
    pub readings: Vec<Reading>,
    #[serde(default)]
    pub floats: Floats,
    #[serde(default)]
    pub libc: Libc,
}

impl Description {
    pub fn validate(&self) -> Result<()> {
        let is_word = |text: &str| {
            !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
        };
        ensure!(is_word(&self.name) && is_word(&self.triple), "the name and triple need lower-case letters and digits");
        let Tools { assemblers, emulator, .. } = &self.tools;
        let has_commands = !assemblers.is_empty() && assemblers.iter().chain([emulator]).all(|words| !words.is_empty());
        ensure!(has_commands, "there must be an assembler and an emulator");
        let mut for_llvm = self.llvm.options.iter().chain([&self.llvm.disassembler_features]);
        ensure!(for_llvm.all(|text| !text.contains('\0')), "a text for LLVM holds a NUL");
        let mut controls = self.floats.controls.iter().flat_map(|control| control.at);
        ensure!(
            controls.all(|at| self.probe.bits_at(at, 0, 32).is_some()),
            "a control register lies outside the areas"
        );
        self.probe.validate()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    /// Tried in order, since none reads every compiler's output.
    pub assemblers: Vec<Vec<String>>,
    pub compiler: String,
    /// Compiler flags that each turn on a set of supported extensions.
    #[serde(default)]
    pub extensions: Vec<String>,
    /// The routines that are lifted with a program, out of that compiler's own library.
    pub helpers: Option<Pattern>,
    pub emulator: Vec<String>,
    /// The package that holds the C library's headers and archives.
    pub sysroot_package: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Llvm {
    pub cpu: String,
    pub features: String,
    pub abi: Option<String>,
    pub disassembler_features: String,
    /// For LLVM's command line.
    #[serde(default)]
    pub options: Vec<String>,
    pub borrowed: Option<Borrowed>,
    /// Whether a load can acquire, and a store release, with no barrier.
    #[serde(default)]
    pub has_ordered_accesses: bool,
}

/// Instructions that the target may lack, but that LLVM must think it has.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Borrowed {
    pub features: String,
    /// Assembler macros that spell them with the target's own.
    pub macros: String,
    /// What in the assembly would announce them.
    pub announcement: Pattern,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// One bit that no instruction names. An effect may leave it unknown.
    Flag,
    /// One bit that is named as an operand.
    Condition,
    Integer,
    Float,
}

/// Registers that lie side by side in the signal context.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterGroup {
    pub class: Class,
    pub bits: u32,
    pub at: Location,
    /// For registers of one bit, each one's bit in the word at `at`.
    #[serde(default)]
    pub positions: Vec<u32>,
    /// Where the upper 64 bits lie, if not just after the lower.
    pub upper_at: Option<Location>,
    /// The bytes from one register to the next, if they do not touch.
    pub stride: Option<u32>,
    /// The registers whose upper halves these are.
    #[serde(default)]
    pub above: String,
    /// The instructions that may use them without naming them, if not all. The search offers them to no other.
    pub only: Option<Pattern>,
    pub views: Vec<View>,
}

/// One way to name the registers of a group.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    pub name: String,
    pub bits: u32,
    pub names: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Syntax {
    #[serde(default)]
    pub rewrites: Vec<(Pattern, String)>,
    /// The first group of each marks a number that is part of the form.
    #[serde(default)]
    pub literals: Vec<Pattern>,
    pub call: Pattern,
    pub r#return: Pattern,
    pub conditional_return: Option<Pattern>,
    pub trap: Pattern,
    #[serde(default)]
    pub signals: Vec<TrapSignal>,
    pub fence: Pattern,
    /// The fences that let a later load pass an earlier store.
    pub light_fence: Option<Pattern>,
    pub atomic: Option<Pattern>,
    /// What only keeps up a register that lifted code does without.
    pub dropped: Option<Pattern>,
    pub load_linked: Option<Pattern>,
    pub masked: Option<Pattern>,
    pub gather: Option<Pattern>,
    /// What the disassembler gives by itself, though it belongs to the next instruction.
    pub prefix: Option<Pattern>,
    #[serde(default)]
    pub stand_ins: Vec<StandIn>,
    pub refused: Vec<Refused>,
}

/// The instruction that asks what the processor is. A port answers for one fixed machine.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub pattern: Pattern,
    /// Those that take the answer. The low 32 bits of the first hold the question.
    pub registers: String,
    /// Each is a question, and a value for each register. Any other question gets zeros.
    pub answers: Vec<(u32, Vec<u32>)>,
}

/// An instruction that reads a counter, or some fact of the machine.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub pattern: Pattern,
    pub registers: String,
    /// One for each register.
    pub values: Vec<ReadValue>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadValue {
    Counter,
    CounterLow,
    CounterHigh,
    #[serde(untagged)]
    Number(u64),
}

/// What Linux sends for a trap instruction.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrapSignal {
    pub pattern: Pattern,
    pub number: i32,
    /// Its `si_code`.
    pub code: i32,
    /// Whether a handler returns to the next instruction, rather than to the trap.
    #[serde(default)]
    pub resumes: bool,
}

/// An instruction that cannot be run alone, and the one that is checked and translated in its place.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIn {
    pub pattern: Pattern,
    pub replacement: String,
    /// The symbol that the stand-in's first immediate stands for.
    pub symbol: Option<String>,
    /// Marks a store-conditional, and names the register that it clears on success.
    pub status: Option<String>,
    /// The instruction that must be the next to name this one's register.
    pub undone_by: Option<String>,
    pub thread_pointer: Option<ThreadPointerUse>,
    /// The distance from the thread pointer that its first new immediate stands for, in an executable.
    pub thread_offset: Option<String>,
    /// The control register that some of its register `operands` stand for. Those below 0 count from the end.
    pub control: Option<String>,
    #[serde(default)]
    pub operands: Vec<i32>,
    /// A register that gets what the control register held.
    pub old: Option<String>,
    /// Whether the instruction only asks the cache for what the stand-in loads.
    #[serde(default)]
    pub is_prefetch: bool,
    /// Whether it is only for static executables, where it comes before all else that is said of an instruction.
    #[serde(default)]
    pub is_for_static: bool,
}

/// Where the thread pointer goes in a stand-in.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum ThreadPointerUse {
    /// Its first immediate stands for it.
    Operand,
    /// It is added to the address of each access.
    Base,
    /// It gets what the stand-in writes to a register.
    Result,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refused {
    pub pattern: Pattern,
    pub reason: String,
    /// Any instruction that starts with this is refused too.
    pub first_byte: Option<u8>,
    /// Whether it is an extension that a port says it lacks. A program that asks first does not get there.
    #[serde(default)]
    pub is_absent: bool,
}

/// Where the machine state lies in a signal's `ucontext_t`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbeLayout {
    pub areas: Vec<Area>,
    pub pc: Location,
    pub alignment: u64,
    /// A byte that traps when run, to surround the instruction.
    pub filler: u8,
    #[serde(default)]
    pub preset: Vec<Preset>,
    /// Bits that may change freely. Any other change outside the registers is a refusal.
    #[serde(default)]
    pub ignored: Vec<Bits>,
    /// Instructions that the emulator gets right only where registers hold sign-extended 32-bit values.
    pub words_only: Option<Pattern>,
    /// Instructions that are defined only where float registers hold singles, widened to doubles.
    pub singles_only: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    /// The offset of a pointer to follow first.
    pub through: Option<usize>,
    pub offset: usize,
    pub size: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bits {
    pub at: Location,
    pub mask: i64,
}

/// Bits that are set before each run.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub at: Location,
    pub mask: i64,
    /// The instructions that need them, if not all do.
    pub only: Option<Pattern>,
}

impl ProbeLayout {
    /// The size of the image: all areas, end to end.
    pub fn image_size(&self) -> usize {
        self.areas.iter().map(|area| area.size).sum()
    }

    pub fn image_offset(&self, at: Location) -> usize {
        self.areas.iter().take(at.area).map(|area| area.size).sum::<usize>() + at.offset
    }

    /// The `length` bits of the image that start `position` bits after `at`, if its area holds them.
    pub fn bits_at(&self, at: Location, position: usize, length: usize) -> Option<Range<usize>> {
        let room = self.areas.get(at.area)?.size.checked_sub(at.offset)?;
        let start = 8 * self.image_offset(at) + position;
        (position + length <= 8 * room).then_some(start..start + length)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(self.areas.iter().all(|area| area.size <= MAX_AREA_BYTES), "an area has over {MAX_AREA_BYTES} bytes");
        ensure!([1, 2, 4, 8].contains(&self.alignment), "the alignment must be 1, 2, 4 or 8");
        let masks = self.preset.iter().map(|bits| bits.at).chain(self.ignored.iter().map(|bits| bits.at));
        let mut words = masks.chain([self.pc]);
        ensure!(words.all(|at| self.bits_at(at, 0, 64).is_some()), "the pc or a mask lies outside the areas");
        Ok(())
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbiNames {
    pub stack_pointer: String,
    pub link_register: Option<String>,
    #[serde(default)]
    pub return_address_bytes: i64,
    /// The bytes at the bottom of its caller's frame that a function may use, below any stack arguments.
    #[serde(default)]
    pub linkage_bytes: i64,
    #[serde(default)]
    pub red_zone: i64,
    pub integer_arguments: String,
    pub float_arguments: String,
    #[serde(default)]
    pub hidden_arguments: String,
    #[serde(default)]
    pub hidden_results: String,
    #[serde(default)]
    pub further_results: String,
    pub float_count: Option<String>,
    pub integer_results: String,
    pub float_results: String,
    pub preserved: String,
    #[serde(default)]
    pub cleared: String,
    #[serde(default)]
    pub extended_results: String,
    #[serde(default)]
    pub boxed_floats: bool,
    #[serde(default)]
    pub floats_in_integer_registers: bool,
    #[serde(default)]
    pub widened_floats: bool,
    #[serde(default)]
    pub floats_skip_integer_registers: bool,
    #[serde(default)]
    pub extended_words: bool,
    #[serde(default)]
    pub unsigned_words: bool,
    #[serde(default)]
    pub total_store_order: bool,
    #[serde(default)]
    pub misaligned_atomics: bool,
    pub frame_pointer: String,
    pub aggregates: AggregateRule,
    pub result_address: Option<String>,
}

/// How structs of a few words are shared out among registers.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum AggregateRule {
    /// Each word goes to a float register if it holds only floats. Large ones are copied to the stack.
    Words,
    /// Up to four floats of one type take a float register each. Large ones go by address.
    #[default]
    Homogeneous,
    /// Up to two fields, one of them a float, take a register each. Large ones go by address.
    Fields,
    /// Up to eight floats of one type take a float register each. All others go word by word, whatever their size.
    Image,
}

/// Linux's, for an ISA that returns a failure as a negative number.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SystemCalls {
    pub pattern: Pattern,
    pub number: String,
    pub arguments: String,
    pub result: String,
    /// By name: the calls that mean the same on every target.
    pub numbers: BTreeMap<String, u64>,
}

/// What the ISA's ELF supplement says of linked files.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Linked {
    pub relocations: Vec<(u32, DynamicRole)>,
    /// The bytes from the thread pointer up to an executable's thread-local data. Without it, that data lies below.
    pub thread_gap: Option<u64>,
    /// What `__tls_get_addr` adds to each offset.
    #[serde(default)]
    pub thread_bias: i64,
    /// The register that a call through a thread-local descriptor takes and returns.
    pub descriptor: String,
    /// Registers that instructions name, but that are no part of the machine's state.
    pub thread_pointer: Option<String>,
    pub global_pointer: Option<String>,
    /// The numbers of the system calls that a static executable returns from twice.
    pub clone_call: Option<u64>,
    pub vfork_call: Option<u64>,
}

/// What the loader is to put in a word.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum DynamicRole {
    /// A symbol's address, in data.
    Address,
    /// The same in the global offset table, and in a word of that which only calls use.
    Slot,
    Call,
    /// An address in the file itself, and what the function at one returns.
    Relative,
    Resolved,
    Copy,
    ThreadModule,
    ThreadOffset,
    ThreadPointerOffset,
    ThreadDescriptor,
}

/// How this ISA's C library differs from the targets', in ways that no prototype shows.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Libc {
    #[serde(default)]
    pub differences: Vec<Difference>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Difference {
    /// Macros with values of their own.
    pub constants: Pattern,
    /// The functions that take or give them, which are refused.
    pub functions: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relocations {
    /// Whether relative operands count from the end of their instruction.
    #[serde(default)]
    pub relative_to_next: bool,
    pub kinds: Vec<RelocationKind>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelocationKind {
    pub r#type: u32,
    pub name: String,
    pub role: RelocationRole,
    /// The only symbol that this row is for.
    pub symbol: Option<String>,
    /// Whether it names the symbol's entry in the global offset table.
    #[serde(default)]
    pub got: bool,
    /// Whether it gives the distance from the thread pointer.
    #[serde(default)]
    pub thread: bool,
    /// Its width in data, if it may stand there.
    pub bytes: Option<u8>,
    /// In code, a bit of its field. Flipping it shows which operand is relocated.
    pub bit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum RelocationRole {
    Absolute,
    Relative,
    Subtract,
    /// The distance to the global offset table, which is taken to lie at 0.
    TableBase,
    /// The high part of a split address, which yields 0.
    High,
    /// The low part, which yields the whole address.
    Low,
    /// A low part whose symbol marks the matching high part.
    PairedLow,
    Branch,
    /// A high part, and the branch in the next instruction.
    CallPair,
    /// The instruction only keeps up something that lifted code does without, and is left out.
    Dropped,
    /// As many bytes of padding as its addend, which the linker cuts down to align what follows.
    Padding,
    Hint,
}

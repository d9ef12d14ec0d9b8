//! Splits an instruction into its form, which the model reads, and its operands.
//!
//! `addl $5, 8(%rax)` has the form `addl $ k0 , k1 ( q:r0 )`. Placeholders are numbered by position,
//! so one form covers every way its operands can alias.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::effect::Reg;
use crate::isa::{Isa, Slot, SlotSet};

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?-u)-?0x[0-9a-f]+|-?\d+(?:\.\d+(?:e[+-]?\d+)?)?|\.?[A-Za-z_]\w*|\.\d\w*|[!-~]";
    Regex::new(word).expect("valid")
});

#[derive(Clone, Debug)]
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// As LLVM prints it.
    pub text: String,
    pub form: String,
    pub role: Role,
    pub registers: Vec<Slot>,
    /// The upper half of each, where it has one.
    above: Vec<Option<Slot>>,
    /// The width of the view through which each register is named.
    pub widths: Vec<u32>,
    pub immediates: Vec<u64>,
    /// The numbers that are part of the form.
    pub literals: Vec<u64>,
    /// One bit for each immediate that [`Decoded::pin`] made part of the form.
    pub pinned: u32,
}

/// The few things about an instruction that running it once cannot show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Call,
    Return,
    /// Where it jumps at all, it returns.
    ConditionalReturn,
    Trap,
    Fence,
    /// A fence that lets a later load pass an earlier store.
    LightFence,
    /// Lifted code has no need of it.
    Dropped,
    /// Its use of memory is indivisible, and ordered with all other.
    Atomic,
    LoadLinked,
    /// It touches only the lanes of memory that it uses.
    Masked,
    /// Each lane that it loads has an address of its own.
    Gather,
    /// A store that happens only if memory still holds what was load-linked. The register tells if it failed.
    StoreConditional(Option<Slot>),
    /// It is never run. The boundary makes the call, and this register takes the result.
    SystemCall(Slot),
    /// It asks what the processor is, and the description answers.
    Identity,
    /// The description's reading with this index says what it gives.
    Reading(usize),
    /// The description's stand-in with this index takes its place.
    Replaced(usize),
    Refused(&'static str),
}

impl Role {
    fn of(isa: &'static Isa, bytes: &[u8], text: &str) -> Role {
        let syntax = &isa.description.syntax;
        let replaced = syntax.stand_ins.iter().zip(0..).filter(|(found, _)| !found.is_for_static);
        let replaced = replaced.map(|(found, index)| (&found.pattern, Role::Replaced(index)));
        if let Some((calls, result)) = isa.description.system_calls.as_ref().zip(isa.abi.system_call_result)
            && calls.pattern.is_match(text)
        {
            return Role::SystemCall(result);
        }
        if let Some(refused) =
            syntax.refused.iter().find(|refused| refused.first_byte.is_some_and(|byte| bytes.starts_with(&[byte])))
        {
            return Role::Refused(&refused.reason);
        }
        let readings =
            isa.description.readings.iter().zip(0..).map(|(found, index)| (&found.pattern, Role::Reading(index)));
        let mut roles = [(&syntax.r#return, Role::Return), (&syntax.trap, Role::Trap)]
            .into_iter()
            .chain(syntax.light_fence.iter().map(|pattern| (pattern, Role::LightFence)))
            .chain([(&syntax.fence, Role::Fence)])
            .chain(syntax.dropped.iter().map(|pattern| (pattern, Role::Dropped)))
            .chain(isa.description.identity.iter().map(|identity| (&identity.pattern, Role::Identity)))
            .chain(readings)
            .chain(replaced)
            .chain(syntax.refused.iter().map(|refused| (&refused.pattern, Role::Refused(&refused.reason))))
            .chain(syntax.load_linked.iter().map(|pattern| (pattern, Role::LoadLinked)))
            .chain(syntax.masked.iter().map(|pattern| (pattern, Role::Masked)))
            .chain(syntax.gather.iter().map(|pattern| (pattern, Role::Gather)))
            .chain(syntax.atomic.iter().map(|pattern| (pattern, Role::Atomic)))
            .chain(syntax.conditional_return.iter().map(|pattern| (pattern, Role::ConditionalReturn)))
            .chain([(&syntax.call, Role::Call)]);
        // A prefix must not hide what follows it.
        let is_prefix = |word: &&str| syntax.prefix.as_ref().is_some_and(|prefix| prefix.is_match(word));
        let bare = &text[text.split_inclusive(' ').take_while(is_prefix).map(str::len).sum()..];
        roles
            .find(|(pattern, _)| pattern.is_match(text) || (bare.len() < text.len() && pattern.is_match(bare)))
            .map_or(Role::Plain, |(_, role)| role)
    }

    /// Whether the instruction is run and translated, rather than known from the description.
    pub fn has_effect(self) -> bool {
        use Role::*;
        matches!(self, Plain | Call | ConditionalReturn | Atomic | LoadLinked | Masked | Gather | StoreConditional(_))
    }
}

impl Decoded {
    pub(super) fn new(isa: &'static Isa, bytes: &[u8], text: &str, pinned: u32) -> Decoded {
        let syntax = &isa.description.syntax;
        let mut plain = text.to_owned();
        for (pattern, replacement) in &syntax.rewrites {
            if let Cow::Owned(rewritten) = pattern.replace_all(&plain, replacement) {
                plain = rewritten;
            }
        }
        let matching = syntax.literals.iter().filter(|pattern| pattern.is_match(&plain));
        let literal_starts: Vec<usize> = matching
            .flat_map(|pattern| pattern.captures_iter(&plain))
            .filter_map(|found| Some(found.get(1)?.start()))
            .collect();

        let mut decoded = Decoded {
            bytes: bytes.to_vec(),
            text: text.to_owned(),
            form: String::new(),
            role: Role::of(isa, bytes, text),
            registers: Vec::new(),
            above: Vec::new(),
            widths: Vec::new(),
            immediates: Vec::new(),
            literals: Vec::new(),
            pinned,
        };
        let words: Vec<Cow<str>> = WORD
            .find_iter(&plain)
            .map(|word| decoded.placeholder(isa, word.as_str(), literal_starts.contains(&word.start())))
            .collect();
        decoded.form = words.join(" ");
        decoded
    }

    /// The probe's filler traps, whether or not it is an instruction. Compilers end functions with it.
    pub(super) fn filler(isa: &'static Isa, bytes: &[u8]) -> Option<Decoded> {
        let probe = &isa.description.probe;
        let word =
            bytes.get(..probe.alignment as usize).filter(|word| word.iter().all(|&byte| byte == probe.filler))?;
        Some(Decoded { role: Role::Trap, ..Decoded::new(isa, word, "", 0) })
    }

    pub(super) fn with_role(self, role: Role) -> Decoded {
        Decoded { role, ..self }
    }

    /// Its text, with each immediate respelled that `spelling` has something for, given its index.
    pub fn text_with(&self, spelling: impl Fn(usize) -> Option<String>) -> String {
        let mut next = 0;
        // The description's rewrites may have added immediates, so they are found by their values.
        let mut respelled = |word: &str| {
            let value = number(word)?;
            next += self.immediates[next..].iter().position(|&immediate| immediate == value)? + 1;
            spelling(next - 1)
        };
        WORD.replace_all(&self.text, |word: &Captures| respelled(&word[0]).unwrap_or_else(|| word[0].into())).into()
    }

    /// Why it is refused where it has no stand-in.
    pub fn cause_of_refusal(&self, isa: &'static Isa) -> &'static str {
        let refused = isa.description.syntax.refused.iter().find(|refused| refused.pattern.is_match(&self.text));
        refused.map_or("it cannot be run, and nothing can stand in for it", |refused| &refused.reason)
    }

    /// The registers that it names.
    pub fn slots(&self) -> SlotSet {
        self.registers.iter().copied().collect()
    }

    /// For each register operand, the first one that is the same register.
    pub fn ties(&self) -> Vec<usize> {
        let first = |slot| self.registers.iter().take_while(|&other| other != slot).count();
        self.registers.iter().map(first).collect()
    }

    /// Whether it keeps apart each two operands that `other`, which has its form, does.
    pub fn is_as_general_as(&self, other: &Decoded) -> bool {
        let pairs = || self.registers.iter().zip(&other.registers);
        pairs().all(|(mine, theirs)| pairs().all(|(my_other, their_other)| mine != my_other || theirs == their_other))
    }

    /// The registers that it names, and their upper halves.
    pub fn whole_slots(&self) -> SlotSet {
        self.slots() | self.above.iter().flatten().copied().collect()
    }

    /// The slot that `reg` means in this instruction.
    pub fn slot(&self, reg: Reg) -> Option<Slot> {
        match reg {
            Reg::Operand(index) => self.registers.get(usize::from(index)).copied(),
            Reg::Above(index) => *self.above.get(usize::from(index))?,
            Reg::Slot(slot) => Some(slot),
        }
    }

    /// The same instruction in a narrower form, with the immediates in `pinned` written out.
    pub fn pin(&self, isa: &'static Isa, pinned: u32) -> Decoded {
        Decoded::new(isa, &self.bytes, &self.text, pinned)
    }

    fn placeholder<'a>(&mut self, isa: &Isa, word: &'a str, is_literal: bool) -> Cow<'a, str> {
        if let Some(register) = isa.register_named(word) {
            self.registers.push(register.slot);
            self.above.push(isa.register(register.slot).above);
            self.widths.push(register.bits);
            return format!("{}:r{}", register.view, self.registers.len() - 1).into();
        }
        let Some(value) = number(word) else { return word.into() };
        let index = self.immediates.len();
        if !is_literal {
            self.immediates.push(value);
        }
        if is_literal || self.pinned >> index & 1 == 1 {
            self.literals.push(value);
            return format!("#{value:02x}").into();
        }
        format!("k{index}").into()
    }
}

/// An integer, or the bits of a double.
fn number(word: &str) -> Option<u64> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    if !digits.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    if digits.contains('.') {
        return word.parse().ok().map(f64::to_bits);
    }
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
    Some(if word.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn form(isa: &str, text: &str) -> Decoded {
        Decoded::new(Isa::named(isa).unwrap(), &[], text, 0)
    }

    #[test]
    fn operands_become_placeholders() {
        for (isa, text, expected, immediates) in [
            ("x86", "addl $5, -8(%rax)", "addl $ k0 , k1 ( q:r0 )", vec![5, -8i64 as u64]),
            ("x86", "leaq (%rax,%rax), %rcx", "leaq k0 ( q:r0 , q:r1 , k1 ) , q:r2", vec![0, 1]),
            ("x86", "pshufd $27, %xmm0, %xmm1", "pshufd $ #1b , x:r0 , x:r1", vec![]),
            ("arm", "mov v0.s[1], wzr", "mov v:r0 .s [ #01 ] , wzr", vec![]),
            ("arm", "fmov d0, #-1.50000000", "fmov d:r0 , k0", vec![(-1.5f64).to_bits()]),
            ("arm", "ldr x0, [sp]", "ldr x:r0 , [ x:r1 , k0 ]", vec![0]),
            ("riscv", "fcvt.w.d a0, fa0, rtz", "fcvt .w .d x:r0 , f:r1 , rtz", vec![]),
        ] {
            let decoded = form(isa, text);
            assert_eq!((decoded.form.as_str(), decoded.immediates), (expected, immediates));
        }
    }

    #[test]
    fn system_calls_are_never_run() {
        for (isa, text) in [
            ("x86", "syscall"),
            ("x86", "rex64 data16 syscall"),
            ("x86", "int $128"),
            ("arm", "svc #0"),
            ("arm", "hlt #0xf000"),
            ("riscv", "ecall"),
        ] {
            assert!(!form(isa, text).role.has_effect(), "{text}");
        }
    }

    #[test]
    fn any_bytes_give_one_placeholder_per_operand() {
        let mut rng = SmallRng::seed_from_u64(1);
        for isa in Isa::targets() {
            let decoded: Vec<_> =
                (0..3000).filter_map(|_| crate::read::decode(isa, &rng.random::<[u8; 16]>())).collect();
            assert!(decoded.len() > 300);
            for decoded in decoded {
                assert_eq!(decoded.form.matches(":r").count(), decoded.registers.len(), "{}", decoded.text);
                let pinned = decoded.pin(isa, u32::MAX);
                assert_eq!(pinned.literals.len(), decoded.literals.len() + decoded.immediates.len());
            }
        }
    }
}

//! ISA descriptions, loaded and validated. All that forklift knows of an ISA outside its
//! encoder's weights comes through here.

mod abi;
mod catalogue;
mod description;
mod floats;
mod pattern;
mod registers;
mod slots;
mod spelling;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use abi::Abi;
pub use description::{
    AggregateRule, Class, Description, DynamicRole, Linked, ReadValue, Refused, RelocationKind, RelocationRole,
    StandIn, ThreadPointerUse,
};
pub use floats::{Cell, Control, Field};
use pattern::Location;
pub use pattern::Pattern;
use registers::RegisterNames;
pub use registers::{Register, RegisterName};
pub use slots::{Slot, SlotSet, up_to_last};

const FORMAT: u32 = 1;

/// An instruction set that forklift can read.
#[derive(Debug)]
pub struct Isa {
    pub(crate) description: Description,
    /// The description's text.
    pub(crate) source: String,
    pub(crate) provenance: Provenance,
    /// Indexed by [`Slot`].
    pub(crate) registers: Vec<Register>,
    pub(crate) abi: Abi,
    /// The fields of each control register, in the description's order.
    pub(crate) controls: Vec<Vec<Field>>,
    names: RegisterNames,
}

#[derive(Debug, PartialEq)]
pub enum Provenance {
    BuiltIn,
    Installed(PathBuf),
    File(PathBuf),
}

impl Isa {
    /// The short name, such as `x86`, `arm` or `riscv`.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub(crate) fn architecture(&self) -> &str {
        self.description.triple.split('-').next().unwrap_or_default()
    }

    /// The command that runs its programs on this machine; empty if they run by themselves.
    pub(crate) fn emulator(&self) -> &[String] {
        if self.architecture() == std::env::consts::ARCH { &[] } else { &self.description.tools.emulator }
    }

    pub(crate) fn register_named(&self, name: &str) -> Option<&RegisterName> {
        self.names.get(name)
    }

    pub(crate) fn register(&self, slot: Slot) -> &Register {
        &self.registers[usize::from(slot)]
    }

    pub(crate) fn slots(&self) -> SlotSet {
        (0..self.registers.len() as Slot).collect()
    }

    /// The registers that a call by the ABI may change.
    pub(crate) fn scratch(&self) -> SlotSet {
        self.slots() - self.abi.preserved - SlotSet::of(self.abi.stack_pointer)
    }

    pub(crate) fn slots_of(&self, class: Class) -> SlotSet {
        self.slots().iter().filter(|&slot| self.register(slot).class == class).collect()
    }

    /// The registers that the instruction `text` may use without naming them.
    pub(crate) fn slots_for(&self, text: &str) -> SlotSet {
        self.slots()
            .iter()
            .filter(|&slot| self.register(slot).only.as_ref().is_none_or(|only| only.is_match(text)))
            .collect()
    }

    pub(crate) fn control(&self, name: &str) -> Option<(&Control, &[Field])> {
        let mut all = self.description.floats.controls.iter().zip(&self.controls);
        all.find(|(control, _)| control.name == name).map(|(control, fields)| (control, &fields[..]))
    }

    /// Those of one unit that the probe can reach, each with its register's place.
    pub(crate) fn fields(&self, is_extended: bool) -> impl Iterator<Item = (Location, &Field)> {
        let all = self.description.floats.controls.iter().zip(&self.controls);
        let own = all.filter_map(move |(control, fields)| {
            Some((control.at.filter(|_| control.is_extended == is_extended)?, fields))
        });
        own.flat_map(|(at, fields)| fields.iter().map(move |field| (at, field)))
    }

    /// Whether `cause` is that an instruction is of an extension which a port says it lacks.
    pub(crate) fn lacks_extension(&self, cause: &str) -> bool {
        self.description.syntax.refused.iter().any(|refused| refused.is_absent && refused.reason == cause)
    }

    pub(crate) fn relocation(&self, r#type: u32, symbol: Option<&str>) -> Option<&RelocationKind> {
        let fits = |kind: &&RelocationKind| kind.symbol.is_none() || kind.symbol.as_deref() == symbol;
        self.description.relocations.kinds.iter().filter(fits).find(|kind| kind.r#type == r#type)
    }

    pub(crate) fn parse(source: &str, provenance: Provenance) -> Result<Isa> {
        let description: Description = crate::system::versioned_toml(source, FORMAT)?;
        description.validate()?;
        let (registers, names) = registers::number(&description)?;
        let abi = Abi::resolve(&description, &names)?;
        let fields =
            |control: &Control| control.fields().with_context(|| format!("the control register {}", control.name));
        let controls = description.floats.controls.iter().map(fields).collect::<Result<_>>()?;
        Ok(Isa { description, source: source.into(), provenance, registers, abi, controls, names })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_name_the_same_isa() {
        for (alias, name) in
            [("amd64", "x86"), ("x86_64", "x86"), ("AArch64", "arm"), ("arm64", "arm"), ("riscv64", "riscv")]
        {
            assert_eq!(Isa::named(alias).unwrap().name(), name);
        }
        assert!(Isa::named("mips").unwrap_err().to_string().contains("choose from x86"));
    }

    #[test]
    fn views_share_a_slot() {
        let isa = Isa::named("x86").unwrap();
        let slot = |name| isa.register_named(name).unwrap().slot;
        assert_eq!([slot("eax"), slot("ah"), slot("al")], [slot("rax"); 3]);
        assert_eq!(slot("r9d"), slot("r9"));
        assert_ne!(slot("r9"), slot("r8"));
    }

    #[test]
    fn faulty_descriptions_are_named() {
        for (from, to, complaint) in [
            ("format = 1", "format = 2", "format 2"),
            ("stack_pointer = \"sp\"", "stack_pointer = \"zz\"", "no register zz"),
            ("name = \"riscv\"", "name = \"../riscv\"", "lower-case letters"),
            ("alignment = 2", "alignment = 0", "alignment"),
            ("bits = 64\nat", "bits = 24\nat", "cannot have 24 bits"),
            ("offset = 256", "offset = 512", "outside the areas"),
            ("\"ra sp\"", "\"ra a0\"", "names two registers"),
        ] {
            let error =
                Isa::parse(&Isa::named("riscv").unwrap().source.replace(from, to), Provenance::BuiltIn).unwrap_err();
            assert!(format!("{error:#}").contains(complaint), "{error:#}");
        }
    }
}

//! ISA descriptions, loaded and validated. All that forklift knows of an ISA outside its
//! encoder's weights comes through here.

mod description;
mod slots;

use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

pub use description::{AggregateRule, Class, Description, Pattern, Refused, RelocationKind, RelocationRole, StandIn};
pub use slots::{Slot, SlotSet};

const FORMAT: u32 = 1;

const BUILT_IN: [&str; 3] = [
    include_str!("../../configs/isa/x86.toml"),
    include_str!("../../configs/isa/arm.toml"),
    include_str!("../../configs/isa/riscv.toml"),
];

/// An instruction set that forklift can read and target.
#[derive(Debug)]
pub struct Isa {
    pub(crate) description: Description,
    pub(crate) source: &'static str,
    /// Indexed by [`Slot`].
    pub(crate) registers: Vec<Register>,
    pub(crate) abi: Abi,
    names: FxHashMap<String, RegisterName>,
}

#[derive(Debug)]
pub struct Register {
    pub name: String,
    pub class: Class,
    pub bits: u32,
    /// Its first bit in the probe's image of the signal context.
    pub image_bit: usize,
    /// The slot of its upper half, if it is too wide for one.
    pub above: Option<Slot>,
}

/// What a register's name in assembly stands for.
#[derive(Debug)]
pub struct RegisterName {
    pub slot: Slot,
    pub view: String,
    pub bits: u32,
}

/// The calling convention.
#[derive(Debug, Default)]
pub struct Abi {
    pub stack_pointer: Slot,
    pub link_register: Option<Slot>,
    pub return_address_bytes: i64,
    pub red_zone: i64,
    pub integer_arguments: Vec<Slot>,
    pub float_arguments: Vec<Slot>,
    pub integer_results: Vec<Slot>,
    pub float_results: Vec<Slot>,
    /// Every register that can carry something into a call.
    pub arguments: SlotSet,
    pub results: SlotSet,
    pub preserved: SlotSet,
    /// Whether a `float` in a wider register has all its upper bits set.
    pub boxed_floats: bool,
    /// Whether variadic floats, and those past the float registers, travel as integers.
    pub floats_in_integer_registers: bool,
    /// Whether code counts on 32-bit arguments and results being sign-extended.
    pub extended_words: bool,
    /// Whether threads see one another's stores in program order.
    pub total_store_order: bool,
    /// Where a variadic call says how many float registers it passes.
    pub float_count: Option<Slot>,
    pub frame_pointer: Slot,
    pub aggregates: AggregateRule,
    /// Where the address for a large result goes, if it is not the first argument.
    pub result_address: Option<Slot>,
}

impl Isa {
    /// Finds an ISA by its name or one of its aliases.
    pub fn named(name: &str) -> Result<&'static Isa> {
        let wanted = name.to_lowercase();
        let matches = |isa: &&Isa| isa.name() == wanted || isa.description.aliases.contains(&wanted);
        Self::all().iter().find(matches).with_context(|| {
            let known: Vec<String> =
                Self::all().iter().map(|isa| format!("{} ({})", isa.name(), isa.architecture())).collect();
            format!("unknown ISA `{name}`; choose from {}", known.join(", "))
        })
    }

    /// The short name: `x86`, `arm` or `riscv`.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub(crate) fn all() -> &'static [Isa] {
        static ALL: OnceLock<Vec<Isa>> = OnceLock::new();
        let parse = |text| Isa::parse(text).expect("the built-in descriptions are valid");
        ALL.get_or_init(|| BUILT_IN.into_iter().map(parse).collect())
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

    pub(crate) fn relocation(&self, r#type: u32) -> Option<&RelocationKind> {
        self.description.relocations.kinds.iter().find(|kind| kind.r#type == r#type)
    }

    fn parse(source: &'static str) -> Result<Isa> {
        let description: Description = toml::from_str(source)?;
        ensure!(description.format == FORMAT, "format {} is not format {FORMAT}", description.format);
        let mut isa =
            Isa { description, source, registers: Vec::new(), abi: Abi::default(), names: FxHashMap::default() };
        isa.number_registers()?;
        isa.abi = isa.resolve_abi()?;
        Ok(isa)
    }

    fn number_registers(&mut self) -> Result<()> {
        let probe = &self.description.probe;
        for group in &self.description.registers {
            let first = self.registers.len();
            let full_view = group.views.first().context("a register group has no view")?;
            for (index, name) in expand(&full_view.names).into_iter().enumerate() {
                let position = match group.class {
                    Class::Flag => *group.positions.get(index).with_context(|| format!("{name} has no position"))?,
                    _ => index as u32 * group.bits,
                };
                let image_bit = 8 * probe.image_offset(group.at) + position as usize;
                ensure!(image_bit + group.bits as usize <= 8 * probe.image_size(), "{name} lies outside the areas");
                self.registers.push(Register { name, class: group.class, bits: group.bits, image_bit, above: None });
            }
            ensure!(self.registers.len() <= SlotSet::CAPACITY, "more than {} registers", SlotSet::CAPACITY);
            for (name, slot) in expand(&group.above).iter().zip(first..self.registers.len()) {
                let lower = self.names.get(name).with_context(|| format!("no register {name}"))?.slot;
                self.registers[usize::from(lower)].above = Some(slot as Slot);
            }
            for view in &group.views {
                for (index, name) in expand(&view.names).into_iter().enumerate().filter(|(_, name)| name != "_") {
                    ensure!(first + index < self.registers.len(), "{name} is a view of no register");
                    let meaning =
                        RegisterName { slot: (first + index) as Slot, view: view.name.clone(), bits: view.bits };
                    if self.names.insert(name.clone(), meaning).is_some() {
                        bail!("{name} names two registers");
                    }
                }
            }
        }
        Ok(())
    }

    fn resolve_abi(&self) -> Result<Abi> {
        let slot = |name: &str| Ok(self.register_named(name).with_context(|| format!("no register {name}"))?.slot);
        let list = |names: &str| expand(names).iter().map(|name| slot(name)).collect::<Result<Vec<Slot>>>();
        let set = |lists: &[&str]| list(&lists.join(" ")).map(SlotSet::from_iter);
        let names = &self.description.abi;
        Ok(Abi {
            stack_pointer: slot(&names.stack_pointer)?,
            link_register: names.link_register.as_deref().map(slot).transpose()?,
            return_address_bytes: names.return_address_bytes,
            red_zone: names.red_zone,
            integer_arguments: list(&names.integer_arguments)?,
            float_arguments: list(&names.float_arguments)?,
            integer_results: list(&names.integer_results)?,
            float_results: list(&names.float_results)?,
            arguments: set(&[&names.integer_arguments, &names.float_arguments, &names.hidden_arguments])?,
            results: set(&[&names.integer_results, &names.float_results, &names.hidden_results])?,
            preserved: set(&[&names.preserved])?,
            extended_words: names.extended_words,
            total_store_order: names.total_store_order,
            frame_pointer: slot(&names.frame_pointer)?,
            aggregates: names.aggregates,
            result_address: names.result_address.as_deref().map(slot).transpose()?,
            float_count: names.float_count.as_deref().map(slot).transpose()?,
            boxed_floats: names.boxed_floats,
            floats_in_integer_registers: names.floats_in_integer_registers,
        })
    }
}

/// Spells out a list of names such as `r{8..15}d edi`.
fn expand(names: &str) -> Vec<String> {
    static RANGE: OnceLock<Regex> = OnceLock::new();
    let range = RANGE.get_or_init(|| Regex::new(r"^(.*)\{([0-9]{1,3})\.\.([0-9]{1,3})\}(.*)$").expect("valid"));
    let mut expanded = Vec::new();
    for name in names.split_whitespace() {
        match range.captures(name).map(|found| found.extract()) {
            Some((_, [prefix, first, last, suffix])) => {
                let number = |digits: &str| digits.parse::<u32>().expect("at most three digits");
                expanded.extend((number(first)..=number(last)).map(|n| format!("{prefix}{n}{suffix}")));
            }
            None => expanded.push(name.to_owned()),
        }
    }
    expanded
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
            ("offset = 256", "offset = 512", "outside the areas"),
            ("\"ra sp\"", "\"ra a0\"", "names two registers"),
        ] {
            let error = Isa::parse(BUILT_IN[2].replace(from, to).leak()).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}

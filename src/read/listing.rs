//! A function's assembly as the model reads it, with nothing left that is particular to one program.
//!
//! Registers are named by their part in the calling convention and their width. Labels, callees, globals and
//! all but the commonest constants are numbered as they appear:
//!
//! ```text
//! cmpl k0 a0.32 jg L0 jmp f0 <i32 >void L0: retq
//! ```

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::decoder::Decoder;
use super::form::Decoded;
use super::instruction::Instruction;
use crate::effect::numbered;
use crate::headers::Prototype;
use crate::isa::{Class, RelocationRole, Slot};
use crate::program::{Address, Place, Program, SourceId};
use crate::typed::{self, Legend};

/// What lies where in a program's code.
pub struct Lister<'a> {
    pub program: &'a Program,
    instructions: Vec<Instruction>,
    /// By source and name.
    labels: FxHashMap<(SourceId, &'a str), Place>,
    functions: BTreeMap<Place, &'a str>,
}

#[derive(Clone, Default)]
pub struct Listing {
    pub entry: Place,
    pub text: String,
    pub n_instructions: usize,
    pub legend: Legend,
    /// In the order of the legend.
    pub globals: Vec<Address>,
    pub callees: Vec<Address>,
}

impl<'a> Lister<'a> {
    pub fn new(program: &'a Program) -> Self {
        let in_code = || program.symbols.iter().filter(|symbol| program.is_code(symbol.place));
        let source = |place: Place| program.sections[place.section].source;
        Lister {
            program,
            instructions: Decoder::new(program).sweep(),
            labels: in_code().map(|symbol| ((source(symbol.place), &*symbol.name), symbol.place)).collect(),
            functions: in_code()
                .filter(|symbol| symbol.is_function)
                .map(|symbol| (symbol.place, &*symbol.name))
                .collect(),
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = (Place, &'a str)> {
        self.functions.iter().map(|(&place, &name)| (place, name))
    }

    /// The function from `entry` to the next one. `prototype` describes the addresses that it calls.
    /// `None` if it has an instruction that cannot be read.
    pub fn list(&self, entry: Place, prototype: impl Fn(&Address) -> Option<Prototype>) -> Option<Listing> {
        let program = self.program;
        let next = self.functions.range(entry.plus(1)..).next().map(|(&place, _)| place);
        let is_inside =
            |place: Place| place.section == entry.section && entry <= place && next.is_none_or(|next| place < next);
        let first = self.instructions.binary_search_by_key(&entry, |instruction| instruction.place).ok()?;
        let all = self.instructions[first..].iter().take_while(|found| is_inside(found.place));
        let is_padding = |instruction: &&Instruction| {
            let (source, line) = program.origin(instruction.place);
            source.is_bare_directive(line)
        };
        let instructions: Vec<&Instruction> = all.filter(|instruction| !is_padding(instruction)).collect();
        let addresses: Vec<BTreeMap<usize, Address>> = instructions.iter().map(|found| self.addresses(found)).collect();
        let label = |address: &Address| match *address {
            Address::Defined(place) if is_inside(place) && (place != entry || prototype(address).is_none()) => {
                Some(place)
            }
            _ => None,
        };
        let targets: Vec<Place> = addresses.iter().flat_map(BTreeMap::values).filter_map(label).collect();

        let mut writer = ListingWriter {
            program,
            listing: Listing::default(),
            words: Vec::new(),
            labels: Vec::new(),
            registers: Vec::new(),
        };
        let mut passed = entry;
        for (instruction, addresses) in instructions.iter().zip(&addresses) {
            if let Some(&target) = targets.iter().find(|&&target| passed <= target && target <= instruction.place) {
                let number = numbered(&mut writer.labels, target);
                writer.words.push(format!("L{number}:"));
            }
            passed = instruction.place.plus(1);
            // The low part of a split address says it all.
            if instruction.operands.iter().all(|relocation| relocation.role != RelocationRole::High) {
                writer.instruction(instruction.decoded.as_ref().ok()?, |writer, immediate| {
                    let address = addresses.get(&immediate)?;
                    Some(writer.address(address, label(address), prototype(address.referent())))
                });
            }
        }
        Some(Listing { entry, text: writer.words.join(" "), n_instructions: instructions.len(), ..writer.listing })
    }

    /// By immediate. The assembler leaves no relocation for a nearby label, so those are found in the text.
    fn addresses(&self, instruction: &Instruction) -> BTreeMap<usize, Address> {
        let (source, line) = self.program.origin(instruction.place);
        let file = self.program.sections[instruction.place.section].source;
        let named: Vec<Place> =
            source.names(line).iter().filter_map(|name| self.labels.get(&(file, name)).copied()).collect();
        let immediates = instruction.decoded.iter().flat_map(|decoded| decoded.immediates.iter().enumerate());
        let mut nearby = immediates.filter_map(|(index, &distance)| {
            let reached = [0, instruction.length].map(|start| instruction.place.plus(start).plus(distance as i64));
            Some((index, Address::Defined(*named.iter().find(|place| reached.contains(place))?)))
        });
        let mut addresses: BTreeMap<usize, Address> = nearby.next_back().into_iter().collect();
        addresses.extend(instruction.operands.iter().map(|found| (found.immediate, found.address.clone())));
        addresses
    }
}

struct ListingWriter<'a> {
    program: &'a Program,
    listing: Listing,
    words: Vec<String>,
    labels: Vec<Place>,
    /// Those with no part of their own in the calling convention, each with the letter for its kind.
    registers: Vec<(char, Slot)>,
}

impl ListingWriter<'_> {
    fn instruction(&mut self, decoded: &Decoded, address: impl Fn(&mut Self, usize) -> Option<String>) {
        let mut opening = "";
        for word in decoded.form.split(' ') {
            let index = |digits: &str| digits.parse::<usize>().ok();
            let shown = match word {
                "," | "$" | ")" | "]" => continue,
                "(" | "[" => {
                    opening = "[";
                    continue;
                }
                _ if let Some(at) = word.split_once(":r").and_then(|(_, digits)| index(digits)) => {
                    format!("{}.{}", self.register(decoded.registers[at]), decoded.widths[at])
                }
                _ if let Some(at) =
                    word.strip_prefix('k').and_then(index).filter(|&at| at < decoded.immediates.len()) =>
                {
                    address(self, at).unwrap_or_else(|| self.constant(decoded.immediates[at]))
                }
                _ if let Some(Ok(value)) = word.strip_prefix('#').map(|hex| u64::from_str_radix(hex, 16)) => {
                    self.constant(value)
                }
                _ => word.into(),
            };
            self.words.push(std::mem::take(&mut opening).to_owned() + &shown);
        }
    }

    fn register(&mut self, slot: Slot) -> String {
        let (isa, abi) = (self.program.isa, &self.program.isa.abi);
        let parts = [('a', &abi.integer_arguments), ('b', &abi.float_arguments), ('r', &abi.integer_results)];
        let rank = |(letter, slots): &(char, &Vec<Slot>)| {
            Some(format!("{letter}{}", slots.iter().position(|&known| known == slot)?))
        };
        let letter = match isa.register(slot).class {
            _ if slot == abi.stack_pointer => return "sp".into(),
            _ if Some(slot) == abi.link_register => return "link".into(),
            _ if let Some(name) = parts.iter().find_map(rank) => return name,
            Class::Float => 'u',
            _ if abi.preserved.contains(slot) => 's',
            _ => 't',
        };
        let position = numbered(&mut self.registers, (letter, slot));
        format!("{letter}{}", self.registers[..position].iter().filter(|other| other.0 == letter).count())
    }

    fn constant(&mut self, value: u64) -> String {
        match typed::is_literal(value) {
            true => (value as i64).to_string(),
            false => format!("k{}", numbered(&mut self.listing.legend.constants, value)),
        }
    }

    fn address(&mut self, address: &Address, label: Option<Place>, prototype: Option<Prototype>) -> String {
        let (listing, referent) = (&mut self.listing, address.referent());
        match (label, prototype) {
            (Some(place), _) => format!("L{}", numbered(&mut self.labels, place)),
            (_, Some(prototype)) => {
                let (index, description) =
                    (numbered(&mut listing.callees, referent.clone()), typed::describe(&prototype));
                listing.legend.callees.resize(listing.callees.len(), prototype);
                format!("f{index} {description}")
            }
            _ => {
                let index = numbered(&mut listing.globals, referent.clone());
                let bytes = self.program.constant_bytes(referent).iter().take(size_of::<f64>()).copied().collect();
                listing.legend.globals.resize(listing.globals.len(), bytes);
                format!("{}g{index}", if referent == address { "" } else { "slot " })
            }
        }
    }
}

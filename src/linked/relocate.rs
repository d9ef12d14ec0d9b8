//! Settles each relocation: as a pointer that is known now, or as a binding for the port's loader.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use object::elf;

use super::bundle::Member;
use super::dynamic::{DynamicRelocation, DynamicSymbol};
use super::file::LinkedFile;
use super::setting::Resolution;
use crate::headers::Externals;
use crate::isa::DynamicRole;
use crate::program::{Address, Binding, BindingKind, Image, Name, Place, Pointer, Slot};

#[derive(Default)]
pub struct Relocated {
    pub pointers: Vec<Pointer>,
    /// The words that hold a plain number.
    pub numbers: Vec<(i64, i64)>,
    pub slots: BTreeMap<i64, Slot>,
    pub final_slots: BTreeSet<i64>,
    pub bindings: Vec<Binding>,
    /// What those write to.
    pub bound: Vec<Range<i64>>,
    /// The functions that the loader calls to pick another.
    pub resolvers: Vec<Place>,
    /// Native names that are null, and native functions that cannot be ported.
    pub absent: BTreeSet<String>,
    pub unportable: BTreeSet<String>,
}

struct Relocator<'a> {
    file: &'a LinkedFile,
    externals: &'a Externals,
    thread_data: Option<Place>,
    done: Relocated,
    assumed: BTreeSet<usize>,
}

/// `thread_data` is the start of the file's own.
pub fn relocate(member: &Member, externals: &Externals, thread_data: Option<Place>) -> Result<Relocated> {
    let (file, mut free) = (&*member.file, 0);
    let mut relocator =
        Relocator { file, externals, thread_data, done: Relocated::default(), assumed: BTreeSet::new() };
    for relocation in &file.dynamic.relocations {
        let (symbol, address) =
            (&file.dynamic.symbols[relocation.symbol], file.memory.origin.wrapping_add_signed(relocation.offset));
        let is_copy = relocation.role == DynamicRole::Copy;
        let bytes = match relocation.role {
            DynamicRole::Copy => symbol.size,
            DynamicRole::ThreadDescriptor => 16,
            _ => 8,
        };
        let field = file.memory.span(address, bytes, "a relocation")?;
        let mut segments = file.memory.segments.iter().filter(|segment| segment.offsets.start <= field.start);
        let home =
            segments.rfind(|segment| field.end <= if is_copy { segment.offsets.end } else { segment.filled.end });
        let home =
            home.with_context(|| format!("it is damaged: the relocation at {address:#x} lies outside its contents"))?;
        ensure!(
            home.is_writable || !home.is_executable,
            "the loader changes its code at {address:#x}, which is not supported"
        );
        ensure!(
            std::mem::replace(&mut free, field.end) <= field.start,
            "it is damaged: relocations overlap at {address:#x}"
        );
        let resolution = member.setting.resolutions[relocation.symbol];
        relocator.apply(relocation, symbol, resolution, field).with_context(|| format!("at {address:#x}"))?;
    }
    for symbol in std::mem::take(&mut relocator.assumed).into_iter().map(|index| &file.dynamic.symbols[index]) {
        relocator.bind(BindingKind::Assumed, Some(symbol), 0..0, 0);
    }
    Ok(relocator.done)
}

impl Relocator<'_> {
    fn apply(
        &mut self,
        relocation: &DynamicRelocation,
        symbol: &DynamicSymbol,
        resolution: Resolution,
        field: Range<i64>,
    ) -> Result<()> {
        let (&DynamicRelocation { offset, role, addend, .. }, is_own) = (relocation, resolution == Resolution::Own);
        let own = Image::place(self.file.memory.offset(addend as u64));
        if is_own && symbol.is_replaceable && !self.file.is_executable {
            self.assumed.insert(relocation.symbol);
        }
        match role {
            DynamicRole::Relative => self.point(offset, Address::Defined(own)),
            DynamicRole::Resolved => {
                self.done.resolvers.push(own);
                self.done.slots.insert(offset, Slot::Bound);
                self.bind(BindingKind::Resolved, None, field, own.offset);
            }
            DynamicRole::Copy => self.copy(symbol, field)?,
            DynamicRole::Address | DynamicRole::Slot | DynamicRole::Call => {
                self.address(relocation, symbol, resolution)?
            }
            _ if resolution == Resolution::Native => {
                bail!("`{}` is a native library's thread-local variable, which is not supported", symbol.name)
            }
            _ => {
                let (named, addend) =
                    if is_own { (None, addend.wrapping_add(symbol.value as i64)) } else { (Some(symbol), addend) };
                self.thread_local(role, named, field, addend);
            }
        }
        Ok(())
    }

    fn address(
        &mut self,
        relocation: &DynamicRelocation,
        symbol: &DynamicSymbol,
        resolution: Resolution,
    ) -> Result<()> {
        let (&DynamicRelocation { offset, role, addend, .. }, is_call) =
            (relocation, relocation.role == DynamicRole::Call);
        let own = Image::place(self.file.memory.offset(symbol.value));
        let address = match resolution {
            Resolution::Own if symbol.is_absolute || !symbol.is_defined => {
                self.done.numbers.push((offset, addend.wrapping_add(symbol.value as i64)));
                return Ok(());
            }
            Resolution::Own if symbol.kind != elf::STT_GNU_IFUNC => Some(Address::Defined(own.plus(addend))),
            Resolution::NativeForCalls if !is_call && self.file.is_executable => {
                Some(Address::Defined(own.plus(addend)))
            }
            Resolution::NativeForCalls if !is_call => None,
            Resolution::Own | Resolution::Ported => None,
            _ => Some(Address::External { name: self.native_name(symbol).into(), offset: addend }),
        };
        if role != DynamicRole::Address {
            self.done.slots.insert(offset, address.clone().map_or(Slot::Bound, Slot::Holds));
            self.done.final_slots.extend(self.externals.never_returns(&symbol.name).then_some(offset));
        }
        let Some(address) = address else {
            self.bind(
                if is_call { BindingKind::Call } else { BindingKind::Address },
                Some(symbol),
                offset..offset + 8,
                addend,
            );
            return Ok(());
        };
        let mut has_value = true;
        if let Address::External { name, .. } = &address {
            let found = self.externals.find(name);
            match (resolution, symbol.kind) {
                (Resolution::Absent, _) => _ = self.done.absent.insert(name.to_string()),
                (_, elf::STT_OBJECT) if role == DynamicRole::Address => _ = found.map_err(anyhow::Error::msg)?,
                (_, elf::STT_OBJECT) => has_value = found.is_ok(),
                _ if found.is_err() => _ = self.done.unportable.insert(name.to_string()),
                _ => has_value = !self.externals.returns_twice(name),
            }
        }
        // Code that calls through a slot is lifted as a direct call.
        if has_value && !is_call {
            self.point(offset, address);
        }
        Ok(())
    }

    /// An old version of a function may be another function.
    fn native_name(&self, symbol: &DynamicSymbol) -> String {
        let versioned =
            symbol.version.as_ref().map(|version| format!("{}_{}", symbol.name, version.name.replace('.', "_")));
        versioned
            .filter(|name| name.contains("_GLIBC_") && self.externals.declares_version(name))
            .unwrap_or_else(|| symbol.name.clone())
    }

    fn copy(&mut self, symbol: &DynamicSymbol, field: Range<i64>) -> Result<()> {
        let library = symbol.version.as_ref().and_then(|version| version.library.as_deref());
        let is_native = library.is_some_and(super::search::is_systems) || self.externals.is_users(&symbol.name);
        let entity = is_native.then(|| self.externals.find(&symbol.name)).transpose().map_err(anyhow::Error::msg)?;
        self.bind(
            if is_native { BindingKind::CopyOfNative } else { BindingKind::Copy },
            Some(symbol),
            field,
            symbol.size as i64,
        )
        .conversion = entity.map(|entity| entity.symbol.clone()).filter(|conversion| *conversion != symbol.name);
        Ok(())
    }

    fn thread_local(&mut self, role: DynamicRole, symbol: Option<&DynamicSymbol>, field: Range<i64>, addend: i64) {
        let own = self.thread_data.filter(|_| symbol.is_none()).map(|start| start.plus(addend));
        if role == DynamicRole::ThreadDescriptor {
            self.done.slots.insert(field.start, Slot::Descriptor(own));
        }
        let kind = match role {
            DynamicRole::ThreadModule => BindingKind::ThreadModule,
            DynamicRole::ThreadOffset => BindingKind::ThreadOffset,
            DynamicRole::ThreadDescriptor if own.is_some() => return,
            _ => BindingKind::ThreadPointerOffset,
        };
        self.bind(kind, symbol, field.end - 8..field.end, addend);
    }

    fn point(&mut self, offset: i64, plus: Address) {
        self.done.pointers.push(Pointer { offset, bytes: 8, plus, minus: None });
    }

    fn bind(
        &mut self,
        kind: BindingKind,
        symbol: Option<&DynamicSymbol>,
        field: Range<i64>,
        addend: i64,
    ) -> &mut Binding {
        let (name, is_weak) = symbol.map_or((Name::default(), false), |symbol| (symbol.spelling, symbol.is_weak));
        self.done.bindings.push(Binding { name, kind, offset: field.start, addend, is_weak, conversion: None });
        self.done.bound.push(field);
        self.done.bindings.last_mut().expect("it has just been added")
    }
}

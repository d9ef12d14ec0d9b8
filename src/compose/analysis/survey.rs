//! What crosses the boundary in one program.

use std::collections::BTreeSet;
use std::ops::BitOr;

use super::demand::{Demand, Need};
use super::entries::Function;
use super::frame::Value;
use super::trace::{Body, Callee, Node};
use crate::compose::Analysis;
use crate::headers::{Callbacks, Concurrency, Entity, Prototype, Type, boundary::PREFIX};
use crate::isa::SlotSet;
use crate::read::{Address, Symbol};

/// Which argument of `mmap` says whether the mapping is shared.
const MAPPING_FLAGS: usize = 3;

/// The function pointers that only their own side of the boundary may call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    /// All that were not passed or returned with a prototype.
    AllButTyped,
    /// Those passed or returned as `void *`. Any other may have crossed in memory, with its prototype.
    VoidPointers,
}

impl Analysis<'_> {
    /// Finds what the boundary asks of the code inside it.
    pub fn survey_boundary(&mut self) {
        let hands_out_pointers = |entity: &Entity| {
            let result = entity.function.iter().flat_map(|function| &function.prototype.result);
            let mut given = callbacks(entity).flat_map(|callback| &callback.parameters).chain(result);
            entity.callbacks_in_memory != Callbacks::None || given.any(|ty| matches!(ty, Type::Callback(_)))
        };
        let symbols = self.crossing_symbols();
        let entities = || symbols.iter().filter_map(|symbol| self.externals.find(symbol).ok());
        let concurrency = symbols.iter().map(|symbol| self.externals.concurrency(symbol)).max();
        let is_open = self.main.is_none() || self.may_share_mappings();
        let meets_native_pointers = self.externals.has_own_headers() || entities().any(hands_out_pointers);
        let any_result = if meets_native_pointers { self.program.isa.abi.results } else { SlotSet::EMPTY };
        let results = entities().flat_map(callbacks).map(|callback| self.signature_of(callback).outputs);
        let watch = self.choose_watch(&symbols);
        (self.concurrency, self.callback_results) = (
            if is_open { Concurrency::Threads } else { concurrency.unwrap_or(Concurrency::None) },
            results.fold(Demand::of(any_result, Need::bits(64)), Demand::bitor),
        );
        (self.meets_native_pointers, self.watch) = (meets_native_pointers, watch);
    }

    /// `None` if no call needs watching, or none could be told from a sound one.
    fn choose_watch(&self, symbols: &BTreeSet<&str>) -> Option<Watch> {
        let entities = || symbols.iter().filter_map(|symbol| self.externals.find(symbol).ok());
        let has_pointers = !self.address_taken.is_empty()
            || self.bodies.iter().flat_map(Body::callees).any(|to| *to == Callee::Pointer);
        // A conversion records the functions that it finds in memory.
        let shares_unseen =
            |entity: &Entity| entity.callbacks_in_memory != Callbacks::None && !entity.symbol.starts_with(PREFIX);
        let passes_void = |entity: &Entity| {
            let own = entity.function.iter().map(|function| &function.prototype);
            own.chain(callbacks(entity)).flat_map(Prototype::types).any(|ty| *ty == Type::Untyped)
        };
        if !has_pointers || !symbols.iter().any(|symbol| self.externals.is_users(symbol)) {
            None
        } else if !entities().any(shares_unseen) {
            Some(Watch::AllButTyped)
        } else {
            entities().any(passes_void).then_some(Watch::VoidPointers)
        }
    }

    /// Whether a mapping may be one that another process, or another mapping, writes to.
    fn may_share_mappings(&self) -> bool {
        let maps = |callee: &Callee| callee.library().is_some_and(|name| self.externals.maps_memory(name));
        let is_private = |node: &Node| {
            let flags = self.program.isa.abi.integer_arguments.get(MAPPING_FLAGS).map(|&slot| node.state.get(slot));
            matches!(flags, Some(Value::Constant(flags)) if flags & libc::MAP_SHARED as u64 == 0)
        };
        let mut nodes = self.bodies.iter().flat_map(|body| body.nodes.values());
        self.address_taken.iter().any(maps) || nodes.any(|node| node.callees().any(maps) && !is_private(node))
    }

    /// The names that the program uses and does not define, and those that it exports.
    pub fn crossing_symbols(&self) -> BTreeSet<&str> {
        let callees = self.bodies.iter().flat_map(|body| body.nodes.values()).flat_map(|node| node.callees());
        let called = callees.filter_map(Callee::library);
        let named = self.named_addresses().filter_map(|address| match address.referent() {
            Address::External { name, .. } => Some(&**name),
            _ => None,
        });
        called.chain(named).chain(self.exported().map(|symbol| symbol.name.as_str())).collect()
    }

    /// The definitions that native code may use by name.
    pub fn exported(&self) -> impl Iterator<Item = &Symbol> {
        let symbols = self.program.symbols.iter();
        let is_wanted = |symbol: &Symbol| self.externals.is_exported(&symbol.name, self.program.is_code(symbol.place));
        symbols.filter(move |symbol| symbol.is_global && symbol.name != "main" && is_wanted(symbol))
    }

    /// With no `main`, and no header that declares it, nothing else would keep a function in the module.
    pub fn is_kept_for_analysis(&self, function: &Function) -> bool {
        function.is_global && self.main.is_none() && !self.externals.is_exported(&function.name, true)
    }

    /// Whether `name` is a weak reference that nothing defines, and so is null.
    pub fn is_absent(&self, name: &str) -> bool {
        self.program.absent.contains(name) && self.externals.find(name).is_err()
    }

    /// Whether `name` is a weak reference to a library function that cannot be ported. Programs test those far more
    /// often than they call them, so it gets an address, and a call stops.
    pub fn is_stubbed(&self, name: &str) -> bool {
        self.program.weak_references.contains(name) && !self.is_absent(name) && self.externals.refusal(name).is_some()
    }

    pub fn returns_twice(&self, callee: &Callee) -> bool {
        matches!(callee, Callee::Library(name) if self.externals.returns_twice(name))
    }

    /// The instructions of `function` that call `setjmp` or `vfork`.
    pub fn set_jumps(&self, function: usize) -> impl Iterator<Item = usize> {
        let nodes = self.bodies[function].nodes.iter();
        nodes
            .filter(|(_, node)| node.call.as_ref().is_some_and(|callee| self.returns_twice(callee)))
            .map(|(&index, _)| index)
    }
}

/// The prototypes of the function pointers that `entity` takes.
fn callbacks(entity: &Entity) -> impl Iterator<Item = &Prototype> {
    let parameters = entity.function.iter().flat_map(|function| &function.prototype.parameters);
    parameters.filter_map(|ty| if let Type::Callback(inner) = ty { Some(&**inner) } else { None })
}

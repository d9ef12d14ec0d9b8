//! A program's functions, and what holds across them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

use super::call::{Call, Callee, Signature, Summary};
use super::demand::{Demand, Need};
use super::function::{Fault, Function};
use super::ids::FunctionId;
use super::operation::{Kind, Operation};
use super::placement::{Free, Placement};
use super::prototypes::Import;
use crate::headers::{Concurrency, Externals, Prototype};
use crate::isa::{Isa, SlotSet};
use crate::program::{Address, Place, Pointer, Program, SectionId, Symbol};

pub struct Module<'a> {
    pub isa: &'static Isa,
    pub program: &'a Program,
    pub externals: &'a Externals,
    /// The definitions that native code may use by name.
    pub exports: Vec<&'a Symbol>,
    /// Those that a header declares with types that cannot cross. Native code that uses one does not link.
    pub withheld: Vec<&'a Symbol>,
    /// In order of entry.
    pub functions: PrimaryMap<FunctionId, Function>,
    pub process: Process,
    pub pointers: Pointers,
    pub imports: BTreeMap<Arc<str>, Import>,
    /// What is wrong outside any function.
    pub faults: Vec<Fault>,
}

/// How the program runs as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Process {
    /// Where it begins.
    pub main: Option<FunctionId>,
    /// Whether it begins without the C library.
    pub is_freestanding: bool,
    /// The user's word that no thread or signal handler shares its memory.
    pub is_single_threaded: bool,
    pub concurrency: Concurrency,
    /// Whether frames must keep the chain of frame pointers and return addresses.
    pub walks_frames: bool,
    /// Whether they must hold all that is stored in them.
    pub scans_stack: bool,
    /// Whether it, or a file that is loaded with it, sets the floating-point modes or reads the flags.
    pub uses_environment: bool,
    /// Whether its own instructions set the modes, which the files that are loaded with it must then follow.
    pub sets_modes: bool,
    /// Whether it is one of several files, and has floats that follow no mode but the direction.
    pub has_plain_floats: bool,
    /// The registers that its language returns results in, besides the ABI's.
    pub further_results: SlotSet,
    /// The registers that functions may leave in the thread's block of registers.
    pub parked: SlotSet,
    /// A symbol that needs the target to extend 32-bit integers as the source does.
    pub shares_words: Option<Arc<str>>,
}

/// What holds of function pointers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pointers {
    /// The functions whose address is taken.
    pub targets: BTreeSet<Callee>,
    /// The preserved registers that a hand-written one of those changes.
    pub may_change: SlotSet,
    /// Whether one can lead to native code.
    pub may_be_native: bool,
    /// Whether one can be handed to a function that has only an inferred prototype.
    pub may_be_inferred: bool,
    /// Whether a call through one may pass more than every target takes in registers.
    pub passes_unusually: bool,
    /// What native code may give one, and take back.
    pub native_arguments: SlotSet,
    pub native_results: Demand,
    /// Which of them may have crossed to or from native code as data.
    pub watch: Option<Watch>,
    /// What a call through one passes.
    pub signature: Signature,
    /// The sections of code that one may lead into by mistake.
    pub loose_labels: BTreeSet<SectionId>,
    /// Whether a signal's handler must be tested for that.
    pub guards_handlers: bool,
}

/// The function pointers that only their own side of the boundary may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// All that were not passed or returned with a prototype.
    AllButTyped,
    /// Those passed or returned as `void *`. Any other may have crossed in memory, with its prototype.
    VoidPointers,
    /// The same, where some that cross in memory take or return 32-bit integers.
    Words,
}

impl Watch {
    /// Whether a pointer that was never seen to cross may have done so in memory.
    pub fn trusts_unseen(self) -> bool {
        self != Watch::AllButTyped
    }
}

impl<'a> Module<'a> {
    pub fn new(program: &'a Program, externals: &'a Externals) -> Self {
        let is_exported = |symbol: &&Symbol| {
            let is_wanted = || externals.is_exported(&symbol.name, program.is_code(symbol.place));
            symbol.is_global && symbol.name != "main" && is_wanted()
        };
        let can_cross =
            |symbol: &&Symbol| !externals.is_users(&symbol.name) || externals.definition(&symbol.name).is_ok();
        let (exports, withheld) = program.symbols.iter().filter(is_exported).partition(can_cross);
        let (functions, process, pointers, imports, faults) = Default::default();
        Module {
            isa: program.isa,
            program,
            externals,
            exports,
            withheld,
            functions,
            process,
            pointers,
            imports,
            faults,
        }
    }

    /// Has `change` work on all functions at once.
    pub fn change_each(&mut self, change: impl Fn(&mut Function) + Sync + Send) {
        self.functions.values_mut().into_slice().par_iter_mut().for_each(change);
    }

    /// Has `find` look at all functions at once, and then gives each to `apply` with what was found.
    pub fn find_and_apply<T: Send>(
        &mut self,
        find: impl Fn(&Self, FunctionId) -> T + Sync,
        apply: impl Fn(&mut Function, T) + Sync,
    ) {
        let found: Vec<T> = Vec::from_iter(self.functions.keys()).into_par_iter().map(|id| find(self, id)).collect();
        let functions = self.functions.values_mut().into_slice();
        functions.par_iter_mut().zip(found).for_each(|(function, found)| apply(function, found));
    }

    /// The same for only `some` of them.
    pub fn find_and_apply_to<T: Send>(
        &mut self,
        some: Vec<FunctionId>,
        find: impl Fn(&Self, FunctionId) -> T + Sync,
        apply: impl Fn(&mut Function, T),
    ) {
        let found: Vec<(FunctionId, T)> = some.into_par_iter().map(|id| (id, find(self, id))).collect();
        found.into_iter().for_each(|(id, found)| apply(&mut self.functions[id], found));
    }

    /// Adds to each function the faults that `find` sees in it.
    pub fn refuse(&mut self, find: impl Fn(&Self, &Function) -> Vec<Fault> + Sync) {
        self.find_and_apply(
            |module, id| find(module, &module.functions[id]),
            |function, faults| function.faults.extend(faults),
        );
    }

    pub fn function_at(&self, entry: Place) -> Option<FunctionId> {
        self.functions.binary_search_values_by_key(&entry, |function| function.entry).ok()
    }

    /// What the thread runs that `operation` starts, if it starts one.
    pub fn thread_of(&self, operation: &Operation) -> Option<FunctionId> {
        let starts = operation.kind == Kind::SystemCall && !operation.carries.is_empty();
        starts.then(|| self.function_at(operation.span.end())).flatten()
    }

    /// The function that `address` is a pointer to.
    pub fn callee_at(&self, address: &Address) -> Option<Callee> {
        match address {
            Address::Defined(place) => self.function_at(*place).map(Callee::Lifted),
            Address::External { name, offset: 0 } => {
                self.externals.function(name).ok().map(|_| Callee::Library(name.clone()))
            }
            _ => None,
        }
    }

    pub fn is_compiled(&self, function: &Function) -> bool {
        self.program.is_compiled_at(function.entry)
    }

    pub fn summary(&self, callee: &Callee) -> Summary {
        match callee {
            Callee::Lifted(function) => self.functions[*function].summary,
            _ => Summary::by_convention(self.isa, self.externals, callee, self.pointers.may_change),
        }
    }

    /// The registers that `call` and its callee may change.
    pub fn changed_by(&self, call: &Call) -> SlotSet {
        self.modified_by(call) | SlotSet::from_iter(call.link)
    }

    /// The same for its callee alone.
    pub fn modified_by(&self, call: &Call) -> SlotSet {
        self.summary(&call.callee).modified - call.spared
    }

    pub fn signature(&self, callee: &Callee) -> Signature {
        match callee {
            Callee::Lifted(function) => self.functions[*function].signature,
            Callee::Library(name) => self.library_signature(name),
            Callee::Formatted(call) => {
                Placement::of_call(&self.isa.abi, &call.prototype, call.n_named).imported(&call.prototype)
            }
            Callee::Pointer => self.pointers.signature,
        }
    }

    /// That of its callee, with all that `call` itself has for another file.
    pub fn signature_at(&self, call: &Call) -> Signature {
        let signature = self.signature(&call.callee);
        Signature { inputs: signature.inputs | Demand::of(call.whole, Need::WHOLE).doubted(), ..signature }
    }

    /// What a call to the external `name` takes and gives, in the source's registers.
    pub fn library_signature(&self, name: &str) -> Signature {
        let Ok(function) = self.externals.function(name) else {
            return self.imports.get(name).map_or(Signature::default(), |import| import.signature);
        };
        Placement::of(&self.isa.abi, &function.prototype).imported(&function.prototype)
    }

    /// That which a header or a format gives `callee`.
    pub fn prototype_of<'s>(&'s self, callee: &'s Callee) -> Option<&'s Prototype> {
        match callee {
            Callee::Library(name) => self.externals.declared(name).map(|function| &function.prototype),
            Callee::Formatted(call) => Some(&call.prototype),
            Callee::Lifted(_) | Callee::Pointer => None,
        }
    }

    /// Whether `function` is to be exported, with a prototype that no header gives.
    pub fn is_undeclared(&self, function: FunctionId) -> bool {
        let Function { is_global, name, .. } = &self.functions[function];
        // In a whole program, the boundary's calls must not find a lifted function by the same name.
        let is_taken = self.process.main.is_some_and(|main| main == function || self.externals.is_reserved(name));
        *is_global && !is_taken && !self.externals.is_users(name) && self.declared_exports(function).next().is_none()
    }

    /// Whether what `function` takes and gives must suit callers that are out of sight.
    pub fn is_open_to_native_callers(&self, function: FunctionId) -> bool {
        self.process.main.is_none() && self.is_undeclared(function)
    }

    pub fn declared_exports(&self, function: FunctionId) -> impl Iterator<Item = (&str, &Prototype)> {
        let entry = self.functions[function].entry;
        let at_entry = self.exports[self.exports.partition_point(|symbol| symbol.place < entry)..].iter();
        let names = at_entry.take_while(move |symbol| symbol.place == entry).map(|symbol| &*symbol.name);
        let main = (self.process.main == Some(function) && !self.process.is_freestanding)
            .then(|| ("main", Prototype::of_main()));
        main.into_iter().chain(names.filter_map(|name| Some((name, &self.externals.declared(name)?.prototype))))
    }

    /// Where the unnamed arguments of `function` lie, if it is exported as variadic.
    pub fn unnamed_parameters(&self, function: FunctionId) -> Option<Free<'static>> {
        let (_, prototype) = self.declared_exports(function).find(|(_, prototype)| prototype.is_variadic())?;
        Some(Placement::of(&self.isa.abi, prototype).rest)
    }

    /// The names by which native code may call `function`, each with its prototype.
    pub fn exports_of(&self, function: FunctionId) -> impl Iterator<Item = (&str, &Prototype)> {
        let Function { name, entry, export, .. } = &self.functions[function];
        let is_alias = move |symbol: &&Symbol| {
            symbol.is_global
                && symbol.name != *name
                && self.externals.may_define(&symbol.name)
                && !self.externals.is_reserved(&symbol.name)
        };
        let names = [name]
            .into_iter()
            .chain(self.program.symbols.at(*entry).iter().filter(is_alias).map(|symbol| &symbol.name));
        let inferred = names.filter_map(move |name| Some((name.as_str(), &export.as_ref()?.prototype)));
        self.declared_exports(function).chain(inferred)
    }

    /// The registers that are followed, to see which calls pass anything in them. Another file may take hidden ones.
    pub fn followed_arguments(&self) -> SlotSet {
        if self.program.is_open() { self.isa.abi.arguments } else { self.isa.abi.listed_arguments() }
    }

    /// The registers that any function may return a result in.
    pub fn result_registers(&self) -> SlotSet {
        self.isa.abi.results | self.process.further_results
    }

    /// The argument registers that every target has one for.
    pub fn common_arguments(&self) -> SlotSet {
        let abi = &self.isa.abi;
        let integers = abi.integer_arguments.iter().take(Prototype::N_COMMON_INTEGERS);
        integers.chain(abi.float_arguments.iter().take(Prototype::N_COMMON_FLOATS)).copied().collect()
    }

    /// Those that lifted code calls, or takes the address of.
    pub fn called_functions(&self) -> BTreeSet<FunctionId> {
        let callees = self.functions.values().flat_map(Function::callees).chain(&self.pointers.targets);
        callees.filter_map(Callee::lifted).collect()
    }

    pub fn signature_of(&self, prototype: &Prototype) -> Signature {
        Placement::of(&self.isa.abi, prototype).signature(prototype)
    }

    /// That of what a pointer to `callee` points to, unless that is `callee` itself.
    pub fn entry_signature(&self, callee: &Callee) -> Option<Signature> {
        let (own, pointer) = (self.signature(callee), self.pointers.signature);
        let outputs = (pointer.outputs | self.pointers.native_results).only(own.outputs.slots());
        let inputs = own.inputs.only(pointer.inputs.slots());
        // Another file may take an argument for the result, where the function has left that alone.
        let abi = &self.isa.abi;
        let untouched = (self.result_registers() & abi.listed_arguments()) - self.summary(callee).modified;
        let untouched = Demand::of(if self.program.is_open() { untouched } else { SlotSet::EMPTY }, Need::WHOLE);
        let handed_back =
            (untouched.slots() & self.process.parked) - own.inputs.slots() - own.outputs.slots() - abi.first_results();
        (!own.shared).then_some(Signature {
            inputs: inputs | untouched,
            outputs: outputs | untouched,
            stack: own.stack,
            shared: true,
            parked_inputs: (own.parked_inputs & inputs.slots()) | handed_back,
            parked_outputs: (own.parked_outputs & outputs.slots()) | handed_back,
        })
    }

    /// Each address that code or data uses as a value.
    pub fn named_addresses(&self) -> impl Iterator<Item = &Address> {
        let functions = self.functions.as_values_slice().par_iter();
        let in_code: Vec<&Address> =
            functions.flat_map_iter(|function| function.operations().flat_map(Operation::named_addresses)).collect();
        in_code.into_iter().chain(self.addresses_in_data().map(|(_, address)| address))
    }

    pub fn addresses_in_data(&self) -> impl Iterator<Item = (Place, &Address)> {
        let pointers = self.program.pointers().filter(|(_, pointer)| !self.is_distance_to_label(pointer));
        pointers.map(|(place, pointer)| (place, &pointer.plus))
    }

    /// Whether `pointer` holds a difference that must keep its value in the source, as a jump table's do.
    pub fn is_distance_to_label(&self, pointer: &Pointer) -> bool {
        let is_from_code = |minus: &Address| minus.place().is_some_and(|place| self.program.is_code(place));
        let is_to_label = |minus: &Address| is_from_code(minus) || self.callee_at(&pointer.plus).is_none();
        pointer.plus.place().is_some() && pointer.minus.as_ref().is_some_and(is_to_label)
    }

    /// The names that the program uses and does not define, and those that it exports.
    pub fn crossing_symbols(&self) -> BTreeSet<&str> {
        let called = self.functions.values().flat_map(Function::callees).filter_map(Callee::library);
        let named = self.named_addresses().filter_map(|address| match address.referent() {
            Address::External { name, .. } => Some(&**name),
            _ => None,
        });
        called.chain(named).chain(self.exports.iter().map(|symbol| symbol.name.as_str())).collect()
    }

    /// Those of them that only their uses say anything of.
    pub fn unknown_symbols(&self) -> impl Iterator<Item = &str> {
        self.crossing_symbols().into_iter().filter(|name| self.externals.is_unknown(name) && !self.is_absent(name))
    }

    /// Whether `name` is a weak reference that nothing defines, and so is null.
    pub fn is_absent(&self, name: &str) -> bool {
        self.program.absent.contains(name) && self.externals.find(name).is_err()
    }

    /// Whether `name` is a weak reference to a library function that cannot be ported. Programs test those far more
    /// often than they call them, so it gets an address, and a call stops.
    pub fn is_stubbed(&self, name: &str) -> bool {
        let is_unportable = || self.program.is_linked() || self.externals.refusal(name).is_some();
        self.program.weak_references.contains(name) && !self.is_absent(name) && is_unportable()
    }
}

//! Spells as pointers the integers that are addresses, and their sums as `getelementptr`.
//!
//! No value changes. But LLVM would now take each sum to stay within one object, so no pass that asks what a pointer may
//! alias runs after this, and `recompile` starts by making the sums integers again.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Block, Editor, Type, Value};

pub fn run(editor: &Editor, function: Value) {
    let instructions = function.instructions();
    let addresses = Addresses::find(&instructions);
    let bases: Vec<(Value, Option<u32>)> =
        addresses.worthwhile(&instructions).into_iter().map(|address| (address, addresses.base_of(address))).collect();
    bases.into_iter().for_each(|(address, base)| retype(editor, address, base));
    function.instructions().into_iter().for_each(|instruction| drop_casts(editor, instruction));
    function.instructions().into_iter().for_each(|instruction| count_in_elements(editor, instruction));
}

#[derive(Default)]
struct Addresses {
    all: FxHashSet<Value>,
    /// What may be the distance between two objects. Compilers step through one array by the address of another.
    distances: FxHashSet<Value>,
}

impl Addresses {
    fn find(instructions: &[Value]) -> Addresses {
        let operands = || instructions.iter().flat_map(|instruction| instruction.operands());
        let casts: Vec<Value> = operands().filter(|value| value.is(LLVMPtrToInt) && is_word(*value)).collect();
        let mut found = Addresses::default();
        found.spread(casts.clone());
        let is_difference = |value: &Value| {
            value.is(LLVMSub) && (found.all.contains(&value.operand(1)) || !value.operands().any(is_count))
        };
        let distances = closure(instructions.iter().copied().filter(is_difference).collect(), |user| {
            let cancels = |term: Value| found.all.contains(&term) && !is_difference(&term) && user.is(LLVMAdd);
            is_link(user) && !user.operands().any(cancels)
        });
        found = Addresses { distances, all: FxHashSet::default() };
        found.spread(casts);
        let used = instructions.iter().filter(|found| found.is(LLVMIntToPtr)).map(|cast| cast.operand(0));
        let mut pending: Vec<Value> = used.collect();
        let mut traced = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if is_word(value) && (value.is(LLVMLoad) || is_link(value)) && traced.insert(value) {
                pending.extend(found.sources(value));
                found.spread(vec![value]);
            }
        }
        let compared = instructions
            .iter()
            .filter(|test| test.is(LLVMICmp) && test.operands().any(|side| found.all.contains(&side)));
        let bounds = compared.flat_map(|test| test.operands()).filter(|side| side.is(LLVMLoad)).collect();
        found.spread(bounds);
        found
    }

    /// Adds `pending`, and all that is worked out from them.
    fn spread(&mut self, mut pending: Vec<Value>) {
        while let Some(value) = pending.pop() {
            let is_plain = !value.is(LLVMLoad) || !value.is_atomic();
            if is_plain && !self.distances.contains(&value) && self.all.insert(value) {
                let derives = |user: &Value| {
                    user.is_instruction() && is_link(*user) && !(user.is(LLVMSub) && user.operand(0) != value)
                };
                // A constant has users in other functions too.
                pending.extend(value.users().filter(derives).filter(|_| !value.is_constant()));
            }
        }
    }

    /// Which operand of a sum is its base, if the other is an index.
    fn base_of(&self, sum: Value) -> Option<u32> {
        let is_address = |index: u32| self.all.contains(&sum.operand(index)) || sum.operand(index).is(LLVMPtrToInt);
        let base = match sum.opcode()? {
            LLVMSub => 0,
            LLVMAdd if is_address(0) || is_address(1) => is_address(1).into(),
            LLVMAdd => (likeness(sum.operand(1)) > likeness(sum.operand(0))).into(),
            _ => return None,
        };
        (!is_address(1 - base) && !self.distances.contains(&sum.operand(1 - base))).then_some(base)
    }

    /// The operands that `value` would take as pointers.
    fn sources(&self, value: Value) -> Vec<Value> {
        match value.opcode() {
            Some(LLVMPHI) => value.operands().collect(),
            Some(LLVMSelect) => value.operands().skip(1).collect(),
            _ => self.base_of(value).map(|base| value.operand(base)).into_iter().collect(),
        }
    }

    fn can_be_pointer(&self, value: Value) -> bool {
        // The result of an `invoke` cannot be cast before its block ends.
        let is_on_edge = |(given, block): (Value, Block)| given == block.terminator();
        self.all.contains(&value)
            && !(value.is(LLVMPHI) && value.incoming().any(is_on_edge))
            && (!matches!(value.opcode(), Some(LLVMAdd | LLVMSub)) || self.base_of(value).is_some())
    }

    /// Those in groups that need fewer casts as pointers.
    fn worthwhile(&self, instructions: &[Value]) -> Vec<Value> {
        let (mut seen, mut chosen) = (FxHashSet::default(), FxHashSet::default());
        let is_pointer = |value: Value| self.can_be_pointer(value) || value.is(LLVMPtrToInt);
        for &first in instructions.iter().filter(|&&value| self.can_be_pointer(value)) {
            let (mut pending, mut group, mut gain) = (vec![first], Vec::new(), 0);
            while let Some(value) = pending.pop() {
                if value.is_constant() || !seen.insert(value) {
                    continue;
                }
                let (sources, mut needs_integer) = (self.sources(value), false);
                gain -=
                    sources.iter().filter(|source| !is_pointer(**source) && source.number() != Some(0)).count() as i64;
                gain += sources.iter().filter(|source| source.is_constant() && source.is(LLVMPtrToInt)).count() as i64;
                pending.extend(sources.into_iter().filter(|&source| is_pointer(source)));
                for user in value.users() {
                    match user.opcode() {
                        Some(LLVMIntToPtr) => gain += 1,
                        Some(LLVMStore) if !user.is_atomic() => {}
                        Some(LLVMICmp) if user.operands().all(|side| is_pointer(side) || side.number() == Some(0)) => {
                            pending.extend(user.operands());
                        }
                        _ if self.can_be_pointer(user) && self.sources(user).contains(&value) => pending.push(user),
                        _ => needs_integer = true,
                    }
                }
                gain += i64::from(value.is(LLVMPtrToInt)) - i64::from(needs_integer);
                group.push(value);
            }
            chosen.extend(group.into_iter().filter(|value| gain >= 0 && !value.is(LLVMPtrToInt)));
        }
        instructions.iter().copied().filter(|value| chosen.contains(value)).collect()
    }
}

fn is_word(value: Value) -> bool {
    value.ty().bits() == Some(64)
}

/// Whether `value` is an address if one of its operands is.
fn is_link(value: Value) -> bool {
    is_word(value) && value.is_instruction() && matches!(value.opcode(), Some(LLVMAdd | LLVMSub | LLVMPHI | LLVMSelect))
}

fn is_count(value: Value) -> bool {
    likeness(value) == 0
}

/// How like an address `value` looks, by how it is made.
fn likeness(value: Value) -> u8 {
    let starts_as_number = || {
        value
            .operands()
            .any(|first| first.number().is_some_and(|number| number != 0) || first.is(LLVMZExt) || first.is(LLVMSExt))
    };
    match value.opcode() {
        _ if value.number().is_some() => 0,
        Some(LLVMPtrToInt) => 4,
        Some(LLVMPHI) if starts_as_number() => 0,
        Some(LLVMPHI) if value.operands().any(|first| first.number().is_some()) => 1,
        Some(LLVMLoad) => 3,
        None | Some(LLVMPHI | LLVMSelect | LLVMAdd | LLVMSub | LLVMCall | LLVMInvoke | LLVMExtractValue) => 2,
        _ => 0,
    }
}

/// `first`, and each user of what is in it that `follows`.
fn closure(mut pending: Vec<Value>, follows: impl Fn(Value) -> bool) -> FxHashSet<Value> {
    let mut all = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if all.insert(value) {
            pending.extend(value.users().filter(|&user| follows(user)));
        }
    }
    all
}

/// Makes `address` as a pointer, with casts on all sides for [`drop_casts`] to take out.
fn retype(editor: &Editor, address: Value, base: Option<u32>) {
    let (ty, word) = (editor.pointer_type(), address.ty());
    let pointer = |value: Value| editor.cast(LLVMIntToPtr, value, ty);
    editor.before(address);
    let new = match (address.opcode(), base) {
        (Some(opcode), Some(base)) => {
            let other = address.operand(1 - base);
            let index = if opcode == LLVMSub { editor.binary(LLVMSub, word.zero(), other) } else { other };
            editor.element(editor.integer_type(8), pointer(address.operand(base)), index)
        }
        (Some(LLVMLoad), _) => editor.load_like(address, ty),
        (Some(LLVMSelect), _) => {
            editor.select(address.operand(0), pointer(address.operand(1)), pointer(address.operand(2)))
        }
        _ => {
            let (phi, mut by_block) = (editor.phi(ty), FxHashMap::default());
            for (value, block) in address.incoming() {
                editor.before(block.terminator());
                phi.add_incoming(*by_block.entry(block).or_insert_with(|| pointer(value)), block);
            }
            phi
        }
    };
    let name = address.name();
    address.replace_uses(editor.after(address).cast(LLVMPtrToInt, new, word));
    address.erase();
    if new.is_instruction() {
        new.set_name(&name);
    }
}

fn drop_casts(editor: &Editor, instruction: Value) {
    let pointer = |value: Value| match value.number() {
        Some(0) if is_word(value) => Some(editor.pointer_type().zero()),
        _ => (value.is(LLVMPtrToInt) && is_word(value)).then(|| value.operand(0)),
    };
    match instruction.opcode() {
        Some(LLVMIntToPtr) if let Some(pointer) = pointer(instruction.operand(0)) => instruction.replace(pointer),
        Some(LLVMStore)
            if instruction.operand(0).is(LLVMPtrToInt)
                && let Some(pointer) = pointer(instruction.operand(0)) =>
        {
            instruction.set_operand(0, pointer);
        }
        Some(LLVMICmp) if let [Some(a), Some(b)] = [0, 1].map(|index| pointer(instruction.operand(index))) => {
            instruction.replace(editor.before(instruction).compare(instruction.predicate(), a, b));
        }
        _ => {}
    }
}

/// Has a `getelementptr` scale its own index.
fn count_in_elements(editor: &Editor, element: Value) {
    if !element.is(LLVMGetElementPtr) || element.element_type().bits() != Some(8) || element.operands().count() != 2 {
        return;
    }
    let offset = element.operand(1);
    let stride = match offset.opcode() {
        Some(LLVMShl) => offset.operand(1).number().filter(|count| (1..16).contains(count)).map(|count| 1 << count),
        Some(LLVMMul) => offset.operand(1).number().filter(|stride| (2..1 << 16).contains(stride)),
        _ => None,
    };
    let Some(stride) = stride else { return };
    let accessed = |user: Value| match user.opcode() {
        Some(LLVMLoad) => Some(user.ty()),
        Some(LLVMStore) if user.operand(1) == element => Some(user.operand(0).ty()),
        _ => None,
    };
    let fits = |ty: &Type| ty.is_scalar() && editor.stride(*ty) == stride;
    let ty =
        element.users().filter_map(accessed).find(fits).unwrap_or_else(|| editor.integer_type(8).times(stride as u64));
    element.replace(editor.before(element).element(ty, element.operand(0), offset.operand(0)));
}

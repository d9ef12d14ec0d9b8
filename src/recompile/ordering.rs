//! Keeps x86-64's memory order with acquiring loads and releasing stores, on a target that has those.
//!
//! They are much cheaper than barriers, but fault at a misaligned address. So unless LLVM proves that one is aligned,
//! the address is tested, and a misaligned access gets its barrier back.

use std::collections::BTreeSet;
use std::iter::successors;

use anyhow::{Result, anyhow};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value, functions};
use crate::llvm::{parse_and_verify, run_passes};

/// The most that one such access can move. A vector takes two.
const WORD_BYTES: i64 = 8;

/// Makes each access and its fence one atomic access, of no alignment. The optimiser may then find that it has some.
pub fn absorb_fences(module: &Module) {
    let editor = Editor::new(module);
    for access in volatile_accesses(module).filter(|access| !access.is_atomic()) {
        let (Some(fence), ty) = (fence_of(access), moved(access).ty()) else { continue };
        let bytes = editor.bytes(ty);
        if [1, 2, 4, 8, 16].contains(&bytes) && editor.bits(ty) == 8 * bytes {
            fence.erase();
            if ty.is_scalar() { access } else { as_integer(&editor, access) }.order_like_its_fence();
        }
    }
}

/// Makes those accesses safe at any address.
pub fn test_alignments<'c>(context: &'c Context, module: &Module<'c>, machine: &TargetMachine) -> Result<()> {
    let (editor, mut helpers) = (Editor::new(module), BTreeSet::new());
    for access in volatile_accesses(module).filter(|access| access.is_ordered_like_its_fence()) {
        let (ty, is_load) = (moved(access).ty(), access.is(LLVMLoad));
        let helper = Helper { is_load, ty: ty.to_string(), bytes: editor.bytes(ty) };
        if helper.bytes > WORD_BYTES.min(access.alignment().into()) {
            access.replace(editor.before(access).call(
                module,
                &helper.name(),
                access.ty(),
                access.operands().collect(),
            ));
            helpers.insert(helper);
        }
    }
    if helpers.is_empty() {
        return Ok(());
    }
    let text: String = helpers.iter().map(Helper::definition).collect();
    let helpers = parse_and_verify(context, text.as_bytes(), "the ordered accesses")?;
    helpers.set_triple(&module.get_triple());
    helpers.set_data_layout(&module.get_data_layout());
    module.link_in_module(helpers).map_err(|error| anyhow!("{error}"))?;
    run_passes(module, "always-inline", machine, PassBuilderOptions::create())
}

fn volatile_accesses(module: &Module) -> impl Iterator<Item = Value> {
    let is_one = |found: &Value| (found.is(LLVMLoad) || found.is(LLVMStore)) && found.is_volatile();
    Vec::from_iter(functions(module).into_iter().flat_map(Value::instructions).filter(is_one)).into_iter()
}

/// The value that is loaded or stored.
fn moved(access: Value) -> Value {
    if access.is(LLVMLoad) { access } else { access.operand(0) }
}

/// `lift` writes one straight after a load or before a store, but tidying may put arithmetic between them.
fn fence_of(access: Value) -> Option<Value> {
    let step = |last: &Value| if access.is(LLVMLoad) { last.next() } else { last.previous() };
    let uses_memory = [LLVMLoad, LLVMStore, LLVMCall, LLVMInvoke, LLVMFence, LLVMAtomicRMW, LLVMAtomicCmpXchg];
    let neighbour = successors(step(&access), step).find(|found| uses_memory.iter().any(|&opcode| found.is(opcode)));
    neighbour.filter(|found| found.is_fence_of(access) && !found.is_for_one_thread())
}

/// LLVM has no atomic vectors.
fn as_integer(editor: &Editor, access: Value) -> Value {
    let ty = moved(access).ty();
    let integer = editor.before(access).integer_type(editor.bits(ty) as u32);
    if access.is(LLVMStore) {
        access.set_operand(0, editor.cast(LLVMBitCast, access.operand(0), integer));
        return access;
    }
    let load = editor.load_like(access, integer);
    access.replace(editor.cast(LLVMBitCast, load, ty));
    load
}

/// A function that makes one kind of access at any address. It takes the operands of that access.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Helper {
    is_load: bool,
    ty: String,
    bytes: i64,
}

impl Helper {
    fn name(&self) -> String {
        format!("ordered {} {}", if self.is_load { "load" } else { "store" }, self.ty)
    }

    fn definition(&self) -> String {
        let (name, ty, alignment) = (self.name(), &self.ty, self.bytes.min(WORD_BYTES));
        let (heading, fenced) = match self.is_load {
            true => (
                format!("{ty} @\"{name}\"(ptr %at)"),
                format!("%loose = load volatile {ty}, ptr %at, align 1\n fence acquire\n ret {ty} %loose"),
            ),
            false => (
                format!("void @\"{name}\"({ty} %value, ptr %at)"),
                format!("fence release\n store volatile {ty} %value, ptr %at, align 1\n ret void"),
            ),
        };
        format!(
            "define linkonce_odr {heading} alwaysinline nounwind null_pointer_is_valid {{
               %address = ptrtoint ptr %at to i64
               %excess = and i64 %address, {}
               %is_aligned = icmp eq i64 %excess, 0
               br i1 %is_aligned, label %aligned, label %misaligned, !prof !{{!\"branch_weights\", i32 2000, i32 1}}
             aligned:
               {}
             misaligned:
               {fenced}
             }}\n",
            alignment - 1,
            self.at_aligned_address(),
        )
    }

    fn at_aligned_address(&self) -> String {
        let Helper { is_load, ty, bytes } = self;
        let load =
            |ty: &str, at: &str, bytes: i64| format!("load atomic volatile {ty}, ptr {at} acquire, align {bytes}");
        let store = |value: &str, at: &str, bytes: i64| {
            format!("store atomic volatile {value}, ptr {at} release, align {bytes}")
        };
        match (is_load, *bytes <= WORD_BYTES) {
            (true, true) => format!("%value = {}\n ret {ty} %value", load(ty, "%at", *bytes)),
            (false, true) => format!("{}\n ret void", store(&format!("{ty} %value"), "%at", *bytes)),
            (true, false) => format!(
                "%above = getelementptr i8, ptr %at, i64 8
                 %low = {}
                 %high = {}
                 %half = insertelement <2 x i64> poison, i64 %low, i64 0
                 %both = insertelement <2 x i64> %half, i64 %high, i64 1
                 %value = bitcast <2 x i64> %both to {ty}
                 ret {ty} %value",
                load("i64", "%at", WORD_BYTES),
                load("i64", "%above", WORD_BYTES),
            ),
            (false, false) => format!(
                "%above = getelementptr i8, ptr %at, i64 8
                 %both = bitcast {ty} %value to <2 x i64>
                 %low = extractelement <2 x i64> %both, i64 0
                 %high = extractelement <2 x i64> %both, i64 1
                 {}
                 {}
                 ret void",
                store("i64 %low", "%at", WORD_BYTES),
                store("i64 %high", "%above", WORD_BYTES),
            ),
        }
    }
}

//! Splits a frame into locals, where it is known how far each address in it can reach.
//!
//! Nothing says where one variable ends and the next begins. But if a callee is seen to touch only certain bytes, those
//! can be an `alloca` of their own, and LLVM makes values of the rest.

use std::ops::Range;

use inkwell::module::Module;
use rustc_hash::FxHashMap;

use crate::headers::{Externals, Reach};
use crate::ir::MOST_ZEROED_BYTES;
use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value, functions};

/// Marks a frame that may be split, and the store that hides its contents from LLVM.
pub const SEPARABLE: &str = "forklift.separable";
/// How many calls deep an address is followed.
const DEEPEST: usize = 8;

pub fn run(module: &Module, editor: &Editor, externals: &Externals) {
    let (mark, mut finder) =
        (module.get_context().get_kind_id(SEPARABLE), Finder { editor, externals, known: FxHashMap::default() });
    for function in functions(module) {
        let marked: Vec<Value> = function.instructions().into_iter().filter(|found| found.take_mark(mark)).collect();
        if let [frame, hiding @ ..] = &marked[..]
            && frame.is(LLVMAlloca)
            && let Some(uses) = finder.uses(*frame, hiding.first().copied(), 0)
        {
            split(editor, *frame, hiding.first().copied(), &uses);
        }
    }
}

/// One operand that is an address in the frame.
struct Use {
    user: Value,
    operand: u32,
    offset: i64,
    /// The bytes that may be touched through it.
    reach: Range<i64>,
}

struct Finder<'a> {
    editor: &'a Editor,
    externals: &'a Externals,
    /// How far each parameter reaches.
    known: FxHashMap<Value, Option<Range<i64>>>,
}

impl Finder<'_> {
    /// `None` if `base` may lead anywhere.
    fn uses(&mut self, base: Value, skipped: Option<Value>, depth: usize) -> Option<Vec<Use>> {
        let (mut uses, mut pending) = (Vec::new(), vec![(base, 0i64)]);
        while let Some((pointer, offset)) = pending.pop() {
            for user in pointer.users().filter(|&user| Some(user) != skipped) {
                if user.is(LLVMGetElementPtr) && user.operands().count() == 2 {
                    let distance = user.operand(1).number()?.checked_mul(self.editor.stride(user.element_type()))?;
                    pending.push((user, offset.checked_add(distance)?));
                    continue;
                }
                for (_, operand) in user.operands().zip(0..).filter(|&(found, _)| found == pointer) {
                    let Range { start, end } = self.reach(user, operand, depth)?;
                    uses.push(Use {
                        user,
                        operand,
                        offset,
                        reach: offset.checked_add(start)?..offset.saturating_add(end),
                    });
                }
            }
        }
        Some(uses)
    }

    fn reach(&mut self, user: Value, operand: u32, depth: usize) -> Option<Range<i64>> {
        match user.opcode()? {
            LLVMLoad => Some(0..self.editor.bytes(user.ty())),
            LLVMStore if operand == 1 => Some(0..self.editor.bytes(user.operand(0).ty())),
            LLVMICmp if user.operand(1) == user.operand(0).ty().zero() => Some(0..0),
            LLVMCall | LLVMInvoke => match user.callee()?.parameter(operand) {
                Some(parameter) => self.reach_of_parameter(parameter, depth),
                None => self.reach_in_library(user, operand),
            },
            _ => None,
        }
    }

    fn reach_of_parameter(&mut self, parameter: Value, depth: usize) -> Option<Range<i64>> {
        if depth < DEEPEST && !self.known.contains_key(&parameter) {
            // This is the answer that a recursive call gets.
            self.known.insert(parameter, None);
            let reaches = self.uses(parameter, None, depth + 1).map(|uses| uses.into_iter().map(|found| found.reach));
            let whole = reaches.map(|all| all.fold(0..0, |a, b| a.start.min(b.start)..a.end.max(b.end)));
            self.known.insert(parameter, whole);
        }
        self.known.get(&parameter).cloned().flatten()
    }

    fn reach_in_library(&self, call: Value, operand: u32) -> Option<Range<i64>> {
        // The result may point into what it was given.
        if call.ty().is_pointer() && call.users().next().is_some() {
            return None;
        }
        let name = String::from_utf8(call.callee()?.name()).ok()?;
        let name =
            name.strip_prefix("llvm.").map_or(&*name, |intrinsic| intrinsic.split('.').next().unwrap_or_default());
        let bytes = match self.externals.reach(name, operand as usize)? {
            Reach::Bytes(bytes) => Some(bytes),
            Reach::Parameter(index) => call.operands().nth(index)?.number().filter(|&bytes| bytes >= 0),
            Reach::Upwards => None,
        };
        Some(0..bytes.unwrap_or(i64::MAX))
    }
}

fn split(editor: &Editor, frame: Value, hiding: Option<Value>, uses: &[Use]) {
    let Some(size) = frame.operand(0).number().map(|count| count * editor.stride(frame.element_type())) else { return };
    let is_clearing = |found: &&Use| {
        found.reach == (0..size)
            && found.operand == 0
            && found.user.block() == frame.block()
            && hiding.is_none()
            && found.user.callee().is_some_and(|callee| callee.name().starts_with(b"llvm.memset"))
    };
    let start = hiding.or(uses.iter().find(is_clearing).map(|found| found.user));
    let mut uses: Vec<&Use> = uses.iter().filter(|found| Some(found.user) != start).collect();
    let is_inside = |found: &&Use| {
        found.reach.start >= 0 && found.offset < size && (found.reach.end <= size || found.user.is_call())
    };
    if !uses.iter().all(is_inside) {
        return;
    }
    uses.sort_by_key(|found| found.reach.start);
    let mut groups: Vec<(Range<i64>, Vec<&Use>)> = Vec::new();
    for found in uses {
        let end = found.reach.end.clamp(found.offset + 1, size);
        match groups.last_mut() {
            Some((bytes, group)) if found.reach.start < bytes.end => {
                bytes.end = bytes.end.max(end);
                group.push(found);
            }
            _ => groups.push((found.reach.start..end, vec![found])),
        }
    }
    let mut is_any_hidden = false;
    for (bytes, group) in groups {
        if group.iter().any(|found| found.user.is_call()) {
            is_any_hidden |= make_local(editor, frame, start, bytes, &group);
        } else {
            group.into_iter().for_each(|found| make_private(found.user));
        }
    }
    if let Some(hiding) = hiding {
        editor.before(hiding).clear(frame, size);
        hiding.next().filter(|next| next.is(LLVMFence) && !is_any_hidden).into_iter().for_each(Value::erase);
        hiding.erase();
    }
}

/// Moves `bytes` of the frame to an `alloca` of their own, which starts out as the frame does at `start`.
/// Says whether it is hidden.
fn make_local(editor: &Editor, frame: Value, start: Option<Value>, bytes: Range<i64>, uses: &[&Use]) -> bool {
    let alignment = uses.iter().map(|found| 1 << (found.offset | 16).trailing_zeros()).max().unwrap_or(1);
    let first = bytes.start & -alignment;
    let local = editor.before(frame).alloca(editor.integer_type(8).times((bytes.end - first) as u64), alignment as u32);
    local.set_name(format!("local{first}").as_bytes());
    for found in uses {
        found.user.set_operand(found.operand, editor.before(found.user).offset(local, found.offset - first));
    }
    let stays_hidden = start.is_some_and(|start| start.is(LLVMStore)) && bytes.end - first > MOST_ZEROED_BYTES;
    match start {
        Some(hiding) if stays_hidden => {
            let copy = editor.before(hiding).copy_of(hiding);
            (0..2).for_each(|operand| copy.set_operand(operand, local));
            copy.set_alignment(1);
        }
        Some(start) => editor.before(start).clear(local, bytes.end - first),
        None => {}
    }
    stays_hidden
}

/// No other thread or handler can reach what `access` touches.
fn make_private(access: Value) {
    if matches!(access.opcode(), Some(LLVMLoad | LLVMStore)) && access.is_volatile() {
        access.set_volatile(false);
        let neighbour = if access.is(LLVMLoad) { access.next() } else { access.previous() };
        neighbour.filter(|fence| fence.is_fence_of(access)).into_iter().for_each(Value::erase);
    }
}

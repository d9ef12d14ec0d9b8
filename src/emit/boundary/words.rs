//! Function pointers in shared structs whose prototypes have 32-bit integers, which not all ISAs extend alike.
//!
//! Where source and target differ, each call across the boundary through a pointer goes by way of one adapter. That
//! asks `configs/boundary/words.c` which arguments to extend. Where they agree, all of this folds away.

use crate::effect::{Ty, Upper};
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::SHARED_RESULT;
use crate::emit::writer::Writer;
use crate::headers::{CallbackPath, Prototype, boundary::PREFIX};
use crate::ir::Watch;

impl Writer<'_> {
    /// For a pointer to a struct from which `paths` lead to function pointers.
    pub(super) fn note_shared(&self, builder: &mut Builder, start: &Operand, paths: &[CallbackPath]) {
        if !self.adapts_words() {
            return;
        }
        let row = |offsets: &[u32], words: u8| {
            let steps =
                (0..CallbackPath::MOST_STEPS).map(|step| offsets.get(step).map_or(-1, |&offset| i64::from(offset)));
            Vec::from_iter(steps.chain([words.into()]).map(|number| format!("i32 {number}"))).join(", ")
        };
        let rows = Vec::from_iter(paths.iter().map(|path| row(&path.offsets, path.words)).chain([row(&[], 0)]));
        let (ty, numbers) = (format!("[{} x i32]", rows.len() * (CallbackPath::MOST_STEPS + 1)), rows.join(", "));
        let name = format!("paths {:x}", std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &numbers));
        let table = self.require(&name, |global| format!("{global} = internal constant {ty} [{numbers}]"));
        let note = self.declare(&format!("{PREFIX}shares"), "void", "i64, ptr");
        builder.line(format_args!("call void {note}({start}, ptr {table})"));
    }

    /// What to call in place of `function`.
    pub fn route(&self, builder: &mut Builder, function: &str) -> String {
        if !self.adapts_words() || function.starts_with('@') {
            return function.to_owned();
        }
        let (route, adapter) = (self.declare(&format!("{PREFIX}route"), "ptr", "ptr, ptr"), self.word_adapter());
        builder.assign(format_args!("call ptr {route}(ptr {function}, ptr {adapter})"))
    }

    /// Whether `function`, which has just been entered, must be called again through the adapter.
    pub fn must_reroute(&self, builder: &mut Builder, function: &str) -> Option<Operand> {
        let test = self.adapts_words().then(|| self.declare(&format!("{PREFIX}must_reroute"), "i64", "ptr"))?;
        let answer = builder.value(Ty::I64, format_args!("call i64 {test}(ptr {function})"));
        Some(builder.compare("ne", &answer, &Operand::constant(Ty::I64, 0)))
    }

    /// Does so if `condition` holds, and returns.
    pub fn reroute_if(&self, builder: &mut Builder, condition: &Operand, function: &str) {
        let (again, rest) = (builder.fresh_label(), builder.fresh_label());
        builder.line(format_args!("br {condition}, label %{again}, label %{rest}"));
        builder.label(&again);
        let (reroute, adapter) = (self.declare(&format!("{PREFIX}reroute"), "void", "ptr"), self.word_adapter());
        builder.line(format_args!("call void {reroute}(ptr {function})"));
        let result =
            builder.assign(format_args!("call {SHARED_RESULT} {adapter}({})", list(&self.shared_parameters())));
        builder.line(format_args!("ret {SHARED_RESULT} {result}"));
        builder.label(&rest);
    }

    fn adapts_words(&self) -> bool {
        self.module.pointers.watch == Some(Watch::Words)
    }

    fn word_adapter(&self) -> String {
        self.require("word adapter", |global| {
            let (mut builder, parameters) = (Builder::default(), self.shared_parameters());
            let (routed, words_of) = (
                self.declare(&format!("{PREFIX}routed"), "ptr", ""),
                self.declare(&format!("{PREFIX}words_of"), "i64", "ptr"),
            );
            let function = builder.assign(format_args!("call ptr {routed}()"));
            let words = builder.value(Ty::I64, format_args!("call i64 {words_of}(ptr {function})"));
            let extend = |builder: &mut Builder, value: &Operand, position: usize| {
                let bit = builder.plain("and", &words, &Operand::constant(Ty::I64, 1 << position));
                let (is_word, low) =
                    (builder.compare("ne", &bit, &Operand::constant(Ty::I64, 0)), builder.low(value, Ty::int(32)));
                let extended = builder.widen(&low, Upper::Sign, value);
                builder.select(&is_word, &extended, value)
            };
            let argument = |(position, value): (usize, &Operand)| {
                if value.ty.float { value.clone() } else { extend(&mut builder, value, position) }
            };
            let arguments = Vec::from_iter(parameters.iter().enumerate().map(argument));
            let both = builder.assign(format_args!("call {SHARED_RESULT} {function}({})", list(&arguments)));
            let integer = builder.value(Ty::I64, format_args!("extractvalue {SHARED_RESULT} {both}, 0"));
            let integer = extend(&mut builder, &integer, Prototype::N_COMMON_INTEGERS);
            let both = builder.assign(format_args!("insertvalue {SHARED_RESULT} {both}, {integer}, 0"));
            builder.line(format_args!("ret {SHARED_RESULT} {both}"));
            builder.define(&format!("internal {SHARED_RESULT} {global}({}) noinline", list(&parameters)))
        })
    }
}

fn list(values: &[Operand]) -> String {
    Vec::from_iter(values.iter().map(Operand::to_string)).join(", ")
}

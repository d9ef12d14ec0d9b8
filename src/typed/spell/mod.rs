//! Spells a function for the model.

mod schedule;
mod variables;

use std::collections::BTreeSet;

use super::words::{self, ADJUSTMENTS, ELEMENT_SIZES, Keyword, bits_of, is_literal, type_word};
use super::{Exit, Kind, Legend, Local, Node, Type, TypedFunction, Value};
use crate::effect::{Op, Ty, numbered, signed};
use schedule::Schedule;

/// `function` must call its globals and callees as `legend` does. `None` if the spelling has no word for some part.
/// A constant that the legend does not lead to is a hole with its filling, such as `?10`.
pub fn spell(function: &TypedFunction, legend: &Legend) -> Option<String> {
    let schedule = Schedule::of(function);
    let alone = |(node, found): (usize, &Node)| matches!(found.kind, Kind::Phi(_)).then_some(node);
    let mut speller = Speller {
        function,
        legend,
        variables: match legend.outline {
            Some(_) => variables::variables(function, &schedule),
            None => function.nodes.iter().enumerate().map(alone).collect(),
        },
        schedule: &schedule,
        words: Vec::new(),
        names: Vec::new(),
        phis: Vec::new(),
        labels: Vec::new(),
        locals: Vec::new(),
        typed_parameters: Vec::new(),
    };
    (0..function.blocks.len()).try_for_each(|block| speller.block(block))?;
    Some(speller.words.join(" "))
}

/// What the model is taught to write: it cannot know what fills a hole.
pub fn without_fillings(spelling: &str) -> String {
    spelling.split(' ').map(|word| if word.starts_with('?') { "?" } else { word }).collect::<Vec<_>>().join(" ")
}

/// Those of `function` that are not spelled as they are, for a legend.
pub fn constants(function: &TypedFunction) -> Vec<u64> {
    let of_value = |value: &Value| match *value {
        Value::Constant(ty, bits) => lanes(ty.held(), bits).into_iter().map(|lane| (ty.held().lane(), lane)).collect(),
        Value::Address(_, offset) => vec![(Ty::I64, (offset as u64).into())],
        _ => Vec::new(),
    };
    let mut all: Vec<(Ty, u128)> = Vec::new();
    for block in &function.blocks {
        for Node { kind, args, .. } in block.nodes.iter().map(|&node| &function.nodes[node]) {
            all.extend(args.iter().flat_map(of_value));
            all.extend(if let Kind::Element(size) = *kind { Some((Ty::I64, size.into())) } else { None });
        }
        all.extend(block.exit.values().iter().flat_map(of_value));
        if let Exit::Switch(value, cases, _) = &block.exit {
            all.extend(cases.iter().map(|case| (function.type_of(value).held(), case.0)));
        }
    }
    let mut constants = Vec::new();
    for (ty, bits) in all {
        let number = immediate(ty, bits).map(|number| number as u64);
        number
            .filter(|&number| number != 0 && (ty.float || !is_literal(number)))
            .map(|number| numbered(&mut constants, number));
    }
    constants
}

/// Only one, if all are the same.
fn lanes(ty: Ty, bits: u128) -> Vec<u128> {
    let all: Vec<u128> = (0..ty.lanes).map(|lane| ty.get(bits, lane)).collect();
    if all.iter().all(|&lane| lane == all[0]) { vec![all[0]] } else { all }
}

fn immediate(ty: Ty, bits: u128) -> Option<i64> {
    if ty.float || ty == Ty::BOOL { Some(bits as i64) } else { signed(bits, ty.bits()).try_into().ok() }
}

struct Speller<'a> {
    function: &'a TypedFunction,
    legend: &'a Legend,
    schedule: &'a Schedule,
    /// By node.
    variables: Vec<Option<usize>>,
    words: Vec<String>,
    /// These five are in order of first mention.
    names: Vec<usize>,
    phis: Vec<usize>,
    labels: Vec<usize>,
    locals: Vec<usize>,
    typed_parameters: Vec<usize>,
}

impl Speller<'_> {
    fn say(&mut self, word: impl ToString) {
        self.words.push(word.to_string());
    }

    fn has_draft(&self) -> bool {
        self.legend.outline.is_some()
    }

    /// `plain` is how it is said where there is no draft.
    fn announce(&mut self, keyword: Keyword, number: usize, plain: Option<String>) {
        let own = format!("{} {}{number}", keyword.word(), keyword.prefix());
        self.words.extend(if self.has_draft() { Some(own) } else { plain });
    }

    fn block(&mut self, index: usize) -> Option<()> {
        if index > 0 {
            let label = numbered(&mut self.labels, index);
            self.announce(Keyword::Block, label, Some(format!("L{label}:")));
        }
        self.schedule.statements[index].iter().try_for_each(|&node| self.statement(node))?;
        if !self.has_draft() {
            BTreeSet::from_iter(self.function.blocks[index].exit.targets())
                .into_iter()
                .try_for_each(|target| self.phis(index, target))?;
        }
        self.exit(index)
    }

    fn phis(&mut self, from: usize, to: usize) -> Option<()> {
        let mut phis: Vec<(usize, &Value)> = self.function.phis(from, to).collect();
        if self.has_draft() {
            // LLVM has them in no useful order.
            phis.sort_by_key(|&(phi, _)| self.function.nodes[phi].ty.map(|ty| (ty == Type::Pointer, ty.held())));
        }
        for (phi, value) in phis {
            if !self.has_draft()
                || !matches!(*value, Value::Node(other) if self.variables[other] == self.variables[phi])
            {
                self.value(value, self.phis.contains(&self.variables[phi]?))?;
                self.name(phi, None);
            }
        }
        Some(())
    }

    fn statement(&mut self, node: usize) -> Option<()> {
        match self.node(node)? {
            true if self.schedule.uses[node].is_empty() => self.say("drop"),
            true => self.name(node, Some("=".into())),
            false => self.function.fields(node).for_each(|half| self.name(half, None)),
        }
        Some(())
    }

    /// `plain` is how a value is named where there is no draft.
    fn name(&mut self, node: usize, plain: Option<String>) {
        match self.variables[node] {
            Some(variable) => {
                let number = numbered(&mut self.phis, variable);
                self.announce(Keyword::To, number, Some(format!(">p{number}")));
            }
            None => {
                self.announce(Keyword::As, self.names.len(), plain);
                self.names.push(node);
            }
        }
    }

    fn exit(&mut self, from: usize) -> Option<()> {
        let mut named = BTreeSet::new();
        let mut label = |speller: &mut Self, block: usize| {
            let number = numbered(&mut speller.labels, block);
            speller.say(format!("L{number}"));
            if speller.has_draft() && named.insert(block) { speller.phis(from, block) } else { Some(()) }
        };
        match &self.function.blocks[from].exit {
            Exit::Unreachable => self.say("unreachable"),
            Exit::Return(values) => {
                values.iter().try_for_each(|value| self.value(value, self.has_draft()))?;
                self.say(match self.function.prototype.results() {
                    _ if self.has_draft() => "ret",
                    [] => "ret.void",
                    [only] if words::is_unsigned(only) => "ret.u",
                    [_] => "ret",
                    _ => "ret.pair",
                });
            }
            Exit::Jump(target) => {
                label(self, *target)?;
                self.say("jump");
            }
            Exit::Switch(value, cases, otherwise) => {
                let ty = self.function.type_of(value);
                self.value(value, false)?;
                for &(case, target) in cases {
                    if ty != Type::BOOL {
                        self.constant(ty, case)?;
                    }
                    label(self, target)?;
                }
                label(self, *otherwise)?;
                self.say(if ty == Type::BOOL { "br" } else { "switch" });
            }
        }
        Some(())
    }

    /// Returns whether it leaves a value.
    fn node(&mut self, index: usize) -> Option<bool> {
        let Node { kind, ty, args } = &self.function.nodes[index];
        for (position, arg) in args.iter().enumerate() {
            let is_inferred = match kind {
                Kind::Op(Op::Select) => position == 2 || (position == 1 && !is_plain_constant(&args[2])),
                Kind::Op(_) => position > 0 || args.iter().any(|other| !is_plain_constant(other)),
                Kind::Store => position == 1,
                Kind::Convert => false,
                _ => true,
            };
            self.value(arg, is_inferred)?;
        }
        let typed = |stem: &str| Some(format!("{stem}.{}", type_word((*ty)?)));
        let word = match kind {
            Kind::Op(op @ Op::Cast(_)) => typed(words::operation_word(*op)?)?,
            Kind::Op(op) => words::operation_word(*op).map(Into::into).or(words::vector_words(*op, (*ty)?.held()))?,
            Kind::Element(1) => "at".into(),
            Kind::Element(size) if ELEMENT_SIZES.contains(size) => format!("at{size}"),
            Kind::Element(size) => self.constant(Type::I64, (*size).into()).map(|()| "mul at".to_owned())?,
            Kind::Convert => (if *ty == Some(Type::Pointer) { "inttoptr" } else { "ptrtoint" }).into(),
            Kind::Load => typed("load")?,
            Kind::Store => "store".into(),
            Kind::Copy => "memmove".into(),
            Kind::Fill => "memset".into(),
            Kind::Call(name) => name.clone(),
            Kind::Field(_) | Kind::Phi(_) => return None,
        };
        self.say(word);
        match kind {
            Kind::Call(name) => {
                Some(self.legend.callees.get(name.strip_prefix('f')?.parse::<usize>().ok()?)?.results().len() == 1)
            }
            _ => Some(ty.is_some()),
        }
    }

    /// A constant is followed by its type unless that `is_inferred`.
    fn value(&mut self, value: &Value, is_inferred: bool) -> Option<()> {
        match *value {
            Value::Parameter(index) => self.parameter(index),
            Value::Node(node) if !self.schedule.has_name(self.function, node) => _ = self.node(node)?,
            Value::Node(node) => self.say(match self.variables[node] {
                Some(variable) => format!("p{}", self.phis.iter().position(|&known| known == variable)?),
                None => format!("v{}", self.names.iter().position(|&known| known == node)?),
            }),
            Value::Address(ref name, offset) => {
                let number = |Local { index, .. }| match self.legend.outline {
                    Some(_) => index,
                    None => numbered(&mut self.locals, index),
                };
                let local = Local::named(name).map(number);
                self.say(local.map_or_else(|| name.clone(), |number| format!("l{number}")));
                if offset != 0 {
                    self.constant(Type::I64, (offset as u64).into())?;
                    self.say("at");
                }
            }
            Value::Constant(ty, bits) if let Some(global) = self.pooled(ty, bits) => {
                self.say(format!("g{global} load.{}", type_word(ty)));
            }
            Value::Constant(Type::Number(ty), bits) if ty.is_vector() => {
                lanes(ty, bits).into_iter().try_for_each(|lane| self.constant(Type::Number(ty.lane()), lane))?;
                self.say(ty);
            }
            Value::Constant(ty, _) | Value::Hole(ty, _) => {
                if let Value::Constant(_, bits) = *value {
                    self.constant(ty, bits)?
                } else {
                    self.say("?")
                }
                if !is_inferred {
                    self.say(type_word(ty));
                }
            }
        }
        Some(())
    }

    fn parameter(&mut self, index: usize) {
        let (rank, is_float) = words::rank_of_parameter(&self.function.prototype, index);
        self.say(format!("{}{rank}", if is_float { 'b' } else { 'a' }));
        if !self.has_draft() && !self.typed_parameters.contains(&index) {
            self.typed_parameters.push(index);
            let scalar = &self.function.prototype.parameters[index];
            let word = type_word(Type::of(scalar));
            self.say(if words::is_unsigned(scalar) { word.replace('i', "u") } else { word });
        }
    }

    /// The global that the assembly loads a float from.
    fn pooled(&self, ty: Type, bits: u128) -> Option<usize> {
        let bytes = &bits.to_le_bytes()[..ty.held().bits() as usize / 8];
        self.legend.globals.iter().position(|global| ty.held().float && bits != 0 && global.starts_with(bytes))
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Option<()> {
        let (held, constants) = (ty.held(), &self.legend.constants);
        let Some(number) = immediate(held, bits) else {
            self.say('?');
            return Some(());
        };
        let placeholder = |adjust: fn(u64) -> u64| constants.iter().position(|&k| bits_of(adjust(k), ty) == bits);
        let adjusted =
            || ADJUSTMENTS.iter().find_map(|(word, adjust)| Some(format!("k{} {word}", placeholder(*adjust)?)));
        let is_plain = |is_common: bool| (bits == 0 || (is_common && !held.float)).then(|| number.to_string());
        let word = is_plain(is_literal(number as u64))
            .or_else(|| placeholder(|k| k).map(|index| format!("k{index}")))
            .or_else(|| adjusted().filter(|_| !held.float))
            .or_else(|| is_plain(matches!(number, -8..=33 | 40 | 48 | 56 | 64 | 128 | 256)))
            .unwrap_or_else(|| format!("?{number}"));
        self.say(word);
        Some(())
    }
}

fn is_plain_constant(value: &Value) -> bool {
    matches!(value, Value::Constant(..) | Value::Hole(..))
}

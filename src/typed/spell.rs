//! Spells a function for the model. A value with one use is nested into it; the others are named in turn.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::words::{self, ADJUSTMENTS, ELEMENT_SIZES, Keyword, bits_of, is_literal, type_word};
use super::{Exit, Kind, Legend, Local, Node, Type, TypedFunction, Value};
use crate::effect::{Op, Ty, numbered, signed};

/// `function` must call its globals and callees as `legend` does. `None` if the spelling has no word for some part.
/// A constant that the legend does not lead to is a hole with its filling, such as `?10`.
pub fn spell(function: &TypedFunction, legend: &Legend) -> Option<String> {
    let mut speller = Speller {
        function,
        legend,
        words: Vec::new(),
        uses: uses(function),
        pending: Vec::new(),
        names: FxHashMap::default(),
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
        number.filter(|&number| number != 0 && (ty.float || !is_literal(number))).map(|number| numbered(&mut constants, number));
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

/// The pointer that `node` adds a constant to. Assembly writes such a sum out at each use, and so does the spelling.
fn base_of(node: &Node) -> Option<&Value> {
    (node.kind == Kind::Element(1) && is_plain_constant(&node.args[1])).then(|| &node.args[0])
}

/// The node that is spelled where `value` is used, past any constant offsets.
fn root(function: &TypedFunction, value: &Value) -> Option<usize> {
    let Value::Node(index) = *value else { return None };
    base_of(&function.nodes[index]).map_or(Some(index), |base| root(function, base))
}

/// For each node, the block of each of its uses. A phi uses a value where it comes from.
fn uses(function: &TypedFunction) -> Vec<Vec<usize>> {
    let mut uses = vec![Vec::new(); function.nodes.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        let nodes = block.nodes.iter().map(|&node| &function.nodes[node]).filter(|node| base_of(node).is_none());
        let in_nodes = nodes.flat_map(|Node { kind, args, .. }| {
            args.iter().zip(0..).map(move |(arg, at)| (arg, if let Kind::Phi(from) = kind { from[at] } else { index }))
        });
        for (value, block) in in_nodes.chain(block.exit.values().iter().map(|value| (value, index))) {
            if let Some(node) = root(function, value) {
                uses[node].push(block);
            }
        }
    }
    uses
}

struct Speller<'a> {
    function: &'a TypedFunction,
    legend: &'a Legend,
    words: Vec<String>,
    uses: Vec<Vec<usize>>,
    /// The nodes that wait for their one use.
    pending: Vec<usize>,
    names: FxHashMap<usize, usize>,
    /// These four are in order of first mention.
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
        let (function, block) = (self.function, &self.function.blocks[index]);
        if index > 0 {
            let label = numbered(&mut self.labels, index);
            self.announce(Keyword::Block, label, Some(format!("L{label}:")));
        }
        let has_place = |node: &Node| !matches!(node.kind, Kind::Phi(_) | Kind::Field(_)) && base_of(node).is_none();
        for &node in block.nodes.iter().filter(|&&node| has_place(&function.nodes[node])) {
            let nested =
                |other: &usize| function.nodes[node].args.iter().any(|arg| root(function, arg) == Some(*other));
            self.pending.retain(|other| !nested(other));
            for other in self.pending.clone() {
                if self.must_precede(other, &function.nodes[node].kind) {
                    self.pending.retain(|&waiting| waiting != other);
                    self.statement(other)?;
                }
            }
            if self.uses[node] == [index] { self.pending.push(node) } else { self.statement(node)? }
        }
        self.pending.clear();
        if !self.has_draft() {
            BTreeSet::from_iter(block.exit.targets()).into_iter().try_for_each(|target| self.phis(index, target))?;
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
            self.value(value, self.phis.contains(&phi))?;
            let number = numbered(&mut self.phis, phi);
            self.announce(Keyword::To, number, Some(format!(">p{number}")));
        }
        Some(())
    }

    /// Whether the waiting `node` would give another result, or have another effect, after a node of kind `later`.
    fn must_precede(&self, node: usize, later: &Kind) -> bool {
        let Node { kind, args, .. } = &self.function.nodes[node];
        let is_nested =
            |inner: usize| !self.names.contains_key(&inner) && !matches!(self.function.nodes[inner].kind, Kind::Phi(_));
        let changes = matches!(later, Kind::Store | Kind::Copy | Kind::Fill | Kind::Call(_));
        (*kind == Kind::Load && changes)
            || (matches!(kind, Kind::Call(_)) && (changes || *later == Kind::Load))
            || args
                .iter()
                .any(|arg| matches!(*arg, Value::Node(inner) if is_nested(inner) && self.must_precede(inner, later)))
    }

    fn statement(&mut self, node: usize) -> Option<()> {
        if self.node(node)? {
            if self.uses[node].is_empty() {
                self.say("drop");
            } else {
                self.announce(Keyword::As, self.names.len(), Some("=".into()));
                self.names.insert(node, self.names.len());
            }
        }
        for half in self.function.fields(node) {
            self.announce(Keyword::As, self.names.len(), None);
            self.names.insert(half, self.names.len());
        }
        Some(())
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
            Value::Node(node) if matches!(self.function.nodes[node].kind, Kind::Phi(_)) => {
                self.say(format!("p{}", self.phis.iter().position(|&phi| phi == node)?));
            }
            Value::Node(node) => match self.names.get(&node) {
                Some(name) => self.say(format!("v{name}")),
                None => _ = self.node(node)?,
            },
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
        let number = immediate(held, bits)?;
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

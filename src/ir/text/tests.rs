//! Whatever the IR can hold is read back as it was printed, and no text makes the parser panic.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Document, print};
use crate::effect::{Effect, Expr, Op, Reg};
use crate::headers::{Aggregate, Concurrency, Field, FieldKind, Prototype, Type};
use crate::ir::module::{Pointers, Process, Watch};
use crate::ir::*;
use crate::isa::{Isa, Slot, SlotSet};
use crate::program::{Address, Place, SectionId, Unwinding};

const PROGRAM: &str = r#"
section .text code 4096
    symbol f 0 {is_function}
    symbol f#2 256
    symbol "two words" 300
section .text#2 code 64
section .data writable 16
    symbol "\22\5C" 8
    pointer 0..8 @f minus @.data
"#;
const NAMES: [&str; 7] = ["f", "a.b", "a#1", "", "// \"é\"\n", "block0", ".text"];
const N_FUNCTIONS: u32 = 3;
const N_BLOCKS: u32 = 4;

struct Draw {
    rng: SmallRng,
    isa: &'static Isa,
}

impl Draw {
    fn flag(&mut self) -> bool {
        self.rng.random()
    }

    fn one<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn maybe<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| draw(self))
    }

    fn some<T, All: FromIterator<T>>(&mut self, mut draw: impl FnMut(&mut Self) -> T) -> All {
        (0..self.rng.random_range(0..4)).map(|_| draw(self)).collect()
    }

    fn number(&mut self) -> i64 {
        let any = self.rng.random();
        self.one(&[0, 1, -8, 300, i64::MIN, i64::MAX, any])
    }

    fn name(&mut self) -> String {
        self.one(&NAMES).into()
    }

    fn slot(&mut self) -> Slot {
        self.rng.random_range(0..self.isa.registers.len()) as Slot
    }

    fn slots(&mut self) -> SlotSet {
        self.isa.slots().iter().filter(|_| self.flag()).collect()
    }

    fn demand(&mut self) -> Demand {
        let need = |draw: &mut Self| {
            let need = Need {
                bits: draw.one(&[8, 16, 32, 64, 128]),
                is_pointer: draw.flag(),
                is_firm: draw.flag(),
                is_word: draw.flag(),
            };
            Demand::of(SlotSet::of(draw.slot()), need)
        };
        self.some::<_, Vec<_>>(need).into_iter().fold(Demand::default(), |all, more| all | more)
    }

    fn signature(&mut self) -> Signature {
        Signature {
            inputs: self.demand(),
            outputs: self.demand(),
            stack: self.flag(),
            shared: self.flag(),
            ..Signature::default()
        }
    }

    fn place(&mut self) -> Place {
        Place { section: SectionId::from_u32(self.rng.random_range(0..3)), offset: self.rng.random_range(-20..400) }
    }

    fn span(&mut self) -> Span {
        Span { start: self.place(), length: self.rng.random_range(0..16) }
    }

    fn address(&mut self) -> Address {
        match self.rng.random_range(0..5) {
            0 => Address::Defined(self.place()),
            1 => Address::Label(self.place()),
            2 => Address::External { name: self.name().into(), offset: self.number() },
            3 => Address::SlotOf(self.address().into()),
            _ => Address::ThreadPointer,
        }
    }

    fn ty(&mut self) -> Type {
        let field =
            |draw: &mut Self| Field { offset: 8, bytes: 4, kind: draw.one(&[FieldKind::Float, FieldKind::Integer]) };
        match self.rng.random_range(0..12) {
            0 => Type::Callback(self.prototype().into()),
            1 => Type::Pair([self.ty(), self.ty()].into()),
            2 => Type::Aggregate(Aggregate {
                bytes: 16,
                alignment: 8,
                fields: self.some(field),
                has_union: self.flag(),
                c_type: self.name(),
            }),
            3 => Type::Char { signed: self.flag() },
            4..8 => Type::Integer { bits: self.one(&[8, 16, 32, 64]), signed: self.flag() },
            _ => self.one(&[Type::Pointer, Type::Untyped, Type::VaList, Type::Arguments, Type::Float { bits: 32 }]),
        }
    }

    fn prototype(&mut self) -> Prototype {
        Prototype { parameters: self.some(Self::ty), result: self.maybe(Self::ty) }
    }

    fn callee(&mut self) -> Callee {
        match self.rng.random_range(0..4) {
            0 => Callee::Lifted(FunctionId::from_u32(self.rng.random_range(0..N_FUNCTIONS))),
            1 => Callee::Library(self.name().into()),
            2 => Callee::Formatted(Arc::new(Formatted {
                name: self.name().into(),
                prototype: self.prototype(),
                n_named: 1,
            })),
            _ => Callee::Pointer,
        }
    }

    fn signal(&mut self) -> Signal {
        Signal { number: self.rng.random_range(0..32), code: self.rng.random(), resumes: self.flag() }
    }

    /// The grammar's operands become registers, addresses and the IR's special values.
    fn operation(&mut self) -> Operation {
        let accesses = [Access::Plain, Access::MayFault, Access::Volatile, Access::Ordered];
        let mut operation = Operation {
            span: self.span(),
            kind: self.one(&[Kind::Plain, Kind::Call, Kind::Return, Kind::StoreConditional, Kind::Unreadable]),
            refusal: self.maybe(Self::name),
            link: self.maybe(Self::slot),
            signal: self.maybe(Self::signal),
            ignored_bits: self.one(&[0, 1, 3]),
            table: self.maybe(|draw| TableRead { start: draw.place(), entry_bytes: 4, reader: draw.place() }),
            reads_table: self.flag(),
            update: self.maybe(|draw| draw.one(&[Update::Exchange, Update::Subtract, Update::Xor])),
            pointers: self.slots(),
            load_access: self.one(&accesses),
            store_access: self.one(&accesses),
            resizes_frame: self.flag(),
            moves_floats: self.flag(),
            stop: self.maybe(Self::name),
            ..Operation::default()
        };
        let (effect, written) = (Effect::random(&mut self.rng, 20), Reg::Slot(self.slot()));
        let mut bind = |part: &Expr| match part.op {
            Op::Read(_) => Some(Expr::read(Reg::Slot(self.slot()), part.ty)),
            Op::Immediate(_) => Some(operation.leaf(self.address(), part.ty)),
            Op::Pc | Op::Next => Some(Expr::leaf(self.one(&[STATUS, FRAME, ARGUMENTS]), part.ty)),
            _ => None,
        };
        operation.effect = effect.map(|_| written, |expr| replace(expr, &mut bind));
        operation
    }

    fn call(&mut self) -> Call {
        let (a, b) = (self.number(), self.number());
        Call {
            callee: self.callee(),
            link: self.maybe(Self::slot),
            gives_return_address: self.flag(),
            unset: self.slots(),
            unnamed: self.slots(),
            whole: self.slots(),
            spared: self.slots(),
            discarded: self.slots(),
            parked: self.slots(),
            fills_stack: self.flag(),
            passed: self.slots(),
            lent: self.one(&[
                Lent::Nothing,
                Lent::Own,
                Lent::Copy,
                Lent::Fixed(a..b),
                Lent::Top(a),
                Lent::TopAndOwn(a),
            ]),
            unwind: self.maybe(|draw| BlockId::from_u32(draw.rng.random_range(0..N_BLOCKS))),
            results: self.slots(),
            cleared: self.slots(),
            is_final: self.flag(),
            returns_twice: self.flag(),
            fills_buffer: self.flag(),
            second_return: self.maybe(|draw| draw.one(&[SecondReturn::Resumed, SecondReturn::Forked])),
            loose_labels: self.some(|draw| draw.place().section),
        }
    }

    fn block(&mut self) -> Block {
        let id = |draw: &mut Self| BlockId::from_u32(draw.rng.random_range(0..N_BLOCKS));
        let terminator = match self.rng.random_range(0..9) {
            0 => Terminator::Goto(id(self)),
            1 => Terminator::Branch { taken: id(self), otherwise: id(self) },
            2 => Terminator::Switch { cases: self.some(id), otherwise: id(self) },
            3 => Terminator::Dispatch { labels: self.some(id), otherwise: id(self) },
            4 => Terminator::Call { call: self.call(), next: id(self) },
            5 => Terminator::TailCall(self.call()),
            6 => Terminator::Return { is_by_jump: self.flag() },
            7 => Terminator::Raise(self.signal()),
            _ => Terminator::Stop(self.name().into()),
        };
        let (start, needs, operations, exit) = (self.place(), self.demand(), self.some(Self::operation), self.span());
        let entrance = self.one(&[Entrance::Label, Entrance::InRange, Entrance::Straight, Entrance::AtEdge]);
        let unwinding =
            self.maybe(|draw| Unwinding { site: draw.number(), pad: draw.maybe(Self::number), ..Unwinding::default() });
        Block {
            start,
            entrance,
            unwinding,
            approaches: self.maybe(Self::place),
            needs,
            operations,
            terminator,
            exit,
            known: State::default(),
            parked: self.slots(),
        }
    }

    fn fault(&mut self) -> Fault {
        Fault::new(self.place(), self.name())
    }

    fn function(&mut self, number: u32) -> Function {
        Function {
            name: self.name(),
            entry: Place { section: SectionId::from_u32(0), offset: 256 * i64::from(number) },
            blocks: (0..N_BLOCKS).map(|_| self.block()).collect(),
            faults: self.some(Self::fault),
            is_global: self.flag(),
            odd_link: self.maybe(Self::slot),
            summary: Summary { returns: self.flag(), modified: self.slots(), writes_arguments: self.flag() },
            stack: StackUse {
                lowest: self.number(),
                escaped: self.some(Self::number),
                is_open: self.flag(),
                ..StackUse::default()
            },
            signature: self.signature(),
            context_spans: self.some(|draw| draw.number()..draw.number()),
            frame: Frame {
                low: self.number(),
                idle_saves: self.some(Self::number),
                arguments: self.one(&[Arguments::Accessed, Arguments::Addressed, Arguments::Listed, Arguments::Copied]),
                ..Frame::default()
            },
            keeps_calls: self.flag(),
            returns_extended: self.flag(),
            hands_on_arguments: self.flag(),
            ..Function::default()
        }
    }

    fn module<'a>(&mut self, inputs: &'a Document) -> Module<'a> {
        Module {
            functions: (0..N_FUNCTIONS).map(|number| self.function(number)).collect(),
            process: Process {
                main: self.maybe(|_| FunctionId::from_u32(1)),
                concurrency: self.one(&[Concurrency::None, Concurrency::Signals, Concurrency::Threads]),
                shares_words: self.maybe(|draw| draw.name().into()),
                ..Process::default()
            },
            pointers: Pointers {
                targets: self.some(Self::callee),
                watch: self.maybe(|draw| draw.one(&[Watch::AllButTyped, Watch::VoidPointers])),
                signature: self.signature(),
                loose_labels: self.some(|draw| draw.place().section),
                ..Pointers::default()
            },
            faults: self.some(Self::fault),
            ..inputs.module()
        }
    }
}

fn for_modules(count: u64, mut test: impl FnMut(&Module, &mut SmallRng)) {
    for (seed, isa) in (0..count).zip(Isa::targets().iter().cycle()) {
        let inputs = Document::parse(&format!("isa {}{PROGRAM}", isa.name())).unwrap();
        let mut draw = Draw { rng: SmallRng::seed_from_u64(seed), isa };
        test(&draw.module(&inputs), &mut draw.rng);
    }
}

/// Addresses are numbered in the order in which they are spelled, which need not be that in which they were made.
fn with_addresses_in_order(mut function: Function) -> Function {
    for operation in function.operations_mut() {
        let (addresses, effect) = (std::mem::take(&mut operation.addresses), operation.effect.clone());
        let mut renumber = |part: &Expr| {
            let Op::Immediate(index) = part.op else { return None };
            Some(operation.leaf(addresses[usize::from(index)].clone(), part.ty))
        };
        operation.effect = effect.map(|reg| reg, |expr| replace(expr, &mut renumber));
    }
    function
}

#[test]
fn a_module_is_read_back_as_it_was() {
    for_modules(100, |module, _| {
        let text = print(module);
        let document = Document::parse(&text).unwrap_or_else(|error| panic!("{error:#} in\n{text}"));
        let again = document.module();
        assert_eq!(
            (&again.process, &again.pointers, &again.faults),
            (&module.process, &module.pointers, &module.faults)
        );
        for (id, function) in &module.functions {
            assert_eq!(with_addresses_in_order(again.functions[id].clone()), with_addresses_in_order(function.clone()));
        }
        assert_eq!(print(&again), text);
    });
}

#[test]
fn damaged_text_is_turned_down_with_its_line() {
    for_modules(60, |module, rng| {
        let text = print(module);
        let words: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
        for _ in 0..50 {
            let mut damaged = words.clone();
            damaged[rng.random_range(2..words.len())] = if rng.random() { "" } else { words.choose(rng).unwrap() };
            if let Err(error) = Document::parse(&damaged.concat()) {
                assert!(error.to_string().starts_with("line ") || error.to_string() == "at the end", "{error:#}");
            }
        }
        // About half of that leaves a sound text, since most facts may be left out. This never does.
        for _ in 0..10 {
            let mut lines = Vec::from_iter(text.lines());
            let index = rng.random_range(1..lines.len());
            lines.insert(index, "} nonsense");
            let error = Document::parse(&lines.join("\n")).err().expect("it is damaged").to_string();
            assert_eq!(error, format!("line {}", index + 1));
        }
    });
}

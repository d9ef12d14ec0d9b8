//! Writes a typed function as LLVM IR. Its operations are as total as an effect's, so it has no poison.

use std::collections::{BTreeMap, BTreeSet};

use crate::effect::{Binary, Op, Ty};
use crate::emit::boundary::ir_type;
use crate::emit::builder::LIFTED;
use crate::emit::builder::{Builder, Operand, llvm};
use crate::llvm::quoted;
use crate::typed::{Exit, HOLE, Kind, Local, Node, TRAP, Type, TypedFunction, Value};

pub fn hole_declaration() -> String {
    format!("declare i64 @{}(i64) memory(none) nounwind willreturn speculatable", quoted(HOLE))
}

/// `global` and `callee` turn the function's names for those into constants.
pub fn define(
    function: &TypedFunction,
    heading: impl Fn(&str, &str) -> String,
    attributes: &str,
    global: impl Fn(&str) -> String,
    callee: impl Fn(&str) -> String,
) -> String {
    let parameters: Vec<String> = (0..function.prototype.parameters.len())
        .map(|index| format!("{} %arg{index}", type_name(function.type_of(&Value::Parameter(index)))))
        .collect();
    let mut writer = BodyWriter {
        function,
        global: &global,
        callee: &callee,
        builder: Builder::default(),
        names: vec![None; function.nodes.len()],
    };
    writer.clear_frame();
    (0..function.blocks.len()).for_each(|block| writer.block(block));
    let result = writer.result_type();
    writer.builder.define(&format!("{}{LIFTED}{attributes}", heading(&result, &parameters.join(", "))))
}

pub fn type_name(ty: Type) -> String {
    if let Type::Number(ty) = ty { llvm(ty) } else { "ptr".into() }
}

fn local_named(name: &str) -> Option<Local> {
    Local::named(name.trim_start_matches('@'))
}

/// Whether `index` may be the distance from one object to another: it is worked out from an address, or is a count of
/// bytes from outside. LLVM takes a `getelementptr` to stay within its object, which the comparison does not show.
fn may_be_distance(function: &TypedFunction, index: &Value, size: u64) -> bool {
    let (mut open, mut seen) = (vec![index], BTreeSet::new());
    while let Some(value) = open.pop() {
        match *value {
            _ if function.type_of(value).held().bits() < 32 => {}
            Value::Parameter(_) if size == 1 => return true,
            Value::Node(node) if seen.insert(node) => match &function.nodes[node] {
                Node { kind: Kind::Convert, .. } => return true,
                Node { kind: Kind::Op(_) | Kind::Phi(_), args, .. } => open.extend(args),
                _ if size == 1 => return true,
                _ => {}
            },
            _ => {}
        }
    }
    false
}

struct BodyWriter<'a> {
    function: &'a TypedFunction,
    global: &'a dyn Fn(&str) -> String,
    callee: &'a dyn Fn(&str) -> String,
    builder: Builder,
    names: Vec<Option<String>>,
}

impl BodyWriter<'_> {
    fn result_type(&self) -> String {
        self.function.prototype.result.as_ref().map_or("void".into(), ir_type)
    }

    /// Bytes that are never written must not be `undef`.
    fn clear_frame(&mut self) {
        let local = |value: &Value| match value {
            Value::Address(name, _) => local_named(name).map(|local| (local.index, local)),
            _ => None,
        };
        for local in BTreeMap::from_iter(self.function.values().filter_map(local)).into_values() {
            let frame = self.frame(local);
            self.builder.line(format_args!("call void @llvm.memset(ptr {frame}, i8 0, i64 {}, i1 false)", local.bytes));
        }
    }

    fn frame(&mut self, Local { index, bytes }: Local) -> String {
        self.builder.variable(&format!("frame{index}"), format!("[{bytes} x i8], align {}", Local::ALIGNMENT))
    }

    fn block(&mut self, index: usize) {
        let (function, block) = (self.function, &self.function.blocks[index]);
        if index > 0 {
            self.builder.label(&format!("L{index}"));
        }
        for &node in &block.nodes {
            self.names[node] = self.node(node);
        }
        // Phis pass through variables, which tidying turns back into phis.
        for (phi, value) in block.exit.targets().into_iter().flat_map(|target| function.phis(index, target)) {
            let (value, variable) = (self.typed(value), self.variable(phi));
            self.builder.line(format_args!("store {value}, ptr {variable}"));
        }
        let exit = match &block.exit {
            // LLVM would take the guess's word for it, and drop the way here before it is compared.
            Exit::Unreachable => {
                self.builder.line(format_args!("call void @{TRAP}()"));
                "unreachable".into()
            }
            Exit::Return(values) => match &values.iter().map(|value| self.typed(value)).collect::<Vec<_>>()[..] {
                [] => "ret void".into(),
                [only] => format!("ret {only}"),
                halves => format!("ret {}", self.builder.structure(&self.result_type(), halves)),
            },
            Exit::Jump(target) => format!("br label %L{target}"),
            Exit::Switch(value, cases, otherwise) => match (function.type_of(value), &cases[..]) {
                (Type::BOOL, [(1, then)]) => format!("br {}, label %L{then}, label %L{otherwise}", self.typed(value)),
                (ty, _) => {
                    let case = |&(case, target): &(u128, usize)| {
                        format!(" {}, label %L{target}", Operand::constant(ty.held(), case))
                    };
                    format!(
                        "switch {}, label %L{otherwise} [{} ]",
                        self.typed(value),
                        cases.iter().map(case).collect::<String>()
                    )
                }
            },
        };
        self.builder.line(exit);
    }

    fn variable(&mut self, phi: usize) -> String {
        self.builder.variable(&format!("v{phi}"), type_name(self.function.type_of(&Value::Node(phi))))
    }

    fn node(&mut self, index: usize) -> Option<String> {
        let Node { kind, ty, args: values } = &self.function.nodes[index];
        let result = ty.map_or("void".into(), type_name);
        if let Kind::Phi(_) = kind {
            let variable = self.variable(index);
            return Some(self.builder.assign(format_args!("load {result}, ptr {variable}")));
        }
        let names: Vec<String> = values.iter().map(|value| self.name(value)).collect();
        let types: Vec<Type> = values.iter().map(|value| self.function.type_of(value)).collect();
        let args: Vec<String> =
            types.iter().zip(&names).map(|(&ty, name)| format!("{} {name}", type_name(ty))).collect();
        let list = args.join(", ");
        let instruction = match kind {
            Kind::Op(Op::Select) => format!("select {list}"),
            Kind::Op(Op::Compare(test)) => format!("icmp {} {}, {}", test.name(), args[0], names[1]),
            Kind::Op(op) => {
                let mut operands: Vec<Operand> =
                    types.iter().zip(names).map(|(ty, name)| Operand::new(ty.held(), name)).collect();
                // C leaves a long shift undefined, and every machine ignores the upper bits of its count.
                if let (Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr), [_, count]) = (op, &mut operands[..]) {
                    *count =
                        self.builder.plain("and", count, &Operand::constant(count.ty, (count.ty.bits() - 1).into()));
                }
                return Some(self.builder.operation(*op, (*ty)?.held(), &operands).name);
            }
            Kind::Element(size) if may_be_distance(self.function, &values[1], *size) => {
                let (start, index) = (self.builder.integer(&names[0]), Operand::new(Ty::I64, &names[1]));
                let distance = self.builder.plain("mul", &index, &Operand::constant(Ty::I64, (*size).into()));
                format!("inttoptr {} to ptr", self.builder.plain("add", &start, &distance))
            }
            Kind::Element(size) => format!("getelementptr i{}, {list}", 8 * size),
            Kind::Convert => {
                format!("{} {list} to {result}", if *ty == Some(Type::Pointer) { "inttoptr" } else { "ptrtoint" })
            }
            Kind::Load => format!("load {result}, {list}, align 1"),
            Kind::Store => format!("store {list}, align 1"),
            Kind::Copy => format!("call void @llvm.memmove({list}, i1 false)"),
            Kind::Fill => format!("call void @llvm.memset({list}, i1 false)"),
            Kind::Call(name) if let Some(pair) = self.pair_type(index) => {
                return Some(self.builder.assign(format_args!("call {pair} {}({list})", (self.callee)(name))));
            }
            Kind::Call(name) => format!("call {result} {}({list})", (self.callee)(name)),
            Kind::Field(half) => {
                let call = index - 1 - half;
                format!("extractvalue {} {}, {half}", self.pair_type(call)?, self.name(&Value::Node(call)))
            }
            Kind::Phi(_) => unreachable!("it has been loaded"),
        };
        if ty.is_none() {
            self.builder.line(&instruction);
        }
        ty.map(|_| self.builder.assign(instruction))
    }

    /// The type of a call that has two results.
    fn pair_type(&self, call: usize) -> Option<String> {
        let halves: Vec<String> =
            self.function.fields(call).filter_map(|field| self.function.nodes[field].ty.map(type_name)).collect();
        (!halves.is_empty()).then(|| format!("{{ {} }}", halves.join(", ")))
    }

    fn typed(&mut self, value: &Value) -> String {
        format!("{} {}", type_name(self.function.type_of(value)), self.name(value))
    }

    fn name(&mut self, value: &Value) -> String {
        match *value {
            Value::Parameter(index) => format!("%arg{index}"),
            // LLVM rejects a function that uses a value too early.
            Value::Node(index) => self.names[index].clone().unwrap_or("%undefined".into()),
            Value::Constant(Type::Number(ty), bits) => Operand::constant(ty, bits).name,
            Value::Constant(Type::Pointer, bits) => format!("inttoptr ({} to ptr)", Operand::constant(Ty::I64, bits)),
            Value::Address(ref name, offset) if let Some(local) = local_named(name) => {
                let frame = self.frame(local);
                self.builder.offset(&frame, offset)
            }
            Value::Address(ref name, offset) => {
                format!("getelementptr (i8, ptr {}, i64 {offset})", (self.global)(name))
            }
            Value::Hole(ty, index) => {
                let word = self.builder.value(Ty::I64, format_args!("call i64 @{}(i64 {index})", quoted(HOLE)));
                if let Type::Number(ty) = ty { self.builder.low(&word, ty).name } else { self.builder.pointer(&word) }
            }
        }
    }
}

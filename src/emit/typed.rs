//! Writes a typed function as a module by itself. Its operations are as total as an effect's, so it has no poison.

use super::boundary::ir_type;
use super::builder::{Builder, LIFTED, Operand, llvm};
use crate::effect::{Op, Ty};
use crate::headers::Prototype;
use crate::llvm::DATA_LAYOUT;
use crate::typed::{Exit, Kind, Legend, Local, Node, TRAP, Type, TypedFunction, Value};

/// The function's name.
pub const GUESS: &str = "guess";
/// Its first call, which is given each local. LLVM then keeps them, and knows nothing of their contents.
pub const PREPARE: &str = "prepare";

/// `function` has no holes. Its globals and callees keep the names that `legend` has for them.
pub fn module(function: &TypedFunction, legend: &Legend) -> String {
    let mut writer = BodyWriter { function, builder: Builder::default(), names: vec![None; function.nodes.len()] };
    writer.prepare_frame();
    (0..function.blocks.len()).for_each(|block| writer.block(block));
    let mut parts = vec![
        format!("target datalayout = \"{DATA_LAYOUT}\""),
        writer.builder.define(&(heading(GUESS, &function.prototype) + LIFTED)),
        format!("declare void @{PREPARE}(...)"),
    ];
    parts.extend((0..legend.globals.len()).map(|index| format!("@g{index} = external global [0 x i8]")));
    let callees = legend.callees.iter().enumerate();
    parts.extend(callees.map(|(index, callee)| format!("declare {}", heading(&format!("f{index}"), callee))));
    parts.join("\n")
}

fn heading(name: &str, prototype: &Prototype) -> String {
    let parameter = |(index, scalar)| format!("{} %arg{index}", type_name(Type::of(scalar)));
    let parameters: Vec<String> = prototype.parameters.iter().enumerate().map(parameter).collect();
    format!("{} @{name}({})", result_type(prototype), parameters.join(", "))
}

fn result_type(prototype: &Prototype) -> String {
    prototype.result.as_ref().map_or("void".into(), ir_type)
}

fn type_name(ty: Type) -> String {
    if let Type::Number(ty) = ty { llvm(ty) } else { "ptr".into() }
}

struct BodyWriter<'a> {
    function: &'a TypedFunction,
    builder: Builder,
    names: Vec<Option<String>>,
}

impl BodyWriter<'_> {
    fn prepare_frame(&mut self) {
        let allocate = |&Local { index, bytes, alignment }| {
            self.builder.line(format_args!("%local{index} = alloca [{bytes} x i8], align {alignment}"));
            format!("ptr %local{index}")
        };
        let locals: Vec<String> = self.function.frame.iter().map(allocate).collect();
        self.builder.line(format_args!("call void (...) @{PREPARE}({})", locals.join(", ")));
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
            Exit::Unreachable => {
                // With no call in its way, LLVM would take the guess's word for it, and assume that no run comes here.
                if !block.nodes.iter().any(|&node| matches!(function.nodes[node].kind, Kind::Call(_))) {
                    self.builder.line(format_args!("call void @{TRAP}()"));
                }
                "unreachable".into()
            }
            Exit::Return(values) => match &values.iter().map(|value| self.typed(value)).collect::<Vec<_>>()[..] {
                [] => "ret void".into(),
                [only] => format!("ret {only}"),
                halves => format!("ret {}", self.builder.structure(&result_type(&function.prototype), halves)),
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
                let operands: Vec<Operand> =
                    types.iter().zip(names).map(|(ty, name)| Operand::new(ty.held(), name)).collect();
                return Some(self.builder.operation(*op, (*ty)?.held(), &operands).name);
            }
            // LLVM would take a `getelementptr` to stay within the object that it starts from.
            Kind::Element(size) if self.function.comes_from_pointer(&values[1]) => {
                let offset = self.builder.value(Ty::I64, format_args!("mul {}, {size}", args[1]));
                let start = self.builder.integer(&names[0]);
                format!("inttoptr {} to ptr", self.builder.plain("add", &start, &offset))
            }
            Kind::Element(size @ (1 | 2 | 4 | 8 | 16)) => format!("getelementptr i{}, {list}", 8 * size),
            Kind::Element(size) => format!("getelementptr [{size} x i8], {list}"),
            Kind::Convert => {
                format!("{} {list} to {result}", if *ty == Some(Type::Pointer) { "inttoptr" } else { "ptrtoint" })
            }
            Kind::Load => format!("load {result}, {list}, align 1"),
            Kind::Store => format!("store {list}, align 1"),
            Kind::Copy => format!("call void @llvm.memmove({list}, i1 false)"),
            Kind::Fill => format!("call void @llvm.memset({list}, i1 false)"),
            Kind::Call(name) if let Some(pair) = self.pair_type(index) => {
                return Some(self.builder.assign(format_args!("call {pair} @{name}({list})")));
            }
            Kind::Call(name) => format!("call {result} @{name}({list})"),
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
            Value::Address(ref name, offset) => match Local::named(name) {
                Some(Local { index, .. }) => self.builder.offset(&format!("%local{index}"), offset),
                None => format!("getelementptr (i8, ptr @{name}, i64 {offset})"),
            },
            Value::Hole(..) => unreachable!("holes are filled first"),
        }
    }
}

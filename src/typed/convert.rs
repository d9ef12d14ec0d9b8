//! Makes a function take, pass on and return the types that its surroundings have.

use super::{Exit, Kind, Node, Type, TypedFunction, Value, words};
use crate::effect::{Binary, Cast, Op, Ty, signed};
use crate::headers::Prototype;

impl TypedFunction {
    /// What the node `call` takes and gives. `None` unless those are scalars.
    pub fn prototype_of_call(&self, call: usize) -> Option<Prototype> {
        let Node { ty, args, .. } = &self.nodes[call];
        let parameters = args.iter().map(|arg| words::scalar(self.type_of(arg), false)).collect::<Option<_>>()?;
        let result = match (*ty, &Vec::from_iter(self.fields(call).filter_map(|field| self.nodes[field].ty))[..]) {
            (None, []) => None,
            (Some(ty), _) => Some(words::scalar(ty, false)?),
            (None, halves) => Some(words::pair(halves.try_into().ok()?)?),
        };
        Some(Prototype { parameters, result })
    }

    /// Adds to `block` what makes `value` a `wanted`. Only integers and pointers can change their type.
    pub(super) fn convert(&mut self, block: usize, mut value: Value, wanted: Type, is_unsigned: bool) -> Option<Value> {
        let ty = self.type_of(&value);
        let (from, to) = (ty.held(), wanted.held());
        if ty == wanted || from.float || to.float {
            return (ty == wanted).then_some(value);
        }
        let is_signed = !is_unsigned && from != Ty::BOOL;
        if let Value::Constant(_, bits) = value {
            let widened = if is_signed { signed(bits, from.bits()) as u128 } else { bits };
            return Some(Value::Constant(wanted, widened & to.mask()));
        }
        if ty == Type::Pointer {
            value = self.add(block, Kind::Convert, Some(Type::I64), vec![value]);
        }
        if from != to {
            let widening = if is_signed { Cast::SExt } else { Cast::ZExt };
            let cast = if to.bits() < from.bits() { Cast::Trunc } else { widening };
            value = self.add(block, Kind::Op(Op::Cast(cast)), Some(Type::Number(to)), vec![value]);
        }
        Some(if wanted == Type::Pointer { self.add(block, Kind::Convert, Some(wanted), vec![value]) } else { value })
    }

    /// Has the node `call` call `name`, which is a `callee`. `None` if a value cannot be made to fit.
    pub fn redirect(&mut self, call: usize, name: String, callee: &Prototype) -> Option<()> {
        let Some(block) = self.blocks.iter().position(|block| block.nodes.contains(&call)) else { return Some(()) };
        let at = self.blocks[block].nodes.iter().position(|&node| node == call)?;
        let (later, args) = (self.blocks[block].nodes.split_off(at), self.nodes[call].args.clone());
        let convert = |(arg, scalar)| self.convert(block, arg, Type::of(scalar), false);
        let args = args.into_iter().zip(&callee.parameters).map(convert).collect::<Option<_>>()?;
        let ty = if let [only] = callee.results() { Some(Type::of(only)) } else { None };
        let wanted = std::mem::replace(&mut self.nodes[call], Node { kind: Kind::Call(name), ty, args }).ty;
        self.blocks[block].nodes.push(call);
        if let Some(wanted) = wanted.filter(|_| self.values().any(|value| *value == Value::Node(call))) {
            let n_nodes = ty.map(|_| self.nodes.len())?;
            let result = self.convert(block, Value::Node(call), wanted, false)?;
            self.replace_values(n_nodes, |value| (*value == Value::Node(call)).then(|| result.clone()));
        }
        self.blocks[block].nodes.extend(&later[1..]);
        Some(())
    }

    /// C leaves a long shift undefined, and every machine ignores the upper bits of its count.
    pub fn mask_shift_counts(&mut self) {
        for block in 0..self.blocks.len() {
            for node in std::mem::take(&mut self.blocks[block].nodes) {
                if let Node {
                    kind: Kind::Op(Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr)),
                    ty: Some(ty),
                    args,
                } = &self.nodes[node]
                    && !matches!(args[1], Value::Constant(..))
                {
                    let operands = vec![args[1].clone(), Value::Constant(*ty, (ty.held().bits() - 1).into())];
                    self.nodes[node].args[1] = self.add(block, Kind::Op(Op::Binary(Binary::And)), Some(*ty), operands);
                }
                self.blocks[block].nodes.push(node);
            }
        }
    }

    /// Leaves alone the nodes after the first `n_nodes`, which are the conversions.
    fn replace_values(&mut self, n_nodes: usize, replacement: impl Fn(&Value) -> Option<Value>) {
        let conversions = self.nodes.split_off(n_nodes);
        self.values_mut().for_each(|value| *value = replacement(value).unwrap_or_else(|| value.clone()));
        self.nodes.extend(conversions);
    }

    /// The same function with another `prototype`. `None` if that lacks a parameter which it uses, or has a result which it lacks.
    pub fn with_prototype(mut self, prototype: &Prototype) -> Option<TypedFunction> {
        let (own, n_nodes) = (std::mem::replace(&mut self.prototype, prototype.clone()), self.nodes.len());
        let body = std::mem::take(&mut self.blocks[0].nodes);
        let is_used = |index: usize| self.values().any(|value| *value == Value::Parameter(index));
        let mut given = vec![None; own.parameters.len()];
        for index in (0..own.parameters.len()).filter(|&index| is_used(index)).collect::<Vec<_>>() {
            let (rank, is_float) = words::rank_of_parameter(&own, index);
            let parameter = Value::Parameter(words::parameter_of_rank(prototype, rank, is_float)?);
            given[index] = Some(self.convert(0, parameter, Type::of(&own.parameters[index]), false)?);
        }
        self.blocks[0].nodes.extend(body);
        self.replace_values(
            n_nodes,
            |value| if let Value::Parameter(index) = *value { given[index].clone() } else { None },
        );
        let is_unsigned = own.result.as_ref().is_some_and(words::is_unsigned);
        for block in 0..self.blocks.len() {
            if let Exit::Return(values) = self.blocks[block].exit.clone() {
                let results = prototype.results().iter().enumerate();
                let convert = |(at, ty)| self.convert(block, values.get(at).cloned()?, Type::of(ty), is_unsigned);
                self.blocks[block].exit = Exit::Return(results.map(convert).collect::<Option<_>>()?);
            }
        }
        Some(self)
    }
}

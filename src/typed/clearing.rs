//! Finds where a function clears its locals.

use super::{Kind, Local, Node, TypedFunction, Value};

impl TypedFunction {
    /// Leaves out what fills a whole local with zeros before its first use.
    pub fn forget_clearing(&mut self) {
        let mut kept: Vec<usize> = Vec::new();
        for &index in &self.blocks[0].nodes {
            let is_unused = |name: &str| {
                let mut earlier = kept.iter().flat_map(|&node| &self.nodes[node].args);
                !earlier.any(|value| matches!(value, Value::Address(other, _) if other == name))
            };
            if !cleared(&self.nodes[index]).is_some_and(is_unused) {
                kept.push(index);
            }
        }
        self.blocks[0].nodes = kept;
    }
}

/// The local that `node` fills with zeros from end to end.
fn cleared(node: &Node) -> Option<&str> {
    let is_fill = node.kind == Kind::Fill || (node.kind == Kind::Call("memset".into()) && node.ty.is_none());
    let (name, bytes) = match &node.args[..] {
        [Value::Address(name, 0), Value::Constant(_, 0), Value::Constant(_, bytes)] if is_fill => (name, *bytes as u64),
        [Value::Constant(ty, 0), Value::Address(name, 0)] if node.kind == Kind::Store => {
            (name, (ty.held().bits() / 8).into())
        }
        _ => return None,
    };
    (Local::named(name)?.bytes == bytes).then_some(name)
}

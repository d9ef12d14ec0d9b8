//! Structs that are held as values. Each is read as its fields.

use super::{ODD_TYPE, Reader, Reading};
use crate::effect::Op;
use crate::typed::llvm::{Item, Opcode};
use crate::typed::{Kind, Value};

impl<'m> Reader<'m> {
    /// The fields of a struct, or else the one value.
    pub(super) fn parts(&mut self, item: Item<'m>) -> Reading<Vec<Value>> {
        match self.fields.get(&item) {
            _ if !item.is_struct() => Ok(vec![self.value(item)?]),
            Some(known) => Ok(known.clone()),
            None => item.fields().ok_or(ODD_TYPE)?.into_iter().map(|field| self.value(field)).collect(),
        }
    }

    /// The fields that an instruction gives.
    pub(super) fn structure(&mut self, item: Item<'m>) -> Reading<Vec<Value>> {
        let types = item.field_types().ok_or(ODD_TYPE)?;
        match item.opcode() {
            Some(Opcode::LLVMCall) => self.call(item).and_then(|_| self.parts(item)),
            Some(Opcode::LLVMFreeze) => self.parts(item.operand(0)),
            Some(Opcode::LLVMPHI) => {
                Ok(types.into_iter().map(|ty| self.add(Kind::Phi(Vec::new()), Some(ty), Vec::new())).collect())
            }
            Some(Opcode::LLVMInsertValue) => {
                let mut fields = self.parts(item.operand(0))?;
                fields[item.field()] = self.value(item.operand(1))?;
                Ok(fields)
            }
            Some(Opcode::LLVMSelect) if types.iter().all(|ty| !ty.held().is_vector()) => {
                let condition = self.value(item.operand(0))?;
                let choices = self.parts(item.operand(1))?.into_iter().zip(self.parts(item.operand(2))?);
                let select = |((a, b), ty)| self.add(Kind::Op(Op::Select), Some(ty), vec![condition.clone(), a, b]);
                Ok(choices.zip(types).map(select).collect())
            }
            _ => Err(ODD_TYPE),
        }
    }
}

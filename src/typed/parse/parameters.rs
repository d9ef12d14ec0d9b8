//! Parameters. Without a draft, the spelling itself says how many there are and of what types.

use super::{Item, Parser, require};
use crate::headers;
use crate::typed::Value;
use crate::typed::words::{self, type_named};

/// Of each kind, integer and float.
const MAX_PARAMETERS: usize = 14;

impl Parser<'_> {
    /// What a function has until it is finished, the integers first.
    pub(super) fn all_possible_parameters() -> Vec<headers::Type> {
        let unused = [headers::Type::Integer { bits: 64, signed: true }, headers::Type::Float { bits: 64 }];
        unused.into_iter().flat_map(|ty| vec![ty; MAX_PARAMETERS]).collect()
    }

    pub(super) fn parameter(&self, rank: usize, is_float: bool) -> Option<Item> {
        let index = words::parameter_of_rank(&self.function.prototype, rank, is_float)?;
        let is_typed = self.legend.outline.is_some() || self.typed_parameters.contains(&index);
        Some(if is_typed { Item::Value(Value::Parameter(index)) } else { Item::Parameter(index) })
    }

    pub(super) fn type_parameter(&mut self, index: usize, word: &str) -> Option<Item> {
        let is_unsigned = matches!(word, "u8" | "u16");
        let ty = if is_unsigned { type_named(&word.replace('u', "i")) } else { type_named(word) }?;
        require(ty.held().float == (index >= MAX_PARAMETERS))?;
        self.function.prototype.parameters[index] = words::scalar(ty, is_unsigned)?;
        self.typed_parameters.insert(index);
        self.stack.pop();
        Some(Item::Value(Value::Parameter(index)))
    }

    pub(super) fn drop_spare_parameters(&mut self) {
        let end = |start: usize| {
            self.typed_parameters.range(start..start + MAX_PARAMETERS).last().map_or(start, |last| last + 1)
        };
        let (n_integers, parameters) = (end(0), &mut self.function.prototype.parameters);
        parameters.truncate(end(MAX_PARAMETERS));
        parameters.drain(n_integers..MAX_PARAMETERS);
        for value in self.function.values_mut() {
            if let Value::Parameter(index @ MAX_PARAMETERS..) = value {
                *index -= MAX_PARAMETERS - n_integers;
            }
        }
    }
}

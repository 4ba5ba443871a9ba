//! Binds the source's variables to slots and values, without making any node for that.

use brine_middle::debug::{Base, Binding, Path, Piece};
use brine_middle::ir::{Align, OptLevel};
use brine_middle::legalize::types::{Mode, Place};

use super::Translator;
use crate::body::{DebugOperand, DebugRecord};
use crate::error::Result;
use crate::module::constants::ValueId;

const DW_OP_DEREF: u64 = 0x06;
const DW_OP_PLUS_UCONST: u64 = 0x23;
const DW_OP_STACK_VALUE: u64 = 0x9f;
const DW_OP_LLVM_FRAGMENT: u64 = 0x1000;

impl Translator<'_, '_> {
    /// A large argument or result lives behind a pointer, which a debugger needs after its last
    /// use. Only debug metadata says which those are, and that must not change the code. So at
    /// opt-level 0 every pointer among the parameters is stored.
    pub(super) fn keep_pointers(&mut self) -> Result<()> {
        if self.emit.builder.function.opt_level != OptLevel::O0 {
            return Ok(());
        }
        let size = u64::from(self.layout.word().bytes());
        let align = Align::new(size);
        for parameter in (self.body.first_value.0..self.body.first_constant.0).map(ValueId) {
            if self.type_of(parameter) == self.module.types.pointer {
                let (pointer, address) = (self.node(parameter)?, self.new_slot(size, align));
                self.emit.store_node(Place { address, align, mode: Mode::Plain }, pointer);
                self.kept_pointers.push((pointer, address));
            }
        }
        Ok(())
    }

    /// Takes the records that precede the instruction with this index.
    #[inline]
    pub(super) fn bind_variables(
        &mut self,
        records: &mut &[DebugRecord],
        index: u32,
    ) -> Result<()> {
        while let [record, rest @ ..] = records
            && record.before <= index
        {
            self.bind_variable(record)?;
            *records = rest;
        }
        Ok(())
    }

    fn bind_variable(&mut self, record: &DebugRecord) -> Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        let (variable, size) =
            source.variable(&mut self.emit.builder, record.variable, record.location)?;
        let value = match record.operand {
            DebugOperand::Value(value) => Some(value),
            DebugOperand::Metadata(node) => source.describer.value(node)?,
        };
        let mut piece = Piece { variable, start: 0, end: size };
        let mut operations = source.describer.expression(record.expression)?;
        if let [rest @ .., DW_OP_LLVM_FRAGMENT, start, bits] = operations {
            let [start, end] =
                [*start, start.saturating_add(*bits)].map(|bit| (bit / 8).min(size.into()) as u32);
            (piece, operations) = (Piece { variable, start, end }, rest);
        }
        if piece.size() == 0 {
            return Ok(());
        }
        let found = value.and_then(|value| match self.definitions.get(value) {
            Some(&[node]) => {
                let builder = &self.emit.builder;
                let (base, path) = match self.kept_pointers.iter().find(|kept| kept.0 == node) {
                    Some(&(_, slot)) => (slot, Path::default().then_load(0)?),
                    None => (node, Path::default()),
                };
                let extended = follow(path, operations, record.is_declaration);
                let direct = || follow(Path::default(), operations, record.is_declaration);
                let (base, path) =
                    extended.map(|path| (base, path)).or_else(|| Some((node, direct()?)))?;
                let fits = path.loads() > 0 || piece.size() <= builder.ty(base).bytes();
                fits.then(|| Binding::new(builder, piece, base, path))
            }
            _ => {
                let base = Base::Constant(self.constants.integer(value)? as u64);
                let is_plain = operations.is_empty() && !record.is_declaration;
                is_plain.then_some(Binding { piece, base, path: Path::default() })
            }
        });
        let binding = found.unwrap_or(Binding::lost(piece));
        match record.is_declaration {
            true => self.emit.builder.add_home(binding),
            false => self.emit.builder.rebind(binding),
        }
        Ok(())
    }
}

/// Extends a path by a `DIExpression`, which yields the variable's address or else its value.
fn follow(mut path: Path, mut operations: &[u64], is_address: bool) -> Option<Path> {
    let mut offset = 0i64;
    loop {
        operations = match operations {
            [] if is_address => return path.then_load(offset),
            [] | [DW_OP_STACK_VALUE] if offset == 0 && !is_address => return Some(path),
            [DW_OP_STACK_VALUE] if path.loads() == 0 && !is_address => {
                return path.after_adding(offset);
            }
            [DW_OP_PLUS_UCONST, bytes, rest @ ..] => {
                offset = offset.checked_add_unsigned(*bytes)?;
                rest
            }
            [DW_OP_DEREF, rest @ ..] if is_address => {
                path = path.then_load(std::mem::take(&mut offset))?;
                rest
            }
            _ => return None,
        }
    }
}

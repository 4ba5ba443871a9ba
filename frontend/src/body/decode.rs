//! Decodes a FUNCTION block.

mod operands;

use super::{Access, Annotations, BasicBlock, BlockId, Body, Call, DebugLocation, Instruction};
use super::{DebugOperand, DebugRecord, Exchange, List, Op, annotations, append};
use crate::bitstream::{Block, Entry, Fields, alignment, signed};
use crate::error::{Result, damaged, ensure, unknown, unsupported};
use crate::module::ParsedModule;
use crate::module::constants::{Constants, ValueId};
use crate::module::metadata::{self, MetadataId, Table};
use crate::module::types::{FunctionType, TypeId, TypeKind, Types};

const CONSTANTS_BLOCK: u32 = 11;
const NAMES_BLOCK: u32 = 14;
const ATTACHMENT_BLOCK: u32 = 16;
const USE_ORDER_BLOCK: u32 = 18;

/// The codes of a function's records.
mod code {
    pub const DECLARE_BLOCKS: u32 = 1;
    pub const BINARY: u32 = 2;
    pub const CAST: u32 = 3;
    pub const EXTRACT_ELEMENT: u32 = 6;
    pub const INSERT_ELEMENT: u32 = 7;
    pub const SHUFFLE: u32 = 8;
    pub const RETURN: u32 = 10;
    pub const BRANCH: u32 = 11;
    pub const SWITCH: u32 = 12;
    pub const INVOKE: u32 = 13;
    pub const UNREACHABLE: u32 = 15;
    pub const PHI: u32 = 16;
    pub const ALLOCA: u32 = 19;
    pub const LOAD: u32 = 20;
    pub const VA_ARG: u32 = 23;
    pub const EXTRACT_VALUE: u32 = 26;
    pub const INSERT_VALUE: u32 = 27;
    pub const COMPARE: u32 = 28;
    pub const SELECT: u32 = 29;
    pub const INDIRECT_BRANCH: u32 = 31;
    pub const SAME_LOCATION: u32 = 33;
    pub const CALL: u32 = 34;
    pub const LOCATION: u32 = 35;
    pub const FENCE: u32 = 36;
    pub const RESUME: u32 = 39;
    pub const ATOMIC_LOAD: u32 = 41;
    pub const ADDRESS: u32 = 43;
    pub const STORE: u32 = 44;
    pub const ATOMIC_STORE: u32 = 45;
    pub const COMPARE_EXCHANGE: u32 = 46;
    pub const LANDING_PAD: u32 = 47;
    pub const FIRST_FUNCLET: u32 = 48;
    pub const LAST_FUNCLET: u32 = 52;
    pub const OPERAND_BUNDLE: u32 = 55;
    pub const NEGATE: u32 = 56;
    pub const CALL_BRANCH: u32 = 57;
    pub const FREEZE: u32 = 58;
    pub const READ_MODIFY_WRITE: u32 = 59;
    pub const BLOCK_ADDRESS_USERS: u32 = 60;
    pub const DEBUG_VALUE: u32 = 61;
    pub const DEBUG_DECLARE: u32 = 62;
    pub const DEBUG_SIMPLE_VALUE: u32 = 64;
    pub const LAST_DEBUG_RECORD: u32 = 66;
}

/// Decodes the body in `block`, of a function of type `signature`.
pub fn decode<'a>(
    module: &ParsedModule<'a>,
    block: Block,
    signature: &FunctionType,
    wants_locations: bool,
) -> Result<Body<'a>> {
    // A guess that saves growing the vectors; debug information makes it too large.
    let estimate = ((block.end - block.start) / 48).min(1 << 16);
    let first_value = module.value_count() as u32;
    let mut value_types = Vec::with_capacity(estimate + signature.parameters.len());
    value_types.extend(&signature.parameters);
    let body = Body {
        blocks: Vec::new(),
        instructions: Vec::with_capacity(estimate),
        first_value: ValueId(first_value),
        first_constant: ValueId(first_value + value_types.len() as u32),
        value_types,
        constants: Constants::default(),
        locations: Vec::new(),
        debug_records: Vec::new(),
        metadata: Table::default(),
        subprogram: None,
        annotations: vec![Annotations::default()],
        value_pool: Vec::with_capacity(estimate),
        block_pool: Vec::with_capacity(estimate / 4),
        number_pool: Vec::new(),
    };
    let decoder = Decoder {
        module,
        types: &module.types,
        body,
        result_type: signature.result,
        block_count: 0,
        forward_references: Vec::new(),
        has_bundle: false,
    };
    decoder.run(block, wants_locations)
}

struct Decoder<'m, 'a> {
    module: &'m ParsedModule<'a>,
    types: &'m Types,
    body: Body<'a>,
    result_type: TypeId,
    block_count: u64,
    /// Values used before their definition, with the types assumed.
    forward_references: Vec<(ValueId, TypeId)>,
    /// Whether the next call has operand bundles.
    has_bundle: bool,
}

impl<'a> Decoder<'_, 'a> {
    fn run(mut self, block: Block, wants_locations: bool) -> Result<Body<'a>> {
        let module = self.module;
        let mut cursor = module.enter(block);
        let mut record = Vec::with_capacity(32);
        let (mut metadata, mut attachments) = (None, None);
        loop {
            match cursor.next()? {
                Entry::End => break,
                Entry::Block(inner) => match inner.id {
                    CONSTANTS_BLOCK => {
                        let body = &mut self.body;
                        let is_first = body.instructions.is_empty() && body.constants.len() == 0;
                        ensure!(is_first, "a function's constants are misplaced");
                        body.constants.read(module.enter(inner), self.types, &mut record)?;
                        body.value_types.extend(body.constants.types());
                    }
                    metadata::BLOCK => metadata = Some(inner),
                    ATTACHMENT_BLOCK => attachments = Some(inner),
                    NAMES_BLOCK | USE_ORDER_BLOCK => {}
                    id => return Err(unknown!("block {id} of a function")),
                },
                Entry::Record(layout) => {
                    let code = cursor.record(layout, &mut record)?;
                    let mut fields = Fields::new(&record);
                    match code {
                        code::LOCATION | code::SAME_LOCATION if !wants_locations => {}
                        code::LOCATION => self.location(fields)?,
                        code::SAME_LOCATION => self.attach_last_location(),
                        code::DEBUG_VALUE | code::DEBUG_DECLARE | code::DEBUG_SIMPLE_VALUE
                            if wants_locations =>
                        {
                            self.debug_record(code, fields)?
                        }
                        code::DEBUG_VALUE..=code::LAST_DEBUG_RECORD => {}
                        code::OPERAND_BUNDLE => self.has_bundle = true,
                        code::DECLARE_BLOCKS if self.block_count == 0 => {
                            self.block_count = fields.next()?;
                            self.body.blocks.reserve(self.block_count.min(1 << 16) as usize);
                        }
                        _ => self.instruction(code, fields)?,
                    }
                }
            }
        }
        let body = &self.body;
        let ended = body.blocks.last().map(|last| last.instructions.end as usize);
        let is_whole =
            body.blocks.len() as u64 == self.block_count && ended == Some(body.instructions.len());
        ensure!(is_whole, "a function's blocks are incomplete");
        for &(value, ty) in &self.forward_references {
            ensure!(self.type_of(value) == Some(ty), "value {} is misused", value.0);
        }
        if wants_locations {
            self.body.metadata = Table::read(module, metadata.take())?;
        }
        if let Some(block) = attachments {
            annotations::read(module, &mut self.body, block, metadata)?;
        }
        Ok(self.body)
    }

    fn location(&mut self, mut fields: Fields) -> Result<()> {
        let (line, column) = (fields.next()? as u32, fields.next()? as u32);
        let scope = MetadataId::optional(fields.next()?);
        let scope = scope.ok_or_else(|| damaged!("a location has no scope"))?;
        let inlined_at = MetadataId::optional(fields.next()?);
        self.body.locations.push(DebugLocation { line, column, scope, inlined_at });
        self.attach_last_location();
        Ok(())
    }

    /// A record is written after the instruction that it stands before.
    fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let mut node = || fields.next().map(|id| MetadataId(id as u32));
        let (location, variable, expression) = (node()?, node()?, node()?);
        let operand = match code {
            code::DEBUG_SIMPLE_VALUE => DebugOperand::Value(self.relative(&mut fields)?),
            _ => DebugOperand::Metadata(node()?),
        };
        self.body.debug_records.push(DebugRecord {
            before: self.body.instructions.len().saturating_sub(1) as u32,
            is_declaration: code == code::DEBUG_DECLARE,
            location,
            variable,
            expression,
            operand,
        });
        Ok(())
    }

    fn attach_last_location(&mut self) {
        if let Some(instruction) = self.body.instructions.last_mut() {
            instruction.location = self.body.locations.len() as u32;
        }
    }

    #[inline]
    fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let first_successor = self.body.block_pool.len() as u32;
        let is_terminator = matches!(
            code,
            code::RETURN
                | code::BRANCH
                | code::SWITCH
                | code::INVOKE
                | code::CALL_BRANCH
                | code::RESUME
                | code::UNREACHABLE
        );
        let (op, ty) = if is_terminator {
            self.terminator(code, &mut fields)?
        } else {
            self.operation(code, &mut fields)?
        };
        let result = self.next_value();
        let body = &mut self.body;
        body.instructions.push(Instruction { op, ty, result, location: 0, annotations: 0 });
        if ty != self.types.void {
            body.value_types.push(ty);
        }
        if is_terminator {
            let start = body.blocks.last().map_or(0, |last| last.instructions.end);
            body.blocks.push(BasicBlock {
                instructions: List { start, end: body.instructions.len() as u32 },
                successors: List { start: first_successor, end: body.block_pool.len() as u32 },
            });
        }
        Ok(())
    }

    #[inline]
    fn operation(&mut self, code: u32, fields: &mut Fields) -> Result<(Op, TypeId)> {
        let types = self.types;
        Ok(match code {
            code::BINARY => {
                let (left, ty) = self.typed_operand(fields)?;
                let right = self.operand(fields, ty)?;
                let (opcode, flags) = (fields.next()? as u8, fields.or_zero() as u8);
                (Op::Binary { opcode, flags, left, right }, ty)
            }
            code::NEGATE => {
                let (operand, ty) = self.typed_operand(fields)?;
                (Op::Negate(operand), ty)
            }
            code::FREEZE => {
                let (operand, ty) = self.typed_operand(fields)?;
                (Op::Freeze(operand), ty)
            }
            code::CAST => {
                let (operand, _) = self.typed_operand(fields)?;
                let ty = types.id(fields.next()?)?;
                let (opcode, flags) = (fields.next()? as u8, fields.or_zero() as u8);
                (Op::Cast { opcode, flags, operand }, ty)
            }
            code::COMPARE => {
                let (left, ty) = self.typed_operand(fields)?;
                let right = self.operand(fields, ty)?;
                (Op::Compare { predicate: fields.next()? as u8, left, right }, self.mask_type(ty)?)
            }
            code::SELECT => {
                let (if_true, ty) = self.typed_operand(fields)?;
                let if_false = self.operand(fields, ty)?;
                let (condition, condition_type) = self.typed_operand(fields)?;
                let fits =
                    condition_type == types.boolean || condition_type == self.mask_type(ty)?;
                ensure!(fits, "a condition is no `i1`");
                (Op::Select { condition, if_true, if_false }, ty)
            }
            code::ADDRESS => self.address(fields)?,
            code::EXTRACT_VALUE => {
                let (aggregate, outer) = self.typed_operand(fields)?;
                let (indices, ty) = self.indices(fields, outer)?;
                (Op::ExtractValue { aggregate, indices }, ty)
            }
            code::INSERT_VALUE => {
                let (aggregate, outer) = self.typed_operand(fields)?;
                let (value, ty) = self.typed_operand(fields)?;
                let (indices, member) = self.indices(fields, outer)?;
                ensure!(ty == member, "an inserted value has the wrong type");
                (Op::InsertValue { aggregate, value, indices }, outer)
            }
            code::EXTRACT_ELEMENT => {
                let (vector, ty) = self.vector_operand(fields)?;
                let (index, _) = self.typed_operand(fields)?;
                (Op::ExtractElement { vector, index }, types.scalar(ty))
            }
            code::INSERT_ELEMENT => {
                let (vector, ty) = self.vector_operand(fields)?;
                let value = self.operand(fields, types.scalar(ty))?;
                let (index, _) = self.typed_operand(fields)?;
                (Op::InsertElement { vector, value, index }, ty)
            }
            code::SHUFFLE => {
                let (left, ty) = self.vector_operand(fields)?;
                let right = self.operand(fields, ty)?;
                let (mask, mask_type) = self.vector_operand(fields)?;
                let lanes = types.lanes(mask_type).unwrap_or(0);
                (Op::Shuffle { left, right, mask }, types.vector(lanes, types.scalar(ty))?)
            }
            code::PHI => self.phi(fields)?,
            code::CALL => {
                const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
                const NO_SIGNED_ZEROS: u64 = 1 << 3;
                let (attributes, marks) = (fields.next()?, fields.next()?);
                let flags = if marks & HAS_FAST_MATH_FLAGS != 0 { fields.next()? } else { 0 };
                let (call, ty) = self.call(attributes, marks >> 1, fields)?;
                let is_must_tail = marks & 1 << 14 != 0;
                let ignores_sign_of_zero = flags & NO_SIGNED_ZEROS != 0;
                (Op::Call(Call { is_must_tail, ignores_sign_of_zero, ..call }), ty)
            }
            code::LANDING_PAD => self.landing_pad(fields)?,
            _ => self.memory_operation(code, fields)?,
        })
    }

    #[inline]
    fn memory_operation(&mut self, code: u32, fields: &mut Fields) -> Result<(Op, TypeId)> {
        let types = self.types;
        let access = |address, align: u64, volatile: u64, ordering: u64| -> Result<Access> {
            let align = alignment(align)?.unwrap_or(1);
            Ok(Access { address, align, is_volatile: volatile != 0, ordering: ordering as u8 })
        };
        Ok(match code {
            code::ALLOCA => {
                let (element, count_type) = (types.id(fields.next()?)?, types.id(fields.next()?)?);
                let count = self.check(ValueId(fields.next()? as u32), count_type)?;
                let packed = fields.next()?;
                let align = alignment(packed & 31 | (packed >> 8 & 7) << 5)?;
                let align = align.unwrap_or(types[element].align);
                (Op::Alloca { element, count, align }, types.pointer)
            }
            code::LOAD | code::ATOMIC_LOAD => {
                let (address, ty) = (self.pointer_operand(fields)?, types.id(fields.next()?)?);
                (Op::Load(access(address, fields.next()?, fields.next()?, fields.or_zero())?), ty)
            }
            code::STORE | code::ATOMIC_STORE => {
                let (address, (value, _)) =
                    (self.pointer_operand(fields)?, self.typed_operand(fields)?);
                let access = access(address, fields.next()?, fields.next()?, fields.or_zero())?;
                (Op::Store(access, value), types.void)
            }
            code::COMPARE_EXCHANGE => {
                let address = self.pointer_operand(fields)?;
                let (expected, ty) = self.typed_operand(fields)?;
                let new = self.operand(fields, ty)?;
                let &[volatile, success, _scope, failure, weak, align, ..] = fields.rest() else {
                    return Err(damaged!("a record is too short"));
                };
                let access = access(address, align, volatile, success)?;
                let exchange = Exchange {
                    access,
                    expected,
                    new,
                    failure_ordering: failure as u8,
                    is_weak: weak != 0,
                };
                (Op::CompareExchange(exchange), types.with_flag(ty)?)
            }
            code::READ_MODIFY_WRITE => {
                let (address, (value, ty)) =
                    (self.pointer_operand(fields)?, self.typed_operand(fields)?);
                let &[opcode, volatile, ordering, _scope, align, ..] = fields.rest() else {
                    return Err(damaged!("a record is too short"));
                };
                let access = access(address, align, volatile, ordering)?;
                (Op::ReadModifyWrite { access, opcode: opcode as u8, value }, ty)
            }
            code::FENCE => {
                let (ordering, is_single_thread) = (fields.next()? as u8, fields.next()? == 0);
                (Op::Fence { ordering, is_single_thread }, types.void)
            }
            code::VA_ARG => return Err(unsupported!("the instruction `va_arg`")),
            code::INDIRECT_BRANCH | code::BLOCK_ADDRESS_USERS => {
                return Err(unsupported!("the instruction `indirectbr`"));
            }
            code::FIRST_FUNCLET..=code::LAST_FUNCLET => {
                return Err(unsupported!("Windows exception handling (`cleanuppad` and its kin)"));
            }
            _ => return Err(unknown!("record {code} of a function")),
        })
    }

    #[inline]
    fn terminator(&mut self, code: u32, fields: &mut Fields) -> Result<(Op, TypeId)> {
        let op = match code {
            code::RETURN => {
                let value =
                    if fields.is_empty() { None } else { Some(self.typed_operand(fields)?) };
                let ty = value.map_or(self.types.void, |value| value.1);
                ensure!(ty == self.result_type, "a function returns the wrong type");
                Op::Return(value.map(|value| value.0))
            }
            code::BRANCH if fields.rest().len() == 1 => {
                self.successor(fields)?;
                Op::Jump
            }
            code::BRANCH => {
                self.successor(fields)?;
                self.successor(fields)?;
                Op::Branch(self.operand(fields, self.types.boolean)?)
            }
            code::SWITCH => {
                let ty = self.types.id(fields.next()?)?;
                let value = self.operand(fields, ty)?;
                self.successor(fields)?;
                let start = self.body.value_pool.len();
                while let Some(case) = fields.optional() {
                    let case = self.check(ValueId(case as u32), ty)?;
                    self.body.value_pool.push(case);
                    self.successor(fields)?;
                }
                Op::Switch { value, cases: self.values_since(start) }
            }
            code::INVOKE => {
                let (attributes, convention) = (fields.next()?, fields.next()?);
                self.successor(fields)?;
                self.successor(fields)?;
                let (call, ty) = self.call(attributes, convention, fields)?;
                return Ok((Op::Invoke(call), ty));
            }
            code::CALL_BRANCH => {
                let (attributes, marks) = (fields.next()?, fields.next()?);
                self.successor(fields)?;
                for _ in 0..fields.next()? {
                    self.successor(fields)?;
                }
                let (call, ty) = self.call(attributes, marks >> 1, fields)?;
                return Ok((Op::CallBranch(call), ty));
            }
            code::RESUME => Op::Resume(self.typed_operand(fields)?.0),
            _ => Op::Unreachable,
        };
        Ok((op, self.types.void))
    }

    fn call(
        &mut self,
        attributes: u64,
        convention: u64,
        fields: &mut Fields,
    ) -> Result<(Call, TypeId)> {
        let attributes = self.module.attributes.id(attributes)?;
        let function_type = self.types.id(fields.next()?)?;
        let function = self.types.function(function_type)?;
        let callee = self.pointer_operand(fields)?;
        let start = self.body.value_pool.len();
        for &ty in &function.parameters {
            // Metadata has numbers of its own, and only intrinsics that are dropped take it.
            if let TypeKind::Metadata = self.types[ty].kind {
                fields.next()?;
                continue;
            }
            let argument = self.operand(fields, ty)?;
            self.body.value_pool.push(argument);
        }
        while function.is_variadic && !fields.is_empty() {
            let (argument, _) = self.typed_operand(fields)?;
            self.body.value_pool.push(argument);
        }
        let call = Call {
            callee,
            function_type,
            attributes,
            arguments: self.values_since(start),
            convention: (convention & 0x3ff) as u16,
            is_must_tail: false,
            ignores_sign_of_zero: false,
            has_bundle: std::mem::take(&mut self.has_bundle),
        };
        Ok((call, function.result))
    }

    fn address(&mut self, fields: &mut Fields) -> Result<(Op, TypeId)> {
        let (flags, element) = (fields.next()? as u8, self.types.id(fields.next()?)?);
        let start = self.body.value_pool.len();
        let (base, mut ty) = self.typed_operand(fields)?;
        ensure!(self.types.scalar(ty) == self.types.pointer, "an address is no pointer");
        self.body.value_pool.push(base);
        while !fields.is_empty() {
            let (index, index_type) = self.typed_operand(fields)?;
            self.body.value_pool.push(index);
            if let Some(lanes) = self.types.lanes(index_type) {
                ty = self.types.vector(lanes, self.types.pointer)?;
            }
        }
        Ok((Op::Address { flags, element, operands: self.values_since(start) }, ty))
    }

    fn phi(&mut self, fields: &mut Fields) -> Result<(Op, TypeId)> {
        let ty = self.types.id(fields.next()?)?;
        let (first_value, start) = (self.body.value_pool.len(), self.body.block_pool.len() as u32);
        // An odd field at the end holds fast-math flags.
        while fields.rest().len() >= 2 {
            let distance = signed(fields.next()?) as u32;
            let value = self.check(ValueId(self.next_value().0.wrapping_sub(distance)), ty)?;
            self.body.value_pool.push(value);
            self.successor(fields)?;
        }
        let blocks = List { start, end: self.body.block_pool.len() as u32 };
        Ok((Op::Phi { values: self.values_since(first_value), blocks }, ty))
    }

    fn landing_pad(&mut self, fields: &mut Fields) -> Result<(Op, TypeId)> {
        const CATCH: u64 = 0;
        let (ty, _is_cleanup) = (self.types.id(fields.next()?)?, fields.next()?);
        let start = self.body.value_pool.len();
        let mut has_filter = false;
        for _ in 0..fields.next()? {
            let (kind, (value, clause_type)) = (fields.next()?, self.typed_operand(fields)?);
            if kind == CATCH {
                self.body.value_pool.push(value);
            } else if self.types[clause_type].size == 0 {
                has_filter = true;
            } else {
                return Err(unsupported!("a landing pad that filters by type"));
            }
        }
        Ok((Op::LandingPad { catches: self.values_since(start), has_filter }, ty))
    }

    /// Takes the remaining fields as a path into an aggregate, and finds the type at its end.
    fn indices(&mut self, fields: &Fields, outer: TypeId) -> Result<(List, TypeId)> {
        let inner = fields.rest().iter().try_fold(outer, |ty, &index| {
            ensure!(self.types.lanes(ty).is_none(), "a vector is used as an aggregate");
            Ok(self.types.member(ty, u64::from(index as u32))?.ty)
        })?;
        let indices = fields.rest().iter().map(|&index| index as u32);
        Ok((append(&mut self.body.number_pool, indices), inner))
    }

    /// The type of the result of comparing two values of type `ty`.
    fn mask_type(&self, ty: TypeId) -> Result<TypeId> {
        let boolean = self.types.boolean;
        self.types.lanes(ty).map_or(Ok(boolean), |lanes| self.types.vector(lanes, boolean))
    }

    #[inline]
    fn successor(&mut self, fields: &mut Fields) -> Result<()> {
        let block = fields.next()?;
        ensure!(block < self.block_count, "block {block} is not defined");
        self.body.block_pool.push(BlockId(block as u32));
        Ok(())
    }

    fn values_since(&self, start: usize) -> List {
        List { start: start as u32, end: self.body.value_pool.len() as u32 }
    }
}

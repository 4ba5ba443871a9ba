//! Addressing modes, and the addresses of symbols and thread locals.
//!
//! An address that only the linker knows is a literal. Where the image may move, the literal is a
//! distance from the code.

use brine_backend_common::backend::{ImageKind, TlsModel};
use brine_backend_common::select::Select;
use brine_middle::{Align, BlockId, Graph, Helper, NodeId, Op, SymbolId};
use brine_platform::relocation::{RelocationKind, arm};
use rustc_hash::FxHashMap;

use super::{Made, Selector};
use crate::encode::has_offset;
use crate::features::Feature;
use crate::inst::opcodes::READ_THREAD;
use crate::inst::{Address, AluOp, Base, Inst, Literal};
use crate::registers::{Reg, STACK};
use crate::{Error, Result, Symbol};

/// The room that is expected for spills and outgoing arguments, between `sp` and the slots.
const BELOW_SLOTS: i32 = 96;

/// How many accesses in a block go to the same 32 bytes, counted from the same base.
pub type FarFields = FxHashMap<(BlockId, NodeId, i64), u32>;

pub fn far_fields(graph: &Graph) -> FarFields {
    let mut counts = FarFields::default();
    for access in graph.nodes().filter(|&node| matches!(graph.op(node), Op::Load(_) | Op::Store(_)))
    {
        if let Some((base, offset @ 32..256)) =
            graph.as_op_const(graph.input(access, 1), Op::Offset)
        {
            *counts.entry((graph.block(access), base, offset as i64 / 32)).or_default() += 1;
        }
    }
    counts
}

impl Selector<'_> {
    fn slot_address(&self, (base, offset): (NodeId, i64)) -> Option<Address> {
        let Op::Slot(slot) = self.graph.op(base) else { return None };
        Some(Address::in_frame(
            Base::Slots,
            (self.slots.offset(slot) as i32).wrapping_add(offset as i32),
        ))
    }

    /// The address `node` in a register, if it lies in a slot or a symbol.
    pub(super) fn constant_address(&mut self, node: NodeId) -> Option<Reg> {
        self.constant_sum(self.graph.split_address(node))
    }

    fn constant_sum(&mut self, (base, offset): (NodeId, i64)) -> Option<Reg> {
        if let Some(address) = self.slot_address((base, offset)) {
            return Some(self.materialise(address));
        }
        let is_static = self.is_bare_metal && self.options.image == ImageKind::FixedExecutable;
        let (symbol, is_near, start) = match self.graph.op(base) {
            Op::Address(id) => (Symbol::Symbol(id), is_static || self.symbols.is_near(id), 0),
            Op::WeakAddress(id) => (Symbol::Symbol(id), is_static, 0),
            Op::Helper(helper) => (Symbol::Helper(helper), is_static, 0),
            Op::Table => (Symbol::LookupTables, true, self.lookup_table(base)),
            _ => return None,
        };
        if !is_near {
            let entry = Literal::Linked { kind: RelocationKind::GOT_32, symbol, addend: 0 };
            return (offset == 0).then(|| self.compute(|dst| Inst::LookUp { dst, entry }));
        }
        Some(self.literal(Literal::near(
            self.options,
            symbol,
            (offset as i32).wrapping_add(start as i32),
        )))
    }

    /// The operand for the block at `node`. Its offset may be any.
    pub(super) fn based_address(&mut self, node: NodeId, align: Align) -> Address {
        let graph = self.graph;
        if let Some(address) = self.slot_address(graph.split_address(node)) {
            return address;
        }
        // Reading a variable's old value once the new one exists would cost a copy.
        let is_sum = matches!(graph.op(node), Op::Add | Op::Offset) && !self.uses(node).feeds_phi;
        let offset = is_sum.then(|| graph.as_signed_const(graph.input(node, 1))).flatten();
        let reach = match (self.is_thumb2, graph.is_constant(node)) {
            (true, false) => -255..4096,
            (false, false) => 0..256,
            (_, true) => 0..128,
        };
        let (base, offset) =
            match (graph.as_const(node), offset.filter(|offset| reach.contains(offset))) {
                // The registers of one device share a base.
                (Some(value), _) => {
                    let offset = value as u32 & (32 * align.bytes().min(4) as u32 - 1);
                    (self.integer(value as u32 - offset), offset.into())
                }
                (_, Some(offset @ 32..)) if self.has_neighbours(node, offset, align) => {
                    let (base, far) = (self.reg(graph.input(node, 0)), offset & !31);
                    let what = Made::Displaced { base, by: far as u32, block: self.block };
                    (
                        self.remembered(what, |s| s.alu_constant(AluOp::Add, base, far as u32)),
                        offset - far,
                    )
                }
                (_, Some(offset)) => (self.reg(graph.input(node, 0)), offset),
                _ => (self.reg(node), 0),
            };
        Address { is_aligned: align.bytes() >= 4, ..Address::at(base, offset as i32) }
    }

    /// Whether Thumb-1 cannot reach the field at `node`, nor enough others nearby to give them a base.
    fn has_neighbours(&self, node: NodeId, offset: i64, align: Align) -> bool {
        let key = (self.block, self.graph.input(node, 0), offset / 32);
        offset >= 32 * align.bytes().min(4) as i64
            && self.far_fields.get(&key).is_some_and(|&count| count >= 3)
    }

    /// The operand for one access at `node`, which may have an index unless it is a float's.
    pub(super) fn address(&mut self, node: NodeId, align: Align, is_general: bool) -> Address {
        let graph = self.graph;
        if is_general && let Some(address) = self.element_of_constant(node) {
            return address;
        }
        let may_index = is_general
            && matches!(graph.op(node), Op::Add | Op::Offset)
            && !graph.is_constant(node)
            && graph.as_const(graph.input(node, 1)).is_none()
            && graph.use_count(node) <= 2
            && !self.uses(node).feeds_phi
            && !self.is_hoisted(node);
        if !may_index {
            return self.based_address(node, align);
        }
        let (base, index) = self.foldable_last(graph.operands(node));
        let base = self.reg(base);
        self.indexed(base, index, node)
    }

    /// Matches `array + index + offset` for an array in a slot or a symbol. No mode adds all three,
    /// but the first and the last make another constant.
    fn element_of_constant(&mut self, node: NodeId) -> Option<Address> {
        let (graph, (sum, offset)) = (self.graph, self.graph.split_address(node));
        let is_sole = sum != node && graph.use_count(node) == 1 && self.is_sole(sum, Op::Offset);
        let (array, index) = (is_sole && self.hoists_constants()).then(|| graph.operands(sum))?;
        let base = self.constant_sum((array, offset))?;
        Some(self.indexed(base, index, sum))
    }

    /// The operand for `sum`, which adds `index` to `base`.
    fn indexed(&mut self, base: Reg, index: NodeId, sum: NodeId) -> Address {
        let graph = self.graph;
        let is_worthwhile =
            !self.is_for_size() || graph.use_count(index) == 1 && graph.use_count(sum) == 1;
        let (index, shift) = match graph.as_op_const(index, Op::Shl) {
            Some((x, count @ 1..=3))
                if self.is_thumb2 && is_worthwhile && !self.is_hoisted(index) =>
            {
                (x, count)
            }
            _ => (index, 0),
        };
        Address { index: Some((self.reg(index), shift as u8)), ..Address::at(base, 0) }
    }

    /// The same address in a form that an access of `bytes` to `reg` has. Where one in the frame turns
    /// out to be too far after all, emission finds a way.
    pub(super) fn within_reach(&mut self, address: Address, reg: Reg, bytes: u8) -> Address {
        let is_in_frame = !matches!(address.base, Base::Reg(base) if base != STACK);
        let margin = if address.base == Base::Slots { BELOW_SLOTS } else { 0 };
        let fits =
            |is_on_stack, offset| has_offset(self.is_thumb2, reg, bytes, is_on_stack, offset);
        if address.index.is_some() || fits(is_in_frame, address.offset.saturating_add(margin)) {
            return address;
        }
        if !is_in_frame && !self.is_thumb2 {
            return Address {
                index: Some((self.integer(address.offset as u32), 0)),
                offset: 0,
                ..address
            };
        }
        let near = address.offset & (32 * i32::from(bytes.min(4)) - 1);
        let near = if fits(false, near) { near } else { 0 };
        let base = self.materialise(address.plus(-near));
        Address { base: Base::Reg(base), offset: near, ..address }
    }

    pub(super) fn materialise(&mut self, address: Address) -> Reg {
        match address.base {
            Base::Reg(base) if base.is_virtual() => {
                self.alu_constant(AluOp::Add, base, address.offset as u32)
            }
            _ => {
                let address = Address::in_frame(address.base, address.offset);
                self.remembered(Made::Address(address), |s| {
                    s.compute(|dst| Inst::Address { dst, address })
                })
            }
        }
    }

    /// The alignment of an access at `node`. Of slots and symbols more may be known than was promised.
    pub(super) fn alignment(&self, node: NodeId, promised: Align) -> Align {
        let (base, offset) = self.graph.split_address(node);
        let (known, offset) = match (self.slot_address((base, offset)), self.graph.op(base)) {
            (Some(address), _) => (4, address.offset.into()),
            (_, Op::Address(symbol)) => (self.symbols.alignment(symbol).max(1), offset),
            _ => return promised,
        };
        promised.max(Align::new(known.into()).at_offset(offset as u64))
    }

    /// The address of the running thread's instance of `id`.
    pub(super) fn thread_local(&mut self, id: SymbolId) -> Result<Reg> {
        if !self.has(Feature::Application) {
            return Err(Error::unsupported("a thread local on Cortex-M"));
        }
        let word = |kind| Literal::Linked { kind, symbol: Symbol::Symbol(id), addend: 0 };
        let offset = match self.tls_model(id) {
            TlsModel::LocalExec => self.literal(word(arm::TLS_LOCAL_EXEC)),
            TlsModel::InitialExec => {
                self.compute(|dst| Inst::LookUp { dst, entry: word(arm::TLS_INITIAL_EXEC) })
            }
            TlsModel::GeneralDynamic => {
                let index = self.literal(word(arm::TLS_GENERAL_DYNAMIC));
                return Ok(self.helper(Helper::TlsGetAddr, &[index])[0]);
            }
            TlsModel::MachODescriptor => unreachable!("Arm has only ELF"),
        };
        let thread = self.operate(&READ_THREAD, &[], 0);
        Ok(self.alu(AluOp::Add, thread, offset))
    }
}

//! Hands the selected code to the shared register allocator, and reads its choices back.

use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::mir::{self, Block, Operand, RegisterFile, VReg};
use brine_backend_common::regalloc::{self, Allocation, Loc};
use brine_middle::{Graph, Location, LocationId, OptLevel, SymbolId};
use smallvec::SmallVec;

use crate::convention::preserved_by;
use crate::emit::{Frame, FrameNeeds};
use crate::features::{Feature, Features};
use crate::inst::{Address, Base, Inst, Length, Role, Visitor};
use crate::machine::{FunctionData, MachineCode};
use crate::registers::{Reg, allocation_order};
use crate::{Error, Options, Result};

/// A function whose registers and frame are settled, and which only needs encoding.
pub struct Allocated {
    pub(crate) function: mir::Function<Placed, LocationId>,
    pub(crate) allocation: Allocation,
    pub(crate) frame: Frame,
    pub(crate) data: FunctionData,
    pub(crate) has_avx: bool,
    /// Whether the upper halves of vector registers may be in use, which slows legacy SSE code.
    pub(crate) uses_wide_vectors: bool,
    pub(crate) opt_level: OptLevel,
    pub(crate) align: u32,
    pub(crate) personality: Option<SymbolId>,
    pub(crate) locations: Vec<Location>,
    pub(crate) with_listing: bool,
}

/// An instruction of the machine IR. Its own operands come first, and then its [`Inst::Extra`]s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Placed {
    pub inst: Inst,
    /// Whether it passes on a vector of more than 128 bits.
    pub passes_wide_vector: bool,
}

impl Allocated {
    pub(crate) fn new(
        graph: &Graph,
        slots: &SlotLayout,
        mut code: MachineCode,
        options: &Options,
    ) -> Result<Allocated> {
        let attributes = &graph.function;
        let mut translation = Translation::new(&mut code);
        translation.run(&code);
        let Translation { mut function, uses_wide_vectors, makes_calls, .. } = translation;
        let needs = FrameNeeds {
            slots_size: slots.size,
            slots_align: slots.align,
            outgoing_size: code.data.outgoing_size,
            outgoing_align: code.data.outgoing_align,
            makes_calls: makes_calls || code.data.assemblies.iter().any(|asm| asm.uses_stack),
            preserved: preserved_by(&attributes.signature)?,
        };
        // Rust promises assembly that no operand is in `rbp`.
        let reserves_rbp = needs.has_frame_pointer(attributes) || !code.data.assemblies.is_empty();
        let order = allocation_order(!reserves_rbp);
        let registers = RegisterFile { order: &order, callee_saved: needs.preserved };
        let allocation = regalloc::allocate(&mut function, &registers, options.verify)
            .map_err(|error| Error(error.to_string()))?;
        let is_compact = attributes.opt_level.is_for_size() || attributes.cold;
        Ok(Allocated {
            frame: Frame::new(attributes, needs, &allocation)?,
            function,
            allocation,
            data: code.data,
            has_avx: Features::from(attributes.features).has(Feature::Avx),
            uses_wide_vectors,
            opt_level: attributes.opt_level,
            align: (attributes.align.bytes() as u32).max(if is_compact { 1 } else { 16 }),
            personality: attributes.personality,
            locations: graph.locations.clone(),
            with_listing: options.listing,
        })
    }

    /// `inst` with the registers and spill slots in `locs`.
    pub(crate) fn resolve(&self, mut inst: Inst, locs: &[Loc]) -> Inst {
        inst.visit(&mut Rewriter(locs.iter()));
        inst
    }
}

/// The address of a spill slot.
pub(crate) fn spill_address(offset: u32) -> Address {
    Address::new(Base::Spills).plus(offset as i32)
}

struct Rewriter<'a>(std::slice::Iter<'a, Loc>);

impl Visitor for Rewriter<'_> {
    fn register(&mut self, reg: &mut Reg, _: Role) {
        *reg = self.0.next().expect("each operand has a location").reg().into();
    }

    fn spillable(&mut self, reg: &mut Reg) -> Option<Address> {
        match *self.0.next().expect("each operand has a location") {
            Loc::Spill(offset) => return Some(spill_address(offset)),
            Loc::Reg(physical) => *reg = physical.into(),
        }
        None
    }
}

/// Builds the machine IR.
struct Translation {
    function: mir::Function<Placed, LocationId>,
    vregs: Vec<Option<VReg>>,
    /// Each block's place in the layout, unless it is unreachable.
    positions: Vec<Option<Block>>,
    operands: Vec<Operand>,
    uses_wide_vectors: bool,
    makes_calls: bool,
}

impl Translation {
    /// Drops the blocks that selection cut off, and numbers the others in the order of the layout.
    fn new(code: &mut MachineCode) -> Translation {
        let mut positions = vec![None; code.blocks.len()];
        positions[0] = Some(Block(0));
        let mut worklist = vec![Block(0)];
        while let Some(block) = worklist.pop() {
            let last = code.blocks[block.index()].insts.end - 1;
            let terminator = code.insts[last].0.expect("a terminator is never removed");
            for successor in code.data.successors(terminator) {
                if positions[successor.index()].replace(successor).is_none() {
                    worklist.push(successor);
                }
            }
        }
        code.layout.retain(|block| positions[block.index()].is_some());
        for (position, block) in code.layout.iter().enumerate() {
            positions[block.index()] = Some(Block(position as u32));
        }
        for table in &mut code.data.jump_tables {
            // The table of an unreachable switch ends up empty.
            table.targets = table.targets.iter().filter_map(|t| positions[t.index()]).collect();
        }
        for assembly in &mut code.data.assemblies {
            assembly.labels = assembly.labels.iter().filter_map(|t| positions[t.index()]).collect();
        }
        Translation {
            function: mir::Function::new(),
            vregs: vec![None; code.significant_bits.len()],
            positions,
            operands: Vec::new(),
            uses_wide_vectors: false,
            makes_calls: false,
        }
    }

    fn run(&mut self, code: &MachineCode) {
        let mut extras = SmallVec::<[(Reg, Role); 16]>::new();
        for block in code.layout.iter().map(|block| &code.blocks[block.index()]) {
            let mut is_open = false;
            for &(inst, location) in &code.insts[block.insts.clone()] {
                let inst = match inst {
                    Some(Inst::Extra(reg, role)) => {
                        extras.push((reg, role));
                        continue;
                    }
                    Some(inst) => inst,
                    None => continue,
                };
                if !std::mem::replace(&mut is_open, true) {
                    let params =
                        self.parameters(if inst == Inst::Parameters { &extras } else { &[] });
                    self.function.begin_block(block.frequency, block.cold, &params);
                }
                if inst != Inst::Parameters {
                    self.instruction(inst, &extras, location, &code.data);
                }
                extras.clear();
            }
        }
        for &(alias, original) in &code.aliases {
            let (alias, original) = (self.vreg(alias), self.vreg(original));
            self.function.copy(alias, original);
        }
    }

    fn parameters(&mut self, extras: &[(Reg, Role)]) -> SmallVec<[Operand; 8]> {
        let operand = |&(reg, role): &(Reg, Role)| match role {
            Role::Write => Operand::def_any(self.vreg(reg)),
            _ => operand(self.vreg(reg), role),
        };
        extras.iter().map(operand).collect()
    }

    fn instruction(
        &mut self,
        mut inst: Inst,
        extras: &[(Reg, Role)],
        location: LocationId,
        data: &FunctionData,
    ) {
        inst.map_targets(|target| self.positions[target.index()].expect("it is reachable"));
        if let Inst::Jump(target) = inst {
            let arguments: SmallVec<[VReg; 8]> =
                extras.iter().map(|&(reg, _)| self.vreg(reg)).collect();
            return self.function.jump(target, &arguments);
        }
        if let Inst::Table(table) | Inst::OrderedTable(table) = inst {
            self.uses_wide_vectors |= table.length > Length::L128;
        }
        self.makes_calls |= inst.is_call();
        let passes_wide_vector =
            extras.iter().any(|(reg, role)| role.is_read() && reg.bytes() > 16);
        let placed = Placed { inst, passes_wide_vector };
        if let Some(dst) = inst.as_rematerialisable() {
            let dst = self.vreg(dst);
            // Equal constants must compare equal, whichever register they were made for.
            inst.visit(&mut |reg: &mut Reg, _| *reg = Reg::virtual_general(0));
            return self.function.push_remat(Placed { inst, ..placed }, dst, location);
        }
        self.operands.clear();
        inst.visit(self);
        extras.iter().for_each(|&(mut reg, role)| self.register(&mut reg, role));
        if inst.is_terminator() {
            let successors = data.successors(inst);
            self.function.terminate(placed, &self.operands, inst.clobbers(), &successors, location);
        } else {
            self.function.push_clobbering(placed, &self.operands, inst.clobbers(), location);
        }
    }

    fn vreg(&mut self, reg: Reg) -> VReg {
        *self.vregs[reg.index()].get_or_insert_with(|| {
            self.uses_wide_vectors |= reg.bytes() > 16;
            self.function.new_vreg(reg.class(), reg.bytes() as u8)
        })
    }
}

impl Visitor for Translation {
    fn register(&mut self, reg: &mut Reg, role: Role) {
        let vreg = self.vreg(*reg);
        self.operands.push(operand(vreg, role));
    }

    fn spillable(&mut self, reg: &mut Reg) -> Option<Address> {
        let vreg = self.vreg(*reg);
        self.operands.push(Operand::use_any(vreg));
        None
    }
}

fn operand(vreg: VReg, role: Role) -> Operand {
    match role {
        Role::Read => Operand::use_reg(vreg),
        Role::ReadLate => Operand::use_reg(vreg).late(),
        Role::ReadFixed(reg) => Operand::use_fixed(vreg, reg.physical()),
        Role::Write => Operand::def_reg(vreg),
        Role::WriteEarly => Operand::def_reg(vreg).early(),
        Role::WriteFixed(reg) => Operand::def_fixed(vreg, reg.physical()),
        Role::WriteFixedEarly(reg) => Operand::def_fixed(vreg, reg.physical()).early(),
        Role::Overwrite(input) => Operand::def_reuse(vreg, input),
        Role::OverwriteEither => Operand::def_reuse_commutative(vreg, 0, 1),
        Role::PreferFirst => Operand::def_prefer(vreg, 0, None),
        Role::PreferEither => Operand::def_prefer(vreg, 0, Some(1)),
    }
}

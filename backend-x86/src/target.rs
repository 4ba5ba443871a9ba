//! What the other stages need to know about x86-64.

use brine_backend_common::backend::CpuDispatch;
use brine_backend_common::compiled::{DwarfRegister, FrameRule};
use brine_backend_common::emit::{AllocatedCode, CodeBuffer, Emission};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::{Input, Isa, IsaInfo};
use brine_backend_common::machine::{Entry, FunctionData};
use brine_backend_common::registers::{PReg, RegSet};
use brine_backend_common::sections::DwarfTarget;
use brine_backend_common::variadic;
use brine_middle::{
    Builder, Capabilities, Costs, FloatOperations, FloatSupport, Function, IntegerOperations,
    NodeId, Registers, RequiredAlignment, Signature, Target, Type, Values, VectorTarget,
    VendorIntrinsic,
};
use brine_platform::relocation::RelocationKind;
use smallvec::SmallVec;

use crate::features::{Feature, Features};
use crate::inst::{Inst, Length};
use crate::registers::{Reg, X86Reg, allocation_order};
use crate::{MachineCode, convention, emit, select, vector};

/// The x86-64 target.
#[derive(Clone, Copy, Debug)]
pub struct X86;

impl Target for X86 {
    fn word(&self) -> Type {
        Type::I64
    }

    fn features(&self, cpu: &str, changes: &str) -> Result<brine_middle::Features, String> {
        let features = Features::parse(cpu, changes)?;
        if !features.has(Feature::SoftFloat) && !features.includes(Features::BASELINE) {
            return Err(format!("code with neither SSE2 nor `+soft-float` (features `{changes}`)"));
        }
        Ok(features.into())
    }

    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic> {
        vector::vendor_intrinsic(name)
    }

    fn expand_intrinsic(
        &self,
        builder: &mut Builder,
        name: &str,
        arguments: &[NodeId],
        results: &[Type],
    ) -> Option<Values> {
        match (name.trim_end_matches(".p0"), arguments) {
            ("llvm.va_start", &[list]) => crate::variadic::start(builder, list)?,
            ("llvm.va_copy", &[to, from]) => {
                variadic::copy(builder, to, from, crate::variadic::LIST_SIZE)?
            }
            (name @ ("llvm.pext.i32" | "llvm.pext.i64" | "llvm.pdep.i32" | "llvm.pdep.i64"), _) => {
                // Without the instructions, the front end computes them.
                Features::from(builder.function.features).has(Feature::Bmi2).then_some(())?;
                let name = name.replace("llvm.", "llvm.x86.bmi.").replace(".i", ".");
                let op = brine_middle::ir::Op::Vendor(vector::vendor_intrinsic(&name)?.id);
                return Some(
                    [builder.node(op, *results.first()?, arguments)].into_iter().collect(),
                );
            }
            _ => return crate::spelled::expand(builder, name, arguments, results),
        }
        Some(Values::new())
    }

    fn receive_unnamed_arguments(
        &self,
        signature: &mut Signature,
        features: brine_middle::Features,
    ) {
        crate::variadic::add_params(signature, !Features::from(features).has(Feature::SoftFloat));
    }

    fn capabilities(&self, features: brine_middle::Features) -> Capabilities {
        let features = Features::from(features);
        let is_soft = features.has(Feature::SoftFloat);
        let floats = if is_soft { FloatSupport::Soft } else { FloatSupport::Computed };
        let vector_bytes = features.vector_bytes() as u16;
        let float = FloatOperations {
            round: features.has(Feature::Sse41),
            fused_multiply_add: features.has(Feature::Fma),
            ..FloatOperations::ALL
        };
        Capabilities {
            registers: Registers { word: Type::I64, f32: floats, f64: floats, vector_bytes },
            integer: IntegerOperations {
                count_ones: features.has(Feature::Popcnt),
                ..IntegerOperations::ALL
            },
            f32: float,
            f64: float,
            alignment: RequiredAlignment::NONE,
            costs: Costs {
                argument_registers: 6,
                result_registers: 3,
                max_index_scale: 8,
                branch: 6,
                speculates: true,
                select: 2,
            },
        }
    }

    fn vectors(&self) -> Option<&'static dyn VectorTarget> {
        Some(&X86)
    }
}

impl Isa for X86 {
    type Inst = Inst;

    const INFO: &'static IsaInfo = &IsaInfo {
        stack_pointer: Reg::RSP,
        frame_pointer: Reg::RBP,
        exception: Reg::RAX,
        fetch_align: 16,
        dwarf: DWARF_TARGET,
        dwarf_number,
        frameless_cfa: FrameRule::CfaOffset(8),
    };

    const CPU_DISPATCH: Option<CpuDispatch> = Some(crate::cpu_dispatch::FOR_AVX2);

    fn select(&self, input: Input) -> crate::Result<MachineCode> {
        select::select(input)
    }

    /// The upper halves of vector registers slow legacy SSE code while they are in use.
    fn prepare_allocation(code: &mut MachineCode, function: &Function) {
        code.data.uses_wide_vectors = Features::from(function.features).has(Feature::Avx)
            && code.entries.iter().any(|(entry, _)| is_wide(entry));
    }

    fn allocation_order(input: Input, data: &FunctionData) -> SmallVec<[PReg; PReg::COUNT]> {
        // Rust promises assembly that no operand is in `rbp`.
        allocation_order(!emit::needs_frame_pointer(input, data) && data.assemblies.is_empty())
    }

    fn callee_saved(&self, function: &Function) -> crate::Result<RegSet> {
        convention::preserved_by(&function.signature)
    }

    fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> crate::Result<Frame> {
        emit::lay_out_frame(input, code)
    }

    fn emit<'a>(emission: Emission<'a, Inst>) -> (Emission<'a, Inst>, CodeBuffer) {
        emit::function(emission)
    }
}

fn is_wide(entry: &Entry<Inst>) -> bool {
    match *entry {
        Entry::Operand(reg, _) => reg.bytes() > 16,
        Entry::Inst(Inst::Table(table) | Inst::OrderedTable(table)) => table.length > Length::L128,
        Entry::Inst(Inst::ZeroVector { dst } | Inst::SelectVector { dst, .. }) => dst.bytes() > 16,
        _ => false,
    }
}

const RETURN_ADDRESS: DwarfRegister = DwarfRegister(16);

/// How unwind tables describe x86-64 (psABI section 3.6.2).
const DWARF_TARGET: DwarfTarget = DwarfTarget {
    address_size: 8,
    code_alignment: 1,
    data_alignment: -8,
    return_address: RETURN_ADDRESS,
    entry_rules: &[FrameRule::Cfa(dwarf_number(Reg::RSP), 8), FrameRule::Saved(RETURN_ADDRESS, -8)],
    thread_offset: Some(RelocationKind::BLOCK_OFFSET_64),
};

/// DWARF's number for a general register, or for one of the first sixteen vector registers.
pub const fn dwarf_number(reg: Reg) -> DwarfRegister {
    if !reg.is_general() {
        return DwarfRegister(17 + reg.number() as u16);
    }
    DwarfRegister([0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15][reg.number() as usize])
}

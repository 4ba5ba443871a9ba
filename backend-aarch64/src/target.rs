//! What the other stages need to know about AArch64.

use brine_backend_common::compiled::{DwarfRegister, FrameRule};
use brine_backend_common::emit::{AllocatedCode, CodeBuffer, Emission};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::{Input, Isa, IsaInfo, Outliner};
use brine_backend_common::machine::FunctionData;
use brine_backend_common::registers::{PReg, RegClass, RegSet};
use brine_backend_common::sections::DwarfTarget;
use brine_middle::{
    Align, Builder, Capabilities, Costs, Features, FloatOperations, FloatSupport, Function,
    IntegerOperations, NodeId, Op, Registers, RequiredAlignment, Signature, Target, Type, Values,
    VectorTarget, VendorIntrinsic,
};
use brine_platform::Abi;
use brine_platform::relocation::RelocationKind;
use smallvec::SmallVec;

use crate::features::{self, Feature};
use crate::inst::Inst;
use crate::registers::{FRAME, LINK, Reg, STACK, allocation_order};
use crate::{MachineCode, Result, convention, emit, fuse, select, variadic, vector};

/// The little-endian AArch64 target.
#[derive(Clone, Copy, Debug)]
pub struct AArch64 {
    pub abi: Abi,
}

impl Target for AArch64 {
    fn word(&self) -> Type {
        Type::I64
    }

    fn features(&self, cpu: &str, changes: &str) -> std::result::Result<Features, String> {
        features::parse(cpu, changes)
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
        let extreme = vector::extreme_number(name, builder.function.features);
        if let (Some(vendor), &[ty]) = (extreme, results) {
            return Some(Values::from_slice(&[builder.node(Op::Vendor(vendor.id), ty, arguments)]));
        }
        match (name.trim_end_matches(".p0"), arguments) {
            ("llvm.va_start", &[list]) => variadic::start(builder, list, self.abi)?,
            ("llvm.va_copy", &[to, from]) => variadic::copy(builder, to, from, self.abi)?,
            _ => return None,
        }
        Some(Values::new())
    }

    fn receive_unnamed_arguments(&self, signature: &mut Signature, features: Features) {
        variadic::add_params(signature, self.abi, Feature::Neon.is_in(features));
    }

    fn capabilities(&self, features: Features) -> Capabilities {
        let (floats, vector_bytes) = match Feature::Neon.is_in(features) {
            true => (FloatSupport::Computed, 16),
            false => (FloatSupport::Soft, 0),
        };
        // `ld1` and `st1` move 8 or 16 bytes of a vector register at any address.
        let alignment = match Feature::StrictAlign.is_in(features) {
            true => RequiredAlignment {
                integer: Align::new(8),
                f32: Align::new(4),
                ..RequiredAlignment::NONE
            },
            false => RequiredAlignment::NONE,
        };
        Capabilities {
            registers: Registers { word: Type::I64, f32: floats, f64: floats, vector_bytes },
            integer: IntegerOperations {
                count_ones: Feature::Neon.is_in(features),
                ..IntegerOperations::ALL
            },
            f32: FloatOperations::ALL,
            f64: FloatOperations::ALL,
            alignment,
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
        // Vector instructions are the same on every platform.
        Some(&AArch64 { abi: Abi::Standard })
    }
}

impl Isa for AArch64 {
    type Inst = Inst;

    const INFO: &'static IsaInfo = &IsaInfo {
        stack_pointer: STACK,
        frame_pointer: FRAME,
        exception: Reg::general(0),
        fetch_align: 16,
        dwarf: DWARF_TARGET,
        dwarf_number,
        frameless_cfa: DWARF_TARGET.entry_rules[0],
    };

    const OUTLINER: Option<Outliner<Self>> = Some(brine_backend_common::outline::run);

    fn select(&self, input: Input) -> Result<MachineCode> {
        select::select(input, self.abi)
    }

    fn prepare_allocation(code: &mut MachineCode, function: &Function) {
        if function.opt_level != brine_middle::OptLevel::O0 {
            fuse::pair_accesses(code);
        }
    }

    fn allocation_order(input: Input, _: &FunctionData) -> SmallVec<[PReg; PReg::COUNT]> {
        allocation_order(|number| features::is_reserved(input.graph.function.features, number))
    }

    fn callee_saved(&self, function: &Function) -> Result<RegSet> {
        let preserved = convention::preserved_by(&function.signature);
        // An `asm!` may list vector registers as changed even where touching one would fault.
        let has_vectors = Feature::Neon.is_in(function.features);
        Ok(if has_vectors { preserved } else { preserved & RegSet::class(RegClass::Int) })
    }

    fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
        Ok(emit::lay_out_frame(input, code))
    }

    fn emit<'a>(emission: Emission<'a, Inst>) -> (Emission<'a, Inst>, CodeBuffer) {
        emit::function(emission)
    }
}

/// How unwind tables describe AArch64 ("DWARF for the Arm 64-bit Architecture", section 4).
const DWARF_TARGET: DwarfTarget = DwarfTarget {
    address_size: 8,
    code_alignment: 4,
    data_alignment: -8,
    return_address: dwarf_number(LINK),
    entry_rules: &[FrameRule::Cfa(dwarf_number(STACK), 0)],
    thread_offset: Some(RelocationKind::BLOCK_OFFSET_64),
};

/// DWARF's number for a register.
pub const fn dwarf_number(reg: Reg) -> DwarfRegister {
    DwarfRegister(reg.number() as u16 + if reg.is_general() || reg.is_special() { 0 } else { 64 })
}

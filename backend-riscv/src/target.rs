//! What the other stages need to know about RISC-V.

use brine_backend_common::backend::Routine;
use brine_backend_common::compiled::{DwarfRegister, FrameRule};
use brine_backend_common::emit::{AllocatedCode, CodeBuffer, Emission};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::{Input, Isa, IsaInfo, Outliner};
use brine_backend_common::machine::FunctionData;
use brine_backend_common::registers::{PReg, RegSet};
use brine_backend_common::sections::DwarfTarget;
use brine_backend_common::variadic::start_below_stack_arguments;
use brine_middle::{
    Align, Builder, Capabilities, Costs, Features, FloatOperations, FloatSupport, Function,
    IntegerOperations, NodeId, Registers, RequiredAlignment, Runtime, Signature, Target, Type,
    Values, VendorIntrinsic,
};
use brine_platform::{FloatAbi, Platform, System};
use smallvec::SmallVec;

use crate::features::{self, Feature};
use crate::inst::Inst;
use crate::registers::{ARGUMENTS, FRAME, LINK, Reg, STACK, allocation_order};
use crate::{MachineCode, Result, convention, emit, intrinsics, select, variadic};

pub type RiscV32 = RiscV<false>;
pub type RiscV64 = RiscV<true>;

/// A little-endian RISC-V target. The size of its word is in its type only for [`Isa::INFO`].
#[derive(Clone, Copy, Debug)]
pub struct RiscV<const IS_64: bool>(Variant, Runtime);

/// How the targets differ, apart from the extensions that each function states.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub is_64: bool,
    pub float_abi: FloatAbi,
    /// Nothing comes from a shared library.
    pub is_bare_metal: bool,
}

impl<const IS_64: bool> RiscV<IS_64> {
    pub fn new(platform: Platform) -> Self {
        let is_bare_metal = match platform.system {
            System::BareMetal => true,
            System::Linux(_) | System::MacOs => false,
        };
        RiscV(
            Variant { is_64: IS_64, float_abi: platform.float_abi, is_bare_metal },
            Runtime::of(platform),
        )
    }
}

impl<const IS_64: bool> Target for RiscV<IS_64> {
    fn word(&self) -> Type {
        if IS_64 { Type::I64 } else { Type::I32 }
    }

    fn runtime(&self) -> Runtime {
        self.1
    }

    fn features(&self, cpu: &str, changes: &str) -> std::result::Result<Features, String> {
        if !IS_64 && self.0.float_abi == FloatAbi::Hard {
            return Err("RISC-V's calling convention `ilp32d`".into());
        }
        features::parse(cpu, changes)
    }

    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic> {
        intrinsics::find(name)
    }

    fn expand_intrinsic(
        &self,
        builder: &mut Builder,
        name: &str,
        arguments: &[NodeId],
        _: &[Type],
    ) -> Option<Values> {
        match (name.trim_end_matches(".p0"), arguments) {
            ("llvm.va_start", &[list]) => start_below_stack_arguments(builder, list)?,
            ("llvm.va_copy", &[to, from]) => variadic::copy(builder, to, from)?,
            _ => return None,
        }
        Some(Values::new())
    }

    fn receive_unnamed_arguments(&self, signature: &mut Signature, _: Features) {
        variadic::add_params(signature, self.0);
    }

    fn capabilities(&self, features: Features) -> Capabilities {
        let has = |feature: Feature| feature.is_in(features);
        let support = |has| if has { FloatSupport::Computed } else { FloatSupport::Soft };
        // Elsewhere an `f64` would be passed in halves, or lose one in a register that a call keeps.
        let has_doubles = has(Feature::D) && IS_64 && self.0.float_abi != FloatAbi::Single;
        let (f32, f64, zbb) = (support(has(Feature::F)), support(has_doubles), has(Feature::Zbb));
        let floats = FloatOperations { round: false, ..FloatOperations::ALL };
        Capabilities {
            registers: Registers { word: self.word(), f32, f64, vector_bytes: 0 },
            integer: IntegerOperations {
                multiply: has(Feature::Zmmul),
                high_product: has(Feature::Zmmul),
                divide: has(Feature::M),
                remainder: has(Feature::M),
                rotate: zbb,
                count_ones: zbb,
                leading_zeros: zbb,
                trailing_zeros: zbb,
                swap_bytes: zbb,
                min_max: true,
                abs: true,
                ..IntegerOperations::NONE
            },
            f32: floats,
            f64: floats,
            alignment: match has(Feature::Unaligned) {
                true => RequiredAlignment::NONE,
                false => RequiredAlignment::up_to(Align::new(8)),
            },
            costs: Costs {
                argument_registers: 8,
                result_registers: 3,
                max_index_scale: 0,
                branch: 2,
                speculates: false,
                select: 2,
            },
        }
    }
}

impl<const IS_64: bool> Isa for RiscV<IS_64> {
    type Inst = Inst;

    const INFO: &'static IsaInfo = &IsaInfo {
        stack_pointer: STACK,
        frame_pointer: FRAME,
        exception: ARGUMENTS[0],
        // Small cores gain too little from aligned loops.
        fetch_align: 2,
        dwarf: DwarfTarget {
            address_size: if IS_64 { 8 } else { 4 },
            // The linker fills in distances between relaxed instructions, which it counts in bytes.
            code_alignment: 1,
            data_alignment: if IS_64 { -8 } else { -4 },
            return_address: dwarf_number(LINK),
            entry_rules: &[CFA_ON_ENTRY],
            thread_offset: None,
        },
        dwarf_number,
        frameless_cfa: CFA_ON_ENTRY,
    };

    const ROUTINES: Option<fn(u8) -> Routine> = Some(|number| emit::routine(number, IS_64));

    const OUTLINER: Option<Outliner<Self>> = Some(brine_backend_common::outline::run);

    fn select(&self, input: Input) -> Result<MachineCode> {
        select::select(input, self.0)
    }

    fn prepare_allocation(_: &mut MachineCode, _: &Function) {}

    fn allocation_order(input: Input, _: &FunctionData) -> SmallVec<[PReg; PReg::COUNT]> {
        let (features, has_pointer) =
            (input.graph.function.features, emit::may_need_pointer(input));
        allocation_order(|number| {
            features::is_reserved(features, number) || has_pointer && number == FRAME.number()
        })
    }

    fn callee_saved(&self, function: &Function) -> Result<RegSet> {
        convention::preserved_by(function, self.0)
    }

    fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
        emit::lay_out_frame(input, code)
    }

    fn emit<'a>(emission: Emission<'a, Inst>) -> (Emission<'a, Inst>, CodeBuffer) {
        emit::function(emission)
    }
}

const CFA_ON_ENTRY: FrameRule = FrameRule::Cfa(dwarf_number(STACK), 0);

/// The psABI's "DWARF Register Numbers".
pub const fn dwarf_number(reg: Reg) -> DwarfRegister {
    DwarfRegister(reg.number() as u16 + if reg.is_general() { 0 } else { 32 })
}

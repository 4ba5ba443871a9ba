//! What the other stages need to know about Arm.

use brine_backend_common::compiled::{DwarfRegister, FrameRule};
use brine_backend_common::emit::{AllocatedCode, CodeBuffer, Emission};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::{Input, Isa, IsaInfo, Outliner};
use brine_backend_common::machine::FunctionData;
use brine_backend_common::registers::{PReg, RegSet};
use brine_backend_common::sections::DwarfTarget;
use brine_middle::{
    Align, Builder, Capabilities, Costs, Features, FloatOperations, FloatSupport, Function,
    IntegerOperations, NodeId, Registers, RequiredAlignment, Runtime, Signature, Target, Type,
    Values, VendorIntrinsic,
};
use brine_platform::relocation::arm::BLOCK_OFFSET;
use brine_platform::{FloatAbi, Platform, System};
use smallvec::SmallVec;

use crate::features::{self, Feature};
use crate::inst::Inst;
use crate::registers::{CALLEE_SAVED, IP, LINK, LOW, Reg, STACK, allocation_order};
use crate::{MachineCode, Result, emit, intrinsics, select};

/// A little-endian Arm target, which runs Thumb code.
#[derive(Clone, Copy, Debug)]
pub struct Arm {
    pub platform: Platform,
}

impl Target for Arm {
    fn word(&self) -> Type {
        Type::I32
    }

    fn features(&self, cpu: &str, changes: &str) -> std::result::Result<Features, String> {
        let profile = self.platform.arm_profile.expect("the platform is an Arm one");
        // Some functions that rustc makes up state no features, but the convention holds for them too.
        let is_hard = self.platform.float_abi != FloatAbi::Soft;
        let features = features::parse(
            profile,
            cpu,
            &[if is_hard { "+fpregs," } else { "" }, changes].concat(),
        )?;
        if is_hard && !Feature::FloatRegisters.is_in(features) {
            return Err(format!("`{}` without floating-point registers", self.platform));
        }
        Ok(features)
    }

    fn runtime(&self) -> Runtime {
        Runtime::of(self.platform)
    }

    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic> {
        intrinsics::named(name)
    }

    fn expand_intrinsic(
        &self,
        builder: &mut Builder,
        name: &str,
        arguments: &[NodeId],
        results: &[Type],
    ) -> Option<Values> {
        intrinsics::expand(builder, name, arguments, results)
    }

    fn receive_unnamed_arguments(&self, signature: &mut Signature, _: Features) {
        intrinsics::add_unnamed_params(signature);
    }

    fn capabilities(&self, features: Features) -> Capabilities {
        let has = |feature: Feature| feature.is_in(features);
        let support = |computes| match has(Feature::FloatRegisters) {
            true if computes => FloatSupport::Computed,
            true => FloatSupport::Held,
            false => FloatSupport::Soft,
        };
        let (f32, f64) = (has(Feature::Single), has(Feature::Single) && has(Feature::Double));
        let floats = FloatOperations {
            fused_multiply_add: has(Feature::Vfp4),
            round: has(Feature::Fp8),
            min_max: false,
            copy_sign: false,
            ..FloatOperations::ALL
        };
        let (is_thumb2, words) = (has(Feature::Thumb2), RequiredAlignment::up_to(Align::new(4)));
        Capabilities {
            registers: Registers {
                word: Type::I32,
                f32: support(f32),
                f64: support(f64),
                vector_bytes: 0,
            },
            // The selector divides and multiplies on any core, by a helper if it must. It knows
            // cheaper ways for constants, and gets both halves of a product from one call.
            integer: IntegerOperations {
                checked_multiply: false,
                funnel_shift: false,
                count_ones: false,
                leading_zeros: is_thumb2,
                trailing_zeros: is_thumb2,
                ..IntegerOperations::ALL
            },
            f32: floats,
            f64: floats,
            alignment: match has(Feature::StrictAlign) {
                true => words,
                false => RequiredAlignment { integer: Align::BYTE, ..words },
            },
            costs: Costs {
                argument_registers: 4,
                result_registers: 3,
                max_index_scale: if is_thumb2 { 8 } else { 1 },
                branch: if is_thumb2 { 3 } else { 1 },
                speculates: false,
                select: 3,
            },
        }
    }
}

impl Isa for Arm {
    type Inst = Inst;

    const INFO: &'static IsaInfo = &IsaInfo {
        stack_pointer: STACK,
        frame_pointer: Reg::general(7),
        exception: Reg::general(0),
        fetch_align: 2,
        dwarf: DWARF_TARGET,
        dwarf_number,
        frameless_cfa: DWARF_TARGET.entry_rules[0],
    };

    const OUTLINER: Option<Outliner<Self>> = Some(brine_backend_common::outline::run);

    fn select(&self, input: Input) -> Result<MachineCode> {
        select::select(input, self.platform.system == System::BareMetal)
    }

    fn prepare_allocation(_: &mut MachineCode, _: &Function) {}

    fn allocation_order(input: Input, _: &FunctionData) -> SmallVec<[PReg; PReg::COUNT]> {
        allocation_order(input.graph, input.slots.align)
    }

    /// Where size matters, `ip` counts as one so that the low registers are taken first.
    fn callee_saved(&self, function: &Function) -> Result<RegSet> {
        Ok(CALLEE_SAVED | Self::saved_for_free(function))
    }

    /// Where time matters, each register that is pushed takes two cycles.
    fn saved_for_free(function: &Function) -> RegSet {
        let in_short_push = (CALLEE_SAVED & LOW).with(IP.physical()).with(LINK.physical());
        if function.opt_level.is_for_size() { in_short_push } else { RegSet::EMPTY }
    }

    fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
        emit::lay_out_frame(input, code)
    }

    fn emit<'a>(emission: Emission<'a, Inst>) -> (Emission<'a, Inst>, CodeBuffer) {
        emit::function(emission)
    }
}

/// For the frames of Cortex-A. See [`frame_pointer`](crate::registers::frame_pointer).
pub const APPLICATION_INFO: &IsaInfo = &IsaInfo { frame_pointer: Reg::general(11), ..*Arm::INFO };

/// How unwind tables describe Arm ("DWARF for the Arm Architecture", section 4).
const DWARF_TARGET: DwarfTarget = DwarfTarget {
    address_size: 4,
    code_alignment: 2,
    data_alignment: -4,
    return_address: dwarf_number(LINK),
    entry_rules: &[FrameRule::Cfa(dwarf_number(STACK), 0)],
    thread_offset: Some(BLOCK_OFFSET),
};

/// DWARF's number for a register. An even single is the low half of its double, and an odd one has
/// only the older number.
pub const fn dwarf_number(reg: Reg) -> DwarfRegister {
    let number = reg.number() as u16;
    DwarfRegister(match number % 2 {
        _ if reg.is_general() => number,
        0 => 256 + number / 2,
        _ => 64 + number,
    })
}

//! What a back end supplies, and the pipeline that makes a [`Backend`] of it.
//!
//! The shared code is generic over [`Isa`] and the traits that it leads to, so the only dynamic
//! calls are the driver's, one for each stage of each function.

use std::any::Any;

use brine_middle::{Function, Graph, Schedule, SymbolId, Target};
use smallvec::SmallVec;

use crate::assembly::{Placement, Snippet, SnippetCode};
use crate::backend::{
    Allocated, Backend, Compiled, CpuDispatch, Options, Result, Routine, Symbols,
};
use crate::compiled::{DwarfRegister, FrameRule};
use crate::emit::{AllocatedCode, CodeBuffer, Emission};
use crate::frame::Frame;
use crate::frame_slots::{self, SlotLayout};
use crate::machine::{FunctionData, MachineCode, Reg, ReuseFlags};
use crate::outline::Survey;
use crate::registers::{PReg, RegSet, RegisterFile};
use crate::sections::DwarfTarget;

/// An instruction set, with the stages that are its own, in the order in which they run.
pub trait Isa: Target + Sized + 'static {
    type Inst: ReuseFlags + Send;

    const INFO: &'static IsaInfo;

    /// Calls [`select_function`](crate::select::select_function) with the target's selector.
    fn select(&self, input: Input) -> Result<MachineCode<Self::Inst>>;

    /// Has the last look at the selected code, once dead code and repeated comparisons are gone.
    fn prepare_allocation(code: &mut MachineCode<Self::Inst>, function: &Function);

    /// The registers to allocate, the cheapest first.
    fn allocation_order(input: Input, data: &FunctionData) -> SmallVec<[PReg; PReg::COUNT]>;

    /// The registers that the function must leave as it found them.
    fn callee_saved(&self, function: &Function) -> Result<RegSet>;

    /// See [`RegisterFile::saved_for_free`].
    fn saved_for_free(_function: &Function) -> RegSet {
        RegSet::EMPTY
    }

    fn lay_out_frame(input: Input, code: &AllocatedCode<Self::Inst>) -> Result<Frame>;

    /// Calls [`Emit::blocks`](crate::emit::Emit::blocks) on the target's emitter, and resolves the
    /// jumps.
    fn emit<'a>(emission: Emission<'a, Self::Inst>) -> (Emission<'a, Self::Inst>, CodeBuffer);

    /// [`outline::run`](crate::outline::run), for a target that has what it needs.
    const OUTLINER: Option<Outliner<Self>> = None;

    /// See [`Backend::routine`].
    const ROUTINES: Option<fn(u8) -> Routine> = None;

    /// See [`Backend::cpu_dispatch`].
    const CPU_DISPATCH: Option<CpuDispatch> = None;
}

pub type Outliner<T> =
    fn(&mut [&mut AllocatedFunction<T>], &dyn Fn(usize) -> SymbolId) -> Vec<AllocatedFunction<T>>;

/// The registers and numbers of an instruction set that the shared stages need.
pub struct IsaInfo {
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    /// Where a landing pad finds the exception.
    pub exception: Reg,
    /// What hot functions and the heads of their loops are aligned to, in bytes.
    pub fetch_align: u32,
    pub dwarf: DwarfTarget,
    pub dwarf_number: fn(Reg) -> DwarfRegister,
    /// The unwind rule that finds the canonical frame address in code that runs without a frame.
    pub frameless_cfa: FrameRule,
}

/// A function to compile, with all that is known before selection.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub graph: &'a Graph,
    pub schedule: &'a Schedule,
    pub slots: &'a SlotLayout,
    pub options: &'a Options,
    pub symbols: &'a dyn Symbols,
    pub isa: &'static IsaInfo,
}

impl<T: Isa> Backend for T {
    fn allocate(
        &self,
        graph: &Graph,
        schedule: &Schedule,
        options: &Options,
        symbols: &dyn Symbols,
    ) -> Result<Box<dyn Allocated>> {
        let slots = &frame_slots::assign(graph, schedule);
        let input = Input { graph, schedule, slots, options, symbols, isa: T::INFO };
        let mut code = self.select(input)?;
        code.remove_dead_code();
        code.reuse_flags();
        T::prepare_allocation(&mut code, &graph.function);
        let order = &T::allocation_order(input, &code.data);
        let (callee_saved, saved_for_free) =
            (self.callee_saved(&graph.function)?, T::saved_for_free(&graph.function));
        let registers = RegisterFile { order, callee_saved, saved_for_free };
        let code = AllocatedCode::new(input, code, &registers)?;
        let frame = T::lay_out_frame(input, &code)?;
        Ok(Box::new(AllocatedFunction::<T> { code, frame, survey: None }))
    }

    fn can_outline(&self) -> bool {
        T::OUTLINER.is_some()
    }

    fn outline(
        &self,
        functions: Vec<&mut dyn Allocated>,
        symbol: &dyn Fn(usize) -> SymbolId,
    ) -> Vec<Box<dyn Allocated>> {
        let functions = functions.into_iter().map(|function| {
            (function as &mut dyn Any).downcast_mut().expect("this back end has allocated it")
        });
        let outlined = T::OUTLINER.map(|run| run(&mut functions.collect::<Vec<_>>(), symbol));
        outlined.into_iter().flatten().map(|function| Box::new(function) as _).collect()
    }

    fn routine(&self, number: u8) -> Routine {
        T::ROUTINES.expect("only a back end that has routines names one")(number)
    }

    fn cpu_dispatch(&self) -> Option<CpuDispatch> {
        T::CPU_DISPATCH
    }

    fn dwarf(&self) -> &'static DwarfTarget {
        &T::INFO.dwarf
    }
}

/// What [`Backend::allocate`] makes.
pub struct AllocatedFunction<T: Isa> {
    pub(crate) code: AllocatedCode<T::Inst>,
    pub(crate) frame: Frame,
    pub(crate) survey: Option<Survey>,
}

impl<T: Isa> Allocated for AllocatedFunction<T> {
    fn snippets(&self, first_unique: usize) -> Vec<Snippet> {
        self.code.snippets(first_unique)
    }

    fn needs_assembler(&self) -> bool {
        self.code.needs_assembler()
    }

    fn survey(&mut self) {
        self.code.may_use_routines = true;
        self.survey = Survey::new::<T>(&self.code, &self.frame);
    }

    fn emit(
        self: Box<Self>,
        assembled: &[SnippetCode],
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        let (mut emission, mut buffer) = T::emit(Emission::new(&self.code, &self.frame, assembled));
        if emission.plan_relays(&buffer) {
            (emission, buffer) = T::emit(emission.restarted());
        }
        emission.finish(buffer, symbols)
    }
}

/// Makes a target's selector, emitter or assembler dereference to the shared state that it holds in
/// a field.
#[macro_export]
macro_rules! deref_to_field {
    ($outer:ident $(<$lifetime:lifetime>)?, $field:ident: $inner:ty) => {
        impl$(<$lifetime>)? std::ops::Deref for $outer$(<$lifetime>)? {
            type Target = $inner;
            #[inline]
            fn deref(&self) -> &$inner {
                &self.$field
            }
        }

        impl$(<$lifetime>)? std::ops::DerefMut for $outer$(<$lifetime>)? {
            #[inline]
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.$field
            }
        }
    };
}

//! What is known of a function from outside, and the descriptions that its nodes refer to.

use super::{Align, LocationId, Ratio, SymbolId, Type};
use crate::debug::Key;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// A function's interface and attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub signature: Arc<Signature>,
    /// One for each parameter.
    pub pointers: Vec<PointerFacts>,
    pub effects: Effects,
    pub inline: Inline,
    pub cold: bool,
    /// How often a profile has seen it called, over the least count that is hot.
    pub heat: Option<Ratio>,
    pub opt_level: OptLevel,
    /// The target's pointer type.
    pub word: Type,
    pub features: Features,
    pub hardening: Hardening,
    /// It may be part of `memset` or `memmove`, so its loops must not become calls of those.
    pub no_builtins: bool,
    pub frame_pointer: FramePointer,
    pub no_red_zone: bool,
    pub probe_stack: bool,
    /// Nothing unwinds through it, and nobody has asked that it be possible to walk past its frame.
    pub no_unwind_table: bool,
    /// The source gives it a section, or a linker script places it apart, as for code that must run from RAM.
    pub has_own_section: bool,
    /// It is how the global allocator or the C library frees or resizes the block at its first parameter,
    /// and `deallocator.rs` has not yet made it use that address.
    pub deallocates: bool,
    /// The least alignment that the source asks for.
    pub align: Align,
    /// Needed only where there is an Invoke.
    pub personality: Option<SymbolId>,
    pub description: Option<Key>,
}

impl Function {
    /// An ordinary optimised function of which nothing is promised.
    pub fn new(signature: Arc<Signature>, word: Type) -> Function {
        Function {
            pointers: vec![PointerFacts::default(); signature.params.len()],
            signature,
            effects: Effects::ANY,
            inline: Inline::Default,
            cold: false,
            heat: None,
            opt_level: OptLevel::O3,
            word,
            features: Features::default(),
            hardening: Hardening::default(),
            no_builtins: false,
            frame_pointer: FramePointer::Optional,
            no_red_zone: false,
            probe_stack: true,
            no_unwind_table: false,
            has_own_section: false,
            deallocates: false,
            align: Align::BYTE,
            personality: None,
            description: None,
        }
    }
}

/// Where a function must keep the chain of frame pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FramePointer {
    Optional,
    /// If it calls anything.
    NonLeaf,
    Always,
}

/// Defences of control flow that a function's machine code must have. They change no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hardening {
    pub no_jump_tables: bool,
    /// Each place that an indirect branch may reach starts with `endbr64` or `bti`.
    pub marks_branch_targets: bool,
    /// The return address is signed while it is on the stack.
    pub signs_return: bool,
    /// It is signed even if it stays in its register.
    pub signs_in_leaf: bool,
    /// It is signed with AArch64's second key.
    pub signs_with_b_key: bool,
}

impl Hardening {
    /// Whether code that asks for `other` loses no defence by being inlined here.
    pub fn covers(self, other: Hardening) -> bool {
        self.no_jump_tables >= other.no_jump_tables
            && self.marks_branch_targets >= other.marks_branch_targets
            && self.signs_return >= other.signs_return
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OptLevel {
    O0,
    O1,
    O2,
    O3,
    Size,
    MinSize,
}

impl OptLevel {
    pub fn is_for_size(self) -> bool {
        matches!(self, OptLevel::Size | OptLevel::MinSize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Inline {
    Never,
    Default,
    Hint,
    Always,
}

/// A set of CPU features, one bit each, numbered by the target and closed under implication.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Features(pub u128);

impl Features {
    pub fn contains(self, other: Features) -> bool {
        self.0 & other.0 == other.0
    }
}

/// How arguments and results are passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub convention: Convention,
    /// At a variadic call site, every argument of that call.
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    /// For a variadic function, how many of `params` are fixed.
    pub fixed_params: Option<u32>,
}

impl Signature {
    /// Whether a call by one signature hands the same values to a function of the other.
    pub fn passes_like(&self, other: &Signature) -> bool {
        let copied = |param: &Param| {
            matches!(param.passing, Passing::ByValue { .. }).then_some(param.passing)
        };
        let alike = |a: &[Param], b: &[Param]| {
            a.iter().map(|p| (p.ty, copied(p))).eq(b.iter().map(|p| (p.ty, copied(p))))
        };
        self.fixed_params.or(other.fixed_params).is_none()
            && alike(&self.params, &other.params)
            && alike(&self.results, &other.results)
    }

    /// A C signature of plain values.
    pub fn of(params: &[Type], results: &[Type]) -> Signature {
        let plain = |types: &[Type]| types.iter().map(|&ty| Param::plain(ty)).collect();
        Signature { params: plain(params), results: plain(results), ..Signature::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convention {
    /// The target's C convention, which Rust functions use too.
    #[default]
    C,
    /// As `C`, but the callee saves nearly every integer register.
    PreserveMost,
    Win64,
    /// An x86 interrupt handler, which only the processor calls. It keeps every register. Its
    /// parameters are the address of the interrupt's frame, and perhaps an error code.
    Interrupt,
    /// RISC-V's handlers of traps in these two modes. They keep every register, and take nothing.
    MachineInterrupt,
    SupervisorInterrupt,
}

impl Convention {
    /// Whether only the processor calls such a function.
    pub fn is_interrupt(self) -> bool {
        match self {
            Self::C | Self::PreserveMost | Self::Win64 => false,
            Self::Interrupt | Self::MachineInterrupt | Self::SupervisorInterrupt => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Param {
    pub ty: Type,
    pub passing: Passing,
}

impl Param {
    pub fn plain(ty: Type) -> Param {
        Param { ty, passing: Passing::Plain }
    }

    /// The `count` parts of one number, the lowest first.
    pub fn parts(ty: Type, count: usize) -> impl Iterator<Item = Param> {
        let passing = move |position| match (position, u8::try_from(count)) {
            (0, Ok(2)) => Passing::PairLow,
            (1, Ok(2)) => Passing::PairHigh,
            (0, Ok(words @ 3..)) => Passing::WideStart(words),
            _ => Passing::Plain,
        };
        (0..count).map(move |position| Param { ty, passing: passing(position) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Passing {
    Plain,
    ZeroExtended,
    SignExtended,
    /// The low word of a double-word integer, whose high word is the next parameter.
    PairLow,
    PairHigh,
    /// The first of this many parameters that are the elements of an array. Some conventions never
    /// split one between registers and the stack. The count saturates.
    ArrayStart(u8),
    /// The same for an array of double-word integers, whose words are counted.
    PairArrayStart(u8),
    /// The lowest of this many words, more than two, that are one number. Some conventions pass such
    /// a number in memory.
    WideStart(u8),
    /// The address at which the result is to be written.
    ResultAddress,
    /// The address of bytes that the call copies into the argument area. The callee's Param is
    /// the address of that copy.
    ByValue {
        size: u32,
        align: Align,
    },
}

/// What holds of a pointer parameter in one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PointerFacts {
    /// Bytes that are reached through it, and written in any way, are reached in no other way.
    pub no_alias: bool,
    /// With `no_alias`: bytes that are read through it could as well be written through it.
    pub writable: bool,
    /// Nothing is written through it.
    pub read_only: bool,
    /// No pointer that gives access to its object outlives the call, as a result or in memory.
    pub no_capture: bool,
    /// Nothing depends on the address itself, so other bytes with the same contents would serve.
    pub ignores_address: bool,
    pub align: Align,
    /// How many bytes can be read on entry.
    pub dereferenceable: u32,
    /// Those bytes are not freed during the call.
    pub no_free: bool,
}

/// How much may be done to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Access {
    None,
    Read,
    /// Read or written.
    Write,
}

/// What a call may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effects {
    pub may_unwind: bool,
    pub may_return: bool,
    /// It may neither return nor unwind: loop for ever, or end the program.
    pub may_diverge: bool,
    /// To the objects that its arguments point into.
    pub arguments: Access,
    /// To any other memory that the program can name.
    pub other: Access,
    /// It may change state that the program cannot name, such as the allocator's.
    pub hidden: bool,
}

impl Effects {
    pub const ANY: Effects = Effects {
        may_unwind: true,
        may_return: true,
        may_diverge: true,
        arguments: Access::Write,
        other: Access::Write,
        hidden: true,
    };
    pub const PURE: Effects = Effects {
        may_unwind: false,
        may_return: true,
        may_diverge: false,
        arguments: Access::None,
        other: Access::None,
        hidden: false,
    };

    /// What remains possible when both descriptions are true.
    pub fn intersect(self, other: Effects) -> Effects {
        Effects {
            may_unwind: self.may_unwind && other.may_unwind,
            may_return: self.may_return && other.may_return,
            may_diverge: self.may_diverge && other.may_diverge,
            arguments: self.arguments.min(other.arguments),
            other: self.other.min(other.other),
            hidden: self.hidden && other.hidden,
        }
    }

    /// Whether a call whose results are unused may be dropped. It then makes no memory state.
    pub fn is_removable(self) -> bool {
        let writes = self.arguments.max(self.other) == Access::Write || self.hidden;
        self.may_return && !self.may_unwind && !self.may_diverge && !writes
    }
}

/// A set of argument positions. Those past 63 are never in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArgSet(pub u64);

impl ArgSet {
    pub fn contains(self, position: usize) -> bool {
        position < 64 && self.0 >> position & 1 == 1
    }

    pub fn insert(&mut self, position: usize) {
        if position < 64 {
            self.0 |= 1 << position;
        }
    }
}

/// One call site, with what its own attributes and those of the callee's declaration promise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub signature: Arc<Signature>,
    pub effects: Effects,
    /// Arguments with the [`PointerFacts`] of the same names.
    pub no_alias: ArgSet,
    pub read_only: ArgSet,
    pub no_capture: ArgSet,
    pub ignores_address: ArgSet,
    /// Arguments through which nothing is read or written.
    pub untouched: ArgSet,
    pub inline: Inline,
    pub cold: bool,
    /// As [`Function::heat`].
    pub heat: Option<Ratio>,
    /// A guaranteed tail call: the function's frame is gone when the callee starts, and the callee
    /// returns in its place. So all that may follow it is the return of its results.
    pub must_tail: bool,
    /// Like `setjmp`, it may return again later, from within another call. Each value is then what
    /// it was at the first return, and `docs/ir.md` says what memory holds.
    pub returns_twice: bool,
    pub heap: Option<HeapCall>,
    /// The callee is private to its module, where no other function calls or names it.
    pub sole_caller: bool,
    /// The callee is private to its crate, and nothing else in the caller's module leads to it.
    pub sole_in_module: bool,
    /// How many calls of the callee the whole program has, if it has no other use. Zero if that is
    /// not known, or is more than [`Call::MAX_COUNTED`].
    pub all_calls: u8,
    /// The callee is optimised before this function, or in its cycle, so that asking for its
    /// summary has one answer whatever the threads' timing. See `Graph::bind_calls`.
    pub bound: bool,
    /// How many inlinings have copied this call.
    pub depth: u8,
}

/// A function of the C library that makes or ends an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HeapCall {
    Malloc,
    Calloc,
    Free,
}

impl HeapCall {
    /// With the number of words that it takes.
    pub fn named(name: &str) -> Option<(HeapCall, usize)> {
        match name {
            "malloc" => Some((HeapCall::Malloc, 1)),
            "calloc" => Some((HeapCall::Calloc, 2)),
            "free" => Some((HeapCall::Free, 1)),
            _ => None,
        }
    }
}

impl Call {
    /// Beyond this the count decides little, and each change of it would cost cached functions.
    pub const MAX_COUNTED: u8 = 8;

    pub fn new(signature: Arc<Signature>, effects: Effects) -> Call {
        Call {
            signature,
            effects,
            no_alias: ArgSet::default(),
            read_only: ArgSet::default(),
            no_capture: ArgSet::default(),
            ignores_address: ArgSet::default(),
            untouched: ArgSet::default(),
            inline: Inline::Default,
            cold: false,
            heat: None,
            must_tail: false,
            returns_twice: false,
            heap: None,
            sole_caller: false,
            sole_in_module: false,
            all_calls: 0,
            bound: false,
            depth: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub size: u64,
    pub align: Align,
}

/// Which successor a Switch takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Switch {
    /// Values, zero-extended and ascending, with their successors' numbers.
    pub cases: Vec<(u64, u32)>,
    /// `None` if the value is always one of the cases.
    pub default: Option<u32>,
    /// For each successor, how often a profile has seen it taken beside the others. Empty without one.
    pub shares: Vec<Ratio>,
}

impl Switch {
    /// The shares as [`weighted_multiway`](crate::Builder::weighted_multiway) takes them, for a new
    /// branch that has a key for each successor that it keeps.
    pub(crate) fn weights(&self, key: impl Fn(u32) -> Option<u32>) -> Vec<(u32, f32)> {
        (0..)
            .zip(&self.shares)
            .filter_map(|(arm, share)| Some((key(arm)?, share.value())))
            .collect()
    }
}

/// Inline assembly as LLVM describes it. The back end reads the constraints.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InlineAsm {
    pub template: String,
    pub constraints: String,
    /// The types of the outputs, whether or not their Results are used.
    pub results: Vec<Type>,
    pub intel_syntax: bool,
    pub align_stack: bool,
    pub may_unwind: bool,
    /// Those of the function that it was written in, as LLVM lists them. They may decide how the
    /// text is encoded. Text that a back end makes has none.
    pub features: String,
    /// Stands for the module that it was read from, whose labels, constants and macros it sees.
    /// It is zero where there are none to see.
    pub scope: u64,
}

/// Where in the source a node has come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub function: Key,
    /// Among the function's [points](crate::debug::SourceFunction::points).
    pub point: u32,
    /// The call that this code was inlined at, which comes earlier in the table, or `NONE`.
    pub inlined_at: LocationId,
}

/// The initial contents of a global variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Data {
    pub size: u64,
    /// May be shorter than `size`; the rest is zero.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Ascending by offset. The bytes beneath them are zero.
    pub pointers: Vec<DataPointer>,
    /// Long runs of bytes that are poison, ascending and apart. An image has zeros there.
    pub undefined: Vec<Range<u64>>,
}

impl Data {
    /// What is left of some bytes without the poison at their two ends.
    pub fn defined_part(&self, mut bytes: Range<u64>) -> Range<u64> {
        let run_at = |at: u64| {
            let runs = &self.undefined;
            runs.get(runs.partition_point(|run| run.end <= at)).filter(|run| run.start <= at)
        };
        bytes.start = run_at(bytes.start).map_or(bytes.start, |run| run.end.min(bytes.end));
        if !bytes.is_empty() {
            bytes.end = run_at(bytes.end - 1).map_or(bytes.end, |run| run.start);
        }
        bytes
    }
}

impl Data {
    pub fn is_zero(&self) -> bool {
        self.pointers.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

/// A word of [`Data`] that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataPointer {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
    /// The word's own address is subtracted.
    pub is_relative: bool,
    /// The symbol may be absent.
    pub weak: bool,
}

//! What the middle end and the front end need to know of a target: which types and operations it
//! has, and what they cost. [Legalisation](crate::legalize) expands the rest.

use crate::ir::{Align, Features, NodeId, Scalar, Signature, Type, Values};
use crate::{Builder, VectorTarget};
use brine_platform::{Architecture, FloatAbi, Platform};

pub trait Target: Sync {
    /// The type of pointers, which is also the widest integer in the graph.
    fn word(&self) -> Type;

    /// The features of `cpu`, changed by a list such as `+avx2,-sse4a`.
    fn features(&self, cpu: &str, changes: &str) -> Result<Features, String>;

    /// What a function with these features may use. It is asked for each function, not each node.
    fn capabilities(&self, features: Features) -> Capabilities;

    /// How calls pass floats, and which helpers there are.
    fn runtime(&self) -> Runtime {
        Runtime::PLAIN
    }

    /// Looks up an intrinsic such as `llvm.x86.sse2.pause`.
    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic>;

    /// Builds an intrinsic that [`Target::vendor_intrinsic`] does not know from other nodes, such as
    /// inline assembly, and returns values of the types `results`.
    fn expand_intrinsic(
        &self,
        _builder: &mut Builder,
        _name: &str,
        _arguments: &[NodeId],
        _results: &[Type],
    ) -> Option<Values> {
        None
    }

    /// Gives the definition of a variadic function further parameters, which receive whatever may
    /// hold its unnamed arguments. `llvm.va_start` is then expanded in terms of those.
    fn receive_unnamed_arguments(&self, _signature: &mut Signature, _features: Features) {}

    /// How vector operations become instructions. A target that can have vector registers needs it.
    fn vectors(&self) -> Option<&'static dyn VectorTarget> {
        None
    }
}

/// What a call must respect, whatever the features of the function that makes it.
#[derive(Clone, Copy, Debug)]
pub struct Runtime {
    /// A float that this keeps out of floating-point registers is an integer in every signature.
    pub float_abi: FloatAbi,
    /// Whether the rules are Arm's: there are the `__aeabi_` helpers, and both those and variadic
    /// functions pass floats as integers.
    pub is_aeabi: bool,
    /// Whether a 32-bit argument is sign-extended to a word, even an unsigned one.
    pub extends_arguments: bool,
}

impl Runtime {
    /// Every float that a graph may have is passed as a float, and the helpers are libgcc's.
    pub const PLAIN: Self =
        Runtime { float_abi: FloatAbi::Hard, is_aeabi: false, extends_arguments: false };

    pub fn of(Platform { architecture, float_abi, .. }: Platform) -> Self {
        match architecture {
            // Their soft ABIs take the floating-point registers away altogether.
            Architecture::X86_64 | Architecture::AArch64 => Self::PLAIN,
            Architecture::Arm => Runtime { float_abi, is_aeabi: true, ..Self::PLAIN },
            Architecture::RiscV32 => Runtime { float_abi, ..Self::PLAIN },
            Architecture::RiscV64 => Runtime { float_abi, extends_arguments: true, ..Self::PLAIN },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VendorIntrinsic {
    pub id: u16,
    /// It becomes an `Op::Vendor` with one result, rather than an `Op::VendorEffect`.
    pub pure: bool,
}

/// What a back end accepts in one function.
///
/// An operation is present if the selector handles it, whether by one instruction or by several.
/// Every selector handles addition, subtraction, logic, shifts, comparisons, `Select` and changes of
/// width on all integers up to a word.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub registers: Registers,
    pub integer: IntegerOperations,
    /// These two count only for a type that is [`FloatSupport::Computed`].
    pub f32: FloatOperations,
    pub f64: FloatOperations,
    pub alignment: RequiredAlignment,
    pub costs: Costs,
}

/// Which types the graph may have.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// `I32` or `I64`.
    pub word: Type,
    pub f32: FloatSupport,
    pub f64: FloatSupport,
    /// The size of the widest vector register: zero, or a power of two from 16.
    pub vector_bytes: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatSupport {
    /// The type is absent. Its values are integers, and helpers compute with them.
    Soft,
    /// Values are moved and passed in floating-point registers, but helpers compute with them. A
    /// Cortex-M4F treats `f64` so.
    Held,
    /// There are the four basic operations, negation, absolute values and comparisons.
    Computed,
}

impl Registers {
    /// How a floating-point type is supported. The 16-bit ones share the registers of `F32`, and
    /// `F128` needs a vector register with 64-bit lanes.
    #[inline]
    pub fn float(self, ty: Type) -> FloatSupport {
        match ty.kind() {
            Scalar::F32 => self.f32,
            Scalar::F64 => self.f64,
            Scalar::F16 | Scalar::BF16 if self.f32 != FloatSupport::Soft => FloatSupport::Held,
            Scalar::F128 if self.vector_bytes != 0 && self.word == Type::I64 => FloatSupport::Held,
            _ => FloatSupport::Soft,
        }
    }

    /// Those in which a convention passes values.
    #[inline]
    pub fn for_calls(self, abi: FloatAbi) -> Registers {
        match abi {
            FloatAbi::Hard => self,
            FloatAbi::Single => Registers { f64: FloatSupport::Soft, ..self },
            FloatAbi::Soft => {
                Registers { f32: FloatSupport::Soft, f64: FloatSupport::Soft, ..self }
            }
        }
    }

    /// Whether a value of this type may enter the graph. A vector may have any number of lanes, but
    /// none that is wider than a word.
    #[inline]
    pub fn has(self, ty: Type) -> bool {
        let (lane, fits_word) = (ty.lane(), ty.lane_bits() <= self.word.lane_bits());
        let has_lane =
            if lane.is_float() { self.float(lane) != FloatSupport::Soft } else { fits_word };
        has_lane && (!ty.is_vector() || self.vector_bytes != 0 && fits_word)
    }
}

/// The optional operations on integers, each at every width up to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerOperations {
    pub multiply: bool,
    /// `UMulHigh` and `SMulHigh`.
    pub high_product: bool,
    pub divide: bool,
    pub remainder: bool,
    /// `Overflows` of sums and differences.
    pub checked_add: bool,
    /// `Overflows` of products.
    pub checked_multiply: bool,
    pub rotate: bool,
    pub funnel_shift: bool,
    pub count_ones: bool,
    pub leading_zeros: bool,
    pub trailing_zeros: bool,
    pub swap_bytes: bool,
    pub min_max: bool,
    pub abs: bool,
}

impl IntegerOperations {
    pub const ALL: Self = Self::each(true);
    pub const NONE: Self = Self::each(false);

    const fn each(has: bool) -> Self {
        IntegerOperations {
            multiply: has,
            high_product: has,
            divide: has,
            remainder: has,
            checked_add: has,
            checked_multiply: has,
            rotate: has,
            funnel_shift: has,
            count_ones: has,
            leading_zeros: has,
            trailing_zeros: has,
            swap_bytes: has,
            min_max: has,
            abs: has,
        }
    }
}

/// The optional operations on one floating-point type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatOperations {
    pub square_root: bool,
    pub fused_multiply_add: bool,
    /// To a whole number, in each of the four directions.
    pub round: bool,
    pub min_max: bool,
    pub copy_sign: bool,
    /// To and from signed integers of up to a word.
    pub signed_conversions: bool,
    pub unsigned_conversions: bool,
}

impl FloatOperations {
    pub const ALL: Self = Self::each(true);
    pub const NONE: Self = Self::each(false);

    const fn each(has: bool) -> Self {
        FloatOperations {
            square_root: has,
            fused_multiply_add: has,
            round: has,
            min_max: has,
            copy_sign: has,
            signed_conversions: has,
            unsigned_conversions: has,
        }
    }
}

/// The most alignment that a load or store of each class needs. None needs more than its own size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequiredAlignment {
    pub integer: Align,
    /// Also for the 16-bit floats.
    pub f32: Align,
    pub f64: Align,
    /// Also for `F128`.
    pub vector: Align,
}

impl RequiredAlignment {
    /// Any access may be misaligned.
    pub const NONE: Self = Self::up_to(Align::BYTE);

    pub const fn up_to(most: Align) -> Self {
        RequiredAlignment { integer: most, f32: most, f64: most, vector: most }
    }

    #[inline]
    pub fn of(self, ty: Type) -> Align {
        let most = match ty.kind() {
            _ if ty.is_vector() => self.vector,
            Scalar::F128 => self.vector,
            Scalar::F64 => self.f64,
            Scalar::F32 | Scalar::F16 | Scalar::BF16 => self.f32,
            _ => self.integer,
        };
        most.at_offset(ty.bytes().into())
    }
}

/// What the shared phases weigh. A wrong figure makes code slower, but never wrong.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// How many words of arguments are worth passing as values, since they go in registers.
    pub argument_registers: u8,
    /// The same for the fields of a result.
    pub result_registers: u8,
    /// The greatest power of two by which an addressing mode scales an index register, or zero if
    /// no mode has an index.
    pub max_index_scale: u8,
    /// How many instructions may run needlessly to spare one unpredictable branch.
    pub branch: u8,
    /// Whether the processor runs far ahead of a branch that it has guessed.
    pub speculates: bool,
    /// The instructions that a `Select` of integers takes, its comparison included.
    pub select: u8,
}

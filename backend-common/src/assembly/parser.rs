//! A back end's part in the compiler's built-in assembler: it parses and encodes instructions.
//!
//! That assembler takes only common text. Whatever it does not know, or that is wrong, it *declines*
//! by returning `None`, and rustc then assembles the whole source or reports the error. So a parser
//! may decline anything, but must encode what it accepts exactly as LLVM does.

use brine_platform::relocation::RelocationKind;

/// Reads one text. It starts with the instructions of the build's CPU.
pub trait InstructionParser {
    /// `mnemonic` is in lower case.
    fn instruction(
        &mut self,
        mnemonic: &str,
        operands: &[&str],
        out: &mut dyn Output,
    ) -> Option<()>;

    /// A directive that only this architecture has.
    fn directive(&mut self, name: &str, operands: &[&str], out: &mut dyn Output) -> Option<()>;

    /// This many bytes of instructions that do nothing. The number is even.
    fn padding(&self, size: usize) -> Vec<u8>;

    /// DWARF's number for a general register.
    fn dwarf_register(&self, name: &str) -> Option<u8>;
}

/// The current section of the object that is being made.
pub trait Output {
    fn evaluate(&mut self, expression: &str) -> Option<Value>;

    /// The current place.
    fn here(&mut self) -> Value;

    /// Appends an instruction.
    fn code(&mut self, bytes: &[u8]) -> Option<()>;

    /// Notes that the next instruction has a field for `target`.
    fn refer(&mut self, kind: RelocationKind, target: Value, reach: Reach) -> Option<()>;

    /// Whether an earlier pass has found the target of this statement out of its reach.
    fn is_far(&self) -> bool;

    /// The place of a word with this value in the section's next literal pool.
    fn literal(&mut self, value: Value) -> Value;

    /// Pads to a multiple of `bytes` with zeros.
    fn align(&mut self, bytes: usize);

    /// The target of a jump, if it is a bare name. LLVM chooses other forms for an expression, even `1f+0`,
    /// and text such as `j .+8` relies on their sizes.
    fn label(&mut self, text: &str) -> Option<Value> {
        self.evaluate(text).filter(|_| !text.contains(['+', '-', '(']))
    }

    fn constant(&mut self, expression: &str) -> Option<i64> {
        self.evaluate(expression)?.as_constant()
    }
}

/// A number, or a symbol's address plus a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// An index into the object's symbols.
    pub symbol: Option<u32>,
    pub addend: i64,
}

impl Value {
    pub fn constant(addend: i64) -> Self {
        Self { symbol: None, addend }
    }

    pub fn as_constant(self) -> Option<i64> {
        self.symbol.is_none().then_some(self.addend)
    }
}

/// Which targets a field can have. The assembler itself fills in the distance to a *near* one: a
/// local label of the same section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Near,
    /// Any other gets a relocation.
    Anywhere,
    /// Only one that gets a relocation.
    Linked,
}

//! LLVM's constraint strings, as far as rustc writes them: `=&r,={ax},0,s,!i,~{xmm3},~{memory}`.
//!
//! Outputs come first, then inputs and labels, then clobbers. A template numbers them in that order.

use smallvec::SmallVec;

use crate::registers::Reg;
use crate::{Error, Result};

#[derive(Default)]
pub struct Constraints {
    pub outputs: SmallVec<[Output; 4]>,
    pub inputs: SmallVec<[Input; 4]>,
    pub clobbers: Vec<Reg>,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub class: Class,
    /// It may be written before all inputs have been read.
    pub is_early: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    In(Class),
    /// In the register of the output with this number.
    Tied(usize),
    /// A number or a symbol, which becomes part of the text.
    Immediate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    General,
    /// One of the four registers that have a high byte.
    HighByte,
    /// One of the first sixteen vector registers.
    Vector,
    /// A mask register other than `k0`.
    Mask,
    Fixed(Reg),
}

impl Constraints {
    pub fn parse(text: &str) -> Result<Constraints> {
        let mut constraints = Constraints::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let refusal = || Error::unsupported(format!("the assembly constraint `{item}`"));
            constraints.add(item).ok_or_else(refusal)?;
        }
        Ok(constraints)
    }

    fn add(&mut self, item: &str) -> Option<()> {
        if let Some(output) = item.strip_prefix('=') {
            let early = output.strip_prefix('&');
            let class = class(early.unwrap_or(output))?;
            self.outputs.push(Output { class, is_early: early.is_some() });
        } else if let Some(clobber) = item.strip_prefix('~') {
            let name = in_braces(clobber)?;
            if !is_never_live(name) {
                self.clobbers.push(register(name)?);
            }
        } else if let Ok(output) = item.parse() {
            self.outputs.get(output)?;
            self.inputs.push(Input::Tied(output));
        } else if matches!(item, "i" | "n" | "s") {
            self.inputs.push(Input::Immediate);
        } else if item != "!i" {
            self.inputs.push(Input::In(class(item)?));
        }
        Some(())
    }

    /// The registers that operands name.
    pub fn fixed(&self) -> impl Iterator<Item = Reg> {
        let inputs = self.inputs.iter().filter_map(|input| match input {
            Input::In(class) => Some(*class),
            _ => None,
        });
        inputs.chain(self.outputs.iter().map(|output| output.class)).filter_map(Class::as_fixed)
    }
}

impl Class {
    pub fn as_fixed(self) -> Option<Reg> {
        match self {
            Class::Fixed(reg) => Some(reg),
            _ => None,
        }
    }
}

fn class(code: &str) -> Option<Class> {
    Some(match code {
        "r" | "q" => Class::General,
        "Q" => Class::HighByte,
        "x" | "v" => Class::Vector,
        "^Yk" => Class::Mask,
        _ => Class::Fixed(register(in_braces(code)?)?),
    })
}

fn in_braces(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}

/// State in which compiled code keeps nothing across assembly. Memory is always taken as changed.
fn is_never_live(name: &str) -> bool {
    matches!(name, "memory" | "dirflag" | "fpsr" | "flags" | "cc")
        || ["st", "mm", "tmm"].iter().any(|bank| name.starts_with(bank))
}

fn register(name: &str) -> Option<Reg> {
    let numbered = |prefix: &str, count: u8| {
        name.strip_prefix(prefix)?.parse().ok().filter(|&number: &u8| number < count)
    };
    let vector = ["xmm", "ymm", "zmm"].iter().find_map(|prefix| numbered(prefix, 32));
    vector.map(Reg::vector).or(numbered("k", 8).map(Reg::mask)).or_else(|| {
        // The frame's two registers cannot be operands.
        let usable = (0..16).map(Reg::general).filter(|reg| ![Reg::RSP, Reg::RBP].contains(reg));
        usable.into_iter().find(|reg| [2, 8, 1, 4].iter().any(|&bytes| reg.name(bytes) == name))
    })
}

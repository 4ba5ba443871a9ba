//! An allocated function as text, for dumps and failure reports.

use std::fmt::{self, Debug, Display, Formatter};

use super::function::Function;
use super::{Allocation, Loc, Step};

impl Display for Loc {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Loc::Reg(reg) => write!(f, "{reg:?}"),
            Loc::Spill(offset) => write!(f, "[{offset}]"),
        }
    }
}

impl Allocation {
    /// The function's instructions with their locations, and the moves between them.
    pub fn listing<I: Debug, L>(&self, function: &Function<I, L>) -> String {
        let mut text = String::new();
        for block in function.blocks() {
            text += &format!("b{} (x{}):\n", block.0, function.frequency(block));
            for step in self.steps(function, block) {
                text += &match step {
                    Step::Inst { inst, locs, .. } => {
                        let locs: Vec<String> = locs.iter().map(Loc::to_string).collect();
                        format!("    {inst:?} {}\n", locs.join(", "))
                    }
                    Step::Move(copy) => format!("    {} <- {}\n", copy.to, copy.from),
                    Step::Jump(target) => format!("    jump b{}\n", target.0),
                };
            }
        }
        text
    }
}

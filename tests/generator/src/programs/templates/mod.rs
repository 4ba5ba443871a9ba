//! The shapes of expressions and statements. Each is well defined and ends, whatever fills its
//! holes, and expressions never write to the variables around them.
//!
//! | Hole | Stands for |
//! |---|---|
//! | `$T` | The type wanted. `$P`, `$Q` and `$R` are its parts, and `$N` is its length. |
//! | `$A`, `$B`; `$C`; `$I`, `$J`; `$F` | Any types; a `Copy` type; integer types; a float type |
//! | `$L`, `$U` | A large `Copy` type; an integer type that is often `usize` |
//! | `$N`, `$n` | The length of `[I]` and other arrays; a number from 1 to 5 |
//! | `$x`, `$y`, `$i` and other letters | Fresh names |
//! | `$one(a\|b)` | One of the texts |
//! | `$e(T)`, `$k(T)` | An expression; a literal |
//! | `$const(T)` | A constant of a `Copy` type |
//! | `$op`, `$cmp` | `add`, `sub` or `mul`; a comparison. Each is the same throughout the template |
//! | `$at` | The address of 4,096 bytes that only this template uses |
//! | `$l(T)` | Arithmetic that a vector lane can do, on the numbers that were bound last |
//! | `$inline`, `$apart` | An attribute for inlining, or none; one that mostly forbids it |
//! | `$p(T)`, `$m(T)` | A writable place; one that stays borrowed for the rest of the template |
//! | `$bind($x:T)`, `$bind(*$x:T)` | Nothing, but later holes may use that variable |
//! | `$read($x:T)`, `$alias(*$x:T)` | Likewise, but only to read; or overlapping the other aliases |
//! | `$unbind` | Nothing, but those variables are gone |
//! | `$block`, `$loop` | Statements; statements that may break or continue `'$w` |
//! | `$fn` ... `$end` | The inside of a function |
//! | `$closure`, `$catch` | Nothing, but no jump leaves what follows; which may also panic |
//! | `$label` | An enclosing loop |

mod calls;
mod expressions;
mod loops;
mod memory;
mod promises;
mod statements;

pub use calls::*;
pub use expressions::*;
pub use loops::*;
pub use memory::*;
pub use promises::*;
pub use statements::*;

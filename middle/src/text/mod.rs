//! The text form of a graph.
//!
//! ```text
//! fn @count(i64 read_only, i64) -> (i64) nounwind {
//!   $0 = slot 16, align 8
//! b0:
//!   %0 = entry_memory
//!   %1: i64 = param.1
//!   jump -> b1
//! b1: from b0, b2
//!   %2: i64 = phi i64 0, %3
//!   %3: i64 = add nuw %2, i64 1
//!   %4: i1 = cmp.ult %3, %1
//!   if.likely %4 -> b2, b3
//! b2:
//!   jump -> b1
//! b3:
//!   %5 = call %0, @report, %3 results(i64) cold
//!   %6: i64 = result.0 %5
//!   return %5, %6
//! }
//! ```
//!
//! A node that is named but has no type is a state of memory. A phi's inputs are in the order of
//! its block's `from` list. A floating node stands in the first block that has its inputs, and one
//! that could float but does not is marked `pinned`. Constants stand where they are used: `i32 7`,
//! `f32 0x3f800000`, `i8 undef`, `@symbol`, `weak @symbol`, `&memcpy` for a helper and `$0` for a
//! slot. A comment runs from `;` to the end of the line. Source locations are left out.
//!
//! A profile adds `odds(8)` to an If, `shares(0, -4, never)` to a Switch, and `heat(12)` to a call and to
//! the function. The numbers are the steps of a [`Ratio`](crate::Ratio).

mod attributes;
mod mnemonic;
mod parse;
mod parse_attributes;
mod print;
mod tokens;

pub use parse::{ParseError, parse};
pub use print::Printer;

//! The stages that drop what an image does not need, whichever its format.

pub mod frames;
mod garbage;
pub mod merge;
mod patterns;

use crate::Result;
use crate::program::Program;
use frames::{Description, Frames};
use merge::Merged;

/// Fills [`Program::live`]. Returns the unwind records that remain, and where merged pieces went.
pub fn prune(program: &mut Program<'_>) -> Result<(Vec<Description>, Vec<Merged>)> {
    patterns::choose(program);
    let frames = Frames::read(program)?;
    garbage::mark_live(program, &frames);
    patterns::settle(program)?;
    let descriptions = frames.prune(program);
    program.list_live_sections();
    Ok((descriptions, merge::merge_sections(program)?))
}

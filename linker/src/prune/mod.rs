//! The stages that drop what an image does not need, whichever its format.

pub mod frames;
mod garbage;
pub mod merge;
mod patterns;

use crate::Result;
use crate::format::Format;
use crate::graph::LinkGraph;
use frames::{Description, Frames};
use merge::Merged;

/// Fills [`LinkGraph::live`]. Returns the unwind records that remain, and where merged pieces went.
pub fn prune(graph: &mut LinkGraph<'_, impl Format>) -> Result<(Vec<Description>, Vec<Merged>)> {
    patterns::choose(graph);
    let frames = Frames::read(graph)?;
    garbage::mark_live(graph, &frames);
    patterns::settle(graph)?;
    let descriptions = frames.prune(graph);
    graph.list_live_sections();
    Ok((descriptions, merge::merge_sections(graph)?))
}

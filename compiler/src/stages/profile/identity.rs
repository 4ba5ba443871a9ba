//! How a function is known again in another build, checkout or program.

use crate::cache::Digest;
use crate::profile::Identity;
use crate::program::Program;
use brine_middle::profile::{Sites, hash_operations};
use brine_middle::{Graph, SymbolId};
use std::hash::Hasher;

/// A name with all its generic arguments may fill pages. The fingerprint covers the rest of it.
const MAX_NAME_CHARS: usize = 160;

pub fn of(program: &Program, symbol: SymbolId, graph: &Graph, sites: &Sites) -> Identity {
    let mut digest = Digest::default();
    sites.hash_shape(graph, &mut digest);
    let (shape, full_name) = (digest.finish() as u32, program.demangled(symbol));
    digest.write(full_name.as_bytes());
    hash_operations(graph, &mut digest);
    let calls = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
    for callee in calls.filter_map(|n| graph.callee(n)) {
        digest.write(program.demangled(callee).as_bytes());
    }
    let name: String = full_name.chars().take(MAX_NAME_CHARS).collect();
    // An exported name may hold any character, and a profile's lines are lists of words.
    let words =
        name.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    Identity {
        name: words.collect::<Vec<_>>().join(" "),
        shape,
        fingerprint: digest.finish() as u32,
    }
}

//! A function at one point of its way: lines of text, each with its location in the source.

use super::drawing;
use brine_backend_common::source_map::{EncodedMap, LineRow};
use brine_middle::debug::Key;
use brine_middle::text::Printer;
use brine_middle::{Graph, Location, LocationId, SymbolId};

pub struct Step {
    pub title: String,
    /// Such as the graph's size.
    pub detail: String,
    pub lines: Vec<(LocationId, String)>,
    /// What the lines' ids index.
    pub locations: Vec<Location>,
    /// The function's, if its crate has line tables.
    pub description: Option<Key>,
    /// A graph's picture, as HTML. Assembly has none.
    pub drawing: Option<String>,
}

impl Step {
    pub fn of_graph(
        title: &str,
        g: &Graph,
        name: &str,
        names: &dyn Fn(SymbolId) -> String,
    ) -> Self {
        let printer = Printer::new(g, names).named(name);
        let lines = printer.lines(true).into_iter();
        Self {
            title: title.into(),
            detail: format!("nodes: {}, blocks: {}", g.node_count(), g.block_count()),
            lines: lines
                .map(|(node, text)| (node.map_or(LocationId::NONE, |n| g.location(n)), text))
                .collect(),
            locations: g.locations.to_vec(),
            description: g.function.description,
            drawing: Some(drawing::draw(g, &printer)),
        }
    }

    /// In a `listing`, an instruction is indented and starts with its offset in hexadecimal.
    pub fn of_assembly(listing: &str, bytes: usize, map: Option<&EncodedMap>) -> Self {
        let map = map.map(EncodedMap::decode);
        let rows = map.as_ref().map_or(&[][..], |map| &map.lines);
        let location = |line: &str| {
            let offset = line.strip_prefix(' ')?.split_whitespace().next()?;
            let offset = u32::from_str_radix(offset, 16).ok()?;
            let before: &[LineRow] = &rows[..rows.partition_point(|row| row.offset <= offset)];
            Some(before.last()?.location)
        };
        let lines =
            listing.lines().map(|line| (location(line).unwrap_or(LocationId::NONE), line.into()));
        Self {
            title: "assembly".into(),
            detail: format!("{bytes} bytes"),
            lines: lines.collect(),
            description: map.as_ref().map(|map| map.description),
            locations: map.map_or_else(Vec::new, |map| map.locations),
            drawing: None,
        }
    }
}

//! The trie in which dyld looks up what an image exports (`mach-o/loader.h`).
//!
//! A node holds the export whose name ends there, if any, and then its edges: a string, and the
//! offset of the node that it leads to. Offsets vary in length, so they are found by iteration.

use crate::put::Put;

pub struct Export {
    /// As in the file.
    pub name: Vec<u8>,
    /// `EXPORT_SYMBOL_FLAGS_*`.
    pub flags: u32,
    /// From the image's start.
    pub offset: u64,
}

struct Node<'e> {
    /// The exports at and below it, and the length of the prefix that leads here.
    exports: &'e [Export],
    depth: usize,
    edges: Vec<(&'e [u8], usize)>,
    offset: u64,
}

/// `exports` are in the order of their names, which differ.
pub fn write(exports: &[Export]) -> Vec<u8> {
    if exports.is_empty() {
        return Vec::new();
    }
    let node = |exports, depth| Node { exports, depth, edges: Vec::new(), offset: 0 };
    let mut nodes = vec![node(exports, 0)];
    let mut next = 0;
    while let Some(&Node { exports, depth, .. }) = nodes.get(next) {
        let longer = &exports[usize::from(exports[0].name.len() == depth)..];
        for group in longer.chunk_by(|a, b| a.name[depth] == b.name[depth]) {
            let (first, last) = (&group[0].name[depth..], &group[group.len() - 1].name[depth..]);
            let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
            let edge = (&first[..shared], nodes.len());
            nodes[next].edges.push(edge);
            nodes.push(node(group, depth + shared));
        }
        next += 1;
    }
    loop {
        let (mut out, mut has_moved) = (Vec::new(), false);
        for index in 0..nodes.len() {
            let offset = out.len() as u64;
            has_moved |= std::mem::replace(&mut nodes[index].offset, offset) != offset;
            nodes[index].write(&nodes, &mut out);
        }
        if !has_moved {
            return out;
        }
    }
}

impl Node<'_> {
    fn write(&self, all: &[Self], out: &mut Vec<u8>) {
        let start = out.len();
        out.push(0);
        if let Some(export) = self.exports.first().filter(|first| first.name.len() == self.depth) {
            out.uleb(export.flags.into());
            out.uleb(export.offset);
            out[start] = (out.len() - start - 1) as u8;
        }
        out.push(self.edges.len() as u8);
        for &(text, child) in &self.edges {
            out.bytes(text);
            out.push(0);
            out.uleb(all[child].offset);
        }
    }
}

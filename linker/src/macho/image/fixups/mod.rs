//! The pointers that dyld has to write, in the two encodings that it reads.

mod chains;
mod opcodes;

use super::MachOImage;
use super::layout::Segment;
use super::scan::Import;
use crate::macho::names;
use crate::macho::version::Version;
use crate::put::Put;

#[derive(Clone, Copy)]
pub struct Fixup {
    pub address: u64,
    pub pointee: Pointee,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pointee {
    /// An address in the image, which moves with it.
    Own(u64),
    /// An import's number, and an addend.
    Import(u32, i64),
}

pub enum Encoded {
    Opcodes { rebases: Vec<u8>, binds: Vec<u8> },
    Chains(Vec<u8>),
}

impl MachOImage<'_> {
    /// Chains are written into the pointers themselves, in `bytes`. They are the default where they
    /// are Apple's, and opcodes serve every system and every pointer.
    pub(super) fn encode_fixups(&self, bytes: &mut [u8], fixups: &[Fixup]) -> Encoded {
        let options = self.graph.options;
        let first =
            if options.is_shared() { Version::new(12, 0) } else { options.cpu.first_with_chains };
        let wants_chains = options.chains.unwrap_or(options.minimum >= first);
        match wants_chains.then(|| self.chains(bytes, fixups)).flatten() {
            Some(table) => Encoded::Chains(table),
            None => Encoded::Opcodes { rebases: self.rebases(fixups), binds: self.binds(fixups) },
        }
    }

    /// The segment that holds an address, with its number.
    fn segment_at(&self, address: u64) -> (u8, &Segment<'_>) {
        let segments = &self.layout.segments;
        let index = segments.partition_point(|segment| segment.address <= address) - 1;
        (index as u8, &segments[index])
    }

    fn put_name(&self, out: &mut Vec<u8>, import: Import) {
        names::in_file(self.graph.symbol(import.symbol).name)
            .iter()
            .for_each(|part| out.bytes(part));
        out.push(0);
    }
}

//! The symbols that the loader sees, with their names, versions and hash tables.

use super::ElfImage;
use super::indirection::Indirection;
use super::scan::Need;
use crate::SymbolKind;
use crate::arch::Reach;
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::input::SymbolRef;
use crate::put::Put;
use object::elf;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct DynamicSymbols {
    /// Without the null symbol. Those that can be looked up come last, by hash bucket.
    pub list: Vec<DynamicSymbol>,
    pub indices: FxHashMap<SymbolRef, u32>,
    pub strings: Vec<u8>,
    /// The offset of each library's name, if the image needs the library.
    pub libraries: Vec<Option<u32>>,
    pub gnu_hash: Vec<u8>,
    pub sysv_hash: Vec<u8>,
    pub versions: Vec<u8>,
    pub defined_versions: Vec<u8>,
    pub defined_version_count: u32,
    pub needed_versions: Vec<u8>,
    pub needed_version_count: u32,
}

pub struct DynamicSymbol {
    symbol: SymbolRef,
    name: u32,
    /// The GNU hash, if other modules can find it.
    hash: Option<u32>,
    /// Its entry in `.gnu.version`, unless it comes from a library with versions.
    version: u16,
}

/// The index of the first version that has a name.
const FIRST_VERSION: u16 = 2;

impl DynamicSymbols {
    pub fn new(graph: &ElfGraph<'_>, indirection: &Indirection) -> Self {
        let mut table = Self::default();
        if !graph.is_dynamic() {
            return table;
        }
        table.strings.push(0);
        table.name_libraries(graph);

        let needs = &indirection.needs;
        let used = needs.symbols.iter().map(|&(symbol, _)| symbol);
        let used = used.chain(needs.words.iter().map(|word| word.symbol));
        let is_import = |&at: &SymbolRef| graph.reach_of_definition(at) == Reach::Loader;
        let mut imports: Vec<_> = used.filter(is_import).collect();
        imports.sort_unstable();
        imports.dedup();
        for symbol in imports {
            let is_found = indirection.has_need(symbol, Need::StubAsAddress);
            table.add(graph, symbol, is_found, elf::VER_NDX_GLOBAL);
        }
        for export in &graph.exports {
            let mark = if export.is_default { 0 } else { elf::VERSYM_HIDDEN };
            let version = export.version.map(|index| (FIRST_VERSION + index) | mark);
            table.add(graph, export.symbol, true, version.unwrap_or(elf::VER_NDX_GLOBAL));
        }

        table.sort_and_hash(graph.options.machine.class());
        table.indices = table.list.iter().map(|entry| entry.symbol).zip(1..).collect();
        if graph.options.loader.sysv_hash {
            table.build_sysv_hash(graph);
        }
        table.define_versions(graph);
        table.assign_versions(graph);
        table
    }

    pub fn add_string(&mut self, string: &[u8]) -> u32 {
        let offset = self.strings.len() as u32;
        self.strings.extend_from_slice(string);
        self.strings.push(0);
        offset
    }

    fn add(&mut self, graph: &ElfGraph<'_>, symbol: SymbolRef, found: bool, version: u16) {
        let text = graph.symbol(symbol).name;
        let (name, hash) = (self.add_string(text), found.then(|| elf::gnu_hash(text)));
        self.list.push(DynamicSymbol { symbol, name, hash, version });
    }

    fn name_libraries(&mut self, graph: &ElfGraph<'_>) {
        for library in &graph.libraries {
            let name = (!library.as_needed).then(|| self.add_string(&library.soname));
            self.libraries.push(name);
        }
    }

    fn sort_and_hash(&mut self, class: Class) {
        const SECOND_BIT_SHIFT: u32 = 26;
        let hashed = self.list.iter().filter(|entry| entry.hash.is_some()).count();
        let first = (1 + self.list.len() - hashed) as u32;
        let bucket_count = (hashed as u32 / 4).max(1);
        self.list.sort_by_key(|entry| entry.hash.map(|hash| hash % bucket_count));
        let hashes: Vec<u32> = self.list.iter().filter_map(|entry| entry.hash).collect();

        let bits = 8 * class.word() as u32;
        let mut filter = vec![0_u64; (hashed / (bits as usize / 12)).next_power_of_two()];
        let mut buckets = vec![0; bucket_count as usize];
        for (position, &hash) in hashes.iter().enumerate().rev() {
            let word = (hash / bits) as usize % filter.len();
            filter[word] |= 1 << (hash % bits) | 1 << ((hash >> SECOND_BIT_SHIFT) % bits);
            buckets[(hash % bucket_count) as usize] = first + position as u32;
        }
        let out = &mut self.gnu_hash;
        for field in [bucket_count, first, filter.len() as u32, SECOND_BIT_SHIFT] {
            out.u32(field);
        }
        filter.into_iter().for_each(|word| class.put_word(out, word));
        buckets.into_iter().for_each(|bucket| out.u32(bucket));
        for chain in hashes.chunk_by(|a, b| a % bucket_count == b % bucket_count) {
            for (position, hash) in chain.iter().enumerate() {
                out.u32(hash & !1 | u32::from(position + 1 == chain.len()));
            }
        }
    }

    fn build_sysv_hash(&mut self, graph: &ElfGraph<'_>) {
        let count = self.list.len() + 1;
        let (mut buckets, mut chains) = (vec![0; count], vec![0; count]);
        for (entry, index) in self.list.iter().zip(1..) {
            let bucket = elf::hash(graph.symbol(entry.symbol).name) as usize % count;
            chains[index as usize] = std::mem::replace(&mut buckets[bucket], index);
        }
        let words = [count as u32; 2].into_iter().chain(buckets).chain(chains);
        words.for_each(|word| self.sysv_hash.u32(word));
    }

    /// The first definition names the file itself.
    fn define_versions(&mut self, graph: &ElfGraph<'_>) {
        const ENTRY_SIZE: u32 = 20;
        const NAME_SIZE: u32 = 8;
        if graph.versions.is_empty() {
            return;
        }
        let file = graph.options.output.file_name().and_then(|name| name.to_str());
        let base = graph.options.soname.as_deref().or(file).unwrap_or_default();
        self.defined_version_count = 1 + graph.versions.len() as u32;
        for (version, index) in std::iter::once(&base).chain(&graph.versions).zip(1..) {
            let name = self.add_string(version.as_bytes());
            let is_last = u32::from(index) == self.defined_version_count;
            let out = &mut self.defined_versions;
            out.u16(elf::VER_DEF_CURRENT);
            out.u16(if index == 1 { elf::VER_FLG_BASE } else { 0 });
            out.u16(index);
            out.u16(1);
            out.u32(elf::hash(version.as_bytes()));
            out.u32(ENTRY_SIZE);
            out.u32(if is_last { 0 } else { ENTRY_SIZE + NAME_SIZE });
            out.u32(name);
            out.u32(0);
        }
    }

    fn assign_versions(&mut self, graph: &ElfGraph<'_>) {
        let needed_version = |entry: &DynamicSymbol| {
            let import = *graph.imports.get(&entry.symbol)?;
            self.libraries[import.library as usize]?;
            Some((import.library, graph.import(import).version?))
        };
        let mut needed: Vec<(u32, &[u8])> = self.list.iter().filter_map(needed_version).collect();
        if graph.options.loader.needs_packing_glibc {
            let is_glibc = |&&(library, version): &&(u32, &[u8])| {
                graph.libraries[library as usize].soname.starts_with(b"libc.so.")
                    && version.starts_with(b"GLIBC_2.")
            };
            let glibc = needed.iter().find(is_glibc).map(|&(library, _)| library);
            needed.extend(glibc.map(|library| (library, &b"GLIBC_ABI_DT_RELR"[..])));
        }
        needed.sort_unstable();
        needed.dedup();
        if needed.is_empty() && graph.versions.is_empty() {
            return;
        }
        let first_needed = FIRST_VERSION + graph.versions.len() as u16;
        let mut versions = vec![0; 2];
        for entry in &self.list {
            let position = needed_version(entry).and_then(|key| needed.binary_search(&key).ok());
            versions.u16(position.map_or(entry.version, |at| first_needed.wrapping_add(at as u16)));
        }
        self.versions = versions;
        self.list_needed_versions(&needed, first_needed);
    }

    fn list_needed_versions(&mut self, needed: &[(u32, &[u8])], mut index: u16) {
        const ENTRY_SIZE: u32 = 16;
        let libraries: Vec<_> = needed.chunk_by(|a, b| a.0 == b.0).collect();
        let mut out = Vec::new();
        for (position, versions) in libraries.iter().enumerate() {
            let is_last = position + 1 == libraries.len();
            out.u16(elf::VER_NEED_CURRENT);
            out.u16(versions.len() as u16);
            out.u32(self.libraries[versions[0].0 as usize].unwrap_or_default());
            out.u32(ENTRY_SIZE);
            out.u32(if is_last { 0 } else { ENTRY_SIZE * (1 + versions.len() as u32) });
            for (position, (_, version)) in versions.iter().enumerate() {
                out.u32(elf::hash(version));
                out.u16(0);
                out.u16(index);
                out.u32(self.add_string(version));
                out.u32(if position + 1 == versions.len() { 0 } else { ENTRY_SIZE });
                index = index.wrapping_add(1);
            }
        }
        (self.needed_versions, self.needed_version_count) = (out, libraries.len() as u32);
    }
}

impl ElfImage<'_> {
    pub(super) fn write_dynamic_symbols(&self, out: &mut [u8]) {
        let mut out = &mut out[self.class().symbol_size() as usize..];
        for &DynamicSymbol { symbol: at, name, hash, .. } in &self.dynamic_symbols.list {
            let mut entry = self.symbol_entry(at, name);
            // Where the stub is the function's address, other modules must agree.
            if let Some(stub) = hash.and_then(|_| self.stub(at))
                && self.indirection.has_need(at, Need::StubAsAddress)
            {
                (entry.value, entry.kind) = (stub, SymbolKind::Function);
            }
            entry.put(&mut out, self.class());
        }
    }
}

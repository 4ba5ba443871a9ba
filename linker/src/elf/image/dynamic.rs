//! The dynamic section: the loader's table of contents.

use super::ElfImage;
use super::dynamic_symbols::DynamicSymbols;
use super::indirection::Indirection;
use super::packed::PackedRelocations;
use super::sections::Groups;
use super::tables::Table;
use crate::OutputKind;
use crate::arch::Reach;
use crate::elf::ElfGraph;
use crate::elf::arch::Machine;
use crate::input::SymbolRef;
use crate::options::Symbolic;
use object::elf;

const DT_RELRSZ: u32 = 35;
const DT_RELR: u32 = 36;
const DT_RELRENT: u32 = 37;

#[derive(Default)]
pub struct DynamicSection(Vec<(u32, Value)>);

#[derive(Clone, Copy)]
enum Value {
    Number(u64),
    Table(Table),
    TableSize(Table),
    Section(&'static [u8]),
    SectionSize(&'static [u8]),
    Symbol(SymbolRef),
}

impl DynamicSection {
    pub fn new(
        graph: &ElfGraph<'_>,
        indirection: &Indirection,
        symbols: &mut DynamicSymbols,
        groups: &Groups<'_>,
        packed: &PackedRelocations,
    ) -> Self {
        let mut dynamic = Self::default();
        if graph.is_dynamic() {
            dynamic.add_names(graph, symbols);
            dynamic.add_initialisers(graph, groups);
            dynamic.add_symbols(graph, symbols);
            dynamic.add_relocations(graph.options.machine, indirection, packed);
            dynamic.add_flags(graph, indirection);
            dynamic.number(elf::DT_NULL, 0_u64);
        }
        dynamic
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn number(&mut self, tag: u32, value: impl Into<u64>) {
        self.0.push((tag, Value::Number(value.into())));
    }

    fn table(&mut self, tag: u32, table: Table) {
        self.0.push((tag, Value::Table(table)));
    }

    fn add_names(&mut self, graph: &ElfGraph<'_>, symbols: &mut DynamicSymbols) {
        let options = graph.options;
        symbols.libraries.iter().flatten().for_each(|&name| self.number(elf::DT_NEEDED, name));
        if let Some(name) = &options.soname {
            self.number(elf::DT_SONAME, symbols.add_string(name.as_bytes()));
        }
        for (tag, name) in &options.loader.loader_names {
            self.number(*tag, symbols.add_string(name.as_bytes()));
        }
        // A static executable's start-up code refuses run paths.
        if !options.run_paths.is_empty() && graph.can_import() {
            let tag =
                if options.loader.inherited_run_paths { elf::DT_RPATH } else { elf::DT_RUNPATH };
            self.number(tag, symbols.add_string(options.run_paths.join(":").as_bytes()));
        }
    }

    fn add_initialisers(&mut self, graph: &ElfGraph<'_>, groups: &Groups<'_>) {
        self.0.extend(graph.init.map(|symbol| (elf::DT_INIT, Value::Symbol(symbol))));
        self.0.extend(graph.fini.map(|symbol| (elf::DT_FINI, Value::Symbol(symbol))));
        let arrays: [(&[u8], _, _); 3] = [
            (b".preinit_array", elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ),
            (b".init_array", elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
            (b".fini_array", elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
        ];
        for (name, start, size) in arrays {
            if groups.has(graph, name) {
                self.0.extend([(start, Value::Section(name)), (size, Value::SectionSize(name))]);
            }
        }
    }

    fn add_symbols(&mut self, graph: &ElfGraph<'_>, symbols: &DynamicSymbols) {
        if !graph.options.loader.no_gnu_hash {
            self.table(elf::DT_GNU_HASH, Table::GnuHash);
        }
        if !symbols.sysv_hash.is_empty() {
            self.table(elf::DT_HASH, Table::SysvHash);
        }
        self.table(elf::DT_SYMTAB, Table::DynamicSymbols);
        self.number(elf::DT_SYMENT, graph.options.machine.class().symbol_size());
        self.table(elf::DT_STRTAB, Table::DynamicStrings);
        self.0.push((elf::DT_STRSZ, Value::TableSize(Table::DynamicStrings)));
        if !symbols.versions.is_empty() {
            self.table(elf::DT_VERSYM, Table::SymbolVersions);
        }
        if symbols.defined_version_count != 0 {
            self.table(elf::DT_VERDEF, Table::DefinedVersions);
            self.number(elf::DT_VERDEFNUM, symbols.defined_version_count);
        }
        if symbols.needed_version_count != 0 {
            self.table(elf::DT_VERNEED, Table::NeededVersions);
            self.number(elf::DT_VERNEEDNUM, symbols.needed_version_count);
        }
    }

    fn add_relocations(
        &mut self,
        machine: &Machine,
        indirection: &Indirection,
        packed: &PackedRelocations,
    ) {
        let [table, size, entry_size, count] = match machine.has_addends {
            true => [elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELAENT, elf::DT_RELACOUNT],
            false => [elf::DT_REL, elf::DT_RELSZ, elf::DT_RELENT, elf::DT_RELCOUNT],
        };
        if packed.len() != 0 {
            self.table(DT_RELR, Table::PackedRelocations);
            self.0.push((DT_RELRSZ, Value::TableSize(Table::PackedRelocations)));
            self.number(DT_RELRENT, machine.class().word());
        }
        if indirection.relocation_count != 0 {
            self.table(table, Table::Relocations);
            self.0.push((size, Value::TableSize(Table::Relocations)));
            self.number(entry_size, machine.relocation_size());
            self.number(count, indirection.relative_count as u64);
        }
        if !indirection.plt.is_empty() {
            self.table(elf::DT_PLTGOT, Table::PltGot);
            self.table(elf::DT_JMPREL, Table::PltRelocations);
            self.0.push((elf::DT_PLTRELSZ, Value::TableSize(Table::PltRelocations)));
            self.number(elf::DT_PLTREL, table);
        }
    }

    fn add_flags(&mut self, graph: &ElfGraph<'_>, indirection: &Indirection) {
        let options = graph.options;
        let when = |condition: bool, flag: u32| if condition { flag } else { 0 };
        // glibc runs a resolver lazily only where the relocation, and not the slot, names it.
        let is_resolver = |&symbol: &SymbolRef| graph.reach(symbol) != Reach::Loader;
        let bind_now = options.loader.bind_now
            || !options.machine.has_addends && indirection.plt.last().is_some_and(is_resolver);
        let flags = when(bind_now, elf::DF_BIND_NOW)
            | when(options.loader.loader_flags & elf::DF_1_ORIGIN != 0, elf::DF_ORIGIN)
            | when(
                options.is_shared() && options.exports.symbolic == Symbolic::All,
                elf::DF_SYMBOLIC,
            )
            | when(options.loader.text_relocations, elf::DF_TEXTREL)
            | when(options.is_shared() && indirection.uses_static_tls(), elf::DF_STATIC_TLS);
        let more_flags = options.loader.loader_flags
            | when(bind_now, elf::DF_1_NOW)
            | when(options.kind == OutputKind::Pie, elf::DF_1_PIE);
        for (tag, bits) in [(elf::DT_FLAGS, flags), (elf::DT_FLAGS_1, more_flags)] {
            if bits != 0 {
                self.number(tag, bits);
            }
        }
        if options.loader.text_relocations {
            self.number(elf::DT_TEXTREL, 0_u64);
        }
        if !options.is_shared() {
            self.number(elf::DT_DEBUG, 0_u64);
        }
    }
}

impl ElfImage<'_> {
    pub(super) fn write_dynamic(&self, mut out: &mut [u8]) {
        let layout = &self.layout;
        let extent = |name| layout.extent(&self.graph, name).unwrap_or_default();
        for &(tag, value) in &self.dynamic.0 {
            self.class().put_word(&mut out, tag.into());
            let value = match value {
                Value::Number(number) => number,
                Value::Table(table) => layout.table_address(table),
                Value::TableSize(table) => self.table_size(table),
                Value::Section(name) => extent(name).0.address,
                Value::SectionSize(name) => extent(name).1,
                Value::Symbol(symbol) => self.address(symbol, 0),
            };
            self.class().put_word(&mut out, value);
        }
    }
}

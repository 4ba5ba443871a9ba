//! What a dynamic library offers, together with the libraries that it re-exports.

use super::object::{Header, header};
use super::{Search, text_stub};
use crate::arena::Arena;
use crate::input::shared::{LibraryVersions, SharedLibrary, SharedSymbol};
use crate::input::{FileKind, Found};
use crate::macho::arch::Cpu;
use crate::macho::names;
use crate::macho::options::MachOOptions;
use crate::{Error, Files, InputFile, Result};
use object::read::macho::{LoadCommandVariant, MachHeader, Nlist};
use object::{LittleEndian as Le, macho};
use rustc_hash::FxHashSet;

/// One library of a file. A text stub may describe several.
#[derive(Default)]
pub struct Interface<'a> {
    pub install_name: String,
    pub versions: LibraryVersions,
    /// By their names within the link.
    pub symbols: Vec<&'a [u8]>,
    pub reexported: Vec<String>,
}

/// dyld follows re-exports itself, so every symbol is bound to the library that was named.
pub fn read_library<'a>(
    found: &Found<'a>,
    options: &MachOOptions,
    files: &'a dyn Files,
    arena: &'a Arena,
) -> Result<SharedLibrary<'a>> {
    let mut known = interfaces(&found.file, options.cpu, arena)?;
    let soname = known[0].install_name.clone();
    let (loading, versions) = (found.mode.loading, known[0].versions);
    let (mut pending, mut seen) = (vec![soname.clone()], FxHashSet::default());
    let mut definitions = Vec::new();
    while let Some(name) = pending.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let position = match known.iter().position(|library| library.install_name == name) {
            Some(position) => position,
            None => {
                let file = Search { options, files }.reexported(&name, &found.file.path);
                let (first, file) = (known.len(), file.map_err(|error| error.at(&found.file))?);
                known.extend(interfaces(&file, options.cpu, arena)?);
                first
            }
        };
        pending.append(&mut known[position].reexported);
        definitions.extend(known[position].symbols.drain(..).map(|name| SharedSymbol {
            name,
            is_default: true,
            ..SharedSymbol::default()
        }));
    }
    let (soname, as_needed) = (soname.into_bytes(), found.mode.as_needed);
    let (dependencies, references) = Default::default();
    Ok(SharedLibrary {
        soname,
        dependencies,
        as_needed,
        definitions,
        references,
        loading,
        versions,
    })
}

/// The file's own library comes first.
fn interfaces<'a>(file: &InputFile<'a>, cpu: &Cpu, arena: &'a Arena) -> Result<Vec<Interface<'a>>> {
    let read = match FileKind::of(file.bytes) {
        Some(_) => header(file.bytes, cpu).and_then(|h| Ok(vec![binary(h, file.bytes, arena)?])),
        None => text_stub::read(file.bytes, cpu, arena),
    };
    read.map_err(|error| error.at(file))
}

fn binary<'a>(header: &Header, bytes: &'a [u8], arena: &'a Arena) -> Result<Interface<'a>> {
    let mut interface = Interface::default();
    let mut commands = header.load_commands(Le, bytes, 0)?;
    while let Some(command) = commands.next()? {
        let name = |dylib: &macho::DylibCommand<Le>| {
            command.string(Le, dylib.dylib.name).map(|s| String::from_utf8_lossy(s).into_owned())
        };
        match command.variant()? {
            LoadCommandVariant::IdDylib(id) => {
                interface.install_name = name(id)?;
                interface.versions.current = id.dylib.current_version.get(Le);
                interface.versions.compatibility = id.dylib.compatibility_version.get(Le);
            }
            LoadCommandVariant::Dylib(other) if command.cmd() == macho::LC_REEXPORT_DYLIB => {
                interface.reexported.push(name(other)?);
            }
            LoadCommandVariant::Symtab(table) => {
                let table = table.symbols::<Header, _>(Le, bytes)?;
                for symbol in table.iter().filter(|s| !s.is_stab() && !s.is_undefined()) {
                    if symbol.n_type & (macho::N_EXT | macho::N_PEXT) == macho::N_EXT {
                        let name = symbol.name(Le, table.strings())?;
                        interface.symbols.push(names::borrowed_from_file(name, arena));
                    }
                }
            }
            _ => {}
        }
    }
    if interface.install_name.is_empty() {
        return Err(Error::damaged("a dynamic library has no install name"));
    }
    Ok(interface)
}

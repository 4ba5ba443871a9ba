//! Writes the compiler's object as a relocatable Mach-O file, for a static library.
//!
//! This undoes what `input/` does. Sections of one kind are joined, and a symbol at the start of
//! each, its *anchor*, lets a linker cut them apart again. Any other symbol within is marked as an
//! alternative entry, which is no place to cut.

mod frames;
mod relocations;
mod symbols;

use super::arch::Cpu;
use super::image::prepare::add_descriptors_to;
use super::input;
use super::names::{COMPACT_UNWIND, LONGEST, Specifier, TLV_BOOTSTRAP};
use crate::input::{Family, InputObject, InputSection, InputSymbol, Rank, SymbolPlace, memory};
use crate::put::Put;
use crate::{Binding, Error, Object, Result, Strip};
use object::read::macho::MachHeader;
use object::{LittleEndian as Le, macho};
use symbols::Symbols;

/// A section of the file.
struct Output<'a> {
    segment: &'a str,
    name: String,
    /// `S_*`, with the attributes.
    flags: u32,
    align: u64,
    address: u64,
    size: u64,
    members: Vec<u32>,
}

struct Writer<'a> {
    cpu: &'static Cpu,
    object: InputObject<'a>,
    outputs: Vec<Output<'a>>,
    /// For each of the object's sections: its output, and its offset in that.
    places: Vec<(usize, u64)>,
}

/// `model` is an object of rustc's, which says what version of macOS the code is for.
pub fn write(source: &Object<'_>, cpu: &'static Cpu, model: &[u8]) -> Result<Vec<u8>> {
    let mut object = memory::borrow(source, Rank::default(), Strip::Nothing)?;
    let (name, place) = (TLV_BOOTSTRAP.as_bytes(), SymbolPlace::Undefined);
    object.symbols.push(InputSymbol { name, place, binding: Binding::Global, ..InputSymbol::ZERO });
    let bootstrap = object.symbols.len() as u32 - 1;
    add_descriptors_to(&mut object, |_| bootstrap);
    frames::widen(&mut object)?;

    let mut writer = Writer { cpu, object, outputs: Vec::new(), places: Vec::new() };
    writer.lay_out()?;
    writer.file(version_command(model, cpu)?)
}

fn version_command<'m>(model: &'m [u8], cpu: &Cpu) -> Result<&'m [u8]> {
    let mut commands = input::object::header(model, cpu)?.load_commands(Le, model, 0)?;
    while let Some(command) = commands.next()? {
        if matches!(command.cmd(), macho::LC_BUILD_VERSION | macho::LC_VERSION_MIN_MACOSX) {
            return Ok(command.raw_data());
        }
    }
    Ok(&[])
}

impl<'a> Output<'a> {
    /// The empty section to which `section` belongs.
    fn of(section: &InputSection<'a>) -> Result<Self> {
        const CODE: u32 = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
        const FRAMES: u32 = macho::S_COALESCED
            | macho::S_ATTR_NO_TOC
            | macho::S_ATTR_STRIP_STATIC_SYMS
            | macho::S_ATTR_LIVE_SUPPORT;
        let (segment, name, flags) = if section.is_debug() {
            let name = format!("__{}", String::from_utf8_lossy(&section.name[1..]));
            ("__DWARF", name, macho::S_ATTR_DEBUG)
        } else {
            let specifier = Specifier::parse(Specifier::of(section))?;
            let attributes = match section.family {
                Family::Frames => FRAMES,
                _ if section.name == COMPACT_UNWIND.as_bytes() => macho::S_ATTR_DEBUG,
                _ if section.flags.is_code() => CODE,
                _ => 0,
            };
            let kept = if specifier.is_kept { macho::S_ATTR_NO_DEAD_STRIP } else { 0 };
            (specifier.segment, specifier.section.into(), specifier.kind | attributes | kept)
        };
        Ok(Self { segment, name, flags, align: 1, address: 0, size: 0, members: Vec::new() })
    }

    fn is_zeros(&self) -> bool {
        matches!(
            self.flags & macho::SECTION_TYPE,
            macho::S_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL
        )
    }

    /// Whether linkers cut it at symbols. They know the records of the others.
    fn has_atoms(&self) -> bool {
        self.flags & (macho::S_ATTR_DEBUG | macho::S_ATTR_LIVE_SUPPORT) == 0
    }
}

impl<'a> Writer<'a> {
    fn lay_out(&mut self) -> Result<()> {
        for (section, index) in self.object.sections.iter().zip(0..) {
            let new = Output::of(section)?;
            let is_same =
                |old: &&mut Output<'_>| (old.segment, &old.name) == (new.segment, &new.name);
            match self.outputs.iter_mut().find(is_same) {
                Some(old) => old.members.push(index),
                None => self.outputs.push(Output { members: vec![index], ..new }),
            }
        }
        if self.outputs.len() > usize::from(macho::MAX_SECT) {
            return Err(Error::new("a Mach-O object can have 255 sections at most")
                .help("use fewer names in `#[link_section]`"));
        }
        self.outputs.sort_by_key(|output| (output.is_zeros(), output.segment != "__TEXT"));

        self.places = vec![(0, 0); self.object.sections.len()];
        let mut end = 0_u64;
        for (position, output) in self.outputs.iter_mut().enumerate() {
            for &member in &output.members {
                let section = &self.object.sections[member as usize];
                let offset = output.size.next_multiple_of(section.align);
                self.places[member as usize] = (position, offset);
                // An empty atom would be taken for another name of the next.
                let least = u64::from(output.has_atoms() && section.family != Family::Other);
                output.size = offset + section.size.max(least);
                output.align = output.align.max(section.align);
            }
            output.address = end.next_multiple_of(output.align);
            end = output.address + output.size;
        }
        Ok(())
    }

    fn output(&self, section: u32) -> &Output<'a> {
        &self.outputs[self.places[section as usize].0]
    }

    fn address(&self, section: u32) -> u64 {
        self.output(section).address + self.places[section as usize].1
    }

    /// The commands come first, then the sections' bytes, their relocations, and the symbols.
    fn file(&self, version: &[u8]) -> Result<Vec<u8>> {
        const HEADER_SIZE: usize = 32;
        const SYMTAB_SIZE: usize = 24;
        const DYSYMTAB_SIZE: usize = 80;
        let segment_size = 72 + 80 * self.outputs.len();
        let start = HEADER_SIZE + segment_size + version.len() + SYMTAB_SIZE + DYSYMTAB_SIZE;
        let end_of = |output: &Output<'_>| output.address + output.size;
        let stored = self.outputs.iter().rfind(|output| !output.is_zeros()).map_or(0, end_of);
        if stored > i32::MAX as u64 {
            return Err(
                Error::new("a Mach-O object can have 2 GiB at most").help("turn `debug` down")
            );
        }

        let symbols = Symbols::new(self);
        let mut body = vec![0; (stored as usize).next_multiple_of(8)];
        let mut lists = Vec::new();
        for output in &self.outputs {
            let list = self.fill(output, &symbols, &mut body)?;
            lists.push((start + body.len(), list.len()));
            list.iter().for_each(|entry| body.bytes(object::bytes_of(&entry.relocation(Le))));
        }
        let (table, strings) = symbols.table();

        let mut out = Vec::with_capacity(start + body.len() + table.len() + strings.len());
        let words =
            |out: &mut Vec<u8>, words: &[usize]| words.iter().for_each(|&it| out.u32(it as u32));
        let (cpu, subtype) = (self.cpu.cpu_type, self.cpu.cpu_subtype);
        [macho::MH_MAGIC_64, cpu, subtype, macho::MH_OBJECT].into_iter().for_each(|it| out.u32(it));
        words(&mut out, &[3 + usize::from(!version.is_empty()), start - HEADER_SIZE]);
        words(&mut out, &[macho::MH_SUBSECTIONS_VIA_SYMBOLS as usize, 0]);

        words(&mut out, &[macho::LC_SEGMENT_64 as usize, segment_size]);
        out.bytes(&padded(""));
        let extent = [0, self.outputs.last().map_or(0, end_of), start as u64, stored];
        extent.into_iter().for_each(|number| out.u64(number));
        words(&mut out, &[7, 7, self.outputs.len(), 0]);
        for (output, (list, count)) in self.outputs.iter().zip(lists) {
            out.bytes(&[padded(&output.name), padded(output.segment)].concat());
            [output.address, output.size].into_iter().for_each(|number| out.u64(number));
            let offset = if output.is_zeros() { 0 } else { start + output.address as usize };
            let list = if count == 0 { 0 } else { list };
            words(&mut out, &[offset, output.align.ilog2() as usize, list, count]);
            words(&mut out, &[output.flags as usize, 0, 0, 0]);
        }
        out.bytes(version);
        let ([locals, defined, undefined], at) = (symbols.counts(), start + body.len());
        words(
            &mut out,
            &[macho::LC_SYMTAB as usize, SYMTAB_SIZE, at, locals + defined + undefined],
        );
        words(&mut out, &[at + table.len(), strings.len()]);
        words(&mut out, &[macho::LC_DYSYMTAB as usize, DYSYMTAB_SIZE, 0, locals, locals, defined]);
        words(&mut out, &[locals + defined, undefined]);
        out.resize(start, 0);
        [body, table, strings].iter().for_each(|part| out.bytes(part));
        Ok(out)
    }
}

fn padded(name: &str) -> [u8; LONGEST] {
    let mut field = [0; LONGEST];
    field.iter_mut().zip(name.bytes()).for_each(|(byte, given)| *byte = given);
    field
}

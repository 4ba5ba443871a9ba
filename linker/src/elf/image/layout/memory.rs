//! How full the script's memory regions are, and whether sections get in each other's way.

use super::{Layout, section_error};
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::elf::image::sections::OutputSection;
use crate::error::demangle;
use crate::input::{SymbolRef, Target};
use crate::{Error, Result};
use std::cmp::Reverse;
use std::fmt::Write;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    pub origin: u64,
    pub length: u64,
}

/// A section in a region: at its address, or as the copy at its load address.
struct Occupant {
    section: usize,
    start: u64,
    end: u64,
}

impl<'a> Layout<'a> {
    /// A section that names no region occupies the first one in which it starts.
    fn occupants(&self, memory: usize) -> Vec<Occupant> {
        let containing = |address: u64| {
            self.memories.iter().position(|m| address.wrapping_sub(m.origin) < m.length)
        };
        let mut occupants = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            let is_elsewhere = section.load_memory.is_some_and(|it| Some(it) != section.memory);
            let is_copied =
                section.is_in_file() && (is_elsewhere || section.load_address != section.address);
            let places = [
                Some((section.memory, section.address)),
                is_copied.then_some((section.load_memory, section.load_address)),
            ];
            for (named, start) in places.into_iter().flatten() {
                if section.memory_size() != 0 && named.or(containing(start)) == Some(memory) {
                    let end = start.saturating_add(section.size);
                    occupants.push(Occupant { section: index, start, end });
                }
            }
        }
        occupants
    }

    pub(super) fn used(&self, memory: usize) -> u64 {
        let end = self.occupants(memory).iter().map(|occupant| occupant.end).max();
        end.unwrap_or(0).saturating_sub(self.memories[memory].origin)
    }

    pub(super) fn check_memories(&self, graph: &ElfGraph<'a>) -> Result<()> {
        for (index, memory) in graph.script.memories.iter().enumerate() {
            let (Extent { origin, length }, name) = (self.memories[index], memory.name);
            let occupants = self.occupants(index);
            let is_outside = |o: &&Occupant| {
                let rule = self.sections[o.section].command.and_then(|c| graph.script.rule(c));
                let is_chosen = rule.is_some_and(|rule| rule.address.is_some());
                o.start < origin || is_chosen && o.start - origin > length
            };
            let first_beyond =
                occupants.iter().find(|o| o.end.wrapping_sub(origin) > length || o.start < origin);
            if let Some(outside) = first_beyond.filter(is_outside) {
                let what = format!("starts at {:#x}, outside the region `{name}`", outside.start);
                return Err(section_error(graph, &self.sections[outside.section], &what)
                    .help(format!("`{name}` starts at {origin:#x} and has {length} bytes")));
            } else if first_beyond.is_some() {
                return Err(self.overflow(graph, index, &occupants));
            }
        }
        Ok(())
    }

    fn overflow(&self, graph: &ElfGraph<'a>, index: usize, occupants: &[Occupant]) -> Error {
        const MOST_LISTED: usize = 10;
        let memory = &graph.script.memories[index];
        let (used, length) = (self.used(index), self.memories[index].length);
        let mut message = format!(
            "the region `{}` overflows by {} bytes: it has {length} and needs {used}\n  its sections:",
            memory.name,
            used - length
        );
        for section in occupants.iter().map(|occupant| &self.sections[occupant.section]) {
            _ = write!(message, "\n  {:>10}  {}", section.size, section.display_name());
        }

        let mut symbols = Vec::new();
        for (contents, object) in graph.objects.iter().zip(0..) {
            for (symbol, index) in contents.symbols.iter().zip(0..) {
                let section = self.symbol(graph, SymbolRef { object, index }, 0).section;
                let is_inside = occupants.iter().any(|o| o.section + 1 == usize::from(section));
                if is_inside
                    && symbol.size != 0
                    && symbol.is_named()
                    && symbol.target == Target::Itself
                {
                    symbols.push((Reverse(symbol.size), symbol.name));
                }
            }
        }
        symbols.sort_unstable();
        if !symbols.is_empty() {
            message += "\n  its largest symbols:";
        }
        for &(Reverse(size), name) in symbols.iter().take(MOST_LISTED) {
            _ = write!(message, "\n  {size:>10}  {}", demangle(name));
        }
        memory.location.error(message).help(
            "make those smaller, build with `--release` and `opt-level = \"z\"`, or raise the \
             region's `LENGTH` if the device has more",
        )
    }

    /// Scripts compute with 64 bits, whatever the target.
    pub(super) fn check_address_space(&self, graph: &ElfGraph<'a>) -> Result<()> {
        let is_beyond = |section: &&OutputSection<'_>| {
            let stored = if section.is_in_file() { section.load_address } else { 0 };
            section.address.max(stored).saturating_add(section.size) > 1 << 32
        };
        match self.sections.iter().filter(|_| self.class == Class::Elf32).find(is_beyond) {
            Some(section) => {
                Err(section_error(graph, section, "ends beyond 4 GiB, the last address")
                    .help("start it lower, or allocate large arrays at run time"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn check_overlaps(&self, graph: &ElfGraph<'a>) -> Result<()> {
        type Start = fn(&OutputSection<'_>) -> Option<u64>;
        let views: [(&str, Start); 2] = [
            ("addresses", |section| Some(section.address)),
            ("load addresses", |section| section.is_in_file().then_some(section.load_address)),
        ];
        let is_in_overlay = |section: &OutputSection<'_>| {
            section.command.and_then(|it| graph.script.rule(it)).is_some_and(|it| it.is_in_overlay)
        };
        for (what, start) in views {
            let sections = self.sections.iter().filter(|section| section.memory_size() != 0);
            let mut spans: Vec<_> = sections.filter_map(|s| Some((start(s)?, s))).collect();
            spans.sort_by_key(|(start, _)| *start);
            for pair in spans.windows(2) {
                let [(start, lower), (next, upper)] = [pair[0], pair[1]];
                let may_share = what == "addresses" && is_in_overlay(lower) && is_in_overlay(upper);
                if next - start < lower.size && !may_share {
                    let (name, end) = (lower.display_name(), start.saturating_add(lower.size));
                    let what = format!(
                        "at {next:#x} overlaps `{name}`, which has the {what} {start:#x}..{end:#x}"
                    );
                    return Err(section_error(graph, upper, &what).help("move one of the two"));
                }
            }
        }
        Ok(())
    }

    /// The table of `--print-memory-usage`, in the form that other linkers' readers expect.
    pub fn memory_usage(&self, graph: &ElfGraph<'a>) -> String {
        let mut table = "Memory region         Used Size  Region Size  %age Used\n".to_owned();
        for (index, memory) in graph.script.memories.iter().enumerate() {
            let (used, length) = (self.used(index), self.memories[index].length);
            _ = write!(table, "{:>16}: {:>13}{:>13}", memory.name, size(used), size(length));
            if length != 0 {
                _ = write!(table, "{:>10.2}%", used as f64 * 100.0 / length as f64);
            }
            table.push('\n');
        }
        table
    }
}

/// In the largest unit that divides it.
fn size(bytes: u64) -> String {
    let units = [(30, "GB"), (20, "MB"), (10, "KB")];
    let exact = units.into_iter().find(|&(shift, _)| bytes != 0 && bytes.trailing_zeros() >= shift);
    let (shift, unit) = exact.unwrap_or((0, "B"));
    format!("{} {unit}", bytes >> shift)
}

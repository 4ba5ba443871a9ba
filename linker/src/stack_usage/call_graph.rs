//! The functions of a link, with their frames, their calls, and how each may be entered.

use super::call_frames::{described_frames, may_call_indirectly};
use super::walk::{Exit, walk};
use super::{Gap, StackFrame, StackFrames};
use crate::arch::instructions::decoder;
use crate::elf::ElfGraph;
use crate::error::demangle;
use crate::input::{Family, SectionRef, SymbolPlace};
use crate::{Binding, Relocation, SymbolKind};
use brine_platform::Architecture;
use brine_platform::relocation::{Base, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::ops::Range;

pub struct CallGraph {
    pub functions: Vec<Function>,
}

/// The code from one symbol to the next.
pub struct Function {
    pub name: String,
    section: SectionRef,
    code: Range<u64>,
    pub is_compiled: bool,
    pub role: Role,
    /// The most that it has on the stack by itself.
    pub bytes: u64,
    /// Each callee, after what the function has on the stack at the call.
    pub calls: Vec<(u64, usize)>,
    pub gaps: Vec<Gap>,
}

/// How a function is entered, besides by direct calls. The first that applies counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Entry,
    /// Its address is in a table with a section of its own or is taken by assembly, or it has an
    /// interrupt's convention, or only a linker script keeps it.
    Handler,
    PointedTo,
    Called,
}

/// Where a relocation leads.
enum Destination {
    /// With the offset in its section.
    Function(usize, u64),
    OutsideImage,
    /// Data, or a weak symbol that is absent.
    NoCode,
}

struct Builder<'b, 'a> {
    graph: &'b ElfGraph<'a>,
    /// See [`StackFrames::thunk`].
    thunk: u64,
    functions: Vec<Function>,
    by_section: FxHashMap<SectionRef, Range<usize>>,
    /// The offsets from which each section holds data, or code again, by its mapping symbols.
    mappings: FxHashMap<SectionRef, Vec<(u64, bool)>>,
    /// The relocations that have turned out to be calls, by their offsets.
    called_by: FxHashSet<(SectionRef, u64)>,
}

impl CallGraph {
    pub fn new(graph: &ElfGraph, compiled: u32, frames: &StackFrames) -> CallGraph {
        let (functions, by_section, mappings, called_by) = Default::default();
        let mut builder =
            Builder { graph, thunk: frames.thunk, functions, by_section, mappings, called_by };
        let at = |frame: &StackFrame| SectionRef { object: compiled, index: frame.section };
        let frames: FxHashMap<_, _> = frames.frames.iter().map(|it| (at(it), it)).collect();
        builder.find_functions(&frames);
        for index in 0..builder.functions.len() {
            match frames.get(&builder.functions[index].section) {
                Some(frame) => builder.add_compiled(index, frame),
                None => builder.add_foreign(index),
            }
        }
        builder.assign_roles(&frames);
        CallGraph { functions: builder.functions }
    }
}

impl Builder<'_, '_> {
    /// A Thumb function's symbol is one more than its offset, and no instruction of Arm's is at an odd one.
    fn code_offset(&self, value: u64) -> u64 {
        if self.architecture() == Architecture::Arm { value & !1 } else { value }
    }

    fn architecture(&self) -> Architecture {
        self.graph.options.machine.architecture
    }

    fn find_functions(&mut self, frames: &FxHashMap<SectionRef, &StackFrame>) {
        let graph = self.graph;
        let mut labels = FxHashMap::<SectionRef, Vec<_>>::default();
        for (contents, object) in graph.objects.iter().zip(0..) {
            for symbol in &contents.symbols {
                let SymbolPlace::Section(index) = symbol.place else { continue };
                let (at, offset) = (SectionRef { object, index }, self.code_offset(symbol.value));
                let is_function = symbol.kind == SymbolKind::Function;
                let is_global = symbol.binding != Binding::Local;
                if symbol.is_mapping() {
                    self.mappings
                        .entry(at)
                        .or_default()
                        .push((symbol.value, symbol.name[1] == b'd'));
                } else if symbol.is_named() && (offset == 0 || is_function || is_global) {
                    let rank = (offset, Reverse((is_function, is_global)));
                    labels.entry(at).or_default().push((rank, symbol.name));
                }
            }
        }
        self.mappings.values_mut().for_each(|marks| marks.sort_unstable());
        for &at in graph.live.iter().filter(|&&at| graph.section(at).flags.is_code()) {
            let (section, is_compiled) = (graph.section(at), frames.contains_key(&at));
            let mut labels = labels.remove(&at).unwrap_or_default();
            labels.sort_by_key(|label| label.0);
            let mut starts: Vec<_> =
                labels.iter().map(|&((offset, _), name)| (offset, name)).collect();
            if starts.first().is_none_or(|first| first.0 > 0) {
                starts.insert(0, (0, section.name));
            }
            starts.dedup_by_key(|start| start.0);
            starts.retain(|start| start.0 < section.size && !(is_compiled && start.0 > 0));
            let ends = starts.iter().skip(1).map(|start| start.0).chain([section.size]);
            let first = self.functions.len();
            self.functions.extend(starts.iter().zip(ends).map(|(&(start, name), end)| Function {
                name: demangle(name).to_string(),
                section: at,
                code: start..end,
                is_compiled,
                role: Role::Called,
                bytes: 0,
                calls: Vec::new(),
                gaps: Vec::new(),
            }));
            self.by_section.insert(at, first..self.functions.len());
        }
    }

    fn function_at(&self, section: SectionRef, offset: u64) -> Option<usize> {
        let range = self.by_section.get(&section)?.clone();
        let before = self.functions[range.clone()].partition_point(|it| it.code.end <= offset);
        Some(range.start + before).filter(|index| range.contains(index))
    }

    fn destination(&self, from: SectionRef, relocation: &Relocation) -> Destination {
        let target = self.graph.target(from.object, relocation.symbol);
        let names_it =
            matches!(relocation.kind.value, Value::Address | Value::Callee | Value::Got(_));
        let Some(target) = target.filter(|_| names_it) else { return Destination::NoCode };
        let symbol = self.graph.symbol(target);
        let Some(section) = self.graph.section_of(target) else {
            let is_absent = symbol.place == SymbolPlace::Undefined;
            return if is_absent { Destination::NoCode } else { Destination::OutsideImage };
        };
        // x86 counts from the end of a field in an instruction.
        let is_biased = self.architecture() == Architecture::X86_64
            && relocation.kind.base == Base::Place
            && self.graph.section(from).flags.is_code();
        let addend = relocation.addend + if is_biased { 4 } else { 0 };
        let offset = self.code_offset(symbol.value.wrapping_add_signed(addend));
        self.function_at(section, offset)
            .map_or(Destination::NoCode, |it| Destination::Function(it, offset))
    }

    /// Those of a section within these offsets, in order.
    fn relocations(&self, section: SectionRef, range: &Range<u64>) -> Vec<Relocation> {
        let all = self.graph.section(section).relocations.iter();
        let mut within: Vec<_> = all.filter(|it| range.contains(&it.offset)).collect();
        within.sort_by_key(|it| it.offset);
        within
    }

    fn add_call(&mut self, caller: usize, held: u64, relocation: &Relocation) {
        let section = self.functions[caller].section;
        self.called_by.insert((section, relocation.offset));
        match self.destination(section, relocation) {
            Destination::Function(callee, _) => {
                // Nothing has an address yet, but a script places other sections far away, in RAM.
                let is_ordinary = |at| self.graph.section(at).name.starts_with(b".text");
                let may_be_far =
                    !(is_ordinary(section) && is_ordinary(self.functions[callee].section));
                let caller = &mut self.functions[caller];
                caller.bytes = caller.bytes.max(held + if may_be_far { self.thunk } else { 0 });
                caller.calls.push((held, callee));
            }
            Destination::OutsideImage => self.functions[caller].gaps.push(Gap::OutsideImage),
            Destination::NoCode => {}
        }
    }

    /// Whether a relocation leads back into the function that has it.
    fn is_inner(&self, index: usize, relocation: &Relocation) -> bool {
        let destination = self.destination(self.functions[index].section, relocation);
        matches!(destination, Destination::Function(it, _) if it == index)
    }

    fn add_compiled(&mut self, index: usize, frame: &StackFrame) {
        let Function { section, ref code, .. } = self.functions[index];
        let relocations = self.relocations(section, code);
        self.functions[index].bytes = frame.bytes;
        let widened = |range: &Range<u32>| u64::from(range.start)..u64::from(range.end);
        let calls = frame.calls.iter().map(|range| (frame.bytes, widened(range)));
        for (held, range) in calls.chain(frame.tail_calls.iter().map(|range| (0, widened(range)))) {
            let later = &relocations[relocations.partition_point(|it| it.offset < range.start)..];
            let mut within = later.iter().take_while(|it| it.offset < range.end);
            match within.find(|it| matches!(it.kind.value, Value::Callee | Value::Got(_))) {
                Some(relocation) => self.add_call(index, held, relocation),
                None => match self.loaded_literal(section, range, &relocations) {
                    Some(relocation) => {
                        // Without a spare register the address goes through the stack, as in a thunk.
                        let function = &mut self.functions[index];
                        function.bytes = function.bytes.max(held + self.thunk);
                        self.add_call(index, held, relocation)
                    }
                    None => self.functions[index].gaps.push(Gap::IndirectCall),
                },
            }
        }
        for range in frame.assembly.iter().filter(|range| !range.is_empty()) {
            if self.add_instructions(index, frame.bytes, widened(range)).is_none() {
                self.functions[index].gaps.push(Gap::Assembly);
            }
        }
        // An instruction may expand to a call too.
        for relocation in relocations.iter().filter(|it| it.kind.value == Value::Callee) {
            if !self.called_by.contains(&(section, relocation.offset))
                && !self.is_inner(index, relocation)
            {
                self.add_call(index, frame.bytes, relocation);
            }
        }
    }

    /// Armv6-M has no jump that reaches another function, so the compiler's code for one loads the
    /// address from a literal pool. This finds that literal's relocation, of those in the section.
    fn loaded_literal<'r>(
        &self,
        section: SectionRef,
        jump: Range<u64>,
        relocations: &'r [Relocation],
    ) -> Option<&'r Relocation> {
        let code = &self.graph.section(section).data;
        jump.step_by(2).filter(|_| self.architecture() == Architecture::Arm).find_map(|at| {
            // `ldr` of a low register, from a number of words after that of `pc`.
            let &[words, 0x48..0x50] = code.get(at as usize..)?.first_chunk()? else { return None };
            let literal = ((at + 4) & !3) + 4 * u64::from(words);
            relocations.get(relocations.binary_search_by_key(&literal, |it| it.offset).ok()?)
        })
    }

    fn add_foreign(&mut self, index: usize) {
        let Function { section, ref code, .. } = self.functions[index];
        let code = code.clone();
        if let Some(at_end) = self.add_instructions(index, 0, code.clone()) {
            let next = self.function_at(section, code.end);
            return self.functions[index].calls.extend(at_end.zip(next));
        }
        let object = &self.graph.objects[section.object as usize];
        // Calls between the functions of one section have no relocations.
        let is_alone = self.by_section[&section].len() == 1;
        let bytes = described_frames(object.file.bytes, section.index).filter(|_| is_alone);
        let relocations = self.relocations(section, &code);
        let function = &mut self.functions[index];
        function.bytes = bytes.unwrap_or(0);
        if bytes.is_none() {
            function.gaps.push(Gap::Undescribed);
        } else if may_call_indirectly(&self.graph.section(section).data, &relocations) {
            function.gaps.push(Gap::IndirectCall);
        }
        for relocation in &relocations {
            let is_call = matches!(relocation.kind.value, Value::Callee | Value::Got(_));
            if is_call && !matches!(self.destination(section, relocation), Destination::NoCode) {
                self.add_call(index, bytes.unwrap_or(0), relocation);
            }
        }
    }

    /// Follows the instructions in `code`, which start with `held` bytes on the stack. Returns what
    /// is on the stack if they run past their end, or `None` if they cannot be read.
    fn add_instructions(
        &mut self,
        index: usize,
        held: u64,
        code: Range<u64>,
    ) -> Option<Option<u64>> {
        let (section, decode) = (self.functions[index].section, decoder(self.architecture())?);
        let relocations = self.relocations(section, &code);
        // The first that names code, of those in the instruction at an offset.
        let leading = |offset: u64| {
            let later = &relocations[relocations.partition_point(|it| it.offset < offset)..];
            let own = later.iter().take_while(|it| it.offset == offset);
            own.map(|it| (*it, self.destination(section, it))).find_map(|(it, to)| match to {
                Destination::Function(to, offset) if to == index => Some((it, Some(offset))),
                Destination::Function(..) | Destination::OutsideImage => Some((it, None)),
                Destination::NoCode => (it.kind.value == Value::Callee).then_some((it, None)),
            })
        };
        let marks = self.mappings.get(&section).map_or(&[][..], Vec::as_slice);
        let walked = walk(&self.graph.section(section).data, code, marks, decode, leading);
        let function = &mut self.functions[index];
        function.bytes = function.bytes.max(held + walked.bytes);
        function.gaps.extend(walked.gaps);
        for (depth, exit) in walked.exits {
            match exit {
                Exit::Relocated(relocation) => self.add_call(index, held + depth, &relocation),
                Exit::Offset(offset) => {
                    let callee = self.function_at(section, offset);
                    self.functions[index].calls.extend(callee.map(|it| (held + depth, it)));
                }
            }
        }
        Some(walked.at_end)
    }

    fn assign_roles(&mut self, frames: &FxHashMap<SectionRef, &StackFrame>) {
        let graph = self.graph;
        let mut roles = vec![Role::Called; self.functions.len()];
        let mut is_named = vec![false; self.functions.len()];
        for &(_, callee) in self.functions.iter().flat_map(|function| &function.calls) {
            is_named[callee] = true;
        }
        for &at in graph.live.iter().filter(|&&at| graph.section(at).flags.is_loaded()) {
            let section = graph.section(at);
            let role = match section.family {
                Family::Frames
                | Family::LandingPads
                | Family::UnwindIndex
                | Family::UnwindRecords => continue,
                _ if frames.contains_key(&at) => Role::PointedTo,
                _ if section.flags.is_code() => Role::Handler,
                Family::Other => Role::Handler,
                _ => Role::PointedTo,
            };
            for relocation in section.relocations.iter() {
                if let Destination::Function(to, offset) = self.destination(at, &relocation)
                    && offset == self.functions[to].code.start
                    && self.function_at(at, relocation.offset) != Some(to)
                    && !self.is_part_of_call(at, &relocation, to)
                {
                    (roles[to], is_named[to]) = (roles[to].min(role), true);
                }
            }
        }
        let entry = graph.entry.and_then(|entry| {
            self.function_at(graph.section_of(entry)?, self.code_offset(graph.symbol(entry).value))
        });
        for (index, function) in self.functions.iter_mut().enumerate() {
            let is_handler = frames.get(&function.section).is_some_and(|frame| frame.is_handler);
            // A section is kept whole, with whatever unused functions it has.
            let is_only_kept = !is_named[index]
                && function.code.start == 0
                && !is_named[self.by_section[&function.section].clone()].contains(&true);
            // Start-up code in Rust may install the assembly that traps enter.
            let is_trap_entry = roles[index] == Role::PointedTo
                && !function.is_compiled
                && graph.section(function.section).family == Family::Other;
            function.role = match () {
                _ if entry == Some(index) => Role::Entry,
                _ if is_handler || is_only_kept || is_trap_entry => Role::Handler,
                _ => roles[index],
            };
        }
    }

    /// Whether a relocation is that of a call, or makes the upper part of the address for one.
    fn is_part_of_call(&self, at: SectionRef, relocation: &Relocation, callee: usize) -> bool {
        let is_in_foreign_caller = self.function_at(at, relocation.offset).is_some_and(|caller| {
            let caller = &self.functions[caller];
            !caller.is_compiled && caller.calls.iter().any(|call| call.1 == callee)
        });
        is_in_foreign_caller || self.called_by.contains(&(at, relocation.offset))
    }
}

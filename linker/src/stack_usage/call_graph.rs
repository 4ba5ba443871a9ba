//! The functions of a link, with their frames, their calls, and how each may be entered.

use super::call_frames::{described_frames, may_call_indirectly};
use super::returns::{Ending, Onward, settle};
use super::walk::{Exit, Held, Named, Text, Walked, walk};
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

/// The code from one symbol to the next, or that code as it is entered at a label within it.
pub struct Function {
    pub name: String,
    section: SectionRef,
    code: Range<u64>,
    /// See [`Text::is_sized`].
    is_sized: bool,
    pub ending: Ending,
    pub is_compiled: bool,
    pub role: Role,
    /// The most that it has on the stack by itself.
    pub bytes: u64,
    /// Each callee, after what the function has on the stack at the call.
    pub calls: Vec<(u64, usize)>,
    pub gaps: Vec<Gap>,
}

impl Function {
    fn new(name: String, section: SectionRef, code: Range<u64>) -> Function {
        let (ending, calls, gaps) = Default::default();
        let (is_sized, is_compiled) = (false, false);
        Function {
            name,
            section,
            code,
            is_sized,
            ending,
            is_compiled,
            role: Role::Called,
            bytes: 0,
            calls,
            gaps,
        }
    }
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
    /// The offsets whose address assembly takes without a relocation.
    taken: Vec<(SectionRef, u64)>,
    /// The local labels that start no function.
    inner_labels: FxHashMap<(SectionRef, u64), String>,
}

impl CallGraph {
    pub fn new(graph: &ElfGraph, compiled: u32, frames: &StackFrames) -> CallGraph {
        let (functions, by_section, mappings, called_by, taken, inner_labels) = Default::default();
        let mut builder = Builder {
            graph,
            thunk: frames.thunk,
            functions,
            by_section,
            mappings,
            called_by,
            taken,
            inner_labels,
        };
        let at = |frame: &StackFrame| SectionRef { object: compiled, index: frame.section };
        let frames: FxHashMap<_, _> = frames.frames.iter().map(|it| (at(it), it)).collect();
        builder.find_functions(&frames);
        for index in 0..builder.functions.len() {
            match frames.get(&builder.functions[index].section) {
                Some(frame) => builder.add_compiled(index, frame),
                None => builder.add_foreign(index, builder.functions[index].code.start),
            }
        }
        builder.assign_roles(&frames);
        let entry = builder.functions.iter().position(|it| it.role == Role::Entry);
        settle(&mut builder.functions, entry);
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
        let mut sized = FxHashSet::default();
        for (contents, object) in graph.objects.iter().zip(0..) {
            for symbol in &contents.symbols {
                let SymbolPlace::Section(index) = symbol.place else { continue };
                let (at, offset) = (SectionRef { object, index }, self.code_offset(symbol.value));
                let is_function = symbol.kind == SymbolKind::Function;
                let is_global = symbol.binding != Binding::Local;
                if is_function && symbol.size > 0 {
                    sized.insert((at, offset));
                }
                if symbol.is_mapping() {
                    self.mappings
                        .entry(at)
                        .or_default()
                        .push((symbol.value, symbol.name[1] == b'd'));
                } else if symbol.is_named() && (offset == 0 || is_function || is_global) {
                    let rank = (offset, Reverse((is_function, is_global)));
                    labels.entry(at).or_default().push((rank, symbol.name));
                } else if symbol.is_named() {
                    self.inner_labels.insert((at, offset), demangle(symbol.name).to_string());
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
                is_compiled,
                is_sized: sized.contains(&(at, start)),
                ..Function::new(demangle(name).to_string(), at, start..end)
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
        let callee = self.follow(caller, held, Exit::Relocated(*relocation));
        self.functions[caller].calls.extend(callee.map(|it| (held, it)));
    }

    /// The function that a call or a jump leads to. Notes the thunk on the way, or the gap.
    fn follow(&mut self, caller: usize, held: u64, exit: Exit) -> Option<usize> {
        let section = self.functions[caller].section;
        let relocation = match exit {
            Exit::Relocated(relocation) => relocation,
            Exit::Offset(offset) => {
                let callee = self.function_at(section, offset);
                self.functions[caller].gaps.extend(callee.is_none().then_some(Gap::RunsOn));
                return callee;
            }
        };
        self.called_by.insert((section, relocation.offset));
        match self.destination(section, &relocation) {
            Destination::Function(callee, _) => {
                // Nothing has an address yet, but a script places other sections far away, in RAM.
                let is_ordinary = |at| self.graph.section(at).name.starts_with(b".text");
                let may_be_far =
                    !(is_ordinary(section) && is_ordinary(self.functions[callee].section));
                let caller = &mut self.functions[caller];
                caller.bytes = caller.bytes.max(held + if may_be_far { self.thunk } else { 0 });
                return Some(callee);
            }
            Destination::OutsideImage => self.functions[caller].gaps.push(Gap::OutsideImage),
            Destination::NoCode => {
                let target = self.graph.target(section.object, relocation.symbol);
                let is_data = target.and_then(|it| self.graph.section_of(it)).is_some();
                self.functions[caller].gaps.extend(is_data.then_some(Gap::RunsOn));
            }
        }
        None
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
        self.functions[index].ending.may_return = frame.has_return;
        let calls = frame.calls.iter().map(|range| (false, range));
        for (is_tail, range) in calls.chain(frame.tail_calls.iter().map(|range| (true, range))) {
            let (held, range) = (if is_tail { 0 } else { frame.bytes }, widened(range));
            let later = &relocations[relocations.partition_point(|it| it.offset < range.start)..];
            let mut within = later.iter().take_while(|it| it.offset < range.end);
            let named = within.find(|it| matches!(it.kind.value, Value::Callee | Value::Got(_)));
            let found = named.or_else(|| self.loaded_literal(section, range, &relocations));
            let function = &mut self.functions[index];
            let Some(relocation) = found else {
                function.gaps.push(Gap::IndirectCall);
                function.ending.may_return |= is_tail;
                continue;
            };
            if named.is_none() {
                // Without a spare register the address goes through the stack, as in a thunk.
                function.bytes = function.bytes.max(held + self.thunk);
            }
            if is_tail {
                self.add_jump(index, Held::default(), Exit::Relocated(*relocation))
            } else {
                self.add_call(index, held, relocation)
            }
        }
        for range in frame.assembly.iter().filter(|range| !range.is_empty()) {
            self.add_inline_assembly(index, frame.bytes, widened(range));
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

    fn add_jump(&mut self, index: usize, held: Held, exit: Exit) {
        let to = self.follow(index, held.most, exit);
        let ending = &mut self.functions[index].ending;
        ending.may_return |= to.is_none();
        ending.onward.extend(to.map(|_| Onward { held, to, after: None }));
    }

    /// An `asm!` ends as deep as it began, by running past its end or by a jump to a label of its function.
    fn add_inline_assembly(&mut self, index: usize, frame: u64, code: Range<u64>) {
        let Some(walked) = self.add_instructions(index, frame, code.start, code) else {
            return self.functions[index].gaps.push(Gap::Assembly);
        };
        let mut ends = Vec::from_iter(walked.overruns.iter().map(|it| it.held));
        for (held, exit) in walked.jumps {
            match exit {
                Exit::Relocated(relocation) if !self.is_inner(index, &relocation) => {
                    self.add_jump(index, Held { most: frame + held.most, ..held }, exit)
                }
                _ => ends.push(held),
            }
        }
        let gaps = [
            (walked.may_return, Gap::IndirectCall),
            (walked.overruns.iter().any(|it| !it.is_at_end), Gap::RunsOn),
            (ends.iter().any(|held| held.left > 0), Gap::LeavesBytes),
        ];
        self.functions[index].gaps.extend(gaps.iter().filter(|it| it.0).map(|it| it.1));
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

    fn add_foreign(&mut self, index: usize, entry: u64) {
        let Function { section, ref code, .. } = self.functions[index];
        let code = code.clone();
        if let Some(walked) = self.add_instructions(index, 0, entry, code.clone()) {
            walked.jumps.into_iter().for_each(|(held, exit)| self.add_jump(index, held, exit));
            for overrun in walked.overruns {
                let to = self.function_at(section, code.end).filter(|_| overrun.is_at_end);
                let after =
                    overrun.after.and_then(|call| self.follow(index, overrun.held.most, call));
                self.functions[index].ending.onward.push(Onward { held: overrun.held, to, after });
            }
            let ending = &mut self.functions[index].ending;
            ending.may_return |= walked.may_return;
            ending.pops_more = walked.pops_more;
            return;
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

    /// Follows the instructions in `code` from `entry`, with `held` bytes on the stack, and adds their
    /// calls and gaps. The ways out are left to the caller. `None` if they cannot be read.
    fn add_instructions(
        &mut self,
        index: usize,
        held: u64,
        entry: u64,
        code: Range<u64>,
    ) -> Option<Walked> {
        let (section, decode) = (self.functions[index].section, decoder(self.architecture())?);
        let relocations = self.relocations(section, &code);
        let owner = self.function_at(section, entry);
        let named = |offset: u64| {
            let later = &relocations[relocations.partition_point(|it| it.offset < offset)..];
            let mut own = later.iter().take_while(|it| it.offset == offset);
            let Some(&it) = own.find(|it| it.kind.value != Value::Nothing) else {
                return Named::Nothing;
            };
            match self.destination(section, &it) {
                Destination::Function(to, offset) if Some(to) == owner => {
                    Named::Code(it, Some(offset))
                }
                Destination::NoCode if it.kind.value != Value::Callee => Named::Data,
                _ => Named::Code(it, None),
            }
        };
        let marks = self.mappings.get(&section).map_or(&[][..], Vec::as_slice);
        let Function { is_sized, is_compiled, .. } = self.functions[index];
        let (bytes, is_sized) = (&self.graph.section(section).data, is_sized && !is_compiled);
        let walked = walk(&Text { bytes, code, entry, marks, decode, is_sized, named: &named });
        let function = &mut self.functions[index];
        function.bytes = function.bytes.max(held + walked.bytes);
        // C's start-up function returns, if `main` does.
        function.gaps.extend(walked.gaps.iter().filter(|&&gap| !(is_sized && gap == Gap::Returns)));
        self.called_by.extend(walked.spent.iter().map(|&offset| (section, offset)));
        for &address in &walked.addresses {
            self.taken.push((section, self.code_offset(address)));
        }
        for &(depth, exit) in &walked.calls {
            let callee = self.follow(index, held + depth.most, exit);
            self.functions[index].calls.extend(callee.map(|it| (held + depth.most, it)));
        }
        Some(walked)
    }

    fn is_data(&self, section: SectionRef, offset: u64) -> bool {
        let marks = self.mappings.get(&section).map_or(&[][..], Vec::as_slice);
        marks[..marks.partition_point(|mark| mark.0 <= offset)].last().is_some_and(|mark| mark.1)
    }

    /// Adds a function for the assembly at a label within `owner` whose address is taken.
    fn add_inner_entry(
        &mut self,
        owner: usize,
        offset: u64,
        role: Role,
        frame: Option<&StackFrame>,
    ) {
        let Function { section, ref name, ref code, ref gaps, is_sized, .. } =
            self.functions[owner];
        let label = self.inner_labels.get(&(section, offset));
        // The arms of a compiler's `switch` are counted with their function.
        let is_arm =
            is_sized && frame.is_none() && label.is_none() && gaps.contains(&Gap::IndirectCall);
        let code = match frame {
            Some(frame) => frame.assembly.iter().map(widened).find(|it| it.contains(&offset)),
            None => Some(code.clone()),
        };
        let Some(code) = code.filter(|_| !is_arm && !self.is_data(section, offset)) else { return };
        let name = label
            .cloned()
            .unwrap_or_else(|| format!("{name}+{:#x}", offset - self.functions[owner].code.start));
        self.functions.push(Function { role, ..Function::new(name, section, code) });
        self.add_foreign(self.functions.len() - 1, offset);
    }

    fn assign_roles(&mut self, frames: &FxHashMap<SectionRef, &StackFrame>) {
        let graph = self.graph;
        let mut roles = vec![Role::Called; self.functions.len()];
        let mut is_named = vec![false; self.functions.len()];
        for function in &self.functions {
            let onward = function
                .ending
                .onward
                .iter()
                .filter_map(|way| way.to.filter(|_| way.after.is_none()));
            function
                .calls
                .iter()
                .map(|call| call.1)
                .chain(onward)
                .for_each(|to| is_named[to] = true);
        }
        // Each function whose address is taken, with the offset in its section.
        let mut taken = Vec::new();
        for &(section, offset) in &self.taken {
            taken.extend(self.function_at(section, offset).map(|to| (to, offset, Role::Handler)));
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
                    && !self.called_by.contains(&(at, relocation.offset))
                    && !(relocation.kind.value == Value::Callee && section.flags.is_code())
                {
                    let is_own = self.function_at(at, relocation.offset) == Some(to);
                    match (is_own, offset == self.functions[to].code.start) {
                        (true, true) => {}
                        (true, false) => taken.push((to, offset, Role::Handler)),
                        (false, _) => taken.push((to, offset, role)),
                    }
                }
            }
        }
        taken.sort_unstable();
        taken.dedup_by_key(|it| (it.0, it.1));
        taken.retain(|&(to, offset, role)| {
            let is_start = offset == self.functions[to].code.start;
            if is_start {
                (roles[to], is_named[to]) = (role, true);
            }
            !is_start
        });
        let entry = graph.entry.and_then(|entry| {
            self.function_at(graph.section_of(entry)?, self.code_offset(graph.symbol(entry).value))
        });
        // Outside Cortex-M, a vector table is code, which may have labels among its entries.
        let has_tables = self.architecture() != Architecture::Arm;
        let mut follows_handler = false;
        for (index, function) in self.functions.iter_mut().enumerate() {
            let is_vector =
                has_tables && follows_handler && function.code.start > 0 && !is_named[index];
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
                _ if is_handler || is_only_kept || is_trap_entry || is_vector => Role::Handler,
                _ => roles[index],
            };
            follows_handler =
                function.role == Role::Handler || follows_handler && function.code.start > 0;
        }
        for (owner, offset, role) in taken {
            let section = self.functions[owner].section;
            let role =
                if graph.section(section).family == Family::Other { Role::Handler } else { role };
            self.add_inner_entry(owner, offset, role, frames.get(&section).copied());
        }
    }
}

fn widened(range: &Range<u32>) -> Range<u64> {
    u64::from(range.start)..u64::from(range.end)
}

//! A function's rows in the line table, and its tree of inlined calls, blocks and variables.

use std::ops::Range;
use std::rc::Rc;

use brine_middle::debug::{Key, Point, Routine, Scope, SourceFunction, Variable};
use brine_middle::{Location, LocationId};
use gimli::constants::*;
use gimli::write::{self, AttributeValue, LocationList, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Code, MAX_DEPTH, UnitWriter, address, expressions};
use crate::lists::Lists;
use crate::source_map::{Residence, SourceMap};

/// A function's description, with the variables of each scope: the parameters first, in order.
pub struct Outline<'a> {
    source: SourceFunction<'a>,
    variables: Lists<u32>,
}

/// A scope, or a variable, of a described function in one call of that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    call: LocationId,
    function: Key,
    number: u32,
}

/// An entry that has code: the function itself, an inlined call, or a block with variables.
struct Branch {
    entry: UnitEntryId,
    parent: Option<usize>,
    depth: u32,
    code: SmallVec<[Range<u32>; 1]>,
}

/// The tree of one function, built as its rows are met. Branch 0 is the function itself.
struct Tree<'t> {
    function: Code,
    map: &'t SourceMap,
    branches: Vec<Branch>,
    scopes: FxHashMap<Instance, usize>,
    /// For each location met so far, its branch and its point.
    placed: Vec<Option<(usize, Point)>>,
    /// Each with its branch, its entry and its size.
    variables: Vec<(Instance, usize, UnitEntryId, u32)>,
}

impl<'a> UnitWriter<'_, 'a> {
    /// Adds nothing if the function's description is unknown.
    pub(super) fn add_function(
        &mut self,
        function: Code,
        symbol_name: &'a str,
        map: &SourceMap,
    ) -> Option<()> {
        let outline = self.outline(map.description)?;
        let routine = *outline.source.routines.first()?;
        let linkage_name = if symbol_name == routine.name { "" } else { symbol_name };
        let entry = self.declare(&Routine { linkage_name, ..routine });
        self.set_flag(entry, DW_AT_main_subprogram, routine.is_main);
        let whole = Branch { entry, parent: None, depth: 0, code: [0..function.length; 1].into() };
        let mut tree = Tree {
            function,
            map,
            branches: vec![whole],
            scopes: FxHashMap::default(),
            placed: vec![None; map.locations.len()],
            variables: Vec::new(),
        };
        let own = Instance { call: LocationId::NONE, function: map.description, number: 0 };
        tree.scopes.insert(own, 0);
        self.add_variables(&mut tree, &outline, own, 0);

        self.add_lines(&mut tree, &routine);
        for branch in &tree.branches {
            self.set_code(branch.entry, function, &branch.code);
        }
        if !tree.variables.is_empty() {
            let base = expressions::frame_base(map.frame_base);
            self.set(entry, DW_AT_frame_base, AttributeValue::Exprloc(base));
            self.locate_variables(&tree);
        }
        Some(())
    }

    fn outline(&mut self, key: Key) -> Option<Rc<Outline<'a>>> {
        let outline = self.functions.entry(key).or_insert_with(|| {
            let source = self.descriptions.function(key)?;
            let mut order: Vec<u32> = (0..source.variables.len() as u32).collect();
            order.sort_by_key(|&n| source.variables[n as usize].parameter.wrapping_sub(1));
            let scoped = order.iter().map(|&n| (source.variables[n as usize].scope as usize, n));
            Some(Rc::new(Outline { variables: Lists::group(source.scopes.len(), scoped), source }))
        });
        outline.clone()
    }

    fn add_lines(&mut self, tree: &mut Tree, routine: &Routine) {
        let (rows, function @ Code { index, length, .. }) = (&tree.map.lines, tree.function);
        self.dwarf.unit.line_program.begin_sequence(Some(address(index, 0)));
        // The prologue belongs to the line that declares the function.
        if rows.first().is_none_or(|row| row.offset > 0) {
            self.add_row(
                Point { scope: 0, file: routine.file, line: routine.line, column: 0 },
                true,
            );
        }
        let mut before: Option<(usize, Point)> = None;
        for (position, row) in rows.iter().enumerate() {
            let Some((branch, point)) = self.place(tree, row.location) else { continue };
            let is_statement =
                before.is_none_or(|(_, old)| (old.file, old.line) != (point.file, point.line));
            if before != Some((branch, point)) {
                self.dwarf.unit.line_program.row().prologue_end = before.is_none();
                self.advance_to(function, row.offset);
                self.add_row(point, is_statement);
            }
            before = Some((branch, point));
            tree.cover(
                branch,
                row.offset..rows.get(position + 1).map_or(length, |next| next.offset),
            );
        }
        self.advance_to(function, length);
        let program = &mut self.dwarf.unit.line_program;
        let end = program.row().address_offset;
        program.end_sequence(end);
    }

    fn advance_to(&mut self, function: Code, offset: u32) {
        let program = &mut self.dwarf.unit.line_program;
        if function.may_shrink {
            program.set_address(address(function.index, offset));
        } else {
            program.row().address_offset = offset.into();
        }
    }

    fn add_row(&mut self, point: Point, is_statement: bool) {
        let file = self.file(point.file);
        let program = &mut self.dwarf.unit.line_program;
        let row = program.row();
        row.is_statement = is_statement;
        (row.file, row.line, row.column) = (file, point.line.into(), point.column.into());
        program.generate_row();
    }

    /// The branch and point of a location, adding the inlined calls that lead to it.
    fn place(&mut self, tree: &mut Tree, id: LocationId) -> Option<(usize, Point)> {
        let locations = &tree.map.locations;
        let caller = |id: &LocationId| Some(locations.get(id.index())?.inlined_at);
        let chain = std::iter::successors(Some(id), caller);
        let unplaced: SmallVec<[LocationId; 8]> =
            chain.take_while(|id| tree.placed.get(id.index()) == Some(&None)).collect();
        for &id in unplaced.iter().rev() {
            let Location { function, point, inlined_at: call } = locations[id.index()];
            let outline = self.outline(function)?;
            let point = *outline.source.points.get(point as usize)?;
            let branch =
                self.scope(tree, &outline, Instance { call, function, number: point.scope });
            tree.placed[id.index()] = Some((branch, point));
        }
        tree.placed[id.index()]
    }

    /// The branch of a scope whose call has been placed.
    fn scope(&mut self, tree: &mut Tree, outline: &Outline<'a>, innermost: Instance) -> usize {
        let kind = |scope: &Instance| outline.source.scopes[scope.number as usize];
        let outwards = std::iter::successors(Some(innermost), |scope| match kind(scope) {
            Scope::Within(number) => Some(Instance { number, ..*scope }),
            Scope::Routine(_) => None,
        });
        let unknown: SmallVec<[Instance; 8]> =
            outwards.take_while(|scope| !tree.scopes.contains_key(scope)).collect();
        for &scope in unknown.iter().rev() {
            let branch = match kind(&scope) {
                Scope::Routine(number) => {
                    self.inlined(tree, scope.call, &outline.source.routines[number as usize])
                }
                Scope::Within(number) => {
                    let parent = tree.scopes[&Instance { number, ..scope }];
                    // rustc puts an inlined call's parameters in a block, where no debugger looks.
                    let first = outline.variables[scope.number as usize].first();
                    match first
                        .is_some_and(|&n| outline.source.variables[n as usize].parameter == 0)
                    {
                        true => self.add_branch(tree, parent, DW_TAG_lexical_block),
                        false => parent,
                    }
                }
            };
            tree.scopes.insert(scope, branch);
            self.add_variables(tree, outline, scope, branch);
        }
        tree.scopes[&innermost]
    }

    fn add_branch(&mut self, tree: &mut Tree, parent: usize, tag: DwTag) -> usize {
        let Branch { entry, depth, .. } = tree.branches[parent];
        if depth >= MAX_DEPTH && tag == DW_TAG_lexical_block {
            return parent;
        }
        let entry = self.dwarf.unit.add(entry, tag);
        tree.branches.push(Branch {
            entry,
            parent: Some(parent),
            depth: depth + 1,
            code: SmallVec::new(),
        });
        tree.branches.len() - 1
    }

    fn inlined(&mut self, tree: &mut Tree, call: LocationId, routine: &Routine<'a>) -> usize {
        let call = tree.placed.get(call.index()).copied().flatten();
        let branch =
            self.add_branch(tree, call.map_or(0, |call| call.0), DW_TAG_inlined_subroutine);
        let (entry, origin) = (tree.branches[branch].entry, self.origin(routine));
        self.set(entry, DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        if let Some((_, point)) = call {
            let file = self.file(point.file);
            self.set(entry, DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            self.set_number(entry, DW_AT_call_line, point.line);
            self.set_number(entry, DW_AT_call_column, point.column);
        }
        branch
    }

    /// The abstract entry of a routine. Each inlined call lists its variables itself.
    fn origin(&mut self, routine: &Routine<'a>) -> UnitEntryId {
        let key = (routine.linkage_name, routine.name, routine.result);
        if let Some(&entry) = self.origins.get(&key) {
            return entry;
        }
        let entry = self.declare(routine);
        self.set(entry, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        self.origins.insert(key, entry);
        entry
    }

    fn declare(&mut self, routine: &Routine<'a>) -> UnitEntryId {
        let entry = self.add_named(routine.namespace, DW_TAG_subprogram, routine.name);
        self.set_text(entry, DW_AT_linkage_name, routine.linkage_name);
        self.set_declaration(entry, routine.file, routine.line);
        self.set_type(entry, routine.result);
        self.set_flag(entry, DW_AT_external, routine.is_external);
        self.set_flag(entry, DW_AT_noreturn, routine.never_returns);
        entry
    }

    fn add_variables(
        &mut self,
        tree: &mut Tree,
        outline: &Outline<'a>,
        scope: Instance,
        branch: usize,
    ) {
        for &number in &outline.variables[scope.number as usize] {
            let Variable { name, parameter, file, line, ty, size, .. } =
                outline.source.variables[number as usize];
            let tag = if parameter > 0 { DW_TAG_formal_parameter } else { DW_TAG_variable };
            let entry = self.add_child(tree.branches[branch].entry, tag, name);
            self.set_declaration(entry, file, line);
            // A variable of unknown type still hides any other of its name.
            let described = ty.and_then(|ty| self.entry(ty, 0));
            let type_entry = described.unwrap_or_else(|| self.unknown_type());
            self.set(entry, DW_AT_type, AttributeValue::UnitRef(type_entry));
            if described.is_some() {
                tree.variables.push((Instance { number, ..scope }, branch, entry, size));
            }
        }
    }

    fn unknown_type(&mut self) -> UnitEntryId {
        if let Some(&entry) = self.entries.get(&Key::default()) {
            return entry;
        }
        let entry = self.add_named(None, DW_TAG_base_type, "{unknown}");
        self.set(entry, DW_AT_encoding, AttributeValue::Encoding(DW_ATE_unsigned));
        self.set_number(entry, DW_AT_byte_size, 1u8);
        self.entries.insert(Key::default(), entry);
        entry
    }

    fn locate_variables(&mut self, tree: &Tree) {
        let Code { index, may_shrink, .. } = tree.function;
        let by_variable = tree.map.residences.chunk_by(|a, b| a.piece.variable == b.piece.variable);
        let instance = |residences: &[Residence]| {
            let variable = residences[0].piece.variable;
            let Location { function, inlined_at, .. } = tree.map.locations[variable.frame.index()];
            Instance { call: inlined_at, function, number: variable.index }
        };
        let residences: FxHashMap<_, _> = by_variable.map(|all| (instance(all), all)).collect();
        for &(variable, branch, entry, size) in &tree.variables {
            let scope = &tree.branches[branch].code;
            let all = scope[0].start..scope[scope.len() - 1].end;
            let mut list = match residences.get(&variable) {
                _ if size == 0 => vec![(all.clone(), expressions::of_empty())],
                Some(residences) => expressions::of_variable(residences, size, scope),
                None => continue,
            };
            let location = match &list[..] {
                [] => continue,
                [(code, _)] if *code == all => AttributeValue::Exprloc(list.remove(0).1),
                _ if may_shrink => {
                    let list = list.into_iter().map(|(code, data)| {
                        let (begin, end) = (address(index, code.start), address(index, code.end));
                        write::Location::StartEnd { begin, end, data }
                    });
                    let list = LocationList(list.collect());
                    AttributeValue::LocationListRef(self.dwarf.unit.locations.add(list))
                }
                _ => {
                    let base = write::Location::BaseAddress { address: address(index, 0) };
                    let pairs = list.into_iter().map(|(code, data)| write::Location::OffsetPair {
                        begin: code.start.into(),
                        end: code.end.into(),
                        data,
                    });
                    let list = LocationList([base].into_iter().chain(pairs).collect());
                    AttributeValue::LocationListRef(self.dwarf.unit.locations.add(list))
                }
            };
            self.set(entry, DW_AT_location, location);
        }
    }

    fn set_code(&mut self, entry: UnitEntryId, function: Code, code: &[Range<u32>]) {
        let at = |offset| address(function.index, offset);
        if let [only] = code {
            self.set(entry, DW_AT_low_pc, AttributeValue::Address(at(only.start)));
            let end = match self.version() < 4 || function.may_shrink {
                true => AttributeValue::Address(at(only.end)),
                false => AttributeValue::Udata(only.len() as u64),
            };
            self.set(entry, DW_AT_high_pc, end);
        } else {
            let base = write::Range::BaseAddress { address: at(0) };
            let ends = |code: &Range<u32>| write::Range::StartEnd {
                begin: at(code.start),
                end: at(code.end),
            };
            let pair = |code: &Range<u32>| write::Range::OffsetPair {
                begin: code.start.into(),
                end: code.end.into(),
            };
            let list = RangeList(match function.may_shrink {
                true => code.iter().map(ends).collect(),
                false => [base].into_iter().chain(code.iter().map(pair)).collect(),
            });
            let list = self.dwarf.unit.ranges.add(list);
            self.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }
}

impl Tree<'_> {
    /// Adds `range`, which follows all earlier ones, to `branch` and the branches around it.
    fn cover(&mut self, mut branch: usize, range: Range<u32>) {
        while let Branch { parent: Some(parent), code, .. } = &mut self.branches[branch] {
            match code.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => code.push(range.clone()),
            }
            branch = *parent;
        }
    }
}

//! The symbols that scripts and `--defsym` define.
//!
//! A plain assignment beats any object's definition. `PROVIDE` takes effect only once the archives
//! have had their turn, and what it reads may then extract more members.

use super::{Provider, Resolver};
use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{InputSymbol, SymbolPlace, SymbolRef, Target};
use crate::script::When;
use crate::script::expression::Expression;
use crate::{Binding, Visibility};
use rustc_hash::FxHashMap;

/// The assignments that take effect, as indices, for each name.
type ByName<'a> = FxHashMap<&'a str, Vec<usize>>;

impl<'a> Resolver<'a> {
    pub(super) fn enter_assignments(&mut self) {
        for index in 0..self.script.assignments.len() {
            if self.script.assignments[index].when == When::Always {
                let id = self.bring_into_effect(index);
                self.globals[id].is_assigned = true;
            }
        }
    }

    /// Brings into effect the `PROVIDE`s that are needed by now, and says whether there were any.
    pub(super) fn provide_symbols(&mut self) -> bool {
        let mut found = false;
        for index in 0..self.script.assignments.len() {
            let assignment = &self.script.assignments[index];
            let global = self.globals.get(assignment.name.as_bytes());
            let is_used = global.is_some_and(|it| it.is_referred_to || it.used_by_libraries);
            if !global.is_some_and(|global| global.is_defined())
                && (is_used || assignment.when == When::Undefined)
            {
                let id = self.bring_into_effect(index);
                self.globals[id].is_provided = true;
                found = true;
            }
        }
        found
    }

    fn bring_into_effect(&mut self, index: usize) -> u32 {
        self.in_effect[index] = true;
        let assignment = &self.script.assignments[index];
        let id = self.globals.intern(assignment.name.as_bytes());
        assignment.reads.clone().into_iter().for_each(|name| self.enter_root(name));
        id
    }

    fn global_id(&self, name: &str) -> usize {
        self.globals.id(name.as_bytes()).expect("entered with its assignment") as usize
    }

    /// The symbol that a script means when it reads `name`.
    fn read_symbol(&self, name: &str, winners: &[Option<SymbolRef>]) -> Option<SymbolRef> {
        winners[self.meaning(name)? as usize]
    }

    /// Their indices, in order and by name.
    fn assignments_in_effect(&self) -> (Vec<usize>, ByName<'a>) {
        let assignments = &self.script.assignments;
        let holds = |&index: &usize| {
            let global = self.globals.get(assignments[index].name.as_bytes());
            self.in_effect[index]
                && global.is_some_and(|global| matches!(global.provider(), Provider::Assignment))
        };
        let in_effect: Vec<usize> = (0..assignments.len()).filter(holds).collect();
        let mut by_name = ByName::default();
        for &index in &in_effect {
            by_name.entry(assignments[index].name).or_default().push(index);
        }
        (in_effect, by_name)
    }

    /// The symbol for which an assigned `name` is just another name.
    pub fn original_name(&self, name: &str) -> Option<&'a str> {
        self.globals
            .get(name.as_bytes())
            .filter(|it| matches!(it.provider(), Provider::Assignment))?;
        let by_name = self.assignments_in_effect().1;
        self.original(by_name.get_key_value(name)?.0, &by_name)
    }

    /// Makes the assigned symbols, and records what the script's names mean.
    pub(super) fn assign_symbols(
        &self,
        graph: &mut LinkGraph<'a, impl Format>,
        winners: &mut [Option<SymbolRef>],
    ) {
        let assignments = &self.script.assignments;
        let (in_effect, by_name) = self.assignments_in_effect();
        graph.script_symbols.assigned = vec![None; assignments.len()];
        for &index in &in_effect {
            let id = self.global_id(assignments[index].name);
            let original = self.original(assignments[index].name, &by_name);
            let original = original.and_then(|name| self.read_symbol(name, winners));
            let original = original.filter(|&at| graph.symbol(at).place != SymbolPlace::Undefined);
            let at = *winners[id].get_or_insert_with(|| self.add_symbol(graph, index, original));
            graph.script_symbols.assigned[index] = original.is_none().then_some(at);
        }

        let read = in_effect.iter().flat_map(|&index| &assignments[index].reads);
        let read: Vec<_> = (self.script.roots.iter().chain(read))
            .filter_map(|&name| Some((name, self.read_symbol(name, winners)?)))
            .collect();
        graph.roots.extend(read.iter().map(|&(_, at)| at));
        graph.script_symbols.read = read.into_iter().collect();

        let defined_after = |name: &str| {
            let global = self.globals.get(name.as_bytes())?;
            let in_inputs = global.native.is_some() || global.bitcode.is_some();
            if in_inputs { Some(0) } else { Some(by_name.get(name)?[0] + 1) }
        };
        let tested = self.script.tested_symbols.iter();
        graph.script_symbols.defined_after =
            tested.filter_map(|&name| Some((name, defined_after(name)?))).collect();
        self.find_moving_symbols(graph);
    }

    /// The symbol, not itself assigned, for which `name` is just another name.
    fn original(&self, mut name: &'a str, by_name: &ByName<'a>) -> Option<&'a str> {
        for _ in 0..=by_name.len() {
            let Some(indices) = by_name.get(name) else { return Some(name) };
            let [index] = indices[..] else { return None };
            let Expression::Symbol(other) = self.script.assignments[index].value else {
                return None;
            };
            name = other;
        }
        None
    }

    /// Another name is a second symbol beside the `original`, and of its type.
    fn add_symbol(
        &self,
        graph: &mut LinkGraph<'a, impl Format>,
        assignment: usize,
        original: Option<SymbolRef>,
    ) -> SymbolRef {
        let assignment = &self.script.assignments[assignment];
        let (object, model) = match original {
            Some(at) if graph.is_defined_here(at) => (at.object, *graph.symbol(at)),
            Some(at) => return at,
            None => {
                let place = SymbolPlace::Assigned { moves: Some(false) };
                (graph.own_object(), InputSymbol { place, ..InputSymbol::ZERO })
            }
        };
        let asked = if assignment.is_hidden { Visibility::Hidden } else { Visibility::Default };
        let symbol = InputSymbol {
            name: assignment.name.as_bytes(),
            binding: Binding::Global,
            visibility: asked.max(self.globals[self.global_id(assignment.name) as u32].visibility),
            target: Target::Itself,
            size: 0,
            is_unique: false,
            ..model
        };
        graph.add_symbol(object, symbol)
    }

    /// Relocations are planned before any value is known, so this goes by the expressions' form.
    /// A symbol's last assignment decides. Rounds repeat, since one may read what comes later.
    fn find_moving_symbols(&self, graph: &mut LinkGraph<'a, impl Format>) {
        let mut previous = Vec::new();
        for _ in 0..=self.script.assignments.len() {
            let mut round = Vec::new();
            for (index, assignment) in self.script.assignments.iter().enumerate() {
                let Some(at) = graph.script_symbols.assigned[index] else { continue };
                let moves = graph.moves(&assignment.value);
                graph.symbol_mut(at).place = SymbolPlace::Assigned { moves };
                round.push(moves);
            }
            if round == previous {
                break;
            }
            previous = round;
        }
    }
}

//! SSA construction for values that are assigned in several places.
//!
//! A read looks backwards through the blocks for the assignment, and makes phis where paths
//! disagree (Braun et al., "Simple and Efficient Construction of Static Single Assignment Form",
//! 2013). A loop's header always gets a phi, which is completed, and dropped if it proves
//! needless, when the graph is finished.

use super::Builder;
use crate::ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

#[derive(Default)]
pub(super) struct Variables {
    states: Vec<State>,
    /// The value at the end of a block, as far as that has been filled.
    values: FxHashMap<(BlockId, Variable), NodeId>,
    /// Phis of loop headers, with their values on entry.
    open_phis: Vec<(NodeId, Variable, NodeId)>,
    wanted: Vec<BlockId>,
}

#[derive(Clone, Copy)]
struct State {
    ty: Type,
    /// The value and block of the latest assignment.
    latest: Option<(NodeId, BlockId)>,
}

impl Builder<'_> {
    /// A variable that is undefined until it is assigned.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let state = State { ty, latest: None };
        self.variables.states.push(state);
        Variable(self.variables.states.len() as u32 - 1)
    }

    pub fn assign(&mut self, variable: Variable, value: NodeId) {
        let block = self.current_block();
        let state = &mut self.variables.states[variable.0 as usize];
        debug_assert_eq!(state.ty, self.graph.ty(value));
        state.latest = Some((value, block));
        self.variables.values.insert((block, variable), value);
    }

    pub fn read(&mut self, variable: Variable) -> NodeId {
        let block = self.current_block();
        match self.variables.states[variable.0 as usize].latest {
            Some((value, assigned_in)) if assigned_in == block => value,
            _ => self.read_at_end(block, variable),
        }
    }

    fn read_at_end(&mut self, block: BlockId, variable: Variable) -> NodeId {
        let ty = self.variables.states[variable.0 as usize].ty;
        let mut wanted = std::mem::take(&mut self.variables.wanted);
        wanted.push(block);
        let mut value = NodeId::NONE;
        while let Some(&at) = wanted.last() {
            let (source, known) = self.value_or_join(at, variable);
            value = if let Some(known) = known {
                known
            } else if source == BlockId::ENTRY {
                self.undef(ty)
            } else {
                let is_loop = self.is_loop_header(source);
                let waiting = wanted.len();
                let mut values = Values::new();
                for from in self.predecessors(source).take(if is_loop { 1 } else { usize::MAX }) {
                    match self.value_or_join(from, variable).1 {
                        Some(value) => values.push(value),
                        None => wanted.push(from),
                    }
                }
                if wanted.len() > waiting {
                    continue;
                } else if is_loop {
                    let phi = self.pin_in(source, Op::Phi, ty, &[]);
                    self.variables.open_phis.push((phi, variable, values[0]));
                    phi
                } else {
                    self.merge(source, &values)
                }
            };
            if known.is_none() {
                self.variables.values.insert((source, variable), value);
            }
            if source != at {
                self.variables.values.insert((at, variable), value);
            }
            wanted.pop();
        }
        self.variables.wanted = wanted;
        value
    }

    /// Goes up from `block` to where the value is known, or else to the first join or the entry.
    #[inline]
    fn value_or_join(&self, mut block: BlockId, variable: Variable) -> (BlockId, Option<NodeId>) {
        loop {
            let known = self.variables.values.get(&(block, variable)).copied();
            if known.is_some() || !matches!(self.op(self.head(block)), Op::Proj(_)) {
                return (block, known);
            }
            block = self.idom(block);
        }
    }

    /// Gives the headers' phis their values from the back edges, which may call for further phis.
    pub(super) fn close_variables(&mut self) {
        while let Some((phi, variable, initial)) = self.variables.open_phis.pop() {
            let latches: Vec<BlockId> = self.predecessors(self.block(phi)).skip(1).collect();
            let again = latches.into_iter().map(|latch| self.read_at_end(latch, variable));
            let values: Values = std::iter::once(initial).chain(again).collect();
            self.set_inputs(phi, &values);
        }
    }
}

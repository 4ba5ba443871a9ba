//! SSA construction for values that are assigned in several places.
//!
//! A read looks backwards through the blocks for the assignment, and makes phis where paths
//! disagree (Braun et al., "Simple and Efficient Construction of Static Single Assignment Form",
//! 2013). A loop's header always gets a phi, which is completed, and dropped if it proves
//! needless, when the graph is finished.

use super::Builder;
use crate::debug::{Path, Piece};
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
    /// The joins that a read is working on, each waiting for the next.
    joins: Vec<(BlockId, Values)>,
    /// The pieces of the source's variables that are bound to each of a variable's phis.
    watchers: FxHashMap<Variable, smallvec::SmallVec<[(Piece, Path); 1]>>,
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

    /// The variable's value, if that is known nearby. Unlike a read, this changes nothing.
    pub(crate) fn peek(&self, variable: Variable) -> Option<NodeId> {
        const REACH: usize = 16;
        let upwards = std::iter::successors(self.current, |&at| {
            matches!(self.op(self.head(at)), Op::Proj(_)).then(|| self.idom(at))
        });
        upwards.take(REACH).find_map(|at| self.variables.values.get(&(at, variable)).copied())
    }

    /// Binds a piece to each phi that the variable comes to need.
    pub(crate) fn watch(&mut self, variable: Variable, piece: Piece, path: Path) {
        self.variables.watchers.entry(variable).or_default().push((piece, path));
    }

    #[inline]
    fn tell_watchers(&mut self, join: BlockId, variable: Variable, value: NodeId) {
        if !self.variables.watchers.is_empty() && self.block(value) == join {
            let watchers = self.variables.watchers.get(&variable).cloned().unwrap_or_default();
            for (piece, path) in watchers {
                self.rebind_to_phi(join, piece, value, path);
            }
        }
    }

    fn read_at_end(&mut self, block: BlockId, variable: Variable) -> NodeId {
        let mut joins = std::mem::take(&mut self.variables.joins);
        let value = loop {
            let found = match joins.last_mut() {
                Some((join, values)) => self.value_at_join(*join, variable, values),
                None => self.look_up(block, variable),
            };
            match found {
                Err(earlier) => joins.push((earlier, Values::new())),
                Ok(value) => {
                    let Some((join, _)) = joins.pop() else { break value };
                    self.variables.values.insert((join, variable), value);
                    self.tell_watchers(join, variable, value);
                }
            }
        };
        self.variables.joins = joins;
        value
    }

    /// The value at the start of a Region or of the entry. Fails with another join that must be
    /// done first. `values` holds those of the predecessors that have been looked at.
    fn value_at_join(
        &mut self,
        join: BlockId,
        variable: Variable,
        values: &mut Values,
    ) -> Result<NodeId, BlockId> {
        let ty = self.variables.states[variable.0 as usize].ty;
        if join == BlockId::ENTRY {
            return Ok(self.undef(ty));
        }
        let (head, is_loop) = (self.head(join), self.is_loop_header(join));
        let count = if is_loop { 1 } else { self.inputs(head).len() };
        while values.len() < count {
            values.push(self.look_up(self.block(self.input(head, values.len())), variable)?);
        }
        if !is_loop {
            return Ok(self.merge(join, values));
        }
        let phi = self.pin_in(join, Op::Phi, ty, &[]);
        self.variables.open_phis.push((phi, variable, values[0]));
        Ok(phi)
    }

    /// The value at the end of `block`, or else the join above it whose value is yet to be found.
    fn look_up(&mut self, block: BlockId, variable: Variable) -> Result<NodeId, BlockId> {
        /// The value is noted at this distance along the way, so that a long run of branches is not
        /// walked again from each of its arms.
        const STRIDE: usize = 4;
        let (graph, variables) = (&self.graph, &mut self.variables);
        let upwards = || std::iter::successors(Some(block), |&at| Some(graph.idom(at)));
        for (passed, at) in upwards().enumerate() {
            if let Some(&value) = variables.values.get(&(at, variable)) {
                let way = upwards().take(passed).skip(STRIDE / 2).step_by(STRIDE);
                variables.values.extend(way.map(|at| ((at, variable), value)));
                return Ok(value);
            } else if !matches!(graph.op(graph.head(at)), Op::Proj(_)) {
                return Err(at);
            }
        }
        unreachable!("the entry is no Proj")
    }

    /// Gives the headers' phis their values from the back edges, which may call for further phis.
    pub(super) fn close_variables(&mut self) {
        while let Some((phi, variable, initial)) = self.variables.open_phis.pop() {
            let latches: Vec<BlockId> = self.predecessors(self.block(phi)).skip(1).collect();
            let again = latches.into_iter().map(|latch| self.read_at_end(latch, variable));
            let values: Values = std::iter::once(initial).chain(again).collect();
            self.close_phi(phi, &values);
        }
    }
}

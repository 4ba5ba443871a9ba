//! Blocks, branches and the joins between them.
//!
//! A branch returns a new block for each arm that can be taken. A jump names a [`Label`] and passes it
//! arguments, as in an IR with block parameters, but makes no node yet: its block stays open. When the
//! label is entered, all jumps to it are known:
//!
//! | Jumps | Result |
//! |---|---|
//! | none | The code there is unreachable, and the client skips it. |
//! | one | The jump's block goes on, so the two blocks are merged. |
//! | several | A Region joins them, with a Phi for each argument whose values differ. |
//!
//! A loop's header is entered before its back edges exist. So it gets a Phi for every argument, and
//! `finish` connects the back edges and removes the phis that turn out to have one value.

use super::Builder;
use crate::analysis::range::Range;
use crate::ir::*;
use smallvec::SmallVec;

/// A place that jumps lead to, each with the same number of arguments. It becomes a Region only
/// if several do, and an argument becomes a Phi only if its values differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

pub(super) struct Labels {
    labels: Vec<LabelState>,
    edges: Vec<Edge>,
    arguments: Vec<NodeId>,
    pub loops: Vec<OpenLoop>,
}

impl Labels {
    pub fn with_capacity(blocks: usize) -> Labels {
        Labels {
            labels: Vec::with_capacity(blocks),
            edges: Vec::with_capacity(blocks),
            arguments: Vec::with_capacity(blocks),
            loops: Vec::new(),
        }
    }
}

const NO_EDGE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct LabelState {
    last_edge: u32,
    arity: u32,
}

/// A jump whose block stays open until its label is entered.
#[derive(Clone, Copy)]
struct Edge {
    from: BlockId,
    first_argument: u32,
    location: LocationId,
    previous: u32,
}

/// A loop whose back edges are connected when the graph is finished.
pub(super) struct OpenLoop {
    label: Label,
    header: BlockId,
    /// Each phi with its value on entry. The phi for memory, if there is one, comes last.
    phis: Vec<(NodeId, NodeId)>,
}

/// The ways out of a call that may unwind. Each block is to be resumed.
pub struct Invoked {
    pub normal: BlockId,
    pub results: Values,
    /// The landing pad and its exception, unless the callee is known not to unwind.
    pub unwind: Option<(BlockId, NodeId)>,
}

impl Builder<'_> {
    #[inline]
    pub fn current_block(&self) -> BlockId {
        self.current.expect("a block is open")
    }

    pub fn is_open(&self) -> bool {
        self.current.is_some()
    }

    /// Makes current a block that a branch has returned.
    #[inline]
    pub fn resume_in(&mut self, block: BlockId) {
        debug_assert!(self.current.is_none() && self.terminator(block) == NodeId::NONE);
        self.current = Some(block);
        self.memory = self.block_memory[block.index()];
    }

    /// Leaves the current block open, to be resumed.
    #[inline]
    pub fn suspend(&mut self) -> BlockId {
        let block = self.current.take().expect("a block is open");
        self.block_memory[block.index()] = self.memory;
        block
    }

    pub(super) fn new_block(&mut self, head: Op, edges: &[NodeId], idom: BlockId) -> BlockId {
        let id = BlockId::new(self.block_count());
        let head = self.pin_in(id, head, Type::CONTROL, edges);
        self.graph.add_block(head, idom);
        self.block_memory.push(self.memory);
        id
    }

    fn terminate(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let node = self.pin(op, ty, inputs);
        let block = self.suspend();
        self.graph.blocks[block.index()].terminator = node;
        if ty == Type::MEMORY {
            self.memory = node;
        }
        node
    }

    fn projection(&mut self, terminator: NodeId, number: u32) -> BlockId {
        self.new_block(Op::Proj(number), &[terminator], self.block(terminator))
    }

    /// Ends the block with a Return, Resume, Trap or Unreachable.
    pub fn exit(&mut self, op: Op, values: &[NodeId]) {
        let inputs = self.after_memory(values);
        self.terminate(op, Type::CONTROL, &inputs);
    }

    /// Ends the block with a two-way branch. Returns the blocks for true and for false, to be
    /// resumed; one that cannot be taken is absent.
    pub fn branch(&mut self, condition: NodeId, likelihood: Likelihood) -> [Option<BlockId>; 2] {
        let condition = self.without_decided_parts(condition);
        match self.decide(condition) {
            Some(true) => return [Some(self.suspend()), None],
            Some(false) => return [None, Some(self.suspend())],
            None => {}
        }
        if let Some((negated, _)) = self.as_op_const(condition, Op::Xor) {
            let [if_true, if_false] = self.branch(negated, likelihood.negated());
            return [if_false, if_true];
        }
        let node = self.terminate(Op::If(likelihood), Type::CONTROL, &[condition]);
        [(0, true), (1, false)].map(|(number, holds)| {
            let arm = self.projection(node, number);
            self.learn_condition(arm, condition, holds);
            Some(arm)
        })
    }

    /// Ends the block with a multi-way branch. Cases and the default name their destinations by
    /// keys of the caller's choice. Returns a block to be resumed for each key that can be reached.
    pub fn multiway(
        &mut self,
        value: NodeId,
        cases: &[(u64, u32)],
        default: Option<u32>,
    ) -> SmallVec<[(u32, BlockId); 4]> {
        self.weighted_multiway(value, cases, default, &[])
    }

    /// As [`multiway`](Self::multiway), where a profile says how often each key is taken. The weights
    /// of one key add up.
    pub fn weighted_multiway(
        &mut self,
        value: NodeId,
        cases: &[(u64, u32)],
        default: Option<u32>,
        weights: &[(u32, f32)],
    ) -> SmallVec<[(u32, BlockId); 4]> {
        let mut cases: Vec<(u64, u32)> = cases.to_vec();
        let value = self.strip_switch_value(value, &mut cases);
        let range = self.range_here(value);
        cases.retain(|&(case, _)| range.contains(case));
        let default = default.filter(|_| cases.len() as u64 <= range.span());
        cases.retain(|&(_, key)| Some(key) != default);
        cases.sort_unstable();

        let mut keys: SmallVec<[u32; 4]> =
            cases.iter().map(|&(_, key)| key).chain(default).collect();
        keys.sort_unstable();
        keys.dedup();
        let weights = weights_of(&keys, weights);
        match keys[..] {
            [] => {
                self.exit(Op::Unreachable, &[]);
                return SmallVec::new();
            }
            [only] => return smallvec::smallvec![(only, self.suspend())],
            [first, second] => {
                // One test is enough when one of two destinations has a single case.
                let single = |key| {
                    let mut its = cases.iter().filter(|case| case.1 == key);
                    its.next().filter(|_| its.next().is_none()).copied()
                };
                let choices = [single(first), single(second)];
                if let Some((case, key)) = choices.into_iter().flatten().min() {
                    let other = if key == first { second } else { first };
                    let equal = self.cmp_const(Cond::Eq, value, case);
                    let likelihood = match weights[..] {
                        [a, b] if key == first => Likelihood::Measured(Ratio::of(a, b)),
                        [a, b] => Likelihood::Measured(Ratio::of(b, a)),
                        _ => Likelihood::Unknown,
                    };
                    let arms = self.branch(equal, likelihood);
                    if let (Some(arm), None, &[a, b]) = (arms[1], default, &cases[..]) {
                        let remaining = if a.0 == case { b.0 } else { a.0 };
                        self.learn_range(arm, value, Range::single(self.ty(value), remaining));
                    }
                    return [key, other]
                        .into_iter()
                        .zip(arms)
                        .filter_map(|(key, arm)| Some((key, arm?)))
                        .collect();
                }
            }
            [_, _, _]
                if cases.len() + usize::from(default.is_some()) == 3
                    && !self.in_source_order
                    && self.is_ordering(value) =>
            {
                return self.branch_on_each(value, &cases, default);
            }
            _ => {}
        }

        let number = |key| keys.binary_search(&key).expect("collected above") as u32;
        cases.iter_mut().for_each(|case| case.1 = number(case.1));
        let default = default.map(number);
        let mut bounds = vec![(u64::MAX, 0); keys.len()];
        for &(case, arm) in &cases {
            bounds[arm as usize] = (bounds[arm as usize].0.min(case), case);
        }
        let id = SwitchId::new(self.graph.switches.len());
        let most = weights.iter().copied().fold(0.0, f64::max);
        let shares = weights.iter().map(|&weight| Ratio::of(weight, most)).collect();
        self.graph.switches.push(Switch { cases, default, shares });
        let node = self.terminate(Op::Switch(id), Type::CONTROL, &[value]);
        let arms = (0..).zip(keys).zip(bounds).map(|((number, key), (low, high))| {
            let arm = self.projection(node, number);
            if Some(number) != default {
                self.learn_range(arm, value, Range::new(self.ty(value), low, high));
            }
            (key, arm)
        });
        arms.collect()
    }

    /// As [`multiway`](Self::multiway) for cases whose keys differ, by a test for each. The tests of a
    /// three-way comparison become plain comparisons, so that its value is not needed.
    fn branch_on_each(
        &mut self,
        value: NodeId,
        cases: &[(u64, u32)],
        default: Option<u32>,
    ) -> SmallVec<[(u32, BlockId); 4]> {
        // Equality, which is zero, is the rarest outcome.
        let (last, tested) = default.map_or((cases[0].1, &cases[1..]), |key| (key, cases));
        let mut arms = SmallVec::new();
        for &(case, key) in tested.iter().rev() {
            let equal = self.cmp_const(Cond::Eq, value, case);
            let [taken, otherwise] = self.branch(equal, Likelihood::Unknown);
            arms.extend(taken.map(|arm| (key, arm)));
            let Some(otherwise) = otherwise else { return arms };
            self.resume_in(otherwise);
        }
        arms.push((last, self.suspend()));
        arms
    }

    /// Switches on the operand of an extension or of a constant addition instead.
    fn strip_switch_value(&self, mut value: NodeId, cases: &mut Vec<(u64, u32)>) -> NodeId {
        loop {
            if self.op(value) == Op::ZExt {
                value = self.input(value, 0);
                cases.retain(|&(case, _)| case <= self.ty(value).mask());
            } else if let Some((x, added)) = self.as_op_const(value, Op::Add) {
                value = x;
                cases
                    .iter_mut()
                    .for_each(|case| case.0 = case.0.wrapping_sub(added) & self.ty(x).mask());
            } else {
                return value;
            }
        }
    }

    /// Ends the block with a call that has a landing pad.
    pub fn invoke(
        &mut self,
        call: Call,
        target: NodeId,
        arguments: &[NodeId],
        handler: Handler,
    ) -> Invoked {
        if !call.effects.may_unwind {
            let results = self.plain_call(call, target, arguments);
            return Invoked { normal: self.suspend(), results, unwind: None };
        }
        let types: SmallVec<[Type; 4]> =
            call.signature.results.iter().map(|result| result.ty).collect();
        let (id, inputs) = self.add_call(call, target, arguments);
        let node = self.terminate(Op::Invoke(id, handler), Type::MEMORY, &inputs);
        let (normal, pad) = (self.projection(node, 0), self.projection(node, 1));
        let results = self.results(normal, node, &types);
        let exception = self.pin_in(pad, Op::Exception, self.word(), &[node]);
        Invoked { normal, results, unwind: Some((pad, exception)) }
    }

    /// Ends the block with assembly that may jump. Returns the block to be resumed and the outputs,
    /// for the fall-through and then for each label.
    pub fn asm_goto(
        &mut self,
        asm: AsmId,
        inputs: &[NodeId],
        labels: u32,
    ) -> Vec<(BlockId, Values)> {
        let types = self.asm(asm).results.clone();
        let inputs = self.after_memory(inputs);
        let node = self.terminate(Op::AsmGoto(asm), Type::MEMORY, &inputs);
        let arms = (0..=labels).map(|number| {
            let arm = self.projection(node, number);
            (arm, self.results(arm, node, &types))
        });
        arms.collect()
    }

    pub fn label(&mut self) -> Label {
        self.labels.labels.push(LabelState { last_edge: NO_EDGE, arity: 0 });
        Label(self.labels.labels.len() as u32 - 1)
    }

    /// Ends the block with a jump. The label is yet to be entered, or was entered as a loop.
    pub fn jump(&mut self, label: Label, arguments: &[NodeId]) {
        let from = self.suspend();
        let labels = &mut self.labels;
        let state = &mut labels.labels[label.0 as usize];
        debug_assert!(state.last_edge == NO_EDGE || state.arity as usize == arguments.len());
        let first_argument = labels.arguments.len() as u32;
        labels.edges.push(Edge {
            from,
            first_argument,
            location: self.location,
            previous: state.last_edge,
        });
        labels.arguments.extend(arguments.iter().copied());
        *state =
            LabelState { last_edge: labels.edges.len() as u32 - 1, arity: arguments.len() as u32 };
    }

    fn take_edges(&mut self, label: Label) -> SmallVec<[Edge; 4]> {
        let mut next =
            std::mem::replace(&mut self.labels.labels[label.0 as usize].last_edge, NO_EDGE);
        let mut edges = SmallVec::<[Edge; 4]>::new();
        while next != NO_EDGE {
            edges.push(self.labels.edges[next as usize]);
            next = self.labels.edges[next as usize].previous;
        }
        edges.reverse();
        edges
    }

    fn argument(&self, edge: &Edge, position: usize) -> NodeId {
        self.labels.arguments[edge.first_argument as usize + position]
    }

    fn close_edge(&mut self, from: BlockId, number: usize, location: LocationId) -> NodeId {
        let here = std::mem::replace(&mut self.location, location);
        let jump = self.pin_in(from, Op::Jump(number as u32), Type::CONTROL, &[]);
        self.location = here;
        self.graph.blocks[from.index()].terminator = jump;
        jump
    }

    /// Continues at a label, after the last jump to it. Returns its arguments' values, or `None`
    /// if nothing jumps there.
    pub fn enter(&mut self, label: Label) -> Option<Values> {
        let state = &mut self.labels.labels[label.0 as usize];
        let (arity, last) =
            (state.arity as usize, *self.labels.edges.get(state.last_edge as usize)?);
        if last.previous == NO_EDGE {
            state.last_edge = NO_EDGE;
            self.resume_in(last.from);
            return Some(Values::from_slice(
                &self.labels.arguments[last.first_argument as usize..][..arity],
            ));
        }
        let edges = self.take_edges(label);
        let idom = edges.iter().map(|edge| edge.from).reduce(|a, b| self.common_dominator(a, b))?;
        let jumps: Values = edges
            .iter()
            .enumerate()
            .map(|(number, edge)| self.close_edge(edge.from, number, edge.location))
            .collect();
        let block = self.new_block(Op::Region, &jumps, idom);
        self.resume_in(block);
        let states: Values =
            edges.iter().map(|edge| self.block_memory[edge.from.index()]).collect();
        self.memory = self.merge(block, &states);
        let merged = (0..arity).map(|position| {
            let values: Values = edges.iter().map(|edge| self.argument(edge, position)).collect();
            self.merge(block, &values)
        });
        Some(merged.collect())
    }

    /// The value that is `values[i]` when a Region is entered by its input `i`.
    pub(super) fn merge(&mut self, region: BlockId, values: &[NodeId]) -> NodeId {
        let mut defined = values.iter().copied().filter(|&n| self.op(n) != Op::Undef);
        let Some(first) = defined.next() else { return values[0] };
        // An undefined input may take the others' value, if that exists on its path too.
        if defined.all(|n| n == first) && self.dominates(self.block(first), self.idom(region)) {
            return first;
        }
        self.intern_phi(region, values)
    }

    /// As [`enter`](Self::enter), for a label that blocks which it dominates will also jump to.
    pub fn enter_loop(&mut self, label: Label) -> Option<Values> {
        self.enter_loop_with(label, true)
    }

    /// Unless `has_effects`, the caller promises that memory is the same on every iteration.
    pub(crate) fn enter_loop_with(&mut self, label: Label, has_effects: bool) -> Option<Values> {
        let initial = self.enter(label)?;
        let preheader = self.suspend();
        let jump = self.close_edge(preheader, 0, self.location);
        let header = self.new_block(Op::Region, &[jump], preheader);
        self.graph.blocks[header.index()].is_loop = true;
        self.resume_in(header);
        let entering = initial.iter().copied().chain(has_effects.then_some(self.memory));
        // A phi has no inputs until its loop is closed.
        let phis: Vec<_> =
            entering.map(|value| (self.pin(Op::Phi, self.ty(value), &[]), value)).collect();
        if has_effects {
            self.memory = phis[initial.len()].0;
        }
        let values = phis[..initial.len()].iter().map(|phi| phi.0).collect();
        self.labels.loops.push(OpenLoop { label, header, phis });
        Some(values)
    }

    pub(super) fn close_loops(&mut self) {
        for OpenLoop { label, header, phis } in std::mem::take(&mut self.labels.loops) {
            let edges = self.take_edges(label);
            let head = self.head(header);
            let mut jumps: Values = self.inputs(head).into();
            for edge in &edges {
                debug_assert!(self.dominates(header, edge.from), "a loop has a second entry");
                jumps.push(self.close_edge(edge.from, jumps.len(), edge.location));
            }
            self.set_inputs(head, &jumps);
            if edges.is_empty() {
                self.graph.blocks[header.index()].is_loop = false;
                self.graph.unsettled = true;
            }
            for (position, (phi, initial)) in phis.into_iter().enumerate() {
                let again = edges.iter().map(|edge| match self.ty(phi) {
                    Type::MEMORY => self.block_memory[edge.from.index()],
                    _ => self.argument(edge, position),
                });
                let values: Values = std::iter::once(initial).chain(again).collect();
                self.close_phi(phi, &values);
            }
        }
    }

    pub(super) fn set_inputs(&mut self, node: NodeId, inputs: &[NodeId]) {
        let first = self.graph.inputs.len();
        self.graph.nodes[node.index()].set_inputs(first, inputs.len());
        self.graph.inputs.extend_from_slice(inputs);
    }
}

/// The total weight of each of the sorted `keys`. It is empty if none of them has any.
fn weights_of(keys: &[u32], weights: &[(u32, f32)]) -> Vec<f64> {
    let mut totals = Vec::new();
    for &(key, weight) in weights.iter().filter(|it| it.1 > 0.0) {
        if let Ok(position) = keys.binary_search(&key) {
            totals.resize(keys.len(), 0.0);
            totals[position] += f64::from(weight);
        }
    }
    totals
}

//! The parts of a finished graph that follow from its nodes. They are not stored with it.

use super::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Graph::serialize(self, serializer)
    }
}

impl<'d> Deserialize<'d> for Graph {
    fn deserialize<D: Deserializer<'d>>(deserializer: D) -> Result<Self, D::Error> {
        let mut graph = Graph::deserialize(deserializer)?;
        graph.index_blocks();
        graph.use_counts = graph.count_uses();
        Ok(graph)
    }
}

impl Graph {
    pub(crate) fn count_uses(&self) -> Vec<u32> {
        let mut counts = vec![0; self.node_count()];
        for n in self.nodes().filter(|&n| !self.op(n).is_hint()) {
            self.inputs(n).iter().for_each(|input| counts[input.index()] += 1);
        }
        counts
    }

    /// Each input that is marked, as its user and its position, in the order of the users. This
    /// scans the inputs as one list, which is far quicker than a short loop for each node.
    pub(crate) fn uses_of(
        &self,
        is_marked: impl Fn(NodeId) -> bool,
    ) -> impl Iterator<Item = (NodeId, usize)> {
        let mut user = 0;
        let marked = self.inputs.iter().enumerate().filter(move |&(_, &input)| is_marked(input));
        marked.map(move |(place, _)| {
            while self.nodes[user].input_range().end <= place {
                user += 1;
            }
            (NodeId::new(user), place - self.nodes[user].first_input as usize)
        })
    }

    pub(crate) fn index_blocks(&mut self) {
        self.index_pinned();
        self.index_successors();
    }

    /// Sorts phis and bodies by block. Nodes were made in the order in which they run.
    fn index_pinned(&mut self) {
        // Each block has two lists. The last list takes all other nodes, which spares a branch
        // that no processor predicts.
        let unlisted = 2 * self.blocks.len();
        let list_of = |node: &Node| {
            let is_listed = node.is_pinned() & !node.op.is_head() & !node.op.is_terminator();
            let own = 2 * node.block.index() + usize::from(!matches!(node.op, Op::Phi));
            std::hint::select_unpredictable(is_listed, own, unlisted)
        };
        let mut cursors: Scratch<u32> = smallvec::smallvec![0; unlisted + 1];
        let cursors = &mut cursors[..];
        self.nodes.iter().for_each(|node| cursors[list_of(node)] += 1);
        let mut count = 0;
        for (block, lists) in self.blocks.iter_mut().zip(cursors.chunks_exact_mut(2)) {
            (block.phis_start, block.body_start) = (count, count + lists[0]);
            block.body_end = block.body_start + lists[1];
            (lists[0], lists[1], count) = (block.phis_start, block.body_start, block.body_end);
        }
        cursors[unlisted] = count;
        self.pinned = vec![NodeId::NONE; count as usize + 1];
        for (node, n) in self.nodes.iter().zip(0..) {
            let list = list_of(node);
            self.pinned[cursors[list] as usize] = NodeId(n);
            cursors[list] += u32::from(list != unlisted);
        }
        self.pinned.pop();
    }

    fn index_successors(&mut self) {
        let Graph { nodes, inputs, blocks, .. } = self;
        let sources = |head: NodeId| {
            inputs[nodes[head.index()].input_range()].iter().map(|edge| nodes[edge.index()].block)
        };
        for block in 0..blocks.len() {
            sources(blocks[block].head).for_each(|from| blocks[from.index()].successors_end += 1);
        }
        let mut count = 0;
        for block in blocks.iter_mut() {
            (block.successors_start, count) = (count, count + block.successors_end);
            block.successors_end = count;
        }
        self.successors = vec![BlockId::ENTRY; count as usize];
        for (block, id) in blocks.iter().zip(0..) {
            let number =
                if let Op::Proj(number) = nodes[block.head.index()].op { number } else { 0 };
            for from in sources(block.head) {
                self.successors[(blocks[from.index()].successors_start + number) as usize] =
                    BlockId(id);
            }
        }
    }
}

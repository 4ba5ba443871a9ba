//! Seeded random functions: any control flow, irreducible too, in any layout, with every constraint.

use super::{Machine, Toy};
use crate::machine::Block;
use crate::regalloc::function::Operand;
use crate::registers::{PReg, RegClass, RegSet, VReg};

struct Rng(u64);

impl Rng {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

enum Inst {
    Plain(Vec<Operand>, RegSet),
    Remat(VReg),
}

#[derive(Default)]
struct Node {
    successors: Vec<usize>,
    /// Whether it ends in a jump.
    jumps: bool,
    is_edge: bool,
    params: Vec<Operand>,
    insts: Vec<Inst>,
    args: Vec<VReg>,
    /// The values that are defined by its end.
    available: Vec<VReg>,
}

struct Generator<'a> {
    rng: Rng,
    machine: &'a Machine,
    function: Toy,
}

pub fn function(seed: u64, machine: &Machine, blocks: usize) -> Toy {
    let mut generator = Generator { rng: Rng(seed), machine, function: Toy::new() };
    let mut nodes = generator.graph(blocks);
    generator.fill(&mut nodes);
    generator.lay_out(&nodes)
}

/// For each node, its strict dominators, by the definition.
fn dominators(nodes: &[Node]) -> Vec<Vec<usize>> {
    let mut dominators = vec![Vec::new(); nodes.len()];
    for removed in 0..nodes.len() {
        let mut reached = vec![false; nodes.len()];
        reached[removed] = true;
        let mut work = vec![0];
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                work.extend(&nodes[node].successors);
            }
        }
        (0..nodes.len()).filter(|&n| !reached[n]).for_each(|n| dominators[n].push(removed));
    }
    dominators
}

impl Generator<'_> {
    fn graph(&mut self, count: usize) -> Vec<Node> {
        let mut nodes: Vec<Node> = (0..count).map(|_| Node::default()).collect();
        for node in 1..count {
            nodes[node - 1 - self.rng.below(node.min(3))].successors.push(node);
            if self.rng.below(3) > 0 {
                nodes[self.rng.below(count)].successors.push(node);
            }
        }
        for node in 0..count {
            nodes[node].jumps = nodes[node].successors.len() == 1 && self.rng.below(4) > 0;
            for index in 0..if nodes[node].jumps { 0 } else { nodes[node].successors.len() } {
                let edge = nodes.len();
                let target = std::mem::replace(&mut nodes[node].successors[index], edge);
                nodes.push(Node {
                    successors: vec![target],
                    jumps: true,
                    is_edge: true,
                    ..Node::default()
                });
            }
        }
        nodes
    }

    fn fresh(&mut self, class: RegClass) -> VReg {
        let sizes: &[u8] = if class == RegClass::Int { &[4, 8] } else { &[8, 16, 64] };
        self.function.new_vreg(class, self.rng.pick(sizes))
    }

    fn class(&mut self) -> RegClass {
        self.rng.pick(&[RegClass::Int, RegClass::Int, RegClass::Int, RegClass::Vector])
    }

    /// Mostly a recent value, sometimes any.
    fn value(&mut self, available: &[VReg], class: RegClass) -> VReg {
        let fitting: Vec<VReg> =
            available.iter().copied().filter(|&v| self.function.class(v) == class).collect();
        let window = self.rng.pick(&[2, 6, usize::MAX]);
        self.rng.pick(&fitting[fitting.len().saturating_sub(window)..])
    }

    fn fill(&mut self, nodes: &mut [Node]) {
        let dominators = dominators(nodes);
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        order.sort_by_key(|&node| dominators[node].len());
        for &index in &order {
            let idom = dominators[index].iter().max_by_key(|&&d| dominators[d].len());
            let mut available = idom.map_or(Vec::new(), |&idom| nodes[idom].available.clone());
            let node = &mut nodes[index];
            if index == 0 {
                let regs = [PReg::int(1), PReg::int(2), PReg::vector(0)];
                node.params =
                    regs.map(|reg| Operand::def_fixed(self.fresh(reg.class()), reg)).into();
            } else if !node.is_edge {
                for _ in 0..self.rng.below(7) {
                    let class = self.class();
                    node.params.push(Operand::def_any(self.fresh(class)));
                }
            } else if self.rng.below(4) == 0 {
                // A landing pad.
                node.params.push(Operand::def_fixed(self.fresh(RegClass::Int), PReg::int(1)));
            }
            available.extend(node.params.iter().map(|param| param.vreg));
            for _ in 0..self.rng.below(if node.is_edge { 2 } else { 12 }) {
                node.insts.push(self.inst(&mut available, true));
            }
            if !node.jumps {
                node.insts.push(self.inst(&mut available, false));
            }
            node.available = available;
        }
        for index in 0..nodes.len() {
            if nodes[index].jumps {
                for param in nodes[nodes[index].successors[0]].params.clone() {
                    let arg = self.value(&nodes[index].available, self.function.class(param.vreg));
                    nodes[index].args.push(arg);
                }
            }
        }
    }

    fn inst(&mut self, available: &mut Vec<VReg>, may_remat: bool) -> Inst {
        let class = self.class();
        let [a, b] = [(); 2].map(|()| self.value(available, class));
        let result = self.fresh(class);
        let reg = |number| PReg::new(class, number);
        let second = self.rng.pick(&[Operand::use_reg(b), Operand::use_any(b)]);
        let mut clobbers = RegSet::EMPTY;
        let operands = match self.rng.below(12) {
            0 if may_remat => {
                available.push(result);
                return Inst::Remat(result);
            }
            1 => {
                self.function.copy(result, a);
                vec![Operand::use_any(result)]
            }
            2 => vec![Operand::def_reuse(result, 1), Operand::use_reg(a), second],
            3 | 4 => {
                vec![Operand::def_reuse_commutative(result, 1, 2), Operand::use_reg(a), second]
            }
            5 => vec![Operand::use_reg(a), second, Operand::def_prefer(result, 0, Some(1))],
            6 => {
                clobbers = self.machine.caller_saved();
                let callee = Operand::use_reg(self.value(available, RegClass::Int));
                let args = [Operand::use_fixed(a, reg(1)), Operand::use_fixed(b, reg(2))];
                vec![Operand::def_fixed(result, reg(0)), args[0], args[1], callee]
            }
            7 => {
                clobbers.insert(reg(2));
                vec![
                    Operand::def_fixed(result, reg(0)),
                    Operand::use_fixed(a, reg(0)),
                    second.late(),
                ]
            }
            8 => vec![
                Operand::def_reg(result).early(),
                Operand::temp(self.fresh(class)),
                Operand::use_reg(a),
                second,
            ],
            9 => vec![
                Operand::def_reuse(result, 1),
                Operand::use_reg(a),
                Operand::use_fixed(b, reg(3)).late(),
            ],
            10 => vec![Operand::def_any(result), Operand::use_reg(a), second.late()],
            _ => vec![Operand::def_fixed(result, reg(3)).early(), Operand::use_reg(a)],
        };
        available.push(result);
        Inst::Plain(operands, clobbers)
    }

    fn lay_out(mut self, nodes: &[Node]) -> Toy {
        let mut layout: Vec<usize> = (0..nodes.len()).collect();
        for index in 2..nodes.len() {
            layout.swap(index, 1 + self.rng.below(index));
        }
        let block = |node: &usize| Block(layout.iter().position(|n| n == node).unwrap() as u32);
        let is_pad = |&node: &usize| !nodes[node].params.is_empty();
        for node in layout.iter().map(|&index| &nodes[index]) {
            let frequency = self.rng.pick(&[0.001, 0.5, 1.0, 1.0, 8.0, 64.0]);
            self.function.begin_block(frequency, frequency < 0.01, &node.params);
            let successors: Vec<Block> = node.successors.iter().map(block).collect();
            for (index, inst) in node.insts.iter().enumerate() {
                match inst {
                    Inst::Remat(vreg) => {
                        self.function.push_remat(self.rng.pick(&["one", "two", "three"]), *vreg, ())
                    }
                    Inst::Plain(operands, clobbers)
                        if node.jumps || index + 1 < node.insts.len() =>
                    {
                        self.function.push_clobbering("op", operands, *clobbers, ());
                    }
                    Inst::Plain(operands, clobbers) => {
                        // The register that a landing pad receives cannot carry anything else.
                        let unwinds = node.successors.iter().any(is_pad);
                        let clobbers =
                            if unwinds { clobbers.with(PReg::int(1)) } else { *clobbers };
                        self.function.terminate("branch", operands, clobbers, &successors, ());
                    }
                }
            }
            if node.jumps {
                self.function.jump(successors[0], &node.args);
            }
        }
        self.function
    }
}

//! Turns vector operations into instructions of the target.
//!
//! Before this phase, a vector has any number of lanes and a mask is a vector of `I1`. After it,
//! each vector fills one register, and is only loaded, stored, passed, bit-cast, chosen by an `I1`
//! or given to a `Vendor` node, which is one instruction. The work has three layers:
//!
//! - [`parts`] spreads each value over registers, and widens a mask's lanes to all ones or zeros.
//! - [`Lowering`] offers each operation on registers to the [`VectorTarget`].
//! - [`expand`] rewrites what the target declines: into simpler operations, into halves, and in
//!   the end lane by lane.
//!
//! With 16-byte registers:
//!
//! ```text
//! m: i1x32 = Cmp(Eq, a, b)        m0, m1: i8x16 = pcmpeqb(a0, b0), pcmpeqb(a1, b1)
//! r: i32 = MaskToBits(m)          r = pmovmskb(m0) | pmovmskb(m1) << 16
//! ```
//!
//! Only where a call or an intrinsic declares a short vector does that type remain, behind a cast.

mod expand;
mod lowering;
mod masks;
mod memory;
mod parts;
mod rearrange;

pub use lowering::{Extension, Lowering, Pick, VectorTarget};

use crate::Registers;
use crate::ir::*;
use crate::phase_man::{Context, Phase, PhaseError};
use crate::rewrite::{Copier, Rewrite, rebuild};
use parts::{Parts, Value};
use rustc_hash::FxHashMap;

/// One round is nearly always enough. But the builder may forward a vector from a store to a load
/// while it copies, and so make operations that are yet to be lowered.
const MAX_ROUNDS: u32 = 8;

pub struct Vectors;

impl Phase for Vectors {
    fn name(&self) -> &'static str {
        "vectors"
    }

    fn is_required(&self) -> bool {
        true
    }

    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
        lower_vectors(graph, context)
    }
}

/// The work of [`Vectors`]. The vectoriser also asks for it, to see what a scratch graph would cost.
pub fn lower_vectors(graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
    let Some(target) = context.target.vectors() else { return Ok(false) };
    let is_scalar = |n| match graph.op(n) {
        Op::VolatileLoad(_, ty) => !ty.is_vector(),
        Op::VendorEffect(id) => !target.expands_effect(id),
        _ => !graph.ty(n).is_vector(),
    };
    if graph.nodes().all(is_scalar) {
        return Ok(false);
    }
    let registers = context.target.capabilities(graph.function.features).registers;
    let machine = Machine { target, registers };
    let error = |message| PhaseError { phase: Vectors.name(), message };
    machine.check_interfaces(graph).map_err(error)?;
    for round in 0..MAX_ROUNDS {
        if graph.nodes().all(|n| machine.is_lowered(graph, n)) {
            return Ok(round > 0);
        }
        (*graph, _) = rebuild(graph, context, |copier| {
            copier.floating = Some(Box::new(move |b, old, copies, n| {
                let mut parts = Parts::new(machine, b, old, copies);
                let tests_lanes = matches!(old.op(n), Op::Cmp(_))
                    && matches!(old.op(old.input(n, 0)), Op::Reduce(_));
                if tests_lanes {
                    parts.combine(n)
                } else {
                    involves_vectors(old, n).then(|| parts.pure_node(n))
                }
            }));
            Lowerer { machine, extensions: machine.extended_loads(copier.old) }
        });
    }
    Err(error("vector operations keep appearing".into()))
}

#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub target: &'static dyn VectorTarget,
    pub registers: Registers,
}

fn involves_vectors(graph: &Graph, n: NodeId) -> bool {
    graph.ty(n).is_vector() || graph.inputs(n).iter().any(|&input| graph.ty(input).is_vector())
}

fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.lane() == Type::I1
}

/// Whether the types of this node's inputs or result are dictated from outside the function.
fn is_interface(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Param(_)
            | Result(_)
            | Call(_)
            | Invoke(..)
            | Asm(_)
            | AsmGoto(_)
            | Return
            | Vendor(_)
            | VendorEffect(_)
    )
}

impl Machine {
    fn register_bytes(self) -> u32 {
        self.registers.vector_bytes.into()
    }

    fn fills_register(self, ty: Type) -> bool {
        !is_mask(ty)
            && ty.bytes().is_power_of_two()
            && (16..=self.register_bytes()).contains(&ty.bytes())
    }

    pub fn is_lowered(self, graph: &Graph, n: NodeId) -> bool {
        let fits = |&n: &NodeId| !graph.ty(n).is_vector() || self.fills_register(graph.ty(n));
        let all_fit = || fits(&n) && graph.inputs(n).iter().all(fits);
        match graph.op(n) {
            Op::VendorEffect(id) if self.target.expands_effect(id) => false,
            Op::VolatileLoad(_, ty) => !ty.is_vector() || self.fills_register(ty),
            _ if !involves_vectors(graph, n) => true,
            op if is_interface(op) => {
                !is_mask(graph.ty(n)) && graph.inputs(n).iter().all(|&n| !is_mask(graph.ty(n)))
            }
            Op::Load(_) | Op::Store(_) | Op::VolatileStore(_) | Op::Phi | Op::Bitcast => all_fit(),
            Op::Select => graph.ty(graph.input(n, 0)) == Type::I1 && all_fit(),
            _ => graph.is_constant(n) && all_fit(),
        }
    }

    /// Refuses vectors that would have to be passed in registers which the function lacks.
    fn check_interfaces(self, graph: &Graph) -> Result<(), String> {
        for n in graph.nodes().filter(|&n| is_interface(graph.op(n))) {
            let is_source = |n| match graph.op(n) {
                Op::Result(_) => graph.op(graph.input(n, 0)),
                op => op,
            };
            let takes_masks = match is_source(n) {
                Op::VolatileLoad(..) => continue,
                op => matches!(op, Op::Vendor(_) | Op::VendorEffect(_)),
            };
            for ty in graph.inputs(n).iter().chain([&n]).map(|&n| graph.ty(n)) {
                if ty.is_vector()
                    && (ty.bytes() > self.register_bytes() || is_mask(ty) && !takes_masks)
                {
                    return Err(format!(
                        "a vector of type {ty} is passed by value, but no enabled register holds it; \
                         enable the target feature that it needs"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Each load that is only extended, to several registers, with its extension.
    fn extended_loads(self, g: &Graph) -> FxHashMap<NodeId, NodeId> {
        let is_wanted = self.target.extension(g.function.features) == Extension::FromMemory
            && g.function.opt_level != OptLevel::O0;
        let extensions = g.nodes().filter(|&n| {
            is_wanted
                && matches!(g.op(n), Op::ZExt | Op::SExt)
                && g.ty(n).bytes() > self.register_bytes()
        });
        let pairs = extensions.map(|n| (g.input(n, 0), n));
        pairs.filter(|&(x, _)| matches!(g.op(x), Op::Load(_)) && g.use_count(x) == 1).collect()
    }

    fn parts<'a, 'p>(self, copier: &'a mut Copier<'_, 'p>) -> Parts<'a, 'p> {
        let old = copier.old;
        let (b, copies) = copier.builder_and_copies();
        Parts::new(self, b, old, copies)
    }

    /// Runs `copy` while the vector inputs of `n` stand for values of their declared types.
    fn with_declared_inputs(
        mut self,
        copier: &mut Copier,
        n: NodeId,
        copy: impl FnOnce(&mut Copier, &mut Machine),
    ) {
        let old = copier.old;
        let differs =
            |&&input: &&NodeId| old.ty(input).is_vector() && !self.fills_register(old.ty(input));
        let inputs: Values = old.inputs(n).iter().filter(differs).copied().collect();
        let registers = copier.values(&inputs);
        let declared: Values =
            inputs.iter().map(|&input| self.parts(copier).as_declared(input)).collect();
        inputs.iter().zip(declared).for_each(|(&input, value)| copier.replace_copy(input, value));
        copy(copier, &mut self);
        inputs.iter().zip(registers).for_each(|(&input, value)| copier.replace_copy(input, value));
    }
}

struct Lowerer {
    machine: Machine,
    /// See [`Machine::extended_loads`].
    extensions: FxHashMap<NodeId, NodeId>,
}

impl Rewrite for Lowerer {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        let (Op::Load(align), Some(&extension)) = (old.op(n), self.extensions.get(&n)) else {
            return self.machine.node(copier, n);
        };
        let (state, address) = (copier.state(old.input(n, 0)), copier.value(old.input(n, 1)));
        let extended = self.machine.parts(copier).load_extended(state, extension, address, align);
        copier.define(extension, extended);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        self.machine.terminator(copier, block);
    }

    fn arrive(&mut self, copier: &mut Copier, block: BlockId, arguments: Values) -> Values {
        self.machine.arrive(copier, block, arguments)
    }
}

impl Rewrite for Machine {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        let (op, ty, inputs) = (old.op(n), old.ty(n), old.inputs(n));
        if let Op::VolatileLoad(align, loaded) = op
            && loaded.is_vector()
        {
            let address = copier.value(inputs[1]);
            let value = self.parts(copier).load(None, loaded, address, align);
            return copier.set_results(n, smallvec::smallvec![value]);
        }
        if !involves_vectors(old, n) && !matches!(op, Op::VendorEffect(_)) {
            return copier.copy_node(n);
        }
        let operands = inputs.iter().filter(|&&input| old.ty(input).is_value());
        let values: Values = operands.map(|&input| copier.value(input)).collect();
        match op {
            Op::Load(align) => {
                let state = copier.state(inputs[0]);
                let value = self.parts(copier).load(Some(state), ty, values[0], align);
                copier.define(n, value);
            }
            Op::Store(align) | Op::VolatileStore(align) => {
                self.parts(copier).store(op != Op::Store(align), values[0], inputs[2], align);
                copier.skip_effect(n);
            }
            Op::VendorEffect(id) if self.target.expands_effect(id) => {
                let arguments: Values = inputs[1..]
                    .iter()
                    .map(|&input| self.parts(copier).as_declared(input))
                    .collect();
                let results = self.target.expand_effect(&mut self.parts(copier).l, id, &arguments);
                copier.set_results(n, results);
            }
            Op::Param(_) | Op::Result(_) => {
                copier.copy_node(n);
                if inputs
                    .first()
                    .is_none_or(|&effect| !matches!(old.op(effect), Op::VolatileLoad(..)))
                {
                    let declared = copier.value(n);
                    let value = self.parts(copier).in_registers(declared, ty);
                    copier.replace_copy(n, value);
                }
            }
            _ if ty == Type::MEMORY => {
                self.with_declared_inputs(copier, n, |copier, _| copier.copy_node(n))
            }
            _ => {
                let value = self.parts(copier).pure_node(n);
                copier.define(n, value);
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let terminator = copier.old.terminator(block);
        self.with_declared_inputs(copier, terminator, |copier, machine| {
            copier.copy_terminator(block, machine)
        });
    }

    /// Passes each register of a vector to a phi of its own.
    fn edge(&mut self, copier: &mut Copier, _from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let mut types = phi_types(copier.old, to);
        let mut passed = Values::new();
        for &argument in arguments {
            match types.next().filter(|ty| ty.is_vector()) {
                Some(ty) => passed.extend(self.parts(copier).for_phi(argument, ty)),
                None => passed.push(argument),
            }
        }
        copier.jump(to, &passed);
    }

    fn arrive(&mut self, copier: &mut Copier, block: BlockId, arguments: Values) -> Values {
        let mut types = phi_types(copier.old, block);
        let (mut rest, mut values) = (&arguments[..], Values::new());
        while let [first, ..] = *rest {
            let lanes = types.next().filter(|ty| ty.is_vector()).map_or(1, Type::lanes);
            let (parts, others) = rest.split_at(lanes.div_ceil(copier.b.ty(first).lanes()).into());
            values.push(
                self.parts(copier).bundle(Value { lanes: lanes.into(), parts: parts.into() }),
            );
            rest = others;
        }
        values
    }
}

fn phi_types(graph: &Graph, block: BlockId) -> impl Iterator<Item = Type> {
    graph.phis(block).iter().map(|&phi| graph.ty(phi)).filter(|ty| ty.is_value())
}

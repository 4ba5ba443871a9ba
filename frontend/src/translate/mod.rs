//! Turns a decoded body into a graph.
//!
//! Blocks are visited in the order that [`Flow`] gives, so a value is translated before its users.
//! Phis become arguments of jumps. Each LLVM value is a list of nodes: an aggregate is the parts
//! of its scalars in order, and the [`Legalizer`] says what the parts of a scalar or a vector are.

mod arguments;
mod arithmetic;
mod calls;
mod constants;
mod control;
mod interface;
mod intrinsic_names;
mod intrinsics;
mod layout;
mod locations;
mod memory;
mod values;
mod variables;
mod volatile;

use std::sync::{Arc, OnceLock};

use brine_middle::ir::{Graph, NodeId, Signature};
use brine_middle::legalize::types::Legalizer;
use brine_middle::{Builder, Flow};
use brine_platform::FloatAbi;

use crate::Context;
use crate::Module;
use crate::body::{self, BlockId, Body, Instruction, Op};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::ValueId;
use crate::module::evaluate::Evaluator;

use layout::Layout;

/// What is worked out once for each function.
#[derive(Default)]
pub struct CalleeCache {
    signature: OnceLock<Arc<Signature>>,
    intrinsic: OnceLock<intrinsic_names::Intrinsic>,
    calls: OnceLock<Result<arguments::Calls>>,
}

struct Translator<'t, 'a> {
    module: &'t Module<'a>,
    context: &'t Context<'t>,

    layout: Layout<'t>,
    /// The function's index among the globals.
    function: usize,
    /// How it takes and returns floats.
    float_abi: FloatAbi,
    body: &'t Body<'a>,
    constants: Evaluator<'t, 'a>,
    emit: Legalizer,
    flow: Flow,
    /// The block being translated.
    block: BlockId,
    definitions: values::Definitions,
    expansions: constants::Expansions,
    /// Absent without debug metadata.
    source: Option<locations::Source<'t, 'a>>,
    /// At opt-level 0, the slot that holds a copy of each pointer among the parameters.
    kept_pointers: Vec<(NodeId, NodeId)>,
    phi_inputs: control::PhiInputs,
    /// The latest result of `llvm.expect`, with the value that it is expected to have.
    expectation: Option<(ValueId, bool)>,
}

pub fn function(module: &Module, index: usize, context: &Context) -> Result<Graph> {
    let global = &module.globals()[index];
    let block = global.body.ok_or_else(|| damaged!("`{}` has no body", global.name))?;
    let word = context.target.word();
    if word.bits() != module.word_bits() {
        return Err(unsupported!("linking bitcode for `{}` into this program", module.triple()));
    }
    let function_type = module.types.function(global.ty)?;
    let body = body::decode(module, block, function_type, context.describes)?;
    let features = interface::features(module, index, context)?;
    let capabilities = context.target.capabilities(features);
    let runtime = context.target.runtime();
    let layout = Layout { types: &module.types, registers: capabilities.registers, runtime };

    let function = interface::function(module, index, layout, context)?;
    let source = body.subprogram.filter(|_| context.describes);
    let source = source.map(|subprogram| locations::Source::new(module, &body, subprogram));
    let mut builder = Builder::new(function);
    if !context.peepholes {
        builder.leave_peepholes_for_later();
    }
    let flow = control::plan(&mut builder, &body, layout)?;
    let mut translator = Translator {
        module,
        context,

        layout,
        function: index,
        float_abi: interface::float_abi(layout, global.convention, function_type),
        body: &body,
        constants: Evaluator::with_local(module, &body.constants, body.first_constant),
        emit: Legalizer {
            builder,
            registers: layout.registers,
            alignment: capabilities.alignment,
            runtime,
            passes_half_as_bits: module.passes_half_as_bits,
        },
        flow,
        block: BlockId(0),
        definitions: values::Definitions::new(&body),
        expansions: constants::Expansions::default(),
        source: source.transpose()?,
        kept_pointers: Vec::new(),
        phi_inputs: control::PhiInputs::default(),
        expectation: None,
    };
    translator.run()?;
    let mut graph = translator.emit.builder.finish();
    if let Some(source) = translator.source {
        source.finish(&mut graph)?;
    }
    Ok(graph)
}

impl Translator<'_, '_> {
    fn run(&mut self) -> Result<()> {
        while let Some((block, arguments)) = self.flow.next(&mut self.emit.builder) {
            self.block = BlockId(block);
            if block == 0 {
                self.define_parameters()?;
                self.keep_pointers()?;
            }
            let entry_count = self.define_block_arguments(&arguments)?;
            let (mut records, first) = self.body.debug_records(self.block);
            let instructions = self.body.instructions(self.block).iter().zip(first..);
            for (instruction, index) in instructions.skip(entry_count) {
                if self.source.is_some() {
                    self.bind_variables(&mut records, index)?;
                    self.set_location(instruction)?;
                }
                self.instruction(instruction)?;
                // The builder ends the block early where it sees that nothing further can run.
                if !self.emit.builder.is_open() {
                    break;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let ty = instruction.ty;
        let parts = match instruction.op {
            Op::Binary { opcode, flags, left, right } => {
                self.binary(opcode, flags, left, right, ty)?
            }
            Op::Negate(operand) => self.negate(operand)?,
            Op::Cast { opcode, flags, operand } => self.cast(opcode, flags, operand, ty)?,
            Op::Compare { predicate, left, right } => self.compare(predicate, left, right)?,
            Op::Select { condition, if_true, if_false } => {
                self.select(condition, if_true, if_false)?
            }
            Op::Freeze(operand) => self.freeze(operand)?,
            Op::ExtractValue { aggregate, indices } => self.extract_value(aggregate, indices)?,
            Op::InsertValue { aggregate, value, indices } => {
                self.insert_value(aggregate, value, indices)?
            }
            Op::ExtractElement { vector, index } => {
                let [vector, index] = self.values([vector, index])?;
                self.emit.extract(&vector, &index)?.parts
            }
            Op::InsertElement { vector, value, index } => {
                let [vector, value, index] = self.values([vector, value, index])?;
                self.emit.insert(&vector, &value, &index)?.parts
            }
            Op::Shuffle { left, right, mask } => self.shuffle(left, right, mask)?,

            Op::Address { flags, element, operands } => {
                self.address(flags, element, self.body.values(operands), ty)?
            }
            Op::Alloca { element, count, align } => self.alloca(element, count, align)?,
            Op::Load(access) if self.is_bulky(access, ty) => {
                return self.load_bulky(access, instruction);
            }
            Op::Load(access) => self.load(access, instruction)?,
            Op::Store(access, value) => return self.store(access, value),
            Op::CompareExchange(exchange) => self.compare_exchange(exchange)?,
            Op::ReadModifyWrite { access, opcode, value } => {
                self.read_modify_write(access, opcode, value)?
            }
            Op::Fence { ordering, is_single_thread } => {
                return self.fence(ordering, is_single_thread);
            }
            Op::Call(call) => return self.call(call, instruction),

            Op::Phi { .. } | Op::LandingPad { .. } => {
                return Err(damaged!("a phi or a landing pad is misplaced"));
            }
            Op::Return(value) => return self.return_(value),
            Op::Jump => return self.jump_to_successor(0),
            Op::Branch(condition) => return self.branch(condition, instruction),
            Op::Switch { value, cases } => return self.switch(value, cases),
            Op::Invoke(call) => return self.invoke(call, instruction),
            Op::CallBranch(call) => return self.call_branch(call, instruction),
            Op::Resume(exception) => return self.resume(exception),
            Op::Unreachable => return self.unreachable(),
        };
        ensure!(ty != self.module.types.void, "an operation has no result");
        self.definitions.define(instruction.result, &parts);
        Ok(())
    }
}

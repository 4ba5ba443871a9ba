//! Calls, inline assembly, and the receiving of parameters and results.

use std::sync::Arc;

use brine_middle::ir::{self, AsmId, Inline, NodeId, OptLevel, Passing};
use brine_middle::legalize::soft_abi;
use brine_platform::FloatAbi;
use smallvec::SmallVec;

use super::Translator;
use super::arguments::{self, Argument};
use super::interface::{self, Interface, Lists, Stated};
use crate::body::{Call, Instruction};
use crate::error::{Result, damaged, unsupported};
use crate::module::attributes::Flag;
use crate::module::constants::{Constant, InlineAsm, ValueId};
use crate::module::globals::GlobalKind;
use crate::module::types::TypeId;

pub type Arguments = SmallVec<[NodeId; 8]>;

enum Callee<'m> {
    /// A function whose declaration has the call's type, or else any address.
    Code {
        function: Option<usize>,
    },
    Intrinsic(usize),
    Assembly(&'m [u64]),
}

impl<'t, 'a> Translator<'t, 'a> {
    pub(super) fn define_parameters(&mut self) -> Result<()> {
        let global = &self.module.globals()[self.function];
        let lists = Lists { module: self.module, ids: [global.attributes; 2] };
        let mut position = 0;
        for (index, &ty) in self.module.types.function(global.ty)?.parameters.iter().enumerate() {
            let count = self.layout.for_calls(self.float_abi).part_count(ty)?;
            let mut parts: ir::Values =
                (position..position + count).map(|at| self.emit.builder.param(at)).collect();
            if let Some(constant) = self.agreed_argument(index, ty, position)? {
                parts[0] = constant;
            }
            position += count;
            self.unpack(ty, self.float_abi, &mut parts)?;
            self.receive(ty, &mut parts, lists.parameter(index))?;
            self.definitions.define(ValueId(self.body.first_value.0 + index as u32), &parts);
        }
        Ok(())
    }

    /// The constant that every caller passes for a parameter, whose first part is at `position`.
    fn agreed_argument(
        &mut self,
        index: usize,
        ty: TypeId,
        position: usize,
    ) -> Result<Option<NodeId>> {
        let function = &self.emit.builder.function;
        let Some(ty) = self.layout.as_plain_integer(ty).filter(|_| {
            function.opt_level != OptLevel::O0
                && !function.pointers[position].no_alias
                && !matches!(function.signature.params[position].passing, Passing::ByValue { .. })
        }) else {
            return Ok(None);
        };
        Ok(match arguments::agreed(self.module, self.function, index)? {
            Argument::Number(number) => Some(self.emit.builder.constant(ty, number as u64)),
            Argument::Global(global) => Some(self.global_address(global)?),
            Argument::Parameter(_) | Argument::Varying => None,
        })
    }

    /// Makes floats again of the parts that `abi` has passed as integers.
    #[inline]
    fn unpack(&mut self, ty: TypeId, abi: FloatAbi, parts: &mut ir::Values) -> Result<()> {
        if abi != FloatAbi::Hard {
            let types = self.layout.part_types(ty)?;
            *parts = soft_abi::unpack(&mut self.emit.builder, abi, &types, parts);
        }
        Ok(())
    }

    /// Takes over a value from other code, which leaves any bits above an odd width undefined.
    #[inline]
    fn receive(&mut self, ty: TypeId, parts: &mut [NodeId], stated: Stated) -> Result<()> {
        if self.layout.as_plain_integer(ty).is_some() {
            if stated.has(Flag::NoUndef) {
                self.hint_range(parts[0], stated.range(), stated.has(Flag::NonNull));
            }
            return Ok(());
        }
        self.clear_unused_bits(ty, parts)
    }

    fn callee(&self, call: Call) -> Result<Callee<'t>> {
        let globals = self.module.globals();
        let callee = match self.constants.get(call.callee) {
            Some((_, Constant::Global(index))) if globals[index].is_intrinsic() => {
                Callee::Intrinsic(index)
            }
            Some((_, Constant::Global(index))) => {
                let fits = globals[index].kind == GlobalKind::Function
                    && globals[index].ty == call.function_type;
                Callee::Code { function: fits.then_some(index) }
            }
            Some((_, Constant::InlineAsm(record))) => Callee::Assembly(record),
            _ => Callee::Code { function: None },
        };
        self.lists(call, None).function().check()?;
        // The bundles of `llvm.assume` only promise something.
        if call.has_bundle
            && !matches!(callee, Callee::Intrinsic(index) if globals[index].name == "llvm.assume")
        {
            return Err(unsupported!("operand bundles on calls"));
        }
        Ok(callee)
    }

    pub(super) fn call(&mut self, call: Call, instruction: &Instruction) -> Result<()> {
        let (results, function) = match self.callee(call)? {
            Callee::Intrinsic(index) => return self.intrinsic(index, call, instruction),
            Callee::Code { function } => {
                let (description, target, arguments, abi) = self.prepare_call(call, function)?;
                let mut results = self.emit.builder.plain_call(description, target, &arguments);
                self.unpack(instruction.ty, abi, &mut results)?;
                (results, function)
            }
            Callee::Assembly(record) => {
                let (asm, inputs) = (self.assembly(record, instruction.ty)?, self.arguments(call)?);
                let types = self.layout.part_types(instruction.ty)?;
                (self.emit.builder.effect(ir::Op::Asm(asm), &inputs, &types), None)
            }
        };
        self.define_results(call, function, instruction, results)
    }

    pub(super) fn invoke(&mut self, call: Call, instruction: &Instruction) -> Result<()> {
        let pad = self.body.successors(self.block)[1];
        let handler = self.handler(pad)?;
        let function = match self.callee(call)? {
            Callee::Code { function } => function,
            // `call` refuses the assembly and the intrinsics that may unwind.
            Callee::Intrinsic(_) | Callee::Assembly(_) => {
                self.call(call, instruction)?;
                return if self.emit.builder.is_open() {
                    self.jump_to_successor(0)
                } else {
                    Ok(())
                };
            }
        };
        let (description, target, arguments, abi) = self.prepare_call(call, function)?;
        let mut invoked = self.emit.builder.invoke(description, target, &arguments, handler);
        if let Some((block, exception)) = invoked.unwind {
            self.set_personality()?;
            self.emit.builder.resume_in(block);
            self.jump(pad, Some(exception))?;
        }
        self.emit.builder.resume_in(invoked.normal);
        self.unpack(instruction.ty, abi, &mut invoked.results)?;
        self.define_results(call, function, instruction, invoked.results)?;
        self.jump_to_successor(0)
    }

    fn set_personality(&mut self) -> Result<()> {
        if self.emit.builder.function.personality.is_none() {
            let value = self.module.globals()[self.function].operand;
            let address = value.map(|value| self.constants.address(value)).transpose()?;
            let global = address.and_then(|address| address.global);
            let global = global
                .ok_or_else(|| damaged!("a function with a landing pad has no personality"))?;
            self.emit.builder.set_personality(self.context.symbols[global]);
        }
        Ok(())
    }

    /// `callbr`. Each successor gets outputs of its own, but LLVM has one value for them all.
    pub(super) fn call_branch(&mut self, call: Call, instruction: &Instruction) -> Result<()> {
        let Callee::Assembly(record) = self.callee(call)? else {
            return Err(unsupported!("`callbr` of anything but inline assembly"));
        };
        let (asm, inputs) = (self.assembly(record, instruction.ty)?, self.arguments(call)?);
        let labels = self.body.successors(self.block).len() as u32 - 1;
        let arms = self.emit.builder.asm_goto(asm, &inputs, labels);
        let types = self.layout.part_types(instruction.ty)?;
        let variables: Vec<_> = types.iter().map(|&ty| self.emit.builder.variable(ty)).collect();
        if instruction.ty != self.module.types.void {
            self.definitions.define_by_path(instruction.result, variables.clone());
        }
        for (number, (block, outputs)) in arms.into_iter().enumerate() {
            self.emit.builder.resume_in(block);
            for (&variable, output) in variables.iter().zip(outputs) {
                self.emit.builder.assign(variable, output);
            }
            self.jump_to_successor(number)?;
        }
        Ok(())
    }

    fn assembly(&mut self, record: &[u64], result: TypeId) -> Result<AsmId> {
        let asm = InlineAsm::read(record)?;
        if asm.may_unwind {
            return Err(unsupported!("inline assembly that may unwind"));
        }
        let own = self.module.attributes.function(self.module.globals()[self.function].attributes);
        let features = if asm.template.is_empty() { "" } else { own.cpu().features };
        Ok(self.emit.builder.add_asm(Arc::new(ir::InlineAsm {
            template: asm.template,
            constraints: asm.constraints,
            results: self.layout.part_types(result)?.to_vec(),
            intel_syntax: asm.is_intel,
            align_stack: asm.aligns_stack,
            may_unwind: false,
            features: features.into(),
            scope: 0,
        })))
    }

    #[inline]
    pub(super) fn arguments(&mut self, call: Call) -> Result<Arguments> {
        let mut arguments = Arguments::new();
        for &argument in self.body.values(call.arguments) {
            self.push_parts(argument, &mut arguments)?;
        }
        Ok(arguments)
    }

    fn lists(&self, call: Call, function: Option<usize>) -> Lists<'t, 'a> {
        let declared = function.map(|index| self.module.globals()[index].attributes);
        Lists { module: self.module, ids: [call.attributes, declared.unwrap_or_default()] }
    }

    fn prepare_call(
        &mut self,
        call: Call,
        function: Option<usize>,
    ) -> Result<(ir::Call, NodeId, Arguments, FloatAbi)> {
        let (module, lists) = (self.module, self.lists(call, function));
        let function_type = module.types.function(call.function_type)?;
        let extra = self.body.values(call.arguments).iter().skip(function_type.parameters.len());
        let extra = extra.map(|&argument| self.type_of(argument));
        let interface =
            Interface::new(self.layout, lists, call.convention.into(), function_type, extra)?;

        let mut description = ir::Call::new(interface.signature(module, function), lists.effects());
        for (position, (facts, param)) in
            interface.pointers.iter().zip(&interface.params).enumerate()
        {
            // What is said of a copied argument is said of the copy. The original is only read.
            let is_copied = matches!(param.passing, Passing::ByValue { .. });
            if is_copied {
                description.effects.arguments = description.effects.arguments.max(ir::Access::Read);
            }
            if facts.no_alias && !is_copied {
                description.no_alias.insert(position);
            }
            if facts.read_only || is_copied {
                description.read_only.insert(position);
            }
            if facts.no_capture || is_copied {
                description.no_capture.insert(position);
            }
            if facts.ignores_address || is_copied {
                description.ignores_address.insert(position);
            }
        }
        description.inline =
            match lists.ids.map(|id| interface::inline(module.attributes.function(id))) {
                [Inline::Default, declared] => declared,
                [own, _] => own,
            };
        description.cold = lists.function().has(Flag::Cold);
        description.must_tail = call.is_must_tail;
        if lists.function().has(Flag::ReturnsTwice) || self.is_like_setjmp(call.callee) {
            // None of them unwinds, whatever its declaration says.
            description.effects = ir::Effects { may_unwind: false, ..ir::Effects::ANY };
            description.returns_twice = true;
        }
        if self.context.opt_level != OptLevel::O0
            && let (Some(callee), Some(summary)) = (function, module.summary()?)
        {
            description.sole_caller = summary.callers(callee) == Some(&[self.function as u32]);
            description.sole_in_module = summary.has_one_caller(callee)
                && module.globals()[callee].visibility == crate::Visibility::Hidden;
        }
        let builtin = function.filter(|_| !lists.function().has(Flag::NoBuiltin));
        let name = builtin.and_then(|index| self.name_in_library(index));
        description.heap = name.and_then(|name| self.as_heap_call(name, &description.signature));
        let target = match name.and_then(|name| self.as_comparison(name, &description.signature)) {
            Some(helper) => {
                description.effects =
                    ir::Effects { arguments: ir::Access::Read, ..ir::Effects::PURE };
                let pointers = ir::ArgSet(0b11);
                (description.read_only, description.no_capture) = (pointers, pointers);
                (description.ignores_address, description.untouched) =
                    (pointers, ir::ArgSet(0b100));
                self.emit.builder.address(ir::Op::Helper(helper))
            }
            None => self.node(call.callee)?,
        };
        let (mut arguments, abi) = (self.arguments(call)?, interface.float_abi);
        if abi != FloatAbi::Hard {
            arguments = soft_abi::pack(&mut self.emit.builder, abi, &arguments)[..].into();
        }
        Ok((description, target, arguments, abi))
    }

    /// Recognises the C library's functions that return twice. Rust has no attribute for them, so
    /// this goes by their names, as C compilers do.
    fn is_like_setjmp(&self, callee: ValueId) -> bool {
        let Some((_, Constant::Global(index))) = self.constants.get(callee) else { return false };
        let global = &self.module.globals()[index];
        !global.is_defined
            && matches!(
                global.name.trim_start_matches(['\x01', '_']),
                "setjmp" | "sigsetjmp" | "vfork" | "getcontext" | "swapcontext"
            )
    }

    /// The name of a callee that may be taken for the C library's function of that name.
    fn name_in_library(&self, function: usize) -> Option<&str> {
        let global = &self.module.globals()[function];
        let own = self.module.attributes.function(self.module.globals()[self.function].attributes);
        (!global.is_defined && own.string("no-builtins").is_none()).then_some(global.name)
    }

    fn takes_words(&self, signature: &ir::Signature, count: usize, results: &[ir::Type]) -> bool {
        signature.passes_like(&ir::Signature::of(&vec![self.layout.word(); count], results))
    }

    /// Recognises `memcmp` and `bcmp`, which the optimiser knows.
    fn as_comparison(&self, name: &str, signature: &ir::Signature) -> Option<ir::Helper> {
        let helper = match name {
            "memcmp" => ir::Helper::Memcmp,
            "bcmp" => ir::Helper::Bcmp,
            _ => return None,
        };
        self.takes_words(signature, 3, &[ir::Type::I32]).then_some(helper)
    }

    fn as_heap_call(&self, name: &str, signature: &ir::Signature) -> Option<ir::HeapCall> {
        let (kind, count) = ir::HeapCall::named(name)?;
        let address = (kind != ir::HeapCall::Free).then(|| self.layout.word());
        self.takes_words(signature, count, address.as_slice()).then_some(kind)
    }

    fn define_results(
        &mut self,
        call: Call,
        function: Option<usize>,
        instruction: &Instruction,
        mut results: ir::Values,
    ) -> Result<()> {
        if instruction.ty != self.module.types.void && self.emit.builder.is_open() {
            self.receive(instruction.ty, &mut results, self.lists(call, function).result())?;
            self.definitions.define(instruction.result, &results);
        }
        Ok(())
    }
}

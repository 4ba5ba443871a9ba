//! Signatures and promises, from the attributes of a function or of a call.

use std::sync::Arc;

use brine_middle::ir::{
    Access, Align, Convention, Effects, Features, FramePointer, Function, Hardening, Inline,
    OptLevel, Param, Passing, PointerFacts, Signature,
};
use brine_platform::FloatAbi;
use smallvec::SmallVec;

use super::layout::Layout;
use crate::Context;
use crate::Module;
use crate::error::{Result, unsupported};
use crate::module::attributes::{self, AttributeListId, AttributeSet, Flag};
use crate::module::types::{FunctionType, TypeId, TypeKind};

/// The attributes in force at one place: a call's own, and those of the callee's declaration.
#[derive(Clone, Copy)]
pub struct Stated<'m>([&'m AttributeSet; 2]);

impl Stated<'_> {
    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0[0].has(flag) || self.0[1].has(flag)
    }

    #[inline]
    fn first<T>(self, get: impl Fn(&AttributeSet) -> Option<T>) -> Option<T> {
        get(self.0[0]).or_else(|| get(self.0[1]))
    }

    pub fn range(self) -> Option<(u64, u64)> {
        self.first(|set| set.range)
    }

    #[inline]
    pub fn check(self) -> Result<Self> {
        let refusal = self.0[0].refusal.as_ref().or(self.0[1].refusal.as_ref());
        refusal.map_or(Ok(self), |refusal| Err(unsupported!("{refusal}")))
    }

    #[inline]
    fn pointer_facts(self) -> PointerFacts {
        /// The bits of `captures(..)` for provenance, as opposed to the mere address.
        const PROVENANCE: u8 = 0xcc;
        let keeps_no_provenance =
            |set: &&AttributeSet| set.captures.is_some_and(|bits| bits & PROVENANCE == 0);
        let no_capture = self.has(Flag::NoCapture) || self.0.iter().any(keeps_no_provenance);
        let keeps_nothing =
            self.has(Flag::NoCapture) || self.0.iter().any(|set| set.captures == Some(0));
        PointerFacts {
            no_alias: self.has(Flag::NoAlias),
            writable: self.has(Flag::Writable) && self.has(Flag::NoAlias),
            read_only: self.has(Flag::ReadOnly) || self.has(Flag::ReadNone),
            no_capture,
            ignores_address: keeps_nothing,
            align: self.first(|set| set.align).map_or(Align::BYTE, |it| Align::new(it.into())),
            // `nofree` alone leaves other pointers free to free the object.
            no_free: self.has(Flag::NoFreeObject)
                || (self.has(Flag::NoFree) && self.has(Flag::NoAlias)),
            dereferenceable: self.0[0]
                .dereferenceable
                .max(self.0[1].dereferenceable)
                .min(u32::MAX.into()) as u32,
        }
    }
}

/// The attribute lists of a call and of its callee, or twice that of a function.
#[derive(Clone, Copy)]
pub struct Lists<'m, 'a> {
    pub module: &'m Module<'a>,
    pub ids: [AttributeListId; 2],
}

impl<'m> Lists<'m, '_> {
    #[inline]
    pub fn function(self) -> Stated<'m> {
        self.both(|id| self.module.attributes.function(id))
    }

    #[inline]
    pub fn result(self) -> Stated<'m> {
        self.both(|id| self.module.attributes.result(id))
    }

    #[inline]
    pub fn parameter(self, index: usize) -> Stated<'m> {
        self.both(|id| self.module.attributes.parameter(id, index))
    }

    #[inline]
    fn both(self, set: impl Fn(AttributeListId) -> &'m AttributeSet) -> Stated<'m> {
        Stated([set(self.ids[0]), set(self.ids[1])])
    }

    pub fn effects(self) -> Effects {
        let stated = self.function();
        let mut effects = Effects {
            may_unwind: !stated.has(Flag::NoUnwind),
            may_return: !stated.has(Flag::NoReturn),
            may_diverge: !stated.has(Flag::WillReturn),
            ..Effects::ANY
        };
        let access = |access: attributes::Access| match (access.reads, access.writes) {
            (_, true) => Access::Write,
            (true, false) => Access::Read,
            (false, false) => Access::None,
        };
        for memory in stated.0.iter().filter_map(|set| set.memory) {
            effects = effects.intersect(Effects {
                arguments: access(memory.arguments),
                other: access(memory.other),
                hidden: access(memory.inaccessible) != Access::None,
                ..Effects::ANY
            });
        }
        // LLVM counts an ordered atomic as a write to its own address alone. Here it may stand for
        // another thread's writes to anything.
        if effects.arguments == Access::Write && !stated.has(Flag::NoSync) {
            effects.other = Access::Write;
        }
        effects
    }
}

pub fn inline(set: &AttributeSet) -> Inline {
    let strongest_first = [
        (Flag::NoInline, Inline::Never),
        (Flag::AlwaysInline, Inline::Always),
        (Flag::InlineHint, Inline::Hint),
    ];
    strongest_first
        .into_iter()
        .find(|&(flag, _)| set.has(flag))
        .map_or(Inline::Default, |found| found.1)
}

/// LLVM's number for `extern "aapcs"`, which is Arm's C convention with floats in integer registers.
const BASE_AAPCS: u32 = 67;

/// Where a function of this type, and of the convention with this number in LLVM, has its floats.
#[inline]
pub fn float_abi(layout: Layout, convention: u32, function: &FunctionType) -> FloatAbi {
    match layout.runtime.is_aeabi && (convention == BASE_AAPCS || function.is_variadic) {
        true => FloatAbi::Soft,
        false => layout.runtime.float_abi,
    }
}

/// The convention with this number in LLVM.
fn convention(number: u32) -> Result<Convention> {
    let name = match number {
        // LLVM's `fastcc` passes everything as C does on the supported targets.
        0 | 8 | BASE_AAPCS | 78 => return Ok(Convention::C),
        14 => return Ok(Convention::PreserveMost),
        79 => return Ok(Convention::Win64),
        83 => return Ok(Convention::Interrupt),
        9 => "`coldcc`",
        16 => "of `extern \"Swift\"`",
        18 => "of `extern \"tail\"`",
        21 => "of `extern \"rust-preserve-none\"`",
        68 => "`arm_aapcs_vfpcc`",
        80 => "of `extern \"vectorcall\"`",
        _ => return Err(unsupported!("LLVM's calling convention {number}")),
    };
    Err(unsupported!("the calling convention {name}"))
}

type Params = SmallVec<[Param; 8]>;

/// A signature that is not allocated yet, with the facts about each of its parameters.
pub struct Interface {
    convention: Convention,
    pub float_abi: FloatAbi,
    pub params: Params,
    results: Params,
    fixed_params: Option<u32>,
    pub pointers: SmallVec<[PointerFacts; 8]>,
}

impl Interface {
    /// `extra` are the types of a call's variadic arguments.
    #[inline]
    pub fn new(
        layout: Layout,
        lists: Lists,
        convention: u32,
        function: &FunctionType,
        extra: impl Iterator<Item = TypeId>,
    ) -> Result<Interface> {
        lists.function().check()?;
        let float_abi = float_abi(layout, convention, function);
        let layout = layout.for_calls(float_abi);
        let mut interface = Interface {
            float_abi,
            convention: self::convention(convention)?,
            params: Params::new(),
            results: Params::new(),
            fixed_params: None,
            pointers: SmallVec::new(),
        };
        add_params(layout, function.result, lists.result(), &mut interface.results)?;
        for (index, &ty) in function.parameters.iter().enumerate() {
            interface.add_parameter(layout, ty, lists.parameter(index))?;
        }
        interface.fixed_params = function.is_variadic.then_some(interface.params.len() as u32);
        for (ty, index) in extra.zip(function.parameters.len()..) {
            interface.add_parameter(layout, ty, lists.parameter(index))?;
        }
        Ok(interface)
    }

    #[inline]
    fn add_parameter(&mut self, layout: Layout, ty: TypeId, stated: Stated) -> Result<()> {
        add_params(layout, ty, stated, &mut self.params)?;
        match ty == layout.types.pointer {
            true => self.pointers.push(stated.pointer_facts()),
            false => self.pointers.resize(self.params.len(), PointerFacts::default()),
        }
        Ok(())
    }

    /// The signature, shared with other uses of the global `callee` where they agree.
    pub fn signature(&self, module: &Module, callee: Option<usize>) -> Arc<Signature> {
        let Interface { convention, fixed_params, .. } = *self;
        let fresh = || {
            Arc::new(Signature {
                convention,
                fixed_params,
                params: self.params.to_vec(),
                results: self.results.to_vec(),
            })
        };
        let agrees = |shared: &&Arc<Signature>| {
            (shared.convention, shared.fixed_params, &shared.params[..], &shared.results[..])
                == (convention, fixed_params, &self.params[..], &self.results[..])
        };
        let shared = callee.map(|index| module.callees[index].signature.get_or_init(fresh));
        shared.filter(agrees).cloned().unwrap_or_else(fresh)
    }
}

#[inline]
fn add_params(layout: Layout, ty: TypeId, stated: Stated, params: &mut Params) -> Result<()> {
    let is_pointer = ty == layout.types.pointer;
    let passing = match stated.check()?.first(|set| set.by_value) {
        Some(contents) if is_pointer => {
            let contents = &layout.types[contents];
            let size = u32::try_from(contents.size)
                .map_err(|_| unsupported!("an argument beyond 4 GiB"))?;
            let align = stated.first(|set| set.align).unwrap_or(contents.align);
            Passing::ByValue { size, align: Align::new(align.into()) }
        }
        _ if is_pointer && stated.has(Flag::StructReturn) => Passing::ResultAddress,
        _ if stated.has(Flag::ZeroExtend) => Passing::ZeroExtended,
        _ if stated.has(Flag::SignExtend) => Passing::SignExtended,
        _ => Passing::Plain,
    };
    if let Some(ty) = layout.as_plain_integer(ty) {
        params.push(Param { ty, passing });
        return Ok(());
    }
    let first = params.len();
    for (shape, _) in layout.leaves(ty)? {
        match shape.parts(layout.registers) {
            (ty, count @ 2..) if !shape.is_vector() => params.extend(Param::parts(ty, count)),
            (ty, 1) if ty.bits() != shape.bits() && passing == Passing::SignExtended => {
                return Err(unsupported!("`signext` on `i{}`", shape.bits()));
            }
            (ty, 1) if ty.is_int() => params.push(Param { ty, passing }),
            (ty, count) => params.extend(std::iter::repeat_n(Param::plain(ty), count)),
        }
    }
    if let TypeKind::Array { len, .. } = layout.types[ty].kind
        && let parts @ [_, _, ..] = &mut params[first..]
    {
        let count = u8::try_from(parts.len()).unwrap_or(u8::MAX);
        // Only Arm passes larger structs than any float aggregate as arrays.
        if parts.len() as u64 == len && (len <= 4 || layout.runtime.is_aeabi) {
            parts[0].passing = Passing::ArrayStart(count);
        } else if parts[0].passing == Passing::PairLow && layout.runtime.is_aeabi {
            parts.iter_mut().for_each(|part| part.passing = Passing::Plain);
            parts[0].passing = Passing::PairArrayStart(count);
        }
    }
    Ok(())
}

pub fn features(module: &Module, index: usize, context: &Context) -> Result<Features> {
    let set = module.attributes.function(module.globals()[index].attributes);
    let features = set.features.get_or_init(|| {
        let cpu = set.cpu();
        context.target.features(cpu.name, cpu.features)
    });
    features.clone().map_err(|reason| unsupported!("{reason}"))
}

fn hardening(module: &Module, set: &AttributeSet) -> Result<Hardening> {
    let is_on = |key| set.string(key).is_some_and(|value| value != "false");
    let signing = set.string("sign-return-address").unwrap_or("none");
    Ok(Hardening {
        no_jump_tables: is_on("no-jump-tables"),
        marks_branch_targets: module.flags()?.marks_branch_targets
            || is_on("branch-target-enforcement"),
        signs_return: signing != "none",
        signs_in_leaf: signing == "all",
        signs_with_b_key: set.string("sign-return-address-key") == Some("b_key"),
    })
}

/// Describes a function that the module defines.
pub fn function(
    module: &Module,
    index: usize,
    layout: Layout,
    context: &Context,
) -> Result<Function> {
    let global = &module.globals()[index];
    let lists = Lists { module, ids: [global.attributes; 2] };
    let interface = Interface::new(
        layout,
        lists,
        global.convention,
        module.types.function(global.ty)?,
        [].into_iter(),
    )?;
    let set = module.attributes.function(global.attributes);
    let mut signature = interface.signature(module, Some(index));
    if let Some(mode) = set.string("interrupt") {
        Arc::make_mut(&mut signature).convention = match mode {
            "machine" => Convention::MachineInterrupt,
            "supervisor" => Convention::SupervisorInterrupt,
            _ => return Err(unsupported!("an interrupt handler of the kind `{mode}`")),
        };
    }
    let features = features(module, index, context)?;
    if signature.fixed_params.is_some() {
        context.target.receive_unnamed_arguments(Arc::make_mut(&mut signature), features);
    }
    let mut pointers = interface.pointers.to_vec();
    if module.producer().is_dereferenceable_throughout() {
        pointers.iter_mut().for_each(|facts| facts.no_free |= facts.dereferenceable > 0);
    }
    pointers.resize(signature.params.len(), PointerFacts::default());
    // rustc mangles the first two names. A program may define the C library's functions too.
    let is_named = ["__rust_dealloc", "__rust_realloc"].iter().any(|it| global.name.ends_with(it))
        || matches!(global.name, "free" | "realloc");
    let deallocates =
        is_named && signature.params.first().is_some_and(|it| it.ty == context.target.word());
    Ok(Function {
        heat: None,
        pointers,
        effects: lists.effects(),
        inline: inline(set),
        cold: set.has(Flag::Cold),
        opt_level: match context.opt_level {
            level @ OptLevel::O0 => level,
            _ if set.has(Flag::OptimizeNone) => OptLevel::O0,
            _ if set.has(Flag::MinSize) => OptLevel::MinSize,
            _ if set.has(Flag::OptimizeForSize) => OptLevel::Size,
            level => level,
        },
        features,
        frame_pointer: match set.string("frame-pointer") {
            None | Some("none") => FramePointer::Optional,
            Some("non-leaf" | "non-leaf-no-reserve") => FramePointer::NonLeaf,
            Some(_) => FramePointer::Always,
        },
        hardening: hardening(module, set)?,
        no_unwind_table: set.has(Flag::NoUnwind) && !set.has(Flag::UnwindTable),
        has_own_section: global.section.is_some(),
        deallocates,
        no_builtins: set.string("no-builtins").is_some() || module.defines_memory_functions(),
        no_red_zone: set.has(Flag::NoRedZone),
        probe_stack: set.string("probe-stack").is_some(),
        align: Align::new(global.align.into()),
        ..Function::new(signature, layout.word())
    })
}

//! What is done for size to a whole program's code and data: outlining, small helpers in place of
//! those of `compiler_builtins`, and an order of data that needs no padding. None of it is cached.

use super::code::{Code, Paused};
use super::{Generator, Task};
use crate::cache::QuestionLog;
use crate::program::{Program, SMALL_HELPERS, crate_name};
use crate::request;
use crate::stages::failures::Failures;
use brine_backend_common::compiled::RelocTarget;
use brine_middle::{Data, Function, Helper, SymbolId, fast_memcpy, small_helper};
use brine_platform::{Architecture, ImageFormat, System};
use std::cmp::Reverse;

impl Generator<'_, '_> {
    pub(super) fn outlines(&self) -> bool {
        let has_plain_unwinding = match self.program.platform.image_format() {
            ImageFormat::Elf => true,
            ImageFormat::MachO => false,
        };
        self.is_small(request::OUTLINE)
            && self.program.backend.can_outline()
            && has_plain_unwinding
            && self.has_place_for_shared_code()
    }

    /// What the compiler makes counts as part of the first unit, which a script may place apart.
    fn has_place_for_shared_code(&self) -> bool {
        !self.context.link.places_apart(0, ".text.outlined", ".text")
    }

    pub(super) fn has_small_helpers(&self) -> bool {
        self.is_small(request::SMALL_HELPERS)
            || self.is_whole_firmware() && self.context.options.is_enabled(request::SMALL_HELPERS)
    }

    fn is_whole_firmware(&self) -> bool {
        self.program.is_whole() && self.program.platform.system == System::BareMetal
    }

    /// The standard library asks for unwind tables on some targets whose programs have none. A walk of
    /// the stack would stop at the program's first frame, so they only fill the flash.
    pub(super) fn finds_unwind_tables_idle(&self, tasks: &mut [Task]) -> bool {
        let own = tasks.iter_mut().filter(|task| !self.program.crate_of(task.symbol).is_standard);
        self.is_whole_firmware() && { own }.all(|task| self.function_of(task).no_unwind_table)
    }

    /// It decodes a graph that came from the cache.
    fn function_of<'t>(&self, Task { symbol, graph, .. }: &'t mut Task) -> &'t Function {
        let (function, variant) = self.facts.function(*symbol).expect("it is done");
        &graph.get_or_insert_with(|| Box::new(function.decode_graph(variant))).function
    }

    fn is_small(&self, step: &str) -> bool {
        self.program.is_whole()
            && self.program.is_for_size()
            && self.context.options.is_enabled(step)
    }

    /// Adds the functions that it outlines.
    pub(super) fn outline(&self, functions: &mut Vec<Paused>, failures: &Failures) {
        let (Self { context, program, .. }, ids) = (self, self.program.clone_ids());
        functions.sort_unstable_by_key(|function| function.symbol);
        let first = ids.outlined(0);
        let outlined = context.observers.observe(program, first, request::OUTLINE, |observer| {
            let all = functions.iter_mut().map(|function| &mut *function.allocated).collect();
            let outline = || program.backend.outline(all, &|number| ids.outlined(number));
            Ok(observer.step(request::OUTLINE, outline))
        });
        let outlined = failures.note(first, outlined).into_iter().flatten().enumerate();
        functions.extend(outlined.map(|(number, allocated)| Paused {
            symbol: ids.outlined(number),
            is_cold: false,
            allocated,
            outlined: Vec::new(),
        }));
    }

    /// The function that asks the least of the CPU. Those of the standard library come last, since they
    /// lack the program's restrictions, such as a reserved register.
    pub(super) fn plainest(&self, tasks: &mut [Task]) -> Option<Function> {
        let is_standard = |task: &Task| self.program.crate_of(task.symbol).is_standard;
        let functions = tasks.iter_mut().map(|task| (is_standard(task), self.function_of(task)));
        let plainest = functions.min_by_key(|&(is_last, it)| (is_last, it.features.0.count_ones()));
        plainest.map(|(_, function)| function.clone())
    }

    /// Adds a small version of each helper that `functions` call, unless the user has brought one.
    /// For speed, only `memcpy` gets one. It is compiled as `like` is, and only our own code calls it.
    pub(super) fn add_small_helpers(
        &self,
        functions: &mut Vec<Code>,
        like: &Function,
        failures: &Failures,
    ) {
        let Self { context, program, .. } = *self;
        let is_for_size = program.is_for_size();
        let builtins = |helper: Helper| {
            let supplier = context.link.native_supplier(helper.symbol(program.platform));
            supplier.filter(|path| crate_name(path) == "compiler_builtins")
        };
        // A script that places any of the library, as in RAM, counts on calls going there.
        let library = SMALL_HELPERS.into_iter().find_map(builtins);
        if library.is_none_or(|path| context.link.places_code_apart(path))
            || !self.has_place_for_shared_code()
        {
            return;
        }
        for helper in SMALL_HELPERS.into_iter().filter(|&it| is_for_size || it == Helper::Memcpy) {
            if builtins(helper).is_none() {
                continue;
            }
            // Any `memcmp` is a `bcmp`, and Arm's callers may ignore a remainder.
            let own = match (helper, program.platform.architecture) {
                (Helper::Bcmp, _) => Helper::Memcmp,
                (Helper::UDiv32, Architecture::Arm) => Helper::UDivRem32,
                (Helper::SDiv32, Architecture::Arm) => Helper::SDivRem32,
                _ => helper,
            };
            let symbol = program.clone_ids().small_helper(own).expect("it is listed");
            let relocations = functions.iter_mut().flat_map(|it| &mut it.compiled.code.relocations);
            let calls = relocations.filter(|it| it.target == RelocTarget::Helper(helper));
            let count = calls.map(|call| call.target = RelocTarget::Symbol(symbol)).count();
            if count == 0 || functions.iter().any(|code| code.symbol == symbol) {
                continue;
            }
            let code = context.observers.observe(program, symbol, "lower", |observer| {
                let graph = match is_for_size {
                    true => small_helper(own, like).expect("it is listed"),
                    false => fast_memcpy(like),
                };
                self.allocate(symbol, graph, &QuestionLog::default(), observer)
            });
            functions.extend(failures.note(symbol, code.and_then(|function| self.emit(function))));
        }
    }
}

/// Puts the most aligned data first. What is placed apart keeps its order.
pub(super) fn pack(program: &Program, data: &mut [(SymbolId, Data)]) {
    data.sort_by_cached_key(|&(symbol, _)| {
        (!program.is_placed(symbol)).then_some(Reverse(program.definition(symbol).align))
    });
}

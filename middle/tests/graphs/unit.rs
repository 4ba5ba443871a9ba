//! A few functions that were read from text, and the way to optimise them.

use crate::target::TestTarget;
use brine_middle::phase_man::Context;
use brine_middle::rewrite::rebuild;
use brine_middle::text::{ParseError, Printer, parse};
use brine_middle::*;
use std::cell::{Cell, RefCell};
use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone)]
pub struct Unit {
    /// By symbol.
    pub names: Vec<String>,
    /// Callees come before their callers.
    pub functions: Vec<(SymbolId, Graph)>,
    pub constants: Vec<(SymbolId, Data)>,
}

/// One run of a phase that has changed a function.
pub struct Step {
    pub phase: &'static str,
    /// The function as it was read, by which the new graphs are reached.
    pub function: SymbolId,
    pub graphs: Vec<(SymbolId, Graph)>,
}

/// Which phases to run.
#[derive(Clone, Copy)]
pub enum Phases<'a> {
    /// Those of each function's own pipeline that pass the test.
    Enabled(&'a dyn Fn(&str) -> bool),
    Listed(&'a Pipeline),
}

impl Unit {
    /// A comment `; constant: NAME ITEM...` defines constant data. An item is a byte, `?` for
    /// a poison one, or `@symbol`.
    /// Loops are also built for wider vectors if there is a byte `has_wide_vectors`.
    pub fn parse(text: &str) -> Result<Unit, ParseError> {
        let mut names: Vec<String> = Vec::new();
        let mut symbol = |name: &str| {
            SymbolId::new(names.iter().position(|known| known == name).unwrap_or_else(|| {
                names.push(name.to_owned());
                names.len() - 1
            }))
        };
        let functions = parse(text, &mut symbol)?;
        let functions: Vec<_> =
            functions.into_iter().map(|(name, graph)| (symbol(&name), graph)).collect();
        let word = functions.first().map_or(Type::I64, |first| first.1.function.word);
        let mut constants = Vec::new();
        for (definition, line) in text.lines().zip(1..) {
            let Some(definition) = definition.strip_prefix("; constant:") else { continue };
            let message = "expected a name, and then bytes or symbols".into();
            constants
                .push(constant(definition, word, &mut symbol).ok_or(ParseError { line, message })?);
        }
        Ok(Unit { names, functions, constants })
    }

    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.names.iter().position(|known| known == name).map(SymbolId::new)
    }

    pub fn symbol(&self, name: &str) -> SymbolId {
        self.find(name).unwrap_or_else(|| panic!("nothing is called `{name}`"))
    }

    pub fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        self.constants.iter().find(|constant| constant.0 == symbol).map(|constant| &constant.1)
    }

    /// The symbols of the inner functions follow all the others, and then those of outlined loops.
    pub fn name(&self, symbol: SymbolId) -> String {
        if let Some(number) = symbol.index().checked_sub(2 * self.names.len()) {
            return format!("wide_loop_{number}");
        }
        let inner = || format!("{}.inner", self.names[symbol.index() - self.names.len()]);
        self.names.get(symbol.index()).cloned().unwrap_or_else(inner)
    }

    pub fn text(&self, as_scheduled: bool) -> String {
        self.text_of(&self.functions, as_scheduled)
    }

    pub fn text_of(&self, functions: &[(SymbolId, Graph)], as_scheduled: bool) -> String {
        let name = |symbol: SymbolId| self.name(symbol);
        let texts = functions.iter().map(|(symbol, graph)| {
            let own_name = self.name(*symbol);
            let printer = Printer::new(graph, &name).named(&own_name);
            match as_scheduled {
                true => printer.scheduled(&Schedule::new(graph)).to_string(),
                false => printer.to_string(),
            }
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Passes each function through the builder, as reading bitcode does, and then through the
    /// phases. Every step is verified, and returned.
    pub fn optimized(&self, phases: Phases) -> Result<(Unit, Vec<Step>), String> {
        let word = self.functions.first().map_or(Type::I64, |first| first.1.function.word);
        self.optimized_for(TestTarget::complete(word), phases)
    }

    pub fn optimized_for(
        &self,
        target: TestTarget,
        phases: Phases,
    ) -> Result<(Unit, Vec<Step>), String> {
        let summaries = self.names.iter().map(|_| OnceLock::new()).collect();
        let program = Finished { unit: self, summaries, outlined: Cell::new(0) };
        let steps = RefCell::default();
        let pipeline = if let Phases::Listed(pipeline) = phases { Some(pipeline) } else { None };
        let world =
            |graph: &Graph| World::new(graph.function.opt_level, &target).with_pipeline(pipeline);
        let recorder = |function, symbol| Recorder { phases, function, symbol, steps: &steps };
        let mut optimized = Vec::new();
        for &(symbol, ref graph) in &self.functions {
            let (context, recorder) =
                (Context::new(&target, &program, &()), recorder(symbol, symbol));
            let (mut graph, ()) = rebuild(graph, &context, |_| ());
            recorder
                .record("builder", &graph)
                .map_err(|fault| format!("in the builder: {fault}"))?;
            graph.bind_calls(|callee| callee == symbol || program.may_bind(callee));
            let summary = world(&graph).optimize(symbol, graph, &program, &recorder);
            let summary = summary.map_err(|error| error.to_string())?;
            let summary = program.summaries[symbol.index()].get_or_init(|| summary);
            let inner = program.inner_symbol(symbol).zip(summary.inner.as_deref());
            let graphs = inner.into_iter().chain([(symbol, summary)]);
            let graphs: Vec<_> = graphs.map(|(symbol, it)| (symbol, it.graph.clone())).collect();
            if summary.graph.function.opt_level.is_for_size() && inner.is_none() {
                // Its summary has dropped the promises of unused parameters.
                let graphs = graphs.clone();
                steps.borrow_mut().push(Step { phase: "summary", function: symbol, graphs });
            } else if inner.is_some() {
                // The recorder has seen the inner function, but not its wrapper. That promises what
                // holds of the finished inner function, so all from `scalarize` on is one step.
                let mut steps = steps.borrow_mut();
                let first = steps.iter().rposition(|it| it.phase == "scalarize").expect("it ran");
                steps.truncate(first + 1);
                steps[first].graphs = graphs.clone();
            }
            optimized.extend(graphs.into_iter().map(|graph| (symbol, graph)));
        }
        let mut functions = Vec::new();
        for (function, (symbol, graph)) in optimized {
            let lowered = world(&graph).lower(graph, &program, &recorder(function, symbol));
            let Lowered { graph, outlined } = lowered.map_err(|error| error.to_string())?;
            functions.push((symbol, graph));
            let count = outlined.len();
            for (number, graph) in outlined.into_iter().enumerate() {
                let outlined = (program.outlined_symbol(number), graph);
                let mut steps = steps.borrow_mut();
                let step = steps.iter_mut().rfind(|step| step.phase == "vectorize");
                step.expect("it has outlined a loop").graphs.push(outlined.clone());
                functions.push(outlined);
            }
            program.outlined.set(program.outlined.get() + count);
        }
        let (names, constants) = (self.names.clone(), self.constants.clone());
        Ok((Unit { names, functions, constants }, steps.into_inner()))
    }
}

fn constant(
    definition: &str,
    word: Type,
    symbol: &mut dyn FnMut(&str) -> SymbolId,
) -> Option<(SymbolId, Data)> {
    let (mut items, mut data) = (definition.split_whitespace(), Data::default());
    let name = symbol(items.next()?);
    for item in items {
        match item.strip_prefix('@').map(&mut *symbol) {
            None if item == "?" => {
                let at = data.size;
                let start = data.undefined.pop_if(|run| run.end == at).map_or(at, |run| run.start);
                data.undefined.push(start..at + 1);
                data.bytes.push(0);
            }
            None => data.bytes.push(item.parse().ok()?),
            Some(symbol) => {
                let (offset, is_relative, weak) = (data.size, false, false);
                data.pointers.push(DataPointer { offset, symbol, addend: 0, is_relative, weak });
                data.bytes.extend((0..word.bytes()).map(|_| 0));
            }
        }
        data.size = data.bytes.len() as u64;
    }
    Some((name, data))
}

struct Finished<'a> {
    unit: &'a Unit,
    summaries: Vec<OnceLock<Summary>>,
    /// How many loops the functions before the current one have outlined.
    outlined: Cell<usize>,
}

impl ProgramFacts for Finished<'_> {
    fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        self.unit.constant(symbol)
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        match symbol.index().checked_sub(self.summaries.len()) {
            None => self.summaries[symbol.index()].get(),
            Some(outer) => self.summaries[outer].get()?.inner.as_deref(),
        }
    }

    fn alignment(&self, _: SymbolId) -> u32 {
        16
    }

    fn inner_symbol(&self, of: SymbolId) -> Option<SymbolId> {
        Some(SymbolId::new(of.index() + self.summaries.len()))
    }

    fn may_bind(&self, symbol: SymbolId) -> bool {
        self.summary(symbol).is_some()
    }

    fn wide_vectors_flag(&self) -> Option<SymbolId> {
        self.unit.find("has_wide_vectors")
    }

    fn outlined_symbol(&self, number: usize) -> SymbolId {
        SymbolId::new(2 * self.summaries.len() + self.outlined.get() + number)
    }
}

struct Recorder<'a> {
    phases: Phases<'a>,
    function: SymbolId,
    /// The function itself, or its inner one.
    symbol: SymbolId,
    steps: &'a RefCell<Vec<Step>>,
}

impl Recorder<'_> {
    fn record(&self, phase: &'static str, graph: &Graph) -> Result<(), String> {
        let graphs = vec![(self.symbol, graph.clone())];
        self.steps.borrow_mut().push(Step { phase, function: self.function, graphs });
        verify(graph)
    }
}

impl Observer for Recorder<'_> {
    fn is_enabled(&self, phase: &'static str) -> bool {
        match self.phases {
            Phases::Enabled(is_enabled) => is_enabled(phase),
            Phases::Listed(_) => true,
        }
    }

    fn is_verifying(&self) -> bool {
        true
    }

    fn after_phase(
        &self,
        phase: &'static str,
        graph: &Graph,
        changed: bool,
        _: Duration,
    ) -> Result<(), String> {
        if changed { self.record(phase, graph) } else { Ok(()) }
    }
}

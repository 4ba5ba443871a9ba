//! A few functions that were read from text, and the way to optimise them.

use brine_middle::phase::{Context, rebuild};
use brine_middle::text::{ParseError, Printer, parse};
use brine_middle::*;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone)]
pub struct Unit {
    /// By symbol.
    pub names: Vec<String>,
    /// Callees come before their callers.
    pub functions: Vec<(SymbolId, Graph)>,
    /// The phases that changed something on the way here.
    pub changed_by: BTreeSet<&'static str>,
}

impl Unit {
    pub fn parse(text: &str) -> Result<Unit, ParseError> {
        let mut names: Vec<String> = Vec::new();
        let mut symbol = |name: &str| {
            SymbolId::new(names.iter().position(|known| known == name).unwrap_or_else(|| {
                names.push(name.to_owned());
                names.len() - 1
            }))
        };
        let functions = parse(text, &mut symbol)?;
        let functions = functions.into_iter().map(|(name, graph)| (symbol(&name), graph)).collect();
        Ok(Unit { names, functions, changed_by: BTreeSet::new() })
    }

    pub fn symbol(&self, name: &str) -> SymbolId {
        let position = self.names.iter().position(|known| known == name);
        SymbolId::new(position.unwrap_or_else(|| panic!("nothing is called `{name}`")))
    }

    pub fn function(&self, symbol: SymbolId) -> Option<&Graph> {
        self.functions.iter().find(|function| function.0 == symbol).map(|function| &function.1)
    }

    pub fn text(&self, as_scheduled: bool) -> String {
        let name = |symbol: SymbolId| self.names[symbol.index()].clone();
        let texts = self.functions.iter().map(|(symbol, graph)| {
            let printer = Printer::new(graph, &name).named(&self.names[symbol.index()]);
            match as_scheduled {
                true => printer.scheduled(&Schedule::new(graph)).to_string(),
                false => printer.to_string(),
            }
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Passes each function through the builder, as reading bitcode does, and then through those
    /// phases of its pipeline that are enabled. Every step is verified.
    pub fn optimized(&self, is_enabled: &dyn Fn(&str) -> bool) -> Result<Unit, String> {
        let program = Finished(self.names.iter().map(|_| OnceLock::new()).collect());
        let observer = Verifier { is_enabled, changed_by: RefCell::default() };
        let mut functions = Vec::new();
        for &(symbol, ref graph) in &self.functions {
            let context = Context::new(&Scalars, &UnknownProgram, &());
            let (mut graph, ()) = rebuild(graph, &context, |_| ());
            verify(&graph).map_err(|fault| format!("in the builder: {fault}"))?;
            graph.bind_calls(|callee| callee == symbol || program.may_bind(callee));
            let world = World::new(graph.function.opt_level, &Scalars, &program);
            let summary = world.optimize(symbol, graph, &observer).map_err(|e| e.to_string())?;
            let summary = program.0[symbol.index()].get_or_init(|| summary);
            let inner = program.inner_symbol(symbol).zip(summary.inner.as_deref());
            for (symbol, summary) in inner.into_iter().chain([(symbol, summary)]) {
                let lowered = world.lower(summary.graph.clone(), &observer);
                functions.push((symbol, lowered.map_err(|error| error.to_string())?));
            }
        }
        let inner_names = self.names.iter().map(|name| format!("{name}.inner"));
        let names = self.names.iter().cloned().chain(inner_names).collect();
        Ok(Unit { names, functions, changed_by: observer.changed_by.into_inner() })
    }
}

/// The symbols of the inner functions follow all the others.
struct Finished(Vec<OnceLock<Summary>>);

impl Program for Finished {
    fn constant(&self, _: SymbolId) -> Option<&Data> {
        None
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        match symbol.index().checked_sub(self.0.len()) {
            None => self.0[symbol.index()].get(),
            Some(outer) => self.0[outer].get()?.inner.as_deref(),
        }
    }

    fn inner_symbol(&self, of: SymbolId) -> Option<SymbolId> {
        Some(SymbolId::new(of.index() + self.0.len()))
    }

    fn may_bind(&self, symbol: SymbolId) -> bool {
        self.summary(symbol).is_some()
    }
}

struct Verifier<'a> {
    is_enabled: &'a dyn Fn(&str) -> bool,
    changed_by: RefCell<BTreeSet<&'static str>>,
}

impl Observer for Verifier<'_> {
    fn is_enabled(&self, phase: &'static str) -> bool {
        (self.is_enabled)(phase)
    }

    fn after_phase(
        &self,
        phase: &'static str,
        graph: &Graph,
        changed: bool,
        _: Duration,
    ) -> Result<(), String> {
        self.changed_by.borrow_mut().extend(changed.then_some(phase));
        if changed { verify(graph) } else { Ok(()) }
    }
}

/// A 64-bit target without vectors.
pub struct Scalars;

impl Target for Scalars {
    fn word(&self) -> Type {
        Type::I64
    }

    fn features(&self, _: &str, _: &str) -> Result<Features, String> {
        Ok(Features::default())
    }

    fn vendor_intrinsic(&self, _: &str) -> Option<VendorIntrinsic> {
        None
    }

    fn vector_bytes(&self, _: Features) -> u32 {
        0
    }
}

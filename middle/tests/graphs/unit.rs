//! A few functions that were read from text, and the way to optimise them.

use brine_middle::phase::{Context, rebuild};
use brine_middle::text::{ParseError, Printer, parse};
use brine_middle::*;
use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone)]
pub struct Unit {
    /// By symbol.
    pub names: Vec<String>,
    /// Callees come before their callers.
    pub functions: Vec<(SymbolId, Graph)>,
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
        Ok(Unit { names, functions })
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
        let observer = Verifier(is_enabled);
        let mut functions = Vec::new();
        for (symbol, graph) in &self.functions {
            let context = Context { target: &Scalars, program: &UnknownProgram, observer: &() };
            let (mut graph, ()) = rebuild(graph, &context, |_| ());
            verify(&graph).map_err(|fault| format!("in the builder: {fault}"))?;
            graph.bind_calls(|callee| program.summary(callee).is_some());
            let world = World::new(graph.function.opt_level, &Scalars, &program);
            let summary = world.optimize(graph, &observer).map_err(|error| error.to_string())?;
            let graph = program.0[symbol.index()].get_or_init(|| summary).graph.clone();
            let graph = world.lower(graph, &observer).map_err(|error| error.to_string())?;
            functions.push((*symbol, graph));
        }
        Ok(Unit { names: self.names.clone(), functions })
    }
}

struct Finished(Vec<OnceLock<Summary>>);

impl Program for Finished {
    fn constant(&self, _: SymbolId) -> Option<&Data> {
        None
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        self.0[symbol.index()].get()
    }
}

struct Verifier<'a>(&'a dyn Fn(&str) -> bool);

impl Observer for Verifier<'_> {
    fn is_enabled(&self, phase: &'static str) -> bool {
        self.0(phase)
    }

    fn after_phase(
        &self,
        _: &'static str,
        graph: &Graph,
        changed: bool,
        _: Duration,
    ) -> Result<(), String> {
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

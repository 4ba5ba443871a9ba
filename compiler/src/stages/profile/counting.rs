//! Gives each function its counters.

use super::{Function, Step, addresses_taken};
use crate::Result;
use crate::cache::digest;
use crate::profile::{CountedFunction, Counters};
use crate::program::Bodies;
use brine_middle::SymbolId;
use brine_middle::profile::CELL_BYTES;

impl Step<'_, '_> {
    pub(super) fn count(
        &self,
        functions: Vec<Function>,
        folder: &str,
        bodies: &mut Bodies,
        roots: &mut Vec<SymbolId>,
    ) -> Result<Counters> {
        let (runtime, target) = (self.runtime.expect("it is to count"), &*self.program.backend);
        let (mut counted, mut first_cells, mut cells) = (Vec::new(), Vec::new(), 0);
        for function in &functions {
            first_cells.push(cells);
            if let Some((identity, sites)) = &function.counted {
                let it =
                    CountedFunction { identity: identity.clone(), sites: sites.kinds().collect() };
                cells += it.cells();
                counted.push(it);
            }
        }
        let graphs = functions.iter().map(|function| &function.graph);
        let Some(plainest) = graphs.min_by_key(|graph| graph.function.features.0.count_ones())
        else {
            return Ok(Counters::default());
        };
        let counters = Counters {
            file_name: format!("{:032x}", digest(&counted)),
            bytes: ((cells * CELL_BYTES) as u64).max(1).next_multiple_of(runtime.page_bytes.into()),
            functions: counted,
        };
        let is_taken = addresses_taken(&functions, bodies, roots);
        let path = format!("{folder}/{}", counters.file_name);
        let made = runtime.bodies(&path, counters.bytes, &plainest.function, self.context.cache);

        self.replace_bodies(functions, first_cells, bodies, |function, first_cell| {
            let Function { symbol, graph, counted } = function;
            let own = is_taken[symbol.index()].then_some(symbol);
            let mut graph = match counted {
                Some((_, sites)) => sites.count(&graph, (runtime.cells, first_cell), own, target),
                None => graph,
            };
            // Beside its counters, more optimisation would gain little.
            graph.function.cold = true;
            graph
        })?;
        made.into_iter().for_each(|(symbol, body)| bodies[symbol.index()] = Some(Box::new(body)));
        roots.push(runtime.constructor);
        Ok(counters)
    }
}

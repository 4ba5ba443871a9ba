//! Gathers the optimiser's remarks, and words those that concern the user's own source.

use crate::program::{Catalogs, Program};
use brine_middle::debug::Descriptions;
use brine_middle::{Graph, Location, LocationId, Remark, RemarkKind, SymbolId};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

#[derive(Default)]
pub struct Remarks(Mutex<Vec<Pending>>);

struct Pending {
    function: SymbolId,
    phase: &'static str,
    /// The places that it may be shown at, innermost first.
    places: Vec<Location>,
    callee: Option<SymbolId>,
    remark: Remark,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: PathBuf,
    line: u32,
    column: u32,
}

impl Remarks {
    pub fn add(
        &self,
        program: &Program,
        (function, phase): (SymbolId, &'static str),
        g: &Graph,
        remark: Remark,
    ) {
        let at = |id: LocationId| g.locations.get(id.index()).copied();
        let chain = std::iter::successors(at(g.location(remark.node)), |it| at(it.inlined_at));
        // A loop in an inlined iterator is the user's. A call in there is not, and nor is a panic's.
        let (callee, reach) = match g.op(remark.node).as_call().map(|call| g.call(call)) {
            Some(call) => {
                let callee = g.callee(remark.node);
                let is_inner =
                    callee.is_some_and(|callee| program.clone_ids().original(callee) != callee);
                let is_written = call.depth <= u8::from(is_inner) && call.effects.may_return;
                (callee, usize::from(is_written))
            }
            None => (None, usize::MAX),
        };
        let places: Vec<_> = chain.take(reach).collect();
        if !places.is_empty() {
            let pending = Pending { function, phase, places, callee, remark };
            self.0.lock().expect("no holder panics").push(pending);
        }
    }

    /// One line for each decision about a file under `folder`, in the order of the source. What a
    /// phase has missed at first and done later counts as done.
    pub fn take_lines(&self, program: &Program, catalogs: &Catalogs, folder: &Path) -> Vec<String> {
        let all = std::mem::take(&mut *self.0.lock().expect("no holder panics"));
        let placed = all.into_iter().filter_map(|pending| {
            let sources = catalogs.lookup_from(pending.function);
            let place = pending.places.iter().find_map(|at| place_under(folder, &sources, at))?;
            Some((place, pending.phase, pending.callee, pending.remark.kind, pending.remark.text))
        });
        let placed: BTreeSet<_> = placed.collect();
        let done = placed.iter().filter(|it| it.3 == RemarkKind::Done);
        // A call that was indirect at first had no callee.
        let done: BTreeSet<_> =
            done.flat_map(|it| [it.2, None].map(|to| (&it.0, it.1, to))).collect();
        let mut lines = BTreeSet::new();
        for (place, phase, callee, kind, text) in &placed {
            let label = match kind {
                RemarkKind::Missed if done.contains(&(place, *phase, *callee)) => continue,
                RemarkKind::Warning => "warning",
                _ => "remark",
            };
            let subject = callee
                .map(|it| format!("`{}` ", program.demangled(program.clone_ids().original(it))));
            let Place { file, line, column } = place;
            let (file, subject) = (file.display(), subject.unwrap_or_default());
            lines.insert((place, format!("{label}: {file}:{line}:{column}: {subject}{text}")));
        }
        lines.into_iter().map(|(_, line)| line).collect()
    }
}

fn place_under<'a>(folder: &Path, sources: &impl Descriptions<'a>, at: &Location) -> Option<Place> {
    let point = *sources.function(at.function)?.points.get(at.point as usize)?;
    let file = sources.file(point.file).filter(|_| point.line != 0)?;
    let path = Path::new(file.directory).join(file.name);
    Some(Place {
        file: path.strip_prefix(folder).ok()?.into(),
        line: point.line,
        column: point.column,
    })
}

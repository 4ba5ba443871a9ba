//! Source locations, with the calls that rustc has inlined them at.

use brine_middle::Builder;
use brine_middle::debug::{Key, VariableId};
use brine_middle::ir::{Graph, Location, LocationId};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::Module;
use crate::body::{Body, DebugLocation, Instruction};
use crate::describe::{FunctionDescriber, MAX_CHAIN};
use crate::error::{Result, ensure};
use crate::module::metadata::MetadataId;

/// The function's description so far, and the locations that are in the graph's table already.
pub struct Source<'t, 'a> {
    pub describer: FunctionDescriber<'t, 'a>,
    /// The number that the latest instruction had for its location.
    current: u32,
    instructions: FxHashMap<DebugLocation, LocationId>,
    /// Two inlined calls stay apart even at one line and column.
    calls: FxHashMap<MetadataId, LocationId>,
    /// For each call, the location by which its variables name it.
    frames: FxHashMap<Option<MetadataId>, LocationId>,
}

impl Translator<'_, '_> {
    #[inline]
    pub(super) fn set_location(&mut self, instruction: &Instruction) -> Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        if std::mem::replace(&mut source.current, instruction.location) == instruction.location {
            return Ok(());
        }
        let builder = &mut self.emit.builder;
        let id = match instruction.location.checked_sub(1) {
            Some(index) => source.location(builder, self.body.locations[index as usize])?,
            None => LocationId::NONE,
        };
        builder.set_location(id);
        Ok(())
    }
}

impl<'t, 'a> Source<'t, 'a> {
    pub fn new(module: &'t Module<'a>, body: &'t Body<'a>, subprogram: MetadataId) -> Result<Self> {
        Ok(Source {
            describer: FunctionDescriber::new(
                module.metadata(&body.metadata)?,
                &module.described,
                subprogram,
            )?,
            current: 0,
            instructions: FxHashMap::default(),
            calls: FxHashMap::default(),
            frames: FxHashMap::default(),
        })
    }

    /// Names the description in the graph, now that its key is known.
    pub fn finish(self, graph: &mut Graph) -> Result<()> {
        let key = self.describer.finish()?;
        graph.function.description = Some(key);
        graph.locations.iter_mut().for_each(|location| location.function = key);
        Ok(())
    }

    /// A variable in the call that `location` lies in, and its size.
    pub fn variable(
        &mut self,
        builder: &mut Builder,
        variable: MetadataId,
        location: MetadataId,
    ) -> Result<(VariableId, u32)> {
        let location = self.describer.location(location)?;
        let frame = match self.frames.get(&location.inlined_at) {
            Some(&frame) => frame,
            None => self.location(builder, location)?,
        };
        self.frames.insert(location.inlined_at, frame);
        let (index, size) = self.describer.variable(variable)?;
        Ok((VariableId { frame, index }, size))
    }

    fn location(&mut self, builder: &mut Builder, location: DebugLocation) -> Result<LocationId> {
        if let Some(&known) = self.instructions.get(&location) {
            return Ok(known);
        }
        // Go outwards to a call that is known, and add the others on the way back.
        let mut unknown = Vec::new();
        let mut next = location.inlined_at;
        let mut outer = LocationId::NONE;
        while let Some(node) = next {
            if let Some(&known) = self.calls.get(&node) {
                outer = known;
                break;
            }
            ensure!(unknown.len() < MAX_CHAIN, "a call is inlined into itself");
            let call = self.describer.location(node)?;
            unknown.push((node, call));
            next = call.inlined_at;
        }
        for (node, call) in unknown.into_iter().rev() {
            outer = self.add_location(builder, call, outer)?;
            self.calls.insert(node, outer);
        }
        let id = self.add_location(builder, location, outer)?;
        self.instructions.insert(location, id);
        Ok(id)
    }

    fn add_location(
        &mut self,
        builder: &mut Builder,
        location: DebugLocation,
        inlined_at: LocationId,
    ) -> Result<LocationId> {
        let point = self.describer.add_point(location)?;
        Ok(builder.add_location(Location { function: Key::default(), point, inlined_at }))
    }
}

//! Source locations, with the calls that rustc has inlined them at.

use brine_middle::ir::{Location, LocationId};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::body::{DebugLocation, Instruction};
use crate::error::{Result, damaged, ensure};
use crate::module::metadata::{Metadata, MetadataId};
use crate::scopes;

const LOCATION: u32 = 7;

/// The locations that are in the graph's table already.
#[derive(Default)]
pub struct Locations {
    /// The number that the latest instruction had for its location.
    current: u32,
    instructions: FxHashMap<DebugLocation, LocationId>,
    /// Two inlined calls stay apart even at one line and column.
    calls: FxHashMap<MetadataId, LocationId>,
    record: Vec<u64>,
}

impl Translator<'_, '_> {
    #[inline]
    pub(super) fn set_location(&mut self, instruction: &Instruction) -> Result<()> {
        if std::mem::replace(&mut self.locations.current, instruction.location)
            == instruction.location
        {
            return Ok(());
        }
        let location =
            instruction.location.checked_sub(1).map(|index| self.body.locations[index as usize]);
        let id = location.map_or(Ok(LocationId::NONE), |location| self.location_id(location))?;
        self.emit.builder.set_location(id);
        Ok(())
    }

    fn location_id(&mut self, location: DebugLocation) -> Result<LocationId> {
        if let Some(&known) = self.locations.instructions.get(&location) {
            return Ok(known);
        }
        let metadata = self.module.metadata(&self.body.metadata)?;
        // Go outwards to a call that is known, and add the others on the way back.
        let mut unknown = Vec::new();
        let mut next = location.inlined_at;
        let mut outer = LocationId::NONE;
        while let Some(node) = next {
            if let Some(&known) = self.locations.calls.get(&node) {
                outer = known;
                break;
            }
            ensure!(unknown.len() < scopes::MAX_DEPTH, "a call is inlined into itself");
            let call = read_location(metadata, node, &mut self.locations.record)?;
            unknown.push((node, call));
            next = call.inlined_at;
        }
        for (node, call) in unknown.into_iter().rev() {
            outer = self.add_location(metadata, call, outer)?;
            self.locations.calls.insert(node, outer);
        }
        let id = self.add_location(metadata, location, outer)?;
        self.locations.instructions.insert(location, id);
        Ok(id)
    }

    fn add_location(
        &mut self,
        metadata: Metadata,
        location: DebugLocation,
        inlined_at: LocationId,
    ) -> Result<LocationId> {
        let scope = scopes::identify(metadata, location.scope, self.context.module)?;
        Ok(self.emit.builder.add_location(Location {
            scope,
            line: location.line,
            column: location.column,
            inlined_at,
        }))
    }
}

fn read_location(
    metadata: Metadata,
    node: MetadataId,
    record: &mut Vec<u64>,
) -> Result<DebugLocation> {
    match (metadata.node(node, record)?, &record[..]) {
        (LOCATION, &[_, line, column, scope, inlined_at, ..]) => Ok(DebugLocation {
            line: line as u32,
            column: column as u32,
            scope: MetadataId(scope as u32),
            inlined_at: MetadataId::optional(inlined_at),
        }),
        _ => Err(damaged!("an inlined call has no location")),
    }
}

//! One function's routines, scopes, variables and points, numbered as translation meets them.

use brine_middle::debug::{Key, Point, Record, Routine, Scope, SourceFunction, Variable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Described, Describer, MAX_CHAIN, Node, code};
use crate::body::DebugLocation;
use crate::error::{Result, damaged, ensure};
use crate::module::constants::ValueId;
use crate::module::metadata::{Metadata, MetadataId};

pub struct FunctionDescriber<'m, 'a> {
    describer: Describer<'m, 'a>,
    function: SourceFunction<'a>,
    /// Each scope's number, and the file that its lines are in.
    scopes: FxHashMap<MetadataId, (u32, Key)>,
    variables: FxHashMap<MetadataId, u32>,
}

impl<'m, 'a> FunctionDescriber<'m, 'a> {
    pub fn new(
        metadata: Metadata<'m, 'a>,
        described: &'m Described,
        subprogram: MetadataId,
    ) -> Result<Self> {
        let mut this = FunctionDescriber {
            describer: Describer::new(metadata, described),
            function: SourceFunction::default(),
            scopes: FxHashMap::default(),
            variables: FxHashMap::default(),
        };
        this.scope(subprogram)?;
        Ok(this)
    }

    pub fn finish(self) -> Result<Key> {
        let Routine { file, line, .. } = self.function.routines[0];
        let described = self.describer.described;
        let key = self.describer.finish(Record::Function(self.function))?;
        described.written().declarations.insert(key, (file, line));
        Ok(key)
    }

    pub fn add_point(
        &mut self,
        DebugLocation { line, column, scope, .. }: DebugLocation,
    ) -> Result<u32> {
        let (scope, file) = self.scope(scope)?;
        self.function.points.push(Point { scope, file, line, column });
        Ok(self.function.points.len() as u32 - 1)
    }

    /// A variable's number and size.
    pub fn variable(&mut self, id: MetadataId) -> Result<(u32, u32)> {
        if let Some(&index) = self.variables.get(&id) {
            return Ok((index, self.function.variables[index as usize].size));
        }
        let node = self.describer.node(id)?;
        let [_, scope, name, file, line, ty, parameter, ..] = node.fields;
        let scope = MetadataId::optional(scope).filter(|_| node.code == code::LOCAL_VARIABLE);
        let ty = self.describer.summary(ty)?;
        let variable = Variable {
            name: self.describer.string(name)?,
            scope: self.scope(scope.ok_or_else(|| damaged!("a variable is malformed"))?)?.0,
            parameter: parameter as u32,
            file: self.describer.key(file)?.unwrap_or_default(),
            line: line as u32,
            ty: ty.map(|ty| ty.key),
            size: ty.map_or(0, |ty| ty.size),
        };
        let index = self.function.variables.len() as u32;
        self.function.variables.push(variable);
        self.variables.insert(id, index);
        Ok((index, variable.size))
    }

    pub fn location(&mut self, id: MetadataId) -> Result<DebugLocation> {
        let Node { code, fields: [_, line, column, scope, inlined_at, ..] } =
            self.describer.node(id)?;
        ensure!(code == code::LOCATION, "a location is malformed");
        Ok(DebugLocation {
            line: line as u32,
            column: column as u32,
            scope: MetadataId(scope as u32),
            inlined_at: MetadataId::optional(inlined_at),
        })
    }

    /// The operations of a `DIExpression`.
    pub fn expression(&mut self, id: MetadataId) -> Result<&[u64]> {
        ensure!(self.describer.node(id)?.code == code::EXPRESSION, "an expression is malformed");
        Ok(self.describer.record.get(1..).unwrap_or_default())
    }

    pub fn value(&mut self, id: MetadataId) -> Result<Option<ValueId>> {
        self.describer.metadata.value(id, &mut self.describer.record)
    }

    fn scope(&mut self, mut id: MetadataId) -> Result<(u32, Key)> {
        // Go outwards to a scope that is known, and add the others on the way back.
        let mut unknown = SmallVec::<[(MetadataId, u32, u64); 4]>::new();
        let mut outer = loop {
            if let Some(&known) = self.scopes.get(&id) {
                break known;
            }
            let node = self.describer.node(id)?;
            match (node.code, node.fields) {
                (code::SUBPROGRAM, _) => {
                    let routine = self.routine(&node)?;
                    let scope = self.add_scope(Scope::Routine(self.function.routines.len() as u32));
                    self.function.routines.push(routine);
                    self.scopes.insert(id, (scope, routine.file));
                }
                (code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE, [_, parent @ (1..), file, ..])
                    if unknown.len() < MAX_CHAIN =>
                {
                    unknown.push((id, node.code, file));
                    id = MetadataId((parent - 1) as u32);
                }
                _ => return Err(damaged!("a scope lies in no function")),
            }
        };
        for (id, code, file) in unknown.into_iter().rev() {
            if code == code::LEXICAL_BLOCK {
                outer.0 = self.add_scope(Scope::Within(outer.0));
            }
            outer.1 = self.describer.key(file)?.unwrap_or(outer.1);
            self.scopes.insert(id, outer);
        }
        Ok(outer)
    }

    fn add_scope(&mut self, scope: Scope) -> u32 {
        self.function.scopes.push(scope);
        self.function.scopes.len() as u32 - 1
    }

    fn routine(&mut self, node: &Node) -> Result<Routine<'a>> {
        const LOCAL_TO_UNIT: u64 = 1 << 2;
        const MAIN: u64 = 1 << 8;
        const NO_RETURN: u64 = 1 << 20;
        let describer = &mut self.describer;
        let [_, scope, name, linkage_name, file, line, ty, _, _, kind, _, flags, ..] = node.fields;
        let [_, _, types, ..] = if ty == 0 { [0; 17] } else { describer.operand(ty)?.fields };
        let result = describer.list(types)?.first().copied().unwrap_or(0);
        Ok(Routine {
            namespace: describer.key(scope)?,
            name: describer.string(name)?,
            linkage_name: describer.string(linkage_name)?,
            file: describer.key(file)?.unwrap_or_default(),
            line: line as u32,
            result: describer.key(result)?,
            is_external: kind & LOCAL_TO_UNIT == 0,
            is_main: kind & MAIN != 0,
            never_returns: flags & NO_RETURN != 0,
        })
    }
}

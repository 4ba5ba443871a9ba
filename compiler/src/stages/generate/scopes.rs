//! Assembles each snippet in its [scope](crate::stages::load::scopes).
//!
//! Snippets without a scope share one object. The others follow their module's `global_asm!` in an
//! object of that module's own, which replaces the one that was made from the `global_asm!` alone.
//!
//! rustc cuts a crate into modules as it sees fit. An incremental build has one for each `mod`, and
//! cargo's release build joins those again unless the crate is large. Programs come to rely on
//! either. So a crate that only brine has made incremental is assembled as a whole, unless its
//! modules' names clash, and any other module by module. Where that fails, the other way is tried.
//! Each equals what LLVM does with some `-Ccodegen-units`.

use crate::assembly::Assembler;
use crate::assembly::batch::{AssembledBatch, Batch, assemble_all};
use crate::assembly::syntax::snippet_sections;
use crate::assembly::text::{assigned_names, macro_names, possible_symbols};
use crate::program::linkage::is_definition;
use crate::program::{ModuleAssembly, Program, Role, Scaffold};
use crate::services::AssemblyError;
use brine_backend_common::assembly::{Snippet, split_at_symbol};
use brine_linker::{Binding, Definition, Link, Object, Symbol, SymbolValue};
use brine_middle::SymbolId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A batch, as part of the program. The last three fields are as in a [`ModuleAssembly`].
pub struct BoundBatch {
    pub batch: AssembledBatch,
    /// The units whose text it holds, in order. Snippets without a scope have none.
    pub units: Vec<usize>,
    pub roles: Vec<Role>,
    pub aliased: Vec<SymbolId>,
    pub shared: Vec<(usize, SymbolId)>,
}

/// The unique number of the snippet at fault, and what is wrong.
pub type Fault = (usize, AssemblyError);

/// What is to be assembled into one object.
struct Group<'s> {
    units: Vec<usize>,
    /// At least one.
    snippets: Vec<&'s Snippet>,
}

pub struct Scopes<'s, 'a> {
    pub program: &'s Program<'a>,
    pub link: &'s Link<'a>,
    pub assembler: Assembler<'s>,
}

impl<'s, 'a> Scopes<'s, 'a> {
    /// `snippets` are in the order of their unique numbers, and `position` gives LLVM's order.
    pub fn assemble<K: Ord>(
        &self,
        snippets: &[Snippet],
        position: impl Fn(&Snippet) -> K,
    ) -> Result<Vec<BoundBatch>, Fault> {
        let program = self.program;
        let (mut plain, mut of_crates) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for snippet in snippets {
            match program.unit_of_scope(snippet.scope) {
                Some(unit) => of_crates.entry(program.units[unit].owner).or_default().push(snippet),
                None => plain.push(snippet),
            }
        }
        let chunks = plain.chunks(snippet_sections(program.platform).limit);
        let plain = chunks.map(|chunk| Group { units: Vec::new(), snippets: chunk.to_vec() });
        // For the plain snippets and then for each crate: the groups to try first, and the others.
        let (mut first, mut second) = (vec![plain.collect()], vec![Vec::new()]);
        for (owner, mut snippets) in of_crates {
            snippets.sort_by_key(|snippet| position(snippet));
            let prefers_whole = program.crates[owner].is_split && !self.may_clash(owner, &snippets);
            let (apart, whole) =
                (self.apart(&snippets), Vec::from_iter(self.whole(owner, snippets)));
            let joins = prefers_whole && !whole.is_empty();
            let (preferred, other) = if joins { (whole, apart) } else { (apart, whole) };
            first.push(preferred);
            second.push(other);
        }

        let outcomes = self.attempt(&first);
        for (outcome, other) in outcomes.iter().zip(&mut second) {
            if outcome.as_ref().is_ok_and(|all| !all.iter().any(|it| self.lacks_sibling(it))) {
                other.clear();
            }
        }
        let mut bound = Vec::new();
        for ((outcome, retried), other) in
            outcomes.into_iter().zip(self.attempt(&second)).zip(&second)
        {
            // If both fail, a single module's error is the one that says more.
            let is_better = |group: &Group| retried.is_ok() || group.units.len() == 1;
            bound.extend(if other.first().is_some_and(is_better) { retried? } else { outcome? });
        }
        refuse_shared_labels(program, &bound)?;
        Ok(bound)
    }

    /// A group for each module.
    fn apart<'g>(&self, snippets: &[&'g Snippet]) -> Vec<Group<'g>> {
        let mut of_units = BTreeMap::<_, Vec<_>>::new();
        for &snippet in snippets {
            of_units.entry(self.program.unit_of_scope(snippet.scope)).or_default().push(snippet);
        }
        of_units
            .into_iter()
            .map(|(unit, snippets)| Group { units: Vec::from_iter(unit), snippets })
            .collect()
    }

    /// One group for a crate, unless it has only one module with text, or two set the same constant.
    /// Which of them would win depends on rustc's order of the modules, and that is not known here.
    fn whole<'g>(&self, owner: usize, snippets: Vec<&'g Snippet>) -> Option<Group<'g>> {
        let mut constants = FxHashSet::default();
        let symbols = self.assemblies_of(owner).flat_map(|assembly| &assembly.text.object.symbols);
        let agree = symbols
            .filter(|symbol| {
                matches!(symbol.value, SymbolValue::Absolute(_)) && !symbol.name.is_empty()
            })
            .all(|symbol| constants.insert(&symbol.name));
        let scoped =
            snippets.iter().filter_map(|snippet| self.program.unit_of_scope(snippet.scope));
        let mut units: Vec<_> = self.assemblies_of(owner).map(|it| it.unit).chain(scoped).collect();
        units.sort_unstable();
        units.dedup();
        (agree && units.len() > 1).then_some(Group { units, snippets })
    }

    /// Whether joining could change a text's meaning without an error: it gives a value to a name
    /// that another module's `global_asm!` sets too, or uses the name of that module's macro, which
    /// may also be a mnemonic. A `.L` name or a register's is in no symbol table, so the text is read.
    fn may_clash(&self, owner: usize, snippets: &[&Snippet]) -> bool {
        let (program, platform) = (self.program, self.program.platform);
        let units = self.assemblies_of(owner).map(|it| it.unit);
        let modules =
            Vec::from_iter(units.map(|unit| (unit, program.units[unit].module.assembly())));
        let (mut setters, mut macros) = (FxHashMap::default(), FxHashMap::default());
        for &(unit, text) in &modules {
            setters.extend(assigned_names(text, platform).into_iter().map(|name| (name, unit)));
            macros.extend(macro_names(text, platform).into_iter().map(|name| (name, unit)));
        }
        let snippets =
            snippets.iter().filter_map(|it| Some((program.unit_of_scope(it.scope)?, &*it.text)));
        modules.iter().copied().chain(snippets).any(|(unit, text)| {
            let is_foreign = |definer: Option<&usize>| definer.is_some_and(|&it| it != unit);
            assigned_names(text, platform).iter().any(|name| is_foreign(setters.get(name)))
                || possible_symbols(text).any(|word| is_foreign(macros.get(word)))
        })
    }

    fn assemblies_of(
        &self,
        owner: usize,
    ) -> impl Iterator<Item = &'s ModuleAssembly<'a>> + use<'s, 'a> {
        let program = self.program;
        let (all, owner_of) =
            (&program.assemblies, |it: &ModuleAssembly| program.units[it.unit].owner);
        all[all.partition_point(|it| owner_of(it) < owner)
            ..all.partition_point(|it| owner_of(it) <= owner)]
            .iter()
    }

    /// Whether it uses a name that only the `global_asm!` of another module of its crate defines.
    fn lacks_sibling(&self, bound: &BoundBatch) -> bool {
        let [unit] = bound.units[..] else { return false };
        let is_missing = |it: &&Symbol| {
            it.value == SymbolValue::Undefined
                && self.link.definition(&it.name) == Definition::Undefined
        };
        bound.batch.object.symbols.iter().filter(is_missing).any(|missing| {
            let siblings = self.assemblies_of(self.program.units[unit].owner);
            let mut symbols = siblings.flat_map(|assembly| &assembly.text.object.symbols);
            symbols.any(|symbol| is_local_definition(symbol) && symbol.name == missing.name)
        })
    }

    /// Assembles all the groups in one run. Each list of them succeeds or fails as a whole.
    fn attempt(&self, lists: &[Vec<Group>]) -> Vec<Result<Vec<BoundBatch>, Fault>> {
        let (plans, batches): (Vec<_>, _) =
            lists.iter().flatten().map(|group| self.plan(group)).unzip();
        let mut results = plans.into_iter().zip(assemble_all(
            batches,
            &self.assembler,
            self.program.backend.dwarf(),
        ));
        let of_list = |groups: &Vec<Group>| {
            let bound = groups.iter().zip(results.by_ref()).map(|(group, (plan, batch))| {
                batch.and_then(|batch| self.bind(group, plan, batch)).map_err(|error| {
                    (error.first_text().unwrap_or(group.snippets[0].unique), error)
                })
            });
            bound.collect::<Vec<_>>().into_iter().collect()
        };
        lists.iter().map(of_list).collect()
    }

    fn plan(&self, group: &Group) -> (Plan<'s, 'a>, Batch<'s>) {
        let (program, mut plan) = (self.program, Plan::default());
        let mut batch = Batch {
            snippets: group.snippets.iter().copied().cloned().collect(),
            ..Batch::default()
        };
        let (mut first_section, mut texts) = (0, FxHashMap::<_, String>::default());
        for snippet in &group.snippets {
            texts
                .entry(program.unit_of_scope(snippet.scope))
                .or_default()
                .extend([&snippet.text, "\n"]);
        }
        for &unit in &group.units {
            let snippets = texts.get(&Some(unit)).map_or("", String::as_str);
            let scaffold =
                Scaffold::for_batch(&program.units[unit].module, snippets, &mut first_section);
            batch.modules.push(scaffold.text());
            batch.folder = program.crates[program.units[unit].owner].folder.as_deref();
            plan.scaffolds.push(scaffold);
            if group.units.len() > 1 {
                let globals = program.units[unit].module.globals().iter();
                batch.declared.extend(globals.filter(|it| !is_definition(it)).map(|it| it.name));
            }
        }
        // A text may quote a name or build another from it. Plain texts cannot, and keep their
        // placeholders, since the local names of their many modules may clash.
        for snippet in group.snippets.iter().filter(|_| !group.units.is_empty()) {
            let mut rest = &*snippet.text;
            while let Some((_, id, after)) = split_at_symbol(rest) {
                rest = after;
                // `@` would start a version.
                let name = program.symbols().get(id.index()).map(|symbol| symbol.name);
                if let Some(name) = name.filter(|name| !name.is_empty() && !name.contains('@'))
                    && *plan.operands.entry(name).or_insert(id) == id
                {
                    batch.names.insert(id, name);
                }
            }
        }
        (plan, batch)
    }

    fn bind(
        &self,
        group: &Group,
        plan: Plan<'s, 'a>,
        mut batch: AssembledBatch,
    ) -> Result<BoundBatch, AssemblyError> {
        refuse_hidden_rules(group, &batch)?;
        let (program, object) = (self.program, &mut batch.object);
        let (mut roles, mut aliased) = (vec![Role::Own; object.sections.len()], Vec::new());
        // What an undefined name means, unless the linker can find it by that name.
        let mut meanings = FxHashMap::default();
        for (&unit, scaffold) in group.units.iter().zip(&plan.scaffolds) {
            let assembly = program.assembly_of(unit);
            let (own_roles, renamings) = scaffold.take_down(object);
            let earlier = assembly.map_or(&[][..], |assembly| &assembly.text.renamings);
            if let Some(late) = renamings.iter().find(|renaming| !earlier.contains(renaming)) {
                let what = format!("only a `global_asm!` can give `{}` another meaning", late.old);
                return Err(AssemblyError::unsupported(what, None));
            }
            for (role, own) in roles.iter_mut().zip(own_roles).filter(|(_, own)| *own != Role::Own)
            {
                *role = own;
            }
            // rustc marks the `sym` operands of a `global_asm!` as used, even those in its macros.
            let globals =
                program.units[unit].module.globals().iter().zip(&program.units[unit].symbols);
            let used = globals.filter(|(global, _)| global.is_used && global.linkage.is_local());
            meanings.extend(used.map(|(global, &id)| (global.name, id)));
            if let Some(ModuleAssembly { text, shared, aliased: own, .. }) = assembly {
                meanings.extend(
                    shared.iter().map(|&(index, id)| (&*text.object.symbols[index].name, id)),
                );
                aliased.extend(own);
            }
        }
        self.refuse_shadowing(&group.units, object)?;
        meanings.extend(plan.operands);
        let undefined =
            object.symbols.iter().enumerate().filter(|(_, it)| it.value == SymbolValue::Undefined);
        let mut shared: Vec<_> = undefined
            .filter_map(|(index, symbol)| Some((index, *meanings.get(&*symbol.name)?)))
            .collect();
        shared.extend(self.declared_labels(&group.units, object)?);
        Ok(BoundBatch { batch, units: group.units.clone(), roles, aliased, shared })
    }

    /// Fails if joining modules lets a local label of one hide a definition of the crate's Rust. LLVM
    /// accepts both only in separate codegen units.
    fn refuse_shadowing(&self, units: &[usize], object: &Object) -> Result<(), AssemblyError> {
        let (program, &[first, _, ..]) = (self.program, units) else { return Ok(()) };
        let is_of_crate = |symbol: &&Symbol| {
            let export = program.as_export(&symbol.name);
            export.is_some_and(|it| program.owner(it.symbol) == program.units[first].owner)
        };
        match object.symbols.iter().filter(|it| is_local_definition(it)).find(is_of_crate) {
            Some(label) => Err(ambiguous_label(&label.name)),
            None => Ok(()),
        }
    }

    /// The object's local symbols that the modules declare, each with the declaration's symbol.
    fn declared_labels(
        &self,
        units: &[usize],
        object: &Object,
    ) -> Result<Vec<(usize, SymbolId)>, AssemblyError> {
        let locals = object.symbols.iter().enumerate().filter(|(_, it)| is_local_definition(it));
        let locals: FxHashMap<_, _> =
            locals.map(|(index, symbol)| (&*symbol.name, index)).collect();
        let mut labels = Vec::new();
        for unit in units.iter().map(|&unit| &self.program.units[unit]) {
            for (global, &id) in unit.module.globals().iter().zip(&unit.symbols) {
                let Some(&index) = locals.get(global.name).filter(|_| !is_definition(global))
                else {
                    continue;
                };
                // Only a label of the module's own `global_asm!` is known early enough to get a symbol
                // of its own. Any other takes over that of the name, which must be free.
                if self.program.named(global.name) == Some(id)
                    && self.link.definition(global.name) != Definition::Undefined
                {
                    return Err(ambiguous_label(global.name));
                }
                labels.push((index, id));
            }
        }
        Ok(labels)
    }
}

/// What is needed to make sense of a group's object.
#[derive(Default)]
struct Plan<'s, 'a> {
    /// One for each unit.
    scaffolds: Vec<Scaffold<'s, 'a>>,
    /// The `sym` operands that go by their real names.
    operands: FxHashMap<&'s str, SymbolId>,
}

/// Fails if a snippet has unwind rules although its function was compiled not to expect any.
fn refuse_hidden_rules(group: &Group, batch: &AssembledBatch) -> Result<(), AssemblyError> {
    let with_rules = batch.code().filter(|(_, code)| !code.frame.is_empty());
    let with_rules = FxHashSet::from_iter(with_rules.map(|(unique, _)| unique));
    let hidden = group.snippets.iter().find(|it| !it.uses_stack && with_rules.contains(&it.unique));
    hidden.map_or(Ok(()), |snippet| {
        let what = "a `.cfi_` directive comes from a macro or a file; remove `options(nostack)`";
        Err(AssemblyError::unsupported(what, Some(snippet.unique)))
    })
}

/// Fails if labels of two objects have taken over the symbol of one name.
fn refuse_shared_labels(program: &Program, batches: &[BoundBatch]) -> Result<(), Fault> {
    let mut owners = FxHashMap::default();
    for (position, BoundBatch { batch, shared, .. }) in batches.iter().enumerate() {
        for &(index, id) in shared {
            if is_local_definition(&batch.object.symbols[index])
                && *owners.entry(id).or_insert(position) != position
            {
                let (unique, _) = batch.code().next().expect("a batch has a snippet");
                return Err((unique, ambiguous_label(program.symbol(id).name)));
            }
        }
    }
    Ok(())
}

fn ambiguous_label(name: &str) -> AssemblyError {
    let what = format!(
        "Rust declares `{name}`, which is both a local label of an `asm!` and defined elsewhere; \
         give the label a name of its own"
    );
    AssemblyError::unsupported(what, None)
}

fn is_local_definition(symbol: &Symbol) -> bool {
    symbol.binding == Binding::Local
        && symbol.value != SymbolValue::Undefined
        && !symbol.name.is_empty()
}

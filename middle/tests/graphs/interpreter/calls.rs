//! Calls, their promises, and unwinding.
//!
//! Each call in progress has an [`Activation`], with what the call site and the callee promise.
//! Every access is checked against all of them. An argument gets a provenance of its own, which
//! tells the accesses that are made through it from the others.

use super::memory::{Span, State, Use, symbol_at};
use super::outcome::{Action, Event};
use super::value::{Lane, Tag, Value};
use super::{Ending, Machine, Rules, Run, Stop, undefined};
use brine_middle::*;
use smallvec::SmallVec;

const MAX_DEPTH: usize = 200;

pub struct Activation {
    effects: Effects,
    /// That of the Invoke, if it is one.
    handler: Option<Handler>,
    arguments: Vec<Argument>,
    /// Objects from this one on are the call's own.
    first_object: usize,
    /// The state of memory on entry.
    began: usize,
}

/// An argument that has a provenance.
struct Argument {
    tag: Tag,
    object: Option<usize>,
    facts: PointerFacts,
    is_untouched: bool,
    is_result: bool,
    /// It is a result that the call may write, so its bytes are poison on entry and after unwinding.
    is_poisoned: bool,
    /// The dereferenceable bytes.
    span: Option<Span>,
    /// With `no_alias`: for each byte of the object, a set of the three marks below.
    marks: Vec<u8>,
}

const THROUGH_IT: u8 = 1;
const OTHERWISE: u8 = 2;
const WRITTEN: u8 = 4;

/// The results, or `None` if the callee unwinds.
pub type Returned = Option<Vec<Value>>;

impl Machine<'_> {
    pub(super) fn call_from_outside(&mut self, arguments: Vec<Value>) -> Run<Returned> {
        let function = &self.program.code(self.input.function).expect("a function").graph.function;
        let site = Call::new(function.signature.clone(), Effects::ANY);
        let target = self.memory.address(self.input.function, self.word);
        self.call(&site, self.input.catches.then_some(Handler::Catch), target, arguments)
    }

    pub(super) fn call(
        &mut self,
        site: &Call,
        handler: Option<Handler>,
        target: Lane,
        mut arguments: Vec<Value>,
    ) -> Run<Returned> {
        if self.stack.len() == MAX_DEPTH {
            return Err(Stop::Ended(Ending::TooLong));
        }
        let target = self.rely_on(target, "a callee")?;
        if let Some(results) = self.call_arithmetic_helper(target, site, &arguments)? {
            return Ok(Some(results));
        }
        if let Some(kind) = site.heap {
            return self.call_heap(kind, &arguments).map(Some);
        }
        let code = symbol_at(target).and_then(|symbol| self.program.code(symbol));
        let function = code.map(|code| &code.graph.function);
        if function.is_some_and(|function| !site.signature.passes_like(&function.signature)) {
            return undefined("a call has the wrong signature");
        }
        let first_object = self.memory.objects.len();
        let mut promised = Vec::new();
        for (position, (value, param)) in
            arguments.iter_mut().zip(&site.signature.params).enumerate()
        {
            if let Passing::ByValue { size, align } = param.passing {
                let source = self.access(value[0], size.into(), Align::BYTE, Use::Read)?;
                let copy = self.allocate(size.into(), align, State::InUse)?;
                self.memory.write(&self.memory.whole(copy), self.memory.read(&source));
                value[0] = self.memory.pointer_to(copy, self.word);
            } else if param.ty == self.word && self.rules != Rules::Machine {
                promised.extend(self.pass(&mut value[0], position, site, function)?);
            }
        }
        let effects = function.map_or(site.effects, |it| it.effects.intersect(site.effects));
        let began = self.memory.now();
        for result in promised.iter().filter(|it| it.is_poisoned) {
            let mut others = promised.iter().filter(|it| it.tag != result.tag && it.facts.no_alias);
            let overlaps = |other: &Argument| match (&result.span, &other.span) {
                (Some(a), Some(b)) => {
                    a.object == b.object
                        && a.range.start < b.range.end
                        && b.range.start < a.range.end
                }
                _ => false,
            };
            self.require(!others.any(overlaps), "a result overlaps a `no_alias` argument")?;
        }
        self.stack.push(Activation { effects, handler, arguments: promised, first_object, began });
        let returned = match code {
            Some(code) => self.run_body(code, arguments)?,
            None => self.call_outside(target, site, arguments)?,
        };
        self.leave(&returned)?;
        Ok(returned)
    }

    /// An allocation that never fails, or its end. Neither is observed.
    fn call_heap(&mut self, kind: HeapCall, arguments: &[Value]) -> Run<Vec<Value>> {
        if kind == HeapCall::Free {
            let span = self.access(arguments[0][0], 0, Align::BYTE, Use::Free)?;
            self.require(span.range.start == 0, "it frees the middle of an object")?;
            self.memory.objects[span.object].state = State::Freed;
            return Ok(Vec::new());
        }
        let size = arguments.iter().map(|factor| factor[0].bits()).product();
        let align = Align::new(2 * u64::from(self.word.bytes()));
        let object = self.allocate(size, align, State::InUse)?;
        if kind == HeapCall::Calloc {
            // The zeros are no change, since the bytes did not exist before.
            self.memory.objects[object].bytes.fill(Default::default());
        }
        Ok(vec![self.memory.pointer_to(object, self.word).into()])
    }

    /// Checks what is promised of a word on entry, and gives it a provenance of its own.
    fn pass(
        &mut self,
        pointer: &mut Lane,
        position: usize,
        site: &Call,
        callee: Option<&Function>,
    ) -> Run<Option<Argument>> {
        let mut facts = callee.map_or(PointerFacts::default(), |it| it.pointers[position]);
        facts.no_alias |= site.no_alias.contains(position);
        facts.read_only |= site.read_only.contains(position);
        facts.no_capture |= site.no_capture.contains(position);
        facts.ignores_address |= site.ignores_address.contains(position);
        let signature = callee.map_or(&site.signature, |it| &it.signature);
        let is_result = signature.params[position].passing == Passing::ResultAddress;

        facts.no_free |= is_result;
        let is_untouched = site.untouched.contains(position);
        let most = callee.map_or(site.effects, |it| it.effects.intersect(site.effects)).arguments;
        let is_poisoned = is_result
            && facts.no_alias
            && most == Access::Write
            && !facts.read_only
            && !is_untouched;

        let object = self.memory.home_of(*pointer, self.word);
        let base = object.map_or(0, |object| self.memory.objects[object].base);
        if facts.align != Align::BYTE
            && (pointer.value.poison != 0
                || !(pointer.bits() | base).is_multiple_of(facts.align.bytes()))
        {
            *pointer = self.poison(self.word);
        }
        let size = facts.dereferenceable.into();
        let span = (size != 0).then(|| self.locate(*pointer, size)).transpose()?;
        if let Some(span) = span.as_ref().filter(|_| is_result && facts.no_alias) {
            let is_writable = self.memory.objects[span.object].state == State::InUse;
            self.require(is_writable, "a result cannot be written")?;
            if is_poisoned {
                self.forget(span);
            }
        }
        let parent = pointer.provenance(self.word);
        if parent == Tag::NONE || pointer.value.poison != 0 {
            return Ok(None);
        }
        let (tag, object) = (self.memory.derive(parent)?, self.memory.object_of(parent).or(object));
        *pointer = pointer.with_tag(tag, self.word);
        let mut marks = Vec::new();
        if let Some(object) = object.filter(|_| facts.no_alias) {
            marks.resize(self.memory.objects[object].bytes.len(), 0);
            span.iter().for_each(|span| marks[span.range.clone()].fill(THROUGH_IT));
        }
        Ok(Some(Argument { tag, object, facts, is_untouched, is_result, is_poisoned, span, marks }))
    }

    fn leave(&mut self, returned: &Returned) -> Run {
        let call = self.stack.pop().expect("a call is in progress");
        self.require(returned.is_none() || call.effects.may_return, "a `noreturn` call returns")?;
        for object in call.first_object..self.memory.objects.len() {
            self.memory.objects[object].state = State::Freed;
        }
        for argument in &call.arguments {
            if argument.facts.no_capture {
                let lanes = returned.iter().flatten().flatten().chain(&self.kept);
                let is_captured = lanes
                    .flat_map(|lane| lane.tags)
                    .any(|tag| self.memory.is_derived(tag, argument.tag))
                    || self.memory.holds_pointer(argument.tag, call.began, call.first_object);
                self.require(!is_captured, "a `no_capture` argument outlives its call")?;
            }
            if returned.is_none() && argument.is_poisoned {
                argument.span.iter().for_each(|span| self.forget(span));
            }
        }
        Ok(())
    }

    pub(super) fn keep_promises(&mut self, tag: Tag, span: &Span, how: Use) -> Run {
        let memory = &self.memory;
        if memory.objects[span.object].state == State::Constant {
            let mut arguments = self.stack.iter().flat_map(|call| &call.arguments);
            let is_writable =
                arguments.any(|it| it.facts.writable && memory.is_derived(tag, it.tag));
            return self.require(!is_writable, "a `writable` argument points to constant data");
        }
        let needed = if how == Use::Read { Access::Read } else { Access::Write };
        let mut is_doubtful = false;
        for call in self.stack.iter_mut().filter(|call| span.object < call.first_object) {
            let (mut is_through_any, mut is_given) = (false, false);
            for argument in &mut call.arguments {
                let facts = argument.facts;
                let mut is_through = memory.is_derived(tag, argument.tag);
                is_through_any |= is_through;
                if is_through && argument.is_untouched {
                    return undefined("an `untouched` argument is accessed");
                } else if is_through && facts.read_only && how != Use::Read {
                    return undefined("a `read_only` argument is written");
                } else if argument.object != Some(span.object) {
                    continue;
                }
                is_given = true;
                if how == Use::Free && facts.no_free && argument.span.is_some() {
                    return undefined("a `no_free` argument is freed");
                } else if !facts.no_alias {
                    continue;
                }
                // A pointer to any exposed object may stand for this one, if that has escaped. Not
                // every escape is recorded, since a phase may delete one that nothing depends on.
                if !is_through && memory.object_of(tag).is_none() && !facts.read_only {
                    is_doubtful |= !memory.is_exposed(argument.tag);
                    is_through = true;
                }
                let is_written = how != Use::Read || is_through && facts.writable;
                let mark = if is_through { THROUGH_IT } else { OTHERWISE }
                    | if is_written { WRITTEN } else { 0 };
                for marks in &mut argument.marks[span.range.clone()] {
                    *marks |= mark;
                    if *marks == THROUGH_IT | OTHERWISE | WRITTEN {
                        return undefined("a `no_alias` argument has an alias");
                    }
                }
            }
            let Effects { arguments, other, .. } = call.effects;
            let allowed = match (is_through_any, is_given) {
                (true, _) => arguments,
                (false, true) => arguments.max(other),
                (false, false) => other,
            };
            if needed > allowed {
                return undefined(format!("a call's effects do not allow a {needed:?}"));
            }
        }
        if is_doubtful { self.doubt("a `no_alias` argument may not be exposed") } else { Ok(()) }
    }

    /// What is promised of the arguments that a value's bytes come from.
    fn arguments_in(&self, lane: Lane) -> SmallVec<[&Argument; 4]> {
        let has = |it: &&Argument| lane.tags.iter().any(|&tag| self.memory.is_derived(tag, it.tag));
        let arguments = self.stack.iter().flat_map(|call| &call.arguments);
        arguments.filter(|it| it.facts.ignores_address || it.is_result).filter(has).collect()
    }

    /// Notes that something depends on the addresses in `lane`, except on how they lie to `other`.
    /// Returns whether that breaks an `ignores_address`.
    pub(super) fn observe(&mut self, lane: Lane, other: Lane) -> Run<bool> {
        if !lane.has_origin() {
            return Ok(false);
        }
        let mut promised = self.arguments_in(lane);
        promised.retain(|it| {
            self.memory.object_of(it.tag).is_some()
                && !self.memory.is_derived(other.tags[0], it.tag)
        });
        let (is_promised, is_broken) =
            (!promised.is_empty(), promised.iter().any(|it| it.facts.ignores_address));
        drop(promised);
        if is_promised {
            self.doubt("it observes an address that a caller may change")?;
        }
        Ok(is_broken)
    }

    pub(super) fn record(&mut self, action: Action, values: &[Value]) -> Run {
        let is_allowed = self.stack.iter().all(|call| call.effects.hidden);
        self.require(is_allowed, "a `nohidden` call can be observed")?;
        self.events.push(Event(action, self.seen(values)));
        Ok(())
    }

    /// The unwinder's first pass, which looks for a handler and runs no pad.
    pub(super) fn raise(&mut self) -> Run<Returned> {
        for call in self.stack.iter().rev() {
            self.require(call.effects.may_unwind, "an exception meets a `nounwind` call")?;
            if matches!(call.handler, Some(Handler::Catch | Handler::Filter)) {
                return Ok(None);
            }
        }
        Err(Stop::Ended(Ending::Aborts))
    }

    /// Ends the run without leaving any of the calls in progress.
    pub(super) fn diverge<T>(&self, ending: Ending) -> Run<T> {
        let is_allowed = self.stack.iter().all(|call| call.effects.may_diverge);
        self.require(is_allowed, "a `nodiverge` call neither returns nor unwinds")?;
        Err(Stop::Ended(ending))
    }
}

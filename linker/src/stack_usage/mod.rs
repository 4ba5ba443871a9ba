//! `--stack-usage`: how deep the stack can get from the entry point and from each handler.
//!
//! The call graph is that of the live sections and their relocations. The compiler states the frames
//! and the calls of its own functions. Those of other machine code are read from its instructions, or
//! on x86-64 from its call-frame information. A function's depth is then the most, over its calls, of
//! what it has on the stack there and the callee's depth. What cannot be followed is a [`Gap`], and
//! makes the figure a lower bound.

mod call_frames;
mod call_graph;
mod returns;
mod walk;

use crate::elf::ElfGraph;
use call_graph::{CallGraph, Function, Role};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

/// What the compiler knows of its object's use of the stack.
#[derive(Clone, Debug, Default)]
pub struct StackFrames {
    /// The most bytes that the processor itself pushes when it enters a handler.
    pub exception_frame: u64,
    /// What a thunk has on the stack on its way to a far function.
    pub thunk: u64,
    pub frames: Vec<StackFrame>,
}

/// A function that has a section to itself.
#[derive(Clone, Debug)]
pub struct StackFrame {
    /// An index into [`Object::sections`](crate::Object::sections).
    pub section: u32,
    /// The most that it has on the stack, its return address included.
    pub bytes: u64,
    /// Its calling convention is that of an interrupt.
    pub is_handler: bool,
    /// Offsets in the section. A call that has no relocation goes through a pointer.
    pub calls: Vec<Range<u32>>,
    /// These are made once the frame is gone.
    pub tail_calls: Vec<Range<u32>>,
    /// Whether it has a return of its own.
    pub has_return: bool,
    /// Each `asm!`.
    pub assembly: Vec<Range<u32>>,
}

/// Why a function may need more than is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gap {
    Recursion,
    IndirectCall,
    /// With nothing on the stack, to a value that is not its own. Start-up code may do so.
    SetsStack,
    MovesStack,
    LeavesBytes,
    RunsOn,
    /// A gap only where nothing has called the code.
    Returns,
    /// A return from an exception, which is a gap only in what the entry leads to.
    Resumes,
    /// A return to an address that is not the caller's.
    Redirects,
    GrowsInLoop,
    Assembly,
    Undescribed,
    OutsideImage,
}

impl Gap {
    fn text(self) -> &'static str {
        match self {
            Gap::Recursion => "recursion",
            Gap::IndirectCall => "a call through a pointer",
            Gap::SetsStack | Gap::MovesStack => "a computed stack pointer",
            Gap::LeavesBytes => "a return that leaves bytes on the stack",
            Gap::RunsOn => "code that runs into data or off its section",
            Gap::Returns | Gap::Resumes => "a return from start-up code",
            Gap::Redirects => "a return to another address",
            Gap::GrowsInLoop => "a loop that grows the stack",
            Gap::Assembly => "assembly",
            Gap::Undescribed => "machine code whose frame or calls are not described",
            Gap::OutsideImage => "a call of code outside the image",
        }
    }
}

/// The deepest that a function and its callees get.
#[derive(Clone, Copy, Default)]
struct Depth {
    bytes: u64,
    /// The callee by which that is reached.
    via: Option<usize>,
}

/// `compiled` is the object that `frames` are about. Garbage has been collected.
pub fn report(graph: &ElfGraph, compiled: u32, frames: &StackFrames) -> String {
    let CallGraph { mut functions } = CallGraph::new(graph, compiled, frames);
    let depths = depths(&mut functions);
    let file = graph.options.output.file_name().unwrap_or_default().to_string_lossy();
    // Cargo's file for a program ends in a hash.
    let name = file.rsplit_once('-').filter(|it| it.1.len() == 16).map_or(&*file, |it| it.0);
    let mut text = format!("Stack usage of {name}, in bytes\n");
    let those = |role: Role| {
        let mut found: Vec<_> =
            (0..functions.len()).filter(|&at| functions[at].role == role).collect();
        found.sort_by_key(|&at| (std::cmp::Reverse(depths[at].bytes), &functions[at].name));
        found
    };
    let kinds = [(Role::Entry, "entry", 0), (Role::Handler, "handler", frames.exception_frame)];
    for (role, title, pushed) in kinds {
        for root in those(role) {
            let (gaps, total) = (gaps(&functions, root), pushed + depths[root].bytes);
            let bound = if gaps.is_empty() { "at most" } else { "at least" };
            _ = writeln!(text, "\n{title} {}: {bound} {total}", functions[root].name);
            if pushed > 0 {
                _ = writeln!(text, "{pushed:8}  (pushed by the processor)");
            }
            for at in std::iter::successors(Some(root), |&at| depths[at].via) {
                let own =
                    depths[at].bytes - depths[at].via.map_or(0, |callee| depths[callee].bytes);
                _ = writeln!(text, "{own:8}  {}", functions[at].name);
            }
            for (gap, names) in gaps {
                _ = writeln!(text, "  not counted: {gap}, in");
                names.iter().for_each(|name| _ = writeln!(text, "{:10}{name}", ""));
            }
        }
    }
    let pointed_to = those(Role::PointedTo);
    if !pointed_to.is_empty() {
        text += "\nWhat a call through a pointer may add (+ marks a lower bound):\n";
    }
    for at in pointed_to {
        let mark = if gaps(&functions, at).is_empty() { ' ' } else { '+' };
        _ = writeln!(text, "{:8}{mark} {}", depths[at].bytes, functions[at].name);
    }
    text.trim_end().into()
}

/// A depth-first walk. A call of a function that is still open closes a cycle, and becomes a gap.
fn depths(functions: &mut [Function]) -> Vec<Depth> {
    let mut depths: Vec<_> =
        functions.iter().map(|it| Depth { bytes: it.bytes, via: None }).collect();
    let (mut is_met, mut is_done) = (vec![false; functions.len()], vec![false; functions.len()]);
    let mut roots: Vec<_> = (0..functions.len()).collect();
    roots.sort_by_key(|&at| functions[at].role);
    for root in roots {
        let mut open =
            Vec::from_iter((!std::mem::replace(&mut is_met[root], true)).then_some((root, 0)));
        while let Some(&mut (caller, ref mut next)) = open.last_mut() {
            let Some(&(held, callee)) = functions[caller].calls.get(*next) else {
                is_done[caller] = true;
                open.pop();
                continue;
            };
            if !std::mem::replace(&mut is_met[callee], true) {
                open.push((callee, 0));
                continue;
            }
            *next += 1;
            if !is_done[callee] {
                functions[caller].gaps.push(Gap::Recursion);
            } else if held + depths[callee].bytes > depths[caller].bytes {
                depths[caller] = Depth { bytes: held + depths[callee].bytes, via: Some(callee) };
            }
        }
    }
    depths
}

/// The gaps in all that `root` leads to, with the names of their functions.
fn gaps(functions: &[Function], root: usize) -> BTreeMap<&'static str, Vec<&str>> {
    let mut gaps = BTreeMap::<_, Vec<_>>::new();
    let mut is_met = vec![[false; 2]; functions.len()];
    // The start-up code, which sets the stack pointer, is what runs before any compiled function.
    let is_entry = functions[root].role == Role::Entry;
    let mut pending = vec![(root, is_entry)];
    while let Some((at, is_start_up)) = pending.pop() {
        let function = &functions[at];
        if std::mem::replace(&mut is_met[at][usize::from(is_start_up)], true) {
            continue;
        }
        let counts = |gap: &&Gap| match gap {
            Gap::SetsStack => !is_start_up,
            Gap::Resumes => is_entry,
            _ => true,
        };
        for gap in function.gaps.iter().filter(counts) {
            gaps.entry(gap.text()).or_default().push(&*function.name);
        }
        let stays = |callee: usize| is_start_up && !functions[callee].is_compiled;
        pending.extend(function.calls.iter().map(|&(_, callee)| (callee, stays(callee))));
    }
    for names in gaps.values_mut() {
        names.sort_unstable();
        names.dedup();
    }
    gaps
}

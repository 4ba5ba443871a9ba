//! The words that describe functions, parameters and calls. Defaults are left unsaid.

use super::mnemonic::words;
use crate::ir::*;

/// Attributes, each after a space.
#[derive(Default)]
pub(super) struct Attributes(pub String);

impl Attributes {
    pub fn flag(&mut self, is_set: bool, word: &str) {
        if is_set {
            self.0.push(' ');
            self.0.push_str(word);
        }
    }

    pub fn valued(&mut self, is_set: bool, word: &str, value: impl std::fmt::Display) {
        if is_set {
            self.flag(true, &format!("{word}({value})"));
        }
    }

    pub fn ratios(&mut self, word: &str, ratios: &[Ratio]) {
        let text = |ratio: &Ratio| match *ratio {
            Ratio::ZERO => "never".into(),
            _ if ratio.inverse() == Ratio::ZERO => "always".into(),
            _ => ratio.steps().to_string(),
        };
        self.valued(!ratios.is_empty(), word, list(ratios.iter().map(text)));
    }

    pub fn function(&mut self, function: &Function) {
        self.signature(&function.signature);
        self.effects(function.effects);
        self.valued(function.inline != Inline::Default, "inline", words(function.inline));
        self.flag(function.cold, "cold");
        self.ratios("heat", function.heat.as_slice());
        self.valued(function.opt_level != OptLevel::O3, "opt", words(function.opt_level));
        self.valued(function.word != Type::I64, "word", function.word);
        self.valued(
            function.features.0 != 0,
            "features",
            format_args!("{:#x}", function.features.0),
        );
        self.flag(function.hardening.no_jump_tables, "no_jump_tables");
        self.flag(function.hardening.marks_branch_targets, "marks_branch_targets");
        self.flag(function.hardening.signs_return, "signs_return");
        self.flag(function.hardening.signs_in_leaf, "signs_in_leaf");
        self.flag(function.hardening.signs_with_b_key, "signs_with_b_key");
        self.flag(function.frame_pointer == FramePointer::Always, "frame_pointer");
        self.flag(function.frame_pointer == FramePointer::NonLeaf, "non_leaf_frame_pointer");
        self.flag(function.no_builtins, "no_builtins");
        self.flag(function.no_red_zone, "no_red_zone");
        self.flag(!function.probe_stack, "no_probes");
        self.flag(function.no_unwind_table, "no_unwind_table");
        self.flag(function.has_own_section, "own_section");
        self.flag(function.deallocates, "deallocates");
        self.valued(function.align != Align::BYTE, "align", function.align.bytes());
    }

    pub fn call(&mut self, call: &Call) {
        self.signature(&call.signature);
        self.effects(call.effects);
        let sets = [
            (call.no_alias, "no_alias"),
            (call.read_only, "read_only"),
            (call.no_capture, "no_capture"),
            (call.ignores_address, "ignores_address"),
            (call.untouched, "untouched"),
        ];
        for (set, word) in sets {
            let members = (0..64).filter(|&position| set.contains(position));
            self.valued(set.0 != 0, word, list(members));
        }
        self.valued(call.inline != Inline::Default, "inline", words(call.inline));
        self.flag(call.cold, "cold");
        self.ratios("heat", call.heat.as_slice());
        self.flag(call.must_tail, "must_tail");
        self.flag(call.returns_twice, "returns_twice");
        call.heap.inspect(|&kind| self.valued(true, "heap", words(kind)));
        self.flag(call.sole_caller, "sole_caller");
        self.flag(call.sole_in_module, "sole_in_module");
        self.valued(call.all_calls != 0, "all_calls", call.all_calls);
        self.flag(call.bound, "bound");
        self.valued(call.depth != 0, "depth", call.depth);
    }

    pub fn asm(&mut self, asm: &InlineAsm) {
        self.valued(true, "template", format_args!("{:?}", asm.template));
        self.valued(true, "constraints", format_args!("{:?}", asm.constraints));
        self.valued(!asm.results.is_empty(), "results", list(&asm.results));
        self.flag(asm.intel_syntax, "intel");
        self.flag(asm.align_stack, "align_stack");
        self.flag(asm.may_unwind, "unwind");
        self.valued(!asm.features.is_empty(), "features", format_args!("{:?}", asm.features));
    }

    fn signature(&mut self, signature: &Signature) {
        self.valued(
            signature.convention != Convention::C,
            "convention",
            words(signature.convention),
        );
        self.valued(
            signature.fixed_params.is_some(),
            "variadic",
            signature.fixed_params.unwrap_or(0),
        );
    }

    fn effects(&mut self, effects: Effects) {
        if effects == Effects::PURE {
            return self.flag(true, "pure");
        }
        self.flag(!effects.may_unwind, "nounwind");
        self.flag(!effects.may_return, "noreturn");
        self.flag(!effects.may_diverge, "nodiverge");
        self.valued(effects.arguments != Access::Write, "arguments", words(effects.arguments));
        self.valued(effects.other != Access::Write, "other", words(effects.other));
        self.flag(!effects.hidden, "nohidden");
    }
}

/// Types in parentheses, each with its attributes. `pointers` may be shorter than `params`.
pub(super) fn params(params: &[Param], pointers: &[PointerFacts]) -> String {
    let described = params.iter().enumerate().map(|(position, param)| {
        let mut text = Attributes(param.ty.to_string());
        match param.passing {
            Passing::ByValue { size, align } => {
                text.valued(true, "by_value", list([size.into(), align.bytes()]))
            }
            Passing::ArrayStart(length) => {
                text.valued(true, "array_start", list([u64::from(length)]))
            }
            Passing::PairArrayStart(words) => {
                text.valued(true, "pair_array_start", list([u64::from(words)]))
            }
            Passing::WideStart(words) => text.valued(true, "wide_start", list([u64::from(words)])),
            passing => text.flag(passing != Passing::Plain, &words(passing)),
        }
        let facts = pointers.get(position).copied().unwrap_or_default();
        text.flag(facts.no_alias, "no_alias");
        text.flag(facts.writable, "writable");
        text.flag(facts.read_only, "read_only");
        text.flag(facts.no_capture, "no_capture");
        text.flag(facts.ignores_address, "ignores_address");
        text.valued(facts.align != Align::BYTE, "align", facts.align.bytes());
        text.valued(facts.dereferenceable != 0, "dereferenceable", facts.dereferenceable);
        text.flag(facts.no_free, "no_free");
        text.0
    });
    format!("({})", list(described))
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

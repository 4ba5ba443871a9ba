//! Checks the values of brine's own flags, and makes settings of them.

use super::options::CompilerOptions;
use super::{Args, did_you_mean};
use crate::settings::Settings;
use crate::{Error, Result};
use brine_compiler::{Bisect, Emit, EmitForm, RemarkFilter};
use std::path::Path;

impl Args {
    /// Brine's own flags. Emitted files go under `home` unless `--emit-dir` says otherwise.
    pub fn settings(&self, home: &Path) -> Result<Settings> {
        let typed = &self.options.compiler;
        let compiler = brine_compiler::Options {
            verify: typed.verify,
            emit: self.emit()?,
            bisect: typed.bisect.as_deref().map(parse_bisect).transpose()?,
            disabled_phases: typed.disabled_phases.clone(),
            pipeline: typed.pipeline.clone(),
            remarks: self.remarks()?,
            explain: self.explained(),
            stack_usage: typed.stack_usage,
            // Each link adds those that its environment names.
            tried_llvm_versions: Vec::new(),
        };
        compiler.check_pipeline()?;
        let emit_folder = || typed.emit_folder.clone().unwrap_or_else(|| home.join("emit"));
        Ok(Settings {
            threads: typed.threads.as_deref().map(parse_threads).transpose()?,
            emit_folder: compiler.emit.is_some().then(emit_folder),
            save_links: typed.save_links.clone(),
            cache: None,
            pgo: None,
            compiler,
        })
    }

    /// A kind of remark is the name of the phase that makes it.
    fn remarks(&self) -> Result<Option<RemarkFilter>> {
        let (kinds, known) = (&self.options.compiler.remarks, RemarkFilter::kinds());
        let mut phases = Vec::new();
        for kind in kinds.iter().map(|kind| kind.to_lowercase()) {
            let is_meant = |phase: &&&str| match &*kind {
                // There is one about inlining for nearly every call.
                "" => **phase != "inline",
                kind => kind == "all" || kind == **phase,
            };
            let before = phases.len();
            phases.extend(known.iter().filter(is_meant).map(|&phase| phase.to_owned()));
            if phases.len() == before {
                let choices = || format!("give `all`, or some of {}", known.join(", "));
                return Err(Error::new(format!("`--remarks` has no kind `{kind}`"))
                    .help(did_you_mean(&kind, known.iter().copied()).unwrap_or_else(choices)));
            }
        }
        Ok((!kinds.is_empty()).then(|| RemarkFilter { folder: self.cwd.clone(), phases }))
    }

    fn emit(&self) -> Result<Option<Emit>> {
        let CompilerOptions { emit_forms: forms, emit_filter, emit_folder, .. } =
            &self.options.compiler;
        if forms.is_empty() && emit_filter.is_none() && emit_folder.is_none() {
            return Ok(None);
        }
        let Some(filter) = emit_filter.clone().filter(|_| !forms.is_empty()) else {
            return Err(Error::new("`--emit` and `--emit-fn` are needed together")
                .help("for example: --emit graph,asm --emit-fn my_crate::parse"));
        };
        let forms = forms.iter().map(|form| parse_form(form)).collect::<Result<_>>()?;
        Ok(Some(Emit { filter, forms }))
    }
}

fn parse_threads(text: &str) -> Result<usize> {
    let count = text.parse().ok().filter(|count| (1..=1024).contains(count));
    count.ok_or_else(|| Error::new(format!("`--threads` takes 1 to 1024, not `{text}`")))
}

fn parse_bisect(text: &str) -> Result<Bisect> {
    if let Some(Ok(bound)) = text.strip_prefix("..").map(str::parse) {
        return Ok(Bisect::Below(bound));
    }
    match (text, u32::from_str_radix(text, 2)) {
        ("none", _) => Ok(Bisect::Nothing),
        (_, Ok(bits)) if text.len() <= 32 && !text.starts_with('+') => {
            Ok(Bisect::Suffix { bits: bits.into(), len: text.len() as u32 })
        }
        _ => Err(Error::new(format!("`--bisect` cannot use `{text}`"))
            .help("give `none`, `..NUMBER`, or up to 32 binary digits such as `011`")),
    }
}

fn parse_form(text: &str) -> Result<EmitForm> {
    Ok(match text {
        "graph" => EmitForm::Graph,
        "graph:all" => EmitForm::GraphAfterAll,
        "schedule" => EmitForm::Schedule,
        "asm" => EmitForm::Assembly,
        _ => match text.strip_prefix("graph:") {
            Some(phase) => EmitForm::GraphAfter(phase.to_owned()),
            None => {
                return Err(Error::new(format!("`--emit` does not know `{text}`"))
                    .help("choose from graph, graph:PHASE, graph:all, schedule and asm"));
            }
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_further_digit_splits_a_bisection_in_two() {
        let selected = |pattern| {
            let bisect = parse_bisect(pattern).unwrap();
            (0..400).filter(|n| bisect.selects(format!("f{n}").as_bytes())).collect::<Vec<_>>()
        };
        let (left, right) = (selected("01"), selected("11"));
        assert!(left.len() > 50 && right.len() > 50);
        let mut both = [left, right].concat();
        both.sort();
        assert_eq!(both, selected("1"));
        assert!(selected("none").is_empty());
    }
}

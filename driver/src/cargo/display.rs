//! Shows what brine is doing while cargo waits for it: a bar on a terminal, lines elsewhere.

use super::bottom_row::BottomRow;
use crate::args::Args;
use crate::config::Sources;
use crate::report::LinkReport;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::io::{IsTerminal, Write};

const TEMPLATE: &str = "{prefix:>12} [{bar:27}] {wide_msg}";
const REDRAWS_PER_SECOND: u8 = 20;

pub struct Display {
    mode: Mode,
    /// The links under way, oldest first. The bar follows the first.
    links: Vec<Link>,
    bar: Option<ProgressBar>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Quiet,
    /// No progress, but all else.
    Warnings,
    Lines,
    Bar,
}

#[derive(Default)]
struct Link {
    id: usize,
    name: String,
    stage: String,
    done: u64,
    total: u64,
}

impl Display {
    pub fn new(quiet: bool, allows_bars: bool) -> Self {
        let mode = match () {
            () if quiet => Mode::Quiet,
            () if allows_bars && BottomRow::is_available() => Mode::Bar,
            () => Mode::Lines,
        };
        Self { mode, links: Vec::new(), bar: None }
    }

    pub fn for_warnings() -> Self {
        Self { mode: Mode::Warnings, links: Vec::new(), bar: None }
    }

    /// A link without a name is not shown.
    pub fn start(&mut self, id: usize, name: String) {
        if name.is_empty() {
            return;
        }
        self.status("Generating", &name);
        self.links.push(Link { id, name, ..Link::default() });
        self.redraw();
    }

    pub fn update(&mut self, id: usize, stage: String, done: u64, total: u64) {
        if let Some(link) = self.links.iter_mut().find(|link| link.id == id) {
            // Worker threads' reports can overtake each other.
            link.done = if link.stage == stage && done > 0 { done.max(link.done) } else { done };
            (link.stage, link.total) = (stage, total);
            self.redraw();
        }
    }

    /// A line like cargo's, where there is no bar.
    pub fn status(&self, verb: &str, text: &str) {
        if self.mode == Mode::Lines {
            print_line(&format!("{verb:>12} {text}"));
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.note(&format!("warning: {message}"));
    }

    /// Only `--quiet` hides it.
    pub fn note(&mut self, line: &str) {
        match self.mode {
            Mode::Quiet => {}
            Mode::Warnings | Mode::Lines => print_line(line),
            // The cursor's line may hold cargo's bar.
            Mode::Bar => print_line(&format!("\r\x1b[K{line}")),
        }
    }

    /// It was asked for, so even `--quiet` shows it.
    pub fn show(&mut self, text: &str) {
        let clear = if matches!(self.mode, Mode::Bar) { "\r\x1b[K" } else { "" };
        print_line(&format!("{clear}{}", text.trim_end()));
    }

    /// These were asked for, so they are shown even when all else is quiet.
    pub fn remark(&mut self, lines: Vec<String>) {
        let erase = if self.mode == Mode::Bar { "\r\x1b[K" } else { "" };
        lines.iter().for_each(|line| print_line(&format!("{erase}{line}")));
    }

    /// There is no report if the linker died.
    pub fn finish(&mut self, id: usize, report: Option<&LinkReport>) {
        let Some(position) = self.links.iter().position(|link| link.id == id) else { return };
        let Link { name, .. } = self.links.remove(position);
        if let Some(report) = report.filter(|report| report.succeeded) {
            self.status("Linked", &format!("{name} in {:.2}s", report.wall.as_secs_f64()));
        }
        self.redraw();
    }

    fn redraw(&mut self) {
        let Some((link, others)) = self.links.split_first().filter(|_| self.mode == Mode::Bar)
        else {
            self.bar = None;
            return;
        };
        let mut message = format!("{}: {}", link.name, link.stage);
        if let Some(percent) = (link.done * 100).checked_div(link.total) {
            message += &format!(" {percent}%");
        }
        for other in others {
            message += &format!(", {}", other.name);
        }
        let bar = self.bar.get_or_insert_with(new_bar);
        bar.update(|state| {
            state.set_len(link.total.max(1));
            state.set_pos(link.done);
        });
        bar.set_message(message);
    }
}

fn new_bar() -> ProgressBar {
    let row = Box::new(BottomRow::default());
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    ProgressBar::with_draw_target(
        Some(1),
        ProgressDrawTarget::term_like_with_hz(row, REDRAWS_PER_SECOND),
    )
    .with_style(style.progress_chars("=> "))
    .with_prefix("Generating")
    .with_finish(ProgressFinish::AndClear)
}

/// A line like cargo's own, whether or not there is a bar.
pub fn print_status(verb: &str, text: &str, args: &Args) {
    let (on, off) = if has_colour(args) { ("\x1b[1m\x1b[92m", "\x1b[0m") } else { ("", "") };
    print_line(&format!("{on}{verb:>12}{off} {text}"));
}

pub fn has_colour(args: &Args) -> bool {
    let configured = || Sources::read_what_is_whole(args).text(&["term", "color"]);
    match args.options.color.clone().or_else(configured).as_deref() {
        Some("always") => true,
        Some("never") => false,
        _ => std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none(),
    }
}

/// One write, so that cargo's output cannot land inside the line.
fn print_line(line: &str) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

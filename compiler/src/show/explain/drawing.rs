//! Draws a graph as SVG, in rows: each node lies below its inputs, and as near to them as there is room.

use super::page::Text;
use brine_middle::text::Printer;
use brine_middle::{Graph, NodeId, Op, Type};
use std::fmt::Write;

/// A bigger graph is drawn with its control nodes only, and not at all if those are too many.
const MAX_NODES: usize = 400;
const MAX_LABEL_CHARS: usize = 32;
/// In pixels. The style sheet's font fits these.
const CHAR_WIDTH: f32 = 6.7;
const BOX_HEIGHT: f32 = 18.0;
const ROW_HEIGHT: f32 = 42.0;
const GAP: f32 = 14.0;
/// With the margins, a drawing fits a window of 1,400 pixels.
const MAX_ROW_WIDTH: f32 = 1250.0;

struct Shape {
    label: String,
    row: usize,
    middle: f32,
    width: f32,
}

impl Shape {
    fn top(&self) -> f32 {
        GAP + self.row as f32 * ROW_HEIGHT
    }
}

pub fn draw(g: &Graph, printer: &Printer) -> String {
    // Constants stand in the labels of their users.
    let mut shown: Vec<NodeId> = g.nodes().filter(|&n| !g.op(n).is_constant()).collect();
    let mut caption = "";
    if shown.len() > MAX_NODES {
        shown.retain(|&n| is_control(g, n));
        caption = "<figcaption>It is big, so only its control nodes are drawn.</figcaption>";
    }
    if shown.len() > MAX_NODES {
        return "<figcaption>It is too big to draw.</figcaption>".into();
    }
    let sources: Vec<Vec<usize>> = shown.iter().map(|&n| sources(g, n, &shown)).collect();
    let shapes = arrange(shown.iter().map(|&n| label(g, printer, n)), &sources);

    let width = shapes.iter().map(|it| it.middle + it.width / 2.0).fold(0.0, f32::max) + 4.0 * GAP;
    let height = shapes.iter().map(Shape::top).fold(0.0, f32::max) + ROW_HEIGHT;
    let mut svg =
        format!("{caption}<svg viewBox=\"0 0 {width:.0} {height:.0}\" width=\"{width:.0}\">\n");
    for (user, sources) in sources.iter().enumerate() {
        for &source in sources {
            edge(&mut svg, &shapes[source], &shapes[user], class(g, shown[source]));
        }
    }
    for (shape, &n) in shapes.iter().zip(&shown) {
        let (Shape { label, middle, width, .. }, top) = (shape, shape.top());
        let cut = if label.chars().count() > MAX_LABEL_CHARS { "…" } else { "" };
        _ = writeln!(
            svg,
            "<g class=\"{}\"><title>{}</title>\
             <rect x=\"{:.0}\" y=\"{top}\" width=\"{width:.0}\" height=\"{BOX_HEIGHT}\" rx=\"4\"/>\
             <text x=\"{middle:.0}\" y=\"{}\">{}{cut}</text></g>",
            class(g, n),
            Text(label),
            middle - width / 2.0,
            top + 13.0,
            Text(&format!("{label:.MAX_LABEL_CHARS$}")),
        );
    }
    svg + "</svg>"
}

fn is_control(g: &Graph, n: NodeId) -> bool {
    g.op(n).is_head() || g.op(n).is_terminator()
}

fn class(g: &Graph, n: NodeId) -> &'static str {
    match g.ty(n) {
        _ if is_control(g, n) => "control",
        Type::MEMORY => "memory",
        _ => "data",
    }
}

fn label(g: &Graph, printer: &Printer, n: NodeId) -> String {
    if g.op(n).is_head() { format!("b{}", g.block(n).0) } else { printer.node(n) }
}

/// The positions in `shown` of a node's inputs, and of the head that it is pinned to.
fn sources(g: &Graph, n: NodeId, shown: &[NodeId]) -> Vec<usize> {
    let head = g.head(g.block(n));
    let is_after_head = |&input: &NodeId| g.is_pinned(input) && g.block(input) == g.block(n);
    let needs_head = g.op(n) == Op::Phi
        || g.op(n).is_terminator()
        || g.is_pinned(n) && n != head && !g.inputs(n).iter().any(is_after_head);
    let all = g.inputs(n).iter().chain(needs_head.then_some(&head));
    all.filter_map(|input| shown.binary_search(input).ok()).collect()
}

/// Only back edges come from later nodes, so one pass finds the rows.
fn arrange(labels: impl Iterator<Item = String>, sources: &[Vec<usize>]) -> Vec<Shape> {
    let (mut shapes, mut rows) = (Vec::<Shape>::new(), Vec::<Vec<usize>>::new());
    let above = |node: usize| sources[node].iter().copied().filter(move |&source| source < node);
    for (node, label) in labels.enumerate() {
        let mut row = above(node).map(|source| shapes[source].row + 1).max().unwrap_or(0);
        let width = label.chars().take(MAX_LABEL_CHARS + 1).count() as f32 * CHAR_WIDTH + 10.0;
        let taken = |row: &Vec<usize>| row.iter().map(|&it| shapes[it].width + GAP).sum::<f32>();
        while rows.get(row).is_some_and(|row| taken(row) + width > MAX_ROW_WIDTH) {
            row += 1;
        }
        shapes.push(Shape { label, row, middle: 0.0, width });
        rows.resize(rows.len().max(row + 1), Vec::new());
        rows[row].push(node);
    }
    for row in &rows {
        let wish = |node: usize| {
            let sum: f32 = above(node).map(|source| shapes[source].middle).sum();
            sum / above(node).count().max(1) as f32
        };
        let mut wishes: Vec<_> = row.iter().map(|&node| (wish(node), node)).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Crowded nodes move right, and then the row moves back by their mean displacement.
        let (mut free, mut displaced) = (f32::MIN, 0.0);
        for &(wish, node) in &wishes {
            let shape = &mut shapes[node];
            shape.middle = wish.max(free + shape.width / 2.0);
            free = shape.middle + shape.width / 2.0 + GAP;
            displaced += (shape.middle - wish) / row.len() as f32;
        }
        // Nodes that are then beyond a margin push their neighbours inwards.
        let mut right = MAX_ROW_WIDTH / 2.0;
        for &(_, node) in wishes.iter().rev() {
            let shape = &mut shapes[node];
            shape.middle = (shape.middle - displaced).min(right - shape.width / 2.0);
            right = shape.middle - shape.width / 2.0 - GAP;
        }
        let mut left = -MAX_ROW_WIDTH / 2.0;
        for &(_, node) in &wishes {
            let shape = &mut shapes[node];
            shape.middle = shape.middle.max(left + shape.width / 2.0);
            left = shape.middle + shape.width / 2.0 + GAP;
        }
    }
    let left = shapes.iter().map(|it| it.middle - it.width / 2.0).fold(f32::MAX, f32::min);
    shapes.iter_mut().for_each(|shape| shape.middle += GAP - left);
    shapes
}

fn edge(svg: &mut String, from: &Shape, to: &Shape, class: &str) {
    let (back, points) = if from.row < to.row {
        let (start, end) = ((from.middle, from.top() + BOX_HEIGHT), (to.middle, to.top()));
        ("", [start, (start.0, start.1 + GAP), (end.0, end.1 - GAP), end])
    } else {
        let [start, end] = [from, to].map(|it| (it.middle + it.width / 2.0, it.top() + 9.0));
        let bulge = start.0.max(end.0) + 3.0 * GAP;
        (" back", [start, (bulge, start.1), (bulge, end.1), end])
    };
    let [start, first, second, end] = points.map(|(x, y)| format!("{x:.0} {y:.0}"));
    _ = writeln!(svg, "<path class=\"{class}{back}\" d=\"M{start}C{first} {second} {end}\"/>");
}

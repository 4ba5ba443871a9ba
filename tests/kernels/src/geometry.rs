//! Outlines, meshes, maps and page layout.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::ops::{Add, Mul, Sub};

pub fn run(bench: &Bench, d: &Inputs) {
    outlines(bench, d);
    meshes(bench, d);
    maps(bench, d);
    layout(bench, d);
}

#[derive(Clone, Copy, Debug, Default)]
struct Point {
    x: f64,
    y: f64,
}

impl Point {
    fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y
    }
}

impl Add for Point {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

impl Sub for Point {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

impl Mul<f64> for Point {
    type Output = Self;
    fn mul(self, scale: f64) -> Self {
        Self { x: self.x * scale, y: self.y * scale }
    }
}

#[inline(never)]
fn shoelace_area(corners: &[Point]) -> f64 {
    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
    edges.map(|(a, b)| a.x * b.y - b.x * a.y).sum::<f64>().abs() / 2.0
}

#[inline(never)]
fn flatten_curve(out: &mut [Point], controls: [Point; 4]) {
    let last = (out.len() - 1) as f64;
    for (i, out) in out.iter_mut().enumerate() {
        let (t, mut points) = (i as f64 / last, controls);
        for level in (1..4).rev() {
            for k in 0..level {
                points[k] = points[k] + (points[k + 1] - points[k]) * t;
            }
        }
        *out = points[0];
    }
}

#[inline(never)]
fn cut_corners(path: &[Point]) -> Vec<Point> {
    let cuts = |it: &[Point]| [it[0] * 0.75 + it[1] * 0.25, it[0] * 0.25 + it[1] * 0.75];
    path.windows(2).flat_map(cuts).collect()
}

#[inline(never)]
fn snap_to_path(path: &[Point], cursor: Point) -> Option<(f64, Point)> {
    let nearest = path.windows(2).map(|ends| {
        let along = ends[1] - ends[0];
        let t = ((cursor - ends[0]).dot(along) / along.dot(along)).clamp(0.0, 1.0);
        let foot = ends[0] + along * t;
        ((foot - cursor).dot(foot - cursor), foot)
    });
    nearest.min_by(|a, b| a.0.total_cmp(&b.0))
}

#[inline(never)]
fn lower_hull(sorted: &[(i32, i32)]) -> Vec<(i32, i32)> {
    let mut hull: Vec<(i32, i32)> = Vec::new();
    for &(x, y) in sorted {
        while let [.., (ax, ay), (bx, by)] = hull[..] {
            if i64::from(bx - ax) * i64::from(y - ay) > i64::from(by - ay) * i64::from(x - ax) {
                break;
            }
            hull.pop();
        }
        hull.push((x, y));
    }
    hull
}

fn outlines(bench: &Bench, d: &Inputs) {
    let path: Vec<Point> =
        d.f64s.windows(2).step_by(2).map(|it| Point { x: it[0], y: it[1] }).collect();
    bench.read("shoelace_area", || shoelace_area(&path));
    let controls = [path[0], path[1], path[2], path[3]];
    let curve = vec![Point::default(); 400];
    bench.write("flatten_curve", curve, |it| flatten_curve(it, opaque(controls)));
    bench.read("cut_corners", || cut_corners(&path[..600]));
    bench.read("snap_to_path", || snap_to_path(&path[..600], path[900]));
    let sorted: Vec<(i32, i32)> = (0..600).zip(&d.i16s).map(|(x, &y)| (x, y.into())).collect();
    bench.read("lower_hull", || lower_hull(&sorted));
}

#[inline(never)]
fn vertex_normals(normals: &mut [[f32; 3]], vertices: &[[f32; 3]], faces: &[[u16; 3]]) {
    normals.fill([0.0; 3]);
    for face in faces {
        let [a, b, c] = face.map(|index| vertices[usize::from(index)]);
        let [u, v] = [b, c].map(|it| [it[0] - a[0], it[1] - a[1], it[2] - a[2]]);
        for &index in face {
            for (axis, sum) in normals[usize::from(index)].iter_mut().enumerate() {
                let (j, k) = ((axis + 1) % 3, (axis + 2) % 3);
                *sum += u[j] * v[k] - u[k] * v[j];
            }
        }
    }
}

#[inline(never)]
fn strip_to_triangles(strip: &[u16]) -> Vec<[u16; 3]> {
    let triangles = strip.windows(3).enumerate().map(|(i, it)| match i % 2 {
        0 => [it[0], it[1], it[2]],
        _ => [it[1], it[0], it[2]],
    });
    triangles.filter(|[a, b, c]| a != b && b != c && a != c).collect()
}

#[inline(never)]
fn visible_spheres(centres: &[[f32; 3]], radius: f32, planes: &[[f32; 4]; 6]) -> Vec<usize> {
    let is_visible = |[x, y, z]: [f32; 3]| {
        planes.iter().all(|[a, b, c, offset]| a * x + b * y + c * z + offset > -radius)
    };
    (0..centres.len()).filter(|&i| is_visible(centres[i])).collect()
}

#[inline(never)]
fn first_box_hit(boxes: &[([f32; 3], [f32; 3])], origin: [f32; 3], ray: [f32; 3]) -> Option<f32> {
    let inverse = ray.map(f32::recip);
    let hits = boxes.iter().filter_map(|(low, high)| {
        let (mut enter, mut leave) = (0.0_f32, f32::MAX);
        for axis in 0..3 {
            let a = (low[axis] - origin[axis]) * inverse[axis];
            let b = (high[axis] - origin[axis]) * inverse[axis];
            enter = enter.max(a.min(b));
            leave = leave.min(a.max(b));
        }
        (enter <= leave).then_some(enter)
    });
    hits.reduce(f32::min)
}

#[inline(never)]
fn exposed_voxel_faces(columns: &[[u32; 18]; 18]) -> u32 {
    let mut faces = 0;
    for z in 1..17 {
        for x in 1..17 {
            let solid = columns[z][x];
            let sides =
                [columns[z][x - 1], columns[z][x + 1], columns[z - 1][x], columns[z + 1][x]];
            for neighbour in sides.into_iter().chain([solid << 1, solid >> 1]) {
                faces += (solid & !neighbour).count_ones();
            }
        }
    }
    faces
}

fn meshes(bench: &Bench, d: &Inputs) {
    let vertices: Vec<[f32; 3]> = d.f32s.chunks_exact(3).map(|it| [it[0], it[1], it[2]]).collect();
    let strip: Vec<u16> = d.u16s[..900].iter().map(|it| it % 150).collect();
    let faces: Vec<[u16; 3]> = strip.chunks(3).map(|it| [it[0], it[1], it[2]]).collect();
    bench.write("vertex_normals", vec![[0.0; 3]; 150], |it| vertex_normals(it, &vertices, &faces));
    bench.read("strip_to_triangles", || strip_to_triangles(&strip));
    let planes = std::array::from_fn(|i| [vertices[i][0], vertices[i][1], vertices[i][2], 0.6]);
    bench.read("visible_spheres", || visible_spheres(&vertices[..500], opaque(0.1), &planes));
    let boxes: Vec<_> = vertices[..500].iter().map(|&low| (low, low.map(|it| it + 0.3))).collect();
    let (origin, ray) = ([-2.0, -1.5, -1.8], [0.6, 0.5, 0.62]);
    bench.read("first_box_hit", || first_box_hit(&boxes, opaque(origin), opaque(ray)));
    let columns = std::array::from_fn(|z| std::array::from_fn(|x| d.u32s[z * 18 + x]));
    bench.read("exposed_voxel_faces", || exposed_voxel_faces(opaque(&columns)));
}

/// The tile of each position, and its pixel within the tile.
#[inline(never)]
fn tiles_and_offsets(positions: &[i32], tile_size: i32) -> (Vec<i32>, Vec<u16>) {
    positions.iter().map(|it| (it.div_euclid(tile_size), it.rem_euclid(tile_size) as u16)).unzip()
}

#[inline(never)]
fn hexes_in_reach(hexes: &[(i8, i8)], from: (i8, i8), reach: i16) -> usize {
    let steps = hexes.iter().map(|&(q, r)| {
        let (dq, dr) = (i16::from(q) - i16::from(from.0), i16::from(r) - i16::from(from.1));
        (dq.abs() + dr.abs() + (dq + dr).abs()) / 2
    });
    steps.filter(|&steps| steps <= reach).count()
}

#[inline(never)]
fn contour_cases(cases: &mut [u8], heights: &[i16], width: usize, level: i16) {
    for y in 0..heights.len() / width - 1 {
        for x in 0..width - 1 {
            let above = |dx: usize, dy: usize| u8::from(heights[(y + dy) * width + x + dx] > level);
            cases[y * (width - 1) + x] =
                above(0, 0) << 3 | above(1, 0) << 2 | above(1, 1) << 1 | above(0, 1);
        }
    }
}

#[inline(never)]
fn terrain_heights(grid: &[Vec<f32>], places: &[(f32, f32)]) -> Vec<f32> {
    let height = |&(x, y): &(f32, f32)| {
        let (column, row) = (x as usize, y as usize);
        let across = |line: &[f32]| line[column] + (line[column + 1] - line[column]) * x.fract();
        across(&grid[row]) * (1.0 - y.fract()) + across(&grid[row + 1]) * y.fract()
    };
    places.iter().map(height).collect()
}

#[inline(never)]
fn hilbert_indices(cells: &[(u8, u8)]) -> Vec<u16> {
    let index = |&(mut x, mut y): &(u8, u8)| {
        let mut index = 0;
        for bit in (0..8).rev() {
            let (right, up) = (x >> bit & 1, y >> bit & 1);
            index = index << 2 | u16::from((3 * right) ^ up);
            if up == 0 {
                (x, y) = if right == 1 { (!y, !x) } else { (y, x) };
            }
        }
        index
    };
    cells.iter().map(index).collect()
}

fn maps(bench: &Bench, d: &Inputs) {
    bench.read("tiles_and_offsets", || tiles_and_offsets(&d.i32s[..700], opaque(384)));
    let hexes: Vec<(i8, i8)> = d.i8s.windows(2).map(|it| (it[0], it[1])).collect();
    bench.read("hexes_in_reach", || hexes_in_reach(&hexes, opaque((10, -20)), opaque(70)));
    bench.write("contour_cases", vec![0; 69 * 57], |it| {
        contour_cases(it, opaque(&d.i16s[..70 * 58]), opaque(70), opaque(1000))
    });
    let grid: Vec<Vec<f32>> = d.f32s.chunks_exact(64).map(<[f32]>::to_vec).collect();
    let place = |it: &[f32]| (31.0 + 30.0 * it[0], 31.0 + 30.0 * it[1]);
    let places: Vec<_> = d.f32s[..800].chunks(2).map(place).collect();
    bench.read("terrain_heights", || terrain_heights(&grid, &places));
    let cells: Vec<(u8, u8)> = d.bytes[..500].chunks(2).map(|it| (it[0], it[1])).collect();
    bench.read("hilbert_indices", || hilbert_indices(&cells));
}

#[derive(Clone, Copy, Debug)]
struct Rect {
    left: i32,
    top: i32,
    width: u32,
    height: u32,
}

#[inline(never)]
fn clip_to_window(rects: &[Rect], window: Rect) -> Vec<Rect> {
    let right = |it: &Rect| it.left.saturating_add_unsigned(it.width);
    let bottom = |it: &Rect| it.top.saturating_add_unsigned(it.height);
    let clip = |it: &Rect| {
        let (left, top) = (it.left.max(window.left), it.top.max(window.top));
        let width = (right(it).min(right(&window)) - left).try_into().ok()?;
        let height = (bottom(it).min(bottom(&window)) - top).try_into().ok()?;
        Some(Rect { left, top, width, height })
    };
    rects.iter().filter_map(clip).collect()
}

#[inline(never)]
fn thumbnail_sizes(pictures: &[Rect], longest: u32) -> Vec<(u16, u16)> {
    let fit = |it: &Rect| {
        let scale = (longest as f32 / it.width.max(it.height) as f32).min(1.0);
        ((it.width as f32 * scale).ceil() as u16, (it.height as f32 * scale).ceil() as u16)
    };
    pictures.iter().map(fit).collect()
}

#[inline(never)]
fn stack_in_columns(cards: &mut [Rect], column_width: i32, gap: u32) -> u32 {
    let mut heights = [0; 5];
    for card in cards {
        let column = (0..heights.len()).min_by_key(|&column| heights[column]).unwrap();
        (card.left, card.top) = (column as i32 * column_width, heights[column] as i32);
        heights[column] += card.height + gap;
    }
    heights.into_iter().max().unwrap()
}

#[derive(Clone, Copy)]
enum Length {
    Pixels(u16),
    Percent(f32),
    Share(u8),
}

#[inline(never)]
fn resolve_lengths(out: &mut [f32], lengths: &[Length], available: f32) {
    let (mut fixed, mut shares) = (0.0, 0);
    for length in lengths {
        match *length {
            Length::Pixels(pixels) => fixed += f32::from(pixels),
            Length::Percent(percent) => fixed += available * percent / 100.0,
            Length::Share(share) => shares += u32::from(share),
        }
    }
    let per_share = (available - fixed).max(0.0) / shares.max(1) as f32;
    for (out, length) in out.iter_mut().zip(lengths) {
        *out = match *length {
            Length::Pixels(pixels) => f32::from(pixels),
            Length::Percent(percent) => available * percent / 100.0,
            Length::Share(share) => (per_share * f32::from(share)).floor(),
        };
    }
}

#[inline(never)]
fn skyline(buildings: &[Rect], width: usize) -> Vec<u32> {
    let mut heights = vec![0; width];
    for building in buildings {
        let covered = heights.iter_mut().skip(building.left.unsigned_abs() as usize);
        for height in covered.take(building.width as usize) {
            *height = building.height.max(*height);
        }
    }
    heights
}

fn layout(bench: &Bench, d: &Inputs) {
    let rect = |&n: &u64| Rect {
        left: i32::from(n as i16 % 1000),
        top: i32::from((n >> 16) as i16 % 1000),
        width: 1 + (n >> 32) as u32 % 200,
        height: 1 + (n >> 48) as u32 % 200,
    };
    let rects: Vec<Rect> = d.u64s[..800].iter().map(rect).collect();
    let window = Rect { left: -700, top: -600, width: 1400, height: 1100 };
    bench.read("clip_to_window", || clip_to_window(&rects, opaque(window)));
    bench.read("thumbnail_sizes", || thumbnail_sizes(&rects, opaque(96)));
    let cards = rects[..500].to_vec();
    bench.write("stack_in_columns", cards, |it| stack_in_columns(it, opaque(210), opaque(8)));
    let lengths = d.choices(&[Length::Pixels(24), Length::Percent(0.1), Length::Share(2)]);
    bench.write("resolve_lengths", vec![0.0; 700], |it| {
        resolve_lengths(it, opaque(&lengths[..700]), opaque(20_000.0))
    });
    bench.read("skyline", || skyline(&rects[..60], opaque(1024)));
}

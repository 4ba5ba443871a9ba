//! A dashboard of shapes and formatted text, drawn by embedded-graphics on a small screen.
#![no_std]
#![no_main]

use core::convert::Infallible;
use core::fmt::Write;
use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_6X10};
use embedded_graphics::pixelcolor::BinaryColor::{self, Off, On};
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::*;
use embedded_graphics::text::{Alignment, Text};
use programs::{Checksum, Noise};

board::on_panic!(exit);

struct Screen([u8; 128 * 64 / 8]);

impl OriginDimensions for Screen {
    fn size(&self) -> Size {
        Size::new(128, 64)
    }
}

impl DrawTarget for Screen {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<BinaryColor>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(point, colour) in pixels {
            if let Ok((x @ 0..128, y @ 0..64)) = <(u32, u32)>::try_from(point) {
                let byte = &mut self.0[(y / 8 * 128 + x) as usize];
                *byte = *byte & !(1 << (y % 8)) | u8::from(colour.is_on()) << (y % 8);
            }
        }
        Ok(())
    }
}

fn draw(screen: &mut Screen, noise: &mut Noise) -> Result<(), Infallible> {
    let (thin, thick) = (PrimitiveStyle::with_stroke(On, 1), PrimitiveStyle::with_stroke(On, 3));
    let level = noise.word() % 100;
    screen.clear(Off)?;
    RoundedRectangle::with_equal_corners(screen.bounding_box(), Size::new(6, 6))
        .draw_styled(&thin, screen)?;
    Rectangle::new(Point::new(8, 52), Size::new(level, 6))
        .draw_styled(&PrimitiveStyle::with_fill(On), screen)?;
    let dial = Circle::new(Point::new(6, 16), 32);
    dial.draw_styled(&thick, screen)?;
    Line::new(dial.center(), Point::new(8 + level as i32 / 4, 22)).draw_styled(&thick, screen)?;
    let history: [_; 9] =
        core::array::from_fn(|at| Point::new(44 + 9 * at as i32, 20 + (noise.word() % 28) as i32));
    Polyline::new(&history).draw_styled(&thin, screen)?;
    Triangle::new(history[8], Point::new(124, 14), Point::new(112, 14))
        .draw_styled(&thin, screen)?;
    let mut label = heapless::String::<24>::new();
    _ = write!(label, "{level:>3}% of {:#06x}", noise.word() as u16);
    let style = MonoTextStyle::new(&FONT_6X10, On);
    Text::with_alignment(&label, Point::new(64, 10), style, Alignment::Center).draw(screen)?;
    Ok(())
}

#[board::entry]
fn main() -> ! {
    let (mut checksum, mut noise) = (Checksum::start(), Noise::start());
    let mut screen = Screen([0; _]);
    for _ in 0..4 {
        let Ok(()) = draw(&mut screen, &mut noise);
        checksum.bytes(&screen.0);
    }
    checksum.finish()
}

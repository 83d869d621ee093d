//! What surrounds a medical picture: the letters of its orientation, and the colour bar of a map.

use font8x8::legacy::BASIC_LEGACY;
use image::{Rgb, RgbImage};

use crate::{Axis, Data, Quantity, Result, Shape};

/// In pixels: the side of a letter, the margin that holds one, and the room for the bar with its numbers.
const LETTER: u32 = 16;
const MARGIN: u32 = 2 * LETTER;
const BAR_ROOM: u32 = 4 * LETTER;
const INK: Rgb<u8> = Rgb([220; 3]);

pub(super) struct Legend {
    /// The sides of the patient at the left, right, top and bottom.
    pub sides: Option<[char; 4]>,
    /// What a map measures, and the values at the ends of its scale.
    pub scale: Option<(Quantity, [f32; 2])>,
}

impl Legend {
    /// Grey or coloured `pixels` of shape (time, y, x, component), with the legend around each frame.
    pub(super) fn around(&self, pixels: Data) -> Result<Data> {
        if self.sides.is_none() && self.scale.is_none() {
            return Ok(pixels);
        }
        let layout = pixels.shape();
        let [width, height, channels] =
            [Axis::X, Axis::Y, Axis::Component].map(|axis| layout.size(axis));
        let mut canvas = self.drawn(width as u32, height as u32);
        let kept = if self.scale.is_some() { 3 } else { channels };
        let mut framed = Vec::new();
        for frame in pixels.values::<u8>()?.chunks(width * height * channels) {
            for (index, levels) in frame.chunks(channels).enumerate() {
                let colour = match self.scale {
                    Some((quantity, _)) => colour(quantity, f32::from(levels[0]) / 255.0),
                    None => Rgb([0, 1, 2].map(|channel| levels[channel % channels])),
                };
                canvas.put_pixel(
                    MARGIN + (index % width) as u32,
                    MARGIN + (index / width) as u32,
                    colour,
                );
            }
            framed.extend(canvas.pixels().flat_map(|pixel| &pixel.0[..kept]));
        }
        let sizes = [
            layout.size(Axis::Time),
            canvas.height() as usize,
            canvas.width() as usize,
            kept,
        ];
        Data::from_slice::<u8>(Shape::new(layout.axes().zip(sizes))?, &framed)
    }

    /// The legend around an empty picture of this size.
    fn drawn(&self, width: u32, height: u32) -> RgbImage {
        let (right, bottom) = (width + 2 * MARGIN, height + 2 * MARGIN);
        let mut canvas = RgbImage::new(right, bottom + self.scale.map_or(0, |_| BAR_ROOM));
        let centres = [
            [MARGIN / 2, bottom / 2],
            [right - MARGIN / 2, bottom / 2],
            [right / 2, MARGIN / 2],
            [right / 2, bottom - MARGIN / 2],
        ];
        for (side, centre) in self.sides.into_iter().flatten().zip(centres) {
            print(&mut canvas, &side.to_string(), centre);
        }
        if let Some((quantity, ends)) = self.scale {
            for (x, y) in (0..width).flat_map(|x| (0..LETTER).map(move |y| (x, y))) {
                canvas.put_pixel(
                    MARGIN + x,
                    bottom + y,
                    colour(quantity, x as f32 / width as f32),
                );
            }
            let (line, [low, high]) = (bottom + 2 * LETTER, ends.map(three_digits));
            print(&mut canvas, &low, [MARGIN + half_width(&low), line]);
            print(
                &mut canvas,
                &high,
                [(MARGIN + width).saturating_sub(half_width(&high)), line],
            );
            print(&mut canvas, &quantity.label(), [right / 2, line + LETTER]);
        }
        canvas
    }
}

/// The colour at this `share` of the scale.
fn colour(quantity: Quantity, share: f32) -> Rgb<u8> {
    let stops = quantity.colours();
    let at = share * (stops.len() - 1) as f32;
    let [from, to] = [at.floor(), at.ceil()].map(|stop| stops[stop as usize].map(f32::from));
    Rgb([0, 1, 2]
        .map(|channel| (from[channel] + at.fract() * (to[channel] - from[channel])).round() as u8))
}

fn three_digits(value: f32) -> String {
    format!("{value:.2e}").parse().unwrap_or(value).to_string()
}

fn half_width(text: &str) -> u32 {
    text.len() as u32 * LETTER / 2
}

/// Draws ASCII text about a centre, as far as it fits.
fn print(canvas: &mut RgbImage, text: &str, [x, y]: [u32; 2]) {
    let (left, top) = (x.saturating_sub(half_width(text)), y - LETTER / 2);
    for (letter, start) in text.bytes().zip((left..).step_by(LETTER as usize)) {
        for (column, row) in
            (0..LETTER).flat_map(|column| (0..LETTER).map(move |row| (column, row)))
        {
            let is_inked = BASIC_LEGACY[usize::from(letter & 0x7f)][(8 * row / LETTER) as usize]
                >> (8 * column / LETTER)
                & 1
                == 1;
            if let Some(pixel) = canvas
                .get_pixel_mut_checked(start + column, top + row)
                .filter(|_| is_inked)
            {
                *pixel = INK;
            }
        }
    }
}

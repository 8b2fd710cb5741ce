//! SVG charts: two axes, and lines, boxes and dots placed in their units.

use maud::{Html, html};

const WIDTH: f64 = 900.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = 44.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 44.0;

pub struct Axis {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

/// 1, 2, 5, 10, 20 and so on, from a thousandth of a millisecond.
fn round_numbers() -> impl Iterator<Item = f64> {
    (-6..19).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
}

impl Axis {
    /// From zero to `high`, with ticks no closer than `step_min`.
    pub fn linear(high: f64, step_min: f64, label: impl Fn(f64) -> String) -> Self {
        let high = high.max(step_min);
        let step = round_numbers().find(|step| *step >= step_min.max(high / 7.0));
        let values = (0..).map(|count| f64::from(count) * step.unwrap_or(high));
        let values = values.take_while(|value| *value <= high);
        Self {
            ticks: values.map(|value| (value, label(value))).collect(),
            ..Self::unmarked(high)
        }
    }

    /// A place for each number below `count`, with the tick in its middle.
    pub fn categories(count: usize) -> Self {
        let mut axis = Self::linear(count as f64 - 1.0, 1.0, |number| number.to_string());
        (axis.low, axis.high) = (-0.5, count as f64 - 0.5);
        axis.ticks.truncate(count);
        axis
    }

    pub fn unmarked(high: f64) -> Self {
        Self {
            low: 0.0,
            high,
            is_logarithmic: false,
            ticks: Vec::new(),
        }
    }

    /// With some room around `values`.
    pub fn logarithmic(values: &[f64], label: impl Fn(f64) -> String) -> Self {
        let low = values.iter().fold(f64::MAX, |low, it| it.min(low)) / 1.5;
        let high = values.iter().fold(0.0, |high, it| it.max(high)) * 1.5;
        let values = round_numbers().filter(|value| (low..=high).contains(value));
        Self {
            low,
            high,
            is_logarithmic: true,
            ticks: values.map(|value| (value, label(value))).collect(),
        }
    }

    /// How far along the axis `value` lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        match self.is_logarithmic {
            true => (value / self.low).ln() / (self.high / self.low).ln(),
            false => (value - self.low) / (self.high - self.low),
        }
    }
}

pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    /// Of the area between the axes.
    pub height: f64,
}

/// "5 MB", for "5.0 MB".
fn round(label: &str) -> String {
    label.replace(".0 ", " ")
}

fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

impl Chart {
    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let across = LEFT + self.x.share(x) * (WIDTH - LEFT - RIGHT);
        let down = TOP + (1.0 - self.y.share(y)) * self.height;
        (tenths(across), tenths(down))
    }

    /// The axes, with `marks` on them. `title` is for screen readers.
    pub fn draw(&self, title: &str, x_title: &str, marks: Html) -> Html {
        let floor = TOP + self.height;
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (floor + BOTTOM) } role="img" aria-label=(title) {
                @for (value, label) in &self.x.ticks {
                    @let (x, _) = self.place((*value, self.y.low));
                    line x1=(x) x2=(x) y1=(TOP) y2=(floor) {}
                    text x=(x) y=(floor + 17.0) text-anchor="middle" { (round(label)) }
                }
                @for (value, label) in &self.y.ticks {
                    @let (_, y) = self.place((self.x.low, *value));
                    line x1=(LEFT) x2=(WIDTH - RIGHT) y1=(y) y2=(y) {}
                    text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (round(label)) }
                }
                text x=((WIDTH + LEFT - RIGHT) / 2.0) y=(floor + 37.0) text-anchor="middle" { (x_title) }
                (marks)
            }
        }
    }

    pub fn line(&self, class: &str, points: &[(f64, f64)]) -> Html {
        let places = points.iter().map(|point| self.place(*point));
        let points: String = places.map(|(x, y)| format!("{x},{y} ")).collect();
        html! { polyline class=(class) points=(points) {} }
    }

    /// A box from its lower left corner to its upper right, that shows `tip` when pointed at.
    pub fn block(&self, class: &str, from: (f64, f64), to: (f64, f64), tip: &str) -> Html {
        let ((left, bottom), (right, top)) = (self.place(from), self.place(to));
        let (width, height) = (tenths(right - left).max(1.0), tenths(bottom - top));
        html! {
            rect class=(class) x=(left) y=(top) width=(width) height=(height) { title { (tip) } }
        }
    }

    pub fn dot(&self, class: &str, point: (f64, f64), label: &str, tip: &str) -> Html {
        let (x, y) = self.place(point);
        html! {
            circle class=(class) cx=(x) cy=(y) r="4.5" { title { (tip) } }
            text class=(class) x=(x + 6.0) y=(y - 6.0) { (label) }
        }
    }
}

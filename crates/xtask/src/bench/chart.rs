//! A race's times as bars, with the first contender's at full length.

use svg::Document;
use svg::node::element::{Rectangle, Text};

use super::contender::{Contender, Peer, State};
use super::report::Row;

const WIDTH: f64 = 720.0;
const LEFT: f64 = 110.0;
const FULL_BAR: f64 = 530.0;
const BAR_PITCH: f64 = 11.0;

fn label_and_colour(contender: Contender) -> (String, &'static str) {
    match contender {
        Contender::Peer(Peer::Hotspot) => ("HotSpot 25".into(), "#c4c8cc"),
        Contender::Peer(Peer::HotspotAotC1) => ("HotSpot, tuned".into(), "#7d848b"),
        Contender::Dewar(State::First) => ("Dewar, first run".into(), "#f0b27a"),
        Contender::Dewar(State::Warm) => ("Dewar, later runs".into(), "#c8500a"),
        other => (other.to_string(), "#5b8db8"),
    }
}

fn bar(x: f64, y: f64, width: f64, colour: &str) -> Rectangle {
    Rectangle::new()
        .set("x", x)
        .set("y", y)
        .set("width", width.round())
        .set("height", BAR_PITCH - 1.0)
        .set("fill", colour)
}

fn text(x: f64, y: f64, content: String) -> Text {
    Text::new(content).set("x", x.round()).set("y", y + BAR_PITCH - 2.0)
}

pub fn draw(rows: &[Row]) -> Document {
    let background = Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white");
    let mut chart = Document::new().set("font-family", "sans-serif").set("font-size", 12).add(background);
    let mut y = BAR_PITCH;
    for (index, (contender, _)) in rows.iter().take(1).flat_map(Row::ratios).enumerate() {
        let (x, (label, colour)) = (LEFT + 140.0 * index as f64, label_and_colour(contender));
        chart = chart.add(bar(x, y, BAR_PITCH, colour)).add(text(x + 16.0, y, label));
    }
    y += BAR_PITCH;
    let longest = rows.iter().flat_map(Row::ratios).map(|(_, ratio)| ratio.time_ms).fold(1.0, f64::max);
    for row in rows {
        y += BAR_PITCH;
        let middle = y + BAR_PITCH * (row.results.len() - 1) as f64 / 2.0;
        chart = chart.add(text(LEFT - 8.0, middle, row.title()).set("text-anchor", "end"));
        for ((contender, ratio), (_, own)) in row.ratios().zip(&row.results) {
            let width = FULL_BAR * ratio.time_ms / longest;
            let time = text(LEFT + width + 4.0, y, format!("{:.0} ms", own.time_ms)).set("font-size", 10);
            chart = chart.add(bar(LEFT, y, width, label_and_colour(contender).1)).add(time);
            y += BAR_PITCH;
        }
    }
    chart.set("width", WIDTH).set("height", y + BAR_PITCH)
}

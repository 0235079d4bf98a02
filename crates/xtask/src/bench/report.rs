//! A race's results as text. Ratios are to each row's first contender.

use serde::Serialize;

use super::contender::Contender;
use super::race::Mode;
use crate::figures::Figures;

#[derive(Serialize)]
pub struct Row {
    pub workload: String,
    pub size: Option<u64>,
    pub results: Vec<(Contender, Figures)>,
}

impl Row {
    pub fn title(&self) -> String {
        self.size.map_or(self.workload.clone(), |size| format!("{} {size}", self.workload))
    }

    /// Each contender's figures as a share of the first one's.
    pub fn ratios(&self) -> impl Iterator<Item = (Contender, Figures)> {
        self.results.iter().map(|&(contender, own)| {
            let first = self.results[0].1;
            let (time_ms, cpu_ms) = (own.time_ms / first.time_ms, own.cpu_ms / first.cpu_ms);
            (contender, Figures { time_ms, cpu_ms, rss_mb: own.rss_mb / first.rss_mb })
        })
    }
}

pub fn print_row(mode: Mode, row: &Row, previous: Option<&Row>) {
    if mode == Mode::Check {
        return println!("{:<26}ok", row.title());
    }
    let smaller = previous.filter(|previous| previous.workload == row.workload);
    for (index, ((contender, own), (_, ratio))) in row.results.iter().zip(row.ratios()).enumerate() {
        let Figures { time_ms, cpu_ms, rss_mb } = own;
        let growth = smaller.map(|smaller| format!("  grew {:.1}x", time_ms / smaller.results[index].1.time_ms));
        print!("{:<26}{contender:<17}{time_ms:>9.3} ms  cpu {cpu_ms:>6.0} ms  rss {rss_mb:>5.0} MB", row.title());
        println!("  {:>6.2}x{}", ratio.time_ms, growth.unwrap_or_default());
    }
}

pub fn print_summary(mode: Mode, rows: &[Row]) {
    if mode == Mode::Check {
        return println!("All {} workloads match HotSpot.", rows.len());
    }
    let mut groups: Vec<(String, Vec<(&Row, Figures)>)> = Vec::new();
    for row in rows {
        for (contender, ratio) in row.ratios().skip(1) {
            let is_pooled = mode == Mode::Breadth && matches!(contender, Contender::Dewar(_));
            let name = if is_pooled { "dewar".into() } else { contender.to_string() };
            match groups.iter_mut().find(|group| group.0 == name) {
                Some(group) => group.1.push((row, ratio)),
                None => groups.push((name, vec![(row, ratio)])),
            }
        }
    }
    for (name, ratios) in groups {
        let mean = |figure: fn(&Figures) -> f64| geometric_mean(ratios.iter().map(|(_, ratio)| figure(ratio)));
        let (time, cpu, rss) = (mean(|ratio| ratio.time_ms), mean(|ratio| ratio.cpu_ms), mean(|ratio| ratio.rss_mb));
        print!("{name}: geometric means of {}: time {time:.3}, cpu {cpu:.3}, rss {rss:.3}", ratios.len());
        if let Some((row, ratio)) = ratios.iter().max_by(|a, b| a.1.time_ms.total_cmp(&b.1.time_ms)) {
            println!("; worst time {:.2} ({})", ratio.time_ms, row.title());
        }
    }
}

/// Leaves out ratios with a zero in them, as for a program that never pauses.
fn geometric_mean(ratios: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = ratios.map(f64::ln).filter(|logarithm| logarithm.is_finite()).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

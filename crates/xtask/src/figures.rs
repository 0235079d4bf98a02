//! What a run cost, and the middle of several runs.

use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Figures {
    /// For the whole run, one iteration or the longest pause, as the mode has it.
    pub time_ms: f64,
    pub cpu_ms: f64,
    pub rss_mb: f64,
}

impl Figures {
    pub fn medians(runs: &[Figures]) -> Figures {
        let of = |figure: fn(&Figures) -> f64| median(runs.iter().map(figure).collect());
        Figures { time_ms: of(|run| run.time_ms), cpu_ms: of(|run| run.cpu_ms), rss_mb: of(|run| run.rss_mb) }
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_has_its_own_median() {
        let run = |time_ms, rss_mb| Figures { time_ms, cpu_ms: 0.0, rss_mb };
        let odd = Figures::medians(&[run(9.0, 2.0), run(1.0, 3.0), run(4.0, 1.0)]);
        assert_eq!((odd.time_ms, odd.rss_mb), (4.0, 2.0));
        assert_eq!(Figures::medians(&[run(1.0, 0.0), run(2.0, 0.0)]).time_ms, 1.5);
    }
}

//! Lays a chart out, in percent of its box. The top is 0.

use art_core::journal::{Timestamp, Work};

use crate::text::day_and_hour;

/// The part of its column that a bar fills.
const BAR_WIDTH: f64 = 0.72;

/// For each period, the work of each series.
pub(super) struct Data<'a> {
    pub(super) names: &'a [&'a str],
    pub(super) columns: &'a [(Timestamp, Vec<Work>)],
}

#[derive(Default)]
pub(super) struct Chart {
    pub(super) title: &'static str,
    /// The labels of the top, the middle and the bottom.
    pub(super) scale: [String; 3],
    /// Those of the first and the last period.
    pub(super) times: [String; 2],
    pub(super) bars: Vec<Mark>,
    pub(super) dots: Vec<Mark>,
    /// Each joins two of the dots.
    pub(super) lines: Vec<(Mark, Mark)>,
}

#[derive(Clone, Default)]
pub(super) struct Mark {
    pub(super) series: usize,
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) label: String,
}

impl Data<'_> {
    /// The series stacked on one another.
    pub(super) fn bars(&self, title: &'static str, measure: fn(&Work) -> u64, spell: fn(&u64) -> String) -> Chart {
        let heights = self.columns.iter().map(|(_, series)| series.iter().map(measure).fold(0, u64::saturating_add));
        let top = round_up(heights.max().unwrap_or(0));
        let mut chart = self.frame(title, top, spell);
        let width = self.step() * BAR_WIDTH;
        for (column, (_, all)) in self.columns.iter().enumerate() {
            let mut y = 100.0;
            for (series, value) in all.iter().map(measure).enumerate().filter(|(_, value)| *value > 0) {
                let mark = self.mark(column, series, &spell(&value));
                let height = percent(value, top);
                y -= height;
                chart.bars.push(Mark { x: mark.x - width / 2.0, y, width, height, ..mark });
            }
        }
        chart
    }

    /// A line for each series, with a gap where it has no value.
    pub(super) fn lines(
        &self,
        title: &'static str,
        measure: fn(&Work) -> Option<u64>,
        spell: fn(&u64) -> String,
    ) -> Chart {
        let top = round_up(self.columns.iter().flat_map(|(_, all)| all).filter_map(measure).max().unwrap_or(0));
        let mut chart = self.frame(title, top, spell);
        for series in 0..self.names.len() {
            let mut previous = None;
            for (column, (_, all)) in self.columns.iter().enumerate() {
                let dot = |value| Mark { y: 100.0 - percent(value, top), ..self.mark(column, series, &spell(&value)) };
                let this = measure(&all[series]).map(dot);
                chart.dots.extend(this.clone());
                chart.lines.extend(previous.zip(this.clone()));
                previous = this;
            }
        }
        chart
    }

    fn frame(&self, title: &'static str, top: u64, spell: fn(&u64) -> String) -> Chart {
        let times = [self.columns.first(), self.columns.last()].map(|it| it.map(|(start, _)| day_and_hour(start)));
        let scale = [spell(&top), spell(&(top / 2)), "0".into()];
        Chart { title, scale, times: times.map(Option::unwrap_or_default), ..Chart::default() }
    }

    fn step(&self) -> f64 {
        100.0 / self.columns.len() as f64
    }

    /// In the middle of its column.
    fn mark(&self, column: usize, series: usize, value: &str) -> Mark {
        let label = format!("{}, {}: {value}", self.names[series], day_and_hour(&self.columns[column].0));
        Mark { series, x: (column as f64 + 0.5) * self.step(), label, ..Mark::default() }
    }
}

fn percent(value: u64, top: u64) -> f64 {
    value as f64 * 100.0 / top as f64
}

/// The next round number whose half is whole.
fn round_up(value: u64) -> u64 {
    let unit = 10_u64.pow((value.max(2) - 1).ilog10());
    let round = [2, 4, 6, 8, 10].into_iter().map(|factor| unit.saturating_mul(factor));
    round.filter(|&round| round >= value).min().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_stacked_under_a_round_top() {
        let runs = |runs| {
            let mut work = Work::default();
            work.runs = runs;
            work
        };
        let columns =
            [(Timestamp::default(), vec![runs(10), runs(20)]), (Timestamp::default(), vec![runs(0), runs(4)])];
        let chart = Data { names: &["a", "b"], columns: &columns }.bars("Runs", |work| work.runs, u64::to_string);
        let bars: Vec<_> = chart.bars.iter().map(|bar| (bar.series, bar.x, bar.y, bar.height)).collect();
        assert_eq!(chart.scale, ["40", "20", "0"]);
        assert_eq!(bars, [(0, 7.0, 75.0, 25.0), (1, 7.0, 25.0, 50.0), (1, 57.0, 90.0, 10.0)]);
    }
}

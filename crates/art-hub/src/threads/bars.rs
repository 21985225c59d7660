//! Lays model calls and tools along one axis.

use super::step::{Kind, Step};

/// So that an instant tool still shows.
const MIN_WIDTH: f64 = 1.2;

/// A place on the axis, in percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bar {
    pub(super) left: f64,
    pub(super) width: f64,
}

pub(super) fn draw(steps: &mut [Step]) {
    let is_timed = |step: &&mut Step| {
        matches!(step.kind, Kind::Model | Kind::Tool | Kind::Step) && step.duration_ms.is_some() && !step.has_waited
    };
    let timed: Vec<_> = steps.iter_mut().filter(is_timed).collect();
    let spans: Vec<_> = timed.iter().map(|step| (step.at.as_millis(), step.duration_ms.unwrap_or(0))).collect();
    for (step, bar) in timed.into_iter().zip(lay_out(&spans)) {
        step.bar = Some(bar);
    }
}

/// Bars for spans of start and length. Time in which nothing ran is left out, or a night spent waiting for an
/// approval would flatten every bar.
fn lay_out(spans: &[(u64, u64)]) -> Vec<Bar> {
    let mut busy_until = 0_u64;
    let mut idle = 0_u64;
    let mut packed = Vec::new();
    for &(start, length) in spans {
        idle += start.saturating_sub(busy_until);
        busy_until = busy_until.max(start.saturating_add(length));
        packed.push((start.saturating_sub(idle), length));
    }
    let percent = |millis: u64| millis as f64 * 100.0 / (busy_until - idle).max(1) as f64;
    let bar = |(start, length)| {
        let width = percent(length).clamp(MIN_WIDTH, 100.0);
        Bar { left: percent(start).min(100.0 - width), width }
    };
    packed.into_iter().map(bar).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_are_left_out_and_overlaps_are_kept() {
        let bars = lay_out(&[(1000, 50), (1025, 50), (900_000, 25), (900_025, 0)]);
        let places: Vec<_> = bars.iter().map(|bar| (bar.left, bar.width)).collect();
        assert_eq!(places, [(0.0, 50.0), (25.0, 50.0), (75.0, 25.0), (100.0 - MIN_WIDTH, MIN_WIDTH)]);
    }

    #[test]
    fn a_clock_that_jumps_keeps_bars_on_the_axis() {
        for bar in lay_out(&[(500, 10), (3, 900), (u64::MAX, u64::MAX)]) {
            assert!(bar.left >= 0.0 && bar.left + bar.width <= 100.0, "{bar:?}");
        }
    }
}

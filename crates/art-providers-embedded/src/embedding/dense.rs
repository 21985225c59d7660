//! Matrix products in 32-bit floats. The llama's 8-bit weights would move each vector by a measurable amount.

use crate::math::vectorized;

/// A tile of sums that fills the vector registers.
const TILE_ROWS: usize = 6;
const LANES: usize = 16;

/// A matrix in panels of [`LANES`] outputs, each with one array of weights for each input.
pub(super) struct Dense {
    panels: Vec<[f32; LANES]>,
    inputs: usize,
    outputs: usize,
}

impl Dense {
    /// `weight` takes an output and an input.
    pub(super) fn new(outputs: usize, inputs: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let mut panels = vec![[0.0; LANES]; outputs.div_ceil(LANES) * inputs];
        for output in 0..outputs {
            for (input, lanes) in panels[output / LANES * inputs..][..inputs].iter_mut().enumerate() {
                lanes[output % LANES] = weight(output, input);
            }
        }
        Self { panels, inputs, outputs }
    }

    /// A row of outputs for each row of inputs.
    pub(super) fn multiply(&self, rows: &[f32]) -> Vec<f32> {
        let count = rows.len() / self.inputs;
        let mut tiles = vec![[0.0; TILE_ROWS]; count.div_ceil(TILE_ROWS) * self.inputs];
        for (row, values) in rows.chunks_exact(self.inputs).enumerate() {
            for (column, &value) in tiles[row / TILE_ROWS * self.inputs..].iter_mut().zip(values) {
                column[row % TILE_ROWS] = value;
            }
        }
        let mut products = vec![0.0; count * self.outputs];
        for (panel, first) in self.panels.chunks_exact(self.inputs).zip((0..).step_by(LANES)) {
            let width = LANES.min(self.outputs - first);
            for (tile, products) in tiles.chunks_exact(self.inputs).zip(products.chunks_mut(TILE_ROWS * self.outputs)) {
                for (row, sums) in products.chunks_exact_mut(self.outputs).zip(&tile_product(tile, panel)) {
                    row[first..][..width].copy_from_slice(&sums[..width]);
                }
            }
        }
        products
    }
}

fn tile_product(tile: &[[f32; TILE_ROWS]], panel: &[[f32; LANES]]) -> [[f32; LANES]; TILE_ROWS] {
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [[0.0; LANES]; TILE_ROWS];
            for (column, weights) in tile.iter().zip(panel) {
                add_scaled(&mut sums[0], column[0], weights);
                add_scaled(&mut sums[1], column[1], weights);
                add_scaled(&mut sums[2], column[2], weights);
                add_scaled(&mut sums[3], column[3], weights);
                add_scaled(&mut sums[4], column[4], weights);
                add_scaled(&mut sums[5], column[5], weights);
            }
            sums
        },
    )
}

#[inline(always)]
fn add_scaled(sums: &mut [f32; LANES], factor: f32, weights: &[f32; LANES]) {
    for lane in 0..LANES {
        sums[lane] = factor.mul_add(weights[lane], sums[lane]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_right_at_every_edge_of_a_tile() {
        let weight = |output: usize, input: usize| ((output * 7 + input * 3) % 11) as f32 - 5.0;
        for (count, inputs, outputs) in [(1, 1, 1), (5, 3, 15), (6, 32, 16), (7, 9, 17), (13, 20, 50)] {
            let rows: Vec<_> = (0..count * inputs).map(|place| (place % 13) as f32).collect();
            let dot = |row: &[f32], output| (0..inputs).map(|input| row[input] * weight(output, input)).sum();
            let plain: Vec<f32> =
                rows.chunks(inputs).flat_map(|row| (0..outputs).map(move |it| dot(row, it))).collect();
            assert_eq!(Dense::new(outputs, inputs, weight).multiply(&rows), plain);
        }
    }
}
